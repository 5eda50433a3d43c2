"""Merge neighboring clusters that partition a single mode, by minimum description length (MDL).

Two clusters are compared along the line between their means. Coding them separately saves half the log ratio
of total to within-cluster variance, and costs the entropy of their proportions. This *separation gain* is
0 nats for the halves of a uniform distribution, -0.19 for those of a Gaussian, and positive across a gap.

Throughout, `clusters.counts` sums to 1 and represents `n_effective` independent observations.
"""

from typing import Any

import numpy as np

from covey.runtime import FloatArray, IntArray
from covey.stats.moments import Moments, merge_moments

_MERGE_THRESHOLD = -0.06  # nats
_CLEAR_GAP_THRESHOLD = 0.09  # nats; reached by Gaussians about 3.7 standard deviations apart


def merge_unseparated_clusters(
    clusters: Moments, quantization_covariance: FloatArray, n_effective: float
) -> Moments:
    """Merge nearest neighbors until no separation gain is below `_MERGE_THRESHOLD`."""
    while len(clusters.counts) > 1:
        labels = _label_unseparated_clusters(clusters, quantization_covariance, n_effective)
        if labels.max() + 1 == len(labels):
            break
        clusters = merge_moments(clusters, labels, int(labels.max()) + 1)
    return clusters


def has_clear_gaps(clusters: Moments, quantization_covariance: FloatArray, n_effective: float) -> bool:
    """Whether the median separation gain between a cluster and its nearest neighbor indicates a gap."""
    return len(clusters.counts) > 1 and bool(
        np.median(_compute_separation_gains(clusters, quantization_covariance, n_effective)[1])
        > _CLEAR_GAP_THRESHOLD
    )


def compute_entropy(proportions: FloatArray) -> Any:
    return -(proportions * np.log(proportions)).sum(axis=0)


def _label_unseparated_clusters(
    clusters: Moments, quantization_covariance: FloatArray, n_effective: float
) -> IntArray:
    """Label the connected components that link each cluster to its nearest neighbor, if unseparated."""
    indices = np.arange(len(clusters.counts))
    neighbors, gains = _compute_separation_gains(clusters, quantization_covariance, n_effective)
    # Of two mutual nearest neighbors, the lower index is the root.
    can_link = (neighbors[neighbors] != indices) | (neighbors < indices)
    parents = np.where((gains < _MERGE_THRESHOLD) & can_link, neighbors, indices)
    for _ in range(len(indices).bit_length()):
        parents = parents[parents]
    return np.unique(parents, return_inverse=True)[1]


def _compute_separation_gains(
    clusters: Moments, quantization_covariance: FloatArray, n_effective: float
) -> tuple[IntArray, FloatArray]:
    """Return each cluster's nearest neighbor, and the nats per point saved by coding the two separately."""
    centered = clusters.means - clusters.means[0]
    squared_norms = np.square(centered).sum(axis=1)
    pairwise_squared = squared_norms[:, None] + squared_norms - 2 * centered @ centered.T
    np.fill_diagonal(pairwise_squared, np.inf)
    neighbors = pairwise_squared.argmin(axis=1)
    squared_distances = np.square(centered[neighbors] - centered).sum(axis=1)
    directions = (clusters.means[neighbors] - clusters.means) / np.sqrt(
        np.where(squared_distances > 0, squared_distances, 1)
    )[:, None]
    pair_weights = clusters.counts + clusters.counts[neighbors]
    proportions = np.array([clusters.counts, clusters.counts[neighbors]]) / pair_weights
    pair_scatters = clusters.scatters + clusters.scatters[neighbors]
    pooled_covariances = pair_scatters / pair_weights[:, None, None] + quantization_covariance
    within = np.einsum("ki,kij,kj->k", directions, pooled_covariances, directions)
    between = proportions.prod(axis=0) * squared_distances
    # Few points in many dimensions show spurious gaps.
    small_sample_penalty = (3 + len(quantization_covariance) / 2) / np.maximum(pair_weights * n_effective, 2)
    ratios = between / np.maximum(within, 1e-30 * between + 1e-300)
    return neighbors, 0.5 * np.log1p(ratios) - compute_entropy(proportions) - small_sample_penalty
