"""Parameters, initialization, the sampling loop and result construction for the three MCMC methods."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import Curve, FitResult, MixturePredictor, declare_parameter, declare_seed_parameter
from covey.methods.core.outliers import fit_without_scattered_points
from covey.methods.mixtures.chain import ChainState
from covey.methods.mixtures.em import is_diagonal, make_mixture_frame
from covey.methods.mixtures.input_validation import (
    describe_component_shortfall,
    validate_model_size,
)
from covey.methods.mixtures.observations import draw_observations
from covey.methods.mixtures.parameter_selection import fit_pca_if_wide, select_mixture
from covey.methods.mixtures.posterior_summary import PosteriorDraw, summarize_draws
from covey.methods.mixtures.prior import PartitionPrior
from covey.methods.mixtures.prior_selection import PriorOverrides, select_prior
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, report_progress
from covey.stats.gaussian import MixtureParameters
from covey.stats.moments import Moments, merge_moments
from covey.stats.sample import Sample

type ChainInit = Literal["gmm", "random"]

MAX_COLUMNS = 2_000
_STAGE = "Sampling"
_MAX_STORED_DRAWS = 70
_MAX_STORED_LABELS = 1_500  # per draw
_POINT_UPDATE_BUDGET = 3_000_000  # sets the default number of sweeps; draws vary less on larger data


@dataclass(frozen=True)
class ChainParams:
    n_sweeps: int | None = declare_parameter(
        None, "the number of Gibbs sweeps, including burn-in; by default 60 to 300, by data size", minimum=1
    )
    burn_in: int | None = declare_parameter(
        None, "the number of initial sweeps to discard; by default a third of them", minimum=0
    )
    mean_prior: np.ndarray | None = declare_parameter(None, "the prior mean of the centers", is_points=True)
    mean_precision_prior: float | None = declare_parameter(
        None, "the precision of the prior on a center, in pseudo-observations", minimum=1e-12
    )
    degrees_of_freedom_prior: float | None = declare_parameter(
        None, "the degrees of freedom of the inverse-Wishart prior on a covariance", above=0, maximum=1e9
    )
    covariance_prior: np.ndarray | None = declare_parameter(
        None, "the scale matrix of the inverse-Wishart prior on a covariance"
    )
    init_params: ChainInit = declare_parameter(
        "gmm", "the initial labels: from an EM fit, or random to observe convergence"
    )
    random_state: int = declare_seed_parameter()


# A separate base class, so that these fields come first in `FiniteMixtureParams`.
@dataclass(frozen=True)
class _ComponentCountParams:
    n_clusters: int | range | None = declare_parameter(
        None, "the number of components, or a range to select it from by BIC", minimum=1, sweep=range(1, 11)
    )
    weight_concentration_prior: float = declare_parameter(
        4.0,
        "the Dirichlet concentration per weight; low values allow empty components",
        minimum=1e-6,
        maximum=1e9,
    )


@dataclass(frozen=True)
class FiniteMixtureParams(ChainParams, _ComponentCountParams):
    """The parameters of a mixture with a fixed number of components."""


@dataclass(frozen=True)
class ChainHistory:
    """The output of a chain. `n_occupied` and `draws` exclude the burn-in, and `draws` is thinned."""

    log_joint_trace: FloatArray
    n_occupied: list[int]
    draws: list[PosteriorDraw]


class MixtureSampler:
    """Runs a chain whose initial labels and default prior come from a pilot EM fit."""

    def __init__(
        self, sample: Sample, params: ChainParams, n_clusters: int | range | None, bic_only: bool = False
    ) -> None:
        """`bic_only` initializes from the components that BIC selects, without merging them by ICL."""
        n_points, n_features = sample.points.shape
        if n_features > MAX_COLUMNS:
            raise InputError(
                f"The MCMC methods support at most {MAX_COLUMNS:,} columns; got {n_features:,}. "
                "Reduce the number of columns, or use gmm."
            )
        self._sample = sample
        self._rng = np.random.default_rng(params.random_state)
        observations = draw_observations(sample.points, sample.weights, self._rng)
        self._observations_are_points = np.array_equal(observations, sample.points)
        if isinstance(n_clusters, int):
            validate_model_size(sample.points.shape, min(n_clusters, n_points), diagonal=False)
            n_clusters = range(n_clusters, n_clusters + 1)

        # A user-specified prior refers to the original columns, which rules out PCA.
        has_user_prior = params.mean_prior is not None or params.covariance_prior is not None
        projection = None if has_user_prior else fit_pca_if_wide(observations)
        rows = observations if projection is None else projection.project_points(observations)
        pilot = select_mixture(rows, n_clusters, None, self._rng, bic_only=bic_only)
        self.curve: Curve = pilot.curve
        self.n_components = len(pilot.gaussians.weights)
        self._initial_labels = pilot.predict_labels(rows)

        overrides = PriorOverrides(
            params.mean_prior,
            params.mean_precision_prior,
            params.degrees_of_freedom_prior,
            params.covariance_prior,
        )
        self._transform, self.prior = select_prior(
            rows, self._initial_labels, is_diagonal(pilot.covariance_type), overrides
        )
        self._points = self._transform.transform_points(rows)
        if projection is not None:
            self._transform = self._transform.compose_with_pca(projection, observations)
        if params.init_params == "random":
            self._initial_labels = self._rng.permutation(len(rows)) % self.n_components
        sweep_cost = len(rows) * (1 + rows.shape[1] ** 2 // 200) * (1 + self.n_components // 15)
        self._n_sweeps, self._burn_in = _resolve_chain_length(params, sweep_cost)

    def initialize_chain(self, partition_prior: PartitionPrior) -> ChainState:
        return ChainState(
            self._points, self._initial_labels, self.n_components, self.prior, partition_prior, self._rng
        )

    def run_chain(self, chain: ChainState, sweep: Callable[[ChainState], None]) -> ChainHistory:
        n_points = len(self._points)
        history = ChainHistory(np.empty(self._n_sweeps), [], [])
        thinning = math.ceil((self._n_sweeps - self._burn_in) / _MAX_STORED_DRAWS)
        label_stride = math.ceil(n_points / _MAX_STORED_LABELS)
        for sweep_index in range(self._n_sweeps):
            report_progress(_STAGE, sweep_index, self._n_sweeps)
            emit_frame(lambda: self._make_frame(chain))
            sweep(chain)
            history.log_joint_trace[sweep_index] = (
                chain.compute_log_joint() / n_points - self._transform.log_volume
            )
            if sweep_index >= self._burn_in:
                moments = chain.occupied_moments
                history.n_occupied.append(len(moments.counts))
                if (sweep_index - self._burn_in) % thinning == 0:
                    history.draws.append(PosteriorDraw(moments, chain.labels[::label_stride].copy()))
        return history

    def _make_frame(self, chain: ChainState) -> Frame:
        """Show the sampled labels if they refer to the input points, and else the most probable ones."""
        mixture = self._transform.restore_gaussians(chain.compute_posterior_mean())
        frame = make_mixture_frame(_STAGE, self._sample.points, mixture)
        return replace(frame, labels=chain.labels.copy()) if self._observations_are_points else frame

    def build_fit_result(
        self, history: ChainHistory, mixture: MixtureParameters, component_labels: IntArray
    ) -> FitResult:
        """Label the points with the whitened summary `mixture`, grouped by `component_labels`."""
        points = self._sample.points
        weights, means, covariances = self._transform.restore_gaussians(mixture)
        validate_model_size(points.shape, len(means), diagonal=False)
        while True:  # drop the clusters to which no point is assigned
            predictor = MixturePredictor(component_labels, weights, means, covariances)
            labels, confidence, memberships = predictor.assign(points)
            is_nonempty = np.bincount(labels, minlength=predictor.n_clusters) > 0
            if is_nonempty.all():
                break
            is_kept = is_nonempty[predictor.labels]
            component_labels = (np.cumsum(is_nonempty) - 1)[predictor.labels[is_kept]]
            weights = weights[is_kept] / weights[is_kept].sum()
            means, covariances = means[is_kept], covariances[is_kept]
        components = Moments(weights, means, covariances * weights[:, None, None])
        clusters = merge_moments(components, component_labels, len(is_nonempty))
        return FitResult(
            labels,
            confidence,
            predictor,
            params={
                "n_sweeps": self._n_sweeps,
                "burn_in": self._burn_in,
                "degrees_of_freedom_prior": self.prior.nu,
                "mean_precision_prior": self.prior.kappa,
            },
            centers=clusters.means,
            memberships=memberships,
            per_cluster={
                "weights": clusters.counts,
                "covariances": clusters.scatters / clusters.counts[:, None, None],
            },
            facts={"log_likelihood_trace": history.log_joint_trace, "n_observations": len(self._points)},
        )


def fit_finite_mixture(
    sample: Sample, params: FiniteMixtureParams, sweep: Callable[[ChainState], None]
) -> FitResult:
    """Sample a finite mixture, with `sweep` as the transition kernel."""
    if params.n_clusters is None:
        return fit_without_scattered_points(
            sample, lambda inliers: _sample_finite_mixture(inliers, params, sweep)
        )
    return _sample_finite_mixture(sample, params, sweep)


def _sample_finite_mixture(
    sample: Sample, params: FiniteMixtureParams, sweep: Callable[[ChainState], None]
) -> FitResult:
    sampler = MixtureSampler(sample, params, params.n_clusters)
    pseudocount = params.weight_concentration_prior
    chain = sampler.initialize_chain(PartitionPrior(sampler.n_components * pseudocount, pseudocount))
    history = sampler.run_chain(chain, sweep)
    mixture = summarize_draws(history.draws, sampler.prior, prune=False)
    result = sampler.build_fit_result(history, mixture, np.arange(len(mixture.weights)))
    if isinstance(params.n_clusters, int):
        n_requested, curve = params.n_clusters, None
    else:
        n_requested, curve = sampler.n_components, sampler.curve
    return replace(
        result,
        params={**result.params, "n_clusters": sampler.n_components},
        curve=curve,
        notes=describe_component_shortfall(n_requested, result.n_clusters, len(sample.points)),
    )


def _resolve_chain_length(params: ChainParams, sweep_cost: int) -> tuple[int, int]:
    """Return `n_sweeps` and `burn_in`, with defaults filled in."""
    default_n_sweeps = max(min(300, _POINT_UPDATE_BUDGET // sweep_cost), 60, 3 * (params.burn_in or 0))
    n_sweeps = params.n_sweeps or default_n_sweeps
    burn_in = n_sweeps // 3 if params.burn_in is None else params.burn_in
    if burn_in >= n_sweeps:
        raise InputError(
            t"{Option('burn_in', burn_in)} discards all {n_sweeps} sweeps. Increase {Option('n_sweeps')}."
        )
    return n_sweeps, burn_in
