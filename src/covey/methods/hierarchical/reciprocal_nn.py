"""Agglomeration in linear memory, until few enough clusters remain for a cost matrix.

In each round all clusters find their nearest neighbors in parallel, and the reciprocal pairs merge, typically
a quarter of the clusters. Where gaps grow monotonically, as along a spiral, each merge depends on the
previous one. So a round with few merges is followed by one that follows nearest-neighbor chains.
"""

import numpy as np

from covey.methods.hierarchical.linkage_costs import WARD, ClusterMembers, LinkageRule, MergeList
from covey.methods.hierarchical.nearest_cluster import (
    UNKNOWN_NEIGHBOR,
    ActiveClusters,
    CentroidIndex,
    compute_search_block_size,
    find_nearest_clusters,
    update_nearest_by_gemm,
    update_nearest_by_kdtree,
)
from covey.runtime import FloatArray, IntArray, kernel, report_progress
from covey.spatial.distances import Distance
from covey.spatial.knn import should_use_gemm

_MIN_IMPROVEMENT_RATIO = 1 - 1e-12  # with smaller improvements, rounding could make a chain cycle


def merge_reciprocal_neighbors(
    points: FloatArray, weights: FloatArray, rule: LinkageRule, distance: Distance, max_clusters: int
) -> tuple[MergeList, ActiveClusters]:
    """Merge until at most `max_clusters` remain. Return the merges and the remaining clusters."""
    n_points = len(points)
    clusters = _make_singleton_clusters(points, weights, rule)
    merges = MergeList.allocate_arrays(n_points - 1)
    use_gemm = rule.linkage == WARD and should_use_gemm(points, distance)
    n_merges = 0
    is_stalled = False
    while (n_clusters := n_points - n_merges) > max_clusters:
        report_progress("Merging", n_merges, n_points - 1)
        if use_gemm:
            index = None
            update_nearest_by_gemm(clusters)
        else:
            index = CentroidIndex.from_clusters(clusters, distance)
            update_nearest_by_kdtree(clusters, rule, index)
        if is_stalled:
            chain_index = index or CentroidIndex.from_clusters(clusters, distance)
            n_merges = _merge_along_chains(clusters, rule, chain_index, merges, n_merges)
        else:
            n_merges = _merge_reciprocal_pairs(clusters, merges, n_merges)
        is_stalled = n_points - n_merges > n_clusters * (0.998 if use_gemm else 0.97)
        clusters = _compact_clusters(clusters, index.tree.order if index else np.arange(n_clusters))
    return MergeList(merges.kept[:n_merges], merges.absorbed[:n_merges], merges.costs[:n_merges]), clusters


def _make_singleton_clusters(points: FloatArray, weights: FloatArray, rule: LinkageRule) -> ActiveClusters:
    n_points = len(points)
    n_members = 0 if rule.linkage == WARD else n_points
    columns = np.array(points.T, order="C")
    # Centroids far from the origin would lose precision. This subtraction is exact.
    columns -= np.where(np.abs(points[0]) > 2 * np.ptp(columns, axis=1), points[0], 0.0)[:, None]
    members = ClusterMembers(
        columns[:, :n_members].copy(),
        weights[:n_members].copy(),
        np.minimum(np.arange(n_points + 1), n_members),
    )
    return ActiveClusters(
        centers=columns.T.copy(),
        weights=weights.copy(),
        representatives=np.arange(n_points),
        nearest=np.full(n_points, UNKNOWN_NEIGHBOR),
        cost=np.empty(n_points),
        parent=np.arange(n_points),
        next_part=np.arange(n_points),
        members=members,
    )


def _compact_clusters(clusters: ActiveClusters, order: IntArray) -> ActiveClusters:
    """Return the next round's clusters, one part each, numbered in tree order for memory locality."""
    roots = order[clusters.parent.take(order) == order]
    is_unmerged = clusters.next_part.take(roots) == roots
    new_index = np.full(len(order) + 1, UNKNOWN_NEIGHBOR)
    new_index[roots[is_unmerged]] = np.flatnonzero(
        is_unmerged
    )  # neighbors stay valid only between unmerged clusters
    old_members = clusters.members
    members = ClusterMembers(
        np.empty_like(old_members.columns),
        np.empty_like(old_members.weights),
        np.zeros(len(roots) + 1, np.int64),
    )
    if len(old_members.weights):
        _gather_members(old_members, clusters.next_part, roots, members)
    centers, weights, representatives, nearest, cost = (field.take(roots, axis=0) for field in clusters[:5])
    nearest = np.where(is_unmerged, new_index.take(nearest), UNKNOWN_NEIGHBOR)
    return ActiveClusters(
        centers,
        weights,
        representatives,
        nearest,
        cost,
        np.arange(len(roots)),
        np.arange(len(roots)),
        members,
    )


@kernel
def _gather_members(old: ClusterMembers, next_part: IntArray, roots: IntArray, new: ClusterMembers) -> None:
    """Copy each root's parts from `old` into one contiguous range of `new`."""
    n_filled = 0
    for cluster in range(len(roots)):
        part = roots[cluster]
        while True:
            for point in range(old.indptr[part], old.indptr[part + 1]):
                for axis in range(len(old.columns)):
                    new.columns[axis, n_filled] = old.columns[axis, point]
                new.weights[n_filled] = old.weights[point]
                n_filled += 1
            part = next_part[part]
            if part == roots[cluster]:
                break
        new.indptr[cluster + 1] = n_filled


@kernel
def _merge_reciprocal_pairs(clusters: ActiveClusters, merges: MergeList, n_merges: int) -> int:
    """Merge each cluster with its nearest neighbor if that has no cheaper merge, which resolves ties."""
    _, _, _, nearest, cost, _, next_part, _ = clusters
    for cluster in range(len(nearest)):
        neighbor = nearest[cluster]
        if (
            next_part[cluster] == cluster
            and next_part[neighbor] == neighbor
            and cost[neighbor] >= cost[cluster]
        ):
            _merge_pair(clusters, merges, n_merges, cluster, neighbor, cost[cluster])
            n_merges += 1
    return n_merges


@kernel(inline=True)
def _merge_pair(
    clusters: ActiveClusters, merges: MergeList, n_merges: int, kept: int, absorbed: int, cost: float
) -> None:
    centers, weights, representatives, _, _, parent, next_part, _ = clusters
    merges.kept[n_merges] = representatives[kept]
    merges.absorbed[n_merges] = representatives[absorbed]
    merges.costs[n_merges] = cost
    weights[kept] += weights[absorbed]
    for axis in range(centers.shape[1]):
        centers[kept, axis] += (centers[absorbed, axis] - centers[kept, axis]) * (
            weights[absorbed] / weights[kept]
        )
    parent[absorbed] = kept
    next_part[kept], next_part[absorbed] = next_part[absorbed], next_part[kept]


def _merge_along_chains(
    clusters: ActiveClusters, rule: LinkageRule, index: CentroidIndex, merges: MergeList, n_merges: int
) -> int:
    """Start a nearest-neighbor chain from each cluster in the cheaper half."""
    n_clusters = len(clusters.cost)
    block_size = compute_search_block_size(clusters)
    starts = np.argsort(clusters.cost, kind="stable")[: n_clusters // 2]
    chain = np.empty(n_clusters + 1, dtype=np.int64)
    scratch = index.allocate_scratch()
    for first in range(0, len(starts), block_size):
        report_progress("Merging", n_merges, len(merges.costs))
        n_merges = _run_chains(
            clusters, rule, index, merges, n_merges, starts[first : first + block_size], chain, scratch
        )
    return n_merges


@kernel
def _run_chains(
    clusters: ActiveClusters, rule: LinkageRule, index: CentroidIndex, merges: MergeList, n_merges: int,
    starts: IntArray, chain: IntArray, scratch: tuple[IntArray, FloatArray, FloatArray],
) -> int:  # fmt: skip
    """Run one chain from each of `starts`. `chain` is scratch of shape (n_clusters + 1,)."""
    cost = clusters.cost
    for start in starts:
        chain[0] = start
        chain_length = int(clusters.next_part[start] == start)
        while chain_length > 0 and n_merges < len(merges.costs):
            find_nearest_clusters(clusters, rule, index, chain[chain_length - 1 : chain_length], scratch)
            tip = chain[chain_length - 1]
            previous = chain[max(chain_length - 2, 0)]
            if chain_length == 1 or cost[tip] < cost[previous] * _MIN_IMPROVEMENT_RATIO:
                chain[chain_length], chain_length = clusters.nearest[tip], chain_length + 1
            else:
                _merge_pair(clusters, merges, n_merges, previous, tip, cost[previous])
                n_merges, chain_length = n_merges + 1, chain_length - 2
    return n_merges
