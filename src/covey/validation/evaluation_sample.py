"""Convert labeled rows to the input of the tests: shuffled, unweighted observations in few dimensions.

Weighted and duplicated rows are resampled by their effective counts, and quantized values are jittered, so
that neither a point mass nor a grid is mistaken for a cluster.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covey.embeddings.pca import fit_pca
from covey.exceptions import InputError
from covey.methods.core.subsample import MAX_PROJECTION_AXES, draw_subsample, fit_projection
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points, is_sparse, take_rows
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.effective_weights import (
    estimate_unique_row_counts,
    has_few_point_masses,
    resample_systematic,
)
from covey.stats.outliers import compress_outliers
from covey.stats.quantization import dequantize_uniform, find_category_steps

_MAX_FULL_SAMPLE_COLUMNS = 30  # wider data gets proportionally fewer rows
_MAX_SAMPLE_COLUMNS = 300
_MIN_ROWS_PER_AXIS = 15


@dataclass(frozen=True, eq=False)
class ClusteredPoints:
    """The input of validation."""

    points: Points
    labels: IntArray  # from 0, with -1 for noise
    weights: FloatArray | None = None
    # If positive, `points` embeds categorical data, and one change of category moves a row by this distance.
    category_step: float = 0.0
    column_names: tuple[str, ...] = ()  # the input column behind each column of `points`, if known

    @cached_property
    def sizes(self) -> IntArray:
        """The number of rows in each cluster."""
        return np.bincount(self.labels + 1)[1:]

    @cached_property
    def cluster_weights(self) -> FloatArray:
        totals = self.sizes if self.weights is None else np.bincount(self.labels + 1, self.weights)[1:]
        return totals.astype(np.float64)

    def take_rows(self, rows: IntArray) -> ClusteredPoints:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, points=take_rows(self.points, rows), labels=self.labels[rows], weights=weights)


@dataclass(frozen=True, eq=False)
class EvaluationSample:
    """Unweighted observations in random order, so that every prefix is a uniform sample."""

    continuous: FloatArray  # (n_observations, n_axes), projected from the continuous columns; n_axes may be 0
    categorical: FloatArray  # (n_observations, n_categorical), the other columns, unchanged
    category_steps: FloatArray  # (n_categorical,), the smallest difference between a column's levels
    labels: IntArray
    row_indices: IntArray  # the input row of each observation
    is_subsampled: bool = False  # whether some input rows were left out to limit the size
    max_category_shift: float = np.inf  # the largest centroid difference that one category can cause

    @cached_property
    def points(self) -> FloatArray:
        return np.hstack([self.continuous, self.categorical]) if self.category_steps.size else self.continuous

    def take_rows(self, rows: IntArray | slice) -> EvaluationSample:
        return replace(
            self,
            continuous=self.continuous[rows],
            categorical=self.categorical[rows],
            labels=self.labels[rows],
            row_indices=self.row_indices[rows],
        )

    def take_distinct_rows(self, max_rows: int) -> EvaluationSample:
        """The first `max_rows` observations without duplicates, which would leak between folds."""
        _, first_occurrences = np.unique(self.row_indices[:max_rows], return_index=True)
        return self.take_rows(np.sort(first_occurrences))


def make_validation_rng(*seeds: int) -> np.random.Generator:
    """A stream that differs from `default_rng(seed)`, with which the data may have been generated."""
    return np.random.default_rng([0x7A057, *seeds])


def draw_evaluation_sample(data: ClusteredPoints, max_rows: int, seed: int = 0) -> EvaluationSample:
    """Return at most `max_rows` shuffled, unweighted and projected observations of `data`.

    If `data` needs no subsampling, the result is independent of its row order.
    """
    rng = make_validation_rng(seed)

    # Subsample the rows, and reduce sparse or very wide data.
    width_limit = max_rows * _MAX_FULL_SAMPLE_COLUMNS // data.points.shape[1]
    max_rows = max(min(max_rows, width_limit), max_rows // 10)
    rows = subsample_row_indices(len(data.labels), data.weights, max_rows, rng)
    if not len(rows):
        raise InputError("Validation requires a row with usable values and a positive sample weight.")
    is_subsampled = len(rows) == max_rows < len(data.labels)
    values = take_rows(data.points, rows)
    if is_sparse(values) or values.shape[1] > _MAX_SAMPLE_COLUMNS:
        values = fit_pca(values, 2 * MAX_PROJECTION_AXES).project_points(values)

    # Deduplicate, then resample the unique rows in proportion to their effective counts.
    unique_indices, inverse = find_unique_rows(np.column_stack([values, data.labels[rows]]))
    weights = None if data.weights is None else data.weights[rows]
    counts = estimate_unique_row_counts(values, unique_indices, inverse, weights)
    values, rows = values[unique_indices], rows[unique_indices]
    has_isolated_masses = has_few_point_masses(counts)
    multiplicities = np.bincount(inverse, weights).astype(np.float64)
    if has_few_point_masses(multiplicities) and not has_isolated_masses:
        counts = multiplicities  # groups of levels, whose gaps would be undetectable with one row per level
    n_observations = min(max_rows, max(round(counts.sum()), 1))
    order = rng.permutation(len(values))
    source_indices = order[resample_systematic(counts[order], n_observations, rng.random())]

    # Split the columns by type, and preprocess the continuous ones.
    steps = (
        np.full(values.shape[1], data.category_step) if data.category_step else find_category_steps(values)
    )
    is_categorical = steps > 0
    is_continuous = (steps == 0) & (np.ptp(values, axis=0) > 0)
    continuous = values[:, is_continuous][source_indices]
    if continuous.size:
        if not has_isolated_masses:
            dequantize_uniform(continuous, rng)
        continuous, order = _project_observations(compress_outliers(continuous), rng)
        source_indices = source_indices[order]

    sample = EvaluationSample(
        continuous=continuous,
        categorical=values[:, is_categorical][source_indices],
        category_steps=steps[is_categorical],
        labels=data.labels[rows[source_indices]],
        row_indices=rows[source_indices],
        is_subsampled=is_subsampled,
        max_category_shift=data.category_step or np.inf,
    )
    return sample.take_rows(rng.permutation(n_observations))


def subsample_row_indices(
    n_rows: int, weights: FloatArray | None, max_rows: int, rng: np.random.Generator
) -> IntArray:
    """Up to `max_rows` rows of nonzero weight: one at random from each of that many equal strata."""
    if weights is not None and not weights.all():
        weighted_rows = np.flatnonzero(weights)
        return weighted_rows[subsample_row_indices(len(weighted_rows), None, max_rows, rng)]
    if n_rows <= max_rows:
        return np.arange(n_rows)
    stratum_edges = np.arange(max_rows + 1) * n_rows // max_rows
    return rng.integers(stratum_edges[:-1], stratum_edges[1:])


def _project_observations(points: FloatArray, rng: np.random.Generator) -> tuple[FloatArray, IntArray]:
    """Project onto the principal axes. Return the coordinates, and the index in `points` of each.

    `draw_subsample` applies the projection and jitters duplicates. Its size is the total multiplicity, so it
    returns every point, grouped by unique row as `order` is.
    """
    n_points = len(points)
    unique_indices, inverse = find_unique_rows(points)
    order = np.argsort(inverse, kind="stable")
    if len(unique_indices) < 2:
        return np.empty((n_points, 0)), order
    multiplicities = np.bincount(inverse).astype(np.float64)
    projection = fit_projection(points[unique_indices], multiplicities, n_points // _MIN_ROWS_PER_AXIS)
    return draw_subsample(points[unique_indices], multiplicities, projection, n_points, rng).points, order
