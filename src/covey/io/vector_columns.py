"""Vector columns, which hold a list of floats such as an embedding in each cell."""

from typing import Any

import numpy as np
import polars as pl

_MIN_VECTOR_LENGTH = 16  # a shorter list is more likely a few separate measurements
_VECTOR_PREFIX_PATTERN = r"^\[\s*-?[0-9]+\.[0-9]"


def to_vector_column(column: pl.Series) -> pl.Series | None:
    """Convert equal-length lists of floats, or text such as "[0.1, 0.2, ...]". Otherwise return None."""
    if column.dtype == pl.String and column.head(100).str.contains(_VECTOR_PREFIX_PATTERN).any():
        try:
            column = column.str.extract_all(r"[^\[\],\s]+").cast(pl.List(pl.Float64))
        except pl.exceptions.InvalidOperationError:
            return None
    if not isinstance(column.dtype, pl.List | pl.Array) or not column.dtype.inner.is_float():
        return None
    if isinstance(column.dtype, pl.List):
        lengths = column.list.len()
        is_filled = (lengths > 0).fill_null(False)
        distinct_lengths = lengths.filter(is_filled).unique()
        if len(distinct_lengths) != 1:
            return None
        column = _scatter_rows(column.filter(is_filled).list.to_array(distinct_lengths[0]), is_filled)
    return column if column.dtype.size >= _MIN_VECTOR_LENGTH else None  # type: ignore[attr-defined]


def convert_vector_objects(name: str, cells: list[Any]) -> pl.Series | None:
    """Convert a pandas column of arrays or lists, in which None is a missing value."""
    rows = [cell for cell in cells if cell is not None]
    try:
        if not rows or np.ndim(rows[0]) != 1:
            return None
        stacked = np.array(rows)
    except ValueError:  # the lengths differ
        return None
    if stacked.dtype.kind != "f":
        return None
    is_filled = pl.Series([cell is not None for cell in cells])
    return to_vector_column(_scatter_rows(pl.Series(name, stacked), is_filled))


def _scatter_rows(vectors: pl.Series, is_filled: pl.Series) -> pl.Series:
    """Return a series with `vectors` in the rows where `is_filled` is true, and nulls elsewhere."""
    return vectors.gather(pl.select(pl.when(is_filled).then(is_filled.cum_sum() - 1)).to_series())
