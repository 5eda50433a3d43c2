"""A kd-tree with a layout for SIMD code.

The tree is complete and implicit: node i has the children 2i+1 and 2i+2, and the leaves come last. Points are
stored feature-major and sorted by leaf, so the distances to a leaf are one vectorized loop. All distances
here are reduced distances: see `distances`.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.runtime import FloatArray, IntArray, kernel, map_blocks, memoize
from covey.spatial.distances import EUCLIDEAN, Distance, MinkowskiExponent, accumulate_rdist, fill_rdists

LEAF_ALIGNMENT = 8  # divides the size of every leaf but the last, so SIMD loops have no remainder
LEAF_SIZE = 32
_SUBTREE_ELEMENTS = 50_000  # the size of a subtree that one thread builds
MAX_DEPTH = 64  # the size of a traversal stack

type Int32Array = NDArray[np.int32]  # halves the memory traffic of large index arrays


class KDTree(NamedTuple):
    columns: FloatArray  # (n_features, n_points), in tree order
    order: IntArray  # the input row at each position
    start: IntArray  # (n_nodes,): a node contains the positions start:stop
    stop: IntArray
    box_min: FloatArray  # (n_nodes, n_features): bounding boxes
    box_max: FloatArray
    first_leaf: int
    p: MinkowskiExponent = None

    @property
    def max_leaf_size(self) -> int:
        return -(-len(self.order) // (LEAF_ALIGNMENT * (self.first_leaf + 1))) * LEAF_ALIGNMENT


@memoize
def build_kdtree(points: FloatArray, distance: Distance = EUCLIDEAN, leaf_size: int = LEAF_SIZE) -> KDTree:
    """Split at the median of the widest axis until no leaf exceeds `leaf_size`, a multiple of 16."""
    n, d = points.shape
    depth = (-(-n // leaf_size) - 1).bit_length()
    node_count = 2 ** (depth + 1) - 1
    tree = KDTree(
        np.array(points.T, order="C"),
        np.arange(n),
        np.zeros(node_count, dtype=np.int64),
        np.full(node_count, n),
        np.empty((node_count, d)),
        np.empty((node_count, d)),
        node_count // 2,
    )
    split_subtree = partial(_split_subtrees, tree, np.empty(n), np.empty(n, dtype=np.int64))
    top_level_count = min(depth, (points.size // _SUBTREE_ELEMENTS).bit_length())
    for level in range(top_level_count + 1):
        level_count = 1 if level < top_level_count else depth + 1 - level
        map_blocks(partial(split_subtree, 2**level - 1, level_count), 2**level, 1)
    return tree._replace(p=distance.exponent)


def reduce_per_node(tree: KDTree, combine: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
    """Reduce `values`, which are in tree order, over the points of each node with the ufunc `combine`."""
    levels = [combine.reduceat(values, tree.start[tree.first_leaf :])]
    while len(levels[-1]) > 1:
        levels.append(combine(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate(levels[::-1])


def _split_subtrees(
    tree: KDTree, keys: FloatArray, swap_indices: IntArray, first: int, level_count: int, offset: int, _: int
) -> None:
    """Split the node `first + offset` and its descendants, for `level_count` levels."""
    for level in range(level_count):
        leftmost = (first + offset + 1) * 2**level - 1
        _split_nodes(tree, leftmost, leftmost + 2**level, keys, swap_indices)


@kernel
def _split_nodes(tree: KDTree, first: int, last: int, keys: FloatArray, swap_indices: IntArray) -> None:
    """Fit the boxes of the nodes in `range(first, last)` and split them. keys, swap_indices: (n_points,)
    scratch.
    """
    for node in range(first, last):
        start, stop = tree.start[node], tree.stop[node]
        split_axis = _fit_bounding_box(tree, node)
        if node >= tree.first_leaf:
            continue
        left_size = (stop - start + LEAF_ALIGNMENT - 1) // (2 * LEAF_ALIGNMENT) * LEAF_ALIGNMENT
        count = _list_partition_swaps(
            tree.columns[split_axis, start:stop], left_size, keys[start:stop], swap_indices[start:stop]
        )
        left_indices = swap_indices[start : start + count]
        right_indices = swap_indices[start + left_size : start + left_size + count]
        _swap_pairs(tree.order[start:stop], left_indices, right_indices)
        for axis in range(len(tree.columns)):
            _swap_pairs(tree.columns[axis, start:stop], left_indices, right_indices)
        tree.start[2 * node + 1], tree.stop[2 * node + 1] = start, start + left_size
        tree.start[2 * node + 2], tree.stop[2 * node + 2] = start + left_size, stop


@kernel(inline=True)
def _fit_bounding_box(tree: KDTree, node: int) -> int:
    """Store the node's bounding box, and return its widest axis."""
    widest_axis, max_width = 0, -1.0
    for axis in range(len(tree.columns)):
        values = tree.columns[axis, tree.start[node] : tree.stop[node]]
        low, high = np.inf, -np.inf
        for i in range(len(values)):
            low = values[i] if values[i] < low else low
            high = values[i] if values[i] > high else high
        tree.box_min[node, axis], tree.box_max[node, axis] = low, high
        if high - low > max_width:
            widest_axis, max_width = axis, high - low
    return widest_axis


@kernel(inline=True)
def _list_partition_swaps(
    values: FloatArray, left_size: int, keys: FloatArray, swap_indices: IntArray
) -> int:
    """List the swaps that move the `left_size` smallest values to the front, and return their count.

    The left indices start at `swap_indices[0]`, and the right ones at `swap_indices[left_size]`.
    """
    median = _select_kth(values, left_size, keys)
    count = 0
    below = above = 0
    for i in range(left_size):
        above += values[i] > median
    for i in range(left_size, len(values)):
        below += values[i] < median
    tie_balance = below - above  # this many values equal to the median must also be swapped
    for i in range(left_size):
        is_tie = (values[i] == median) & (tie_balance > 0)
        swap_indices[np.uint64(count)] = i
        count = count + ((values[i] > median) | is_tie)
        tie_balance = tie_balance - is_tie
    count = 0
    for i in range(left_size, len(values)):
        is_tie = (values[i] == median) & (tie_balance < 0)
        swap_indices[np.uint64(left_size + count)] = i
        count = count + ((values[i] < median) | is_tie)
        tie_balance = tie_balance + is_tie
    return count


@kernel(inline=True)
def _select_kth(values: FloatArray, rank: int, keys: FloatArray) -> float:
    """The value at index `rank` in sorted order, by branchless quickselect. `keys` is scratch."""
    rng_state = 1
    while True:
        rng_state = (rng_state * 48271) % 2147483647  # a pseudorandom pivot avoids worst-case input orders
        a = values[rng_state * len(values) >> 31]
        b = values[len(values) // 2]
        c = values[0]
        lesser, greater = (a, b) if a < b else (b, a)
        pivot = lesser if c < lesser else greater if c > greater else c
        below = above = kept_count = 0
        for i in range(len(values)):
            below = below + (values[i] < pivot)
            above = above + (values[i] > pivot)
        if below <= rank < len(values) - above:
            return float(pivot)
        for i in range(len(values)):
            keys[np.uint64(kept_count)] = value = values[i]
            kept_count += value < pivot if rank < below else value > pivot
        rank = rank if rank < below else rank - (len(values) - above)
        values = keys[:kept_count]


@kernel(inline=True)
def _swap_pairs(values: NDArray[Any], left_indices: IntArray, right_indices: IntArray) -> None:
    for i in range(len(left_indices)):
        left = np.uint64(left_indices[i])
        right = np.uint64(right_indices[i])
        values[left], values[right] = values[right], values[left]


@kernel(inline=True)
def compute_min_box_rdist(tree: KDTree, node: int, query: FloatArray) -> float:
    """A lower bound, even after rounding, on the reduced distance from `query` to the node's points."""
    rdist = 0.0
    for axis in range(len(query)):
        below = tree.box_min[node, axis] - query[axis]
        above = query[axis] - tree.box_max[node, axis]
        gap = below if below > above else above
        rdist = accumulate_rdist(rdist, gap if gap > 0.0 else 0.0, tree.p)
    return rdist


@kernel(inline=True)
def compute_max_box_rdist(tree: KDTree, node: int, query: FloatArray) -> float:
    """An upper bound on the reduced distance from `query` to the node's points."""
    rdist = 0.0
    for axis in range(len(query)):
        to_min = query[axis] - tree.box_min[node, axis]
        to_max = tree.box_max[node, axis] - query[axis]
        rdist = accumulate_rdist(rdist, to_min if to_min > to_max else to_max, tree.p)
    return rdist


@kernel(inline=True)
def fill_leaf_rdists(tree: KDTree, node: int, query: FloatArray, out: FloatArray) -> None:
    """Write the reduced distances from `query` to the node's points at the start of `out`."""
    fill_rdists(tree.columns, tree.start[node], query, tree.p, out[: tree.stop[node] - tree.start[node]])


# Batched traversal: all points of a leaf traverse the tree together, which vectorizes the box tests.


@kernel(inline=True)
def start_traversal(leaf: int, stack: IntArray) -> int:
    """Push the leaf and the siblings of its path to the root, so that the leaf pops first. Return the stack
    size.
    """
    top, node = 0, leaf
    while node > 0:
        top, node = top + 1, (node - 1) // 2
    stack[top], node = leaf, leaf
    for slot in range(top - 1, -1, -1):
        stack[slot], node = node + 1 if node % 2 else node - 1, (node - 1) // 2
    return top + 1


@kernel(inline=True)
def push_children(tree: KDTree, node: int, leaf: int, stack: IntArray, top: int) -> int:
    """Push both children so that the one nearer to `leaf` pops first. Return the stack size."""
    left, preference = 2 * node + 1, 0.0
    for axis in range(len(tree.columns)):
        leaf_center = tree.box_min[leaf, axis] + tree.box_max[leaf, axis]
        left_offset = tree.box_min[left, axis] + tree.box_max[left, axis] - leaf_center
        right_offset = tree.box_min[left + 1, axis] + tree.box_max[left + 1, axis] - leaf_center
        preference += left_offset * left_offset - right_offset * right_offset
    stack[top], stack[top + 1] = left + (preference <= 0), left + (preference > 0)
    return top + 2


@kernel(inline=True)
def find_next_leaf(
    tree: KDTree,
    leaf: int,
    stack: IntArray,
    top: int,
    limits: FloatArray,
    max_limit: float,
    box_rdists: FloatArray,
) -> tuple[int, int]:
    """Advance to the next leaf within the limit of any point of `leaf`. Return it (or -1) and the stack size.

    limits: (leaf_size,). `box_rdists` receives each point's reduced distance to the returned leaf's box.
    """
    while top > 0:
        top -= 1
        node = stack[top]
        if compute_box_pair_rdist(tree, node, leaf) >= max_limit:
            continue
        if not count_points_near_box(tree, node, leaf, 0.0, limits, box_rdists[: len(limits)]):
            continue
        if node >= tree.first_leaf:
            return node, top
        top = push_children(tree, node, leaf, stack, top)
    return -1, top


@kernel(inline=True)
def find_nonnegative_max(limits: FloatArray) -> float:
    """The maximum of nonnegative floats, compared as int64 bit patterns so that the loop vectorizes."""
    bits, max_bits = limits.view(np.int64), 0
    for i in range(len(bits)):
        max_bits = bits[i] if bits[i] > max_bits else max_bits
    return np.int64(max_bits).view(np.float64)


@kernel(inline=True)
def compute_box_pair_rdist(tree: KDTree, node_a: int, node_b: int) -> float:
    """A lower bound on the reduced distance between the points of two nodes."""
    rdist = 0.0
    for axis in range(len(tree.columns)):
        below = tree.box_min[node_a, axis] - tree.box_max[node_b, axis]
        above = tree.box_min[node_b, axis] - tree.box_max[node_a, axis]
        gap = below if below > above else above
        rdist = accumulate_rdist(rdist, gap if gap > 0.0 else 0.0, tree.p)
    return rdist


@kernel(inline=True)
def count_points_near_box(
    tree: KDTree, node: int, leaf: int, min_rdist: float, limits: FloatArray, box_rdists: FloatArray
) -> int:
    """Count the points of `leaf` whose reduced distance to the box of `node` is below their limit.

    limits, box_rdists: (leaf_size,). `box_rdists` receives those distances, raised to at least `min_rdist`.
    """
    for i in range(len(box_rdists)):
        box_rdists[i] = 0.0
    for axis in range(len(tree.columns)):
        values = tree.columns[axis, tree.start[leaf] :]
        low = tree.box_min[node, axis]
        high = tree.box_max[node, axis]
        for i in range(len(box_rdists)):
            clamped = low if values[i] < low else values[i]
            box_rdists[i] = accumulate_rdist(
                box_rdists[i], values[i] - (high if clamped > high else clamped), tree.p
            )
    count = 0
    for i in range(len(box_rdists)):
        box_rdists[i] = box_rdists[i] if box_rdists[i] > min_rdist else min_rdist
        count += box_rdists[i] < limits[i]
    return count
