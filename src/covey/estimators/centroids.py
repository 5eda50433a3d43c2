"""The estimators for k-means and its variants."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import euclidean_distances
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.estimators.base import (
    IGNORED_PARAMETER,
    Auto,
    Clusterer,
    NClusters,
    Seed,
    bind_method,
    validate_row_count,
    validate_sample_weight,
)
from covey.estimators.sklearn_warnings import warn_of_unused_kmeans_params
from covey.methods.centroids import lac, minibatch_kmeans
from covey.methods.core import NearestCenterPredictor, Predictor
from covey.methods.selection import classic_methods
from covey.runtime import FloatArray, IntArray
from covey.spatial.nearest_centers import find_nearest_centers, find_nearest_labels
from covey.spatial.pairwise import compute_center_distances
from covey.spatial.sparse import Points, is_sparse
from covey.stats.sample import Sample

type CenterInit = Literal["k-means++", "random"] | ArrayLike | Callable[..., ArrayLike]


class _CentroidClusterer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):  # type: ignore[misc]
    """Reads `cluster_centers_` on every call, so that users may reorder or replace the centers."""

    _warns_unconverged = False

    cluster_centers_: FloatArray
    inertia_: float
    n_iter_: int

    def predict(self, X: Any) -> IntArray:
        """Return the cluster of each row of `X`. Fitted rows get their `labels_`."""
        check_is_fitted(self)
        if is_sparse(X) or not isinstance(predictor := self._get_predictor(), NearestCenterPredictor):
            return super().predict(X)
        with self._use_runtime_options():
            indices = find_nearest_labels(
                self._validate_dense_shape(X), predictor.centers, _get_column_weights(predictor)
            )
        # None signals an invalid value in X, found without an extra pass. The base class then reports it.
        if indices is None:
            return super().predict(X)
        return predictor.labels.take(indices, out=indices, mode="clip")

    def transform(self, X: Any) -> NDArray[np.floating]:
        """Return the distances from the rows to the centers, of shape (n_samples, n_clusters)."""
        with self._use_runtime_options():
            distances = self._compute_center_distances(X)
        dtypes = getattr(X, "dtypes", [getattr(X, "dtype", None)])  # of a frame, or else an array
        is_float32 = all(str(dtype).lower() == "float32" for dtype in dtypes)
        return distances.astype(np.float32 if is_float32 else np.float64, copy=False)

    def fit_transform(
        self, X: Any, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.floating]:
        """Call `fit`, then `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the negative inertia of `X`: the weighted sum of squared distances to the nearest
        centers.
        """
        rows = self._validate_rows(X)
        weights = validate_sample_weight(sample_weight, rows, X)
        predictor = self._build_center_predictor()
        with self._use_runtime_options():
            nearest = find_nearest_centers(rows, predictor.centers, _get_column_weights(predictor))
        return -_compute_inertia(nearest.distances, weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        if self._method is not lac.METHOD:  # it has no counterpart, and its default n_init is a number
            warn_of_unused_kmeans_params(vars(self))
        params = super()._get_method_params(rows, weights)
        if callable(self.init):
            rng = np.random.RandomState(params["random_state"])
            params["init"] = self.init(rows, self.n_clusters, random_state=rng)
        return params

    def _build_center_predictor(self) -> NearestCenterPredictor:
        order = self._get_cluster_order(len(self.cluster_centers_))
        return NearestCenterPredictor(order, np.asarray(self.cluster_centers_, dtype=np.float64)[order])

    def _get_predictor(self) -> Predictor:
        """With cluster size limits, the decision boundaries do not follow from the centers alone."""
        return (
            self._build_center_predictor()
            if isinstance(self._fitted_predictor, NearestCenterPredictor)
            else super()._get_predictor()
        )

    def _compute_center_distances(self, X: Any) -> NDArray[np.floating]:
        check_is_fitted(self)
        centers = np.asarray(self.cluster_centers_, dtype=np.float64)
        if is_sparse(X):
            return np.asarray(euclidean_distances(self._validate_rows(X), centers))
        return compute_center_distances(self._validate_dense_shape(X), centers)

    def _validate_dense_shape(self, X: Any) -> Any:
        """Check the columns of dense `X` without reading its values. float32 is preserved."""
        return validate_data(self, X, reset=False, dtype=[np.float64, np.float32], ensure_all_finite=False)


@bind_method(
    classic_methods.KMEANS,
    copy_x=IGNORED_PARAMETER,
    algorithm=IGNORED_PARAMETER,
)
class KMeans(_CentroidClusterer):
    """k-means, as a replacement for `sklearn.cluster.KMeans`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.
    inertia_ : float
        The sum of squared distances from the rows to their centers.
    n_iter_ : int
        The number of iterations run.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.KMeans(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters = 8
    _: KW_ONLY
    init: CenterInit = "k-means++"
    n_init: int | Auto = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    verbose: int = 0
    random_state: Seed = None
    copy_x: bool = True
    algorithm: Literal["lloyd", "elkan"] = "lloyd"
    min_cluster_size: float | None = None
    max_cluster_size: float | None = None
    n_jobs: int | None = None


@bind_method(
    classic_methods.MINIBATCH_KMEANS,
    compute_labels="whether `partial_fit` sets `labels_` and `inertia_`; `fit` always does",
    max_no_improvement="stop after this many batches without improvement; None disables this",
)
class MiniBatchKMeans(_CentroidClusterer):
    """Mini-batch k-means, as a replacement for `sklearn.cluster.MiniBatchKMeans`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.
    inertia_ : float
        The sum of squared distances from the rows to their centers.
    n_iter_ : int
        The number of iterations run.
    n_steps_ : int
        The number of batches processed.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.MiniBatchKMeans(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters = 8
    _: KW_ONLY
    init: CenterInit = "k-means++"
    max_iter: int = 100
    batch_size: int = 1024
    verbose: int = 0
    compute_labels: bool = True
    random_state: Seed = None
    tol: float = 0.0
    max_no_improvement: int | None = 10
    init_size: int | None = None
    n_init: int | Auto = "auto"
    reassignment_ratio: float = 0.01
    n_jobs: int | None = None

    def partial_fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Update the centers with one batch. The first batch fixes their number, and their order is
        stable.
        """
        is_first = not self.__sklearn_is_fitted__()
        rows = self._validate_rows(X, reset=is_first)
        weights = validate_sample_weight(sample_weight, rows, X)
        method_params = self._get_method_params(rows, weights)
        batch = Sample.from_rows(rows, weights)
        params = self._method.validate_params(method_params)
        n_steps = 0 if is_first else self.n_steps_
        rng = np.random.default_rng([params.random_state, n_steps])
        with self._use_runtime_options():
            if is_first:
                n_clusters = params.n_clusters
                validate_row_count(rows, n_clusters)
                if not isinstance(n_clusters, int):
                    n_clusters = self._fit_method(rows, weights, method_params).n_clusters
                centers = minibatch_kmeans.initialize_state(
                    batch.points, batch.weights, n_clusters, params, rng
                ).centers
                # With too few distinct rows, centers repeat until later batches separate them.
                state = minibatch_kmeans.MiniBatchState(
                    np.resize(centers, (n_clusters, rows.shape[1])), np.zeros(n_clusters)
                )
            else:
                state = minibatch_kmeans.MiniBatchState(
                    self.cluster_centers_, self.counts_, n_since_reassignment=self._n_since_reassignment
                )
            state = minibatch_kmeans.run_minibatch_step(state, batch.points, batch.weights, params, rng)
            self._store_state(state, n_steps + 1)
            if self.compute_labels:
                nearest = find_nearest_centers(rows, state.centers)
                self.labels_ = nearest.labels
                self.confidence_ = nearest.confidence
                self.inertia_ = _compute_inertia(nearest.distances, weights)
        return self

    def _store_state(self, state: minibatch_kmeans.MiniBatchState, n_steps: int) -> None:
        self._clear_fit()
        self.cluster_centers_, self.counts_ = state.centers, state.counts
        self.n_clusters_ = len(state.centers)
        self.n_steps_ = n_steps
        self._n_since_reassignment = state.n_since_reassignment
        self._fitted_predictor = NearestCenterPredictor(np.arange(self.n_clusters_), state.centers)

    def _clear_fit(self) -> None:
        super()._clear_fit()
        self._n_since_reassignment = 0

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        return {
            **super()._get_method_params(rows, weights),
            "max_no_improvement": self.max_no_improvement or 0,
        }


@bind_method(lac.METHOD)
class LAC(_CentroidClusterer):
    """Locally adaptive clustering: k-means with feature weights for each cluster.

    Distances in `transform`, `score` and `inertia_` are weighted by `column_weights_`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.
    column_weights_ : ndarray of shape (n_clusters, n_features)
        The feature weights of each cluster.
    inertia_ : float
        The sum of squared distances from the rows to their centers.
    n_iter_ : int
        The number of iterations run.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.LAC(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters = "auto"
    _: KW_ONLY
    h: float = 0.2
    init: CenterInit = "k-means++"
    n_init: int = 10
    max_iter: int = 100
    tol: float = 1e-4
    random_state: Seed = None
    n_jobs: int | None = None

    def _build_center_predictor(self) -> NearestCenterPredictor:
        unweighted = super()._build_center_predictor()
        return NearestCenterPredictor(
            unweighted.labels, unweighted.centers, self.column_weights_[unweighted.labels]
        )

    def _compute_center_distances(self, X: Any) -> FloatArray:
        rows = self._validate_rows(X)
        clusters = zip(self.cluster_centers_, self.column_weights_, strict=True)
        return np.column_stack([np.sqrt(np.square(rows - center) @ weights) for center, weights in clusters])


def _get_column_weights(predictor: NearestCenterPredictor) -> FloatArray | None:
    return predictor.column_weights if predictor.column_weights.size else None


def _compute_inertia(distances: FloatArray, weights: FloatArray | None) -> float:
    return float(np.sum(np.square(distances) * (1 if weights is None else weights)))
