"""Refitting the scaling parameters on all rows, after a sample has determined each column's transform."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.out_of_core.partitions import Partition, PartitionedData
from covey.out_of_core.weighted_quantiles import select_weighted_quantiles
from covey.preprocessing.encoder import FeatureEncoder
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.outliers import compute_outlier_fences
from covey.preprocessing.preprocessor import Preprocessor
from covey.preprocessing.scaling import apply_asinh, choose_cofactor_rule, get_min_cofactor, is_signed
from covey.runtime import BoolArray, FloatArray

_STAGE = "Computing column statistics"
_MAX_REFITTED_COFACTORS = 12  # each takes three passes


class _ColumnStatistics(NamedTuple):
    """Each field is (n_numeric_columns,). Missing values are ignored."""

    minima: FloatArray
    maxima: FloatArray
    counts: FloatArray
    sums: FloatArray
    inlier_counts: FloatArray
    inlier_sums: FloatArray
    inlier_square_sums: FloatArray

    @classmethod
    def from_values(cls, values: FloatArray, bounds: FloatArray) -> _ColumnStatistics:
        """`bounds` holds the lower and the upper limits of the inliers."""
        is_inlier = (values >= bounds[0]) & (values < bounds[1])
        inliers = np.where(is_inlier, values, 0)
        return cls(
            minima=np.fmin.reduce(values),
            maxima=np.fmax.reduce(values),
            counts=(~np.isnan(values)).sum(axis=0),
            sums=np.nansum(values, axis=0),
            inlier_counts=is_inlier.sum(axis=0),
            inlier_sums=inliers.sum(axis=0),
            inlier_square_sums=(inliers**2).sum(axis=0),
        )

    def merge_with(self, other: _ColumnStatistics) -> _ColumnStatistics:
        minima, maxima = np.fmin(self.minima, other.minima), np.fmax(self.maxima, other.maxima)
        return _ColumnStatistics(minima, maxima, *np.add(self[2:], other[2:]))

    def compute_means(self) -> FloatArray:
        """Return the mean of each column's inliers, or of all its values if it has none."""
        inlier_means = self.inlier_sums / np.maximum(self.inlier_counts, 1)
        return np.where(self.inlier_counts > 0, inlier_means, self.sums / self.counts)

    def compute_pooled_stds(self, encoder: FeatureEncoder) -> FloatArray:
        """Return the inliers' standard deviations, pooled over columns that share a unit and so a scale."""
        counts = np.maximum(self.inlier_counts, 1)
        variances = np.maximum(self.inlier_square_sums / counts - (self.inlier_sums / counts) ** 2, 0)
        groups = np.unique(encoder.scales, return_inverse=True)[1]
        return np.asarray(np.sqrt(np.bincount(groups, variances) / np.bincount(groups))[groups])


def refit_scaling(
    partitions: PartitionedData, preprocessor: Preprocessor, sample: Any, scale: str | None
) -> Preprocessor:
    """Replace the sample's asinh cofactors, shifts and scales with those of all rows.

    Robust scaling keeps the sample's quartiles.
    """
    sample_encoder = preprocessor.encoder
    is_scaled = (sample_encoder.shifts != 0) | (sample_encoder.scales != 1)
    if (
        scale == "robust"
        or preprocessor.components
        or not (is_scaled.any() or sample_encoder.asinh_cofactors.any())
    ):
        return preprocessor
    sample_scaler = replace(preprocessor, load_imputation_neighbors=None, feature_transform=None)
    cofactors = _refit_cofactors(partitions, sample_scaler, sample)
    scaler = replace(sample_scaler, encoder=replace(sample_encoder, asinh_cofactors=cofactors))
    bounds = _compute_inlier_bounds(_encode_numeric_columns(scaler, sample), scale)
    compute_statistics = partial(_compute_partition_statistics, scaler, bounds)
    statistics = partitions.map_reduce(_STAGE, compute_statistics, _ColumnStatistics.merge_with)

    # The statistics are of values that are already scaled, so they give corrections to that scaling.
    if scale == "minmax" or preprocessor.metric == "gower":
        offsets = statistics.minima
        factors = statistics.maxima - statistics.minima
    else:
        offsets = statistics.compute_means()
        factors = statistics.compute_pooled_stds(sample_encoder)
        # Binary and nearly constant columns are scaled by other rules, for which a sample suffices.
        factors[~_is_standardized(sample_scaler, sample, scale)] = 1
    factors[~is_scaled | (factors == 0)] = 1
    encoder = replace(
        scaler.encoder,
        shifts=sample_encoder.shifts + is_scaled * offsets * sample_encoder.scales,
        scales=sample_encoder.scales * factors,
    )
    return _replace_encoder(preprocessor, encoder)


def _replace_encoder(preprocessor: Preprocessor, encoder: FeatureEncoder) -> Preprocessor:
    """Also re-encode the imputation neighbors, which are stored in scaled units."""
    if preprocessor.imputation_neighbors is None:
        return replace(preprocessor, encoder=encoder)
    neighbors = preprocessor.imputation_neighbors.copy()
    raw_values = preprocessor.encoder.decode(preprocessor.imputation_neighbors)
    for index in range(len(encoder.numeric_columns)):
        transformed = apply_asinh(raw_values[:, index], encoder.asinh_cofactors[index])
        neighbors[:, index] = (transformed - encoder.shifts[index]) / encoder.scales[index]
    return replace(preprocessor, encoder=encoder, load_imputation_neighbors=neighbors.copy)


def _encode_numeric_columns(scaler: Preprocessor, source: Any) -> FloatArray:
    return np.asarray(scaler.encode_features(source)[:, : len(scaler.encoder.numeric_columns)])


def _compute_inlier_bounds(values: FloatArray, scale: str | None) -> FloatArray:
    """Return each column's lower and upper outlier fence. Only automatic scaling excludes outliers."""
    if scale not in (None, "auto"):
        return np.array([[-np.inf], [np.inf]])
    return np.transpose([compute_outlier_fences(np.sort(column[~np.isnan(column)])) for column in values.T])


def _is_standardized(scaler: Preprocessor, sample: Any, scale: str | None) -> BoolArray:
    """Return the mask of the columns that `scaler` brings to unit variance on `sample`."""
    values = _encode_numeric_columns(scaler, sample)
    statistics = _ColumnStatistics.from_values(values, _compute_inlier_bounds(values, scale))
    return np.isclose(statistics.compute_pooled_stds(scaler.encoder), 1, rtol=1e-6)


def _compute_partition_statistics(
    scaler: Preprocessor, bounds: FloatArray, partition: Partition
) -> _ColumnStatistics:
    return _ColumnStatistics.from_values(_encode_numeric_columns(scaler, partition.source), bounds)


def _refit_cofactors(partitions: PartitionedData, scaler: Preprocessor, sample: Any) -> FloatArray:
    """Return each asinh cofactor from the exact quantile of its column's positive values over all rows."""
    cofactors = scaler.encoder.asinh_cofactors.copy()
    if not 0 < np.count_nonzero(cofactors) <= _MAX_REFITTED_COFACTORS:
        return cofactors
    names = scaler.encoder.numeric_columns
    zeros = np.zeros(len(names))
    identity = replace(
        scaler, encoder=replace(scaler.encoder, asinh_cofactors=zeros, shifts=zeros, scales=zeros + 1)
    )
    raw_values = _encode_numeric_columns(identity, sample)
    for index in np.flatnonzero(cofactors).tolist():
        column = raw_values[~np.isnan(raw_values[:, index]), index]
        numeric_column = NumericColumn.from_values(names[index], column)
        if is_signed(numeric_column):  # its cofactor is from a median, for which the sample suffices
            continue
        zero_tolerance = max(0.0, 1e-12 * np.quantile(column, 0.98))
        positive_values = column[column > zero_tolerance]
        denominator, factor = choose_cofactor_rule(len(positive_values) / len(column))
        quantile, _, _ = select_weighted_quantiles(
            partitions,
            partial(_read_values_above, identity, index, zero_tolerance),
            partial(_get_quantile_position, denominator),
            positive_values[:, None],
        )
        cofactors[index] = max(factor * quantile.item(), get_min_cofactor(numeric_column))
    return cofactors


def _get_quantile_position(denominator: int, count: float) -> FloatArray:
    """Return the position of the 1/`denominator` quantile among `count` values of unit weight."""
    return np.array([count // denominator + 0.5])


def _read_values_above(
    scaler: Preprocessor, column_index: int, threshold: float, partition: Partition
) -> tuple[FloatArray, FloatArray]:
    column = _encode_numeric_columns(scaler, partition.source)[:, column_index]
    values = column[column > threshold, None]
    return values, np.ones(len(values))
