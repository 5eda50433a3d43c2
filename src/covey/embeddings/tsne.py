"""t-SNE (van der Maaten and Hinton 2008): an embedding that preserves nearest neighbors.

openTSNE computes the affinities and runs the optimizer, with the gradient from `tsne_gradient`.
Initialization by PCA makes the result reproducible and preserves some global structure.
"""

from itertools import count
from typing import Any

import numpy as np

from covey.embeddings.landmarks import LandmarkEmbedding, Landmarks
from covey.embeddings.pca import fit_pca
from covey.embeddings.spectral import compute_spectral_embedding
from covey.embeddings.tsne_gradient import compute_tsne_gradient
from covey.exceptions import InputError
from covey.runtime import FloatArray, get_thread_count, report_progress
from covey.runtime.optional_dependencies import make_missing_dependency_error
from covey.spatial.distances import EUCLIDEAN, Distance

MAX_TSNE_LANDMARKS = 30_000
DEFAULT_PERPLEXITY, DEFAULT_MAX_ITER = 30.0, 750
_EXAGGERATION = 12  # of the attraction, in the first third of the steps
_MAX_BARNES_HUT_POINTS = 200_000  # beyond this, openTSNE's linear-time FFT gradient is faster


def fit_tsne(
    points: FloatArray,
    n_components: int = 2,
    distance: Distance = EUCLIDEAN,
    *,
    perplexity: float = DEFAULT_PERPLEXITY,
    max_iter: int = DEFAULT_MAX_ITER,
    random_state: int = 0,
    max_landmarks: int = MAX_TSNE_LANDMARKS,
) -> tuple[LandmarkEmbedding, FloatArray]:
    """Return the model and each point's coordinates. Points beyond `max_landmarks` are interpolated."""
    check_tsne_requirements(n_components)
    landmarks, landmark_of_point = Landmarks.from_points(points, distance, max_landmarks, random_state)
    landmarks = Landmarks(landmarks.points.astype(np.float64, copy=False), distance, landmarks.row_indices)
    if len(landmarks.points) == 1:
        coordinates = np.zeros((1, n_components))
    else:
        affinities, initial = _compute_affinities(landmarks, perplexity), None
        if not distance.is_precomputed:
            initial = fit_pca(landmarks.points, n_components).project_points(landmarks.points)
        coordinates = optimize_tsne(affinities, n_components, initial, max_iter, random_state)
    embedding = LandmarkEmbedding(landmarks, coordinates, bandwidth=1.0)
    return embedding, embedding.embed_fitted_points(points, landmark_of_point)


def check_tsne_requirements(n_components: int = 2) -> None:
    """Raise before any expensive work if t-SNE cannot run."""
    from importlib.util import find_spec

    if n_components > 3:
        raise InputError(
            f"t-SNE gives at most 3 components, not {n_components}. For more, use pca or spectral."
        )
    if find_spec("openTSNE") is None:
        raise make_missing_dependency_error("t-SNE needs openTSNE", "opentsne")


def _compute_affinities(landmarks: Landmarks, perplexity: float) -> Any:
    from openTSNE.affinity import joint_probabilities_nn

    perplexity = min(perplexity, max(1, (len(landmarks.points) - 1) / 3))
    indices, distances = (part[:, 1:] for part in landmarks.query_neighbors(None, int(3 * perplexity) + 1))
    # Rescale, because the bandwidth search starts at 1 and has a limited number of steps.
    distances = distances / np.where(distances[:, -1:] > 0, distances[:, -1:], 1)
    return joint_probabilities_nn(
        indices.astype(np.int32), distances, [perplexity], n_jobs=get_thread_count()
    )


def optimize_tsne(
    affinities: Any, n_components: int, initial: FloatArray | None, max_iter: int, seed: int
) -> FloatArray:
    """Embed a symmetric sparse affinity matrix. `initial` defaults to its spectral embedding."""
    from openTSNE import TSNEEmbedding
    from openTSNE.affinity import PrecomputedAffinities
    from openTSNE.tsne import kl_divergence_fft
    from scipy.sparse import csr_matrix

    n_points, iterations = affinities.shape[0], count()
    initial = compute_spectral_embedding(affinities, n_components)[0] if initial is None else initial
    jittered = np.random.default_rng(seed).normal(0, 1e-6, (n_points, n_components))
    jittered[:, : initial.shape[1]] += initial * (1e-4 / (initial[:, 0].std() or 1))

    def compute_gradient(coordinates: Any, exaggerated: Any, **options: Any) -> tuple[float, FloatArray]:
        """The cost is never used, so it is returned as NaN."""
        report_progress("Optimizing the t-SNE embedding", min(next(iterations), max_iter), max_iter)
        if n_points > _MAX_BARNES_HUT_POINTS and n_components < 3:
            return np.nan, kl_divergence_fft(
                coordinates, exaggerated, **options | {"n_jobs": get_thread_count()}
            )[1]
        return np.nan, compute_tsne_gradient(np.asarray(coordinates), exaggerated)

    rows = csr_matrix((affinities.data, affinities.indices, affinities.indptr), affinities.shape, copy=True)
    embedding = TSNEEmbedding(
        jittered, PrecomputedAffinities(rows), negative_gradient_method=compute_gradient
    )
    embedding.optimize(max_iter // 3, exaggeration=_EXAGGERATION, inplace=True)
    embedding.optimize(max_iter - max_iter // 3, inplace=True)
    return np.array(embedding)
