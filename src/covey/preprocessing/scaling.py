"""Choosing each numeric column's scaling: (asinh(value / cofactor) - shift) / scale.

With `scale="auto"`, long-tailed columns are log-transformed and every column is standardized to a z-score,
using statistics that ignore outliers. Columns that share a unit, such as x and y, get one common scale, which
preserves their geometry.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Option
from covey.formatting import format_list
from covey.preprocessing import name_heuristics
from covey.preprocessing.numeric_column import MAX_DISCRETE_VALUES, NumericColumn
from covey.preprocessing.outliers import compute_outlier_fences, mask_outlier_rows
from covey.runtime import FloatArray

SCALES = ("auto", "none", "standard", "robust", "minmax", "log")
MAX_UNREDUCED_COLUMNS = 100  # a wider table is reduced by PCA

# The largest ratio between the spreads of columns that share a unit.
_MAX_SEQUENCE_SPREAD_RATIO = 5  # for names such as x1, x2, ...
_MAX_AXIS_SPREAD_RATIO = 20  # for names such as x and y
_MAX_RATING_RANGE_RATIO = 2
_MIN_INTEGER_COFACTOR = 4.0
# For signed values, in standard deviations of the noise around zero.
_SIGNED_COFACTOR = 1.5  # below 1, asinh would split Gaussian noise into two modes
_SIGNED_TAIL_START = 5
_MIN_SIGNED_TAIL_END = 15
_NORMAL_MEDIAN_MAGNITUDE = 0.6745
_MIN_TAIL_QUANTILES = 8  # of `_TAIL_PROBABILITIES`
_TAIL_PROBABILITIES = np.linspace(0.005, 0.995, 400)
_DESCRIPTION_BY_SCALE = {
    "standard": "Standardized",
    "log": "Log-transformed and standardized",
    "robust": "Rescaled",
    "minmax": "Rescaled",
}


@dataclass
class ScalingParameters:
    """Each array has shape (n_columns,)."""

    asinh_cofactors: FloatArray  # 0 for no transform
    shifts: FloatArray
    scales: FloatArray
    notes: list[Diagnostic]

    @classmethod
    def make_identity(cls, n_columns: int) -> ScalingParameters:
        return cls(np.zeros(n_columns), np.zeros(n_columns), np.ones(n_columns), [])

    def add_note(self, code: str, text: str) -> None:
        """Record an automatic choice, which the `scale` option overrides."""
        self.notes.append(Diagnostic(code, t"{text}{Hint('scale')}."))


def apply_asinh(values: FloatArray, cofactor: float) -> FloatArray:
    """A log transform that accepts zero and negative values: it is linear within about ±`cofactor`."""
    return np.arcsinh(values / cofactor) if cofactor else values


def fit_scaling(columns: Sequence[NumericColumn], scale: str, has_other_features: bool) -> ScalingParameters:
    """Fit the scaling `scale`, one of `SCALES`.

    `has_other_features` says that there are location or one-hot features too. Even columns that share a unit
    must then be standardized, to be comparable with those.
    """
    if scale == "none" or not columns:
        return ScalingParameters.make_identity(len(columns))
    if scale == "auto":
        return _fit_automatic_scaling(mask_outlier_rows(columns), has_other_features)
    return _fit_requested_scaling(columns, scale)


def _fit_requested_scaling(columns: Sequence[NumericColumn], scale: str) -> ScalingParameters:
    scaling = ScalingParameters.make_identity(len(columns))
    for index, column in enumerate(columns):
        if scale == "log":
            scaling.asinh_cofactors[index] = _choose_asinh_cofactor(column)
        sorted_values = apply_asinh(column.sorted_values, scaling.asinh_cofactors[index])
        if scale == "robust":
            shift = column.get_quantile(0.5)
            interquartile_range = column.get_quantile(0.75) - column.get_quantile(0.25)
            spread = interquartile_range or _compute_std(sorted_values)
        elif scale == "minmax":
            shift = column.minimum
            spread = column.maximum - column.minimum
        else:
            shift = float(sorted_values.mean())
            spread = _compute_std(sorted_values)
        scaling.shifts[index] = shift
        scaling.scales[index] = spread or 1.0
    names = format_list(column.name for column in columns)
    message = t"{_DESCRIPTION_BY_SCALE[scale]} {names} ({Option('scale', scale)})."
    scaling.notes.append(Diagnostic("scaled_as_requested", message))
    return scaling


def _fit_automatic_scaling(columns: Sequence[NumericColumn], has_other_features: bool) -> ScalingParameters:
    def format_names(indices: Sequence[int]) -> str:
        return format_list(columns[index].name for index in indices)

    scaling = ScalingParameters.make_identity(len(columns))
    spreads = np.array([_compute_robust_spread(column.sorted_values) for column in columns])
    unit_groups = _find_shared_unit_groups(columns, spreads)
    grouped_indices = {index for group in unit_groups for index in group}
    ungrouped_indices = [index for index in range(len(columns)) if index not in grouped_indices]

    for index in ungrouped_indices:
        column = columns[index]
        if _has_long_tail(column):
            scaling.asinh_cofactors[index] = (
                max(_SIGNED_COFACTOR * _estimate_noise_std(column), get_min_cofactor(column))
                if is_signed(column)
                else _choose_asinh_cofactor(column)
            )
    transformed_indices = np.flatnonzero(scaling.asinh_cofactors).tolist()
    if positive_indices := [index for index in transformed_indices if not is_signed(columns[index])]:
        scaling.add_note(
            "log_transformed", f"Log-transformed {format_names(positive_indices)} to reduce right skew"
        )
    if signed_indices := [index for index in transformed_indices if is_signed(columns[index])]:
        scaling.add_note(
            "asinh_transformed", f"Used an asinh scale for the long tails of {format_names(signed_indices)}"
        )

    # If all features have one unit, standardizing would change no relative distance.
    is_one_group = bool(unit_groups) and len(unit_groups[0]) == len(columns)
    if not has_other_features and (len(columns) == 1 or is_one_group):
        if is_one_group:
            names = format_list(column.name for column in columns)
            scaling.add_note("left_unscaled", f"Left {names} unscaled, since they seem to share a unit")
        return scaling

    for index, column in enumerate(columns):
        cofactor = scaling.asinh_cofactors[index]
        sorted_values = apply_asinh(column.sorted_values, cofactor)
        spread = _compute_robust_spread(sorted_values) if cofactor else spreads[index]
        scaling.shifts[index] = _select_inliers(sorted_values).mean()
        scaling.scales[index] = spread or 1.0
    for group in unit_groups:
        scaling.scales[group] = _compute_root_mean_square(scaling.scales[group])
        scaling.add_note(
            "shared_scale", f"Used a common scale for {format_names(group)}, since they seem to share a unit"
        )
    if ungrouped_indices:
        scaling.add_note("standardized", f"Standardized {format_names(ungrouped_indices)} to z-scores")
    return scaling


def _find_shared_unit_groups(columns: Sequence[NumericColumn], spreads: FloatArray) -> list[list[int]]:
    """Return groups of column indices whose names and `spreads` suggest a common unit."""
    if len(columns) < 2:
        return []
    if _is_single_unit_table(columns, spreads):
        return [list(range(len(columns)))]
    names = [column.name for column in columns]
    axis_groups = [[names.index(name) for name in group] for group in name_heuristics.find_axis_groups(names)]
    # Only the two widest axes are compared, because the third may be a nearly constant height.
    groups = [
        group
        for group in axis_groups
        if _has_similar_spreads(np.sort(spreads[group])[-2:], _MAX_AXIS_SPREAD_RATIO)
    ]
    grouped_indices = {index for group in groups for index in group}
    rating_indices = [
        index
        for index, column in enumerate(columns)
        if index not in grouped_indices and _is_rating_column(column)
    ]
    rating_ranges = np.array([columns[index].maximum - columns[index].minimum for index in rating_indices])
    if len(rating_indices) > 1 and _has_similar_spreads(rating_ranges, _MAX_RATING_RANGE_RATIO):
        groups.append(rating_indices)
    return groups


def _is_single_unit_table(columns: Sequence[NumericColumn], spreads: FloatArray) -> bool:
    """Return whether the columns are one embedding, all binary, or a series of measurements in one unit."""
    names = [column.name for column in columns]
    if name_heuristics.is_embedding_sequence(names):
        return True
    if all(column.n_distinct <= 2 and column.maximum - column.minimum <= 1 for column in columns):
        return True
    is_series = name_heuristics.is_numbered_sequence(names) or len(columns) > MAX_UNREDUCED_COLUMNS
    if not is_series or not _has_similar_spreads(spreads, _MAX_SEQUENCE_SPREAD_RATIO):
        return False
    if len(columns) <= 3:
        return True
    # Long-tailed columns benefit more from a log transform than from keeping their geometry.
    sampled_columns = columns[:: len(columns) // 50 + 1]
    return sum(map(_has_long_tail, sampled_columns)) <= len(sampled_columns) / 2


def _is_rating_column(column: NumericColumn) -> bool:
    return column.is_discrete and column.n_distinct > 2 and column.is_within(-5, 10)


def _has_similar_spreads(spreads: FloatArray, max_ratio: float) -> bool:
    sorted_spreads = np.sort(spreads)
    if len(sorted_spreads) > 30:  # a few of so many columns may be nearly constant, so use the median
        return bool(sorted_spreads[-1] <= 2 * max_ratio * sorted_spreads[len(sorted_spreads) // 2])
    return bool(sorted_spreads[-1] <= max_ratio * sorted_spreads[0])


def is_signed(column: NumericColumn) -> bool:
    """Return whether the negative values are more than a few errors."""
    return column.get_quantile(0.01) < 0


def _estimate_noise_std(column: NumericColumn) -> float:
    """Return the scale of a signed column around zero, from the side with the smaller magnitudes."""
    values = column.sorted_values
    sides = values[: np.searchsorted(values, 0)], values[np.searchsorted(values, 0, side="right") :]
    return float(min(abs(side[len(side) // 2]) for side in sides if len(side))) / _NORMAL_MEDIAN_MAGNITUDE


def _has_signed_long_tail(column: NumericColumn) -> bool:
    """Return whether the magnitudes far beyond the noise around zero are right-skewed and diffuse.

    Separate clusters with the same spread as the one at zero are not diffuse, and keep a linear scale.
    """
    noise_std = _estimate_noise_std(column)
    magnitudes = np.sort(np.abs(column.get_quantiles(_TAIL_PROBABILITIES)))
    tail = magnitudes[magnitudes > _SIGNED_TAIL_START * noise_std]
    if len(tail) < _MIN_TAIL_QUANTILES or tail[-1] < _MIN_SIGNED_TAIL_END * noise_std:
        return False
    # The narrowest interval that holds a quarter of the tail's upper half.
    upper_half = tail[len(tail) // 2 :]
    window = max(2, len(upper_half) // 4)
    is_diffuse = (upper_half[window:] - upper_half[:-window]).min() > 1.5 * noise_std
    return bool(is_diffuse and _compute_skewness(tail) > 0.3)


def _has_long_tail(column: NumericColumn) -> bool:
    """Return whether a column is right-skewed, and a log transform removes much of the skew.

    The tests use quantiles, so that a few outliers do not count as a tail.
    """
    if column.n_distinct <= MAX_DISCRETE_VALUES:
        return False
    if is_signed(column):
        return _has_signed_long_tail(column)
    low, median, high = (column.get_quantile(probability) for probability in (0.02, 0.5, 0.98))
    if high - median <= 2 * (median - low) or high < 4 * low:
        return False
    value_count = len(column.sorted_values)
    quantiles = column.sorted_values[np.linspace(0.005 * value_count, 0.995 * value_count, 400).astype(int)]
    skewness = _compute_skewness(quantiles)
    if not skewness > 1:
        return False
    return abs(_compute_skewness(apply_asinh(quantiles, _choose_asinh_cofactor(column)))) < 0.6 * skewness


def _choose_asinh_cofactor(column: NumericColumn) -> float:
    """Return a low quantile of the positive values, or 0 if there are none."""
    zero_tolerance = max(0.0, 1e-12 * column.get_quantile(0.98))  # rounding errors of values that should be 0
    positive_values = column.sorted_values[
        np.searchsorted(column.sorted_values, zero_tolerance, side="right") :
    ]
    if not len(positive_values):
        return 0.0
    denominator, factor = choose_cofactor_rule(len(positive_values) / len(column.sorted_values))
    cofactor = float(positive_values[len(positive_values) // denominator] * factor)
    return max(cofactor, get_min_cofactor(column))


def choose_cofactor_rule(positive_fraction: float) -> tuple[int, float]:
    """Return (k, factor): the cofactor is `factor` times the 1/k quantile of the positive values.

    A column with zeros gets a larger cofactor, or the transform would separate them from the other values.
    """
    return (10, 1.0) if positive_fraction < 0.99 else (100, 0.5)


def get_min_cofactor(column: NumericColumn) -> float:
    """Return the lower bound on the column's asinh cofactor, which is positive only for integers.

    Small counts must stay in the linear range, or 1, 2 and 3 would each become a cluster.
    """
    return _MIN_INTEGER_COFACTOR if column.is_integer else 0.0


def _compute_skewness(sorted_values: FloatArray) -> float:
    z_scores = (sorted_values - sorted_values.mean()) / (_compute_std(sorted_values) or 1.0)
    return float(np.mean(z_scores * z_scores * z_scores))


def _compute_robust_spread(sorted_values: FloatArray) -> float:
    """Return the range of a binary column, or else a robust standard deviation.

    Outliers do not inflate it, and a dominant value does not deflate it.
    """
    minimum, maximum = sorted_values[0], sorted_values[-1]
    if minimum == maximum:
        return 0.0
    is_binary = np.searchsorted(sorted_values, minimum, side="right") == np.searchsorted(
        sorted_values, maximum
    )
    if is_binary:
        return float(maximum - minimum)  # the two scaled values then differ by 1
    median = sorted_values[len(sorted_values) // 2]
    median_start = np.searchsorted(sorted_values, median)
    median_stop = np.searchsorted(sorted_values, median, side="right")
    if median_stop - median_start <= len(sorted_values) / 2:
        return _compute_std(_select_inliers(sorted_values))
    # Most rows have one value, as in a zero-inflated column. The fences come from the remaining values.
    minority = _select_inliers(np.concatenate([sorted_values[:median_start], sorted_values[median_stop:]]))
    is_inlier = (sorted_values == median) | ((sorted_values >= minority[0]) & (sorted_values <= minority[-1]))
    return max(_compute_std(sorted_values[is_inlier]), _compute_root_mean_square(minority - median) / 2)


def _select_inliers(sorted_values: FloatArray) -> FloatArray:
    """Return the values within the outlier fences, or all of them if the fences coincide."""
    start, stop = np.searchsorted(sorted_values, compute_outlier_fences(sorted_values))
    return sorted_values[start:stop] if start < stop else sorted_values


def _compute_std(sorted_values: FloatArray) -> float:
    """Return the population standard deviation, which is exactly 0 for equal values."""
    if not len(sorted_values) or sorted_values[0] == sorted_values[-1]:
        return 0.0
    return _compute_root_mean_square(sorted_values - sorted_values.mean())


def _compute_root_mean_square(values: FloatArray) -> float:
    max_magnitude = max(-values.min(), values.max()) or 1.0
    normalized = values / max_magnitude  # the squares of the values themselves could overflow
    return float(max_magnitude * np.sqrt(np.square(normalized, out=normalized).mean()))
