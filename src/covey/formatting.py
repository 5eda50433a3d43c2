"""Formatting values for messages and summaries."""

import math
from collections.abc import Iterable

_MAX_TEXT_LENGTH = 40

# Magnitudes outside this range are written in scientific notation.
_MIN_POSITIONAL_MAGNITUDE = 1e-4
_MAX_POSITIONAL_MAGNITUDE = 1e15

_DEFAULT_DIGITS = 3
_MAX_DIGITS = 12


def format_list(names: Iterable[object], max_items: int = 6) -> str:
    """Join names for a sentence: "a, b and c", or "a, b, c and 40 more"."""
    items = [str(name) for name in names]
    if len(items) > max_items:
        items = [*items[: max_items - 1], f"{len(items) - max_items + 1:,} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_count(count: int, noun: str) -> str:
    """For example "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_count_range(minimum: int, maximum: int, noun: str) -> str:
    """For example "3 to 8 rows", or "8 rows" if the bounds are equal."""
    upper_bound = format_count(maximum, noun)
    return f"{minimum:,} to {upper_bound}" if minimum < maximum else upper_bound


def format_row_share(count: int, total: int) -> str:
    """For example "12 rows (4%)"."""
    return f"{format_count(count, 'row')} ({format_percent(count / total)})"


def format_label(label: object) -> str:
    """A cluster label as text, with "noise" for -1."""
    if label == -1:
        return "noise"
    if isinstance(label, float) and label.is_integer():  # missing values turn an integer column into floats
        label = int(label)
    return truncate_text(str(label))


def truncate_text(text: str) -> str:
    """Collapse whitespace, and replace the middle of a long text by an ellipsis."""
    text = " ".join(text.split())
    if len(text) <= _MAX_TEXT_LENGTH:
        return text
    head_length = _MAX_TEXT_LENGTH // 2
    tail_length = _MAX_TEXT_LENGTH - head_length - len("...")
    return f"{text[:head_length]}...{text[-tail_length:]}"


def format_percent(share: float) -> str:
    """A whole percentage. A share between 0 and 1 is never rounded to 0% or 100%."""
    if 1e-9 < share < 0.005:
        return "<1%"
    if 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return f"{abs(share):.0%}"


def format_number(value: float, digits: int = _DEFAULT_DIGITS) -> str:
    """Round the fractional part to `digits` significant digits in all, and drop trailing zeros."""
    magnitude = abs(value)
    if magnitude >= _MAX_POSITIONAL_MAGNITUDE or 0 < magnitude < _MIN_POSITIONAL_MAGNITUDE:
        return f"{value:.{digits}g}"
    decimals = _count_decimals(magnitude, digits) if value else 0
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def format_date(days_since_epoch: float, with_time: bool = False) -> str:
    """An ISO date. If `with_time`, a fraction of a day is added as a time, to the second."""
    import numpy as np

    if with_time and days_since_epoch % 1:
        return str(np.datetime64(round(days_since_epoch * 86_400), "s")).replace("T", " ")
    return str(np.datetime64(math.floor(days_since_epoch), "D"))


def format_number_pair(first: float, second: float) -> tuple[str, str]:
    """Format two numbers with just enough digits to show how they differ."""
    difference = abs(first - second)
    magnitude = max(abs(first), abs(second))
    digits = _DEFAULT_DIGITS
    if difference > 1e-12 * magnitude:
        digits = min(_MAX_DIGITS, max(digits, math.ceil(math.log10(magnitude / difference)) + 1))
    if magnitude >= _MIN_POSITIONAL_MAGNITUDE:
        # The smaller number gets no more decimals than the larger. Adding 0.0 removes a negative zero.
        decimals = _count_decimals(magnitude, digits)
        first = round(first, decimals) + 0.0
        second = round(second, decimals) + 0.0
    return format_number(first, digits), format_number(second, digits)


def _count_decimals(magnitude: float, significant_digits: int) -> int:
    return max(0, significant_digits - 1 - math.floor(math.log10(magnitude)))
