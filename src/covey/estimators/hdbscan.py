"""The estimator for `hdbscan`."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from covey.estimators.base import IGNORED_PARAMETER, Auto, bind_method
from covey.estimators.metric_base import MetricClusterer
from covey.estimators.sparse_distances import fit_sparse_hdbscan
from covey.exceptions import InputError
from covey.methods import hdbscan
from covey.methods.core import FitResult
from covey.runtime import FloatArray, IntArray, make_unknown_name_error
from covey.spatial.distances import PairwiseDistances
from covey.spatial.sparse import Points
from covey.stats.sample import Sample

_CENTER_ATTRIBUTES = {
    None: (),
    "centroid": ("centroids",),
    "medoid": ("medoids",),
    "both": ("centroids", "medoids"),
}


@bind_method(
    hdbscan.METHOD,
    allow_single_cluster="whether the root may be a cluster; 'auto' allows it only if the tree never splits",
    algorithm=IGNORED_PARAMETER,
    leaf_size=IGNORED_PARAMETER,
    copy=IGNORED_PARAMETER,
    store_centers="whether to compute `centroids_`, `medoids_` or both",
)
class HDBSCAN(MetricClusterer):
    """HDBSCAN: find clusters of any shape and of varying density, with scikit-learn's parameters.

    Attributes
    ----------
    probabilities_, outlier_scores_, core_distances_ : ndarray of shape (n_samples,)
        Each row's membership strength, outlier score and core distance.
    condensed_tree_ : dict
        The condensed cluster hierarchy.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        Present if requested by `store_centers`.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.HDBSCAN(15).fit_predict(X).shape
    (300,)
    """

    _accepts_sparse_distances = True

    min_cluster_size: float | Auto = 5
    min_samples: float | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: float | None = None
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    alpha: float = 1.0
    algorithm: str = "auto"
    leaf_size: int = 40
    n_jobs: int | None = None
    cluster_selection_method: Literal["eom", "leaf"] = "eom"
    allow_single_cluster: bool | Auto = False
    store_centers: Literal["centroid", "medoid", "both"] | None = None
    copy: bool = True

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: float = 5) -> IntArray:
        """Return the DBSCAN labels at radius `cut_distance`, excluding border points. Cluster 0 is
        largest.
        """
        check_is_fitted(self)
        build_tree, usable_mask, weights = self._hierarchy
        tree = build_tree()
        heights = self._to_user_units(tree.heights)
        components = tree.label_leaves(tree.get_cluster_roots(1 + int((heights > cut_distance).sum())))
        is_core = usable_mask & (vars(self)["core_distances_"] <= cut_distance)
        sizes = np.bincount(components, weights * is_core)
        ranks = np.where(sizes >= min_cluster_size, np.argsort(np.argsort(-sizes, kind="stable")), -1)
        return np.where(is_core, ranks[components], -1)

    def _fit_sparse_distances(self, sample: Sample, params: Any) -> FitResult:
        return fit_sparse_hdbscan(sample, params)

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        if self.store_centers not in _CENTER_ATTRIBUTES:
            raise make_unknown_name_error(
                "store_centers", self.store_centers, filter(None, _CENTER_ATTRIBUTES)
            )
        if self.store_centers and self._resolve_distance().is_precomputed:
            raise InputError(
                "store_centers requires coordinates, so it cannot use a precomputed matrix or a SciPy metric."
            )
        if rows.shape[0] == 1:
            raise InputError("HDBSCAN requires at least 2 rows; got n_samples=1.")
        fit = super()._fit_method(rows, weights, params)
        points, usable_mask = self._transform_rows(rows)
        weights = np.ones(rows.shape[0]) if weights is None else weights.copy()
        assert fit.hierarchy is not None
        self._hierarchy = fit.hierarchy, usable_mask, weights
        centers = {
            name: np.empty((fit.n_clusters, rows.shape[1])) for name in _CENTER_ATTRIBUTES[self.store_centers]
        }
        for label in range(fit.n_clusters if centers else 0):
            is_member = (fit.labels == label) & (weights > 0)
            members = rows[is_member]
            strengths = (fit.confidence * weights)[is_member]
            if "centroids" in centers:
                centers["centroids"][label] = np.average(members, 0, strengths)
            if "medoids" in centers:
                centers["medoids"][label] = members[
                    self._find_medoid(points[is_member[usable_mask]], strengths)
                ]
        return replace(fit, facts={**fit.facts, **centers})

    def _find_medoid(self, points: FloatArray, strengths: FloatArray) -> int:
        distances = PairwiseDistances(points, self._distance)
        distance_sums = distances.map_row_blocks(
            lambda start, stop: (self._distance.to_metric(distances(slice(start, stop))) * strengths).sum(
                axis=1
            )
        )
        return int(np.concatenate(distance_sums).argmin())

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        attributes: dict[str, Any] = super()._get_fitted_attributes(fit) | {"probabilities": fit.confidence}
        if self._unit_scale != 1:
            attributes |= {
                name: attributes[name] / self._unit_scale for name in ("core_distances", "exit_heights")
            }
            tree = attributes["condensed_tree"]
            attributes["condensed_tree"] = tree | {
                name: tree[name] / self._unit_scale for name in ("birth", "death")
            }
            attributes["condensed_tree"]["stability"] = tree["stability"] * self._unit_scale
            attributes["stabilities"] *= self._unit_scale
        return attributes
