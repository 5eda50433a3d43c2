"""The priors of a Bayesian mixture: normal-inverse-Wishart (NIW) on components, and one on partitions.

The samplers use whitened coordinates, in which the prior has mean 0 and the identity as its scale matrix.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from covey.embeddings import PCAProjection
from covey.runtime import FloatArray
from covey.stats.gaussian import MixtureParameters, compute_precision_cholesky
from covey.stats.moments import Moments


class NIWPosterior(NamedTuple):
    """For each component: covariance ~ IW(nu, scale), and mean ~ N(mean, covariance / kappa)."""

    kappa: FloatArray
    nu: FloatArray
    means: FloatArray
    scales: FloatArray


class ComponentPrior:
    """An NIW prior with mean precision `kappa` and `nu` degrees of freedom.

    `log_normalizers[c]` is the term of the log predictive density that depends only on the member count c.
    """

    def __init__(self, kappa: float, nu: float, n_points: int, n_features: int) -> None:

        self.kappa, self.nu = float(kappa), float(nu)
        log_gamma = np.fromiter(
            map(math.lgamma, ((nu - (n_features - 1) + np.arange(n_points + n_features + 1)) / 2).tolist()),
            float,
        )
        self.log_normalizers = (
            log_gamma[n_features:]
            - log_gamma[:-n_features]
            - n_features / 2 * np.log(np.pi * (1 + 1 / (kappa + np.arange(n_points + 1))))
        )
        self._cumulative_log_normalizers = np.cumsum(self.log_normalizers) - self.log_normalizers

    def compute_posterior(self, moments: Moments) -> NIWPosterior:
        counts, means, scatters = moments
        kappa = self.kappa + counts
        shrinkage = (self.kappa * counts / kappa)[:, None, None]
        scales = scatters + shrinkage * means[:, :, None] * means[:, None, :]
        diagonals = np.einsum("kii->ki", scales)
        diagonals += 1 + 1e-12 * diagonals  # the relative term keeps very large scatters positive definite
        return NIWPosterior(kappa, self.nu + counts, means * (counts / kappa)[:, None], scales)

    def compute_log_marginals(self, counts: FloatArray, log_dets: FloatArray) -> FloatArray:
        """Return each component's log marginal likelihood, given its posterior scale's log determinant."""
        marginals: FloatArray = (
            self._cumulative_log_normalizers[counts.astype(np.int64)] - (self.nu + counts) / 2 * log_dets
        )
        return marginals

    def compute_log_evidence(self, moments: Moments) -> FloatArray:
        return self.compute_log_marginals(
            moments.counts, np.linalg.slogdet(self.compute_posterior(moments).scales)[1]
        )

    def compute_posterior_mean(self, moments: Moments) -> MixtureParameters:
        """The posterior means of the components' parameters."""
        _, nu, means, scales = self.compute_posterior(moments)
        covariances = scales / np.maximum(nu - means.shape[1] - 1, 1)[:, None, None]
        return MixtureParameters(moments.counts / moments.counts.sum(), means, covariances)


class PartitionPrior(NamedTuple):
    """A point joins a cluster with weight size + `pseudocount`, or a new one with the remainder of `alpha`.

    A `pseudocount` of 0 gives the Dirichlet process, and alpha / K a finite mixture of K components.
    """

    alpha: float
    pseudocount: float

    def compute_new_cluster_weight(self, n_occupied: int) -> float:
        return max(self.alpha - self.pseudocount * n_occupied, 0.0)

    def compute_log_probability(self, sizes: FloatArray) -> float:
        """Return the log prior probability of one partition with these positive cluster sizes."""
        new_cluster_terms = sum(
            math.log(self.compute_new_cluster_weight(n_occupied)) for n_occupied in range(len(sizes))
        )
        member_terms = sum(
            math.lgamma(size + self.pseudocount) - math.lgamma(1 + self.pseudocount)
            for size in sizes.tolist()
        )
        return (
            new_cluster_terms + member_terms + math.lgamma(self.alpha) - math.lgamma(self.alpha + sizes.sum())
        )


@dataclass(frozen=True)
class WhiteningTransform:
    """Maps rows to the samplers' coordinates z: row = origin + z @ basis + noise common to all components."""

    origin: FloatArray
    basis: FloatArray
    inverse: FloatArray
    residual_covariance: FloatArray  # of the noise, in the directions that z omits
    log_volume: float  # of a unit cube of z, in the rows' own units

    @classmethod
    def from_scale_matrix(cls, origin: FloatArray, scale: FloatArray) -> WhiteningTransform:
        basis = np.asarray(np.linalg.cholesky(scale).T, np.float64)
        return cls(
            origin, basis, compute_precision_cholesky(scale).T, 0 * scale, np.log(basis.diagonal()).sum()
        )

    @classmethod
    def from_within_covariance(
        cls, origin: FloatArray, rows: FloatArray, within: FloatArray, variance_floor: FloatArray
    ) -> WhiteningTransform:
        """Whiten `within`, the pooled within-cluster covariance.

        Directions of zero variance are dropped, because they would favor every merge.
        """
        scales = np.sqrt(within.diagonal() + variance_floor)
        variances, axes = np.linalg.eigh(within / np.outer(scales, scales))
        deviations = np.sqrt(np.abs(variances) + (variance_floor / scales**2) @ axes**2)
        is_degenerate = np.ptp((axes.T / scales) @ (rows - origin).T, axis=1) < 1e-4
        is_degenerate[0] &= not is_degenerate.all()
        basis, inverse = (axes * deviations).T * scales, axes / deviations / scales[:, None]
        log_volume = (np.log(deviations) + np.log(scales) @ axes**2)[~is_degenerate].sum()
        return cls(
            origin,
            basis[~is_degenerate],
            inverse[:, ~is_degenerate],
            basis[is_degenerate].T @ basis[is_degenerate],
            log_volume,
        )

    def rescale_basis(self, factor: float) -> WhiteningTransform:
        log_volume = self.log_volume + len(self.basis) * math.log(factor)
        return replace(self, basis=self.basis * factor, inverse=self.inverse / factor, log_volume=log_volume)

    def compose_with_pca(self, projection: PCAProjection, rows: FloatArray) -> WhiteningTransform:
        """Extend a transform of principal component scores to a transform of the original `rows`."""
        mean, axes, variances = projection
        residual_variance = max((rows - mean).var(axis=0).sum() - variances.sum(), 1e-6 * variances.sum())
        noise = axes.T @ self.residual_covariance @ axes + residual_variance / (len(mean) - len(axes)) * (
            (1 + 1e-9) * np.eye(len(mean)) - axes.T @ axes
        )
        origin = mean + self.origin @ axes
        return WhiteningTransform(origin, self.basis @ axes, axes.T @ self.inverse, noise, self.log_volume)

    def transform_points(self, rows: FloatArray) -> FloatArray:
        return (rows - self.origin) @ self.inverse

    def transform_moments(self, moments: Moments) -> Moments:
        return Moments(
            moments.counts,
            self.transform_points(moments.means),
            self.inverse.T @ moments.scatters @ self.inverse,
        )

    def restore_gaussians(self, gaussians: MixtureParameters) -> MixtureParameters:
        covariances = self.basis.T @ gaussians.covariances @ self.basis + self.residual_covariance
        np.einsum("kii->ki", covariances)[:] *= 1 + 1e-11
        return MixtureParameters(gaussians.weights, self.origin + gaussians.means @ self.basis, covariances)
