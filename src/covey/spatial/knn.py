"""Exact k-nearest neighbors: a kd-tree in low dimensions, and matrix products (GEMM) in high dimensions.

Every algorithm computes the returned distances directly, and breaks ties by the lower index.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, kernel, map_blocks, memoize
from covey.runtime.memory import check_memory
from covey.spatial.distances import EUCLIDEAN, Distance, as_kernel_array
from covey.spatial.kdtree import MAX_DEPTH, KDTree, build_kdtree, compute_min_box_rdist, fill_leaf_rdists

MAX_KDTREE_DIMENSIONS = 12
GEMM_TILE_SIZE = 1024  # points in one product
_UNDERFLOW_BOUND = 1e-35  # bounds the float32 underflow error


class Neighbors(NamedTuple):
    """The neighbors of each query, nearest first. Both arrays are (n_queries, k)."""

    indices: IntArray
    distances: FloatArray

    @classmethod
    def create_empty(cls, n_queries: int, k: int, n_points: int) -> Neighbors:
        return cls(np.full((n_queries, k), n_points), np.full((n_queries, k), np.inf))


@memoize
def find_exact_neighbors(
    points: FloatArray, queries: FloatArray | None, k: int, distance: Distance = EUCLIDEAN
) -> Neighbors:
    """The `k` nearest points to each query. If `queries` is None, each point is a query and finds itself.

    With a precomputed distance, a query is a row of distances to the points.
    """
    if not 1 <= k <= len(points):
        raise InputError(f"Cannot find {k} neighbors among {len(points)} points.")
    n_queries = len(points if queries is None else queries)
    check_memory(
        16 * n_queries * k, f"Listing {k:,} neighbors of {n_queries:,} rows", "Ask for fewer neighbors."
    )
    neighbors = Neighbors.create_empty(n_queries, k, len(points))
    if distance.is_precomputed:
        _search_precomputed(as_kernel_array(points if queries is None else queries), neighbors)
    elif should_use_kdtree(points, distance):
        _search_kdtree(build_kdtree(points, distance), queries, neighbors)
    elif should_use_gemm(points, distance):
        search_with_gemm(
            as_kernel_array(points), as_kernel_array(points if queries is None else queries), neighbors
        )
    else:  # with large leaves, this is close to brute force
        _search_kdtree(build_kdtree(points, distance, 256), queries, neighbors)
    return neighbors._replace(distances=distance.from_rdist(neighbors.distances))


def should_use_kdtree(points: FloatArray, distance: Distance) -> bool:
    return not distance.is_precomputed and points.shape[1] <= MAX_KDTREE_DIMENSIONS


def should_use_gemm(points: FloatArray, distance: Distance) -> bool:
    return distance.is_euclidean and points.shape[1] > MAX_KDTREE_DIMENSIONS


def _search_precomputed(rows: FloatArray, neighbors: Neighbors) -> None:
    def search_block(start: int, stop: int) -> None:
        _insert_row_neighbors(
            rows[start:stop], neighbors.indices[start:stop], neighbors.distances[start:stop]
        )

    map_blocks(search_block, len(rows), 64, stage="Finding neighbors")


@kernel
def _insert_row_neighbors(rows: FloatArray, indices: IntArray, distances: FloatArray) -> None:
    """rows: (n_queries, n_points) precomputed distances. indices, distances: (n_queries, k)."""
    for q in range(len(rows)):
        for i in range(rows.shape[1]):
            insert_neighbor(indices[q], distances[q], i, rows[q, i])


def _search_kdtree(tree: KDTree, queries: FloatArray | None, neighbors: Neighbors) -> None:
    def search_block(start: int, stop: int) -> None:
        # A tree's own points are visited in tree order, which keeps the same leaves in the cache.
        rows = tree.order[start:stop] if queries is None else np.arange(start, stop)
        block = as_kernel_array(tree.columns[:, start:stop].T if queries is None else queries[start:stop])
        scratch = np.empty(MAX_DEPTH, dtype=np.int64), np.empty(MAX_DEPTH), np.empty(tree.max_leaf_size)
        _query_kdtree(tree, block, rows, neighbors.indices, neighbors.distances, *scratch)

    block_size = max(64, 32_768 // len(tree.columns) ** 2)
    map_blocks(search_block, len(neighbors.indices), block_size, stage="Finding neighbors")


@kernel
def _query_kdtree(
    tree: KDTree,
    queries: FloatArray,
    rows: IntArray,
    indices: IntArray,
    rdists: FloatArray,
    stack: IntArray,
    stack_rdists: FloatArray,
    leaf_rdists: FloatArray,
) -> None:
    """Depth-first search, nearer child first, pruning boxes beyond the current k-th distance.

    queries: (n_queries, n_features). Query q writes row `rows[q]` of `indices` and `rdists`, which have k
    columns.
    """
    last = indices.shape[1] - 1
    for q in range(len(queries)):
        query = queries[q]
        best_indices = indices[rows[q]]
        best_rdists = rdists[rows[q]]
        stack[0], stack_rdists[0], top = 0, 0.0, 1
        while top > 0:
            top -= 1
            node = stack[top]
            if stack_rdists[top] > best_rdists[last]:
                continue
            if node >= tree.first_leaf:
                fill_leaf_rdists(tree, node, query, leaf_rdists)
                members = tree.order[tree.start[node] : tree.stop[node]]
                for i in range(len(members)):
                    if leaf_rdists[i] <= best_rdists[last]:
                        insert_neighbor(best_indices, best_rdists, members[i], leaf_rdists[i])
                continue
            near, far = 2 * node + 1, 2 * node + 2
            near_rdist = compute_min_box_rdist(tree, near, query)
            far_rdist = compute_min_box_rdist(tree, far, query)
            if far_rdist < near_rdist:
                near, far, near_rdist, far_rdist = far, near, far_rdist, near_rdist
            stack[top], stack_rdists[top] = far, far_rdist
            stack[top + 1], stack_rdists[top + 1] = near, near_rdist
            top += 2


@kernel(inline=True)
def insert_neighbor(indices: IntArray, rdists: FloatArray, index: int, rdist: float) -> None:
    """Insert into a list sorted by (rdist, index), if it precedes the last entry. indices, rdists: (k,)."""
    slot = np.uint64(len(indices) - 1)
    one = np.uint64(1)  # unsigned, to avoid negative-index checks
    if rdist > rdists[slot] or (rdist == rdists[slot] and index > indices[slot]):
        return
    while slot and rdist < rdists[slot - one]:
        indices[slot], rdists[slot] = indices[slot - one], rdists[slot - one]
        slot -= one
    while slot and rdist == rdists[slot - one] and index < indices[slot - one]:
        indices[slot], rdists[slot] = indices[slot - one], rdist
        slot -= one
    indices[slot], rdists[slot] = index, rdist


class GemmPrefilter:
    """Bounds on Euclidean distances from float32 products, so that few need exact evaluation.

    A squared distance times `scale` is at least the two squared norms minus twice the dot product, and at
    most that plus `compute_error_bounds` of both norms.
    """

    def __init__(self, points: FloatArray, queries: FloatArray) -> None:
        self._origin = points.mean(axis=0)
        self._relative_error = (points.shape[1] + 8) * 2.0**-22
        arrays = (points,) if queries is points or not len(queries) else (points, queries)
        extremes = [extreme for array in arrays for extreme in (array.min(axis=0), array.max(axis=0))]
        self._length_scale = np.abs(extremes - self._origin).max() or 1.0
        self.points_float32, self.squared_norms = self._convert_to_float32(points)
        self.scale = float(self._length_scale**-2)
        self.block_size = int(np.clip(2e9 // points.size, 16, 256))  # queries per block

    def compute_error_bounds(self, norms: FloatArray) -> FloatArray:
        return np.asarray(
            (norms + _UNDERFLOW_BOUND) * (2 * self._relative_error / (1 - self._relative_error))
            + 2 * _UNDERFLOW_BOUND
        )

    def iter_tiles(
        self, queries: FloatArray, around: int = 0
    ) -> Iterator[tuple[int, np.ndarray, FloatArray, FloatArray]]:
        """Yield (first point, products, query norms, point norms) for each tile, nearest to index `around`
        first.
        """
        values_float32, query_norms = self._convert_to_float32(queries)
        for first in sorted(
            range(0, len(self.points_float32), GEMM_TILE_SIZE),
            key=lambda start: abs(start + GEMM_TILE_SIZE // 2 - around),
        ):
            yield (
                first,
                values_float32 @ self.points_float32[first : first + GEMM_TILE_SIZE].T,
                query_norms,
                self.squared_norms[first : first + GEMM_TILE_SIZE],
            )

    def _convert_to_float32(self, values: FloatArray) -> tuple[np.ndarray, FloatArray]:
        values_float32 = np.empty(values.shape, dtype=np.float32)
        norms = np.empty(len(values))

        def convert_block(start: int, stop: int) -> None:
            scaled = (values[start:stop] - self._origin) / self._length_scale
            values_float32[start:stop], norms[start:stop] = scaled, np.einsum("ij,ij->i", scaled, scaled)

        map_blocks(convert_block, len(values), 1 + 2**16 // values.shape[1])
        return values_float32, (1 - self._relative_error) * norms - _UNDERFLOW_BOUND


def search_with_gemm(points: FloatArray, queries: FloatArray, neighbors: Neighbors) -> None:
    """Fill `neighbors`, with squared distances."""
    prefilter = GemmPrefilter(points, queries)

    def search_block(start: int, stop: int) -> None:
        block = queries[start:stop]
        indices = neighbors.indices[start:stop]
        rdists = neighbors.distances[start:stop]
        for first, products, query_norms, point_norms in prefilter.iter_tiles(
            block, start if queries is points else 0
        ):
            _refine_candidates(
                products, query_norms, point_norms, prefilter.scale, block, points, first, indices, rdists
            )

    map_blocks(search_block, len(queries), prefilter.block_size, stage="Finding neighbors", uses_blas=True)


@kernel(fastmath=True)
def _refine_candidates(
    products: np.ndarray,
    query_norms: FloatArray,
    point_norms: FloatArray,
    scale: float,
    queries: FloatArray,
    points: FloatArray,
    first: int,
    indices: IntArray,
    rdists: FloatArray,
) -> None:
    """Compute exact squared distances for the pairs that pass the float32 filter, and insert them.

    products: (n_queries, tile_size), for the points from `first`. indices, rdists: (n_queries, k).
    """
    last = indices.shape[1] - 1
    for q in range(len(queries)):
        query = queries[q]
        limit = rdists[q, last] * scale - query_norms[q]
        for start in range(0, len(point_norms), 64):
            norms = point_norms[start : start + 64]
            row = products[q, start : start + 64]
            candidate_mask = np.uint64(0)  # one bit per point, set by a vectorized loop
            for i in range(len(row)):
                candidate_mask |= np.uint64(norms[i] - 2.0 * row[i] <= limit) << np.uint64(i)
            while candidate_mask:
                remaining_mask = candidate_mask & (candidate_mask - np.uint64(1))
                index = first + start + math.frexp(float(candidate_mask - remaining_mask))[1] - 1
                candidate_mask = remaining_mask
                point, rdist = points[index], 0.0
                for axis in range(len(query)):
                    rdist += (query[axis] - point[axis]) * (query[axis] - point[axis])
                insert_neighbor(indices[q], rdists[q], index, rdist)
                limit = rdists[q, last] * scale - query_norms[q]
