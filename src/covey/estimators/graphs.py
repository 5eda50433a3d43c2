"""The estimators that take a graph or similarities as well as points."""

from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances, pairwise_kernels
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.validation import check_is_fitted, validate_data

from covey.estimators.base import IGNORED_PARAMETER, Auto, Clusterer, Seed, bind_method
from covey.estimators.metric_base import MetricClusterer
from covey.estimators.sklearn_warnings import emit_warning, warn_if_asymmetric, warn_if_equally_similar
from covey.exceptions import InputError
from covey.io.graphs import convert_networkx_graph
from covey.methods import affinity_propagation
from covey.methods.core import FitResult, TransductivePredictor
from covey.methods.selection import classic_methods
from covey.methods.spectral import algorithm
from covey.runtime import FloatArray
from covey.spatial.graph import build_knn_graph
from covey.spatial.sparse import Points

_RESOLUTION_DESCRIPTION = "higher values give more and smaller communities; 'auto' selects it for points"


class _GraphClusterer(Clusterer):
    """Accepts points, a NetworkX graph, or an adjacency matrix if `affinity` is "precomputed"."""

    affinity: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise |= self._is_precomputed
        return tags

    @property
    def _is_precomputed(self) -> bool:
        return str(self.affinity).startswith("precomputed")

    def _validate_rows(self, X: Any, reset: bool = False) -> Points:
        if not reset:
            check_is_fitted(self)
            if isinstance(self._fitted_predictor, TransductivePredictor):
                raise InputError(TransductivePredictor.ERROR_MESSAGE)
        is_graph = hasattr(type(X), "adjacency")
        if reset:
            self._has_matrix = is_graph or self._is_precomputed
        if not (reset and self._has_matrix):
            return super()._validate_rows(X, reset)
        return validate_data(
            self,
            convert_networkx_graph(X).adjacency_matrix if is_graph else X,
            accept_sparse="csr",
            dtype=np.float64,
        )

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        params = super()._get_method_params(rows, weights)
        return params | {"affinity": "precomputed"} if getattr(self, "_has_matrix", False) else params


@bind_method(
    affinity_propagation.METHOD,
    copy=IGNORED_PARAMETER,
    preference="one number, or one for each row; None is the median similarity, and 'auto' selects it",
    affinity="'euclidean', or 'precomputed' for a similarity matrix, which may be asymmetric or sparse",
    n_clusters="ignore `preference`, and search for one that gives this number of clusters",
)
class AffinityPropagation(_GraphClusterer):
    """Affinity propagation: select exemplar rows by message passing.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.
    cluster_centers_indices_ : ndarray of shape (n_clusters,)
        The row index of each cluster's exemplar.
    n_iter_ : int
        The number of iterations run.
    converged_ : bool
        Whether the iteration converged.
    affinity_matrix_ : ndarray or sparse matrix
        The pairwise similarities, computed on access.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.AffinityPropagation(n_clusters=3).fit_predict(X).shape
    (300,)
    """

    _: KW_ONLY
    damping: float = 0.5
    max_iter: int = 200
    convergence_iter: int = 15
    copy: bool = True
    preference: float | ArrayLike | Auto | None = None
    affinity: Literal["euclidean", "precomputed"] = "euclidean"
    verbose: bool = False
    random_state: Seed = None
    n_clusters: int | None = None
    n_neighbors: int | None = None
    n_jobs: int | None = None

    @property
    def affinity_matrix_(self) -> Any:
        rows = self._fitted_rows_
        return rows if self._has_matrix else -pairwise_distances(rows, squared=True)

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        params = super()._get_method_params(rows, weights)
        if self.n_clusters is not None:
            return params | {"preference": None}
        return params | {"preference": "median"} if self.preference is None else params

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        self._fitted_rows_ = rows
        if np.ndim(params["preference"]) == 0:
            warn_if_equally_similar(rows, self._has_matrix)
        return super()._fit_method(rows, weights, params)

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        return super()._get_fitted_attributes(fit) | {"cluster_centers_indices": fit.exemplars}


@bind_method(
    algorithm.METHOD,
    n_clusters="the number of clusters; 'auto' selects it by the eigengap",
    gamma="the rbf affinity is exp(-gamma * distance**2); 'auto' selects gamma from the data",
    eigen_solver=IGNORED_PARAMETER,
    eigen_tol=IGNORED_PARAMETER,
    affinity="'rbf' or 'nearest_neighbors', which support `predict`; or 'precomputed', "
    "'precomputed_nearest_neighbors' or another scikit-learn kernel",
    assign_labels="'kmeans' or 'cluster_qr'; 'discretize' is treated as 'cluster_qr'",
    degree="the degree of the polynomial kernel",
    coef0="the constant term of the polynomial and sigmoid kernels",
    kernel_params="additional arguments of the kernel",
)
class SpectralClustering(_GraphClusterer):
    """Spectral clustering: partition a graph by the lowest eigenvectors of its Laplacian.

    Attributes
    ----------
    n_connected_components_ : int
        The number of connected components of the graph.
    affinity_matrix_ : ndarray or sparse matrix
        The pairwise similarities, computed on access.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.SpectralClustering(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: int | Auto = 8
    _: KW_ONLY
    eigen_solver: str | None = None
    n_components: int | None = None
    random_state: Seed = None
    n_init: int = 10
    gamma: float | Auto = 1.0
    affinity: Any = "rbf"
    n_neighbors: int = 10
    eigen_tol: float | Auto = "auto"
    assign_labels: Literal["kmeans", "discretize", "cluster_qr"] = "kmeans"
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    n_jobs: int | None = None
    verbose: bool = False
    laplacian: Literal["random-walk", "symmetric", "plain"] = "random-walk"

    @property
    def affinity_matrix_(self) -> Any:
        return self._compute_affinity_matrix(self._fitted_rows_, self.params_["gamma"])

    def _compute_affinity_matrix(self, rows: Points, gamma: Any) -> Any:
        if self.affinity == "precomputed_nearest_neighbors":
            return kneighbors_graph(rows, self.n_neighbors, metric="precomputed", include_self=True)
        if self._has_matrix:
            return rows
        if self.affinity == "nearest_neighbors":
            return build_knn_graph(rows, self.n_neighbors).to_csr()
        kernel_defaults = {
            "gamma": gamma if self.affinity == "rbf" else self.gamma,
            "degree": self.degree,
            "coef0": self.coef0,
        }
        options = ({} if callable(self.affinity) else kernel_defaults) | (self.kernel_params or {})
        return pairwise_kernels(rows, metric=self.affinity, filter_params=True, **options)

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        params = super()._get_method_params(rows, weights)
        if params["affinity"] not in ("rbf", "nearest_neighbors"):
            params["affinity"] = "precomputed"
        if params["affinity"] != "rbf":
            params["gamma"] = None
        return params | {"assign_labels": "cluster_qr"} if self.assign_labels == "discretize" else params

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        self._fitted_rows_ = rows
        if self.affinity == "precomputed":
            warn_if_asymmetric(rows)
        elif not self._has_matrix and rows.shape[0] == rows.shape[1]:
            emit_warning(
                'X is square, but its rows are clustered as points. For a graph, pass affinity="precomputed".'
            )
        is_matrix = params["affinity"] == "precomputed"
        fit = super()._fit_method(
            self._compute_affinity_matrix(rows, None) if is_matrix else rows, weights, params
        )
        # A Gaussian kernel connects all rows, although the method drops its negligible entries.
        if (
            params["affinity"] != "rbf"
            and (component_count := fit.facts.get("n_connected_components", 1)) > 1
        ):
            emit_warning(f"Graph is not fully connected: it has {component_count:,} components.")
        return fit


@bind_method(classic_methods.LOUVAIN, resolution=_RESOLUTION_DESCRIPTION)
class Louvain(_GraphClusterer, MetricClusterer):
    """Louvain: find connected communities of high modularity in a graph or the rows' kNN graph.

    Attributes
    ----------
    modularity_ : float
        The modularity of the partition.
    levels_ : ndarray of shape (n_samples, n_levels)
        The labels at each level of the hierarchy.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.Louvain(n_clusters=3).fit_predict(X).shape
    (300,)
    """

    resolution: float | Auto = 1.0
    _: KW_ONLY
    n_clusters: int | Auto = "auto"
    affinity: Literal["nearest_neighbors", "precomputed"] = "nearest_neighbors"
    n_neighbors: int = 15
    metric: str = "euclidean"
    p: float | None = None
    n_init: int | Auto = "auto"
    random_state: Seed = None
    n_jobs: int | None = None


@bind_method(classic_methods.LEIDEN, resolution=_RESOLUTION_DESCRIPTION)
class Leiden(Louvain):
    """Leiden: Louvain with a refinement phase, which finds communities of higher modularity.

    Attributes
    ----------
    modularity_ : float
        The modularity of the partition.
    levels_ : ndarray of shape (n_samples, n_levels)
        The labels at each level of the hierarchy.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.Leiden(n_clusters=3).fit_predict(X).shape
    (300,)
    """

    _: KW_ONLY
    max_iter: int = 10
