"""Selection of `n_clusters` under size constraints: the minimum that keeps separated groups apart."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.methods.centroids.base import ClusterCount
from covey.methods.centroids.description_length import DescriptionLengthScorer
from covey.methods.centroids.initialization import initialize_centers
from covey.methods.centroids.lloyd import run_lloyd
from covey.methods.centroids.mdl_merge import has_clear_gaps, merge_unseparated_clusters
from covey.methods.centroids.parameter_selection import select_kmeans_n_clusters
from covey.methods.centroids.size_constraints import SizeConstraints
from covey.runtime import FloatArray, IntArray
from covey.runtime.progress import map_frames
from covey.stats.moments import compute_group_moments

_CANDIDATE_GROWTH_RATE = 0.05


class CountCandidate(NamedTuple):
    selection: ClusterCount
    group_labels: IntArray | None = None  # the unconstrained clusters, if each is to be subdivided
    clusters_per_group: IntArray | None = None

    def initialize_group_centers(
        self, points: FloatArray, weights: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Initialize `clusters_per_group` centers within each group."""
        assert self.clusters_per_group is not None
        centers = []
        with map_frames(None):
            for group, cluster_count in enumerate(self.clusters_per_group.tolist()):
                members = self.group_labels == group
                centers.append(initialize_centers(points[members], weights[members], cluster_count, rng))
        return np.vstack(centers)


def generate_count_candidates(
    points: FloatArray, weights: FloatArray, constraints: SizeConstraints, seed: int
) -> Iterator[CountCandidate]:
    """Yield counts in order of preference. Later ones are fallbacks for when the weights cannot be packed."""
    feasible = constraints.filter_feasible_counts(range(1, len(weights) + 1), weights)
    # No two rows heavier than half the limit can share a cluster.
    min_count = min(max(feasible[0], int(np.count_nonzero(weights > constraints.max_size / 2))), feasible[-1])
    curve = select_kmeans_n_clusters(points, weights, None, seed)
    group_count = int(curve.chosen)
    if group_count > feasible[-1]:
        curve = select_kmeans_n_clusters(points, weights, range(min_count, feasible.stop), seed)
        yield CountCandidate(ClusterCount(int(curve.chosen), curve))
    elif constraints.max_size >= weights.sum():
        yield CountCandidate(ClusterCount(group_count, curve))
    elif group_count > 1 and _has_separated_groups(points, weights, group_count, seed):
        labels = _fit_labels(points, weights, group_count, seed)
        counts = np.ceil(np.bincount(labels, weights) / constraints.max_size * (1 - 1e-13)).astype(np.int64)
        if counts.sum() == group_count:
            yield CountCandidate(ClusterCount(group_count, curve))
        elif min_count <= counts.sum() <= feasible[-1]:
            yield CountCandidate(ClusterCount(int(counts.sum())), labels, counts)
    cluster_count = min_count
    while cluster_count <= feasible[-1]:
        yield CountCandidate(ClusterCount(cluster_count))
        cluster_count += max(1, int(cluster_count * _CANDIDATE_GROWTH_RATE))


def _has_separated_groups(points: FloatArray, weights: FloatArray, group_count: int, seed: int) -> bool:
    """Whether gaps separate the k-means clusters. False for segments of one shape, such as arcs of a ring."""
    scorer = DescriptionLengthScorer(points, weights, None, np.random.default_rng(seed))
    labels = _fit_labels(scorer.projected_points, scorer.weights, group_count, seed)
    groups = compute_group_moments(
        scorer.projected_points, scorer.normalized_weights, labels, int(labels.max()) + 1
    )
    return has_clear_gaps(
        merge_unseparated_clusters(groups, scorer.quantization_covariance, scorer.n_effective),
        scorer.quantization_covariance,
        scorer.n_effective,
    )


def _fit_labels(points: FloatArray, weights: FloatArray, cluster_count: int, seed: int) -> IntArray:
    with map_frames(None):
        centers = initialize_centers(points, weights, cluster_count, np.random.default_rng(seed))
        return run_lloyd(points, weights, centers, max_iter=100).labels
