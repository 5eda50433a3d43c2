"""Imitations of nine benchmark datasets on which some classic method fails. None is used in training."""

import numpy as np
from numpy.random import Generator

from covey.datasets.synthetic.sampling import SyntheticDataset, convert_polar, sample_rotation, stack_clusters
from covey.datasets.synthetic.solids import PIXEL_CENTERS, sample_from_raster

PIXEL_X, PIXEL_Y = PIXEL_CENTERS.T


def _sample_from_masks(
    rng: Generator, n_points: int, masks: list[np.ndarray], is_even: bool
) -> SyntheticDataset:
    covered = np.any(masks, axis=0)
    points, pixels = sample_from_raster(rng, covered * n_points / covered.sum(), is_even)
    return points, np.argmax(masks, axis=0)[pixels]


def _make_ellipse_mask(x: float, y: float, width: float, height: float) -> np.ndarray:
    return np.asarray(np.hypot((PIXEL_X - x) / width, (PIXEL_Y - y) / height) < 1)


def make_horseshoe(rng: Generator) -> SyntheticDataset:
    arc = convert_polar(1, np.linspace(-1.2, 4.35, 110)) + 0.035 * rng.normal(size=(110, 2))
    return stack_clusters([arc, *(rng.normal([x, 0], 0.17, (95, 2)) for x in (-0.42, 0.42))])


def make_three_spirals(rng: Generator) -> SyntheticDataset:
    positions = np.linspace(0, 1, 104) ** 1.4
    arms = [convert_polar(0.22 + positions, 6.8 * positions + 2 * np.pi * arm / 3) for arm in range(3)]
    return stack_clusters([arm + 0.003 * rng.normal(size=arm.shape) for arm in arms])


def make_two_spirals(rng: Generator) -> SyntheticDataset:
    positions = np.linspace(0, 1, 500)
    arms = [convert_polar(0.3 + positions, 3 * np.pi * positions + np.pi * arm) for arm in range(2)]
    return stack_clusters([arm + 0.012 * rng.normal(size=arm.shape) for arm in arms])


def make_archipelago(rng: Generator) -> SyntheticDataset:
    shapes = [
        _make_ellipse_mask(0.2, 0.78, 0.17, 0.16) & ~_make_ellipse_mask(0.37, 0.78, 0.1, 0.08),
        _make_ellipse_mask(0.55, 0.8, 0.075, 0.065),
        _make_ellipse_mask(0.86, 0.74, 0.11, 0.17) | _make_ellipse_mask(0.86, 0.54, 0.012, 0.06),
        _make_ellipse_mask(0.86, 0.28, 0.11, 0.16) | _make_ellipse_mask(0.86, 0.46, 0.012, 0.06),
        _make_ellipse_mask(0.47, 0.25, 0.21, 0.19),
        _make_ellipse_mask(0.15, 0.36, 0.075, 0.07) | _make_ellipse_mask(0.24, 0.33, 0.05, 0.012),
        _make_ellipse_mask(0.11, 0.11, 0.07, 0.07),
    ]
    return _sample_from_masks(rng, 800, shapes, is_even=True)


def make_flame(rng: Generator) -> SyntheticDataset:
    bowl = _make_ellipse_mask(0.5, 0.56, 0.47, 0.53) & (PIXEL_Y < 0.36 + 1.5 * (PIXEL_X - 0.5) ** 2)
    return _sample_from_masks(rng, 250, [bowl, _make_ellipse_mask(0.5, 0.69, 0.25, 0.285)], is_even=True)


def make_bananas(rng: Generator) -> SyntheticDataset:
    bend = 0.33 - 0.55 * (PIXEL_X - 0.5) ** 2
    crescents = [
        np.hypot((PIXEL_X - 0.5) / 0.43, (side * (PIXEL_Y - 0.5) - bend) / 0.11) < 1 for side in (-1, 1)
    ]
    return _sample_from_masks(
        rng, 1000, [*crescents, _make_ellipse_mask(0.5, 0.5, 0.15, 0.14)], is_even=False
    )


def make_fifteen(rng: Generator) -> SyntheticDataset:
    angles = np.arange(7) * 2 * np.pi / 7
    centers = np.vstack([[[0, 0]], convert_polar(2.1, angles), convert_polar(6.2, angles + 0.3)])
    return stack_clusters([rng.normal(center, 0.3, (40, 2)) for center in centers])


def make_crowd(rng: Generator) -> SyntheticDataset:
    rows, columns = np.divmod(np.arange(15), 4)
    centers = np.column_stack([columns + rows % 2 / 2, rows * 0.9]) + 0.07 * rng.normal(size=(15, 2))
    shapes = [rng.uniform(0.18, 0.3, (2, 1)) * sample_rotation(rng, 2) for _ in centers]
    return stack_clusters(
        [rng.normal(size=(330, 2)) @ shape + center for center, shape in zip(centers, shapes, strict=True)]
    )


def make_boxes(rng: Generator) -> SyntheticDataset:
    corners = [((0, 0, 0), (0.2, 1, 0.2)), ((0, 0.8, 0.8), (1, 1, 1)), ((0.8, 0, 0), (1, 0.2, 1))]
    bars = [rng.uniform(low, high, (300, 3)) for low, high in corners]
    return stack_clusters([*bars, rng.uniform(0.4, 0.6, (100, 3))])
