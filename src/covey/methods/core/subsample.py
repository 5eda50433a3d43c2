"""Reduce a weighted sample to a limited number of distinct, unweighted, projected points."""

from typing import NamedTuple

import numpy as np

from covey.embeddings.pca import PCAProjection, fit_pca
from covey.runtime import FloatArray, IntArray
from covey.spatial.knn import find_exact_neighbors
from covey.stats.effective_weights import resample_systematic
from covey.stats.outliers import find_extreme_points
from covey.stats.quantization import add_jitter, compute_bin_widths, find_rounding_axes

MAX_PROJECTION_AXES = 32
MAX_SHAPE_AXES = 12  # up to this many, every axis with nonzero variance is kept


class Subsample(NamedTuple):
    source_indices: IntArray  # for each point, its index in the sample
    points: FloatArray


def get_projection_rows(points: FloatArray) -> slice:
    """The rows that suffice to estimate the principal axes."""
    return slice(None, None, 1 + points.size // 4_000_000 if len(points) > 20_000 else 1)


def fit_projection(points: FloatArray, weights: FloatArray, min_axes: int = 0) -> PCAProjection:
    """PCA without the axes that are rounding error or, if there are many axes, at the noise level."""
    n, d = points.shape
    rows = get_projection_rows(points)
    points, weights = points[rows], weights[rows]
    weights = np.where(find_extreme_points(points), 0.0, weights)  # they would determine the axes
    pca = fit_pca(points, min(d, n - 1, 2 * MAX_PROJECTION_AXES), weights)
    axis_count = int((pca.variances > 1e-14 * pca.variances[0]).sum())
    if axis_count > MAX_SHAPE_AXES:
        # The Marchenko-Pastur edge, with a margin: noise variances reach this multiple of their median.
        noise_edge = (1 + np.sqrt(min(axis_count / n, 1))) ** 2 * 1.3
        signal_count = (pca.variances > noise_edge * np.median(pca.variances[:axis_count])).sum()
        axis_count = int(min(max(signal_count, np.log2(n), min_axes), axis_count, MAX_PROJECTION_AXES))
    projection = PCAProjection(pca.mean, pca.axes[:axis_count], pca.variances[:axis_count])
    return projection.drop_axes(find_rounding_axes(projection.axes, projection.variances, points))


def draw_subsample(
    points: FloatArray,
    counts: FloatArray,
    projection: PCAProjection,
    size: int,
    rng: np.random.Generator,
    widen_categories: bool = False,
) -> Subsample:
    """Resample `size` observations, dequantize and project them, and jitter duplicates apart."""
    order = rng.permutation(len(points))
    source_indices = np.sort(order[resample_systematic(counts[order], size, rng.random())])
    distinct, inverse, repeats = np.unique(source_indices, return_inverse=True, return_counts=True)
    values = points[distinct]
    observations, bin_widths = values[inverse], np.zeros((len(values), 1))
    if points.shape[1] <= MAX_PROJECTION_AXES:
        bin_widths = compute_bin_widths(values, widen_categories)
        observations = add_jitter(observations, bin_widths[inverse], rng)
    projected = projection.project_points(observations)
    jitter_scales = np.full(len(values), 1e-7 * np.sqrt(projection.variances[0]))
    if repeats.max() > 1 and len(values) > 1:
        spacing = find_exact_neighbors(projection.project_points(values), None, 2).distances[:, 1]
        jitter_radii = spacing * min(0.6, len(values) / 100)
        jitter_scales += (
            (repeats > 1)
            * np.maximum(jitter_radii - np.linalg.norm(bin_widths, axis=1), 0)
            / np.sqrt(projected.shape[1])
        )
    return Subsample(
        source_indices, projected + jitter_scales[inverse, None] * rng.normal(size=projected.shape)
    )
