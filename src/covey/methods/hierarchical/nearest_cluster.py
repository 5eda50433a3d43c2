"""Matrix-free search for each cluster's nearest neighbor under a linkage.

The distance between two centroids is a lower bound on the linkage cost. A k-d tree of the centroids, or their
matrix products in high dimensions, excludes all but a few clusters, whose costs are computed exactly.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.hierarchical.linkage_costs import (
    COMPLETE,
    WARD,
    ClusterMembers,
    LinkageRule,
    aggregate_pair_distances,
    compute_cost_lower_bound,
)
from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import Distance, compute_rdist
from covey.spatial.kdtree import (
    MAX_DEPTH,
    KDTree,
    build_kdtree,
    compute_min_box_rdist,
    fill_leaf_rdists,
    reduce_per_node,
)
from covey.spatial.knn import GemmPrefilter
from covey.spatial.union_find import find_root

UNKNOWN_NEIGHBOR = -1


class ActiveClusters(NamedTuple):
    """The clusters of one round. Those that merge during it become the *parts* of a larger cluster."""

    centers: FloatArray
    weights: FloatArray
    representatives: IntArray  # one point of each cluster
    nearest: IntArray  # the nearest cluster, or UNKNOWN_NEIGHBOR
    cost: FloatArray  # of merging with `nearest`
    parent: IntArray  # a union-find forest of the parts
    next_part: IntArray  # a circular linked list of each cluster's parts
    members: ClusterMembers  # of each part; empty for Ward linkage, which needs only centroids


class CentroidIndex(NamedTuple):
    """A k-d tree of the centroids at the start of a round.

    It stays valid during merges, because a cluster is never nearer than the nearest of its parts.
    """

    tree: KDTree
    inverse_weights: FloatArray  # in tree order
    max_inverse_weights: FloatArray  # per tree node

    @classmethod
    def from_clusters(cls, clusters: ActiveClusters, distance: Distance) -> CentroidIndex:
        tree = build_kdtree(clusters.centers, distance, 16 if clusters.centers.shape[1] <= 3 else 64)
        inverse_weights = 1 / clusters.weights.take(tree.order)
        return cls(tree, inverse_weights, reduce_per_node(tree, np.maximum, inverse_weights))

    def allocate_scratch(self) -> tuple[IntArray, FloatArray, FloatArray]:
        return np.empty(MAX_DEPTH, dtype=np.int64), np.empty(MAX_DEPTH), np.empty(self.tree.max_leaf_size)


def compute_search_block_size(clusters: ActiveClusters) -> int:
    """Return the number of searches per block, for about a million operations."""
    sizes = np.diff(clusters.members.indptr).astype(np.float64)
    mean_pair_count = sizes @ sizes / len(sizes)
    return int(1 + 1e6 / ((mean_pair_count + 50) * clusters.centers.shape[1] ** 2))


def update_nearest_by_kdtree(clusters: ActiveClusters, rule: LinkageRule, index: CentroidIndex) -> None:
    """Fill in `nearest` and `cost` where they are unknown."""
    queries = index.tree.order[clusters.nearest.take(index.tree.order) == UNKNOWN_NEIGHBOR]

    def search_block(start: int, stop: int) -> None:
        find_nearest_clusters(clusters, rule, index, queries[start:stop], index.allocate_scratch())

    map_blocks(search_block, len(queries), compute_search_block_size(clusters))


@kernel
def find_nearest_clusters(
    clusters: ActiveClusters,
    rule: LinkageRule,
    index: CentroidIndex,
    queries: IntArray,
    scratch: tuple[IntArray, FloatArray, FloatArray],
) -> None:
    """Search depth first, nearer child first, pruning nodes that cannot contain a cheaper merge.

    `scratch` comes from `CentroidIndex.allocate_scratch`.
    """
    stack, lower_bounds, leaf_bounds = scratch
    tree = index.tree
    for cluster in queries:
        center, inverse_weight = clusters.centers[cluster], 1 / clusters.weights[cluster]
        clusters.nearest[cluster], clusters.cost[cluster] = UNKNOWN_NEIGHBOR, np.inf
        stack[0] = 0
        lower_bounds[0] = 0.0
        top = 1
        while top > 0:
            top -= 1
            node = stack[top]
            if lower_bounds[top] >= clusters.cost[cluster]:
                continue
            if node >= tree.first_leaf:
                fill_leaf_rdists(tree, node, center, leaf_bounds)
                parts = tree.order[tree.start[node] : tree.stop[node]]
                inverse_weights = index.inverse_weights[tree.start[node] :]
                for i in range(len(parts)):
                    leaf_bounds[i] = compute_cost_lower_bound(
                        rule, leaf_bounds[i], inverse_weight + inverse_weights[i]
                    )
                _evaluate_candidates(clusters, rule, cluster, parts, leaf_bounds)
                continue
            for child in range(2 * node + 1, 2 * node + 3):
                box_rdist = compute_min_box_rdist(tree, child, center)
                inverse_weight_sum = inverse_weight + index.max_inverse_weights[child]
                stack[top] = child
                lower_bounds[top] = compute_cost_lower_bound(rule, box_rdist, inverse_weight_sum)
                top += 1
            if lower_bounds[top - 2] < lower_bounds[top - 1]:
                stack[top - 2], stack[top - 1] = stack[top - 1], stack[top - 2]
                lower_bounds[top - 2], lower_bounds[top - 1] = lower_bounds[top - 1], lower_bounds[top - 2]


@kernel(inline=True)
def _evaluate_candidates(
    clusters: ActiveClusters, rule: LinkageRule, cluster: int, parts: IntArray, lower_bounds: FloatArray
) -> None:
    """Compute costs to the clusters of `parts` in order of `lower_bounds`, while one could be cheaper."""
    while True:
        best, best_bound = -1, clusters.cost[cluster]
        for i in range(len(parts)):
            if lower_bounds[i] < best_bound and parts[i] != cluster:
                best, best_bound = i, lower_bounds[i]
        if best < 0:
            return
        neighbor = find_root(clusters.parent, parts[best])
        lower_bounds[best] = np.inf
        if neighbor != cluster and neighbor != clusters.nearest[cluster]:
            cost = _compute_merge_cost(clusters, rule, cluster, neighbor, clusters.cost[cluster])
            if cost < clusters.cost[cluster]:
                clusters.nearest[cluster], clusters.cost[cluster] = neighbor, cost


@kernel(inline=True)
def _compute_merge_cost(
    clusters: ActiveClusters, rule: LinkageRule, cluster: int, neighbor: int, limit: float
) -> float:
    """The result is exact only if it is below `limit`."""
    weight, neighbor_weight = clusters.weights[cluster], clusters.weights[neighbor]
    if rule.linkage == WARD:
        rdist = compute_rdist(clusters.centers[cluster], clusters.centers[neighbor], None)
        return compute_cost_lower_bound(rule, rdist, 1 / weight + 1 / neighbor_weight)
    total = 0.0
    part = cluster
    neighbor_part = neighbor
    while True:
        if rule.linkage == COMPLETE:
            total = max(total, aggregate_pair_distances(clusters.members, rule, part, neighbor_part, limit))
        else:
            total += (
                aggregate_pair_distances(clusters.members, rule, part, neighbor_part, np.inf)
                / weight
                / neighbor_weight
            )
        neighbor_part = clusters.next_part[neighbor_part]
        part = clusters.next_part[part] if neighbor_part == neighbor else part
        if total >= limit or (part == cluster and neighbor_part == neighbor):
            return total


def update_nearest_by_gemm(clusters: ActiveClusters) -> None:
    """The equivalent of `update_nearest_by_kdtree` for Ward linkage in high dimensions."""
    centers, half_inverse_weights = clusters.centers, 0.5 / clusters.weights
    prefilter = GemmPrefilter(centers, centers)
    queries = np.flatnonzero(clusters.nearest == UNKNOWN_NEIGHBOR)
    clusters.cost[queries] = np.inf

    def search_block(start: int, stop: int) -> None:
        block = queries[start:stop]
        for first, products, query_norms, norms in prefilter.iter_tiles(centers[block]):
            _update_nearest_from_tile(
                products, query_norms, norms, prefilter.scale, clusters, half_inverse_weights, block, first
            )

    map_blocks(search_block, len(queries), prefilter.block_size, uses_blas=True)


@kernel
def _update_nearest_from_tile(
    products: np.ndarray, query_norms: FloatArray, norms: FloatArray, scale: float,
    clusters: ActiveClusters, half_inverse_weights: FloatArray, queries: IntArray, first: int,
) -> None:  # fmt: skip
    """Prefilter with `products` (n_queries, tile_size), and compute the remaining Ward costs exactly.

    A cost is the squared distance divided by the sum of two `half_inverse_weights` (n_clusters,).
    """
    tile_terms = half_inverse_weights[first:]
    for q in range(len(queries)):
        cluster = queries[q]
        row = products[q]
        n_candidates = 0
        limit = clusters.cost[cluster] * scale
        norm = query_norms[q]
        query_term = half_inverse_weights[cluster]
        for i in range(len(row)):
            n_candidates += norm + norms[i] - 2.0 * row[i] <= limit * (query_term + tile_terms[i])
        for i in range(len(row) if n_candidates else 0):
            if (
                norm + norms[i] - 2.0 * row[i] <= limit * (query_term + tile_terms[i])
                and first + i != cluster
            ):
                rdist = compute_rdist(clusters.centers[cluster], clusters.centers[first + i], None)
                cost = rdist / (query_term + tile_terms[i])
                if cost < clusters.cost[cluster]:
                    clusters.nearest[cluster] = first + i
                    clusters.cost[cluster] = cost
                    limit = cost * scale
