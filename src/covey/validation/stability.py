"""Test whether each cluster recurs in resamples of the rows, and under other families of methods.

Both tests use the Jaccard index between a cluster and its best matching cluster (Hennig 2007).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.methods import registry
from covey.metrics.labels import ContingencyTable
from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.sparse import Points
from covey.validation.evaluation_sample import EvaluationSample, make_validation_rng
from covey.validation.separation import (
    SMALL_CLUSTER_FRACTION,
    assign_noise_to_nearest,
    measure_sample_separations,
)

N_RESAMPLES = 6
RESAMPLE_FRACTION = 0.8
_MIN_JACCARD_ROWS = 3
_MAX_MIXTURE_COMPONENTS = 40
_MAX_FULL_COVARIANCE_COLUMNS = 16
_MAX_PARENT_CLUSTERS = 20  # only the largest clusters are searched for subclusters
_MAX_SUBCLUSTERS = 4
_ROWS_PER_SUBCLUSTER = 300
_MIN_SUBCLUSTER_DEPTH = 0.5  # above the deepest random dip among several partitions of unimodal data


@dataclass(frozen=True)
class Refitter:
    """The method that produced the labels, bound to its parameters and data."""

    method_name: str
    fit_predict: Callable[[IntArray, FloatArray], IntArray]  # (row indices, multiplicities) -> labels
    min_rows: int = 0  # a smaller sample would change the meaning of the parameters


def compute_best_jaccard(labels: IntArray, other_labels: IntArray, n_clusters: int) -> FloatArray:
    """Each cluster's highest Jaccard index with a cluster of `other_labels`.

    Rows that are noise in `labels` are ignored. A cluster of fewer than `_MIN_JACCARD_ROWS` rows gets NaN.
    """
    best_jaccard = np.zeros(n_clusters)
    is_clustered = labels >= 0
    if is_clustered.any():
        table = ContingencyTable.from_codes(labels[is_clustered], other_labels[is_clustered] + 1)
        unions = table.first_sizes[table.first_codes] + table.second_sizes[table.second_codes] - table.counts
        is_noise_cell = table.second_codes == 0
        np.maximum.at(best_jaccard, table.first_codes, np.where(is_noise_cell, 0, table.counts / unions))
    sizes = np.bincount(labels[is_clustered], minlength=n_clusters)
    return np.where(sizes >= _MIN_JACCARD_ROWS, best_jaccard, np.nan)


def compute_mean_jaccard(jaccard_by_resample: list[FloatArray]) -> FloatArray:
    """The mean over resamples, ignoring NaN. Unlike `np.nanmean`, it does not warn if all are NaN."""
    with np.errstate(invalid="ignore"):
        return np.asarray(
            np.nansum(jaccard_by_resample, axis=0) / np.isfinite(jaccard_by_resample).sum(axis=0)
        )


def estimate_refit_stability(
    sample: EvaluationSample, n_clusters: int, refit: Refitter, max_rows: int, seed: int
) -> FloatArray | None:
    """Each cluster's mean Jaccard index over refits on subsamples, or None if every refit is rejected."""
    n_observations = len(sample.row_indices)
    n_drawn = min(max(max_rows, refit.min_rows), round(RESAMPLE_FRACTION * n_observations))

    def score_resample(resample_index: int, _: int) -> FloatArray | None:
        indices = make_validation_rng(seed, resample_index + 1).permutation(n_observations)[:n_drawn]
        rows, first_indices, counts = np.unique(
            sample.row_indices[indices], return_index=True, return_counts=True
        )
        try:
            new_labels = refit.fit_predict(rows, counts.astype(np.float64))
        except InputError:  # for example, more clusters than unique rows
            return None
        original_labels = sample.labels[indices][first_indices]
        return compute_best_jaccard(original_labels.repeat(counts), new_labels.repeat(counts), n_clusters)

    results = map_blocks(score_resample, N_RESAMPLES, 1, stage="Resampling")
    jaccard_by_resample = [jaccard for jaccard in results if jaccard is not None]
    return compute_mean_jaccard(jaccard_by_resample) if jaccard_by_resample else None


def estimate_neighbor_stability(sample: EvaluationSample, n_clusters: int, seed: int) -> FloatArray:
    """Stability without a method to refit: predict half of the labels by 1-NN from the other half."""
    rng = make_validation_rng(seed, 1)
    n_observations = len(sample.row_indices)
    n_train = n_observations // 2
    jaccard_by_resample = []
    for _ in range(N_RESAMPLES):
        shuffled = sample.take_rows(rng.permutation(n_observations))
        train_labels = np.where(np.arange(n_observations) < n_train, shuffled.labels, -1)
        predicted = assign_noise_to_nearest(shuffled.points, train_labels, n_train)
        jaccard_by_resample.append(
            compute_best_jaccard(shuffled.labels[n_train:], predicted[n_train:], n_clusters)
        )
    return compute_mean_jaccard(jaccard_by_resample)


def fit_alternative_methods(
    sample: EvaluationSample, n_clusters: int, excluded_method: str | None
) -> dict[str, EvaluationSample]:
    """Relabel `sample` with a centroid, a mixture and a density method. Noise joins the nearest cluster."""
    n_clusters = max(n_clusters, 2)
    points = sample.points
    covariance_type = "full" if points.shape[1] <= _MAX_FULL_COVARIANCE_COLUMNS else "diag"
    params_by_method: dict[str, dict[str, Any]] = {
        "kmeans": {"n_clusters": n_clusters},
        "gmm": {"n_clusters": n_clusters, "covariance_type": covariance_type, "n_init": 1},
        "hdbscan": {"min_cluster_size": int(np.clip(len(points) / n_clusters / 10, 5, 50))},
    }
    if n_clusters > _MAX_MIXTURE_COMPONENTS:
        del params_by_method["gmm"]
    methods = [method for method in params_by_method if method != excluded_method]

    def fit_method(index: int, _: int) -> IntArray | None:
        return try_fit_predict(methods[index], points, **params_by_method[methods[index]])

    labelings = map_blocks(fit_method, len(methods), 1, stage="Fitting other methods")
    return {
        method: replace(sample, labels=assign_noise_to_nearest(points, labels))
        for method, labels in zip(methods, labelings, strict=True)
        if labels is not None
    }


def count_subclusters(
    sample: EvaluationSample, alternatives: list[EvaluationSample], n_clusters: int
) -> IntArray:
    """For each cluster, the number of parts into which an alternative labeling splits it at a dip, or 0."""
    counts = np.zeros(n_clusters, dtype=np.int64)
    sizes = np.bincount(sample.labels + 1, minlength=n_clusters + 1)[1:]
    parents = np.argsort(-sizes, kind="stable")[:_MAX_PARENT_CLUSTERS]

    def search_parent(index: int, _: int) -> None:
        parent = parents[index]
        rows = np.flatnonzero(sample.labels == parent)
        for alternative in alternatives:
            counts[parent] = _count_separated_parts(alternative.take_rows(rows))
            if counts[parent] > 0:
                break

    map_blocks(search_parent, len(parents), 1, stage="Searching for subclusters", uses_blas=True)
    return counts


def _count_separated_parts(sample: EvaluationSample) -> int:
    """Return the number of well separated parts among the labels of `sample`, but at least 2.

    It is 0 instead if one part contains nearly all rows, or if the separated parts contain too few.
    """
    fractions = np.bincount(sample.labels + 1)[1:] / max(len(sample.labels), 1)
    if not 0 < fractions.max(initial=0) < 1 - SMALL_CLUSTER_FRACTION:
        return 0
    parts = np.argsort(-fractions, kind="stable")[: min(_MAX_SUBCLUSTERS, np.count_nonzero(fractions))]
    separations = measure_sample_separations(sample, parts, _ROWS_PER_SUBCLUSTER)
    is_separated = np.array([separation.depth >= _MIN_SUBCLUSTER_DEPTH for separation in separations])
    if fractions[parts][is_separated].sum() <= SMALL_CLUSTER_FRACTION:
        return 0
    return max(int(is_separated.sum()), 2)


def try_fit_predict(method: str, data: Points, **params: Any) -> IntArray | None:
    """The labels, or None if the method rejects `data`, for example for having too few unique rows."""
    try:
        return registry.get_method(method).fit_rows(data, **params).labels
    except InputError:
        return None
