"""Splitting a sample into the inliers, to which a method is fitted, and the outliers."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.methods.core.fit_result import FitResult
from covey.methods.core.predictors import MixturePredictor
from covey.runtime import BoolArray, FloatArray, Frame, IntArray, map_frames
from covey.stats.effective_weights import estimate_observation_counts
from covey.stats.outliers import (
    MIN_GROUP_SIZE,
    compute_group_radii,
    find_isolated_outliers,
    find_remote_points,
)
from covey.stats.sample import Sample

_MIN_ISOLATION_RATIO = 5  # a remote cluster's distance from the inliers, in radii of its neighborhoods
# A mixture's noise threshold lies below its peak log density by this multiple of the range over the fitted
# points, which doubles their largest Mahalanobis distance, and by at least this many nats.
_NOISE_RANGE_FACTOR, _MIN_NOISE_MARGIN = 4, 25.0


class OutlierSplit(NamedTuple):
    sample: Sample
    counts: FloatArray  # the number of observations at each point
    inlier_indices: IntArray
    is_remote: BoolArray

    @classmethod
    def from_sample(cls, sample: Sample, counts: FloatArray) -> Self:
        is_remote = find_remote_points(sample.points)
        indices = np.flatnonzero(~is_remote)
        points = sample.points[indices] if is_remote.any() else sample.points
        return cls(sample, counts, indices[~find_isolated_outliers(points, counts[indices])], is_remote)

    @property
    def has_outliers(self) -> bool:
        return len(self.inlier_indices) < len(self.counts)

    def fit_inliers[T](self, fit: Callable[[Sample], T]) -> T:
        """Call `fit` on the inliers alone. Its animation frames label the outliers -1."""
        if not self.has_outliers:
            return fit(self.sample)

        def expand_frame(frame: Frame) -> Frame:
            labels = np.full(len(self.counts), -1)
            labels[self.inlier_indices] = frame.labels
            return replace(frame, labels=labels)

        with map_frames(expand_frame):
            return fit(self._take_points(self.inlier_indices))

    def find_remote_clusters(self, fit_labels: Callable[[Sample], IntArray]) -> list[IntArray]:
        """The point indices of each remote cluster, largest first. Scattered points form none."""
        indices = np.flatnonzero(self.is_remote)
        counts = self.counts[indices]
        is_dense = _find_dense_remote_points(self.sample, self.counts, self.is_remote)
        if not is_dense.any():
            return []
        with map_frames(None):
            labels = fit_labels(self._take_points(indices))
        sizes, dense_sizes = (np.bincount(labels + 1, values)[1:] for values in (counts, counts * is_dense))
        is_cluster = (sizes >= MIN_GROUP_SIZE) & (2 * dense_sizes > sizes)
        return [indices[labels == label] for label in np.argsort(-sizes, kind="stable") if is_cluster[label]]

    def _take_points(self, indices: IntArray) -> Sample:
        sample, identity = self.sample, np.arange(len(indices))
        return Sample(sample.points[indices], sample.weights[indices], identity, identity, sample.distance)


def fit_without_scattered_points(sample: Sample, fit: Callable[[Sample], FitResult]) -> FitResult:
    """Fit a mixture without the remote points that form no cluster, and label those as noise.

    Each would need a component of its own before the search for the number of components saw any gain.
    """
    if not (is_remote := find_remote_points(sample.points)).any():
        return fit(sample)
    counts, is_kept = estimate_observation_counts(sample.points, sample.weights), ~is_remote
    is_kept[is_remote] = _find_dense_remote_points(sample, counts, is_remote)
    if is_kept.all():
        return fit(sample)
    result = OutlierSplit(sample, counts, np.flatnonzero(is_kept), is_remote).fit_inliers(fit)
    predictor = result.predictor
    assert isinstance(predictor, MixturePredictor)
    log_density = predictor.compute_log_density(sample.points[is_kept])
    margin = max(_NOISE_RANGE_FACTOR * np.ptp(log_density), _MIN_NOISE_MARGIN)
    predictor = replace(predictor, min_log_density=float(log_density.max() - margin))
    note = Diagnostic(
        "scattered_rows_excluded",
        t"Remote rows that form no cluster were excluded from the fit, and are noise unless a component "
        t"covers them. Give {Option('n_clusters')} to fit every row.",
    )
    return result.replace_fields(
        predictor=predictor, notes=(*result.notes, note), **predictor.assign(sample.points)._asdict()
    )


def _find_dense_remote_points(sample: Sample, counts: FloatArray, is_remote: BoolArray) -> BoolArray:
    """For each remote point, whether it has enough neighbors, much closer than the inliers, for a cluster."""
    if counts[is_remote].sum() < MIN_GROUP_SIZE:
        return np.zeros(np.count_nonzero(is_remote), dtype=bool)
    points = sample.points[is_remote]
    distances = np.linalg.norm(points - sample.points[~is_remote].mean(axis=0), axis=1)
    return np.asarray(_MIN_ISOLATION_RATIO * compute_group_radii(points, counts[is_remote]) < distances)
