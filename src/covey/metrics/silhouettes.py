"""The silhouette coefficient (Rousseeuw, 1987).

If a is a row's mean distance to the rest of its cluster, and b its minimum mean distance to another cluster,
its silhouette is (b - a) / max(a, b). Distances are summed by tiles and never stored, so time is quadratic
but memory is linear.
"""

import numbers
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.exceptions import InputError
from covey.metrics.inputs import GroupedPoints, group_by_cluster
from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import (
    Distance,
    MinkowskiExponent,
    compute_rdist,
    convert_from_rdist,
    convert_to_metric,
    fill_rdists,
)
from covey.spatial.sparse import is_sparse

_TILE_SIZE = 512
_MAX_DIRECT_DIMENSIONS = 8  # above this, matrix products are faster
_MIN_SYMMETRIC_DIMENSIONS = 32  # from here the matrix products dominate, so halving them pays off
_STRIP_SIZE = 256
_MAX_STORED_SUMS = 2**23
_CANCELLATION_THRESHOLD = 1e-6  # relative to the squared norms; smaller squared distances are recomputed
_DUPLICATE_THRESHOLD = 1e-14  # relative to the squared norms; smaller squared distances are set to 0

# Maps point indices to their weighted distance sums by cluster, (n_indices, n_clusters).
type _DistanceSumFunction = Callable[[IntArray], FloatArray]


class _ClusterMembership(NamedTuple):
    """The fields of `GroupedPoints` that kernels need."""

    labels: IntArray
    cluster_offsets: IntArray
    weights: FloatArray

    @classmethod
    def from_grouped_points(cls, grouped: GroupedPoints) -> _ClusterMembership:
        return cls(grouped.labels, grouped.cluster_offsets, grouped.weights)


class SilhouetteScores(NamedTuple):
    values: FloatArray  # NaN for a row that was not scored
    weights: FloatArray  # each row's weight in the mean; 0 if it was not scored

    @property
    def mean(self) -> float:
        return float(np.nansum(self.values * self.weights) / self.weights.sum())


def silhouette(
    X: Any,
    labels: ArrayLike,
    *,
    metric: str | Distance = "euclidean",
    p: float | None = None,
    sample_weight: Any = None,
    sample_size: int | None = None,
    random_state: int = 0,
) -> float:
    """The mean silhouette coefficient. It favors convex clusters.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The points.
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    metric : str
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" or "precomputed". With
        "precomputed", `X` is a square distance matrix.
    p : float, optional
        The Minkowski exponent, at least 1.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.
    sample_size : int, optional
        Score only this many randomly sampled rows, each against all rows.
    random_state : int
        The seed for that sample.

    Returns
    -------
    float
        From -1 to 1; higher is better. Noise is excluded.

    Examples
    --------
    >>> round(silhouette([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.9
    """
    grouped = group_by_cluster("The silhouette", X, labels, metric, p, sample_weight)
    return compute_silhouettes(grouped, sample_size, random_state).mean


def silhouette_samples(
    X: Any,
    labels: ArrayLike,
    *,
    metric: str | Distance = "euclidean",
    p: float | None = None,
    sample_weight: Any = None,
    sample_size: int | None = None,
    random_state: int = 0,
) -> FloatArray:
    """The silhouette coefficient of each row.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The points.
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    metric : str
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" or "precomputed". With
        "precomputed", `X` is a square distance matrix.
    p : float, optional
        The Minkowski exponent, at least 1.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.
    sample_size : int, optional
        Score only this many randomly sampled rows, each against all rows.
    random_state : int
        The seed for that sample.

    Returns
    -------
    ndarray of shape (n_rows,)
        From -1 to 1. It is 0 for a singleton cluster, and NaN for noise, zero-weight and unsampled rows.

    Examples
    --------
    >>> silhouette_samples([[0], [1], [10], [11]], [0, 0, 1, 1]).round(2).tolist()
    [0.9, 0.89, 0.89, 0.9]
    """
    grouped = group_by_cluster("The silhouette", X, labels, metric, p, sample_weight)
    return compute_silhouettes(grouped, sample_size, random_state).values


def compute_silhouettes(grouped: GroupedPoints, sample_size: int | None, seed: int = 0) -> SilhouetteScores:
    clustered_rows = grouped.clustered_rows
    sampled, sampling_weights = _sample_rows(clustered_rows.weights[grouped.row_indices], sample_size, seed)
    rows = grouped.row_indices[sampled]
    points = grouped.point_indices[sampled]
    unique_points = points[np.diff(points, prepend=-1) > 0]
    intra_sums, nearest_means = _compute_cluster_distances(grouped, unique_points)[:, points]
    self_weights = np.minimum(clustered_rows.weights[rows], 1)  # a row is excluded from its own mean
    other_weights = clustered_rows.cluster_weights[clustered_rows.labels[rows]] - self_weights
    intra_means = intra_sums / np.where(other_weights > 0, other_weights, 1)
    denominators = np.maximum(intra_means, nearest_means)
    scores = SilhouetteScores(
        np.full(len(clustered_rows.labels), np.nan), np.zeros(len(clustered_rows.labels))
    )
    scores.values[rows] = (
        (nearest_means - intra_means) * (other_weights > 0) / np.where(denominators > 0, denominators, 1)
    )
    scores.weights[rows] = sampling_weights
    return scores


def _sample_rows(
    weights: FloatArray, sample_size: int | None, seed: int
) -> tuple[IntArray | slice, FloatArray]:
    """The sampled rows and adjusted weights. Priority sampling always includes rows of very large weight."""
    if sample_size is not None and not (isinstance(sample_size, numbers.Integral) and sample_size > 0):
        raise InputError(f"sample_size must be an integer of at least 1; got {sample_size!r}.")
    if sample_size is None or sample_size >= len(weights):
        return slice(None), weights
    priorities = weights / (1 - np.random.default_rng(seed).random(len(weights)))
    order = np.argpartition(-priorities, sample_size)
    sampled = np.sort(order[:sample_size])
    return sampled, np.maximum(weights[sampled], priorities[order[sample_size]])


def _compute_cluster_distances(grouped: GroupedPoints, point_indices: IntArray) -> FloatArray:
    """Return (2, n_points): the distance sum to the own cluster, and the minimum mean distance to another.

    Only the columns `point_indices` are filled.
    """
    sum_distances, block_size = _select_sum_function(grouped, len(point_indices))
    distances = np.empty((2, len(grouped.labels)))

    def compute_block(start: int, stop: int) -> None:
        points = point_indices[start:stop]
        sums = sum_distances(points)
        own_cluster = (np.arange(len(points)), grouped.labels[points])
        distances[0, points] = sums[own_cluster]
        sums[own_cluster] = np.inf
        distances[1, points] = (sums / grouped.clustered_rows.cluster_weights).min(axis=1)

    map_blocks(
        compute_block,
        len(point_indices),
        block_size,
        stage="Measuring silhouettes",
        uses_blas=_should_use_gemm(grouped),
    )
    return distances


def _should_use_gemm(grouped: GroupedPoints) -> bool:
    return grouped.distance.is_euclidean and grouped.points.shape[1] > _MAX_DIRECT_DIMENSIONS


def _select_sum_function(grouped: GroupedPoints, n_scored: int) -> tuple[_DistanceSumFunction, int]:
    """Return the function that sums distances by cluster, and its block size."""
    points = grouped.points
    if grouped.distance.is_precomputed:
        return _make_precomputed_sum(grouped), int(np.clip(2**17 // len(points), 1, 256))
    if is_sparse(points):
        return _make_sparse_sum(grouped), int(np.clip(2**20 // points.shape[0], 1, 256))
    max_block_size = min(
        max(2**21 // len(grouped.clustered_rows.sizes), 1), _TILE_SIZE if len(points) <= _TILE_SIZE else 256
    )
    if _should_use_gemm(grouped):
        if n_scored == len(points) > _STRIP_SIZE:
            sums = _compute_symmetric_sums(grouped)
            if sums is not None:
                return sums.__getitem__, len(points)
        return _make_gemm_sum(grouped), min(max_block_size, max(int(1e9 // points.size), 32))
    work_per_block = 2e6 if grouped.distance.metric in ("minkowski", "haversine") else 5e7
    return _make_direct_sum(grouped), min(max_block_size, max(int(work_per_block // points.size), 1))


def _make_precomputed_sum(grouped: GroupedPoints) -> _DistanceSumFunction:
    starts = grouped.cluster_offsets[:-1]

    def sum_distances(points: IntArray) -> FloatArray:
        distances = np.maximum(
            grouped.points[grouped.row_indices[points]].take(grouped.row_indices, axis=1), 0
        )
        distances[np.arange(len(points)), points] = 0  # the diagonal may contain rounding errors
        return np.add.reduceat(np.multiply(distances, grouped.weights, out=distances), starts, axis=1)

    return sum_distances


def _make_direct_sum(grouped: GroupedPoints) -> _DistanceSumFunction:
    points = grouped.points
    distance = grouped.distance
    membership = _ClusterMembership.from_grouped_points(grouped)
    columns = np.array(points.T, order="C")

    def sum_distances(rows: IntArray) -> FloatArray:
        sums = np.zeros((len(rows), len(membership.cluster_offsets) - 1))
        _add_distances(
            points[rows],
            columns,
            membership,
            distance.exponent,
            distance.transform_code,
            np.empty(_TILE_SIZE),
            sums,
        )
        return sums

    return sum_distances


def _make_gemm_sum(grouped: GroupedPoints) -> Callable[..., FloatArray]:
    points = grouped.points
    membership = _ClusterMembership.from_grouped_points(grouped)
    transform_code = grouped.distance.transform_code
    centered = points - points.mean(axis=0)
    norms = np.einsum("ij,ij->i", centered, centered)

    def sum_distances(
        rows: IntArray, start: int = 0, on_tile: Callable[[int, FloatArray], None] | None = None
    ) -> FloatArray:
        """Sum over the points from `start` on. `on_tile` receives each tile's first index and distances."""
        sums = np.zeros((len(rows), len(membership.cluster_offsets) - 1))
        queries = -2 * centered[rows]
        for first in range(start, len(points), _TILE_SIZE):
            products = queries @ centered[first : first + _TILE_SIZE].T
            _add_products(products, rows, first, points, norms, membership, transform_code, sums)
            if on_tile:
                on_tile(first, products)
        return sums

    return sum_distances


def _compute_symmetric_sums(grouped: GroupedPoints) -> FloatArray | None:
    """All points' sums, computing each distance once for both endpoints. None if that is not profitable."""
    n, n_features = grouped.points.shape
    labels = grouped.labels
    n_clusters = len(grouped.clustered_rows.sizes)
    if n_features < _MIN_SYMMETRIC_DIMENSIONS or n * (n / _STRIP_SIZE + n_clusters) > _MAX_STORED_SUMS:
        return None
    sum_distances = _make_gemm_sum(grouped)
    sums = np.zeros((n, n_clusters))

    def sum_strip(start: int, stop: int) -> tuple[IntArray, FloatArray]:
        strip_labels = np.unique(labels[start:stop])
        member_weights = (labels[start:stop] == strip_labels[:, None]) * grouped.weights[start:stop]
        reverse_sums = np.zeros((len(strip_labels), n))

        def add_reverse_sums(first: int, distances: FloatArray) -> None:
            reverse_sums[:, first : first + _TILE_SIZE] = member_weights @ distances

        sums[start:stop] = sum_distances(np.arange(start, stop), start, add_reverse_sums)
        reverse_sums[:, :stop] = 0  # pairs within the strip are already counted for both endpoints
        return strip_labels, reverse_sums

    for strip_labels, reverse_sums in map_blocks(
        sum_strip, n, _STRIP_SIZE, stage="Measuring silhouettes", uses_blas=True
    ):
        sums[:, strip_labels] += reverse_sums.T
    return sums


def _make_sparse_sum(grouped: GroupedPoints) -> _DistanceSumFunction:
    points = grouped.points
    columns = grouped.points.T.tocsr()
    norms = (points * points).sum(axis=1)

    def sum_distances(rows: IntArray) -> FloatArray:
        norm_sums = norms[rows, None] + norms
        squared_distances = norm_sums - 2 * (points[rows] @ columns).toarray()
        squared_distances[squared_distances < _DUPLICATE_THRESHOLD * norm_sums] = 0
        weighted = grouped.distance.to_metric(np.sqrt(squared_distances)) * grouped.weights
        return np.asarray(np.add.reduceat(weighted, grouped.cluster_offsets[:-1], axis=1))

    return sum_distances


@kernel(fastmath=True)
def _add_distances(
    queries: FloatArray,
    columns: FloatArray,
    membership: _ClusterMembership,
    p: MinkowskiExponent,
    transform_code: int,
    scratch: FloatArray,
    sums: FloatArray,
) -> None:
    """queries: (n_queries, n_features). columns: (n_features, n_points). sums: (n_queries, n_clusters)."""
    for first in range(0, columns.shape[1], _TILE_SIZE):
        rdists = scratch[: columns.shape[1] - first]
        for q in range(len(queries)):
            fill_rdists(columns, first, queries[q], p, rdists)
            _add_by_cluster(rdists, first, membership, p, transform_code, sums[q])


@kernel(fastmath=True)
def _add_products(
    products: FloatArray,
    rows: IntArray,
    first: int,
    points: FloatArray,
    norms: FloatArray,
    membership: _ClusterMembership,
    transform_code: int,
    sums: FloatArray,
) -> None:
    """Convert -2 times the dot products to distances, recomputing any that suffer cancellation, and sum them.

    products: (n_rows, tile_size), overwritten. norms: (n_points,), squared. sums: (n_rows, n_clusters).
    """
    tile_norms = norms[first:]
    for q in range(len(rows)):
        squared_distances = products[q]
        norm = norms[rows[q]]
        inexact_count = 0
        for i in range(len(squared_distances)):
            squared_distances[i] += norm + tile_norms[i]
            inexact_count += squared_distances[i] <= _CANCELLATION_THRESHOLD * norm
        for i in range(len(squared_distances) if inexact_count else 0):
            if squared_distances[i] <= _CANCELLATION_THRESHOLD * norm:
                squared_distances[i] = compute_rdist(points[rows[q]], points[first + i], None)
        _add_by_cluster(squared_distances, first, membership, None, transform_code, sums[q])


@kernel(fastmath=True, inline=True)
def _add_by_cluster(
    rdists: FloatArray,
    first: int,
    membership: _ClusterMembership,
    p: MinkowskiExponent,
    transform_code: int,
    sums: FloatArray,
) -> None:
    """Add the distances to the points from `first` into `sums`, (n_clusters,). Separate loops vectorize."""
    for i in range(len(rdists)):
        rdists[i] = convert_from_rdist(rdists[i], p)
    for i in range(len(rdists) if transform_code else 0):
        rdists[i] = convert_to_metric(rdists[i], transform_code)
    labels, cluster_offsets, weights = membership
    for k in range(labels[first], labels[first + len(rdists) - 1] + 1):
        start = max(cluster_offsets[k], first)
        total = 0.0
        distances = rdists[start - first : cluster_offsets[k + 1] - first]
        member_weights = weights[start:]
        for i in range(len(distances)):
            total += distances[i] * member_weights[i]
        sums[k] += total
