"""Redraw what each family of method means by a cluster: `uv run python docs/pictures/families.py`."""

import numpy as np
from draw import draw_panels

import covey
from covey.datasets import gallery

FAMILIES = {
    "center": "kmeans",
    "model": "gmm",
    "dense region": "hdbscan",
    "peak": "mean-shift",
    "branch": "agglomerative",
    "community": "leiden",
}


def iter_datasets():
    """Yield each dataset with the `n_clusters` for the methods that require it."""
    elongated_blobs = np.random.default_rng(0).normal(size=(3, 400, 2)) * [2.5, 0.4]
    rotations = [[[1, 0], [0, 1]], [[0.8, 0.6], [-0.6, 0.8]], [[0.1, 1], [-1, 0.1]]]
    yield (elongated_blobs @ rotations + np.array([[0, -4], [-2, 1], [3, 2]])[:, None]).reshape(-1, 2), 3
    for name, n_clusters in {"targets": 4, "pebbles": 4, "uniform": 3}.items():
        yield gallery(name).points, n_clusters


def iter_panels():
    for points, n_clusters in iter_datasets():
        for family, method in FAMILIES.items():
            params = {"n_clusters": n_clusters} if method in ("kmeans", "gmm", "agglomerative") else {}
            title = f"{family}: {method}" + (f", K={n_clusters}" if params else "")
            yield title, points, covey.cluster(points, method, **params).labels


if __name__ == "__main__":
    draw_panels("families.png", list(iter_panels()), len(FAMILIES), 2.2)
