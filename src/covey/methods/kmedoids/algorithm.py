"""k-medoids (Kaufman and Rousseeuw, 1990): find the rows that minimize the sum of distances to the nearest.

Up to `sample_size` points, FasterPAM tries every swap. On more, it runs on a sample first, and then on all
points with the most central members of each cluster as candidates. Time and memory are then linear.
"""

from collections.abc import Iterator

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.methods.centroids.coreset import resample_stratified
from covey.methods.core import FitResult, Method, Sample
from covey.methods.kmedoids.fasterpam import (
    STAGE,
    MedoidSolution,
    MetricSpace,
    initialize_medoids,
    run_fasterpam,
)
from covey.methods.kmedoids.parameter_selection import select_medoid_count
from covey.methods.kmedoids.parameters import Params
from covey.methods.kmedoids.predictor import NearestMedoidPredictor
from covey.methods.kmedoids.sampling import draw_subspace
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, map_blocks
from covey.spatial.distances import METRICS

_SAMPLE_POINTS_PER_CLUSTER = 8
_CANDIDATES_PER_CLUSTER = 12
_CENTRALITY_SAMPLE_SIZE = 256


def fit(sample: Sample, params: Params) -> FitResult:
    space = MetricSpace(sample.points, sample.weights, sample.distance)
    rng = np.random.default_rng(params.random_state)
    n_clusters, curve = params.n_clusters, None
    if n_clusters is None and sample.has_isolated_point_masses:
        n_clusters = len(sample.weights)
    elif not isinstance(n_clusters, int):
        curve = select_medoid_count(space, n_clusters, rng)
        n_clusters = int(curve.chosen)

    solution = _find_medoids(space, n_clusters, params, rng)
    medoids, labels = solution.medoids, solution.nearest.labels
    centers = None if sample.distance.is_precomputed else sample.points[medoids]
    emit_frame(lambda: Frame(STAGE, labels.copy(), None if centers is None else centers.copy()))
    predictor = NearestMedoidPredictor.from_sample(sample, medoids)
    # The predictor's confidence is of Minkowski distances, which some metrics transform.
    assignment = predictor.assign(sample.points) if sample.distance.transform_code else solution.nearest
    return FitResult(
        assignment.labels,
        assignment.confidence,
        predictor,
        {"n_clusters": len(medoids)},
        centers=centers,
        exemplars=medoids,
        curve=curve,
        facts={"inertia": solution.cost, "n_iter": solution.n_iter, "converged": solution.converged},
        notes=tuple(_iter_diagnostics(solution, n_clusters)),
    )


def _find_medoids(
    space: MetricSpace, n_clusters: int, params: Params, rng: np.random.Generator
) -> MedoidSolution:
    point_count = len(space.weights)
    sample_size = max(params.sample_size, _SAMPLE_POINTS_PER_CLUSTER * n_clusters)
    indices, subspace = draw_subspace(space, n_clusters, sample_size, rng)
    solutions = (
        run_fasterpam(
            subspace,
            initialize_medoids(subspace, n_clusters, rng),
            rng.permutation(len(indices)),
            params.max_iter,
        )
        for _ in range(params.n_init)
    )
    solution = min(solutions, key=lambda solution: solution.cost)
    if point_count <= sample_size:
        return solution
    medoids = indices[solution.medoids]
    return run_fasterpam(space, medoids, _select_central_points(space, medoids, rng), params.max_iter)


def _select_central_points(space: MetricSpace, medoids: IntArray, rng: np.random.Generator) -> IntArray:
    """The few members of each cluster that have the least total distance to a sample of that cluster."""
    labels = space.find_nearest(np.arange(len(space.weights)), medoids).labels
    clusters = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    return np.concatenate(
        [
            members[_estimate_costs(space, members, rng).argsort(kind="stable")[:_CANDIDATES_PER_CLUSTER]]
            for members in clusters
            if len(members)
        ]
    )


def _estimate_costs(space: MetricSpace, members: IntArray, rng: np.random.Generator) -> FloatArray:
    drawn, counts = resample_stratified(space.weights[members], _CENTRALITY_SAMPLE_SIZE, rng)
    return np.concatenate(
        map_blocks(
            lambda start, stop: space.compute_block(members[start:stop], members[drawn]) @ counts,
            len(members),
            1024,
        )
    )


def _iter_diagnostics(solution: MedoidSolution, requested_count: int) -> Iterator[Diagnostic]:
    if (count := len(solution.medoids)) < requested_count:
        yield Diagnostic(
            "too_few_distinct_points",
            t"Found {count} of the {requested_count} requested clusters, "
            t"because every row is at the distance 0 from a medoid.",
        )
    if not solution.converged:
        yield Diagnostic(
            "not_converged", t"The last pass still swapped medoids. Increase {Option('max_iter')}."
        )


METHOD = Method(
    name="kmedoids",
    summary="Partitions rows around the medoids, actual rows that minimize the sum of distances.",
    params_class=Params,
    fit=fit,
    strengths="Takes any metric, such as Gower or precomputed. Resists outliers. Each center is a row.",
    limits="Splits elongated or curved clusters. Beyond sample_size rows, only some swaps are tried.",
    citation="Schubert and Rousseeuw (2021), Fast and eager k-medoids clustering",
    metrics=METRICS,
    curve_parameter="n_clusters",
)
