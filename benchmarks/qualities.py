"""Quality metrics for a contender's labels. None uses covey's code."""

from typing import Any

import numpy as np

from benchmarks.job import Data, Quality


def _compute_adjusted_rand(data: Data, labels: Any) -> float:
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(data.truth, labels))


def _compute_inertia(data: Data, labels: Any) -> float:
    """The mean squared distance from a point to the mean of its cluster."""
    clusters = (data.points[labels == label] for label in np.unique(labels))
    return float(sum(len(members) * members.var(axis=0).sum() for members in clusters) / len(labels))


def _compute_likelihood_gain(data: Data, labels: Any) -> float:
    """The log-likelihood per row of one Gaussian per cluster, minus that of a single Gaussian."""
    return _compute_log_likelihood(data.points, labels) - _compute_log_likelihood(
        data.points, np.zeros(len(labels))
    )


def _compute_log_likelihood(points: Any, labels: Any) -> float:
    from scipy.stats import multivariate_normal

    regularization = 1e-6 * np.diag(points.var(axis=0))
    log_densities = np.full(len(points), -np.inf)
    for label in np.unique(labels):
        members = points[labels == label]
        gaussian = multivariate_normal(members.mean(axis=0), np.cov(members.T, bias=True) + regularization)
        log_densities = np.logaddexp(
            log_densities, gaussian.logpdf(points) + np.log(len(members) / len(points))
        )
    return float(log_densities.mean())


ADJUSTED_RAND = Quality("adjusted Rand", _compute_adjusted_rand)
INERTIA = Quality("inertia", _compute_inertia, lower_is_better=True)
LIKELIHOOD_GAIN = Quality("likelihood gain", _compute_likelihood_gain)
