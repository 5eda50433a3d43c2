"""The mutual reachability hierarchy, corrected for quantized data.

Quantization puts rows into point masses on a grid. Each has core distance 0 and is surrounded by a gap, so
each would become a cluster. A grid is detected from MST edges of repeated length. Point masses one step apart
are then treated as adjacent, and get the core distance of rows spread uniformly over the step. Without point
masses, a single coarse column such as a rating would slice the clusters, so it is jittered deterministically
within its step.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covey.methods.core import LinkageTree
from covey.runtime import FloatArray, IntArray
from covey.spatial.core_distances import compute_core_distances
from covey.spatial.knn import Neighbors, find_exact_neighbors
from covey.spatial.knn_table import KNNTable
from covey.spatial.mst import WeightedEdges, compute_mst
from covey.stats.intrinsic_dimension import estimate_intrinsic_dimension
from covey.stats.quantization import add_jitter, estimate_column_steps
from covey.stats.sample import Sample

_EXACT_TOLERANCE = 1e-9  # relative
_STEP_TOLERANCE = 3e-3  # relative; on the sphere or in float32, grid steps are only approximately equal
_MIN_REPEATS = 4
_MIN_BRANCH_WEIGHT = 5
_MAX_STEP_RATIO = 5.01  # of a grid's longest step to its shortest; a wider gap is a real one
_N_NEIGHBORS = 16
_N_PROBES = 1000


@dataclass(frozen=True)
class ReachabilityTree:
    hierarchy: LinkageTree
    height: FloatArray  # of each node, as a metric distance; a leaf's height is its core distance
    alpha: float
    quantization_step: float  # 0 if the data is not quantized

    @cached_property
    def parent(self) -> IntArray:
        root = len(self.height) - 1
        parent = np.full(root + 1, root)
        parent[self.hierarchy.children] = np.arange(self.hierarchy.n_leaves, root + 1)[:, None]
        return parent


def build_reachability_tree(
    sample: Sample, min_samples: float, alpha: float, *, dequantize: bool
) -> ReachabilityTree:
    """Dividing distances by `alpha` is implemented as multiplying core distances, which is equivalent.

    Without `dequantize`, the hierarchy is the published one, with no correction for quantization.
    """
    distance = sample.distance
    core_distances, knn_table = _compute_scaled_core_distances(sample, min_samples, alpha)
    edges = compute_mst(sample.points, distance, core_distances, knn_table)
    hierarchy = LinkageTree.from_edges(*edges, sample.weights)
    step = _detect_grid_step(sample, edges, hierarchy, min_samples) if dequantize else 0.0
    column_steps = _find_coarse_steps(sample, core_distances) if dequantize else np.zeros(0)
    if step:
        step = max(step, column_steps.max() * (1 + _STEP_TOLERANCE))
        core_distances = _dequantize_core_distances(sample, core_distances, step, min_samples)
        hierarchy = LinkageTree.from_edges(
            *_compute_grid_mst(sample, core_distances, step, knn_table), sample.weights
        )
    elif column_steps.any():
        step = column_steps.max()
        jittered = replace(sample, points=add_jitter(sample.points, column_steps))
        core_distances, knn_table = _compute_scaled_core_distances(jittered, min_samples, alpha)
        hierarchy = LinkageTree.from_edges(
            *compute_mst(jittered.points, distance, core_distances, knn_table), sample.weights
        )
    height = distance.to_metric(np.concatenate([core_distances, hierarchy.heights])) / alpha
    if alpha != 1:
        hierarchy = replace(hierarchy, heights=distance.from_metric(height[len(core_distances) :]))
    return ReachabilityTree(hierarchy, height, alpha, float(distance.to_metric(step)))


def _compute_scaled_core_distances(
    sample: Sample, min_samples: float, alpha: float
) -> tuple[FloatArray, KNNTable | None]:
    distance = sample.distance
    core_distances, knn_table = compute_core_distances(sample.points, distance, sample.weights, min_samples)
    if alpha != 1:
        core_distances = distance.from_metric(alpha * distance.to_metric(core_distances))
    return core_distances, knn_table


def _find_coarse_steps(sample: Sample, core_distances: FloatArray) -> FloatArray:
    """Return each column's quantization step if it exceeds the median core distance, else 0."""
    steps = estimate_column_steps(sample)
    median_core_distance = np.median(core_distances[:: len(core_distances) // _N_PROBES + 1])
    return np.where(steps > median_core_distance, steps, 0.0)


def _find_neighbors(sample: Sample, rows: IntArray, k: int = _N_NEIGHBORS) -> Neighbors:
    return find_exact_neighbors(
        sample.points, sample.points[rows], min(k, len(sample.weights)), sample.distance
    )


def _detect_grid_step(
    sample: Sample, edges: WeightedEdges, hierarchy: LinkageTree, min_samples: float
) -> float:
    """Return the grid step, or 0 if there is no grid.

    It is the longest MST edge length that repeatedly splits off point masses and at which most of them have a
    neighbor. `estimate_quantization_radius` cannot replace it: under the haversine, Mahalanobis or a
    precomputed metric, a step is no column's, and 3 rounded clusters then fragment into 15.
    """
    is_point_mass = sample.weights >= 2
    if not is_point_mass.any():
        return 0.0
    is_split = hierarchy.sizes[hierarchy.children].min(axis=1) >= max(min_samples, _MIN_BRANCH_WEIGHT)
    is_candidate = is_split & (is_point_mass[edges.sources] | is_point_mass[edges.targets])
    sources = edges.sources[is_candidate]
    targets = edges.targets[is_candidate]
    edge_lengths = edges.lengths[is_candidate]
    is_repeated = _count_close_values(edge_lengths, edge_lengths, _STEP_TOLERANCE) >= _MIN_REPEATS
    if not is_repeated.any():
        return 0.0
    edge_lengths = edge_lengths[is_repeated]
    point_masses = np.unique(np.where(is_point_mass[sources], sources, targets)[is_repeated])
    neighbor_distances = _find_neighbors(
        sample, point_masses[:: len(point_masses) // _N_PROBES + 1], 8 * _N_NEIGHBORS
    ).distances[:, 1:]
    sorted_distances = np.sort(neighbor_distances, axis=None)
    if _count_close_values(sorted_distances, sorted_distances, _EXACT_TOLERANCE).max() < max(
        _MIN_REPEATS, len(neighbor_distances) / 4
    ):
        return 0.0
    is_common = (
        _count_close_values(sorted_distances, edge_lengths, _STEP_TOLERANCE) >= len(neighbor_distances) / 2
    )
    steps = edge_lengths[is_common & (edge_lengths <= _MAX_STEP_RATIO * np.median(neighbor_distances[:, 0]))]
    return float(steps.max(initial=0) * (1 + _STEP_TOLERANCE))


def _count_close_values(sorted_values: FloatArray, values: FloatArray, relative_tolerance: float) -> IntArray:
    low, high = np.searchsorted(
        sorted_values, np.outer([1 - relative_tolerance, 1 + relative_tolerance], values)
    )
    return np.asarray(high - low)


def _dequantize_core_distances(
    sample: Sample, core_distances: FloatArray, step: float, min_samples: float
) -> FloatArray:
    """Replace core distances within one step by the radius for `min_samples` at the local density."""
    rows = np.flatnonzero(core_distances <= step)
    core_distances = core_distances.copy()
    neighbors = _find_neighbors(sample, rows)
    local_weight = np.sum(sample.weights[neighbors.indices], axis=1, where=neighbors.distances <= step)
    radius = (
        np.minimum(neighbors.distances[:, -1], step) if neighbors.distances.shape[1] == _N_NEIGHBORS else step
    )
    uniform_radius = radius * np.minimum(min_samples / local_weight, 1) ** (
        1 / estimate_intrinsic_dimension(sample)
    )
    core_distances[rows] = np.where(
        local_weight < min_samples, np.maximum(uniform_radius, core_distances[rows]), uniform_radius
    )
    return core_distances


def _compute_grid_mst(
    sample: Sample, core_distances: FloatArray, step: float, knn_table: KNNTable | None
) -> WeightedEdges:
    """Compute the MST in which one grid step counts as distance 0.

    Small core distances are raised to just above the step, in order, and restored in the edge lengths.
    """
    raised_distances = np.maximum(core_distances, step + _STEP_TOLERANCE * np.minimum(core_distances, step))
    sources, targets, lengths = compute_mst(sample.points, sample.distance, raised_distances, knn_table)
    lengths = np.where(
        lengths <= step + _STEP_TOLERANCE * step,
        np.maximum(core_distances[sources], core_distances[targets]),
        lengths,
    )
    return WeightedEdges(sources, targets, np.maximum.accumulate(lengths))
