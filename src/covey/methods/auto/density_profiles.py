"""Histograms of two regions' points along a line between them, which show whether the density dips."""

import numpy as np

from covey.methods.auto.feature_matrix import stack_features
from covey.runtime import FloatArray, IntArray, kernel
from covey.stats.histogram_dip import compute_flanking_peaks

BIN_COUNT = 20  # the regions' centers are at 1/4 and 3/4 of the range

_BIN_OFFSETS = np.subtract.outer(np.arange(BIN_COUNT), np.arange(BIN_COUNT))
# Gaussian smoothing at two bandwidths, side by side.
_SMOOTHING_MATRIX = np.hstack([np.exp(-0.5 * np.square(_BIN_OFFSETS / width)) for width in (0.6, 1.4)])
# Sums adjacent bins, and drops the outermost two sums.
_COARSENING_MATRIX = np.repeat(np.eye(BIN_COUNT // 2), 2, axis=0)[:, 1:-1]


def compute_profile_features(
    points: FloatArray, labels: IntArray, edges: IntArray, lines: FloatArray, radii: FloatArray
) -> FloatArray:
    """Features of two profiles for each edge: of both regions' points, and of those near the gap.

    edges: (2, m) region indices. radii: (m,), the soft radius of the second profile around the gap.
    lines: (m, 3, d), the first region's center, the first profile's direction and the gap's midpoint.
    """
    edge_count = edges.shape[1]
    starts = np.append(0, np.cumsum(np.bincount(labels)))
    members = points.take(np.argsort(labels, kind="stable"), axis=0)
    histograms, lateral_spreads = np.zeros((edge_count, 2, BIN_COUNT)), np.empty((edge_count, 2))
    scratch = np.empty((3, points.shape[1]))
    pairs = np.ascontiguousarray(edges.T)
    _fill_profiles(members, starts, pairs, lines, radii**-2.0, scratch, histograms, lateral_spreads)

    counts = histograms.reshape(-1, BIN_COUNT)
    # The square root stabilizes the variance of Poisson counts.
    sqrt_counts = np.sqrt(counts @ _SMOOTHING_MATRIX + 0.4).reshape(-1, BIN_COUNT)
    dips = _find_deepest_dips(sqrt_counts)
    totals = counts @ np.ones((BIN_COUNT, 1)) + 1e-3
    return stack_features(
        dip_depths=np.log1p(dips).reshape(edge_count, -1),
        log_totals=np.log(totals).reshape(edge_count, -1),
        coarse_histograms=np.sqrt(counts @ _COARSENING_MATRIX / totals).reshape(edge_count, -1),
        lateral_spreads=np.log(lateral_spreads + 0.003),
    )


def _find_deepest_dips(sqrt_counts: FloatArray) -> FloatArray:
    """The relative and the absolute depth (m, 2) of the deepest dip between the centers of each profile."""
    sqrt_counts = np.ascontiguousarray(sqrt_counts.T)  # (BIN_COUNT, m)
    between_centers = slice(BIN_COUNT // 4, BIN_COUNT - BIN_COUNT // 4)
    peaks, sqrt_counts = compute_flanking_peaks(sqrt_counts)[between_centers], sqrt_counts[between_centers]
    return np.column_stack([1 - (sqrt_counts / peaks).min(axis=0), (peaks - sqrt_counts).max(axis=0)])


@kernel(fastmath=True)
def _fill_profiles(
    members: FloatArray,
    starts: IntArray,
    pairs: IntArray,
    lines: FloatArray,
    inverse_squared_radii: FloatArray,
    scratch: FloatArray,
    counts: FloatArray,
    lateral_spreads: FloatArray,
) -> None:
    """Fill both histograms of each pair. The second runs between the regions' means near their gap.

    members: (n, d), sorted by region. starts: (k + 1,) offsets into it. pairs: (m, 2), the smaller first.
    lines: (m, 3, d). inverse_squared_radii: (m,). scratch: (3, d). counts: (m, 2, BIN_COUNT).
    lateral_spreads: (m, 2).
    """
    for pair in range(len(pairs)):
        smaller = pairs[pair, 0]
        inverse_squared_radius = inverse_squared_radii[pair]
        direction = scratch[2]
        # The smaller region limits the precision.
        max_points = 100 + 10 * (starts[smaller + 1] - starts[smaller])
        for side in range(2):
            points = members[starts[pairs[pair, side]] : starts[pairs[pair, side] + 1]]
            _compute_local_mean(
                points, 1 + len(points) // max_points, lines[pair, 2], inverse_squared_radius, scratch[side]
            )
        squared_length = 1e-30
        for axis in range(len(direction)):
            direction[axis] = scratch[1, axis] - scratch[0, axis]
            squared_length += direction[axis] * direction[axis]
        for axis in range(len(direction)):
            direction[axis] /= squared_length
        for side in range(2):
            points = members[starts[pairs[pair, side]] : starts[pairs[pair, side] + 1]]
            stride = 1 + len(points) // max_points
            _accumulate_histogram(points, stride, lines[pair, 0], lines[pair, 1], 0.0, 0.0, counts[pair, 0])
            lateral_spreads[pair, side] = _accumulate_histogram(
                points, stride, scratch[0], direction, squared_length, inverse_squared_radius, counts[pair, 1]
            )


@kernel(fastmath=True, inline=True)
def _compute_local_mean(
    points: FloatArray, stride: int, location: FloatArray, inverse_squared_radius: float, mean: FloatArray
) -> None:
    """Fill `mean` (d,) with the mean of `points` (n, d), weighted by proximity to `location` (d,)."""
    total = 0.0
    for axis in range(len(mean)):
        mean[axis] = 0.0
    for i in range(0, len(points), stride):
        squared_distance = 0.0
        for axis in range(len(mean)):
            squared_distance += (points[i, axis] - location[axis]) * (points[i, axis] - location[axis])
        weight = 1.0 / (
            1.0 + squared_distance * inverse_squared_radius * squared_distance * inverse_squared_radius
        )
        total += weight
        for axis in range(len(mean)):
            mean[axis] += weight * points[i, axis]
    for axis in range(len(mean)):
        mean[axis] /= total


@kernel(fastmath=True, inline=True)
def _accumulate_histogram(
    points: FloatArray,
    stride: int,
    origin: FloatArray,
    direction: FloatArray,
    squared_length: float,
    inverse_squared_radius: float,
    counts: FloatArray,
) -> float:
    """Add `points` (n, d) to `counts` (BIN_COUNT,) by their position on a line, 0 to 1 between the centers.

    direction: the vector between the centers divided by `squared_length`, so that they project to 0 and 1.
    Weights decay with the distance from the line, unless `inverse_squared_radius` is 0.
    Returns the weighted mean squared distance from the line, divided by `squared_length`. A caller that needs
    neither the weights nor that value may pass `squared_length` 0.
    """
    total, spread = 1e-9, 0.0
    for i in range(0, len(points), stride):
        position, squared_distance = 0.0, 0.0
        for axis in range(len(origin)):
            offset = points[i, axis] - origin[axis]
            position += offset * direction[axis]
            squared_distance += offset * offset
        if -0.5 < position < 1.499:
            lateral = abs(squared_distance - position * position * squared_length)
            weight = stride / (
                1.0 + 4.0 * lateral * inverse_squared_radius * lateral * inverse_squared_radius
            )
            counts[int((position + 0.5) * (BIN_COUNT / 2))] += weight
            total, spread = total + weight, spread + weight * lateral
    return spread / (total * squared_length + 1e-30)
