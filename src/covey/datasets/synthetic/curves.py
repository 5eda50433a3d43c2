"""Curves, rings and shells: thin clusters whose point spacing is smaller than the gaps between them."""

import numpy as np
import scipy
from numpy.random import Generator

from covey.datasets.synthetic.blobs import sample_unit_blob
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

CURVE_PARAMETER = np.linspace(0, 1, 300)


def _make_spiral_paths(rng: Generator) -> list[np.ndarray]:
    arm_count = rng.choice([1, 2, 2, 2, 3, 3, 4])
    inner_radius = rng.uniform(0.1, 0.35)
    turns = rng.uniform(0.7, 1 + 5 / arm_count)
    return [
        convert_polar(inner_radius + CURVE_PARAMETER, 2 * np.pi * (turns * CURVE_PARAMETER + arm / arm_count))
        for arm in range(arm_count)
    ]


def _make_ring_paths(rng: Generator) -> list[np.ndarray]:
    paths = []
    for radius in np.cumsum(rng.uniform(0.6, 1.4, rng.integers(1, 5))):
        path = convert_polar(
            radius, 2 * np.pi * CURVE_PARAMETER * min(1, rng.uniform(0.6, 2)) + rng.uniform(0, 7)
        )
        paths.append(path * radius / abs(path).max(axis=1, keepdims=True) if rng.random() < 0.15 else path)
    return paths


def _make_moon_paths(rng: Generator) -> list[np.ndarray]:
    arc = (
        convert_polar(1, np.pi * CURVE_PARAMETER)
        if rng.random() < 0.6
        else np.stack([2 * CURVE_PARAMETER - 1, 1 - (2 * CURVE_PARAMETER - 1) ** 2], axis=1)
    )
    vertical_offset = rng.uniform(0.1, 0.6)
    height = rng.uniform(0.8, 2)
    return [
        (arc * [1, (-1) ** index] + [index, vertical_offset * (index % 2)]) * [1, height]
        for index in range(rng.choice([2, 2, 3, 4]))
    ]


def _make_parallel_paths(rng: Generator) -> list[np.ndarray]:
    wave = rng.choice([0, 1]) * rng.uniform(0, 1.5) * np.sin(CURVE_PARAMETER * rng.uniform(3, 14))
    length = rng.uniform(3, 14)
    return [
        np.stack([CURVE_PARAMETER * length, wave + index], axis=1)
        for index in np.cumsum(rng.uniform(1, 1.5, rng.integers(2, 7)))
    ]


def _make_stroke_paths(rng: Generator, n_features: int = 2) -> list[np.ndarray]:
    """Make arcs, zigzags and smooth random paths that do not touch."""
    paths: list[np.ndarray] = []
    path_count = rng.integers(1, 8)
    for _ in range(30):
        kind = rng.random()
        if kind < 0.3:
            planar_path = convert_polar(
                rng.uniform(0.1, 0.4), 2 * np.pi * CURVE_PARAMETER * min(1, rng.uniform(0.4, 1.6))
            )
        elif kind < 0.5:
            corners = rng.integers(2, 6)
            planar_path = np.stack(
                [
                    CURVE_PARAMETER - 0.5,
                    rng.uniform(0.1, 0.8) * abs((CURVE_PARAMETER * corners / 2) % 1 - 0.5),
                ],
                axis=1,
            )
        else:
            angles = sum(
                rng.normal() * np.sin(CURVE_PARAMETER * rng.uniform(1, 8) + rng.uniform(0, 7))
                for _ in range(2)
            )
            planar_path = (
                np.cumsum(convert_polar(1, 0.7 * np.asarray(angles)), axis=0)
                * rng.uniform(0.4, 1.4)
                / len(CURVE_PARAMETER)
            )
        path = (planar_path - planar_path.mean(axis=0)) @ sample_rotation(rng, n_features)[:2] + rng.random(
            n_features
        ) * (1 if n_features == 2 else 0.5)
        if not paths or _compute_clearance([np.vstack(paths), path]) > 0.09:
            paths.append(path)
        if len(paths) == path_count:
            break
    return paths


def _compute_clearance(paths: list[np.ndarray]) -> float:
    """Return the minimum distance between paths, or a fraction of the spread if there is only one."""
    distances = [
        scipy.spatial.cKDTree(np.vstack(paths[:index])).query(paths[index][::3])[0].min()
        for index in range(1, len(paths))
    ]
    return min(distances, default=0.25 * paths[0].std(axis=0).max())


def make_curves(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make curves of random thickness, sampled randomly or evenly, sometimes with blobs between them."""
    make_paths = choose_option(
        rng,
        [
            _make_spiral_paths,
            _make_spiral_paths,
            _make_spiral_paths,
            _make_ring_paths,
            _make_ring_paths,
            _make_moon_paths,
            _make_parallel_paths,
            _make_stroke_paths,
            _make_stroke_paths,
            _make_stroke_paths,
        ],
    )
    paths = make_paths(rng) if n_features == 2 else _make_stroke_paths(rng, n_features)
    if n_features > 2 and rng.random() < 0.5:  # planar or helical paths
        planar_paths = make_paths(rng)
        rise = rng.choice([0, 0.5, 1]) * CURVE_PARAMETER[:, None] * np.ones(n_features - 2)
        paths = [np.hstack([path, rise * np.ptp(planar_paths[-1])]) for path in planar_paths]
    if rng.random() < 0.3:
        warped = warp_points(rng, np.vstack(paths), rng.uniform(0.2, 0.8))
        paths = np.split(warped, len(paths))
    clearance = _compute_clearance(paths)
    if clearance < 0.025 * np.ptp(np.vstack(paths), axis=0).max():
        return make_curves(rng, n_points, n_features)
    arc_lengths = [np.append(0, np.cumsum(np.linalg.norm(np.diff(path, axis=0), axis=1))) for path in paths]
    lengths = np.array([arc_length[-1] for arc_length in arc_lengths])
    weights = lengths ** rng.choice([0, 1, 1]) * np.exp(rng.choice([0, 0, 0.4]) * rng.normal(size=len(paths)))
    is_even = rng.random() < 0.3
    density_gradient = rng.choice([0, 0, 0, 0.6, 1.2, 2]) * rng.choice([-1, 1])
    thickness = clearance * (
        rng.uniform(0.06, 0.24) if rng.random() < 0.55 else sample_log_uniform(rng, 0.004, 0.08)
    )
    has_uniform_noise = rng.random() < 0.25
    has_mixed_thickness = rng.random() < 0.15
    groups = []
    for path, arc_length, weight in zip(paths, arc_lengths, weights / weights.sum(), strict=True):
        points_per_clearance = 2.5 if is_even else 4.5
        if thickness > 0.06 * clearance:
            points_per_clearance = 9
        min_size = arc_length[-1] / clearance * points_per_clearance * (1 + abs(density_gradient) / 2)
        size = int(max(n_points * weight, min_size * (1 + 30 * (thickness / clearance) ** 2), 25))
        positions = np.linspace(0, 1, size) if is_even else rng.random(size)
        if density_gradient:
            positions = np.expm1(density_gradient * positions) / np.expm1(density_gradient)
        centerline = np.stack(
            [np.interp(positions * arc_length[-1], arc_length, column) for column in path.T], axis=1
        )
        noise = (
            sample_unit_ball(rng, size, n_features) * 1.8
            if has_uniform_noise
            else rng.normal(size=(size, n_features))
        )
        groups.append(
            centerline + thickness * noise * (sample_log_uniform(rng, 0.02, 1) if has_mixed_thickness else 1)
        )
    if rng.random() < 0.45:
        groups += _make_blobs_between(rng, groups, thickness, clearance)
    return stack_clusters(groups)


def _make_blobs_between(
    rng: Generator, groups: list[np.ndarray], thickness: float, clearance: float
) -> list[np.ndarray]:
    blobs: list[np.ndarray] = []
    for _ in range(rng.integers(1, 4)):
        points = np.vstack(groups + blobs)
        candidates = points.mean(axis=0) + rng.normal(size=(12, points.shape[1])) * points.std(axis=0) * 0.7
        free_radii = scipy.spatial.cKDTree(points).query(candidates)[0]
        if free_radii.max() > 0.7 * clearance:
            size = int(max(20, np.mean([len(group) for group in groups]) * sample_log_uniform(rng, 0.1, 1.2)))
            blob = sample_unit_blob(rng, choose_option(rng, ["normal", "ball"]), size, points.shape[1])
            blobs.append(
                candidates[free_radii.argmax()]
                + blob * (free_radii.max() + thickness) * sample_log_uniform(rng, 0.06, 0.38)
            )
    return blobs


def make_crossings(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make thin lines, arcs and rings that intersect."""
    n_clusters = int(rng.integers(2, 6))
    ring_probability = rng.choice([0, 0.5, 1])
    thickness = sample_log_uniform(rng, 0.002, 0.035)
    is_even = rng.random() < 0.3
    paths: list[np.ndarray] = []
    for _ in range(25):
        if rng.random() < ring_probability:
            path = convert_polar(rng.uniform(0.5, 0.8), 2 * np.pi * CURVE_PARAMETER) + rng.uniform(
                -0.8, 0.8, 2
            )
        else:
            bend = rng.choice([0, 0, 0.5]) * np.sin(CURVE_PARAMETER * rng.uniform(1, 4) + rng.uniform(0, 7))
            path = np.stack([3 * CURVE_PARAMETER - 1.5, bend], axis=1) @ sample_rotation(
                rng, 2
            ) + rng.uniform(-0.4, 0.4, 2)
        distances = scipy.spatial.cKDTree(np.vstack(paths)).query(path)[0] if paths else np.ones(1)
        if (
            distances < 0.04 + 2.5 * thickness
        ).mean() < 0.07 + 5 * thickness:  # the paths may intersect, but not coincide
            paths.append(path)
        if len(paths) == n_clusters:
            break
    size = int(max(n_points / len(paths), (50 if is_even else 130) + 15_000 * thickness))
    groups = []
    for path in paths:
        positions = np.linspace(0, 1, size, endpoint=False) if is_even else rng.random(size)
        centerline = np.stack([np.interp(positions, CURVE_PARAMETER, column) for column in path.T], axis=1)
        groups.append(centerline + thickness * rng.normal(size=centerline.shape))
    return stack_clusters(groups)


def make_beads(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make dense blobs joined by thin bridges. Each bridge is also a cluster."""
    n_clusters = int(rng.integers(2, 6))
    n_points = max(n_points, 500)
    centers = convert_polar(
        1, 2 * np.pi * (np.arange(n_clusters) + rng.uniform(-0.2, 0.2, n_clusters)) / n_clusters
    )
    spread = rng.uniform(0.03, 0.11)
    thickness = rng.uniform(0.003, 0.015)
    groups = [center + spread * rng.normal(size=(n_points // (2 * n_clusters), 2)) for center in centers]
    is_open_chain = n_clusters == 2 or rng.random() < 0.5
    for index in range(n_clusters - 1 if is_open_chain else n_clusters):
        start = centers[index]
        line = centers[(index + 1) % n_clusters] - centers[index]
        margin = 1.5 * spread / np.linalg.norm(line)
        size = int(max(45, len(groups[0]) * rng.uniform(0.3, 1)))
        bridge = start + rng.uniform(margin, 1 - margin, (size, 1)) * line
        groups.append(bridge + thickness * rng.normal(size=bridge.shape))
    return stack_clusters(groups)


def make_walks(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make random walks, translated until they are separated."""
    n_clusters = int(rng.integers(2, np.clip(n_points // 150, 3, 8)))
    walks = [
        np.cumsum(rng.normal(size=(n_points // n_clusters, n_features)), axis=0) for _ in range(n_clusters)
    ]
    clearance = np.sqrt(n_points / n_clusters) * rng.uniform(0.25, 0.6) + 3
    for index in range(1, n_clusters):
        placed_tree = scipy.spatial.cKDTree(np.vstack(walks[:index]))
        direction = sample_unit_vectors(rng, 1, n_features)
        while placed_tree.query(walks[index][::4])[0].min() < clearance:
            walks[index] = walks[index] + direction * clearance / 2
    return stack_clusters(walks)


def make_shells(rng: Generator, n_points: int, n_features: int) -> SyntheticDataset:
    """Make a blob inside one or two concentric spheres."""
    radii = np.cumsum(rng.uniform(0.8, 1.2, rng.choice([1, 1, 2])))
    core = sample_unit_blob(
        rng,
        choose_option(rng, ["normal", "ball"]),
        max(40, int(n_points * rng.uniform(0.1, 0.5))),
        n_features,
    )
    spheres = []
    for radius in radii:
        size = int(max(n_points / 2 / len(radii), 200 * radius ** (n_features - 1)))
        spheres.append(
            sample_unit_vectors(rng, size, n_features)
            * (radius + rng.uniform(0, 0.1) * rng.normal(size=(size, 1)))
        )
    return stack_clusters([core * sample_log_uniform(rng, 0.03, 0.16), *spheres])
