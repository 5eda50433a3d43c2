"""Sampling and geometry helpers shared by the generators."""

from typing import Any

import numpy as np
from numpy.random import Generator

type SyntheticDataset = tuple[np.ndarray, np.ndarray]  # points, and labels with -1 for noise


def sample_log_uniform(
    rng: Generator, low: float, high: float, size: int | tuple[int, ...] | None = None
) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def sample_rotation(rng: Generator, n_features: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(n_features, n_features)))[0]


def sample_unit_vectors(rng: Generator, n_points: int, n_features: int) -> np.ndarray:
    vectors = rng.normal(size=(n_points, n_features))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def convert_polar(radius: np.ndarray | float, angle: np.ndarray) -> np.ndarray:
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


def choose_option[T](rng: Generator, options: list[T]) -> T:
    return options[rng.integers(len(options))]


def sample_unit_ball(rng: Generator, n_points: int, n_features: int) -> np.ndarray:
    return sample_unit_vectors(rng, n_points, n_features) * rng.random((n_points, 1)) ** (1 / n_features)


def warp_points(rng: Generator, points: np.ndarray, strength: float, frequency: float = 1.0) -> np.ndarray:
    """Displace points by three random sinusoids.

    A `strength` below 1 rarely folds the space. `frequency` is in radians per standard deviation.
    """
    n_features = points.shape[1]
    spread = np.sqrt(points.var(axis=0).max()) + 1e-12
    frequencies = sample_unit_vectors(rng, 3, n_features) * rng.uniform(0.5, 1.2, (3, 1)) * frequency / spread
    amplitudes = sample_unit_vectors(rng, 3, n_features) / np.linalg.norm(frequencies, axis=1, keepdims=True)
    return points + 0.5 * strength * np.sin(points @ frequencies.T + rng.uniform(0, 7, 3)) @ amplitudes


def stack_clusters(groups: list[np.ndarray]) -> SyntheticDataset:
    return np.vstack(groups), np.repeat(np.arange(len(groups)), [len(group) for group in groups])
