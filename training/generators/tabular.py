"""Datasets that resemble real tables: a few latent factors observed through skewed, noisy columns."""

import numpy as np
from numpy.random import Generator

from covey.datasets.synthetic.blobs import choose_blob_centers, sample_unit_blob
from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    sample_log_uniform,
    sample_rotation,
    sample_unit_vectors,
    stack_clusters,
    warp_points,
)


def make_tabular(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make classes that may overlap, differ widely in spread, or contain batch effects."""
    factor_count = int(sample_log_uniform(rng, 2, min(n_features, choose_option(rng, [8, 24])) + 1))
    # A strongly anisotropic class lies in a low-dimensional subspace.
    anisotropy = rng.choice([0.3, 0.3, 0.7]) if factor_count > 4 else 0.3
    n_clusters = 1 if rng.random() < 0.1 else int(sample_log_uniform(rng, 2, np.clip(n_points / 35, 2.5, 12)))
    sizes = np.maximum(rng.multinomial(n_points, rng.dirichlet(np.full(n_clusters, rng.choice([3, 30])))), 15)
    shapes = np.array(
        [
            np.exp(anisotropy * rng.normal(size=(factor_count, 1))) * sample_rotation(rng, factor_count)
            for _ in sizes
        ]
    )
    if rng.random() < 0.3:
        shapes[:] = shapes[0]
    shapes *= np.exp(rng.choice([0.1, 0.3, 0.5]) * rng.normal(size=(n_clusters, 1, 1)))
    has_batches = n_clusters > 1 and rng.random() < 0.3
    max_saddle_ratio = (
        sample_log_uniform(rng, 0.01, 0.5) if has_batches or rng.random() < 0.25 else rng.uniform(0.15, 0.92)
    )
    centers = choose_blob_centers(rng, shapes, sizes * 3, max_saddle_ratio, choose_option(rng, [0, 1, 3]))
    sample_class = _sample_batched_class if has_batches else _sample_class
    latent, labels = stack_clusters(
        [
            sample_class(rng, size, factor_count) @ shapes[cluster] + centers[cluster]
            for cluster, size in enumerate(sizes)
        ]
    )
    return _simulate_measurements(rng, warp_points(rng, latent, rng.uniform(0, 1)), n_features), labels


def make_manifolds(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Imitate image features or embeddings: each class is a randomly oriented low-dimensional manifold.

    Classes may be closer together than they are wide and still barely overlap.
    """
    n_clusters = 1 if rng.random() < 0.1 else int(sample_log_uniform(rng, 2, np.clip(n_points / 50, 2.5, 25)))
    sizes = np.maximum(rng.multinomial(n_points, rng.dirichlet(np.full(n_clusters, rng.choice([4, 50])))), 25)
    spectrum = np.arange(3.0, n_features + 3) ** -rng.uniform(0.3, 1)
    spectrum /= np.linalg.norm(spectrum)
    separation = sample_log_uniform(rng, 0.6, 1.8)
    noise_scale = rng.uniform(0.1, 0.5)
    mean_factor_count = sample_log_uniform(rng, 2, 12)
    groups = []
    for size in sizes:
        factor_count = max(2, int(mean_factor_count * rng.uniform(0.7, 1.4)))
        latent = _sample_class(rng, size, factor_count) * np.arange(1, factor_count + 1) ** -rng.uniform(
            0, 0.5
        )
        phases = latent @ rng.normal(size=(factor_count, n_features)) * 1.5 / np.sqrt(
            factor_count
        ) + rng.uniform(0, 7, n_features)
        manifold = latent @ rng.normal(size=(factor_count, n_features)) / np.sqrt(factor_count) + rng.uniform(
            0, 1
        ) * np.sin(phases)
        manifold = manifold / manifold.std() * np.exp(0.15 * rng.normal()) + noise_scale * rng.normal(
            size=(size, n_features)
        )
        groups.append((manifold + separation * rng.normal(size=n_features)) * spectrum)
    return stack_clusters(groups)


def _sample_class(rng: Generator, n_points: int, n_features: int) -> np.ndarray:
    return sample_unit_blob(
        rng,
        choose_option(rng, ["normal", "normal", "heavy", "skewed", "lumpy", "bent"]),
        n_points,
        n_features,
    )


def _sample_batched_class(rng: Generator, n_points: int, n_features: int) -> np.ndarray:
    """Sample a class whose batches are either many and small, or too close to be clusters."""
    if n_points > 40 and rng.random() < 0.6:
        batch_count = int(n_points / sample_log_uniform(rng, 2, min(n_points / 10, 15)))
        within_std = rng.uniform(0.2, 0.8)
    else:
        batch_count = int(rng.integers(2, 6))
        within_std = 1 / np.hypot(1, rng.uniform(1.5, 2.8) / np.sqrt(2 * n_features))
    batch_labels = rng.choice(batch_count, n_points, p=rng.dirichlet(np.full(batch_count, 2.0)))
    spread = within_std * np.exp(0.3 * rng.normal(size=(batch_count, 1)))
    return np.sqrt(1 - within_std**2) * rng.normal(size=(batch_count, n_features))[batch_labels] + spread[
        batch_labels
    ] * _sample_class(rng, n_points, n_features)


def _simulate_measurements(rng: Generator, latent: np.ndarray, n_features: int) -> np.ndarray:
    """Map latent factors to noisy, skewed and quantized columns."""
    n_points, factor_count = latent.shape
    within_std = np.median(np.linalg.norm(np.diff(latent, axis=0), axis=1)) / np.sqrt(2 * factor_count)
    loadings = sample_rotation(rng, n_features)[:factor_count] * sample_log_uniform(
        rng, 0.6, 1.6, (factor_count, 1)
    )
    noise = rng.standard_t(rng.choice([4, 30]), (n_points, n_features)) * sample_log_uniform(
        rng, 0.4, 1, n_features
    )
    columns = latent @ loadings + within_std * sample_log_uniform(rng, 0.03, 0.6) * noise
    if rng.random() < 0.25:  # a size factor shared by all columns
        columns += (
            within_std
            * rng.uniform(1, 3)
            * rng.normal(size=(n_points, 1))
            * abs(sample_unit_vectors(rng, 1, n_features))
        )
    columns = np.clip((columns - columns.mean(axis=0)) / columns.std(axis=0), -6, 6)
    skew = rng.choice([0.01, 0.3, 0.6]) * rng.uniform(0.1, 1, n_features)
    columns = np.expm1(columns * skew) / skew
    steps = np.where(
        rng.random(n_features) < rng.choice([0, 0.3, 1]), sample_log_uniform(rng, 0.03, 0.4, n_features), 1e-6
    )
    return np.round(columns / columns.std(axis=0) / steps) * steps
