"""Datasets that resemble scatter plots of real data, labeled by the modes of a kernel density estimate."""

import numpy as np
import scipy
from numpy.random import Generator

from covey.datasets.synthetic import blobs, solids
from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    sample_log_uniform,
    sample_rotation,
    warp_points,
)
from covey.spatial.mst import label_forest_components

KDE_GRID_SIZE = 90
KDE_BANDWIDTH = 0.034  # of the width, for 1,000 points
SADDLE_RATIO_THRESHOLD = 0.54  # modes merge if their saddle exceeds this fraction of the lower peak


def make_embedding_like(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Imitate a t-SNE or UMAP plot, with fragmented clusters, clumps and filaments."""
    generate = choose_option(
        rng,
        [
            blobs.make_blobs,
            blobs.make_blobs,
            solids.make_solids,
            solids.make_solids,
            blobs.make_single_cluster,
            make_projection_like,
        ],
    )
    has_cracks = rng.random() < 0.4
    oversampling = 3 if has_cracks else 2
    points, labels = generate(rng, max(min(n_points * oversampling, max(n_points, 8000)), 300), n_features)
    is_kept = _sample_crack_mask(rng, points) if has_cracks else np.ones(len(points), dtype=bool)
    groups = [points[is_kept & (labels == label)] for label in np.unique(labels[is_kept])]
    if rng.random() < (0.3 if has_cracks else 0.65):
        shrink = rng.uniform(0.55, 1.1)
        min_part_scale = choose_option(rng, [0.55, 0.85])
        groups = [_fragment_cluster(rng, group, shrink, min_part_scale) for group in groups]
    n_neighbors = int(sample_log_uniform(rng, 4, 10 if has_cracks else 35))
    iteration_count = int(rng.integers(1, 3 if has_cracks else 7))
    points = np.vstack(
        [_contract_neighborhoods(rng, group, n_neighbors, iteration_count) for group in groups]
    )
    return label_by_kde_modes(add_microclusters(rng, points) if rng.random() < 0.3 else points)


def _sample_crack_mask(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Mask out the points near the zero contours of a coarse and a fine Gaussian random field."""
    pixel = ((points - points.min(axis=0)) / np.ptp(points, axis=0).max() * 127).T
    is_kept = np.ones(len(points), dtype=bool)
    for scale in np.array([1, 2.5]) * rng.uniform(1.5, 4) * (len(points) / 5000) ** -0.3:
        field = scipy.ndimage.map_coordinates(
            scipy.ndimage.gaussian_filter(rng.normal(size=(128, 128)), scale), pixel, order=1
        )
        is_kept &= abs(field) > np.quantile(abs(field), rng.uniform(0.1, 0.35))
    return is_kept


def add_microclusters(rng: Generator, points: np.ndarray) -> np.ndarray:
    """Add tiny, compact clusters near existing points."""
    width = np.ptp(points, axis=0).max()
    count = int(sample_log_uniform(rng, 2, 3 + len(points) / 100))
    centers = points[rng.integers(len(points), size=count)] + width * rng.uniform(0.02, 0.12) * rng.normal(
        size=(count, 2)
    )
    added_points = np.repeat(
        centers, sample_log_uniform(rng, 1, 3 + len(points) / 200, count).astype(int), axis=0
    )
    return np.vstack(
        [
            points,
            added_points
            + width * sample_log_uniform(rng, 0.001, 0.008) * rng.normal(size=added_points.shape),
        ]
    )


def make_projection_like(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Imitate two columns of a table: overlapping, skewed clusters of very different densities."""
    n_clusters, n_points = int(sample_log_uniform(rng, 2, 14)), max(n_points, 200)
    sizes = rng.multinomial(n_points, rng.dirichlet(np.full(n_clusters, 2.0)))
    centers = np.cumsum(rng.normal(size=(n_clusters, n_features)), axis=0) * sample_log_uniform(rng, 0.6, 2.5)
    clouds = [
        blobs.sample_unit_blob(rng, rng.choice(blobs.BLOB_KINDS), size + 5, n_features)
        * np.exp(0.45 * rng.normal(size=n_features))
        for size in sizes
    ]
    points = np.vstack(
        [
            cloud @ sample_rotation(rng, n_features) + center
            for cloud, center in zip(clouds, centers, strict=True)
        ]
    )
    points = warp_points(rng, points, rng.uniform(0, 1.5))
    if rng.random() < 0.4:  # a wedge whose density is highest at the tip
        points = (points - points.mean(axis=0)) / points.std(axis=0)
        growth = np.exp(np.clip(points[:, 0], -4, 3) * rng.uniform(0.2, 0.7))
        points = np.column_stack([growth, np.tanh(points[:, 1] * rng.uniform(0.2, 1)) * growth])
    points = (add_microclusters(rng, points) if rng.random() < 0.15 else points) @ sample_rotation(
        rng, n_features
    )
    return label_by_kde_modes(points / np.ptp(points, axis=0))


def _fragment_cluster(rng: Generator, group: np.ndarray, shrink: float, min_part_scale: float) -> np.ndarray:
    """Split `group` into warped Voronoi cells, and shrink and shift each. Modifies `group`."""
    center = group.mean(axis=0)
    spread = np.sqrt(group.var(axis=0).mean())
    part_count = min(int(sample_log_uniform(rng, 1, 2 + min(len(group) // 20, 40))), len(group))
    part_labels = scipy.spatial.cKDTree(group[rng.choice(len(group), part_count, replace=False)]).query(
        warp_points(rng, group, 1, 4)
    )[1]
    for label in np.unique(part_labels):
        part_center = group[part_labels == label].mean(axis=0)
        offset = 0.2 * (1 - min_part_scale) * spread * rng.normal(size=2)
        group[part_labels == label] = (
            part_center
            + offset
            + (group[part_labels == label] - part_center) * rng.uniform(min_part_scale, 1)
        )
    return center + (group - center) * shrink


def _contract_neighborhoods(
    rng: Generator, group: np.ndarray, n_neighbors: int, iteration_count: int
) -> np.ndarray:
    """Repeatedly move each point towards the mean of its nearest neighbors."""
    if len(group) <= 12:
        return group
    distances, neighbors = scipy.spatial.cKDTree(group).query(
        group, max(3, min(n_neighbors, len(group) // 8))
    )
    for _ in range(iteration_count):
        group = 0.35 * group + 0.65 * group[neighbors].mean(axis=1)
    return group + np.median(distances[:, 2]) * rng.uniform(0.05, 0.4) * rng.normal(size=group.shape)


def label_by_kde_modes(points: np.ndarray) -> SyntheticDataset:
    """Label points by their mode in a gridded KDE. Low-density points and small modes are noise."""
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    cell = (
        np.clip((points - low) / (high - low).max() * (KDE_GRID_SIZE - 11) + 5, 0, KDE_GRID_SIZE - 1)
        .round()
        .astype(int)
    )
    pixel = cell[:, 0] * KDE_GRID_SIZE + cell[:, 1]
    counts = (
        np.bincount(pixel, minlength=KDE_GRID_SIZE**2).reshape(KDE_GRID_SIZE, KDE_GRID_SIZE).astype(float)
    )
    bandwidth = KDE_BANDWIDTH * (KDE_GRID_SIZE - 11) * (len(points) / 1000) ** -0.2
    density = scipy.ndimage.gaussian_filter(counts, bandwidth, mode="constant")
    density_order = np.argsort(density, axis=None)
    max_neighbor_ranks = scipy.ndimage.maximum_filter(
        np.argsort(density_order).reshape(KDE_GRID_SIZE, KDE_GRID_SIZE), 3
    )
    single_point_density = 1 / (2 * np.pi * bandwidth**2)  # a dip this shallow is sampling noise
    mode_labels = _merge_shallow_modes(
        density + 1.5 * single_point_density,
        label_forest_components(density_order[max_neighbor_ranks.ravel()]).reshape(
            KDE_GRID_SIZE, KDE_GRID_SIZE
        ),
    )
    labels = mode_labels.ravel()[pixel]
    point_densities = density.ravel()[pixel]
    is_low_density = point_densities < 0.09 * np.median(point_densities)
    is_in_small_mode = np.bincount(labels, ~is_low_density)[labels] < max(8, min(0.01 * len(points), 40))
    return points, np.where(is_low_density | is_in_small_mode, -1, labels)


def _merge_shallow_modes(density: np.ndarray, mode_labels: np.ndarray) -> np.ndarray:
    """Merge adjacent modes, highest saddle first, where the saddle ratio exceeds the threshold."""
    mode_count = mode_labels.max() + 1
    peaks = np.zeros(mode_count)
    saddles = np.zeros((mode_count, mode_count))
    np.maximum.at(peaks, mode_labels, density)
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        np.maximum.at(
            saddles, (mode_labels[first], mode_labels[second]), np.minimum(density[first], density[second])
        )
    saddles = np.triu(np.maximum(saddles, saddles.T), 1)
    merged_labels = np.arange(mode_count)
    for mode, neighbor_mode in np.argwhere(saddles)[np.argsort(-saddles[saddles > 0])]:
        lower, higher = sorted(merged_labels[[mode, neighbor_mode]], key=peaks.__getitem__)
        if saddles[mode, neighbor_mode] > SADDLE_RATIO_THRESHOLD * peaks[lower]:
            merged_labels[merged_labels == lower] = higher
    return merged_labels[mode_labels]
