"""Inputs for jobs. Each takes the number of rows last, so that a job can be scaled."""

import numpy as np

from benchmarks.job import Data


def blobs(n_clusters: int, n_columns: int, n_rows: int) -> Data:
    """Make equal isotropic clusters with uniform centers, which overlap only in few dimensions."""
    from sklearn.datasets import make_blobs

    return Data(*make_blobs(n_rows, n_columns, centers=n_clusters, random_state=1))


def mixture(n_clusters: int, n_columns: int, n_rows: int, separation: float = 6) -> Data:
    """Make Gaussian clusters of varied size and shape, whose overlap is independent of the dimension."""
    from covey.datasets import gaussian_mixture

    dataset = gaussian_mixture(n_clusters, n_rows, n_columns, random_state=1, separation=separation)
    return Data(dataset.points, dataset.labels)


def sample_photo_pixels(n_rows: int) -> Data:
    """Sample RGB values from a photograph that ships with scikit-learn."""
    from sklearn.datasets import load_sample_image

    pixels = load_sample_image("china.jpg").reshape(-1, 3).astype(np.float64)
    return Data(np.random.default_rng(1).choice(pixels, n_rows, replace=n_rows > len(pixels)))


def make_topic_embeddings(n_topics: int, n_columns: int, n_rows: int) -> Data:
    """Imitate text embeddings: a decaying spectrum, related topics, and a covariance of its own for each."""
    rng = np.random.default_rng(0)
    spectrum = (np.arange(n_columns) + 5.0) ** -0.6
    truth, points = rng.integers(n_topics, size=n_rows), np.empty((n_rows, n_columns), dtype=np.float32)
    domains, factor_scales = rng.normal(size=(n_topics // 8 + 1, n_columns)), np.arange(2.0, 62) ** -0.5
    for topic in range(n_topics):
        center = 0.6 * domains[topic // 8] + 0.55 * rng.normal(size=n_columns)
        loadings = rng.normal(size=(60, n_columns)) * factor_scales[:, None] / np.linalg.norm(factor_scales)
        points[truth == topic] = (
            center + rng.normal(size=(np.sum(truth == topic), 60)) @ loadings
        ) * spectrum
    return Data(points / np.linalg.norm(points, axis=1, keepdims=True), truth)
