"""Two-dimensional neighbor embeddings and linear projections of synthetic tables.

The artifacts of t-SNE and UMAP are hard to imitate, so these generators run an actual embedding.
"""

import numpy as np
from numpy.random import Generator

from covey.datasets.synthetic import blobs, solids
from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    sample_log_uniform,
    sample_rotation,
    warp_points,
)
from covey.datasets.synthetic.scatterplots import add_microclusters, label_by_kde_modes
from covey.runtime import kernel
from covey.spatial.knn import find_exact_neighbors
from training.generators import tabular

MAX_POINTS = 5000


def make_neighbor_embedding(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """An attraction of 1 gives t-SNE, and a stronger one gives the compact clusters of UMAP."""
    table = _generate_table(rng, min(max(int(n * 1.5), 200), MAX_POINTS))[:MAX_POINTS]
    embedding = _run_tsne(rng, table, rng.choice([1, 1, 1, 1.5, 2.5, 4]))
    spacing = find_exact_neighbors(embedding, None, 12).distances[:, -1:]
    style = rng.random()
    if style < 0.25:  # uniform jitter, like that from UMAP's negative sampling
        embedding = embedding + np.median(spacing) * rng.uniform(0.3, 1.2) * rng.normal(size=embedding.shape)
    elif style < 0.5:  # jitter that grows with the row's kNN radius in the table, as in densMAP
        knn_radii = find_exact_neighbors(table, None, 6).distances[:, -1:] + 1e-9
        noise_scales = np.minimum((knn_radii / np.median(knn_radii)) ** rng.uniform(1, 4), 12)
        embedding = embedding + np.median(spacing) * rng.uniform(0.5, 2) * noise_scales * rng.standard_t(
            4, embedding.shape
        )
    return _augment_and_label(rng, embedding)


def make_linear_projection(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Two principal or random directions of a table, whose columns may be very skewed."""
    table = _generate_table(rng, max(n, 200))
    table = (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-9)
    if rng.random() < 0.6:
        shared = table[:, :1] * rng.choice([0, 1, 2])
        table = np.exp(np.clip(table + shared, -5, 5) * rng.uniform(0.1, 0.6, table.shape[1]))
    if rng.random() < 0.5:
        return _augment_and_label(rng, table @ rng.normal(size=(table.shape[1], 2)))
    return _augment_and_label(rng, _project_on_principal_plane(table))


def _generate_table(rng: Generator, n: int) -> np.ndarray:
    generator, dimensions = choose_option(
        rng,
        [
            (tabular.make_tabular, [3, 4, 6, 10, 20]),
            (tabular.make_tabular, [3, 4, 6, 10, 20]),
            (tabular.make_manifolds, [10, 16, 40]),
            (tabular.make_manifolds, [10, 16, 40]),
            (blobs.make_blobs, [2, 3, 4, 6]),
            (blobs.make_single_cluster, [2, 3, 4, 6]),
            (solids.make_touching_solids, [2]),
        ],
    )
    table = rng.permutation(generator(rng, n, int(rng.choice(dimensions)))[0])
    table = table / table.std()
    if rng.random() < 0.3:  # binary columns fragment an embedding
        levels = rng.random((len(table), rng.integers(1, 5))) < rng.uniform(0.02, 0.5)
        table = np.hstack([table, levels * sample_log_uniform(rng, 0.3, 3, levels.shape[1])])
    return np.ascontiguousarray(table + 1e-4 * rng.normal(size=table.shape))


def _project_on_principal_plane(table: np.ndarray) -> np.ndarray:
    centered = table - table.mean(axis=0)
    return centered @ np.linalg.eigh(centered.T @ centered)[1][:, -2:]


def _augment_and_label(rng: Generator, embedding: np.ndarray) -> SyntheticDataset:
    embedding = add_microclusters(rng, embedding) if rng.random() < 0.3 else embedding
    embedding = warp_points(rng, embedding @ sample_rotation(rng, 2), rng.choice([0, 0.5]))
    return label_by_kde_modes(embedding / np.ptp(embedding, axis=0))


def _run_tsne(rng: Generator, table: np.ndarray, attraction: float) -> np.ndarray:
    n = len(table)
    k = int(min(sample_log_uniform(rng, 12, 60), n / 5))
    knn = find_exact_neighbors(table, None, k + 1)
    squared_distances = np.square(knn.distances[:, 1:]) - np.square(knn.distances[:, 1:2])
    affinities = np.exp(-squared_distances / (squared_distances[:, [k // 3]] + 1e-12))
    affinities = (affinities / affinities.sum(axis=1, keepdims=True) / 2).astype(np.float32)
    neighbors = np.ascontiguousarray(knn.indices[:, 1:])
    start = _project_on_principal_plane(table).T
    embedding = np.ascontiguousarray(start / start.std() * 0.1, dtype=np.float32)
    velocity, attractive_forces, repulsive_forces = np.zeros((3, 2, n), dtype=np.float32)
    for exaggeration in [8.0] * 35 + [float(attraction)] * int(rng.integers(70, 130)):
        normalizer = _compute_forces(
            embedding[0], embedding[1], neighbors, affinities, attractive_forces, repulsive_forces
        )
        velocity = 0.85 * velocity + 1.5 * (
            attractive_forces + repulsive_forces * np.float32(n / normalizer / exaggeration)
        )
        embedding += velocity
    return np.ascontiguousarray(embedding.T, dtype=np.float64)


@kernel(fastmath=True)
def _compute_forces(
    x: np.ndarray,
    y: np.ndarray,
    neighbors: np.ndarray,
    affinities: np.ndarray,
    attractive_forces: np.ndarray,
    repulsive_forces: np.ndarray,
) -> float:
    """Compute t-SNE's exact forces, and return the normalizer of the repulsive ones.

    x, y: (n,). neighbors, affinities: (n, k). attractive_forces, repulsive_forces: (2, n).
    """
    one, normalizer = np.float32(1), 0.0
    attractive_forces[:] = 0
    for i in range(len(x)):
        repulsion_x = repulsion_y = similarity_sum = np.float32(0)
        for j in range(len(x)):
            dx, dy = x[i] - x[j], y[i] - y[j]
            similarity = one / (one + dx * dx + dy * dy)
            similarity_sum += similarity
            repulsion_x += similarity * similarity * dx
            repulsion_y += similarity * similarity * dy
        repulsive_forces[0, i], repulsive_forces[1, i], normalizer = (
            repulsion_x,
            repulsion_y,
            normalizer + similarity_sum - 1,
        )
        for rank in range(neighbors.shape[1]):
            j = neighbors[i, rank]
            dx, dy = x[j] - x[i], y[j] - y[i]
            force = affinities[i, rank] / (one + dx * dx + dy * dy)
            attractive_forces[0, i] += force * dx
            attractive_forces[1, i] += force * dy
            attractive_forces[0, j] -= force * dx
            attractive_forces[1, j] -= force * dy
    return normalizer
