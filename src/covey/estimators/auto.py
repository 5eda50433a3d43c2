"""The estimator for `auto`."""

from dataclasses import KW_ONLY

from covey.estimators.base import Clusterer, NClusters, Seed, bind_method
from covey.methods import auto


@bind_method(auto.METHOD)
class AutoCluster(Clusterer):
    """Find clusters of any shape and their number, which may be 1.

    Attributes
    ----------
    notes_ : tuple
        Notes about the fit.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.AutoCluster().fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters = "auto"
    _: KW_ONLY
    min_cluster_size: int | None = None
    assign_noise: bool = False
    random_state: Seed = None
    n_jobs: int | None = None
