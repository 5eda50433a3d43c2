"""Column selection before PCA. Irrelevant columns can hide clusters that one column's histogram shows."""

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.methods.core.subsample import fit_projection, get_projection_rows
from covey.runtime import BoolArray, FloatArray
from covey.stats.dip import compute_dip
from covey.stats.sample import MIN_SPREAD

MIN_DISTINCT_VALUES = 30  # the dip test uses distinct values, so that categories and ties make no dip
MAX_TESTED_VALUES = 500_000  # in all columns together


def project_varying_columns(points: FloatArray, counts: FloatArray) -> PCAProjection:
    """PCA without constant columns, where rounding error in the mean of a huge value would be variance."""
    varies = abs(points[-1] - points[0]) > MIN_SPREAD  # two rows suffice for most columns
    varies[~varies] = np.ptp(points[:, ~varies], axis=0) > MIN_SPREAD
    return _project_columns(points, counts, varies) or fit_projection(points, counts)


def project_multimodal_columns(points: FloatArray, counts: FloatArray) -> PCAProjection | None:
    """PCA of the columns with a significant density dip, or None if all or none have one."""
    n, d = points.shape
    sampled = points[:: 1 + n // np.clip(MAX_TESTED_VALUES // d, 300, 5000)]
    distinct_values = (np.unique(column) for column in sampled.T)
    threshold = 2.5 + 0.3 * np.log(d)  # corrects for testing many columns
    is_multimodal = np.array(
        [
            len(values) >= MIN_DISTINCT_VALUES and compute_dip(values).score > threshold
            for values in distinct_values
        ]
    )
    return _project_columns(points, counts, is_multimodal)


def _project_columns(points: FloatArray, counts: FloatArray, is_selected: BoolArray) -> PCAProjection | None:
    """PCA of the selected columns, with zero loadings for the others. None if all or none are selected."""
    if is_selected.all() or not is_selected.any():
        return None
    rows = get_projection_rows(points)  # so that only those are copied
    projection = fit_projection(np.ascontiguousarray(points[rows][:, is_selected]), counts[rows])
    mean, axes = np.zeros(len(is_selected)), np.zeros((len(projection.axes), len(is_selected)))
    mean[is_selected], axes[:, is_selected] = projection.mean, projection.axes
    return PCAProjection(mean, axes, projection.variances)
