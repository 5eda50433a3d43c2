"""Bisection of clusters at the density minimum along their principal components.

In the kernels, `points` has shape (n_points, n_features), `weights` and `projections` have shape (n_points,),
and `axes` has shape (n_components, n_features).
"""

from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks

_N_COMPONENTS = 3
_MAX_BINS = 256
_STEP_SMOOTHING_FACTOR = 0.6  # times the quantization step: the bandwidth that hides quantization levels
_MIN_FEATURE_SPLIT_WEIGHT = 0.02  # fraction of the total weight above which single features are tried too
_FEATURE_SPLIT_RATIO = 0.5  # a feature is used if its score is below this fraction of the best so far
_MAX_MEAN_SPLIT_POINTS = 24  # too few to estimate a density, so they are split at their mean
_MAX_PCA_POINTS = 2000  # per cluster


class BisectionPoints(NamedTuple):
    points: FloatArray
    weights: FloatArray  # fractions of the total weight
    order: IntArray  # the sample index at each position
    quantization_steps: FloatArray  # per feature; 0 if not quantized


class _Scratch(NamedTuple):
    mean: FloatArray
    axes: FloatArray
    product: FloatArray
    bins: FloatArray


def bisect_clusters(data: BisectionPoints, starts: IntArray, stops: IntArray) -> tuple[IntArray, FloatArray]:
    """Partition each range in place. Return the start of each second half, and each split's height."""
    middles = np.empty_like(starts)
    heights = np.empty(len(starts))
    n_features = data.points.shape[1]
    projections = np.empty(len(data.order))

    def bisect_block(first: int, last: int) -> None:
        scratch = _Scratch(
            np.empty(n_features),
            np.empty((min(_N_COMPONENTS, n_features), n_features)),
            np.empty(n_features),
            np.empty(_MAX_BINS),
        )
        _bisect_ranges(
            data,
            starts[first:last],
            stops[first:last],
            projections,
            scratch,
            middles[first:],
            heights[first:],
        )

    map_blocks(
        bisect_block, len(starts), int(1 + 100_000 * len(starts) // (n_features * (stops - starts).sum()))
    )
    return middles, heights


@kernel
def _bisect_ranges(
    data: BisectionPoints,
    starts: IntArray,
    stops: IntArray,
    all_projections: FloatArray,
    scratch: _Scratch,
    middles: IntArray,
    heights: FloatArray,
) -> None:
    """Bisect each range of `data`, writing `middles` and `heights` (n_clusters,)."""
    mean = scratch.mean
    left_sum, right_sum = scratch.mean, scratch.product  # the buffer is reused after centering
    for cluster in range(len(starts)):
        start, stop = starts[cluster], stops[cluster]
        points = data.points[start:stop]
        weights = data.weights[start:stop]
        projections = all_projections[start:stop]
        total_weight = _sum_weighted_points(points, weights, mean)
        for column in range(len(mean)):
            mean[column] /= total_weight
        for i in range(len(points)):  # centering in place preserves precision in small clusters
            for column in range(len(mean)):
                points[i, column] -= mean[column]
        threshold = _select_split(
            points, weights, total_weight, data.quantization_steps, projections, scratch
        )
        middle = _partition_points(points, weights, data.order[start:stop], projections, threshold)
        left_weight = _sum_weighted_points(points[:middle], weights[:middle], left_sum)
        right_weight = _sum_weighted_points(points[middle:], weights[middle:], right_sum)
        squared_distance = 0.0
        for column in range(len(left_sum)):
            squared_distance += (left_sum[column] / left_weight - right_sum[column] / right_weight) ** 2
        middles[cluster] = start + middle
        heights[cluster] = np.sqrt(squared_distance * (left_weight / total_weight) * right_weight)


@kernel
def _select_split(
    points: FloatArray,
    weights: FloatArray,
    total_weight: float,
    quantization_steps: FloatArray,
    projections: FloatArray,
    scratch: _Scratch,
) -> float:
    """Return the split threshold, and leave the centered points' projections on the best axis."""
    _, axes, product, bins = scratch
    best_axis = projected_axis = 0
    threshold, best_score = 0.0, np.inf
    base_bandwidth = 0.0
    for axis in range(len(axes) if len(points) > _MAX_MEAN_SPLIT_POINTS else 1):
        _find_next_component(points, weights, axes[: axis + 1], product)
        std = np.sqrt(_project_points(points, weights, axes[axis], projections) / total_weight)
        projected_axis = axis
        base_bandwidth = base_bandwidth or 0.5 * std * len(points) ** -0.2
        bandwidth = base_bandwidth
        for column in range(len(quantization_steps)):  # gaps between quantization levels are not density dips
            bandwidth = max(
                bandwidth, _STEP_SMOOTHING_FACTOR * abs(axes[axis, column]) * quantization_steps[column]
            )
        if len(points) > _MAX_MEAN_SPLIT_POINTS and std > bandwidth:
            position, score = _find_density_minimum(projections, weights, total_weight, bandwidth, bins)
            if score < best_score:
                best_axis = axis
                threshold = position
                best_score = score
    # Components are arbitrary if variances are equal, as after scaling, so features are tried too.
    for column in range(
        len(quantization_steps)
        if len(points) > _MAX_MEAN_SPLIT_POINTS and total_weight > _MIN_FEATURE_SPLIT_WEIGHT
        else 0
    ):
        bandwidth = max(base_bandwidth, _STEP_SMOOTHING_FACTOR * quantization_steps[column])
        sum_of_squares = 0.0
        projected_axis = -1
        for i in range(len(points)):
            projections[i] = points[i, column]
            sum_of_squares += weights[i] * projections[i] ** 2
        if np.sqrt(sum_of_squares / total_weight) > bandwidth:
            position, score = _find_density_minimum(projections, weights, total_weight, bandwidth, bins)
            if score < _FEATURE_SPLIT_RATIO * best_score:
                best_axis = 0
                threshold = position
                best_score = score
                for feature in range(len(quantization_steps)):
                    axes[0, feature] = feature == column
    if best_axis != projected_axis:
        _project_points(points, weights, axes[best_axis], projections)
    return threshold


@kernel
def _sum_weighted_points(points: FloatArray, weights: FloatArray, out: FloatArray) -> float:
    """Write the weighted sum to `out` (n_features,), and return the total weight."""
    total_weight = 0.0
    for column in range(len(out)):
        out[column] = 0.0
    for i in range(len(points)):
        total_weight += weights[i]
        for column in range(len(out)):
            out[column] += weights[i] * points[i, column]
    return total_weight


@kernel(fastmath=True, inline=True)
def _compute_dot(left: FloatArray, right: FloatArray) -> float:
    total_weight = 0.0
    for i in range(len(left)):
        total_weight += left[i] * right[i]
    return total_weight


@kernel
def _project_points(
    points: FloatArray, weights: FloatArray, axis: FloatArray, projections: FloatArray
) -> float:
    """Write the projections on `axis` (n_features,), and return their weighted sum of squares."""
    sum_of_squares = 0.0
    for i in range(len(points)):
        projections[i] = _compute_dot(points[i], axis)
        sum_of_squares += weights[i] * projections[i] ** 2
    return sum_of_squares


@kernel
def _find_next_component(
    points: FloatArray, weights: FloatArray, axes: FloatArray, product: FloatArray
) -> None:
    """Set `axes[-1]` to the principal component orthogonal to the other axes, by power iteration."""
    axis = axes[-1]
    stride = 1 + len(points) // _MAX_PCA_POINTS
    farthest, max_residual = 0, -1.0
    for i in range(0, len(points), stride):
        residual = _compute_dot(points[i], points[i])
        for earlier in range(len(axes) - 1):
            residual -= _compute_dot(points[i], axes[earlier]) ** 2
        if residual > max_residual:
            farthest, max_residual = i, residual
    for column in range(len(axis)):
        product[column], axis[column] = points[farthest, column], 0.0
    for _ in range(min(len(points) - 1, 20)):
        for earlier in range(len(axes) - 1):
            overlap = _compute_dot(product, axes[earlier])
            for column in range(len(axis)):
                product[column] -= overlap * axes[earlier, column]
        largest = 1e-300  # rescale before squaring, to avoid overflow
        for column in range(len(axis)):
            largest = max(largest, abs(product[column]))
        for column in range(len(axis)):
            product[column] /= largest
        norm = max(np.sqrt(_compute_dot(product, product)), 1e-300)
        has_converged = _compute_dot(product, axis) > 0.9995 * norm or len(axes) == len(axis)
        for column in range(len(axis)):
            axis[column], product[column] = product[column] / norm, 0.0
        if has_converged:
            return
        for i in range(0, len(points), stride):
            coefficient = weights[i] * _compute_dot(points[i], axis)
            for column in range(len(axis)):
                product[column] += coefficient * points[i, column]


@kernel
def _find_density_minimum(
    projections: FloatArray, weights: FloatArray, total_weight: float, bandwidth: float, bins: FloatArray
) -> tuple[float, float]:
    """Return the position that minimizes density / (left fraction * right fraction), and that score.

    The density is a histogram smoothed with a triangular kernel. A pseudocount of one point makes the most
    central of several empty gaps score best.
    """
    low, high = np.inf, -np.inf
    for value in projections:
        low = min(low, value)
        high = max(high, value)
    n_bins = int(min(len(bins), 2 + 2 * (high - low) / bandwidth))
    bin_width, kernel_radius = (high - low) / n_bins, 4
    if not bin_width > 0:  # the projections are equal; their variance was rounding error
        return 0.0, np.inf
    for index in range(n_bins):
        bins[index] = 0.0
    for i in range(len(projections)):
        bins[min(int((projections[i] - low) / bin_width), n_bins - 1)] += weights[i] / total_weight
    threshold = 0.0
    best_score = np.inf
    left_fraction = 0.0
    for edge in range(1, n_bins):
        left_fraction += bins[edge - 1]
        density = kernel_radius / len(projections)
        for index in range(max(edge - kernel_radius, 0), min(edge + kernel_radius, n_bins)):
            density += bins[index] * (kernel_radius - abs(index + 0.5 - edge))
        if 0 < left_fraction < 1 and density / (bin_width * left_fraction * (1 - left_fraction)) < best_score:
            threshold = low + edge * bin_width
            best_score = density / (bin_width * left_fraction * (1 - left_fraction))
    return threshold, best_score


@kernel
def _partition_points(
    points: FloatArray, weights: FloatArray, order: IntArray, projections: FloatArray, threshold: float
) -> int:
    """Move the points below `threshold` to the front and return their count. Neither side is empty."""
    n_left = 0
    for i in range(len(points)):
        if projections[i] < threshold:
            order[i], order[n_left] = order[n_left], order[i]
            weights[i], weights[n_left] = weights[n_left], weights[i]
            for column in range(points.shape[1]):
                points[i, column], points[n_left, column] = points[n_left, column], points[i, column]
            n_left += 1
    return n_left if 0 < n_left < len(points) else len(points) // 2
