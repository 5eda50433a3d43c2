"""k-means++ seeding (Arthur and Vassilvitskii, 2007) with local search (Lattanzi and Sohler, 2019).

k-means++ samples each center in proportion to a point's weighted squared distance to the existing centers.
Local search samples further candidates in the same way, and swaps each for a center if that lowers the cost.
This repairs two centers in one cluster and none in another, which Lloyd's algorithm cannot do.

A region that would gain more than the least removal cost of a center contributes at least that fraction of
the total cost, and is sampled with that probability. Consecutive failed swaps thus bound the probability that
such a region was missed, and the search stops when that bound is small.

High-dimensional candidates are sampled in batches, whose distances are one matrix product. Rejection sampling
corrects for the centers added since the batch was drawn, so the distribution is unchanged.

Kernel shapes: `points` (n_points, n_features); `center_indices` and `removal_costs` (n_centers,); `weights`,
`costs`, `norms`, `nearest_labels`, `second_labels` and all `*_squared` distances (n_points,).
"""

from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks, report_progress
from covey.runtime.array_types import Float32Array
from covey.spatial.distances import as_kernel_array
from covey.spatial.gemm_prefilter import Float32Points

# Minimum gain of a swap within a cluster, relative to the mean cluster cost. Lloyd iterations achieve less.
_MIN_RELATIVE_GAIN = 0.3
_MIN_ROW_MAJOR_FEATURES = 16  # from here, one row fills a SIMD vector
_MIN_BATCHED_OPERATIONS = 2_000_000  # points * features * centers
_MAX_BATCH_SIZE = 64
_MIN_MISS_PROBABILITY = 0.002
# Sentinel step counts that end the local search.
_GAIN_UNLIKELY = 2**61
_GAIN_IMPOSSIBLE = 2**62

type NearestTwo = tuple[float, float, int, int]  # the two smallest squared distances, and their labels


class _Batch(NamedTuple):
    indices: IntArray  # (batch_size,) candidates
    products: Float32Array  # (batch_size, n_points) dot products of the scaled `Float32Points`
    norms: FloatArray  # (n_points,) squared norms of the scaled points
    scale: float


_NO_BATCH = _Batch(np.empty(0, dtype=np.int64), np.empty((0, 0), dtype=np.float32), np.empty(0), 1.0)


def run_kmeans_plusplus(
    points: FloatArray, weights: FloatArray, n_clusters: int, swaps_per_center: int, rng: np.random.Generator
) -> tuple[IntArray, bool]:
    """Return the indices of the centers, and whether removing any of them costs more than a swap can gain."""
    n_points, n_features = points.shape
    n_centers = min(n_clusters, len(weights))
    n_steps = n_centers * (1 + swaps_per_center)
    is_row_major = n_features >= _MIN_ROW_MAJOR_FEATURES
    is_batched = is_row_major and n_points * n_features * n_centers >= _MIN_BATCHED_OPERATIONS
    columns = np.empty((0, n_points)) if is_row_major else points.T.copy()
    if is_batched:
        scaled_points, norms, _, scale = Float32Points.from_points(points, step=1 + n_points // 64)

    weights = as_kernel_array(weights)
    center_indices = np.zeros(n_centers, dtype=np.int64)
    removal_costs = np.zeros(n_centers)
    state = np.empty((4, n_points))
    costs = state[0]
    costs[:] = weights
    state[1:3] = np.inf
    label_state = np.full((2, n_points), -1)

    step = 0
    miss_probability = 1.0
    batch = _NO_BATCH
    while step < n_steps:
        report_progress("Initializing centers", step, n_steps)
        if is_batched:
            steps_per_call = min(1 + step, _MAX_BATCH_SIZE)
        else:
            steps_per_call = 1 + 100_000_000 // (n_points * (n_features + 16))
        draws = rng.random(min(steps_per_call, n_steps - step))
        if is_batched:
            cumulative_costs = np.cumsum(costs)
            candidates = cumulative_costs[:-1].searchsorted(rng.random(len(draws)) * cumulative_costs[-1])
            products = _compute_dot_products(scaled_points[candidates], scaled_points)
            batch = _Batch(candidates, products, norms, scale)
            draws = draws * costs[candidates]
        step, miss_probability = _run_seeding_steps(
            points, columns, weights, draws, step, miss_probability, state, label_state, removal_costs,
            center_indices, *batch,
        )  # fmt: skip
    return center_indices, step == _GAIN_IMPOSSIBLE


def _compute_dot_products(candidates: Float32Array, points: Float32Array) -> Float32Array:
    products = np.empty((len(candidates), len(points)), dtype=np.float32)

    def fill_block(start: int, stop: int) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # these distances are recomputed exactly
            np.matmul(candidates, points[start:stop].T, out=products[:, start:stop])

    map_blocks(fill_block, len(points), max(256, 2**24 // candidates.size), uses_blas=True)
    return products


@kernel(fastmath=True)
def _run_seeding_steps(
    points: FloatArray,
    columns: FloatArray,
    weights: FloatArray,
    draws: FloatArray,
    next_step: int,
    miss_probability: float,
    state: FloatArray,
    label_state: IntArray,
    removal_costs: FloatArray,
    center_indices: IntArray,
    batch: IntArray,
    products: Float32Array,
    norms: FloatArray,
    scale: float,
) -> tuple[int, float]:
    """Run one step per draw, and return the updated `next_step` and `miss_probability`.

    The first n_centers steps fill `center_indices`; later steps attempt swaps.
    draws: (n_draws,) uniform variates or, with a batch, the minimum cost at which a candidate is accepted.
    state: (4, n_points) costs and squared distances. label_state: (2, n_points). Both persist across calls.
    """
    costs, nearest_squared, second_squared, candidate_squared = state[0], state[1], state[2], state[3]
    nearest_labels, second_labels = label_state[0], label_state[1]
    for draw_index in range(len(draws)):
        if len(batch) and costs[batch[draw_index]] < draws[draw_index]:
            continue
        candidate, total_cost = _sample_by_cost(costs, 0.0 if len(batch) else draws[draw_index])
        step = slot = next_step
        next_step += 1
        cheapest_center = 0
        for k in range(len(removal_costs)):
            cheapest_center = k if removal_costs[k] < removal_costs[cheapest_center] else cheapest_center
        if removal_costs[cheapest_center] > total_cost:
            return _GAIN_IMPOSSIBLE, miss_probability
        if miss_probability < _MIN_MISS_PROBABILITY:
            return _GAIN_UNLIKELY, miss_probability
        if len(batch):
            candidate = batch[draw_index]
            _compute_distances_from_products(
                points, candidate, products[draw_index], norms, scale, candidate_squared
            )
        else:
            _compute_distances_to_point(points, columns, candidate, candidate_squared)
        if step >= len(center_indices):
            slot = _select_center_to_replace(
                weights,
                nearest_squared,
                second_squared,
                candidate_squared,
                nearest_labels,
                nearest_labels[candidate],
                cheapest_center,
                total_cost / len(center_indices),
            )
            if slot == cheapest_center:
                miss_probability = 1.0
            else:
                miss_probability *= 1 - removal_costs[cheapest_center] / total_cost
            if slot < 0:
                continue
        center_indices[slot] = candidate
        # If a center moves to another cluster, recompute its points' two nearest centers.
        # A move within a cluster rarely changes them.
        for i in range(len(costs) if step >= len(center_indices) and slot == cheapest_center else 0):
            if nearest_labels[i] == slot or second_labels[i] == slot:
                nearest_two = np.inf, np.inf, slot, slot
                for k in range(len(center_indices)):
                    nearest_two = _insert_center(
                        nearest_two,
                        _compute_squared_distance(points, i, center_indices[k]) if k != slot else np.inf,
                        k,
                    )
                nearest_squared[i], second_squared[i], nearest_labels[i], second_labels[i] = nearest_two
        for i in range(len(costs)):
            nearest_two = _remove_center(
                (nearest_squared[i], second_squared[i], nearest_labels[i], second_labels[i]), slot
            )
            nearest_squared[i], second_squared[i], nearest_labels[i], second_labels[i] = _insert_center(
                nearest_two, candidate_squared[i], slot
            )
        for i in range(len(costs)):
            costs[i] = weights[i] * nearest_squared[i]
        if step + 1 >= len(center_indices):
            _compute_removal_costs(weights, nearest_squared, second_squared, nearest_labels, removal_costs)
    return next_step, miss_probability


@kernel(inline=True, fastmath=True)
def _compute_removal_costs(
    weights: FloatArray,
    nearest_squared: FloatArray,
    second_squared: FloatArray,
    nearest_labels: IntArray,
    removal_costs: FloatArray,
) -> None:
    """Compute the cost increase from removing each center.

    With few centers, one vectorized pass per center is faster than one scatter-add pass.
    """
    has_few_centers = len(removal_costs) <= 12
    for k in range(len(removal_costs)):
        total = 0.0
        for i in range(len(nearest_labels) if has_few_centers else 0):
            cost = weights[i] * (second_squared[i] - nearest_squared[i])
            total += cost if nearest_labels[i] == k else 0.0
        removal_costs[k] = total
    for i in range(0 if has_few_centers else len(nearest_labels)):
        removal_costs[np.uint64(nearest_labels[i])] += weights[i] * (second_squared[i] - nearest_squared[i])


@kernel(inline=True, fastmath=True)
def _sample_by_cost(costs: FloatArray, uniform: float) -> tuple[int, float]:
    """Return an index sampled in proportion to `costs`, and the total cost."""
    total, candidate = 0.0, 0
    for i in range(len(costs)):
        total += costs[i]
    remainder = uniform * total
    for stride in (64, 1):
        while candidate + stride < len(costs):
            segment, segment_cost = costs[candidate : candidate + stride], 0.0
            for i in range(len(segment)):
                segment_cost += segment[i]
            if segment_cost > remainder:
                break
            candidate, remainder = candidate + stride, remainder - segment_cost
    return candidate, total


@kernel(inline=True, fastmath=True)
def _compute_distances_to_point(
    points: FloatArray, columns: FloatArray, origin: int, squared_distances: FloatArray
) -> None:
    """Compute squared distances to point `origin`, from `columns` (n_features, n_points) if given."""
    if len(columns) == 0:
        for i in range(len(squared_distances)):
            squared_distances[i] = _compute_squared_distance(points, i, origin)
    for feature in range(len(columns)):
        values, center = columns[feature], columns[feature, origin]
        for i in range(len(values)):
            squared_distances[i] = (squared_distances[i] if feature else 0.0) + (values[i] - center) ** 2


@kernel(inline=True, fastmath=True)
def _compute_distances_from_products(
    points: FloatArray,
    origin: int,
    products: Float32Array,
    norms: FloatArray,
    scale: float,
    squared_distances: FloatArray,
) -> None:
    """Compute squared distances from `products` (n_points,), or exactly where cancellation is severe."""
    origin_norm = norms[origin]
    for i in range(len(squared_distances)):
        squared_distance = origin_norm + norms[i] - 2 * products[i]
        squared_distances[i] = (
            squared_distance * scale * scale if squared_distance > 1e-4 * (origin_norm + norms[i]) else -1.0
        )
    for i in range(len(squared_distances)):
        if squared_distances[i] < 0:
            squared_distances[i] = _compute_squared_distance(points, i, origin)


@kernel(inline=True, fastmath=True)
def _compute_squared_distance(points: FloatArray, first: int, second: int) -> float:
    total = 0.0
    for feature in range(points.shape[1]):
        total += (points[np.uint64(first), feature] - points[np.uint64(second), feature]) ** 2
    return total


@kernel(inline=True, fastmath=True)
def _select_center_to_replace(
    weights: FloatArray,
    nearest_squared: FloatArray,
    second_squared: FloatArray,
    candidate_squared: FloatArray,
    nearest_labels: IntArray,
    nearest_center: int,
    cheapest_center: int,
    mean_cost: float,
) -> int:
    """Return the center to swap for the candidate: its nearest, the cheapest to remove, or -1 for neither."""
    change_for_nearest, change_for_cheapest = _MIN_RELATIVE_GAIN * mean_cost, 0.0
    for i in range(len(weights)):
        change_if_kept = weights[i] * (
            (candidate_squared[i] if candidate_squared[i] < nearest_squared[i] else nearest_squared[i])
            - nearest_squared[i]
        )
        change_if_removed = weights[i] * (
            (candidate_squared[i] if candidate_squared[i] < second_squared[i] else second_squared[i])
            - nearest_squared[i]
        )
        change_for_nearest += change_if_removed if nearest_labels[i] == nearest_center else change_if_kept
        change_for_cheapest += change_if_removed if nearest_labels[i] == cheapest_center else change_if_kept
    if (
        cheapest_center != nearest_center
        and change_for_cheapest < 0
        and change_for_cheapest < change_for_nearest
    ):
        return cheapest_center
    return nearest_center if change_for_nearest < 0 else -1


@kernel(inline=True, fastmath=True)
def _remove_center(nearest_two: NearestTwo, k: int) -> NearestTwo:
    nearest_squared, second_squared, nearest_label, second_label = nearest_two
    if nearest_label == k:
        return second_squared, np.inf, second_label, -1
    return nearest_squared, np.inf if second_label == k else second_squared, nearest_label, second_label


@kernel(inline=True, fastmath=True)
def _insert_center(nearest_two: NearestTwo, squared_distance: float, k: int) -> NearestTwo:
    """Return a point's two nearest centers after considering center `k`."""
    nearest_squared, second_squared, nearest_label, second_label = nearest_two
    is_nearest, is_second = squared_distance < nearest_squared, squared_distance < second_squared
    return (
        squared_distance if is_nearest else nearest_squared,
        nearest_squared if is_nearest else squared_distance if is_second else second_squared,
        k if is_nearest else nearest_label,
        nearest_label if is_nearest else k if is_second else second_label,
    )
