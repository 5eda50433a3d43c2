"""Clusters too small for a density estimate but separated by a clear gap, such as 3 groups of 6 points.

A density-based method needs about a dozen points in a cluster, and more if their weights are uneven. When
it selects its own parameters, it derives them from these clusters, if there are any.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.core.hierarchy import LinkageTree
from covey.runtime import IntArray
from covey.spatial.distances import PairwiseDistances
from covey.spatial.mst import compute_mst
from covey.stats.effective_weights import MIN_GAP_RATIO, MIN_POINTS_TO_GROUP
from covey.stats.sample import Sample

_MAX_POINTS = 100
_MAX_CLUSTER_SIZE = 30  # a larger cluster could have subclusters
_MAX_SINGLETON_FRACTION = 0.15  # of the points


class SmallClusters(NamedTuple):
    labels: IntArray  # a singleton has the label of the nearest cluster
    radius: float  # connects each cluster, but no two clusters
    min_neighborhood_weight: float  # the smallest total weight within the radius of a member
    min_cluster_weight: float


def find_small_clusters(sample: Sample) -> SmallClusters | None:
    """Cut the MST at the first clear jump in its edge lengths that leaves few singletons, if any."""
    n, weights = len(sample.weights), sample.weights
    if not MIN_POINTS_TO_GROUP <= n <= _MAX_POINTS:
        return None
    sources, targets, lengths = compute_mst(sample.points, sample.distance)
    # In one dimension, random gaps are wider.
    min_ratio = MIN_GAP_RATIO ** (2 if sample.points.shape[1] == 1 else 1)
    jumps = np.flatnonzero((lengths[1:] > min_ratio * lengths[:-1]) & (lengths[:-1] > 0))
    for last_edge in jumps[jumps >= 2 * n // 3 - 1]:
        tree = LinkageTree.from_edges(sources, targets, lengths, weights)
        labels = tree.label_leaves(tree.get_cluster_roots(n - 1 - last_edge))
        sizes = np.bincount(labels)
        members = np.flatnonzero(sizes[labels] > 1)
        if sizes.max() > _MAX_CLUSTER_SIZE or np.count_nonzero(sizes > 1) < 2:
            break
        if n - len(members) <= _MAX_SINGLETON_FRACTION * n:
            radius = float(np.sqrt(lengths[last_edge : last_edge + 2]).prod())
            distances = PairwiseDistances(sample.points, sample.distance)(members)
            neighborhood_weights, cluster_weights = (
                (distances <= radius) @ weights,
                np.bincount(labels, weights)[sizes > 1],
            )
            labels = np.unique(labels[members[distances.argmin(axis=0)]], return_inverse=True)[1]
            return SmallClusters(
                labels,
                radius,
                to_int_if_whole(neighborhood_weights.min()),
                to_int_if_whole(cluster_weights.min()),
            )
    return None


def to_int_if_whole(weight: float) -> float:
    """A whole weight is reported as a count."""
    return int(weight) if weight == int(weight) else float(weight)
