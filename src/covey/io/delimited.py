"""Splitting delimited text into a grid of cells."""

import csv
import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from covey.exceptions import InputError
from covey.io.grid import CellGrid
from covey.io.number_parsing import is_numeric_cell
from covey.io.separators import (
    HEAD_LINES,
    convert_fixed_width,
    detect_separator,
    find_trailing_separator,
    parse_head_rows,
)
from covey.runtime import IntArray, map_blocks

_MAX_HEAD_BYTES = 2_000_000
_LINE_ENDING_PROBE_BYTES = 100_000
_SEARCH_BLOCK_BYTES = 2**20
_MAX_FIELD_CHARACTERS = 2**31 - 1  # the csv module stores its limit in a C long
# Comments, blank lines, and lines of words without a separator, before a line that has one.
_LONG_PREAMBLE = re.compile(rb"(?:#.*\n|\r?\n|[A-Za-z%/\[*][^\t;|,\n]*\n){50,5000}+(?=[^\n]*[\t;|,])")
_END_MARKER = "end"  # an appended line, which an unclosed quotation mark absorbs


def _measure_long_preamble(data: bytes) -> int:
    """Return the size of a preamble that would fill the lines from which the layout is detected, or 0."""
    match = _LONG_PREAMBLE.match(data)
    if match is None:
        return 0
    head = _decode_first_lines(data[match.end() : match.end() + _MAX_HEAD_BYTES].rpartition(b"\n")[0])
    separator = detect_separator(head)
    rows = parse_head_rows(head, separator)
    widths = [len(row) for row in rows if len(row) > 1 and any(map(is_numeric_cell, row))]
    if separator == " " or len(widths) <= max(2, len(rows) / 2):
        return 0
    lines = match[0].splitlines(keepends=True)
    # An edge list may mix spaces and tabs, so lines with a word for each column are data.
    if sum(len(line.split()) == widths[-1] and line[:1] != b"#" for line in lines) > len(lines) / 2:
        return 0
    return match.end() - len(lines[-1])  # the last comment may be the header


def parse_delimited_text(data: bytes, name: str) -> tuple[CellGrid, str]:
    """Split UTF-8 `data` into cells. Returns the grid and the detected separator."""
    data = data.rstrip(b"\x1a\0")  # the end-of-file character of DOS, and padding
    if not data.isascii():
        data = data.replace(b"\n" + BOM_UTF8, b"\n")  # of concatenated files
    probe = data[:_LINE_ENDING_PROBE_BYTES]
    if b"\r" in probe and b"\n" not in probe:
        data = data.replace(b"\r", b"\n")
    with _lift_field_size_limit():
        preamble_size = _measure_long_preamble(data)
        line_count = data.count(b"\n", 0, preamble_size)
        grid, separator = _parse_lines(data[preamble_size:], name)
    if line_count:
        line_numbers = np.where(grid.line_numbers > 0, grid.line_numbers + line_count, 0)
        grid = replace(grid, line_numbers=line_numbers, skipped_line_count=line_count)
    return grid, separator


@contextmanager
def _lift_field_size_limit() -> Iterator[None]:
    """The csv module's limit is 131,072 characters, and is global to the process."""
    previous_limit = csv.field_size_limit(_MAX_FIELD_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(previous_limit)


def _parse_lines(data: bytes, name: str) -> tuple[CellGrid, str]:
    head = _decode_first_lines(data)
    separator = detect_separator(head)
    if separator == " " and (tab_separated := convert_fixed_width(data, head)):
        data, separator = tab_separated, "\t"
    elif trailing_separator := find_trailing_separator(head, separator):
        data = re.sub(rf"(?m){re.escape(trailing_separator)}+(?=\r?$)".encode(), b"", data)
    if separator == " ":
        data = re.sub(rb"(?m)^[ \t]+|[ \t]+(?=\r?$)", b"", data).replace(b"\t", b" ")
        data = re.sub(rb"(?m)^# +", b"#", data)  # or the # before a header would become a column
    widths = tuple(map(len, parse_head_rows(_decode_first_lines(data), separator)))
    parsed = _split_regular(data, separator, widths)
    if parsed is None:
        parsed = _split_irregular(data.decode(), separator, name)
    cells, line_numbers = parsed
    if cells.width > 1 and all(re.fullmatch("'.*'", cell or "") for cell in cells.row(0)):
        cells = cells.select(pl.all().str.replace("^'(.*)'$", "$1"))  # single quotation marks
    # A line of only whitespace counts as blank.
    indented_rows = cells[:, 0].str.contains(r"^\s+$").arg_true().to_numpy()
    cell_counts = cells[indented_rows].select(pl.all().is_not_null()).to_numpy().sum(axis=1)
    line_numbers[indented_rows[cell_counts == 1]] = 0
    return CellGrid(cells, line_numbers, widths), separator


def _decode_first_lines(data: bytes) -> str:
    end = 0
    for _ in range(HEAD_LINES):
        end = data.find(b"\n", end) + 1
        if not end or end > _MAX_HEAD_BYTES:
            break
    return (data[:end] if end else data).decode()


def _split_regular(
    data: bytes, separator: str, widths: tuple[int, ...]
) -> tuple[pl.DataFrame, IntArray] | None:
    """Parse with Polars. Returns None for unbalanced quotes, repeated spaces or overlong later lines."""
    if not widths or (separator == " " and b"  " in data):
        return None
    byte_values = np.frombuffer(data, dtype=np.uint8)
    quote_offsets = _find_byte_offsets(byte_values, '"') if b'"' in data else np.empty(0, dtype=np.int64)
    # A regular quoted field starts and ends at a separator, a line break or an escaped quote.
    adjacent_bytes = byte_values.take(
        np.concatenate([quote_offsets[::2] - 1, quote_offsets[1::2] + 1]), mode="clip"
    )
    if len(quote_offsets) % 2 or not np.isin(adjacent_bytes, list(f'{separator}"\r\n'.encode())).all():
        return None
    # Polars takes the width from the first line, so a short one is preceded by a full-width line.
    # So is one that starts with x^, which Polars would take for the signature of zlib.
    width = max(1, *widths)
    needs_padding = widths[0] < width or data.startswith(b"x^")
    padding_line = separator.join("_" * width) + "\n" if needs_padding else ""
    try:
        grid = pl.read_csv(
            padding_line.encode() + data, separator=separator, has_header=False, infer_schema=False
        )
    except pl.exceptions.PolarsError:
        return None
    if padding_line:
        grid = grid[1:]
    line_numbers = _compute_line_numbers(byte_values, quote_offsets)
    return (grid, line_numbers) if grid.shape == (len(line_numbers), width) else None


def _compute_line_numbers(byte_values: NDArray[np.uint8], quote_offsets: IntArray) -> IntArray:
    """Return the line on which each row ends, or 0 for a blank line. A quoted line break ends no row."""
    line_ends = _find_byte_offsets(byte_values, "\n")
    if byte_values[-1] != ord("\n"):
        line_ends = np.append(line_ends, len(byte_values))
    opening_lines, closing_lines = np.searchsorted(line_ends, quote_offsets).reshape(-1, 2).T
    line_numbers = np.arange(1, len(line_ends) + 1)
    if (opening_lines < closing_lines).any():
        line_numbers = line_numbers[np.searchsorted(quote_offsets, line_ends) % 2 == 0]
        line_ends = line_ends[line_numbers - 1]
    lengths = np.diff(line_ends, prepend=-1) - 1
    short_rows = np.flatnonzero(lengths < 2)
    is_blank = (lengths[short_rows] == 0) | (byte_values[line_ends[short_rows] - 1] == ord("\r"))
    line_numbers[short_rows[is_blank]] = 0
    return line_numbers


def _find_byte_offsets(byte_values: NDArray[np.uint8], character: str) -> IntArray:
    def search_block(start: int, stop: int) -> IntArray:
        return np.flatnonzero(byte_values[start:stop] == ord(character)) + start

    return np.concatenate(map_blocks(search_block, len(byte_values), _SEARCH_BLOCK_BYTES))


def _split_irregular(text: str, separator: str, name: str) -> tuple[pl.DataFrame, IntArray]:
    """Parse with the slower, more tolerant csv module. Returns the cells and their line numbers."""
    stream = io.StringIO(f"{text}\n{_END_MARKER}", newline="")
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = []
    end_lines = [0]  # the line on which each row ends, after a leading 0
    for row in reader:
        rows.append(row)
        end_lines.append(reader.line_num)
    if rows.pop() != [_END_MARKER]:
        raise _make_unclosed_quote_error(name, end_lines[-2] + 1)
    width = max(map(len, rows), default=1)
    for row, previous_line, last_line in zip(rows, end_lines, end_lines[1:], strict=False):
        if last_line > previous_line + 1 and any(_is_merged_row(cell, separator, width) for cell in row):
            raise _make_unclosed_quote_error(name, previous_line + 1)
    columns = {
        f"c{index}": [(row[index] or None) if index < len(row) else None for row in rows]
        for index in range(width)
    }
    line_numbers = np.array([line if row else 0 for row, line in zip(rows, end_lines[1:-1], strict=True)])
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String)), line_numbers


def _is_merged_row(cell: str, separator: str, width: int) -> bool:
    """Return whether a quoted cell contains a line break and about a row of separators."""
    return "\n" in cell and cell.count(separator) >= max(2, width - 1)


def _make_unclosed_quote_error(name: str, line: int) -> InputError:
    return InputError(
        f"Line {line} of {name} opens a quotation mark that it never closes. Close or remove it."
    )
