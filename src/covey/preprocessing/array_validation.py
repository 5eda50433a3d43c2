"""Validating input arrays and sparse matrices."""

from typing import Any

import numpy as np

from covey.diagnostics import Option, RowNumber
from covey.exceptions import InputError
from covey.io.readers import IMAGE_RESHAPE_HINT
from covey.runtime import FloatArray, map_blocks
from covey.spatial.sparse import is_sparse, to_canonical_csr
from covey.stats.sample import MAX_ABS_VALUE, reject_complex, to_float_matrix

# Messages number a table's rows from 1, as a spreadsheet does, and an array's from 0, as NumPy does.
FIRST_TABLE_ROW = 1
FIRST_ARRAY_ROW = 0

_BLOCK_SIZE = 2**18
_SYMMETRY_TOLERANCE = 1e-6


def to_feature_matrix(data: Any) -> Any:
    """Return a C-contiguous float array with NaN for missing values, or a canonical CSR matrix.

    The result may be `data` itself, so it must not be modified.
    """
    shape = getattr(data, "shape", ())
    if len(shape) == 3:
        raise InputError(
            f"Expected rows of points; got the shape {shape}. For one row per item of the first axis, "
            f"pass array.reshape(len(array), -1). For one row per pixel of an image, "
            f"pass {IMAGE_RESHAPE_HINT}."
        )
    if is_sparse(data):
        return _to_finite_csr(reject_complex(data))
    return to_float_matrix(data)


def _to_finite_csr(data: Any) -> Any:
    if len(data.shape) != 2 or 0 in data.shape:
        raise InputError(f"Expected rows of points with at least one column; got the shape {data.shape}.")
    matrix = to_canonical_csr(data)
    invalid_entries = np.flatnonzero(~(np.abs(matrix.data) <= MAX_ABS_VALUE))
    if invalid_entries.size:
        entry = invalid_entries[0]
        row = int(np.searchsorted(matrix.indptr, entry, side="right")) - 1
        raise InputError(
            t"Row {RowNumber.from_index(row)}, column {matrix.indices[entry]} contains {matrix.data[entry]}. "
            t"A sparse matrix must have finite values and no missing values."
        )
    return matrix


def validate_and_detect_nan(points: FloatArray) -> bool:
    """Return whether `points` has a NaN. Raises `InputError` for an infinite or overflowing value."""
    values = points.reshape(-1)

    def sum_squares(start: int, stop: int) -> float:
        return float(np.einsum("i,i->", values[start:stop], values[start:stop]))

    # One pass suffices for valid data: a NaN, an infinity or a huge value would propagate to the sum.
    if len(values) <= _BLOCK_SIZE:
        total = sum_squares(0, _BLOCK_SIZE)
    else:
        total = sum(map_blocks(sum_squares, len(values), _BLOCK_SIZE))
    if total < MAX_ABS_VALUE**2:
        return False
    index = find_overflow_index(values)
    if index is not None:
        row, column = divmod(index, points.shape[1])
        raise _make_overflow_error(RowNumber.from_index(row), column, values[index])
    return bool(np.isnan(values).any())


def validate_finite(column_name: str, values: FloatArray, first_row_number: int) -> None:
    """Raise `InputError` if a value is infinite or exceeds `MAX_ABS_VALUE`. NaN is allowed."""
    index = find_overflow_index(values)
    if index is not None:
        raise _make_overflow_error(
            RowNumber.from_index(index, first_row_number), repr(column_name), values[index]
        )


def find_overflow_index(values: FloatArray) -> int | None:
    """Return the index of the first value whose magnitude exceeds `MAX_ABS_VALUE`, if any."""
    if len(values) and max(-np.fmin.reduce(values), np.fmax.reduce(values)) > MAX_ABS_VALUE:
        return int(np.argmax(np.abs(values) > MAX_ABS_VALUE))
    return None


def _make_overflow_error(row_number: RowNumber, column: int | str, value: float) -> InputError:
    description = "an infinite value" if np.isinf(value) else f"a magnitude above {MAX_ABS_VALUE:g}"
    return InputError(
        t"Row {row_number}, column {column} contains {description} ({value}). "
        t"Correct it, or replace it with a missing value."
    )


def reject_distance_matrix(matrix: Any, source_name: str) -> None:
    """Raise `InputError` for a symmetric matrix with a zero diagonal, which is unlikely to hold points."""
    size = matrix.shape[0]
    if size < 3 or matrix.shape != (size, size) or np.nan_to_num(matrix.diagonal()).any():
        return
    if not is_sparse(matrix):
        # Often only one triangle is filled in.
        matrix = np.nan_to_num(np.where(np.isnan(matrix), matrix.T, matrix))
    max_value = abs(matrix).max()
    if 0 < max_value < MAX_ABS_VALUE and abs(matrix - matrix.T).max() <= _SYMMETRY_TOLERANCE * max_value:
        raise InputError(
            t"{source_name} is square and symmetric with a zero diagonal, so it looks like a matrix of "
            t"distances, or of a graph's edges, not like points. Pass {Option('metric', 'precomputed')} for "
            t"distances, {Option('affinity', 'precomputed')} for a graph, or "
            t"{Option('metric', 'euclidean')} to treat its rows as points."
        )
