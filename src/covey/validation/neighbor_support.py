"""Flag doubtful rows: those whose nearest neighbors have other labels, and outliers of their cluster."""

from typing import NamedTuple

import numpy as np

from covey.embeddings.pca import fit_pca
from covey.methods.core.subsample import MAX_PROJECTION_AXES
from covey.runtime import BoolArray, FloatArray, IntArray, map_blocks
from covey.spatial.distances import EUCLIDEAN, Distance
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.sparse import is_sparse, take_rows
from covey.spatial.unique_rows import find_unique_rows
from covey.validation.evaluation_sample import ClusteredPoints, make_validation_rng, subsample_row_indices

MIN_SUPPORT = 2 / 3
N_SUPPORT_NEIGHBORS = 10
_OUTLIER_DISTANCE_RATIO = 4  # relative to the 90th percentile of the cluster's mean neighbor distances
_MAX_REFERENCE_ROWS = 10_000
_MIN_REFERENCE_ROWS_PER_CLUSTER = 2 * N_SUPPORT_NEIGHBORS
_MAX_SEARCH_COLUMNS = 100


class NeighborSupport(NamedTuple):
    support: FloatArray  # the fraction of a row's neighbors that share its label; NaN for noise
    second_best_clusters: IntArray  # the cluster of the nearest neighbor with another label, or -1
    is_outlier: BoolArray

    @property
    def is_doubtful(self) -> BoolArray:
        """Whether each row has low support or is an outlier: the rows of `Trust.doubtful`."""
        return (self.support < MIN_SUPPORT) | self.is_outlier


class _NeighborStatistics(NamedTuple):
    support: FloatArray
    second_best_clusters: IntArray
    mean_distances: FloatArray


def compute_neighbor_support(data: ClusteredPoints, distance: Distance, rows: IntArray) -> NeighborSupport:
    """Evaluate `rows` against their nearest neighbors in a reference sample that covers every cluster."""
    result = NeighborSupport(
        np.full(len(rows), np.nan), np.full(len(rows), -1), np.zeros(len(rows), dtype=bool)
    )
    if not len(data.sizes):
        return result

    reference = data.take_rows(_select_reference_rows(data))
    projection = None
    if is_sparse(data.points) or data.points.shape[1] > _MAX_SEARCH_COLUMNS:
        projection = fit_pca(reference.points, MAX_PROJECTION_AXES)
        reference = ClusteredPoints(projection.project_points(reference.points), reference.labels)
        distance = EUCLIDEAN
    unique_indices, _ = find_unique_rows(np.column_stack([reference.points, reference.labels]))
    reference = reference.take_rows(unique_indices)
    p90_distances = _compute_p90_neighbor_distances(reference, distance)

    def evaluate_block(start: int, stop: int) -> None:
        indices = start + np.flatnonzero(data.labels[rows[start:stop]] >= 0)
        if not len(indices):
            return
        points, labels = take_rows(data.points, rows[indices]), data.labels[rows[indices]]
        if projection is not None:
            points = projection.project_points(points)
        statistics = _compute_neighbor_statistics(reference, points, labels, distance)
        distance_limits = _OUTLIER_DISTANCE_RATIO * p90_distances[labels]
        result.support[indices] = statistics.support
        result.second_best_clusters[indices] = statistics.second_best_clusters
        result.is_outlier[indices] = (statistics.mean_distances > distance_limits) & (distance_limits > 0)

    map_blocks(evaluate_block, len(rows), 2**14, stage="Computing neighbor support")
    return result


def _select_reference_rows(data: ClusteredPoints) -> IntArray:
    """Subsample the clustered rows, with extra rows for underrepresented clusters.

    Rows of weight 0 are excluded, unless their whole cluster has weight 0.
    """
    if data.weights is not None:
        is_eligible = (data.weights > 0) | (data.cluster_weights[data.labels] == 0)
        data = ClusteredPoints(data.points, np.where(is_eligible, data.labels, -1))
    rng = make_validation_rng()
    rows = subsample_row_indices(len(data.labels), None, _MAX_REFERENCE_ROWS, rng)
    rows = rows[data.labels[rows] >= 0]
    counts = np.bincount(data.labels[rows], minlength=len(data.sizes))
    is_underrepresented = counts < np.minimum(_MIN_REFERENCE_ROWS_PER_CLUSTER, data.sizes)
    if not is_underrepresented.any():
        return rows
    candidates = rng.permutation(np.flatnonzero(np.isin(data.labels, np.flatnonzero(is_underrepresented))))
    extra_rows = [
        cluster_rows[:_MIN_REFERENCE_ROWS_PER_CLUSTER]
        for cluster_rows in _split_by_cluster(candidates, data.labels[candidates])
    ]
    return np.union1d(rows, np.concatenate(extra_rows))


def _compute_p90_neighbor_distances(reference: ClusteredPoints, distance: Distance) -> FloatArray:
    """The 90th percentile of the mean neighbor distance in each cluster, or 0 if it has no reference row."""
    statistics = _compute_neighbor_statistics(reference, reference.points, reference.labels, distance)
    return np.array(
        [
            np.quantile(distances, 0.9, method="lower") if len(distances) else 0.0
            for distances in _split_by_cluster(statistics.mean_distances, reference.labels)
        ]
    )


def _split_by_cluster(values: np.ndarray, labels: IntArray) -> list[np.ndarray]:
    return np.split(values[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])


def _compute_neighbor_statistics(
    reference: ClusteredPoints, points: FloatArray, labels: IntArray, distance: Distance
) -> _NeighborStatistics:
    n_neighbors = min(N_SUPPORT_NEIGHBORS + 1, len(reference.labels))
    neighbors = find_exact_neighbors(reference.points, points, n_neighbors, distance)
    neighbor_labels = reference.labels[neighbors.indices]
    is_same_cluster = neighbor_labels == labels[:, None]

    # Count no more neighbors than the cluster has other members. Skip the row itself, unless it is alone.
    n_other_members = reference.sizes[labels, None] - 1
    first_rank = np.where((neighbors.distances[:, :1] == 0) & (n_other_members > 0), 1, 0)
    ranks = np.arange(neighbors.indices.shape[1])
    is_counted = (ranks >= first_rank) & (
        ranks < first_rank + np.clip(n_other_members, 1, N_SUPPORT_NEIGHBORS)
    )

    is_other_cluster = is_counted & ~is_same_cluster
    nearest_other_labels = neighbor_labels[np.arange(len(labels)), is_other_cluster.argmax(axis=1)]
    return _NeighborStatistics(
        support=is_same_cluster.mean(axis=1, where=is_counted),
        second_best_clusters=np.where(is_other_cluster.any(axis=1), nearest_other_labels, -1),
        mean_distances=neighbors.distances.mean(axis=1, where=is_counted),
    )
