"""The input's columns for cluster profiles: in their original units, whether or not they were features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.exceptions import InputError
from covey.io.table import Table
from covey.preprocessing import exclusion_reasons
from covey.preprocessing.column_roles import classify_columns
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.preprocessor import Preprocessor
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import is_sparse

if TYPE_CHECKING:
    import polars as pl

_MAX_CATEGORIES = 1000
_MAX_NAMED_ROWS = 5000


@dataclass(frozen=True)
class ProfileColumn:
    name: str
    values: FloatArray  # for each row, with NaN for missing values
    categories: tuple[str, ...] = ()  # if not empty, the values are indices into this
    is_date: bool = False  # the values are days since 1970
    is_ordinal: bool = False  # the values are the ranks of text levels


def iter_matrix_columns(matrix: Any, column_indices: IntArray) -> Iterator[ProfileColumn]:
    """Yield the columns at `column_indices` of a dense or sparse matrix."""
    sparse_columns = matrix[:, column_indices].tocsc() if is_sparse(matrix) else None
    for index, column in enumerate(column_indices):
        values = matrix[:, column] if sparse_columns is None else sparse_columns[:, [index]].toarray()[:, 0]
        yield ProfileColumn(f"x{column + 1}", np.asarray(values, dtype=np.float64))


def iter_table_columns(table: Table, preprocessor: Preprocessor) -> Iterator[ProfileColumn]:
    """Yield each column that can describe a cluster. The elements of an embedding cannot."""
    encoder = preprocessor.encoder
    sentinel_by_name = dict(zip(encoder.numeric_columns, encoder.sentinels, strict=True))
    for series in table.values.drop(encoder.find_vector_columns(table)):
        name = series.name
        is_boolean = max(encoder.ordinal_levels.get(name, {}).values(), default=0) == 1
        if name in encoder.categories or is_boolean:
            yield from _iter_categorical_column(series)
        elif name in preprocessor.excluded_columns:
            yield from _iter_excluded_column(table, series, preprocessor.excluded_columns[name])
        else:
            values = _read_column_values(table, name, preprocessor)
            values = np.where(values == sentinel_by_name.get(name, np.nan), np.nan, values)
            is_ordinal = name in encoder.ordinal_levels and not series.dtype.is_numeric()
            is_date = name not in encoder.ordinal_levels and is_date_series(series)
            column = ProfileColumn(name, values, is_date=is_date, is_ordinal=is_ordinal)
            yield _convert_binary_column(column) if series.dtype.is_numeric() else column


def _convert_binary_column(column: ProfileColumn) -> ProfileColumn:
    """Make a column of two consecutive integers, such as 0 and 1, categorical. Others are unchanged."""
    low, high = np.fmin.reduce(column.values), np.fmax.reduce(column.values)
    if high - low != 1 or low % 1 or ((column.values > low) & (column.values < high)).any():
        return column
    return ProfileColumn(column.name, column.values - low, (f"{low:z.0f}", f"{high:z.0f}"))


def _read_column_values(table: Table, name: str, preprocessor: Preprocessor) -> FloatArray:
    """Return a used column in its original unit, or as ranks if it is ordinal."""
    from covey.preprocessing.categorical import encode_ordinal

    levels = preprocessor.encoder.ordinal_levels.get(name)
    return encode_ordinal(table.values[name], levels) if levels else table.get_float_column(name)


def find_row_names(table: Table, preprocessor: Preprocessor) -> list[str] | None:
    """In a small table, return the first excluded column with a unique, short name for each row."""
    import polars as pl

    if len(table) > _MAX_NAMED_ROWS:
        return None
    for series in table.values.select(pl.col(pl.String)):
        is_unique_label = (
            series.name in preprocessor.excluded_columns and series.drop_nulls().n_unique() == len(series)
        )
        if is_unique_label and series.str.contains(r"^\D{1,40}$").sum() > 0.7 * len(series):
            return series.to_list()
    return None


def find_text_column(table: Table, preprocessor: Preprocessor) -> pl.Series | None:
    """Return the excluded column with the longest texts, the likely source of the table's embeddings."""
    import polars as pl

    text_columns = [
        series for series in table.values.select(pl.col(pl.String)) if series.name not in table.vector_columns
    ]
    excluded_columns = [series for series in text_columns if series.name in preprocessor.excluded_columns]
    return max(excluded_columns, key=lambda series: series.head(1000).str.len_chars().sum(), default=None)


def _iter_excluded_column(table: Table, series: pl.Series, reason: str) -> Iterator[ProfileColumn]:
    """Yield an excluded column as dates, numbers or categories, or nothing if it is uninformative."""
    if reason in exclusion_reasons.UNINFORMATIVE_REASONS or series.null_count() > len(series) / 2:
        return
    if is_date_series(series):
        try:
            yield ProfileColumn(series.name, table.get_float_column(series.name), is_date=True)
        except InputError:  # the order of day and month is ambiguous
            return
    elif series.dtype.is_numeric():
        column = NumericColumn.from_values(
            series.name, table.get_float_column(series.name)
        ).detect_and_mask_sentinel()
        numeric_reason = reason
        if reason not in (*exclusion_reasons.CATEGORICAL_REASONS, exclusion_reasons.CATEGORICAL):
            numeric_reason = classify_columns(table, [column])[column.name].exclusion_reason or reason
        if numeric_reason in (*exclusion_reasons.CATEGORICAL_REASONS, exclusion_reasons.CATEGORICAL):
            yield from _iter_categorical_column(series)
        elif numeric_reason not in (*exclusion_reasons.UNINFORMATIVE_REASONS, exclusion_reasons.DATE):
            yield ProfileColumn(series.name, np.where(np.isfinite(column.values), column.values, np.nan))
    elif not (series.dtype.is_nested() or series.dtype.is_temporal() or series.dtype.is_object()):
        yield from _iter_categorical_column(series)


def is_date_series(series: pl.Series) -> bool:
    import polars as pl

    from covey.io.number_parsing import is_date_column

    return series.dtype in (pl.Date, pl.Datetime) or (series.dtype == pl.String and is_date_column(series))


def _iter_categorical_column(series: pl.Series) -> Iterator[ProfileColumn]:
    """Yield the column if it has a few repeated levels. Letter case and outer spaces are ignored."""
    import polars as pl

    if series.dtype == pl.Binary or series.head(4 * _MAX_CATEGORIES).n_unique() > _MAX_CATEGORIES:
        return
    values = series.drop_nulls().unique().sort()
    suffix = ".0" if series.dtype.is_float() else ""
    raw_values = [str(value).strip().removesuffix(suffix) for value in values]
    code_by_level: dict[str, int] = {}
    codes = [
        code_by_level.setdefault(raw_value.casefold(), index) for index, raw_value in enumerate(raw_values)
    ]
    if 1 < len(code_by_level) < series.count():
        encoded = series.replace_strict(values, codes, default=None, return_dtype=pl.Float64)
        yield ProfileColumn(series.name, encoded.to_numpy(), tuple(raw_values))
