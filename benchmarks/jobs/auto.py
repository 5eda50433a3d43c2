"""The default method, against the fastest peer that also needs no number of clusters."""

from functools import partial

from benchmarks.data import make_topic_embeddings, mixture
from benchmarks.isolated.client import make_isolated_peer
from benchmarks.job import Job, covey_method, estimator
from benchmarks.qualities import ADJUSTED_RAND


def _make_auto_job(name: str, n_rows: int, n_columns: int) -> Job:
    peer = make_isolated_peer("hdbscan-rs", min_cluster_size=n_rows // 400, min_samples=10)
    return Job(
        name,
        f"auto, {n_columns} columns",
        n_rows,
        partial(mixture, 12, n_columns, separation=8),
        covey_method("auto"),
        {"hdbscan-rs": peer},
        ADJUSTED_RAND,
        seeded=False,
    )


JOBS = [
    _make_auto_job("auto-2d", 800_000, 2),
    _make_auto_job("auto-10d", 60_000, 10),
    Job(
        "auto-embeddings",
        "auto, 384 columns, 97 topics",
        100_000,
        partial(make_topic_embeddings, 97, 384),
        covey_method("auto"),
        {"evoc": estimator("evoc.EVoC", seeded=False)},
        ADJUSTED_RAND,
        seeded=False,
    ),
]
