"""Filled two-dimensional shapes, rasterized and then sampled."""

from itertools import pairwise

import numpy as np
import scipy
from numpy.random import Generator

from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    sample_log_uniform,
    sample_rotation,
    warp_points,
)

RASTER_SIZE = 112
PIXEL_CENTERS = np.stack(
    np.meshgrid(*[(np.arange(RASTER_SIZE) + 0.5) / RASTER_SIZE] * 2, indexing="ij"), axis=-1
).reshape(-1, 2)


def _sample_shape_mask(rng: Generator, size: float) -> np.ndarray:
    coordinates = (PIXEL_CENTERS - rng.uniform(0.15, 0.85, 2)) / size
    if rng.random() < 0.5:
        coordinates = coordinates @ sample_rotation(rng, 2)
    kind = choose_option(rng, ["oval", "oval", "box", "amoeba", "ring", "stroke", "stroke", "comb", "maze"])
    x, y = (coordinates * [1, sample_log_uniform(rng, 1, 3.5 if kind in ("oval", "box") else 1.6)]).T
    radius = np.hypot(x, y) if kind != "box" and rng.random() < 0.8 else np.maximum(abs(x), abs(y))
    if kind == "amoeba":
        angle = np.arctan2(y, x)
        radius = radius * (
            1
            + sum(
                rng.uniform(0, 0.2) * np.sin(harmonic * angle + rng.uniform(0, 7)) for harmonic in (2, 3, 5)
            )
        )
    if kind == "ring":
        opening = np.arctan2(y, x) > rng.choice([-4, rng.uniform(-3, 0)])
        return (radius < 1.4) & (radius > rng.uniform(0.7, 1.15)) & opening
    if kind == "comb":
        teeth = np.sin(x * rng.uniform(3, 6 + 16 * size)) > 0
        return (abs(x) < 1.5) & (abs(y) < 1.3) & (teeth | (y < -0.7))
    if kind in ("stroke", "maze"):
        corners = rng.uniform(-1.4, 1.4, (rng.integers(2, 6), 2))
        if kind == "maze":  # right-angle turns
            doubled = np.repeat(np.round(corners / 0.7) * 0.7 + 0.01 * rng.random(corners.shape), 2, axis=0)
            corners = np.column_stack([doubled[1:, 0], doubled[:-1, 1]])
        is_on_stroke = np.zeros(len(coordinates), dtype=bool)
        width = rng.uniform(0.18, 0.4) if kind == "stroke" else rng.uniform(0.12, 0.25)
        for start, end in pairwise(corners):
            positions = np.clip((coordinates - start) @ (end - start) / ((end - start) @ (end - start)), 0, 1)
            is_on_stroke |= (
                np.square(coordinates - start - positions[:, None] * (end - start)).sum(axis=1) < width**2
            )
        return is_on_stroke
    return radius < 1


def _rasterize_shapes(rng: Generator, shape_count: int, gap: float) -> np.ndarray:
    """Return a raster of shape labels from 1, with 0 as background and at least `gap` pixels between
    shapes.
    """
    raster = np.zeros((RASTER_SIZE, RASTER_SIZE), dtype=int)
    is_free = np.ones((RASTER_SIZE, RASTER_SIZE), dtype=bool)
    for _ in range(3 * shape_count):
        size = sample_log_uniform(rng, 0.22, 0.75) / np.sqrt(shape_count)
        shape_mask = _sample_shape_mask(rng, size).reshape(RASTER_SIZE, RASTER_SIZE)
        components, component_count = scipy.ndimage.label(
            scipy.ndimage.binary_opening(shape_mask & is_free, iterations=2)
        )
        if component_count:
            largest_component = components == 1 + np.bincount(components.ravel())[1:].argmax()
            if largest_component.sum() > 0.4 * shape_mask.sum():
                raster[largest_component] = raster.max() + 1
                is_free &= scipy.ndimage.distance_transform_edt(~largest_component) > gap * rng.uniform(
                    1, 1.4
                )
        if raster.max() == shape_count:
            break
    return raster


def _rasterize_tiles(rng: Generator, shape_count: int, gap: float) -> np.ndarray:
    """Return the label raster of one shape that is split into warped Voronoi cells."""
    warped_centers = warp_points(rng, PIXEL_CENTERS, choose_option(rng, [0, 0.7, 1.2]), 2)
    seeds = rng.uniform(0.15, 0.85, (shape_count, 2))
    cells = (
        np.square(warped_centers[:, None] - seeds)
        .sum(axis=2)
        .argmin(axis=1)
        .reshape(RASTER_SIZE, RASTER_SIZE)
    )
    cracks = scipy.ndimage.maximum_filter(cells, 2) != scipy.ndimage.minimum_filter(cells, 2)
    outline = (abs(PIXEL_CENTERS - 0.5) ** rng.choice([2, 8])).sum(axis=1).reshape(RASTER_SIZE, RASTER_SIZE)
    is_inside = (outline <= outline[0, RASTER_SIZE // 2]) & (
        scipy.ndimage.distance_transform_edt(~cracks) > gap / 2
    )
    return scipy.ndimage.label(scipy.ndimage.binary_opening(is_inside, iterations=2))[0]


def _add_bridges(rng: Generator, density: np.ndarray, raster: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join some shapes to their nearest neighbor by a strip much narrower than either."""
    labels = raster.ravel()
    depth = scipy.ndimage.distance_transform_edt(raster > 0).ravel()
    density, bridged_labels = density.ravel().copy(), labels.copy()
    for shape in 1 + np.flatnonzero(rng.random(raster.max()) < 0.6):
        boundary = np.flatnonzero((labels == shape) & (depth < 2))
        other_boundaries = np.flatnonzero((labels != shape) & (depth == 1))
        distances, nearest = scipy.spatial.cKDTree(PIXEL_CENTERS[other_boundaries]).query(
            PIXEL_CENTERS[boundary]
        )
        source = boundary[distances.argmin()]
        target = other_boundaries[nearest[distances.argmin()]]
        line = PIXEL_CENTERS[target] - PIXEL_CENTERS[source]
        positions = np.clip((PIXEL_CENTERS - PIXEL_CENTERS[source]) @ line / (line @ line), 0, 1)
        width = (
            min(depth[labels == labels[end]].max() for end in (source, target))
            * rng.uniform(0.08, 0.33)
            / RASTER_SIZE
        )
        strip = (labels == 0) & (
            np.linalg.norm(PIXEL_CENTERS - PIXEL_CENTERS[source] - positions[:, None] * line, axis=1) < width
        )
        density[strip] = min(
            np.median(density[labels == labels[end]]) for end in (source, target)
        ) * rng.uniform(0.4, 1)
        bridged_labels[strip] = np.where(positions[strip] < 0.5, labels[source], labels[target])
    return density.reshape(RASTER_SIZE, RASTER_SIZE), bridged_labels.reshape(RASTER_SIZE, RASTER_SIZE)


def sample_from_raster(rng: Generator, density: np.ndarray, is_even: bool) -> tuple[np.ndarray, np.ndarray]:
    """Sample points and their pixel indices, where `density` is each pixel's expected count.

    If `is_even`, oversample and apply Poisson-disk thinning, so that the points are evenly spaced.
    """
    pixels = np.repeat(np.arange(density.size), rng.poisson(density.ravel() * (4 if is_even else 1)))
    points = PIXEL_CENTERS[pixels] + rng.uniform(-0.5, 0.5, (len(pixels), 2)) / RASTER_SIZE
    if not is_even:
        return points, pixels
    min_distances = 0.68 / RASTER_SIZE / np.sqrt(density.ravel()[pixels])
    distances, neighbors = scipy.spatial.cKDTree(points).query(points, min(16, len(points)))
    is_kept = np.ones(len(points), dtype=bool)
    for index in rng.permutation(len(points)):
        if is_kept[index]:
            is_kept[neighbors[index, 1:][distances[index, 1:] < min_distances[index]]] = False
    return points[is_kept], pixels[is_kept]


def make_solids(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make shapes separated by a few point spacings, some with density gradients or thin bridges."""
    is_even = n_points < 2500 and rng.random() < 0.25
    shape_count = int(sample_log_uniform(rng, 1.6, np.clip(n_points / 50, 2.5, 18)))
    gap_ratio = sample_log_uniform(rng, 1.3, 3.5) if is_even else sample_log_uniform(rng, 2.0, 6)
    is_tiled = rng.random() < 0.2 and shape_count > 1
    spacing = RASTER_SIZE * np.sqrt((0.7 if is_tiled else 0.33) / n_points)
    raster = (_rasterize_tiles if is_tiled else _rasterize_shapes)(
        rng, shape_count, max(gap_ratio * spacing, 1.5)
    )
    levels = np.exp(rng.choice([0, 0, 0.25, 0.6]) * abs(rng.normal(size=raster.max() + 1)))
    density = np.where(raster > 0, levels[raster], 0)
    if rng.random() < 0.3:
        depth = scipy.ndimage.distance_transform_edt(raster > 0)
        density *= np.minimum(1, depth / rng.uniform(2, 10)) ** 0.7
    if not is_tiled and raster.max() > 1 and rng.random() < 0.35:
        density, raster = _add_bridges(rng, density, raster)
    if rng.random() < 0.3:
        density *= np.exp((PIXEL_CENTERS @ rng.normal(size=2)).reshape(RASTER_SIZE, RASTER_SIZE))
    points, pixels = sample_from_raster(rng, density * n_points / max(density.sum(), 1), is_even)
    labels = raster.ravel()[pixels] - 1
    if rng.random() < 0.4:
        points += rng.normal(size=points.shape) * rng.uniform(0, 0.15) * gap_ratio * spacing / RASTER_SIZE
    return points, labels


def make_touching_solids(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make warped discs that touch or are joined by a thin bridge."""
    shape_count = int(rng.integers(2, np.clip(n_points // 90, 3, 8)))
    radii = sample_log_uniform(rng, 1, choose_option(rng, [1.05, 2.2]), shape_count)
    centers, bridges = np.zeros((shape_count, 2)), []
    for index in range(1, shape_count):
        for _ in range(40):
            anchor, angle = rng.integers(index), rng.uniform(0, 7)
            distance = (radii[index] + radii[anchor]) * rng.choice(
                [rng.uniform(0.97, 1.08), rng.uniform(1.1, 1.7)]
            )
            centers[index] = centers[anchor] + distance * np.array([np.cos(angle), np.sin(angle)])
            if (
                np.linalg.norm(centers[:index] - centers[index], axis=1)
                >= 0.97 * (radii[:index] + radii[index])
            ).all():
                break
        bridges.append((anchor, index))
    low = (centers - radii[:, None]).min(axis=0)
    high = (centers + radii[:, None]).max(axis=0)
    coordinates = low + PIXEL_CENTERS * (high - low).max()
    depth = np.linalg.norm(coordinates[:, None] - centers, axis=2) / radii
    density = (depth.min(axis=1) < 1) * 1.0
    for start, end in bridges:
        line = centers[end] - centers[start]
        positions = np.clip((coordinates - centers[start]) @ line / (line @ line), 0, 1)
        on_bridge = np.linalg.norm(
            coordinates - centers[start] - positions[:, None] * line, axis=1
        ) < rng.uniform(0.03, 0.2)
        density = np.maximum(density, on_bridge * rng.choice([0, 1]))
    points, pixels = sample_from_raster(
        rng, density * n_points / density.sum(), n_points < 2500 and rng.random() < 0.5
    )
    return warp_points(rng, points, rng.uniform(0, 0.8)), depth.argmin(axis=1)[pixels]


def make_density_step(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make a dense shape adjacent to a much sparser one, with no gap."""
    raster = _rasterize_shapes(rng, 2, 0.0).ravel()
    area = np.bincount(raster, minlength=3)
    dense_label = 1 + int(area[2] < area[1])
    density = np.where(raster == dense_label, sample_log_uniform(rng, 8, 40), 1.0) * (raster > 0)
    points, pixels = sample_from_raster(
        rng, density * n_points / max(density.sum(), 1), n_points < 2500 and rng.random() < 0.3
    )
    return points, raster[pixels] - 1
