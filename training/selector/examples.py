"""Run the generators on a labeled dataset, and record the candidates' statistics and true scores."""

from typing import NamedTuple

import numpy as np

from covey.methods.auto.effective_counts import compute_effective_counts
from covey.methods.auto.proposals import Proposals
from covey.methods.core.outliers import OutlierSplit
from covey.methods.selection.pool import PoolSummary
from covey.metrics import adjusted_rand
from covey.runtime import use_single_threaded_blas, use_threads
from covey.stats.sample import Sample
from training.selector.datasets import LabeledDataset


class SelectorExample(NamedTuple):
    suite: str
    source: str
    is_whole: bool
    summary: PoolSummary
    density_statistics: dict[str, float]
    scores: np.ndarray  # of each candidate
    density_score: float  # with its noise
    true_count: int
    # For calibrating confidence:
    labels: np.ndarray  # (n_candidates, n_points)
    truth: np.ndarray
    neighbors: np.ndarray


def score_labels(labels: np.ndarray, references: np.ndarray) -> float:
    """The best adjusted Rand index. A noise row is its own cluster; the references' noise is ignored."""
    if references.max() == 0:
        return float(labels.max() == 0)
    labels = np.where(labels < 0, -1 - np.arange(len(labels)), labels)
    return max(adjusted_rand(truth[truth >= 0], labels[truth >= 0]) for truth in references)


def record_example(dataset: LabeledDataset) -> SelectorExample | None:
    """Return None for a dataset on which `auto` runs only the density model."""
    sample = Sample.from_rows(np.ascontiguousarray(dataset.points, np.float64), np.ones(len(dataset.points)))
    with use_threads(1), use_single_threaded_blas():
        split = OutlierSplit.from_sample(sample, compute_effective_counts(sample))
        proposals = Proposals.from_split(split, 0, np.random.default_rng(0))
        if proposals.projection is None or not proposals.pool.candidates:
            return None
    rows = sample.row_of_point[split.inlier_indices[proposals.subsample.source_indices]]
    references = dataset.references[:, rows]
    labels = np.array([candidate.labels for candidate in proposals.pool.candidates])
    return SelectorExample(
        dataset.suite,
        dataset.source,
        dataset.is_whole,
        proposals.pool.summarize_candidates(),
        proposals.density_statistics,
        np.array([score_labels(candidate, references) for candidate in labels]),
        score_labels(proposals.density.labels[proposals.density_indices], references),
        len(np.unique(references[0][references[0] >= 0])),
        labels.astype(np.int16),
        references[0].astype(np.int16),
        proposals.subsample.space.neighbors.astype(np.int16),
    )
