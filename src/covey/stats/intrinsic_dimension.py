"""The intrinsic dimension and minimum spacing of a sample, for selecting radii and counts."""

import numpy as np

from covey.runtime import FloatArray
from covey.spatial.knn import find_exact_neighbors
from covey.stats.sample import Sample

_MAX_QUERY_COUNT = 1000


def compute_isolating_radius(sample: Sample) -> float:
    """A radius within which no point has a neighbor."""
    neighbors = find_exact_neighbors(sample.points, None, min(2, len(sample.weights)), sample.distance)
    gaps = neighbors.distances[:, 1:]
    return float(gaps[gaps > 0].min()) / 3 if gaps.any() else 1.0


def estimate_intrinsic_dimension(sample: Sample) -> float:
    """The maximum-likelihood estimate of Levina and Bickel (2004), from the growth of kNN radii."""
    n = len(sample.weights)
    k = min(n, 16, max(3, n // 4))  # more would reach into other clusters
    queries = sample.points[:: n // _MAX_QUERY_COUNT + 1]
    return estimate_dimension_from_radii(
        find_exact_neighbors(sample.points, queries, k, sample.distance).distances[:, 1:]
    )


def estimate_dimension_from_radii(radii: FloatArray) -> float:
    """The Levina-Bickel estimate, from sorted neighbor distances of shape (n_queries, k)."""
    ratios = (radii[:, :-1] / np.maximum(radii[:, -1:], 1e-300)).ravel()
    inverse_dimension = -np.log(ratios[ratios > 0]).mean() if ratios.any() else 1.0
    return float(1 / np.clip(inverse_dimension, 1 / 50, 1))
