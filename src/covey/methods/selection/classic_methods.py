"""Classic methods whose omitted count or resolution is chosen by the selector.

Each method's own criterion assumes Gaussian clusters or density dips, which real data in many dimensions
lacks. It still decides in up to three dimensions, and where the null test finds no structure.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covey.methods.centroids import kmeans, minibatch_kmeans
from covey.methods.communities import leiden, louvain
from covey.methods.communities.optimizers import run_louvain
from covey.methods.communities.parameter_selection import select_resolution_by_dips
from covey.methods.core import Curve, FitResult, Method
from covey.methods.mixtures import gmm
from covey.methods.selection.agreement import compute_expected_agreement
from covey.methods.selection.generators import Candidate, Generator, generate_candidates
from covey.methods.selection.pool import CandidatePool
from covey.methods.selection.selector import Selection
from covey.methods.selection.space import (
    SelectionSubsample,
    draw_selection_subsample,
    fit_selection_projection,
    has_clear_boundaries,
)
from covey.runtime import IntArray, map_frames, report_progress
from covey.spatial.graph import Graph, contract_graph
from covey.spatial.indexed_rows import gather_rows
from covey.spatial.sparse import is_sparse
from covey.stats.effective_weights import estimate_observation_counts
from covey.stats.outliers import find_extreme_points
from covey.stats.sample import Sample

MIN_AXES = 4
_RESOLUTIONS = tuple(float(f"{2 ** (step / 2):.2g}") for step in range(8, -15, -1))  # from 16 to 0.0078
_MAX_SAMPLED_POINTS = 30_000


def _draw_subsample(sample: Sample, rng: np.random.Generator) -> SelectionSubsample | None:
    """Return None for data that the selector is not trained on. Outliers are left out."""
    if not sample.distance.is_euclidean or is_sparse(sample.points) or sample.points.shape[1] < MIN_AXES:
        return None
    indices = np.arange(0, len(sample.weights), 1 + len(sample.weights) // _MAX_SAMPLED_POINTS)
    points = gather_rows(sample.points, indices)
    is_kept = ~find_extreme_points(points)
    indices, points = indices[is_kept], points[is_kept]
    counts = estimate_observation_counts(points, sample.weights[indices])
    projection = fit_selection_projection(points, counts, sample.distance, MIN_AXES)
    if projection is None:
        return None
    subsample = draw_selection_subsample(points, counts, projection, rng)
    return replace(subsample, source_indices=indices[subsample.source_indices])


def _run_selector(
    subsample: SelectionSubsample, own: list[Candidate], rng: np.random.Generator
) -> tuple[CandidatePool, Selection] | None:
    """Return None if the null test finds no structure."""
    pool = CandidatePool.from_subsample(subsample, rng).with_candidates(
        own + generate_candidates(subsample, rng)
    )
    if not pool.candidates:
        return None
    selection = Selection.from_summary(pool.summarize_candidates())
    return (pool, selection) if selection.has_structure() else None


@map_frames(None)
def _review_cluster_count(sample: Sample, fit: FitResult, generator: Generator, seed: int) -> Curve | None:
    """Return the selector's curve, or None if the count of `fit` stands."""
    rng = np.random.default_rng(seed)
    if (subsample := _draw_subsample(sample, rng)) is None:
        return None
    own = Candidate.from_labels(generator, fit.labels[subsample.source_indices] + 1)
    if has_clear_boundaries(own.labels, subsample.space.neighbors):
        return None
    if (selected := _run_selector(subsample, [own], rng)) is None:
        return None
    selection = selected[1]
    expected = selection.summary.agreement @ selection.compute_probabilities()
    counts = np.unique(selection.cluster_counts)
    losses = np.array([1 - expected[selection.cluster_counts == count].max() for count in counts])
    if (best_count := int(counts[losses.argmin()])) == own.n_clusters:
        return None
    return Curve("n_clusters", "Expected disagreement", counts.astype(np.float64), losses, best_count)


@map_frames(None)
def select_resolution(sample: Sample, graph: Graph, seed: int) -> float:
    """Return the resolution whose communities have the highest expected agreement with the true classes."""
    rng = np.random.default_rng(seed)
    subsample = _draw_subsample(sample, rng)
    if subsample is None or (selected := _run_selector(subsample, [], rng)) is None:
        return select_resolution_by_dips(sample, graph)
    pool, selection = selected
    # Each resolution merges the finest communities, so only one search runs on the whole graph.
    finest = run_louvain(graph, _RESOLUTIONS[0], rng).labels
    contracted, groups = contract_graph(graph, finest.astype(np.int32)), finest[subsample.source_indices]
    partitions: list[IntArray] = []
    for resolution in _RESOLUTIONS:
        report_progress("Choosing the resolution", len(partitions), len(_RESOLUTIONS))
        partitions.append(run_louvain(contracted, resolution, rng).labels[groups])
    scores = compute_expected_agreement(partitions, pool.partitions, selection.compute_probabilities())
    best = np.flatnonzero(scores > scores.max() - 1e-9)
    return _RESOLUTIONS[int(best[len(best) // 2])]


def _fit_with_reviewed_count(
    method: Method[Any], generator: Generator, sample: Sample, params: Any
) -> FitResult:
    result = method.fit(sample, params)
    has_size_limits = any(getattr(params, name, None) for name in ("min_cluster_size", "max_cluster_size"))
    if result.curve is None or params.n_clusters is not None or has_size_limits:
        return result
    curve = _review_cluster_count(sample, result, generator, params.random_state)
    if curve is None:
        return result
    # A range of one count lets a mixture still choose its covariance type.
    counts = range(int(curve.chosen), int(curve.chosen) + 1)
    return method.fit(sample, replace(params, n_clusters=counts)).replace_fields(curve=curve)


def _fit_with_selected_resolution(fit: Callable[..., FitResult], data: Any, params: Any) -> FitResult:
    return fit(data, params, partial(select_resolution, seed=params.random_state))


def _add_count_review(method: Method[Any], generator: Generator) -> Method[Any]:
    return replace(method, fit=partial(_fit_with_reviewed_count, method, generator))


KMEANS = _add_count_review(kmeans.METHOD, Generator.KMEANS)
MINIBATCH_KMEANS = _add_count_review(minibatch_kmeans.METHOD, Generator.KMEANS)
GMM = _add_count_review(gmm.METHOD, Generator.FULL_MIXTURE)
LOUVAIN = replace(louvain.METHOD, fit=partial(_fit_with_selected_resolution, louvain.fit))
LEIDEN = replace(leiden.METHOD, fit=partial(_fit_with_selected_resolution, leiden.fit))
