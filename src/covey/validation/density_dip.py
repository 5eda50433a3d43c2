"""A conservative estimate of the density dip at 0 in a one-dimensional sample.

The width of an interval that spans c consecutive spacings of the sorted values is gamma distributed with
shape c, which gives confidence bounds on the density in it. The dip depth is

    1 - (upper bound in an interval around 0) / (lower bound at the lower of the two peaks beside it),

maximized over the intervals. It is high only if the dip is both deep and supported by enough values. A
unimodal sample scores about 0, however skewed or flat it is.
"""

from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray

MIN_VALUES_PER_SIDE = 3
_DIP_Z_SCORE = 1.25
# A peak is the maximum over many intervals, so its z-score grows with the sample size, within these limits.
_MIN_PEAK_Z_SCORE = 1.75
_MAX_PEAK_Z_SCORE = 2.25
# The spacing that contains 0 is length-biased, and each value is uncertain by about one spacing.
_EXTRA_DIP_SPACINGS = 3
_GEOMETRIC_RANKS = np.unique(np.round(1.5 ** np.arange(24))).astype(np.int64) - 1
_ENDPOINT_QUANTILES = np.linspace(0, 1, 9)


class _IntervalEndpoints(NamedTuple):
    """The candidate endpoints on one side of 0, in order of distance from 0."""

    ranks: FloatArray
    distances: FloatArray
    peak_densities: FloatArray  # the highest lower bound on the density beyond each endpoint


def compute_dip_depth(values: FloatArray, peak_factor: float = 1.0) -> float:
    """From 0 for no dip to 1 for an empty gap between dense modes. `peak_factor` scales the peaks."""
    left_distances = np.sort(-values[values < 0])
    right_distances = np.sort(values[values >= 0])
    if min(len(left_distances), len(right_distances)) < MIN_VALUES_PER_SIDE:
        return 0.0
    min_width = 1e-9 * (left_distances[-1] + right_distances[-1])
    left = _compute_endpoint_peak_bounds(left_distances, min_width)
    right = _compute_endpoint_peak_bounds(right_distances, min_width)

    # The matrices below have one entry per interval: (left endpoint, right endpoint).
    counts = left.ranks[:, None] + right.ranks + 1
    widths = left.distances[:, None] + right.distances
    # An interval's density is at least the lower bound of every interval around 0 that it contains.
    # Otherwise a boundary through a dense region would get the depth of a nearby gap.
    inner_densities = _compute_gamma_quantile(counts, -_MAX_PEAK_Z_SCORE) / widths
    inner_densities = np.maximum.accumulate(np.maximum.accumulate(inner_densities, axis=0), axis=1)
    upper_bounds = _compute_gamma_quantile(counts + _EXTRA_DIP_SPACINGS, _DIP_Z_SCORE) / widths
    dip_densities = np.maximum(upper_bounds, inner_densities)
    peak_densities = np.minimum(left.peak_densities[:, None], right.peak_densities)
    return float(1 - 1 / (peak_factor * peak_densities / dip_densities).max(initial=1))


def _compute_endpoint_peak_bounds(sorted_distances: FloatArray, min_width: float) -> _IntervalEndpoints:
    """Select the endpoints on one side of 0, and compute a lower bound on the peak density beyond each.

    Their ranks are spaced geometrically up to the first quartile, and evenly beyond it.
    """
    quantile_ranks = (_ENDPOINT_QUANTILES * (len(sorted_distances) - 1)).astype(np.int64)
    first_quartile_rank = quantile_ranks[2]
    ranks = np.union1d(_GEOMETRIC_RANKS[first_quartile_rank > _GEOMETRIC_RANKS], quantile_ranks)
    distances = sorted_distances[ranks]
    counts = ranks - ranks[:, None]
    widths = np.maximum(distances - distances[:, None], min_width)
    z_score = float(
        np.clip(np.sqrt(1.4 * np.log(len(sorted_distances))), _MIN_PEAK_Z_SCORE, _MAX_PEAK_Z_SCORE)
    )
    lower_bounds = _compute_gamma_quantile(np.maximum(counts, 1), -z_score) * (counts > 1) / widths
    peak_densities = np.maximum.accumulate(lower_bounds.max(axis=1)[::-1])[::-1]
    return _IntervalEndpoints(ranks.astype(np.float64), distances, peak_densities)


def _compute_gamma_quantile(shapes: FloatArray, z_score: float) -> FloatArray:
    """The Wilson-Hilferty approximation, at the probability of the standard normal quantile `z_score`."""
    return np.asarray(shapes * (1 - 1 / (9 * shapes) + z_score / (3 * np.sqrt(shapes))) ** 3)
