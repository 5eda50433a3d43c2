"""Grid-based DBSCAN for up to three dimensions (Gunawan, 2013).

All points of a cell are within eps of each other. So every point of a cell with enough weight is a core
point, and a cell's core points share a cluster: only cells need to be connected.

In the kernels, `core_fraction` has shape (n_points,) in grid order, and `has_core`, `cell_labels` and
`forest` have shape (n_cells,).
"""

from functools import partial

import numpy as np

from covey.methods.dbscan.parallel_union_find import DBSCANLabels, label_components_in_parallel, union_and_log
from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.spatial.distances import accumulate_rdist
from covey.spatial.grid import Grid, advance_stencil_range, compute_grid_rdist
from covey.spatial.union_find import find_root

_MAX_PAIR_CHECKS = 2_000_000  # point pairs per pair of cells


class GridTooDenseError(Exception):
    """Two dense cells are just over eps apart along a wide boundary, where a k-d tree is faster."""


def run_grid_dbscan(grid: Grid, max_rdist: float, min_weight: float) -> DBSCANLabels:
    n_points = len(grid.order)
    core_fraction = np.empty(n_points)
    has_core = np.zeros(grid.n_cells, dtype=bool)
    grid.map_cell_blocks(
        partial(_fill_core_fractions, grid, max_rdist, min_weight, core_fraction, has_core),
        "Finding core points",
    )

    def connect_block(first_cell: int, stop_cell: int, forest: IntArray, union_log: IntArray) -> int:
        scratch = grid.init_stencil_ranges(first_cell), np.empty((2, len(grid.columns)))
        log_length = _connect_cells(
            grid, max_rdist, core_fraction, has_core, first_cell, stop_cell, *scratch, forest, union_log
        )
        if log_length < 0:
            raise GridTooDenseError
        return log_length

    cell_labels = label_components_in_parallel(connect_block, has_core, grid.n_cells, grid.block_size)
    result = DBSCANLabels(np.empty(n_points, dtype=np.int64), np.empty(n_points))
    grid.map_cell_blocks(
        partial(_label_points, grid, max_rdist, core_fraction, cell_labels, *result),
        "Attaching border points",
    )
    return result


@kernel(fastmath=True)
def _fill_core_fractions(
    grid: Grid, max_rdist: float, min_weight: float, core_fraction: FloatArray, has_core: BoolArray,
    first_cell: int, stop_cell: int, stencil_ranges: IntArray,
) -> None:  # fmt: skip
    for cell in range(first_cell, stop_cell):
        start = grid.cell_starts[cell]
        stop = grid.cell_starts[cell + 1]
        cell_weight = 0.0
        for i in range(start, stop):
            cell_weight += grid.weights[np.uint64(i)]
        for i in range(start, stop):
            neighborhood_weight, stencil_row = cell_weight if cell_weight >= min_weight else 0.0, 0
            while neighborhood_weight < min_weight and stencil_row < len(grid.stencil_offsets):
                range_start, range_stop = advance_stencil_range(grid, cell, stencil_row, stencil_ranges)
                for j in range(grid.cell_starts[range_start], grid.cell_starts[range_stop]):
                    neighborhood_weight += grid.weights[np.uint64(j)] * (
                        compute_grid_rdist(grid, i, j) <= max_rdist
                    )
                stencil_row += 1
            core_fraction[i] = 1.0 if neighborhood_weight >= min_weight else neighborhood_weight / min_weight
            has_core[cell] |= neighborhood_weight >= min_weight


@kernel
def _connect_cells(
    grid: Grid, max_rdist: float, core_fraction: FloatArray, has_core: BoolArray, first_cell: int,
    stop_cell: int, stencil_ranges: IntArray, box: FloatArray, forest: IntArray, union_log: IntArray,
) -> int:  # fmt: skip
    """Union each cell with the earlier cells within eps. Return the log length, or -1 if too dense."""
    log_length = 0
    for cell in range(first_cell, stop_cell):
        for stencil_row in range(len(grid.stencil_offsets) if has_core[cell] else 0):
            if grid.stencil_offsets[stencil_row] > 0:
                continue
            range_start, range_stop = advance_stencil_range(grid, cell, stencil_row, stencil_ranges)
            for other_cell in range((range_stop if range_stop < cell else cell) - 1, range_start - 1, -1):
                if has_core[other_cell] and find_root(forest, cell) != find_root(forest, other_cell):
                    status = _check_cells_connected(grid, max_rdist, core_fraction, cell, other_cell, box)
                    if status < 0:
                        return -1
                    if status:
                        log_length = union_and_log(forest, cell, other_cell, union_log, log_length)
    return log_length


@kernel(inline=True)
def _check_cells_connected(
    grid: Grid, max_rdist: float, core_fraction: FloatArray, cell: int, other_cell: int, box: FloatArray
) -> int:
    """Return 1 if the cells have core points within eps, 0 if not, and -1 after `_MAX_PAIR_CHECKS`.

    `box` is scratch of shape (2, n_features) for the bounding box of `other_cell`.
    """
    start = grid.cell_starts[other_cell]
    stop = grid.cell_starts[other_cell + 1]
    n_checks = 0
    is_large = stop - start > 8
    for axis in range(len(grid.columns) if is_large else 0):
        low, high = np.inf, -np.inf
        for value in grid.columns[axis, start:stop]:
            low, high = value if value < low else low, value if value > high else high
        box[0, axis], box[1, axis] = low, high
    for i in range(grid.cell_starts[cell], grid.cell_starts[cell + 1]):
        box_rdist = 0.0
        for axis in range(len(grid.columns) if is_large else 0):
            below, above = box[0, axis] - grid.columns[axis, i], grid.columns[axis, i] - box[1, axis]
            box_rdist = accumulate_rdist(
                box_rdist, below if below > 0 else above if above > 0 else 0.0, grid.p
            )
        if core_fraction[i] < 1 or box_rdist > max_rdist:
            continue
        for j in range(stop - 1, start - 1, -1):  # the last points are nearest to later cells
            if compute_grid_rdist(grid, i, j) <= max_rdist and core_fraction[j] == 1:
                return 1
        n_checks += stop - start
        if n_checks > _MAX_PAIR_CHECKS:
            return -1
    return 0


@kernel
def _label_points(
    grid: Grid, max_rdist: float, core_fraction: FloatArray, cell_labels: IntArray, labels: IntArray,
    core_fraction_by_row: FloatArray, first_cell: int, stop_cell: int, stencil_ranges: IntArray,
) -> None:  # fmt: skip
    """Label the points in input order. A border point follows the nearest core point, the first on ties."""
    for cell in range(first_cell, stop_cell):
        for i in range(grid.cell_starts[cell], grid.cell_starts[cell + 1]):
            label = cell_labels[cell]
            best_rdist = max_rdist
            best_row = len(labels)
            for stencil_row in range(len(grid.stencil_offsets) if core_fraction[i] < 1 else 0):
                range_start, range_stop = advance_stencil_range(grid, cell, stencil_row, stencil_ranges)
                for other_cell in range(range_start, range_stop):
                    for j in range(
                        grid.cell_starts[other_cell],
                        grid.cell_starts[other_cell + 1] if cell_labels[other_cell] >= 0 else 0,
                    ):
                        rdist = compute_grid_rdist(grid, i, j) if core_fraction[j] == 1 else np.inf
                        if rdist < best_rdist or (rdist == best_rdist and grid.order[j] < best_row):
                            label = cell_labels[other_cell]
                            best_rdist = rdist
                            best_row = grid.order[j]
            labels[grid.order[i]], core_fraction_by_row[grid.order[i]] = label, core_fraction[i]
