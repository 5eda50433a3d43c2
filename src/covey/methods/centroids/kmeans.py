"""k-means (Lloyd, 1982): find the centers that minimize inertia, the sum of squared distances.

Lloyd's algorithm runs from each initialization, and the solution of least inertia is kept. If it violates
the cluster size constraints, iteration continues with the minimum-cost feasible assignment.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from covey.methods.centroids.base import (
    CentroidParams,
    build_centroid_fit,
    iter_initial_centers,
    resolve_n_init,
)
from covey.methods.centroids.constrained_selection import CountCandidate, generate_count_candidates
from covey.methods.centroids.lloyd import KMeansSolution, run_lloyd
from covey.methods.centroids.parameter_selection import select_parameters
from covey.methods.centroids.size_constraints import PackingError, SizeConstraints, run_constrained_lloyd
from covey.methods.core import FitResult, Method, NearestNeighborPredictor, declare_parameter
from covey.runtime import FloatArray
from covey.spatial.indexed_rows import select_rows_lazily
from covey.spatial.sparse import to_dense
from covey.stats.sample import Sample


@dataclass(frozen=True)
class Params(CentroidParams):
    n_init: int | Literal["auto"] = declare_parameter(
        "auto", "the number of initializations; auto is 1, or 10 for random centers", minimum=1
    )
    max_iter: int = declare_parameter(300, "the maximum number of iterations per initialization", minimum=1)
    tol: float = declare_parameter(
        1e-4, "the tolerance on the centers' squared shift, relative to the mean feature variance", minimum=0
    )
    min_cluster_size: float | None = declare_parameter(
        None, "the minimum row count, or total weight, of a cluster", minimum=0
    )
    max_cluster_size: float | None = declare_parameter(
        None, "the maximum row count, or total weight, of a cluster", above=0
    )


def fit(sample: Sample, params: Params) -> FitResult:
    points, weights = sample.points, sample.weights
    constraints = None
    if params.min_cluster_size is not None or params.max_cluster_size is not None:
        points = to_dense(points)
        constraints = SizeConstraints.from_bounds(params.min_cluster_size, params.max_cluster_size, weights)
    if constraints is None or params.n_clusters is not None or not isinstance(params.init, str):
        count = select_parameters(points, weights, params, constraints)
        return _fit_kmeans(points, weights, params, constraints, CountCandidate(count))

    # Only a fit shows whether indivisible weights can be packed into a given number of clusters.
    errors = []
    for candidate in generate_count_candidates(points, weights, constraints, params.random_state):
        try:
            return _fit_kmeans(points, weights, params, constraints, candidate)
        except PackingError as error:
            errors.append(error)
    raise errors[0]


def _fit_kmeans(
    points: FloatArray,
    weights: FloatArray,
    params: Params,
    constraints: SizeConstraints | None,
    candidate: CountCandidate,
) -> FitResult:
    """Fit k-means with a fixed number of clusters."""
    count = candidate.selection
    n_init = resolve_n_init(params, params.n_init, random_default=10)
    rng = np.random.default_rng(params.random_state)

    def optimize_centers(centers: FloatArray) -> KMeansSolution:
        solution = run_lloyd(points, weights, centers, params.max_iter, params.tol)
        if constraints is None:
            return solution
        return run_constrained_lloyd(points, weights, solution, constraints, params.max_iter, params.tol)

    if candidate.group_labels is None:
        initial_centers = iter_initial_centers(params, points, weights, count.n_clusters, n_init, rng)
    else:
        initial_centers = (candidate.initialize_group_centers(points, weights, rng) for _ in range(n_init))
    best_solution = min(map(optimize_centers, initial_centers), key=lambda solution: solution.inertia)
    result = build_centroid_fit(best_solution, params, count, n_init)
    if constraints and (result.predictor.assign(points).labels != result.labels).any():
        # The clusters are no longer Voronoi cells, so predict from the nearest fitted point.
        max_distances = np.full(len(points), np.inf)
        predictor = NearestNeighborPredictor(result.labels, points, result.confidence, max_distances)
        return result.replace_fields(predictor=predictor)
    return result


METHOD = Method(
    name="kmeans",
    summary="Partitions rows around the centroids that minimize the sum of squared distances.",
    params_class=Params,
    fit=fit,
    strengths="Fast on millions of dense or sparse rows. Suits spherical clusters; supports size limits.",
    limits="Splits elongated, curved or nested clusters, and does not label outliers as noise.",
    citation="Lloyd (1982), Least squares quantization in PCM; Arthur and Vassilvitskii (2007), k-means++.",
    accepts_sparse=True,
    gather_rows=select_rows_lazily,
    curve_parameter="n_clusters",
)
