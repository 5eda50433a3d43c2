"""Replacing the rows that a predictor or an embedding holds by prototypes, for a saved result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.embeddings.landmarks import LandmarkEmbedding, Landmarks
from covey.methods.core import NearestNeighborPredictor, Predictor
from covey.methods.core.microaggregation import compute_group_means
from covey.methods.core.prototypes import fit_prototypes, get_max_query_count
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import take_rows, to_dense

_MIN_SAMPLE_SIZE = 4_000


class AnonymizedModel(NamedTuple):
    predictor: Predictor
    preprocessor: Preprocessor
    agreement: float = 1.0  # the fraction of fitted rows that it labels as the original model does


def anonymize_model(
    predictor: Predictor, preprocessor: Preprocessor, features: FeatureMatrix | None
) -> AnonymizedModel:
    """Replace any stored rows by group means. `features` holds the fitted rows; a loaded result has none."""
    embedding = preprocessor.landmark_model
    if embedding is not None and embedding.holds_rows:
        return _anonymize_embedding(predictor, preprocessor, embedding)
    if not (
        isinstance(predictor, NearestNeighborPredictor) and predictor.stores_rows and predictor.points.size
    ):
        return AnonymizedModel(predictor, preprocessor)
    projected = replace(predictor, origin=np.empty(0), axes=np.empty((0, 0)))
    if features is None:
        rows = _sample_rows(predictor.points)
    else:
        rows = predictor.project_points(_sample_rows(features.points, predictor.points.shape[1]))
    prototypes = fit_prototypes(predictor, rows, lambda points: projected.assign(points).labels).predictor
    labels = replace(prototypes, origin=projected.origin, axes=projected.axes).assign(rows).labels
    return AnonymizedModel(prototypes, preprocessor, float(np.mean(labels == projected.assign(rows).labels)))


def _anonymize_embedding(
    predictor: Predictor, preprocessor: Preprocessor, embedding: LandmarkEmbedding
) -> AnonymizedModel:
    """The prototypes become the landmarks, and a new row takes the coordinates of the nearest one."""

    def label_points(points: FloatArray) -> IntArray:
        return predictor.assign(embedding.interpolate_points(points)).labels

    landmarks, distance = embedding.landmarks.points, embedding.landmarks.distance
    labels, confidence, _ = predictor.assign(embedding.coordinates)
    p = np.array([] if distance.is_euclidean else [distance.p])
    original = NearestNeighborPredictor(labels, landmarks, confidence, np.full(len(labels), np.inf), p=p)
    rows = _sample_rows(landmarks)
    prototypes, point_groups, prototype_groups = fit_prototypes(original, rows, label_points)
    coordinates = compute_group_means(embedding.coordinates, point_groups)[prototype_groups]
    if isinstance(predictor, NearestNeighborPredictor):
        predictor = replace(prototypes, points=coordinates, p=np.empty(0))
    else:
        # A cluster need not be convex in the embedding, so a mean can fall outside it.
        is_outside = predictor.assign(coordinates).labels != prototypes.labels
        first_members = np.unique(point_groups, return_index=True)[1][prototype_groups]
        coordinates[is_outside] = embedding.coordinates[first_members[is_outside]]
    averaged = LandmarkEmbedding(
        Landmarks(prototypes.points, distance), coordinates, embedding.bandwidth, holds_rows=False
    )
    agreement = np.mean(predictor.assign(averaged.interpolate_points(rows)).labels == label_points(rows))
    assert preprocessor.reduction is not None
    reduction = replace(preprocessor.reduction, model=averaged)
    preprocessor = replace(preprocessor, reduction=reduction, has_training_rows=False)
    return AnonymizedModel(predictor, preprocessor, float(agreement))


def _sample_rows(points: FloatArray, dimension: int | None = None) -> FloatArray:
    row_count = points.shape[0]
    max_count = max(_MIN_SAMPLE_SIZE, get_max_query_count(dimension or points.shape[1]) // 4)
    if row_count > max_count:
        points = take_rows(
            points, np.sort(np.random.default_rng(0).choice(row_count, max_count, replace=False))
        )
    return np.asarray(to_dense(points), dtype=np.float64)
