"""A weighted sample whose distance matrix stands in for that of large data."""

import numpy as np

from covey.methods.centroids.coreset import compute_sensitivities, resample_stratified
from covey.methods.kmedoids.fasterpam import MetricSpace, initialize_medoids
from covey.runtime import IntArray
from covey.runtime.memory import check_memory


def draw_subspace(
    space: MetricSpace, n_clusters: int, size: int, rng: np.random.Generator
) -> tuple[IntArray, MetricSpace]:
    """Return the indices of about `size` points, and their space with precomputed distances.

    Points far from some rough medoids are drawn more often, so that small, distant clusters are represented.
    """
    indices, weights = np.arange(len(space.weights)), space.weights
    if len(indices) > size:
        rough_medoids = initialize_medoids(space, n_clusters, rng)
        distances = space.find_nearest(indices, rough_medoids).distances
        sensitivities = compute_sensitivities(distances, weights.sum(), float(weights @ distances))
        drawn, counts = resample_stratified(weights * sensitivities, size, rng)
        # The rough medoids guarantee enough distinct points, even if a few have nearly all the weight.
        indices = np.union1d(drawn, rough_medoids)
        weights = weights[indices].copy()
        weights[indices.searchsorted(drawn)] = (
            counts * (space.weights @ sensitivities / size) / sensitivities[drawn]
        )
    elif space.distance.is_precomputed:
        return indices, space
    check_memory(
        8 * len(indices) ** 2,
        f"The distances among {len(indices):,} rows",
        "Lower sample_size or n_clusters.",
    )
    return indices, space.precompute_subspace(indices, weights)
