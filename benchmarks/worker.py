"""The process that runs one contender, isolated from the others' threads and memory.

Each run is saved when it completes, so that it survives a timeout.
"""

import pickle
import statistics
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.job import Contender
from benchmarks.timing import TimedResult, get_peak_bytes, time_call

SEEDED_RUNS, OTHER_RUNS = 5, 3
MISSING_STATUS = 3
_MIN_TIMING_SECONDS = 0.1  # a faster call is repeated for this long, and the median is reported


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    answer: Any


def main(module: str, job_name: str, name: str, data_file: str, results_directory: str) -> None:
    job = next(job for job in import_module(module).JOBS if job.name == job_name)
    contender = job.contenders[name]
    with Path(data_file).open("rb") as file:
        warm_up_points, points = pickle.load(file)
    try:
        contender(warm_up_points, 0)  # the warm-up
    except ModuleNotFoundError as error:
        print(error, file=sys.stderr)
        sys.exit(MISSING_STATUS)
    for seed in range(SEEDED_RUNS if job.seeded else OTHER_RUNS):
        seconds, answer, peak_bytes = _time_contender(contender, points, seed)
        temporary_path = Path(results_directory, "scratch")
        temporary_path.write_bytes(pickle.dumps((seconds, peak_bytes or get_peak_bytes(), answer)))
        temporary_path.replace(Path(results_directory, f"{seed}.run"))


def _time_contender(contender: Contender, points: Any, seed: int) -> TimedResult:
    times: list[float] = []
    deadline = time.perf_counter() + _MIN_TIMING_SECONDS
    while not times or time.perf_counter() < deadline:
        result = time_call(partial(contender, points, seed))
        times.append(result.seconds)
    return result._replace(seconds=statistics.median(times))


if __name__ == "__main__":
    main(*sys.argv[1:])
