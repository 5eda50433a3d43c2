"""k-medoids, and the methods for tables of numeric and categorical columns."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.data import mixture
from benchmarks.job import Data, Job, Quality, covey_method
from benchmarks.mixed_tables import make_kprototypes_contender, make_mixed_table, make_stepmix_contender
from benchmarks.qualities import ADJUSTED_RAND

_MEDOID_COUNT = 10


def _compute_medoid_cost(data: Data, medoids: Any) -> float:
    from scipy.spatial.distance import cdist

    return float(cdist(data.points, data.points[medoids], "cityblock").min(axis=1).mean())


def _run_kmedoids(points: Any, seed: int) -> Any:
    import covey

    return covey.cluster(
        points, "kmedoids", n_clusters=_MEDOID_COUNT, metric="manhattan", n_init=1, random_state=seed
    ).exemplars


def _run_fasterpam(points: Any, seed: int) -> Any:
    import kmedoids
    from scipy.spatial.distance import cdist

    result = kmedoids.fasterpam(cdist(points, points, "cityblock"), _MEDOID_COUNT, random_state=seed)
    return np.asarray(result.medoids, dtype=np.int64)


def _run_segment(table: Any, seed: int) -> Any:
    import covey

    return covey.segment(table, random_state=seed).labels


JOBS = [
    Job(
        "segment",
        "3 to 8 segments, 8 numeric and 8 categorical columns",
        20_000,
        partial(make_mixed_table, 5, 8, 8),
        _run_segment,
        # k-prototypes has no criterion for the count, so it is given the true one.
        {"stepmix": make_stepmix_contender(range(3, 9)), "kmodes": make_kprototypes_contender(5)},
        ADJUSTED_RAND,
        target=10,
    ),
    Job(
        "kmedoids-10d",
        "k-medoids, 10 columns, Manhattan, K 10",
        12_000,
        partial(mixture, _MEDOID_COUNT, 10, separation=3),
        _run_kmedoids,
        {"kmedoids": _run_fasterpam},
        Quality("mean distance", _compute_medoid_cost, lower_is_better=True),
    ),
    Job(
        "latent-class",
        "Latent classes, 8 numeric and 8 categorical columns, K 5",
        50_000,
        partial(make_mixed_table, 5, 8, 8),
        covey_method("latent-class", n_clusters=5, n_init=1),
        {"stepmix": make_stepmix_contender(range(5, 6))},
        ADJUSTED_RAND,
    ),
]
