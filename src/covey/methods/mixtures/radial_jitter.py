"""Radial noise for data on a sphere, such as unit vectors and geographic locations.

A cluster on a sphere is a thin, curved shell, which several flat Gaussians fit better than one. Noise along
the radius thickens the shell until its curvature is negligible.
"""

import numpy as np

from covey.methods.mixtures.em import find_varying_columns
from covey.runtime import FloatArray
from covey.spatial.knn import find_exact_neighbors
from covey.stats.column_levels import ColumnLevels

_MAX_SUBSAMPLE_SIZE = 300
_NEIGHBOR_RANK = 8  # in the subsample, this neighbor's distance is about half a cluster's standard deviation
_MAX_THICKNESS_RATIO = 100  # curvature is negligible in a shell this many times thicker than its sagitta


def add_radial_jitter(rows: FloatArray, points: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Perturb `rows` along their radii if the distinct `points` all have the same norm."""
    is_varying = find_varying_columns(points)
    subsample = points[:: -(-len(points) // _MAX_SUBSAMPLE_SIZE)].compress(is_varying, axis=1)
    norms = np.linalg.norm(subsample, axis=1)
    rank = min(_NEIGHBOR_RANK, len(subsample) // 12)
    if not rank or np.ptp(norms) > 1e-6 * np.ptp(subsample, axis=0).max():
        return rows
    if ColumnLevels.from_column(subsample.ravel()).is_categorical:  # one-hot rows also have a constant norm
        return rows
    angle = np.median(find_exact_neighbors(subsample, None, rank + 1).distances[:, -1]) / norms[0]
    thickness = min(angle, _MAX_THICKNESS_RATIO * angle**2) / np.sqrt(max(subsample.shape[1] - 1, 2) / 2)
    return np.where(is_varying, rows * rng.normal(1, thickness, (len(rows), 1)), rows)
