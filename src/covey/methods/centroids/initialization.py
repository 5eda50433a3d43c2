"""Initial centers: k-means++ on a coreset, or a weighted random draw.

k-means++ selects data points. A single point represents a cluster of high variance poorly, so that cluster
may receive several centers and a small cluster none. The centers are therefore moved to the cluster means,
and redundant ones are then relocated.
"""

import numpy as np

from covey.methods.centroids.coreset import (
    CoresetBuilder,
    compute_count_sketch,
    draw_seeding_coreset,
    resample_stratified,
)
from covey.methods.centroids.kernels import compute_centers, compute_cluster_sizes
from covey.methods.centroids.kmeans_plusplus import run_kmeans_plusplus
from covey.runtime import FloatArray, IntArray
from covey.spatial.nearest_centers import NearestCenters, find_nearest_centers
from covey.spatial.sparse import Points, take_rows, to_dense

_SWAPS_PER_CENTER = 3
_MAX_RELOCATIONS = 8
_CANDIDATES_PER_RELOCATION = 3


def initialize_centers(
    points: Points,
    weights: FloatArray,
    n_clusters: int,
    rng: np.random.Generator,
    coreset_size: int | None = None,
    coreset_builder: CoresetBuilder | None = None,
) -> FloatArray:
    """Return `n_clusters` k-means++ centers, or one per point if there are fewer points."""
    n_points = len(weights)
    points, weights = draw_seeding_coreset(points, weights, n_clusters, rng, coreset_size, coreset_builder)
    sketch = compute_count_sketch(points)
    center_indices, is_swap_optimal = run_kmeans_plusplus(sketch, weights, n_clusters, _SWAPS_PER_CENTER, rng)
    centers = to_dense(take_rows(points, center_indices))
    # Without subsampling, relocation would cost as much as the fit itself.
    if is_swap_optimal or len(weights) >= n_points:
        return centers
    labels = _relocate_centers(sketch, weights, sketch[center_indices], rng)
    return compute_centers(points, weights, labels, centers)


def _relocate_centers(
    points: FloatArray, weights: FloatArray, centers: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Move the center of least removal cost to a distant point while inertia decreases. Return the labels."""

    def run_lloyd_step(centers: FloatArray) -> tuple[FloatArray, NearestCenters]:
        means = compute_centers(points, weights, find_nearest_centers(points, centers).labels, centers)
        return means, find_nearest_centers(points, means)

    centers, nearest = run_lloyd_step(centers)
    for _ in range(_MAX_RELOCATIONS):
        squared_distances = np.square(nearest.distances)
        inertia = nearest.compute_inertia(weights)
        removal_costs = compute_cluster_sizes(
            nearest.labels, weights * (np.square(nearest.second_distances) - squared_distances), len(centers)
        )
        mean_cost = inertia / weights.sum()
        excess = np.maximum(squared_distances - mean_cost, 0)
        if removal_costs.min() >= inertia or not excess.any():
            break
        candidates, _ = resample_stratified(
            weights * np.square(excess / excess.max()), _CANDIDATES_PER_RELOCATION, rng
        )
        gains = [
            weights
            @ np.maximum(squared_distances - find_nearest_centers(points, points[[index]]).distances ** 2, 0)
            for index in candidates
        ]
        best_candidate = candidates[np.argmax(gains)]
        # A Lloyd step lowers inertia by itself, so the baseline takes one too.
        _, nearest = run_lloyd_step(centers)
        centers[removal_costs.argmin()] = points[best_candidate]
        centers, relocated = run_lloyd_step(centers)
        # The rows that a coreset point represents do not coincide with it, so they still have a cost.
        relocated_inertia = relocated.compute_inertia(weights) + weights[best_candidate] * mean_cost
        if relocated_inertia >= nearest.compute_inertia(weights):
            break
        nearest = relocated
    return nearest.labels


def draw_random_centers(
    points: Points, weights: FloatArray, n_clusters: int, rng: np.random.Generator
) -> FloatArray:
    """Sample points without replacement in proportion to their weights (Efraimidis and Spirakis, 2006)."""
    sort_keys = np.log(rng.exponential(size=len(weights))) - np.log(weights)
    n_centers = min(n_clusters, len(weights))
    return to_dense(points[np.sort(np.argpartition(sort_keys, n_centers - 1)[:n_centers])])
