"""Two measures of the decrease in density on each boundary of a clustering.

The *dip* is measured along Fisher's discriminant axis. It detects the shallow minimum between overlapping
blobs in any dimension. The *gap* is measured in each point's distance to the other cluster, so it follows a
boundary of any shape and detects narrow gaps and bottlenecks. Both are log ratios of counts, with
pseudocounts so that a few points cannot produce a large value.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covey.methods.core.subsample import draw_subsample, fit_projection
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.runtime.progress import raise_if_cancelled
from covey.spatial.knn import find_exact_neighbors
from covey.stats.effective_weights import estimate_observation_counts
from covey.stats.histogram_dip import compute_flanking_peaks
from covey.stats.sample import Sample

_N_NEIGHBORS = 48  # two clusters are adjacent if the kNN graph with this k connects them
_MAX_POINTS = 20_000
_MAX_HIGH_DIMENSIONAL_POINTS = 5000
_MAX_LOW_DIMENSION = 4
_MIN_CLUSTER_SIZE = 5
_MAX_CLUSTERS = 400
_PSEUDOCOUNT = 3
_POOLED_PSEUDOCOUNT = 10
_MIN_DISTANT_RADII = 5


class BoundaryStatistics(NamedTuple):
    labels: IntArray
    filled_labels: IntArray  # with noise and small clusters assigned to the nearest cluster
    cluster_pairs: IntArray  # (n_boundaries, 2), in filled labels
    dip: FloatArray
    dip_z_score: FloatArray  # the same dip in standard errors
    gap: FloatArray
    two_sided_gap: FloatArray  # the smaller of the gaps measured in each cluster alone

    def merge_clusters_except(self, is_kept: BoolArray) -> IntArray:
        """Labels after merging across each boundary that is not kept. All are 0 if none is kept."""
        first, second = self.cluster_pairs[~is_kept].T
        group = np.arange(self.filled_labels.max() + 1)
        while (group[first] != group[second]).any():
            np.minimum.at(group, np.append(first, second), np.append(group[second], group[first]))
            group = group[group]
        return group[self.filled_labels]


@dataclass(frozen=True)
class RankingSample:
    """A subsample of the points, dequantized so that rounding does not create gaps."""

    row_indices: IntArray
    points: FloatArray
    neighbor_indices: IntArray
    nearest_distances: FloatArray  # the distance to the nearest other point

    @classmethod
    def from_points(cls, points: FloatArray, weights: FloatArray | None) -> Self:
        sample = Sample.from_rows(points, weights)
        if len(sample.weights) == 1:
            return cls(sample.row_of_point, sample.points, np.zeros((1, 1), dtype=np.int64), np.zeros(1))
        projection = fit_projection(sample.points, sample.weights)
        counts = estimate_observation_counts(sample.points, sample.weights)
        max_points = (
            _MAX_POINTS if len(projection.axes) <= _MAX_LOW_DIMENSION else _MAX_HIGH_DIMENSIONAL_POINTS
        )
        size = int(np.clip(round(counts.sum()), 2, max_points))
        source_indices, points_drawn = draw_subsample(
            sample.points, counts, projection, size, np.random.default_rng(0)
        )
        neighbors = find_exact_neighbors(points_drawn, None, min(size, _N_NEIGHBORS + 1))
        return cls(
            sample.row_of_point[source_indices], points_drawn, neighbors.indices, neighbors.distances[:, 1]
        )

    def measure_boundaries(self, labels: IntArray) -> BoundaryStatistics:
        filled_labels = self._fill_labels(labels)
        n_clusters = int(filled_labels.max()) + 1
        is_adjacent = np.zeros((n_clusters, n_clusters), dtype=bool)
        is_adjacent[filled_labels[:, None], filled_labels[self.neighbor_indices]] = True
        np.fill_diagonal(is_adjacent, False)
        is_adjacent |= is_adjacent.T
        members = [np.flatnonzero(filled_labels == cluster) for cluster in range(n_clusters)]
        distances_to = [
            self._compute_distances_to(members, cluster, np.flatnonzero(is_adjacent[cluster]))
            for cluster in range(n_clusters)
        ]
        pairs = np.argwhere(np.triu(is_adjacent))
        statistics = np.full((len(pairs), 4), np.inf)
        for pair_index, (a, b) in enumerate(pairs):
            raise_if_cancelled()
            first, second = self.points[members[a]], self.points[members[b]]
            if not _is_distant_pair(first, second, distances_to[a][b].min()):
                statistics[pair_index] = (
                    *_measure_dip(first, second),
                    *_measure_gap(distances_to[a][b], distances_to[b][a]),
                )
        return BoundaryStatistics(labels, filled_labels, pairs, *statistics.T)

    def _fill_labels(self, labels: IntArray) -> IntArray:
        """Assign noise and small clusters to the nearest remaining cluster, and renumber from 0."""
        sizes = np.bincount(labels + 1)[1:]
        largest = np.argsort(-sizes, kind="stable")[:_MAX_CLUSTERS]
        is_kept = np.isin(labels, largest[sizes[largest] >= min(_MIN_CLUSTER_SIZE, len(labels) // 8)])
        if not is_kept.any():
            return np.zeros_like(labels)
        filled_labels = labels.copy()
        if not is_kept.all():
            filled_labels[~is_kept] = labels[is_kept][
                find_exact_neighbors(self.points[is_kept], self.points[~is_kept], 1).indices[:, 0]
            ]
        return np.unique(filled_labels, return_inverse=True)[1]

    def _compute_distances_to(
        self, members: list[IntArray], cluster: int, neighbors: IntArray
    ) -> dict[int, FloatArray]:
        """Map each of `neighbors` to the distances from its points to `cluster`.

        Each point's nearest-neighbor distance is subtracted in quadrature. Otherwise every boundary would
        have a gap in high dimensions.
        """
        if not len(neighbors):
            return {}
        rows = np.concatenate([members[neighbor] for neighbor in neighbors])
        distances = find_exact_neighbors(self.points[members[cluster]], self.points[rows], 1).distances[:, 0]
        excess_distances = np.sqrt(np.maximum(distances**2 - self.nearest_distances[rows] ** 2, 0))
        ends = np.cumsum([len(members[neighbor]) for neighbor in neighbors])
        return dict(zip(neighbors.tolist(), np.split(excess_distances, ends[:-1]), strict=True))


def _is_distant_pair(first: FloatArray, second: FloatArray, gap: float) -> bool:
    """Whether `gap` is many radii of both clusters. Tiny clusters cannot show a dip by their counts."""
    return all(
        len(cluster_points) >= 3 and gap**2 > _MIN_DISTANT_RADII**2 * cluster_points.var(axis=0).sum()
        for cluster_points in (first, second)
    )


def _measure_dip(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """Return the dip and its z-score.

    A window of a third of the centroid distance slides along the discriminant axis. Its count is compared
    with the smaller of the maximum counts to its left and to its right.
    """
    start, end = first.mean(axis=0), second.mean(axis=0)
    centered = np.concatenate([first - start, second - end])
    n_rows, n_columns = centered.shape
    scatter = centered.T @ centered
    ridge = np.trace(scatter) / n_columns * (1e-3 + n_columns / n_rows / 2) or 1.0
    axis = np.linalg.solve(scatter + ridge * np.eye(n_columns), end - start)
    length = axis @ (end - start)
    if length == 0:
        return 0.0, 0.0
    positions = centered @ axis / length + (np.arange(n_rows) >= len(first))
    cumulative_counts = np.searchsorted(np.sort(positions), np.arange(-11, 37) / 24)
    counts = cumulative_counts[8:] - cumulative_counts[:-8]
    peak_counts = compute_flanking_peaks(counts)
    counts, peak_counts = counts[8:32], peak_counts[8:32]
    return _compute_max_log_ratio(peak_counts, counts, _PSEUDOCOUNT), float(
        (np.sqrt(peak_counts + 0.4) - np.sqrt(counts + 0.4)).max()
    )


def _measure_gap(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """Return the pooled and the two-sided gap, from each cluster's distances to the other.

    For a range of widths, the count within that width of the boundary is compared with the count in an
    equally wide band behind it.
    """
    widths = (first.sum() + second.sum()) / (len(first) + len(second)) * 2 ** (np.arange(-31, 10) / 4)
    cumulative_counts = np.array(
        [np.searchsorted(np.sort(side), widths, "right") for side in (first, second)]
    )
    near_counts, double_width_counts, quadruple_width_counts = (
        cumulative_counts[:, :-8],
        cumulative_counts[:, 4:-4],
        cumulative_counts[:, 8:],
    )
    outer_counts = np.maximum(
        double_width_counts - near_counts, (quadruple_width_counts - double_width_counts) / 2
    )
    gap_by_side = [
        _compute_max_log_ratio(outer_counts[side], near_counts[side], _PSEUDOCOUNT) for side in (0, 1)
    ]
    return _compute_max_log_ratio(
        outer_counts.sum(axis=0), near_counts.sum(axis=0), _POOLED_PSEUDOCOUNT
    ), min(gap_by_side)


def _compute_max_log_ratio(
    high: FloatArray | IntArray, low: FloatArray | IntArray, pseudocount: int
) -> float:
    return float(np.log(((high + pseudocount) / (low + pseudocount)).max()))
