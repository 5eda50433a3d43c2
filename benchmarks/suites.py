"""The labeled datasets used to score quality. `benchmarks.quality` describes their directory layout."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from covey.metrics import adjusted_rand
from covey.runtime import FloatArray, IntArray, use_threads


def iter_labeled_datasets(directory: Path, max_rows: int | None = None) -> Iterator[tuple[Any, IntArray]]:
    """Yield each dataset and its reference labelings. Arrays are subsampled to `max_rows`."""
    for path in sorted(directory.glob("*.npz")):
        with np.load(path) as stored:
            data = stored["X"] if "X" in stored else path.with_suffix(".csv")
            labels = stored["labels"]
        if max_rows and isinstance(data, np.ndarray) and len(data) > max_rows:
            rows = np.random.default_rng(0).choice(len(data), max_rows, replace=False)
            data, labels = data[rows], labels[:, rows]
        yield data, labels


def compute_best_match(labels: IntArray, references: IntArray) -> float:
    """The best adjusted Rand index over the references' non-noise rows. Predicted noise counts as
    singletons.
    """
    singleton_labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return max(
        adjusted_rand(reference[reference >= 0], singleton_labels[reference >= 0]) for reference in references
    )


def iter_null_datasets(seed: int) -> Iterator[FloatArray]:
    """Yield unimodal datasets, in which any split is a false positive."""
    rng = np.random.default_rng([seed, 1])
    for n_rows, n_columns in product((60, 400, 5000), (1, 2, 5, 20)):
        yield rng.normal(size=(n_rows, n_columns)) @ rng.normal(size=(n_columns, n_columns))
        yield rng.uniform(size=(n_rows, n_columns))
        yield rng.lognormal(0, 0.5, (n_rows, n_columns))
        yield rng.standard_t(5, (n_rows, n_columns))
        yield rng.normal(0, 3, (n_rows, n_columns)).round()


def map_in_processes[T](function: Callable[..., T], cases: Iterable[tuple[Any, ...]]) -> list[T]:
    """Use one single-threaded process per core, because small datasets are limited by the GIL."""
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return [
            future.result()
            for future in [pool.submit(_run_single_threaded, function, *case) for case in cases]
        ]


def _run_single_threaded[T](function: Callable[..., T], *arguments: Any) -> T:
    with use_threads(1):
        return function(*arguments)
