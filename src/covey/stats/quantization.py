"""Detection and removal of quantization, so that the levels of a rounded column do not become clusters.

Every step, bin and variance comes from `ColumnLevels`, and all noise from `add_jitter`.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from covey.runtime import BoolArray, FloatArray
from covey.spatial.distances import PairwiseDistances
from covey.spatial.knn import find_exact_neighbors
from covey.stats.column_levels import MIN_ROUNDED_LEVELS, ColumnLevels
from covey.stats.effective_weights import resample_systematic
from covey.stats.histogram_dip import find_significant_dips
from covey.stats.sample import Sample

MIN_GAUSSIAN_LEVELS = 4  # a Gaussian likelihood treats fewer levels as exact values, not as rounded ones

_MAX_STEP_ROWS = 2000  # sampled to estimate quantization steps
_MAX_INDEPENDENCE_ROWS = 400  # sampled to test whether a column is informative
_MAX_COARSE_COLUMNS = 20  # with more, neighbors differ in some of them anyway
_MIXING_THRESHOLD = 0.6  # how often neighbors differ in an uninformative column, relative to chance
_MAX_DIP_RATIO, _MIN_DIP_Z_SCORE = 0.2, 3.0  # of a dip that shows clusters in one column
_NEIGHBOR_COUNT = 10
_MAX_ROUNDING_VARIANCE = 0.01  # as a fraction of the first principal axis's variance
_ROUNDING_MARGIN = 3  # an axis is kept if its variance exceeds that of rounding by this factor
_MAX_ROUNDING_ROWS, _MAX_ROUNDING_CELLS = 10_000, 300_000
_CATEGORY_RANGE_FRACTION = 0.06  # the width of a widened category, relative to its column's range
_CATEGORY_GAP_FRACTION = 1 / 3  # its maximum, relative to the gap to the nearest other category


def _compute_column_levels(points: FloatArray, max_rows: int | None = None) -> Iterator[ColumnLevels]:
    stride = 1 if max_rows is None else len(points) // max_rows + 1
    return map(ColumnLevels.from_column, points[::stride].T)


def add_jitter(
    values: FloatArray, widths: FloatArray, rng: np.random.Generator | None = None, n_terms: int = 1
) -> FloatArray:
    """Add the sum of `n_terms` uniform errors of `widths`. Without `rng`, the seed is fixed."""
    errors = (rng or np.random.default_rng(0)).uniform(-0.5, 0.5, (n_terms, *values.shape))
    return np.asarray(values + widths * errors.sum(axis=0))


def has_quantized_column(points: FloatArray) -> bool:
    return any(levels.is_quantized for levels in _compute_column_levels(points, _MAX_STEP_ROWS))


def estimate_quantization_radius(sample: Sample) -> float:
    """The largest distance between adjacent rows that rounding explains, or 0 without rounding."""
    steps, n_levels = _estimate_steps_and_levels(sample)
    steps[n_levels <= MIN_ROUNDED_LEVELS] = 0  # a fifth of a column's range would hide real gaps
    max_step = float(steps.max())
    diagonal = max_step * float(np.linalg.norm(steps / max_step, sample.distance.p)) if max_step else 0.0
    return 1.001 * max(diagonal, _estimate_point_mass_spacing(sample))


def jitter_coarse_columns(sample: Sample, squeeze: float = 1) -> Sample:
    """Jitter the columns with too few levels for `estimate_quantization_radius`.

    Uninformative columns are then multiplied by `squeeze`. Returns `sample` itself if nothing changes.
    """
    steps, n_levels = _estimate_steps_and_levels(sample)
    uninformative_steps = _estimate_uninformative_steps(sample)
    steps[n_levels > MIN_ROUNDED_LEVELS] = 0
    return _jitter_columns(
        sample,
        np.maximum(steps, uninformative_steps),
        np.where((uninformative_steps > 0) & (steps == 0), squeeze, 1),
    )


def jitter_uninformative_columns(sample: Sample) -> Sample:
    """Like `jitter_coarse_columns`, for a method that dequantizes rounded columns itself."""
    return _jitter_columns(sample, _estimate_uninformative_steps(sample), 1)


def _jitter_columns(sample: Sample, steps: FloatArray, factors: FloatArray | float) -> Sample:
    """Jitter the columns whose step exceeds the median kNN radius, and multiply by `factors`."""
    if not steps.any() or sample.has_isolated_point_masses:
        return sample
    rows, k = sample.points[:: len(sample.weights) // 200 + 1], min(_NEIGHBOR_COUNT, len(sample.weights))
    radii = find_exact_neighbors(sample.points, rows, k, sample.distance).distances[:, -1]
    steps[steps <= 1.001 * np.median(radii)] = 0
    return replace(sample, points=add_jitter(sample.points, steps) * factors) if steps.any() else sample


def _estimate_uninformative_steps(sample: Sample) -> FloatArray:
    """The step of each column with 2 to 4 levels that is independent of the other columns, else 0.

    Levels are preserved if they are far apart relative to the other columns, or may be the only structure.
    """
    rows = sample.points[:: len(sample.weights) // _MAX_INDEPENDENCE_ROWS + 1]
    steps = np.zeros(sample.points.shape[1])
    if sample.distance.is_precomputed:
        return steps
    column_levels = list(_compute_column_levels(rows))
    n_levels = np.array([len(levels) for levels in column_levels])
    coarse = np.flatnonzero((n_levels > 1) & (n_levels < MIN_ROUNDED_LEVELS))
    fine = rows[:, n_levels > MIN_ROUNDED_LEVELS]
    if not (0 < len(coarse) <= _MAX_COARSE_COLUMNS and fine.size):
        return steps
    spread = fine.std(axis=0).max()
    if any(map(_has_histogram_dip, fine.T)):
        min_step = 0.0
    elif fine.shape[1] > 1:
        min_step = spread / 2
    else:
        min_step = np.inf
    squared_distances = np.square(PairwiseDistances(rows)(slice(None))) + np.diag(np.full(len(rows), np.inf))
    for index in coarse:
        column, step = rows[:, index], column_levels[index].gaps.max()
        offsets = column[:, None] - column
        nearest = (squared_distances - np.square(offsets)).argmin(axis=1)  # in the other columns
        if min_step <= step <= 2 * spread and np.mean(
            column[nearest] != column
        ) > _MIXING_THRESHOLD * np.mean(offsets != 0):
            steps[index] = step
    return steps


def _has_histogram_dip(values: FloatArray) -> bool:
    low, high = np.quantile(values, [0.02, 0.98])
    counts = np.histogram(values, np.linspace(low, high, 13))[0].astype(np.float64)
    return bool(find_significant_dips(counts, counts, _MAX_DIP_RATIO, _MIN_DIP_Z_SCORE).any())


def estimate_column_steps(sample: Sample) -> FloatArray:
    """For each column, the step at which its values repeat, or 0."""
    return _estimate_steps_and_levels(sample)[0]


def _estimate_steps_and_levels(sample: Sample) -> tuple[FloatArray, FloatArray]:
    steps, n_levels = np.zeros((2, sample.points.shape[1]))
    if not sample.distance.is_precomputed:
        for index, levels in enumerate(_compute_column_levels(sample.points, _MAX_STEP_ROWS)):
            steps[index] = levels.step if levels.is_regular_grid else 0.0
            n_levels[index] = len(levels)
    return steps, n_levels


def _estimate_point_mass_spacing(sample: Sample) -> float:
    """If most rows are duplicated, their median distance to the second nearest point, else 0."""
    # Each point counts once, so that one large point mass is not mistaken for a grid.
    rows = np.unique(resample_systematic(sample.weights, _MAX_STEP_ROWS // 4))
    if len(sample.weights) < 3 or np.median(sample.weights[rows]) < max(2, 1.5 * sample.weights.min()):
        return 0.0
    return float(
        np.median(
            find_exact_neighbors(sample.points, sample.points[rows], 3, sample.distance).distances[:, 2]
        )
    )


def compute_bin_widths(points: FloatArray, widen_categories: bool = False) -> FloatArray:
    """For each value, the width of the interval that was rounded to it.

    A category has width 0. With `widen_categories`, if another column is continuous, it has a small width
    that preserves the gaps between categories.
    """
    widths, n_levels = np.zeros(points.shape), np.zeros(points.shape[1])
    for index, levels in enumerate(_compute_column_levels(points)):
        widths[:, index] = levels.bin_widths[levels.find_indices(points[:, index])]
        n_levels[index] = len(levels)
    # A column with few levels is categorical, unless it is one of many, as in a questionnaire.
    coarse = (n_levels > 1) & (n_levels < MIN_ROUNDED_LEVELS)
    is_mixed = coarse.sum() < 3 and (n_levels >= MIN_ROUNDED_LEVELS).any()
    if is_mixed and widen_categories:
        for index in np.flatnonzero(coarse).tolist():
            widths[:, index] = _compute_category_widths(points[:, index])
    elif is_mixed or len(points) <= 8:
        widths[:, coarse] = 0
    return widths


def _compute_category_widths(column: FloatArray) -> FloatArray:
    levels = ColumnLevels.from_column(column)
    nearest_gaps = np.minimum(np.append(levels.gaps, np.inf), np.append(np.inf, levels.gaps))
    widths = np.minimum(
        _CATEGORY_GAP_FRACTION * nearest_gaps, _CATEGORY_RANGE_FRACTION * np.ptp(levels.values)
    )
    return np.asarray(widths[levels.find_indices(column)])


def find_rounding_axes(axes: FloatArray, variances: FloatArray, points: FloatArray) -> BoolArray:
    """Mask the minor principal `axes` whose variance is explained by the column resolution of `points`.

    A total or another derived column adds such an axis, and whitening it would turn error into clusters.
    """
    is_minor = variances < _MAX_ROUNDING_VARIANCE * variances[:1]
    if not is_minor.any():
        return is_minor
    max_rows = np.clip(_MAX_ROUNDING_CELLS // points.shape[1], 500, _MAX_ROUNDING_ROWS)
    rows = points[:: 1 + len(points) // max_rows]
    column_variances = estimate_quantization_variances(rows, include_categorical=False)
    exceeds_rounding = variances > _ROUNDING_MARGIN * (np.square(axes) @ column_variances)
    return np.asarray(is_minor & ~exceeds_rounding)


def jitter_ties(values: FloatArray) -> FloatArray:
    """Sort the values, and jitter ties within their bin. Categorical levels stay well separated."""
    levels = ColumnLevels.from_column(values)
    widths = np.where(levels.counts > 1, levels.bin_widths * (0.1 if levels.is_categorical else 1.0), 0.0)
    return add_jitter(np.repeat(levels.values, levels.counts), np.repeat(widths, levels.counts))


def find_category_steps(points: FloatArray) -> FloatArray:
    """The step of each categorical column, and 0 for other columns."""
    steps = np.zeros(points.shape[1])
    # About 50 rows rule out most continuous columns cheaply.
    for index, sampled_levels in enumerate(_compute_column_levels(points, 50)):
        if sampled_levels.is_categorical:
            levels = ColumnLevels.from_column(points[:, index])
            steps[index] = levels.step if levels.is_categorical else 0.0
    return steps


def estimate_quantization_variances(points: FloatArray, include_categorical: bool = True) -> FloatArray:
    """Each column's rounding variance, so that a step is not scored as a gap.

    A binary column is more likely categorical, so half of its step is used.
    """
    variances = np.zeros(points.shape[1])
    for index, levels in enumerate(_compute_column_levels(points)):
        if include_categorical or not levels.is_categorical:
            variances[index] = levels.rounding_variance / (4 if len(levels) == 2 else 1)
    return variances


def estimate_variance_floor(points: FloatArray) -> FloatArray:
    """A per-column lower bound on the variance of a Gaussian, from the column's step.

    A Gaussian with this variance has nearly all of its mass within one step. So the likelihood stays bounded
    when a component collapses onto one point, or onto one level of a quantized column.
    """
    steps = np.zeros(points.shape[1])
    for index, levels in enumerate(_compute_column_levels(points, _MAX_STEP_ROWS)):
        steps[index] = levels.step or np.ptp(points[:, index])
        if len(levels) < MIN_GAUSSIAN_LEVELS:
            steps[index] *= 1e-2
    steps[steps == 0] = steps[steps > 0].min() if steps.any() else 1e-3
    return np.asarray(np.maximum(steps**2 / (2 * np.pi), 1e-280))


def dequantize_uniform(points: FloatArray, rng: np.random.Generator) -> None:
    """Jitter quantized values in place, up to halfway to the adjacent levels. Steps may vary."""
    for column in points.T:
        if len(ColumnLevels.from_column(column[:200])) > 150:  # too few ties to be quantized
            continue
        levels = ColumnLevels.from_column(column)
        if MIN_ROUNDED_LEVELS <= len(levels) <= len(column) / 10:
            indices = levels.find_indices(column)
            below, above = (extents[indices] for extents in levels.bin_extents)
            column[:] = add_jitter(column + (above - below) / 2, below + above, rng)
