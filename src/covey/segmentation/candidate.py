"""One candidate segmentation of a sample, and its measures."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from covey.methods.core import FitResult, Method
from covey.metrics import adjusted_rand
from covey.runtime import FloatArray, IntArray, map_frames, use_single_threaded_blas
from covey.segmentation.sampling import RowSample
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.moments import Moments, compute_group_moments

# Silhouettes often tie across counts. Without a preference, chance would decide, and differently on a refit.
_SEGMENT_PENALTY = 0.02
_SUFFICIENT_STABILITY = 0.85  # beyond this, differences in stability are mostly sampling error


@dataclass(frozen=True, eq=False)
class Candidate:
    """A segmentation of a sample. Its stability is measured on demand, because that takes refits."""

    method: Method[Any]
    points: FloatArray
    weights: FloatArray
    labels: IntArray  # no segment is empty
    # From a random generator, the labels that a refit on a subsample gives to `points`.
    refit_subsample: Callable[[np.random.Generator], IntArray]
    seed: int
    # Refines the candidate on a larger sample, and labels all prepared points.
    fit_all_rows: Callable[[RowSample], FitResult]
    refit_count: int = 7

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def smallest_share(self) -> float:
        return compute_smallest_share(self.labels, self.weights, self.n_clusters)

    @cached_property
    def stability(self) -> float:
        """The median adjusted Rand index with the refits."""
        rng = np.random.default_rng(self.seed)
        with use_single_threaded_blas(), map_frames(None):
            refits = [self.refit_subsample(rng) for _ in range(self.refit_count)]
        indices = [adjusted_rand(self.labels, labels, sample_weight=self.weights) for labels in refits]
        return float(np.median(indices))

    @cached_property
    def silhouette(self) -> float:
        """The mean silhouette of the distances to the centroids."""
        nearest = find_nearest_centers(self.points, self._moments.means)
        margins = np.where(nearest.labels == self.labels, nearest.confidence, -nearest.confidence)
        return float(np.average(margins, weights=self.weights))

    @cached_property
    def effect_size(self) -> float:
        """For the two most similar segments, their largest difference in a feature."""
        return _compute_min_effect_size(*self._moments)

    @property
    def score(self) -> float:
        """`max_score`, less the share of the silhouette that instability forfeits."""
        reliability = float(np.clip(self.stability / _SUFFICIENT_STABILITY, 0, 1)) ** 2
        return self.max_score - abs(self.silhouette) * (1 - reliability)

    @property
    def max_score(self) -> float:
        return self.silhouette - _SEGMENT_PENALTY * self.n_clusters

    @cached_property
    def _moments(self) -> Moments:
        return compute_group_moments(self.points, self.weights, self.labels, self.n_clusters, True)


def compute_smallest_share(labels: IntArray, weights: FloatArray | None, n_clusters: int) -> float:
    totals = np.bincount(labels + 1, weights, n_clusters + 1)
    return float(totals[1:].min() / totals.sum())


def _compute_min_effect_size(counts: FloatArray, means: FloatArray, scatters: FloatArray) -> float:
    """Differences between means are in standard deviations of the feature over all rows."""
    offsets = means - counts @ means / counts.sum()
    deviations = np.sqrt((scatters.sum(axis=0) + counts @ offsets**2) / counts.sum())
    z_scores = offsets / np.where(deviations > 0, deviations, np.inf)
    return min(float(abs(z_scores[k + 1 :] - z_scores[k]).max(axis=1).min()) for k in range(len(means) - 1))
