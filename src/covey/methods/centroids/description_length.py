"""A minimum description length (MDL) score for selecting the number of clusters.

Inertia decreases with every added cluster, so it cannot select their number. The description length of a
point is the cost of its label plus that of its residual under a Gaussian with the pooled covariance. Halving
a uniform distribution saves as much on residuals as it adds to labels, and halving a Gaussian saves less, so
only a density gap shortens the code. Unseparated clusters are coded as one (see `mdl_merge`). Candidates are
fitted to a coreset, projected onto its leading principal components if it is high-dimensional.

On a low-dimensional manifold, such as the colors of a photograph, the length keeps decreasing with more
clusters. So without a requested range, more than `MAX_CLUSTERS_WITHOUT_GAPS` need clear gaps between them.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from covey.diagnostics import Option
from covey.embeddings.pca import fit_pca
from covey.exceptions import InputError
from covey.methods.centroids.coreset import CoresetBuilder, draw_seeding_coreset
from covey.methods.centroids.mdl_merge import compute_entropy, has_clear_gaps, merge_unseparated_clusters
from covey.methods.core import Curve, select_n_clusters
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points, is_sparse, to_dense
from covey.stats.effective_weights import count_point_mass_observations
from covey.stats.moments import Moments, compute_group_moments
from covey.stats.outliers import compress_outliers
from covey.stats.quantization import estimate_quantization_variances

MAX_SELECTED_CLUSTERS = 300
MAX_CLUSTERS_WITHOUT_GAPS = 10
MDL_SCORE_NAME = "description length"
CAPPED_MDL_SCORE_NAME = "description length, among few"
_MIN_CORESET_SIZE = 6000
_CORESET_POINTS_PER_CENTER = 20
_MAX_REQUESTED_CLUSTERS = 3000
_MAX_PROJECTED_FEATURES = 32
_MAX_DIAGONAL_FEATURES = 500
_LABEL_COST_FACTOR = 1.04  # hexagonal cells quantize a uniform distribution slightly better than squares
_DIAGONAL_GAIN_THRESHOLD = 1.0  # nats
_OUTLIER_RADIUS_FACTOR = 1e4  # times the 95th percentile of the distances from the median
_SPLIT_COST_FRACTION = 0.25  # the fraction of the label cost that splitting a Gaussian does not recover


class DescriptionLengthScorer:
    """Scores clusterings of a coreset in nats per point, relative to a single cluster. Lower is better."""

    def __init__(
        self,
        points: Points,
        weights: FloatArray,
        requested_range: range | None,
        rng: np.random.Generator,
        coreset_builder: CoresetBuilder | None = None,
    ) -> None:
        # Duplicate rows are not independent observations, unless the data is a few isolated point masses.
        n_points = len(weights)
        self.n_effective: float = n_points
        if (counts := count_point_mass_observations(points, weights)) is not None:
            weights, self.n_effective = counts, counts.sum()

        self.requested_range = requested_range
        self.max_clusters = int(min(MAX_SELECTED_CLUSTERS, self.n_effective // 3))
        if requested_range is None:
            max_candidate = min(n_points, self.max_clusters)
        else:
            max_candidate = min(n_points, max(requested_range[0], requested_range[-1]))
        if max_candidate > _MAX_REQUESTED_CLUSTERS:
            raise InputError(
                t"A range for {Option('n_clusters')} can extend to {_MAX_REQUESTED_CLUSTERS:,}; "
                t"got {max_candidate:,}. Pass a single number or a lower range."
            )

        coreset_size = max(_MIN_CORESET_SIZE, _CORESET_POINTS_PER_CENTER * max_candidate)
        self.points, self.weights = draw_seeding_coreset(
            points, weights, max_candidate, rng, coreset_size, coreset_builder
        )
        if not is_sparse(points):
            # Compress only where the other points' variance would otherwise be lost to rounding.
            self.points = compress_outliers(self.points, _OUTLIER_RADIUS_FACTOR, quantile=0.95)
        self.n_effective = min(self.n_effective, 2 * coreset_size)
        self.normalized_weights = self.weights / self.weights.sum()
        self.projected_points, self.quantization_covariance = self._project_points()
        self.whitening_matrix = _compute_whitening_matrix(
            _compute_covariance(self.projected_points, self.normalized_weights, self.quantization_covariance)
        )

    def _project_points(self) -> tuple[FloatArray, FloatArray]:
        """Return the points in few dimensions, and the covariance of their quantization noise there."""
        n_components = int(np.clip(self.n_effective // 6, 2, _MAX_PROJECTED_FEATURES))
        if self.points.shape[1] <= n_components:
            return to_dense(self.points), np.diag(estimate_quantization_variances(to_dense(self.points)))
        components = fit_pca(self.points, n_components, self.weights)
        quantization_variances = (
            np.zeros(1) if is_sparse(self.points) else estimate_quantization_variances(self.points)
        )
        quantization_covariance = (components.axes * quantization_variances) @ components.axes.T
        return components.project_points(self.points), quantization_covariance

    def select_n_clusters(
        self,
        fit_labels: Callable[[int], IntArray],
        is_separated_by_variance: Callable[[int], bool] | None = None,
    ) -> Curve:
        """Find the cluster count k with the shortest description. `fit_labels(k)` labels the coreset.

        Pass `is_separated_by_variance` if clusters may differ only in their per-feature variances. It enables
        a code with diagonal covariances, and tests whether k such clusters are clearly separated.
        """

        @cache
        def score_candidate(k: int) -> tuple[float, IntArray]:
            labels = fit_labels(k)
            diagonal_length = self._compute_diagonal_length(labels) if is_separated_by_variance else np.inf
            return min(self._compute_pooled_length(labels), diagonal_length), labels

        search_counts = partial(
            select_n_clusters, self.requested_range, score_candidate, n_points=len(self.weights)
        )
        labels, curve = search_counts(MDL_SCORE_NAME, max_clusters=self.max_clusters)
        if self.requested_range is not None or curve.chosen <= MAX_CLUSTERS_WITHOUT_GAPS:
            return curve
        if (
            is_separated_by_variance
            and self._compute_pooled_length(labels) > curve.scores.min() + _DIAGONAL_GAIN_THRESHOLD
        ):
            is_clear = is_separated_by_variance(int(curve.chosen))
        else:
            _, merged = self._compute_cluster_moments(labels)
            is_clear = has_clear_gaps(merged, self.quantization_covariance, self.n_effective)
        if not is_clear:
            _, curve = search_counts(CAPPED_MDL_SCORE_NAME, max_clusters=MAX_CLUSTERS_WITHOUT_GAPS)
        return curve

    def _compute_pooled_length(self, labels: IntArray) -> float:
        """Return the description length under one covariance that all clusters share."""
        clusters, merged = self._compute_cluster_moments(labels)
        n_merged = len(merged.counts)
        n_features = self.whitening_matrix.shape[1]
        covariance = merged.scatters.sum(axis=0)
        if n_merged > 1:  # correct for the degrees of freedom that the means use
            covariance *= (self.n_effective - 1) / max(self.n_effective - n_merged, 1e-9)
        relative_variances = np.linalg.eigvalsh(
            self.whitening_matrix.T @ (covariance + self.quantization_covariance) @ self.whitening_matrix
        )
        merged_entropy, split_entropy = compute_entropy(merged.counts), compute_entropy(clusters.counts)
        label_entropy = (1 - _SPLIT_COST_FRACTION) * merged_entropy + _SPLIT_COST_FRACTION * split_entropy
        residual_cost = 0.5 * np.log(np.maximum(relative_variances, 1e-14)).sum()
        return float(residual_cost) + self._compute_overhead(label_entropy, len(clusters.counts), n_features)

    def _compute_cluster_moments(self, labels: IntArray) -> tuple[Moments, Moments]:
        """Return the clusters' moments before and after merging unseparated clusters."""
        clusters = compute_group_moments(
            self.projected_points, self.normalized_weights, labels, int(labels.max()) + 1
        )
        return clusters, merge_unseparated_clusters(clusters, self.quantization_covariance, self.n_effective)

    def _compute_diagonal_length(self, labels: IntArray) -> float:
        """Return the description length if each cluster has its own diagonal covariance."""
        if self.points.shape[1] > _MAX_DIAGONAL_FEATURES:
            return np.inf
        quantization_variances, total_variances, correlation_term = self._feature_statistics
        proportions, _, scatters = compute_group_moments(
            self.points, self.normalized_weights, labels, int(labels.max()) + 1, True
        )
        if len(proportions) == 1:
            return 0.0
        cluster_sizes = proportions[:, None] * self.n_effective
        is_varying = total_variances > 0
        # Shrink towards the pooled variances with three pseudo-observations, to stabilize small clusters.
        pooled = scatters.sum(axis=0)
        variances = (self.n_effective * scatters + 3 * pooled) / (cluster_sizes + 2) + quantization_variances
        relative_variances = variances[:, is_varying] / total_variances[is_varying]
        residual_cost = 0.5 * proportions @ np.log(np.maximum(relative_variances, 1e-14)).sum(axis=1)
        return float(residual_cost - correlation_term) + self._compute_overhead(
            compute_entropy(proportions), len(proportions), 2 * int(is_varying.sum())
        )

    @cached_property
    def _feature_statistics(self) -> tuple[FloatArray, FloatArray, float]:
        """Per-feature quantization and total variances, and the length (<= 0) due to correlations."""
        quantization_variances = estimate_quantization_variances(self.points)
        covariance = _compute_covariance(
            self.points, self.normalized_weights, np.diag(quantization_variances)
        )
        is_varying = covariance.diagonal() > 0
        scales = np.sqrt(covariance.diagonal()[is_varying])
        eigenvalues = np.linalg.eigvalsh(
            covariance[np.ix_(is_varying, is_varying)] / np.outer(scales, scales)
        )
        null_log_eigenvalues = np.log(np.maximum(1 - np.arange(1, len(scales) + 1) / self.n_effective, 1e-14))
        correlation_term = 0.5 * (np.log(np.maximum(eigenvalues, 1e-14)).sum() - null_log_eigenvalues.sum())
        return quantization_variances, covariance.diagonal(), min(float(correlation_term), 0.0)

    def _compute_overhead(self, label_entropy: float, n_clusters: int, n_features: int) -> float:
        """Return the cost of the labels, plus penalties for estimating the clusters from a finite sample."""
        n_effective = self.n_effective
        bic_penalty = (n_clusters - 1) * (n_features + 1) * np.log(n_effective) / (2 * n_effective)
        standard_error = 0.5 / np.sqrt(n_effective) if n_clusters > 1 else 0  # of the score, approximately
        return float(_LABEL_COST_FACTOR * label_entropy + bic_penalty + standard_error)


def _compute_covariance(
    points: FloatArray, normalized_weights: FloatArray, quantization_covariance: FloatArray
) -> FloatArray:
    offsets = points - points[0]
    offsets -= normalized_weights @ offsets
    return np.asarray((offsets.T * normalized_weights) @ offsets + quantization_covariance)


def _compute_whitening_matrix(covariance: FloatArray) -> FloatArray:
    """Return the matrix that maps `covariance` to the identity, without its null directions."""
    scales = np.sqrt(
        np.where(covariance.diagonal() > 1e-24 * covariance.max(), covariance.diagonal(), np.inf)
    )
    variances, axes = np.linalg.eigh(covariance / np.outer(scales, scales))
    is_varying = variances > 1e-13
    return np.asarray(axes[:, is_varying] / np.sqrt(variances[is_varying]) / scales[:, None])
