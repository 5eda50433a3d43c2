"""Locations as 3-D Cartesian points in kilometers. Chord length increases with great-circle distance."""

from collections.abc import Sequence

import numpy as np

from covey.diagnostics import Option, RowNumber
from covey.exceptions import InputError
from covey.preprocessing.sentinels import SENTINEL_VALUES
from covey.runtime import FloatArray
from covey.spatial.distances import to_cartesian
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.outliers import find_remote_points

_MAX_DEGREES = {"latitude": 90, "longitude": 360}


def mask_and_validate_degrees(
    names: Sequence[str], columns: Sequence[FloatArray], units_per_degree: float, first_row_number: int
) -> list[FloatArray]:
    """Return the latitudes and longitudes in degrees, with sentinels such as -999 as NaN.

    Raises `InputError` for any other value that is out of range.
    """
    masked_columns = []
    for name, values, (coordinate, limit) in zip(names, columns, _MAX_DEGREES.items(), strict=True):
        is_out_of_range = np.abs(values) > limit * units_per_degree
        invalid_rows = np.flatnonzero(is_out_of_range & ~np.isin(np.abs(values), SENTINEL_VALUES))
        if invalid_rows.size:
            row = int(invalid_rows[0])
            row_number = RowNumber.from_index(row, first_row_number)
            raise InputError(
                t"Row {row_number} has the {coordinate} {values[row]:g} in {name!r}, "
                t"but degrees of {coordinate} lie within ±{limit}. Give latitude, then longitude, or use "
                t"{Option('metric', 'euclidean')}."
            )
        masked_columns.append(np.where(is_out_of_range, np.nan, values / units_per_degree))
    return masked_columns


def to_latitude_longitude(points: FloatArray, min_longitude: float) -> FloatArray:
    """Project points of shape (n, 3) onto the sphere. Longitudes lie within 360° above `min_longitude`."""
    x, y, z = points.T
    latitudes = np.degrees(np.arctan2(z, np.hypot(x, y)))
    longitudes = (np.degrees(np.arctan2(y, x)) - min_longitude) % 360 + min_longitude
    return np.stack([latitudes, longitudes], axis=1)


def compute_location_std_km(latitudes: FloatArray, longitudes: FloatArray) -> float:
    """Return the standard deviation per surface dimension, without outliers. 1 if it is zero."""
    with np.errstate(invalid="ignore"):
        points = to_cartesian(latitudes, longitudes)
    points = points[~np.isnan(points[:, 0])]
    if not len(points):
        return 1.0
    first_indices, inverse = find_unique_rows(points)
    inliers = points[~find_remote_points(points[first_indices])[inverse]]
    # Sorting makes the rounding of the sums independent of row order.
    return float(np.sqrt(np.sort(inliers.T).var(axis=1).sum() / 2)) or 1.0
