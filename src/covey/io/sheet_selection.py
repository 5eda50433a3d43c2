"""Choosing the sheet of a workbook that holds the data, and not a cover, a codebook or a summary."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import polars as pl

_MIN_DATA_ROWS = 8  # with several cells each
_MAX_DESCRIPTION_ROWS = 5000  # a longer sheet is data, so the later sheets need not be parsed
_MAX_DESCRIPTION_NUMBER_FRACTION = 0.6  # of the cells of a codebook, which may list statistics
_MIN_NUMERIC_FRACTION = 0.5  # of a numeric column's cells
_HEADER_SEARCH_ROWS = 20


class Sheet(NamedTuple):
    name: str
    grid: pl.DataFrame  # every cell as text, from the first row and the first column that has any
    first_column: int  # counted from 1


def load_data_sheet(workbook: Any, names: list[str], visible_names: list[str]) -> Sheet:
    """Load the first visible sheet that has a table and describes no other, or else the largest sheet."""
    tables: list[Sheet] = []
    others: list[Sheet] = []
    for name in sorted(names, key=lambda name: name not in visible_names):
        if tables and (name not in visible_names or tables[-1].grid.height > _MAX_DESCRIPTION_ROWS):
            break
        sheet = _load_sheet(workbook, name)
        is_table = name in visible_names and _count_table_rows(sheet) >= _MIN_DATA_ROWS
        (tables if is_table else others).append(sheet)
    data_sheets = (
        sheet
        for sheet in tables
        if not any(_is_description(sheet, other) for other in tables if other is not sheet)
    )
    return next(data_sheets, None) or max(tables or others, key=lambda sheet: _count_cells(sheet.grid))


def _load_sheet(workbook: Any, name: str) -> Sheet:
    sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not sheet.width:
        return Sheet(name, pl.DataFrame(schema={"empty": pl.String}), 1)
    return Sheet(name, sheet.to_polars(), sheet.selected_columns[0].absolute_index + 1)


def _count_cells(grid: pl.DataFrame) -> int:
    return int(sum(grid.count().row(0)))


def _count_table_rows(sheet: Sheet) -> int:
    return int(sheet.grid.select((pl.sum_horizontal(pl.all().is_not_null()) > 1).sum()).item())


def _is_description(sheet: Sheet, other: Sheet) -> bool:
    """Return whether `sheet` lists the column names of `other`, or is a short text beside its numbers."""
    cell_count = _count_cells(sheet.grid)
    if sheet.grid.height > _MAX_DESCRIPTION_ROWS or cell_count > 2 * _count_cells(other.grid):
        return False
    if (
        _count_cells(sheet.grid.cast(pl.Float64, strict=False))
        > _MAX_DESCRIPTION_NUMBER_FRACTION * cell_count
    ):
        return False
    header = max(map(_to_words, other.grid.head(_HEADER_SEARCH_ROWS).rows()), key=len)
    if any(len(header & _to_words(column)) >= max(2, len(header) / 2) for column in sheet.grid):
        return True
    is_shorter = 2 * sheet.grid.height < other.grid.height
    return is_shorter and not _has_numeric_column(sheet) and _has_numeric_column(other)


def _to_words(cells: Iterable[str | None]) -> set[str]:
    return {cell.strip().casefold() for cell in cells if cell and any(map(str.isalpha, cell))}


def _has_numeric_column(sheet: Sheet) -> bool:
    return any(
        column.cast(pl.Float64, strict=False).count() > _MIN_NUMERIC_FRACTION * max(column.count(), 1)
        for column in sheet.grid
    )
