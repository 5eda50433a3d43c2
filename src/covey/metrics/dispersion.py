"""Centroid-based internal metrics, which use Euclidean distances and exclude noise."""

import math
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.metrics.inputs import ClusteredRows, compute_power_of_two_scale
from covey.metrics.labels import as_readonly_array
from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import EUCLIDEAN, PairwiseDistances
from covey.spatial.sparse import is_sparse, to_dense

_RELATIVE_TOLERANCE = 2.0**-50  # relative to the largest value
_MAX_SAFE_MAGNITUDE = 1e80  # within this factor of 1, weighted squares neither overflow nor underflow
_ELEMENTS_PER_BLOCK = 2**18


class _Dispersion(NamedTuple):
    means: FloatArray  # centroids, relative to an arbitrary origin
    squared_distance_sums: FloatArray  # per cluster, to its centroid
    distance_sums: FloatArray  # valid only if `with_distances`
    max_magnitude: float  # approximate
    length_scale: float = 1.0  # the divisor that was applied to the points


def inertia(X: Any, labels: ArrayLike, *, sample_weight: Any = None) -> float:
    """The within-cluster sum of squared distances to the centroids, which k-means minimizes.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The points.
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        At least 0; lower is better. Noise is excluded.

    Examples
    --------
    >>> round(inertia([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    1.0
    """
    dispersion = _compute_dispersion(
        ClusteredRows.from_inputs(X, labels, EUCLIDEAN, sample_weight), with_distances=False
    )
    return float(dispersion.squared_distance_sums.sum()) * dispersion.length_scale * dispersion.length_scale


def calinski_harabasz(X: Any, labels: ArrayLike, *, sample_weight: Any = None) -> float:
    """The ratio of between-cluster to within-cluster variance (Calinski and Harabasz, 1974).

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The points.
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        At least 0; higher is better. Noise is excluded.

    Examples
    --------
    >>> round(calinski_harabasz([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    200.0
    """
    clustered_rows = ClusteredRows.from_inputs(X, labels, EUCLIDEAN, sample_weight).require_multiple_clusters(
        "The Calinski-Harabasz index"
    )
    dispersion = _compute_dispersion(clustered_rows, with_distances=False)
    cluster_weights = clustered_rows.cluster_weights
    n = float(max(cluster_weights.sum(), clustered_rows.sizes.sum()))
    k = len(cluster_weights)
    offsets = dispersion.means - cluster_weights @ dispersion.means / cluster_weights.sum()
    between = float(cluster_weights @ np.square(offsets).sum(axis=1))
    within = float(dispersion.squared_distance_sums.sum())
    if not within:
        return math.inf if between else 0.0
    return between / within * (n - k) / (k - 1)


def davies_bouldin(X: Any, labels: ArrayLike, *, sample_weight: Any = None) -> float:
    """The mean over clusters of the worst ratio of scatter to centroid distance (Davies and Bouldin, 1979).

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The points.
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        At least 0; lower is better. It is infinite if two centroids coincide. Noise is excluded.

    Examples
    --------
    >>> round(davies_bouldin([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.1
    """
    clustered_rows = ClusteredRows.from_inputs(X, labels, EUCLIDEAN, sample_weight).require_multiple_clusters(
        "The Davies-Bouldin index"
    )
    dispersion = _compute_dispersion(clustered_rows, with_distances=True)
    radii = dispersion.distance_sums / clustered_rows.cluster_weights
    pairwise = PairwiseDistances(dispersion.means)

    def compute_max_ratios(start: int, stop: int) -> FloatArray:
        centroid_distances = pairwise(slice(start, stop))
        radius_sums = radii[start:stop, None] + radii
        ratios = np.divide(
            radius_sums,
            centroid_distances,
            out=np.full(centroid_distances.shape, np.inf),
            where=centroid_distances > _RELATIVE_TOLERANCE * dispersion.max_magnitude,
        )
        ratios[np.arange(stop - start), np.arange(start, stop)] = 0
        return np.asarray(ratios.max(axis=1))

    return float(np.concatenate(pairwise.map_row_blocks(compute_max_ratios)).mean())


def _compute_dispersion(clustered_rows: ClusteredRows, with_distances: bool) -> _Dispersion:
    """Read dense rows in place. Validate and rescale a copy only if magnitudes are unsafe or NaN."""
    if not is_sparse(clustered_rows.values):
        with np.errstate(all="ignore"):
            dispersion = _compute_dense_dispersion(clustered_rows, with_distances)
        if 1 / _MAX_SAFE_MAGNITUDE < dispersion.max_magnitude < _MAX_SAFE_MAGNITUDE:
            return dispersion
    rows = np.flatnonzero(clustered_rows.labels >= 0)
    points = clustered_rows.take_finite_rows(rows)
    length_scale = compute_power_of_two_scale(points)
    points /= length_scale
    clustered_rows = clustered_rows._replace(
        values=points, labels=clustered_rows.labels[rows], weights=clustered_rows.weights[rows]
    )
    dispersion = (
        _compute_sparse_dispersion(clustered_rows)
        if is_sparse(points)
        else _compute_dense_dispersion(clustered_rows, with_distances)
    )
    return dispersion._replace(length_scale=length_scale)


def _compute_dense_dispersion(clustered_rows: ClusteredRows, with_distances: bool) -> _Dispersion:
    """Sum offsets from a pivot row of each cluster, which avoids cancellation far from the origin."""
    pivot_rows = np.empty(len(clustered_rows.cluster_weights) + 1, dtype=np.int64)
    pivot_rows[clustered_rows.labels] = np.arange(len(clustered_rows.labels))
    pivots = clustered_rows.values[pivot_rows[:-1]].astype(np.float64)
    cluster_weights = clustered_rows.cluster_weights
    sums = _sum_offsets(pivots, clustered_rows)
    shifts = sums[:, :-2] / cluster_weights[:, None]
    squared_sums = sums[:, -2] - cluster_weights * np.square(shifts).sum(axis=1)
    if with_distances or (squared_sums < 1e-4 * sums[:, -2]).any():  # an outlying pivot also cancels
        sums = _sum_offsets(pivots + shifts, clustered_rows)
        squared_sums = sums[:, -2]
    max_magnitude = np.abs(pivots).max() + np.sqrt(squared_sums / cluster_weights).max()
    return _Dispersion(pivots - pivots[0] + shifts, squared_sums, sums[:, -1], float(max_magnitude))


def _sum_offsets(origins: FloatArray, clustered_rows: ClusteredRows) -> FloatArray:
    """Per cluster, the weighted sums of offsets from `origins`, their squared norms and their norms."""
    n_clusters, n_features = origins.shape

    def sum_block(start: int, stop: int) -> FloatArray:
        sums = np.zeros((n_clusters, n_features + 2))
        rows = slice(start, stop)
        labels = as_readonly_array(clustered_rows.labels[rows], np.int64)
        _accumulate_offsets(
            as_readonly_array(clustered_rows.values[rows]),
            labels,
            as_readonly_array(clustered_rows.weights[rows]),
            origins,
            sums,
        )
        return sums

    return reduce(
        np.add,
        map_blocks(
            sum_block,
            len(clustered_rows.labels),
            max(_ELEMENTS_PER_BLOCK // (n_features + 6), 8 * n_clusters),
        ),
    )


def _compute_sparse_dispersion(clustered_rows: ClusteredRows) -> _Dispersion:
    """A squared distance is the centroid's squared norm, corrected in the point's nonzero columns."""
    from scipy.sparse import csr_array

    points, labels, weights, _, cluster_weights = clustered_rows
    averaging_matrix = csr_array((weights / cluster_weights[labels], (labels, np.arange(len(labels)))))
    means = to_dense(averaging_matrix @ points)
    entries = points.tocoo()
    corrections = entries.data * (entries.data - 2 * means[labels[entries.row], entries.col])
    centroid_norms = np.einsum("ij,ij->i", means, means)[labels]
    squared_distances = centroid_norms + np.bincount(entries.row, corrections, len(labels))
    squared_distances[squared_distances <= 16 * _RELATIVE_TOLERANCE * centroid_norms] = 0
    sums = [
        np.bincount(labels, weights * values).astype(np.float64)
        for values in (squared_distances, np.sqrt(squared_distances))
    ]
    return _Dispersion(means, sums[0], sums[1], 1.0)


@kernel(fastmath=True)
def _accumulate_offsets(
    points: FloatArray, labels: IntArray, weights: FloatArray, origins: FloatArray, sums: FloatArray
) -> None:
    """points: (n_rows, n_features). origins: (n_clusters, n_features). sums: (n_clusters, n_features + 2)."""
    n_features = points.shape[1]
    for row in range(len(points)):
        if labels[row] >= 0:
            k = np.uint64(labels[row])
            weight = weights[row]
            squared_norm = 0.0
            for axis in range(n_features):
                offset = points[row, axis] - origins[k, axis]
                sums[k, axis] += weight * offset
                squared_norm += offset * offset
            sums[k, n_features] += weight * squared_norm
            sums[k, n_features + 1] += weight * np.sqrt(squared_norm)
