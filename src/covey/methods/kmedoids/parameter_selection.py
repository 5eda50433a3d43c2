"""Selection of `n_clusters` for k-medoids, by the silhouette (Kaufman and Rousseeuw, 1990)."""

import numpy as np

from covey.methods.core import Curve, select_n_clusters
from covey.methods.kmedoids.fasterpam import MetricSpace, initialize_medoids, run_fasterpam
from covey.methods.kmedoids.sampling import draw_subspace
from covey.metrics import silhouette
from covey.spatial.distance_matrix import compute_landmark_mds
from covey.spatial.distances import EUCLIDEAN, Distance, compute_cross_distances

_SELECTION_ROWS = 1000
_MAX_CLUSTERS = 50
_MIN_POINTS_PER_CLUSTER = 3
_MAX_PASSES = 3
_NULL_DIMENSIONS = 50
_NULL_MARGIN = 0.07  # covers sampling error, and taking the best of many counts


def select_medoid_count(space: MetricSpace, requested: range | None, rng: np.random.Generator) -> Curve:
    """The curve holds the negated silhouettes, so that the lowest is best.

    One cluster has no silhouette. It scores that of a partition of unimodal data, plus a margin.
    """
    largest_count = _MAX_CLUSTERS if requested is None else max(requested)
    size = max(_SELECTION_ROWS, _MIN_POINTS_PER_CLUSTER * largest_count)
    _, subspace = draw_subspace(space, min(largest_count, _MAX_CLUSTERS), size, rng)
    point_count = len(subspace.weights)

    def evaluate(n_clusters: int) -> tuple[float, None]:
        if n_clusters == 1:
            return -_estimate_null_silhouette(subspace, space.distance, rng) - _NULL_MARGIN, None
        return -_compute_fit_silhouette(subspace, n_clusters, rng), None

    return select_n_clusters(
        requested,
        evaluate,
        "negative silhouette",
        n_points=point_count,
        max_clusters=min(_MAX_CLUSTERS, point_count // _MIN_POINTS_PER_CLUSTER),
        max_no_improvement=6,
    )[1]


def _compute_fit_silhouette(space: MetricSpace, n_clusters: int, rng: np.random.Generator) -> float:
    """`space` has precomputed distances."""
    point_count = len(space.weights)
    medoids = initialize_medoids(space, n_clusters, rng)
    if not 1 < len(medoids) < point_count:
        return 0.0
    labels = run_fasterpam(space, medoids, rng.permutation(point_count), _MAX_PASSES).nearest.labels
    weights = space.weights / np.median(space.weights)
    return silhouette(space.points, labels, metric="precomputed", sample_weight=weights)


def _estimate_null_silhouette(space: MetricSpace, distance: Distance, rng: np.random.Generator) -> float:
    """The silhouette of a partition of one Gaussian that has the principal variances of `space`."""
    coordinates = compute_landmark_mds(distance.from_metric(space.points), _NULL_DIMENSIONS)
    points = rng.standard_normal(coordinates.shape) * coordinates.std(axis=0)
    matrix = distance.to_metric(compute_cross_distances(points, points, EUCLIDEAN))
    null_space = MetricSpace(matrix, np.ones(len(points)), space.distance)
    return max(_compute_fit_silhouette(null_space, n_clusters, rng) for n_clusters in (2, 3))
