"""Data augmentations that add the artifacts of real data to a synthetic dataset."""

import numpy as np
import scipy
from numpy.random import Generator

from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    sample_log_uniform,
    sample_rotation,
    sample_unit_vectors,
    warp_points,
)


def add_outliers(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Add a few distant points, isolated or in tiny groups."""
    n_points, n_features = points.shape
    radius = np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    count = int(rng.integers(1, 2 + min(n_points // 60, 6)))
    centers = points.mean(axis=0) + sample_unit_vectors(rng, count, n_features) * radius * sample_log_uniform(
        rng, 1.25, 3, (count, 1)
    )
    outliers = np.repeat(centers, rng.integers(1, 2 + min(n_points // 200, 9), count), axis=0)
    outliers = outliers + 0.02 * radius * rng.normal(size=outliers.shape)
    return np.vstack([points, outliers]), np.append(labels, np.full(len(outliers), -1))


def add_halo_noise(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Add points around the clusters, labeled as noise unless they fall inside one."""
    anchors = rng.integers(len(points), size=int(len(points) * rng.uniform(0.02, 0.12)) + 1)
    spread = np.array([points[labels == label].std(axis=0).mean() for label in range(labels.max() + 1)])
    halo_points = (
        points[anchors]
        + rng.normal(size=points[anchors].shape) * rng.uniform(1, 2.5) * spread[labels[anchors], None]
    )
    tree = scipy.spatial.cKDTree(points)
    distances, neighbors = tree.query(halo_points, 5)
    is_inside = distances[:, -1] < 2.2 * np.median(tree.query(points[::3], 6)[0][:, -1])
    return np.vstack([points, halo_points]), np.append(
        labels, np.where(is_inside, labels[neighbors[:, 0]], -1)
    )


def rescale_axes(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Multiply each feature by a random factor from 1 to 2.5."""
    return points * sample_log_uniform(rng, 1, 2.5, points.shape[1]), labels


def subsample_points(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Subsample as the ensemble does, which leaves spurious gaps among evenly spaced points."""
    is_kept = rng.random(len(points)) < (
        rng.uniform(0.8, 0.92) if len(points) < 700 else rng.uniform(0.55, 0.92)
    )
    return points[is_kept], labels[is_kept]


def standardize_columns(points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Scale features to unit variance, as table preprocessing does."""
    return points / (points.std(axis=0) + 1e-12), labels


def label_tails_as_noise(points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Label as noise the isolated points whose density is far below that of their cluster."""
    knn_distances = scipy.spatial.cKDTree(points).query(points, 4)[0][:, -1]
    cluster_spacings = np.array(
        [np.quantile(knn_distances[labels == label], 0.7) for label in range(labels.max() + 1)]
    )
    return points, np.where(
        knn_distances > 7 * cluster_spacings[labels] + 0.02 * np.ptp(points, axis=0).max(), -1, labels
    )


def embed_in_higher_dimensions(
    rng: Generator, points: np.ndarray, labels: np.ndarray, n_features: int
) -> SyntheticDataset:
    """Map the points onto a curved manifold in `n_features` dimensions, and add isotropic noise."""
    spacing = np.median(scipy.spatial.cKDTree(points).query(points, min(6, len(points)))[0][:, -1])
    manifold = warp_points(
        rng, points @ sample_rotation(rng, n_features)[: points.shape[1]], rng.uniform(0, 1.5)
    )
    return manifold + rng.normal(size=manifold.shape) * spacing * sample_log_uniform(
        rng, 0.05, 0.8
    ) / np.sqrt(n_features / 2), labels
