"""Finding columns that repeat another: exactly, in other units (°C and °F), or on another scale (a log)."""

import numpy as np

from covey.preprocessing import exclusion_reasons
from covey.preprocessing.numeric_column import NumericColumn
from covey.runtime import BoolArray, FloatArray
from covey.stats.column_levels import ColumnLevels

_MAX_CORRELATED_COLUMNS = 300  # in a wider table, only exact duplicates are found
_SCREENED_ROW_COUNT = 500
_CORRELATION_THRESHOLD = 0.98
_MIN_DISTINCT_VALUES = 10  # with fewer, two columns can be affine functions of each other by chance
_MIN_MONOTONE_DISTINCT_VALUES = 20  # a short series of two measurements may well be monotone
_MAX_TOLERANCE = 0.02  # as a fraction of a column's range


def find_duplicate_columns(columns: list[NumericColumn], axis_names: set[str]) -> dict[str, str]:
    """Return an exclusion reason for each duplicate column.

    A column in `axis_names` must be an exact duplicate, because points may well lie on a line.
    """
    reasons: dict[str, str] = {}
    for first_index, second_index in _find_candidate_pairs(columns):
        original, candidate = columns[first_index], columns[second_index]
        if first_index >= second_index or original.name in reasons or candidate.name in reasons:
            continue
        is_equal = np.array_equal(original.values, candidate.values, equal_nan=True)
        if is_equal or (candidate.name not in axis_names and _is_affine_copy(original, candidate)):
            reasons[candidate.name] = f"{exclusion_reasons.DUPLICATE_OF} {original.name}"
        elif candidate.name not in axis_names and _is_monotone_function(original, candidate):
            # The logarithm or the rounded column may come first.
            is_derived_name = original.name.casefold().find(candidate.name.casefold()) > 0
            if is_derived_name or 2 * original.n_distinct < candidate.n_distinct:
                original, candidate = candidate, original
            reasons[candidate.name] = f"{exclusion_reasons.FUNCTION_OF} {original.name}"
    return reasons


def _find_candidate_pairs(columns: list[NumericColumn]) -> list[tuple[int, int]]:
    if len(columns) < 2:
        return []
    if len(columns) <= _MAX_CORRELATED_COLUMNS:
        return _find_correlated_pairs(columns)
    first_index_by_hash: dict[int, int] = {}
    return [
        (first_index_by_hash.setdefault(hash(column.values.tobytes()), index), index)
        for index, column in enumerate(columns)
    ]


def _find_correlated_pairs(columns: list[NumericColumn]) -> list[tuple[int, int]]:
    """Screen a sample of rows for pairs whose linear or rank correlation is near ±1 or undefined."""
    step = len(columns[0].values) // _SCREENED_ROW_COUNT + 1
    values = np.array([column.values[::step] for column in columns])
    ranks = np.array([column.compute_ranks(row) for column, row in zip(columns, values, strict=True)])
    is_candidate = _mask_correlated_pairs(values) | _mask_correlated_pairs(ranks)
    return [(first, second) for first, second in np.argwhere(np.triu(is_candidate, 1)).tolist()]


def _mask_correlated_pairs(values: FloatArray) -> BoolArray:
    with np.errstate(all="ignore"):
        means = np.nansum(values, axis=1, keepdims=True) / np.isfinite(values).sum(axis=1, keepdims=True)
        centered = np.nan_to_num(values - means)
        centered /= np.linalg.norm(centered, axis=1, keepdims=True)
        return ~(np.abs(centered @ centered.T) < _CORRELATION_THRESHOLD)


def _is_monotone_function(original: NumericColumn, candidate: NumericColumn) -> bool:
    """Return whether the columns order the rows alike or in reverse, apart from ties due to rounding."""
    if min(original.n_distinct, candidate.n_distinct) < _MIN_MONOTONE_DISTINCT_VALUES:
        return False
    is_present = ~np.isnan(original.values)
    if not np.array_equal(is_present, ~np.isnan(candidate.values)):
        return False
    first, second = original.values[is_present], candidate.values[is_present]
    step = len(first) // _SCREENED_ROW_COUNT + 1
    return any(
        _is_nondecreasing(first[::step], sign * second[::step]) and _is_nondecreasing(first, sign * second)
        for sign in (1, -1)
    )


def _is_nondecreasing(arguments: FloatArray, values: FloatArray) -> bool:
    ordered = values[np.lexsort((values, arguments))]
    return bool((ordered[1:] >= ordered[:-1]).all())


def _is_affine_copy(original: NumericColumn, candidate: NumericColumn) -> bool:
    """Return whether the columns are equal or mirrored after min-max scaling, up to their rounding."""
    if original.n_distinct < _MIN_DISTINCT_VALUES or len(original.sorted_values) != len(
        candidate.sorted_values
    ):
        return False
    with np.errstate(all="ignore"):
        scaled_original = _scale_to_unit_range(original)
        scaled_candidate = _scale_to_unit_range(candidate)
        if not np.array_equal(np.isnan(scaled_original), np.isnan(scaled_candidate)):
            return False
        # The minimum and maximum are rounded too, so the error can be a whole step of each column.
        rounding_error = _compute_relative_step(original) + _compute_relative_step(candidate) + 1e-9
        tolerance = min(_MAX_TOLERANCE, rounding_error)
        return any(
            not (np.abs(scaled_original - oriented) > tolerance).any()
            for oriented in (scaled_candidate, 1 - scaled_candidate)
        )


def _scale_to_unit_range(column: NumericColumn) -> FloatArray:
    return (column.values - column.minimum) / (column.maximum - column.minimum)


def _compute_relative_step(column: NumericColumn) -> float:
    """Return the quantization step as a fraction of the range."""
    return ColumnLevels.from_column(column.sorted_values).step / (column.maximum - column.minimum)
