"""Center selection by persistence, when neither the number of centers nor thresholds are given.

Points are visited in order of decreasing density, and each joins the mode of its nearest denser neighbor.
Where two modes meet, the lower one is merged unless its peak exceeds the saddle by more than the expected
maximum of random fluctuations. The remaining modes, possibly only one, are the clusters.
"""

import math

import numpy as np

from covey.methods.density_peaks.densities import NeighborLists
from covey.methods.density_peaks.parents import ParentTree
from covey.runtime import FloatArray, IntArray, kernel, report_progress
from covey.spatial.kdtree import Int32Array
from covey.spatial.union_find import find_root
from covey.stats.quantization import estimate_quantization_radius
from covey.stats.sample import Sample

_BLOCK_SIZE = 2**15
_MIN_ISOLATION_RATIO = 10  # multiple of the median neighbor distance


def merge_by_persistence(
    sample: Sample, neighbor_lists: NeighborLists, z_scores: FloatArray, parent_tree: ParentTree
) -> IntArray:
    """Return for each point a denser point of the same mode, or the point itself if it is a center."""
    neighbors = neighbor_lists.neighbors
    n_points, k = neighbors.shape
    forest = np.arange(n_points)
    min_persistence = _compute_null_persistence(n_points, k, neighbor_lists.dimension)
    # The kNN relation is asymmetric: the second pass follows edges from remote clusters to sparser points.
    for use_sparser_neighbors in (False, True):
        for start in range(0, n_points, _BLOCK_SIZE):
            report_progress("Choosing the centers", use_sparser_neighbors * n_points + start, 2 * n_points)
            _merge_modes(
                parent_tree.order[start : start + _BLOCK_SIZE],
                neighbors,
                parent_tree.rank,
                z_scores,
                min_persistence,
                use_sparser_neighbors,
                forest,
            )
    # Isolated point masses are neighbors at any distance, with no point between them to show a saddle.
    is_point_mass = sample.weights >= k * sample.weight_unit
    if is_point_mass.any():
        isolated = np.flatnonzero(
            is_point_mass
            & (
                neighbor_lists.mean_distances
                > _MIN_ISOLATION_RATIO * np.median(neighbor_lists.mean_distances)
            )
        )
        forest[isolated] = isolated
    # Quantization can split a mode into slices that share no kNN edge.
    is_slice = (forest == np.arange(n_points)) & (
        parent_tree.delta <= 1.5 * estimate_quantization_radius(sample)
    )
    return np.where(is_slice, parent_tree.parent, forest)


def _compute_null_persistence(n_points: int, k: int, dimension: float) -> float:
    """Return the expected maximum of n_points / k fluctuations in standard errors, corrected for skew.

    In one dimension the saddle is the deepest of as many dips; in higher dimensions paths can avoid them.
    """
    expected_max = math.sqrt(2 * math.log(max(n_points / k, 2)))
    return expected_max * (1 + dimension**-2) + (expected_max**2 - 1) / (4 * math.sqrt(k))


@kernel
def _merge_modes(
    indices: IntArray, neighbors: Int32Array, rank: IntArray, z_scores: FloatArray, min_persistence: float,
    use_sparser_neighbors: bool, forest: IntArray,
) -> None:  # fmt: skip
    """Merge the modes of `indices` and their neighbors (n_points, k). Each root of `forest` is a peak."""
    for i in indices:
        for j in neighbors[i]:
            if (rank[j] > rank[i]) != use_sparser_neighbors:
                continue
            lower = find_root(forest, i)
            higher = find_root(forest, j)
            if rank[lower] < rank[higher]:
                if use_sparser_neighbors:  # j's mode can be remote, and i is not among its neighbors
                    continue
                lower, higher = higher, lower
            if z_scores[lower] - z_scores[j if use_sparser_neighbors else i] < min_persistence:
                forest[lower] = higher
