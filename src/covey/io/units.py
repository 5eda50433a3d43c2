"""Units of measurement: their symbols, conversion between them, and the unit of a column."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray

PERCENT = "%"
NO_UNIT = -1  # the symbol index of a cell without a unit

# For each dimension, the size of each unit. Symbols in one key are synonyms. Parsing and conversion both
# derive from this table and `_CURRENCIES`. Cells are in Unicode form NFKC, which turns m² into m2.
_UNIT_SIZES: dict[str, dict[str, float]] = {
    "ratio": {"% percent pct": 1, "‰": 0.1},
    "mass": {
        "\u03bcg mcg": 1e-6,
        "mg": 1e-3,
        "g gram grams": 1,
        "kg kgs Kg KG kilogram kilograms": 1e3,
        "t tonne tonnes": 1e6,
        "oz ounce ounces": 28.349523125,
        "lb lbs": 453.59237,
        "st stone": 6350.29318,
    },
    "length": {
        "nm": 1e-9,
        "\u03bcm": 1e-6,
        "mm": 1e-3,
        "cm": 0.01,
        "m meter meters metre metres": 1,
        "km": 1e3,
        "in inch inches": 0.0254,
        "ft foot feet": 0.3048,
        "yd yard yards": 0.9144,
        "mi mile miles": 1609.344,
    },
    "area": {"cm2 cm²": 1e-4, "m2 m² sqm": 1, "ha": 1e4, "km2 km²": 1e6, "ft2 ft² sqft": 0.09290304},
    "volume": {"ml mL": 1e-3, "cl cL": 0.01, "dl dL": 0.1, "l L liter liters litre litres": 1},
    "time": {
        "ns": 1e-9,
        "\u03bcs": 1e-6,
        "ms": 1e-3,
        "s sec secs second seconds": 1,
        "min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
        "week weeks": 604_800,
        "month months": 2_629_800,
        "yr yrs year years": 31_557_600,
    },
    "speed": {"km/h kph": 1, "mph": 1.609344, "m/s": 3.6},
    "power": {"W": 1, "kW": 1e3, "MW": 1e6},
    "energy": {"Wh": 3.6, "kWh": 3600, "MWh": 3.6e6, "kcal": 4.184, "kJ": 1},
    "temperature": {"°C": 1, "°F": 5 / 9},
    "angle": {"°": 1},
    "frequency": {"Hz": 1, "kHz": 1e3, "MHz": 1e6, "GHz": 1e9},
    "pressure": {
        "Pa": 1,
        "hPa mbar": 100,
        "kPa": 1e3,
        "bar": 1e5,
        "psi": 6894.757293168,
        "mmHg": 133.322387415,
    },
    "data": {
        "B byte bytes": 1,
        "kB KB": 1e3,
        "MB": 1e6,
        "GB": 1e9,
        "TB": 1e12,
        "KiB": 2**10,
        "MiB": 2**20,
        "GiB": 2**30,
        "TiB": 2**40,
    },
    # Conversion between these two depends on the substance.
    "mass concentration": {"mg/L mg/l": 1, "mg/dL mg/dl": 10, "g/L g/l mg/mL mg/ml": 1e3, "g/dL g/dl": 1e4},
    "molar concentration": {"\u03bcmol/L \u03bcmol/l": 1e-3, "mmol/L mmol/l": 1, "mol/L mol/l": 1e3},
    # Irregular plurals, which would otherwise be two conflicting units.
    "people": {"person persons people": 1},
    "children": {"child children": 1},
}
# Exchange rates vary, so each currency is a dimension of its own. $USD is the unit of the cell "$5 USD".
_CURRENCIES = (
    *("$ US$ USD $USD", "€ EUR €EUR", "£ GBP £GBP", "¥ JPY ¥JPY", "₹ INR"),
    *("C$ CA$ CAD $CAD", "A$ AU$ AUD $AUD", "kr kr.", "CHF", "SEK", "NOK", "DKK", "zł", "Kč"),
)
_MEASUREMENT_UNITS = {
    symbol: (dimension, size)
    for dimension, sizes in _UNIT_SIZES.items()
    for symbols, size in sizes.items()
    for symbol in symbols.split()
}
_CURRENCY_UNITS = {symbol: (symbols, 1.0) for symbols in _CURRENCIES for symbol in symbols.split()}
_UNITS = _MEASUREMENT_UNITS | _CURRENCY_UNITS
# After digits, these also form codes and ordinals: 4B, 3d, 1990s, 1st.
_AMBIGUOUS_SYMBOLS = {"B", "d", "s", "st", "t", "W"}


def _build_alternation(symbols: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(symbols)))


CURRENCY_PATTERN = f"(?:[A-Z]{{0,2}}[$€£¥₹₩₽₺₪]|{_build_alternation(_CURRENCY_UNITS)})"
# The symbols that make a cell a number by themselves, without evidence from the rest of its column.
AFFIX_PATTERN = f"(?:{CURRENCY_PATTERN}|{_build_alternation(_MEASUREMENT_UNITS.keys() - _AMBIGUOUS_SYMBOLS)})"
AMBIGUOUS_SYMBOL_PATTERN = f"(?:{_build_alternation(_AMBIGUOUS_SYMBOLS)})"

_ZERO_POINTS = {"°F": 32.0}
_UNITLESS_SENTINELS = (-999, -9999, -99999, -999999)  # missing in any unit
_SIGNIFICANT_DIGITS = 14
_MIN_PLAIN_COUNT = 10
_MIN_PERCENT_TO_FRACTION_RATIO = 10


class ColumnUnit(NamedTuple):
    symbol: str
    stores_fractions: bool = False  # the source holds 25% as the number 0.25
    conflict: str | None = None  # the symbol of a unit in the column that cannot be converted


def is_convertible(source: str, target: str) -> bool:
    return get_unit_definition(source)[0] == get_unit_definition(target)[0]


def is_same_unit(source: str, target: str) -> bool:
    return get_unit_definition(source) == get_unit_definition(target)


def is_known_unit(symbol: str) -> bool:
    return symbol in _UNITS


def get_unit_definition(symbol: str) -> tuple[str, float]:
    """Return the unit's dimension and size. An unknown unit is a dimension of its own."""
    # Letter case and plurals do not distinguish words (Bag, bags), but they do distinguish symbols (mV, MV).
    is_word = len(symbol) > 2 and symbol.isalpha() and symbol[1:].islower()
    if symbol in _UNITS or not is_word:
        return _UNITS.get(symbol, (f"unknown {symbol}", 1))
    word = symbol.lower()
    return _UNITS.get(word, (f"unknown {word.rstrip('eisy')}", 1))


def convert_values(values: FloatArray, source: str, target: str) -> FloatArray:
    factor = get_unit_definition(source)[1] / get_unit_definition(target)[1]
    return scale_values(values, factor, _ZERO_POINTS.get(target, 0) - factor * _ZERO_POINTS.get(source, 0))


def scale_values(values: FloatArray, factor: float, offset: float = 0.0) -> FloatArray:
    """Return `values * factor + offset`, rounded so that 0.07 times 100 is exactly 7."""
    import polars as pl

    scaled = pl.Series(values * factor + offset).round_sig_figs(_SIGNIFICANT_DIGITS).to_numpy()
    return np.where(np.isin(values, _UNITLESS_SENTINELS), values, scaled)


def unify_units(
    name: str,
    values: FloatArray,
    symbol_indices: IntArray,
    symbols: Sequence[str],
    format_symbol: str | None = None,
) -> tuple[ColumnUnit | None, list[Diagnostic]]:
    """Convert `values` in place to the column's most frequent unit. Returns that unit, and notes.

    symbol_indices: for each cell, an index into the sorted `symbols`, or `NO_UNIT`.
    format_symbol: the unit that a workbook's number format gives the column's plain numbers.
    A value that cannot be converted becomes NaN, and its symbol is the unit's `conflict`.
    """
    counts = np.bincount(symbol_indices + 1, minlength=len(symbols) + 1)[1:]
    target = format_symbol or (symbols[int(counts.argmax())] if counts.any() else None)
    if target is None:
        return None, []
    notes = []
    conflict = None
    for index in np.flatnonzero(counts).tolist():
        symbol = symbols[index]
        if is_same_unit(symbol, target):
            continue
        has_symbol = symbol_indices == index
        if is_convertible(symbol, target):
            values[has_symbol] = convert_values(values[has_symbol], symbol, target)
            message = f"Converted {counts[index]:,} of the values of {name} from {symbol} to {target}."
            notes.append(Diagnostic("units_unified", message, columns=[name]))
        else:
            values[has_symbol] = np.nan
            conflict = conflict or symbol
    is_plain = symbol_indices == NO_UNIT
    if target == PERCENT and (format_symbol or _is_fraction_scale(values[is_plain], values[~is_plain])):
        values[is_plain] = scale_values(values[is_plain], 100)
        if not format_symbol:
            message = f"Read the numbers without % in {name} as fractions, so 0.25 is 25%."
            notes.append(Diagnostic("fractions_as_percentages", message, columns=[name]))
        return ColumnUnit(target, stores_fractions=True, conflict=conflict), notes
    return ColumnUnit(target, conflict=conflict), notes


def _is_fraction_scale(plain: FloatArray, percentages: FloatArray) -> bool:
    """Return whether the plain numbers of a column are on the scale of 0.25, beside cells such as 25%."""
    plain, percentages = (np.abs(part[np.abs(part) > 0]) for part in (plain, percentages))
    if not len(plain) or not len(percentages) or np.median(plain) >= 1:
        return False
    typical_percentage = np.median(percentages)
    is_bounded = len(plain) >= _MIN_PLAIN_COUNT and plain.max() <= 1 < typical_percentage
    return bool(is_bounded or typical_percentage > _MIN_PERCENT_TO_FRACTION_RATIO * np.median(plain))


def validate_single_unit(name: str, unit: ColumnUnit | None) -> None:
    if unit is not None and unit.conflict is not None:
        raise InputError(
            t"The column {name!r} mixes the units {unit.symbol} and {unit.conflict}, which cannot be "
            t"converted. Write its values in one unit, or leave the column out with {Option('exclude')}."
        )
