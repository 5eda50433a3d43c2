"""Detect clusters that have no density dip between them: crossing lines, or concentric Gaussians.

Each column is replaced by its normal scores, which makes uniform, skewed and heavy-tailed unimodal data
about Gaussian. A cluster has a distinct shape if both of these hold for the scores:

1. One Gaussian per cluster has a clearly higher cross-validated likelihood than a single Gaussian.
2. The cluster differs from its neighbor in covariance, not only in mean. Segments of one curve satisfy the
   first condition, but not this one.

Normal scores do not show lines that cross along the coordinate axes. Those are found in the standardized
points: their means are close, and each is several times wider than the other in some direction.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.sparse import is_sparse
from covey.validation.evaluation_sample import ClusteredPoints, EvaluationSample, make_validation_rng
from covey.validation.separation import assign_noise_to_nearest

_MAX_ROWS = 2000
_MAX_COLUMNS = 50
_MAX_CLUSTERS = 20
_MIN_CLUSTER_ROWS = 15
_N_FOLDS = 5
_MIN_LIKELIHOOD_GAIN = 0.1  # in nats per row
_MIN_GAIN_Z_SCORE = 3
_MIN_SHAPE_CONTRAST = 0.8  # arcs of one curve reach 0.7
_MIN_CROSSING_CONTRAST = 2
_MIN_CROSSING_WIDTH_RATIO = 4


class _Gaussian(NamedTuple):
    mean: FloatArray
    covariance: FloatArray

    @classmethod
    def from_points(cls, points: FloatArray, prior: _Gaussian | None = None) -> _Gaussian:
        """Shrink the covariance toward the shape of `prior`, with one pseudo-observation per column."""
        n_rows, n_columns = points.shape
        mean = points.mean(axis=0)
        scatter = (points - mean).T @ (points - mean)
        target = scatter / n_rows + 0.01 * np.eye(n_columns) if prior is None else prior.covariance
        target_scale = np.trace(scatter) / n_rows / np.trace(target) + 1e-6
        return cls(mean, (scatter + n_columns * target_scale * target) / (n_rows + n_columns))

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.covariance)[1] / 2)

    def compute_squared_mahalanobis(self, points: FloatArray) -> FloatArray:
        offsets = points - self.mean
        return np.asarray((offsets @ np.linalg.inv(self.covariance) * offsets).sum(axis=-1))

    def compute_log_density(self, points: FloatArray) -> FloatArray:
        """Up to an additive constant that depends only on the dimension."""
        return -self.compute_squared_mahalanobis(points) / 2 - self.log_volume


def detect_shape_differences(
    data: ClusteredPoints, sample: EvaluationSample, neighbors: IntArray
) -> BoolArray:
    """Whether each cluster differs in shape from `neighbors[cluster]`. A neighbor of -1 skips the test."""
    n_clusters = len(neighbors)
    has_contrast = np.zeros(n_clusters, dtype=bool)
    is_crossing = np.zeros(n_clusters, dtype=bool)
    is_dense_continuous = not is_sparse(data.points) and not sample.category_steps.size
    if not is_dense_continuous or data.points.shape[1] > _MAX_COLUMNS or n_clusters > _MAX_CLUSTERS:
        return has_contrast

    sample = sample.take_distinct_rows(_MAX_ROWS)
    sizes = np.bincount(sample.labels + 1, minlength=n_clusters + 1)[1:]
    tested_clusters = np.flatnonzero(
        (neighbors >= 0) & (np.minimum(sizes, sizes[neighbors]) >= _MIN_CLUSTER_ROWS)
    )
    if not len(tested_clusters):
        return has_contrast

    points = data.points[sample.row_indices]
    normal_scores = _compute_normal_scores(points)
    standardized = (points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)
    labels = assign_noise_to_nearest(normal_scores, sample.labels)
    for cluster in tested_clusters.tolist():
        pair = (cluster, neighbors[cluster])
        contrast = _compute_shape_contrast(*_fit_cluster_gaussians(normal_scores, labels, pair))
        has_contrast[cluster] = contrast > _MIN_SHAPE_CONTRAST
        is_crossing[cluster] = _is_crossing(*_fit_cluster_gaussians(standardized, labels, pair))
    if has_contrast.any() and _is_mixture_better(normal_scores, labels):
        return is_crossing | has_contrast
    return is_crossing


def _fit_cluster_gaussians(
    points: FloatArray, labels: IntArray, clusters: tuple[int, int]
) -> list[_Gaussian]:
    prior = _Gaussian.from_points(points)
    return [_Gaussian.from_points(points[labels == cluster], prior) for cluster in clusters]


def _compute_shape_contrast(first: _Gaussian, second: _Gaussian) -> float:
    """The covariance term of the Bhattacharyya distance, divided by its mean term."""
    pooled = _Gaussian(first.mean, (first.covariance + second.covariance) / 2)
    covariance_term = pooled.log_volume - (first.log_volume + second.log_volume) / 2
    mean_term = float(pooled.compute_squared_mahalanobis(second.mean)) / 8
    return covariance_term / (mean_term + 1e-9)


def _is_crossing(first: _Gaussian, second: _Gaussian) -> bool:
    variance_ratios = np.linalg.eigvals(np.linalg.solve(first.covariance, second.covariance)).real
    mutual_ratio = float(min(variance_ratios.max(), 1 / variance_ratios.min()))
    return (
        mutual_ratio > _MIN_CROSSING_WIDTH_RATIO**2
        and _compute_shape_contrast(first, second) > _MIN_CROSSING_CONTRAST
    )


def _compute_normal_scores(points: FloatArray) -> FloatArray:
    """Map the ranks in each column to standard normal quantiles. Ties are broken at random."""
    n_rows = len(points)
    rng = make_validation_rng()
    quantiles = np.array([NormalDist().inv_cdf((rank + 0.5) / n_rows) for rank in range(n_rows)])
    ranks = [np.lexsort((rng.random(n_rows), column)).argsort() for column in points.T]
    return np.asarray(quantiles[np.column_stack(ranks)])


def _is_mixture_better(points: FloatArray, labels: IntArray) -> bool:
    """Whether one Gaussian per cluster has a significantly higher held-out likelihood than one Gaussian."""
    gains = np.zeros(len(points))
    folds = np.arange(len(points)) % _N_FOLDS
    for fold in range(_N_FOLDS):
        is_test = folds == fold
        train_points, train_labels = points[~is_test], labels[~is_test]
        test_points = points[is_test]
        single_gaussian = _Gaussian.from_points(train_points)
        weighted_log_densities = []
        for cluster, size in zip(*np.unique(train_labels, return_counts=True), strict=True):
            component = _Gaussian.from_points(train_points[train_labels == cluster], single_gaussian)
            weighted_log_densities.append(
                np.log(size / len(train_points)) + component.compute_log_density(test_points)
            )
        mixture_log_density = np.logaddexp.reduce(weighted_log_densities)
        gains[is_test] = mixture_log_density - single_gaussian.compute_log_density(test_points)
    min_significant_gain = _MIN_GAIN_Z_SCORE * gains.std() / np.sqrt(len(gains))
    return bool(gains.mean() > max(_MIN_LIKELIHOOD_GAIN, min_significant_gain))
