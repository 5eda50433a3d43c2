"""Radius queries that aggregate over the neighbors without listing them, so memory is linear at any radius.

A point is within a radius if its distance, as `find_exact_neighbors` rounds it, does not exceed the radius.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import Distance, as_kernel_array, convert_from_rdist, convert_to_metric
from covey.spatial.kdtree import (
    MAX_DEPTH,
    KDTree,
    compute_max_box_rdist,
    compute_min_box_rdist,
    fill_leaf_rdists,
    reduce_per_node,
)
from covey.spatial.knn import Neighbors

GAUSSIAN_CUTOFF_WIDTHS = 6.0  # beyond this, exp(-(d / width)^2) is near machine epsilon
_MIXED_GROUPS = -2  # marks a node whose points are in several groups


def compute_rdist_limit(radius: float, distance: Distance) -> float:
    """The largest reduced distance whose Minkowski distance is within `radius`."""
    with np.errstate(over="ignore"):
        limit = min(float(distance.to_rdist(np.float64(radius))), 1e300)
    while distance.from_rdist(limit) > radius:
        limit = math.nextafter(limit, 0)
    while limit < 1e300 and distance.from_rdist(above := math.nextafter(limit, math.inf)) <= radius:
        limit = above
    return limit


def _map_query_blocks(
    tree: KDTree,
    count: int,
    task: Callable[[int, int, IntArray, FloatArray], None],
    stage: str | None,
    is_cheap: bool,
) -> None:
    """Call `task(start, stop, stack, scratch)` on blocks of queries. is_cheap: most queries end early."""

    def process_block(start: int, stop: int) -> None:
        task(start, stop, np.empty(MAX_DEPTH, dtype=np.int64), np.empty(tree.max_leaf_size))

    block_size = min((2e9 if is_cheap else 1e8) / tree.columns.size, max(count / 4, 32), 4096)
    map_blocks(process_block, count, math.ceil(block_size), stage=stage)


class NeighborhoodSums:
    """Sums of `values`, (n_points, n_values), over the neighborhood of each query."""

    def __init__(self, tree: KDTree, values: FloatArray, distance: Distance) -> None:
        ordered = values.take(tree.order, axis=0)
        self._tree, self._distance = tree, distance
        self._values = as_kernel_array(ordered.T)
        self._node_sums = reduce_per_node(tree, np.add, ordered)

    def sum_within_radius(
        self, queries: FloatArray, radius: float, stage: str | None = None, early_stop_sum: float = math.inf
    ) -> FloatArray:
        """A query may stop early once its first sum reaches `early_stop_sum`."""
        return self._compute_sums(queries, radius, 0.0, early_stop_sum, stage)

    def sum_gaussian_weighted(
        self, queries: FloatArray, width: float, stage: str | None = None
    ) -> FloatArray:
        """A point at metric distance d has the weight exp(-(d / width)^2)."""
        radius = self._distance.from_metric(GAUSSIAN_CUTOFF_WIDTHS * width)
        return self._compute_sums(queries, radius, 1 / max(width * width, 1e-300), math.inf, stage)

    def _compute_sums(
        self, queries: FloatArray, radius: float, decay: float, early_stop_sum: float, stage: str | None
    ) -> FloatArray:
        queries, out = as_kernel_array(queries), np.zeros((len(queries), len(self._values)))
        parameters = (
            compute_rdist_limit(radius, self._distance),
            decay,
            self._distance.transform_code,
            float(early_stop_sum),
        )

        def sum_block(start: int, stop: int, stack: IntArray, scratch: FloatArray) -> None:
            block = slice(start, stop)
            _sum_neighborhoods(
                self._tree,
                self._values,
                self._node_sums,
                queries[block],
                *parameters,
                out[block],
                stack,
                scratch,
            )

        _map_query_blocks(self._tree, len(queries), sum_block, stage, is_cheap=early_stop_sum < math.inf)
        return out


@kernel(fastmath=True)
def _sum_neighborhoods(
    tree: KDTree,
    values: FloatArray,
    node_sums: FloatArray,
    queries: FloatArray,
    limit: float,
    decay: float,
    transform_code: int,
    early_stop_sum: float,
    out: FloatArray,
    stack: IntArray,
    scratch: FloatArray,
) -> None:
    """If `decay` is 0, a node entirely within the radius contributes its precomputed sum.

    values: (n_values, n_points), in tree order. node_sums: (n_nodes, n_values). out: (n_queries, n_values).
    """
    for q in range(len(queries)):
        query, sums = queries[q], out[q]
        stack[0], top = 0, 1
        while top > 0 and sums[0] < early_stop_sum:
            top -= 1
            node = stack[top]
            if decay == 0 and compute_max_box_rdist(tree, node, query) <= limit:
                for column in range(len(sums)):
                    sums[column] += node_sums[node, column]
            elif node < tree.first_leaf:
                top = _push_children_within(tree, node, query, limit, stack, top)
            else:
                kernel_weights = scratch[: tree.stop[node] - tree.start[node]]
                fill_leaf_rdists(tree, node, query, kernel_weights)
                inside_count = 0
                for i in range(len(kernel_weights)):
                    inside_count += kernel_weights[i] <= limit
                if not inside_count:
                    continue
                _convert_to_kernel_weights(tree, kernel_weights, limit, decay, transform_code)
                for column in range(len(sums)):
                    leaf_values = values[column, tree.start[node] :]
                    total = 0.0
                    for i in range(len(kernel_weights)):
                        total += kernel_weights[i] * leaf_values[i]
                    sums[column] += total


@kernel(inline=True, fastmath=True)
def _convert_to_kernel_weights(
    tree: KDTree, rdists: FloatArray, limit: float, decay: float, transform_code: int
) -> None:
    """Replace each reduced distance by its kernel weight: flat if `decay` is 0, and otherwise Gaussian."""
    if decay == 0:
        for i in range(len(rdists)):
            rdists[i] = rdists[i] <= limit
        return
    if transform_code or tree.p is not None:
        for i in range(len(rdists)):
            rdists[i] = convert_to_metric(convert_from_rdist(rdists[i], tree.p), transform_code) ** 2
    for i in range(len(rdists)):
        exponent = rdists[i] * decay
        rdists[i] = (
            _compute_negative_exp(exponent)
            if exponent <= GAUSSIAN_CUTOFF_WIDTHS * GAUSSIAN_CUTOFF_WIDTHS
            else 0.0
        )


@kernel(inline=True, fastmath=True)
def _compute_negative_exp(x: float) -> float:
    """exp(-x) to 13 digits for x up to 40, by Taylor series and squaring. Unlike `exp`, it vectorizes."""
    t, value = x * (-1 / 256), 1.0
    for term in range(10, 0, -1):
        value = 1.0 + value * t * (1.0 / term)
    for _ in range(8):
        value *= value
    return value


@kernel(inline=True)
def _push_children_within(
    tree: KDTree, node: int, query: FloatArray, limit: float, stack: IntArray, top: int
) -> int:
    """Push the children whose boxes are within `limit`, the nearer on top. Return the stack size."""
    near, far = 2 * node + 1, 2 * node + 2
    near_rdist = compute_min_box_rdist(tree, near, query)
    far_rdist = compute_min_box_rdist(tree, far, query)
    if far_rdist < near_rdist:
        near, far, near_rdist, far_rdist = far, near, far_rdist, near_rdist
    stack[top] = far
    top += far_rdist <= limit
    stack[top] = near
    return top + (near_rdist <= limit)


def find_nearest_lower_rank(
    tree: KDTree,
    points: FloatArray,
    ranks: IntArray,
    rows: IntArray,
    distance: Distance,
    radius: float = math.inf,
) -> Neighbors:
    """For each of `rows`, the nearest point of lower rank within `radius`, or the index -1.

    Ties go to the lowest rank. Both result arrays are (n_rows,).
    """
    rank_queries = _RankQueries.from_queries(
        points[rows], ranks[rows], np.full(len(rows), -1), compute_rdist_limit(radius, distance)
    )
    _run_rank_queries(tree, ranks, np.zeros(len(ranks), dtype=np.int64), rank_queries, True)
    return Neighbors(rank_queries.result_indices, distance.from_rdist(rank_queries.rdists))


def find_min_rank_in_other_group(
    tree: KDTree, points: FloatArray, ranks: IntArray, groups: IntArray, distance: Distance, radius: float
) -> IntArray:
    """For each point, the lowest-ranked point of another group within `radius`, or -1."""
    rows = tree.order
    result_indices = np.empty(len(ranks), dtype=np.int64)
    limit = compute_rdist_limit(radius, distance)
    rank_queries = _RankQueries.from_queries(
        points[rows], np.full(len(rows), ranks.max() + 1), groups[rows], limit
    )
    _run_rank_queries(tree, ranks, groups, rank_queries, False)
    result_indices[rows] = rank_queries.result_indices
    return result_indices


class _RankQueries(NamedTuple):
    """Each query searches for a point of lower rank and another group, within its reduced distance."""

    queries: FloatArray
    ranks: IntArray
    groups: IntArray
    rdists: FloatArray
    result_indices: IntArray

    @classmethod
    def from_queries(
        cls, queries: FloatArray, ranks: IntArray, groups: IntArray, limit: float
    ) -> _RankQueries:
        return cls(
            as_kernel_array(queries), ranks, groups, np.full(len(ranks), limit), np.full(len(ranks), -1)
        )


def _run_rank_queries(
    tree: KDTree, ranks: IntArray, groups: IntArray, rank_queries: _RankQueries, by_distance: bool
) -> None:
    ranks = ranks[tree.order]
    groups = groups[tree.order]
    min_groups = reduce_per_node(tree, np.minimum, groups)
    max_groups = reduce_per_node(tree, np.maximum, groups)
    node_summaries = (
        reduce_per_node(tree, np.minimum, ranks),
        np.where(min_groups == max_groups, min_groups, _MIXED_GROUPS),
    )
    search = partial(_search_lower_rank, tree, ranks, groups, *node_summaries, rank_queries, by_distance)
    _map_query_blocks(tree, len(rank_queries.result_indices), search, None, is_cheap=len(tree.columns) <= 4)


@kernel
def _search_lower_rank(
    tree: KDTree,
    ranks: IntArray,
    groups: IntArray,
    node_min_ranks: IntArray,
    node_groups: IntArray,
    rank_queries: _RankQueries,
    by_distance: bool,
    first: int,
    last: int,
    stack: IntArray,
    scratch: FloatArray,
) -> None:
    """Each match tightens the distance limit if `by_distance`, and otherwise the rank limit.

    ranks, groups: (n_points,), in tree order. node_min_ranks, node_groups: (n_nodes,).
    """
    for q in range(first, last):
        query = rank_queries.queries[q]
        rank_limit = rank_queries.ranks[q]
        group = rank_queries.groups[q]
        limit = rank_queries.rdists[q]
        stack[0], top, best_rank = 0, 1, rank_limit
        while top > 0:
            top -= 1
            node = stack[top]
            if (
                node_min_ranks[node] >= rank_limit
                or node_groups[node] == group
                or compute_min_box_rdist(tree, node, query) > limit
            ):
                continue
            if node < tree.first_leaf:
                top = _push_children_within(tree, node, query, limit, stack, top)
                continue
            fill_leaf_rdists(tree, node, query, scratch)
            for position in range(tree.start[node], tree.stop[node]):
                rdist = scratch[position - tree.start[node]]
                rank = ranks[position]
                if (
                    (rdist < limit or (rdist == limit and rank < best_rank))
                    and rank < rank_limit
                    and groups[position] != group
                ):
                    best_rank, rank_queries.result_indices[q] = rank, tree.order[position]
                    limit, rank_limit = (rdist, rank_limit) if by_distance else (limit, rank)
        rank_queries.rdists[q] = limit
