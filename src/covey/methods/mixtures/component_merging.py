"""Group the overlapping components of a mixture into clusters.

Given enough points, a Dirichlet process adds components for heavy tails and random fluctuations, and their
points cannot be attributed to one component. Components are merged greedily while that lowers the expected
variation of information (Meila, 2007) between the assigned labels and the generating components.
"""

import numpy as np

from covey.runtime import FloatArray, IntArray
from covey.stats.gaussian import MixtureParameters, compute_posterior

_SAMPLES_PER_COMPONENT = 100


def merge_overlapping_components(mixture: MixtureParameters) -> IntArray:
    """Return each component's cluster label, numbered from 0."""
    confusion = _estimate_confusion_matrix(mixture)
    confusion = confusion[confusion.any(axis=1)]
    while len(confusion) > 1:
        overlaps = np.sqrt(confusion) @ np.sqrt(confusion).T
        np.fill_diagonal(overlaps, -1.0)
        partners = overlaps.argmax(axis=1)
        loss_changes = (
            _compute_row_losses(confusion + confusion[partners])
            - _compute_row_losses(confusion)
            - _compute_row_losses(confusion[partners])
        )
        row = loss_changes.argmin()
        if loss_changes[row] >= 0:
            break
        confusion[partners[row]] += confusion[row]
        confusion = np.delete(confusion, row, axis=0)
    return np.unique(confusion.argmax(axis=0), return_inverse=True)[1]


def _estimate_confusion_matrix(mixture: MixtureParameters) -> FloatArray:
    """Estimate the joint probability of the assigned (rows) and generating (columns) components."""
    n_components = len(mixture.weights)
    samples = mixture.sample_points(
        np.arange(n_components).repeat(_SAMPLES_PER_COMPONENT), np.random.default_rng(0)
    )
    joint = compute_posterior(samples, mixture._replace(weights=np.ones(n_components)))[0] * (
        mixture.weights / _SAMPLES_PER_COMPONENT
    )
    flat_indices = joint.argmax(axis=1)[:, None] * n_components + np.arange(n_components)
    return (
        np.bincount(flat_indices.ravel(), joint.ravel(), n_components * n_components)
        .astype(np.float64)
        .reshape(n_components, n_components)
    )


def _compute_row_losses(confusion: FloatArray) -> FloatArray:
    """Return each row's term of the variation of information, up to terms that merging does not change."""
    sizes = confusion.sum(axis=1)
    losses: FloatArray = sizes * np.log(sizes) - 2 * (confusion * np.log(confusion + 1e-300)).sum(axis=1)
    return losses
