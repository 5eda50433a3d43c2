"""The weight, mean and scatter of groups of points, which may overlap.

Sums are taken about a pivot inside each group, so a tight group far from the origin loses no digits.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import as_kernel_array
from covey.spatial.gemm_prefilter import TILE_SIZE, TILE_STRIDE
from covey.stats.gaussian import MIN_GEMM_DIMENSIONS

_MAX_BUFFERED_VALUES = 2**23


class Moments(NamedTuple):
    counts: FloatArray
    means: FloatArray
    scatters: FloatArray  # summed products of deviations: (k, d, d), or (k, d) if diagonal

    def select_groups(self, groups: IntArray) -> Moments:
        return Moments(self.counts[groups], self.means[groups], self.scatters[groups])


class MomentSums(NamedTuple):
    """One block's weights, offsets from the pivots, and products of those offsets."""

    counts: FloatArray
    offsets: FloatArray
    products: FloatArray

    @classmethod
    def create_zeros(cls, k: int, d: int, diagonal: bool) -> MomentSums:
        return cls(np.zeros(k), np.zeros((k, d)), np.zeros((k, d, 1 if diagonal else d)))


def compute_moment_sums(
    points: FloatArray, weights: FloatArray, responsibilities: FloatArray, pivots: FloatArray, diagonal: bool
) -> MomentSums:
    """`responsibilities` (k, n) is the fraction of each point's weight that belongs to each group."""
    k, d = pivots.shape
    if d >= MIN_GEMM_DIMENSIONS and not diagonal:
        return _compute_sums_gemm(points, responsibilities * weights, pivots)
    sums = MomentSums.create_zeros(k, d, diagonal)
    _accumulate_soft_sums(
        points,
        weights,
        responsibilities,
        pivots,
        np.empty(TILE_SIZE, np.uint64),
        np.empty((d + 2, TILE_STRIDE)),
        *sums,
    )
    return sums


def _compute_sums_gemm(points: FloatArray, masses: FloatArray, pivots: FloatArray) -> MomentSums:
    sums = MomentSums.create_zeros(len(pivots), pivots.shape[1], diagonal=False)
    for k in np.flatnonzero(masses.any(axis=1)):
        members = np.flatnonzero(masses[k])
        sqrt_masses, scaled = np.sqrt(masses[k, members]), points.take(members, axis=0)
        scaled -= pivots[k]
        scaled *= sqrt_masses[:, None]
        sums.counts[k], sums.offsets[k] = masses[k].sum(), sqrt_masses @ scaled
        np.matmul(scaled.T, scaled, out=sums.products[k])
    return sums


def reduce_moment_sums(
    compute_sums: Callable[[int, int], MomentSums],
    count: int,
    block_size: int,
    pivots: FloatArray,
    diagonal: bool,
) -> Moments:
    """Add `compute_sums(start, stop)` over blocks, in batches. An empty group's mean is its pivot."""
    values_per_block = pivots.size * (2 if diagonal else pivots.shape[1] + 1)
    batch_size = block_size * max(2, _MAX_BUFFERED_VALUES // values_per_block)
    uses_blas = pivots.shape[1] >= MIN_GEMM_DIMENSIONS

    def compute_shifted_sums(offset: int, start: int, stop: int) -> MomentSums:
        return compute_sums(offset + start, offset + stop)

    if count <= block_size:
        partial_sums = [compute_sums(0, count)]
    else:
        partial_sums = []
        for offset in range(0, count, batch_size):
            row_count = min(batch_size, count - offset)
            partial_sums += map_blocks(
                partial(compute_shifted_sums, offset), row_count, block_size, uses_blas=uses_blas
            )
            partial_sums = [MomentSums(*(reduce(np.add, parts) for parts in zip(*partial_sums, strict=True)))]
    counts, offsets, products = partial_sums[0]
    shifts = offsets / np.maximum(counts, 1e-300)[:, None]
    if diagonal:
        return Moments(counts, pivots + shifts, np.maximum(products[:, :, 0] - shifts * offsets, 0.0))
    return Moments(counts, pivots + shifts, products - shifts[:, :, None] * offsets[:, None, :])


def compute_group_moments(
    points: FloatArray, weights: FloatArray, labels: IntArray, n_groups: int, diagonal: bool = False
) -> Moments:
    """The moments of the groups 0..n_groups-1. Points labelled -1 are left out."""
    points, weights = as_kernel_array(points), as_kernel_array(weights)
    labels, pivot_indices = np.array(labels, dtype=np.int64), np.zeros(n_groups + 1, dtype=np.int64)
    pivot_indices[labels] = np.arange(len(labels))
    pivots, d = points[pivot_indices[:-1]], points.shape[1]

    def compute_block_sums(start: int, stop: int) -> MomentSums:
        if d >= MIN_GEMM_DIMENSIONS and not diagonal and stop - start > 16 * n_groups:
            is_member = labels[start:stop] == np.arange(n_groups)[:, None]
            return _compute_sums_gemm(points[start:stop], is_member * weights[start:stop], pivots)
        sums = MomentSums.create_zeros(n_groups, d, diagonal)
        _accumulate_labeled_sums(
            points[start:stop], weights[start:stop], labels[start:stop], pivots, np.empty(d), *sums
        )
        return sums

    block_size = max(16 * TILE_SIZE, 2**20 // (d if diagonal else d * d + 16))
    return reduce_moment_sums(compute_block_sums, len(points), block_size, pivots, diagonal)


def merge_moments(moments: Moments, targets: IntArray, n_groups: int) -> Moments:
    """The moments after each group has joined its target. Scatters are d by d."""
    counts, means, scatters = moments
    totals, merged_means, merged_scatters = compute_group_moments(means, counts, targets, n_groups)
    np.add.at(merged_scatters, targets, scatters)
    return Moments(totals, merged_means, merged_scatters)


@kernel(fastmath=True)
def _accumulate_soft_sums(
    points: FloatArray,
    weights: FloatArray,
    responsibilities: FloatArray,
    pivots: FloatArray,
    members: np.ndarray,
    scratch: FloatArray,
    counts: FloatArray,
    offsets: FloatArray,
    products: FloatArray,
) -> None:
    """Add to the sums. Most responsibilities are 0, so each group gathers tiles of its nonzero points.

    points: (n, d). weights: (n,). responsibilities: (k, n). pivots, offsets: (k, d). counts: (k,).
    products: (k, d, d) or (k, d, 1). members: (TILE_SIZE,) and scratch: (d + 2, TILE_STRIDE) are workspace.
    """
    d, is_full = points.shape[1], products.shape[2] > 1
    mass, weighted = scratch[d], scratch[d + 1]
    for k in range(len(pivots)):
        row, visited = responsibilities[k], 0
        while visited < len(row):
            size = 0
            while visited < len(row) and size < TILE_SIZE:
                members[np.uint64(size)] = visited
                size += row[np.uint64(visited)] > 0.0
                visited += 1
            count = 0.0
            for i in range(size):
                mass[i] = row[members[i]] * weights[members[i]]
                count += mass[i]
            counts[k] += count
            for axis in range(d):
                values, pivot, total = scratch[axis], pivots[k, axis], 0.0
                for i in range(size):
                    values[i] = points[members[i], axis] - pivot
                    weighted[i] = mass[i] * values[i]
                    total += weighted[i]
                offsets[k, axis] += total
                for other_axis in range(0 if is_full else axis, axis + 1):
                    other_values, total = scratch[other_axis], 0.0
                    for i in range(size):
                        total += weighted[i] * other_values[i]
                    products[k, axis, other_axis if is_full else 0] += total
                    if other_axis < axis:
                        products[k, other_axis, axis] += total


@kernel(fastmath=True)
def _accumulate_labeled_sums(
    points: FloatArray,
    weights: FloatArray,
    labels: IntArray,
    pivots: FloatArray,
    offset: FloatArray,
    counts: FloatArray,
    offsets: FloatArray,
    products: FloatArray,
) -> None:
    """Like `_accumulate_soft_sums`, for `labels` (n,). `offset` (d,) is workspace."""
    for i in range(len(points)):
        k = labels[i]
        if k < 0:
            continue
        counts[k] += weights[i]
        for axis in range(len(offset)):
            offset[axis] = points[i, axis] - pivots[k, axis]
        for axis in range(len(offset)):
            row, weighted = products[k, axis], weights[i] * offset[axis]
            offsets[k, axis] += weighted
            other_values = offset if len(row) > 1 else offset[axis:]
            for other_axis in range(len(row)):
                row[other_axis] += weighted * other_values[other_axis]
