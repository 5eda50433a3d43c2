"""Datasets whose classes have little or no density dip between them, and their structureless counterparts."""

import numpy as np
from numpy.random import Generator

from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    sample_log_uniform,
    sample_rotation,
    stack_clusters,
)


def make_overlapping_classes(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make a table whose classes are 2.5 to 6 standard deviations apart, with columns of mixed types."""
    n_clusters = int(sample_log_uniform(rng, 2, np.clip(n_points / 30, 3, 9)))
    sizes = _sample_sizes(rng, n_points, n_clusters, rng.choice([3, 10, 100]))
    factor_count = int(sample_log_uniform(rng, 2, min(n_features, 12) + 1))
    centers = rng.normal(size=(n_clusters, factor_count)) * np.arange(1, factor_count + 1) ** -rng.uniform(
        0, 2
    )
    distances = np.linalg.norm(centers[:, None] - centers, axis=2)
    centers *= rng.uniform(2.5, 6) / np.median(np.sort(distances)[:, 1])
    spread = rng.choice([0.05, 0.2, 0.35])
    latent, labels = stack_clusters(
        [
            center + rng.normal(size=(size, factor_count)) * np.exp(spread * rng.normal(size=factor_count))
            for center, size in zip(centers, sizes, strict=True)
        ]
    )
    return _observe_columns(rng, latent, n_features), labels


def make_topics(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Imitate text embeddings: unit vectors with a decaying spectrum, in topics that have subtopics."""
    n_clusters = int(sample_log_uniform(rng, 2, max(n_points / 25, 3)))
    sizes = _sample_sizes(rng, n_points, n_clusters, rng.choice([1, 3, 100]))
    spectrum = _sample_spectrum(rng, n_features)
    domains = rng.normal(size=(max(1, n_clusters // 4), n_features)) * rng.uniform(0, 0.5)
    separation, subtopic_spread = sample_log_uniform(rng, 0.3, 1), rng.uniform(0.2, 0.9)
    groups = []
    for size in sizes:
        center = domains[rng.integers(len(domains))] + separation * rng.normal(size=n_features)
        subtopics = subtopic_spread * rng.normal(size=(int(rng.integers(6, 40)), n_features))
        memberships = rng.dirichlet(np.full(len(subtopics), sample_log_uniform(rng, 0.03, 0.3)), size)
        noise = rng.normal(size=(size, n_features)) * np.exp(0.2 * rng.normal(size=(size, 1)))
        groups.append(center * rng.uniform(0.5, 1.3, (size, 1)) + memberships @ subtopics + 0.7 * noise)
    points, labels = stack_clusters(groups)
    return _normalize_rows((points + 0.4 * rng.normal(size=n_features)) * spectrum), labels


def make_structureless(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make one cluster. Its columns may be correlated, skewed, bounded, heavy-tailed or discrete."""
    shape = (n_points, n_features)
    normal = rng.normal(size=shape)
    match choose_option(rng, ["table", "table", "table", "spectrum", "independent", "independent", "linear"]):
        case "table":
            factor_count = int(sample_log_uniform(rng, 1, min(n_features, 12) + 1))
            points = _observe_columns(rng, _sample_unimodal(rng, (n_points, factor_count)), n_features)
        case "spectrum":
            points = (normal + rng.uniform(0, 1) * rng.normal(size=n_features)) * _sample_spectrum(
                rng, n_features
            )
            points = _normalize_rows(points) if n_features > 12 else points
        case "linear":
            points = _sample_unimodal(rng, shape) @ rng.normal(size=(n_features, n_features))
        case _:
            points = _sample_unimodal(rng, shape)
            if rng.random() < 0.3:
                points = np.round(points / points.std() * rng.uniform(1, 4))
    return points, np.zeros(n_points, dtype=np.int64)


def add_discrete_columns(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Standardize, and append columns of 2 to 6 levels that are independent of the classes."""
    level_counts = rng.choice([2, 2, 2, 3, 4, 5, 6], int(rng.integers(1, 5)))
    columns = [rng.choice(count, len(points), p=rng.dirichlet(np.full(count, 4.0))) for count in level_counts]
    return _standardize(np.column_stack([points, *columns])), labels


def add_repeated_measurements(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Replace the rows by clumps of near-duplicates, which are not clusters."""
    clump_count = max(int(len(points) / sample_log_uniform(rng, 2, 8)), min(len(points), 80))
    frequencies = rng.dirichlet(np.full(clump_count, rng.choice([1, 20])))
    rows = rng.choice(rng.permutation(len(points))[:clump_count], len(points), p=frequencies)
    noise = sample_log_uniform(rng, 0.003, 0.2) * points.std(axis=0) * rng.normal(size=points.shape)
    return points[rows] + noise, labels[rows]


def _sample_sizes(rng: Generator, n_points: int, n_clusters: int, concentration: float) -> np.ndarray:
    return np.maximum(rng.multinomial(n_points, rng.dirichlet(np.full(n_clusters, concentration))), 10)


def _sample_spectrum(rng: Generator, n_features: int) -> np.ndarray:
    return (np.arange(n_features) + sample_log_uniform(rng, 1, 20)) ** -rng.uniform(0.3, 0.9)


def _sample_unimodal(rng: Generator, shape: tuple[int, int]) -> np.ndarray:
    match choose_option(rng, ["normal", "normal", "uniform", "lognormal", "exponential", "t", "radial"]):
        case "uniform":
            return rng.uniform(-1.7, 1.7, shape)
        case "lognormal":
            return 2 * np.expm1(rng.uniform(0.3, 0.7) * rng.normal(size=shape))
        case "exponential":
            return rng.exponential(size=shape) - 1
        case "t":
            return rng.standard_t(rng.uniform(3, 8), shape)
        case "radial":
            return rng.normal(size=shape) / np.sqrt(rng.chisquare(5, (shape[0], 1)) / 5)
        case _:
            return rng.normal(size=shape)


def _observe_columns(rng: Generator, latent: np.ndarray, n_features: int) -> np.ndarray:
    """Map latent factors to standardized columns: continuous, skewed, zero-inflated, ratings or binary."""
    n_points, factor_count = latent.shape
    loadings = sample_rotation(rng, n_features)[:factor_count] * np.sqrt(n_features / factor_count)
    loadings *= rng.random(n_features) > rng.choice([0, 0, 0.4])  # uninformative columns
    noise = sample_log_uniform(rng, 0.1, 1.2) * np.exp(0.4 * rng.normal(size=n_features))
    columns = _standardize(latent @ loadings + noise * rng.normal(size=(n_points, n_features)))
    type_frequencies = rng.dirichlet([1.5, 0.6, 0.15, 0.3, 0.3])
    for column, column_type in zip(columns.T, rng.choice(5, n_features, p=type_frequencies), strict=True):
        match column_type:
            case 1:
                column[:] = np.exp(rng.uniform(0.1, 0.6) * np.clip(column, -5, 5))
            case 2:
                column[:] = np.maximum(column, rng.uniform(-0.5, 1))
            case 3:
                column[:] = np.clip(
                    np.round(column * rng.uniform(0.8, 2) + rng.normal()), -2, rng.integers(2, 6)
                )
            case 4:
                column[:] = column > 0.6 * rng.normal()
    return _standardize(columns)


def _standardize(points: np.ndarray) -> np.ndarray:
    return (points - points.mean(axis=0)) / np.maximum(points.std(axis=0), 1e-9)


def _normalize_rows(points: np.ndarray) -> np.ndarray:
    return points / np.linalg.norm(points, axis=1, keepdims=True)
