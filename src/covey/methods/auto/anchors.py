"""Anchors: the projected reference points whose labels every other point takes."""

from dataclasses import replace

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.methods.core import NearestNeighborPredictor
from covey.runtime import FloatArray
from covey.spatial.knn import find_exact_neighbors
from covey.stats.outliers import MIN_GROUP_SIZE

MAX_DISTANCE_FACTOR = 3  # a point is noise beyond this many kNN radii of its anchor
MIN_REMOTE_DISTANCE = 3  # in units of the data's scale


def build_anchors(points: FloatArray, projection: PCAProjection) -> NearestNeighborPredictor:
    """Project `points` into a predictor whose labels, confidence and radii are not set yet."""
    zeros = np.zeros(len(points))
    anchors = NearestNeighborPredictor(
        zeros.astype(np.int64), points, zeros, zeros, projection.mean, projection.axes
    )
    return replace(anchors, points=anchors.project_points(points))


def add_separating_axes(projection: PCAProjection, scale: float, centers: list[FloatArray]) -> PCAProjection:
    """Add an axis for each remote center that `projection` would map onto the inliers."""
    min_distance = MIN_REMOTE_DISTANCE * scale
    for center in centers:
        offset = center - projection.mean
        if np.linalg.norm(projection.axes @ offset) < min_distance:
            axis = offset * min_distance / (offset @ offset)
            projection = PCAProjection(
                projection.mean, np.vstack([projection.axes, axis]), np.append(projection.variances, 0.0)
            )
    return projection


def compute_group_noise_radii(points: FloatArray, sizes: list[int]) -> FloatArray:
    """The noise radius of each of `points`, which form consecutive groups, from its own group's spacing."""
    groups = np.split(points, np.cumsum(sizes, dtype=np.int64))[: len(sizes)]
    radii = [
        find_exact_neighbors(group, None, min(len(group), MIN_GROUP_SIZE)).distances[:, -1]
        for group in groups
    ]
    return np.repeat([MAX_DISTANCE_FACTOR * np.median(values) for values in radii], sizes)
