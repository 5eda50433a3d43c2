"""Choosing numbers with few significant digits, for thresholds and bin edges."""

import math
from collections.abc import Iterator

_STEP_DIGITS = (5, 1)
_MAX_DECADES = 17  # the precision of a float


def iter_round_steps(magnitude: float) -> Iterator[tuple[int, int]]:
    """Yield the steps 500, 100, 50, 10, ... as (digit, exponent), from above `magnitude` downwards."""
    first_exponent = math.floor(math.log10(magnitude)) + 1
    for exponent in range(first_exponent, first_exponent - _MAX_DECADES, -1):
        for digit in _STEP_DIGITS:
            yield digit, exponent


def find_roundest_number(low: float, high: float, *, includes_high: bool = False) -> float:
    """The number with the coarsest step between `low` and `high`, and of several the most central.

    `low` is excluded and must be less than `high`. The result is `high` if no float lies between them.
    """
    middle = low / 2 + high / 2
    for digit, exponent in iter_round_steps(max(abs(low), abs(high))):
        multiple = round(middle / max(float(f"{digit}e{exponent}"), math.ulp(0)))
        for candidate in (multiple, multiple + 1):
            number = float(f"{candidate * digit}e{exponent}")  # parsing avoids 0.30000000000000004
            if low < number < high or (includes_high and number == high):
                return number
    return high
