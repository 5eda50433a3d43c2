"""Writing a table and its added columns as an .xlsx workbook."""

import datetime
import math
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.url import Url, UrlTypes

from covey.exceptions import InputError
from covey.io.original_columns import (
    FLOAT_DIGITS,
    get_original_columns,
    parse_number_literals,
    stringify_unsupported,
)
from covey.io.sheet_metadata import Hyperlink, SheetMetadata
from covey.io.table import StyledCell, Table
from covey.runtime import report_progress, temporary_directory

_MAX_TEXT_LENGTH = 32_767
_UNIX_EPOCH_SERIAL = 25_569  # Excel's serial number of 1970-01-01
_MILLISECONDS_PER_DAY = 86_400_000
_MIN_YEAR = 1900
_COLUMN_WIDTH = 12
_DATETIME_COLUMN_WIDTH = 19  # a narrower column shows ###
_PROGRESS_INTERVAL = 1000  # rows
_TIME_FORMATS = {
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.date: "yyyy-mm-dd",
    datetime.time: "hh:mm:ss",
}


class _ExactFloat(float):
    """XlsxWriter formats numbers with 16 significant digits, and a float64 can need 17."""

    def __format__(self, specification: str) -> str:
        return repr(self).removesuffix(".0").upper()


class _VerbatimUrl(Url):  # type: ignore[misc]
    """A link target as stored. `Url` rejects schemes such as tel: and rewrites relative paths."""

    def _parse_url(self) -> None:
        self._link_type = UrlTypes.URL

    def _escape_strings(self) -> None:
        pass


def write_workbook(table: Table, added_columns: pl.DataFrame, path: Path) -> None:
    """Text is always written as text, so that a cell such as =1+1 never becomes a formula."""
    header = [(name, None) for name in (*(table.header or table.raw_cells.columns), *added_columns.columns)]
    metadata = table.sheet_metadata() if table.sheet_metadata else SheetMetadata()
    with (
        temporary_directory(path.parent) as spool_directory,  # XlsxWriter spools the rows to files
        path.open("wb") as file,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": spool_directory}) as workbook,
    ):
        sheet = workbook.add_worksheet()
        sheet.freeze_panes(1, 0)
        get_format = cache(lambda style: workbook.add_format({"num_format": style}) if style else None)
        for column, dtype in enumerate(table.raw_cells.dtypes + added_columns.dtypes):
            width = _DATETIME_COLUMN_WIDTH if dtype == pl.Datetime else _COLUMN_WIDTH
            sheet.set_column(column, column, width, None, {"hidden": column in metadata.hidden_columns})
        for row, cells in enumerate(chain([header], _iter_rows(table, added_columns))):
            if (row + 1) % _PROGRESS_INTERVAL == 0:
                report_progress("Writing the workbook", row, added_columns.height)
            if row in metadata.hidden_rows:
                sheet.set_row(row, None, None, {"hidden": True})
            for column, (value, style) in enumerate(cells):
                cell_format = get_format(style)
                if metadata.hyperlinks and (link := metadata.hyperlinks.get((row, column))):
                    cell_format = cell_format or workbook.get_default_url_format()
                    sheet.write_url(row, column, _create_url(link))  # its text is overwritten next
                    sheet.write_blank(row, column, None, cell_format)
                if type(value) is float:
                    sheet.write_number(row, column, _ExactFloat(value), cell_format)
                elif type(value) is str:
                    sheet.write_string(row, column, value, cell_format)
                elif value is not None:
                    sheet.write(row, column, value, cell_format)


def _create_url(link: Hyperlink) -> Url:
    url = _VerbatimUrl(link.target) if link.target else Url(f"internal:{link.location}")
    url._anchor = link.location  # noqa: SLF001  # XlsxWriter has no public setter
    if link.tooltip:
        url.tip = link.tooltip
    return url


def _iter_rows(table: Table, added_columns: pl.DataFrame) -> Iterator[Iterable[StyledCell]]:
    converted_added = [_convert_column(column) for column in added_columns]
    stored_rows = table.load_styled_rows() if table.load_styled_rows else None
    if stored_rows is not None:
        serials = pl.col(pl.Date, pl.Datetime).dt.epoch("ms") / _MILLISECONDS_PER_DAY + _UNIX_EPOCH_SERIAL
        rows = zip(
            stored_rows, table.raw_cells.with_columns(serials).iter_rows(), *converted_added, strict=True
        )
        return (
            [*map(_select_stored_cell, styled, cells, strict=True), *added_cells]
            for styled, cells, *added_cells in rows
        )
    if table.is_delimited:
        columns = list(map(_convert_delimited_column, table.raw_cells, table.values, repeat(table.decimal)))
    else:
        columns = list(map(_convert_column, get_original_columns(table).values()))
    return zip(*columns, *converted_added, strict=True)


def _select_stored_cell(styled: StyledCell, cell: Any) -> StyledCell:
    """Text comes from the table: openpyxl leaves escapes in it, and makes an error of a date past 9999."""
    is_formula_text = isinstance(cell, str) and cell.startswith("=")
    return (cell, styled[1]) if isinstance(styled[0], str) or is_formula_text else styled


def _convert_column(cells: pl.Series) -> Iterator[StyledCell]:
    """Yield each cell in the matching Excel type, or as text where that type cannot hold the value."""
    cells = stringify_unsupported(cells)
    if isinstance(cells.dtype, pl.Decimal):
        text = cells.cast(pl.String)
        digit_counts = text.str.replace(".", "", literal=True).str.strip_chars("-0").str.len_bytes()
        if (digit_counts > FLOAT_DIGITS).any():
            return zip(text, repeat(None))
        return zip(text.cast(pl.Float64), repeat(f"0.{'0' * cells.dtype.scale}".rstrip(".")))
    if cells.dtype in (pl.Datetime, pl.Time):
        has_time_zone = getattr(cells.dtype, "time_zone", None) is not None
        if has_time_zone or (cells.dt.nanosecond() % 1_000_000 > 0).any():  # Excel resolves milliseconds
            return zip(cells.dt.to_string("iso:strict"), repeat(None))
    if cells.dtype == pl.String and (cells.str.len_chars() > _MAX_TEXT_LENGTH).any():
        raise InputError(f"A cell of {cells.name} is too long for Excel. Write a .csv or .parquet file.")
    if cells.dtype == pl.String or (cells.dtype.is_float() and cells.is_finite().all()):
        return zip(cells, repeat(None))
    return map(_convert_value, cells)


def _convert_value(value: Any) -> StyledCell:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value), None
    is_too_long = isinstance(value, int) and abs(value) >= 10**FLOAT_DIGITS
    if is_too_long or (isinstance(value, datetime.date) and value.year < _MIN_YEAR):
        return str(value), None
    return value, _TIME_FORMATS.get(type(value))


def _convert_delimited_column(cells: pl.Series, values: pl.Series, decimal: str) -> Iterator[StyledCell]:
    """Yield number literals as numbers, formatted as typed (1.10, 1,234), and the words among them as text.

    If any number has a sign, a unit or a bound, the whole column is text: a sum would skip those cells.
    """
    text_cells = _convert_column(cells)
    if cells.dtype != pl.String or not values.dtype.is_numeric():
        return text_cells
    text = cells.str.strip_chars().set(values.is_null(), None)
    group_separator = "," if decimal == "." else "."
    grouped_pattern = (
        rf"^-?[1-9][0-9]{{0,2}}({re.escape(group_separator)}[0-9]{{3}})+({re.escape(decimal)}[0-9]+)?$"
    )
    is_grouped = text.str.contains(grouped_pattern).fill_null(False)
    text = text.str.replace_all(group_separator, "", literal=True).zip_with(is_grouped, text)
    numbers = parse_number_literals(text)
    if numbers is None or (numbers != values).any():
        return text_cells
    is_exact_number = numbers.is_finite()
    if not numbers.dtype.is_float():
        is_exact_number &= numbers.abs() < 10**FLOAT_DIGITS
    rows = zip(is_exact_number, numbers, _build_number_formats(text, is_grouped), text_cells, strict=True)
    return ((number, style) if is_exact else cell for is_exact, number, style, cell in rows)


def _build_number_formats(text: pl.Series, is_grouped: pl.Series) -> pl.Series:
    """Return the formats that preserve trailing zeros and digit grouping, with null for General."""
    decimal_zeros = text.str.extract(r"[.,]([0-9]+)$").str.replace_all("[1-9]", "0")
    has_trailing_zero = text.str.ends_with("0").fill_null(False)
    padded_formats = ("0." + decimal_zeros).set(~has_trailing_zero, None)
    grouped_formats = "#,##0" + ("." + decimal_zeros).fill_null("")
    return grouped_formats.zip_with(is_grouped, padded_formats)
