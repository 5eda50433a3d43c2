"""Score the verdicts of `covey.trust`, and of its quick form. DIRECTORY is as for benchmarks.quality."""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

import covey
from benchmarks.data import mixture
from benchmarks.suites import compute_best_match, iter_labeled_datasets, iter_null_datasets, map_in_processes
from covey.api import Result
from covey.api.trust import trust
from covey.runtime import FloatArray, IntArray
from covey.validation.grading import VERDICTS
from covey.validation.inputs import validate_clustering_quickly

_MAX_MIXTURE_ROWS = 20_000
_CORRECT_GROUP = "`shapes`, adjusted Rand index 0.9 or more"
_INCORRECT_GROUP = "`shapes`, index under 0.5"


def _run_methods(data: Any, n_clusters: int) -> list[Result]:
    """Methods that take a number of clusters get the true one."""
    runs: list[tuple[str, dict[str, Any]]] = [
        ("auto", {}),
        ("hdbscan", {}),
        ("kmeans", {"n_clusters": n_clusters}),
        ("agglomerative", {"n_clusters": n_clusters, "linkage": "single"}),
    ]
    if len(data) <= _MAX_MIXTURE_ROWS:
        runs.append(("gmm", {"n_clusters": n_clusters}))
    return [covey.cluster(data, method, **params) for method, params in runs]


def _compute_verdicts(result: Result) -> tuple[str, str]:
    """Return the verdicts of full and of quick validation."""
    assert result.clustering is not None
    return trust(result).verdict, validate_clustering_quickly(result.clustering).verdict


def _validate_null_dataset(points: FloatArray) -> tuple[str, str]:
    return _compute_verdicts(covey.cluster(points, "kmeans", n_clusters=3))


def _validate_shape_dataset(points: FloatArray, references: IntArray) -> list[tuple[str, tuple[str, str]]]:
    """Skip partly correct results (index from 0.5 to 0.9), for which any verdict is defensible."""
    graded = []
    for result in _run_methods(points, int(references[0].max()) + 1):
        if not 0.5 <= (match := compute_best_match(result.labels, references)) < 0.9:
            graded.append((_CORRECT_GROUP if match >= 0.9 else _INCORRECT_GROUP, _compute_verdicts(result)))
    return graded


def _format_table_row(path: Path, references: IntArray) -> str:
    result = covey.cluster(path)
    cells = trust(path, references[0]).verdict, trust(result).verdict
    return f"| {path.stem} | {' | '.join(cells)} | {compute_best_match(result.labels, references):.2f} |"


def score_verdicts(directory: Path, seeds: int, max_rows: int) -> None:
    groups = defaultdict(list)
    null_cases = ((points,) for seed in range(seeds) for points in iter_null_datasets(seed))
    groups["`nothing`, k-means with K = 3"] = map_in_processes(_validate_null_dataset, null_cases)
    for graded in map_in_processes(
        _validate_shape_dataset, iter_labeled_datasets(directory / "shapes", max_rows)
    ):
        for band, verdicts in graded:
            groups[band].append(verdicts)
    print(f"| results | count | {' | '.join(VERDICTS)} | quick form the same |\n{'|---' * 7}|")
    for name, pairs in sorted(groups.items()):
        counts = " | ".join(str(sum(full == verdict for full, _ in pairs)) for verdict in VERDICTS)
        agreement = sum(full == quick for full, quick in pairs) / max(len(pairs), 1)
        print(f"| {name} | {len(pairs)} | {counts} | {100 * agreement:.0f} % |", flush=True)
    print(f"\n| table | known classes | `auto`'s clusters | their index |\n{'|---' * 4}|")
    print(*map_in_processes(_format_table_row, iter_labeled_datasets(directory / "tables")), sep="\n")


def time_validation() -> None:
    """Report the second of two calls, to exclude compile time."""
    print("| 10,000 rows | fit | quick form | trust |")
    for n_columns, method in product((2, 10, 50), ("auto", "kmeans")):
        points = mixture(8, n_columns, 10_000, separation=6).points
        for _ in range(2):
            timestamps = [perf_counter()]
            result = covey.cluster(points, method)
            timestamps.append(perf_counter())
            assert result.clustering is not None
            validate_clustering_quickly(result.clustering)
            timestamps.append(perf_counter())
            repr(trust(result))
            timestamps.append(perf_counter())
        durations = " | ".join(f"{seconds:.2f} s" for seconds in np.diff(timestamps))
        print(f"| {method}, {n_columns} columns | {durations} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trust", description=__doc__)
    parser.add_argument(
        "directory", type=Path, metavar="DIRECTORY", nargs="?", help="without it, trust is timed"
    )
    parser.add_argument("--seeds", type=int, default=1, help="the number of seeds for the null datasets")
    parser.add_argument(
        "--most-rows", dest="max_rows", type=int, default=10_000, help="subsample size; 0 for all rows"
    )
    arguments = parser.parse_args()
    if arguments.directory is None:
        time_validation()
    else:
        score_verdicts(arguments.directory, arguments.seeds, arguments.max_rows)


if __name__ == "__main__":
    main()
