"""Finding the header among the first rows of a grid of text.

The numeric columns distinguish the rows. A header has text in them, a data row has numbers, and a title
fills few cells.
"""

import re
from functools import cache
from itertools import filterfalse, islice, pairwise, takewhile

import numpy as np

from covey.io.grid import TextRow, count_nonempty_cells, is_metadata_row, is_text_cell
from covey.io.number_parsing import MISSING_TOKENS, is_numeric_cell
from covey.io.units import AFFIX_PATTERN

_MAX_DESCRIPTION_ROWS = 2
_MIN_QUESTION_WORDS = 5
# A header of evenly spaced numbers.
_STEP_DECIMALS = 6
_MAX_MATCHING_ROW_FRACTION = 0.1  # of the later rows, that may have the same step
_MAX_YEAR_STEP = 10
_MIN_SEQUENCE_LENGTH = 3
_CONCLUSIVE_SEQUENCE_LENGTH = 6
# "year" and "hour" are units, but are more often the names of columns.
_UNIT_PATTERN = (
    rf"(?!(year|month|week|day|hour|minute|second)$)([(\[{{].*|{AFFIX_PATTERN}|s|-|units?|count|[^nN#].*/.+)"
)
_NONRESPONSE_PATTERN = r"(?i)refused|declined|withheld|absent|pending|tb[acd]|not .+|no .+|don.?t know"


def find_numeric_columns(head: list[TextRow]) -> list[int]:
    """Return the indices of the columns that have at least as many numbers as text cells."""
    typical_cell_count = _estimate_cell_count(head)
    rows = [row for row in head if count_nonempty_cells(row) > typical_cell_count / 2]
    indices = []
    for index, cells in enumerate(zip(*(rows[1:] or rows), strict=True)):
        other_cells = list(filterfalse(is_numeric_cell, cells))
        number_count = len(cells) - len(other_cells)
        if number_count and number_count >= sum(map(is_text_cell, other_cells)):
            indices.append(index)
    return indices


def _estimate_cell_count(head: list[TextRow]) -> float:
    """Return a data row's typical number of non-empty cells. The first half of `head` may be a preamble."""
    return float(np.median([count_nonempty_cells(row) for row in head[len(head) // 2 :]]))


def locate_header(head: list[TextRow], numeric_indices: list[int]) -> tuple[int | None, int]:
    """Return the indices in `head` of the header (None if there is none) and of the first data row."""
    typical_cell_count = _estimate_cell_count(head)
    filled_indices = [
        index
        for index, row in enumerate(head)
        if count_nonempty_cells(row) > typical_cell_count / 2 and not is_metadata_row(row)
    ] or [0]
    if not numeric_indices:
        return _locate_text_header(head, filled_indices, typical_cell_count)

    @cache
    def count_texts(index: int) -> int:
        return sum(is_text_cell(head[index][column]) for column in numeric_indices)

    @cache
    def count_numbers(index: int) -> int:
        return sum(is_numeric_cell(head[index][column]) for column in numeric_indices)

    def is_data_row(index: int) -> bool:
        return count_numbers(index) > count_texts(index) and not _is_comment(head[index], typical_cell_count)

    def is_header_candidate(index: int) -> bool:
        row = head[index]
        # A header names most numeric columns, or at least the last one, which a title does not reach.
        is_wide = index in filled_indices or bool(row[numeric_indices[-1]])
        return (
            count_texts(index) > 0
            and is_wide
            and not is_metadata_row(row)
            and not _is_comment(row, typical_cell_count)
        )

    data_start = next(filter(is_data_row, filled_indices), len(head))
    candidate_indices = list(filter(is_header_candidate, range(data_start)))
    if candidate_indices:
        text_only_indices = [
            index
            for index in candidate_indices
            if index in filled_indices
            and not count_numbers(index)
            and count_nonempty_cells(head[index]) >= typical_cell_count - 1
        ]
        return _choose_header_row(
            text_only_indices or candidate_indices, head, numeric_indices, typical_cell_count
        )
    if data_start == len(head):
        return 0, 1

    # The first row of numbers may itself be the header.
    row, later_rows = head[data_start], head[data_start + 1 :]
    if (
        _is_numeric_header(row, later_rows, numeric_indices)
        or _is_quantity_header(row, later_rows, numeric_indices)
        or (count_texts(data_start) and _is_mixed_header(row, later_rows, numeric_indices))
    ):
        return data_start, data_start + 1
    # Without a header, the data includes preceding rows that have many missing values.
    for index in reversed(range(data_start)):
        if not count_numbers(index) or count_texts(index) or is_metadata_row(head[index]):
            break
        data_start = index
    return None, data_start


def _locate_text_header(
    head: list[TextRow], filled_indices: list[int], typical_cell_count: float
) -> tuple[int | None, int]:
    """Like `locate_header`, for a table without numeric columns."""
    full_width_indices = (
        index for index in filled_indices if _is_full_width(head[index], typical_cell_count)
    )
    first_index = next(full_width_indices, filled_indices[-1])
    if _is_like_later_rows(head[first_index], head[first_index + 1 :]):
        return None, first_index
    return first_index, first_index + 1


def _is_full_width(row: TextRow, cell_count: float) -> bool:
    """Return whether `row` fills `cell_count` cells. The cell above the row names may be empty."""
    return count_nonempty_cells(row) >= (cell_count if row[0] else cell_count - 1)


def _is_comment(row: TextRow, typical_cell_count: float) -> bool:
    return row[0].startswith("#") and len(row[0]) > 1 and count_nonempty_cells(row) != typical_cell_count


def _choose_header_row(
    candidate_indices: list[int], head: list[TextRow], numeric_indices: list[int], typical_cell_count: float
) -> tuple[int, int]:
    """Choose the last of the widest candidates that holds names, and skip description rows below it."""
    max_cell_count = min(
        typical_cell_count, max(count_nonempty_cells(head[index]) for index in candidate_indices)
    )
    widest_indices = [index for index in candidate_indices if _is_full_width(head[index], max_cell_count)]
    header_index = widest_indices[-1]
    while header_index - 1 in widest_indices and not _can_be_header(
        head[header_index], head[header_index + 1 :], numeric_indices
    ):
        header_index -= 1
    description_rows = takewhile(
        lambda row: _describes_columns(row, numeric_indices), head[header_index + 1 :]
    )
    return header_index, header_index + 1 + len(list(islice(description_rows, _MAX_DESCRIPTION_ROWS)))


def _describes_columns(row: TextRow, numeric_indices: list[int]) -> bool:
    """Return whether a row below the header holds units or questions, and is not data."""
    cells = [row[index] for index in numeric_indices]
    if _is_rule(row) or _is_description_row(cells):
        return True
    # If a survey's answers are words, its questions are in the text columns.
    return all(map(_can_be_name, cells)) and _is_description_row(row)


def _can_be_name(cell: str) -> bool:
    return is_text_cell(cell) and not re.fullmatch(_NONRESPONSE_PATTERN, cell)


def _can_be_header(row: TextRow, later_rows: list[TextRow], numeric_indices: list[int]) -> bool:
    """Return whether `row` may hold column names, as opposed to units or a data row of nonresponses."""
    cells = [cell for cell in row if cell]
    has_repeated_cells = 2 * len(set(cells)) <= len(cells) + 1
    if (
        _is_rule(row)
        or _is_description_row(row)
        or has_repeated_cells
        or any(_mask_repeated_cells(row, later_rows))
    ):
        return False
    return any(_can_be_name(row[index]) for index in numeric_indices)


def _is_rule(row: TextRow) -> bool:
    """Return whether `row` has only dashes: the units of dimensionless columns, or a header's underline."""
    return all(re.fullmatch(r"[\[(:]?[-=\u2013\u2014][-=+]*[\]):]?|", cell) for cell in row)


def _is_description_row(row: TextRow) -> bool:
    """Return whether `row` holds the columns' units or a survey's questions."""
    cells = [cell for cell in row if cell]
    if all(cell.lower() in MISSING_TOKENS for cell in cells) or any(map(is_numeric_cell, cells)):
        return False
    unit_count = sum(re.fullmatch(_UNIT_PATTERN, cell) is not None for cell in cells)
    question_count = sum(cell.count(" ") + 1 >= _MIN_QUESTION_WORDS for cell in cells)
    return unit_count > len(cells) / 2 or question_count > max(1, len(cells) / 2)


def _is_like_later_rows(row: TextRow, later_rows: list[TextRow]) -> bool:
    """Return whether most cells of `row` recur in their columns, which a header's do not."""
    is_repeated = _mask_repeated_cells(row, later_rows)
    return sum(is_repeated) > len(is_repeated) / 2


def _mask_repeated_cells(row: TextRow, later_rows: list[TextRow]) -> list[bool]:
    """For each non-empty cell, return whether a different later row has the same value in that column."""
    return [
        any(later_row[index] == cell for later_row in later_rows if later_row != row)
        for index, cell in enumerate(row)
        if cell
    ]


def _is_mixed_header(row: TextRow, later_rows: list[TextRow], numeric_indices: list[int]) -> bool:
    """Return whether a first row such as id,400,402,405 is a header, and not data with a text cell."""
    matches = (re.search(r"\d+(\.\d+)?", row[index]) for index in numeric_indices)
    numbers = [float(match[0]) for match in matches if match]
    ascending_numbers = sorted(set(numbers))
    is_monotonic = numbers in (ascending_numbers, ascending_numbers[::-1])
    if is_monotonic and len(numbers) >= _MIN_SEQUENCE_LENGTH:
        return True
    starts_with_name = 0 in numeric_indices and is_text_cell(row[0])
    return (is_monotonic or starts_with_name) and not any(_mask_repeated_cells(row, later_rows))


def _is_quantity_header(row: TextRow, later_rows: list[TextRow], numeric_indices: list[int]) -> bool:
    """Return whether a first row such as 1 h,2 h,24 h is a header: only its numbers have units."""
    indices = [index for index in numeric_indices if is_numeric_cell(row[index])]

    def has_unit(cell: str) -> bool:
        return re.search(r"[0-9]\s?[^\W\d_]+$", cell) is not None

    if not later_rows or not all(has_unit(row[index]) for index in indices):
        return False
    return not any(has_unit(later_row[index]) for later_row in later_rows for index in indices)


def _is_numeric_header(row: TextRow, later_rows: list[TextRow], numeric_indices: list[int]) -> bool:
    """Return whether a first row such as 0,1,2 or 2019,2020,2021 is a header."""
    filled_columns = [column for column in numeric_indices if row[column]]

    def compute_steps(cells: TextRow) -> set[float]:
        try:
            return {
                round(float(cells[right]) - float(cells[left]), _STEP_DECIMALS)
                for left, right in pairwise(filled_columns)
            }
        except ValueError:
            return set()

    header_steps = compute_steps(row)
    if len(header_steps) != 1:
        return False
    (step,) = header_steps
    matching_row_count = sum(compute_steps(later_row) == header_steps for later_row in later_rows)
    if step <= 0 or matching_row_count > _MAX_MATCHING_ROW_FRACTION * len(later_rows):
        return False
    cells = [row[column] for column in filled_columns]
    are_years = step <= _MAX_YEAR_STEP and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
    if are_years or len(cells) >= _CONCLUSIVE_SEQUENCE_LENGTH:
        return True
    # Column numbers. Integer data often start with 1, 2, 3 too, but less often with 0, 1, 2.
    has_fractions = any("." in later_row[column] for later_row in later_rows for column in filled_columns)
    if has_fractions:
        return step == 1 and cells[0] in ("0", "1")
    return step == 1 and cells[0] == "0" and len(cells) >= _MIN_SEQUENCE_LENGTH
