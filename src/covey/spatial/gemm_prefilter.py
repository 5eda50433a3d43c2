"""The two nearest centers in high dimensions, with a float32 matrix product (GEMM) as a prefilter.

Every center within rounding error of the second nearest is then evaluated in float64, so results are exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel
from covey.runtime.array_types import Float32Array

TILE_SIZE = 256  # points per tile, stored feature-major so that every inner loop vectorizes
TILE_STRIDE = TILE_SIZE + 8  # padding against cache-set conflicts between a tile's rows


class Float32Points(NamedTuple):
    """Points in single precision, for matrix products."""

    points: Float32Array
    squared_norms: FloatArray  # infinite on overflow
    origin: FloatArray
    length_scale: float

    @classmethod
    def from_points(cls, points: FloatArray, step: int = 1) -> Float32Points:
        """Center and scale the points by the mean and maximum deviation of every `step`-th point."""
        subsample = points[::step]
        origin = subsample.sum(axis=0) / len(subsample)
        length_scale = float(np.abs(subsample - origin).max()) or 1.0
        points_float32 = np.empty(points.shape, dtype=np.float32)
        squared_norms = np.empty(len(points))
        _convert_to_float32(
            points, np.arange(len(points)), origin, 1 / length_scale, points_float32, squared_norms
        )
        return cls(points_float32, squared_norms, origin, length_scale)


def make_gemm_search(
    points: FloatArray, centers: FloatArray, allow_bounds: bool
) -> Callable[[IntArray, IntArray, FloatArray, FloatArray], None]:
    """Return `search_rows(rows, labels, distances, second_distances)`, which fills the last three."""
    n_centers, d = centers.shape
    centers_float32, squared_norms, origin, length_scale = Float32Points.from_points(centers)
    center_norms = squared_norms.astype(np.float32)
    scaled_centers = -2 * centers_float32
    max_center_norm = float(squared_norms.max())
    chunk_size = max(64, 2**17 // max(d, n_centers))
    error_terms = (max_center_norm, (d + 8) * 2.0**-21, length_scale if allow_bounds else 0.0)

    def search_rows(
        rows: IntArray, labels: IntArray, distances: FloatArray, second_distances: FloatArray
    ) -> None:
        size = min(chunk_size, len(rows))
        points_float32 = np.empty((size, d), dtype=np.float32)
        point_norms = np.empty(size)
        tile = np.empty(5 * TILE_STRIDE, dtype=np.float32)
        product_buffer = np.empty(n_centers * size, dtype=np.float32)
        for start in range(0, len(rows), chunk_size):
            members = rows[start : start + chunk_size]
            outputs = (labels[start:], distances[start:], second_distances[start:])
            _convert_to_float32(points, members, origin, 1 / length_scale, points_float32, point_norms)
            products = product_buffer[: n_centers * len(members)].reshape(n_centers, -1)
            with np.errstate(over="ignore", invalid="ignore"):  # overflow falls back to all centers
                np.matmul(scaled_centers, points_float32[: len(members)].T, out=products)
            _refine_candidates(
                points, members, centers, products, center_norms, point_norms, *error_terms, tile, *outputs
            )

    return search_rows


@kernel(fastmath=True)
def _convert_to_float32(
    points: FloatArray,
    rows: IntArray,
    origin: FloatArray,
    scale: float,
    points_float32: Float32Array,
    point_norms: FloatArray,
) -> None:
    """Center and scale `points[rows]` into `points_float32`, (n_rows, n_features), with squared norms."""
    for i in range(len(rows)):
        point = points[rows[i]]
        out = points_float32[i]
        squared_norm = 0.0
        for axis in range(len(point)):
            value = (point[axis] - origin[axis]) * scale
            out[axis] = value
            squared_norm += value * value
        point_norms[i] = squared_norm if squared_norm < 1e60 else np.inf


_FIRST_VALUE, _SECOND_VALUE, _THIRD_VALUE, _FIRST_INDEX, _SECOND_INDEX = (
    row * TILE_STRIDE for row in range(5)
)


@kernel(fastmath=True)
def _refine_candidates(
    points: FloatArray,
    rows: IntArray,
    centers: FloatArray,
    products: Float32Array,
    center_norms: Float32Array,
    point_norms: FloatArray,
    max_center_norm: float,
    relative_error: float,
    length_scale: float,
    tile: Float32Array,
    labels: IntArray,
    distances: FloatArray,
    second_distances: FloatArray,
) -> None:
    """Rank the centers by the products, then evaluate the best two and any within rounding error of them.

    If `length_scale` is nonzero, an unambiguous nearest center is not evaluated: `distances` then receives an
    upper bound, and `second_distances` a lower bound.

    products: (n_centers, n_rows). tile: (5 * TILE_STRIDE,) scratch. Outputs: (n_rows,).
    """
    for start in range(0, len(rows), TILE_SIZE):
        count = len(rows[start : start + TILE_SIZE])
        for i in range(len(tile)):
            tile[i] = np.inf
        for k in range(len(centers)):
            row = products[k, start:]
            norm = center_norms[k]
            center_index = np.float32(k)
            for i in range(count):
                value = row[i] + norm
                first_value = tile[_FIRST_VALUE + i]
                second_value = tile[_SECOND_VALUE + i]
                first_index = tile[_FIRST_INDEX + i]
                second_index = tile[_SECOND_INDEX + i]
                third_value = tile[_THIRD_VALUE + i]
                displaced, displaced_index = (
                    (first_value, first_index) if value < first_value else (value, center_index)
                )
                third_candidate = second_value if displaced < second_value else displaced
                tile[_FIRST_VALUE + i], tile[_FIRST_INDEX + i] = (
                    (value, center_index) if value < first_value else (first_value, first_index)
                )
                tile[_SECOND_VALUE + i] = displaced if displaced < second_value else second_value
                tile[_SECOND_INDEX + i] = displaced_index if displaced < second_value else second_index
                tile[_THIRD_VALUE + i] = third_candidate if third_candidate < third_value else third_value
        for i in range(count):
            position = start + i
            error = relative_error * (point_norms[start + i] + max_center_norm)
            if length_scale and tile[_FIRST_VALUE + i] + 2 * error < tile[_SECOND_VALUE + i]:
                labels[position] = tile[_FIRST_INDEX + i]
                distances[position] = length_scale * np.sqrt(
                    point_norms[position] + tile[_FIRST_VALUE + i] + error
                )
                second_distances[position] = length_scale * np.sqrt(
                    point_norms[position] + tile[_SECOND_VALUE + i] - error
                )
                continue
            candidate = 0
            stop = len(centers)
            step = 1
            limit = tile[_SECOND_VALUE + i] + error
            if tile[_THIRD_VALUE + i] > limit:
                index_a = int(tile[_FIRST_INDEX + i])
                index_b = int(tile[_SECOND_INDEX + i])
                candidate, stop, step = (
                    (index_a, index_b + 1, index_b - index_a)
                    if index_a < index_b
                    else (index_b, index_a + 1, index_a - index_b)
                )
            point = points[rows[position]]
            label = 0
            best_rdist = np.inf
            second_rdist = np.inf
            while candidate < stop:
                if not products[candidate, position] + center_norms[candidate] > limit:
                    center, rdist = centers[candidate], 0.0
                    for axis in range(len(point)):
                        rdist += (point[axis] - center[axis]) ** 2
                    if rdist < best_rdist:
                        label, best_rdist, rdist = candidate, rdist, best_rdist
                    second_rdist = rdist if rdist < second_rdist else second_rdist
                candidate += step
            labels[position] = label
            distances[position] = np.sqrt(best_rdist)
            second_distances[position] = np.sqrt(second_rdist)
