"""Finding a table's latitude and longitude, and deciding whether it is clustered by location alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.preprocessing import exclusion_reasons, name_heuristics
from covey.preprocessing.numeric_column import NumericColumn

_INTEGER_DIVISORS = (1e6, 1e7)  # microdegrees, and the unit of phones and autopilots
_MAX_PROJECTED_METERS = 1e7  # smaller integers may be a northing and an easting
_MIN_TABLE_MEASUREMENTS = 3  # with this many, a table is not a list of locations
_MIN_BIMODAL_VARIANCE_FRACTION = 0.82  # the best split explains 0.64 of a normal's, 0.75 of a uniform's


class Location(NamedTuple):
    names: tuple[str, ...]  # of the latitude and the longitude
    units_per_degree: float = 1.0


def find_location(columns: Sequence[NumericColumn]) -> Location | None:
    """Return the location, if both names and values indicate degrees or degrees scaled to integers."""
    column_by_name = {column.name: column for column in columns if len(column.sorted_values)}
    names = name_heuristics.find_location_names(list(column_by_name))
    if names is None:
        return None
    latitude, longitude = (column_by_name[name] for name in names)
    divisors = [1.0]
    if latitude.is_integer and longitude.is_integer:
        if exponent := name_heuristics.get_decimal_exponent(latitude.name):
            divisors.append(10.0**exponent)
        elif max(abs(column.get_quantile(0.5)) for column in (latitude, longitude)) > _MAX_PROJECTED_METERS:
            divisors += _INTEGER_DIVISORS
    for divisor in divisors:
        if latitude.is_mostly_within(-90 * divisor, 90 * divisor) and longitude.is_mostly_within(
            -360 * divisor, 360 * divisor
        ):
            return Location(names, divisor)
    return None


def find_non_location_columns(columns: Sequence[NumericColumn], metric: str | None) -> dict[str, str]:
    """In a list of locations, find every column but the latitude and longitude."""
    location = find_location(columns)
    if location is None or (metric != "haversine" and _has_measurements(columns, location)):
        return {}
    return {
        column.name: exclusion_reasons.NOT_LOCATION for column in columns if column.name not in location.names
    }


def _has_measurements(columns: Sequence[NumericColumn], location: Location) -> bool:
    """Return whether the other columns are more than annotations of the location.

    They are if there are three, if two precede the location, or if one has groups of its own.
    """
    measurements = [
        column
        for column in columns
        if column.name not in location.names
        and column.n_distinct > 2
        and not name_heuristics.is_position_attribute_name(column.name)
    ]
    names = [column.name for column in columns]
    leading_names = set(names[: min(map(names.index, location.names))])
    return (
        len(measurements) >= _MIN_TABLE_MEASUREMENTS
        or sum(column.name in leading_names for column in measurements) >= 2
        or any(map(_is_bimodal, measurements))
    )


def _is_bimodal(column: NumericColumn) -> bool:
    """Return whether one threshold explains nearly all of a continuous column's variance."""
    if column.is_discrete or not column.is_finite:
        return False
    quantiles = column.get_quantiles(np.linspace(0.02, 0.98, 100))
    if quantiles[0] == quantiles[-1]:
        return False
    centered = (quantiles - quantiles.mean()) / (quantiles[-1] - quantiles[0])
    left_counts = np.arange(1, len(centered))
    between_variances = np.cumsum(centered)[:-1] ** 2 / (left_counts * left_counts[::-1])
    return bool(between_variances.max() > _MIN_BIMODAL_VARIANCE_FRACTION * centered.var())
