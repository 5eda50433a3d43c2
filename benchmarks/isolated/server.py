"""Runs in the isolated environment: reads pickled requests from stdin and writes timed results to stdout."""

import os
import pickle
import sys
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.timing import get_peak_bytes, time_call


def run_fastcluster(points: Any, seed: int, linkage: str, n_clusters: int) -> Any:
    from scipy.cluster.hierarchy import fcluster

    fastcluster = import_module("fastcluster")
    link = fastcluster.linkage_vector if linkage in ("ward", "single") else fastcluster.linkage
    return fcluster(link(points, linkage), n_clusters, "maxclust")


def run_hdbscan_rs(points: Any, seed: int, **params: Any) -> Any:
    return import_module("hdbscan_rs").HDBSCAN(**params).fit_predict(points)


def run_isosplit6(points: Any, seed: int) -> Any:
    """isosplit6 takes no seed; its result depends on the row order, so `seed` rotates the rows."""
    isosplit6 = import_module("isosplit6").isosplit6
    return np.roll(isosplit6(np.roll(points, 1000 * seed, axis=0)), -1000 * seed)


def run_pydpc(points: Any, seed: int, n_clusters: int) -> Any:
    """pydpc takes only thresholds, which are set here to give `n_clusters` centers."""
    peaks = import_module("pydpc").Cluster(points, autoplot=False)
    min_density = np.quantile(peaks.density, 0.1)
    peaks.assign(min_density, np.sort(peaks.delta[peaks.density > min_density])[-n_clusters - 1])
    return peaks.membership


PEERS: dict[str, Any] = {
    "fastcluster": run_fastcluster,
    "hdbscan-rs": run_hdbscan_rs,
    "isosplit6": run_isosplit6,
    "pydpc": run_pydpc,
}


def serve_requests() -> None:
    """Each response is a `TimedResult`, or the message of the peer's exception."""
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # some peers print to stdout
    while True:
        try:
            name, points, seed, params = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        response: Any
        try:
            response = time_call(partial(PEERS[name], points, seed, **params))
            response = response._replace(peak_bytes=get_peak_bytes())
        except Exception as error:
            response = f"{type(error).__name__}: {error}"
        pickle.dump(response, responses, protocol=5)
        responses.flush()
        del points, response  # or they would count towards the next request's peak memory


if __name__ == "__main__":
    serve_requests()
