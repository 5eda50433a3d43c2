"""Approximate k-nearest neighbors for many high-dimensional points, with a calibrated recall.

This is an inverted file index (IVF; Jegou, Douze and Schmid, 2011). A coarse k-means partitions the points
into cells, and each cell is divided into shells by distance from its center. A query first scans its nearest
cells, which bounds its k-th neighbor distance. A point in another shell can improve on that bound only if its
angle to the query, at the cell's center, is small. Small angles are rare in high dimensions, so shells that
require one are skipped. The angle threshold is calibrated by exact search on a sample of the queries.

float32 matrix products only filter the candidates. The returned distances are computed directly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from covey.runtime import (
    BoolArray,
    FloatArray,
    IntArray,
    kernel,
    map_blocks,
    memoize,
    report_progress,
    use_single_threaded_blas,
)
from covey.runtime.array_types import Float32Array
from covey.runtime.progress import raise_if_cancelled
from covey.spatial.distances import EUCLIDEAN, Distance, as_kernel_array
from covey.spatial.knn import Neighbors, find_exact_neighbors, insert_neighbor
from covey.spatial.nearest_centers import find_nearest_centers

_MAX_EXACT_POINTS = 20_000
_MAX_EXACT_QUERIES = 5_000
_MAX_EXACT_DIMENSIONS = 8
_TARGET_RECALL = 0.965  # on the sample; the margin over 0.95 is several times its standard error
_CALIBRATION_SIZE = 768  # queries; more if k is small
_INITIAL_CELL_COUNT = 3
_MAX_SHELL_SIZE = 192  # points
_CELL_COUNT_FACTOR = 0.8  # cell count = factor * sqrt(n_points)
_BLOCK_SIZE = 4096  # queries
_STAGE = "Finding neighbors"


@memoize
def find_neighbors(
    points: FloatArray, queries: FloatArray | None, k: int, distance: Distance = EUCLIDEAN
) -> Neighbors:
    """Like `find_exact_neighbors`, but with a recall of at least 0.95 where exact search would be slow."""
    if 1 <= k <= len(points) and should_approximate(points, queries, distance):
        return find_approximate_neighbors(
            as_kernel_array(points), None if queries is None else as_kernel_array(queries), k
        )
    return find_exact_neighbors(points, queries, k, distance)


def should_approximate(
    points: FloatArray, queries: FloatArray | None = None, distance: Distance = EUCLIDEAN
) -> bool:
    """Whether `find_neighbors` uses approximate search."""
    return (
        distance.is_euclidean
        and points.shape[1] > _MAX_EXACT_DIMENSIONS
        and len(points) > _MAX_EXACT_POINTS
        and (queries is None or len(queries) > _MAX_EXACT_QUERIES)
    )


def find_approximate_neighbors(points: FloatArray, queries: FloatArray | None, k: int) -> Neighbors:
    with use_single_threaded_blas():
        index = _InvertedIndex.from_points(points)
        # Queries in one cell select the same shells, so grouping them gives fewer, larger products.
        if queries is None:
            order = index.members
        else:
            order = find_nearest_centers(queries, index.centers).labels.argsort(kind="stable")
    queries = points if queries is None else queries
    neighbors = Neighbors.create_empty(len(queries), k, len(points))
    max_cosine = _calibrate_cosine(index, queries, k)

    def search_block(start: int, stop: int) -> None:
        rows = order[start:stop]
        block = _BlockSearch(index, queries[rows], k)
        block.expand_search(max_cosine)
        neighbors.indices[rows] = block.neighbors.indices
        neighbors.distances[rows] = np.sqrt(block.neighbors.distances)

    map_blocks(search_block, len(queries), _BLOCK_SIZE, stage=_STAGE, uses_blas=True)
    return neighbors


class _InvertedIndex(NamedTuple):
    points: FloatArray
    centers: FloatArray
    members: IntArray  # point indices, sorted by shell
    shell_offsets: IntArray  # (n_shells + 1,): offsets into `members`
    shell_cells: IntArray  # (n_shells,): the cell of each shell
    shell_radii: FloatArray  # (n_shells,): the members' mean distance from the center
    residuals: Float32Array  # (n_points, n_features + 1): scaled offset from the center, and its squared norm
    length_scale: float

    @classmethod
    def from_points(cls, points: FloatArray) -> _InvertedIndex:
        centers = _fit_coarse_quantizer(
            points, max(_INITIAL_CELL_COUNT + 1, int(_CELL_COUNT_FACTOR * len(points) ** 0.5))
        )
        labels = find_nearest_centers(points, centers).labels
        residual_norms = _concatenate_blocks(
            lambda block: np.linalg.norm(points[block] - centers[labels[block]], axis=1), len(points)
        )
        members = np.lexsort((residual_norms, labels))
        cell_sizes = np.bincount(labels)
        shell_counts = -(-cell_sizes // _MAX_SHELL_SIZE)
        shell_cells = np.repeat(np.arange(len(cell_sizes)), shell_counts)
        shell_ranks = np.arange(len(shell_cells)) - (shell_counts.cumsum() - shell_counts)[shell_cells]
        starts = (cell_sizes.cumsum() - cell_sizes)[shell_cells] + shell_ranks * cell_sizes[
            shell_cells
        ] // shell_counts[shell_cells]
        shell_offsets = np.append(starts, len(points))
        length_scale = float(residual_norms.max()) or 1.0
        shell_radii = np.add.reduceat(residual_norms[members], starts) / np.diff(shell_offsets)

        def compute_residuals(block: slice) -> Float32Array:
            rows = members[block]
            squared_norms = _compute_rounding_factor(points) * (residual_norms[rows] / length_scale) ** 2
            return np.column_stack(
                ((points[rows] - centers[labels[rows]]) / length_scale, squared_norms)
            ).astype(np.float32)

        return cls(
            points,
            centers,
            members,
            shell_offsets,
            shell_cells,
            shell_radii,
            _concatenate_blocks(compute_residuals, len(points)),
            length_scale,
        )


def _concatenate_blocks(compute_block: Callable[[slice], Any], count: int) -> Any:
    return np.concatenate(
        map_blocks(lambda start, stop: compute_block(slice(start, stop)), count, _BLOCK_SIZE)
    )


def _compute_rounding_factor(points: FloatArray) -> float:
    """Scaling squared norms by this factor compensates for the rounding error of float32 products."""
    return float(1 - (points.shape[1] + 8) * 2.0**-22)


def _fit_coarse_quantizer(points: FloatArray, count: int) -> FloatArray:
    """Run five Lloyd iterations on a subsample, and return up to `count` centers."""
    sample = points[np.random.default_rng(0).permutation(len(points))[: 48 * count]]
    centers = sample[:count]
    for _ in range(5):
        report_progress(_STAGE)
        labels = find_nearest_centers(sample, centers).labels
        order = labels.argsort(kind="stable")
        _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
        centers = np.add.reduceat(sample[order], starts) / sizes[:, None]
    return centers


def _calibrate_cosine(index: _InvertedIndex, queries: FloatArray, k: int) -> float:
    """The smallest cosine at which `expand_search` reaches the target recall on a sample of the queries."""
    sample = queries[
        np.random.default_rng(1).permutation(len(queries))[
            : max(_CALIBRATION_SIZE, 4 * _CALIBRATION_SIZE // k)
        ]
    ]
    shell_of_point = np.empty_like(index.members)
    shell_of_point[index.members] = np.repeat(np.arange(len(index.shell_cells)), np.diff(index.shell_offsets))

    def compute_required_cosines(start: int, stop: int) -> FloatArray:
        block = _BlockSearch(index, sample[start:stop], k)
        block.expand_search(np.inf)
        shells = shell_of_point[block.neighbors.indices]
        query_indices = np.arange(stop - start)[:, None]
        cells = index.shell_cells[shells]
        radii = index.shell_radii[shells]
        center_distances = block.center_distances[cells, query_indices]
        with np.errstate(all="ignore"):
            cosines = (center_distances**2 + radii**2 - block.kth_squared_distance[query_indices]) / (
                2 * center_distances * radii
            )
        # A query that is an indexed point always finds itself, so self-matches do not count.
        is_counted = (block.neighbors.distances > 0) | (k == 1)
        return np.where(block.is_initial_cell[cells, query_indices], -1.0, np.nan_to_num(cosines, nan=-1.0))[
            is_counted
        ]

    cosines = np.concatenate(
        [[-1.0], *map_blocks(compute_required_cosines, len(sample), _CALIBRATION_SIZE // 4, uses_blas=True)]
    )
    return max(float(np.quantile(cosines, _TARGET_RECALL, method="higher")), 0.0) + 1e-9


class _BlockSearch:
    """The search state of a block of queries. Construction scans each query's nearest cells.

    `neighbors.distances` holds squared distances.
    """

    def __init__(self, index: _InvertedIndex, queries: FloatArray, k: int) -> None:
        self._index, self._queries = index, queries
        self.neighbors = Neighbors.create_empty(len(queries), k, len(index.points))
        origin = np.median(queries[:: len(queries) // 32 + 1], axis=0)
        centers = index.centers - origin
        centered_queries = queries - origin
        self.center_distances = centers @ centered_queries.T  # (n_cells, n_queries)
        nearest_cells = Neighbors.create_empty(
            len(queries), min(_INITIAL_CELL_COUNT, len(centers)), len(centers)
        )
        _finalize_center_distances(
            self.center_distances, (centers**2).sum(axis=1), (centered_queries**2).sum(axis=1), *nearest_cells
        )
        self.is_initial_cell = np.zeros(self.center_distances.shape, dtype=bool)
        self.is_initial_cell[nearest_cells.indices, np.arange(len(queries))[:, None]] = True
        self._scan_shells(self.is_initial_cell[index.shell_cells])
        self.kth_squared_distance = self.neighbors.distances[:, -1].copy()

    def expand_search(self, max_cosine: float) -> None:
        """Scan the remaining shells in which a point could improve on the bound, given `max_cosine`."""
        index = self._index
        is_selected = np.empty((len(index.shell_cells), len(self._queries)), dtype=bool)
        _select_shells(
            self.center_distances,
            self.is_initial_cell,
            self.kth_squared_distance,
            index.shell_cells,
            index.shell_radii,
            max_cosine,
            is_selected,
        )
        self._scan_shells(is_selected)

    def _scan_shells(self, is_selected: BoolArray) -> None:
        """is_selected: (n_shells, n_queries)."""
        index = self._index
        queries = self._queries
        indices, squared_distances = self.neighbors
        rows = np.empty(len(queries), dtype=np.int64)
        query_norms = np.empty(len(queries))
        query_residuals = np.empty((len(queries), index.residuals.shape[1]), dtype=np.float32)
        product_buffer = np.empty(len(queries) * _MAX_SHELL_SIZE, dtype=np.float32)
        rounding_factor = _compute_rounding_factor(queries)
        for shell in np.flatnonzero(is_selected.any(axis=1)).tolist():
            raise_if_cancelled()
            start = index.shell_offsets[shell]
            stop = index.shell_offsets[shell + 1]
            center = index.centers[index.shell_cells[shell]]
            count = _gather_query_residuals(
                is_selected[shell],
                queries,
                center,
                index.length_scale,
                rounding_factor,
                rows,
                query_residuals,
                query_norms,
            )
            products = product_buffer[: count * (stop - start)].reshape(count, -1)
            np.matmul(query_residuals[:count], index.residuals[start:stop].T, out=products)
            members = index.members[start:stop]
            _refine_candidates(
                products,
                query_norms,
                index.length_scale,
                rows,
                queries,
                members,
                index.points,
                indices,
                squared_distances,
            )


@kernel
def _finalize_center_distances(
    products: FloatArray,
    center_norms: FloatArray,
    query_norms: FloatArray,
    nearest_cells: IntArray,
    nearest_distances: FloatArray,
) -> None:
    """Convert dot products to distances in place, and list each query's nearest cells.

    products: (n_cells, n_queries). nearest_cells, nearest_distances: (n_queries, n_initial_cells).
    """
    last = nearest_cells.shape[1] - 1
    for cell in range(len(products)):
        row = products[cell]
        for q in range(len(row)):
            row[q] = np.sqrt(max(center_norms[cell] + query_norms[q] - 2 * row[q], 0.0))
        for q in range(len(row)):
            if row[q] < nearest_distances[q, last]:
                insert_neighbor(nearest_cells[q], nearest_distances[q], cell, row[q])


@kernel
def _select_shells(
    center_distances: FloatArray,
    is_initial_cell: BoolArray,
    squared_bounds: FloatArray,
    cells: IntArray,
    radii: FloatArray,
    max_cosine: float,
    is_selected: BoolArray,
) -> None:
    """Select the shells whose distance by the law of cosines is within each query's bound.

    center_distances, is_initial_cell: (n_cells, n_queries). cells, radii: (n_shells,).
    is_selected: (n_shells, n_queries), the output.
    """
    for shell in range(len(cells)):
        distances = center_distances[cells[shell]]
        is_scanned = is_initial_cell[cells[shell]]
        radius = radii[shell]
        row = is_selected[shell]
        for q in range(len(row)):
            is_too_far = (
                distances[q] * (distances[q] - 2 * max_cosine * radius) + radius * radius > squared_bounds[q]
            )
            row[q] = not (is_too_far | is_scanned[q])


@kernel(fastmath=True)
def _gather_query_residuals(
    is_selected: BoolArray,
    queries: FloatArray,
    center: FloatArray,
    length_scale: float,
    rounding_factor: float,
    rows: IntArray,
    residuals: Float32Array,
    query_norms: FloatArray,
) -> int:
    """Pack the selected queries' indices into `rows`, and return their count.

    residuals: (n_queries, n_features + 1). The dot product of a row with an index residual, plus the row's
    entry in `query_norms`, is a lower bound on their scaled squared distance.
    """
    count, scale = 0, 1 / length_scale
    for q in range(len(is_selected)):
        rows[count] = q
        count += is_selected[q]
    for i in range(count):
        query = queries[rows[i]]
        residual = residuals[i]
        squared_norm = 0.0
        for axis in range(len(center)):
            difference = (query[axis] - center[axis]) * scale
            residual[axis] = -2 * difference
            squared_norm += difference * difference
        residual[len(center)], query_norms[i] = 1, rounding_factor * squared_norm - 1e-35
    return count


@kernel(fastmath=True)
def _refine_candidates(
    products: Float32Array,
    query_norms: FloatArray,
    length_scale: float,
    rows: IntArray,
    queries: FloatArray,
    members: IntArray,
    points: FloatArray,
    indices: IntArray,
    squared_distances: FloatArray,
) -> None:
    """Compute exact distances for the shell members that pass the float32 filter, and insert them.

    products: (n_selected, shell_size). indices, squared_distances: (n_queries, k).
    """
    last = indices.shape[1] - 1
    scale = 1 / (length_scale * length_scale)
    for position in range(len(products)):
        q, row = rows[position], products[position]
        limit = np.float32(squared_distances[q, last] * scale - query_norms[position])
        candidate_count = np.int32(0)
        for i in range(len(row)):
            candidate_count = np.int32(candidate_count + np.int32(not row[i] > limit))
        if candidate_count == 0 or squared_distances[q, last] == 0:
            continue
        query = queries[q]
        for i in range(len(row)):
            if not row[i] > limit:
                point, squared_distance = points[members[i]], 0.0
                for axis in range(len(query)):
                    squared_distance += (query[axis] - point[axis]) * (query[axis] - point[axis])
                insert_neighbor(indices[q], squared_distances[q], members[i], squared_distance)
                limit = np.float32(squared_distances[q, last] * scale - query_norms[position])
