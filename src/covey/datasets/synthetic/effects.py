"""Transformations that add the artifacts of real data to a synthetic dataset."""

import numpy as np
import scipy
from numpy.random import Generator

from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    sample_log_uniform,
)


def add_background_noise(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Add noise well below the density of the sparsest cluster. Points inside a cluster get its label."""
    n_points, n_features = points.shape
    tree = scipy.spatial.cKDTree(points)
    knn_distances = tree.query(points, min(6, n_points))[0][:, -1]
    cluster_spacings = np.array(
        [np.median(knn_distances[labels == label]) for label in range(labels.max() + 1)]
    )
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    sides = np.maximum(high - low, 0.25 * (high - low).max()) * rng.uniform(1, 1.4)
    max_count = 0.25 * 5 / (2 * cluster_spacings.max()) ** min(n_features, 3) * np.prod(np.sort(sides)[-3:])
    count = int(min(n_points * sample_log_uniform(rng, 0.02, 0.5), max_count)) + 1
    offsets = (
        rng.uniform(-0.5, 0.5, (count, n_features))
        if rng.random() < 0.75
        else 0.3 * rng.normal(size=(count, n_features))
    )
    noise = (low + high) / 2 + offsets * sides
    if (
        n_features == 2 and n_points > 1500 and rng.random() < 0.4
    ):  # a low-density line across the bounding box
        positions = rng.uniform(
            -0.5, 0.5, int(min(0.04 * n_points, rng.uniform(1, 3) * sides.max() / cluster_spacings.max()))
        )
        wave = rng.choice([0, 0.3]) * np.sin(positions * rng.uniform(5, 25))
        line = (low + high) / 2 + np.stack([positions, wave], axis=1) * sides
        noise = np.vstack([noise, line + rng.normal(size=line.shape) * 0.2 * cluster_spacings.max()])
    distances, neighbors = tree.query(noise, 3)
    nearest_labels = labels[neighbors[:, 0]]
    is_inside = distances[:, -1] < 0.9 * cluster_spacings[nearest_labels]
    return np.vstack([points, noise]), np.append(labels, np.where(is_inside, nearest_labels, -1))


def quantize_points(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Round coordinates to a grid that is finer than the narrowest cluster."""
    spacing = np.median(scipy.spatial.cKDTree(points).query(points, min(6, len(points)))[0][:, -1])
    min_std = min(points[labels == label].std(axis=0).min() for label in range(labels.max() + 1))
    step = min(spacing * rng.uniform(0.2, 1.2), 0.7 * min_std) + 1e-9
    return np.round(points / step) * step, labels
