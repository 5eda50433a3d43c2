"""k-means and its mini-batch form, from one k-means++ start."""

from collections.abc import Callable
from functools import partial

from benchmarks.data import blobs, sample_photo_pixels
from benchmarks.job import Data, Job, covey_method, estimator
from benchmarks.qualities import INERTIA


def _make_kmeans_job(
    name: str, description: str, n_rows: int, make_data: Callable[[int], Data], n_clusters: int
) -> Job:
    peers = {
        "scikit-learn": estimator("sklearn.cluster.KMeans", n_clusters=n_clusters, n_init=1),
        "scikit-learn-intelex": estimator("sklearnex.cluster.KMeans", n_clusters=n_clusters, n_init=1),
    }
    covey_contender = covey_method("kmeans", n_clusters=n_clusters, n_init=1)
    return Job(
        name, f"k-means, {description}, K {n_clusters}", n_rows, make_data, covey_contender, peers, INERTIA
    )


JOBS = [
    _make_kmeans_job("kmeans-2d", "2 columns", 900_000, partial(blobs, 80, 2), 80),
    _make_kmeans_job("kmeans-60d", "60 columns", 150_000, partial(blobs, 40, 60), 40),
    _make_kmeans_job("kmeans-small", "4 columns", 1500, partial(blobs, 5, 4), 5),
    _make_kmeans_job("kmeans-photo", "a photograph's colours", 250_000, sample_photo_pixels, 32),
    Job(
        "minibatch-40d",
        "mini-batch k-means, 40 columns, K 50",
        700_000,
        partial(blobs, 50, 40),
        covey_method("minibatch-kmeans", n_clusters=50, n_init=1),
        {"scikit-learn": estimator("sklearn.cluster.MiniBatchKMeans", n_clusters=50, n_init=1)},
        INERTIA,
    ),
]
