"""Lexicographic sorting and deduplication of rows."""

from typing import Any

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray, map_blocks
from covey.spatial.sparse import Points, is_sparse


def find_unique_rows(rows: Points) -> tuple[IntArray, IntArray]:
    """Return the index of one row per distinct value, in lexicographic order, and the inverse mapping.

    Later columns are read only where earlier ones tie, so continuous data costs one sort. Sparse rows are
    ordered as if they were dense.
    """
    order, is_run_start = _sort_sparse(rows) if is_sparse(rows) else _sort_dense(rows)
    inverse = np.empty(len(order), dtype=np.int64)
    if np.count_nonzero(is_run_start) == len(is_run_start):
        inverse[order] = np.arange(len(order))
        return order, inverse
    inverse[order] = np.cumsum(is_run_start[:-1]) - 1
    return order[is_run_start[:-1]], inverse


def _sort_dense(rows: FloatArray) -> tuple[IntArray, BoolArray]:
    order, is_run_start = _sort_into_runs(np.ascontiguousarray(rows[:, 0]))
    tied_positions = (~(is_run_start[:-1] & is_run_start[1:])).nonzero()[0]
    if rows.shape[1] > 2 and len(tied_positions):
        tied_positions = _drop_duplicate_runs(rows, order, is_run_start, tied_positions)
    for column in rows.T[1:]:
        if not len(tied_positions):
            break
        tied_positions = _break_ties(order, is_run_start, tied_positions, column[order[tied_positions]])
    return order, is_run_start


def _drop_duplicate_runs(
    rows: FloatArray, order: IntArray, is_run_start: BoolArray, tied_positions: IntArray
) -> IntArray:
    """Keep the tied positions whose run contains distinct rows. Comparing rows is faster than by column."""
    members = order[tied_positions]
    starts = is_run_start[tied_positions]

    def compare_adjacent_rows(start: int, stop: int) -> Any:
        block = rows.take(members[start : stop + 1], axis=0)
        return (block[1:] != block[:-1]).any(axis=1)

    changes = np.concatenate(
        map_blocks(compare_adjacent_rows, len(tied_positions) - 1, 1 + 2**17 // rows.shape[1])
    )
    run_ids = np.cumsum(starts)
    return tied_positions[np.bincount(run_ids[1:], changes & ~starts[1:])[run_ids] > 0]


def _sort_sparse(rows: Any) -> tuple[IntArray, BoolArray]:
    """Sort by the first stored entry of each row, then by the second, and so on.

    An entry in an earlier column sorts after any in a later column if it is positive, and before if negative.
    """
    lengths = np.diff(rows.indptr)
    ranks = np.sign(rows.data) * (rows.shape[1] - rows.indices.astype(np.int64))
    order, is_run_start = _sort_into_runs(np.zeros(rows.shape[0]))
    tied_positions = np.arange(rows.shape[0])
    for entry in range(lengths.max()):
        for keys in (ranks, rows.data):
            members = order[tied_positions]
            values = keys.take(rows.indptr[members] + entry, mode="clip") * (lengths[members] > entry)
            tied_positions = _break_ties(order, is_run_start, tied_positions, values)
        tied_positions = tied_positions[lengths[order[tied_positions]] > entry]  # drop exhausted rows
        if not len(tied_positions):
            break
    return order, is_run_start


def _sort_into_runs(values: FloatArray) -> tuple[IntArray, BoolArray]:
    """Return the sort order, and whether a run of equal values starts at each position (and at the end)."""
    order = values.argsort()
    sorted_values = values.take(order)
    is_run_start = np.ones(len(values) + 1, dtype=bool)
    np.not_equal(sorted_values[1:], sorted_values[:-1], out=is_run_start[1:-1])
    return order, is_run_start


def _break_ties(
    order: IntArray, is_run_start: BoolArray, tied_positions: IntArray, values: FloatArray
) -> IntArray:
    """Sort each run in `tied_positions` by `values`, in place, and return the positions that still tie."""
    if (is_run_start[tied_positions[1:]] | (values[1:] == values[:-1])).all():
        return tied_positions
    # One integer sort by (run, rank of the value) is several times faster than np.lexsort.
    by_value = np.argsort(values)
    keys = np.cumsum(is_run_start[tied_positions])[by_value] * len(tied_positions) + np.arange(
        len(tied_positions)
    )
    keys.sort()
    permutation = by_value[keys % len(tied_positions)]
    order[tied_positions], values = order[tied_positions[permutation]], values[permutation]
    is_run_start[tied_positions[1:]] |= values[1:] != values[:-1]
    return tied_positions[~(is_run_start[tied_positions] & is_run_start[tied_positions + 1])]
