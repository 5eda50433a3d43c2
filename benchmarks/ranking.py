"""Score the run that `covey.compare` ranks first, without labels and without `auto`.

DIRECTORY is as for `benchmarks.quality`. Each line gives the mean score of the run selected by the
ranking, by the silhouette, and by an oracle that knows the true labels.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.data import mixture
from benchmarks.suites import compute_best_match, iter_labeled_datasets, iter_null_datasets, map_in_processes
from covey.api.comparison import compare
from covey.metrics import adjusted_rand
from covey.runtime import IntArray

_SCORERS: dict[str, Callable[[IntArray, IntArray], float]] = {
    "shapes": compute_best_match,
    "people": lambda labels, annotations: float(
        np.mean([adjusted_rand(annotation, labels) for annotation in annotations])
    ),
    "tables": compute_best_match,
    "nothing": lambda labels, _: float(labels.max() == 0 and np.mean(labels == 0) >= 0.9),
}


def _iter_cases(directory: Path, suite: str, max_rows: int | None) -> Iterator[tuple[Any, IntArray]]:
    if suite == "nothing":
        return ((points, np.zeros((1, len(points)), dtype=np.int64)) for points in iter_null_datasets(1))
    return iter_labeled_datasets(directory / suite, max_rows)


def _score_selections(data: Any, references: IntArray, suite: str, options: dict[str, Any]) -> list[float]:
    """Score the runs selected by rank, by silhouette and by an oracle; also count the unfinished runs."""
    comparison = compare(data, without="auto", **options)
    ranked = comparison.ranked()
    scores = [_SCORERS[suite](np.asarray(run.labels), references) for run in ranked]
    best_silhouette_index = int(
        np.argmax([-2 if run.silhouette is None else run.silhouette for run in ranked])
    )
    return [scores[0], scores[best_silhouette_index], max(scores), len(comparison.runs) - len(ranked)]


def _time_every_method() -> None:
    compare(mixture(3, 2, 300).points)  # so that nothing is left to compile
    for n_columns in (2, 10, 50):
        points = mixture(8, n_columns, 5000).points
        start = time.perf_counter()
        runs = compare(points).runs
        done_count = sum(run.status == "done" for run in runs)
        print(f"5,000 x {n_columns}: {done_count} of {len(runs)} done in {time.perf_counter() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ranking", description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--only", choices=[*_SCORERS, "time"], help="run this instead of shapes and tables")
    parser.add_argument(
        "--most-rows", dest="max_rows", type=int, default=10_000, help="subsample size; 0 for all rows"
    )
    parser.add_argument("--sweep", action="store_true", help="rank a sweep of every method's parameters")
    parser.add_argument("--store", type=Path, help="checkpoint directory, for ranking the runs again")
    arguments = parser.parse_args()
    options = {"sweep": arguments.sweep, "store": arguments.store}
    if arguments.only == "time":
        _time_every_method()
        return
    print("| suite | sets | by score | by silhouette | each set's best run | runs unfinished |")
    print("|---" * 6 + "|")
    for suite in [arguments.only] if arguments.only else ("shapes", "tables"):
        cases = _iter_cases(arguments.directory, suite, arguments.max_rows)
        selection_scores = np.array(
            map_in_processes(_score_selections, ((*case, suite, options) for case in cases))
        )
        means = " | ".join(f"{mean:.3f}" for mean in selection_scores[:, :3].mean(axis=0))
        print(
            f"| {suite} | {len(selection_scores)} | {means} | {selection_scores[:, 3].sum():.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
