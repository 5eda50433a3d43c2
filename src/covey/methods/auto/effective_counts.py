"""The number of observations that each distinct row represents, so that no weight is a density peak.

Multiplicities and weights such as populations have long tails. Used directly, they would make each of the
highest-weight rows a cluster. So a weight is capped by its neighbors', unless the row is a point mass.
"""

import numpy as np

from covey.runtime import BoolArray, FloatArray
from covey.spatial.knn import Neighbors, find_exact_neighbors
from covey.stats.effective_weights import (
    MAX_POINT_MASSES,
    count_point_mass_observations,
    has_frequency_weights,
)
from covey.stats.sample import Sample

CAP_NEIGHBOR_COUNT = 8  # the neighbors whose weights cap a row's weight
POINT_MASS_FRACTION = 0.2  # a row with this fraction of the total weight is a point mass
ISOLATION_MAD_THRESHOLD = 6  # so is one whose log spacing exceeds its neighbors' by this many MADs
MAJORITY_QUANTILE = 0.9  # if this fraction of the weights are equal, the others are point masses, not a tail
LONG_TAIL_RATIO = 30  # the ratio of maximum to median weight above which the tail is long
MAX_TYPICAL_MULTIPLICITY = 3  # more copies of each of many rows would resemble small clusters
MIN_RELATIVE_WEIGHT = 1e-15  # of the maximum weight, so that no ratio overflows
MAX_HIGH_WEIGHT_POINTS = 3000
MAX_LOW_WEIGHT_POINTS = 2000
_LOW_WEIGHT_GAIN = 30  # above 3 dimensions, a weight of 1/30 of the reference weight is one observation


def compute_effective_counts(sample: Sample) -> FloatArray:
    """Return the number of observations that each distinct row represents, with shape (n_points,).

    - A few point masses follow `count_point_mass_observations`.
    - Few distinct rows, or frequency weights: the weights are multiplicities, and are not capped.
    - Above 3 dimensions: the weights are always capped, and rescaled.
    - Otherwise only long-tailed weights are capped. `max_counts` then limits a row whose weight is the
      `MAJORITY_QUANTILE` to `MAX_TYPICAL_MULTIPLICITY` observations, and other rows proportionally.
    """
    points, weights = sample.points, np.maximum(sample.weights, MIN_RELATIVE_WEIGHT * sample.weights.max())
    if (counts := count_point_mass_observations(points, weights, sample.distance)) is not None:
        return counts
    is_low_dimensional = points.shape[1] <= 3
    if len(points) <= MAX_POINT_MASSES or has_frequency_weights(points, weights):
        return _normalize_counts(weights)
    if not is_low_dimensional:
        return _normalize_counts(_cap_weights(points, weights, is_low_dimensional))
    capped = _cap_weights(points, weights, is_low_dimensional) if _is_long_tailed(weights) else weights
    max_counts = MAX_TYPICAL_MULTIPLICITY * capped / np.quantile(weights, MAJORITY_QUANTILE, method="lower")
    return np.asarray(np.minimum(_normalize_counts(capped), np.maximum(max_counts, 1)))


def _normalize_counts(weights: FloatArray) -> FloatArray:
    """Scale the lightest weight to 1, and limit the total, as in the networks' training data."""
    if len(weights) <= MAX_POINT_MASSES and weights.min() >= 1:
        return weights
    counts = weights / (weights.min() if weights.min() >= 1 else weights.mean())
    return np.asarray(counts * min(1.0, max(3 * len(weights), 2000) / counts.sum()))


def _is_long_tailed(weights: FloatArray) -> bool:
    return bool(
        weights.max() > LONG_TAIL_RATIO * np.median(weights)
        and np.mean(weights == weights.min()) <= MAJORITY_QUANTILE
    )


def _cap_weights(points: FloatArray, weights: FloatArray, is_low_dimensional: bool) -> FloatArray:
    """Cap each weight at the 75th percentile of its neighbors' weights, except for point masses.

    Only the highest-weight rows and a sample of the others are capped. Unless `is_low_dimensional`, every
    weight is then rescaled by `_rescale_high_dimensional_weights`.
    """
    high_weight_indices = np.argsort(-weights, kind="stable")[:MAX_HIGH_WEIGHT_POINTS]
    indices = np.union1d(
        high_weight_indices, np.arange(0, len(points), 1 + len(points) // MAX_LOW_WEIGHT_POINTS)
    )
    knn = find_exact_neighbors(points[indices], None, 1 + CAP_NEIGHBOR_COUNT)
    caps = np.quantile(weights[indices][knn.indices[:, 1:]], 0.75, axis=1, method="lower")
    counts = weights.copy()
    counts[indices] = np.minimum(weights[indices], caps)
    reference_weight = 1.0
    if not is_low_dimensional:
        reference_weight = np.quantile(caps, 0.9)
        counts = _rescale_high_dimensional_weights(counts, reference_weight)
    point_masses = indices[
        _find_isolated_points(knn) | (weights[indices] > POINT_MASS_FRACTION * weights.sum())
    ]
    counts[point_masses] = np.maximum(counts[point_masses], weights[point_masses] / reference_weight)
    return counts


def _rescale_high_dimensional_weights(weights: FloatArray, reference_weight: float) -> FloatArray:
    """Map the weights from 1/30 to 2 times `reference_weight` to 1, and scale the others linearly.

    Above 3 dimensions, the jittered copies of a row occupy so little volume that they remain a density peak.
    """
    relative_weights = np.maximum(weights / (2 * reference_weight), 1)
    return np.asarray(np.minimum(weights * _LOW_WEIGHT_GAIN / reference_weight, relative_weights))


def _find_isolated_points(knn: Neighbors) -> BoolArray:
    """Mask the points whose nearest neighbor is unusually distant, compared with their neighbors'."""
    log_spacing = np.log(knn.distances[:, 1] + 1e-300)
    excess = log_spacing - np.median(log_spacing[knn.indices[:, 1:]], axis=1)
    excess -= np.median(excess)
    return np.asarray(excess > ISOLATION_MAD_THRESHOLD * np.median(abs(excess)))
