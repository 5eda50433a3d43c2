"""Constrained k-means (Bradley, Bennett and Demiriz, 2000): Lloyd's algorithm with bounds on cluster size.

Each assignment step solves a transportation problem, whose solution may split a weighted point between
clusters. After convergence, each split point is rounded to one cluster and the other points are reassigned.
If uneven weights still violate the bounds, greedy moves and swaps repair the assignment.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.centroids.kernels import compute_centers, compute_cluster_sizes, compute_mean_variance
from covey.methods.centroids.lloyd import KMeansSolution
from covey.methods.centroids.transport import Capacities, TransportPlan, solve_transport
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, report_progress
from covey.spatial.nearest_centers import find_nearest_centers

MAX_POINT_CENTER_PAIRS = 200_000_000
_MAX_ROUNDING_PASSES = 8
_MAX_SWAP_CANDIDATES = 1000  # the points nearest to a cluster boundary
_STAGE = "Applying size constraints"


class PackingError(InputError):
    """No assignment of the indivisible weights was found that satisfies the size constraints."""


@dataclass(frozen=True)
class SizeConstraints:
    """The minimum and maximum total weight of a cluster."""

    min_size: float
    max_size: float

    @classmethod
    def from_bounds(
        cls, min_size: float | None, max_size: float | None, weights: FloatArray
    ) -> SizeConstraints:
        total_weight, max_weight = float(weights.sum()), float(weights.max())
        if min_size is not None and max_size is not None and min_size > max_size:
            raise InputError(
                t"{Option('min_cluster_size')} ({min_size:g}) exceeds {Option('max_cluster_size')} "
                t"({max_size:g}). Swap the values."
            )
        if max_size is not None and max_weight > max_size:
            raise InputError(
                t"One row and its duplicates have weight {max_weight:g}, and identical rows always share "
                t"a cluster. Increase {Option('max_cluster_size')} from {max_size:g}."
            )
        return cls(max(min_size or 0, float(weights.min())), min(max_size or total_weight, total_weight))

    def to_capacities(self, n_clusters: int) -> Capacities:
        return Capacities(
            np.full(n_clusters, float(self.min_size)), np.full(n_clusters, float(self.max_size))
        )

    def validate_count(self, n_clusters: int, weights: FloatArray) -> None:
        self.filter_feasible_counts(range(n_clusters, n_clusters + 1), weights)

    def filter_feasible_counts(self, requested: range, weights: FloatArray) -> range:
        """Return the requested cluster counts that can hold the total weight. Raise if there are none."""
        if requested.step < 0:
            requested = requested[::-1]
        total_weight = float(weights.sum())
        min_count = int(np.ceil(total_weight / self.max_size * (1 - 1e-13)))
        max_count = int(min(total_weight / self.min_size * (1 + 1e-13), len(weights)))
        n_skipped = max(0, -((requested.start - min_count) // requested.step))
        feasible = range(
            requested.start + n_skipped * requested.step, min(requested.stop, max_count + 1), requested.step
        )
        if feasible:
            return feasible
        remedy = t"Relax the size limits."
        if min_count <= max_count:
            remedy = t"Set {Option('n_clusters')} from {min_count} to {max_count}, or relax the size limits."
        raise InputError(
            t"A total row weight of {total_weight:g} cannot be divided into the requested number of clusters "
            t"with sizes from {self.min_size:g} to {self.max_size:g}. {remedy}"
        )


def run_constrained_lloyd(
    points: FloatArray,
    weights: FloatArray,
    unconstrained: KMeansSolution,
    constraints: SizeConstraints,
    max_iter: int,
    tol: float,
) -> KMeansSolution:
    """Continue from the `unconstrained` solution until the centers converge under `constraints`."""
    centers = unconstrained.centers
    capacities = constraints.to_capacities(len(unconstrained.centers))
    if not capacities.compute_violations(
        compute_cluster_sizes(unconstrained.labels, weights, len(centers))
    ).any():
        return unconstrained
    if len(points) * len(centers) > MAX_POINT_CENTER_PAIRS:
        raise InputError(
            t"Size limits support at most {MAX_POINT_CENTER_PAIRS:,} row-cluster pairs; got {len(points):,} "
            t"rows and {len(centers):,} clusters. Fit a sample of the rows, or reduce {Option('n_clusters')}."
        )
    shift_threshold = tol * compute_mean_variance(points, weights)
    prices = np.zeros(len(centers))
    for n_iter in range(1, max_iter + 1):
        report_progress(_STAGE, n_iter)
        plan = solve_transport(points, weights, centers, capacities, prices)
        emit_frame(partial(Frame, _STAGE, plan.labels, centers))
        means = compute_centers(points, weights, plan.labels, centers)
        converged = bool(np.square(means - centers).sum() <= shift_threshold)
        if converged or n_iter == max_iter:
            break
        centers, prices = means, plan.prices
    labels = _compute_integral_labels(points, weights, centers, capacities, plan)
    centers = compute_centers(points, weights, labels, centers)
    nearest = find_nearest_centers(points, centers)
    inertia = weights @ np.square(points - centers[labels]).sum(axis=1)
    confidence = np.where(nearest.labels == labels, nearest.confidence, 0.0)
    return KMeansSolution(
        centers, labels, float(inertia), unconstrained.n_iter + n_iter, converged, confidence
    )


def _compute_integral_labels(
    points: FloatArray, weights: FloatArray, centers: FloatArray, capacities: Capacities, plan: TransportPlan
) -> IntArray:
    """Round `plan`. While that violates a capacity, fix the rounded points and solve again for the others."""
    labels = plan.labels.copy()
    free_indices = np.arange(len(points))
    for _ in range(_MAX_ROUNDING_PASSES):
        labels[free_indices] = plan.labels
        sizes = _round_split_points(
            labels, weights, free_indices[plan.split_indices], plan.split_weights, capacities
        )
        free_indices = np.delete(free_indices, plan.split_indices)
        fixed_sizes = sizes - compute_cluster_sizes(labels[free_indices], weights[free_indices], len(centers))
        remaining = Capacities(np.maximum(capacities.low - fixed_sizes, 0), capacities.high - fixed_sizes)
        if (
            _is_within_capacity(capacities, sizes)
            or not len(free_indices)
            or not remaining.is_feasible(weights[free_indices].sum())
        ):
            break
        plan = solve_transport(points[free_indices], weights[free_indices], centers, remaining, plan.prices)
    while not _is_within_capacity(capacities, compute_cluster_sizes(labels, weights, len(centers))):
        report_progress(_STAGE)
        if not _apply_best_swap(points, weights, centers, capacities, labels):
            raise PackingError(
                f"Found no assignment with cluster sizes from {capacities.low[0]:g} to "
                f"{capacities.high[0]:g}. A row and its duplicates cannot be split between clusters, "
                f"and their weight is up to {weights.max():g}. Relax the size limits."
            )
    return labels


def _is_within_capacity(capacities: Capacities, sizes: FloatArray) -> bool:
    return bool(sizes.all() and np.abs(capacities.compute_violations(sizes)).max() <= 1e-11 * sizes.sum())


def _apply_best_swap(
    points: FloatArray, weights: FloatArray, centers: FloatArray, capacities: Capacities, labels: IntArray
) -> bool:
    """Apply to `labels` the move or swap of least cost per unit of violation removed. False if none helps."""
    n_clusters = len(centers)
    sizes = compute_cluster_sizes(labels, weights, len(centers))
    nearest = find_nearest_centers(points, centers)
    confidence = np.where(nearest.labels == labels, nearest.confidence, 0)
    candidates = np.argsort(confidence, kind="stable")[:_MAX_SWAP_CANDIDATES]
    # A dummy point of weight 0 in each cluster makes a move a special case of a swap.
    candidate_labels = np.r_[labels[candidates], np.arange(n_clusters)]
    candidate_weights = np.r_[weights[candidates], np.zeros(n_clusters)]
    costs = np.zeros((len(candidate_labels), n_clusters))
    costs[: len(candidates)] = np.transpose(
        [np.square(points[candidates] - center).sum(axis=1) for center in centers]
    )
    move_costs = (
        candidate_weights[:, None] * (costs - costs[np.arange(len(candidate_labels)), candidate_labels, None])
    )[:, candidate_labels]
    candidate_capacities = Capacities(
        capacities.low[candidate_labels, None], capacities.high[candidate_labels, None]
    )
    candidate_sizes = sizes[candidate_labels, None]
    violation_decrease = np.abs(candidate_capacities.compute_violations(candidate_sizes)) - np.abs(
        candidate_capacities.compute_violations(
            candidate_sizes - candidate_weights[:, None] + candidate_weights
        )
    )
    violation_decrease = np.where(
        candidate_labels[:, None] != candidate_labels, violation_decrease + violation_decrease.T, 0
    )
    pairs = np.argwhere(violation_decrease > 1e-12 * sizes.sum())
    if len(pairs):
        first, second = pairs[((move_costs + move_costs.T)[*pairs.T] / violation_decrease[*pairs.T]).argmin()]
        for index, new_label in ((first, candidate_labels[second]), (second, candidate_labels[first])):
            labels[candidates[index : index + 1]] = new_label  # an empty slice for a dummy point
    return bool(len(pairs))


def _round_split_points(
    labels: IntArray,
    weights: FloatArray,
    split_indices: IntArray,
    split_weights: FloatArray,
    capacities: Capacities,
) -> FloatArray:
    """Assign each split point to the cluster, among its own, that adds least violation. Return the sizes."""
    n_clusters = len(capacities.low)
    sizes = (
        np.bincount(labels, weights, n_clusters)
        - np.bincount(labels[split_indices], weights[split_indices], n_clusters)
        + split_weights.sum(axis=0)
    )
    for index in np.argsort(-weights[split_indices], kind="stable"):
        weight = weights[split_indices[index]]
        sizes = sizes - split_weights[index]
        violation_increase = np.abs(capacities.compute_violations(sizes + weight)) - np.abs(
            capacities.compute_violations(sizes)
        )
        cluster = np.lexsort((-split_weights[index], violation_increase, split_weights[index] == 0))[0]
        labels[split_indices[index]] = cluster
        sizes[cluster] += weight
    return compute_cluster_sizes(labels, weights, n_clusters)
