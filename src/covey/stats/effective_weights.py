"""The number of independent observations that sample weights, or duplicate rows, represent.

If weights were used directly, duplicating every row would double the evidence for each random fluctuation.
"""

from typing import Any

import numpy as np

from covey.runtime import FloatArray, IntArray
from covey.spatial.distances import EUCLIDEAN, Distance, PairwiseDistances
from covey.spatial.mst import compute_mst
from covey.spatial.sparse import Points, is_sparse
from covey.stats.column_levels import ColumnLevels

MAX_POINT_MASSES = 20  # with so few distinct points, their multiplicities are the only structure
_MIN_POINT_MASS_WEIGHT = 5
MIN_POINTS_TO_GROUP, MIN_GAP_RATIO = 6, 2.5
_MAX_OBSERVATIONS = 200_000
_MAX_MEAN_MULTIPLICITY = 500  # averaged over the points
_MAX_CELLS_PER_POINT = 30  # on a sparser grid, rows seldom coincide by chance
_UNIT_WEIGHT_FRACTION = 0.9  # if this fraction has the minimum weight, the rest are point masses


def has_few_point_masses(weights: FloatArray) -> bool:
    """Whether the data is only a few distinct rows, each with many copies."""
    return len(weights) <= MAX_POINT_MASSES and bool(weights.min() >= _MIN_POINT_MASS_WEIGHT)


def count_point_mass_observations(
    points: Points, weights: FloatArray, distance: Distance = EUCLIDEAN
) -> FloatArray | None:
    """Each point's number of observations if the data is a few point masses, else None.

    Where the point masses form groups, each counts once, so that the groups are the clusters. Otherwise every
    copy counts, so that each point mass is a cluster.
    """
    if not has_few_point_masses(weights):
        return None
    return np.ones(len(weights)) if _has_separated_groups(points, distance) else weights


def _has_separated_groups(points: Points, distance: Distance) -> bool:
    """Whether the MST has a clear jump in edge length that leaves at most about n / 3 groups."""
    if (n := points.shape[0]) < MIN_POINTS_TO_GROUP:
        return False
    if is_sparse(points):
        rows: Any = points
        points = rows[:, np.unique(rows.indices)].toarray()
    matrix = PairwiseDistances(points, distance)(slice(None))
    longest_edges = compute_mst(matrix, Distance("precomputed")).lengths[2 * n // 3 - 1 :]
    return bool((longest_edges[1:] > MIN_GAP_RATIO * longest_edges[:-1]).any())


def resample_systematic(weights: FloatArray, count: int, offset: float = 0.5) -> IntArray:
    """Draw `count` sorted indices at equal steps of cumulative weight, starting at `offset` steps."""
    totals = np.cumsum(weights)
    return np.asarray(totals[:-1].searchsorted((np.arange(count) + offset) * (totals[-1] / count)))


def estimate_observation_counts(points: FloatArray, weights: FloatArray) -> FloatArray:
    """Each point's number of independent observations, for significance tests and information criteria.

    Uneven weights of points that are on no grid, such as survey weights, do not count as independent rows.
    """
    counts = count_point_mass_observations(points, weights)
    if counts is None and has_frequency_weights(points, weights):
        counts = weights / float(weights.min())
    elif counts is None:  # the limit keeps one row from dominating
        counts = np.minimum(weights / _compute_kish_weight(weights), 10.0 * len(points))
    max_total = min(_MAX_OBSERVATIONS, _MAX_MEAN_MULTIPLICITY * len(points))
    return counts * min(1.0, max_total / float(counts.sum()))


def estimate_unique_row_counts(
    rows: FloatArray, unique_indices: IntArray, inverse: IntArray, weights: FloatArray | None
) -> FloatArray:
    """`estimate_observation_counts` for each unique row, where duplicates and `weights` are both known."""
    total_weights = np.bincount(inverse, weights).astype(np.float64)
    if has_few_point_masses(total_weights) or has_frequency_weights(rows[unique_indices], total_weights):
        return estimate_observation_counts(rows[unique_indices], total_weights)
    # In continuous data, duplicating every row adds no information: divide by the median multiplicity.
    row_counts = None if weights is None else estimate_observation_counts(rows, weights)
    return np.asarray(np.bincount(inverse, row_counts) / np.median(np.bincount(inverse)))


def estimate_weight_unit(points: FloatArray, weights: FloatArray) -> float:
    """The weight of a typical point, by which a count of neighbors or members is scaled."""
    if np.mean(weights == weights.min()) > _UNIT_WEIGHT_FRACTION or has_frequency_weights(points, weights):
        return float(np.median(weights))
    return _compute_kish_weight(weights)


def _compute_kish_weight(weights: FloatArray) -> float:
    """The weight of one observation among uneven weights: their weighted mean (Kish).

    With a smaller unit, each heavy row would be a cluster. The top 0.5% are clipped, so that a large point
    mass remains one.
    """
    max_weight = float(np.quantile(weights, 0.995, method="lower"))
    relative_weights = np.minimum(weights / max_weight, 1)
    return max_weight * float(np.square(relative_weights).sum() / relative_weights.sum())


def has_frequency_weights(points: FloatArray, weights: FloatArray) -> bool:
    """Whether the weights are even, or count independent rows that rounding has made equal."""
    min_weight, max_weight = weights.min(), weights.max()
    if min_weight == max_weight or max_weight >= 1e12 * min_weight:
        return bool(min_weight == max_weight)
    multiples = weights / min_weight
    return bool(np.abs(multiples - multiples.round()).max() < 1e-3) and _is_dense_grid(points)


def _is_dense_grid(points: FloatArray) -> bool:
    cell_count = 1.0
    for levels in map(ColumnLevels.from_column, points.T):
        if len(levels) > 1:  # uneven gaps imply a finer grid
            cell_count *= len(levels) * levels.step / np.quantile(levels.gaps, 0.01)
        if cell_count > _MAX_CELLS_PER_POINT * len(points):
            return False
    return True
