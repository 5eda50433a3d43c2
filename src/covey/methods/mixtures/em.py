"""Expectation-maximization (Dempster, Laird and Rubin, 1977) for a Gaussian mixture on weighted points.

The E-step computes each component's responsibility for each point, and accumulates the weighted moments in
the same pass. The M-step converts those moments to the maximum-likelihood parameters.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from covey.runtime import BoolArray, FloatArray, Frame, IntArray, emit_frame, report_progress
from covey.spatial.distances import as_kernel_array
from covey.stats.gaussian import MixtureDensity, MixtureParameters, compute_posterior
from covey.stats.moments import (
    Moments,
    MomentSums,
    compute_group_moments,
    compute_moment_sums,
    reduce_moment_sums,
)
from covey.stats.quantization import estimate_variance_floor

type CovarianceType = Literal["full", "tied", "diag", "spherical"]

_STAGE = "Fitting the mixture"


@dataclass(frozen=True)
class EMResult:
    """A fitted mixture. Covariances have shape (k, d) for "diag" and "spherical", and else (k, d, d)."""

    gaussians: MixtureParameters
    memberships: FloatArray  # (n_points, n_components)
    log_likelihood: float  # the weighted sum over the points
    n_parameters: int
    total_weight: float
    log_likelihood_trace: FloatArray  # the mean log-likelihood before each iteration
    converged: bool

    @property
    def labels(self) -> IntArray:
        labels: IntArray = self.memberships.argmax(axis=1)
        return labels

    @property
    def bic(self) -> float:
        """The Bayesian information criterion. Lower is better."""
        return float(self.n_parameters * np.log(self.total_weight) - 2 * self.log_likelihood)

    @property
    def aic(self) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood


def fit_mixture(
    points: FloatArray,
    weights: FloatArray,
    start: IntArray | MixtureParameters,
    covariance_type: CovarianceType = "full",
    *,
    variance_floor: FloatArray | float | None = None,
    tol: float = 1e-3,
    max_iter: int = 100,
) -> EMResult:
    """Run EM from `start`: a mixture, or labels 0..k-1, where -1 excludes a point from the initialization.

    variance_floor: added to every variance. Defaults to `estimate_variance_floor(points)`.
    tol: the convergence threshold on the change in mean log-likelihood.
    """
    points, weights = as_kernel_array(points), as_kernel_array(weights)
    variance_floor = estimate_variance_floor(points) if variance_floor is None else variance_floor
    if not isinstance(start, MixtureParameters):
        start = estimate_gaussians_from_labels(points, weights, start, covariance_type, variance_floor)

    def run_step(gaussians: MixtureParameters) -> tuple[Moments, float]:
        emit_frame(lambda: make_mixture_frame(_STAGE, points, gaussians))
        return run_e_step(points, weights, gaussians)

    total_weight = float(weights.sum())
    gaussians, trace, converged = run_em(
        run_step, start, total_weight, covariance_type, variance_floor, tol, max_iter
    )
    memberships, log_density = compute_posterior(points, gaussians)
    n_parameters = count_parameters(
        len(gaussians.means), int(find_varying_columns(points).sum()), covariance_type
    )
    log_likelihood = float(np.sum(weights * log_density))
    return EMResult(
        gaussians, memberships, log_likelihood, n_parameters, total_weight, np.array(trace), converged
    )


def estimate_gaussians_from_labels(
    points: FloatArray,
    weights: FloatArray,
    labels: IntArray,
    covariance_type: CovarianceType,
    variance_floor: FloatArray | float,
    n_components: int | None = None,
) -> MixtureParameters:
    moments = compute_group_moments(
        points, weights, labels, n_components or int(labels.max()) + 1, is_diagonal(covariance_type)
    )
    return run_m_step(moments, covariance_type, variance_floor)


def run_em(
    e_step: Callable[[MixtureParameters], tuple[Moments, float]],
    gaussians: MixtureParameters,
    total_weight: float,
    covariance_type: CovarianceType,
    variance_floor: FloatArray | float,
    tol: float,
    max_iter: int,
) -> tuple[MixtureParameters, list[float], bool]:
    """Return the final mixture, the mean log-likelihood before each iteration, and whether it converged.

    `e_step` returns the moments and total log-likelihood for a mixture, as `run_e_step` does.
    """
    m_step = partial(run_m_step, covariance_type=covariance_type, variance_floor=variance_floor)
    return iterate_em(e_step, m_step, gaussians, total_weight, tol, max_iter)


def iterate_em[Model, Statistics](
    e_step: Callable[[Model], tuple[Statistics, float]],
    m_step: Callable[[Statistics], Model],
    model: Model,
    total_weight: float,
    tol: float,
    max_iter: int,
) -> tuple[Model, list[float], bool]:
    """The loop of `run_em`, for any model that has sufficient statistics."""
    trace: list[float] = []
    converged = False
    while len(trace) < max_iter and not converged:
        report_progress(_STAGE, len(trace))
        statistics, log_likelihood = e_step(model)
        model = m_step(statistics)
        trace.append(log_likelihood / total_weight)
        converged = len(trace) > 1 and abs(trace[-1] - trace[-2]) < tol
    return model, trace, converged


def run_e_step(
    points: FloatArray, weights: FloatArray, gaussians: MixtureParameters
) -> tuple[Moments, float]:
    """Return the responsibility-weighted moments of each component, and the total log-likelihood."""
    density = MixtureDensity.from_parameters(gaussians)
    diagonal = gaussians.covariances.ndim == 2
    log_likelihoods: list[float] = []

    def process_block(start: int, stop: int) -> MomentSums:
        block, block_weights = points[start:stop], weights[start:stop]
        responsibilities, log_density = density.compute_responsibilities(block)
        log_likelihoods.append((block_weights * log_density).sum())
        return compute_moment_sums(block, block_weights, responsibilities, density.means, diagonal)

    moments = reduce_moment_sums(process_block, len(points), density.block_size, density.means, diagonal)
    return moments, math.fsum(log_likelihoods)  # exact, so independent of the blocks' completion order


def run_m_step(
    moments: Moments, covariance_type: CovarianceType, variance_floor: FloatArray | float
) -> MixtureParameters:
    """Return the maximum-likelihood mixture for `moments`."""
    counts, means, scatters = moments
    total = counts.sum()
    counts = np.maximum(counts, 1e-15 * total)
    if covariance_type == "tied":
        covariances = np.repeat(scatters.sum(axis=0, keepdims=True) / total, len(counts), axis=0)
    else:
        covariances = scatters / counts.reshape(-1, *[1] * (scatters.ndim - 1))
    variances = covariances if covariances.ndim == 2 else np.einsum("kii->ki", covariances)
    variances *= 1 + 1e-11 * means.shape[1]  # keeps the matrix nonsingular if columns are collinear
    variances += variance_floor
    if covariance_type == "spherical":
        variances[:] = variances.mean(axis=1, keepdims=True)
    return MixtureParameters(counts / total, means, covariances)


def find_varying_columns(points: FloatArray) -> BoolArray:
    is_varying: BoolArray = points[0] != points[-1]
    for column in np.flatnonzero(~is_varying):
        is_varying[column] = (points[:, column] != points[0, column]).any()
    return is_varying


def is_diagonal(covariance_type: CovarianceType) -> bool:
    return covariance_type in ("diag", "spherical")


def count_parameters(n_components: int, n_features: int, covariance_type: CovarianceType) -> int:
    n_triangle_entries = n_features * (n_features + 1) // 2
    covariance_parameter_counts = {
        "full": n_components * n_triangle_entries,
        "tied": n_triangle_entries,
        "diag": n_components * n_features,
        "spherical": n_components,
    }
    return int(covariance_parameter_counts[covariance_type] + n_components * n_features + n_components - 1)


def make_mixture_frame(stage: str, points: FloatArray, gaussians: MixtureParameters) -> Frame:
    extras = {"weights": gaussians.weights.copy(), "covariances": gaussians.covariances.copy()}
    return Frame(
        stage, compute_posterior(points, gaussians)[0].argmax(axis=1), gaussians.means.copy(), extras
    )
