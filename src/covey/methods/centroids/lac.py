"""Locally adaptive clustering (LAC; Domeniconi et al., 2007): k-means with per-cluster feature weights.

A cluster's weights are softmax(-variance / h), which favors the features in which it has low variance. Each
point is assigned to the nearest center under that center's weights, so clusters in different subspaces are
found even if their other features are noise. The objective is not monotonic, so `max_iter` ends any cycle.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.methods.centroids.base import (
    CentroidParams,
    ClusterCount,
    build_centroid_fit,
    iter_initial_centers,
    resolve_n_clusters,
    resolve_n_init,
)
from covey.methods.centroids.coreset import build_coreset
from covey.methods.centroids.kernels import compute_centers, compute_cluster_variances, compute_mean_variance
from covey.methods.centroids.lloyd import KMeansSolution, assign_and_relocate_empty
from covey.methods.centroids.parameter_selection import select_lac_n_clusters
from covey.methods.core import FitResult, Method, NearestCenterPredictor, declare_parameter
from covey.runtime import BoolArray, FloatArray, Frame, emit_frame, map_frames, report_progress
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.sample import Sample

_STAGE = "Updating feature weights"
_MIN_CORESET_SIZE = 3000
_CORESET_POINTS_PER_CENTER = 50
_MAX_SELECTION_ITERATIONS = 20


@dataclass(frozen=True)
class Params(CentroidParams):
    h: float = declare_parameter(
        0.2,
        "the temperature of the feature weights, relative to the mean variance; large values give k-means",
        above=0,
        sweep=(0.05, 0.1, 0.2, 0.5, 1.0),
    )
    n_init: int = declare_parameter(10, "the number of initializations", minimum=1)
    max_iter: int = declare_parameter(100, "the maximum number of iterations per initialization", minimum=1)
    tol: float = declare_parameter(
        1e-4, "the tolerance on the centers' squared shift, relative to the mean feature variance", minimum=0
    )


class _FeatureStatistics(NamedTuple):
    is_varying: BoolArray  # a constant feature is excluded, or it would get every cluster's highest weight
    mean_variance: float  # over the varying features


class _LACSolution(NamedTuple):
    solution: KMeansSolution
    column_weights: FloatArray  # (n_clusters, n_features)
    objective: float


def fit(sample: Sample, params: Params) -> FitResult:
    points, weights = sample.points, sample.weights
    is_varying = (points != points[0]).any(axis=0) | (len(points) == 1)
    mean_variance = compute_mean_variance(points, weights) / is_varying.mean()
    statistics = _FeatureStatistics(is_varying, mean_variance or 1.0)
    count = _select_parameters(points, weights, statistics, params)
    n_init = resolve_n_init(params, params.n_init, random_default=params.n_init)
    best = _fit_lac(points, weights, count.n_clusters, n_init, statistics, params)
    result = build_centroid_fit(best.solution, params, count, n_init)
    return result.replace_fields(
        predictor=NearestCenterPredictor(result.predictor.labels, best.solution.centers, best.column_weights),
        per_cluster={"column_weights": best.column_weights.copy()},
        facts={**result.facts, "objective": best.objective},
    )


def _select_parameters(
    points: FloatArray, weights: FloatArray, statistics: _FeatureStatistics, params: Params
) -> ClusterCount:
    selection_params = replace(params, max_iter=min(params.max_iter, _MAX_SELECTION_ITERATIONS))

    def solve_lac(
        points: FloatArray, weights: FloatArray, n_clusters: int, n_init: int, rng: np.random.Generator
    ) -> KMeansSolution:
        return _run_restarts(points, weights, n_clusters, n_init, statistics, selection_params, rng).solution

    select_from_range = partial(
        select_lac_n_clusters,
        points,
        weights,
        seed=params.random_state,
        solve_lac=solve_lac,
        max_n_init=params.n_init,
    )
    return resolve_n_clusters(params, points, select_from_range)


def _fit_lac(
    points: FloatArray,
    weights: FloatArray,
    n_clusters: int,
    n_init: int,
    statistics: _FeatureStatistics,
    params: Params,
) -> _LACSolution:
    """Fit a fixed number of clusters. On large data, compare the initializations on a coreset."""
    rng = np.random.default_rng(params.random_state)
    if n_init > 1:
        coreset_size = max(_MIN_CORESET_SIZE, _CORESET_POINTS_PER_CENTER * n_clusters)
        coreset_points, coreset_weights = build_coreset(points, weights, n_clusters, coreset_size, rng)
        if coreset_points is not points:
            with map_frames(None):
                best = _run_restarts(
                    coreset_points, coreset_weights, n_clusters, n_init, statistics, params, rng
                )
            return _run_lac(points, weights, best.solution.centers, best.column_weights, statistics, params)
    return _run_restarts(points, weights, n_clusters, n_init, statistics, params, rng)


def _run_restarts(
    points: FloatArray,
    weights: FloatArray,
    n_clusters: int,
    n_init: int,
    statistics: _FeatureStatistics,
    params: Params,
    rng: np.random.Generator,
) -> _LACSolution:
    uniform_weights = statistics.is_varying / statistics.is_varying.sum()
    runs = (
        _run_lac(points, weights, centers, np.tile(uniform_weights, (len(centers), 1)), statistics, params)
        for centers in iter_initial_centers(params, points, weights, n_clusters, n_init, rng)
    )
    return min(runs, key=lambda run: run.objective)


def _run_lac(
    points: FloatArray,
    weights: FloatArray,
    centers: FloatArray,
    column_weights: FloatArray,
    statistics: _FeatureStatistics,
    params: Params,
) -> _LACSolution:
    h = min(max(params.h, 1e-50), 1e15) * statistics.mean_variance  # the softmax saturates beyond these
    shift_threshold = params.tol * statistics.mean_variance
    n_iter = 0
    converged = False
    while n_iter < params.max_iter and not converged:
        report_progress(_STAGE, n_iter)
        labels = find_nearest_centers(points, centers, column_weights).labels
        variances = compute_cluster_variances(points, weights, labels, centers)
        column_weights = _compute_column_weights(variances, h, statistics.is_varying)
        centers, nearest, column_weights = assign_and_relocate_empty(points, centers, column_weights)
        emit_frame(partial(Frame, _STAGE, nearest.labels, centers, {"column_weights": column_weights}))
        means = compute_centers(points, weights, nearest.labels, centers)
        converged = bool(np.square(means - centers).sum() <= shift_threshold)
        centers = means
        n_iter += 1
    centers, nearest, column_weights = assign_and_relocate_empty(points, centers, column_weights)
    inertia = nearest.compute_inertia(weights)
    negative_entropy = (column_weights * np.log(np.where(column_weights > 0, column_weights, 1))).sum(axis=1)
    objective = inertia / weights.sum() + h * np.average(negative_entropy[nearest.labels], weights=weights)
    solution = KMeansSolution(centers, nearest.labels, inertia, n_iter, converged, nearest.confidence)
    return _LACSolution(solution, column_weights, float(objective))


def _compute_column_weights(variances: FloatArray, h: float, is_varying: BoolArray) -> FloatArray:
    """Return softmax(-variances / h) over each cluster's varying features."""
    variances = np.where(is_varying, variances, np.inf)
    with np.errstate(over="ignore"):
        unnormalized = np.exp((variances.min(axis=1, keepdims=True) - variances) / h)
    return np.asarray(unnormalized / unnormalized.sum(axis=1, keepdims=True))


METHOD = Method(
    name="lac",
    summary="k-means in which each cluster gives more weight to the features where its variance is low.",
    params_class=Params,
    fit=fit,
    strengths="Finds clusters in different subspaces, and reports the feature weights of each.",
    limits="Features need comparable scales. A feature with few values can take all of a cluster's weight.",
    citation="Domeniconi and others (2007), Locally adaptive metrics for clustering high dimensional data.",
    max_rows=20_000_000,
    curve_parameter="n_clusters",
)
