"""How each cluster differs from the other clusters on one column.

The functions take the rows that are in a cluster and have a value, and compute all clusters at once.
Strength ranges from 0 (the column is uninformative) to 1 (it alone identifies the cluster). It depends only
on ranks and shares, so it is robust to units, long tails and outliers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.runtime import BoolArray, FloatArray, IntArray

_QUANTILE_COUNT = 64
_MAX_DISCRETE_LEVELS = 11  # ratings, small counts and yes/no answers, whose medians are too coarse to compare
_TWO_SIDED_THRESHOLD = 0.2  # with a larger CDF difference in both directions, a cluster is not high or low
_MIN_MEDIAN_DIFFERENCE = 0.1  # in interquartile ranges
_MAX_TABLE_CELLS = 4_000_000  # clusters times categories


class ColumnContrast(NamedTuple):
    """Arrays have one entry per cluster."""

    statistic: str  # what `inside` and `outside` are: "median", "mean" or "share"
    level: NDArray[Any]  # "high", "low", "middling" or "wide-ranging", or the code of a category
    inside: FloatArray
    outside: FloatArray
    strength: FloatArray


def compute_numeric_contrast(
    values: FloatArray, labels: IntArray, weights: FloatArray, n_clusters: int
) -> ColumnContrast:
    """Compare each cluster with the rest by the two one-sided Kolmogorov-Smirnov statistics."""
    order = np.argsort(values)
    values, labels, weights = values[order], labels[order], weights[order]
    bins, edge_count = _assign_quantile_bins(values, weights)
    level, strength = _compare_distributions(*_compute_bin_shares(bins, labels, weights, n_clusters))

    if _is_discrete(values, edge_count) or _is_mostly_zero(values):
        statistic = "mean"
        inside, outside = _compute_means(values, labels, weights, n_clusters)
        margin = 0.0
    else:
        statistic = "median"
        inside, outside = _compute_medians(values, labels, weights, n_clusters)
        margin = _MIN_MEDIAN_DIFFERENCE * (values[len(values) * 3 // 4] - values[len(values) // 4])

    # The summary prints both statistics beside "high" or "low", so they must support that level.
    is_supported: BoolArray = np.select(
        [level == "high", level == "low"], [inside > outside + margin, inside < outside - margin], True
    )
    return ColumnContrast(statistic, level, inside, outside, strength * is_supported)


def compute_categorical_contrast(
    codes: IntArray, labels: IntArray, weights: FloatArray, n_clusters: int
) -> ColumnContrast:
    """Find the category that is most over-represented in each cluster."""
    category_weights = np.bincount(codes, weights)
    frequent_codes = np.argsort(-category_weights, kind="stable")[: _MAX_TABLE_CELLS // n_clusters]
    # The remaining categories share a last bin, which is never selected.
    bin_by_code = np.full(len(category_weights), len(frequent_codes))
    bin_by_code[frequent_codes] = np.arange(len(frequent_codes))
    inside, outside = _compute_bin_shares(bin_by_code[codes], labels, weights, n_clusters)
    excess = np.nan_to_num(inside - outside)[:, : len(frequent_codes)]
    best_bins = excess.argmax(axis=1)
    best = (np.arange(n_clusters), best_bins)
    return ColumnContrast("share", frequent_codes[best_bins], inside[best], outside[best], excess[best])


def _assign_quantile_bins(sorted_values: FloatArray, weights: FloatArray) -> tuple[IntArray, int]:
    """Each value's bin, and the number of distinct quantiles. Ties with a quantile get their own bin."""
    cumulative_weights = np.cumsum(weights)
    quantile_weights = np.linspace(0, cumulative_weights[-1], _QUANTILE_COUNT + 1)[:-1]
    edges = np.unique(sorted_values[np.searchsorted(cumulative_weights, quantile_weights)])
    bin_starts = np.column_stack(
        [np.searchsorted(sorted_values, edges), np.searchsorted(sorted_values, edges, "right")]
    )
    bin_sizes = np.diff(np.concatenate([[0], bin_starts.ravel(), [len(sorted_values)]]))
    return np.repeat(np.arange(len(bin_sizes)), bin_sizes), len(edges)


def _compare_distributions(inside: FloatArray, outside: FloatArray) -> tuple[NDArray[np.str_], FloatArray]:
    """Each cluster's level and strength, from bin shares of shape (n_clusters, n_bins)."""
    cdf_difference = np.cumsum(inside - outside, axis=1)
    downward_shift = cdf_difference.max(axis=1).clip(0)
    upward_shift = (-cdf_difference).max(axis=1).clip(0)
    larger_shift = np.maximum(downward_shift, upward_shift)
    smaller_shift = np.minimum(downward_shift, upward_shift)

    is_central = cdf_difference.argmin(axis=1) < cdf_difference.argmax(axis=1)
    two_sided_level = np.where(is_central, "middling", "wide-ranging")
    one_sided_level = np.where(upward_shift > downward_shift, "high", "low")
    level = np.where(smaller_shift > _TWO_SIDED_THRESHOLD, two_sided_level, one_sided_level)
    return level, np.nan_to_num(larger_shift + smaller_shift / 2).clip(0, 1)


def _is_discrete(values: FloatArray, edge_count: int) -> bool:
    if edge_count > _MAX_DISCRETE_LEVELS:  # avoids the slower tests below
        return False
    return len(np.unique(values)) <= _MAX_DISCRETE_LEVELS and not (values % 1).any()


def _is_mostly_zero(sorted_values: FloatArray) -> bool:
    zero_count = np.searchsorted(sorted_values, 0, "right") - np.searchsorted(sorted_values, 0)
    return bool(zero_count > len(sorted_values) / 2)


def _compute_bin_shares(
    bins: IntArray, labels: IntArray, weights: FloatArray, n_clusters: int
) -> tuple[FloatArray, FloatArray]:
    """Normalized histograms inside and outside each cluster, both of shape (n_clusters, n_bins)."""
    n_bins = bins.max() + 1
    inside = np.bincount(labels * n_bins + bins, weights, n_clusters * n_bins).reshape(n_clusters, n_bins)
    outside = inside.sum(axis=0) - inside
    with np.errstate(invalid="ignore"):
        return inside / inside.sum(axis=1, keepdims=True), outside / outside.sum(axis=1, keepdims=True)


def _compute_means(
    values: FloatArray, labels: IntArray, weights: FloatArray, n_clusters: int
) -> tuple[FloatArray, FloatArray]:
    """Weighted means inside and outside each cluster."""
    sums = np.bincount(labels, values * weights, n_clusters)
    cluster_weights = np.bincount(labels, weights, n_clusters)
    with np.errstate(invalid="ignore", divide="ignore"):
        return sums / cluster_weights, _sum_other_entries(sums) / _sum_other_entries(cluster_weights)


def _sum_other_entries(values: NDArray[Any]) -> FloatArray:
    """Leave-one-out sums. Subtracting a dominant entry from the total would cancel catastrophically."""
    prefix_sums = np.append(0, np.cumsum(values[:-1]))
    suffix_sums = np.append(0, np.cumsum(values[::-1][:-1]))[::-1]
    return np.asarray(prefix_sums + suffix_sums)


def _compute_medians(
    sorted_values: FloatArray, labels: IntArray, weights: FloatArray, n_clusters: int
) -> tuple[FloatArray, FloatArray]:
    """Weighted medians inside and outside each cluster.

    The outside median is a quantile of all rows: at half of the outside weight, plus the weight of the
    cluster's own rows below that point.
    """
    cluster_weights = np.bincount(labels, weights, n_clusters)
    sizes = np.bincount(labels, minlength=n_clusters)
    cumulative = np.cumsum(weights)

    # The rows grouped by cluster, and by value within a cluster. A small dtype selects radix sort.
    grouped_order = np.argsort(labels.astype(np.min_scalar_type(n_clusters)), kind="stable")
    starts = np.cumsum(sizes) - sizes
    grouped_cumulative = np.append(0, np.cumsum(weights[grouped_order]))
    start_weights = grouped_cumulative[starts]
    outside_weight_below = (
        cumulative[grouped_order] - grouped_cumulative[1:] + np.repeat(start_weights, sizes)
    )

    inside = np.zeros(n_clusters)
    outside = np.zeros(n_clusters)
    # Average the lower and the upper median, which differ for an even count.
    for offset in np.array([-1e-12, 1e-12]) * cumulative[-1]:
        half_outside_weight = (cumulative[-1] - cluster_weights) / 2 + offset
        rows_below = np.flatnonzero(outside_weight_below < np.repeat(half_outside_weight, sizes))
        counts_below = np.searchsorted(rows_below, starts + sizes) - np.searchsorted(rows_below, starts)
        inside_weight_below = grouped_cumulative[starts + counts_below] - start_weights
        outside_indices = np.searchsorted(cumulative, half_outside_weight + inside_weight_below)
        outside += sorted_values.take(outside_indices, mode="clip") / 2

        inside_indices = np.searchsorted(grouped_cumulative[1:], start_weights + cluster_weights / 2 + offset)
        inside += sorted_values[grouped_order.take(inside_indices, mode="clip")] / 2
    return inside, outside
