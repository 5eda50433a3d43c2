"""Conversion of weighted points to unweighted observations.

The dip test reads tied values as a dip. So duplicates are kept only where quantization explains them, and are
jittered within the quantization step.
"""

from typing import NamedTuple

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.methods.core.subsample import draw_subsample, fit_projection
from covey.runtime import FloatArray, IntArray
from covey.spatial.knn import find_exact_neighbors
from covey.stats.effective_weights import MAX_POINT_MASSES, estimate_observation_counts
from covey.stats.quantization import has_quantized_column
from covey.stats.sample import Sample

_MAX_UNPROJECTED_FEATURES = 16  # with more, some direction separates any two small parcels


class Observations(NamedTuple):
    columns: FloatArray  # (n_features, n_observations), in random order
    observation_of_point: IntArray  # the observation whose label each point takes


def draw_observations(sample: Sample, rng: np.random.Generator) -> Observations:
    points, weights = sample.points, sample.weights
    n_points = len(sample.weights)
    if n_points == 1:
        return Observations(np.zeros((1, 1)), np.zeros(1, dtype=np.int64))
    order = rng.permutation(n_points)
    projection = fit_projection(points, weights) if points.shape[1] > _MAX_UNPROJECTED_FEATURES else None
    if n_points > MAX_POINT_MASSES and not np.ptp(weights) and not has_quantized_column(points):
        point_indices = np.arange(n_points)
        coordinates = projection.project_points(points) if projection else points - points[0]
    else:
        projection = projection or _select_varying_columns(points)
        counts = estimate_observation_counts(points, weights)
        point_indices, coordinates = draw_subsample(points, counts, projection, round(counts.sum()), rng)
        order = rng.permutation(len(point_indices))
    observation_of_point = np.full(n_points, -1)
    observation_of_point[point_indices[order]] = np.arange(len(order))
    is_missing = observation_of_point < 0  # a point of low weight may not be drawn
    if projection and is_missing.any():
        observation_of_point[is_missing] = find_exact_neighbors(
            coordinates[order], projection.project_points(points[is_missing]), 1
        ).indices[:, 0]
    return Observations(np.ascontiguousarray(coordinates.take(order, axis=0).T), observation_of_point)


def _select_varying_columns(points: FloatArray) -> PCAProjection:
    """Return the projection on the nonconstant columns, in order of decreasing variance."""
    variances = (points - points[0]).var(axis=0)
    columns = np.argsort(-variances)[: np.count_nonzero(variances)]
    return PCAProjection(points[0], np.eye(points.shape[1])[columns], variances[columns])
