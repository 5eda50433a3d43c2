"""Locating the table in a grid of text: below any title, above any footer, with or without a header."""

import re
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from covey.diagnostics import Diagnostic, Hint, Message, Option
from covey.exceptions import InputError
from covey.formatting import format_count, format_list
from covey.io.column_names import deduplicate_names, make_default_names
from covey.io.footers import count_footer_rows, find_non_data_rows
from covey.io.grid import CellGrid, TextRow, is_text_cell, rename_columns, take_frame_rows
from covey.io.headers import find_numeric_columns, locate_header
from covey.io.subtotals import find_aggregate_rows
from covey.runtime import IntArray

_HEAD_ROWS = 100


@dataclass(frozen=True)
class TableLayout:
    header: tuple[str, ...] | None
    row_indices: IntArray  # of the grid
    columns: list[str]
    notes: list[Diagnostic]

    def extract_cells(self, grid: pl.DataFrame) -> pl.DataFrame:
        """Return the table's part of `grid`, with unique column names."""
        names = make_default_names(len(self.columns))
        if self.header is not None:  # NumPy writes its header as a comment
            names = deduplicate_names([re.sub(r"^# ?(?=\S+$)", "", self.header[0]), *self.header[1:]])
        cells = take_frame_rows(grid, self.row_indices)[self.columns]
        return rename_columns(cells, names)


def detect_layout(grid: CellGrid, name: str, header_line: int | None = None) -> TableLayout:
    """Locate the table. `header_line` is the header's line from 1, 0 for no header, or None to detect it."""
    rows = grid.find_nonempty_rows()
    if not len(rows):
        raise InputError(f"{name} is empty. It needs a row for each observation.")
    skipped_count = int(np.searchsorted(grid.line_numbers[rows], header_line)) if header_line else 0
    if skipped_count == len(rows):
        raise InputError(
            t"{name} ends before line {header_line}. Name the header's line with {Option('header')}."
        )
    head = grid.get_text_rows(rows[skipped_count:][:_HEAD_ROWS])
    numeric_indices = find_numeric_columns(head)

    # header_index and data_start are indices into `rows`.
    if header_line is None:
        header_index, data_start = locate_header(head, numeric_indices)
    elif header_line == 0:
        header_index, data_start = None, 0
    else:
        header_index, data_start = skipped_count, skipped_count + 1
    header = None
    if header_index is not None:
        header = [cell or "" for cell in grid.cells.row(int(rows[header_index]))]
    preamble_rows = rows[[index for index in range(data_start) if index != header_index]]
    footer_count = count_footer_rows(grid, rows[data_start:], numeric_indices)
    footer_rows = rows[len(rows) - footer_count :]

    body = _find_body_rows(grid, rows, data_start, footer_count, has_header=header is not None)
    is_non_data = find_non_data_rows(grid, header)[body]
    non_data_rows, body = body[is_non_data], body[~is_non_data]
    # The footer's totals are skipped already, but they are evidence for the subtotals above them.
    aggregate_rows = find_aggregate_rows(grid, np.append(body, footer_rows), numeric_indices)
    if len(aggregate_rows):
        is_aggregate = np.isin(body, aggregate_rows)
        aggregate_rows, body = body[is_aggregate], body[~is_aggregate]

    if header_index is None:
        widths = grid.row_widths[rows[data_start] :]
    else:
        widths = grid.row_widths[rows[header_index] : rows[header_index] + 1]
    width = int(np.median(widths)) if widths else grid.cells.width
    header, columns = _trim_empty_columns(grid, body, header, width, name)

    preamble_lines = np.append(np.arange(1, grid.skipped_line_count + 1), grid.line_numbers[preamble_rows])
    skipped_groups: list[tuple[str, IntArray, Message]] = [
        ("preamble_skipped", preamble_lines, t"titles, units or remarks{Hint('header')}"),
        ("footer_skipped", grid.line_numbers[footer_rows], "totals or notes below the data"),
        ("comments_skipped", grid.line_numbers[non_data_rows], "comments, subtotals or repeated headers"),
        ("aggregates_skipped", grid.line_numbers[aggregate_rows], "totals or subtotals of other rows"),
    ]
    notes = [
        _describe_skipped_lines(code, line_numbers, description)
        for code, line_numbers, description in skipped_groups
        if len(line_numbers)
    ]
    if header is None and header_line is None:
        message = t"Found no header, so the columns are named x1, x2 and so on{Hint('header')}."
        notes.append(Diagnostic("no_header", message))
    return TableLayout(None if header is None else tuple(header), body, columns, notes)


def _find_body_rows(
    grid: CellGrid, rows: IntArray, data_start: int, footer_count: int, has_header: bool
) -> IntArray:
    """Return the grid's rows between the header and the footer, including those with only missing values."""
    first_row = rows[data_start] if data_start < len(rows) else rows[-1] + 1
    body = np.arange(first_row, rows[-1 - footer_count] + 1)
    if has_header and len(body) and rows[data_start] - rows[data_start - 1] == 2:
        body = np.append(body[0] - 1, body)  # one empty row below the header is a row of missing values
    return body[grid.line_numbers[body] > 0]


def _describe_skipped_lines(code: str, line_numbers: IntArray, description: Message) -> Diagnostic:
    noun = "lines" if len(line_numbers) > 1 else "line"
    return Diagnostic(code, t"Set aside {noun} {format_list(line_numbers)} as {description}.")


def _trim_empty_columns(
    grid: CellGrid, body: IntArray, header: TextRow | None, width: int, name: str
) -> tuple[TextRow | None, list[str]]:
    """Return the header and the grid's column names without empty outer columns. `width` is the header's."""

    def count_values(index: int) -> int:
        return int(np.count_nonzero(grid.get_nonempty_mask(body, slice(index, index + 1))))

    def is_kept(index: int) -> bool:
        return bool((header and header[index].strip()) or count_values(index))

    column_indices = range(grid.cells.width)
    first = next(filter(is_kept, column_indices), 0)
    stop = next(filter(is_kept, reversed(column_indices)), 0) + 1
    if header and stop == width + 1 and count_values(width) > len(body) / 2 and _has_row_names(grid, body):
        return ["", *header[:width]], grid.cells.columns[:stop]  # R writes no header cell for row names
    if stop > width:
        row = body[grid.get_nonempty_mask(body, slice(width, None)).any(axis=1).argmax()]
        raise InputError(
            f"Line {grid.line_numbers[row]} of {name} has more cells than the table's "
            f"{format_count(width, 'column')}. "
            "Put quotation marks around any cell that holds the separator, or add a name to the header."
        )
    return None if header is None else header[first:stop], grid.cells.columns[first:stop]


def _has_row_names(grid: CellGrid, body: IntArray) -> bool:
    """Return whether the first column holds increasing integers or distinct text."""
    cells = [row[0] for row in grid.get_text_rows(body[:_HEAD_ROWS])]
    is_increasing = all(map(str.isdecimal, cells)) and all(
        int(left) < int(right) for left, right in pairwise(cells)
    )
    return is_increasing or (len(set(cells)) == len(cells) and all(map(is_text_cell, cells)))
