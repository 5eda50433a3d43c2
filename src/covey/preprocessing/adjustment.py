"""The `adjust_for` option: subtracting the least-squares effect of nuisance columns from numeric features."""

from dataclasses import dataclass, replace

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.io.table import Table
from covey.preprocessing.encoder import FeatureEncoder
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.outliers import compute_outlier_fences
from covey.runtime import FloatArray

_MIN_RESIDUAL_RATIO = 1e-6  # of the standard deviation; a smaller residual is rounding error


@dataclass(frozen=True, eq=False)
class Adjustment:
    """A linear model of the numeric features. An adjusted row is as if its covariates were average."""

    encoder: FeatureEncoder  # of the covariates
    means: FloatArray  # (n_covariate_features,)
    coefficients: FloatArray  # (n_covariate_features, n_numeric_columns)

    def subtract_effects(self, encoded: FloatArray, table: Table) -> FloatArray:
        """Return the adjusted features of `table`. A missing value or an unseen level has no effect."""
        adjusted = encoded.copy()
        design = _center_design(self.encoder.encode(table), self.encoder, self.means)
        adjusted[:, : self.coefficients.shape[1]] -= design @ self.coefficients
        return adjusted


def fit_adjustment(
    encoder: FeatureEncoder, covariate_encoder: FeatureEncoder, table: Table, rescales: bool
) -> tuple[FeatureEncoder, Adjustment]:
    """Return the adjustment, and `encoder` with scales that keep the features' variances if `rescales`."""
    numeric_count = len(encoder.numeric_columns)
    if not numeric_count:
        raise InputError(t"{Option('adjust_for')} adjusts numeric columns, and none is used. Omit it.")
    features = encoder.encode(table)[:, :numeric_count]
    covariates = covariate_encoder.encode(table)
    # Sorting makes the rounding of the sums independent of row order.
    order = np.lexsort(np.hstack([features, covariates]).T)
    features, covariates = features[order], covariates[order]
    means = np.nanmean(covariates, axis=0)
    design = _center_design(covariates, covariate_encoder, means)
    full_design = np.column_stack([design, np.ones(len(design))])
    full_gram = full_design.T @ full_design

    coefficients = np.empty((design.shape[1], numeric_count))
    variances, residual_variances = np.empty((2, numeric_count))
    for index, values in enumerate(features.T):
        low, high = compute_outlier_fences(NumericColumn.from_values("", values).sorted_values)
        is_inlier = (values >= low) & (values <= high) if low < high else ~np.isnan(values)
        omitted = full_design[~is_inlier]
        moments = np.where(is_inlier, values, 0) @ full_design
        solution = np.linalg.lstsq(full_gram - omitted.T @ omitted, moments, rcond=1e-10)[0]
        coefficients[:, index] = solution[:-1]
        variances[index] = values[is_inlier].var()
        residual_variances[index] = (values - design @ solution[:-1])[is_inlier].var()

    ratios = np.ones(numeric_count)
    if rescales:
        ratios = _compute_residual_ratios(encoder.scales, variances, residual_variances)
    adjustment = Adjustment(covariate_encoder, means, coefficients / ratios)
    return replace(encoder, scales=encoder.scales * ratios), adjustment


def _center_design(covariates: FloatArray, encoder: FeatureEncoder, means: FloatArray) -> FloatArray:
    design = np.nan_to_num(covariates - means)
    for name in encoder.categories:
        block = encoder.feature_slices[name]
        design[~covariates[:, block].any(axis=1), block] = 0
    return design


def _compute_residual_ratios(
    scales: FloatArray, variances: FloatArray, residual_variances: FloatArray
) -> FloatArray:
    """Return the ratio of residual to total standard deviation, pooled over columns that share a scale."""
    groups = np.unique(scales, return_inverse=True)[1]
    totals = np.bincount(groups, variances)
    ratios = np.sqrt(np.bincount(groups, residual_variances) / np.where(totals > 0, totals, 1))[groups]
    return np.where(ratios > _MIN_RESIDUAL_RATIO, ratios, 1.0)
