"""HDBSCAN, against the fastest peer."""

from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.data import blobs, mixture
from benchmarks.isolated.client import make_isolated_peer
from benchmarks.job import Data, Job, covey_method
from benchmarks.qualities import ADJUSTED_RAND


def _make_hdbscan_job(
    name: str, title: str, n_rows: int, make_data: Callable[[int], Data], **params: Any
) -> Job:
    peers = {"hdbscan-rs": make_isolated_peer("hdbscan-rs", **params)}
    covey_contender = covey_method("hdbscan", **params)
    return Job(
        name, f"HDBSCAN, {title}", n_rows, make_data, covey_contender, peers, ADJUSTED_RAND, seeded=False
    )


_MIXTURE_2D = partial(mixture, 12, 2, separation=8)

JOBS = [
    _make_hdbscan_job("hdbscan-2d", "2 columns", 400_000, _MIXTURE_2D, min_cluster_size=1000, min_samples=10),
    _make_hdbscan_job(
        "hdbscan-10d", "10 columns", 40_000, partial(blobs, 12, 10), min_cluster_size=100, min_samples=10
    ),
    _make_hdbscan_job("hdbscan-50d", "50 columns", 10_000, partial(blobs, 12, 50), min_cluster_size=15),
    _make_hdbscan_job(
        "hdbscan-smooth", "2 columns, min_samples 100", 100_000, _MIXTURE_2D, min_cluster_size=100
    ),
    _make_hdbscan_job("hdbscan-small", "few rows", 2000, _MIXTURE_2D, min_cluster_size=15),
]
