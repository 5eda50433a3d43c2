"""Time each stage of one run on simulated single cells. The full size needs 11 GB of temporary disk space.

python -m benchmarks.cells                          # 1.3 million cells
python -m benchmarks.cells --cells 100000 --scanpy  # Scanpy once as well
"""

import argparse
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.jobs.cells import run_scanpy, write_simulated_cells
from benchmarks.timing import get_peak_bytes
from covey.metrics import adjusted_rand

_WARM_UP_CELL_COUNT = 21_000  # cells: enough for both to compile their approximate searches


def _run_covey(path: Path, _: int) -> Any:
    import covey

    stage_seconds: dict[str, float] = {}
    current_stage, stage_start = "Starting", time.perf_counter()

    def record_stage(stage: str, *_: Any) -> None:
        nonlocal current_stage, stage_start
        now = time.perf_counter()
        stage_seconds[current_stage] = stage_seconds.get(current_stage, 0) + now - stage_start
        current_stage, stage_start = stage, now

    labels = covey.cluster(path, monitor=covey.Monitor(record_stage)).labels
    record_stage("")
    print(
        f"  {len(labels):,} cells:",
        "; ".join(f"{name} {seconds:.1f} s" for name, seconds in stage_seconds.items()),
    )
    return labels


def _measure_run(run: Callable[[Path, int], Any], warm_up_path: Path, path: Path) -> tuple[str, Any]:
    run(warm_up_path, 0)
    wall, cpu = time.perf_counter(), time.process_time()
    labels = run(path, 0)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    return f"{wall:.1f} s ({cpu:.1f} s of CPU), {get_peak_bytes() / 1e9:.2f} GB", labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cells", type=int, default=1_300_000)
    parser.add_argument("--scanpy", action="store_true")
    args = parser.parse_args()
    warm_up_path = write_simulated_cells(_WARM_UP_CELL_COUNT).points
    (path, truth) = write_simulated_cells(args.cells)
    print(f"{args.cells:,} cells of {truth.max() + 1} types, {path.stat().st_size / 1e9:.1f} GB", flush=True)
    for name, run in {"covey": _run_covey, **({"Scanpy": run_scanpy} if args.scanpy else {})}.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as process:  # isolates each contender's peak memory
            cost, labels = process.submit(_measure_run, run, warm_up_path, path).result()
        quality = f"{labels.max() + 1} clusters, adjusted Rand {adjusted_rand(truth, labels):.4f}"
        print(f"{name}: {cost}, {quality}", flush=True)


if __name__ == "__main__":
    main()
