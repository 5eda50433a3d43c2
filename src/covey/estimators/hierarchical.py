"""The estimators for `agglomerative` and `divisive`."""

from dataclasses import KW_ONLY
from typing import Any, Literal

from covey.diagnostics import Option
from covey.estimators.base import IGNORED_PARAMETER, Auto, NClusters, bind_method
from covey.estimators.metric_base import MetricClusterer
from covey.estimators.sklearn_compat import fit_with_connectivity
from covey.estimators.sklearn_warnings import warn_if_distance_matrix
from covey.exceptions import InputError
from covey.methods.core import FitResult
from covey.methods.hierarchical import agglomerative, divisive
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points

_CONNECTIVITY_METRICS = ("euclidean", "manhattan", "precomputed")


class _TreeClusterer(MetricClusterer):
    children_: IntArray
    distances_: FloatArray
    linkage_matrix_: FloatArray

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        assert fit.hierarchy is not None
        tree = fit.hierarchy()
        matrix = tree.to_linkage_matrix()
        matrix[:, 2] = self._to_user_units(tree.heights)
        return super()._get_fitted_attributes(fit) | {
            "children": tree.children,
            "distances": matrix[:, 2].copy(),
            "linkage_matrix": matrix,
            "n_leaves": tree.n_leaves,
            "n_connected_components": fit.facts.get("n_connected_components", 1),
        }


@bind_method(
    agglomerative.METHOD,
    linkage="the distance between clusters; 'auto' is Ward if the metric allows it, and otherwise average",
    memory=IGNORED_PARAMETER,
    compute_full_tree=IGNORED_PARAMETER,
    compute_distances=IGNORED_PARAMETER,
    n_clusters="a number, a range to select from, or 'auto'; None if `distance_threshold` is given",
    metric="any metric of covey or SciPy, or 'precomputed'",
    connectivity="a graph of the rows, or a function that builds one; only adjacent clusters are merged",
)
class AgglomerativeClustering(_TreeClusterer):
    """Merge the nearest clusters into a tree and cut it, with scikit-learn's parameters.

    Attributes
    ----------
    children_, distances_ : ndarray
        The two children and the height of each merge.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The tree in SciPy's format.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.AgglomerativeClustering(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters | None = 2
    _: KW_ONLY
    metric: str = "euclidean"
    memory: Any = None
    connectivity: Any = None
    compute_full_tree: bool | Auto = "auto"
    linkage: Literal["ward", "average", "complete", "single"] | Auto = "ward"
    distance_threshold: float | None = None
    compute_distances: bool = False
    p: float | None = None
    n_jobs: int | None = None

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        if self.connectivity is not None and weights is not None:
            raise InputError("sample_weight is not supported with connectivity. Omit one of them.")
        if self.connectivity is not None and self._resolve_distance().metric not in _CONNECTIVITY_METRICS:
            raise InputError(
                t"connectivity does not support {Option('metric', self.metric)}. Pass a precomputed matrix."
            )
        if callable(self.metric):
            raise InputError(
                t"A callable metric is not supported. Compute the distance matrix, "
                t"and pass it with {Option('metric', 'precomputed')}."
            )
        if self.linkage == "ward" and self._uses_scipy_metric:
            raise InputError(
                t"Ward linkage does not support {Option('metric', self.metric)} in this estimator. "
                t"Use {Option('linkage', 'average')}."
            )
        if self.distance_threshold is not None and self.n_clusters not in (None, "auto"):
            raise InputError(
                t"n_clusters must be None if distance_threshold is set; got {self.n_clusters!r}."
            )
        if self.metric != "precomputed":
            warn_if_distance_matrix(rows)
        return super()._get_method_params(rows, weights)

    @property
    def _uses_scipy_metric(self) -> bool:
        needs_distance_matrix = self.connectivity is not None and self.metric in ("cosine", "chebyshev")
        return needs_distance_matrix or super()._uses_scipy_metric

    def _fit_untransformed(
        self, rows: Points, weights: FloatArray | None, params: dict[str, Any]
    ) -> FitResult:
        if self.connectivity is None:
            return super()._fit_untransformed(rows, weights, params)
        points = self._scipy_metric.fitted_points if self._scipy_metric else rows
        graph = self.connectivity(points) if callable(self.connectivity) else self.connectivity
        return fit_with_connectivity(graph, rows, self._distance, self._method.validate_params(params))


@bind_method(divisive.METHOD, metric="'euclidean', 'mahalanobis', 'cosine' or 'haversine'")
class DivisiveClustering(_TreeClusterer):
    """Recursively bisect the rows along a principal component, and cut the resulting tree.

    Attributes
    ----------
    children_, distances_ : ndarray
        The two children and the height of each merge.
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        The tree in SciPy's format.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.DivisiveClustering(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters | None = "auto"
    _: KW_ONLY
    distance_threshold: float | None = None
    metric: str = "euclidean"
    n_jobs: int | None = None
