"""A sparse grid in up to three dimensions, in which any two points of one cell are within a given radius.

Only occupied cells are stored, sorted by row-major key. The *stencil* of cells around a cell therefore
consists of a few *lines* along the last axis, and the points of each line are contiguous.
"""

import math
from collections.abc import Callable
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import Distance, MinkowskiExponent, as_kernel_array
from covey.spatial.simd_knn import compute_rdist_3d, load_point_3d

_CELL_SIZE_FACTOR = 0.999  # covers rounding error in cell coordinates, up to 2**40 cells per axis
_BLOCK_SIZE = 2**15


class Grid(NamedTuple):
    columns: FloatArray  # (n_features, n_points), sorted by cell
    weights: FloatArray
    order: IntArray  # the input row at each position
    cell_keys: IntArray  # (n_cells + 1,), ending with a sentinel
    cell_starts: IntArray  # (n_cells + 1,): offsets into the sorted points
    stencil_offsets: IntArray  # (n_lines,): key offsets to the center of each line, nearest first
    stencil_radius: int  # the half-length of a line, in cells
    p: MinkowskiExponent

    @property
    def n_cells(self) -> int:
        return len(self.cell_keys) - 1

    @property
    def block_size(self) -> int:
        """The number of cells per block for `map_blocks`."""
        return max(1, self.n_cells * _BLOCK_SIZE // 4 // len(self.order))

    def init_stencil_ranges(self, cell: int) -> IntArray:
        """The initial state, (n_lines, 2), for `advance_stencil_range` on ascending cells from `cell`."""
        first_cells = self.cell_keys.searchsorted(
            self.cell_keys[cell] + self.stencil_offsets - self.stencil_radius
        )
        return np.column_stack([first_cells, first_cells])

    def map_cell_blocks[T](self, task: Callable[[int, int, IntArray], T], stage: str) -> list[T]:
        """Call `task(start, stop, stencil_ranges)` on blocks of cells."""
        return map_blocks(
            lambda start, stop: task(start, stop, self.init_stencil_ranges(start)),
            self.n_cells,
            self.block_size,
            stage=stage,
        )


def build_grid(points: FloatArray, weights: FloatArray, radius: float, distance: Distance) -> Grid | None:
    """`points` must be sorted by their first feature. Returns None if the cell keys would overflow."""
    points, (n, d) = as_kernel_array(points), points.shape
    diagonal = d ** (1 / distance.p)
    cell_size = _CELL_SIZE_FACTOR * radius / diagonal
    stencil_radius = math.floor(diagonal / _CELL_SIZE_FACTOR) + 1
    index_bits = n.bit_length()
    block_boxes = np.array(
        map_blocks(lambda start, stop: _compute_bounding_box(points[start:stop]), n, _BLOCK_SIZE)
    )
    low = block_boxes[:, 0].min(axis=0)
    high = block_boxes[:, 1].max(axis=0)
    if cell_size < 1e-150 or (high - low).max() > cell_size * 2.0**40:
        return None
    grid_shape = [int(span / cell_size) + 2 * stencil_radius + 2 for span in high - low]
    if math.prod(grid_shape) >= 2 ** (63 - index_bits):
        return None
    strides = np.array([math.prod(grid_shape[axis + 1 :]) for axis in range(d)])

    # A key and its row share one integer, because sorting is several times faster than argsort.
    keys = np.empty(n, dtype=np.int64)
    order = np.empty(n, dtype=np.int64)
    map_blocks(
        lambda start, stop: _pack_keys(
            points, start, stop, low, 1 / cell_size, stencil_radius, strides, index_bits, keys
        ),
        n,
        _BLOCK_SIZE,
    )
    slab_stride = int(strides[0]) << index_bits  # keys are already sorted along the first axis
    segments = list(
        pairwise(
            [*np.unique(np.searchsorted(keys, keys[::_BLOCK_SIZE] // slab_stride * slab_stride)).tolist(), n]
        )
    )
    columns = np.empty((d, n))
    ordered_weights = np.empty(n)

    def sort_segment(segment: int, _: int) -> IntArray:
        start, stop = segments[segment]
        segment_keys = keys[start:stop]
        segment_keys.sort()
        _unpack_keys(points, weights, start, stop, index_bits, keys, order, columns, ordered_weights)
        return np.append(start, start + 1 + np.flatnonzero(segment_keys[1:] != segment_keys[:-1]))

    first_positions = np.concatenate(map_blocks(sort_segment, len(segments), 1))
    steps = sorted(
        product(range(-stencil_radius, stencil_radius + 1), repeat=d - 1), key=lambda step: np.dot(step, step)
    )
    stencil_offsets = np.array(steps, dtype=np.int64).reshape(len(steps), d - 1) @ strides[:-1]
    cell_keys = np.append(keys[first_positions], np.iinfo(np.int64).max)
    cell_starts = np.append(first_positions, n)
    return Grid(
        columns,
        ordered_weights,
        order,
        cell_keys,
        cell_starts,
        stencil_offsets,
        stencil_radius,
        distance.exponent,
    )


def _compute_bounding_box(points: FloatArray) -> FloatArray:
    columns = points.T.copy()
    return np.array([columns.min(axis=1), columns.max(axis=1)])


@kernel
def _pack_keys(
    points: FloatArray,
    start: int,
    stop: int,
    low: FloatArray,
    scale: float,
    stencil_radius: int,
    strides: IntArray,
    index_bits: int,
    keys: IntArray,
) -> None:
    """Fill `keys`, (n_points,), with the cell key above the row index, in the low `index_bits`."""
    for i in range(start, stop):
        key = 0
        for axis in range(len(low)):
            key += (int((points[i, axis] - low[axis]) * scale) + stencil_radius) * strides[axis]
        keys[i] = key << index_bits | i


@kernel
def _unpack_keys(
    points: FloatArray,
    weights: FloatArray,
    start: int,
    stop: int,
    index_bits: int,
    keys: IntArray,
    order: IntArray,
    columns: FloatArray,
    ordered_weights: FloatArray,
) -> None:
    """Split sorted keys into cell keys and `order`, and gather `columns`, (n_features, n_points), and
    weights.
    """
    for i in range(start, stop):
        row = keys[i] & ((1 << index_bits) - 1)
        keys[i], order[i], ordered_weights[i] = keys[i] >> index_bits, row, weights[row]
        for axis in range(len(columns)):
            columns[axis, i] = points[row, axis]


@kernel(inline=True)
def advance_stencil_range(grid: Grid, cell: int, line: int, stencil_ranges: IntArray) -> tuple[int, int]:
    """Return the half-open range of cells in one stencil line around `cell`, and store it in
    `stencil_ranges`.
    """
    center_key = grid.cell_keys[cell] + grid.stencil_offsets[line]
    first = stencil_ranges[line, 0]
    last = stencil_ranges[line, 1]
    while grid.cell_keys[np.uint64(first)] < center_key - grid.stencil_radius:
        first += 1
    while grid.cell_keys[np.uint64(last)] <= center_key + grid.stencil_radius:
        last += 1
    stencil_ranges[line, 0], stencil_ranges[line, 1] = first, last
    return first, last


@kernel(inline=True)
def compute_grid_rdist(grid: Grid, position_a: int, position_b: int) -> float:
    """The reduced distance between the points at two positions in grid order."""
    return compute_rdist_3d(load_point_3d(grid.columns, position_a), grid.columns, position_b, grid.p)
