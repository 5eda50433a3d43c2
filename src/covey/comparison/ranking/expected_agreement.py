"""Score clusterings of data in many dimensions by `auto`'s selector, as real clusters there have no dip."""

from collections.abc import Sequence

import numpy as np

from covey.methods.auto.arbiter import Answer
from covey.methods.auto.effective_counts import compute_effective_counts
from covey.methods.auto.proposals import Proposals
from covey.methods.core.outliers import OutlierSplit
from covey.methods.selection.agreement import compute_expected_agreement
from covey.methods.selection.classic_methods import MIN_AXES
from covey.methods.selection.settings import SETTINGS
from covey.runtime import FloatArray, IntArray, map_frames, use_single_threaded_blas
from covey.stats.sample import Sample


def score_by_selector(
    points: FloatArray, weights: FloatArray | None, labelings: Sequence[IntArray]
) -> FloatArray | None:
    """Return each labeling's expected adjusted Rand index with the true classes. Noise rows earn nothing.

    Return None where density dips decide: in few dimensions, or for clear clusters or none.
    """
    if points.shape[1] < MIN_AXES:
        return None
    sample = Sample.from_rows(points, np.ones(len(points)) if weights is None else weights)
    if len(sample.points) < SETTINGS.min_points:
        return None
    with use_single_threaded_blas(), map_frames(None):
        split = OutlierSplit.from_sample(sample, compute_effective_counts(sample))
        proposals = Proposals.from_split(split, 0, np.random.default_rng(0))
        answer, _, selection = proposals.decision
    if selection is None or answer == Answer.ONE_CLUSTER:
        return None
    rows = sample.row_of_point[split.inlier_indices[proposals.subsample.source_indices]]
    partitions = [label_noise_as_singletons(labels[rows]) for labels in labelings]
    return compute_expected_agreement(
        partitions, proposals.pool.partitions, selection.compute_probabilities()
    )


def label_noise_as_singletons(labels: IntArray) -> IntArray:
    return np.where(labels < 0, labels.max() + np.cumsum(labels < 0), labels)
