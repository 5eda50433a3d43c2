"""The estimators for the Bayesian mixtures."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from covey.estimators.base import Auto, Clusterer, NClusters, Seed, bind_method
from covey.estimators.mixtures import MixtureEstimator
from covey.methods.mixtures import block_gibbs, collapsed_gibbs, dirichlet_process
from covey.methods.mixtures.mcmc import ChainInit


@dataclass(eq=False, repr=False, kw_only=True)
class _GibbsMixture(MixtureEstimator, Clusterer):
    n_sweeps: int | Auto = "auto"
    burn_in: int | Auto = "auto"
    mean_prior: ArrayLike | None = None
    mean_precision_prior: float | None = None
    degrees_of_freedom_prior: float | None = None
    covariance_prior: ArrayLike | None = None
    init_params: ChainInit = "gmm"
    random_state: Seed = None
    n_jobs: int | None = None


@bind_method(block_gibbs.METHOD)
class BlockGibbs(_GibbsMixture):
    """A Bayesian Gaussian mixture, fitted by alternately sampling components and labels.

    Attributes
    ----------
    weights_, means_, covariances_ : ndarray
        The parameters of the mixture components.
    log_likelihood_trace_ : ndarray
        The log-likelihood at each sweep.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.BlockGibbs(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters = "auto"
    _: KW_ONLY
    weight_concentration_prior: float = 4.0


@bind_method(collapsed_gibbs.METHOD)
class CollapsedGibbs(_GibbsMixture):
    """A Bayesian Gaussian mixture, sampled one label at a time with the components integrated out.

    Attributes
    ----------
    weights_, means_, covariances_ : ndarray
        The parameters of the mixture components.
    log_likelihood_trace_ : ndarray
        The log-likelihood at each sweep.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.CollapsedGibbs(3).fit_predict(X).shape
    (300,)
    """

    n_clusters: NClusters = "auto"
    _: KW_ONLY
    weight_concentration_prior: float = 4.0


@bind_method(dirichlet_process.METHOD)
class DirichletProcessMixture(_GibbsMixture):
    """A Bayesian Gaussian mixture that infers a posterior over the number of clusters.

    Attributes
    ----------
    weights_, means_, covariances_ : ndarray
        The parameters of the mixture components.
    log_likelihood_trace_ : ndarray
        The log-likelihood at each sweep.
    n_clusters_posterior_ : ndarray
        Entry k is the posterior probability of k clusters.

    Examples
    --------
    >>> import covey
    >>> X = covey.datasets.gaussian_mixture(3, 300, 2).points
    >>> covey.DirichletProcessMixture().fit_predict(X).shape
    (300,)
    """

    _: KW_ONLY
    weight_concentration_prior: float | Auto = "auto"
