"""Inferring which text columns are numeric, and their decimal separator.

Short columns are concatenated and parsed together, so that thousands of them cost little more than a few.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.diagnostics import Diagnostic, Hint, RowNumber
from covey.formatting import format_count, format_list
from covey.io.notations import (
    Notation,
    describe_notations,
    detect_notations,
    remove_suffixes,
    rewrite_notation,
)
from covey.io.number_parsing import (
    DATE_PATTERN,
    DIGITS_PATTERN,
    MISSING_TOKENS,
    NUMBER_PATTERN,
    QUANTITY_PATTERN,
    TEXT_MISSING_TOKENS,
    find_quantity_columns,
    mask_missing_tokens,
    parse_numbers,
    sample_non_null_cells,
)
from covey.io.units import NO_UNIT, PERCENT, ColumnUnit, scale_values, unify_units
from covey.runtime import BoolArray, FloatArray, map_blocks

_MIN_NUMERIC_FRACTION = 0.8  # of a column's non-missing cells, for it to be numeric
_MIN_SAMPLE_NUMERIC_FRACTION = 0.5  # of its sampled cells, for it to be parsed at all
_MAX_SAMPLED_CELLS = 20_000
_SAMPLED_ROW_LIMITS = (20, 2000)
_INTEGER_SCREEN_ROWS = 64
_MAX_EXACT_INTEGER = 2**53
_CELLS_PER_BATCH = 200_000
_MAX_NUMBER_LENGTH = 400  # characters
_CODE_PATTERN = r"""^[\s'="]*(0[0-9]+|[0-9]{16,})[\s"]*$"""  # leading zeros, or too long for a float


class InferredColumns(NamedTuple):
    values: pl.DataFrame
    decimal: str
    notes: list[Diagnostic]
    units: dict[str, ColumnUnit]


class _ColumnSample(NamedTuple):
    """What a sample of a text column's cells shows."""

    name: str
    notation: Notation | None
    has_quantities: bool  # whether a number followed by any unit is a number
    is_numeric: bool
    decimal: str | None  # the decimal separator, if the numbers are unambiguous
    has_comma: bool
    has_point: bool
    has_plain_integer: bool  # of two or more digits


def infer_columns(
    cells: pl.DataFrame,
    default_decimal: str,
    requested_decimal: str | None,
    fitted_decimal: str | None = None,
    cell_units: Mapping[str, str] | None = None,
) -> InferredColumns:
    """Parse the text columns of `cells` that are numeric, converting each to a single unit.

    A column's decimal separator is the first available of: `requested_decimal`, the one that its own numbers
    show (1,234 is ambiguous), the one that the other columns show, `fitted_decimal`, and a guess based on
    `default_decimal`. `cell_units` holds the unit symbols of a workbook's number formats.
    """
    columns = {column.name: column for column in cells}
    texts = [column for column in columns.values() if column.dtype == pl.String]
    cell_units = cell_units or {}
    units = {}
    for name, symbol in cell_units.items():
        if columns[name].dtype.is_numeric():
            units[name] = ColumnUnit(symbol, stores_fractions=symbol == PERCENT)
            if symbol == PERCENT:
                percentages = scale_values(columns[name].cast(pl.Float64).to_numpy(), 100)
                columns[name] = pl.Series(name, percentages, nan_to_null=True)
    if not texts or not cells.height:
        values = pl.DataFrame(columns) if units else cells
        return InferredColumns(values, requested_decimal or default_decimal, [], units)

    samples = _sample_columns(texts)
    numeric_samples = [sample for sample in samples if sample.is_numeric]
    evident_decimals = [sample.decimal for sample in numeric_samples if sample.decimal]
    notes: list[Diagnostic] = []
    if requested_decimal:
        table_decimal: str | None = requested_decimal
    elif evident_decimals:
        table_decimal = max(".,", key=evident_decimals.count)
    elif fitted_decimal:
        table_decimal = fitted_decimal
    else:
        table_decimal, notes = _choose_decimal(numeric_samples, default_decimal)

    # The columns of a batch share the separator (None if they are not numeric) and `has_quantities`.
    groups = defaultdict[tuple[str | None, bool], list[pl.Series]](list)
    for text, sample in zip(texts, samples, strict=True):
        decimal = requested_decimal or sample.decimal or table_decimal or "."
        if sample.is_numeric and sample.notation:
            text = rewrite_notation(text, sample.notation, decimal)
        groups[decimal if sample.is_numeric else None, sample.has_quantities].append(text)
    batch_size = _CELLS_PER_BATCH // cells.height + 1
    batches = [
        (group[start : start + batch_size], decimal, has_quantities)
        for (decimal, has_quantities), group in groups.items()
        for start in range(0, len(group), batch_size)
    ]
    results = map_blocks(lambda index, _: _parse_batch(*batches[index], cell_units), len(batches), 1)
    for batch_columns, batch_notes, batch_units in results:
        columns |= {column.name: column for column in batch_columns}
        notes += batch_notes
        units |= batch_units
    notation_by_name = {sample.name: sample.notation for sample in numeric_samples if sample.notation}
    for name in [name for name in notation_by_name if columns[name].dtype == pl.String]:
        columns[name] = mask_missing_tokens(cells[name], TEXT_MISSING_TOKENS)
        del notation_by_name[name]
    notes += describe_notations(notation_by_name)
    return InferredColumns(pl.DataFrame(columns), table_decimal or default_decimal, notes, units)


def _concatenate_columns(texts: list[pl.Series]) -> pl.Series:
    return pl.concat(text.alias("cell") for text in texts)


def _sample_columns(texts: list[pl.Series]) -> list[_ColumnSample]:
    """From a sample of each column, find whether it is mostly numeric, and which separators it uses."""
    row_count = len(texts[0])
    sampled_row_count = np.clip(_MAX_SAMPLED_CELLS // len(texts), *_SAMPLED_ROW_LIMITS)
    rows = np.arange(0, row_count, row_count // sampled_row_count + 1)
    columns = np.arange(len(texts)).repeat(len(rows))
    sample = mask_missing_tokens(
        _concatenate_columns(texts).gather(columns * row_count + np.tile(rows, len(texts))), MISSING_TOKENS
    )
    cells = pl.DataFrame({"cell": sample.str.head(_MAX_NUMBER_LENGTH), "column": columns})
    notations = detect_notations(cells)
    for notation in set(notations.values()):
        has_notation = pl.col("column").is_in([index for index in notations if notations[index] is notation])
        cells = cells.with_columns(
            cell=pl.when(has_notation).then(remove_suffixes(pl.col("cell"), notation)).otherwise("cell")
        )
    quantity_columns = find_quantity_columns(cells)
    cell, digits = pl.col("cell").str.normalize("NFKC"), pl.col("digits")
    numeric = cell.str.contains(f"{NUMBER_PATTERN}|(?i)^[-+]?inf(inity)?$") & ~cell.str.contains(DATE_PATTERN)
    if quantity_columns:
        numeric |= pl.col("column").is_in(quantity_columns) & cell.str.contains(QUANTITY_PATTERN)
    distinct_cells = cells.group_by("column", "cell", maintain_order=True).len("count")
    classified = distinct_cells.with_columns(numeric=numeric)
    classified = classified.with_columns(digits=pl.when("numeric").then(cell.str.extract(DIGITS_PATTERN, 0)))
    count, is_number = pl.col("count"), pl.col("numeric")
    point_count, comma_count = ((count * mask).sum() for mask in _mask_decimal_separators(digits))
    summaries = classified.group_by("column", maintain_order=True).agg(
        is_numeric=(count * is_number).sum()
        >= _MIN_SAMPLE_NUMERIC_FRACTION * (count * is_number.is_not_null()).sum(),
        decimal=pl.when(comma_count > point_count).then(pl.lit(",")).when(point_count > 0).then(pl.lit(".")),
        has_comma=digits.str.contains(",", literal=True).any(),
        has_point=digits.str.contains(".", literal=True).any(),
        has_plain_integer=digits.str.contains("^[0-9]{2,}$").any(),
    )
    return [
        _ColumnSample(text.name, notations.get(index), index in quantity_columns, **fields)
        for index, (text, fields) in enumerate(zip(texts, summaries.drop("column").to_dicts(), strict=True))
    ]


def detect_decimal(text: pl.Series) -> str:
    """Return the decimal separator that most of a sample of the cells show, or else a point."""
    digits = sample_non_null_cells(text).str.extract(DIGITS_PATTERN, 0).to_frame()
    has_point, has_comma = _mask_decimal_separators(pl.first())
    return "," if digits.select(has_comma.sum() > has_point.sum()).item() else "."


def _mask_decimal_separators(digits: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """Mask the numbers that are valid only with a decimal point, and only with a decimal comma."""
    return (
        digits.str.contains(_build_unambiguous_pattern(r"\.", ",")),
        digits.str.contains(_build_unambiguous_pattern(",", r"\.")),
    )


def _build_unambiguous_pattern(decimal: str, group_separator: str) -> str:
    """Return a pattern for the numbers that are valid only with the decimal separator `decimal`."""
    as_decimal = (
        rf"^[^.,]*{decimal}([0-9]{{1,2}}|[0-9]{{4,}}|[0-9]+[eE].*)$|^(0?|[^.,]{{4,}}){decimal}[0-9]+$"
    )
    as_group = (
        rf"^[0-9]{{1,3}}{group_separator}([0-9]{{2,3}}{group_separator})*[0-9]{{3}}"
        rf"({decimal}[0-9]+|{group_separator}[0-9]{{3}})$"
    )
    return f"{as_decimal}|{as_group}"


def _choose_decimal(
    samples: list[_ColumnSample], default_decimal: str
) -> tuple[str | None, list[Diagnostic]]:
    """Choose the decimal separator for ambiguous numbers such as 1.234, and report the choice.

    Where the default is a comma, a separator groups digits if the column also has integers such as 950.
    """
    comma_samples = [sample for sample in samples if sample.has_comma]
    ambiguous_samples = comma_samples or [sample for sample in samples if sample.has_point]
    if not ambiguous_samples:
        return None, []
    observed, alternative = (",", ".") if comma_samples else (".", ",")
    if default_decimal == ".":
        decimal = "."
    elif any(sample.has_plain_integer for sample in ambiguous_samples):
        decimal = alternative
    else:
        decimal = observed
    if "," not in (observed, decimal):
        return decimal, []
    message = (
        t"The numbers in {format_list(sample.name for sample in ambiguous_samples)} can be read two ways; "
        t"took {decimal!r} as the decimal mark{Hint('decimal')}."
    )
    names = [sample.name for sample in ambiguous_samples]
    return decimal, [Diagnostic("ambiguous_decimal", message, columns=names)]


def _parse_batch(
    texts: list[pl.Series], decimal: str | None, has_quantities: bool, cell_units: Mapping[str, str]
) -> tuple[list[pl.Series], list[Diagnostic], dict[str, ColumnUnit]]:
    """Parse columns that share the separator `decimal`, which is None for non-numeric columns.

    Returns the columns, notes and units. A column with too much text, or with codes such as 007, stays text.
    """
    if decimal is None:
        return [mask_missing_tokens(text, TEXT_MISSING_TOKENS) for text in texts], [], {}
    row_count = len(texts[0])
    stacked = _concatenate_columns(texts)
    numbers, text_indices, symbols, symbol_indices = parse_numbers(stacked, decimal, has_quantities)
    column_values = numbers.reshape(-1, row_count)
    number_counts = np.count_nonzero(~np.isnan(column_values), axis=1)
    units: dict[str, ColumnUnit] = {}
    unit_notes = {}
    for index, text in enumerate(texts):
        if symbols or text.name in cell_units:
            indices = symbol_indices.reshape(-1, row_count)[index] if symbols else np.full(row_count, NO_UNIT)
            unit, unit_notes[index] = unify_units(
                text.name, column_values[index], indices, symbols, cell_units.get(text.name)
            )
            if unit is not None:
                units[text.name] = unit
    # Testing the first rows rejects most continuous columns early.
    integer_mask = _mask_integer_columns(column_values[:, :_INTEGER_SCREEN_ROWS])
    if integer_mask.any():
        integer_mask = _mask_integer_columns(column_values)
    code_indices = text_indices[:0]
    if integer_mask.any():
        code_indices = stacked.str.contains(_CODE_PATTERN).arg_true().to_numpy()
    has_codes = np.bincount(code_indices // row_count, minlength=len(column_values)) > 0
    columns, notes = [], []
    for index, (text, values, is_integer) in enumerate(zip(texts, column_values, integer_mask, strict=True)):
        start, stop = np.searchsorted(text_indices, [index * row_count, (index + 1) * row_count])
        column = pl.Series(text.name, values, nan_to_null=True)
        if number_counts[index] < _MIN_NUMERIC_FRACTION * (number_counts[index] + stop - start):
            columns.append(mask_missing_tokens(text, TEXT_MISSING_TOKENS))
        elif is_integer and has_codes[index]:
            columns.append(mask_missing_tokens(text, MISSING_TOKENS))
        else:
            is_exact_integer = is_integer and not (abs(values) >= _MAX_EXACT_INTEGER).any()
            columns.append(column.cast(pl.Int64) if is_exact_integer else column)
            notes += unit_notes.get(index, [])
            if stop > start:
                first_row = RowNumber.from_index(text_indices[start] % row_count, first_number=1)
                message = (
                    t"Read {format_count(stop - start, 'cell')} of text among the numbers of {text.name} as "
                    t"missing values, the first in row {first_row}."
                )
                notes.append(Diagnostic("text_in_numeric_column", message, columns=[text.name]))
    numeric_names = {column.name for column in columns if column.dtype != pl.String}
    return columns, notes, {name: unit for name, unit in units.items() if name in numeric_names}


def _mask_integer_columns(column_values: FloatArray) -> BoolArray:
    """For values of shape (n_columns, n_rows), mask the columns that hold only integers and NaN."""
    return np.asarray(~((np.floor(column_values) < column_values) | np.isinf(column_values)).any(axis=1))
