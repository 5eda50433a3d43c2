"""Count the verdicts of `covey.trust` on real classes in many dimensions, and on structureless data.

DIRECTORY is as for benchmarks.quality, with the suites `measurements` and `embeddings`.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import covey
from benchmarks.suites import compute_best_match, iter_labeled_datasets, map_in_processes
from covey.runtime import FloatArray, IntArray
from covey.validation import run_quick_validation
from covey.validation.grading import VERDICTS

_NULL_SHAPES = ((100, 20), (250, 8), (1000, 3), (800, 80), (4000, 12), (2500, 384))
_MIN_INDEX = 0.5

type Run = tuple[str, dict[str, Any]]
type Verdicts = tuple[str, str]  # of quick and of full validation


def iter_structureless_datasets(
    n_rows: int, n_columns: int, rng: np.random.Generator
) -> Iterator[FloatArray]:
    normal = rng.normal(size=(n_rows, n_columns))
    rotation = np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    decaying = normal * np.arange(1, n_columns + 1) ** -rng.uniform(0.3, 1) @ rotation
    decaying /= decaying.std(axis=0)
    offsets = rng.normal(size=n_columns)
    shifted = decaying + 0.7 * offsets
    angles = rng.uniform(0, 1.5 * np.pi, n_rows)
    curved = np.column_stack([np.cos(angles), np.sin(angles), rng.random(n_rows)])

    yield normal @ rng.normal(size=(n_columns, n_columns))
    yield rng.random(normal.shape)
    yield np.exp(0.5 * normal)
    yield rng.standard_t(5, normal.shape)
    yield np.round(3 * normal)
    yield decaying
    yield shifted / np.linalg.norm(shifted, axis=1, keepdims=True)
    yield decaying / np.sqrt(rng.chisquare(4, (n_rows, 1)) / 4)  # multivariate t
    yield np.exp(0.7 * decaying)
    yield (normal > 0.6 * offsets).astype(np.float64)
    yield (decaying > 0.6 * offsets).astype(np.float64)
    yield np.clip(np.round(1.2 * decaying + rng.uniform(2.5, 3.8, n_columns)), 1, 5)  # ratings
    yield curved @ rotation[:3] + 0.1 * normal / np.sqrt(n_columns)


def _make_mixture_run(n_clusters: int, is_diagonal: bool) -> Run:
    return "gmm", {"n_clusters": n_clusters} | (
        {"covariance_type": "diag", "n_init": 1} if is_diagonal else {}
    )


def _compute_verdicts(data: Any, labels: IntArray) -> Verdicts:
    trust = covey.trust(data, labels)
    return run_quick_validation(trust.assessment.inputs.unreduced_points).verdict, trust.verdict


def _validate_real_dataset(points: FloatArray, references: IntArray, is_table: bool) -> list[Verdicts]:
    data = pl.DataFrame(points) if is_table else points.astype(np.float32)
    n_clusters = int(references[0].max()) + 1
    runs: list[Run] = [("kmeans", {"n_clusters": n_clusters}), _make_mixture_run(n_clusters, not is_table)]
    runs += [("leiden", {"resolution": resolution}) for resolution in (0.1, 0.3, 1, 3)]
    labelings = [references[0], *(covey.cluster(data, method, **params).labels for method, params in runs)]
    return [
        _compute_verdicts(data, labels)
        for labels in labelings
        if compute_best_match(labels, references) >= _MIN_INDEX
    ]


def _validate_structureless_dataset(points: FloatArray, seed: int) -> list[Verdicts]:
    rng = np.random.default_rng(seed)
    counts = rng.permutation([2, 3, 5, 12 if len(points) > 100 else 4]).tolist()
    runs: list[Run] = [
        ("kmeans", {"n_clusters": counts[0]}),
        _make_mixture_run(counts[1], points.shape[1] > 30),
        ("agglomerative", {"n_clusters": counts[2], "linkage": "ward"}),
        ("leiden", {"resolution": float(rng.choice([0.5, 1, 2]))}),
    ]
    labelings = [covey.cluster(points, method, **params).labels for method, params in runs]
    return [_compute_verdicts(points, labels) for labels in labelings if labels.max() > 0]


def _print_counts(name: str, verdicts_by_dataset: list[list[Verdicts]]) -> None:
    for index, form in enumerate(("quick", "full")):
        counts = Counter(pair[index] for pairs in verdicts_by_dataset for pair in pairs)
        cells = [f"{name}, {form}", counts.total(), *(counts[verdict] for verdict in VERDICTS)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.trust_dimensions", description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument("--seed", type=int, default=0, help="for the structureless data")
    arguments = parser.parse_args()
    print(f"| results | count | {' | '.join(VERDICTS)} |\n{'|---' * 6}|")
    for suite in ("measurements", "embeddings"):
        datasets = iter_labeled_datasets(arguments.directory / suite)
        cases = ((points, references, suite == "measurements") for points, references in datasets)
        _print_counts(f"`{suite}`", map_in_processes(_validate_real_dataset, cases))
    rng = np.random.default_rng(arguments.seed)
    null_datasets = (points for shape in _NULL_SHAPES for points in iter_structureless_datasets(*shape, rng))
    null_cases = ((points, index) for index, points in enumerate(null_datasets))
    _print_counts("structureless", map_in_processes(_validate_structureless_dataset, null_cases))


if __name__ == "__main__":
    main()
