"""A numeric column and its statistics, which use the sorted values and so ignore row order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covey.preprocessing.sentinels import SIGNED_SENTINEL_VALUES, classify_frequency, find_sentinels
from covey.runtime import FloatArray

MAX_DISCRETE_VALUES = 12
MIN_VALUE_FRACTION = 0.4  # of the most complete column's value count; a column with fewer is mostly empty
_SURVEY_SENTINEL = -9


@dataclass(frozen=True, eq=False)
class NumericColumn:
    name: str
    values: FloatArray  # one for each row, with NaN for missing values
    sorted_values: FloatArray  # without the missing values
    ordinal_levels: Mapping[str, float] | None = None  # the rank of each token, if the input was ordinal text
    sentinel: float = np.nan  # the value that `detect_and_mask_sentinel` replaced by NaN

    @classmethod
    def from_values(
        cls, name: str, values: FloatArray, ordinal_levels: Mapping[str, float] | None = None
    ) -> NumericColumn:
        sorted_values = np.sort(values)  # NaN sorts last
        return cls(name, values, sorted_values[: np.searchsorted(sorted_values, np.nan)], ordinal_levels)

    @cached_property
    def n_distinct(self) -> int:
        if not len(self.sorted_values):
            return 0
        return int(np.count_nonzero(self.sorted_values[1:] != self.sorted_values[:-1])) + 1

    @cached_property
    def is_integer(self) -> bool:
        # Testing a prefix first rejects most continuous columns early.
        return all((part == np.floor(part)).all() for part in (self.sorted_values[:64], self.sorted_values))

    @property
    def is_discrete(self) -> bool:
        """Whether the column has a few integer levels, as ratings, small counts and ordinal text do."""
        return self.n_distinct <= MAX_DISCRETE_VALUES and self.is_integer

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([self.minimum, self.maximum]).all())

    @property
    def minimum(self) -> float:
        return float(self.sorted_values[0])

    @property
    def maximum(self) -> float:
        return float(self.sorted_values[-1])

    def get_quantile(self, probability: float) -> float:
        """Return the nearest-rank quantile."""
        return float(self.sorted_values[round(probability * (len(self.sorted_values) - 1))])

    def get_quantiles(self, probabilities: FloatArray) -> FloatArray:
        return self.sorted_values[np.rint(probabilities * (len(self.sorted_values) - 1)).astype(np.int64)]

    def compute_ranks(self, values: FloatArray) -> FloatArray:
        """Return the mid-ranks of `values` in the column, from 0 to 1, and NaN for missing values."""
        left, right = (np.searchsorted(self.sorted_values, values, side) for side in ("left", "right"))
        return np.where(np.isnan(values), np.nan, (left + right) / (2 * max(1, len(self.sorted_values))))

    def is_within(self, low: float, high: float) -> bool:
        return low <= self.minimum and self.maximum <= high

    def is_mostly_within(self, low: float, high: float) -> bool:
        """Return whether the 5th to 95th percentiles lie in the range, which tolerates a few sentinels."""
        return low <= self.get_quantile(0.05) and self.get_quantile(0.95) <= high

    def detect_and_mask_sentinel(self) -> NumericColumn:
        """Return the column with its minimum or maximum replaced by NaN, if that value is a sentinel."""
        if self.n_distinct < 3:
            return self
        value_count = len(self.sorted_values)
        for candidate in (self.minimum, self.maximum):
            if candidate not in self._sentinel_candidates:
                continue
            other_values = self.sorted_values[self.sorted_values != candidate]
            frequency = classify_frequency(value_count - len(other_values), value_count)
            # Two other values show the column's range only if they are adjacent, as 0 and 1 are.
            has_known_range = self.n_distinct > 3 or other_values[-1] - other_values[0] == 1
            if has_known_range and find_sentinels((candidate,), self.name, other_values, frequency):
                values = np.where(self.values == candidate, np.nan, self.values)
                return replace(self, values=values, sorted_values=other_values, sentinel=candidate)
        return self

    def find_sentinel_bounds(self) -> tuple[float, float]:
        """Return the nearest values below and above the column that would be sentinels in new rows.

        A side without such a value has an infinite bound.
        """
        sentinels = find_sentinels(
            self._sentinel_candidates, self.name, self.sorted_values, frequency="unknown"
        )
        lower_bound = max((value for value in sentinels if value < self.minimum), default=-np.inf)
        upper_bound = min((value for value in sentinels if value > self.maximum), default=np.inf)
        return lower_bound, upper_bound

    @property
    def _sentinel_candidates(self) -> tuple[float, ...]:
        return (*SIGNED_SENTINEL_VALUES, _SURVEY_SENTINEL) if self.is_discrete else SIGNED_SENTINEL_VALUES
