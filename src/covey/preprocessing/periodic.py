"""Periodic columns, such as the hour or a direction in degrees, as two coordinates on a circle."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from covey.preprocessing import name_heuristics
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.sentinels import SIGNED_SENTINEL_VALUES
from covey.runtime import FloatArray

_MIN_CALENDAR_COVERAGE = 0.6  # of the period. With less, the two ends of the range are not neighbors
_MIN_ANGLE_COVERAGE = 0.8
_STEP_COUNT_RANGE = (5, 100)  # per period. Fewer levels are categories, and more are nearly continuous
_HASH_MULTIPLIER = 1e4


class PeriodicScale(NamedTuple):
    period: float
    origin: float  # decoded values lie within one period above it
    radius: float
    step: float = 0.0  # to which the values were rounded, if that is coarse

    def encode(self, values: FloatArray, offsets: FloatArray | float = 0.0) -> FloatArray:
        """Return coordinates of shape (n, 2), with NaN for missing values and for sentinels such as 999.

        `offsets`, within ±0.5, dequantize the values. Methods detect rounding by equally spaced values, which
        a sine does not have, so each hour would otherwise become a cluster.
        """
        is_sentinel = (np.abs(values) > self.period) & np.isin(values, SIGNED_SENTINEL_VALUES)
        angles = np.where(is_sentinel, np.nan, (values + self.step * offsets) % self.period) * (
            math.tau / self.period
        )
        return np.asarray(self.radius * np.column_stack([np.cos(angles), np.sin(angles)]))

    def decode(self, coordinates: FloatArray) -> FloatArray:
        values = np.arctan2(coordinates[:, 1], coordinates[:, 0]) * (self.period / math.tau)
        return np.asarray((values - self.origin) % self.period + self.origin)


def fit_periodic_scale(column: NumericColumn, period: float, scale: str) -> PeriodicScale:
    """Choose the radius at which the column has the weight of one numeric column under `scale`."""
    starts_at_zero = column.minimum == 0 or (column.minimum > 0 and column.maximum < period)
    origin = 0.0 if starts_at_zero else (column.minimum + column.maximum - period) / 2
    if scale == "none":  # a short arc keeps its length
        return PeriodicScale(period, origin, period / math.tau)
    gaps = np.diff(column.sorted_values)
    step = float(gaps.min(where=gaps > 0, initial=period))
    unit_scale = PeriodicScale(period, origin, 1.0)
    if _STEP_COUNT_RANGE[0] <= period / step <= _STEP_COUNT_RANGE[1]:
        unit_scale = unit_scale._replace(step=step)
    if scale == "minmax":
        return unit_scale._replace(radius=0.5)
    coordinates = unit_scale.encode(column.sorted_values)
    coordinates = coordinates[~np.isnan(coordinates[:, 0])]
    if not len(coordinates) or (coordinates == coordinates[0]).all():
        return unit_scale
    return unit_scale._replace(radius=float(coordinates.var(axis=0).sum() ** -0.5))


def compute_row_offsets(features: FloatArray, seed: int) -> FloatArray | float:
    """Hash each row of `features` (n_features, n_rows) to ±0.5, so that equal rows get equal offsets."""
    if not len(features):
        return 0.0
    multipliers = _HASH_MULTIPLIER * np.sqrt(np.arange(len(features)) + seed + math.pi)
    fractions = np.nan_to_num(features) * multipliers[:, None] % 1
    return np.asarray(fractions.sum(axis=0) % 1 - 0.5)


def resolve_periods(
    columns: Sequence[NumericColumn], requested_periods: Mapping[str, float]
) -> dict[str, float]:
    """Return each periodic column's period. A requested period of 0 keeps a column linear."""
    periods = {column.name: detect_period(column) for column in columns} | dict(requested_periods)
    return {name: period for name, period in periods.items() if period}


def detect_period(column: NumericColumn) -> float:
    """Return the period that the name suggests if the values span most of it, and else 0."""
    if column.ordinal_levels is not None:
        return 0
    period: float
    if period := name_heuristics.get_calendar_period(column.name):
        spans_period = column.maximum - column.minimum >= _MIN_CALENDAR_COVERAGE * period
        return period if spans_period and column.is_within(0, period + 1) else 0
    if name_heuristics.is_angle_name(column.name):
        for period in (360, math.tau):
            coverage = (column.maximum - column.minimum) / period
            is_in_range = column.is_within(0, 1.001 * period) or column.is_within(
                -0.501 * period, 0.501 * period
            )
            if is_in_range and coverage >= _MIN_ANGLE_COVERAGE and not (period < 360 and column.is_integer):
                return period
    return 0
