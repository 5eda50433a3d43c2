"""Empirical Bayes defaults for the normal-inverse-Wishart prior on the components."""

from typing import NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.mixtures.input_validation import (
    validate_array,
    validate_positive_definite,
)
from covey.methods.mixtures.prior import ComponentPrior, WhiteningTransform
from covey.runtime import FloatArray, IntArray
from covey.stats.moments import Moments, compute_group_moments
from covey.stats.quantization import estimate_variance_floor

_MIN_CENTER_VARIANCE = 100.0  # the prior variance of the means, relative to the within-cluster variance


class PriorOverrides(NamedTuple):
    """The hyperparameters that the user fixed. Those that are None are selected from the data."""

    mean: FloatArray | None
    mean_precision: float | None
    degrees_of_freedom: float | None
    scale_matrix: FloatArray | None


def select_prior(
    rows: FloatArray, labels: IntArray, is_uncorrelated: bool, overrides: PriorOverrides
) -> tuple[WhiteningTransform, ComponentPrior]:
    """Return the prior and its coordinates, with the degrees of freedom of highest marginal likelihood.

    By default, the expected covariance is the pooled covariance of `labels`, and the means' prior is diffuse.
    """
    n_rows = len(rows)
    moments = compute_group_moments(rows, np.ones(n_rows), labels, int(labels.max()) + 1)
    base_transform = _fit_whitening_transform(rows, moments, is_uncorrelated, overrides)
    rank = len(base_transform.basis)

    def build_candidate(nu: float) -> tuple[float, WhiteningTransform, ComponentPrior]:
        scale_factor = max(nu - rank - 1, 1.0)  # the scale matrix divided by the expected covariance
        transform = base_transform
        if overrides.scale_matrix is None:
            transform = base_transform.rescale_basis(np.sqrt(scale_factor))
        whitened = transform.transform_moments(moments)
        center_variance = scale_factor * np.square(whitened.means[whitened.counts > 0]).mean()
        kappa = overrides.mean_precision or 1 / max(center_variance, _MIN_CENTER_VARIANCE)
        prior = ComponentPrior(kappa, nu, n_rows, rank)
        log_evidence = prior.compute_log_evidence(whitened).sum() - n_rows * transform.log_volume
        return log_evidence, transform, prior

    candidates = map(build_candidate, _list_degrees_of_freedom(overrides.degrees_of_freedom, rank))
    _, transform, prior = max(candidates, key=lambda candidate: candidate[0])
    return transform, prior


def _fit_whitening_transform(
    rows: FloatArray, moments: Moments, is_uncorrelated: bool, overrides: PriorOverrides
) -> WhiteningTransform:
    n_rows, n_features = rows.shape
    origin = overrides.mean
    if origin is None:
        origin = rows[0] + (rows - rows[0]).mean(axis=0)
    validate_array("mean_prior", origin, (n_features,))
    if overrides.scale_matrix is not None:
        validate_array("covariance_prior", overrides.scale_matrix, (n_features, n_features))
        validate_positive_definite("covariance_prior", overrides.scale_matrix)
        return WhiteningTransform.from_scale_matrix(origin, overrides.scale_matrix)
    # Shrink the pooled covariance towards its diagonal if there are few rows per feature.
    pooled = moments.scatters.sum(axis=0) / n_rows
    correlation_weight = 0.0 if is_uncorrelated else 1 / (1 + (n_features / n_rows) ** 2)
    pooled = correlation_weight * pooled + (1 - correlation_weight) * np.diag(pooled.diagonal())
    return WhiteningTransform.from_within_covariance(origin, rows, pooled, estimate_variance_floor(rows))


def _list_degrees_of_freedom(requested: float | None, n_features: int) -> list[float]:
    """Return the candidates. In high dimensions, larger values let similar clusters share a covariance."""
    if requested is None:
        return [(n_features + 1) * (1 + 4.0**power) for power in range(5) if 4**power <= n_features]
    if requested <= n_features - 1:
        raise InputError(
            t"{Option('degrees_of_freedom_prior')} must be above {n_features - 1} for {n_features} "
            t"dimensions; got {requested:g}."
        )
    return [requested]
