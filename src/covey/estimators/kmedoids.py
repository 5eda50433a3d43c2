"""The estimator for `kmedoids`."""

from dataclasses import KW_ONLY
from typing import Any

from covey.estimators.base import NClusters, Seed, bind_method
from covey.estimators.metric_base import MetricClusterer
from covey.methods import kmedoids
from covey.methods.core import FitResult


@bind_method(kmedoids.METHOD)
class KMedoids(MetricClusterer):
    """k-medoids by FasterPAM: find the rows that minimize the sum of distances, under any metric.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The row index of each medoid.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The medoids. Absent if the distances are precomputed, or computed by SciPy or a callable.
    inertia_ : float
        The weighted sum of the distances to the nearest medoid.
    n_iter_ : int
        The number of passes over the candidates.

    Examples
    --------
    >>> import covey
    >>> covey.KMedoids(2, metric="manhattan").fit([[1], [2], [4], [50]]).medoid_indices_.tolist()
    [1, 3]
    """

    n_clusters: NClusters = "auto"
    _: KW_ONLY
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    p: float | None = None
    n_init: int = 3
    max_iter: int = 100
    sample_size: int = 2000
    random_state: Seed = None
    n_jobs: int | None = None

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        attributes = {"medoid_indices": fit.exemplars, "inertia": fit.facts["inertia"] / self._unit_scale}
        return super()._get_fitted_attributes(fit) | attributes
