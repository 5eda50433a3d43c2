"""A Bayesian mixture of K Gaussians, sampled by block Gibbs (Diebolt and Robert, 1994).

A sweep samples the mixture weights, means and covariances given the labels. The labels are conditionally
independent given those parameters, so the sweep then samples all of them in parallel.
"""

import numpy as np

from covey.methods.core import FitResult, Method
from covey.methods.mixtures.chain import ChainState
from covey.methods.mixtures.mcmc import FiniteMixtureParams, fit_finite_mixture
from covey.runtime import FloatArray, IntArray, kernel
from covey.stats.gaussian import MixtureDensity, compute_precision_cholesky
from covey.stats.moments import MomentSums, compute_moment_sums, reduce_moment_sums
from covey.stats.sample import Sample


def fit(sample: Sample, params: FiniteMixtureParams) -> FitResult:
    return fit_finite_mixture(sample, params, run_block_sweep)


def run_block_sweep(chain: ChainState) -> None:
    density = _sample_components(chain)
    uniforms = chain.rng.random(len(chain.points))

    def sample_block(start: int, stop: int) -> MomentSums:
        points = chain.points[start:stop]
        responsibilities = density.compute_responsibilities(points)[0]
        _sample_labels(responsibilities, uniforms[start:stop], chain.labels[start:stop])
        return compute_moment_sums(
            points, chain.unit_weights[start:stop], responsibilities, density.means, False
        )

    chain.moments = reduce_moment_sums(sample_block, len(uniforms), density.block_size, density.means, False)


def _sample_components(chain: ChainState) -> MixtureDensity:
    """Sample from the conjugate posterior, with the Bartlett decomposition of the Wishart distribution."""
    rng = chain.rng
    kappa, nu, means, scales = chain.component_prior.compute_posterior(chain.moments)
    n_components, n_features = means.shape
    weights = np.maximum(rng.gamma(chain.moments.counts + chain.partition_prior.pseudocount), 1e-300)
    bartlett = np.tril(rng.standard_normal((n_components, n_features, n_features)), -1)
    chi_squared = rng.chisquare(nu[:, None] - n_features + 1 + np.arange(n_features))
    np.einsum("kii->ki", bartlett)[:] = np.sqrt(np.maximum(chi_squared, 1e-30))
    precision_factors = bartlett @ compute_precision_cholesky(scales)
    offsets = np.linalg.solve(precision_factors, rng.standard_normal((n_components, n_features, 1)))[:, :, 0]
    return MixtureDensity.from_precision_factors(
        weights, means + offsets / np.sqrt(kappa)[:, None], precision_factors
    )


@kernel
def _sample_labels(responsibilities: FloatArray, uniforms: FloatArray, labels: IntArray) -> None:
    """Sample `labels` (n_points,), and one-hot encode them in `responsibilities` (n_components, n_points).

    `uniforms` (n_points,) is also overwritten.
    """
    for i in range(len(labels)):
        labels[i] = 0
    for k in range(len(responsibilities) - 1):
        row = responsibilities[k]
        for i in range(len(row)):
            uniforms[i] -= row[i]
            labels[i] += uniforms[i] >= 0
    for k in range(len(responsibilities)):
        row = responsibilities[k]
        for i in range(len(row)):
            row[i] = labels[i] == k


METHOD = Method(
    name="block-gibbs",
    summary="A Bayesian Gaussian mixture, sampled by alternating between the components and the labels.",
    params_class=FiniteMixtureParams,
    fit=fit,
    strengths="Averages over the posterior instead of using a point estimate. Sweeps run in parallel.",
    limits="Assumes Gaussian clusters. Mixes slowly if components overlap strongly.",
    citation="Diebolt and Robert (1994), "
    "Estimation of finite mixture distributions through Bayesian sampling",
    has_memberships=True,
    curve_parameter="n_clusters",
)
