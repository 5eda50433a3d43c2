"""The entry points for validating a clustering of points."""

from dataclasses import replace

import numpy as np

from covey.runtime import FloatArray, IntArray, map_frames, report_progress, use_single_threaded_blas
from covey.stats.effective_weights import resample_systematic
from covey.validation.discrete_levels import find_discrete_clusters
from covey.validation.evaluation_sample import ClusteredPoints, EvaluationSample, draw_evaluation_sample
from covey.validation.grading import (
    MIN_MODERATE_SEPARATION,
    MIN_WEAK_SEPARATION,
    MODERATE,
    NONE,
    NullModelTest,
    ValidationResult,
)
from covey.validation.graph_separation import measure_graph_separation
from covey.validation.null_model import simulate_null_separation
from covey.validation.separation import (
    ClusterSeparation,
    measure_sample_separations,
    measure_separations_with_resampling,
)
from covey.validation.shape_test import detect_shape_differences
from covey.validation.stability import (
    Refitter,
    compute_best_jaccard,
    count_subclusters,
    estimate_neighbor_stability,
    estimate_refit_stability,
    fit_alternative_methods,
)

_MAX_QUICK_CLUSTERS = 6
_QUICK_ROWS_PER_CLUSTER = 300
_MIN_QUICK_SAMPLE_ROWS = 10_000
_QUICK_GRAPH_ROWS, _FULL_GRAPH_ROWS = 1500, 4000
_MAX_TESTED_CLUSTERS = 1000
_TESTED_ROW_BUDGET = 15_000  # divided among the tested clusters
_MAX_SAMPLE_ROWS = 200_000
_FIT_ROWS_PER_CLUSTER = 30
_MIN_FIT_ROWS = 2500
_MAX_FIT_ROWS = 20_000
# A method optimizes its boundaries and so overfits random dips. It is better only beyond this margin.
_BETTER_SEPARATION_MARGIN = 0.3


def run_quick_validation(data: ClusteredPoints, seed: int = 0) -> ValidationResult:
    """Run the tests that need no refit, with the density dips of only a few representative clusters."""
    clusters, cluster_weights = _select_tested_clusters(data.cluster_weights, _MAX_QUICK_CLUSTERS)
    if len(data.sizes) < 2:
        return _build_result(data, cluster_weights, clusters, [])
    with use_single_threaded_blas(), map_frames(None):
        max_rows = int(np.clip(200 * len(cluster_weights), _MIN_QUICK_SAMPLE_ROWS, _MAX_SAMPLE_ROWS))
        sample = draw_evaluation_sample(data, max_rows, seed)
        separations = measure_separations_with_resampling(data, sample, clusters, _QUICK_ROWS_PER_CLUSTER)
        result = _build_result(data, cluster_weights, clusters, separations)
        result = replace(result, discrete_clusters=find_discrete_clusters(data))
        result = _add_graph_test(result, sample, _QUICK_GRAPH_ROWS, seed)
        return result if result.overall_grade > NONE else _add_shape_test(result, data, sample)


def run_separation_test(
    data: ClusteredPoints, seed: int = 0, sample: EvaluationSample | None = None
) -> ValidationResult:
    """Measure the separation of every cluster, up to `_MAX_TESTED_CLUSTERS` of them."""
    clusters, cluster_weights = _select_tested_clusters(data.cluster_weights, _MAX_TESTED_CLUSTERS)
    rows_per_cluster = int(np.clip(_TESTED_ROW_BUDGET // max(len(clusters), 1), 150, 1000))
    if sample is None:
        sample = draw_evaluation_sample(data, _MAX_SAMPLE_ROWS, seed)
    separations = measure_separations_with_resampling(data, sample, clusters, rows_per_cluster)
    return _build_result(data, cluster_weights, clusters, separations)


def run_full_validation(
    data: ClusteredPoints, refit: Refitter | None = None, seed: int = 0
) -> ValidationResult:
    """Run every test that the package lists, except for the support of single rows.

    Without `refit`, stability is estimated by nearest-neighbor classification instead of by refitting.
    """
    n_clusters = len(data.sizes)
    with use_single_threaded_blas(), map_frames(None):
        report_progress("Measuring cluster separation")
        sample = draw_evaluation_sample(data, _MAX_SAMPLE_ROWS, seed)
        result = _add_shape_test(run_separation_test(data, seed, sample), data, sample)

        n_fit_rows = int(np.clip(_FIT_ROWS_PER_CLUSTER * n_clusters, _MIN_FIT_ROWS, _MAX_FIT_ROWS))
        fit_sample = sample.take_rows(slice(n_fit_rows))
        alternatives = fit_alternative_methods(fit_sample, n_clusters, refit.method_name if refit else None)
        separation_by_method = {
            method: _measure_mean_separation(alternative) for method, alternative in alternatives.items()
        }
        jaccard_by_method = {
            method: compute_best_jaccard(fit_sample.labels, alternative.labels, n_clusters)
            for method, alternative in alternatives.items()
        }

        stability = None
        if refit and n_clusters > 1:
            stability = estimate_refit_stability(sample, n_clusters, refit, n_fit_rows, seed)
        is_refitted = stability is not None
        if stability is None:
            stability = estimate_neighbor_stability(fit_sample, n_clusters, seed)

        null_separations = simulate_null_separation(sample, n_clusters, seed)
        result = replace(
            result,
            null_test=_compare_with_null_model(
                result.mean_separation, null_separations, separation_by_method
            ),
            discrete_clusters=find_discrete_clusters(data),
            stability=stability,
            is_refitted=is_refitted,
            jaccard_by_method=jaccard_by_method,
            subcluster_counts=count_subclusters(fit_sample, list(alternatives.values()), n_clusters),
        )
        return _add_graph_test(result, sample, _FULL_GRAPH_ROWS, seed)


def _select_tested_clusters(cluster_weights: FloatArray, max_clusters: int) -> tuple[IntArray, FloatArray]:
    """Return the clusters to test, and every cluster's weight in the averages over them.

    Beyond `max_clusters`, clusters are sampled in proportion to their weight and then weighted by how often
    they were drawn. The highest-weight cluster is always tested.
    """
    n_clusters = len(cluster_weights)
    if n_clusters <= max_clusters:
        return np.arange(n_clusters), cluster_weights
    order = np.argsort(-cluster_weights, kind="stable")
    drawn_clusters = order[resample_systematic(cluster_weights[order], max_clusters)]
    draw_counts = np.bincount(drawn_clusters, minlength=n_clusters)
    return np.union1d(np.flatnonzero(draw_counts), order[0]), draw_counts.astype(np.float64)


def _build_result(
    data: ClusteredPoints,
    cluster_weights: FloatArray,
    clusters: IntArray,
    separations: list[ClusterSeparation],
) -> ValidationResult:
    """Expand the separations of the tested `clusters` to a result with an entry for every cluster.

    `separations` is aligned with `clusters`, or empty if there is no boundary to measure.
    """
    depths = np.full(len(cluster_weights), np.nan)
    depths[clusters] = 0
    neighbors = np.full(len(cluster_weights), -1)
    boundaries = {}
    for cluster, separation in zip(clusters.tolist(), separations, strict=False):
        depths[cluster] = separation.depth
        neighbors[cluster] = separation.neighbor
        boundaries[cluster] = separation.boundary
    total_weight = len(data.labels) if data.weights is None else data.weights.sum()
    noise_fraction = float(1 - data.cluster_weights.sum() / total_weight)
    return ValidationResult(cluster_weights, depths, neighbors, noise_fraction, boundaries)


def _add_shape_test(
    result: ValidationResult, data: ClusteredPoints, sample: EvaluationSample
) -> ValidationResult:
    """Compare each poorly separated cluster's shape with that of its least separated neighbor."""
    neighbors = np.where(result.separation < MIN_MODERATE_SEPARATION, result.neighbors, -1)
    return replace(result, shape_differences=detect_shape_differences(data, sample, neighbors))


def _add_graph_test(
    result: ValidationResult, sample: EvaluationSample, row_budget: int, seed: int
) -> ValidationResult:
    """Run the neighbor graph test, unless it cannot raise the verdict to moderate."""
    if not result.overall_grade < MODERATE <= result.max_grade:
        return result
    n_clusters = len(result.cluster_weights)
    return replace(result, graph_separation=measure_graph_separation(sample, n_clusters, row_budget, seed))


def _measure_mean_separation(sample: EvaluationSample) -> float:
    data = ClusteredPoints(sample.points, sample.labels)
    clusters, cluster_weights = _select_tested_clusters(data.cluster_weights, _MAX_QUICK_CLUSTERS)
    separations = measure_sample_separations(sample, clusters, _QUICK_ROWS_PER_CLUSTER)
    return _build_result(data, cluster_weights, clusters, separations).mean_separation


def _compare_with_null_model(
    separation: float, null_separations: FloatArray, separation_by_method: dict[str, float]
) -> NullModelTest:
    """A Monte Carlo test: the mean separation is significant if it exceeds that of every null draw."""
    null_score = float(null_separations.max())
    is_significant = separation > null_score and separation >= MIN_WEAK_SEPARATION
    test = NullModelTest("separation", separation, null_score, is_significant, has_structure=is_significant)
    if separation_by_method:
        best_method, best_score = max(separation_by_method.items(), key=lambda item: item[1])
        if best_score > max(separation, null_score) + _BETTER_SEPARATION_MARGIN:
            return replace(test, has_structure=True, better_method=best_method, better_score=best_score)
    return test
