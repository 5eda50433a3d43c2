"""k-nearest-neighbor imputation of missing values.

A missing value is replaced by the median of the three nearest imputation neighbors that have that feature.
Distance is measured over the features that the row has. Mean imputation would instead concentrate rows
between the clusters, where they would form a spurious cluster.

An imputation neighbor is the mean of a small group of similar sampled rows (microaggregation). A saved result
therefore contains no input row, and still imputes exactly as the original result does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.runtime import BoolArray, FloatArray, IntArray, kernel, map_blocks

IMPUTATION_DRAW_COUNT = 8  # the number of multiple imputations over which a row's confidence is averaged

_GROUP_SIZE = 4  # rows averaged into one neighbor
_MAX_GROUPED_ROWS = 256  # at once
_MIN_NEIGHBORS = 32
_MAX_NEIGHBORS = 1024
_MAX_LAZY_NEIGHBORS = 256  # if the fitted rows have no missing values
_MAX_NEIGHBOR_CELLS = 500_000
_MAX_COPIED_CELLS = 100_000
_MIN_VALUES_PER_FEATURE = 8  # in a sample
_MAX_NEARER_NEIGHBORS = 3  # nearer than the third neighbor that has the feature; see `impute_missing_values`
_MIN_DRAW_WEIGHT = 0.01  # relative to the nearest neighbor's
_DISTANCE_TERMS_PER_BLOCK = 2**24


class _NeighborColumns(NamedTuple):
    """The imputation neighbors in the kernels' layout. Each array has shape (n_features, n_neighbors)."""

    values: FloatArray  # with the feature's mean where the neighbor's own value is missing
    variances: FloatArray  # 0 for an observed value, else the feature's variance
    is_observed: BoolArray

    @classmethod
    def from_rows(cls, neighbors: FloatArray) -> _NeighborColumns:
        # With the mean and the variance, a squared difference is its expectation for a random neighbor.
        is_observed = np.ascontiguousarray(~np.isnan(neighbors.T))
        values = np.ascontiguousarray(np.where(is_observed.T, neighbors, np.nanmean(neighbors, axis=0)).T)
        variances = np.where(is_observed, 0.0, np.nanvar(neighbors, axis=0)[:, None])
        return cls(values, variances, is_observed)


def count_missing_values(points: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the number of NaNs in each row, and in each column."""
    rows, columns = np.divmod(np.flatnonzero(np.isnan(points)), points.shape[1])
    return np.bincount(rows, minlength=len(points)), np.bincount(columns, minlength=points.shape[1])


def impute_missing_values(points: FloatArray, row_indices: IntArray, neighbors: FloatArray) -> BoolArray:
    """Impute, in place, the NaNs in the rows `row_indices` of `points`.

    Returns, for each of those rows, whether its nearest neighbors lack the same feature. That happens when
    the feature is missing for a whole cluster.
    """
    is_missing_in_neighbors = np.zeros(len(row_indices), dtype=bool)
    columns = _NeighborColumns.from_rows(neighbors)

    def impute_block(start: int, stop: int) -> None:
        _impute_rows(
            points,
            row_indices[start:stop],
            columns.values,
            columns.variances,
            columns.is_observed,
            np.empty(len(neighbors)),
            is_missing_in_neighbors[start:stop],
        )

    map_blocks(impute_block, len(row_indices), _get_block_size(neighbors), stage="Imputing missing values")
    return is_missing_in_neighbors


def impute_within_sample(rows: FloatArray) -> FloatArray:
    """Return a copy of `rows` whose missing values are imputed from the other rows.

    The first `_MAX_NEIGHBORS` rows suffice, as the order is pseudo-random, unless they lack a feature.
    """
    imputed = rows.copy()
    is_missing = np.isnan(rows)
    incomplete_indices = np.flatnonzero(is_missing.any(axis=1))
    if len(incomplete_indices):
        min_value_count = (~is_missing[:_MAX_NEIGHBORS]).sum(axis=0).min()
        neighbors = rows[:_MAX_NEIGHBORS] if min_value_count >= _MIN_VALUES_PER_FEATURE else rows
        impute_missing_values(imputed, incomplete_indices, neighbors)
    return imputed


def find_weighted_neighbors(
    incomplete_rows: FloatArray, neighbors: FloatArray
) -> tuple[IntArray, FloatArray]:
    """Return each row's `IMPUTATION_DRAW_COUNT` nearest neighbors, and weights that sum to 1."""
    columns = _NeighborColumns.from_rows(neighbors)
    shape = (len(incomplete_rows), min(IMPUTATION_DRAW_COUNT, len(neighbors)))
    indices = np.zeros(shape, dtype=np.int64)
    squared_distances = np.full(shape, np.inf)

    def search_block(start: int, stop: int) -> None:
        _find_nearest_neighbors(
            incomplete_rows[start:stop],
            columns.values,
            columns.variances,
            np.empty(len(neighbors)),
            indices[start:stop],
            squared_distances[start:stop],
        )

    map_blocks(search_block, len(incomplete_rows), _get_block_size(neighbors))
    # A Gaussian kernel. Squared distances over d features have a relative spread of about 1 / sqrt(d).
    observed_counts = np.isfinite(incomplete_rows).sum(axis=1)
    bandwidths = 3 * squared_distances[:, :3].max(axis=1) / np.sqrt(observed_counts)
    weights = np.exp((squared_distances[:, :1] - squared_distances) / np.maximum(bandwidths, 1e-100)[:, None])
    weights[weights < _MIN_DRAW_WEIGHT] = 0
    return indices, weights / weights.sum(axis=1, keepdims=True)


def sample_rows_for_averaging(points: FloatArray) -> FloatArray:
    """Sample unique rows for `compute_imputation_neighbors`, with a few observed values per feature."""
    hashes = _hash_rows(points)
    indices = _select_lowest_hashes(hashes, _get_sample_size(points, _MAX_NEIGHBORS))
    for feature in np.flatnonzero(np.isfinite(points[indices]).sum(axis=0) < _MIN_VALUES_PER_FEATURE):
        observed_indices = np.flatnonzero(np.isfinite(points[:, feature]))
        selected = _select_lowest_hashes(hashes[observed_indices], _MIN_VALUES_PER_FEATURE)
        indices = np.union1d(indices, observed_indices[selected])
    return points[indices[np.argsort(hashes[indices])]]


def compute_imputation_neighbors(rows: FloatArray) -> FloatArray:
    """Partition `rows` into small groups of similar rows, and return their means: the imputation neighbors.

    A mean is NaN where fewer than two of the group's rows have a value, since it would reveal that value.
    """
    imputed = impute_within_sample(rows)
    group_labels = np.empty(len(rows), dtype=np.int64)
    for indices in _partition_rows(imputed, np.arange(len(rows))):
        block = imputed[indices]
        # The outermost rows are grouped first, so that the last group does not span the whole block.
        seed_order = np.argsort(-np.square(block - block.mean(axis=0)).sum(axis=1), kind="stable")
        block_labels = np.full(len(block), -1)
        _group_nearest_rows(np.ascontiguousarray(block.T), seed_order, block_labels, np.empty(len(block)))
        group_labels[indices] = indices[block_labels]  # distinct between blocks

    order = np.argsort(group_labels, kind="stable")
    group_starts = np.flatnonzero(np.diff(group_labels[order], prepend=-1))
    counts = np.add.reduceat(np.isfinite(rows[order]), group_starts, dtype=np.int64)
    means = np.add.reduceat(np.nan_to_num(rows[order]), group_starts) / np.where(counts > 1, counts, np.nan)
    has_no_mean = np.isnan(means).all(axis=0)
    means[:, has_no_mean] = np.nanmean(rows[:, has_no_mean], axis=0)
    # The sample's order is pseudo-random, so it breaks ties between equidistant neighbors without bias.
    means = means[np.argsort(order[group_starts])]
    # On a grid a mean can equal a row. Adding 0 gives both signs of zero one hash.
    distinct_means = means[~np.isin(_hash_rows(means + 0.0), _hash_rows(np.ascontiguousarray(rows + 0.0)))]
    return np.asarray(distinct_means if np.isfinite(distinct_means).any(axis=0).all() else means)


def _partition_rows(points: FloatArray, indices: IntArray) -> list[IntArray]:
    """Bisect the rows `indices` along their principal direction, because grouping takes quadratic time."""
    if len(indices) <= _MAX_GROUPED_ROWS:
        return [indices]
    centered = points[indices] - points[indices].mean(axis=0)
    centered /= np.abs(centered).max() or 1.0
    scores = centered[:, np.square(centered).sum(axis=0).argmax()]
    scores = np.einsum("ij,j->i", centered, np.einsum("i,ij->j", scores, centered))  # one power iteration
    ordered = indices[np.argsort(scores, kind="stable")]
    middle = len(indices) // (2 * _GROUP_SIZE) * _GROUP_SIZE
    return [
        *_partition_rows(points, np.sort(ordered[:middle])),
        *_partition_rows(points, np.sort(ordered[middle:])),
    ]


def make_imputation_neighbor_loader(points: FloatArray) -> Callable[[], FloatArray]:
    """Return a function that computes the imputation neighbors of complete `points`.

    They are needed only for saving and for new rows with missing values, so only the rows are copied now.
    """
    rows = points.copy() if points.size <= _MAX_COPIED_CELLS else _sample_rows_by_hash(points)
    return partial(_compute_lazy_neighbors, rows)


def _compute_lazy_neighbors(points: FloatArray) -> FloatArray:
    return compute_imputation_neighbors(_sample_rows_by_hash(points))


def _sample_rows_by_hash(points: FloatArray) -> FloatArray:
    """Sample unique rows, independently of row order. `points` must have no missing values."""
    return points[_select_lowest_hashes(_hash_rows(points), _get_sample_size(points, _MAX_LAZY_NEIGHBORS))]


def _get_sample_size(points: FloatArray, max_neighbors: int) -> int:
    neighbor_count = max(_MIN_NEIGHBORS, min(max_neighbors, _MAX_NEIGHBOR_CELLS // points.shape[1]))
    return _GROUP_SIZE * neighbor_count


def _get_block_size(neighbors: FloatArray) -> int:
    return max(1, _DISTANCE_TERMS_PER_BLOCK // neighbors.size)


def _hash_rows(points: FloatArray) -> IntArray:
    """Hash each row's values. The rows with the lowest hashes are a sample that ignores row order."""
    bits = points.view(np.uint64)
    odd_multipliers: Any = (
        np.random.default_rng(0).integers(2**62, size=bits.shape[1], dtype=np.uint64) * 2 + 1
    )
    hashes = np.empty(len(points), dtype=np.uint64)

    def hash_block(start: int, stop: int) -> None:
        _compute_hashes(bits[start:stop], odd_multipliers, hashes[start:stop])

    map_blocks(hash_block, len(points), 2**18 // bits.shape[1] + 1)
    return hashes.view(np.int64)


def _select_lowest_hashes(hashes: IntArray, count: int) -> IntArray:
    """Return the indices of up to `count` lowest distinct hashes, in ascending order of hash."""
    # Hashes are uniform over int64, so a threshold leaves about `fraction` of them to be sorted.
    fraction = 2 * count / len(hashes)
    while True:
        if fraction < 1:
            indices = np.flatnonzero(hashes <= int((fraction - 0.5) * (2**64 - 2**12)))
        else:
            indices = np.arange(len(hashes))
        indices = indices[hashes[indices].argsort()]
        is_first_occurrence = np.diff(hashes[indices], prepend=~hashes[indices[:1]]) != 0
        indices = indices[is_first_occurrence]
        if len(indices) >= count or fraction >= 1:
            return np.asarray(indices[:count])
        fraction *= 8  # many rows were duplicates


@kernel
def _compute_hashes(
    bits: NDArray[np.uint64], multipliers: NDArray[np.uint64], hashes: NDArray[np.uint64]
) -> None:
    """bits: (n_rows, n_features). multipliers: (n_features,). hashes: (n_rows,), the output."""
    for index in range(len(hashes)):
        row, row_hash = bits[index], np.uint64(0)
        for feature in range(len(row)):
            # The shift matters because round numbers differ only in their high bits.
            row_hash += (row[feature] ^ (row[feature] >> np.uint64(31))) * multipliers[feature]
        hashes[index] = row_hash


@kernel
def _group_nearest_rows(
    columns: FloatArray, seed_order: IntArray, group_labels: IntArray, squared_distances: FloatArray
) -> None:
    """Group each ungrouped seed with its nearest ungrouped rows. Remaining rows join the nearest group.

    columns: (n_features, n_rows). seed_order: (n_rows,). group_labels: (n_rows,), the output, initially -1.
    squared_distances: (n_rows,), a work buffer.
    """
    full_group_count = max(1, len(group_labels) // _GROUP_SIZE)
    group = 0
    for seed in seed_order:
        if group_labels[seed] >= 0:
            continue
        squared_distances[:] = 0.0
        for values in columns:
            for row in range(len(squared_distances)):
                squared_distances[row] += (values[row] - values[seed]) * (values[row] - values[seed])
        is_remainder = group == full_group_count
        if not is_remainder:
            group_labels[seed] = group
        for _ in range(1 if is_remainder else min(_GROUP_SIZE, len(group_labels)) - 1):
            nearest = -1
            for row in range(len(squared_distances)):
                # A remainder row searches the grouped rows, and any other seed the ungrouped ones.
                if (group_labels[row] >= 0) == is_remainder and (
                    nearest < 0 or squared_distances[row] < squared_distances[nearest]
                ):
                    nearest = row
            if is_remainder:
                group_labels[seed] = group_labels[nearest]
            else:
                group_labels[nearest] = group
        if not is_remainder:
            group += 1


@kernel
def _find_nearest_neighbors(
    points: FloatArray,
    neighbor_values: FloatArray,
    neighbor_variances: FloatArray,
    squared_distances: FloatArray,
    nearest_indices: IntArray,
    nearest_squared_distances: FloatArray,
) -> None:
    """Find each point's k nearest neighbors by insertion into a sorted list.

    points: (n_rows, n_features). neighbor_values, neighbor_variances: (n_features, n_neighbors).
    squared_distances: (n_neighbors,), a work buffer.
    nearest_indices, nearest_squared_distances: (n_rows, k), the output; the distances are initially infinite.
    """
    for row in range(len(points)):
        _compute_squared_distances(points[row], neighbor_values, neighbor_variances, squared_distances)
        best_indices, best_distances = nearest_indices[row], nearest_squared_distances[row]
        for neighbor in range(len(squared_distances)):
            rank = len(best_distances) - 1
            if squared_distances[neighbor] < best_distances[rank]:
                while rank > 0 and squared_distances[neighbor] < best_distances[rank - 1]:
                    best_indices[rank] = best_indices[rank - 1]
                    best_distances[rank] = best_distances[rank - 1]
                    rank -= 1
                best_indices[rank] = neighbor
                best_distances[rank] = squared_distances[neighbor]


@kernel
def _impute_rows(
    points: FloatArray,
    row_indices: IntArray,
    neighbor_values: FloatArray,
    neighbor_variances: FloatArray,
    is_observed: BoolArray,
    squared_distances: FloatArray,
    is_missing_in_neighbors: BoolArray,
) -> None:
    """The kernel of `impute_missing_values`.

    points: (n_rows, n_features), modified in place. row_indices: (n_incomplete,).
    neighbor_values, neighbor_variances, is_observed: (n_features, n_neighbors).
    squared_distances: (n_neighbors,), a work buffer. is_missing_in_neighbors: (n_incomplete,), the output.
    """
    for index in range(len(row_indices)):
        point = points[row_indices[index]]
        _compute_squared_distances(point, neighbor_values, neighbor_variances, squared_distances)
        for feature in range(len(point)):
            if np.isnan(point[feature]):
                point[feature], squared_radius = _compute_median_of_nearest(
                    squared_distances, neighbor_values[feature], is_observed[feature]
                )
                nearer_count = 0
                for neighbor in range(len(squared_distances)):
                    nearer_count += squared_distances[neighbor] < squared_radius
                is_missing_in_neighbors[index] |= nearer_count > _MAX_NEARER_NEIGHBORS


@kernel(inline=True)
def _compute_squared_distances(
    point: FloatArray,
    neighbor_values: FloatArray,
    neighbor_variances: FloatArray,
    squared_distances: FloatArray,
) -> None:
    """Compute the expected squared distance to each neighbor, over the features that `point` has.

    point: (n_features,). neighbor_values, neighbor_variances: (n_features, n_neighbors).
    squared_distances: (n_neighbors,), the output.
    """
    squared_distances[:] = 0.0
    for feature in range(len(point)):
        value, values, variances = point[feature], neighbor_values[feature], neighbor_variances[feature]
        if not np.isnan(value):
            for neighbor in range(len(squared_distances)):
                difference = values[neighbor] - value
                squared_distances[neighbor] += difference * difference + variances[neighbor]


@kernel(inline=True)
def _compute_median_of_nearest(
    squared_distances: FloatArray, values: FloatArray, is_observed: BoolArray
) -> tuple[float, float]:
    """Return the median of the three nearest observed `values`, and the third's squared distance.

    All arrays: (n_neighbors,). With fewer than three observed values, the nearest one is returned.
    """
    distance_1 = distance_2 = distance_3 = np.inf
    value_1 = value_2 = value_3 = values[0]
    for neighbor in range(len(squared_distances)):
        distance = squared_distances[neighbor]
        if distance < distance_3 and is_observed[neighbor]:
            if distance < distance_1:
                distance_1, distance_2, distance_3 = distance, distance_1, distance_2
                value_1, value_2, value_3 = values[neighbor], value_1, value_2
            elif distance < distance_2:
                distance_2, distance_3 = distance, distance_2
                value_2, value_3 = values[neighbor], value_2
            else:
                distance_3 = distance
                value_3 = values[neighbor]
    median = max(min(value_1, value_2), min(max(value_1, value_2), value_3))
    return (value_1 if distance_3 == np.inf else median), distance_3
