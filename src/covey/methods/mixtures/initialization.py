"""Initial labels for EM: k-means on a coreset, under the feature scaling that gives the best likelihood."""

from typing import Literal, NamedTuple

import numpy as np

from covey.embeddings import fit_pca
from covey.methods.centroids import initialize_centers, run_lloyd
from covey.methods.centroids.coreset import build_coreset
from covey.methods.centroids.initialization import draw_random_centers
from covey.methods.mixtures.em import CovarianceType, fit_mixture, is_diagonal
from covey.runtime import FloatArray, IntArray, map_frames
from covey.spatial.nearest_centers import find_nearest_centers

type InitMethod = Literal["kmeans", "k-means++", "random", "random_from_data"]

_MIN_CORESET_SIZE = 2_000
_MAX_LLOYD_ITERATIONS = 20
_MAX_FEATURES_WITHOUT_PCA = 12
_MAX_FULL_COVARIANCE_FEATURES = 32
_MIN_SCALE_RATIO = 1.5  # a scaling is tried only if it changes the columns' relative scales by more


class Coreset(NamedTuple):
    """A weighted subsample that represents all points, or the points themselves if they are few."""

    points: FloatArray
    weights: FloatArray


def build_mixture_coreset(
    points: FloatArray,
    weights: FloatArray,
    n_components: int,
    covariance_type: CovarianceType,
    rng: np.random.Generator,
) -> Coreset:
    return Coreset(
        *build_coreset(
            points,
            weights,
            n_components,
            compute_coreset_size(n_components, points.shape[1], covariance_type),
            rng,
        )
    )


def compute_coreset_size(n_components: int, n_features: int, covariance_type: CovarianceType) -> int:
    points_per_component = 60 if is_diagonal(covariance_type) else max(60, 20 * n_features)
    return max(_MIN_CORESET_SIZE, n_components * points_per_component)


def initialize_labels(
    coreset: Coreset,
    n_components: int,
    covariance_type: CovarianceType,
    variance_floor: FloatArray | float,
    rng: np.random.Generator,
    init_method: InitMethod = "kmeans",
) -> IntArray:
    points, weights = coreset
    if init_method == "random":
        return rng.permutation(len(points)) % n_components
    if init_method == "random_from_data":
        return find_nearest_centers(points, draw_random_centers(points, weights, n_components, rng)).labels

    def fit_labels(scaled: FloatArray) -> IntArray:
        centers = initialize_centers(scaled, weights, n_components, rng)
        if init_method == "k-means++":
            return find_nearest_centers(scaled, centers).labels
        return run_lloyd(scaled, weights, centers, _MAX_LLOYD_ITERATIONS).labels

    def compute_log_likelihood(labels: IntArray) -> float:
        scoring_type = covariance_type if points.shape[1] <= _MAX_FULL_COVARIANCE_FEATURES else "diag"
        return fit_mixture(
            points, weights, labels, scoring_type, variance_floor=variance_floor, max_iter=0
        ).log_likelihood

    if n_components == 1:
        return np.zeros(len(points), dtype=np.int64)
    embeddings = [(points - points[0]) / scales for scales in _list_candidate_scales(points)]
    # In high dimensions, noise dominates distances. Principal components remove most of it.
    if points.shape[1] > max(n_components, _MAX_FEATURES_WITHOUT_PCA):
        embeddings += [
            fit_pca(embedding, n_components, weights).project_points(embedding)
            for embedding in embeddings[:2]
        ]
    with map_frames(None):
        partitions = [fit_labels(embedding) for embedding in embeddings]
        return partitions[0] if len(partitions) == 1 else max(partitions, key=compute_log_likelihood)


def _list_candidate_scales(points: FloatArray) -> list[FloatArray]:
    """Return per-column divisors: 1, the standard deviation, and the median spacing of the quantiles.

    Gaps between clusters do not inflate the last. Scalings similar to an earlier one are omitted.
    """
    deviations = (points - points[0]).std(axis=0)
    is_varying = deviations > 0
    deviations[~is_varying] = 1.0
    ranks = np.linspace(0, len(points) - 1, 17).astype(np.int64)
    local_spreads = np.median(np.diff(np.sort(points, axis=0)[ranks], axis=0), axis=0)
    candidates = [np.ones(len(deviations))]
    for scales in (deviations, np.where(local_spreads > 1e-9 * deviations, local_spreads, deviations / 6)):
        if all(
            np.ptp(np.log(scales / earlier)[is_varying]) > np.log(_MIN_SCALE_RATIO) for earlier in candidates
        ):
            candidates.append(scales)
    return candidates
