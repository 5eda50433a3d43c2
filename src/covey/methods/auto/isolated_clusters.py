"""Small clusters surrounded by empty space. Beside a much larger cluster, the networks label them noise.

They are detected by geometry alone, which overrides the networks only where the isolation is significant.
"""

import numpy as np

from covey.methods.auto.density_graph import DensityGraph
from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.spatial.union_find import find_root, union_sets

LINK_NEIGHBOR_COUNT = 5  # the neighbors that connect a candidate cluster
MIN_ISOLATED_SIZE_BOUNDS = (6, 10)  # the minimum size in a small and in a large dataset
MIN_ISOLATION_RATIO = 2.5  # distance from the center to the nearest non-member, over that to the last member
MIN_NEG_LOG_P_VALUE = 15  # of such an empty shell among uniformly distributed points


def find_isolated_clusters(graph: DensityGraph, labels: IntArray, is_noise: BoolArray) -> list[IntArray]:
    """The point indices of each isolated cluster that is now noise, or part of a distant cluster."""
    n = len(labels)
    components = np.arange(n)
    _connect_similar_neighbors(
        np.ascontiguousarray(graph.neighbors[:, :LINK_NEIGHBOR_COUNT]),
        graph.distances[:, LINK_NEIGHBOR_COUNT - 1].copy(),
        components,
    )
    sizes, cluster_sizes = np.bincount(components), np.bincount(labels, ~is_noise)
    is_whole_cluster = np.bincount(components, ~is_noise / np.maximum(cluster_sizes, 1)[labels]) > 0.8
    min_size = np.clip(n / 200, *MIN_ISOLATED_SIZE_BOUNDS)
    candidate_roots = np.flatnonzero((sizes >= min_size) & (sizes < n / 4) & ~is_whole_cluster)
    candidates = (_find_isolated_members(graph, components == root) for root in candidate_roots)
    clusters = [cluster for cluster in candidates if len(cluster) >= min_size]
    is_regular_member = ~is_noise
    for members in clusters:
        is_regular_member[members] = False
    return [
        cluster
        for cluster in clusters
        if _is_misassigned(graph.points, cluster, labels, is_noise, is_regular_member)
    ]


def _find_isolated_members(graph: DensityGraph, in_component: BoolArray) -> IntArray:
    """The points inside an empty spherical shell around the component, or none if there is no shell."""
    count = np.count_nonzero(in_component)
    radii = np.linalg.norm(graph.points - graph.points[in_component].mean(axis=0), axis=1)
    sorted_radii = np.sort(radii)[count - 1 : count + count // 4 + 3]
    log_ratios = np.log(sorted_radii[1:] / (sorted_radii[:-1] + 1e-300))
    widest = log_ratios.argmax()
    is_isolated = log_ratios[widest] > max(
        np.log(MIN_ISOLATION_RATIO), MIN_NEG_LOG_P_VALUE / ((count - 1) * min(graph.dimension, 3))
    )
    return np.flatnonzero(is_isolated & (radii <= sorted_radii[widest]))


def _is_misassigned(
    points: FloatArray, members: IntArray, labels: IntArray, is_noise: BoolArray, is_regular_member: BoolArray
) -> bool:
    """Whether `members` are mostly noise, dominate their current cluster, or lie far from the rest of it.

    A small group close to a large cluster may belong to it, so it keeps the networks' labels.
    """
    in_parent_cluster = (labels == np.bincount(labels[members]).argmax()) & ~is_noise
    parent_points = points[in_parent_cluster & is_regular_member]
    if is_noise[members].mean() > 0.5 or 2 * len(parent_points) <= np.count_nonzero(in_parent_cluster):
        return True
    return bool(
        np.square(parent_points - points[members].mean(axis=0)).sum(axis=1).min()
        > parent_points.var(axis=0).sum()
    )


@kernel
def _connect_similar_neighbors(neighbors: IntArray, radii: FloatArray, components: IntArray) -> None:
    """Label the components of the links between points of similar density, so no outlier bridges a gap.

    neighbors: (n, k). radii: (n,). components: (n,), initially 0..n-1, and finally each point's root.
    """
    for point in range(len(neighbors)):
        for neighbor in neighbors[point]:
            if radii[point] < 2 * radii[neighbor] and radii[neighbor] < 2 * radii[point]:
                union_sets(components, point, neighbor)
    for point in range(len(neighbors)):
        components[point] = find_root(components, point)
