"""Encoding the input's columns as numeric features, and decoding features to the original units.

The features are ordered in four blocks:

1. One for each numeric or ordinal column: (asinh(value / cofactor) - shift) / scale.
2. Two coordinates on a circle for each periodic column.
3. Three Cartesian coordinates, if there is a location (latitude and longitude).
4. One one-hot indicator for each level of each categorical column.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io.column_names import find_column_name
from covey.io.table import Table
from covey.preprocessing import geographic
from covey.preprocessing.array_validation import (
    FIRST_ARRAY_ROW,
    FIRST_TABLE_ROW,
    find_overflow_index,
    validate_finite,
)
from covey.preprocessing.periodic import PeriodicScale, compute_row_offsets
from covey.preprocessing.scaling import apply_asinh
from covey.preprocessing.sentinels import mask_sentinels
from covey.runtime import BoolArray, FloatArray, map_blocks
from covey.spatial.distances import to_cartesian

ONE_HOT_WEIGHT = 0.5**0.5  # two different levels are then at distance 1, as the values of a binary column are
_LOCATION_FEATURE_COUNT = 3
_MAX_DETECTED_DECIMALS = 2
_DECODING_TOLERANCE = 1e-12  # relative


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """The fitted mapping from columns to features. Missing values and sentinels are encoded as NaN."""

    numeric_columns: tuple[str, ...]
    # These four arrays have shape (n_numeric_columns,).
    asinh_cofactors: FloatArray  # 0 for no transform
    shifts: FloatArray
    scales: FloatArray
    sentinels: FloatArray  # the value that marks missing data in the fitted column, such as -999; else NaN
    # For each ordinal column, the rank of each token.
    ordinal_levels: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    location_columns: tuple[str, ...] = ()  # empty, or the latitude and the longitude
    location_scale: float = 1.0  # kilometers per feature unit
    min_longitude: float = -180.0  # 0 if the input's longitudes run from 0 to 360
    # For each categorical column, its levels.
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Shape (n_numeric_columns, 2), from `NumericColumn.find_sentinel_bounds`.
    # None if the user chose the columns.
    sentinel_bounds: FloatArray | None = None
    periodic_scales: Mapping[str, PeriodicScale] = field(default_factory=dict)
    units_per_degree: float = 1.0  # of the location; 1e7 for degrees that were scaled to integers
    # Factors of the columns whose weight is not 1. `Preprocessor` applies them, after imputation.
    column_weights: Mapping[str, float] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.non_categorical_columns, *self.categories)

    @property
    def non_categorical_columns(self) -> tuple[str, ...]:
        return (*self.numeric_columns, *self.periodic_scales, *self.location_columns)

    @cached_property
    def feature_slices(self) -> dict[str, slice]:
        """Each column's features. The latitude and the longitude share theirs."""
        slices = {name: slice(index, index + 1) for index, name in enumerate(self.numeric_columns)}
        for index, name in enumerate(self.periodic_scales):
            start = len(self.numeric_columns) + 2 * index
            slices[name] = slice(start, start + 2)
        slices |= dict.fromkeys(self.location_columns, slice(self._location_start, self.one_hot_start))
        start = self.one_hot_start
        for name, levels in self.categories.items():
            slices[name] = slice(start, start + len(levels))
            start += len(levels)
        return slices

    @cached_property
    def feature_weights(self) -> FloatArray:
        """`column_weights` for each feature."""
        weights = np.ones(self.n_features)
        for name, weight in self.column_weights.items():
            weights[self.feature_slices[name]] = weight
        return weights

    @property
    def one_hot_names(self) -> tuple[str, ...]:
        return tuple(f"{name}={level}" for name, levels in self.categories.items() for level in levels)

    @property
    def n_features(self) -> int:
        return self.one_hot_start + len(self.one_hot_names)

    @property
    def one_hot_start(self) -> int:
        """The index of the first one-hot feature."""
        return self._location_start + (_LOCATION_FEATURE_COUNT if self.location_columns else 0)

    @property
    def _location_start(self) -> int:
        return len(self.numeric_columns) + 2 * len(self.periodic_scales)

    @cached_property
    def is_identity(self) -> bool:
        """Whether the features equal the input's values."""
        if len(self.columns) > len(self.numeric_columns) or self.asinh_cofactors.any() or self.shifts.any():
            return False
        return bool((self.scales == 1).all() and np.isnan(self.sentinels).all())

    def find_vector_columns(self, table: Table) -> list[str]:
        """Return the table's vector columns whose elements, such as `embedding[0]`, are features."""
        names = {name.removesuffix("[0]") for name in self.numeric_columns if name.endswith("[0]")}
        return [name for name in table.values.columns if name in names and name in table.vector_columns]

    def encode(self, data: Table | FloatArray) -> FloatArray:
        """Encode a table by column name, or an array whose columns are `self.columns` in order."""
        if isinstance(data, Table):
            return self._encode_table(data)
        if self.categories:
            raise InputError(
                f"An array cannot represent the categories of {format_list(self.categories)}. Pass a table."
            )
        if self.is_identity and self.sentinel_bounds is None:
            return data
        return self._assemble_features(list(data.T), [], len(data), FIRST_ARRAY_ROW)

    def encode_sparse(self, matrix: Any) -> Any:
        """Encode a CSR matrix. An encoder for sparse data has no shifts or scales, so zeros stay zero."""
        cofactors = self.asinh_cofactors[matrix.indices]
        is_transformed = cofactors > 0
        transformed = np.arcsinh(matrix.data / np.where(is_transformed, cofactors, 1))
        values = np.where(is_transformed, transformed, matrix.data)
        return type(matrix)((values, matrix.indices, matrix.indptr), shape=matrix.shape)

    def decode(self, points: FloatArray) -> FloatArray:
        """Return the non-categorical columns in their original units, and each level's fraction."""
        if self.is_identity:
            return points
        numeric_count = len(self.numeric_columns)
        numeric_values = points[:, :numeric_count] * self.scales + self.shifts
        is_transformed = self.asinh_cofactors > 0
        if is_transformed.any():
            numeric_values[:, is_transformed] = (
                np.sinh(numeric_values[:, is_transformed]) * self.asinh_cofactors[is_transformed]
            )
        if numeric_count == self.n_features:
            return numeric_values
        blocks = [numeric_values]
        for name, scale in self.periodic_scales.items():
            blocks.append(scale.decode(points[:, self.feature_slices[name]])[:, None])
        if self.location_columns:
            coordinates = points[:, self._location_start : self.one_hot_start]
            blocks.append(
                geographic.to_latitude_longitude(coordinates, self.min_longitude) * self.units_per_degree
            )
        blocks.append(points[:, self.one_hot_start :] / ONE_HOT_WEIGHT)
        return np.hstack(blocks)

    def get_column_names(self, is_selected: BoolArray) -> list[str]:
        """Return the input columns from which the features in the mask `is_selected` derive."""
        return [name for name, features in self.feature_slices.items() if is_selected[features].any()]

    def has_sentinels(self, table: Table, name: str) -> bool:
        """Return whether `encode` reads a number in the column `name` as a missing value."""
        if name not in self.numeric_columns or not table.get_column(name).dtype.is_numeric():
            return False
        index = self.numeric_columns.index(name)
        values = table.get_float_column(name)
        is_sentinel = values == self.sentinels[index]
        if self.sentinel_bounds is not None:
            masked_values = mask_sentinels(values, *self.sentinel_bounds[index])
            is_sentinel |= np.isnan(masked_values) & ~np.isnan(values)
        return bool(is_sentinel.any())

    def count_decimals(self, points: FloatArray) -> FloatArray:
        """Return each numeric column's number of decimals, or NaN if it exceeds `_MAX_DETECTED_DECIMALS`."""
        values = self.decode(points)[:, : len(self.numeric_columns)]
        tolerances = _DECODING_TOLERANCE * np.nanmax(np.abs(values), axis=0)
        decimals = np.full(len(self.numeric_columns), np.nan)
        for count in reversed(range(_MAX_DETECTED_DECIMALS + 1)):
            rounding_errors = np.nanmax(np.abs(values - values.round(count)), axis=0)
            decimals[rounding_errors <= tolerances] = count
        return decimals

    def round_points(self, points: FloatArray, decimals: FloatArray) -> FloatArray:
        """Round numeric features to `decimals` in their original units, and one-hot indicators to 0 or 1."""
        rounded = points.copy()
        values = self.decode(points)
        for index in np.flatnonzero(~np.isnan(decimals)):
            column = apply_asinh(values[:, index].round(int(decimals[index])), self.asinh_cofactors[index])
            rounded[:, index] = (column - self.shifts[index]) / self.scales[index]
        indicators = rounded[:, self.one_hot_start :]
        indicators[:] = np.floor(indicators / ONE_HOT_WEIGHT + 0.5 + _DECODING_TOLERANCE) * ONE_HOT_WEIGHT
        return rounded

    def _encode_table(self, table: Table) -> FloatArray:
        from covey.preprocessing import categorical

        vector_names = self.find_vector_columns(table)
        if (
            vector_names
            and self.is_identity
            and list(self.numeric_columns) == table.get_element_names(vector_names[0])
        ):
            return self._encode_vector_column(table, vector_names[0])
        self._validate_vector_lengths(table, vector_names)
        table = table.expand_vectors(vector_names)
        self._validate_columns_present(table)
        columns = [
            categorical.encode_ordinal(table.get_column(name), self.ordinal_levels[name])
            if name in self.ordinal_levels
            else table.get_float_column(name)
            for name in self.non_categorical_columns
        ]
        one_hot_blocks = [
            categorical.encode_one_hot(categorical.get_category_cells(table, name, levels), levels)
            for name, levels in self.categories.items()
        ]
        return self._assemble_features(columns, one_hot_blocks, len(table), FIRST_TABLE_ROW)

    def _encode_vector_column(self, table: Table, name: str) -> FloatArray:
        """The fast path for features that are exactly the elements of one vector column."""
        points = np.ascontiguousarray(table.vector_columns[name].to_numpy(), dtype=np.float64)
        flat_index = find_overflow_index(points.reshape(-1))
        if flat_index is not None:
            column = flat_index % self.n_features
            validate_finite(self.numeric_columns[column], points[:, column], FIRST_TABLE_ROW)
        return points

    def _validate_vector_lengths(self, table: Table, vector_names: list[str]) -> None:
        for name in vector_names:
            fitted_length = sum(element.startswith(f"{name}[") for element in self.numeric_columns)
            length = len(table.get_element_names(name))
            if length != fitted_length:
                raise InputError(
                    f"The vectors in {name!r} have length {length}; expected {fitted_length}. "
                    "Compute them with the model that produced the fitted vectors."
                )

    def _validate_columns_present(self, table: Table) -> None:
        table_names = set(table.values.columns)
        absent_names = [name for name in self.columns if find_column_name(name, table_names) is None]
        if absent_names:
            raise InputError(
                f"{table.name} is missing {format_list(map(repr, absent_names))}, used in the fit. "
                f"Its columns are {format_list(table.values.columns, 20)}."
            )

    def _assemble_features(
        self, columns: list[FloatArray], one_hot_blocks: list[FloatArray], n_rows: int, first_row_number: int
    ) -> FloatArray:
        """Validate and scale `columns`, and return them with `one_hot_blocks` as (n_rows, n_features).

        `columns` contains the values of `non_categorical_columns`.
        """
        for name, values in zip(self.columns, columns, strict=False):
            validate_finite(name, values, first_row_number)
        numeric_count = len(self.numeric_columns)
        numeric_values = columns[:numeric_count]
        if self.sentinel_bounds is not None:
            numeric_values = list(map(mask_sentinels, numeric_values, *self.sentinel_bounds.T, strict=True))
        degrees = []
        if self.location_columns:
            degrees = geographic.mask_and_validate_degrees(
                self.location_columns, columns[-2:], self.units_per_degree, first_row_number
            )
        has_sentinel = ~np.isnan(self.sentinels)
        points = np.empty((n_rows, self.n_features))

        def encode_rows(start: int, stop: int) -> None:
            scaled = np.empty((numeric_count, stop - start))
            for index in range(numeric_count):
                values = numeric_values[index][start:stop]
                np.subtract(
                    apply_asinh(values, self.asinh_cofactors[index]), self.shifts[index], out=scaled[index]
                )
                if has_sentinel[index]:
                    scaled[index, values == self.sentinels[index]] = np.nan
            scaled /= self.scales[:, None]
            blocks = [scaled.T]
            for index, scale in enumerate(self.periodic_scales.values(), numeric_count):
                offsets = compute_row_offsets(scaled, index) if scale.step else 0.0
                blocks.append(scale.encode(columns[index][start:stop], offsets))
            if degrees:
                latitudes, longitudes = degrees
                blocks.append(
                    to_cartesian(latitudes[start:stop], longitudes[start:stop]) / self.location_scale
                )
            blocks += [indicators[start:stop] * ONE_HOT_WEIGHT for indicators in one_hot_blocks]
            np.concatenate(blocks, axis=1, out=points[start:stop])

        map_blocks(encode_rows, n_rows, max(3000, 150_000 // self.n_features))
        return points


def make_unscaled_encoder(names: Sequence[str], asinh_cofactor: float = 0.0) -> FeatureEncoder:
    """Return an encoder of numeric columns that neither shifts nor scales them."""
    count = len(names)
    return FeatureEncoder(
        tuple(names),
        asinh_cofactors=np.full(count, float(asinh_cofactor)),
        shifts=np.zeros(count),
        scales=np.ones(count),
        sentinels=np.full(count, np.nan),
    )
