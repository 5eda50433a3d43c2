"""DBSCAN on a k-d tree. Nodes whose points are already in the current cluster are skipped."""

import math

import numpy as np

from covey.methods.dbscan.parallel_union_find import DBSCANLabels, label_components_in_parallel, union_and_log
from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.spatial.distances import as_kernel_array
from covey.spatial.kdtree import (
    MAX_DEPTH,
    KDTree,
    build_kdtree,
    count_points_near_box,
    fill_leaf_rdists,
    push_children,
    start_traversal,
)
from covey.spatial.radius_queries import NeighborhoodSums, compute_rdist_limit, find_nearest_lower_rank
from covey.spatial.union_find import find_root
from covey.stats.sample import Sample

_LEAF_SIZE = 64


def run_kdtree_dbscan(sample: Sample, eps: float, min_weight: float) -> DBSCANLabels:
    points = sample.points
    distance = sample.distance
    n_points = len(sample.weights)
    tree = build_kdtree(points, distance, _LEAF_SIZE)
    neighborhood_weights = np.empty(n_points)
    sums = NeighborhoodSums(tree, sample.weights[:, None], distance)
    neighborhood_weights[tree.order] = sums.sum_within_radius(
        tree.columns.T, eps, "Finding core points", min_weight
    )[:, 0]
    is_core = neighborhood_weights >= min_weight
    labels = np.full(n_points, -1)
    if is_core.any():
        core_indices = np.flatnonzero(is_core)
        core_tree = tree if is_core.all() else build_kdtree(points[core_indices], distance, _LEAF_SIZE)
        labels[core_indices[core_tree.order]] = _connect_core_points(
            core_tree, compute_rdist_limit(eps, distance)
        )
        border_candidates = tree.order[
            (~is_core & (neighborhood_weights > sample.weights))[tree.order]
        ]  # non-core points with a neighbor
        nearest_core = find_nearest_lower_rank(
            tree, points, np.where(is_core, np.arange(n_points), n_points), border_candidates, distance, eps
        ).indices
        labels[border_candidates] = np.where(nearest_core >= 0, labels[nearest_core], -1)
    return DBSCANLabels(labels, np.minimum(neighborhood_weights / min_weight, 1))


def _connect_core_points(tree: KDTree, max_rdist: float) -> IntArray:
    points = as_kernel_array(tree.columns.T)
    is_node_connected = np.zeros(len(tree.start), dtype=bool)

    def connect_block(start: int, stop: int, forest: IntArray, union_log: IntArray) -> int:
        scratch = np.empty(MAX_DEPTH, dtype=np.int64), np.empty((3, tree.max_leaf_size))
        first, last = tree.first_leaf + start, tree.first_leaf + stop
        return _connect_leaves(
            tree, points, max_rdist, is_node_connected, first, last, *scratch, forest, union_log
        )

    block_size = math.ceil(min(1e8 / points.size, 32))
    return label_components_in_parallel(
        connect_block, np.ones(len(points), dtype=bool), tree.first_leaf + 1, block_size
    )


@kernel
def _connect_leaves(
    tree: KDTree, points: FloatArray, max_rdist: float, is_node_connected: BoolArray, first_leaf: int,
    stop_leaf: int, stack: IntArray, scratch: FloatArray, forest: IntArray, union_log: IntArray,
) -> int:  # fmt: skip
    """Union each leaf's points with their neighbors in that leaf and earlier ones. Return the log length.

    `points` is (n_points, n_features) in tree order, `is_node_connected` is (n_nodes,), and `scratch` is (3,
    max_leaf_size).
    """
    log_length, rdists = 0, scratch[2]
    for leaf in range(first_leaf, stop_leaf):
        start, count = tree.start[leaf], tree.stop[leaf] - tree.start[leaf]
        limits, box_rdists = scratch[0, :count], scratch[1, :count]
        for q in range(count):
            limits[q] = np.nextafter(max_rdist, np.inf)
        stack_size = start_traversal(leaf, stack)
        while stack_size > 0:
            stack_size -= 1
            node = stack[stack_size]
            node_start = tree.start[node]
            if node_start > start:
                continue
            is_connected = _is_single_set(tree, node, is_node_connected, forest)
            if (
                is_connected
                and find_root(forest, node_start) == find_root(forest, start)
                and _is_single_set(tree, leaf, is_node_connected, forest)
            ):
                continue
            if not count_points_near_box(tree, node, leaf, 0.0, limits, box_rdists):
                continue
            if node < tree.first_leaf:
                stack_size = push_children(tree, node, leaf, stack, stack_size)
                continue
            for q in range(count):
                if box_rdists[q] > max_rdist or (
                    is_connected and find_root(forest, node_start) == find_root(forest, start + q)
                ):
                    continue
                fill_leaf_rdists(tree, node, points[start + q], rdists)
                for i in range(q if node == leaf else tree.stop[node] - node_start):
                    if rdists[i] <= max_rdist:
                        log_length = union_and_log(forest, start + q, node_start + i, union_log, log_length)
    return log_length


@kernel(inline=True)
def _is_single_set(tree: KDTree, node: int, is_node_connected: BoolArray, forest: IntArray) -> bool:
    """Whether the node's points are known to be in one set. A positive result is cached."""
    if is_node_connected[node]:
        return True
    root = find_root(forest, tree.start[node])
    if node < tree.first_leaf:
        left, right = 2 * node + 1, 2 * node + 2
        if not (
            is_node_connected[left]
            and is_node_connected[right]
            and find_root(forest, tree.start[right]) == root
        ):
            return False
    else:
        for index in range(tree.start[node] + 1, tree.stop[node]):
            if find_root(forest, index) != root:
                return False
    is_node_connected[node] = True
    return True
