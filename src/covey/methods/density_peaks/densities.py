"""The kNN, Gaussian and cutoff density estimators, each with z-scores for significance tests."""

import math
from typing import NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.runtime import BoolArray, FloatArray, IntArray, map_blocks
from covey.runtime.memory import check_memory
from covey.spatial.kdtree import Int32Array, KDTree
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.knn_table import build_knn_table
from covey.spatial.radius_queries import NeighborhoodSums
from covey.stats.intrinsic_dimension import estimate_dimension_from_radii
from covey.stats.sample import Sample

_STAGE = "Measuring density"
_N_PROBES = 1000


class NeighborLists(NamedTuple):
    """Each point's k nearest neighbors, stored compactly because the result retains them for cuts."""

    neighbors: Int32Array  # (n_points, k), nearest first
    has_ties: BoolArray  # whether two of the neighbors are equidistant
    mean_distances: FloatArray  # mean metric distance to the neighbors
    dimension: float
    tree: KDTree | None  # None for precomputed distances


class DensityEstimate(NamedTuple):
    values: FloatArray
    z_scores: FloatArray  # the density in units of its standard error, up to an additive constant


def build_neighbor_lists(sample: Sample, k: int) -> NeighborLists:
    """The sample must have at least k + 1 points."""
    n_points = len(sample.weights)
    distance = sample.distance
    tree = None
    check_memory(
        20 * n_points * k,
        f"Storing {k} neighbors of {n_points:,} rows",
        t"Decrease {Option('n_neighbors')} or use {Option('method', 'dbscan')}.",
    )
    indices: IntArray | Int32Array
    if distance.is_precomputed:
        order = np.arange(n_points)
        indices, rdists = find_exact_neighbors(sample.points, None, k + 1, distance)
    else:
        tree, _, indices, rdists = build_knn_table(sample.points, distance, k + 1)
        order = tree.order
    neighbors = np.empty((n_points, k), dtype=np.int32)
    has_ties = np.empty(n_points, dtype=bool)
    mean_distances = np.empty(n_points)

    def fill_block(start: int, stop: int) -> None:
        neighbors[order[start:stop]] = order.take(indices[start:stop, 1 : k + 1])
        distances = distance.to_metric(distance.from_rdist(rdists[start:stop, 1 : k + 1]))
        has_ties[order[start:stop]] = (distances[:, 1:] == distances[:, :-1]).any(axis=1)
        mean_distances[order[start:stop]] = distances.sum(axis=1) / max(k, 1)

    map_blocks(fill_block, n_points, 8192)
    dimension = estimate_dimension_from_radii(
        distance.from_rdist(rdists[:: n_points // _N_PROBES + 1, 1 : k + 1])
    )
    return NeighborLists(
        neighbors, has_ties, np.maximum(mean_distances, 1e-200), min(dimension, sample.points.shape[1]), tree
    )


def estimate_knn_density(sample: Sample, neighbor_lists: NeighborLists) -> DensityEstimate:
    """Estimate rows per unit length: the inverse mean neighbor distance, scaled by the local weight."""
    weights = sample.weights
    mean_distances = neighbor_lists.mean_distances
    k = neighbor_lists.neighbors.shape[1]
    effective_k = float(k)
    if weights.min() < weights.max():
        weight_unit = sample.weight_unit
        effective_k *= min(1, weights.mean() / weight_unit)  # unequal weights increase the variance
        is_point_mass = weights >= k * weight_unit  # dense regardless of the distance to its neighbors
        mean_distances = np.where(
            is_point_mass, np.minimum(mean_distances, np.median(mean_distances)), mean_distances
        )
        neighbor_weights = map_blocks(
            lambda start, stop: weights[neighbor_lists.neighbors[start:stop]].sum(axis=1), len(weights), 8192
        )
        weights = (weights + np.concatenate(neighbor_weights)) / (k + 1)
    log_density = np.log(weights) - neighbor_lists.dimension * np.log(
        sample.distance.from_metric(mean_distances)
    )
    return DensityEstimate(
        weights ** (1 / neighbor_lists.dimension) / (mean_distances if k else 1),
        math.sqrt(effective_k) * log_density,
    )


def estimate_kernel_density(
    sample: Sample, tree: KDTree | None, cutoff: float, is_gaussian: bool
) -> DensityEstimate:
    """Compute the paper's Gaussian or cutoff density. A row counts its duplicates but not itself."""
    weights = sample.weights
    bandwidth = float(sample.distance.to_metric(cutoff))
    if tree is None:
        matrix = sample.points

        def sum_block(start: int, stop: int) -> FloatArray:
            rows = matrix[start:stop]
            kernel_values = (
                np.exp(-np.square(np.minimum(rows, 30 * bandwidth) / bandwidth))
                if is_gaussian
                else rows < bandwidth
            )
            return np.asarray(kernel_values @ weights)

        totals = np.concatenate(map_blocks(sum_block, len(weights), 64, stage=_STAGE, uses_blas=True))
    else:
        sums = NeighborhoodSums(tree, weights[:, None], sample.distance)
        totals = np.empty(len(weights))
        totals[tree.order] = (
            sums.sum_gaussian_weighted(tree.columns.T, bandwidth, _STAGE)
            if is_gaussian
            else sums.sum_within_radius(tree.columns.T, math.nextafter(cutoff, 0), _STAGE)
        )[:, 0]
    # A Gaussian kernel halves the variance of a count.
    counts = totals / sample.weight_unit * (2 if is_gaussian else 1)
    return DensityEstimate(np.maximum(totals - min(1, weights.min()), 0), 2 * np.sqrt(counts))
