"""The two nearest centers of each point, by exhaustive search.

A point's result is independent of the other points and exact far from the origin, and ties go to the lower
index. In low dimensions every distance is computed. For high dimensions, see `gemm_prefilter`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, get_thread_count, kernel, map_blocks
from covey.spatial.distances import as_kernel_array
from covey.spatial.gemm_prefilter import TILE_SIZE, TILE_STRIDE, make_gemm_search
from covey.spatial.indexed_rows import IndexedRows
from covey.spatial.sparse import Points, get_csr_arrays, is_sparse, to_canonical_csr, to_dense

_MIN_PARALLEL_WORK = 2_000_000  # multiplications below which threading does not pay off


class NearestCenters(NamedTuple):
    labels: IntArray
    distances: FloatArray  # to the nearest center
    second_distances: FloatArray  # to the second nearest; infinite if there is one center

    @classmethod
    def create_empty(cls, count: int) -> NearestCenters:
        return cls(np.empty(count, dtype=np.int64), np.empty(count), np.empty(count))

    def slice_rows(self, start: int, stop: int) -> NearestCenters:
        return NearestCenters(
            self.labels[start:stop], self.distances[start:stop], self.second_distances[start:stop]
        )

    def compute_inertia(self, weights: FloatArray) -> float:
        """The weighted sum of the squared distances."""
        return _sum_weighted_squares(as_kernel_array(weights), self.distances)

    @property
    def confidence(self) -> FloatArray:
        """1 at a center, and 0 where the two nearest centers are equidistant."""
        confidence = np.empty(len(self.distances))
        _fill_confidence(self.distances, self.second_distances, confidence)
        return confidence


# Fills in the results for the given row indices.
type CenterSearch = Callable[[IntArray, NearestCenters], None]


def find_nearest_centers(
    points: Points, centers: FloatArray, column_weights: FloatArray | None = None
) -> NearestCenters:
    """`column_weights`, (n_centers, n_features), multiplies the squared differences from each center."""
    if isinstance(points, IndexedRows):  # sequential access is faster
        labels, distances, second_distances = find_nearest_centers(points.base, centers, column_weights)
        return NearestCenters(
            labels.take(points.row_indices),
            distances.take(points.row_indices),
            second_distances.take(points.row_indices),
        )
    points = as_kernel_points(points)
    if points.shape[1] != centers.shape[1]:
        raise InputError(f"Expected points with {centers.shape[1]} columns; got {points.shape[1]}.")
    nearest = NearestCenters.create_empty(points.shape[0])
    search_rows = make_center_search(points, as_kernel_array(centers), column_weights)
    map_search_blocks(
        lambda start, stop: search_rows(np.arange(start, stop), nearest.slice_rows(start, stop)),
        points,
        centers,
    )
    return nearest


def find_nearest_labels(
    rows: NDArray[Any], centers: FloatArray, column_weights: FloatArray | None = None
) -> IntArray | None:
    """Only the labels, for dense rows of any layout and dtype. None if a distance is NaN or at least 1e99."""
    labels = np.empty(len(rows), dtype=np.int64)
    centers = as_kernel_array(centers)

    def search_block(start: int, stop: int) -> bool:
        nearest = NearestCenters(labels[start:stop], *np.empty((2, stop - start)))
        search_rows = make_center_search(
            as_kernel_array(rows[start:stop]), centers, column_weights, allow_bounds=True
        )
        search_rows(np.arange(stop - start), nearest)
        return bool(nearest.distances.max() < 1e99)

    block_size = max(2**19 // (rows.shape[1] + 14), min(8 * len(centers), 2**30 // centers.size + 1))
    return (
        labels
        if all(map_blocks(search_block, len(rows), block_size, uses_blas=_should_use_gemm(centers)))
        else None
    )


def as_kernel_points(points: Any) -> Points:
    """`as_kernel_array`, extended to sparse matrices and `IndexedRows`."""
    if is_sparse(points):
        is_canonical = points.format == "csr" and points.dtype == np.float64 and points.has_canonical_format
        return points if is_canonical else to_canonical_csr(points)
    return points if isinstance(points, IndexedRows) else as_kernel_array(points)


def map_search_blocks(task: Callable[[int, int], Any], points: Points, centers: FloatArray) -> list[Any]:
    """Run `map_blocks` over the points. Results are per point, so the block size may depend on the thread
    count.
    """
    n = points.shape[0]
    cost_per_point = (len(centers) + 8) * (points.size // max(n, 1) + 8)
    if n * cost_per_point <= _MIN_PARALLEL_WORK:
        return [task(0, n)]
    block_size = max(
        min(-(-n // (2 * get_thread_count())), 100 * _MIN_PARALLEL_WORK // cost_per_point),
        _MIN_PARALLEL_WORK // cost_per_point,
        1,
    )
    return map_blocks(task, n, block_size, uses_blas=_should_use_gemm(centers))


def make_center_search(
    points: Points, centers: FloatArray, column_weights: FloatArray | None = None, allow_bounds: bool = False
) -> CenterSearch:
    """Return a search function. The arguments must come from `as_kernel_points` and `as_kernel_array`.

    allow_bounds: `distances` may be upper bounds, and `second_distances` lower bounds.
    """
    if isinstance(points, IndexedRows):
        search_base = make_center_search(points.base, centers, column_weights, allow_bounds)
        return lambda rows, nearest: search_base(points.row_indices.take(rows), nearest)
    if column_weights is None and is_sparse(points):
        return _make_sparse_search(points, centers)
    if column_weights is None and _should_use_gemm(centers):
        search_gemm = make_gemm_search(points, centers, allow_bounds)
        return lambda rows, nearest: search_gemm(rows, *nearest)
    weights = np.empty((0, 0)) if column_weights is None else as_kernel_array(column_weights)

    def search_rows(rows: IntArray, nearest: NearestCenters) -> None:
        tile = np.zeros((centers.shape[1] + 4) * TILE_STRIDE)
        if isinstance(points, np.ndarray):
            _search_dense(points, rows, centers, weights, tile, *nearest)
            return
        for start in range(0, len(rows), TILE_SIZE):
            dense_rows = to_dense(points[rows[start : start + TILE_SIZE]])
            _search_dense(
                dense_rows,
                np.arange(len(dense_rows)),
                centers,
                weights,
                tile,
                *nearest.slice_rows(start, start + TILE_SIZE),
            )

    return search_rows


def _should_use_gemm(centers: FloatArray) -> bool:
    n_centers, d = centers.shape
    return bool(d > 24 or n_centers * (d - 4) > 200)


@kernel(fastmath=True)
def _sum_weighted_squares(weights: FloatArray, distances: FloatArray) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i] * (distances[i] * distances[i])
    return total


@kernel
def _fill_confidence(distances: FloatArray, second_distances: FloatArray, confidence: FloatArray) -> None:
    for i in range(len(distances)):
        confidence[i] = 1 - (distances[i] + 1e-300) / (second_distances[i] + 1e-300)


# Row offsets in a tile, which is one array so that the compiler can rule out aliasing.
_PARTIAL_SUM, _FIRST_RDIST, _SECOND_RDIST, _FIRST_INDEX, _COLUMNS = (row * TILE_STRIDE for row in range(5))


@kernel
def _search_dense(
    points: FloatArray,
    rows: IntArray,
    centers: FloatArray,
    weights: FloatArray,
    tile: FloatArray,
    labels: IntArray,
    distances: FloatArray,
    second_distances: FloatArray,
) -> None:
    """Accumulate two features per pass. The last pass also updates the two nearest centers.

    centers: (n_centers, n_features). weights: the same shape, or empty. Outputs: (n_rows,).
    tile: ((n_features + 4) * TILE_STRIDE,) scratch, initially zero.
    """
    d = points.shape[1]
    for start in range(0, len(rows), TILE_SIZE):
        members = rows[start : start + TILE_SIZE]
        count = (len(members) + 31) // 32 * 32  # pad to a multiple of the SIMD width
        for axis in range(d):
            column = tile[_COLUMNS + axis * TILE_STRIDE :]
            for i in range(len(members)):
                column[i] = points[np.uint64(members[i]), axis]
        for i in range(count):
            tile[_FIRST_RDIST + i], tile[_SECOND_RDIST + i], tile[_FIRST_INDEX + i] = np.inf, np.inf, 0.0
        for k in range(len(centers)):
            for axis in range(0, d, 2):
                next_axis = axis + 1 if axis + 1 < d else axis
                xs = tile[_COLUMNS + axis * TILE_STRIDE :]
                ys = tile[_COLUMNS + next_axis * TILE_STRIDE :]
                x, y = centers[k, axis], centers[k, next_axis]
                x_weight, y_weight = (weights[k, axis], weights[k, next_axis]) if len(weights) else (1.0, 1.0)
                y_weight *= next_axis - axis
                if axis + 2 < d:
                    for i in range(count):
                        tile[_PARTIAL_SUM + i] += x_weight * (xs[i] - x) ** 2 + y_weight * (ys[i] - y) ** 2
                    continue
                for i in range(count):
                    rdist = tile[_PARTIAL_SUM + i] + (
                        x_weight * (xs[i] - x) ** 2 + y_weight * (ys[i] - y) ** 2
                    )
                    first_rdist = tile[_FIRST_RDIST + i]
                    second_rdist = tile[_SECOND_RDIST + i]
                    first_index = tile[_FIRST_INDEX + i]
                    displaced = first_rdist if rdist < first_rdist else rdist
                    tile[_PARTIAL_SUM + i], tile[_SECOND_RDIST + i] = (
                        0.0,
                        displaced if displaced < second_rdist else second_rdist,
                    )
                    tile[_FIRST_RDIST + i] = rdist if rdist < first_rdist else first_rdist
                    tile[_FIRST_INDEX + i] = first_index + (rdist < first_rdist) * (k - first_index)
        labels_out = labels[start:]
        distances_out = distances[start:]
        second_distances_out = second_distances[start:]
        for i in range(len(members)):
            labels_out[i] = tile[_FIRST_INDEX + i]
            distances_out[i] = np.sqrt(tile[_FIRST_RDIST + i])
            second_distances_out[i] = np.sqrt(tile[_SECOND_RDIST + i])


def _make_sparse_search(points: Points, centers: FloatArray) -> CenterSearch:
    center_norms = np.einsum("ij,ij->i", centers, centers)
    centers_transposed = centers.T.copy()
    return lambda rows, nearest: _search_sparse(
        *get_csr_arrays(points),
        rows,
        centers,
        centers_transposed,
        center_norms,
        np.empty(len(center_norms)),
        *nearest,
    )


@kernel(fastmath=True)
def _search_sparse(
    indptr: IntArray,
    indices: IntArray,
    values: FloatArray,
    rows: IntArray,
    centers: FloatArray,
    centers_transposed: FloatArray,
    center_norms: FloatArray,
    products: FloatArray,
    labels: IntArray,
    distances: FloatArray,
    second_distances: FloatArray,
) -> None:
    """Use |x|^2 + |c|^2 - 2 x.c over the stored values, and recompute directly after severe cancellation.

    centers: (n_centers, n_features). products: (n_centers,) scratch. Outputs: (n_rows,).
    """
    for i in range(len(rows)):
        start = indptr[rows[i]]
        stop = indptr[rows[i] + 1]
        row_norm = 0.0
        for k in range(len(products)):
            products[k] = 0.0
        for entry in range(start, stop):
            value = values[entry]
            column = np.uint64(indices[entry])
            row_norm += value * value
            for k in range(len(products)):
                products[k] += value * centers_transposed[column, k]
        label = 0
        best_rdist = np.inf
        second_rdist = np.inf
        for k in range(len(products)):
            rdist = row_norm + center_norms[k] - 2 * products[k]
            if rdist < 1e-7 * (row_norm + center_norms[k]):
                rdist, entry = 0.0, start
                for axis in range(centers.shape[1]):
                    is_stored = entry < stop and indices[entry] == axis
                    rdist += ((values[entry] if is_stored else 0.0) - centers[k, axis]) ** 2
                    entry += is_stored
            if rdist < best_rdist:
                label, best_rdist, rdist = k, rdist, best_rdist
            second_rdist = rdist if rdist < second_rdist else second_rdist
        labels[i], distances[i], second_distances[i] = label, np.sqrt(best_rdist), np.sqrt(second_rdist)
