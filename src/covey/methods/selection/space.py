"""The subsample, with its neighbor graph, on which candidate partitions are generated and measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from covey.embeddings.pca import PCAProjection, fit_pca
from covey.methods.core.subsample import draw_subsample
from covey.methods.selection.settings import SETTINGS
from covey.runtime import FloatArray, IntArray
from covey.spatial.distances import Distance
from covey.spatial.graph import Graph
from covey.spatial.knn import find_exact_neighbors
from covey.stats.quantization import find_rounding_axes


@dataclass(frozen=True, eq=False)
class NeighborSpace:
    """Points in random order, so that any prefix is a random sample, and their k nearest neighbors."""

    points: FloatArray  # (n, n_axes), on principal axes
    neighbors: IntArray  # (n, k)
    distances: FloatArray  # (n, k)

    @classmethod
    def from_points(cls, points: FloatArray) -> Self:
        k = int(np.clip(0.8 * np.sqrt(len(points)), SETTINGS.min_neighbors, SETTINGS.max_neighbors))
        knn = find_exact_neighbors(points, None, k + 1)
        return cls(points, np.ascontiguousarray(knn.indices[:, 1:]), knn.distances[:, 1:])

    @cached_property
    def adjacency(self) -> Any:
        """The symmetrized neighbor graph as a CSR matrix. Mutual neighbors have weight 2."""
        n, k = self.neighbors.shape
        directed = Graph(
            np.arange(n + 1) * k, self.neighbors.astype(np.int32).ravel(), np.ones(n * k)
        ).to_csr()
        directed.sort_indices()
        return directed + directed.T

    @cached_property
    def graph(self) -> Graph:
        return Graph.from_csr(self.adjacency)

    @cached_property
    def smoothed(self) -> FloatArray:
        """The points averaged twice over their neighbors, which removes high-dimensional noise."""
        return smooth_points(self.points, self.adjacency, 2)

    @cached_property
    def directions(self) -> FloatArray:
        """The smoothed points as unit vectors from the mean. Otherwise atypical rows form a cluster."""
        return self.smoothed / np.maximum(np.linalg.norm(self.smoothed, axis=1, keepdims=True), 1e-300)

    @cached_property
    def variances(self) -> FloatArray:
        return np.asarray(self.points.var(axis=0))


@dataclass(frozen=True, eq=False)
class SelectionSubsample:
    projection: PCAProjection
    source_indices: IntArray  # for each point of `space`, its index in the sample
    space: NeighborSpace
    rows: FloatArray  # the first `measured_size` points in their original columns

    @cached_property
    def discrete_codes(self) -> IntArray:
        return encode_discrete_columns(self.rows)

    @property
    def is_diffuse(self) -> bool:
        return is_diffuse(self.projection)


def is_diffuse(projection: PCAProjection) -> bool:
    """Whether the variance spreads over so many axes, as in embeddings, that clusters have no dip."""
    is_wide = len(projection.mean) > SETTINGS.max_axes
    threshold = SETTINGS.wide_diffuse_dimension if is_wide else SETTINGS.diffuse_dimension
    return compute_effective_dimension(projection.variances) > threshold


def compute_effective_dimension(variances: FloatArray) -> float:
    """The participation ratio: the number of equal variances that would be as concentrated."""
    return float(variances.sum() ** 2 / (variances @ variances))


def draw_selection_subsample(
    points: FloatArray, counts: FloatArray, projection: PCAProjection, rng: np.random.Generator
) -> SelectionSubsample:
    """Resample observations in proportion to `counts`, and project them."""
    size = SETTINGS.diffuse_subsample_size if is_diffuse(projection) else SETTINGS.subsample_size
    source_indices, coordinates = draw_subsample(
        points, counts, projection, min(size, round(counts.sum())), rng
    )
    # Only the copies of a point keep their jitter, so that rounded values do not make the result random.
    distinct, first_copies = np.unique(source_indices, return_index=True)
    coordinates[first_copies] = projection.project_points(points, distinct)
    order = rng.permutation(len(source_indices))
    source_indices = source_indices[order]
    rows = points[source_indices[: SETTINGS.measured_size]]
    return SelectionSubsample(projection, source_indices, NeighborSpace.from_points(coordinates[order]), rows)


def smooth_points(points: FloatArray, adjacency: Any, n_steps: int) -> FloatArray:
    """Replace each point by the weighted mean of its neighbors, `n_steps` times."""
    degrees = adjacency.sum(axis=1)[:, None]
    for _ in range(n_steps):
        points = adjacency @ points / degrees
    return points


def has_clear_boundaries(labels: IntArray, neighbors: IntArray) -> bool:
    """Whether there are several clusters, and hardly any point has a near neighbor in another."""
    crossing = np.mean(labels[neighbors[:, : SETTINGS.min_neighbors]] != labels[:, None])
    return bool(crossing < SETTINGS.max_clear_cut * (1 - np.square(np.bincount(labels) / len(labels)).sum()))


def fit_selection_projection(
    points: FloatArray, counts: FloatArray, distance: Distance, min_axes: int
) -> PCAProjection | None:
    """PCA without the axes of rounding error, scaled to a total variance of 1.

    Return None if the points are too few or span fewer than `min_axes` dimensions. Locations span two.
    """
    if points.shape[1] < min_axes or len(points) < SETTINGS.min_points or distance.metric == "haversine":
        return None
    rows = slice(None, None, -(-len(points) // SETTINGS.diffuse_subsample_size))
    points, counts = np.ascontiguousarray(points[rows]), counts[rows]
    pca = fit_pca(points, min(points.shape[1], len(points) - 1, SETTINGS.max_axes), counts)
    pca = pca.drop_axes(pca.variances < 1e-12 * pca.variances[0])
    pca = pca.drop_axes(find_rounding_axes(pca.axes, pca.variances, points))
    total = pca.variances.sum()
    if np.count_nonzero(pca.variances > SETTINGS.min_axis_variance * total) < min_axes:
        return None
    return PCAProjection(pca.mean, pca.axes / np.sqrt(total), pca.variances / total)


def encode_discrete_columns(rows: FloatArray) -> IntArray:
    """Each row's level in each column that has few levels, with shape (n_rows, n_discrete_columns)."""
    level_counts = 1 + np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
    is_discrete = (level_counts > 1) & (level_counts <= SETTINGS.max_discrete_levels)
    codes = [np.unique(column, return_inverse=True)[1] for column in rows.T[is_discrete]]
    return np.array(codes, dtype=np.int64).reshape(-1, len(rows)).T
