"""Sample a random Gaussian mixture.

Weights come from a Dirichlet prior. Each covariance has log-normal standard deviations along randomly
rotated axes. Centers are spread through a cube, which is then scaled until the closest two clusters have
the requested separation. Separation is measured in the clusters' standard deviations along the line
between them, so it gives the same overlap in any dimension. Points are sampled last.
"""

from dataclasses import dataclass

import numpy as np

from covey.datasets.common import (
    MAX_VALUES,
    check_dataset_size,
    create_dataset_rng,
    sample_group_labels,
    validate_integer,
    validate_positive,
)
from covey.datasets.labeled_points import LabeledPoints
from covey.exceptions import InputError
from covey.runtime import FloatArray

_SIZE_SPREAD, _SHAPE_SPREAD = 0.2, 0.35  # of log standard deviations, between clusters and within one
_CENTER_CANDIDATE_COUNT = 6
_MAX_DIMENSIONS = 5000


@dataclass(frozen=True)
class MixtureData(LabeledPoints):
    centers: FloatArray
    covariances: FloatArray  # (n_clusters, n_dimensions, n_dimensions)
    weights: FloatArray  # the probabilities that the sizes were drawn with


def gaussian_mixture(
    n_clusters: int,
    n_points: int,
    n_dimensions: int,
    uncorrelated: bool = False,
    random_state: int = 0,
    *,
    separation: float = 6.0,
) -> MixtureData:
    """Sample a Gaussian mixture and points from it, in random order. No cluster is empty.

    Parameters
    ----------
    n_clusters, n_points, n_dimensions : int
        The number of components, rows and columns.
    uncorrelated : bool, default=False
        Whether every covariance is diagonal.
    random_state : int, default=0
        The random seed.
    separation : float, default=6.0
        The distance between the closest two centers, in standard deviations. A linear boundary between
        them misclassifies 16 % of their points at 2, 2.3 % at 4 and 0.13 % at 6.

    Returns
    -------
    MixtureData
        The `points` and `labels`, and the mixture's `centers`, `covariances` and `weights`.

    Examples
    --------
    >>> gaussian_mixture(3, 500, 2).points.shape
    (500, 2)
    """
    n_clusters, n_points = validate_integer("n_clusters", n_clusters), validate_integer("n_points", n_points)
    n_dimensions = validate_integer("n_dimensions", n_dimensions, maximum=_MAX_DIMENSIONS)
    separation = validate_positive("separation", separation)
    rng = create_dataset_rng(random_state)
    check_dataset_size(n_clusters, n_points, n_dimensions)
    if n_clusters * n_dimensions**2 > MAX_VALUES:
        raise InputError(
            f"{n_clusters:,} covariances in {n_dimensions:,} dimensions exceed the limit of "
            f"{MAX_VALUES:,} values. Request fewer clusters or dimensions."
        )

    factors = np.stack(
        [_sample_covariance_factor(rng, n_dimensions, uncorrelated) for _ in range(n_clusters)]
    )
    centers = _sample_centers(rng, n_clusters, n_dimensions)
    centers *= separation / _compute_min_separation(centers, factors)
    weights, labels = sample_group_labels(rng, n_clusters, n_points)
    points = rng.standard_normal((n_points, n_dimensions))
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    for rows, center, factor in zip(members, centers, factors, strict=True):
        points[rows] = center + points[rows] @ factor.T
    return MixtureData(points, labels, centers, factors @ factors.mT, weights)


def _sample_covariance_factor(rng: np.random.Generator, n_dimensions: int, uncorrelated: bool) -> FloatArray:
    """Return a matrix F for a cluster with covariance `F @ F.T`."""
    deviations = rng.lognormal(rng.normal(0, _SIZE_SPREAD), _SHAPE_SPREAD, n_dimensions)
    if uncorrelated:
        return np.diag(deviations)
    factor: FloatArray = np.linalg.qr(rng.standard_normal((n_dimensions, n_dimensions))).Q * deviations
    return factor


def _sample_centers(rng: np.random.Generator, n_clusters: int, n_dimensions: int) -> FloatArray:
    """Use best-candidate sampling. With uniform sampling, one close pair would set the whole scale."""
    centers = np.zeros((n_clusters, n_dimensions))
    for index in range(n_clusters):
        candidates = rng.uniform(-1, 1, (_CENTER_CANDIDATE_COUNT, n_dimensions))
        squared_distances = np.square(candidates[:, None] - centers[:index]).sum(axis=2)
        centers[index] = candidates[squared_distances.min(axis=1, initial=np.inf).argmax()]
    centers -= centers.mean(axis=0)
    return centers


def _compute_min_separation(centers: FloatArray, factors: FloatArray) -> float:
    """Minimize over pairs: center distance over the mean standard deviation along the joining line."""
    min_separation = np.inf
    for index in range(1, len(centers)):
        offsets = centers[:index] - centers[index]
        spread = np.linalg.norm(offsets @ factors[index], axis=1)  # standard deviation times offset length
        other_spreads = np.linalg.norm(np.einsum("ki,kij->kj", offsets, factors[:index]), axis=1)
        min_separation = min(
            min_separation, (2 * np.square(offsets).sum(axis=1) / (spread + other_spreads)).min()
        )
    return float(min_separation)
