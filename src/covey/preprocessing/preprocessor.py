"""Applying fitted preprocessing to rows.

The steps, in order:

1. Convert units and encode the columns, and subtract the effect of covariates (`encode_features`).
2. Impute missing values (`impute_missing`).
3. Apply the column weights or the user's `transform` (this and the following steps: `transform_imputed`).
4. Normalize the rows to unit length, for the cosine metric.
5. Project onto principal components, for very wide data and for the Mahalanobis metric.
6. Weight the features, for the Mahalanobis and Gower metrics.
7. Apply the embedding that `reduce` requested.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic
from covey.exceptions import InputError
from covey.formatting import format_count, format_list
from covey.io.column_names import make_default_names, parse_default_names
from covey.io.readers import is_table_source, read_table
from covey.io.table import Table
from covey.preprocessing import imputation
from covey.preprocessing.array_validation import to_feature_matrix, validate_and_detect_nan
from covey.preprocessing.encoder import ONE_HOT_WEIGHT
from covey.preprocessing.serialization import deserialize_state, serialize_state
from covey.preprocessing.state import PreprocessorState
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.distance_matrix import check_nonnegative
from covey.spatial.sparse import is_sparse, to_dense


@dataclass(frozen=True, eq=False)
class FeatureMatrix:
    """The output of preprocessing: one point for each usable input row."""

    points: FloatArray  # finite and C-contiguous. It may be the input array, so it must not be modified
    usable_mask: BoolArray  # for each input row, whether it has a point
    imputed_mask: BoolArray  # for each point, whether it had missing values
    fit_mask: BoolArray  # for each point, whether to fit on it; the others are assigned after the fit
    unreduced_points: Any = None  # the dense or sparse points before the embedding that `reduce` requested
    # For each imputed point, its encoded row with NaN for missing values.
    incomplete: FloatArray | None = None

    @property
    def before_reduction(self) -> FeatureMatrix:
        if self.unreduced_points is None:
            return self
        return replace(self, points=self.unreduced_points, unreduced_points=None)


@dataclass(frozen=True, eq=False)
class Preprocessor(PreprocessorState):
    """Fitted preprocessing steps. `fit_preprocessor` creates them, and `transform` applies them."""

    def transform(self, data: Any) -> FeatureMatrix:
        """Preprocess new rows. A table's columns are matched by name, and an array's by position."""
        return self.transform_encoded(self.encode_features(data))

    def encode_features(self, data: Any) -> Any:
        """Return the encoded features, dense or sparse, with NaN for missing values."""
        if is_table_source(data):
            table = read_table(data, decimal_by_separator=self.decimal_by_separator)
            if table.array is None and (
                self.array_width is None or set(self.used_columns) <= set(table.values.columns)
            ):
                converted_table, _ = self.convert_units(table)
                encoded = self.encoder.encode(converted_table)
                return (
                    self.adjustment.subtract_effects(encoded, converted_table) if self.adjustment else encoded
                )
            data = _convert_table_to_array(table)
        if self.adjustment:
            raise InputError(
                f"An array lacks {format_list(self.covariate_columns)} to adjust for. Pass a table."
            )
        matrix = self._select_matrix_columns(data)
        if is_sparse(matrix):
            # A preprocessor that was fitted on dense rows has imputation neighbors, and may center the rows.
            stays_sparse = self.imputation_neighbors is None and self.before_reduction.distance.is_euclidean
            return (
                self.encoder.encode_sparse(matrix) if stays_sparse else self.encoder.encode(to_dense(matrix))
            )
        if self.units:
            from covey.preprocessing.unit_conversion import rescale_percent_columns

            matrix = rescale_percent_columns(
                matrix, self.used_columns, self.units, self._decode_neighbor_column
            )
        return self.encoder.encode(np.ascontiguousarray(matrix))

    def convert_units(self, table: Table) -> tuple[Table, list[Diagnostic]]:
        """Return the table in the units of the fitted rows, and a note for each converted column."""
        from covey.preprocessing.unit_conversion import convert_table

        names = self.encoder.non_categorical_columns
        if self.adjustment:
            names += self.adjustment.encoder.non_categorical_columns
        return convert_table(table, names, self.units, self._decode_neighbor_column)

    def transform_encoded(self, encoded: Any, has_missing: bool | None = None) -> FeatureMatrix:
        """Apply the steps after encoding. Passing `has_missing` saves a scan for NaN."""
        return self.transform_imputed(self.impute_missing(encoded, has_missing))

    def impute_missing(self, encoded: Any, has_missing: bool | None = None) -> FeatureMatrix:
        """Drop the rows that have no value, and impute the missing values of the others."""
        n_rows, n_features = encoded.shape
        if is_sparse(encoded):
            has_missing = False
        elif has_missing is None:
            has_missing = validate_and_detect_nan(encoded)
        if not has_missing:
            return FeatureMatrix(
                encoded,
                usable_mask=np.ones(n_rows, dtype=bool),
                imputed_mask=np.zeros(n_rows, dtype=bool),
                fit_mask=np.ones(n_rows, dtype=bool),
            )

        missing_counts, _ = imputation.count_missing_values(encoded)
        can_impute = self.imputation_neighbors is not None
        usable_mask = missing_counts < n_features if can_impute else missing_counts == 0
        points = encoded.compress(usable_mask, axis=0)
        missing_counts = missing_counts[usable_mask]
        imputed_mask = missing_counts > 0
        # Heavily imputed rows would distort the fit, so they are assigned afterwards.
        fit_mask = missing_counts < n_features / 3
        incomplete = None
        if imputed_mask.any():
            incomplete = points[imputed_mask]
            # A cluster in which every row lacks a feature must be fitted, or it would not be found.
            fit_mask[imputed_mask] |= imputation.impute_missing_values(
                points, np.flatnonzero(imputed_mask), self._rounded_neighbors
            )
        return FeatureMatrix(points, usable_mask, imputed_mask, fit_mask, incomplete=incomplete)

    def transform_imputed(self, prepared: FeatureMatrix) -> FeatureMatrix:
        """Apply the steps after imputation. The masks of `prepared` may be modified in place."""
        if self.encoder.column_weights:
            prepared = replace(prepared, points=prepared.points * self.encoder.feature_weights)
        if self.feature_transform:
            prepared = replace(prepared, points=self.feature_transform.transform(to_dense(prepared.points)))
        if self.metric == "cosine":
            prepared = _normalize_prepared_rows(prepared)
        points = prepared.points
        if self.metric == "precomputed":
            check_nonnegative(points)
        if self.components is not None:
            points = self.components.project_points(points)
        points = self.apply_metric_scaling(points)
        fit_mask = prepared.fit_mask
        if np.count_nonzero(fit_mask) < max(2, len(fit_mask) / 2):  # too few rows to represent the data
            fit_mask[:] = True
        if self.reduction:
            return replace(prepared, points=self.reduction.transform(points), unreduced_points=points)
        return replace(prepared, points=points)

    def apply_metric_scaling(self, points: Any) -> Any:
        """Weight the features so that Minkowski distance equals Mahalanobis or Gower distance."""
        return points * self._feature_weights if self.metric in ("mahalanobis", "gower") else points

    def draw_imputations(self, incomplete: FloatArray) -> tuple[IntArray, FloatArray, FloatArray]:
        """Impute each encoded row of `incomplete` several times, each time from one near neighbor.

        Returns three arrays with an entry for each draw: the row's index, the weight and the prepared point.
        """
        neighbor_indices, weights = imputation.find_weighted_neighbors(incomplete, self._rounded_neighbors)
        row_indices, ranks = np.nonzero(weights)
        rows = incomplete[row_indices]
        np.copyto(rows, self._complete_neighbors[neighbor_indices[row_indices, ranks]], where=np.isnan(rows))
        draws = self.transform_encoded(rows, has_missing=False)
        return row_indices[draws.usable_mask], weights[row_indices, ranks][draws.usable_mask], draws.points

    def to_original_units(self, points: FloatArray) -> FloatArray:
        """Invert the preprocessing of `points`, such as centroids, back to the last non-invertible step.

        With the cosine metric, the results are directions.
        """
        points = np.array(points, dtype=np.float64)
        if self.landmark_model:
            return points
        if self.reduction:
            points = self.reduction.inverse_transform(points)
        points = points / self._feature_weights
        if self.components is not None:
            points = points @ self.components.axes + self.components.mean
        return (
            points if self.feature_transform else self.encoder.decode(points / self.encoder.feature_weights)
        )

    def to_feature_distance(self, radius: float) -> float:
        """Convert great-circle kilometers (haversine) or 1 - cosine (cosine) to a distance between points."""
        return float(self.distance.from_metric(radius))

    def to_metric_distance(self, distance: float) -> float:
        """The inverse of `to_feature_distance`."""
        return float(self.distance.to_metric(distance))

    def to_serialized(self) -> tuple[dict[str, Any], dict[str, FloatArray]]:
        """Return JSON-compatible settings and float arrays, for saving."""
        return serialize_state(self)

    @staticmethod
    def from_serialized(settings: Mapping[str, Any], arrays: Mapping[str, Any]) -> Preprocessor:
        """The inverse of `to_serialized`. Raises `InputError` for corrupt data."""
        return deserialize_state(Preprocessor, settings, arrays)

    @property
    def _feature_weights(self) -> FloatArray | float:
        if self.metric == "mahalanobis" and self.components is not None:
            return np.asarray(self.components.variances**-0.5)
        if self.metric == "gower":
            # Gower distance is a mean over columns. Two levels differ in two indicators, each of weight 1/2.
            is_one_hot = np.arange(self.encoder.n_features) >= self.encoder.one_hot_start
            return np.where(is_one_hot, 0.5 / ONE_HOT_WEIGHT, 1.0) / len(self.used_columns)
        return 1.0

    @cached_property
    def _rounded_neighbors(self) -> FloatArray:
        """The imputation neighbors at their columns' precision: a mean of ratings would be a new level."""
        assert self.imputation_neighbors is not None
        if self.decimals is None:
            return self.imputation_neighbors
        return self.encoder.round_points(self.imputation_neighbors, self.decimals)

    @cached_property
    def _complete_neighbors(self) -> FloatArray:
        return imputation.impute_within_sample(self._rounded_neighbors)

    def _decode_neighbor_column(self, name: str) -> FloatArray:
        """Return the imputation neighbors' values of the column `name`, in its original unit.

        They approximate the distribution of the fitted rows, which are not stored.
        """
        if self.imputation_neighbors is None or name in self.covariate_columns:
            return np.empty(0)
        return self.encoder.decode(self.imputation_neighbors)[:, self.used_columns.index(name)]

    def _select_matrix_columns(self, data: Any) -> Any:
        """Validate the width of an array or a sparse matrix, and return its feature columns."""
        matrix = to_feature_matrix(data)
        expected_width = self.array_width or len(self.used_columns)
        if np.ndim(data) == 1 and len(matrix) == expected_width:  # a single row
            matrix = matrix.reshape(1, -1)
        if matrix.shape[1] != expected_width:
            if self.array_width:
                detail = "as the fitted array had"
            else:
                detail = f"in this order: {format_list(self.used_columns, 20)}"
            raise InputError(
                f"Expected {format_count(expected_width, 'column')}, {detail}; got {matrix.shape[1]}."
            )
        if self.array_width and self.used_columns != tuple(make_default_names(expected_width)):
            return matrix[:, parse_default_names(self.used_columns)]
        return matrix


def _convert_table_to_array(table: Table) -> Any:
    if table.array is not None:
        return table.array
    return np.column_stack(
        [table.get_float_column(name) for name in table.values.columns if name not in table.index_columns]
    )


def _normalize_prepared_rows(prepared: FeatureMatrix) -> FeatureMatrix:
    """Scale each point to unit length. A zero point has no direction, so its row becomes unusable."""
    points, is_nonzero = _normalize_nonzero_rows(prepared.points)
    usable_mask = prepared.usable_mask
    usable_mask[usable_mask.copy()] = is_nonzero
    incomplete = prepared.incomplete
    if incomplete is not None:
        incomplete = incomplete[is_nonzero[prepared.imputed_mask]]
    return FeatureMatrix(
        points,
        usable_mask,
        prepared.imputed_mask[is_nonzero],
        prepared.fit_mask[is_nonzero],
        incomplete=incomplete,
    )


def _normalize_nonzero_rows(points: Any) -> tuple[Any, BoolArray]:
    """Return the nonzero rows at unit length, and their mask."""
    if is_sparse(points):
        norms = np.sqrt((points * points).sum(axis=1))
        is_nonzero = norms > 0
        return points[is_nonzero].multiply(1 / norms[is_nonzero, None]).tocsr(), is_nonzero
    norms = np.sqrt(np.einsum("ij,ij->i", points, points))
    is_nonzero = norms > 0
    normalized = points.compress(is_nonzero, axis=0)
    normalized /= norms[is_nonzero, None]
    return normalized, is_nonzero
