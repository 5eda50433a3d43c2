"""Unimodal clusters in any dimension, placed as close together as the density dips between them allow."""

import numpy as np
from numpy.random import Generator

from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    convert_polar,
    sample_log_uniform,
    sample_rotation,
    sample_unit_ball,
    sample_unit_vectors,
    stack_clusters,
    warp_points,
)

BLOB_KINDS = ("normal", "heavy", "skewed", "ball", "box", "lumpy", "bent", "cored", "spiked", "spiked")


def sample_unit_blob(rng: Generator, kind: str, n_points: int, n_features: int) -> np.ndarray:
    """Sample one cluster of a kind in `BLOB_KINDS`, with a standard deviation near 1."""
    normal = rng.normal(size=(n_points, n_features))
    if kind == "heavy":
        degrees_of_freedom = rng.uniform(3, 8)
        return (
            0.9
            * normal
            / np.sqrt(
                rng.chisquare(degrees_of_freedom, (n_points, rng.choice([1, n_features])))
                / degrees_of_freedom
            )
        )
    if kind == "skewed":
        skew = rng.uniform(0.2, 0.7, n_features) if rng.random() < 0.6 else rng.uniform(0.01, 0.7, n_features)
        return 0.85 * np.expm1(normal * skew) / skew
    if kind == "ball":
        return sample_unit_ball(rng, n_points, n_features) * np.sqrt(n_features + 2)
    if kind == "box":
        return rng.uniform(-1.73, 1.73, (n_points, n_features))
    if kind == "lumpy":
        subcluster_centers = sample_unit_vectors(rng, 3, n_features) * rng.uniform(0.3, 1.0, (3, 1))
        return 0.8 * (normal + subcluster_centers[rng.integers(3, size=n_points)])
    if kind == "bent":
        return warp_points(rng, normal, rng.uniform(0.5, 1.3))
    if kind == "cored":
        return normal * np.where(
            rng.random((n_points, 1)) < rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.7), 1.25
        )
    if kind == "spiked":  # the radius is sampled directly, so the density diverges at the center
        return (
            sample_unit_vectors(rng, n_points, n_features)
            * n_features**0.5
            * (normal[:, :1] if rng.random() < 0.7 else rng.uniform(0, 1.7, (n_points, 1)))
        )
    return normal


def _compute_saddle_ratios(
    offsets: np.ndarray, covariances: np.ndarray, sizes: np.ndarray, covariance: np.ndarray, size: int
) -> np.ndarray:
    """Compute saddle density over lower peak density between a new Gaussian and each placed one.

    Densities are projected on Fisher's discriminant direction. `offsets` has shape (n_candidates,
    n_placed, n_features), and the result (n_candidates, n_placed).
    """
    directions = np.einsum("kij,ckj->cki", np.linalg.inv(covariances + covariance), offsets)
    lengths = (directions * offsets).sum(axis=2) + 1e-12
    placed_stds = np.sqrt(np.einsum("cki,kij,ckj->ck", directions, covariances, directions)) / lengths + 1e-9
    new_stds = np.sqrt(np.einsum("cki,ij,ckj->ck", directions, covariance, directions)) / lengths + 1e-9
    positions = np.linspace(0, 1, 15)[:, None, None]
    density = sizes / placed_stds * np.exp(-0.5 * (positions / placed_stds) ** 2)
    density += size / new_stds * np.exp(-0.5 * ((1 - positions) / new_stds) ** 2)
    return density.min(axis=0) / np.minimum(density[0], density[-1])


def choose_blob_centers(
    rng: Generator, shapes: np.ndarray, sizes: np.ndarray, max_saddle_ratio: float, mean_extra_steps: float
) -> np.ndarray:
    """Place each blob beside an earlier one, at the first distance where all saddle ratios are low
    enough.

    `shapes` holds the covariance factors, with shape (n_clusters, n_features, n_features).
    """
    n_clusters, n_features = shapes.shape[:2]
    covariances = shapes.transpose(0, 2, 1) @ shapes
    radii = np.sqrt(np.trace(covariances, axis1=1, axis2=2) / n_features)
    subspace = sample_rotation(rng, n_features)[: rng.integers(min(2, n_features), n_features + 1)]
    centers = np.zeros((n_clusters, n_features))
    for cluster in range(1, n_clusters):
        anchor = rng.integers(cluster)
        direction = sample_unit_vectors(rng, 1, len(subspace)) @ subspace
        steps = np.geomspace(0.5, 12 + 2 * cluster, 48) * (radii[cluster] + radii[anchor])
        candidates = centers[anchor] + steps[:, None] * direction
        effective_sizes = np.minimum(sizes[:cluster], sizes[cluster]) / (1 + n_features / 6)
        # A shallow dip is undetectable in a small sample.
        thresholds = np.minimum(max_saddle_ratio, np.maximum(1 - 2.0 / np.sqrt(effective_sizes), 0.1) ** 2)
        saddle_ratios = _compute_saddle_ratios(
            candidates[:, None] - centers[:cluster],
            covariances[:cluster],
            sizes[:cluster],
            covariances[cluster],
            sizes[cluster],
        )
        is_separated = (saddle_ratios <= thresholds).all(axis=1)
        first_step = np.minimum(np.argmax(is_separated) + rng.poisson(mean_extra_steps), len(steps) - 1)
        centers[cluster] = candidates[first_step + np.argmax(is_separated[first_step:])]
    return centers


def make_blobs(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make blobs of random number, size, covariance and distribution."""
    n_clusters = int(
        sample_log_uniform(
            rng, 2, np.clip(n_points / 22, 2.5, rng.choice([6, 16, 40, 120]) if n_features > 1 else 7)
        )
    )
    weights = np.exp(rng.choice([0, 0.3, 0.6, 1.2]) * rng.normal(size=n_clusters))
    sizes = np.maximum(n_points * weights / weights.sum(), 10 + n_features).astype(int)
    scale_spread = rng.choice([0, 0.15, 0.3, 0.7])
    anisotropy = rng.choice([0, 0.15, 0.35, 0.7])
    shapes = np.array(
        [
            np.exp(anisotropy * rng.normal(size=(n_features, 1))) * sample_rotation(rng, n_features)
            for _ in sizes
        ]
    )
    if rng.random() < 0.3:
        shapes[:] = shapes[0]
    if n_features > 2 and rng.random() < 0.4:  # a size factor, shared by every column
        factor = sample_unit_vectors(rng, 1, n_features)
        shapes = shapes @ (np.eye(n_features) + rng.uniform(0.5, 3) * factor.T @ factor)
    shapes *= np.exp(scale_spread * rng.normal(size=(n_clusters, 1, 1)))
    kinds = (
        rng.choice(BLOB_KINDS, n_clusters if rng.random() < 0.4 else 1) if rng.random() < 0.5 else ["normal"]
    )
    is_gaussian = list(kinds) == ["normal"]
    max_saddle_ratio = (
        rng.uniform(0.1, 0.75 if is_gaussian else 0.5)
        if rng.random() < 0.7
        else sample_log_uniform(rng, 1e-4, 0.1)
    )
    centers = choose_blob_centers(rng, shapes, sizes, max_saddle_ratio, choose_option(rng, [0, 0, 1, 4]))
    return stack_clusters(
        [
            sample_unit_blob(rng, kinds[cluster % len(kinds)], sizes[cluster], n_features) @ shapes[cluster]
            + centers[cluster]
            for cluster in range(n_clusters)
        ]
    )


def make_single_cluster(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make one cluster, optionally transformed linearly."""
    points = sample_unit_blob(
        rng, choose_option(rng, [*BLOB_KINDS, "normal", "box", "skewed", "heavy"]), n_points, n_features
    )
    if rng.random() < 0.5:
        points = points @ (
            rng.normal(size=(n_features, n_features))
            if rng.random() < 0.5
            else np.diag(sample_log_uniform(rng, 1, 6, n_features))
        )
    return points, np.zeros(n_points, dtype=int)


def make_lattice(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make equal blobs in a row or on a grid."""
    n_clusters = int(sample_log_uniform(rng, 3, max(4, n_points / 30)))
    row_length = n_clusters if rng.random() < 0.3 else int(np.ceil(np.sqrt(n_clusters)))
    centers = np.zeros((n_clusters, n_features))
    centers[:, 0] = np.arange(n_clusters) % row_length
    centers[:, 1] = np.arange(n_clusters) // row_length
    if row_length == n_clusters and rng.random() < 0.5:  # a winding row
        angles = rng.uniform(0.3, 1.2) * np.sin(np.arange(n_clusters) * rng.uniform(0.1, 0.5))
        centers[:, :2] = np.cumsum(convert_polar(1, angles), axis=0)
    centers += rng.choice([0, 0.07]) * rng.normal(size=centers.shape)
    spacing = (3.0 + 10 / np.sqrt(n_points / n_clusters)) * rng.choice([1, sample_log_uniform(rng, 1, 2.5)])
    labels = np.arange(n_points) % n_clusters
    return rng.normal(size=(n_points, n_features)) + spacing * centers[labels], labels
