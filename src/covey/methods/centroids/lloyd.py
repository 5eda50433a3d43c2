"""Lloyd's algorithm (Lloyd, 1982): alternate nearest-center assignment and moving each center to its mean.

The iterations are exact, but skip most points using the bound of Hamerly (2010). A point's *margin* is the
distance to its second-nearest center minus the distance to its nearest. One iteration reduces the margin by
at most the shift of its own center plus the largest shift of another. Each cluster accumulates this bound as
its *drift*, and a point is reassigned only once the drift since its last assignment reaches its margin.

Kernel shapes: `centers` and `residual_sums` (n_clusters, n_features); `sizes`, `peak_sizes`, `shifts` and
`drift` (n_clusters,); `labels` and `drift_limits` (n_points,).
"""

from typing import NamedTuple, Protocol

import numpy as np

from covey.methods.centroids.kernels import accumulate_residuals, compute_mean_variance, sum_residuals
from covey.runtime import BoolArray, FloatArray, Frame, IntArray, emit_frame, kernel, report_progress
from covey.spatial.distances import as_kernel_array
from covey.spatial.nearest_centers import (
    NearestCenters,
    as_kernel_points,
    find_nearest_centers,
    make_center_search,
    map_search_blocks,
)
from covey.spatial.sparse import Points, to_dense

_STAGE = "Updating centers"


class KMeansSolution(NamedTuple):
    centers: FloatArray
    labels: IntArray  # no cluster is empty
    inertia: float
    n_iter: int
    converged: bool
    confidence: FloatArray


class LloydState(Protocol):
    """The centers and the points' assignment to them. A new state has already assigned the points."""

    def compute_shift_threshold(self, tol: float) -> float:
        """Return `tol` times the mean feature variance. Called once, before the first center update."""

    def reassign_points(self) -> None:
        """Assign each point to its nearest center."""

    def update_centers(self) -> float:
        """Move each center to its cluster's mean, and return the sum of the squared shifts."""

    def has_stalled(self) -> bool:
        """Whether the last center update was only rounding error, although it exceeded the threshold."""


def run_lloyd_iterations(state: LloydState, max_iter: int, tol: float) -> tuple[int, bool]:
    """Update `state` until it converges. Return the number of iterations, and whether it converged."""
    shift_threshold = state.compute_shift_threshold(tol)
    n_iter = 0
    converged = False
    while n_iter < max_iter and not converged:
        report_progress(_STAGE, n_iter)
        if n_iter:
            state.reassign_points()
        converged = state.update_centers() <= shift_threshold or state.has_stalled()
        n_iter += 1
    return n_iter, converged


def run_lloyd(
    points: Points, weights: FloatArray, centers: FloatArray, max_iter: int = 300, tol: float = 1e-4
) -> KMeansSolution:
    """Iterate until the centers' squared shifts sum to at most `tol` times the mean feature variance.

    `weights` must be positive. Centers in excess of the number of distinct points are dropped.
    """
    points, weights = as_kernel_points(points), as_kernel_array(weights)
    state = _HamerlyState(points, weights, np.array(centers, dtype=np.float64, order="C"))
    n_iter, converged = run_lloyd_iterations(state, max_iter, tol)
    centers, nearest, _ = assign_and_relocate_empty(points, state.centers, None)
    inertia = nearest.compute_inertia(weights)
    return KMeansSolution(centers, nearest.labels, inertia, n_iter, converged, nearest.confidence)


def assign_and_relocate_empty[Weights: (FloatArray, None)](
    points: Points, centers: FloatArray, column_weights: Weights
) -> tuple[FloatArray, NearestCenters, Weights]:
    """Assign all points. Move each empty cluster's center to a farthest point, or drop it if none is left."""
    while True:
        nearest = find_nearest_centers(points, centers, column_weights)
        is_occupied = np.bincount(nearest.labels, minlength=len(centers)) > 0
        if is_occupied.all():
            return centers, nearest, column_weights
        farthest = find_farthest_points(nearest)[: np.count_nonzero(~is_occupied)]
        centers = relocate_empty_centers(centers, is_occupied, to_dense(points[farthest]))
        if column_weights is not None and not len(farthest):
            column_weights = column_weights[is_occupied]


def relocate_empty_centers(
    centers: FloatArray, is_occupied: BoolArray, farthest_points: FloatArray
) -> FloatArray:
    """Move the empty clusters' centers to `farthest_points`, in order. Drop them if there are no points."""
    if not len(farthest_points):
        return centers[is_occupied]
    empty_clusters = np.flatnonzero(~is_occupied)[: len(farthest_points)]
    centers = centers.copy()
    centers[empty_clusters] = farthest_points[: len(empty_clusters)]
    return centers


def find_farthest_points(nearest: NearestCenters) -> IntArray:
    """Return the indices of the points that do not coincide with a center, by decreasing distance."""
    return np.argsort(-nearest.distances, kind="stable")[: np.count_nonzero(nearest.distances)]


class _HamerlyState:
    """The in-memory `LloydState`: labels, Hamerly bounds and per-cluster sums, updated incrementally."""

    def __init__(self, points: Points, weights: FloatArray, centers: FloatArray) -> None:
        self.points, self.weights, self.centers = points, weights, centers
        nearest = find_nearest_centers(points, centers)
        self.labels, self.initial_inertia = nearest.labels, nearest.compute_inertia(weights)
        # The drift at which each point must be reassigned.
        self.drift_limits = np.subtract(
            nearest.second_distances, nearest.distances, out=nearest.second_distances
        )
        self.residual_sums, self.sizes = sum_residuals(points, weights, self.labels, centers)
        self.drift, self.peak_sizes, self.shifts = np.zeros((3, len(centers)))

    def compute_shift_threshold(self, tol: float) -> float:
        return tol * self._compute_initial_variance() if tol else 0.0

    def _compute_initial_variance(self) -> float:
        """Return the mean feature variance. Valid only before the first center update.

        It follows from the cluster sums, unless very distant initial centers cause cancellation.
        """
        total = _compute_total_sum_of_squares(
            self.initial_inertia, self.centers, self.residual_sums, self.sizes
        )
        if total <= 1e-9 * self.initial_inertia:
            return compute_mean_variance(self.points, self.weights)
        return float(total / self.sizes.sum() / self.centers.shape[1])

    def reassign_points(self) -> None:
        points, weights, centers = self.points, self.weights, self.centers
        search_centers = make_center_search(points, centers, allow_bounds=True)

        def reassign_block(start: int, stop: int) -> tuple[IntArray, IntArray, IntArray]:
            indices = np.empty(stop - start, dtype=np.int64)
            n_stale = _find_stale_points(
                self.labels[start:stop], self.drift_limits[start:stop], self.drift, start, indices
            )
            indices = indices[:n_stale]
            nearest = NearestCenters.create_empty(n_stale)
            old_labels = np.empty(n_stale, dtype=np.int64)
            search_centers(indices, nearest)
            n_moved = _store_assignments(
                indices, *nearest, self.drift, self.labels, self.drift_limits, old_labels
            )
            return indices[:n_moved], nearest.labels[:n_moved], old_labels[:n_moved]

        blocks = map_search_blocks(reassign_block, points, centers)
        if len(blocks) == 1:
            indices, new_labels, old_labels = blocks[0]
        else:
            indices, new_labels, old_labels = map(np.concatenate, zip(*blocks, strict=True))
        accumulate_residuals(
            points, weights, indices, new_labels, 1.0, centers, self.residual_sums, self.sizes
        )
        accumulate_residuals(
            points, weights, indices, old_labels, -1.0, centers, self.residual_sums, self.sizes
        )

    def update_centers(self) -> float:
        emit_frame(lambda: Frame(_STAGE, self.labels.copy(), self.centers.copy()))
        if _has_depleted_cluster(self.sizes, self.peak_sizes):
            self._refill_empty_clusters()
        return _move_centers(self.centers, self.residual_sums, self.sizes, self.shifts, self.drift)

    def has_stalled(self) -> bool:
        return False  # incremental sums give a shift of exactly 0 once no point changes cluster

    def _refill_empty_clusters(self) -> None:
        """Give each empty cluster the farthest point of a non-singleton cluster, and recompute the sums."""
        member_counts = np.bincount(self.labels, minlength=len(self.centers))
        empty_clusters = list(np.flatnonzero(member_counts == 0))
        if empty_clusters:
            for index in find_farthest_points(find_nearest_centers(self.points, self.centers)):
                if member_counts[self.labels[index]] > 1:
                    member_counts[self.labels[index]] -= 1
                    self.labels[index] = empty_clusters.pop(0)
                    self.drift_limits[index] = 0.0
                if not empty_clusters:
                    break
        self.residual_sums, self.sizes = sum_residuals(self.points, self.weights, self.labels, self.centers)
        self.peak_sizes = self.sizes.copy()


@kernel
def _compute_total_sum_of_squares(
    sum_of_squares: float, centers: FloatArray, residual_sums: FloatArray, sizes: FloatArray
) -> float:
    """Convert the sum of squares about the centers (the inertia) to that about the overall mean."""
    for feature in range(centers.shape[1]):
        offset_sum, total_weight = 0.0, 0.0
        for k in range(len(centers)):
            offset = centers[k, feature] - centers[0, feature]
            sum_of_squares += offset * (2 * residual_sums[k, feature] + sizes[k] * offset)
            offset_sum = offset_sum + residual_sums[k, feature] + sizes[k] * offset
            total_weight += sizes[k]
        sum_of_squares -= offset_sum * (offset_sum / total_weight)
    return sum_of_squares


@kernel
def _find_stale_points(
    labels: IntArray, drift_limits: FloatArray, drift: FloatArray, first_index: int, indices: IntArray
) -> int:
    """Write to `indices` the points of one block whose bound has expired, and return their count."""
    count = 0
    for i in range(len(labels)):
        indices[np.uint64(count)] = first_index + i
        count += drift_limits[i] <= drift[labels[i]]
    return count


@kernel
def _store_assignments(
    indices: IntArray,
    new_labels: IntArray,
    distances: FloatArray,
    second_distances: FloatArray,
    drift: FloatArray,
    labels: IntArray,
    drift_limits: FloatArray,
    old_labels: IntArray,
) -> int:
    """Update `labels` and `drift_limits` for the points at `indices`, and return how many changed cluster.

    Those points are compacted to the front of `indices`, `new_labels` and `old_labels`, each (n_stale,).
    """
    n_moved = 0
    for i in range(len(indices)):
        index, new_label = indices[i], new_labels[i]
        drift_limits[index] = drift[new_label] + (second_distances[i] - distances[i])
        if labels[index] != new_label:
            indices[n_moved], new_labels[n_moved], old_labels[n_moved], labels[index] = (
                index,
                new_label,
                labels[index],
                new_label,
            )
            n_moved += 1
    return n_moved


@kernel
def _has_depleted_cluster(sizes: FloatArray, peak_sizes: FloatArray) -> bool:
    """Whether a cluster is empty, or has lost so much weight that rounding error dominates its sums."""
    is_depleted = False
    for k in range(len(sizes)):
        peak_sizes[k] = sizes[k] if sizes[k] > peak_sizes[k] else peak_sizes[k]
        is_depleted |= sizes[k] <= 1e-4 * peak_sizes[k]
    return is_depleted


@kernel(fastmath=True)
def _move_centers(
    centers: FloatArray, residual_sums: FloatArray, sizes: FloatArray, shifts: FloatArray, drift: FloatArray
) -> float:
    """Move the centers to the means, reset `residual_sums`, add to `drift`, and return the squared shift."""
    total_squared_shift, largest, second_largest = 0.0, 0.0, 0.0
    for k in range(len(centers)):
        squared_shift, size = 0.0, sizes[k] if sizes[k] > 0 else 1.0
        for feature in range(centers.shape[1]):
            mean = centers[k, feature] + residual_sums[k, feature] / size
            squared_shift += (mean - centers[k, feature]) ** 2
            centers[k, feature], residual_sums[k, feature] = mean, 0.0
        total_squared_shift += squared_shift
        shift = shifts[k] = np.sqrt(squared_shift)
        if shift > second_largest:
            largest, second_largest = (shift, largest) if shift > largest else (largest, shift)
    for k in range(len(centers)):
        drift[k] += shifts[k] + (second_largest if shifts[k] == largest else largest)
    return total_squared_shift
