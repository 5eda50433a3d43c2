"""A Bayesian mixture of K Gaussians, sampled by collapsed Gibbs (Liu, 1994).

The weights, means and covariances are integrated out, which leaves only the labels. A sweep samples each
point's label in proportion to the cluster's size times the point's posterior predictive density given the
cluster's other members. The sweep is implemented in `kernels`.
"""

from covey.methods.core import FitResult, Method
from covey.methods.mixtures.kernels import run_collapsed_sweep
from covey.methods.mixtures.mcmc import FiniteMixtureParams, fit_finite_mixture
from covey.stats.sample import Sample


def fit(sample: Sample, params: FiniteMixtureParams) -> FitResult:
    return fit_finite_mixture(sample, params, run_collapsed_sweep)


METHOD = Method(
    name="collapsed-gibbs",
    summary="A Bayesian Gaussian mixture, sampled one label at a time with the components integrated out.",
    params_class=FiniteMixtureParams,
    fit=fit,
    strengths="Mixes in fewer sweeps than block Gibbs, especially on small data.",
    limits="Assumes Gaussian clusters. A sweep runs on one thread.",
    citation="Liu (1994), The collapsed Gibbs sampler in Bayesian computations",
    has_memberships=True,
    curve_parameter="n_clusters",
)
