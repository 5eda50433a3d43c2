"""Dip tests of parcel pairs along their linear discriminant direction."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covey.methods.isosplit.parcels import (
    ParcelTable,
    partition_points,
    set_parcel_range,
    update_parcel_moments,
)
from covey.runtime import BoolArray, FloatArray, IntArray, kernel, map_blocks
from covey.stats.dip import SCRATCH_ROWS, DipResult, compute_dip, compute_sorted_dip

_MIN_POINTS_PER_TASK = 2000


class DecisionBoundaries(NamedTuple):
    """The separating hyperplane of each pair. The first parcel lies below `cut`."""

    pairs: IntArray
    direction: FloatArray
    score: FloatArray
    cut: FloatArray  # NaN if the pair was merged


def run_pair_tests(
    parcels: ParcelTable,
    pairs: IntArray,
    offsets: IntArray,
    threshold: float,
    min_size: int,
    is_modified: BoolArray,
) -> DecisionBoundaries:
    """Merge each pair without a dip, and move the other pairs' boundaries to the dip.

    The pairs are disjoint. `offsets` (n_pairs + 1,) holds their cumulative point counts, starting at 0.
    """
    n_pairs = len(pairs)
    n_features = parcels.mean.shape[1]
    n_points = int(offsets[-1])
    boundaries = DecisionBoundaries(
        pairs, np.empty((n_pairs, n_features)), np.empty(n_pairs), np.empty(n_pairs)
    )
    offsets += parcels.allocate_range(n_points)

    def test_block(first: int, last: int) -> None:
        _project_pairs(
            parcels, boundaries, offsets, first, last, min_size, np.empty((n_features, n_features))
        )
        sorted_projections = parcels.scratch[1]
        max_pair_size = 0
        block = slice(offsets[first], offsets[last])
        sorted_projections[block] = parcels.scratch[0, block]
        for start, stop in pairwise(offsets[first : last + 1].tolist()):
            if stop - start >= 2 * min_size:
                sorted_projections[start:stop].sort()
                max_pair_size = max(max_pair_size, stop - start)
        scratch = np.empty((SCRATCH_ROWS, max_pair_size))
        _reassign_points(parcels, boundaries, offsets, first, last, min_size, threshold, is_modified, scratch)
        update_parcel_moments(parcels, pairs[first:last].ravel())

    if n_points < 2 * _MIN_POINTS_PER_TASK:
        test_block(0, n_pairs)
    else:
        map_blocks(test_block, n_pairs, max(1, n_pairs * _MIN_POINTS_PER_TASK // n_points))
    return boundaries


def compute_pair_dip(parcels: ParcelTable, left: int, right: int) -> DipResult:
    n_features = parcels.mean.shape[1]
    direction = np.empty(n_features)
    _find_direction(parcels, left, right, direction, np.empty((n_features, n_features)))
    return compute_dip(direction @ np.hstack((parcels.get_coordinates(left), parcels.get_coordinates(right))))


@kernel
def _project_pairs(
    parcels: ParcelTable,
    boundaries: DecisionBoundaries,
    offsets: IntArray,
    first: int,
    last: int,
    min_size: int,
    covariance: FloatArray,
) -> None:
    """Write each pair's projections to its range of `parcels.scratch[0]`."""
    for pair in range(first, last):
        left = boundaries.pairs[pair, 0]
        right = boundaries.pairs[pair, 1]
        direction = boundaries.direction[pair]
        offset = offsets[pair]
        if parcels.size[left] < min_size or parcels.size[right] < min_size:
            continue
        _find_direction(parcels, left, right, direction, covariance)
        for parcel in (left, right):
            projections = parcels.scratch[0, offset : offset + parcels.size[parcel]]
            for axis in range(len(direction)):
                values, coefficient = parcels.table[axis, parcels.start[parcel] :], direction[axis]
                for i in range(len(projections)):
                    projections[i] = (projections[i] if axis else 0.0) + coefficient * values[i]
            offset += len(projections)


@kernel
def _find_direction(
    parcels: ParcelTable, left: int, right: int, direction: FloatArray, covariance: FloatArray
) -> None:
    """Write the unit Fisher discriminant to `direction` (n_features,).

    `covariance` is scratch of shape (n_features, n_features). A ridge regularizes degenerate directions.
    """
    n_features = len(direction)
    max_abs = 0.0
    squared_norm = 0.0
    for i in range(n_features):
        direction[i] = parcels.mean[right, i] - parcels.mean[left, i]
        for j in range(i + 1):
            covariance[i, j] = covariance[j, i] = (
                parcels.covariance[left, i, j] + parcels.covariance[right, i, j]
            )
        ridge = 1e-9 * covariance[i, i] + 1e-7 * direction[i] * direction[i]
        covariance[i, i] += ridge if ridge > 0 else 1.0
    for i in range(n_features):  # Gauss-Jordan; the matrix is positive definite, so it needs no pivoting
        for j in range(n_features):
            factor = covariance[j, i] / covariance[i, i] if j != i else 0.0
            direction[j] -= factor * direction[i]
            for k in range(i, n_features):
                covariance[j, k] -= factor * covariance[i, k]
    for i in range(n_features):
        direction[i] /= covariance[i, i]
        max_abs = abs(direction[i]) if abs(direction[i]) > max_abs else max_abs
    for i in range(n_features if max_abs else 0):
        squared_norm += (direction[i] / max_abs) * (direction[i] / max_abs)
    for i in range(n_features if max_abs else 0):
        direction[i] /= max_abs * np.sqrt(squared_norm)


@kernel
def _reassign_points(
    parcels: ParcelTable, boundaries: DecisionBoundaries, offsets: IntArray, first: int, last: int,
    min_size: int, threshold: float, is_modified: BoolArray, scratch: FloatArray,
) -> None:  # fmt: skip
    """Test each pair's sorted projections in `parcels.scratch[1]`, and repartition it at the cut.

    Without a dip the cut is NaN, which puts all points in the left parcel.
    """
    for pair in range(first, last):
        left = boundaries.pairs[pair, 0]
        right = boundaries.pairs[pair, 1]
        offset = offsets[pair]
        stop = offsets[pair + 1]
        left_size = parcels.size[left]
        score, cut = 0.0, np.nan
        n_reassigned = 0
        if left_size >= min_size and parcels.size[right] >= min_size:
            score, cut, _, _ = compute_sorted_dip(parcels.scratch[1, offset:stop], threshold, scratch)
            cut = cut if cut > parcels.scratch[1, offset] else np.nan
        boundaries.score[pair] = score
        boundaries.cut[pair] = cut
        sides = parcels.scratch[0, offset:stop]
        for i in range(len(sides)):
            sides[i] = sides[i] >= cut
            n_reassigned += sides[i] != (i >= left_size)
        if n_reassigned:
            n_below, n_above, _ = partition_points(parcels, left, right, sides, offset)
            set_parcel_range(parcels, left, offset, n_below)
            set_parcel_range(parcels, right, offset + n_below, n_above)
            is_modified[left] = is_modified[right] = True
