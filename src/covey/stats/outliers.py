"""Outlier detection and compression, for the statistics that must not depend on a few rows.

Isolated outliers are single rows, such as one with a mistyped cell. Remote points are so far from the
rest that they would determine its extent, and they may form clusters of their own.
"""

import numpy as np

from covey.runtime import BoolArray, FloatArray, map_blocks
from covey.spatial.knn import find_exact_neighbors

MIN_GROUP_SIZE = 6  # fewer observations than this are outliers, not a cluster
OUTLIER_RADIUS_RATIO = 30  # a point this many extents away would dominate sums of squares

_MIN_ROWS = 20
_MAX_SAMPLE_CELLS, _MIN_SAMPLE_ROWS = 40_000, 400
_BULK_QUANTILE = 0.9  # distances are measured in multiples of this quantile
_OUTLIER_DISTANCE, _OUTLIER_DISTANCE_AFTER_GAP = 3.0, 2.0
_REMOTE_DISTANCE = 6.0
_MIN_GAP_RATIO = 1.5  # between consecutive sorted distances
_MAX_OUTLIERS_WITHOUT_GAP = 10  # more are the tail of the distribution, unless a gap separates them
_MAX_OUTLIER_FRACTION = 0.03
_MAX_GROUP_RADIUS = 0.7  # as a fraction of the group's distance from the center
_MAX_COVARIANCE_COLUMNS, _MIN_ROWS_PER_COLUMN = 32, 8
_RIDGE = 1e-4  # keeps rounding error in collinear columns from counting as a large distance
_MAX_Z_SCORE = 1e6


def find_isolated_outliers(points: FloatArray, counts: FloatArray | None = None) -> BoolArray:
    """Mask the few rows that are extreme in one column or violate the correlations between columns.

    The result does not depend on the columns' units. `counts` is the number of observations in each row.
    """
    row_count = len(points)
    if row_count < _MIN_ROWS:
        return np.zeros(row_count, dtype=bool)
    sample = _sample_rows(points)
    center = np.median(sample, axis=0)
    scales = _compute_scales(abs(sample - center))

    def standardize(rows: FloatArray) -> FloatArray:
        return np.clip((rows - center) / scales, -_MAX_Z_SCORE, _MAX_Z_SCORE)

    mean, whitening = _fit_trimmed_whitening(standardize(sample))
    distances = np.empty((2, row_count))

    def fill_distances(start: int, stop: int) -> None:
        z_scores = standardize(np.asfortranarray(points[start:stop]))
        distances[0, start:stop] = abs(z_scores).max(axis=1)
        distances[1, start:stop] = _compute_norms((z_scores - mean) @ whitening)

    map_blocks(fill_distances, row_count, _get_block_rows(points), uses_blas=True)
    is_outlier = _select_outliers(distances[0]) | _select_outliers(distances[1])
    if is_outlier.any():
        outlier_counts = np.ones(is_outlier.sum()) if counts is None else counts[is_outlier]
        z_scores = standardize(points[is_outlier])
        group_radii = compute_group_radii(z_scores, outlier_counts)
        is_outlier[is_outlier] = group_radii > _MAX_GROUP_RADIUS * _compute_norms(z_scores)
    return is_outlier


def find_remote_points(points: FloatArray) -> BoolArray:
    """Mask up to a tenth of the points, if a gap separates them and they are far beyond the others' extent.

    Pass distinct points, so that a remote point mass is found whatever its weight.
    """
    if len(points) < _MIN_ROWS:
        return np.zeros(len(points), dtype=bool)
    center, distances = np.median(_sample_rows(points), axis=0), np.empty(len(points))

    def fill_distances(start: int, stop: int) -> None:
        distances[start:stop] = _compute_norms(points[start:stop] - center)

    map_blocks(fill_distances, len(points), _get_block_rows(points))
    threshold = _REMOTE_DISTANCE * _compute_bulk_radius(distances)
    return _select_beyond_gap(distances, threshold, len(points))


def find_extreme_points(points: FloatArray) -> BoolArray:
    """Mask the points beyond `OUTLIER_RADIUS_RATIO` bulk radii, whether or not they form a cluster."""
    radii = _compute_max_norms(points - np.median(points, axis=0))
    return np.asarray(radii > OUTLIER_RADIUS_RATIO * np.quantile(radii, _BULK_QUANTILE))


def compress_outliers(
    points: FloatArray, radius_ratio: float = OUTLIER_RADIUS_RATIO, quantile: float = _BULK_QUANTILE
) -> FloatArray:
    """Apply `compress_radii` around the median, beyond `radius_ratio` times a `quantile` of the radii."""
    center = np.median(points, axis=0)
    limit = radius_ratio * np.quantile(_compute_max_norms(points - center), quantile, method="lower")
    return compress_radii(points, limit, center) if limit else points


def compress_radii(points: FloatArray, limit: float, center: FloatArray | float = 0.0) -> FloatArray:
    """Compress distances from `center` logarithmically beyond `limit`. Other points are unchanged."""
    excess = _compute_max_norms(points - center) / limit
    is_outlier = excess > 1
    if not is_outlier.any():
        return points
    factors = (1 + np.log(excess[is_outlier])) / excess[is_outlier]
    compressed = points.copy()
    compressed[is_outlier] = center + (points[is_outlier] - center) * factors[:, None]
    return compressed


def compute_group_radii(points: FloatArray, counts: FloatArray) -> FloatArray:
    """For each point, the radius that contains `MIN_GROUP_SIZE` observations, or infinity."""
    neighbors = find_exact_neighbors(points, None, min(len(points), MIN_GROUP_SIZE))
    is_enough = np.cumsum(counts[neighbors.indices], axis=1) >= MIN_GROUP_SIZE
    return np.asarray(np.where(is_enough, neighbors.distances, np.inf).min(axis=1))


def _sample_rows(points: FloatArray) -> FloatArray:
    return points[:: 1 + len(points) // max(_MAX_SAMPLE_CELLS // points.shape[1], _MIN_SAMPLE_ROWS)]


def _get_block_rows(points: FloatArray) -> int:
    return max(64, 2**16 // int(points.shape[1]))


def _compute_norms(rows: FloatArray) -> FloatArray:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows)))


def _compute_max_norms(rows: FloatArray) -> FloatArray:
    return np.asarray(abs(rows).max(axis=1))


def _compute_bulk_radius(distances: FloatArray) -> float:
    rank = int(_BULK_QUANTILE * (len(distances) - 1))
    return float(np.partition(distances, rank)[rank])


def _compute_scales(deviations: FloatArray) -> FloatArray:
    """A quantile of each column's absolute deviations; the median nonzero one where that is 0."""
    ordered, row_count = np.sort(deviations, axis=0), len(deviations)
    rank, zero_counts = int(_BULK_QUANTILE * (row_count - 1)), np.count_nonzero(ordered == 0, axis=0)
    ranks = np.where(zero_counts > rank, (zero_counts + row_count - 1) // 2, rank)
    scales = ordered[ranks, np.arange(len(ranks))]
    return np.where(scales > 1e-100, scales, np.inf)


def _fit_trimmed_whitening(z_scores: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The mean and whitening matrix of the central rows, by concentration steps (as in FAST-MCD).

    The matrix has no columns if there are too many features to estimate a covariance.
    """
    row_count, column_count = z_scores.shape
    mean, whitening = np.zeros(column_count), np.empty((column_count, 0))
    if not 1 < column_count <= min(_MAX_COVARIANCE_COLUMNS, row_count // _MIN_ROWS_PER_COLUMN):
        return mean, whitening
    distances = _compute_norms(z_scores)
    for _ in range(3):
        central = z_scores[distances <= np.quantile(distances, 0.95, method="lower")]
        mean = central.mean(axis=0)
        variances, axes = np.linalg.eigh((central - mean).T @ (central - mean) / len(central))
        whitening = axes / np.sqrt(np.maximum(variances, 0) + _RIDGE)
        distances = _compute_norms((z_scores - mean) @ whitening)
    return mean, whitening


def _select_outliers(distances: FloatArray) -> BoolArray:
    radius = _compute_bulk_radius(distances)
    max_count = max(_MAX_OUTLIERS_WITHOUT_GAP, int(_MAX_OUTLIER_FRACTION * len(distances)))
    is_separated = _select_beyond_gap(distances, _OUTLIER_DISTANCE_AFTER_GAP * radius, max_count)
    is_beyond = distances > _OUTLIER_DISTANCE * radius
    has_tail = np.count_nonzero(is_beyond & ~is_separated) > _MAX_OUTLIERS_WITHOUT_GAP
    return is_separated if has_tail or radius == 0 else is_separated | is_beyond


def _select_beyond_gap(distances: FloatArray, threshold: float, max_count: int) -> BoolArray:
    """Mask at most `max_count` distances: those above the first gap that ends above a positive threshold."""
    is_beyond = distances > threshold
    if threshold == 0 or not is_beyond.any():
        return np.zeros(len(distances), dtype=bool)
    tail = np.append(distances[~is_beyond].max(), np.sort(distances[is_beyond]))[-max_count - 1 :]
    gap_ends = tail[1:][tail[1:] > _MIN_GAP_RATIO * tail[:-1]]
    return np.asarray(distances >= gap_ends.min(initial=np.inf))
