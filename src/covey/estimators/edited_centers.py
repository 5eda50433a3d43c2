"""The predictor of an estimator whose `cluster_centers_` the user has edited."""

from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.methods.core import NearestCenterPredictor, NearestNeighborPredictor, Predictor
from covey.runtime import FloatArray


def build_predictor(fitted: Predictor, fitted_centers: FloatArray, edited_centers: Any) -> Predictor:
    """Relabel `fitted` if the centers were only permuted. Otherwise predict by the nearest center."""
    centers = np.asarray(edited_centers, dtype=np.float64)
    feature_count = fitted_centers.shape[1]
    if centers.shape[1:] != (feature_count,) or not len(centers) or not np.isfinite(centers).all():
        raise InputError(
            f"cluster_centers_ must be finite, with a row for each cluster and {feature_count} columns; "
            f"got the shape {centers.shape}."
        )
    if centers.shape == fitted_centers.shape:
        old_order = np.lexsort(fitted_centers.T)
        new_order = np.lexsort(centers.T)
        if np.array_equal(fitted_centers[old_order], centers[new_order]):
            return fitted.relabel_clusters(np.append(new_order[np.argsort(old_order)], -1))
    labels = np.arange(len(centers))
    if (
        isinstance(fitted, NearestNeighborPredictor) and np.isfinite(fitted.max_distance).all()
    ):  # MeanShift(cluster_all=False)
        return NearestNeighborPredictor(
            labels, centers, np.ones(len(centers)), np.full(len(centers), fitted.max_distance.max())
        )
    return NearestCenterPredictor(labels, centers)
