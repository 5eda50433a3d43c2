"""Weighted cluster means and variances, computed from residuals.

A point's residual is its offset from its center. The cluster mean is the center plus the weighted mean
residual. Summing residuals instead of coordinates avoids cancellation far from the origin.

Shapes: `points` (n_points, n_features); `weights` (n_points,); `centers`, `residual_sums` and `squared_sums`
(n_clusters, n_features); `sizes` (n_clusters,), the total weight of each cluster.
"""

from functools import reduce

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import as_kernel_array
from covey.spatial.indexed_rows import IndexedRows
from covey.spatial.nearest_centers import find_nearest_centers
from covey.spatial.sparse import Points, get_csr_arrays, is_sparse, to_dense

_ELEMENTS_PER_BLOCK = 2**19


def accumulate_residuals(
    points: Points,
    weights: FloatArray,
    indices: IntArray,
    labels: IntArray,
    sign: float,
    centers: FloatArray,
    residual_sums: FloatArray,
    sizes: FloatArray,
) -> None:
    """Add the points at `indices`, one label each, to `residual_sums` and `sizes`. `sign` -1 subtracts."""
    if is_sparse(points):
        _add_sparse_residuals(
            *get_csr_arrays(points),
            weights,
            indices,
            labels,
            sign,
            centers,
            residual_sums,
            sizes,
            np.zeros(len(sizes)),
        )
    elif isinstance(points, IndexedRows):
        base_indices = points.row_indices.take(indices)
        _add_dense_residuals(
            points.base, base_indices, weights, indices, labels, sign, centers, residual_sums, sizes
        )
    else:
        _add_dense_residuals(points, indices, weights, indices, labels, sign, centers, residual_sums, sizes)


def compute_cluster_sizes(labels: IntArray, weights: FloatArray, n_clusters: int) -> FloatArray:
    return np.asarray(np.bincount(labels, weights, n_clusters), dtype=np.float64)


def sum_residuals(
    points: Points, weights: FloatArray, labels: IntArray, centers: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each cluster's weighted sum of residuals and its total weight."""

    def sum_block(start: int, stop: int) -> tuple[FloatArray, FloatArray]:
        residual_sums, sizes = np.zeros(centers.shape), np.zeros(len(centers))
        accumulate_residuals(
            points, weights, np.arange(start, stop), labels[start:stop], 1.0, centers, residual_sums, sizes
        )
        return residual_sums, sizes

    # The lower bound keeps the per-block sums small relative to the data.
    block_size = max(_ELEMENTS_PER_BLOCK // (points.shape[1] + 8), 64 * len(centers))
    if len(labels) <= block_size or is_sparse(points):
        return sum_block(0, len(labels))
    residual_sums, sizes = zip(*map_blocks(sum_block, len(labels), block_size), strict=True)
    return reduce(np.add, residual_sums), reduce(np.add, sizes)


def compute_centers(points: Points, weights: FloatArray, labels: IntArray, centers: FloatArray) -> FloatArray:
    """Return the weighted cluster means. The center of an empty cluster is unchanged."""
    residual_sums, sizes = sum_residuals(points, weights, labels, centers)
    return centers + residual_sums / np.where(sizes > 0, sizes, 1)[:, None]


def compute_cluster_variances(
    points: FloatArray, weights: FloatArray, labels: IntArray, centers: FloatArray
) -> FloatArray:
    """Return the mean squared residual per cluster and feature, or 0 for an empty cluster."""
    squared_sums, sizes = np.zeros(centers.shape), np.bincount(labels, weights, len(centers))
    _add_squared_residuals(
        as_kernel_array(points), as_kernel_array(weights), labels, as_kernel_array(centers), squared_sums
    )
    return squared_sums / np.where(sizes > 0, sizes, 1)[:, None]


def compute_mean_variance(points: Points, weights: FloatArray) -> float:
    """Return the mean of the feature variances, to which `tol` is relative."""
    reference_point = to_dense(points[[weights.argmax()]])
    mean = compute_centers(points, weights, np.zeros(len(weights), dtype=np.int64), reference_point)
    return float(
        find_nearest_centers(points, mean).compute_inertia(weights) / weights.sum() / points.shape[1]
    )


@kernel
def _add_dense_residuals(
    points: FloatArray,
    base_indices: IntArray,
    weights: FloatArray,
    indices: IntArray,
    labels: IntArray,
    sign: float,
    centers: FloatArray,
    residual_sums: FloatArray,
    sizes: FloatArray,
) -> None:
    """`base_indices` (into `points`), `indices` (into `weights`) and `labels` have shape (n_selected,)."""
    for i in range(len(indices)):
        row, cluster = np.uint64(base_indices[i]), np.uint64(labels[i])
        weight = sign * weights[np.uint64(indices[i])]
        sizes[cluster] += weight
        for feature in range(points.shape[1]):
            residual_sums[cluster, feature] += weight * (points[row, feature] - centers[cluster, feature])


@kernel
def _add_squared_residuals(
    points: FloatArray, weights: FloatArray, labels: IntArray, centers: FloatArray, squared_sums: FloatArray
) -> None:
    for row in range(len(labels)):
        cluster, weight = np.uint64(labels[row]), weights[row]
        for feature in range(points.shape[1]):
            squared_sums[cluster, feature] += weight * (points[row, feature] - centers[cluster, feature]) ** 2


@kernel
def _add_sparse_residuals(
    indptr: IntArray,
    columns: IntArray,
    values: FloatArray,
    weights: FloatArray,
    indices: IntArray,
    labels: IntArray,
    sign: float,
    centers: FloatArray,
    residual_sums: FloatArray,
    sizes: FloatArray,
    added_weights: FloatArray,
) -> None:
    """The points are a CSR matrix. `added_weights` (n_clusters,) is a zeroed scratch array."""
    for i in range(len(indices)):
        cluster, weight = labels[i], sign * weights[indices[i]]
        added_weights[cluster] += weight
        for entry in range(indptr[indices[i]], indptr[indices[i] + 1]):
            residual_sums[cluster, columns[entry]] += weight * values[entry]
    for cluster in range(len(centers)):
        sizes[cluster] += added_weights[cluster]
        for feature in range(centers.shape[1]):
            residual_sums[cluster, feature] -= added_weights[cluster] * centers[cluster, feature]
