"""t-SNE against openTSNE with its own gradient, at the same number of steps."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import mixture
from benchmarks.job import Data, Job, Quality

_QUERY_COUNT = 1000
_NEIGHBOR_COUNT = 10


def _run_covey(points: Any, seed: int) -> Any:
    from covey.api.embedding import embed

    return np.asarray(embed(points, "tsne", max_iter=750, random_state=seed))


def run_open_tsne(points: Any, seed: int) -> Any:
    from openTSNE import TSNE

    return np.asarray(TSNE(early_exaggeration_iter=250, n_iter=500, n_jobs=-1, random_state=seed).fit(points))


def _compute_neighbor_recall(data: Data, coordinates: Any) -> float:
    from scipy.spatial.distance import cdist

    queries = slice(None, None, max(1, len(coordinates) // _QUERY_COUNT))
    input_neighbors, embedded_neighbors = (
        cdist(points[queries], points).argsort(axis=1)[:, 1 : _NEIGHBOR_COUNT + 1]
        for points in (data.points, coordinates)
    )
    return float((input_neighbors[:, :, None] == embedded_neighbors[:, None, :]).any(axis=2).mean())


NEIGHBOR_RECALL = Quality("neighbours kept", _compute_neighbor_recall)

JOBS = [
    Job(
        "tsne-30d",
        "t-SNE, 30 columns, 750 steps",
        8_000,
        partial(mixture, 10, 30),
        _run_covey,
        {"openTSNE": run_open_tsne},
        NEIGHBOR_RECALL,
    )
]
