"""Summarize the draws of a chain as one mixture.

Labels are not comparable between draws (label switching). The medoid draw under variation of information is
the reference: each draw's components are matched to it, and the matched moments are averaged.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.mixtures.prior import ComponentPrior
from covey.runtime import IntArray
from covey.stats.gaussian import MixtureParameters
from covey.stats.moments import Moments, merge_moments

# A cluster with fewer points often splits off a tail by chance, so it needs more support among the draws.
_SMALL_CLUSTER_SIZE = 6
_MIN_SMALL_CLUSTER_SUPPORT = 0.95
_MIN_SUPPORT = 0.5


class PosteriorDraw(NamedTuple):
    moments: Moments
    labels: IntArray  # of a subsample that is the same in every draw


def summarize_draws(draws: list[PosteriorDraw], prior: ComponentPrior, prune: bool) -> MixtureParameters:
    """Return the posterior mean mixture. `prune` drops reference components that few draws contain."""
    reference = draws[_find_medoid_draw(np.array([draw.labels for draw in draws]))].moments
    mixtures = [prior.compute_posterior_mean(draw.moments) for draw in draws]
    if prune:
        matches = _match_components(mixtures, prior.compute_posterior_mean(reference))
        matched = np.concatenate([np.unique(match) for match in matches])
        support = np.bincount(matched, minlength=len(reference.counts)) / len(draws)
        is_small = reference.counts < _SMALL_CLUSTER_SIZE
        min_support = np.where(is_small, _MIN_SMALL_CLUSTER_SUPPORT, _MIN_SUPPORT)
        reference = reference.select_groups(np.flatnonzero(support >= np.minimum(min_support, support.max())))

    n_components = len(reference.counts)
    reference_mixture = prior.compute_posterior_mean(reference)
    aligned_moments = [
        merge_moments(draw.moments, match, n_components)
        for draw, match in zip(draws, _match_components(mixtures, reference_mixture), strict=True)
        if len(np.unique(match)) == n_components  # a draw that merges two components would bias both
    ]
    if not aligned_moments:  # two reference components are indistinguishable
        return reference_mixture
    counts, means, scatters = (np.concatenate(arrays) for arrays in zip(*aligned_moments, strict=True))
    stacked = Moments(counts / len(aligned_moments), means, scatters / len(aligned_moments))
    return prior.compute_posterior_mean(
        merge_moments(stacked, np.arange(len(counts)) % n_components, n_components)
    )


def _find_medoid_draw(labels: IntArray) -> int:
    """Return the row of `labels` with the least total variation of information to the other rows."""
    n_draws, n_points = labels.shape
    n_labels = int(labels.max()) + 1
    sizes = np.arange(n_points + 1)
    entropy_terms = -sizes * np.log(np.maximum(sizes, 1))  # by contingency count, up to a constant
    flat_indices = labels * n_labels + np.arange(n_draws)[:, None] * n_labels * n_labels
    joint_entropies = np.array(
        [entropy_terms[np.bincount((flat_indices + row).ravel())].sum() for row in labels]
    )
    entropies = np.array([entropy_terms[np.bincount(row)].sum() for row in labels])
    return int((2 * joint_entropies - n_draws * entropies).argmin())


def _match_components(mixtures: list[MixtureParameters], reference: MixtureParameters) -> list[IntArray]:
    """Match each component of each mixture to the reference component of least cross-entropy."""
    precisions, log_dets = np.linalg.inv(reference.covariances), np.linalg.slogdet(reference.covariances)[1]
    matches = []
    for _, means, covariances in mixtures:
        offsets = means - reference.means[:, None]
        distances = ((offsets @ precisions) * offsets).sum(axis=2)
        trace_terms = precisions.reshape(len(precisions), -1) @ covariances.reshape(len(means), -1).T
        matches.append((distances + trace_terms + log_dets[:, None]).argmin(axis=0))
    return matches
