"""Brute-force DBSCAN, for high dimensions and precomputed distances.

Nearby rows form a block. Each block is compared with tiles of candidate points, in order of distance from the
block's pivot. A row is dropped once its result is known or the remaining candidates are out of range.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from covey.methods.dbscan.parallel_union_find import DBSCANLabels, label_components_in_parallel, union_and_log
from covey.runtime import BoolArray, FloatArray, IntArray, kernel, map_blocks
from covey.runtime.progress import raise_if_cancelled
from covey.spatial.distances import compute_rdist
from covey.spatial.knn import GEMM_TILE_SIZE, GemmPrefilter, find_exact_neighbors
from covey.spatial.radius_queries import compute_rdist_limit
from covey.spatial.union_find import find_root
from covey.stats.sample import Sample

_BLOCK_SIZE = 256  # rows
_TILE_HEAD_SIZE = 64  # candidates that often connect the whole block, so that the rest of the tile is skipped


def run_brute_force_dbscan(sample: Sample, eps: float, min_weight: float) -> DBSCANLabels:
    points = sample.points
    distance = sample.distance
    weights = sample.weights
    neighborhoods = (
        _PrecomputedNeighborhoods(points, eps)
        if distance.is_precomputed
        else _GemmNeighborhoods(points, compute_rdist_limit(eps, distance))
    )
    blocks = list(_iter_blocks(neighborhoods.assign_pivots()))
    neighborhood_weights = _sum_neighborhood_weights(neighborhoods, blocks, weights, min_weight)
    is_core = neighborhood_weights >= min_weight
    labels = _connect_core_points(neighborhoods, [block[is_core[block]] for block in blocks], is_core)
    core_indices = np.flatnonzero(is_core)
    border_candidates = np.flatnonzero(~is_core & (neighborhood_weights > weights))
    if len(core_indices) and len(border_candidates):
        queries = (
            points[np.ix_(border_candidates, core_indices)]
            if distance.is_precomputed
            else points[border_candidates]
        )
        nearest = find_exact_neighbors(
            queries.T if distance.is_precomputed else points[core_indices], queries, 1, distance
        )
        labels[border_candidates] = np.where(
            nearest.distances[:, 0] <= eps, labels[core_indices[nearest.indices[:, 0]]], -1
        )
    return DBSCANLabels(labels, np.minimum(neighborhood_weights / min_weight, 1))


class _PrecomputedNeighborhoods:
    """Radius queries on a distance matrix."""

    def __init__(self, matrix: FloatArray, eps: float) -> None:
        self._matrix, self._eps = matrix, eps

    def assign_pivots(self) -> IntArray:
        """Return each point's nearest pivot. Every `_BLOCK_SIZE`-th point is a pivot."""
        return np.asarray(self._matrix[::_BLOCK_SIZE].argmin(axis=0))

    def compute_pivot_bounds(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Return each point's distance to the block's pivot, and each row's upper bound for its neighbors."""
        return self._matrix[rows[0]], np.full(len(rows), np.inf)  # the triangle inequality may not hold

    def compute_neighbor_mask(self, rows: IntArray, candidates: IntArray) -> BoolArray:
        """Return whether each pair is within eps, with shape (n_rows, n_candidates)."""
        return self._matrix[np.ix_(rows, candidates)] <= self._eps


class _GemmNeighborhoods:
    """Radius queries by float32 matrix products. Pairs within rounding error of eps are computed exactly."""

    def __init__(self, points: FloatArray, max_rdist: float) -> None:
        prefilter = GemmPrefilter(points, points)
        self._prefilter = prefilter
        self._points = points
        self._points_float32 = prefilter.points_float32
        self._max_rdist = max_rdist
        self._scaled_max_rdist = min(max_rdist * prefilter.scale, 1e30)
        self._min_norms = prefilter.squared_norms
        self._max_norms = prefilter.squared_norms + prefilter.compute_error_bounds(prefilter.squared_norms)

    def assign_pivots(self) -> IntArray:
        points = self._points_float32
        pivots = points[::_BLOCK_SIZE].T.copy()
        half_norms = self._min_norms[::_BLOCK_SIZE] / 2
        block_results = map_blocks(
            lambda start, stop: (points[start:stop] @ pivots - half_norms).argmax(axis=1),
            len(points),
            GEMM_TILE_SIZE,
            uses_blas=True,
        )
        return np.concatenate(block_results)

    def compute_pivot_bounds(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        """Bound the distances to the block's centroid with the triangle inequality."""
        pivot = self._points_float32[rows].mean(axis=0)
        cross_terms = -2.0 * (self._points_float32 @ pivot)
        norm = np.square(pivot, dtype=np.float64).sum()
        error = self._prefilter.compute_error_bounds(norm)
        radii = np.sqrt(np.maximum(self._max_norms[rows] + cross_terms[rows] + (norm + error), 0))
        pivot_distances = np.sqrt(np.maximum(self._min_norms + cross_terms + (norm - error), 0))
        return pivot_distances, radii + np.sqrt(self._scaled_max_rdist)

    def compute_neighbor_mask(self, rows: IntArray, candidates: IntArray) -> BoolArray:
        is_neighbor = np.empty((len(rows), len(candidates)), dtype=bool)
        products = self._points_float32.take(rows, axis=0) @ self._points_float32.take(candidates, axis=0).T
        row_bounds = (
            self._min_norms[rows] - self._scaled_max_rdist,
            self._max_norms[rows] - self._scaled_max_rdist,
        )
        candidate_bounds = self._min_norms[candidates], self._max_norms[candidates]
        _fill_neighbor_mask(
            products,
            *row_bounds,
            *candidate_bounds,
            self._points,
            rows,
            candidates,
            self._max_rdist,
            is_neighbor,
        )
        return is_neighbor


_Neighborhoods = _PrecomputedNeighborhoods | _GemmNeighborhoods


def _iter_blocks(pivots: IntArray) -> Iterator[IntArray]:
    pivots = np.where(
        np.bincount(pivots)[pivots] < _BLOCK_SIZE // 4, 0, pivots + 1
    )  # small groups share blocks
    order = np.argsort(pivots, kind="stable")
    for start, stop in pairwise([0, *np.bincount(pivots).cumsum().tolist()]):
        if start < stop:
            yield from np.array_split(order[start:stop], -(-(stop - start) // _BLOCK_SIZE))


def _iter_tiles(pivot_distances: FloatArray, is_candidate: BoolArray) -> Iterator[IntArray]:
    candidates = np.flatnonzero(is_candidate)
    candidates = candidates[pivot_distances[candidates].argsort()]
    for start in range(0, len(candidates), GEMM_TILE_SIZE):
        raise_if_cancelled()
        yield candidates[start : start + GEMM_TILE_SIZE]


def _sum_neighborhood_weights(
    neighborhoods: _Neighborhoods, blocks: list[IntArray], weights: FloatArray, min_weight: float
) -> FloatArray:
    """Sum the weight within eps of each point, stopping once it reaches `min_weight`."""
    neighborhood_weights = np.zeros(len(weights))

    def process_block(block: int, _: int) -> None:
        rows = blocks[block]
        pivot_distances, max_distances = neighborhoods.compute_pivot_bounds(rows)
        for candidates in _iter_tiles(pivot_distances, pivot_distances <= max_distances.max()):
            undecided = rows[
                (neighborhood_weights[rows] < min_weight) & (max_distances >= pivot_distances[candidates[0]])
            ]
            if not len(undecided):
                break
            _add_neighbor_weights(
                neighborhoods.compute_neighbor_mask(undecided, candidates),
                undecided,
                weights[candidates],
                neighborhood_weights,
            )

    map_blocks(process_block, len(blocks), 1, stage="Finding core points", uses_blas=True)
    return neighborhood_weights


def _connect_core_points(
    neighborhoods: _Neighborhoods, blocks: list[IntArray], is_core: BoolArray
) -> IntArray:
    """Connect each block's core points to their core neighbors in the same and earlier blocks."""
    block_of_point = np.full(len(is_core), len(blocks))
    for block, rows in enumerate(blocks):
        block_of_point[rows] = block

    def connect_block(block: int, _: int, forest: IntArray, union_log: IntArray) -> int:
        rows = blocks[block]
        if not len(rows):
            return 0
        pivot_distances, max_distances = neighborhoods.compute_pivot_bounds(rows)
        log_length = 0
        for candidates in _iter_tiles(
            pivot_distances, (pivot_distances <= max_distances.max()) & (block_of_point <= block)
        ):
            rows_in_range = rows[max_distances >= pivot_distances[candidates[0]]]
            for batch in (candidates[:_TILE_HEAD_SIZE], candidates[_TILE_HEAD_SIZE:]):
                batch = batch[: _filter_unconnected(rows_in_range, batch, forest)]
                if len(batch):
                    log_length = _union_neighbors(
                        neighborhoods.compute_neighbor_mask(rows_in_range, batch),
                        rows_in_range,
                        batch,
                        forest,
                        union_log,
                        log_length,
                    )
        return log_length

    return label_components_in_parallel(connect_block, is_core, len(blocks), 1)


@kernel
def _fill_neighbor_mask(
    products: np.ndarray, row_min: FloatArray, row_max: FloatArray, min_norms: FloatArray,
    max_norms: FloatArray, points: FloatArray, rows: IntArray, candidates: IntArray, max_rdist: float,
    out: BoolArray,
) -> None:  # fmt: skip
    """Mark the pairs within `max_rdist`, computing the exact distance where the product is ambiguous.

    `products` and `out` have shape (n_rows, n_candidates). `row_min` and `row_max` (n_rows,) bound the
    squared norms minus the radius; `min_norms` and `max_norms` (n_candidates,) bound the squared norms.
    """
    for q in range(len(rows)):
        row_products = products[q]
        is_neighbor = out[q]
        low = row_min[q]
        high = row_max[q]
        n_ambiguous = 0
        for i in range(len(row_products)):
            is_neighbor[i] = 2.0 * row_products[i] >= low + min_norms[i]
            n_ambiguous += (2.0 * row_products[i] >= low + min_norms[i]) & (
                2.0 * row_products[i] <= high + max_norms[i]
            )
        for i in range(len(row_products) if n_ambiguous else 0):
            if is_neighbor[i] and 2.0 * row_products[i] <= high + max_norms[i]:
                is_neighbor[i] = compute_rdist(points[rows[q]], points[candidates[i]], None) <= max_rdist


@kernel(fastmath=True)
def _add_neighbor_weights(
    is_neighbor: BoolArray, rows: IntArray, weights: FloatArray, neighborhood_weights: FloatArray
) -> None:
    """`is_neighbor` is (n_rows, n_candidates), `weights` (n_candidates,) and the output (n_points,)."""
    for q in range(len(rows)):
        row_mask, total = is_neighbor[q], 0.0
        for i in range(len(row_mask)):
            total += weights[i] * row_mask[i]
        neighborhood_weights[rows[q]] += total


@kernel
def _filter_unconnected(rows: IntArray, candidates: IntArray, forest: IntArray) -> int:
    """Move the candidates not yet in one set with all `rows` to the front, and return their count."""
    root = find_root(forest, rows[0])
    n_kept = 0
    for row in rows:
        if find_root(forest, row) != root:
            return len(candidates)
    for candidate in candidates:
        candidates[n_kept] = candidate
        n_kept += find_root(forest, candidate) != root
    return n_kept


@kernel
def _union_neighbors(
    is_neighbor: BoolArray,
    rows: IntArray,
    candidates: IntArray,
    forest: IntArray,
    union_log: IntArray,
    log_length: int,
) -> int:
    """Union the pairs marked in `is_neighbor` (n_rows, n_candidates), and return the new log length."""
    for q in range(len(rows)):
        row_mask, n_neighbors = is_neighbor[q], 0
        for i in range(len(row_mask)):
            n_neighbors += row_mask[i]
        for i in range(len(row_mask) if n_neighbors else 0):
            if row_mask[i]:
                log_length = union_and_log(forest, rows[q], candidates[i], union_log, log_length)
    return log_length
