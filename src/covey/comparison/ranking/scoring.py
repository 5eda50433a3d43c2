"""Score clusterings of the same points by the density dips on their boundaries.

1. In each run, merge the clusters whose boundary has no dip.
2. Keep the runs that retain most of their entropy. A run with many boundaries finds some dips by chance.
3. Intersect the merged labelings of those runs, which gives a reference partition.
4. Score each run by its adjusted Rand index with the reference.

A run is penalized both for splitting a mode and for missing a dip. A dip counts once, however many runs find
it, and noise rows earn no score. No single threshold suits both narrow gaps and overlapping blobs, so the
score is a mean over four references and the run's own merged labelings at two thresholds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from covey.comparison.ranking.boundaries import BoundaryStatistics, RankingSample
from covey.comparison.ranking.expected_agreement import label_noise_as_singletons, score_by_selector
from covey.metrics import adjusted_rand
from covey.runtime import FloatArray, IntArray, map_blocks


class RankingThresholds(NamedTuple):
    """The minimum statistics of a boundary. training/ranking.py tunes them on synthetic data sets."""

    weak_dip: float = 0.3
    weak_gap: float = 1.0
    moderate_sum: float = 2.0  # of the dip and the gap
    strong_gap: float = 2.28
    strong_sum: float = 3.3
    min_entropy_fraction: float = 0.85  # of a run's entropy, that must remain after merging
    significant_dip: float = 1.6  # a z-score; without a significant dip or gap, there is one cluster
    significant_gap: float = 1.8
    significant_entropy_fraction: float = 0.5


DEFAULT_THRESHOLDS = RankingThresholds()


class Ranking(NamedTuple):
    scores: FloatArray  # at most 1; higher is better; comparable only within one ranking
    has_structure: bool


def rank_clusterings(
    points: FloatArray, weights: FloatArray | None, labelings: Sequence[IntArray]
) -> Ranking:
    """Each labeling has one label per point, from 0, with -1 for noise."""
    if (scores := score_by_selector(points, weights, labelings)) is not None:
        return Ranking(scores, True)
    return score_clusterings(measure_all_boundaries(points, weights, labelings))


def measure_all_boundaries(
    points: FloatArray, weights: FloatArray | None, labelings: Sequence[IntArray]
) -> list[BoundaryStatistics]:
    sample = RankingSample.from_points(points, weights)
    sampled_labelings = [labels[sample.row_indices].astype(np.int64) for labels in labelings]
    unique_labelings = list({labels.tobytes(): labels for labels in sampled_labelings}.values())
    statistics = map_blocks(
        lambda index, _: sample.measure_boundaries(unique_labelings[index]),
        len(unique_labelings),
        1,
        stage="Ranking",
        uses_blas=True,
    )
    by_labels = {run.labels.tobytes(): run for run in statistics}
    return [by_labels[labels.tobytes()] for labels in sampled_labelings]


def score_clusterings(
    runs: list[BoundaryStatistics], thresholds: RankingThresholds = DEFAULT_THRESHOLDS
) -> Ranking:
    significant = [
        run.merge_clusters_except(
            (run.dip_z_score >= thresholds.significant_dip)
            | (run.two_sided_gap >= thresholds.significant_gap)
        )
        for run in runs
    ]
    if not _build_reference_partition(runs, significant, thresholds.significant_entropy_fraction).any():
        return Ranking(np.array([_compute_pair_fraction(run.labels) for run in runs]), False)
    moderate = [run.merge_clusters_except(run.dip + run.gap >= thresholds.moderate_sum) for run in runs]
    strong = [run.merge_clusters_except(run.dip + run.gap >= thresholds.strong_sum) for run in runs]
    merged_by_criterion = [
        [run.merge_clusters_except(run.dip >= thresholds.weak_dip) for run in runs],
        [run.merge_clusters_except(run.gap >= thresholds.weak_gap) for run in runs],
        [run.merge_clusters_except(run.gap >= thresholds.strong_gap) for run in runs],
        moderate,
    ]
    references = [
        _build_reference_partition(runs, merged_labelings, thresholds.min_entropy_fraction)
        for merged_labelings in merged_by_criterion
    ]
    scores = [
        np.mean([_compute_agreement(regions, run.labels) for regions in (*references, *own_references)])
        for run, *own_references in zip(runs, moderate, strong, strict=True)
    ]
    return Ranking(np.array(scores), True)


def _build_reference_partition(
    runs: list[BoundaryStatistics], merged_labelings: list[IntArray], min_entropy_fraction: float
) -> IntArray:
    """Intersect the merged labelings that retain `min_entropy_fraction` of their run's entropy."""
    regions = np.zeros(len(runs[0].labels), dtype=np.int64)
    for run, merged_labels in zip(runs, merged_labelings, strict=True):
        if merged_labels.any() and _compute_entropy(merged_labels) >= min_entropy_fraction * _compute_entropy(
            run.filled_labels
        ):
            cells = regions * (merged_labels.max() + 1) + merged_labels
            regions = (np.cumsum(np.bincount(cells) > 0) - 1)[cells]
    return regions


def _compute_entropy(labels: IntArray) -> float:
    fractions = np.bincount(labels) / len(labels)
    return float(-fractions @ np.log(fractions, out=np.zeros_like(fractions), where=fractions > 0))


def _compute_agreement(regions: IntArray, labels: IntArray) -> float:
    """The adjusted Rand index with noise points as singletons, or 0 if there is only one region."""
    if not regions.any():
        return 0.0
    return adjusted_rand(regions, label_noise_as_singletons(labels))


def _compute_pair_fraction(labels: IntArray) -> float:
    """The fraction of the pairs of points that are in the same cluster."""
    return float(np.square(np.bincount(labels + 1)[1:] / len(labels)).sum())
