"""Detect clusters that only restate the input: the levels of a discrete column, or the copies of one row.

A *variable* is a column with a few evenly spaced levels, or the indicator columns of one one-hot encoding.
Two clusters *repeat levels* if one or two variables split them, and the other columns hardly differ. So
latent classes, in which many variables co-vary, are not flagged, and neither are levels with unequal gaps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.sparse import is_sparse
from covey.spatial.unique_rows import find_unique_rows
from covey.stats.column_levels import ColumnLevels
from covey.stats.effective_weights import MIN_GAP_RATIO
from covey.validation.evaluation_sample import ClusteredPoints, make_validation_rng, subsample_row_indices
from covey.validation.grading import DiscreteClusters

_MAX_ROWS = 3000
_MAX_COLUMNS = 300
_MAX_CLUSTERS = 100
_MIN_CLUSTER_ROWS = 4
_MAX_LEVELS = 30
_MIN_PURITY = 0.95  # the fraction of a cluster that must have its level, or be copies of its row
_MAX_SPLITTING_VARIABLES = 2
_MIN_SEPARATING_DISTANCE = 3  # between two means, in standard deviations


class _Variable(NamedTuple):
    columns: list[int]
    codes: IntArray  # the level index of each row
    is_categorical: bool  # otherwise it is a rounded quantity, whose ranges the dip test can validate


def find_discrete_clusters(data: ClusteredPoints) -> DiscreteClusters | None:
    """Flag the clusters that repeat levels or are duplicates. None if there are none, or no test applies."""
    n_clusters = len(data.sizes)
    if is_sparse(data.points) or data.points.shape[1] > _MAX_COLUMNS or not 1 < n_clusters <= _MAX_CLUSTERS:
        return None
    rows = subsample_row_indices(len(data.labels), data.weights, _MAX_ROWS, make_validation_rng())
    rows = rows[data.labels[rows] >= 0]
    if not len(rows):
        return None
    points, labels = data.points[rows], data.labels[rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows] / data.weights[rows].max()
    totals = np.bincount(labels, weights, n_clusters)
    row_counts = np.bincount(labels, minlength=n_clusters)
    # A weight of w acts as w copies.
    is_tested = (row_counts > 0) & (np.maximum(row_counts, data.cluster_weights) >= _MIN_CLUSTER_ROWS)
    shares = weights / totals[labels]

    variables = list(_iter_variables(points))
    repeats_levels, columns = _find_level_splits(points, labels, shares, is_tested, variables)
    is_duplicates = np.zeros(n_clusters, dtype=bool)
    # With one column, or with variables alone, duplicates are levels and have been tested as such.
    n_varying_columns = np.count_nonzero(np.ptp(points, axis=0))
    if n_varying_columns > max(1, sum(len(variable.columns) for variable in variables)):
        distributions = _compute_distributions(find_unique_rows(points)[1], labels, shares, n_clusters)
        is_duplicates = is_tested & ~repeats_levels & (distributions.max(axis=1) >= _MIN_PURITY)
    if not (repeats_levels | is_duplicates).any():
        return None
    names = dict.fromkeys(data.column_names[column] for column in columns if data.column_names)
    return DiscreteClusters(repeats_levels, tuple(names), is_duplicates)


def _iter_variables(points: FloatArray) -> Iterator[_Variable]:
    """Consecutive binary columns form one variable while no row has the higher level in two of them."""
    one_hot: _Variable | None = None
    for index, column in enumerate(points.T):
        if len(ColumnLevels.from_column(column[: 4 * _MAX_LEVELS])) > _MAX_LEVELS:  # a cheap rejection
            continue
        levels = ColumnLevels.from_column(column)
        if not 1 < len(levels) <= _MAX_LEVELS or levels.gaps.max() > MIN_GAP_RATIO * levels.gaps.min():
            continue
        codes = levels.find_indices(column)
        if len(levels) > 2:
            yield _Variable([index], codes, levels.is_categorical)
        elif one_hot and one_hot.columns[-1] == index - 1 and not one_hot.codes[codes > 0].any():
            one_hot.columns.append(index)
            one_hot.codes[codes > 0] = len(one_hot.columns)
        else:
            if one_hot:
                yield one_hot
            one_hot = _Variable([index], codes, is_categorical=True)
    if one_hot:
        yield one_hot


def _compute_distributions(
    codes: IntArray, labels: IntArray, shares: FloatArray, n_clusters: int
) -> FloatArray:
    """The fraction of each cluster that has each code, of shape (n_clusters, n_codes)."""
    n_codes = int(codes.max()) + 1
    return np.bincount(labels * n_codes + codes, shares, n_clusters * n_codes).reshape(n_clusters, n_codes)


def _find_level_splits(
    points: FloatArray, labels: IntArray, shares: FloatArray, is_tested: BoolArray, variables: list[_Variable]
) -> tuple[BoolArray, IntArray]:
    """Mask the clusters that repeat levels with another cluster, and list the columns that split them."""
    n_clusters = len(is_tested)
    is_split = np.zeros((n_clusters, n_clusters, points.shape[1]), dtype=bool)
    variable_counts = np.zeros((n_clusters, n_clusters), dtype=np.int64)
    for variable in variables:
        distributions = _compute_distributions(variable.codes, labels, shares, n_clusters)
        is_eligible = is_tested & (variable.is_categorical | (distributions.max(axis=1) >= _MIN_PURITY))
        overlaps = np.minimum(distributions[:, None], distributions).sum(axis=2)
        is_disjoint = (overlaps <= 1 - _MIN_PURITY) & is_eligible & is_eligible[:, None]
        is_split[:, :, variable.columns] = is_disjoint[:, :, None]
        variable_counts += is_disjoint
    first, second = np.nonzero((variable_counts > 0) & (variable_counts <= _MAX_SPLITTING_VARIABLES))
    repeats_levels = np.zeros(n_clusters, dtype=bool)
    if not len(first):
        return repeats_levels, first

    points = (points - points.mean(axis=0)) / (np.ptp(points, axis=0) + 1e-300)
    memberships = (labels == np.arange(n_clusters)[:, None]) * shares
    means = memberships @ points
    variances = memberships @ np.square(points - means[labels])
    mean_variances = variances * np.square(memberships).sum(axis=1, keepdims=True)  # of sampling error
    squared_differences = np.square(means[first] - means[second]) - (
        mean_variances[first] + mean_variances[second]
    )
    squared_distances = squared_differences / ((variances[first] + variances[second]) / 2 + 1e-12)
    is_repeat = squared_distances.sum(axis=1, where=~is_split[first, second]) < _MIN_SEPARATING_DISTANCE**2
    repeats_levels[first[is_repeat]] = True
    return repeats_levels, np.flatnonzero(is_split[first[is_repeat], second[is_repeat]].any(axis=0))
