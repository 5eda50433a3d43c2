"""The halo: cluster members whose density is below that of the cluster's border with another cluster."""

import math

import numpy as np

from covey.methods.density_peaks.densities import NeighborLists
from covey.runtime import FloatArray, IntArray, map_blocks, report_progress
from covey.spatial.radius_queries import find_min_rank_in_other_group
from covey.stats.sample import Sample

_STAGE = "Finding the halo"


def compute_border_densities(
    sample: Sample,
    neighbor_lists: NeighborLists,
    cutoff: float | None,
    density: FloatArray,
    rank: IntArray,
    labels: IntArray,
) -> FloatArray:
    """Return each cluster's maximum mean density over neighboring pairs shared with another cluster, or 0.

    Two points are neighbors if they are closer than `cutoff` or, if it is None, joined by a kNN edge.
    """
    border_densities = np.zeros(labels.max() + 1)
    n_points = len(labels)
    if cutoff is None:
        for neighbors in neighbor_lists.neighbors.T:
            boundary_points = np.flatnonzero(labels[neighbors] != labels)
            for endpoints in (boundary_points, neighbors[boundary_points]):
                np.maximum.at(
                    border_densities,
                    labels[endpoints],
                    (density[boundary_points] + density[neighbors[boundary_points]]) / 2,
                )
        return border_densities

    def scan_matrix_block(start: int, stop: int) -> FloatArray:
        is_foreign_neighbor = (sample.points[start:stop] < cutoff) & (labels[start:stop, None] != labels)
        return np.asarray(np.where(is_foreign_neighbor, density, -np.inf).max(axis=1))

    if neighbor_lists.tree is None:
        foreign_densities = np.concatenate(map_blocks(scan_matrix_block, n_points, 64, stage=_STAGE))
    else:
        report_progress(_STAGE)
        densest_foreign = find_min_rank_in_other_group(
            neighbor_lists.tree, sample.points, rank, labels, sample.distance, math.nextafter(cutoff, 0)
        )
        foreign_densities = np.where(densest_foreign >= 0, density[densest_foreign], -np.inf)
    np.maximum.at(border_densities, labels, (density + foreign_densities) / 2)
    return border_densities
