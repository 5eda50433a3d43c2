"""Detecting how the first lines of a text file are divided into cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise, zip_longest

import polars as pl

from covey.io.number_parsing import is_numeric_cell

HEAD_LINES = 200
_SEPARATORS = "\t;|,"  # in order of precedence for ties, since commas also occur inside numbers
_MIN_CONSISTENT_FRACTION = 0.9


def parse_head_rows(head: str, separator: str) -> list[list[str]]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
    return list(islice(reader, HEAD_LINES))


def detect_separator(head: str) -> str:
    """Return the separator that gives the most lines an equal number of cells."""
    if declaration := re.match(r'(?i)"?sep=([^\w\r\n"])"?[\r\n]', head):  # Excel's convention
        return declaration[1]
    lines = [line.strip() for line in head.splitlines() if line.strip() and not line.startswith("#")]
    if (
        len(lines) > 1
        and "," not in lines[0]
        and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines[1:])
    ):
        return ";"  # one column of decimal commas

    rows_by_separator = {
        separator: parse_head_rows(head, separator) for separator in _SEPARATORS if separator in head
    }
    row_counts = {separator: _count_consistent_rows(rows) for separator, rows in rows_by_separator.items()}
    if max_row_count := max(row_counts.values(), default=0):
        tied = [separator for separator, row_count in row_counts.items() if row_count == max_row_count]
        tied = [
            separator for separator in tied if any(any(row[1:]) for row in rows_by_separator[separator])
        ] or tied
        if len(tied) == 1 or tied[0] == "\t":  # cells rarely hold tabs
            return tied[0]
        return min(tied, key=lambda separator: _compute_unsplit_fraction(rows_by_separator[separator], tied))
    space_separated_lines = [
        line for line in lines if sum(map(is_numeric_cell, line.split())) > 1 and not is_numeric_cell(line)
    ]
    return " " if len(space_separated_lines) > len(lines) / 2 else ","


def _count_consistent_rows(rows: list[list[str]]) -> int:
    widths = [len(row) for row in rows if row]
    width_counts = Counter(width for width in widths if width > 1)
    if width_counts.total() < len(widths) / 3:  # most lines lack the separator
        return 0
    return max(width_counts.values(), default=0)


def _compute_unsplit_fraction(rows: list[list[str]], separators: list[str]) -> float:
    """Return the fraction of the cells that hold one of `separators`, other than as part of a number."""
    cells = [cell for row in rows for cell in row]
    unsplit_cells = [
        cell
        for cell in cells
        if any(separator in cell for separator in separators) and not _is_number_with_commas(cell.strip())
    ]
    return len(unsplit_cells) / len(cells)


def _is_number_with_commas(cell: str) -> bool:
    pattern = r"\D*(\d+|\d{1,3}([. ]\d{3})+),\d+\D*|\D*\d{1,3}(,\d{3})+(\.\d+)?\D*"
    return is_numeric_cell(cell) and re.fullmatch(pattern, cell) is not None


def find_trailing_separator(head: str, separator: str) -> str | None:
    """Return another separator that ends every line, as after a spreadsheet has saved a foreign CSV file."""
    endings = {line[-1] for line in head.splitlines() if line}
    return endings.pop() if len(endings) == 1 and endings < set(_SEPARATORS) - {separator} else None


def join_unsplit_lines(cells: pl.DataFrame) -> bytes | None:
    """Return the text of a single column in which each cell is a whole line of a CSV file, or else None."""
    if cells.width != 1:
        return None
    lines = cells[:, 0].fill_null("")
    head = lines.head(HEAD_LINES).filter(lines.head(HEAD_LINES) != "").to_list()
    for separator in _SEPARATORS:
        if len(head) < 2 or separator not in head[0] or any(map(_is_number_with_commas, head)):
            continue
        header, *rows = parse_head_rows("\n".join(head), separator)
        matches = [len(row) == len(header) and any(map(is_numeric_cell, row)) for row in rows]
        if sum(matches) > _MIN_CONSISTENT_FRACTION * len(matches):
            return lines.str.join("\n").item().encode()  # type: ignore[no-any-return]
    return None


def convert_fixed_width(data: bytes, head: str) -> bytes | None:
    """Return aligned columns as tab-separated text, if some cells are empty or contain a space."""
    head_lines = [line for line in head.splitlines() if line.strip()]
    if "  " not in head or "\t" in head or '"' in head or len({len(line.split()) for line in head_lines}) < 2:
        return None
    occupancy = "".join(
        " " if set(column) == {" "} else "x" for column in zip_longest(*head_lines, fillvalue=" ")
    )
    # A run of characters without a name above it continues the previous column.
    runs = list(re.finditer("x+", occupancy))
    boundaries = [
        previous.end() for previous, run in pairwise(runs) if head_lines[0][run.start() : run.end()].strip()
    ]
    lines = pl.Series(data.decode().splitlines())
    if not boundaries or any(lines.str.slice(offset, 1).str.contains(r"\S").any() for offset in boundaries):
        return None
    columns = [
        lines.str.slice(start, None if stop is None else stop - start).str.strip_chars()
        for start, stop in zip([0, *boundaries], [*boundaries, None], strict=True)
    ]
    if any(column.str.contains(r"  |^[-+.0-9]+ [-+.0-9]+( |$)").any() for column in columns):
        return None  # columns have merged, because the lines are not aligned
    rows = pl.select(pl.concat_str(columns, separator="\t")).to_series()
    return rows.str.join("\n").item().encode()  # type: ignore[no-any-return]
