"""Selection of the density estimator and its scale, and of the modes of data too small for it."""

import math
from dataclasses import replace

import numpy as np

from covey.methods.core.small_clusters import find_small_clusters
from covey.methods.density_peaks.parameters import Params
from covey.runtime import IntArray
from covey.spatial.distances import PairwiseDistances
from covey.stats.effective_weights import resample_systematic
from covey.stats.intrinsic_dimension import compute_isolating_radius
from covey.stats.quantization import estimate_quantization_radius
from covey.stats.sample import Sample

_CUTOFF_PAIR_FRACTION = 0.02
_MAX_NEIGHBORS_WITHIN_CUTOFF = 400
_N_PROBES = 1000


def select_n_neighbors(n_points: int) -> int:
    return max(1, min(int(np.clip(math.sqrt(n_points) / 2, 10, 30)), n_points // 4))


def select_cutoff(sample: Sample) -> float:
    """Return the 2% quantile of pairwise distances, or less if points would have too many neighbors."""
    n_points = len(sample.weights)
    if sample.has_isolated_point_masses or n_points == 1:
        return compute_isolating_radius(sample)
    rows = resample_systematic(sample.weights, min(n_points, _N_PROBES))
    probes = sample.points[np.ix_(rows, rows)] if sample.distance.is_precomputed else sample.points[rows]
    pair_distances = PairwiseDistances(probes, sample.distance)(slice(None))
    pair_distances = pair_distances[pair_distances > 0]
    if not pair_distances.size:
        return compute_isolating_radius(sample)
    rank = int(min(_CUTOFF_PAIR_FRACTION, _MAX_NEIGHBORS_WITHIN_CUTOFF / n_points) * len(pair_distances))
    return max(float(np.partition(pair_distances, rank)[rank]), estimate_quantization_radius(sample))


def select_small_sample_modes(sample: Sample, density_order: IntArray) -> IntArray | None:
    """Return each point's center if there are too few points to measure persistence, else None.

    `density_order` has the point indices by decreasing density.
    """
    n_points = len(sample.weights)
    if sample.has_isolated_point_masses or n_points == 1:
        return np.arange(n_points)
    if small_clusters := find_small_clusters(sample):
        _, densest_ranks = np.unique(small_clusters.labels[density_order], return_index=True)
        return density_order[densest_ranks][small_clusters.labels]
    return None


def select_parameters(sample: Sample, params: Params) -> Params:
    """Fill in `density`, `n_neighbors` and `cutoff`. The cutoff stays None for the kNN density."""
    n_points = len(sample.weights)
    density = params.density or ("gaussian" if params.cutoff else "neighbours")
    n_neighbors = min(params.n_neighbors or select_n_neighbors(n_points), n_points - 1)
    cutoff = None
    if density != "neighbours":
        cutoff = params.cutoff or select_cutoff(sample)
    return replace(params, density=density, n_neighbors=n_neighbors, cutoff=cutoff)
