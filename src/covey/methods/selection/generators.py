"""Generators of candidate partitions: graph communities, k-means on smoothed features, and mixtures."""

from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from covey.methods.centroids.initialization import initialize_centers
from covey.methods.centroids.lloyd import run_lloyd
from covey.methods.communities.optimizers import run_louvain
from covey.methods.mixtures.em import CovarianceType, fit_mixture
from covey.methods.selection.graph_cuts import merge_weakest_boundaries, split_weakest_parts
from covey.methods.selection.settings import SETTINGS
from covey.methods.selection.space import NeighborSpace, SelectionSubsample
from covey.runtime import FloatArray, IntArray, report_progress
from covey.spatial.labels import compute_compacted_indices
from covey.stats.gaussian import compute_posterior

_KMEANS_STARTS = 3
_KMEANS_ITERATIONS = 20
_REFINEMENT_ITERATIONS = 3
_EM_ITERATIONS = 25
_MAX_MIXTURE_COMPONENTS = 20
_MAX_FULL_AXES = 10
_MAX_TIED_AXES = 20
_MAX_WHITENED_AXES = 12
_POINTS_PER_FULL_AXIS = 8  # in each cluster
_VARIANCE_FLOOR = 0.003  # relative to the mean variance of the axes


class Generator(StrEnum):
    DENSITY = auto()  # the density model's own level
    DENSITY_LEVEL = auto()
    COMMUNITIES = auto()
    KMEANS = auto()
    FULL_MIXTURE = auto()
    TIED_MIXTURE = auto()


class Candidate(NamedTuple):
    generator: Generator
    labels: IntArray  # consecutive from 0, for each point of the space

    @classmethod
    def from_labels(cls, generator: Generator, labels: IntArray) -> Candidate:
        return cls(generator, compute_compacted_indices(np.bincount(labels) > 0)[labels].astype(np.int64))

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1


def generate_candidates(subsample: SelectionSubsample, rng: np.random.Generator) -> list[Candidate]:
    """Return partitions with at least two clusters, at many levels."""
    max_clusters = max(len(subsample.source_indices) // SETTINGS.min_mean_cluster_size, 2)
    candidates: list[Candidate] = []
    for resolution in SETTINGS.diffuse_resolutions if subsample.is_diffuse else SETTINGS.resolutions:
        report_progress("Generating candidates", len(candidates))
        candidates.append(
            _make_community_candidate(subsample, run_louvain(subsample.space.graph, resolution, rng).labels)
        )
    for n_clusters in SETTINGS.cluster_counts:
        report_progress("Generating candidates", len(candidates))
        if n_clusters <= max_clusters:
            candidates += _iter_centroid_candidates(subsample, n_clusters, rng)
    return [candidate for candidate in candidates if 1 < candidate.n_clusters <= max_clusters]


def generate_candidates_of_count(
    subsample: SelectionSubsample, n_clusters: int, known: Sequence[Candidate], rng: np.random.Generator
) -> list[Candidate]:
    """Return partitions of exactly `n_clusters` clusters: new fits, and `known` ones merged or split."""
    space = subsample.space
    candidates = list(_iter_centroid_candidates(subsample, n_clusters, rng))
    for candidate in known:
        labels = candidate.labels
        if candidate.n_clusters > n_clusters:
            labels = merge_weakest_boundaries(space, labels, n_clusters)
        elif candidate.n_clusters < n_clusters:
            labels = split_weakest_parts(space, labels, n_clusters, rng)
        candidates.append(Candidate.from_labels(candidate.generator, labels))
    return [candidate for candidate in candidates if candidate.n_clusters == n_clusters]


def _make_community_candidate(subsample: SelectionSubsample, labels: IntArray) -> Candidate:
    """In diffuse data single edges are noisy, so k-means on the directions refines the boundaries."""
    if subsample.is_diffuse:
        directions = subsample.space.directions
        centers = compute_cluster_means(directions, labels)
        labels = run_lloyd(directions, np.ones(len(labels)), centers, _REFINEMENT_ITERATIONS).labels
    return Candidate.from_labels(Generator.COMMUNITIES, labels)


def _iter_centroid_candidates(
    subsample: SelectionSubsample, n_clusters: int, rng: np.random.Generator
) -> Iterator[Candidate]:
    """Yield a k-means partition and, where they can be estimated, Gaussian mixtures."""
    space = subsample.space
    directional = Candidate.from_labels(Generator.KMEANS, _run_kmeans(space.directions, n_clusters, rng))
    yield directional
    if subsample.is_diffuse or n_clusters > _MAX_MIXTURE_COMPONENTS:
        return
    n_full_axes = int(np.clip(len(space.points) / n_clusters / _POINTS_PER_FULL_AXIS, 2, _MAX_FULL_AXES))
    yield Candidate.from_labels(
        Generator.FULL_MIXTURE, _run_em(space, n_full_axes, directional.labels, "full")
    )
    # Whitening finds clusters that differ only on minor axes, such as shapes beside a common size factor.
    variances = space.variances[:_MAX_WHITENED_AXES] + 0.01 * space.variances.mean()
    whitened_labels = _run_kmeans(space.points[:, :_MAX_WHITENED_AXES] / np.sqrt(variances), n_clusters, rng)
    yield Candidate.from_labels(
        Generator.TIED_MIXTURE, _run_em(space, _MAX_TIED_AXES, whitened_labels, "tied")
    )


def compute_cluster_means(points: FloatArray, labels: IntArray) -> FloatArray:
    """The mean of each cluster, or zeros for an empty one."""
    from scipy.sparse import csc_array

    membership = csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    return np.asarray(membership @ points / np.maximum(np.bincount(labels), 1)[:, None])


def _run_kmeans(points: FloatArray, n_clusters: int, rng: np.random.Generator) -> IntArray:
    """Fit on a prefix of `points`, and label all of them."""
    fitted = points[: max(SETTINGS.measured_size, 100 * n_clusters)]
    weights = np.ones(len(fitted))
    solutions = (
        run_lloyd(fitted, weights, initialize_centers(fitted, weights, n_clusters, rng), _KMEANS_ITERATIONS)
        for _ in range(_KMEANS_STARTS)
    )
    best = min(solutions, key=lambda solution: solution.inertia)
    if len(fitted) == len(points):
        return best.labels
    return run_lloyd(points, np.ones(len(points)), best.centers, _REFINEMENT_ITERATIONS).labels


def _run_em(space: NeighborSpace, n_axes: int, labels: IntArray, covariance_type: CovarianceType) -> IntArray:
    """Fit a mixture to the leading axes of a prefix of the points, starting from `labels`."""
    points = np.ascontiguousarray(space.points[:, :n_axes])
    fitted = points[: SETTINGS.measured_size]
    start = np.unique(labels[: len(fitted)], return_inverse=True)[1]
    variance_floor = _VARIANCE_FLOOR * float(space.variances[:_MAX_FULL_AXES].mean())
    mixture = fit_mixture(
        fitted,
        np.ones(len(fitted)),
        start,
        covariance_type,
        variance_floor=variance_floor,
        max_iter=_EM_ITERATIONS,
    )
    if len(fitted) == len(points):
        return mixture.labels
    return np.asarray(compute_posterior(points, mixture.gaussians)[0].argmax(axis=1))
