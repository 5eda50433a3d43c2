"""The default method, against the fastest peer that also needs no number of clusters."""

from typing import Any

from benchmarks.isolated.client import call_isolated_peer
from benchmarks.survey.subject import make_method_subject


def _run_hdbscan_rs(points: Any, seed: int) -> Any:
    size = max(5, len(points) // 400)
    return call_isolated_peer("hdbscan-rs", points, seed, min_cluster_size=size, min_samples=min(size, 10))


SUBJECTS = [
    make_method_subject(
        "auto",
        (200_000, 30_000, 10_000),
        "AutoCluster",
        lambda _: {},
        lambda _: {"hdbscan-rs": _run_hdbscan_rs},
    )
]
