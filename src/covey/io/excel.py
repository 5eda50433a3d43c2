"""Reading a workbook with fastexcel. The slower openpyxl is used only for error cells and number formats."""

import datetime
import io
import logging
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import fastexcel
import numpy as np
import polars as pl

from covey.diagnostics import Diagnostic, Hint
from covey.exceptions import InputError
from covey.formatting import format_count, format_list
from covey.io.cell_units import find_cell_units
from covey.io.format_readers import build_typed_table, read_delimited_text
from covey.io.grid import CellGrid
from covey.io.layout import TableLayout, detect_layout
from covey.io.notations import has_durations
from covey.io.number_parsing import sample_non_null_cells
from covey.io.separators import join_unsplit_lines
from covey.io.sheet_metadata import (
    CellIndex,
    SheetMetadata,
    find_hidden_sheets,
    find_uncomputed_formulas,
    read_sheet_metadata,
)
from covey.io.sheet_selection import Sheet, load_data_sheet
from covey.io.table import StyledCell, Table, describe_uncomputed
from covey.runtime import IntArray, make_unknown_name_error

_EPOCH_DATES = ("1899-12-31", "1904-01-01")  # of the 1900 and 1904 date systems


def read_excel(
    data: bytes,
    name: str,
    sheet: str | int | None,
    header_line: int | None,
    decimal: str | None,
) -> Table:
    logging.getLogger("fastexcel.types.dtype").setLevel(logging.ERROR)  # it warns of every empty column
    try:
        workbook = fastexcel.read_excel(data)
        visible_names = _list_visible_sheets(workbook, data)
        selected_sheet = load_data_sheet(
            workbook, _list_candidate_sheets(workbook.sheet_names, sheet, visible_names), visible_names
        )
        sheet_notes = []
        if sheet is None:
            sheet_notes = _describe_sheet_choice(selected_sheet.name, workbook.sheet_names, visible_names)
        if lines := join_unsplit_lines(selected_sheet.grid):
            table = read_delimited_text(lines, name, header_line, decimal, {})
            # The cells came from a workbook, so text that starts with = must not become a formula.
            untyped_columns = tuple(table.raw_cells.columns)
            return replace(
                table, notes=(*sheet_notes, *table.notes), is_delimited=False, mixed_columns=untyped_columns
            )
        grid = _restore_error_cells(data, selected_sheet)
        layout = detect_layout(CellGrid(grid, np.arange(1, grid.height + 1)), name, header_line)
        cells, mixed_columns = _read_typed_cells(workbook, selected_sheet.name, grid, layout)
    except fastexcel.FastExcelError:
        raise InputError(
            f"{name} is not a workbook, or it is damaged or has a password. Save it again as .xlsx."
        ) from None
    first_column = selected_sheet.first_column - 1 + grid.columns.index(layout.columns[0])
    cell_units = find_cell_units(data, selected_sheet.name, cells, layout.row_indices + 1, first_column + 1)
    raw_cells = pl.DataFrame([_restore_times(column) for column in cells])
    table = build_typed_table(
        cells.with_columns(_format_durations(raw_cells)), layout.header, name, decimal, cell_units=cell_units
    )
    styled_rows = partial(_iter_styled_rows, data, selected_sheet._replace(grid=grid.clear()), layout)
    table_column_by_sheet_column = {first_column + index: index for index in range(cells.width)}
    header_row = _find_header_row(grid, layout)
    table = replace(
        table,
        raw_cells=raw_cells,
        notes=(*sheet_notes, *layout.notes, *table.notes),
        load_styled_rows=styled_rows,
        sheet_metadata=partial(
            _read_table_metadata,
            data,
            selected_sheet.name,
            header_row,
            layout.row_indices,
            table_column_by_sheet_column,
        ),
        mixed_columns=mixed_columns,
    )
    return _mark_uncomputed(
        table,
        find_uncomputed_formulas(data, selected_sheet.name),
        layout.row_indices,
        table_column_by_sheet_column,
    )


def _find_header_row(grid: pl.DataFrame, layout: TableLayout) -> int | None:
    if layout.header is None or not len(layout.row_indices):
        return None
    preceding_rows = grid[: int(layout.row_indices[0])][layout.columns].fill_null("").rows()
    return next(
        (row for row in reversed(range(len(preceding_rows))) if preceding_rows[row] == layout.header), None
    )


def _read_table_metadata(
    data: bytes, sheet_name: str, header_row: int | None, rows: IntArray, columns: dict[int, int]
) -> SheetMetadata:
    """Read the metadata of the table's cells. `columns` maps sheet column indices to table indices."""
    output_rows = {row: index for index, row in enumerate(rows.tolist(), start=1)}
    if header_row is not None:
        output_rows[header_row] = 0
    metadata = read_sheet_metadata(data, sheet_name, max(output_rows, default=0) + 1, max(columns) + 1)
    return metadata.select_cells(output_rows, columns)


def _mark_uncomputed(
    table: Table, formulas: dict[CellIndex, str], rows: IntArray, columns: dict[int, int]
) -> Table:
    """Make each formula without a stored value a missing value, and put its text in `raw_cells`."""
    table_rows = {row: index for index, row in enumerate(rows.tolist())} if formulas else {}
    formulas_by_column = defaultdict[int, dict[int, str]](dict)
    for (row, column), formula in formulas.items():
        if row in table_rows and column in columns:
            formulas_by_column[columns[column]][table_rows[row]] = formula
    if not formulas_by_column:
        return table
    cells, values = table.raw_cells.get_columns(), table.values.get_columns()
    for column, texts in formulas_by_column.items():
        cells[column] = cells[column].cast(pl.String).scatter(list(texts), list(texts.values()))
        values[column] = values[column].clone().scatter(list(texts), None)
    names = tuple(cells[column].name for column in sorted(formulas_by_column))
    return replace(
        table,
        raw_cells=pl.DataFrame(cells),
        values=pl.DataFrame(values),
        notes=(*table.notes, Diagnostic("uncomputed_formulas", describe_uncomputed(names), columns=names)),
        uncomputed_columns=names,
    )


def _restore_times(column: pl.Series) -> pl.Series:
    """Fastexcel reads a time of day as a datetime on day 0 of the workbook's date system."""
    if column.dtype == pl.String:
        return column.str.replace(rf"^(?:{'|'.join(_EPOCH_DATES)}) (\d\d:\d\d:\d\d(?:\.\d+)?)$", "$1")
    if column.dtype in (pl.Date, pl.Datetime):
        days = column.drop_nulls().cast(pl.Date).unique().cast(pl.String)
        if len(days) == 1 and days[0] in _EPOCH_DATES:
            return column.cast(pl.Datetime).dt.time()
    return column


def _format_durations(cells: pl.DataFrame) -> list[pl.Series]:
    """Return the columns of times that are durations as text, so that they are parsed as in a CSV file."""
    texts = [column.dt.to_string("%H:%M:%S%.f") for column in cells if column.dtype == pl.Time]
    return [text for text in texts if has_durations(sample_non_null_cells(text))]


def _list_visible_sheets(workbook: Any, data: bytes) -> list[str]:
    """Fastexcel gives a sheet's visibility only after parsing the whole sheet."""
    if (hidden := find_hidden_sheets(data)) is not None:
        return [name for name in workbook.sheet_names if name not in hidden]
    return [name for name in workbook.sheet_names if workbook.load_sheet(name, n_rows=0).visible == "visible"]


def _describe_sheet_choice(
    selected_sheet: str, names: list[str], visible_names: list[str]
) -> list[Diagnostic]:
    """Hidden sheets are counted and not named, because notes go into reports and saved results."""
    other_sheets = [name for name in visible_names if name != selected_sheet]
    hidden_count = len(names) - 1 - len(other_sheets)
    if hidden_count:
        other_sheets.append(format_count(hidden_count, "hidden sheet"))
    description = f"the sheet {selected_sheet}" if selected_sheet in visible_names else "a hidden sheet"
    if not other_sheets:
        return []
    return [
        Diagnostic("sheet_selected", t"Read {description}, not {format_list(other_sheets)}{Hint('sheet')}.")
    ]


def _list_candidate_sheets(
    names: list[str], requested: str | int | None, visible_names: list[str]
) -> list[str]:
    """Return every sheet name, or the one that `requested` identifies by name or by number from 1."""
    if requested is None:
        return names
    by_name = [name for name in names if name.casefold() == str(requested).casefold()]
    by_number = [name for number, name in enumerate(names, start=1) if str(number) == str(requested)]
    if not by_name + by_number:
        raise make_unknown_name_error("sheet", requested, visible_names)
    return (by_name + by_number)[:1]


def _iter_openpyxl_rows(data: bytes, sheet: Sheet, height: int) -> Any:
    """Iterate over `height` rows of openpyxl cells. Returns None for .xls, and for unsupported styles."""
    import openpyxl

    warnings.filterwarnings("ignore", r"Cell \w+ is marked as a date", module="openpyxl")  # as rows are read
    try:
        with warnings.catch_warnings(action="ignore"):  # about unsupported workbook parts
            workbook = openpyxl.load_workbook(
                io.BytesIO(data), read_only=True, data_only=True, keep_links=False
            )
    except Exception:  # openpyxl has no exception type of its own
        return None
    return workbook[sheet.name].iter_rows(
        1, height, sheet.first_column, sheet.first_column + sheet.grid.width - 1
    )


def _restore_error_cells(data: bytes, sheet: Sheet) -> pl.DataFrame:
    """Return the grid with cells such as #DIV/0!, which fastexcel leaves empty."""
    grid = sheet.grid
    if not any(grid.null_count().row(0)) or not zipfile.is_zipfile(io.BytesIO(data)):
        return grid
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = (part for part in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", part))
        if not any(b' t="e"' in archive.read(part) for part in parts):
            return grid
    rows = _iter_openpyxl_rows(data, sheet, grid.height) or ()
    errors = [[cell.value if cell.data_type == "e" else None for cell in row] for row in rows]
    errors += [[None] * grid.width] * (grid.height - len(errors))
    error_cells = pl.DataFrame(errors, schema=grid.schema, orient="row")
    return pl.DataFrame([text.fill_null(error) for text, error in zip(grid, error_cells, strict=True)])


def _iter_styled_rows(data: bytes, sheet: Sheet, layout: TableLayout) -> Iterator[list[StyledCell]] | None:
    """Yield each row's stored values and number formats. Built-in formats keep their locale-aware IDs."""
    from openpyxl.styles.numbers import BUILTIN_FORMATS_REVERSE
    from openpyxl.utils.datetime import to_excel

    def to_stored_value(value: Any) -> Any:
        """XlsxWriter would drop the day from a time such as 36:00, which is read as 1 January 1900."""
        return to_excel(value) if isinstance(value, datetime.datetime) else value

    @cache
    def get_number_format(number_format: str | None) -> str | int | None:
        if not number_format:
            return number_format
        return BUILTIN_FORMATS_REVERSE.get(number_format, number_format) or None  # 0 is the General format

    row_indices = set(layout.row_indices.tolist())
    first_column = sheet.grid.columns.index(layout.columns[0])
    if not row_indices or (rows := _iter_openpyxl_rows(data, sheet, max(row_indices) + 1)) is None:
        return None
    table_rows = (
        row[first_column : first_column + len(layout.columns)]
        for index, row in enumerate(rows)
        if index in row_indices
    )
    return (
        [(to_stored_value(cell.value), get_number_format(cell.number_format)) for cell in row]
        for row in table_rows
    )


def _read_typed_cells(
    workbook: Any, sheet: str, grid: pl.DataFrame, layout: TableLayout
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Return the table's cells, typed where a whole column has one type, and `Table.mixed_columns`.

    As text, numbers keep only nine decimals.
    """
    text = layout.extract_cells(grid)
    if not len(layout.row_indices):
        return text, ()
    first_row = int(layout.row_indices[0])
    row_count = int(layout.row_indices[-1]) - first_row + 1
    range_options = {
        "header_row": None,
        "skip_rows": first_row,
        "n_rows": row_count,
        "schema_sample_rows": None,
    }
    load_range = partial(workbook.load_sheet, sheet, **range_options)
    row_offsets = layout.row_indices - first_row
    typed = _load_typed_frame(load_range, {})[row_offsets]

    @cache
    def load_floats() -> Any:
        return load_range(dtypes="float").to_polars()[row_offsets]

    columns, mixed_columns = [], []
    for grid_name, cells in zip(layout.columns, text, strict=True):
        column = typed[grid_name].alias(cells.name)
        if column.dtype != pl.String and column.null_count() == cells.null_count():
            columns.append(_cast_to_narrow_type(column))
            continue
        if column.dtype.is_numeric():
            mixed_columns.append(cells.name)
        may_be_rounded = cells.str.contains(r"^-?(0|[0-9]+\.[0-9]+)$")
        if may_be_rounded.any():
            floats = load_floats()[grid_name]
            is_rounded = (may_be_rounded & (cells.cast(pl.Float64, strict=False) != floats)).fill_null(False)
            cells = cells.zip_with(~is_rounded, floats.cast(pl.String))
        columns.append(cells)
    return pl.DataFrame(columns), tuple(mixed_columns)


def _load_typed_frame(load: Callable[..., Any], string_dtypes: dict[str, str]) -> Any:
    """Load a sheet, retrying as strings the columns whose mixed types fastexcel rejects."""
    try:
        return load(dtypes=string_dtypes or None).to_polars()
    except fastexcel.UnsupportedColumnTypeCombinationError as error:
        mixed_names = set(re.findall(r"__UNNAMED__\d+", str(error))) - set(string_dtypes)
        if not mixed_names:
            raise
        return _load_typed_frame(load, string_dtypes | dict.fromkeys(mixed_names, "string"))


def _cast_to_narrow_type(column: pl.Series) -> pl.Series:
    """Cast floats to integers and datetimes to dates where that is lossless. Excel has neither type."""
    narrow_dtype = {pl.Float64: pl.Int64, pl.Datetime: pl.Date}.get(column.dtype.base_type())
    if narrow_dtype is None:
        return column
    narrowed = column.cast(narrow_dtype, strict=False)
    return narrowed if narrowed.cast(column.dtype).equals(column) else column
