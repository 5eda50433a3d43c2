"""Parsing formatted numbers, such as 1.234,5, $1,234.50, 12 %, (300) and 5 kg, and missing-value tokens."""

import re
from collections.abc import Set
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.diagnostics import RowNumber
from covey.exceptions import InputError
from covey.io.notations import NOTATION_PATTERN, detect_notations, rewrite_notation
from covey.io.quantities import select_quantity_columns
from covey.io.units import (
    AFFIX_PATTERN,
    AMBIGUOUS_SYMBOL_PATTERN,
    CURRENCY_PATTERN,
    NO_UNIT,
    unify_units,
    validate_single_unit,
)
from covey.runtime import FloatArray, IntArray

# A text column has fewer missing-value tokens than a numeric one: "none" and "unknown" may be categories.
TEXT_MISSING_TOKENS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "?", "\\n"}
MISSING_TOKENS = {
    *TEXT_MISSING_TOKENS,
    *["-", "--", "---", "\u2013", "\u2014", ".", "..", "...", "n.a.", "n.d.", "nd", "none", "nil", "missing"],
    *["unknown", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#nv"],
    *["#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#getting_data"],
    *["#error!", ":", *(f": {flag}" for flag in "bcdefmnprsuz")],  # Eurostat gives the reason after a colon
}
_GROUPING = "[ '\u2019\u00a0\u202f\u2009]"
DIGITS_PATTERN = rf"(?:[0-9](?:[0-9.,]|{_GROUPING}[0-9]{{3}})*|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
_SIGN = "[-+\u2212\u2013]"
_ZERO_WIDTH = "[\u200b-\u200f\u202a-\u202e\u2060\ufeff]"  # spaces and direction marks, as in pasted text
NUMBER_PATTERN = (
    rf"^{_ZERO_WIDTH}*(?:'?"  # exports write '-3 or ="3", so that a spreadsheet keeps the text
    rf"[<>≤≥]? ?\(?{_SIGN}?(?:{CURRENCY_PATTERN}\s?)?[(]?{_SIGN}?{DIGITS_PATTERN}\s?{AFFIX_PATTERN}?[-+)]?"
    rf'|="-?[0-9][0-9.,]*"){_ZERO_WIDTH}*$'
)
# A number with any unit. Such a cell counts as a number only in the columns of `find_quantity_columns`.
_ANY_UNIT = rf"\s(?:(?:sq|cu|fl)\s)?[\p{{L}}°][\p{{L}}/·²³23]{{0,15}}\.?|{AMBIGUOUS_SYMBOL_PATTERN}"
QUANTITY_PATTERN = rf"^[<>≤≥]? ?{_SIGN}?{DIGITS_PATTERN}(?:{_ANY_UNIT})$"
_NON_UNIT_PATTERN = rf"""[-+\u2212\u2013()<>≤≥\s']|^="-?"$|{_ZERO_WIDTH}"""
_SUFFIXED_NUMBER_PATTERN = r"^[^0-9]{0,6}[0-9][^:/]*[^-+0-9.,:/]"
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MONTH_NAME = (
    "(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    "|(nov|dec)(ember)?)"
)
DATE_PATTERN = (
    r"(?i)^((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"([0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}([^0-9]|$)|[0-9]{4}[年년]|[0-9]{1,2}:[0-9]{2}"
    r"|[0-9]{1,2}([-/]|\. ?)[0-9]{1,2}([-/]|\. ?)[0-9]{2}([0-9]{2})?([^0-9]|$)"
    rf"|[0-9]{{1,2}}[-. ]*{_MONTH}[-., ]*[0-9]|{_MONTH}\.? [0-9]{{1,2}},? [0-9]"
    r"|(19|20)[0-9]{2}[-/](0[1-9]|1[0-2])$|(0?[1-9]|1[0-2])/(19|20)[0-9]{2}$"
    rf"|{_MONTH_NAME}[- ][0-9]{{2,4}}$|[0-9]{{1,2}}-{_MONTH_NAME}$)"
)
_NUMBER_REGEX = re.compile(f"{NUMBER_PATTERN}|{NOTATION_PATTERN}")
_ISO_FORMAT_BY_LENGTH = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}  # 10 times faster than inference
_MILLISECONDS_PER_DAY = 86_400_000
_MIN_DATE_FRACTION = 0.8
_MAX_SAMPLE_SIZE = 2000


class ParsedCells(NamedTuple):
    numbers: FloatArray  # each in the unit of its own cell; NaN for text and missing values
    text_indices: IntArray
    symbols: list[str]  # the units that occur, sorted
    symbol_indices: IntArray  # for each cell, an index into `symbols` or `NO_UNIT`; empty without `symbols`


def is_numeric_cell(cell: str) -> bool:
    return _NUMBER_REGEX.match(cell) is not None or cell.lower().lstrip("+-") in ("inf", "infinity")


def to_float_array(column: pl.Series, decimal: str, accepts_any_unit: bool = False) -> FloatArray:
    """Convert a column to floats, with NaN for missing values. Dates become days, and durations seconds."""
    if column.dtype == pl.String:
        text = _expand_notation(mask_missing_tokens(column, MISSING_TOKENS), decimal)
        if text.count() and is_date_column(text):
            return to_float_array(_parse_iso_dates(text), decimal)
        if not accepts_any_unit:
            sample = sample_non_null_cells(text).to_frame("cell").with_columns(column=0)
            accepts_any_unit = bool(find_quantity_columns(sample))
        numbers, text_indices, symbols, symbol_indices = parse_numbers(text, decimal, accepts_any_unit)
        if len(text_indices):
            row_number = RowNumber.from_index(text_indices[0], first_number=1)
            raise InputError(
                t"The column {text.name!r} must hold numbers, but row {row_number} has "
                t"{text[int(text_indices[0])]!r}. Correct or empty that cell."
            )
        if symbols:
            validate_single_unit(text.name, unify_units(text.name, numbers, symbol_indices, symbols)[0])
        return numbers
    if column.dtype in (pl.Date, pl.Datetime):
        column = column.dt.epoch("ms") / _MILLISECONDS_PER_DAY
    elif column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    elif not (column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)):
        raise InputError(f"The column {column.name!r} holds {column.dtype}, not numbers. Leave it out.")
    return np.asarray(column.cast(pl.Float64).to_numpy())


def _expand_notation(text: pl.Series, decimal: str) -> pl.Series:
    """Rewrite the status flags, magnitudes or durations of a column that is expected to hold numbers."""
    sample = sample_non_null_cells(text).to_frame("cell").with_columns(column=0)
    notation = detect_notations(sample, is_numeric=True).get(0)
    return text if notation is None else rewrite_notation(text, notation, decimal)


def _parse_iso_dates(text: pl.Series) -> pl.Series:
    """Parse dates that start with the year. Others, such as 01/02/2024, are ambiguous."""
    if text.str.contains(r"^\d{4}").all():
        expected_format = _ISO_FORMAT_BY_LENGTH.get(len(sample_non_null_cells(text)[0]))
        for date_format in dict.fromkeys([expected_format, None]):
            with suppress(pl.exceptions.PolarsError):
                return text.str.to_datetime(date_format)
    raise InputError(f"To cluster on the dates in {text.name!r}, write them all as 2024-01-31 is written.")


def find_quantity_columns(cells: pl.DataFrame) -> set[int]:
    """Return the indices of the columns that hold numbers with units, from the fields `column` and `cell`."""
    # Most columns have no unit after a number, which spares them the larger patterns.
    suffixed_columns = cells["column"].filter(cells["cell"].str.contains(_SUFFIXED_NUMBER_PATTERN)).unique()
    if suffixed_columns.is_empty():
        return set()
    cells = cells.filter(pl.col("column").is_in(suffixed_columns.implode()))
    cell = pl.col("cell")
    numbers = (
        cells.with_columns(cell.str.normalize("NFKC"))
        .with_columns(is_affix=cell.str.contains(NUMBER_PATTERN))
        .filter(pl.col("is_affix") | cell.str.contains(QUANTITY_PATTERN))
    )
    return select_quantity_columns(numbers.with_columns(symbol=_extract_unit(cell)))


def _extract_unit(cell: pl.Expr) -> pl.Expr:
    return cell.str.replace(DIGITS_PATTERN, "").str.replace_all(_NON_UNIT_PATTERN, "")


def parse_numbers(text: pl.Series, decimal: str, accepts_any_unit: bool) -> ParsedCells:
    """Parse one column, or several concatenated ones.

    accepts_any_unit: read each match of `QUANTITY_PATTERN` as a number.
    Only the cells that a plain cast cannot read are parsed with regular expressions.
    """
    numbers = _cast_to_floats(text, decimal)
    unparsed_indices = np.flatnonzero(np.isnan(numbers))
    if len(unparsed_indices) == text.null_count():
        return ParsedCells(numbers, unparsed_indices[:0], [], unparsed_indices[:0])
    trimmed = mask_missing_tokens(text.gather(unparsed_indices), MISSING_TOKENS)
    trimmed_numbers = _cast_to_floats(trimmed, decimal)
    numbers[unparsed_indices] = trimmed_numbers
    is_formatted = trimmed.is_not_null().to_numpy() & np.isnan(trimmed_numbers)
    unparsed_indices = unparsed_indices[is_formatted]
    if not len(unparsed_indices):
        return ParsedCells(numbers, unparsed_indices, [], unparsed_indices)
    values, units = _parse_formatted_numbers(trimmed.filter(is_formatted), decimal, accepts_any_unit)
    numbers[unparsed_indices] = values.to_numpy()
    symbols = units.drop_nulls().unique().sort().to_list()
    symbol_indices = np.full(len(text) if symbols else 0, NO_UNIT)
    if symbols:
        symbol_indices[unparsed_indices] = (
            units.cast(pl.Enum(symbols)).to_physical().cast(pl.Int64).fill_null(NO_UNIT)
        )
    return ParsedCells(
        numbers, unparsed_indices[np.isnan(numbers[unparsed_indices])], symbols, symbol_indices
    )


def find_unit_symbol(text: pl.Series) -> str | None:
    """Return the most frequent unit of a text column that is expected to hold numbers."""
    parsed = parse_numbers(_expand_notation(text, "."), ".", accepts_any_unit=True)
    if not parsed.symbols:
        return None
    return parsed.symbols[np.bincount(parsed.symbol_indices + 1)[1:].argmax()]


def _cast_to_floats(text: pl.Series, decimal: str) -> FloatArray:
    cell = pl.first()
    if decimal == ",":
        cell = cell.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = text.to_frame().lazy().select(cell.cast(pl.Float64, strict=False)).collect()
    return numbers.to_series().to_numpy(writable=True)


def _parse_formatted_numbers(cells: pl.Series, decimal: str, accepts_any_unit: bool) -> pl.DataFrame:
    """Return the number and the unit symbol of cells with signs, units or grouped digits."""
    group_separator = "," if decimal == "." else "."
    cell, digits, unit = map(pl.col, ("cell", "digits", "unit"))
    escaped_separator = re.escape(group_separator)
    grouped_pattern = (
        rf"^[1-9][0-9]{{0,2}}({escaped_separator}[0-9]{{2,3}})*{escaped_separator}[0-9]{{3}}"
        r"([.,][0-9]*)?(e[0-9]+)?$"
    )
    ungrouped = pl.when(digits.str.contains(grouped_pattern)).then(
        digits.str.replace_all(group_separator, "", literal=True)
    )
    magnitude = ungrouped.otherwise(digits).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    is_negative = cell.str.contains(r"^[^0-9]*[-\u2212\u2013]|-$|\(.*\)")
    parts = (
        cells.str.normalize("NFKC")
        .to_frame("cell")
        .with_columns(
            is_numeral=cell.str.contains(NUMBER_PATTERN),
            digits=cell.str.extract(DIGITS_PATTERN, 0).str.replace_all(_GROUPING, ""),
            unit=_extract_unit(cell),
        )
    )
    is_numeral = pl.col("is_numeral")
    if accepts_any_unit and not parts["is_numeral"].all():
        parts = parts.with_columns(is_numeral | cell.str.contains(QUANTITY_PATTERN))
    signed = magnitude * pl.when(is_negative).then(-1).otherwise(1)
    number = pl.when(is_numeral).then(signed).otherwise(cell.cast(pl.Float64, strict=False))
    has_unit = is_numeral & (unit != "") & pl.col("number").is_not_null()
    return parts.with_columns(number=number).select("number", pl.when(has_unit).then(unit))


def mask_missing_tokens(text: pl.Series, missing_tokens: Set[str]) -> pl.Series:
    """Strip the cells, and replace `missing_tokens` in any letter case by null."""
    cell = pl.first().str.strip_chars()
    is_missing = cell.str.contains(f"(?i)^({'|'.join(map(pl.escape_regex, sorted(missing_tokens)))})$")
    return text.to_frame().select(pl.when(~is_missing).then(cell).alias(text.name)).to_series()


def is_numeric_text_column(text: pl.Series) -> bool:
    return bool(sample_non_null_cells(text).str.contains(NUMBER_PATTERN).all())


def is_date_column(text: pl.Series) -> bool:
    cells = sample_non_null_cells(text)
    return bool(cells.str.contains(DATE_PATTERN).sum() > _MIN_DATE_FRACTION * len(cells))


def sample_non_null_cells(text: pl.Series) -> pl.Series:
    """Return up to `_MAX_SAMPLE_SIZE` evenly spaced non-null cells."""
    return text.drop_nulls().gather_every(text.count() // _MAX_SAMPLE_SIZE + 1)
