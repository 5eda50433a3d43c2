"""The estimator for `isosplit`."""

from dataclasses import KW_ONLY

from covey.estimators.base import Auto, Clusterer, Seed, bind_method
from covey.methods import isosplit


@bind_method(isosplit.METHOD)
class IsoSplit(Clusterer):
    """ISO-SPLIT: separate clusters only where the density dips between them.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.IsoSplit().fit_predict(X).shape
    (300,)
    """

    _: KW_ONLY
    dip_threshold: float = 2.0
    min_cluster_size: int = 10
    n_parcels: int | Auto = "auto"
    random_state: Seed = None
    n_jobs: int | None = None
