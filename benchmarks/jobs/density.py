"""DBSCAN, density peaks and mean shift, each with its parameters given."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.data import blobs, mixture, sample_photo_pixels
from benchmarks.isolated.client import make_isolated_peer
from benchmarks.job import Contender, Data, Job, Quality, covey_method, estimator
from benchmarks.qualities import ADJUSTED_RAND, INERTIA

# DBSCAN is exact, so this must be equal. Unlike the labels, it does not depend on how ties are broken.
CLUSTERED_FRACTION = Quality("share in clusters", lambda data, labels: float(np.mean(labels >= 0)))


def _make_dbscan_job(
    name: str,
    description: str,
    n_rows: int,
    make_data: Callable[[int], Data],
    eps: float,
    min_samples: int,
    *peer_names: str,
) -> Job:
    def run_grid_dbscan(points: Any, seed: int) -> Any:
        return import_module("dbscan").DBSCAN(points, eps=eps, min_samples=min_samples)[0]

    params: dict[str, Any] = {"eps": eps, "min_samples": min_samples}
    available_peers: dict[str, Contender] = {
        "dbscan": run_grid_dbscan,
        "scikit-learn": estimator("sklearn.cluster.DBSCAN", seeded=False, n_jobs=-1, **params),
        "scikit-learn-intelex": estimator("sklearnex.cluster.DBSCAN", seeded=False, **params),
    }
    peers = {peer_name: available_peers[peer_name] for peer_name in peer_names}
    covey_contender = covey_method("dbscan", **params)
    return Job(
        name,
        f"DBSCAN, {description}",
        n_rows,
        make_data,
        covey_contender,
        peers,
        CLUSTERED_FRACTION,
        seeded=False,
    )


def run_mlpack_mean_shift(bandwidth: float, points: Any, seed: int) -> Any:
    outputs = import_module("mlpack").mean_shift(input_=points, radius=bandwidth, labels_only=True)
    return outputs["output"].ravel().astype(int)


def _make_mean_shift_job(
    name: str,
    description: str,
    n_rows: int,
    make_data: Callable[[int], Data],
    bandwidth: float,
    quality: Quality,
) -> Job:
    params: dict[str, Any] = {"bandwidth": bandwidth, "bin_seeding": True}
    peers: dict[str, Contender] = {
        "mlpack": partial(run_mlpack_mean_shift, bandwidth),
        "scikit-learn": estimator("sklearn.cluster.MeanShift", seeded=False, **params),
    }
    covey_contender = covey_method("mean-shift", **params)
    return Job(
        name, f"mean shift, {description}", n_rows, make_data, covey_contender, peers, quality, seeded=False
    )


_SKLEARN_PEERS = "scikit-learn", "scikit-learn-intelex"

JOBS = [
    _make_dbscan_job("dbscan-2d", "2 columns", 900_000, partial(blobs, 20, 2), 0.05, 10, "dbscan"),
    _make_dbscan_job(
        "dbscan-photo", "a photograph's colours", 250_000, sample_photo_pixels, 3.1, 20, "dbscan"
    ),
    _make_dbscan_job(
        "dbscan-12d", "12 columns", 40_000, partial(blobs, 10, 12), 2.8, 10, "dbscan", *_SKLEARN_PEERS
    ),
    _make_dbscan_job("dbscan-64d", "64 columns", 20_000, partial(blobs, 10, 64), 9.5, 10, *_SKLEARN_PEERS),
    Job(
        "density-peaks-2d",
        "density peaks, 2 columns, Gaussian density",
        9000,
        partial(mixture, 8, 2),
        covey_method("density-peaks", density="gaussian", n_clusters=8),
        {"pydpc": make_isolated_peer("pydpc", n_clusters=8)},
        ADJUSTED_RAND,
        target=50,
        seeded=False,
    ),
    _make_mean_shift_job("mean-shift-2d", "2 columns", 60_000, partial(blobs, 6, 2), 1.8, ADJUSTED_RAND),
    _make_mean_shift_job(
        "mean-shift-photo", "a photograph's colours", 100_000, sample_photo_pixels, 30.0, INERTIA
    ),
]
