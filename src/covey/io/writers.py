"""Writing the input's rows with added columns, as a frame or a file. The input's cells are unchanged."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.exceptions import InputError
from covey.io.column_names import make_unique_name
from covey.io.readers import is_table_source, read_table
from covey.io.table import Table
from covey.runtime import check_not_input, check_writable, write_atomically

if TYPE_CHECKING:
    import polars as pl

OUTPUT_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
MAX_EXCEL_ROWS = 1_048_575
MAX_EXCEL_COLUMNS = 16_384
_ADDED_COLUMN_COUNT = 2  # cluster and confidence


def validate_output_path(path: str | os.PathLike[str], source: Any = None) -> None:
    """Raise `InputError`, before any long computation, if `write_labeled_table` would reject `path`.

    source: the input, as a path, a `Table` or an array.
    """
    path = Path(path)
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"Cannot write {path}: its name must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    check_writable(path)
    input_path = source.path if isinstance(source, Table) else source
    if isinstance(input_path, str | os.PathLike):
        check_not_input(path, Path(input_path))
    shape = source.raw_cells.shape if isinstance(source, Table) else getattr(source, "shape", ())
    if path.suffix.lower() == ".xlsx" and shape and not hasattr(source, "tocsr"):
        column_count = shape[1] if len(shape) > 1 else 1
        _validate_excel_size(path, shape[0], column_count + _ADDED_COLUMN_COUNT)


def _validate_excel_size(path: Path, n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_EXCEL_ROWS or n_columns > MAX_EXCEL_COLUMNS:
        raise InputError(
            f"Cannot write {path}: Excel holds {MAX_EXCEL_ROWS:,} rows of {MAX_EXCEL_COLUMNS:,} columns, "
            f"and this table has {n_rows:,} of {n_columns:,}. Write a .csv or .parquet file."
        )


def build_labeled_frame(data: Any, added: Mapping[str, Any]) -> Any:
    """Return the input with `added` as last columns: a pandas frame if it was one, else a Polars frame."""
    table = _to_table(data)
    added_columns = _build_added_columns(table, added)
    if table.pandas_frame is None:
        import polars as pl

        from covey.io.original_columns import get_original_columns

        return pl.DataFrame(get_original_columns(table) | added_columns.to_dict())
    frame = table.pandas_frame.copy()
    for name, values in zip(added_columns.columns, added.values(), strict=True):
        frame[name] = np.asarray(values)
    return frame


def write_labeled_table(data: Any, added: Mapping[str, Any], path: str | os.PathLike[str]) -> list[str]:
    """Write every input row and column, then `added`. Returns the names that the added columns got.

    data: a `Table` or an array. For a sparse matrix or None, only `added` is written.
    An existing file is replaced, unless it is the input.
    """
    from covey.io import format_writers

    path = Path(path)
    table = _to_table(data)
    validate_output_path(path, table)
    added_columns = _build_added_columns(table, added)
    suffix = path.suffix.lower()
    if suffix == ".xlsx":
        _validate_excel_size(path, added_columns.height, table.raw_cells.width + added_columns.width)
        from covey.io.excel_writer import write_workbook as write
    else:
        write = format_writers.write_parquet if suffix == ".parquet" else format_writers.write_delimited_text
    with write_atomically(path) as temporary_path:
        write(table, added_columns, temporary_path)
    return added_columns.columns


def encode_labeled_csv(data: Any, added: Mapping[str, Any]) -> tuple[list[str], bytes]:
    """Like `write_labeled_table`, to CSV in memory. Returns the added columns' names and the bytes."""
    from covey.io.format_writers import write_delimited

    table = _to_table(data)
    buffer = io.BytesIO()
    added_columns = _build_added_columns(table, added)
    write_delimited(table, added_columns, buffer)
    return added_columns.columns, buffer.getvalue()


def _to_table(data: Any) -> Table:
    import polars as pl

    from covey.io.format_readers import convert_array

    if data is None or hasattr(data, "tocsr"):
        return Table(pl.DataFrame(), pl.DataFrame())
    return read_table(data) if is_table_source(data) else convert_array(np.asarray(data), "the array")


def _build_added_columns(table: Table, added: Mapping[str, Any]) -> pl.DataFrame:
    import polars as pl

    columns: dict[str, pl.Series] = {}
    for name, values in added.items():
        if table.raw_cells.width and len(values) != len(table):
            raise InputError(f"{table.name} has {len(table):,} rows, but {name} has {len(values):,}.")
        unique_name = make_unique_name(name, [*table.raw_cells.columns, *(table.header or ()), *columns])
        columns[unique_name] = pl.Series(np.asarray(values))
    return pl.DataFrame(columns).fill_nan(None)
