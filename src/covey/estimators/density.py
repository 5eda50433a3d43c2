"""The estimators for DBSCAN, density peaks and mean shift."""

from dataclasses import KW_ONLY, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from covey.estimators.base import IGNORED_PARAMETER, Auto, Clusterer, bind_method
from covey.estimators.metric_base import MetricClusterer
from covey.estimators.sparse_distances import fit_sparse_dbscan
from covey.methods import dbscan, density_peaks, mean_shift
from covey.methods.core import FitResult
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points, take_rows
from covey.stats.sample import Sample


@bind_method(dbscan.METHOD, algorithm=IGNORED_PARAMETER, leaf_size=IGNORED_PARAMETER)
class DBSCAN(MetricClusterer):
    """DBSCAN: connect rows that have enough neighbors within a radius, and label the rest as noise.

    Attributes
    ----------
    core_sample_indices_, components_ : ndarray
        The indices of the core points, and their rows.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.DBSCAN(eps=1.0).fit_predict(X).shape
    (300,)
    """

    _accepts_sparse_distances = True

    eps: float | Auto = 0.5
    _: KW_ONLY
    min_samples: float | Auto = 5
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30
    p: float | None = None
    n_jobs: int | None = None

    def _fit_sparse_distances(self, sample: Sample, params: Any) -> FitResult:
        return fit_sparse_dbscan(sample, params.eps, params.min_samples)

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        fit = super()._fit_method(rows, weights, params)
        core_indices: IntArray = np.flatnonzero(fit.per_point["is_core"])
        return replace(
            fit, facts={"core_sample_indices": core_indices, "components": take_rows(rows, core_indices)}
        )


@bind_method(density_peaks.METHOD)
class DensityPeaks(MetricClusterer):
    """Density peaks: centers are dense rows far from any denser row, which the other rows follow.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.
    cluster_centers_indices_ : ndarray of shape (n_clusters,)
        The row index of each cluster's exemplar.
    density_, delta_ : ndarray of shape (n_samples,)
        Each row's density, and its distance to the nearest denser row.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.DensityPeaks(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: int | Auto = "auto"
    _: KW_ONLY
    density: Literal["neighbours", "gaussian", "cutoff"] | Auto = "auto"
    n_neighbors: int | Auto = "auto"
    cutoff: float | Auto = "auto"
    min_density: float | None = None
    min_delta: float | None = None
    halo: bool = False
    metric: str = "euclidean"
    metric_params: dict[str, Any] | None = None
    p: float | None = None
    n_jobs: int | None = None

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        attributes = {
            "cluster_centers_indices": fit.exemplars,
            "delta": fit.per_point["delta"] / self._unit_scale,
        }
        return super()._get_fitted_attributes(fit) | attributes


@bind_method(
    mean_shift.METHOD,
    bin_seeding="whether to use one seed per grid cell instead of every row; 'auto' does so for large inputs",
)
class MeanShift(Clusterer):
    """Mean shift: find the density modes, and assign each row to the nearest.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The center of each cluster.
    n_iter_ : int
        The number of iterations run.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.MeanShift().fit_predict(X).shape
    (300,)
    """

    _warns_unconverged = False

    _: KW_ONLY
    bandwidth: float | Auto | None = None
    seeds: ArrayLike | None = None
    bin_seeding: bool | Auto = False
    min_bin_freq: float = 1
    cluster_all: bool = True
    n_jobs: int | None = None
    max_iter: int = 300
    kernel: Literal["flat", "gaussian"] = "flat"
    min_support: float | Auto = "auto"

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        params = super()._get_method_params(rows, weights)
        if self.min_bin_freq == 1:
            params["min_bin_freq"] = None  # the default accepts any row, even one with a weight below 1
        return params
