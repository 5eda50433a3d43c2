"""k-means over all partitions: the in-memory initialization, then one pass per Lloyd iteration.

The loop is that of `methods.centroids.lloyd`. Its state here is per-cluster sums, with nothing per point.
"""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.centroids.base import (
    build_centroid_fit,
    iter_initial_centers,
    resolve_n_clusters,
    resolve_n_init,
)
from covey.methods.centroids.kernels import sum_residuals
from covey.methods.centroids.kmeans import Params
from covey.methods.centroids.lloyd import (
    KMeansSolution,
    find_farthest_points,
    relocate_empty_centers,
    run_lloyd_iterations,
)
from covey.methods.centroids.parameter_selection import select_kmeans_n_clusters
from covey.methods.core import FitResult
from covey.out_of_core.partitioned_points import PartitionedPoints, WeightedPoints
from covey.runtime import FloatArray
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.sample import Sample

_STAGE = "Updating centers"


class _ClusterSums(NamedTuple):
    residual_sums: FloatArray  # (n_clusters, n_features) weighted sums of point - center
    sizes: FloatArray  # (n_clusters,) total weights
    inertia: float


def fit_partitioned_kmeans(all_points: PartitionedPoints, sample: Sample, params: Params) -> FitResult:
    """The centers and facts describe all rows. The labels are those of `sample`."""
    if params.min_cluster_size is not None or params.max_cluster_size is not None:
        raise InputError(
            t"{Option('min_cluster_size')} and {Option('max_cluster_size')} need all rows in memory. "
            t"Load the data, or omit them."
        )
    points, weights = sample.points, sample.weights
    build_coreset = partial(all_points.build_coreset, sample)
    selection = resolve_n_clusters(
        params,
        points,
        lambda candidates: select_kmeans_n_clusters(
            points, weights, candidates, params.random_state, build_coreset
        ),
    )
    n_init = resolve_n_init(params, params.n_init, random_default=10)
    rng = np.random.default_rng(params.random_state)
    initial_centers = iter_initial_centers(
        params, points, weights, selection.n_clusters, n_init, rng, coreset_builder=build_coreset
    )
    solutions = (_run_lloyd(all_points, sample, centers, params) for centers in initial_centers)
    best_solution = min(solutions, key=lambda solution: solution.inertia)
    return build_centroid_fit(best_solution, params, selection, n_init)


def _run_lloyd(
    all_points: PartitionedPoints, sample: Sample, centers: FloatArray, params: Params
) -> KMeansSolution:
    state = _PartitionedState(all_points, centers)
    n_iter, converged = run_lloyd_iterations(state, params.max_iter, params.tol)
    state.reassign_points()
    centers, inertia = _relocate_empty_clusters(all_points, state.centers, state.sums)
    nearest = find_nearest_centers(sample.points, centers)
    return KMeansSolution(centers, nearest.labels, inertia, n_iter, converged, nearest.confidence)


class _PartitionedState:
    """The out-of-core `LloydState`. It reads the partitions once for each set of centers."""

    def __init__(self, all_points: PartitionedPoints, centers: FloatArray) -> None:
        self.all_points = all_points
        self.centers = centers
        self.sums = _compute_cluster_sums(all_points, centers)
        self._are_sums_stale = False
        self._previous_inertia = np.inf

    def compute_shift_threshold(self, tol: float) -> float:
        moments = self.all_points.moments
        return float(tol * moments.scatters.mean() / moments.counts[0])

    def reassign_points(self) -> None:
        if self._are_sums_stale:
            self.sums = _compute_cluster_sums(self.all_points, self.centers)
            self._are_sums_stale = False

    def update_centers(self) -> float:
        sums = self.sums
        if not sums.sizes.all():
            sums = _refill_empty_clusters(self.all_points, self.centers, sums)
        shifts = sums.residual_sums / np.where(sums.sizes > 0, sums.sizes, 1)[:, None]
        self.centers = self.centers + shifts
        self._previous_inertia = sums.inertia
        self._are_sums_stale = True
        return float(np.square(shifts).sum())

    def has_stalled(self) -> bool:
        """Recomputed residual sums are never exactly 0, so stop once the inertia no longer decreases."""
        self.reassign_points()
        return bool(self.sums.inertia >= self._previous_inertia)


def _refill_empty_clusters(
    all_points: PartitionedPoints, centers: FloatArray, sums: _ClusterSums
) -> _ClusterSums:
    """Give each empty cluster the farthest point of a non-singleton cluster."""
    residual_sums, sizes = sums.residual_sums.copy(), sums.sizes.copy()
    empty_clusters = list(np.flatnonzero(sizes == 0))
    for point, weight in zip(*_collect_farthest_points(all_points, centers), strict=True):
        label = find_nearest_centers(point[None], centers).labels[0]
        if empty_clusters and sizes[label] > weight * (1 + 1e-9):
            for cluster, weight_change in ((label, -weight), (empty_clusters.pop(0), weight)):
                residual_sums[cluster] += weight_change * (point - centers[cluster])
                sizes[cluster] += weight_change
    return _ClusterSums(residual_sums, sizes, sums.inertia)


def _relocate_empty_clusters(
    all_points: PartitionedPoints, centers: FloatArray, sums: _ClusterSums
) -> tuple[FloatArray, float]:
    """Move each empty cluster's center to a farthest point, or drop it. Return the centers and inertia."""
    while not sums.sizes.all():
        farthest_points, _ = _collect_farthest_points(all_points, centers)
        centers = relocate_empty_centers(centers, sums.sizes > 0, farthest_points)
        sums = _compute_cluster_sums(all_points, centers)
    return centers, sums.inertia


def _compute_cluster_sums(all_points: PartitionedPoints, centers: FloatArray) -> _ClusterSums:
    return all_points.map_reduce(_STAGE, partial(_sum_partition, centers), _merge_sums)


def _sum_partition(centers: FloatArray, points: FloatArray, weights: FloatArray) -> _ClusterSums:
    nearest = find_nearest_centers(points, centers)
    residual_sums, sizes = sum_residuals(points, weights, nearest.labels, centers)
    return _ClusterSums(residual_sums, sizes, nearest.compute_inertia(weights))


def _merge_sums(left: _ClusterSums, right: _ClusterSums) -> _ClusterSums:
    return _ClusterSums(*map(operator.add, left, right, strict=True))


def _collect_farthest_points(all_points: PartitionedPoints, centers: FloatArray) -> WeightedPoints:
    farthest: WeightedPoints = all_points.map_reduce(
        _STAGE, partial(_select_farthest_points, centers), partial(_merge_farthest_points, centers)
    )
    return farthest


def _select_farthest_points(centers: FloatArray, points: FloatArray, weights: FloatArray) -> WeightedPoints:
    """Keep one point per center, which suffices even if every non-empty cluster is a singleton."""
    if not len(weights):
        return points, weights
    unique = Sample.from_rows(points, weights)
    indices = find_farthest_points(find_nearest_centers(unique.points, centers))[: len(centers)]
    return unique.points[indices], unique.weights[indices]


def _merge_farthest_points(
    centers: FloatArray, left: WeightedPoints, right: WeightedPoints
) -> WeightedPoints:
    return _select_farthest_points(centers, *map(np.concatenate, zip(left, right, strict=True)))
