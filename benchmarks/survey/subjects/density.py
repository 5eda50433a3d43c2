"""The density methods, with radii that are measured on the data."""

from functools import partial
from importlib import import_module
from typing import Any

from benchmarks.isolated.client import make_isolated_peer
from benchmarks.job import Contender, Data, estimator
from benchmarks.jobs.density import CLUSTERED_FRACTION, run_mlpack_mean_shift
from benchmarks.survey.shapes import compute_neighbor_radius
from benchmarks.survey.subject import Params, make_method_subject


def _get_dbscan_params(data: Data) -> Params:
    return {"eps": compute_neighbor_radius(data.points, 10, 0.9) * 1.001, "min_samples": 10}


def _make_dbscan_peers(params: Params) -> dict[str, Contender]:
    def run_grid_dbscan(points: Any, seed: int) -> Any:
        return import_module("dbscan").DBSCAN(points, **params)[0]

    return {
        "dbscan": run_grid_dbscan,
        "scikit-learn": estimator("sklearn.cluster.DBSCAN", seeded=False, n_jobs=-1, **params),
        "scikit-learn-intelex": estimator("sklearnex.cluster.DBSCAN", seeded=False, **params),
    }


def _get_hdbscan_params(data: Data) -> Params:
    size = max(5, len(data.points) // 400)
    return {"min_cluster_size": size, "min_samples": min(size, 10)}


def _get_mean_shift_params(data: Data) -> Params:
    return {"bandwidth": 4 + 1.2 * data.points.shape[1] ** 0.5, "bin_seeding": True}


def _make_mean_shift_peers(params: Params) -> dict[str, Contender]:
    return {
        "mlpack": partial(run_mlpack_mean_shift, params["bandwidth"]),
        "scikit-learn": estimator("sklearn.cluster.MeanShift", seeded=False, **params),
    }


SUBJECTS = [
    make_method_subject(
        "dbscan",
        (300_000, 30_000, 10_000),
        "DBSCAN",
        _get_dbscan_params,
        _make_dbscan_peers,
        CLUSTERED_FRACTION,
    ),
    make_method_subject(
        "hdbscan",
        (200_000, 30_000, 10_000),
        "HDBSCAN",
        _get_hdbscan_params,
        lambda params: {"hdbscan-rs": make_isolated_peer("hdbscan-rs", **params)},
    ),
    make_method_subject(
        "density-peaks",
        (9000, 9000, 5000),
        "DensityPeaks",
        peers=lambda params: {"pydpc": make_isolated_peer("pydpc", n_clusters=params["n_clusters"])},
        fixed={"density": "gaussian"},
    ),
    make_method_subject(
        "mean-shift",
        (60_000, 20_000, 5000),
        "MeanShift",
        _get_mean_shift_params,
        _make_mean_shift_peers,
        predict_peer_path="sklearn.cluster.MeanShift",
    ),
    make_method_subject(
        "isosplit",
        (100_000, 50_000, 10_000),
        "IsoSplit",
        lambda _: {},
        lambda _: {"isosplit6": make_isolated_peer("isosplit6")},
    ),
]
