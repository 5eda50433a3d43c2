"""The estimator for `gmm`, and the base class that it shares with the Bayesian mixtures."""

import numbers
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

from covey.estimators.base import (
    IGNORED_PARAMETER,
    Auto,
    Estimator,
    NClusters,
    Seed,
    bind_method,
    resolve_seed,
    validate_row_count,
    validate_sample_weight,
)
from covey.exceptions import InputError
from covey.methods.core import FitResult, MixturePredictor
from covey.methods.mixtures.em import CovarianceType, count_parameters
from covey.methods.mixtures.initialization import InitMethod
from covey.methods.selection import classic_methods
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points
from covey.stats.moments import compute_group_moments

_DEFAULT_REG_COVAR = 1e-6
# Below this range the default reg_covar blurs the clusters. Above it, it is lost to rounding error.
_DEFAULT_REG_VARIANCE_RANGE = 1e-4, 1e8


class MixtureEstimator(Estimator):
    _accepts_sparse = False

    weights_: FloatArray
    means_: FloatArray
    covariances_: FloatArray

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the membership probabilities, of shape (n_samples, n_clusters)."""
        return np.asarray(self._assign_rows(X).memberships)

    def score_samples(self, X: Any) -> FloatArray:
        """Return the log density of the mixture at each row of `X`."""
        rows = self._validate_rows(X)
        with self._use_runtime_options():
            return self._get_predictor().compute_log_density(rows)

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean log-likelihood of the rows of `X`."""
        log_densities = self.score_samples(X)
        return float(
            np.average(log_densities, weights=validate_sample_weight(sample_weight, log_densities, X))
        )

    def sample(self, n_samples: int = 1) -> tuple[FloatArray, IntArray]:
        """Return `n_samples` points drawn from the mixture and their labels, sorted by label.

        With an integer `random_state`, every call returns the same points. With None, each call differs.
        """
        check_is_fitted(self)
        if not isinstance(n_samples, numbers.Integral) or n_samples < 1:
            raise InputError(f"n_samples must be a whole number of at least 1; got {n_samples!r}.")
        self._sample_call_count: int = getattr(self, "_sample_call_count", 0) + 1
        seed = self._sample_call_count if self.random_state is None else resolve_seed(self.random_state)
        points, labels = self._get_predictor().draw_samples(n_samples, seed)
        order = np.argsort(labels, kind="stable")
        return points[order], labels[order]

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        attributes = super()._get_fitted_attributes(fit)
        attributes["means"] = attributes.pop("cluster_centers")
        return attributes

    def _get_predictor(self) -> MixturePredictor:
        assert isinstance(self._fitted_predictor, MixturePredictor)
        return self._fitted_predictor

    def _clear_fit(self) -> None:
        super()._clear_fit()
        self._sample_call_count = 0


@bind_method(
    classic_methods.GMM,
    covariance_type="'full', 'tied', 'diag' or 'spherical'; 'auto' selects it along with `n_components`",
    verbose_interval=IGNORED_PARAMETER,
    n_components="a number, a range to select from by BIC, or 'auto'",
    reg_covar="added to every variance; 'auto' follows each column's scale, as does the default "
    "if a column's variance is below 1e-4 or above 1e8",
    warm_start="whether to continue from the previous fit",
)
class GaussianMixture(DensityMixin, MixtureEstimator):  # type: ignore[misc]
    """A Gaussian mixture fitted by EM, as a replacement for `sklearn.mixture.GaussianMixture`.

    Attributes
    ----------
    weights_, means_, covariances_ : ndarray
        The parameters of the mixture components.
    precisions_, precisions_cholesky_ : ndarray
        The inverse covariances and their Cholesky factors.
    converged_ : bool
        Whether the iteration converged.
    n_iter_ : int
        The number of iterations run.
    lower_bound_, lower_bounds_ : float, list of float
        The mean log-likelihood at the last iteration, and at each.
    n_components_, covariance_type_ : int, str
        The values used, whether given or selected.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.GaussianMixture(3).fit_predict(X).shape
    (300,)
    """

    n_components: NClusters = 1
    _: KW_ONLY
    covariance_type: CovarianceType | Auto = "full"
    tol: float = 1e-3
    reg_covar: float | Auto = _DEFAULT_REG_COVAR
    max_iter: int = 100
    n_init: int = 1
    init_params: InitMethod = "kmeans"
    weights_init: ArrayLike | None = None
    means_init: ArrayLike | None = None
    precisions_init: ArrayLike | None = None
    random_state: Seed = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10
    n_jobs: int | None = None

    score = MixtureEstimator.score  # the mixin's is a stub

    def bic(self, X: Any) -> float:
        """Return the Bayesian information criterion on `X`. Lower is better."""
        log_densities = self.score_samples(X)
        return float(self._count_parameters() * np.log(len(log_densities)) - 2 * log_densities.sum())

    def aic(self, X: Any) -> float:
        """Return the Akaike information criterion on `X`. Lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._count_parameters())

    def __sklearn_is_fitted__(self) -> bool:
        """Users may also construct a mixture by setting its attributes."""
        return all(hasattr(self, name) for name in ("weights_", "means_", "covariances_"))

    @property
    def _covariance_type(self) -> Any:
        return getattr(self, "covariance_type_", self.covariance_type)

    def _count_parameters(self) -> int:
        n_components, n_features = np.shape(self.means_)
        return count_parameters(n_components, n_features, self._covariance_type)

    def _get_method_params(self, rows: Points, weights: FloatArray | None) -> dict[str, Any]:
        n_components = replace(self._method.parameters["n_clusters"], name="n_components").validate_value(
            self.n_components
        )
        validate_row_count(rows, n_components, "n_components")
        params = {**super()._get_method_params(rows, weights), "n_clusters": n_components}
        if self.reg_covar == _DEFAULT_REG_COVAR and not _is_default_reg_suitable(rows, weights):
            params["reg_covar"] = None
        if self._is_warm_start:
            initial_values = {
                f"{name}_init": getattr(self, f"{name}_") for name in ("weights", "means", "precisions")
            }
            params |= {
                **initial_values,
                "n_clusters": len(self.means_),
                "covariance_type": self._covariance_type,
            }
        return params

    @property
    def _is_warm_start(self) -> bool:
        return self.warm_start and hasattr(self, "converged_")

    def _fit_method(self, rows: Points, weights: FloatArray | None, params: dict[str, Any]) -> FitResult:
        """With warm starts of one iteration each, test convergence against the previous fit."""
        fit = super()._fit_method(rows, weights, params)
        if (
            self._is_warm_start
            and self.max_iter == 1
            and abs(fit.facts["lower_bound"] - self.lower_bound_) < self.tol
        ):
            return replace(fit, facts={**fit.facts, "converged": True}, notes=())
        return fit

    def _get_fitted_attributes(self, fit: FitResult) -> dict[str, Any]:
        attributes = super()._get_fitted_attributes(fit)
        covariance_type = fit.params["covariance_type"]
        for name in ("bic", "aic", "n_parameters"):  # `bic` and `aic` use scikit-learn's count
            del attributes[name]
        if covariance_type == "tied":
            attributes |= {
                name: attributes[name][0] for name in ("covariances", "precisions", "precisions_cholesky")
            }
        attributes["lower_bounds"] = attributes.pop("log_likelihood_trace").tolist()
        return {**attributes, "n_components": len(attributes["means"]), "covariance_type": covariance_type}

    def _get_predictor(self) -> MixturePredictor:
        """Build the predictor from the attributes, which users may have set."""
        weights, means, covariances = (
            np.asarray(values, dtype=np.float64) for values in (self.weights_, self.means_, self.covariances_)
        )
        n_components, n_features = means.shape
        if self._covariance_type == "tied":
            covariances = np.broadcast_to(covariances, (n_components, n_features, n_features))
        elif self._covariance_type == "spherical":
            covariances = np.broadcast_to(covariances[:, None], (n_components, n_features))
        order = self._get_cluster_order(n_components)
        predictor = MixturePredictor(order, weights[order], means[order], covariances[order])
        fitted = getattr(self, "_fitted_predictor", predictor)
        return replace(predictor, min_log_density=fitted.min_log_density)


def _is_default_reg_suitable(rows: FloatArray, weights: FloatArray | None) -> bool:
    weights = np.ones(len(rows)) if weights is None else weights
    moments = compute_group_moments(rows, weights, np.where(weights > 0, 0, -1), 1, diagonal=True)
    variances = moments.scatters[0] / moments.counts[0]
    min_variance, max_variance = _DEFAULT_REG_VARIANCE_RANGE
    return bool(((variances == 0) | ((min_variance <= variances) & (variances <= max_variance))).all())
