"""Exact weighted quantiles of partitioned points in lexicographic order, without sorting all points.

In memory, a weighted draw is a position on the cumulative weight of the sorted points. This module finds the
same points by multi-pivot selection. One pass sums the weights at and between the pivots, which locates each
position's bucket, and a second fetches those buckets' points as new pivots. This repeats until every position
falls on a pivot, usually in the second round.
"""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from covey.exceptions import InputError
from covey.out_of_core.partitions import Partition, PartitionedData
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.unique_rows import find_unique_rows

# From a partition to its points and their positive weights.
type WeightedPointsReader = Callable[[Partition], tuple[FloatArray, FloatArray]]

_MAX_PIVOT_VALUES = 1_000_000  # pivots times features
_MAX_ROUNDS = 20
_STAGE = "Sampling from all rows"


def select_weighted_quantiles(
    partitions: PartitionedData,
    read_points: WeightedPointsReader,
    get_positions: Callable[[float], FloatArray],
    pivots: FloatArray,
) -> tuple[FloatArray, FloatArray, float]:
    """Return the unique selected points in order, the number of positions on each, and the total weight.

    `get_positions` maps the total weight to positions on the cumulative weight. The initial `pivots` may be
    any points, but a sample of the data saves passes.
    """
    pivots = pivots[:: pivots.size // _MAX_PIVOT_VALUES + 1]
    n_initial_pivots = len(pivots)
    positions = None
    total_weight = 0.0
    for _ in range(_MAX_ROUNDS):
        pivots = pivots[find_unique_rows(pivots)[0]]
        compute_histogram = partial(_compute_histogram, read_points, pivots)
        bucket_weights, bucket_counts = partitions.map_reduce(_STAGE, compute_histogram, operator.add)
        cumulative_weights = np.cumsum(bucket_weights)
        if positions is None:
            total_weight = float(cumulative_weights[-1])
            positions = get_positions(total_weight)
        occupied = np.flatnonzero(bucket_counts)
        position_buckets = occupied[cumulative_weights[occupied[:-1]].searchsorted(positions)]
        buckets, multiplicities = np.unique(position_buckets, return_counts=True)
        is_pivot = buckets % 2 == 1
        if is_pivot.all():
            return pivots[buckets // 2], multiplicities.astype(np.float64), total_weight

        is_unresolved = np.zeros(len(bucket_counts), dtype=bool)
        is_unresolved[buckets[~is_pivot]] = True
        max_new_pivots = max(n_initial_pivots, 16 * len(buckets))
        stride = int(bucket_counts[is_unresolved].sum() // max_new_pivots) + 1
        fetch_points = partial(_fetch_bucket_points, read_points, pivots, is_unresolved, stride)
        new_pivots = partitions.map_reduce(_STAGE, fetch_points, _concatenate_points)
        bounding_indices = np.clip(np.concatenate([(buckets - 1) // 2, buckets // 2]), 0, len(pivots) - 1)
        pivots = _concatenate_points(pivots[bounding_indices], new_pivots)
    raise InputError("The chunks return different rows on each read. Save them to files, and use those.")


def _assign_buckets(pivots: FloatArray, points: FloatArray) -> IntArray:
    """Return 2i + 1 for a point that equals pivot i, and 2i for one in the open interval before it."""
    unique_indices, ranks = find_unique_rows(np.concatenate([pivots, points]))
    is_pivot = np.zeros(len(unique_indices), dtype=np.int64)
    is_pivot[ranks[: len(pivots)]] = 1
    return np.asarray((2 * np.cumsum(is_pivot) - is_pivot)[ranks[len(pivots) :]])


def _compute_histogram(
    read_points: WeightedPointsReader, pivots: FloatArray, partition: Partition
) -> FloatArray:
    """Return each bucket's weight and point count, (2, n_buckets)."""
    points, weights = read_points(partition)
    buckets = _assign_buckets(pivots, points)
    n_buckets = 2 * len(pivots) + 1
    bucket_weights = np.bincount(buckets, weights, n_buckets)
    return np.array([bucket_weights, np.bincount(buckets, minlength=n_buckets)], np.float64)


def _fetch_bucket_points(
    read_points: WeightedPointsReader,
    pivots: FloatArray,
    bucket_mask: BoolArray,
    stride: int,
    partition: Partition,
) -> FloatArray:
    points, _ = read_points(partition)
    return points[np.flatnonzero(bucket_mask[_assign_buckets(pivots, points)])[::stride]]


def _concatenate_points(left: FloatArray, right: FloatArray) -> FloatArray:
    return np.concatenate([left, right])
