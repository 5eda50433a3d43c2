"""Axis scales: linear, logarithmic (asinh) and geographic."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey.preprocessing.name_heuristics import find_location_names
from covey.preprocessing.scaling import apply_asinh
from covey.runtime import FloatArray

type AxisScale = Literal["even", "log", "latitude", "longitude"]


@dataclass(frozen=True)
class Axis:
    name: str
    positions: FloatArray  # of each row
    kind: AxisScale = "even"
    linear_threshold: float = 0.0  # a log scale is linear below this, so that it can show zero

    def compute_ticks(self, low: float, high: float) -> tuple[FloatArray, list[str]] | None:
        """Return tick positions and labels in the original units, or None for a linear scale."""
        if self.kind == "even":
            return None
        if self.kind == "log":
            values = _compute_log_ticks(
                self.linear_threshold * np.sinh(low),
                self.linear_threshold * np.sinh(high),
                self.linear_threshold,
            )
            return apply_asinh(values, self.linear_threshold), [_format_log_tick(value) for value in values]
        if self.kind == "latitude":
            low, high = max(low, -90), min(high, 90)
        degrees = _compute_degree_ticks(low, high)
        return degrees, [
            _format_degrees(value, "NS" if self.kind == "latitude" else "EW") for value in degrees
        ]


def build_geographic_axes(names: list[str], columns: FloatArray) -> list[Axis] | None:
    """Return longitude and latitude axes, if two columns have those names and valid ranges."""
    if (pair := find_location_names(names)) is None:
        return None
    latitudes, longitudes = (columns[names.index(name)] for name in pair)
    if np.any(np.abs(latitudes) > 90) or np.any(np.abs(longitudes) > 360):
        return None
    return [Axis(pair[1], _unwrap_longitudes(longitudes), "longitude"), Axis(pair[0], latitudes, "latitude")]


def build_column_axis(
    name: str, values: FloatArray, sampled: FloatArray, preprocessed: FloatArray | None
) -> Axis:
    """Build a logarithmic axis if the column was log-transformed for clustering, otherwise a linear one.

    `sampled` and `preprocessed` are the same rows of the column, before and after preprocessing.
    """
    is_finite = np.isfinite(sampled)
    if (
        preprocessed is None
        or len(np.unique(sampled[sampled > 0])) < 3
        or np.ptp(preprocessed[is_finite]) == 0
    ):
        return Axis(name, values)

    def compute_correlation(threshold: float) -> float:
        return float(np.corrcoef(apply_asinh(sampled[is_finite], threshold), preprocessed[is_finite])[0, 1])

    if (min_correlation := compute_correlation(0) + 0.01) > 1:
        return Axis(name, values)
    threshold = max(np.quantile(sampled[sampled > 0], (0.01, 0.1)) * (0.5, 1), key=compute_correlation)
    if compute_correlation(threshold) < min_correlation:
        return Axis(name, values)
    return Axis(f"{name} (log scale)", apply_asinh(values, threshold), "log", threshold)


def _unwrap_longitudes(longitudes: FloatArray) -> FloatArray:
    """Wrap at the antimeridian, or at the widest empty band if that is at least 30 degrees wider."""
    from_date_line = (longitudes + 180) % 360
    occupied_degrees = np.flatnonzero(
        np.bincount(from_date_line[np.isfinite(from_date_line)].astype(np.int64))
    )
    gaps = np.diff(occupied_degrees, prepend=occupied_degrees[-1:] - 360)
    if not len(gaps) or gaps.max() < gaps[0] + 30:
        return from_date_line - 180
    return np.where(
        from_date_line < occupied_degrees[gaps.argmax()], from_date_line + 180, from_date_line - 180
    )


def _compute_log_ticks(low: float, high: float, threshold: float) -> FloatArray:
    decades = 10.0 ** np.arange(np.floor(np.log10(max(low, threshold))), np.log10(max(high, -low, threshold)))
    magnitudes = np.outer(decades[:: len(decades) // 9 + 1], [1, 2, 5] if len(decades) <= 4 else [1]).ravel()
    values = np.concatenate(
        [-magnitudes[magnitudes >= threshold][::-1], [0], magnitudes[magnitudes >= threshold]]
    )
    return values.compress((values >= low) & (values <= high))


def _format_log_tick(value: float) -> str:
    return f"{value / 1e6:g}M" if 1e6 <= abs(value) < 1e12 else f"{value:,g}"


def _compute_degree_ticks(low: float, high: float) -> FloatArray:
    from matplotlib.ticker import MaxNLocator

    steps = [1, 3, 6, 10] if high - low > 100 else [1, 2, 5, 10]
    degrees = np.asarray(MaxNLocator(8, steps=steps).tick_values(low, high))
    return degrees[(degrees >= low) & (degrees <= high)]


def _format_degrees(degrees: float, hemispheres: str) -> str:
    degrees = round((degrees + 180) % 360 - 180, 8)
    return f"{abs(degrees):.10g}°" + ("" if degrees in (0, -180, 180) else hemispheres[int(degrees < 0)])
