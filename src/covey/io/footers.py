"""Detecting rows that are not data: totals, footnotes, comments and repeated headers.

A skipped row is not written to the output, so an ambiguous row is kept: a person may be called Max or Page.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from covey.io.grid import (
    CellGrid,
    TextRow,
    count_nonempty_cells,
    is_metadata_row,
    is_text_cell,
    take_frame_rows,
)
from covey.io.number_parsing import is_numeric_cell
from covey.io.type_inference import infer_columns
from covey.runtime import BoolArray, FloatArray, IntArray

_MAX_FOOTER_ROWS = 20
_MAX_NOTE_ROWS = 200
_MIN_SENTENCE_WORDS = 6
_HEAD_ROWS = 100
_MIN_ROW_COUNT = 4  # including the summary row
_MAX_COMPARED_COLUMNS = 8
_MAX_COMPARED_HEADER_CELLS = 3
_BLANK_ROW_WINDOW = 4  # the last rows, among which a blank row detaches a footer
_MAX_ROW_SPACING = 1.5  # the mean distance between non-empty rows; above it, blank rows are frequent
_LABELED_TOLERANCE = 0.005  # relative
_UNLABELED_TOLERANCE = 1e-4
_TOTAL_PATTERN = r"(grand |sub-? ?)?totals?|totale|totaal|sum|summe|gesamt|overall|all"
_STATISTIC_BY_PATTERN: dict[str, Callable[[FloatArray], Any]] = {
    "mean|average|avg": np.mean,
    "median": np.median,
    "min|minimum": np.min,
    "max|maximum": np.max,
    "count|n": len,
    "sd|std|stdev": lambda values: values.std(ddof=1),
    "variance": lambda values: values.var(ddof=1),
}
_SUMMARY_PATTERN = rf"(?i)^\W*(({_TOTAL_PATTERN}|mean|average)\b|({'|'.join(_STATISTIC_BY_PATTERN)})\W*$)"
_PLAIN_NUMBER_REGEX = re.compile(r"[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?")  # 1.234 may have grouped digits
_AMBIGUOUS_LABELS = ("min", "max", "n", "sd")
_ATTRIBUTION_PATTERN = r"(?i)\W*(source|note|data|generated|exported|created|printed|updated)s?( \w+)?:"
_FOOTNOTE_PATTERN = (
    r"(?i)#+ |[*†©]|\(\d+ rows?|[`=_-]{3}|page \d|end of\b"
    r"|(generated|exported|created|printed|updated) (on|at|by|from|\d)"
)


def count_footer_rows(grid: CellGrid, rows: IntArray, numeric_indices: list[int]) -> int:
    """Count the trailing non-empty `rows` that are totals or footnotes."""
    note_count = _count_note_rows(grid, rows, numeric_indices)
    return note_count + _count_summary_rows(grid, rows[: len(rows) - note_count], numeric_indices)


def _count_note_rows(grid: CellGrid, rows: IntArray, numeric_indices: list[int]) -> int:
    """Count the rows of a text that follows the table and a blank row."""
    tail_rows = rows[-_MAX_NOTE_ROWS:]
    gap_offsets = np.flatnonzero(np.diff(tail_rows) > 1) + 1
    if not numeric_indices or not len(gap_offsets) or rows[-1] - rows[0] >= _MAX_ROW_SPACING * len(rows):
        return 0
    tail = grid.get_text_rows(tail_rows)
    has_number = [any(is_numeric_cell(row[index]) for index in numeric_indices) for row in tail]
    notes = next((tail[offset:] for offset in gap_offsets if not any(has_number[offset:])), [])
    texts = [" ".join(row).strip() for row in notes]
    remark_count = sum(
        len(text.split()) >= _MIN_SENTENCE_WORDS or re.match(_FOOTNOTE_PATTERN, text) is not None
        for text in texts
    )
    return len(notes) if remark_count >= len(notes) / 2 else 0


def _count_summary_rows(grid: CellGrid, rows: IntArray, numeric_indices: list[int]) -> int:
    typical_cell_count = float(np.median(grid.count_nonempty_per_row(rows[:_HEAD_ROWS]))) if len(rows) else 0
    tail = grid.get_text_rows(rows[1:][-_MAX_FOOTER_ROWS:])
    labels = [_get_row_label(row)[1] for row in tail if count_nonempty_cells(row)]
    summary_label_count = sum(bool(re.match(_SUMMARY_PATTERN, label)) for label in labels)
    for footer_count, row in enumerate(reversed(tail)):
        if not count_nonempty_cells(row):
            return footer_count
        remaining_rows = rows[: len(rows) - footer_count]
        is_detached = _is_last_row_detached(remaining_rows)
        has_ambiguous_label = _get_row_label(row)[1].lower() in _AMBIGUOUS_LABELS and summary_label_count < 2
        if has_ambiguous_label and not is_detached:
            return footer_count
        if _is_footnote(row, numeric_indices, typical_cell_count, is_detached):
            continue
        if not _is_summary_row(row, grid, remaining_rows, numeric_indices, typical_cell_count):
            return footer_count
    return len(tail)


def _is_last_row_detached(rows: IntArray) -> bool:
    """Return whether a blank row closely precedes the last of `rows`, and blank rows are otherwise rare."""
    follows_blank_row = (np.diff(rows[-_BLANK_ROW_WINDOW:]) > 1).any()
    return bool(follows_blank_row and rows[-1] - rows[0] < _MAX_ROW_SPACING * len(rows))


def _get_row_label(row: TextRow) -> tuple[int, str]:
    """Return the index and the text of the row's first non-empty cell."""
    return next((index, cell) for index, cell in enumerate(row) if cell)


def _is_footnote(
    row: TextRow, numeric_indices: list[int], typical_cell_count: float, is_detached: bool
) -> bool:
    label_index, label = _get_row_label(row)
    cell_count = count_nonempty_cells(row)
    has_numeric_columns = bool(numeric_indices)
    is_sparse = cell_count <= max(1, typical_cell_count / 2) and (
        typical_cell_count > 1 or has_numeric_columns
    )
    if is_metadata_row(row) and (is_detached or is_sparse):
        return True
    has_numbers = any(is_numeric_cell(row[column]) for column in numeric_indices)
    is_incomplete = cell_count < typical_cell_count or (has_numeric_columns and not has_numbers)
    if is_incomplete and re.match(_ATTRIBUTION_PATTERN, label):
        return True
    if has_numbers or not is_text_cell(label):
        return False
    is_in_numeric_column = label_index in numeric_indices
    if re.match(_FOOTNOTE_PATTERN, label):
        return is_sparse or is_in_numeric_column or (has_numeric_columns and is_detached)
    is_detached_sentence = is_detached and label.count(" ") > 1
    is_misplaced_phrase = is_in_numeric_column and " " in label and typical_cell_count > 1
    return is_sparse and (is_detached_sentence or is_misplaced_phrase)


def _is_summary_row(
    row: TextRow, grid: CellGrid, rows: IntArray, numeric_indices: list[int], typical_cell_count: float
) -> bool:
    """Return whether `row`, the last of `rows`, holds totals or statistics of the rows above it."""
    label_index, label = _get_row_label(row)
    has_summary_label = re.match(_SUMMARY_PATTERN, label) is not None
    value_indices = [column for column in numeric_indices if is_numeric_cell(row[column])]
    has_only_formulas = not value_indices and any(cell.startswith("=") for cell in row)
    if has_summary_label and (label_index in numeric_indices or has_only_formulas):
        return True
    if len(rows) < _MIN_ROW_COUNT or not value_indices:
        return False
    if has_summary_label:
        return _is_labeled_statistic(label, _collect_summary_values(grid, rows, label_index, value_indices))

    # A total without a label has an empty cell. So has a data row with a missing value, which is far more
    # common and which the nearest rows reveal cheaply.
    if len(value_indices) < 2 or count_nonempty_cells(row) >= typical_cell_count:
        return False
    nearest_rows = rows[-_MAX_FOOTER_ROWS:]
    if _has_larger_plain_number(grid.get_text_rows(nearest_rows), value_indices):
        return False
    nearest_pairs = _collect_summary_values(grid, nearest_rows, label_index, value_indices)
    if any(abs(value) <= np.abs(data_values).max() for value, data_values in nearest_pairs):
        return False
    pairs = _collect_summary_values(grid, rows, label_index, value_indices)
    return len(pairs) > 1 and all(
        _is_sum(value, data_values, _UNLABELED_TOLERANCE) for value, data_values in pairs
    )


def _has_larger_plain_number(rows: list[TextRow], value_indices: list[int]) -> bool:
    """Return whether a number in the last of `rows` is exceeded above it. This needs no type inference."""
    *data_rows, last_row = rows
    return any(
        float(row[index]) > float(last_row[index])
        for index in value_indices[:_MAX_COMPARED_COLUMNS]
        if _PLAIN_NUMBER_REGEX.fullmatch(last_row[index])
        for row in data_rows
        if _PLAIN_NUMBER_REGEX.fullmatch(row[index])
        and not re.match(_SUMMARY_PATTERN, _get_row_label(row)[1])
    )


def _collect_summary_values(
    grid: CellGrid, rows: IntArray, label_index: int, value_indices: list[int]
) -> list[tuple[float, FloatArray]]:
    """Pair each number in the last of `rows` with its column's preceding data values."""
    block = take_frame_rows(grid.cells, rows)
    is_data = ~block[:-1, label_index].str.contains(_SUMMARY_PATTERN).fill_null(False)
    pairs = [
        (column[-1], column[:-1].filter(is_data).drop_nulls().cast(pl.Float64).to_numpy())
        for column in infer_columns(block[:, value_indices[:_MAX_COMPARED_COLUMNS]], ".", None).values
        if column.dtype.is_numeric() and column[-1] is not None
    ]
    return [
        (value, data_values)
        for value, data_values in pairs
        if len(data_values) > 1 and np.isfinite(data_values).all()
    ]


def _is_labeled_statistic(label: str, pairs: list[tuple[float, FloatArray]]) -> bool:
    """Return whether the numbers equal the statistic that `label` names, computed from their columns."""

    def compute_match_fraction(statistic: Callable[[FloatArray], Any]) -> float:
        matches = [
            np.isclose(value, statistic(data_values), rtol=_LABELED_TOLERANCE) for value, data_values in pairs
        ]
        return float(np.mean(matches))

    if not pairs:
        return False
    for pattern, statistic in _STATISTIC_BY_PATTERN.items():
        if re.match(rf"(?i)\W*({pattern})\b", label):
            return compute_match_fraction(statistic) > 0.5
    if any(_is_sum(value, data_values, _LABELED_TOLERANCE) for value, data_values in pairs):
        return True
    # A plain "Total" may give averages, or count rows that are not shown.
    out_of_range_fraction = np.mean(
        [abs(value) > 2 * np.abs(data_values).max() for value, data_values in pairs]
    )
    return bool(
        re.fullmatch(rf"(?i)\W*({_TOTAL_PATTERN})\W*", label)
        and out_of_range_fraction + compute_match_fraction(np.mean) > 0.5
    )


def _is_sum(value: float, data_values: FloatArray, tolerance: float) -> bool:
    return bool(
        np.isclose(value, data_values.sum(), rtol=tolerance) and abs(value) > np.abs(data_values).max()
    )


def find_non_data_rows(grid: CellGrid, header: TextRow | None) -> BoolArray:
    """Mask the comments, labeled subtotals and repeated headers (as in concatenated files)."""
    is_non_data = pl.first().str.contains(r"^(?i:sub-? ?total)\b")
    if header is not None and any(map(is_text_cell, header)):
        header_cells = [(index, cell) for index, cell in enumerate(header) if cell][
            :_MAX_COMPARED_HEADER_CELLS
        ]
        is_non_data |= pl.all_horizontal(pl.nth(index) == cell for index, cell in header_cells)
    mask = grid.cells.select(is_non_data.fill_null(False)).to_series().to_numpy(writable=True)
    comment_rows = grid.cells[:, 0].str.starts_with("# ").arg_true().to_numpy()
    if len(comment_rows):
        mask[comment_rows] |= grid.count_nonempty_per_row(comment_rows) <= max(1, grid.cells.width / 2)
    return mask
