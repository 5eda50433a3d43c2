"""Benchmark covey against its peers, and print a table of ratio, quality and peak memory.

examples:
  python -m benchmarks --write              every job, into docs/benchmarks.md
  python -m benchmarks kmeans waits         the jobs with these name prefixes
  python -m benchmarks gmm-2d --scale 0.1   a tenth of the rows
"""

import argparse
import pkgutil
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module

from benchmarks import jobs, table
from benchmarks.latency import LATENCY_JOBS, run_latency_job
from benchmarks.measure import run_job
from benchmarks.page import PAGE
from benchmarks.presentation import PRESENTATION_JOBS
from benchmarks.workbench import WORKBENCH
from covey.runtime import make_unknown_name_error


def main(argv: Sequence[str] | None = None) -> None:
    parser = _build_parser()
    args = parser.parse_args(argv)
    runners = _collect_runners(args.scale, args.time_limit)
    try:
        chosen = _select_jobs(args.jobs, list(runners))
        if args.write and args.scale != 1:
            raise ValueError("--write requires the jobs at full size. Omit --write or --scale.")
        if args.write:
            table.get_retained_rows(table.PAGE, chosen, list(runners))  # fail before the jobs run
    except ValueError as error:
        parser.error(str(error))
    if args.list:
        print("\n".join(chosen))
        return
    rows = [runners[name]() for name in chosen]
    print(table.format_markdown(rows))
    if args.write:
        table.write_rows(table.PAGE, rows, list(runners))


def _build_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__, formatter_class=layout)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="a job name or prefix (default: all)")
    parser.add_argument("--list", action="store_true", help="only print the jobs' names")
    parser.add_argument("--write", action="store_true", help="rewrite these rows of docs/benchmarks.md")
    parser.add_argument("--scale", type=float, default=1, help="multiply each job's rows by this")
    parser.add_argument("--time-limit", type=float, default=120, help="seconds for each contender (120)")
    return parser


def _collect_runners(scale: float, time_limit: float) -> dict[str, Callable[[], table.Row]]:
    runners: dict[str, Callable[[], table.Row]] = {}
    for family in pkgutil.iter_modules(jobs.__path__, f"{jobs.__name__}."):
        for job in import_module(family.name).JOBS:
            if job.name in runners:
                raise ValueError(f"Two jobs are called {job.name}. Rename the one in {family.name}.")
            runners[job.name] = partial(run_job, family.name, job, scale, time_limit)
    return (
        runners
        | {name: partial(run_latency_job, name) for name in LATENCY_JOBS}
        | WORKBENCH
        | PAGE
        | PRESENTATION_JOBS
    )


def _select_jobs(prefixes: Sequence[str], job_names: list[str]) -> list[str]:
    selected: list[str] = []
    for prefix in prefixes:
        if not (matches := [name for name in job_names if f"{name}-".startswith(f"{prefix}-")]):
            raise make_unknown_name_error("job", prefix, job_names)
        selected += matches
    return list(dict.fromkeys(selected)) or job_names


if __name__ == "__main__":
    main()
