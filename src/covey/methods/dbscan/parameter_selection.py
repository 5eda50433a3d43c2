"""Selection of `min_samples` and `eps`.

A point's *k-distance* is the smallest eps that makes it a core point. Sorted k-distances rise slowly through
the clusters and steeply through the noise. A geometric grid of eps values around that knee is evaluated. In
the longest run of candidates with the same number of clusters, the first candidate with no small clusters and
little noise is selected.
"""

import math
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from covey.methods.core import LinkageTree
from covey.methods.core.small_clusters import find_small_clusters, to_int_if_whole
from covey.methods.dbscan.backends import run_dbscan
from covey.methods.dbscan.parameters import Params
from covey.runtime import FloatArray, IntArray, report_progress
from covey.spatial.core_distances import compute_core_distances
from covey.spatial.knn_table import should_use_brute_force
from covey.spatial.mst import compute_mst
from covey.spatial.simd_knn import MAX_SIMD_DIMENSIONS
from covey.stats.intrinsic_dimension import compute_isolating_radius, estimate_intrinsic_dimension
from covey.stats.quantization import estimate_quantization_radius, jitter_coarse_columns
from covey.stats.sample import Sample

_EPS_FACTORS = 1.1 ** np.arange(-2, 8)  # multiples of the knee
_MIN_RUN_LENGTH = 2  # candidates
_SMALL_CLUSTER_FACTOR = 6  # a cluster below this multiple of min_samples can count as small
_MAX_STORED_NEIGHBORS = 32
_MAX_NOISE_FRACTION = 0.02
_QUANTILES = np.linspace(0, 0.995, 1000)  # excludes the top, where a few outliers would move the knee


class SelectedParameters(NamedTuple):
    sample: Sample  # the input sample, or a copy with its coarsely quantized columns jittered
    eps: float
    min_samples: float


class _CandidateScore(NamedTuple):
    eps: float
    n_clusters: int  # excluding small clusters
    n_small_clusters: int
    is_clean: bool  # no small clusters, and little noise


def select_parameters(sample: Sample, params: Params) -> SelectedParameters:
    """Estimate each parameter that is None from the data."""
    if params == Params() and (small_clusters := find_small_clusters(sample)):
        params = Params(small_clusters.radius, small_clusters.min_neighborhood_weight)
    min_samples = params.min_samples or select_min_samples(sample, is_eps_given=params.eps is not None)
    if params.eps:
        return SelectedParameters(sample, params.eps, min_samples)
    jittered = jitter_coarse_columns(sample)
    return SelectedParameters(jittered, select_eps(jittered, min_samples), min_samples)


def select_min_samples(sample: Sample, is_eps_given: bool) -> float:
    """Grow slowly with the number of points. With a given eps, duplicate rows count in full."""
    if sample.has_isolated_point_masses:
        return 5
    n_points = len(sample.weights)
    weight_unit = sample.weight_unit
    if is_eps_given:
        weight_unit = min(weight_unit, 1)
    # In one dimension a single random gap splits a cluster, so neighborhoods must be larger.
    log_factor = 4.5 if sample.points.shape[1] == 1 else 1.2
    target_count = max(log_factor * math.log(n_points), math.sqrt(n_points) / 10)
    n_neighbors = max(2, round(min(target_count, n_points / 6)))
    return to_int_if_whole(min(n_neighbors * weight_unit, sample.weights.sum()))


def select_eps(sample: Sample, min_samples: float) -> float:
    if sample.has_isolated_point_masses:
        return compute_isolating_radius(sample)
    scores = _score_eps_candidates(sample, min_samples)
    runs = [list(run) for _, run in groupby(scores, lambda score: score.n_clusters)]
    stable_runs = [run for run in runs if run[0].n_clusters > 1 and len(run) >= _MIN_RUN_LENGTH]
    longest_run = max(stable_runs, key=len, default=runs[-1])
    for score in longest_run:
        if score.is_clean:
            return score.eps
    return min(reversed(longest_run), key=lambda score: score.n_small_clusters).eps


def _score_eps_candidates(sample: Sample, min_samples: float) -> list[_CandidateScore]:
    """Score increasing eps values around the knee, until one yields a single clean cluster."""
    # Distances concentrate in high dimensions, so the grid is finer there.
    factors = _EPS_FACTORS ** min(1, 6 / estimate_intrinsic_dimension(sample))
    k = max(2, round(min_samples / sample.weight_unit))
    k_distances, compute_labels = _build_mst_labeler(sample, min_samples, k) or _build_refit_labeler(
        sample, min_samples, k
    )
    base_eps = max(_find_knee(k_distances), estimate_quantization_radius(sample) / factors[0])
    scores: list[_CandidateScore] = []
    for eps in (factors * (base_eps or compute_isolating_radius(sample))).tolist():
        report_progress("Choosing eps", len(scores), len(factors))
        score = _score_candidate(eps, compute_labels(eps), sample.weights, min_samples)
        scores.append(score)
        if score.n_clusters == 1 and score.is_clean:
            break
    return scores


def _score_candidate(
    eps: float, labels: IntArray, weights: FloatArray, min_samples: float
) -> _CandidateScore:
    counts = np.bincount(labels + 1)
    noise_count, cluster_counts = counts[0], counts[1:]
    cluster_weights = np.bincount(labels + 1, weights)[1:]
    is_small = cluster_weights < _SMALL_CLUSTER_FACTOR * min_samples
    is_small &= cluster_counts < cluster_counts.max(initial=0) / 10
    n_small = int(is_small.sum())
    is_clean = n_small == 0 and noise_count < _MAX_NOISE_FRACTION * len(labels)
    return _CandidateScore(eps, len(cluster_weights) - n_small, n_small, is_clean)


def _build_refit_labeler(
    sample: Sample, min_samples: float, k: int
) -> tuple[FloatArray, Callable[[float], IntArray]]:
    """Return the unweighted k-distances, and a function from eps to labels that runs DBSCAN."""
    k_distances = compute_core_distances(sample.points, sample.distance, np.ones(len(sample.weights)), k)[0]
    return k_distances, lambda eps: run_dbscan(sample, eps, min_samples).labels


def _build_mst_labeler(
    sample: Sample, min_samples: float, k: int
) -> tuple[FloatArray, Callable[[float], IntArray]] | None:
    """Return the k-distances and a function from eps to labels, or None if refitting is faster.

    One mutual reachability MST connects the core points for every eps, and a border point's nearest core
    point is among its stored neighbors.
    """
    points = sample.points
    distance = sample.distance
    weights = sample.weights
    if (
        points.shape[1] <= MAX_SIMD_DIMENSIONS
        or should_use_brute_force(points, distance)
        or k > _MAX_STORED_NEIGHBORS
    ):
        return None
    core_distances, knn_table = compute_core_distances(points, distance, weights, min_samples)
    if knn_table is None or k > knn_table.indices.shape[1]:
        return None
    tree = LinkageTree.from_edges(*compute_mst(points, distance, core_distances, knn_table), weights)
    order = knn_table.tree.order
    neighbor_distances = distance.from_rdist(knn_table.rdists)
    neighbors = order[knn_table.indices]
    rows = np.arange(len(order))

    def compute_labels(eps: float) -> IntArray:
        is_core_neighbor = (core_distances[neighbors] <= eps) & (neighbor_distances <= eps)
        labels = np.empty(len(order), dtype=np.int64)
        nearest_core = is_core_neighbor.argmax(axis=1)
        components = tree.label_leaves(tree.get_cluster_roots(tree.count_clusters_at(eps)))
        component_labels = np.cumsum(np.bincount(components, core_distances <= eps) > 0) - 1
        labels[order] = np.where(
            is_core_neighbor[rows, nearest_core],
            component_labels[components[neighbors[rows, nearest_core]]],
            -1,
        )
        return labels

    return neighbor_distances[:, k - 1], compute_labels


def _find_knee(k_distances: FloatArray) -> float:
    """Return the k-distance at which the upper half of the sorted curve lies farthest below its chord.

    Weights are ignored: a heavy point is a core point for any eps, so it says nothing about spacing.
    """
    k_distances = np.sort(k_distances)[
        np.maximum(np.ceil(_QUANTILES * len(k_distances)).astype(np.int64) - 1, 0)
    ]
    half = len(k_distances) // 2
    depth_below_chord = np.linspace(k_distances[0], k_distances[-1], len(k_distances)) - k_distances
    return (
        float(k_distances[half + depth_below_chord[half:].argmax()]) * 1.001
    )  # the margin avoids ties with eps


def compute_k_distance_quantiles(sample: Sample, min_samples: float, quantiles: FloatArray) -> FloatArray:
    """Return the eps at which each given fraction of the total weight belongs to core points."""
    k_distances = compute_core_distances(sample.points, sample.distance, sample.weights, min_samples)[0]
    order = np.argsort(k_distances)
    cumulative_weights = np.cumsum(sample.weights[order])
    return np.asarray(k_distances[order[cumulative_weights.searchsorted(quantiles * cumulative_weights[-1])]])
