"""Parameters, initialization and result construction that all centroid-based methods share."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.centroids.coreset import CoresetBuilder, draw_seeding_coreset
from covey.methods.centroids.description_length import CAPPED_MDL_SCORE_NAME, MAX_CLUSTERS_WITHOUT_GAPS
from covey.methods.centroids.initialization import draw_random_centers, initialize_centers
from covey.methods.centroids.lloyd import KMeansSolution
from covey.methods.core import (
    Curve,
    FitResult,
    NearestCenterPredictor,
    declare_parameter,
    declare_seed_parameter,
)
from covey.runtime import FloatArray, Frame, emit_frame
from covey.spatial.sparse import Points
from covey.stats.sample import validate_points


@dataclass(frozen=True)
class CentroidParams:
    n_clusters: int | range | None = declare_parameter(
        None, "the number of clusters, or a range to select it from", minimum=1, sweep=range(2, 11)
    )
    init: Literal["k-means++", "random"] | NDArray[np.float64] = declare_parameter(
        "k-means++", "the initialization method, or an array of initial centers", is_points=True
    )
    random_state: int = declare_seed_parameter()


class ClusterCount(NamedTuple):
    n_clusters: int
    curve: Curve | None = None  # the candidates' scores, if n_clusters was selected from the data


def validate_initial_centers(params: CentroidParams, points: Points) -> FloatArray | None:
    """Return the centers in `params.init`, or None if it names an initialization method."""
    if isinstance(params.init, str):
        return None
    n_features, requested = points.shape[1], params.n_clusters
    if params.init.ndim != 2 or params.init.shape[1] != n_features or not len(params.init):
        raise InputError(
            t"{Option('init')} must have one row per cluster and {n_features} columns; "
            t"got shape {params.init.shape}."
        )
    allowed_counts = requested if isinstance(requested, range) else [requested]
    if requested is not None and len(params.init) not in allowed_counts:
        raise InputError(
            t"{Option('init')} has {len(params.init)} centers, which conflicts with "
            t"{Option('n_clusters', requested)}. Omit {Option('n_clusters')}."
        )
    try:
        return validate_points(params.init)
    except InputError as error:
        raise InputError(t"Invalid centers in {Option('init')}: {error.diagnostic}") from None


def resolve_n_clusters(
    params: CentroidParams, points: Points, select_from_range: Callable[[range | None], Curve]
) -> ClusterCount:
    """Return the number of clusters that `params` fixes, or else call `select_from_range`."""
    initial_centers = validate_initial_centers(params, points)
    if initial_centers is not None:
        return ClusterCount(len(initial_centers))
    if isinstance(params.n_clusters, int):
        return ClusterCount(params.n_clusters)
    curve = select_from_range(params.n_clusters)
    return ClusterCount(int(curve.chosen), curve)


def resolve_n_init(params: CentroidParams, n_init: int | Literal["auto"], random_default: int) -> int:
    """Return the number of initializations. "auto" is `random_default` for random centers, else 1."""
    if not isinstance(params.init, str):
        return 1
    if n_init != "auto":
        return n_init
    return random_default if params.init == "random" else 1


def iter_initial_centers(
    params: CentroidParams,
    points: Points,
    weights: FloatArray,
    n_clusters: int,
    n_init: int,
    rng: np.random.Generator,
    coreset_size: int | None = None,
    coreset_builder: CoresetBuilder | None = None,
) -> Iterator[FloatArray]:
    """Generate `n_init` sets of initial centers, or the one set in `params.init`."""
    if (initial_centers := validate_initial_centers(params, points)) is not None:
        return iter([initial_centers])
    if params.init == "random":
        coreset = draw_seeding_coreset(points, weights, n_clusters, rng, coreset_size, coreset_builder)
        return (draw_random_centers(*coreset, n_clusters, rng) for _ in range(n_init))
    return (
        initialize_centers(points, weights, n_clusters, rng, coreset_size, coreset_builder)
        for _ in range(n_init)
    )


def build_centroid_fit(
    solution: KMeansSolution, params: CentroidParams, count: ClusterCount, n_init: int
) -> FitResult:
    emit_frame(lambda: Frame("The result", solution.labels.copy(), solution.centers.copy()))
    selected_params: dict[str, Any] = {"n_clusters": count.n_clusters, "n_init": n_init}
    return FitResult(
        solution.labels,
        solution.confidence,
        NearestCenterPredictor(np.arange(len(solution.centers)), solution.centers),
        selected_params,
        centers=solution.centers.copy(),
        curve=count.curve,
        facts={"inertia": solution.inertia, "n_iter": solution.n_iter, "converged": solution.converged},
        notes=tuple(_iter_diagnostics(solution, count)),
        keeps_order=not isinstance(params.init, str),
    )


def _iter_diagnostics(solution: KMeansSolution, count: ClusterCount) -> Iterator[Diagnostic]:
    n_centers = len(solution.centers)
    if n_centers < count.n_clusters:
        reason = (
            "all rows are identical" if n_centers == 1 else f"the data has only {n_centers} distinct points"
        )
        yield Diagnostic(
            "too_few_distinct_points",
            t"Found {n_centers} of the {count.n_clusters} requested clusters, because {reason}.",
        )
    if count.curve and count.curve.score == CAPPED_MDL_SCORE_NAME:
        yield Diagnostic(
            "n_clusters_capped",
            t"No clear gaps determine the number of clusters, so at most {MAX_CLUSTERS_WITHOUT_GAPS} were "
            t"considered. Set {Option('n_clusters')} for a finer partition.",
        )
    if not solution.converged:
        yield Diagnostic(
            "not_converged",
            t"The centers had not converged at the last iteration. Increase {Option('max_iter')}.",
        )
