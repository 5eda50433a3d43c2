"""Selection of `n_clusters` for the centroid-based methods, by minimum description length."""

from collections.abc import Callable
from functools import cache

import numpy as np

from covey.methods.centroids.base import CentroidParams, ClusterCount, resolve_n_clusters
from covey.methods.centroids.coreset import CoresetBuilder
from covey.methods.centroids.description_length import DescriptionLengthScorer
from covey.methods.centroids.initialization import initialize_centers
from covey.methods.centroids.lloyd import KMeansSolution, run_lloyd
from covey.methods.centroids.size_constraints import SizeConstraints
from covey.methods.core import Curve
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points

# A point with less confidence is near a boundary. Splitting a line segment leaves 11 % of its points there.
_BOUNDARY_CONFIDENCE_THRESHOLD = 0.2
_MAX_BOUNDARY_FRACTION = 0.06

# (points, weights, n_clusters, n_init, rng) -> the best solution
type LACSolver = Callable[[FloatArray, FloatArray, int, int, np.random.Generator], KMeansSolution]


def select_parameters(
    points: Points, weights: FloatArray, params: CentroidParams, constraints: SizeConstraints | None = None
) -> ClusterCount:
    """Resolve `n_clusters` for k-means. Raise `InputError` if it cannot satisfy `constraints`."""

    def select_from_range(requested_range: range | None) -> Curve:
        if constraints and requested_range:
            requested_range = constraints.filter_feasible_counts(requested_range, weights)
        return select_kmeans_n_clusters(points, weights, requested_range, params.random_state)

    count = resolve_n_clusters(params, points, select_from_range)
    if constraints:
        constraints.validate_count(min(count.n_clusters, len(weights)), weights)
    return count


def select_kmeans_n_clusters(
    points: Points,
    weights: FloatArray,
    requested_range: range | None,
    seed: int,
    coreset_builder: CoresetBuilder | None = None,
) -> Curve:
    """Score k-means for each candidate count. Pass `coreset_builder` if `points` is only a sample."""
    rng = np.random.default_rng(seed)
    scorer = DescriptionLengthScorer(points, weights, requested_range, rng, coreset_builder)

    def run_kmeans(n_clusters: int) -> KMeansSolution:
        centers = initialize_centers(scorer.projected_points, scorer.weights, n_clusters, rng)
        return run_lloyd(scorer.projected_points, scorer.weights, centers, max_iter=30)

    def fit_labels(n_clusters: int) -> IntArray:
        n_init = 3 if n_clusters <= 30 else 1
        solutions = (run_kmeans(n_clusters) for _ in range(n_init))
        return min(solutions, key=lambda solution: solution.inertia).labels

    return scorer.select_n_clusters(fit_labels)


def select_lac_n_clusters(
    points: FloatArray,
    weights: FloatArray,
    requested_range: range | None,
    seed: int,
    solve_lac: LACSolver,
    max_n_init: int,
) -> Curve:
    """Score LAC for each candidate count. Its clusters may differ only in their per-feature variances."""
    rng = np.random.default_rng(seed)
    scorer = DescriptionLengthScorer(points, weights, requested_range, rng)

    @cache
    def fit_candidate(n_clusters: int) -> KMeansSolution:
        n_init = int(np.clip(40 // n_clusters, 1, max_n_init))
        return solve_lac(scorer.points, scorer.weights, n_clusters, n_init, rng)

    def has_sparse_boundaries(n_clusters: int) -> bool:
        is_near_boundary = fit_candidate(n_clusters).confidence < _BOUNDARY_CONFIDENCE_THRESHOLD
        return bool(scorer.normalized_weights @ is_near_boundary < _MAX_BOUNDARY_FRACTION)

    return scorer.select_n_clusters(
        lambda n_clusters: fit_candidate(n_clusters).labels, has_sparse_boundaries
    )
