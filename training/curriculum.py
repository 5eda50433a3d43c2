"""The mixture of synthetic datasets on which the networks are trained."""

import numpy as np

from covey.datasets.synthetic import blobs, curves, effects, scatterplots, solids
from covey.datasets.synthetic.sampling import SyntheticDataset, sample_log_uniform
from training import embedding_datasets, shape_datasets
from training.generators import augmentations, edge_cases, tabular

# Each generator, with the dimensions to sample from and its relative frequency.
GENERATOR_MIX = [
    (blobs.make_blobs, [2], 22),
    (blobs.make_blobs, [1, 3, 3, 3, 4, 4, 5, 6, 7, 8, 10, 13, 20, 40], 16),
    (tabular.make_tabular, [3, 4, 4, 5, 6, 7, 8, 10, 13, 20, 30, 50, 60], 15),
    (tabular.make_manifolds, [10, 16, 24, 40, 64, 64, 100], 6),
    (blobs.make_single_cluster, [1, 1, 2, 2, 2, 3, 4, 5, 8, 12, 20, 30], 10),
    (blobs.make_lattice, [2, 2, 2, 3], 3),
    (edge_cases.make_many_small_blobs, [2, 2, 2, 2, 3, 5, 10], 2.5),
    (edge_cases.make_tiny_dataset, [1, 2, 2, 3, 5, 10], 3),
    (edge_cases.make_ratings, [3, 4, 5, 6, 8, 10, 12, 20], 3),
    (solids.make_solids, [2], 13),
    (solids.make_touching_solids, [2], 4),
    (solids.make_density_step, [2], 1),
    (curves.make_curves, [2, 2, 2, 3], 18),
    (curves.make_crossings, [2], 2),
    (curves.make_beads, [2], 1),
    (curves.make_walks, [2, 2, 3], 1.5),
    (curves.make_shells, [2, 3, 3, 3], 2),
    (shape_datasets.make_packed_blobs, [2, 2, 2, 2, 2, 3], 4.5),
    (shape_datasets.make_maze, [2], 4),
    (shape_datasets.make_unequal_solids, [2], 2.5),
    (shape_datasets.make_bars, [2], 2.5),
    (shape_datasets.make_hairpins, [2], 3),
    (shape_datasets.make_overlapping_rings, [2], 2),
    (shape_datasets.make_composite, [2], 6),
    (scatterplots.make_embedding_like, [2], 5),
    (scatterplots.make_projection_like, [2], 6),
    (embedding_datasets.make_neighbor_embedding, [2], 11),
    (embedding_datasets.make_linear_projection, [2], 5),
]
EMBEDDING_GENERATORS = (
    scatterplots.make_embedding_like,
    scatterplots.make_projection_like,
    embedding_datasets.make_neighbor_embedding,
    embedding_datasets.make_linear_projection,
)
EMBEDDING_GENERATOR_NAMES = tuple(generator.__name__ for generator in EMBEDDING_GENERATORS)
SOLID_GENERATORS = (
    solids.make_solids,
    solids.make_touching_solids,
    shape_datasets.make_maze,
    shape_datasets.make_unequal_solids,
)


def _drop_small_clusters(points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Drop the clusters of fewer than 8 points, and renumber the others."""
    kept = (np.bincount(labels + 1)[labels + 1] >= 8) | (labels < 0)
    return points[kept], np.unique(np.append(labels[kept], -1), return_inverse=True)[1][:-1] - 1


def _whiten_points(points: np.ndarray) -> np.ndarray:
    """Scale every principal axis to equal variance, as `auto` does for anisotropic data."""
    return np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[0]


def generate_dataset(seed: int, min_dimension: int = 1) -> tuple[str, np.ndarray, np.ndarray]:
    """Return the generator's name, the points and the labels of the dataset that `seed` determines.

    Generators that never reach `min_dimension` are skipped.
    """
    rng = np.random.default_rng(seed)
    frequencies = np.array(
        [frequency if max(dimensions) >= min_dimension else 0 for _, dimensions, frequency in GENERATOR_MIX]
    )
    generator, dimensions, _ = GENERATOR_MIX[
        rng.choice(len(GENERATOR_MIX), p=frequencies / frequencies.sum())
    ]
    d = int(rng.choice(dimensions))
    n = _sample_row_count(rng, 30 if generator.__module__ == blobs.__name__ else 100, d)
    points, labels = generator(rng, n, d)
    if generator is edge_cases.make_tiny_dataset:
        return generator.__name__, points, labels
    if generator.__module__ in (solids.__name__, curves.__name__) and rng.random() < 0.4:
        points, labels = augmentations.subsample_points(rng, points, labels)

    # Replace a degenerate dataset with another one.
    if len(labels) < 25 or len(np.unique(points[:200], axis=0)) < 5:
        return generate_dataset(int(rng.integers(2**62)))
    points, labels = _drop_small_clusters(points, labels)
    if len(labels) < 25 or (labels < 0).mean() > 0.2:
        return generate_dataset(int(rng.integers(2**62)))

    if generator in EMBEDDING_GENERATORS:
        points, labels = _augment_embedding(rng, points, labels)
    elif generator not in (edge_cases.make_ratings, tabular.make_tabular, tabular.make_manifolds):
        points, labels = _augment_shapes(rng, points, labels, d, is_solid=generator in SOLID_GENERATORS)
    can_whiten = generator in (blobs.make_blobs, blobs.make_single_cluster, tabular.make_tabular)
    if can_whiten and 2 < d < 13 and rng.random() < 0.12:
        points = _whiten_points(points)
    return f"{generator.__name__}{'' if d == 2 else '-nd'}", points, labels


def _sample_row_count(rng: np.random.Generator, min_rows: int, d: int) -> int:
    low, high = (min_rows, 10_000) if rng.random() < 0.5 else (150, 3000)
    row_count = sample_log_uniform(rng, low, high)
    if d < 6 and rng.random() < 0.03:
        row_count = sample_log_uniform(rng, 5000, 30_000)
    return int(row_count)


def _augment_embedding(rng: np.random.Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    if rng.random() < 0.15:
        return effects.quantize_points(rng, points, labels)
    if rng.random() < 0.07:
        return augmentations.embed_in_higher_dimensions(rng, points, labels, int(rng.integers(3, 6)))
    return points, labels


def _augment_shapes(
    rng: np.random.Generator, points: np.ndarray, labels: np.ndarray, d: int, is_solid: bool
) -> SyntheticDataset:
    """Randomly rescale, embed and quantize a dataset of `d` dimensions, and add noise."""
    if rng.random() < 0.12:
        points, labels = augmentations.rescale_axes(rng, points, labels)
    if d > 3 and rng.random() < 0.4:
        points, labels = augmentations.standardize_columns(points, labels)
    if d in (2, 3) and rng.random() < 0.07:
        points, labels = augmentations.embed_in_higher_dimensions(
            rng, points, labels, int(rng.integers(d + 1, 16))
        )
    if rng.random() < 0.08:
        points, labels = effects.quantize_points(rng, points, labels)
    noise_effects = [
        None,
        effects.add_background_noise,
        augmentations.add_outliers,
        augmentations.add_halo_noise,
        shape_datasets.add_clutter,
    ]
    is_planar_solid = is_solid and points.shape[1] == 2
    probabilities = [0.5, 0.1, 0.05, 0.05, 0.3] if is_planar_solid else [0.6, 0.25, 0.08, 0.07, 0]
    add_noise = noise_effects[rng.choice(len(noise_effects), p=probabilities)]
    if add_noise is not None and d > 1:
        points, labels = add_noise(rng, points, labels)
    if d == points.shape[1] == 2:
        points, labels = augmentations.label_tails_as_noise(points, labels)
    return points, labels
