"""A kd-tree with each point's k nearest neighbors: the input to core distances and spanning trees."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks, memoize
from covey.spatial import simd_knn
from covey.spatial.distances import Distance, as_kernel_array
from covey.spatial.kdtree import (
    MAX_DEPTH,
    Int32Array,
    KDTree,
    build_kdtree,
    fill_leaf_rdists,
    find_next_leaf,
    find_nonnegative_max,
    start_traversal,
)
from covey.spatial.knn import Neighbors, insert_neighbor, search_with_gemm, should_use_gemm


class KNNTable(NamedTuple):
    """Points are indexed by their position in tree order."""

    tree: KDTree
    points: FloatArray
    indices: Int32Array  # (n_points, k), nearest first, including the point itself
    rdists: FloatArray  # (n_points, k)


def should_use_brute_force(points: FloatArray, distance: Distance) -> bool:
    """Whether to evaluate all pairs instead: for few points, a kNN table costs more than it saves."""
    n, d = points.shape
    return distance.is_precomputed or (
        n <= (250 if d <= simd_knn.MAX_SIMD_DIMENSIONS else 600) and n * n * d <= 2e7
    )


@memoize
def build_knn_table(points: FloatArray, distance: Distance, min_neighbors: int = 0) -> KNNTable:
    """k is at least `min_neighbors`, and large enough that Boruvka's algorithm rarely needs a tree search."""
    n, d = points.shape
    use_simd = d <= simd_knn.MAX_SIMD_DIMENSIONS
    tree = build_kdtree(points, distance, simd_knn.LANE_COUNT if use_simd else 64)
    ordered_points = as_kernel_array(points.take(tree.order, axis=0))
    k = min(n, max(min_neighbors, 8, min(3 + d, 16)))
    if should_use_gemm(points, distance):
        neighbors = Neighbors.create_empty(n, k, n)
        search_with_gemm(ordered_points, ordered_points, neighbors)
        return KNNTable(tree, ordered_points, neighbors.indices.astype(np.int32), neighbors.distances)
    indices = np.empty((n, k), dtype=np.int32)
    rdists = np.empty((n, k))
    if use_simd:
        search_leaves = partial(simd_knn.find_leaf_neighbors, tree)
    else:
        search_leaves = partial(_find_leaf_neighbors, tree, ordered_points)
    map_leaf_blocks(tree, partial(search_leaves, indices, rdists), "Finding neighbors")
    return KNNTable(tree, ordered_points, indices, rdists)


def map_leaf_blocks(
    tree: KDTree,
    search_leaves: Callable[[int, int, IntArray, FloatArray], None],
    stage: str | None = None,
    is_cheap: bool = False,
) -> None:
    """Call `search_leaves(first, last, stack, scratch)` on blocks of leaves. scratch: (3, max_leaf_size).

    is_cheap: most leaves take little time, so blocks can be larger.
    """

    def process_block(start: int, stop: int) -> None:
        stack = np.empty(MAX_DEPTH, dtype=np.int64)
        scratch = np.empty((3, tree.max_leaf_size))
        search_leaves(tree.first_leaf + start, tree.first_leaf + stop, stack, scratch)

    n_leaves = tree.first_leaf + 1
    block_size = max(1, min(2048 // len(tree.columns) ** 3, max(128 if is_cheap else 32, n_leaves // 8)))
    map_blocks(process_block, n_leaves, block_size, stage=stage)


@kernel
def _find_leaf_neighbors(
    tree: KDTree,
    points: FloatArray,
    indices: Int32Array,
    rdists: FloatArray,
    first: int,
    last: int,
    stack: IntArray,
    scratch: FloatArray,
) -> None:
    """Fill `indices` and `rdists`, (n_points, k), for the points of the leaves in `range(first, last)`."""
    k, leaf_rdists = indices.shape[1], scratch[2]
    for leaf in range(first, last):
        start = tree.start[leaf]
        count = tree.stop[leaf] - tree.start[leaf]
        limits = scratch[0, :count]
        box_rdists = scratch[1, :count]
        for q in range(count):
            limits[q] = np.inf
            for rank in range(k):
                rdists[start + q, rank] = np.inf
        top = start_traversal(leaf, stack)
        while True:
            node, top = find_next_leaf(
                tree, leaf, stack, top, limits, find_nonnegative_max(limits), box_rdists
            )
            if node < 0:
                break
            for q in range(count):
                if box_rdists[q] < limits[q]:
                    fill_leaf_rdists(tree, node, points[start + q], leaf_rdists)
                    best_indices = indices[start + q]
                    best_rdists = rdists[start + q]
                    limit = limits[q]
                    size = tree.stop[node] - tree.start[node]
                    candidate_count = 0
                    for i in range(size):
                        candidate_count += leaf_rdists[i] < limit
                    for i in range(size if candidate_count else 0):
                        if leaf_rdists[i] < limit:
                            insert_neighbor(best_indices, best_rdists, tree.start[node] + i, leaf_rdists[i])
                            limit = best_rdists[k - 1]
                    limits[q] = limit
