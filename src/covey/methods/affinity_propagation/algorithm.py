"""Affinity propagation (Frey and Dueck, 2007): exemplars are selected by message passing.

The objective is the sum of each point's similarity to its exemplar, where an exemplar contributes its
preference instead. So a lower preference is a higher cost per cluster. For a given number of clusters,
`parameter_selection` searches for that cost.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.affinity_propagation.kernels import (
    PropagationOptions,
    PropagationResult,
    propagate_messages,
)
from covey.methods.affinity_propagation.parameter_selection import search_cluster_cost, select_parameters
from covey.methods.affinity_propagation.parameters import Params
from covey.methods.affinity_propagation.similarities import (
    CandidateProblem,
    EuclideanSimilarities,
    PrecomputedSimilarities,
    Similarities,
)
from covey.methods.core import AffinityMatrix, FitResult, Method
from covey.methods.core.graph_helpers import describe_cluster_shortfall
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, map_frames
from covey.spatial.approximate_knn import find_neighbors
from covey.stats.sample import Sample

MAX_DENSE_POINTS = 5000  # points in a dense similarity matrix
_MAX_SEARCH_POINTS = 800  # the same limit during a preference search


def fit(data: Sample | AffinityMatrix, params: Params) -> FitResult:
    if params.preference is not None and params.n_clusters is not None:
        raise InputError(
            t"The preference determines the number of clusters. "
            t"Pass either {Option('preference')} or {Option('n_clusters')}, not both."
        )
    similarities: Similarities
    if isinstance(data, Sample):
        similarities = EuclideanSimilarities(data.points, data.weights)
    else:
        similarities = PrecomputedSimilarities.from_matrix(data.matrix)
    n_clusters, curve = select_parameters(data, params)
    if n_clusters is None:
        preference, propagation, problem = _run_at_preference(data, similarities, params)
    else:
        preference, propagation, problem = _run_for_n_clusters(similarities, params, n_clusters)
    exemplars = problem.candidates[propagation.exemplars]
    result = similarities.refine_exemplars(exemplars, _expand_preference(preference, data))

    def make_frame() -> Frame:
        centers = None if result.centers is None else result.centers.copy()
        return Frame("Assigning rows to exemplars", result.labels.copy(), centers)

    emit_frame(make_frame)
    return replace(
        result,
        params={"preference": preference, "n_clusters": None if n_clusters is None else result.n_clusters},
        curve=curve,
        facts={**result.facts, "n_iter": propagation.n_iter, "converged": propagation.converged},
        notes=_collect_notes(params, propagation, result, len(problem.candidates)),
    )


def _run_at_preference(
    data: Sample | AffinityMatrix, similarities: Similarities, params: Params
) -> tuple[float | FloatArray, PropagationResult, CandidateProblem]:
    requested = params.preference
    preference = (
        similarities.compute_median_and_max()[0]
        if requested is None or isinstance(requested, str)
        else requested
    )
    preferences = _expand_preference(preference, data)
    problem = _build_problem(similarities, params, preferences, MAX_DENSE_POINTS)
    return (
        preference,
        _run_propagation(similarities, problem, preferences[problem.candidates], params),
        problem,
    )


def _run_for_n_clusters(
    similarities: Similarities, params: Params, n_clusters: int
) -> tuple[float, PropagationResult, CandidateProblem]:
    problem = _build_problem(
        similarities, params, None, min(max(_MAX_SEARCH_POINTS, 10 * n_clusters), MAX_DENSE_POINTS)
    )
    n_candidates = len(problem.candidates)
    median, max_similarity = similarities.compute_median_and_max()
    # The initial estimate is approximately right for uniform points in two dimensions.
    cluster_cost = (max_similarity - median) * float(similarities.weights.sum()) / (2 * n_clusters**2)
    if n_clusters >= n_candidates or (n_clusters == 1 and isinstance(problem.similarities, np.ndarray)):
        preference = max_similarity if n_clusters > 1 else max_similarity - 4 * cluster_cost
        return preference, PropagationResult(np.arange(min(n_clusters, n_candidates)), 0, True), problem

    def run_at_cost(cluster_cost: float) -> PropagationResult:
        return _run_propagation(
            similarities, problem, np.full(n_candidates, max_similarity - cluster_cost), params
        )

    cluster_cost, propagation = search_cluster_cost(run_at_cost, cluster_cost or 1.0, n_clusters)
    if isinstance(problem.similarities, np.ndarray):
        propagation = propagation._replace(
            exemplars=_adjust_exemplar_count(problem.similarities, propagation.exemplars, n_clusters)
        )
    return float(max_similarity - cluster_cost), propagation, problem


def _adjust_exemplar_count(similarities: FloatArray, exemplars: IntArray, n_clusters: int) -> IntArray:
    """Greedily remove or add exemplars, because no preference yields certain numbers of clusters."""
    while len(exemplars) != n_clusters:
        exemplar_similarities = similarities[:, exemplars]
        if len(exemplars) > n_clusters:
            second, best = np.partition(exemplar_similarities, -2, axis=1)[:, -2:].T
            exemplars = np.delete(
                exemplars,
                np.bincount(exemplar_similarities.argmax(axis=1), best - second, len(exemplars)).argmin(),
            )
        else:
            gains = np.maximum(similarities - exemplar_similarities.max(axis=1, keepdims=True), 0).sum(axis=0)
            gains[exemplars] = -1
            exemplars = np.append(exemplars, gains.argmax())
    return exemplars


def _build_problem(
    similarities: Similarities,
    params: Params,
    preferences: FloatArray | None,
    max_candidates: int,
) -> CandidateProblem:
    if isinstance(similarities, PrecomputedSimilarities):
        return CandidateProblem(similarities.matrix, np.arange(similarities.matrix.shape[0]))
    if params.n_neighbors:
        return similarities.build_sparse_problem(params.n_neighbors)
    return similarities.build_dense_problem(preferences, max_candidates)


def _run_propagation(
    similarities: Similarities,
    problem: CandidateProblem,
    preferences: FloatArray,
    params: Params,
) -> PropagationResult:
    """In frames, a point that is not a candidate takes the label of the nearest candidate."""
    options = PropagationOptions(
        params.damping, params.max_iter, params.convergence_iter, params.random_state
    )
    if isinstance(similarities, PrecomputedSimilarities):
        return propagate_messages(problem.similarities, preferences, options)
    coordinates = similarities.points[problem.candidates]
    get_nearest_candidates = cache(lambda: find_neighbors(coordinates, similarities.points, 1).indices[:, 0])
    with map_frames(lambda frame: replace(frame, labels=frame.labels[get_nearest_candidates()])):
        return propagate_messages(problem.similarities, preferences, options, coordinates)


def _expand_preference(preference: float | FloatArray, data: Sample | AffinityMatrix) -> FloatArray:
    """Return one preference per point. Duplicate rows get the maximum of their preferences."""
    if not isinstance(preference, np.ndarray):
        return np.full(len(data.weights), preference)
    if preference.shape != data.point_of_row.shape or not np.isfinite(preference).all():
        raise InputError(
            t"{Option('preference')} must be one finite number, "
            t"or one for each of the {len(data.point_of_row):,} rows."
        )
    maxima = np.full(len(data.weights) + 1, -np.inf)
    np.maximum.at(maxima, data.point_of_row, preference)
    return maxima[:-1]


def _collect_notes(
    params: Params, propagation: PropagationResult, result: FitResult, n_candidates: int
) -> tuple[Diagnostic, ...]:
    n_points = len(result.labels)
    notes = list(describe_cluster_shortfall(params.n_clusters, n_points))
    if not propagation.converged:
        message = (
            t"Message passing did not converge in {propagation.n_iter} iterations, so the exemplars may be "
            t"suboptimal. Increase {Option('damping')} or {Option('max_iter')}."
        )
        notes.append(Diagnostic("not_converged", message))
    elif propagation.n_iter:
        message = t"Message passing converged after {propagation.n_iter} iterations."
        notes.append(Diagnostic("converged", message))
    if n_candidates < n_points:
        message = t"Sparse nearest-neighbor runs first narrowed the candidate exemplars to {n_candidates:,}."
        notes.append(Diagnostic("reduced_candidates", message))
    if params.n_clusters and result.n_clusters != min(params.n_clusters, n_points):
        message = (
            t"No preference was found that gives {params.n_clusters} clusters, "
            t"because each row's exemplar must be one of its neighbors."
        )
        notes.append(Diagnostic("unreachable_n_clusters", message))
    return tuple(notes)


METHOD = Method(
    name="affinity-propagation",
    summary="Selects rows as exemplars by message passing, from points or any similarity matrix.",
    params_class=Params,
    fit=fit,
    strengths="An actual row represents each cluster. Similarities can be asymmetric, negative or sparse.",
    limits=f"Assumes spherical clusters. Above {MAX_DENSE_POINTS:,} points the candidates are reduced "
    "first. With a sparse matrix an exemplar must be a neighbor, which gives many clusters.",
    citation="Frey and Dueck (2007), Clustering by passing messages between data points.",
    max_rows=5_000_000,
    accepts_graphs=True,
    accepts_similarities=True,
    curve_parameter="n_clusters",
)
