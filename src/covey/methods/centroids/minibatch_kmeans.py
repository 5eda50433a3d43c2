"""Mini-batch k-means (Sculley, 2010): update the centers from one small random batch at a time.

Each center is the running mean of all points assigned to it so far, so its learning rate decays with its
count. Training stops when the smoothed batch cost stops decreasing, and one Lloyd iteration on all points
completes the fit. Data that fits in one batch is clustered by Lloyd's algorithm.

`initialize_state` and `run_minibatch_step` also implement `partial_fit`.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from covey.methods.centroids.base import (
    CentroidParams,
    build_centroid_fit,
    iter_initial_centers,
    resolve_n_init,
)
from covey.methods.centroids.initialization import draw_random_centers
from covey.methods.centroids.kernels import compute_mean_variance, sum_residuals
from covey.methods.centroids.lloyd import run_lloyd
from covey.methods.centroids.parameter_selection import select_parameters
from covey.methods.core import FitResult, Method, declare_parameter
from covey.runtime import FloatArray, Frame, emit_frame, map_frames, report_progress
from covey.spatial.distances import as_kernel_array
from covey.spatial.indexed_rows import gather_rows, select_rows_lazily
from covey.spatial.nearest_centers import as_kernel_points, find_nearest_centers
from covey.spatial.sparse import Points, take_rows
from covey.stats.sample import Sample

_STAGE = "Processing mini-batches"
_MIN_STEPS_PER_EPOCH = 10


@dataclass(frozen=True)
class Params(CentroidParams):
    batch_size: int = declare_parameter(1024, "the number of rows per batch", minimum=1, maximum=10_000_000)
    n_init: int | Literal["auto"] = declare_parameter(
        "auto", "the number of initializations compared; auto is 1, or 3 for random centers", minimum=1
    )
    init_size: int | None = declare_parameter(None, "the approximate subsample size for k-means++", minimum=1)
    max_iter: int = declare_parameter(100, "the maximum number of passes over the data", minimum=1)
    tol: float = declare_parameter(
        0.0, "the tolerance on the centers' squared shift, relative to the mean feature variance", minimum=0
    )
    max_no_improvement: int = declare_parameter(
        10, "stop after this many consecutive batches without improvement; 0 disables this", minimum=0
    )
    reassignment_ratio: float = declare_parameter(
        0.0, "reassign a center whose count is below this fraction of the largest count", minimum=0
    )


class MiniBatchState(NamedTuple):
    """The state between batches. The order of the centers is stable."""

    centers: FloatArray
    counts: FloatArray  # the cumulative weight assigned to each center
    batch_cost: float = np.inf  # the last batch's mean squared distance, before the center update
    n_since_reassignment: int = 0  # points processed since the last reassignment check


def initialize_state(
    points: Points, weights: FloatArray, n_clusters: int, params: Params, rng: np.random.Generator
) -> MiniBatchState:
    """Start from the initialization of least inertia, with at most one center per point."""
    coreset_size = max(params.init_size, 3 * n_clusters) if params.init_size else None
    n_init = _count_initializations(params)
    candidates = list(iter_initial_centers(params, points, weights, n_clusters, n_init, rng, coreset_size))

    def compute_inertia(centers: FloatArray) -> float:
        return find_nearest_centers(points, centers).compute_inertia(weights)

    centers = candidates[0] if len(candidates) == 1 else min(candidates, key=compute_inertia)
    return MiniBatchState(as_kernel_array(centers), np.zeros(len(centers)))


def run_minibatch_step(
    state: MiniBatchState, points: Points, weights: FloatArray, params: Params, rng: np.random.Generator
) -> MiniBatchState:
    """Update the centers from one batch. `weights` must be positive."""
    points, weights = as_kernel_points(points), as_kernel_array(weights)
    centers = as_kernel_array(state.centers)
    nearest = find_nearest_centers(points, centers)
    residual_sums, sizes = sum_residuals(points, weights, nearest.labels, centers)
    counts = state.counts + sizes
    costs = weights * nearest.distances**2
    centers = centers + residual_sums / np.where(counts > 0, counts, 1)[:, None]
    n_since_reassignment = state.n_since_reassignment + len(weights)
    if params.reassignment_ratio and n_since_reassignment >= 10 * len(centers):
        _reassign_low_count_centers(centers, counts, points, costs, params.reassignment_ratio, rng)
        n_since_reassignment = 0
    return MiniBatchState(centers, counts, float(costs.sum() / weights.sum()), n_since_reassignment)


def fit(sample: Sample, params: Params) -> FitResult:
    points, weights = sample.points, sample.weights
    count = select_parameters(points, weights, params)
    rng = np.random.default_rng(params.random_state)
    state = initialize_state(points, weights, count.n_clusters, params, rng)
    if len(weights) <= params.batch_size:
        solution = run_lloyd(points, weights, state.centers, params.max_iter, params.tol)
        n_steps = solution.n_iter
    else:
        state, n_steps, converged = _run_epochs(state, points, weights, params, rng)
        with map_frames(None):
            solution = run_lloyd(points, weights, state.centers, max_iter=1, tol=0)
        n_epochs = -(-n_steps // _count_steps_per_epoch(weights, params))
        solution = solution._replace(n_iter=n_epochs, converged=converged)
    result = build_centroid_fit(solution, params, count, _count_initializations(params))
    counts = np.bincount(solution.labels, weights)
    return result.replace_fields(facts={**result.facts, "n_steps": n_steps}, per_cluster={"counts": counts})


def _run_epochs(
    state: MiniBatchState, points: Points, weights: FloatArray, params: Params, rng: np.random.Generator
) -> tuple[MiniBatchState, int, bool]:
    """Return the final state, the number of steps, and whether a stopping criterion was met."""
    steps_per_epoch = _count_steps_per_epoch(weights, params)
    cumulative_weights = np.cumsum(weights)
    is_unweighted = (weights == 1).all()
    shift_threshold = params.tol * compute_mean_variance(points, weights) if params.tol else 0.0
    unit_weights = np.ones(params.batch_size)
    smoothed_cost, best_cost = 0.0, np.inf
    n_no_improvement = 0

    def make_frame() -> Frame:
        return Frame(_STAGE, find_nearest_centers(points, state.centers).labels, state.centers)

    for n_steps in range(1, params.max_iter * steps_per_epoch + 1):
        report_progress(_STAGE, n_steps)
        # Sampling in proportion to weight makes weights equivalent to duplicate rows.
        draws = np.sort(rng.random(params.batch_size)) * cumulative_weights[-1]
        indices = draws.astype(np.int64) if is_unweighted else np.searchsorted(cumulative_weights[:-1], draws)
        previous_centers = state.centers
        state = run_minibatch_step(state, gather_rows(points, indices), unit_weights, params, rng)
        if n_steps.bit_count() <= 2:  # increasingly rare, because a frame costs a pass over all points
            emit_frame(make_frame)

        smoothed_cost += (state.batch_cost - smoothed_cost) * (1 if n_steps <= 2 else 2 / steps_per_epoch)
        if smoothed_cost < best_cost:
            best_cost = smoothed_cost
            n_no_improvement = 0
        else:
            n_no_improvement += 1
        if n_no_improvement >= params.max_no_improvement > 0:
            return state, n_steps, True
        if shift_threshold and np.square(state.centers - previous_centers).sum() <= shift_threshold:
            return state, n_steps, True
    return state, n_steps, False


def _count_steps_per_epoch(weights: FloatArray, params: Params) -> int:
    return max(_MIN_STEPS_PER_EPOCH, len(weights) // params.batch_size)


def _count_initializations(params: Params) -> int:
    return resolve_n_init(params, params.n_init, random_default=3)


def _reassign_low_count_centers(
    centers: FloatArray,
    counts: FloatArray,
    points: Points,
    costs: FloatArray,
    ratio: float,
    rng: np.random.Generator,
) -> None:
    """Move centers with counts below `ratio` times the maximum to batch points sampled by cost, in place."""
    low_count_centers = np.flatnonzero(counts < min(ratio, 1) * counts.max())[: np.count_nonzero(costs) // 2]
    if len(low_count_centers):
        centers[low_count_centers] = draw_random_centers(
            take_rows(points, np.flatnonzero(costs)), costs[costs > 0], len(low_count_centers), rng
        )
        counts[low_count_centers] = np.delete(counts, low_count_centers).min()


METHOD = Method(
    name="minibatch-kmeans",
    summary="k-means fitted on small random batches.",
    params_class=Params,
    fit=fit,
    strengths="Needs few passes over large dense or sparse data, and supports incremental fitting.",
    limits="Reaches slightly higher inertia than k-means, and also assumes spherical clusters.",
    citation="Sculley (2010), Web-scale k-means clustering.",
    accepts_sparse=True,
    gather_rows=select_rows_lazily,
    curve_parameter="n_clusters",
)
