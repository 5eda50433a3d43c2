"""Datasets with very small clusters, very few points or discrete values."""

import numpy as np
from numpy.random import Generator

from covey.datasets.synthetic.blobs import sample_unit_blob
from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    sample_log_uniform,
    stack_clusters,
)


def make_many_small_blobs(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make up to hundreds of well-separated blobs, many with fewer points than a kNN neighborhood."""
    mean_size = sample_log_uniform(rng, 10, 45)
    n_clusters = int(np.clip(n_points * rng.choice([1, 2, 4]) / mean_size, 8, 700))
    grid_size = int(np.ceil((n_clusters * rng.uniform(1, 3)) ** (1 / n_features)))
    cells = np.column_stack(
        np.unravel_index(
            rng.choice(grid_size**n_features, n_clusters, replace=False), (grid_size,) * n_features
        )
    )
    jitter = rng.uniform(0, 0.3)
    spread = (1 - 2 * jitter) / sample_log_uniform(rng, 7, 25)
    sizes = np.maximum(rng.gamma(rng.choice([8, 200]), size=n_clusters), 1)
    sizes = np.maximum(sizes * mean_size / sizes.mean(), 8).astype(int)
    shapes = np.exp(rng.choice([0, 0.25]) * rng.normal(size=(n_clusters, n_features))) * spread
    labels = np.repeat(np.arange(n_clusters), sizes)
    centers = cells + rng.uniform(-jitter, jitter, cells.shape)
    return centers[labels] + rng.normal(size=(len(labels), n_features)) * shapes[labels], labels


def make_tiny_dataset(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make so few points that only a wide gap is evidence of a cluster."""
    n_clusters = rng.choice([1, 1, 2, 2, 3, 4])
    centers = rng.normal(size=(n_clusters, n_features))
    min_distance = np.linalg.norm(centers[:, None] - centers, axis=2)[~np.eye(n_clusters, dtype=bool)].min(
        initial=9
    )
    sizes = rng.integers(3, rng.choice([6, 12]) * (3 if n_clusters == 1 else 1), n_clusters)
    spread = min_distance / sample_log_uniform(rng, 6, 30) / n_features**0.25
    kind = choose_option(rng, ["normal", "box"])
    return stack_clusters(
        [
            center + spread * sample_unit_blob(rng, kind, size, n_features)
            for center, size in zip(centers, sizes, strict=True)
        ]
    )


def make_ratings(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make ordinal or binary answers from one or several groups."""
    levels = rng.choice([2, 5, 5, 5, 7])
    noise = rng.uniform(0.1, 0.22)
    profiles = rng.random((rng.integers(1, 6), n_features))
    profiles = profiles.round() * 0.8 + 0.1 if levels == 2 or rng.random() < 0.3 else profiles
    is_separated = np.linalg.norm(profiles[:, None] - profiles, axis=2) > 4 * np.hypot(
        noise, 0.4 / (levels - 1)
    )
    profiles = profiles[(is_separated | np.tri(len(profiles), dtype=bool)).all(axis=0)]
    labels = rng.integers(len(profiles), size=n_points)
    answers = np.clip(profiles[labels] + noise * rng.normal(size=(n_points, n_features)), 0, 1)
    return np.round(answers * (levels - 1)), labels
