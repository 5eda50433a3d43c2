"""Masking outliers, so that they affect neither a column's classification nor its scaling.

Only the statistics ignore them. The rows themselves are still clustered.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.preprocessing.numeric_column import NumericColumn
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.outliers import MIN_GROUP_SIZE, find_isolated_outliers

_MAX_ROWS = 20_000  # in a longer table, a few values within the fences have a negligible effect on a scale
_MAX_CELLS = 2_000_000


def compute_outlier_fences(sorted_values: FloatArray) -> tuple[float, float]:
    """Return the outlier limits: the 2%-trimmed range, extended by three times its width on each side."""
    trim_count = max(len(sorted_values) // 50, min(len(sorted_values) // 20, 2))
    low, high = sorted_values[trim_count], sorted_values[-1 - trim_count]
    return low - 3 * (high - low), high + 3 * (high - low)


def mask_outlier_rows(columns: Sequence[NumericColumn]) -> list[NumericColumn]:
    """Return the columns with missing values in the rows that are multivariate outliers."""
    row_count = len(columns[0].values)
    if row_count > _MAX_ROWS or row_count * len(columns) > _MAX_CELLS:
        return list(columns)
    values = np.column_stack([column.values for column in columns])
    values = np.where(np.isnan(values), [column.get_quantile(0.5) for column in columns], values)
    first_indices, inverse = find_unique_rows(values)  # sorted, so that row order has no effect
    is_outlier = find_isolated_outliers(values[first_indices], np.bincount(inverse).astype(np.float64))
    return [_mask_rows(column, is_outlier[inverse]) for column in columns]


def mask_univariate_outlier_rows(columns: Sequence[NumericColumn | None]) -> list[NumericColumn | None]:
    """Return the columns with missing values in the rows where any column has a univariate outlier.

    An outlier is a value beyond the fences, or a rare fractional value in a column of integers. Nothing is
    masked if over 10% of the rows have one. Unlike `mask_outlier_rows`, this accepts columns that are not
    measurements, such as years and IDs.
    """
    row_indices: set[int] = set()
    for column in columns:
        if column is not None and len(column.sorted_values) and column.is_finite:
            row_indices.update(_find_extreme_cells(column).tolist(), _find_fractional_cells(column).tolist())
    row_count = max((len(column.values) for column in columns if column is not None), default=0)
    if not 0 < len(row_indices) <= row_count // 10:
        return list(columns)
    is_outlier = np.zeros(row_count, dtype=bool)
    is_outlier[list(row_indices)] = True
    return [None if column is None else _mask_rows(column, is_outlier) for column in columns]


def _find_extreme_cells(column: NumericColumn) -> IntArray:
    """The row indices of the values beyond the fences, if they are too few to be a cluster."""
    low, high = compute_outlier_fences(column.sorted_values)
    start = np.searchsorted(column.sorted_values, low)
    stop = np.searchsorted(column.sorted_values, high, side="right")
    outlier_count = len(column.sorted_values) - (stop - start)
    if low < high and 0 < outlier_count < MIN_GROUP_SIZE:
        return np.flatnonzero((column.values < low) | (column.values > high))
    return np.empty(0, dtype=np.int64)


def _find_fractional_cells(column: NumericColumn) -> IntArray:
    """The row indices of the few fractional values in a column of integers, such as a counter."""
    max_count = min(MIN_GROUP_SIZE - 1, len(column.sorted_values) // 50)
    if not column.is_integer and np.count_nonzero(column.sorted_values[:64] % 1) <= max_count:
        indices = np.flatnonzero(column.values > np.floor(column.values))
        if len(indices) <= max_count:
            return indices
    return np.empty(0, dtype=np.int64)


def _mask_rows(column: NumericColumn, is_outlier: BoolArray) -> NumericColumn:
    """Replace the outlier rows by NaN, unless that would leave the column constant and so without a scale."""
    if not is_outlier.any():
        return column
    removed = np.sort(column.values[is_outlier & ~np.isnan(column.values)])
    # Deleting from the sorted values avoids sorting again. Equal values need consecutive indices.
    tie_offsets = np.arange(len(removed)) - np.searchsorted(removed, removed)
    sorted_values = np.delete(
        column.sorted_values, np.searchsorted(column.sorted_values, removed) + tie_offsets
    )
    if not len(sorted_values) or sorted_values[0] == sorted_values[-1]:
        return column
    return replace(column, values=np.where(is_outlier, np.nan, column.values), sorted_values=sorted_values)
