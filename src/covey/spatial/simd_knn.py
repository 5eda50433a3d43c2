"""k-nearest neighbors in up to three dimensions, for all points of a kd-tree leaf at once.

Insertion into one sorted list causes branch mispredictions. Here the lists of a leaf's points are
interleaved, one per SIMD lane, and a candidate is inserted into all of them by branchless compare-and-swap.
"""

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel
from covey.spatial.distances import MinkowskiExponent, accumulate_rdist
from covey.spatial.kdtree import (
    Int32Array,
    KDTree,
    count_points_near_box,
    find_next_leaf,
    find_nonnegative_max,
    start_traversal,
)

MAX_SIMD_DIMENSIONS = 3
LANE_COUNT = 32  # also the leaf size
UNROLL_DEPTH = 4  # slots per stage; the list length is padded to a multiple of it

# The lists are one flat array, so that all offsets are compile-time constants. A slot is LANE_COUNT reduced
# distances followed by LANE_COUNT positions. A stage is one input slot followed by UNROLL_DEPTH list slots.
_SLOT_SIZE = 2 * LANE_COUNT
_STAGE_SIZE = (1 + UNROLL_DEPTH) * _SLOT_SIZE


def find_leaf_neighbors(
    tree: KDTree,
    indices: Int32Array,
    rdists: FloatArray,
    first: int,
    last: int,
    stack: IntArray,
    scratch: FloatArray,
) -> None:
    """Fill `indices` and `rdists`, (n_points, k), for the points of the leaves in `range(first, last)`."""
    size = -(-indices.shape[1] // UNROLL_DEPTH) * _STAGE_SIZE + _SLOT_SIZE
    buffer = np.empty(size + 8)
    lists = buffer[-buffer.ctypes.data % 64 // 8 :][:size]  # align to a 64-byte cache line
    _search_leaves(tree, indices, rdists, first, last, stack, scratch[0], lists)


@kernel
def _search_leaves(
    tree: KDTree,
    indices: Int32Array,
    rdists: FloatArray,
    first: int,
    last: int,
    stack: IntArray,
    box_rdists: FloatArray,
    lists: FloatArray,
) -> None:
    for leaf in range(first, last):
        start = tree.start[leaf]
        count = tree.stop[leaf] - tree.start[leaf]
        for i in range(len(lists)):
            lists[i] = np.inf
        limits = lists[_get_slot_offset(indices.shape[1] - 1) :][:count]
        top = start_traversal(leaf, stack)
        while True:
            max_limit = find_nonnegative_max(limits)
            node, top = find_next_leaf(tree, leaf, stack, top, limits, max_limit, box_rdists)
            if node < 0:
                break
            candidate_rdists = box_rdists[: tree.stop[node] - tree.start[node]]
            count_points_near_box(tree, leaf, node, 0.0, candidate_rdists, candidate_rdists)
            for index in range(len(candidate_rdists)):
                if candidate_rdists[index] < max_limit and _load_candidate(
                    tree, start, tree.start[node] + index, limits, lists
                ):
                    _insert_candidate(lists, count)
        for q in range(count):
            for slot in range(indices.shape[1]):
                rdists[start + q, slot] = lists[np.uint64(_get_slot_offset(slot) + q)]
                indices[start + q, slot] = lists[np.uint64(_get_slot_offset(slot) + LANE_COUNT + q)]


@kernel(inline=True)
def _get_slot_offset(slot: int) -> int:
    return (slot + slot // UNROLL_DEPTH + 1) * _SLOT_SIZE


@kernel(inline=True)
def _load_candidate(tree: KDTree, start: int, candidate: int, limits: FloatArray, lists: FloatArray) -> int:
    """Write the candidate to every lane's input slot, and count the lists that it would improve."""
    improved_count = 0
    point = load_point_3d(tree.columns, candidate)
    for q in range(len(limits)):
        rdist = compute_rdist_3d(point, tree.columns, start + q, tree.p)
        improved_count += rdist < limits[q]
        lists[q], lists[np.uint64(LANE_COUNT + q)] = rdist, candidate
    return improved_count


@kernel(inline=True)
def _insert_candidate(lists: FloatArray, count: int) -> None:
    """Insert the input slot into the first `count` lanes, carrying displaced entries between stages."""
    for stage in range(len(lists) // _STAGE_SIZE):
        rows = lists[stage * _STAGE_SIZE :]
        for q in range(count):
            rdist = rows[q]
            position = rows[np.uint64(LANE_COUNT + q)]
            for slot in range(1, UNROLL_DEPTH + 1):
                rdist_index = np.uint64(slot * _SLOT_SIZE + q)
                position_index = np.uint64(slot * _SLOT_SIZE + LANE_COUNT + q)
                stored_rdist = rows[rdist_index]
                stored_position = rows[position_index]
                is_less = rdist < stored_rdist
                rows[rdist_index] = rdist if is_less else stored_rdist
                rdist = stored_rdist if is_less else rdist
                rows[position_index] = position if is_less else stored_position
                position = stored_position if is_less else position
            rows[np.uint64(_STAGE_SIZE + q)], rows[np.uint64(_STAGE_SIZE + LANE_COUNT + q)] = rdist, position


@kernel(inline=True)
def load_point_3d(columns: FloatArray, position: int) -> tuple[float, float, float]:
    """A point of `columns`, (n_features, n_points), as a 3-tuple. Entries beyond n_features are padding."""
    index = np.uint64(position)
    return columns[0, index], columns[len(columns) // 2, index], columns[len(columns) - 1, index]


@kernel(inline=True)
def compute_rdist_3d(
    point: tuple[float, float, float], columns: FloatArray, position: int, p: MinkowskiExponent
) -> float:
    """The reduced distance, with the axes unrolled so that a loop over positions vectorizes."""
    index = np.uint64(position)
    rdist = accumulate_rdist(0.0, columns[0, index] - point[0], p)
    if len(columns) > 1:
        rdist = accumulate_rdist(rdist, columns[1, index] - point[1], p)
    if len(columns) > 2:
        rdist = accumulate_rdist(rdist, columns[2, index] - point[2], p)
    return rdist
