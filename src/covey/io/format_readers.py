"""Building a `Table` from delimited text, an array or a data frame."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from covey.diagnostics import has_code
from covey.exceptions import InputError
from covey.io.column_names import deduplicate_names, make_default_names
from covey.io.delimited import parse_delimited_text
from covey.io.edge_lines import may_be_irregular_edge_list
from covey.io.edge_text import normalize_edge_text, remove_edge_comments
from covey.io.frames import is_series
from covey.io.grid import rename_columns
from covey.io.layout import detect_layout
from covey.io.pandas_columns import convert_pandas_column
from covey.io.separators import join_unsplit_lines
from covey.io.table import Table
from covey.io.type_inference import infer_columns
from covey.runtime.row_limit import MAX_ROW_COUNT, validate_row_count


def read_delimited_text(
    data: bytes,
    name: str,
    header_line: int | None,
    decimal: str | None,
    decimal_by_separator: Mapping[str, str],
) -> Table:
    if len(data) > MAX_ROW_COUNT:  # a shorter file cannot have too many lines
        validate_row_count(data.count(b"\n") - data.endswith(b"\n"), name)
    try:
        grid, separator = parse_delimited_text(data, name)
        if grid.cells.width == 1 and (lines := join_unsplit_lines(grid.cells)):
            grid, separator = parse_delimited_text(lines, name)
        layout = detect_layout(grid, name, header_line)
    except InputError:
        # An edge list's trailing comments may contain separators.
        if (edge_text := remove_edge_comments(data, header_line)) is None:
            raise
        return read_delimited_text(edge_text.data, name, edge_text.header_line, decimal, decimal_by_separator)
    default_decimal = "," if separator == ";" else "."
    table = build_typed_table(
        layout.extract_cells(grid.cells),
        layout.header,
        name,
        decimal,
        default_decimal,
        decimal_by_separator.get(separator),
    )
    return replace(
        table,
        separator=separator,
        is_delimited=True,
        text=data if may_be_irregular_edge_list(data) else None,
        header_line=header_line,
        notes=(*layout.notes, *table.notes),
    )


def reparse_edge_text(table: Table, requires_endpoint_names: bool) -> Table:
    """Return a text file's table, parsed again if it has an edge list's comments or mixed delimiters."""
    if table.text is None:
        return table
    edge_text = normalize_edge_text(table.text, table.header, table.header_line, requires_endpoint_names)
    if edge_text is None:
        return table
    decimal = "," if table.decimal == "," else None
    reparsed = read_delimited_text(edge_text.data, table.name, edge_text.header_line, decimal, {})
    file_notes = [note for note in table.notes if has_code(note, "encoding_detected", "member_selected")]
    return replace(reparsed, path=table.path, encoding=table.encoding, notes=(*file_notes, *reparsed.notes))


def convert_array(array: Any, name: str) -> Table:
    if array.dtype.names:
        return convert_frame(pl.DataFrame(array), None, name)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise InputError(f"{name} must hold rows of numbers; it has {array.dtype} of shape {array.shape}.")
    rows = array.reshape(len(array), -1).astype(array.dtype.newbyteorder("="), copy=False)
    cells = pl.DataFrame(dict(zip(make_default_names(rows.shape[1]), rows.T, strict=True)))
    return Table(cells.fill_nan(None), cells, name, array=rows)


def convert_frame(frame: Any, decimal: str | None, name: str = "the table") -> Table:
    """Convert a pandas or Polars frame or series."""
    if isinstance(frame, pl.LazyFrame):
        validate_row_count(frame.select(pl.len()).collect().item(), name)
        frame = frame.collect()
    validate_row_count(len(frame), name)
    if is_series(frame):
        frame = frame.to_frame()
    if not isinstance(frame, pl.DataFrame):
        return _convert_pandas_frame(frame, decimal)
    cells = rename_columns(frame, deduplicate_names(frame.columns))
    return replace(build_typed_table(cells, tuple(frame.columns), name, decimal), declares_types=True)


def _convert_pandas_frame(frame: Any, decimal: str | None) -> Table:
    """An index becomes the leading columns, unless it is an unnamed integer index."""
    index = frame.index
    keeps_index = any(name is not None for name in index.names) or index.dtype.kind not in "iu"
    levels = [index.get_level_values(level) for level in range(index.nlevels)] if keeps_index else []
    index_labels = ["index" if level.name is None else str(level.name) for level in levels]
    labels = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    # The index comes last here, so that a name conflict renames it and not the column.
    unique_names = deduplicate_names([*labels, *index_labels])
    column_names, index_names = unique_names[: len(labels)], unique_names[len(labels) :]
    columns = [*levels, *(column for _, column in frame.items())]
    cells = pl.DataFrame(
        list(map(convert_pandas_column, [*index_names, *column_names], columns, strict=True))
    )
    table = build_typed_table(cells, (*index_labels, *labels), "the table", decimal)
    return replace(
        table, declares_types=True, index_columns=tuple(index_names), pandas_frame=frame.copy(deep=False)
    )


def build_typed_table(
    cells: pl.DataFrame,
    header: tuple[str, ...] | None,
    name: str,
    decimal: str | None,
    default_decimal: str = ".",
    fitted_decimal: str | None = None,
    cell_units: Mapping[str, str] | None = None,
) -> Table:
    """Build a `Table` by parsing `cells`. See `infer_columns` for the other parameters."""
    validate_row_count(cells.height, name)
    values, detected_decimal, notes, units = infer_columns(
        cells, default_decimal, decimal, fitted_decimal, cell_units
    )
    values = values.with_columns(
        pl.col(pl.Float32, pl.Float64).fill_nan(None),
        pl.col(pl.Categorical, pl.Enum).cast(pl.String),
        pl.col(pl.Decimal).cast(pl.Float64),
    )
    return Table(
        values, cells, name, header=header, decimal=detected_decimal, notes=tuple(notes), units=units
    )
