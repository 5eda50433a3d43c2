"""Gaussian mixtures with full covariances, from one start."""

from functools import partial
from typing import Any

from benchmarks.data import mixture
from benchmarks.job import Job, covey_method, estimator
from benchmarks.qualities import ADJUSTED_RAND, LIKELIHOOD_GAIN


def _make_gmm_job(name: str, n_rows: int, n_columns: int, n_clusters: int) -> Job:
    params: dict[str, Any] = {"covariance_type": "full", "n_init": 1}
    return Job(
        name,
        f"Gaussian mixture, {n_columns} columns, K {n_clusters}",
        n_rows,
        partial(mixture, n_clusters, n_columns, separation=4),
        covey_method("gmm", n_clusters=n_clusters, **params),
        {"scikit-learn": estimator("sklearn.mixture.GaussianMixture", n_components=n_clusters, **params)},
        LIKELIHOOD_GAIN,
        target=5,
    )


JOBS = [
    _make_gmm_job("gmm-2d", 250_000, 2, 10),
    _make_gmm_job("gmm-16d", 80_000, 16, 10),
    Job(
        "dirichlet-3d",
        "Dirichlet process, 3 columns",
        20_000,
        partial(mixture, 8, 3),
        covey_method("dirichlet-process"),
        {"scikit-learn": estimator("sklearn.mixture.BayesianGaussianMixture", n_components=20)},
        ADJUSTED_RAND,
    ),
]
