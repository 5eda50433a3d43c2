"""Converting new rows to the units of the fitted rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from covey.diagnostics import Diagnostic
from covey.exceptions import InputError
from covey.io.column_names import find_column_name
from covey.io.number_parsing import find_unit_symbol, to_float_array
from covey.io.table import Table
from covey.io.units import (
    PERCENT,
    ColumnUnit,
    convert_values,
    is_convertible,
    is_same_unit,
    scale_values,
    validate_single_unit,
)
from covey.runtime import FloatArray

type SampleGetter = Callable[[str], FloatArray]  # from a column's name to typical fitted values

_MIN_DISTRIBUTION_SIZE = 10


def convert_table(
    table: Table,
    names: tuple[str, ...],
    fitted_units: Mapping[str, ColumnUnit] | None,
    get_sample: SampleGetter,
) -> tuple[Table, list[Diagnostic]]:
    """Return the table with the columns `names` in their fitted units, and a note for each conversion.

    `fitted_units` is None for a result saved in format 1 or 2, which used each number as it is stored.
    """
    if not table.units and not fitted_units:
        return table, []
    converted_columns = []
    notes = []
    table_names = dict.fromkeys(table.values.columns)
    for name in names:
        table_name = find_column_name(name, table_names)
        if table_name is None:
            continue  # the encoder reports every absent column at once
        unit = table.units.get(table_name)
        values = None
        if fitted_units is None:
            if unit is not None and unit.stores_fractions:
                values = scale_values(table.get_float_column(table_name), 0.01)
        elif unit is not None or name in fitted_units:
            fitted_unit = fitted_units.get(name)
            values, note = _convert_column(table, table_name, unit, fitted_unit, partial(get_sample, name))
            if note is not None:
                notes.append(note)
        if values is not None:
            converted_columns.append(pl.Series(table_name, values, nan_to_null=True))
    if converted_columns:
        table = replace(table, values=table.values.with_columns(converted_columns))
    return table, notes


def rescale_percent_columns(
    rows: FloatArray, names: tuple[str, ...], fitted_units: Mapping[str, ColumnUnit], get_sample: SampleGetter
) -> FloatArray:
    """Rescale the percentage columns of an array, which has no units and may store 25% as 0.25."""
    percent_indices = [
        index
        for index, name in enumerate(names)
        if name in fitted_units and fitted_units[name].symbol == PERCENT
    ]
    converted = rows.copy() if percent_indices else rows
    for index in percent_indices:
        sample, unit = get_sample(names[index]), fitted_units[names[index]]
        factor = _choose_percent_factor(rows[:, index], sample, 100, unit.stores_fractions)
        converted[:, index] = scale_values(rows[:, index], factor)
    return converted


def _convert_column(
    table: Table,
    name: str,
    unit: ColumnUnit | None,
    fitted_unit: ColumnUnit | None,
    get_sample: Callable[[], FloatArray],
) -> tuple[FloatArray | None, Diagnostic | None]:
    """Return the values that replace the column, or None to keep it, and a note if they were converted.

    If both columns have a unit, the values are converted to `fitted_unit`. Text whose unit the reader did not
    detect is parsed, even if it needs no conversion. If only one column has a unit and that unit is percent,
    the values may be rescaled by `_choose_percent_factor`.
    """
    validate_single_unit(name, unit)
    column = table.get_column(name)
    symbol = unit.symbol if unit else None
    if unit is None and column.dtype == pl.String:
        symbol = find_unit_symbol(column)
    fitted_symbol = fitted_unit.symbol if fitted_unit else None
    if symbol and fitted_symbol:
        if not is_convertible(symbol, fitted_symbol):
            raise InputError(
                f"The column {name!r} is in {symbol}, but the fitted rows are in {fitted_symbol}. "
                f"Convert its values to {fitted_symbol}."
            )
        values = to_float_array(column, table.decimal, accepts_any_unit=True)
        if is_same_unit(symbol, fitted_symbol):
            return (None if unit else values), None
        message = f"Converted {name} from {symbol} to {fitted_symbol}, the unit of the fitted rows."
        return convert_values(values, symbol, fitted_symbol), Diagnostic("units_converted", message)
    known_unit = unit or fitted_unit
    if known_unit is None or known_unit.symbol != PERCENT:
        return None, None
    values = table.get_float_column(name)
    factor = _choose_percent_factor(values, get_sample(), 0.01 if unit else 100, known_unit.stores_fractions)
    if factor == 1:
        return None, None
    message = f"Multiplied {name} by {factor:g} to match the fitted rows, since 25% equals 0.25."
    return scale_values(values, factor), Diagnostic("percentages_rescaled", message)


def _choose_percent_factor(
    values: FloatArray, sample: FloatArray, factor: float, is_factor_default: bool
) -> float:
    """Return 1 or `factor`, if one of `values` and the fitted `sample` is in percent and one has no unit.

    The unitless column may represent 25% as 25 or as 0.25. In the second case, new unitless values need
    `factor` 100 (0.25 to 25), and new percentages need `factor` 0.01 (25 to 0.25).

    is_factor_default: whether the percent column's source stores fractions, as Excel does. The unitless
    column is then presumed to contain fractions too. The default is overridden only if it puts `values`
    outside the range of `sample` and the alternative puts them inside.
    """
    default, alternative = (factor, 1) if is_factor_default else (1, factor)
    values = values[np.abs(values) > 0]
    sample = sample[np.isfinite(sample)]
    if not len(values) or not len(sample):
        return default
    low, high = np.quantile(sample, [0.02, 0.98])
    margin = (high - low) / 2
    # A few values may all lie just below the range by chance.
    if len(values) < _MIN_DISTRIBUTION_SIZE:
        low -= margin
    high += margin

    def compute_fraction_in_range(multiplier: float) -> float:
        return float(np.mean((values * multiplier >= low) & (values * multiplier <= high)))

    is_contradicted = (
        compute_fraction_in_range(default) < 0.1 and compute_fraction_in_range(alternative) > 0.5
    )
    return alternative if is_contradicted else default
