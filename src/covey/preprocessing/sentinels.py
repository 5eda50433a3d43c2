"""Detecting missing-value sentinels: numbers such as -999 that a data source writes for a missing value.

A candidate is a sentinel if it lies far outside the column's other values, unless the column is one in which
such a value is plausible, as 999 is among prices. A common candidate is presumed valid (a top tier, a cap or
a price), except in a rating scale or a bounded measurement such as age.
"""

import re
from typing import Literal

import numpy as np

from covey.preprocessing.name_heuristics import is_bounded_measurement_name, is_rating_name
from covey.runtime import FloatArray

# Of a candidate in its column. "unknown" is for new rows, which are encoded independently of each other.
type Frequency = Literal["rare", "common", "unknown"]

SENTINEL_VALUES = (99, 999, 9999, 99999, 999999, 999.9, 9999.9)
SIGNED_SENTINEL_VALUES = (*SENTINEL_VALUES, *(-value for value in SENTINEL_VALUES))

_MIN_COMMON_FRACTION = 0.05
_MIN_COMMON_COUNT = 3
_MAX_TIER_COUNT = 12
_MIN_NINE_ENDING_FRACTION = 0.6
_PRICE_SAMPLE_SIZE = 1000
_MAX_RATING = 30  # of a scale in steps of 1
_MIN_SCALE_LEVEL_COUNT = 4  # of a scale in other steps; 0, 10, 20 is more likely a list of tiers
_SCALE_MAXIMA = (1, 5, 10, 100)
_YOUNGEST_ADULT_AGES = (15, 25)
_OLDEST_ADULT_AGES = (60, 110)
# Limits on the ratio of a valid value to the largest other value.
_MAX_NEW_VALUE_RATIO = 5
_MAX_PLAUSIBLE_RATIO = 100
_MAX_TOP_TIER_RATIO = 1000
_PRICE_NAME_PATTERN = (
    r"(?i)price|cost|(?<![a-z])(fees?|fare|rent|mrr)(?![a-z])|tariff|premium|preis|prix|precio|[$€£]"
)


def classify_frequency(count: int, row_count: int) -> Frequency:
    return "common" if count >= max(_MIN_COMMON_COUNT, _MIN_COMMON_FRACTION * row_count) else "rare"


def find_sentinels(
    candidates: tuple[float, ...], column_name: str, other_values: FloatArray, frequency: Frequency
) -> list[float]:
    """Return the `candidates` that are sentinels in a column whose sorted `other_values` are valid."""
    low, high = float(other_values[0]), float(other_values[-1])
    out_of_range_values = [
        value for value in candidates if min(abs(low - value), abs(high - value)) > 2 * (high - low)
    ]
    if not out_of_range_values:
        return []
    max_valid_value = (
        high * _estimate_max_valid_ratio(column_name, other_values, frequency) if high > 0 else 0
    )
    return [value for value in out_of_range_values if not 0 < value <= max_valid_value]


def mask_sentinels(values: FloatArray, lower_bound: float, upper_bound: float) -> FloatArray:
    """Replace by NaN the sentinels at or beyond the bounds from `NumericColumn.find_sentinel_bounds`."""
    is_beyond_bounds = (values <= lower_bound) | (values >= upper_bound)
    if not is_beyond_bounds.any():
        return values
    # The lower bound may be -9, which is a sentinel only in discrete columns.
    is_candidate = np.isin(values, SIGNED_SENTINEL_VALUES) | (values == lower_bound)
    return np.where(is_beyond_bounds & is_candidate, np.nan, values)


def _estimate_max_valid_ratio(column_name: str, other_values: FloatArray, frequency: Frequency) -> float:
    """Return the largest ratio of a valid value to the maximum of `other_values`.

    It is 0 if every out-of-range candidate is a sentinel. Prices and columns of a few repeated levels get a
    higher ratio, because their levels may be tiers that grow geometrically, such as 5, 20, 50 and 999.
    """
    levels = other_values[np.append(True, other_values[1:] != other_values[:-1])]
    is_binary = np.array_equal(levels, [0, 1])
    is_price = bool(re.search(_PRICE_NAME_PATTERN, column_name)) and not (
        is_binary or is_rating_name(column_name)
    )
    if _are_rating_levels(levels) and not is_price:
        return 0
    is_tiered = is_price or (len(levels) <= _MAX_TIER_COUNT and len(other_values) >= 2 * len(levels))
    if frequency == "common":
        if not is_price and (is_bounded_measurement_name(column_name) or _is_adult_age_range(levels)):
            return 0
        return _MAX_TOP_TIER_RATIO if is_tiered else _MAX_PLAUSIBLE_RATIO
    if _has_price_endings(other_values):
        return _MAX_PLAUSIBLE_RATIO
    if frequency == "unknown":
        return _MAX_PLAUSIBLE_RATIO if is_tiered else _MAX_NEW_VALUE_RATIO
    return 0


def _has_price_endings(values: FloatArray) -> bool:
    """Return whether the integer parts mostly end in 9, as in 49 and 19.99."""
    sample = values[:: len(values) // _PRICE_SAMPLE_SIZE + 1]
    return bool(np.mean(np.floor(sample) % 10 == 9) > _MIN_NINE_ENDING_FRACTION)


def _are_rating_levels(levels: FloatArray) -> bool:
    """Return whether the distinct values are a bounded scale or small counts: 1 to 5, or 0, 25, ... 100."""
    if len(levels) < 2 or levels[0] > 1 or levels[-1] > max(_SCALE_MAXIMA):
        return False
    steps = np.diff(levels)
    if np.median(steps) == 1 and levels[-1] <= _MAX_RATING:
        return True
    return (
        len(levels) >= _MIN_SCALE_LEVEL_COUNT and levels[-1] in _SCALE_MAXIMA and np.allclose(steps, steps[0])
    )


def _is_adult_age_range(levels: FloatArray) -> bool:
    """Return whether the distinct values are many integers from about 18 to about 80."""
    return bool(
        len(levels) > _MAX_TIER_COUNT
        and _YOUNGEST_ADULT_AGES[0] <= levels[0] <= _YOUNGEST_ADULT_AGES[1]
        and _OLDEST_ADULT_AGES[0] <= levels[-1] <= _OLDEST_ADULT_AGES[1]
        and (levels == np.floor(levels)).all()
    )
