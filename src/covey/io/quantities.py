"""Deciding which text columns hold quantities: numbers followed by a unit, which may be unknown.

One cell cannot show this. "12 bags" is a quantity, but "2 Medium" is a label and "4B" is a code.
"""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import polars as pl

from covey.io.units import get_unit_definition, is_known_unit

_MIN_KNOWN_UNIT_FRACTION = 1 / 3  # of the cells that have a unit
_MIN_DOMINANT_UNIT_FRACTION = 0.9  # of the cells that have a number
_MIN_DISTINCT_NUMBERS = 3  # a label such as "1 Yes" always has the same number
_DATE_WORD_PATTERN = (
    r"(?i)[ap]m|(jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec)\.?"
    r"|january|february|march|april|june|july|august|september|october|november|december"
)


class _UnitUsage(NamedTuple):
    symbol: str
    is_affix: bool  # whether its cells are numbers regardless of their column
    cell_count: int
    spaced_count: int  # of the cells with a space before the unit
    distinct_count: int


def select_quantity_columns(cells: pl.DataFrame) -> set[int]:
    """Return the indices of the columns in which a number followed by any unit is a number.

    `cells` has a row for each cell that is a number or a quantity, with the fields `column` (an index),
    `cell`, `symbol` (empty for a plain number) and `is_affix`.
    """
    number_counts = dict(cells["column"].value_counts().rows())
    cell = pl.col("cell")
    groups = (
        cells.filter(pl.col("symbol") != "")
        .group_by("column", "symbol", "is_affix")
        .agg(
            cell_count=pl.len(),
            spaced_count=cell.str.contains(r"[0-9]\s[^0-9]").sum(),
            distinct_count=cell.n_unique(),
        )
    )
    usages_by_column = defaultdict[int, list[_UnitUsage]](list)
    for column, *fields in groups.iter_rows():
        usages_by_column[column].append(_UnitUsage(*fields))
    return {
        column
        for column, usages in usages_by_column.items()
        if _has_known_units(usages) or _has_dominant_unit(usages, number_counts[column])
    }


def _has_known_units(usages: list[_UnitUsage]) -> bool:
    known_count = sum(usage.cell_count for usage in usages if usage.is_affix or is_known_unit(usage.symbol))
    total_count = sum(usage.cell_count for usage in usages)
    return any(usage.is_affix for usage in usages) and known_count >= _MIN_KNOWN_UNIT_FRACTION * total_count


def _has_dominant_unit(usages: list[_UnitUsage], number_count: int) -> bool:
    """Return whether nearly all numbers are followed by a space and by units of one dimension."""
    spaced_counts, distinct_counts = Counter[str](), Counter[str]()
    for usage in usages:
        if not re.fullmatch(_DATE_WORD_PATTERN, usage.symbol):
            dimension, _ = get_unit_definition(usage.symbol)
            spaced_counts[dimension] += usage.spaced_count
            distinct_counts[dimension] += usage.distinct_count
    return any(
        count >= _MIN_DOMINANT_UNIT_FRACTION * number_count
        and distinct_counts[dimension] >= _MIN_DISTINCT_NUMBERS
        for dimension, count in spaced_counts.items()
    )
