"""Notations that only a whole column reveals: status flags (12.3 p), magnitudes ($1.0M) and durations (5:12).

One cell cannot show them: "4B" may be a code, "20 C" a temperature and "14:30" a time of day.
"""

from collections import defaultdict
from enum import Enum

import polars as pl

from covey.diagnostics import Diagnostic
from covey.formatting import format_list
from covey.io.units import CURRENCY_PATTERN, is_known_unit


class Notation(Enum):
    STATUS_FLAGS = "without their status flags, so 12.3 p is 12.3"
    MAGNITUDES = "with their magnitudes, so 1.5M is 1,500,000"
    DURATIONS = "as durations in seconds, so 5:12 is 312"


_EXPONENT_BY_MAGNITUDE = {
    suffix: exponent
    for exponent, suffixes in {
        3: "k K thousand",
        6: "M m MM mn mln Mio million",
        9: "B b bn Bn Mrd billion",
        12: "T tn trillion",
    }.items()
    for suffix in suffixes.split()
}
_NUMBER = r"[-+\u2212]?[0-9][0-9.,]*(?:[ \u00a0\u202f][0-9]{3}[0-9.,]*)*"
_MARK = r"\s?(?:\*{1,3}|[†‡]|\([a-zA-Z]{1,4}\.?\)|\[[a-zA-Z0-9]{1,2}\])"
_EUROSTAT_FLAGS = "[bcdefnprsuz]{1,3}"
_FLAG = rf"{_MARK}|\s(?:{_EUROSTAT_FLAGS}|(?:est|prov|prel|rev)\.?)|\s?[a-zA-Z]"
_MAGNITUDE = "|".join(sorted(_EXPONENT_BY_MAGNITUDE, key=len, reverse=True))
_MAGNITUDE_CELL = (
    rf"^([-+(\u2212]?(?:{CURRENCY_PATTERN} ?)?{_NUMBER}) ?({_MAGNITUDE})((?: ?{CURRENCY_PATTERN})?\)?)$"
)
_DURATION_CELL = r"^(?:([0-9]{1,4}):)??([0-9]{1,4}):([0-5][0-9](?:[.,][0-9]+)?)$"
# The forms that count as a number while the header is located, before any column is known.
NOTATION_PATTERN = (
    rf"^(?:{_NUMBER}(?:{_MARK}| {_EUROSTAT_FLAGS})"
    rf"|(?:{CURRENCY_PATTERN}{_NUMBER}|-?[0-9]+[.,][0-9]+)(?:{_MAGNITUDE}))$"
)
_MIN_DISTINCT_NUMBERS = 3  # a label such as "1 a" always has the same number
_MIN_DISTINCT_INTEGERS = 10  # before a magnitude; fewer may be codes, such as 4K and 8K
_MIN_MATCH_FRACTION = 0.8  # of a column's cells, together with the plain numbers
_MIN_PLAIN_FRACTION = 0.2  # of a column with decimals
_SCALE_LETTERS = frozenset("kKMTCFNS")  # magnitudes, temperatures and hemispheres
# Times of day lie mostly in waking hours.
_HOURS_PER_DAY = 24
_MIN_MEDIAN_HOUR = 6
_NOON = 12


def detect_notations(cells: pl.DataFrame, is_numeric: bool = False) -> dict[int, Notation]:
    """Return the notation of each column that has one, from a sample with the fields `column` and `cell`.

    is_numeric: whether the columns are known to hold numbers, so that a single cell is enough.
    """
    cell = pl.col("cell")
    candidates = cells.filter(cell.str.contains(r"^.{0,6}[0-9].*[^0-9]$|^[0-9]+:[0-9]"))
    if candidates.is_empty():
        return {}
    candidates = candidates.filter(
        cell.str.contains(rf"^{_NUMBER}(?:{_FLAG})$|{_MAGNITUDE_CELL}|{_DURATION_CELL}")
    )
    notations = {}
    samples = cells.drop_nulls().filter(pl.col("column").is_in(candidates["column"].implode()))
    for (column,), sample in samples.partition_by("column", as_dict=True).items():
        text = sample["cell"]
        if has_durations(text, is_numeric):
            notations[column] = Notation.DURATIONS
        elif _has_magnitudes(text, is_numeric):
            notations[column] = Notation.MAGNITUDES
        elif _has_status_flags(text, is_numeric):
            notations[column] = Notation.STATUS_FLAGS
    return notations


def has_durations(text: pl.Series, is_numeric: bool = False) -> bool:
    durations = text.filter(text.str.contains(_DURATION_CELL))
    if len(durations) <= len(text) / 2:
        return False
    hours = durations.str.extract(r"^([0-9]+)").cast(pl.Int64).to_numpy()
    has_clock_format = hours.max() > _NOON or durations.str.starts_with("0").any()
    is_daytime = 2 * (hours >= _MIN_MEDIAN_HOUR).sum() >= len(hours)
    return is_numeric or not (hours.max() <= _HOURS_PER_DAY and is_daytime and has_clock_format)


def _has_magnitudes(text: pl.Series, is_numeric: bool) -> bool:
    matches = text.filter(text.str.contains(_MAGNITUDE_CELL))
    if matches.str.contains(CURRENCY_PATTERN).any():
        return True
    # Without a currency, these are more often meters, a flag, kelvins, moles, bytes or teslas.
    matches = matches.filter(~matches.str.contains(r"[0-9 ][mb]$|MM$"))
    if matches.str.contains(" [KMBT]$").all() and matches.str.slice(-1).n_unique() < 2:
        return False
    if len(matches) + text.str.contains(f"^{_NUMBER}$").sum() < _MIN_MATCH_FRACTION * len(text):
        return False
    if matches.str.contains("[BT]$").all() and not matches.str.contains("[.,]").any():
        return False
    return is_numeric or matches.str.contains("[.,]").any() or matches.n_unique() >= _MIN_DISTINCT_INTEGERS


def _has_status_flags(text: pl.Series, is_numeric: bool) -> bool:
    suffixes = text.str.extract(rf"^{_NUMBER}({_FLAG})$").drop_nulls()
    plain_count = int(text.str.contains(f"^{_NUMBER}$").sum())
    # Capitals and attached letters also form codes, so they are flags only beside plain numbers.
    min_plain_fraction = _MIN_PLAIN_FRACTION if text.str.contains("[0-9][.,][0-9]").any() else 0.5
    has_plain_numbers = plain_count >= min_plain_fraction * len(text)
    flag_count = unit_count = 0
    for suffix, count in suffixes.value_counts().rows():
        letters = suffix.strip()
        if letters in ("d", "s"):  # days and seconds, or flags
            flag_count += count * has_plain_numbers
        elif not letters.isalpha():
            flag_count += count
        elif is_known_unit(letters) or letters in _SCALE_LETTERS or len(set(letters)) < len(letters):
            unit_count += count  # flags do not repeat, as the letters of ppb do
        elif has_plain_numbers or (letters.islower() and suffix != letters):
            flag_count += count
        else:
            unit_count += count
    if flag_count <= unit_count or len(suffixes) + plain_count < _MIN_MATCH_FRACTION * len(text):
        return False
    return is_numeric or text.n_unique() >= suffixes.n_unique() + _MIN_DISTINCT_NUMBERS


def remove_suffixes(cell: pl.Expr, notation: Notation) -> pl.Expr:
    """Return the number of each cell without its notation, which shows its decimal separator."""
    if notation is Notation.STATUS_FLAGS:
        return cell.str.strip_chars().str.replace(rf"^({_NUMBER})(?:{_FLAG})$", "$1")
    if notation is Notation.MAGNITUDES:
        return cell.str.strip_chars().str.replace(_MAGNITUDE_CELL, "$1$3")
    return cell.str.strip_chars().str.replace(_DURATION_CELL, "$3")


def rewrite_notation(text: pl.Series, notation: Notation, decimal: str) -> pl.Series:
    """Rewrite the cells in `notation` as ordinary numbers. Other cells are only stripped of spaces."""
    cell = pl.first().str.strip_chars()
    if notation is Notation.STATUS_FLAGS:
        rewritten = remove_suffixes(cell, notation)
    elif notation is Notation.MAGNITUDES:
        parts = cell.str.extract_groups(_MAGNITUDE_CELL).struct
        exponent = parts[1].replace_strict(_EXPONENT_BY_MAGNITUDE, default=None).cast(pl.String)
        rewritten = pl.concat_str(parts[0], pl.lit("e"), exponent, parts[2]).fill_null(cell)
    else:
        parts = cell.str.extract_groups(_DURATION_CELL).struct
        hours, minutes, seconds = (parts[index].str.replace(",", ".").cast(pl.Float64) for index in range(3))
        total = 3600 * hours.fill_null(0) + 60 * minutes + seconds
        rewritten = total.cast(pl.String).str.replace(".", decimal, literal=True).fill_null(cell)
    return text.to_frame().select(rewritten.alias(text.name)).to_series()


def describe_notations(notation_by_name: dict[str, Notation]) -> list[Diagnostic]:
    names_by_notation = defaultdict[Notation, list[str]](list)
    for name, notation in notation_by_name.items():
        names_by_notation[notation].append(name)
    return [
        Diagnostic(
            notation.name.lower(), f"Read the values of {format_list(names)} {notation.value}.", columns=names
        )
        for notation, names in names_by_notation.items()
    ]
