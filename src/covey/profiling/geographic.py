"""The traits of a cluster of locations: its center and radius, which say more than "middling latitude"."""

import numpy as np

from covey.pipeline.dataset import PreparedData
from covey.preprocessing.preprocessor import Preprocessor
from covey.profiling.trait_selection import MAX_PROFILED_CLUSTERS
from covey.profiling.traits import LOCATION_CENTER_LEVEL, LOCATION_RADIUS_LEVEL, Trait
from covey.runtime import FloatArray, IntArray


def add_location_traits(traits: list[Trait], prepared: PreparedData, labels: IntArray) -> list[Trait]:
    """For the haversine metric, replace the used columns' traits by each cluster's center and radius."""
    if prepared.preprocessor.metric != "haversine" or labels.max() < 1:
        return traits
    usable = prepared.features.usable_mask
    labels = labels[usable]
    weights = np.ones(len(labels)) if prepared.weights is None else prepared.weights[usable]
    order = np.argsort(labels, kind="stable")
    cluster_starts = np.searchsorted(labels[order], np.arange(labels.max() + 1))
    _noise, *members_by_cluster = np.split(order, cluster_starts)

    location_traits = []
    for cluster, members in enumerate(members_by_cluster[:MAX_PROFILED_CLUSTERS]):
        if weights[members].any():
            points = prepared.features.points[members]
            location_traits += _build_location_traits(
                cluster, points, weights[members], prepared.preprocessor
            )
    unused_traits = [trait for trait in traits if not trait.used]
    return sorted([*location_traits, *unused_traits], key=lambda trait: trait.cluster)


def _build_location_traits(
    cluster: int, points: FloatArray, weights: FloatArray, preprocessor: Preprocessor
) -> list[Trait]:
    """The median location in degrees, and the median distance from it in kilometers."""

    def build_trait(column: str, level: str, value: float) -> Trait:
        return Trait(cluster, column, level, "median", value, elsewhere=value, strength=1.0, used=True)

    center = _compute_weighted_median(points, weights)
    chord_radius = _compute_weighted_median(np.linalg.norm(points - center, axis=1), weights)
    radius_km = float(preprocessor.distance.to_metric(chord_radius))
    center_degrees = (
        preprocessor.to_original_units(center[None])[0] / preprocessor.encoder.units_per_degree
    ).tolist()
    center_traits = [
        build_trait(column, LOCATION_CENTER_LEVEL, degrees)
        for column, degrees in zip(preprocessor.used_columns, center_degrees, strict=True)
    ]
    return [*center_traits, build_trait("km", LOCATION_RADIUS_LEVEL, radius_km)]


def _compute_weighted_median(values: FloatArray, weights: FloatArray) -> FloatArray:
    return np.asarray(np.quantile(values, 0.5, axis=0, weights=weights, method="inverted_cdf"))
