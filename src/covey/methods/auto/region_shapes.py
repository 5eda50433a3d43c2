"""A Gaussian fitted to each region, and the features that describe a region by itself."""

from dataclasses import dataclass

import numpy as np

from covey.methods.auto.density_graph import (
    KDE_MEDIUM,
    KDE_NARROW,
    KNN_5,
    KNN_12,
    SMOOTHED_12,
    SMOOTHED_32,
    DensityGraph,
    compute_density_variation_terms,
)
from covey.methods.auto.feature_matrix import stack_features
from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.runtime import FloatArray

# In `features`: log_size, log_variance, log_sphericity, log_volume_ratio, two of peakedness and three of
# density_deviations.
_GLOBAL_FEATURE_COLUMNS = [0, 2, 4, 6, 14, 16, 18, 20, 21]


@dataclass(frozen=True)
class RegionShapes:
    sizes: FloatArray
    centers: FloatArray
    covariances: FloatArray
    log_volumes: FloatArray  # half the log determinant
    variances: FloatArray  # the trace
    neg_log_density: FloatArray  # the mean at each scale
    features: FloatArray  # network inputs that describe the region alone

    @property
    def global_features(self) -> FloatArray:
        """Size-weighted mean features, which tell convex regions from curves, and the log region count."""
        return np.append(
            self.sizes @ self.features[:, _GLOBAL_FEATURE_COLUMNS] / self.sizes.sum(), np.log(len(self.sizes))
        )


def compute_region_shapes(graph: DensityGraph, statistics: GroupedStatistics) -> RegionShapes:
    sizes = statistics["count"]
    centers = statistics.compute_mean("coordinates")
    neg_log_density = statistics.compute_mean("neg_log_density")
    d = centers.shape[1]
    second_moments = statistics.compute_mean("outer_products").reshape(-1, d, d)
    covariances = second_moments - centers[:, :, None] * centers[:, None, :]

    # A few points do not determine a covariance, so add a ridge on the scale of their spacing.
    # It must also exceed the rounding error, which could make a variance negative.
    log_spacing = neg_log_density[:, KNN_5] / graph.dimension
    ridge = np.exp(2 * log_spacing) / (sizes + d) + 1e-14
    rounding_error = 2e-16 * (sizes + 50) * np.square(centers).sum(axis=1)
    covariances += np.maximum(ridge, rounding_error)[:, None, None] * np.eye(d)

    log_volumes = np.linalg.slogdet(covariances)[1] / 2
    variances = np.einsum("kii->k", covariances)
    log_sizes = np.log(sizes)
    mean_variation_terms = compute_density_variation_terms(neg_log_density)
    features = stack_features(
        log_size=log_sizes,
        relative_size=np.log(sizes * sizes.sum() / (sizes @ sizes)),
        log_variance=np.log(variances),
        log_spacing=log_spacing,
        log_sphericity=log_volumes / d - np.log(variances / d) / 2,
        elongation=np.einsum("kij,kij->k", covariances, covariances) / variances**2,
        # The volume that the points occupy, relative to the Gaussian's.
        log_volume_ratio=(log_spacing + log_sizes / d - log_volumes / d) * d**0.5,
        mean_shift_norm=statistics.compute_mean("mean_shift_norm"),
        scale_steps=np.diff(neg_log_density[:, :SMOOTHED_12], axis=1),
        kde_estimates=neg_log_density[:, KDE_NARROW:],
        peakedness=(statistics["peak_log_density"] + neg_log_density)[:, [KNN_12, SMOOTHED_32, KDE_MEDIUM]],
        density_deviations=np.sqrt(
            abs(statistics.compute_mean("squared_variation_terms") - np.square(mean_variation_terms))
        ),
        relative_density=(neg_log_density - sizes @ neg_log_density / sizes.sum())[:, [KNN_12, KDE_MEDIUM]],
    )
    return RegionShapes(sizes, centers, covariances, log_volumes, variances, neg_log_density, features)
