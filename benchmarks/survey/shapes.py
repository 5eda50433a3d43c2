"""Difficult inputs, each with the same number of true clusters. None uses covey's generators."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from benchmarks.job import Data

N_CLUSTERS = 8
type Points = NDArray[np.float64]
type Labels = NDArray[np.int64]


def _sample_centers(rng: np.random.Generator, n_columns: int) -> Points:
    """Sample uniform centers whose minimum distance is about 12 in two dimensions, and larger in more."""
    centers = rng.uniform(size=(N_CLUSTERS, n_columns))
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    return np.asarray(centers * (10 + 1.5 * n_columns**0.5) / distances[distances > 0].min())


def _make_heavy_tails(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Points, Labels]:
    """Student's t with 2.5 degrees of freedom."""
    centers = _sample_centers(rng, n_columns)
    labels = rng.integers(N_CLUSTERS, size=n_rows)
    spread = np.sqrt(2.5 / rng.chisquare(2.5, (n_rows, 1)))
    return centers[labels] + spread * rng.standard_normal((n_rows, n_columns)), labels


def _make_duplicates(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Points, Labels]:
    """Resample a fifth as many distinct rows, with very unequal multiplicities."""
    centers = _sample_centers(rng, n_columns)
    labels = rng.integers(N_CLUSTERS, size=n_rows // 5)
    points = centers[labels] + rng.standard_normal((len(labels), n_columns))
    indices = (len(labels) * rng.random(n_rows) ** 3).astype(int)
    return points[indices], labels[indices]


def _make_curves(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Points, Labels]:
    """Thin arcs that wind through every column."""
    centers = _sample_centers(rng, n_columns)
    labels = rng.integers(N_CLUSTERS, size=n_rows)
    phases = rng.uniform(0, 6.3, (N_CLUSTERS, n_columns))
    turns = rng.uniform(3, 7, (N_CLUSTERS, n_columns))
    offsets = np.sin(phases[labels] + turns[labels] * rng.random((n_rows, 1))) * 7 / n_columns**0.5
    return centers[labels] + offsets + 0.1 * rng.standard_normal(offsets.shape), labels


def _make_dominant_cluster(rng: np.random.Generator, n_rows: int, n_columns: int) -> tuple[Points, Labels]:
    """One cluster holds 93 % of the rows."""
    centers = _sample_centers(rng, n_columns)
    labels = rng.choice(N_CLUSTERS, n_rows, p=[0.93] + [0.01] * (N_CLUSTERS - 1))
    return centers[labels] + rng.standard_normal((n_rows, n_columns)), labels


SHAPES: dict[str, Callable[[np.random.Generator, int, int], tuple[Points, Labels]]] = {
    "tails": _make_heavy_tails,
    "duplicates": _make_duplicates,
    "curves": _make_curves,
    "huge": _make_dominant_cluster,
}


def generate_dataset(shape: str, n_rows: int, n_columns: int) -> Data:
    return Data(*SHAPES[shape](np.random.default_rng(7), n_rows, n_columns))


def compute_neighbor_radius(points: Points, n_neighbors: int, quantile: float) -> float:
    """Return the radius within which a fraction `quantile` of points has `n_neighbors` distinct
    neighbors.
    """
    from sklearn.metrics import pairwise_distances_chunked

    keys = points @ np.random.default_rng(0).standard_normal(points.shape[1])
    distinct = points[np.unique(keys, return_index=True)[1]]
    queries = distinct[:: len(distinct) // 100 + 1]
    rank = min(n_neighbors, len(distinct) - 1)
    chunks = pairwise_distances_chunked(queries, distinct, working_memory=200)
    return float(
        np.quantile(np.concatenate([np.partition(chunk, rank)[:, rank] for chunk in chunks]), quantile)
    )
