"""Each point's parent (the nearest denser point) and delta (the distance to it)."""

from typing import NamedTuple

import numpy as np

from covey.methods.density_peaks.densities import NeighborLists
from covey.runtime import FloatArray, IntArray, kernel, map_blocks, report_progress
from covey.spatial.distances import MinkowskiExponent, compute_rdist
from covey.spatial.kdtree import Int32Array
from covey.spatial.radius_queries import find_nearest_lower_rank
from covey.stats.sample import Sample


class ParentTree(NamedTuple):
    """Density ties are broken by index, so that the parents form a tree."""

    order: IntArray  # densest first
    rank: IntArray
    parent: IntArray  # the densest point is its own parent
    delta: FloatArray  # in the embedded space; the densest point gets the maximum over the others


def build_parent_tree(sample: Sample, neighbor_lists: NeighborLists, density: FloatArray) -> ParentTree:
    report_progress("Finding denser points")
    n_points = len(density)
    order = np.argsort(-density, kind="stable")
    rank = np.empty(n_points, dtype=np.int64)
    rank[order] = np.arange(n_points)
    parent = np.full(n_points, -1)
    delta = np.zeros(n_points)

    def scan_matrix_block(start: int, stop: int) -> None:
        rows = order[start:stop]
        distances = sample.points[np.ix_(rows, order[:stop])]
        distances[np.arange(stop) >= np.arange(start, stop)[:, None]] = np.inf
        parent[rows] = order[distances.argmin(axis=1)]
        delta[rows] = distances.min(axis=1)

    tree = neighbor_lists.tree
    if tree is None:
        map_blocks(scan_matrix_block, n_points, 64)
    else:
        inputs = sample.points, neighbor_lists.neighbors, rank, sample.distance.exponent
        map_blocks(
            lambda start, stop: _find_parents_among_neighbors(*inputs, start, stop, parent, delta),
            n_points,
            2**15,
        )
        delta = sample.distance.from_rdist(delta)
        unresolved = tree.order[((parent < 0) | neighbor_lists.has_ties)[tree.order]]
        parent[unresolved], delta[unresolved] = find_nearest_lower_rank(
            tree, sample.points, rank, unresolved, sample.distance
        )
    parent[order[0]], delta[order[0]] = order[0], 0.0
    delta[order[0]] = delta.max()
    return ParentTree(order, rank, parent, delta)


@kernel
def _find_parents_among_neighbors(
    points: FloatArray, neighbors: Int32Array, rank: IntArray, p: MinkowskiExponent, start: int, stop: int,
    parent: IntArray, rdists: FloatArray,
) -> None:  # fmt: skip
    """Set each parent to the first denser point in `neighbors` (n_points, k), if there is one.

    The last neighbor is skipped, because it can tie with a point that is not stored.
    """
    for i in range(start, stop):
        for j in neighbors[i, :-1]:
            if rank[j] < rank[i]:
                parent[i] = j
                rdists[i] = compute_rdist(points[i], points[j], p)
                break
