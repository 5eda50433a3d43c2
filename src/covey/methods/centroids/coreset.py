"""Coresets: small weighted subsamples whose k-means cost approximates that of all points.

Points are drawn by sensitivity sampling (Feldman and Langberg, 2011).
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from covey.methods.centroids.kmeans_plusplus import run_kmeans_plusplus
from covey.runtime import FloatArray, IntArray, kernel
from covey.spatial.distances import as_kernel_array
from covey.spatial.indexed_rows import IndexedRows, gather_rows
from covey.spatial.nearest_centers import as_kernel_points, find_nearest_centers
from covey.spatial.sparse import Points, is_sparse, take_rows, to_dense

_MIN_CORESET_SIZE = 1000
_CORESET_POINTS_PER_CENTER = 24
_SKETCH_COLUMNS = 256

# Replaces `build_coreset` for out-of-core data: (n_clusters, size, rng) -> (points, weights).
type CoresetBuilder = Callable[[int, int, np.random.Generator], tuple[FloatArray, FloatArray]]


def draw_seeding_coreset(
    points: Points,
    weights: FloatArray,
    n_clusters: int,
    rng: np.random.Generator,
    size: int | None = None,
    coreset_builder: CoresetBuilder | None = None,
) -> tuple[Points, FloatArray]:
    """Return a coreset for initializing `n_clusters` centers.

    Pass `coreset_builder` if `points` is only a sample of the data.
    """
    size = size or max(_MIN_CORESET_SIZE, _CORESET_POINTS_PER_CENTER * n_clusters)
    if coreset_builder:
        return coreset_builder(n_clusters, size, rng)
    return build_coreset(as_kernel_points(points), weights, n_clusters, size, rng)


def build_coreset(
    points: Points, weights: FloatArray, n_clusters: int, size: int, rng: np.random.Generator
) -> tuple[Points, FloatArray]:
    """Return about `size` points and their importance weights. Up to `2 * size` points are kept unchanged.

    Half of the sampling probability is proportional to the cost under approximate centers, so that a small,
    distant cluster is represented. `PartitionedPoints.build_coreset` makes the same draws out of core.
    """
    if len(weights) > 2 * size:
        indices, counts = resample_stratified(weights, size, rng)
        rough_centers = estimate_rough_centers(gather_rows(points, indices), counts, n_clusters, rng)
        nearest = find_nearest_centers(points, rough_centers)
        inertia = nearest.compute_inertia(weights)
        squared_distances = np.square(nearest.distances, out=nearest.distances)
        sensitivities = compute_sensitivities(squared_distances, weights.sum(), inertia)
        sampling_weights = np.multiply(weights, sensitivities, out=squared_distances)
        indices, counts = resample_stratified(sampling_weights, size, rng)
        if len(indices) >= n_clusters:  # false if a few points have nearly all the weight
            importance_weights = counts * (sampling_weights.sum() / size) / sensitivities[indices]
            return gather_rows(points, indices), importance_weights
    if isinstance(points, IndexedRows):
        return points[:], weights
    return points, weights


def estimate_rough_centers(
    points: Points, weights: FloatArray, n_clusters: int, rng: np.random.Generator
) -> FloatArray:
    """Return k-means++ centers, without local search."""
    return to_dense(
        take_rows(points, run_kmeans_plusplus(compute_count_sketch(points), weights, n_clusters, 0, rng)[0])
    )


def compute_sensitivities(
    squared_distances: FloatArray, total_weight: float, total_cost: float
) -> FloatArray:
    """Return each point's sampling factor, given its squared distance to the nearest approximate center."""
    return 1 + squared_distances * (total_weight / (total_cost or 1))


def draw_stratified_positions(total: float, size: int, rng: np.random.Generator) -> FloatArray:
    """Draw one uniform value from each of `size` equal strata of [0, total)."""
    return (np.arange(size) + rng.random(size)) * (total / size)


def resample_stratified(
    weights: FloatArray, size: int, rng: np.random.Generator
) -> tuple[IntArray, FloatArray]:
    """Draw `size` stratified samples in proportion to `weights`. Return unique indices and counts."""
    drawn_indices = np.empty(size, dtype=np.int64)
    _search_cumulative_weights(
        as_kernel_array(weights), draw_stratified_positions(weights.sum(), size, rng), drawn_indices
    )
    indices, counts = np.unique(drawn_indices, return_counts=True)
    return indices, counts.astype(np.float64)


def compute_count_sketch(points: Any) -> FloatArray:
    """Project sparse points with a CountSketch, which approximately preserves distances."""
    if not is_sparse(points):
        return np.asarray(points)
    n_points, n_features = points.shape
    width = min(n_features, _SKETCH_COLUMNS)
    signs = np.random.default_rng(0).choice([-1.0, 1.0], n_features)
    flat_indices = np.repeat(np.arange(n_points) * width, np.diff(points.indptr)) + points.indices % width
    sketch = np.bincount(flat_indices, points.data * signs[points.indices], n_points * width)
    return np.asarray(sketch, dtype=np.float64).reshape(n_points, width)


@kernel
def _search_cumulative_weights(weights: FloatArray, positions: FloatArray, indices: IntArray) -> None:
    """Find the `indices` (n_draws,) at which cumulative `weights` (n_points,) reach sorted `positions`."""
    index, cumulative_weight = 0, weights[0]
    for i in range(len(positions)):
        while cumulative_weight < positions[i] and index + 1 < len(weights):
            index += 1
            cumulative_weight += weights[np.uint64(index)]
        indices[i] = index
