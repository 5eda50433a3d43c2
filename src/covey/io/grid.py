"""The cells of a text file or a sheet as strings, before the table's position in them is known."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.io.number_parsing import MISSING_TOKENS, is_numeric_cell
from covey.runtime import BoolArray, IntArray

type TextRow = list[str]

_MAX_INSPECTED_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class CellGrid:
    cells: pl.DataFrame
    line_numbers: IntArray  # each row's line in the file; 0 for a blank line, which is never a data row
    row_widths: tuple[int, ...] = ()  # of a text file: how many cells each of the first rows has
    skipped_line_count: int = 0  # of a long preamble, which precedes the cells

    def get_nonempty_mask(self, rows: IntArray, columns: slice = slice(None)) -> BoolArray:
        """Mask the cells of the ascending `rows` that hold more than whitespace."""
        cells = take_frame_rows(self.cells[:, columns], rows)
        is_nonempty = pl.concat(column.alias("cell") for column in cells).str.strip_chars_start() != ""
        return is_nonempty.fill_null(False).to_numpy().reshape(cells.width, -1).T

    def count_nonempty_per_row(self, rows: IntArray) -> IntArray:
        return np.asarray(self.get_nonempty_mask(rows).sum(axis=1))

    def find_nonempty_rows(self) -> IntArray:
        """Return the indices of the non-empty rows. For most, only the first column is inspected."""
        is_nonempty = self.get_nonempty_mask(np.arange(self.cells.height), slice(1))[:, 0].copy()
        undecided_rows = np.flatnonzero(~is_nonempty)
        if len(undecided_rows):
            is_nonempty[undecided_rows] = self.count_nonempty_per_row(undecided_rows) > 0
        return np.flatnonzero(is_nonempty)

    def get_text_rows(self, row_indices: IntArray) -> list[TextRow]:
        """Return the rows' leading cells, stripped of spaces. They suffice to classify a row."""
        return [
            [(cell or "").strip() for cell in row]
            for row in self.cells[:, :_MAX_INSPECTED_COLUMNS][row_indices].rows()
        ]


def take_frame_rows(frame: pl.DataFrame, rows: IntArray) -> pl.DataFrame:
    """Select ascending rows, without a copy if they are contiguous."""
    is_contiguous = len(rows) and rows[-1] - rows[0] + 1 == len(rows)
    return frame.slice(int(rows[0]), len(rows)) if is_contiguous else frame[rows]


def rename_columns(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Unlike `DataFrame.rename`, this runs no query, which is slow with thousands of columns."""
    renamed = frame.clone()
    renamed.columns = names
    return renamed


def is_text_cell(cell: str) -> bool:
    return cell.lower() not in MISSING_TOKENS and not is_numeric_cell(cell)


def count_nonempty_cells(row: TextRow) -> int:
    return sum(map(bool, row))


def is_metadata_row(row: TextRow) -> bool:
    """Match `Exported:,2024` or `sep=;`, but not a header in which every name ends in a colon."""
    return (
        row[0].endswith((":", "=")) and not any(row[2:]) and not any(cell.endswith(":") for cell in row[1:])
    )
