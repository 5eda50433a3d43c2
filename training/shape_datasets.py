"""Generators that only training uses: mazes, crossing bars, composite datasets and structured noise."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import cKDTree

from covey.datasets.synthetic import blobs, curves, solids
from covey.datasets.synthetic.sampling import (
    SyntheticDataset,
    choose_option,
    convert_polar,
    sample_log_uniform,
    sample_rotation,
    sample_unit_vectors,
    stack_clusters,
    warp_points,
)
from covey.datasets.synthetic.solids import RASTER_SIZE, sample_from_raster


def make_maze(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Interlocking solids of uniform thickness: combs, mazes and winding bands."""
    n = max(n, int(sample_log_uniform(rng, 500, 6000)))
    cells = int(rng.integers(4, np.clip(np.sqrt(n) / 4.5, 5, 15)))
    canvas = choose_option(rng, [_draw_combs, _draw_corridors, _draw_corridors, _draw_bands])(rng, cells)
    levels = np.exp(rng.choice([0, 0, 0.3]) * rng.normal(size=canvas.max() + 1))
    density = np.where(canvas > 0, levels[canvas], 0)
    points, pixels = sample_from_raster(
        rng, density * n / max(density.sum(), 1), n < 2500 and rng.random() < 0.15
    )
    if len(points) < 25:
        return make_maze(rng, n, d)
    points = points + rng.choice([0, 0, 0.05]) / cells * rng.normal(size=points.shape)
    return warp_points(rng, points, rng.choice([0, 0, 0.5])), canvas.ravel()[pixels] - 1


def _draw_combs(rng: Generator, cells: int) -> np.ndarray:
    x, y = np.mgrid[:RASTER_SIZE, :RASTER_SIZE] / RASTER_SIZE
    back, width = rng.uniform(0.06, 0.22), rng.uniform(0.45, 1)
    tooth, solid = (y * cells).astype(int) % 2, y * cells % 1 < rng.uniform(0.35, 0.62)
    clear = back + rng.uniform(0.45, 0.9) / cells
    left = (x < back) | (solid & (tooth == 0) & (x < width - clear))
    right = (x < width) & ((x > width - back) | (solid & (tooth == 1) & (x > clear)))
    return ndimage.label(left | right)[0]


def _draw_corridors(rng: Generator, cells: int) -> np.ndarray:
    """Trees grown on a coarse grid, each from a seed, and drawn with gaps between all their branches."""
    grid = np.zeros((2 * cells - 1, 2 * cells - 1), dtype=int)
    seeds = rng.choice(cells * cells, rng.integers(1, 2 + cells // 2), replace=False)
    frontier = [(2 * (seed // cells), 2 * (seed % cells)) for seed in seeds]
    grid[tuple(np.transpose(frontier))] = np.arange(len(frontier)) + 1
    for _ in range(int(cells * cells * sample_log_uniform(rng, 1.5, 15))):
        (row, column), (down, right) = (
            choose_option(rng, frontier),
            choose_option(rng, [(0, 1), (1, 0), (0, -1), (-1, 0)]),
        )
        for _ in range(rng.integers(1, cells)):
            end = row + 2 * down, column + 2 * right
            if min(end) < 0 or max(end) >= len(grid) or grid[end]:
                break
            grid[end] = grid[row + down, column + right] = grid[row, column]
            frontier.append(end)
            row, column = end
    along = np.arange(RASTER_SIZE) / RASTER_SIZE * cells
    index = np.minimum(2 * along.astype(int) + (along % 1 > rng.uniform(0.35, 0.65)), len(grid) - 1)
    return grid[np.ix_(index, index)]


def _draw_bands(rng: Generator, cells: int) -> np.ndarray:
    """Every other band between the contours of a smooth field."""
    field = ndimage.gaussian_filter(rng.normal(size=(RASTER_SIZE, RASTER_SIZE)), RASTER_SIZE / 5)
    slope = np.hypot(*np.gradient(field))
    phase = field / np.quantile(slope, 0.8) / RASTER_SIZE * cells + rng.random()
    inside = ndimage.binary_erosion(phase % 1 < rng.uniform(0.5, 0.75))
    components = ndimage.label(ndimage.binary_opening(inside, iterations=2))[0]
    return components * (np.bincount(components.ravel())[components] > 150)


def make_bars(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Elongated clusters with Gaussian cross-sections, which cross or are parallel."""
    count = int(rng.choice([2, 2, 2, 3, 3, 4]))
    size, thickness = max(n // count, 150), sample_log_uniform(rng, 0.008, 0.1)
    crossing = rng.random() < 0.7
    angles = (
        rng.uniform(0, 7) + (np.arange(count) + rng.uniform(-0.15, 0.15, count)) * np.pi / count * crossing
    )
    thickness /= count - 1 if crossing else 1
    groups = []
    for k, angle in enumerate(angles):
        along = rng.uniform(-1, 1, size) if rng.random() < 0.65 else 0.5 * rng.normal(size=size)
        if crossing:
            shift = rng.choice([0, 1]) * rng.uniform(-0.3, 0.3, 2)
        else:
            shift = np.array([0, k * thickness * 7 + thickness * rng.uniform(0, 2.5)])
        local = np.column_stack([along, thickness * rng.normal(size=size)]) + shift
        groups.append(local @ convert_polar(1, np.array([angle, angle + np.pi / 2])))
    return stack_clusters(groups)


def make_hairpins(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Thick hairpins and zigzags, alone, nested or interlocked. A sharp bend does not end a cluster."""
    count, amplitude, sharpness = rng.choice([1, 2, 2, 3]), sample_log_uniform(rng, 1, 5), rng.uniform(1, 2.5)
    interlocked, bends = count == 2, rng.choice([1, 1, 2, 3])
    thickness, groups = sample_log_uniform(rng, 0.01, 0.1), []
    for k in range(count):
        size = max(n // count, 150 * bends)
        across = rng.uniform(-1, 1, size) if interlocked else rng.uniform(-1, 2 * bends - 1, size)
        height = amplitude * abs((across + 1) % 2 - 1) ** sharpness
        if interlocked:
            spine = np.column_stack([across + k, height if k % 2 else 1.35 * amplitude - height])
        else:
            spine = np.column_stack(
                [across, height + k * (0.3 + 9 * thickness) * np.hypot(1, amplitude * sharpness)]
            )
        groups.append(spine + thickness * rng.normal(size=(size, 2)) * [1, rng.uniform(1, amplitude)])
    return stack_clusters(groups)


def make_overlapping_rings(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Rings of some thickness that overlap."""
    count, thickness = int(rng.integers(2, 6)), sample_log_uniform(rng, 0.003, 0.045)
    centers, even = np.zeros((1, 2)), rng.random() < 0.3
    for _ in range(30):
        position = choose_option(rng, list(centers)) + sample_unit_vectors(rng, 1, 2) * rng.uniform(0.7, 1.6)
        distances = np.linalg.norm(centers - position, axis=1)
        if len(centers) < count and ((distances > 0.65) & (abs(distances - 2) > 0.1 + 4 * thickness)).all():
            centers = np.vstack([centers, position])
    size = int(max(n / count, (50 if even else 200) + 10_000 * thickness))
    turns = [np.arange(size) / size if even else rng.random(size) for _ in centers]
    return stack_clusters(
        [
            center + convert_polar(1, 2 * np.pi * turn) + thickness * rng.normal(size=(size, 2))
            for center, turn in zip(centers, turns, strict=True)
        ]
    )


def make_composite(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Datasets of different generators, scales and densities side by side, so that no type dominates."""
    generators = [
        blobs.make_blobs,
        blobs.make_blobs,
        blobs.make_single_cluster,
        solids.make_solids,
        solids.make_touching_solids,
        curves.make_curves,
        curves.make_curves,
    ]
    count = int(rng.integers(2, 5))
    points, labels = np.empty((0, 2)), np.empty(0, dtype=int)
    for _ in range(count):
        part, part_labels = choose_option(rng, generators)(
            rng, max(int(n / count * sample_log_uniform(rng, 0.4, 2)), 100), 2
        )
        if len(part) < 25:
            continue
        part = (part - part.mean(axis=0)) @ sample_rotation(rng, 2)
        part *= (
            sample_log_uniform(rng, 0.3, 1) / np.ptp(np.quantile(part, [0.01, 0.99], axis=0), axis=0).max()
        )
        if len(points):
            part = _translate_beside(rng, points, part)
        points, labels = (
            np.vstack([points, part]),
            np.append(labels, part_labels + labels.max(initial=-1) + 1),
        )
    return points, labels


def _translate_beside(rng: Generator, points: np.ndarray, part: np.ndarray) -> np.ndarray:
    """Move `part` towards `points` from a random direction, until only a small clear gap remains."""
    spacing = max(np.median(cKDTree(group).query(group[::5], 5)[0][:, -1]) for group in (points, part))
    gap, direction, tree = spacing * rng.uniform(2, 5) + 0.02, sample_unit_vectors(rng, 1, 2), cKDTree(points)
    part = part + points.mean(axis=0) + direction * 2.5
    for _ in range(6):
        part = part - direction * min(tree.query(part[::3])[0].min() - gap, 0.6)
    return part


def make_packed_blobs(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """Dozens or hundreds of smooth blobs that nearly touch: in rows, along a curve, or packed at random."""
    n = int(sample_log_uniform(rng, 1000, 16_000) if rng.random() < 0.85 else 30_000)
    count = int(np.clip(n / sample_log_uniform(rng, 25, 300), 8, 300))
    layout, side = rng.random(), int(np.ceil(count ** (1 / d)))
    if layout < 0.3:
        centers = np.column_stack(np.unravel_index(np.arange(count), (side,) * d)).astype(float)
    elif layout < 0.5:
        direction = rng.uniform(0, 1.3) * np.sin(np.arange(count) * rng.uniform(0.03, 0.4))
        centers = np.pad(np.cumsum(convert_polar(1, direction), axis=0), ((0, 0), (0, d - 2)))
    else:
        centers = rng.random((1, d)) * side
        for position in rng.random((12 * count, d)) * side * rng.uniform(1.1, 1.8):
            if len(centers) < count and np.square(centers - position).sum(axis=1).min() > 1:
                centers = np.vstack([centers, position])
    spread = 1 / (3.0 + 11 / np.sqrt(n / count)) / rng.choice([1, sample_log_uniform(rng, 1, 2)])
    variety, stretch, kind = rng.choice([0, 0, 0.15]), rng.choice([0, 0, 0.25]), rng.choice(blobs.BLOB_KINDS)
    kind = kind if rng.random() < 0.25 else "normal"
    sizes = np.maximum(n / count * np.exp(2 * variety * rng.normal(size=len(centers))), 15).astype(int)
    shapes = [np.exp(-abs(variety * rng.normal() + stretch * rng.normal(size=(d, 1)))) for _ in sizes]
    return stack_clusters(
        [
            center + spread * blobs.sample_unit_blob(rng, kind, size, d) @ (shape * sample_rotation(rng, d))
            for center, size, shape in zip(centers, sizes, shapes, strict=True)
        ]
    )


def make_unequal_solids(rng: Generator, n: int, d: int) -> SyntheticDataset:
    """A large even solid with much smaller ones close by or inside its hollow, often far denser."""
    n, hollow = max(n, 400), rng.choice([0, 0, rng.uniform(0.4, 0.8)])
    size = int(n * rng.uniform(0.3, 0.85))
    spacing = np.sqrt(np.pi * (1 - hollow**2) / size)
    groups = [convert_polar(np.sqrt(rng.uniform(hollow**2, 1, size)), rng.uniform(0, 2 * np.pi, size))]
    count, placed = int(rng.integers(1, 6)), []
    for k in range(count):
        radius, gap = sample_log_uniform(rng, 0.08, 0.5), spacing * sample_log_uniform(rng, 1.2, 5)
        position = sample_unit_vectors(rng, 1, 2) * (1 + gap + radius)
        if k == 0 and hollow > 3 * gap:
            radius, position = (hollow - gap) * rng.uniform(0.3, 1), np.zeros((1, 2))
        if all(
            np.linalg.norm(position - other_position) > radius + other_radius + gap
            for other_position, other_radius in placed
        ):
            placed.append((position, radius))
            small_size = int(
                max((n - size) / count * sample_log_uniform(rng, 0.3, 2), 2 * radius**2 * size, 20)
            )
            kind = rng.choice(["ball", "ball", "normal"])
            groups.append(
                position
                + blobs.sample_unit_blob(rng, kind, small_size, 2) * radius / (2 if kind == "ball" else 2.6)
            )
    return stack_clusters(groups)


def add_clutter(rng: Generator, points: np.ndarray, labels: np.ndarray) -> SyntheticDataset:
    """Add uniform noise up to the edges of solids, and thin curves of noise that cross them."""
    tree = cKDTree(points)
    knn_radii = tree.query(points, 9)[0][:, -1]
    median_radii = np.array([np.median(knn_radii[labels == k]) for k in range(labels.max() + 1)])
    low, high = points.min(axis=0), points.max(axis=0)
    sides = (high - low) * rng.uniform(1.05, 1.3)
    min_density = 8 / (np.pi * median_radii.max() ** 2)
    count = int(min(min_density * sides.prod() * sample_log_uniform(rng, 0.015, 0.16), 0.6 * len(points))) + 1
    noise = [rng.uniform(-0.5, 0.5, (count, 2))]
    curve_count = rng.choice([0, 0, 1, 1, 2, 5])
    for _ in range(curve_count if len(points) > 2000 else 0):
        along = rng.uniform(-0.5, 0.5, 2000)
        curve = np.stack([along, rng.choice([0, 0.45]) * np.sin(along * rng.uniform(5, 22))], axis=1)
        curve = curve[:, :: rng.choice([1, -1])] + rng.choice([0, 0.3]) * rng.uniform(-1, 1, 2)
        length = np.linalg.norm(np.diff(curve[along.argsort()] * sides, axis=0), axis=1).sum()
        curve = curve[
            : int(min(length / median_radii.max() * sample_log_uniform(rng, 0.7, 4), 0.06 * len(points)))
        ]
        noise.append(
            curve + rng.normal(size=curve.shape) * rng.uniform(0.05, 0.35) * median_radii.max() / sides
        )
    noise_points = (low + high) / 2 + np.vstack(noise) * sides
    distances, neighbors = tree.query(noise_points, 4)
    owner = labels[neighbors[:, 0]]
    inside = distances[:, -1] < 0.95 * median_radii[owner]
    return np.vstack([points, noise_points]), np.append(labels, np.where(inside, owner, -1))
