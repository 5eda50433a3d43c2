"""A Dirichlet process mixture of Gaussians (Neal, 2000), which infers the number of clusters.

A point joins a cluster with prior weight equal to its size, or a new cluster with weight alpha, the
concentration. Collapsed Gibbs sweeps move single points and mix too slowly between numbers of clusters on
large data, so each sweep is followed by split-merge proposals and an update of alpha. Strongly overlapping
components count as one cluster. The posterior of the cluster count is its frequency among the draws.
"""

from dataclasses import dataclass, replace

import numpy as np

from covey.diagnostics import Diagnostic
from covey.methods.core import Curve, FitResult, Method, declare_parameter
from covey.methods.mixtures.chain import ChainState, run_warmup
from covey.methods.mixtures.component_merging import merge_overlapping_components
from covey.methods.mixtures.kernels import run_collapsed_sweep
from covey.methods.mixtures.mcmc import ChainParams, MixtureSampler
from covey.methods.mixtures.posterior_summary import summarize_draws
from covey.methods.mixtures.prior import PartitionPrior
from covey.methods.mixtures.split_merge import run_split_merge_moves
from covey.runtime import FloatArray
from covey.stats.gaussian import MixtureParameters
from covey.stats.sample import Sample

_SMALL_CLUSTER_FRACTION = 0.1  # of the mean cluster weight
_CONCENTRATION_PRIOR_RATE = 20.0  # with a prior mean of 1, the tails of every cluster would split off
_INITIAL_CONCENTRATION = 0.1


@dataclass(frozen=True)
class Params(ChainParams):
    weight_concentration_prior: float | None = declare_parameter(
        None,
        "the concentration alpha; higher values favor more clusters; sampled by default",
        minimum=1e-12,
        maximum=1e6,
        sweep=(0.01, 0.1, 1.0, 10.0),
    )


def fit(sample: Sample, params: Params) -> FitResult:
    sampler = MixtureSampler(sample, params, None, bic_only=True)
    # Constant, because a count that depends on the state would change the stationary distribution.
    n_proposals = 2 + sampler.n_components // 2
    alphas: list[float] = []

    def run_sweep(chain: ChainState) -> None:
        run_collapsed_sweep(chain)
        run_split_merge_moves(chain, n_proposals)
        if params.weight_concentration_prior is None:
            resample_concentration(chain)
        alphas.append(chain.partition_prior.alpha)

    alpha = params.weight_concentration_prior or _INITIAL_CONCENTRATION
    chain = sampler.initialize_chain(PartitionPrior(alpha, 0.0))
    if params.init_params == "gmm":  # a warm-up would hide the convergence from a random initialization
        run_warmup(chain, run_sweep)
    history = sampler.run_chain(chain, run_sweep)
    mixture = summarize_draws(history.draws, sampler.prior, prune=True)
    result = sampler.build_fit_result(history, mixture, merge_overlapping_components(mixture))

    cluster_counts = [
        _count_clusters(sampler.prior.compute_posterior_mean(draw.moments), result.per_cluster["weights"])
        for draw in history.draws
    ]
    posterior = np.bincount(cluster_counts) / len(cluster_counts)
    facts = {
        **result.facts,
        "n_clusters_posterior": posterior,
        "n_components_posterior": np.bincount(history.n_occupied) / len(history.n_occupied),
        "concentration_trace": np.array(alphas[-len(history.log_joint_trace) :]),
    }
    note = Diagnostic(
        "n_clusters_posterior",
        t"The most probable number of clusters is {posterior.argmax()}, "
        t"with posterior probability {posterior.max():.2f}.",
    )
    curve = _build_posterior_curve(cluster_counts, result.n_clusters)
    return replace(result, curve=curve, facts=facts, notes=(note,))


def resample_concentration(chain: ChainState) -> None:
    """Update alpha by the auxiliary variable method of Escobar and West (1995), with an exponential prior."""
    rng = chain.rng
    n_points = len(chain.points)
    n_occupied = np.count_nonzero(chain.moments.counts)
    rate = _CONCENTRATION_PRIOR_RATE - np.log(rng.beta(chain.partition_prior.alpha + 1, n_points))
    shape = n_occupied + (rng.random() < n_occupied / (n_occupied + n_points * rate))
    chain.partition_prior = PartitionPrior(float(rng.gamma(shape) / rate), 0.0)


def _count_clusters(mixture: MixtureParameters, reported_weights: FloatArray) -> int:
    """Count one draw's clusters. Small ones are often transient, so count no more than the result has."""
    weights = np.bincount(merge_overlapping_components(mixture), mixture.weights)
    small_threshold = _SMALL_CLUSTER_FRACTION / len(reported_weights)
    n_large = (weights >= small_threshold).sum()
    n_significant = (weights >= min(small_threshold, reported_weights.min() / 2)).sum()
    n_reported_small = (reported_weights < small_threshold).sum()
    return max(1, int(min(n_significant, n_large + n_reported_small)))


def _build_posterior_curve(cluster_counts: list[int], n_clusters: int) -> Curve:
    values = np.arange(max(1, min(*cluster_counts, n_clusters) - 1), max(*cluster_counts, n_clusters) + 2)
    probabilities = (values[:, None] == cluster_counts).mean(axis=1)
    return Curve("n_clusters", "posterior probability", values.astype(np.float64), probabilities, n_clusters)


METHOD = Method(
    name="dirichlet-process",
    summary="A Bayesian Gaussian mixture that infers the number of clusters and its uncertainty.",
    params_class=Params,
    fit=fit,
    strengths="Reports the posterior of the number of clusters. Clusters may overlap or be very small.",
    limits="Assumes Gaussian clusters: with enough points, any other shape is split into several.",
    citation="Neal (2000), Markov chain sampling methods for Dirichlet process mixture models; "
    "Dahl (2005), Sequentially-allocated merge-split sampler",
    has_memberships=True,
    curve_parameter="n_clusters",
)
