"""Distance metrics.

Preprocessing maps most metrics to a Minkowski distance between transformed points, so kernels handle only
that family and precomputed matrices. Three quantities must be distinguished:

- The *Minkowski distance* between preprocessed points. Methods take and return radii and heights in it.
- The *reduced distance* (`rdist`, as in scikit-learn), which kernels compare to avoid the root. It is the
  sum of |difference|**p, or the distance itself for Chebyshev and for a precomputed matrix.
- The *metric distance* that the user requested. It increases with the Minkowski distance, and differs only
  for cosine and haversine, where the latter is a chord length. Sums and ratios need the metric distance.

A kernel takes `Distance.exponent` as `p`. It is None for the Euclidean distance, so that Numba compiles a
specialization without the other branches.
"""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, kernel, make_unknown_name_error, map_blocks

type MinkowskiExponent = float | None

EUCLIDEAN_METRICS = ("euclidean", "mahalanobis", "cosine", "haversine")  # centroids are meaningful for these
POINT_METRICS = (*EUCLIDEAN_METRICS, "manhattan", "chebyshev", "minkowski", "gower")
METRICS = (*POINT_METRICS, "precomputed")

EARTH_RADIUS_KM = 6371.0088
ZERO_INDEX: Any = np.int64(0)  # a literal 0 would compile a second signature of `fill_rdists`
_EXPONENTS = {"manhattan": 1.0, "gower": 1.0, "precomputed": 1.0, "chebyshev": math.inf}
_METRIC_ALIASES = {
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
    "great-circle": "haversine",
}
_IDENTITY, _COSINE, _HAVERSINE = range(3)
_TILE_SIZE = 512  # points that stay in the CPU cache while a block of queries is processed


@dataclass(frozen=True)
class Distance:
    """A metric, with conversions between Minkowski, reduced and metric distances."""

    metric: str = "euclidean"
    minkowski_p: float = 2.0  # used only if metric is "minkowski"

    @classmethod
    def from_name(cls, metric: str | None, p: float | None = None) -> Distance:
        """Parse user input. Minkowski with p of 1, 2 or inf becomes manhattan, euclidean or chebyshev."""
        if metric is None and p is None:
            return EUCLIDEAN
        name = "minkowski" if metric is None else str(metric).lower()
        name = _METRIC_ALIASES.get(name, name)
        if name not in METRICS:
            raise make_unknown_name_error("metric", metric, METRICS)
        if name != "minkowski":
            if p is not None:
                raise InputError(
                    t"{Option('p')} belongs to {Option('metric', 'minkowski')}, not to {name}. Omit it."
                )
            return cls(name)
        p = 2.0 if p is None else p
        if not (isinstance(p, numbers.Real) and p >= 1):
            raise InputError(f"p must be a number of at least 1; got {p!r}.")
        canonical_name = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}.get(float(p))
        return cls(canonical_name) if canonical_name else cls(name, float(p))

    @property
    def p(self) -> float:
        return self.minkowski_p if self.metric == "minkowski" else _EXPONENTS.get(self.metric, 2.0)

    @property
    def exponent(self) -> MinkowskiExponent:
        return None if self.p == 2 else self.p

    @property
    def is_euclidean(self) -> bool:
        """Whether the Minkowski distance between preprocessed points is Euclidean."""
        return self.p == 2

    @property
    def is_precomputed(self) -> bool:
        return self.metric == "precomputed"

    @property
    def transform_code(self) -> int:
        """The argument for `convert_to_metric` in a kernel. It is 0 if no conversion is needed."""
        return {"cosine": _COSINE, "haversine": _HAVERSINE}.get(self.metric, _IDENTITY)

    def to_rdist(self, minkowski_distance: Any) -> Any:
        return minkowski_distance if self.p in (1, math.inf) else np.power(minkowski_distance, self.p)

    def from_rdist(self, rdist: Any) -> Any:
        return _convert_from_rdist(rdist, self.exponent)

    def to_metric(self, minkowski_distance: Any) -> Any:
        return _convert_to_metric(minkowski_distance, self.transform_code)

    def from_metric(self, metric_distance: Any) -> Any:
        if self.transform_code == _HAVERSINE:
            return (
                2 * EARTH_RADIUS_KM * np.sin(np.minimum(metric_distance / (2 * EARTH_RADIUS_KM), np.pi / 2))
            )
        return np.sqrt(2 * metric_distance) if self.transform_code == _COSINE else metric_distance

    def check_value_range(self, points: FloatArray) -> None:
        """Raise InputError if reduced distances would overflow or underflow."""
        max_range = np.ptp(points, axis=0).max() if self.metric == "minkowski" else 0
        if max_range and not self.p * (abs(math.log10(max_range)) + 3) < 300:
            raise InputError(
                t"Differences of up to {max_range:g} cannot be raised to the power {Option('p', self.p)}. "
                t"Rescale the data, or use {Option('metric', 'chebyshev')}, which is the limit for large p."
            )


EUCLIDEAN = Distance()


def to_cartesian(latitudes: FloatArray, longitudes: FloatArray) -> FloatArray:
    """Convert degrees to the 3D points, in km, on which the haversine metric is computed."""
    latitude_radians = np.radians(latitudes)
    longitude_radians = np.radians(longitudes % 360)
    axis_distances = np.cos(latitude_radians)
    points = np.stack(
        [
            axis_distances * np.cos(longitude_radians),
            axis_distances * np.sin(longitude_radians),
            np.sin(latitude_radians),
        ],
        axis=1,
    )
    points[np.isnan(longitudes)] = np.nan
    return np.asarray(points * EARTH_RADIUS_KM)


def _convert_from_rdist(rdist: Any, p: MinkowskiExponent) -> Any:
    if p is None:
        return np.sqrt(rdist)
    return rdist if p == 1.0 or p == np.inf else rdist ** (1 / p)


def _convert_to_metric(minkowski_distance: Any, transform_code: int) -> Any:
    if transform_code == _HAVERSINE:
        return 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(minkowski_distance / (2 * EARTH_RADIUS_KM), 1.0))
    return minkowski_distance * minkowski_distance / 2 if transform_code == _COSINE else minkowski_distance


convert_from_rdist = kernel(inline=True)(_convert_from_rdist)  # (rdist, p)
convert_to_metric = kernel(inline=True)(_convert_to_metric)  # (minkowski_distance, transform_code)


@kernel(inline=True)
def accumulate_rdist(rdist: float, difference: float, p: MinkowskiExponent) -> float:
    """Add one feature's difference to a reduced distance. Summing in feature order is reproducible."""
    if p is None:
        return rdist + difference * difference
    magnitude = abs(difference)
    if p == np.inf:
        return magnitude if magnitude > rdist else rdist
    return rdist + (magnitude if p == 1.0 else magnitude**p)


@kernel(inline=True)
def compute_rdist(point_a: FloatArray, point_b: FloatArray, p: MinkowskiExponent) -> float:
    rdist = 0.0
    for axis in range(len(point_a)):
        rdist = accumulate_rdist(rdist, point_a[axis] - point_b[axis], p)
    return rdist


@kernel(inline=True)
def fill_rdists(
    columns: FloatArray, first: int, query: FloatArray, p: MinkowskiExponent, out: FloatArray
) -> None:
    """Fill `out` with the reduced distances from `query` to the points from index `first` on.

    columns: (n_features, n_points). query: (n_features,). out: (count,).
    """
    for i in range(len(out)):
        out[i] = 0.0
    unrolled_count = 0
    if p is None:  # unroll by four features; this vectorizes only for the Euclidean distance
        unrolled_count = len(query) // 4 * 4
        for axis in range(0, unrolled_count, 4):
            a = columns[axis, first:]
            b = columns[axis + 1, first:]
            c = columns[axis + 2, first:]
            d = columns[axis + 3, first:]
            w = query[axis]
            x = query[axis + 1]
            y = query[axis + 2]
            z = query[axis + 3]
            for i in range(len(out)):
                partial_rdist = accumulate_rdist(accumulate_rdist(out[i], a[i] - w, p), b[i] - x, p)
                out[i] = accumulate_rdist(accumulate_rdist(partial_rdist, c[i] - y, p), d[i] - z, p)
    for axis in range(unrolled_count, len(query)):
        values = columns[axis, first:]
        coordinate = query[axis]
        for i in range(len(out)):
            out[i] = accumulate_rdist(out[i], values[i] - coordinate, p)


def as_kernel_array(values: FloatArray) -> FloatArray:
    """Return a writable C-contiguous float64 array, because Numba would recompile for any other."""
    is_ready = type(values) is np.ndarray and values.flags.carray and values.dtype == np.float64
    return values if is_ready else np.array(values, np.float64, order="C")


class PairwiseDistances:
    """Exact Minkowski distances by blocks of rows, computed from points or read from a precomputed matrix."""

    def __init__(self, points: FloatArray, distance: Distance = EUCLIDEAN) -> None:
        self._points = as_kernel_array(points)
        self._distance = distance
        self._columns = None if distance.is_precomputed else np.array(points.T, order="C")

    def __call__(self, rows: IntArray | slice, first: int = 0, last: int | None = None) -> FloatArray:
        """A new array of the distances from the points `rows` to the points in `range(first, last)`."""
        last = len(self._points) if last is None else last
        if self._columns is None:
            return np.array(self._points[rows, first:last])
        queries = as_kernel_array(self._points[rows])
        out = np.empty((len(queries), last - first))
        _fill_distance_block(queries, self._columns, first, self._distance.exponent, out)
        return out

    def map_row_blocks[T](self, task: Callable[[int, int], T], stage: str | None = None) -> list[T]:
        """Run `map_blocks` over the points, in blocks that bound the time and memory of full rows."""
        count = len(self._points)
        row_cost = count * (4 + (0 if self._columns is None else len(self._columns)))
        is_slow_metric = self._distance.metric == "minkowski"
        return map_blocks(
            task, count, int(np.clip((1e6 if is_slow_metric else 2e7) // row_cost, 1, 64)), stage=stage
        )


def compute_cross_distances(queries: FloatArray, points: FloatArray, distance: Distance) -> FloatArray:
    """The exact Minkowski distances from `queries` to `points`, of shape (n_queries, n_points)."""
    out = np.empty((len(queries), len(points)))
    _fill_distance_block(as_kernel_array(queries), np.array(points.T, order="C"), 0, distance.exponent, out)
    return out


@kernel
def _fill_distance_block(
    queries: FloatArray, columns: FloatArray, first: int, p: MinkowskiExponent, out: FloatArray
) -> None:
    """queries: (n_queries, n_features). columns: (n_features, n_points). out: (n_queries, count)."""
    for start in range(0, out.shape[1], _TILE_SIZE):
        for q in range(len(queries)):
            tile = out[q, start : start + _TILE_SIZE]
            fill_rdists(columns, first + start, queries[q], p, tile)
            for i in range(len(tile)):
                tile[i] = convert_from_rdist(tile[i], p)
