"""Weighted core distances: the smallest radius around each point that contains a given total weight.

The point's own weight counts. The kNN table suffices for most points. The others run radius queries of
increasing size followed by a weighted selection, so memory is linear for any `min_weight`.
"""

import math

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks, memoize
from covey.spatial.distances import Distance, PairwiseDistances
from covey.spatial.kdtree import MAX_DEPTH, Int32Array, KDTree, compute_min_box_rdist, fill_leaf_rdists
from covey.spatial.knn_table import KNNTable, build_knn_table, should_use_brute_force

WEIGHT_TOLERANCE_FACTOR = 1 - 1e-10  # tolerates rounding error in sums of fractional weights
_STAGE = "Measuring density"


@memoize
def compute_core_distances(
    points: FloatArray, distance: Distance, weights: FloatArray, min_weight: float
) -> tuple[FloatArray, KNNTable | None]:
    """Return the core distances (Minkowski), and the kNN table if one was built."""
    n = len(points)
    min_weight = float(min_weight * WEIGHT_TOLERANCE_FACTOR)
    core_distances = np.empty(len(points))
    if should_use_brute_force(points, distance):
        pairwise = PairwiseDistances(points, distance)

        def process_block(start: int, stop: int) -> None:
            _select_row_cores(
                pairwise(slice(start, stop)), weights, min_weight, np.empty(n), core_distances[start:stop]
            )

        map_blocks(process_block, n, 1 + 100_000 // n, stage=_STAGE)
        return core_distances, None
    knn_table = build_knn_table(points, distance, _choose_neighbor_count(points, weights, min_weight))
    ordered_weights = weights[knn_table.tree.order]
    core_rdists = np.empty(n)
    _read_cores_from_knn(knn_table.indices, knn_table.rdists, ordered_weights, min_weight, core_rdists)
    _search_remaining_cores(knn_table, ordered_weights, min_weight, core_rdists)
    core_distances[knn_table.tree.order] = distance.from_rdist(core_rdists)
    return core_distances, knn_table


def _choose_neighbor_count(points: FloatArray, weights: FloatArray, min_weight: float) -> int:
    """The kNN table's k. Sorted insertion is slow for large k, which matters less in high dimensions."""
    n, d = points.shape
    max_count = 8 * max(d, 2) if d <= 4 else int(np.clip(2e7 / n, 32, 128))
    expected_count = min_weight / weights.mean()
    return (
        0
        if expected_count > max_count
        else math.ceil(min(min_weight / weights.min(), 2 * expected_count, max_count))
    )


@kernel
def _read_cores_from_knn(
    indices: Int32Array, rdists: FloatArray, weights: FloatArray, min_weight: float, core_rdists: FloatArray
) -> None:
    """indices, rdists: (n_points, k). core_rdists: (n_points,), set to -1 if the k neighbors weigh too
    little.
    """
    for i in range(len(indices)):
        core_rdists[i], total_weight = -1.0, 0.0
        for rank in range(indices.shape[1]):
            total_weight += weights[indices[i, rank]]
            if total_weight >= min_weight:
                core_rdists[i] = rdists[i, rank]
                break


def _search_remaining_cores(
    knn_table: KNNTable, weights: FloatArray, min_weight: float, core_rdists: FloatArray
) -> None:
    n, d = knn_table.points.shape
    unresolved = np.flatnonzero(core_rdists < 0)

    def search_block(start: int, stop: int) -> None:
        rows = unresolved[start:stop]
        stack = np.empty(MAX_DEPTH, dtype=np.int64)
        scratch = np.empty(knn_table.tree.max_leaf_size), np.empty(n + 1), np.empty(n + 1)
        initial_limit = knn_table.rdists[rows[0], -1]
        _search_cores_by_radius(
            knn_table.tree,
            knn_table.points,
            weights,
            min_weight,
            rows,
            initial_limit,
            core_rdists,
            stack,
            *scratch,
        )

    cost_per_point = min(n, min_weight / weights.mean() * 2.0 ** min(d, 30)) * d
    map_blocks(
        search_block, len(unresolved), int(np.clip(1e7 / max(cost_per_point, 1), 8, 4096)), stage=_STAGE
    )


@kernel
def _search_cores_by_radius(
    tree: KDTree,
    points: FloatArray,
    weights: FloatArray,
    min_weight: float,
    rows: IntArray,
    limit: float,
    core_rdists: FloatArray,
    stack: IntArray,
    leaf_rdists: FloatArray,
    rdists: FloatArray,
    candidate_weights: FloatArray,
) -> None:
    """Grow each point's radius from the previous point's core distance, since they are adjacent in the tree.

    rdists, candidate_weights: (n_points + 1,) scratch. leaf_rdists: (max_leaf_size,) scratch.
    """
    for i in rows:
        query, total_weight, count = points[i], 0.0, 0
        while total_weight < min_weight and count < len(points):
            limit = limit * (1.6 if count else 1.2) + 1e-300
            stack[0], top, total_weight, count = 0, 1, 0.0, 0
            while top > 0:
                top -= 1
                node = stack[top]
                if compute_min_box_rdist(tree, node, query) > limit:
                    continue
                if node < tree.first_leaf:
                    stack[top], stack[top + 1] = 2 * node + 1, 2 * node + 2
                    top += 2
                    continue
                fill_leaf_rdists(tree, node, query, leaf_rdists)
                leaf_weights = weights[tree.start[node] : tree.stop[node]]
                for offset in range(len(leaf_weights)):
                    rdists[np.uint64(count)] = leaf_rdists[offset]
                    candidate_weights[np.uint64(count)] = leaf_weights[offset]
                    count += leaf_rdists[offset] <= limit
            total_weight = _sum_weights_below(rdists, candidate_weights, count, np.inf)
        core_rdists[i] = limit = _select_weighted(rdists, candidate_weights, count, min_weight)


@kernel
def _select_row_cores(
    distances: FloatArray,
    weights: FloatArray,
    min_weight: float,
    candidate_weights: FloatArray,
    core_distances: FloatArray,
) -> None:
    """distances: (n_rows, n_points), overwritten. candidate_weights: (n_points,) scratch."""
    for row in range(len(distances)):
        for i in range(len(weights)):
            candidate_weights[i] = weights[i]
        core_distances[row] = _select_weighted(distances[row], candidate_weights, len(weights), min_weight)


@kernel(fastmath=True)
def _sum_weights_below(values: FloatArray, weights: FloatArray, count: int, limit: float) -> float:
    total = 0.0
    for i in range(count):
        total += weights[i] * (values[i] < limit)
    return total


@kernel
def _select_weighted(values: FloatArray, weights: FloatArray, count: int, min_weight: float) -> float:
    """The smallest value whose cumulative weight reaches `min_weight`. Quickselect; overwrites inputs."""
    pivot, rng_state = 0.0, 1
    while count > 0:
        rng_state = (rng_state * 48271) % 2147483647
        pivot = values[rng_state % count]
        weight_below = _sum_weights_below(values, weights, count, pivot)
        low, high = -np.inf, pivot
        if weight_below < min_weight:
            min_weight -= _sum_weights_below(values, weights, count, np.nextafter(pivot, np.inf))
            low, high = pivot, np.inf
        kept_count = 0
        for i in range(count if min_weight > 0 else 0):
            value = values[i]
            values[np.uint64(kept_count)], weights[np.uint64(kept_count)] = value, weights[i]
            kept_count += (value > low) & (value < high)
        count = kept_count
    return pivot
