"""Scores, against scikit-learn. The quality is the score itself, so the two must be the same."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks.data import blobs
from benchmarks.job import Contender, Data, Job, Quality


class _EqualScore(Quality):
    def is_acceptable(self, covey_value: float, peer_value: float) -> bool:
        return abs(covey_value - peer_value) <= 1e-6 * max(abs(peer_value), 1)


SAME_SCORE = _EqualScore("score", lambda data, score: float(score))


def _make_contender(module: str, name: str) -> Contender:
    return lambda arguments, seed: getattr(import_module(module), name)(*arguments)


def _make_labeled_points(n_columns: int, n_rows: int) -> Data:
    return Data(tuple(blobs(12, n_columns, n_rows)))


def _make_labeling_pair(n_clusters: int, n_rows: int) -> Data:
    """Make labels with unequal cluster sizes, and a copy in which a third are resampled."""
    rng = np.random.default_rng(0)
    labels, random_labels = rng.choice(n_clusters, (2, n_rows), p=rng.dirichlet(np.full(n_clusters, 3)))
    return Data((labels, np.where(rng.random(n_rows) < 1 / 3, random_labels, labels)))


def _make_score_job(
    name: str, title: str, n_rows: int, make_data: Callable[[int], Data], function: str
) -> Job:
    covey_contender = _make_contender("covey.metrics", function)
    peers = {"scikit-learn": _make_contender("sklearn.metrics", f"{function}_score")}
    return Job(f"score-{name}", title, n_rows, make_data, covey_contender, peers, SAME_SCORE, seeded=False)


JOBS = [
    _make_score_job(
        "silhouette-2d", "silhouette, 2 columns", 40_000, partial(_make_labeled_points, 2), "silhouette"
    ),
    _make_score_job(
        "silhouette-40d", "silhouette, 40 columns", 20_000, partial(_make_labeled_points, 40), "silhouette"
    ),
    _make_score_job(
        "rand", "adjusted Rand, K 50", 2_000_000, partial(_make_labeling_pair, 50), "adjusted_rand"
    ),
    _make_score_job(
        "information",
        "adjusted mutual information, K 200",
        100_000,
        partial(_make_labeling_pair, 200),
        "adjusted_mutual_info",
    ),
]
