"""The input of every method: distinct, weighted points, sorted by value.

This makes every method independent of row order, and a weight of w equivalent to w duplicate rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covey.diagnostics import RowNumber
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.distance_matrix import (
    check_distance_matrix,
    extract_submatrix,
    find_unique_precomputed_rows,
)
from covey.spatial.distances import EUCLIDEAN, Distance
from covey.spatial.sparse import Points, is_sparse, take_rows, to_canonical_csr, to_dense
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.effective_weights import count_point_mass_observations, estimate_weight_unit

# Beyond these, squared distances overflow or vanish.
MAX_ABS_VALUE = 1e100
MIN_SPREAD = 1e-100

type RowGatherer = Callable[[Points, IntArray], Points]


@dataclass(frozen=True)
class Sample:
    points: Points  # in lexicographic order; C-contiguous float64, or sparse if the method accepts it
    weights: FloatArray  # positive: the summed weights of each point's copies
    point_of_row: IntArray  # for each input row its point, or -1 if its weight is 0
    row_of_point: IntArray  # an input row that holds each point
    distance: Distance = EUCLIDEAN  # if it is precomputed, `points` is the matrix of their distances

    @classmethod
    def from_rows(
        cls,
        rows: Points,
        weights: FloatArray | None = None,
        distance: Distance = EUCLIDEAN,
        gather: RowGatherer = take_rows,
    ) -> Sample:
        """Deduplicate the output of `validate_points` and `validate_sample_weights`."""
        if distance.is_precomputed:
            check_distance_matrix(rows)
        distance.check_value_range(rows)
        if not distance.is_precomputed and (weights is None or weights.all()):
            row_of_point, point_of_row = find_unique_rows(rows)
            has_unit_weights = weights is None and len(row_of_point) == len(point_of_row)
            point_weights = (
                np.ones(len(row_of_point)) if has_unit_weights else np.bincount(point_of_row, weights)
            )
        else:
            weights = np.ones(rows.shape[0]) if weights is None else weights
            kept = np.flatnonzero(weights)
            first, point_of_kept = (
                find_unique_precomputed_rows(rows, kept)
                if distance.is_precomputed
                else find_unique_rows(take_rows(rows, kept))
            )
            row_of_point, point_of_row = kept[first], np.full(len(weights), -1)
            point_of_row[kept] = point_of_kept
            point_weights = np.bincount(point_of_kept, weights[kept])
        if distance.is_precomputed:
            points = extract_submatrix(rows, row_of_point)
        else:
            points = gather(rows, row_of_point)
        return cls(points, np.asarray(point_weights, dtype=np.float64), point_of_row, row_of_point, distance)

    @cached_property
    def has_isolated_point_masses(self) -> bool:
        """Whether a method that chooses the number of clusters should make each point one."""
        counts = count_point_mass_observations(self.points, self.weights, self.distance)
        return counts is not None and bool(counts.min() > 1)

    @cached_property
    def weight_unit(self) -> float:
        """The weight of one observation, by which a selected count of neighbors or members is scaled."""
        return estimate_weight_unit(self.points, self.weights)


def validate_points(data: Any, keep_sparse: bool = False) -> Points:
    """A finite, C-contiguous float64 matrix. It may share memory with `data`: never write to it.

    A sparse matrix is made dense, or with `keep_sparse` put in its canonical form.
    """
    if is_sparse(data) and keep_sparse and 0 not in data.shape:
        matrix = to_canonical_csr(reject_complex(data))
        _validate_value_range(matrix, matrix.data)
        return matrix
    rows = to_float_matrix(to_dense(reject_complex(data)) if is_sparse(data) else data)
    _validate_value_range(rows, rows.reshape(-1))
    return rows


def to_float_matrix(data: Any) -> FloatArray:
    """A C-contiguous float64 matrix, whose values are not yet checked. A masked cell becomes NaN."""
    reject_complex(data)
    try:
        filled = np.ma.filled(data.astype(np.float64), np.nan) if np.ma.isMaskedArray(data) else data
        rows = np.ascontiguousarray(filled, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Expected a path, a frame, or an array of numbers in rows of equal length ({error})."
        ) from None
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or rows.size == 0:
        raise InputError(f"Expected rows of points with at least one column; got the shape {rows.shape}.")
    return rows


def reject_complex(data: Any) -> Any:
    if hasattr(data, "dtype") and np.iscomplexobj(data):
        raise InputError("Complex numbers cannot be clustered. Pass the real and imaginary parts as columns.")
    return data


def _validate_value_range(rows: Any, values: FloatArray) -> None:
    def compute_max_abs(start: int, stop: int) -> Any:
        return max(-values[start:stop].min(initial=0), values[start:stop].max(initial=0))

    block_size = 2**17  # stays in the cache between the two passes
    largest = (
        compute_max_abs(0, block_size)
        if len(values) <= block_size
        else np.max(map_blocks(compute_max_abs, len(values), block_size))
    )
    if not largest <= MAX_ABS_VALUE:
        index = int(np.argmin(np.abs(values) <= MAX_ABS_VALUE))
        if is_sparse(rows):
            row, column = (indices[index] for indices in rows.nonzero())
        else:
            row, column = divmod(index, rows.shape[1])
        raise InputError(
            t"Row {RowNumber.from_index(row)}, column {column} holds {rows[row, column]}. "
            t"Values must be finite and within {MAX_ABS_VALUE:g}: remove the row or rescale the column."
        )
    if 0 < largest < MIN_SPREAD:
        raise InputError(f"Every value is below {MIN_SPREAD:g}, too small to square. Rescale the data.")
