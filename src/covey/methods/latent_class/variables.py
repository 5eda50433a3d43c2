"""Recovering the categorical and numeric variables from a matrix of features.

A feature with two values is binary. Adjacent binary features, of which nearly every row has exactly one at
its higher value, are the one-hot encoding of one variable. Any other feature that varies is numeric.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.spatial.distances import as_kernel_array

_MIN_ONE_HOT_COVERAGE = 0.9  # the other rows have a level that was not encoded
_MAX_ONE_HOT_OVERLAP = 0.02  # imputation can give a row two levels


class Observations(NamedTuple):
    """Rows in the layout of the kernels."""

    values: FloatArray  # (n_numeric, n_rows); NaN if missing
    levels: IntArray  # (n_categorical, n_rows): indices into all the variables' levels; n_levels if missing


class VariableLayout(NamedTuple):
    """Where the variables are among the features. The levels of each variable are adjacent."""

    numeric_features: IntArray  # (n_numeric,)
    level_variables: IntArray  # (n_levels,): each level's categorical variable
    level_features: IntArray  # (n_levels,): the feature that indicates it
    level_values: FloatArray  # (n_levels, 2): that feature's value without the level, and with it

    @classmethod
    def from_points(cls, points: FloatArray) -> Self:
        """`points` has NaN for missing values."""
        columns = np.ascontiguousarray(points.T)
        lows, highs = np.fmin.reduce(columns, axis=1), np.fmax.reduce(columns, axis=1)
        is_high, is_missing = columns == highs[:, None], np.isnan(columns)
        is_varying = lows < highs
        is_binary = is_varying & (is_high | is_missing | (columns == lows[:, None])).all(axis=1)
        binary_features = np.flatnonzero(is_binary)
        is_high, is_missing = is_high[binary_features], is_missing[binary_features]
        level_variables, level_features, level_values = [], [], []
        start = variable = 0
        while start < len(binary_features):
            width = _count_one_hot_features(is_high[start:], is_missing[start])
            for feature in binary_features[start : start + width]:
                values = [(lows[feature], highs[feature])]
                if width == 1:
                    values.append((highs[feature], lows[feature]))
                level_values += values
                level_features += [feature] * len(values)
                level_variables += [variable] * len(values)
            start, variable = start + width, variable + 1
        return cls(
            np.flatnonzero(is_varying & ~is_binary),
            np.array(level_variables, dtype=np.int64),
            np.array(level_features, dtype=np.int64),
            np.array(level_values, dtype=np.float64).reshape(-1, 2),
        )

    @property
    def categorical_count(self) -> int:
        return int(self.level_variables.max(initial=-1)) + 1

    def encode_points(self, points: FloatArray) -> Observations:
        values = np.empty((len(self.numeric_features), len(points)))
        levels = np.full((self.categorical_count, len(points)), len(self.level_features))
        arrays: list[Any] = [*map(np.array, self)]  # a loaded array is read-only, which would recompile
        features, variables, level_features, level_values = arrays
        _fill_observations(
            as_kernel_array(points), features, variables, level_features, level_values, values, levels
        )
        return Observations(values, levels)


def _count_one_hot_features(is_high: BoolArray, is_missing: BoolArray) -> int:
    """How many of the leading binary features, (n_features, n_rows), encode one variable together."""
    is_covered = is_high[0].copy()
    width = 1
    for is_level in is_high[1:]:
        if np.count_nonzero(is_covered & is_level) > _MAX_ONE_HOT_OVERLAP * np.count_nonzero(is_level):
            break
        is_covered |= is_level
        width += 1
    coverage = np.count_nonzero(is_covered) / np.count_nonzero(~is_missing)
    return width if coverage >= _MIN_ONE_HOT_COVERAGE else 1


@kernel
def _fill_observations(
    points: FloatArray,
    numeric_features: IntArray,
    level_variables: IntArray,
    level_features: IntArray,
    level_values: FloatArray,
    values: FloatArray,
    levels: IntArray,
) -> None:
    for i in range(len(points)):
        point = points[i]
        for variable in range(len(numeric_features)):
            values[variable, i] = point[numeric_features[variable]]
        for level in range(len(level_features)):
            value, variable = point[level_features[level]], level_variables[level]
            has_level = abs(value - level_values[level, 1]) <= abs(value - level_values[level, 0])
            levels[variable, i] = level if has_level else levels[variable, i]
