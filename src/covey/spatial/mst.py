"""Minimum spanning trees, and the components of a forest."""

from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, memoize, report_progress
from covey.spatial.boruvka import compute_boruvka_mst
from covey.spatial.distances import (
    EUCLIDEAN,
    ZERO_INDEX,
    Distance,
    MinkowskiExponent,
    as_kernel_array,
    fill_rdists,
)
from covey.spatial.knn import should_use_gemm
from covey.spatial.knn_table import KNNTable, build_knn_table, should_use_brute_force

_MAX_INT64 = 2**63 - 1


class WeightedEdges(NamedTuple):
    """Edges in ascending order of length."""

    sources: IntArray
    targets: IntArray
    lengths: FloatArray  # Minkowski distances


@memoize
def compute_mst(
    points: FloatArray,
    distance: Distance = EUCLIDEAN,
    core_distances: FloatArray | None = None,
    knn_table: KNNTable | None = None,
) -> WeightedEdges:
    """The exact minimum spanning tree, independent of the thread count.

    core_distances: if given, edge lengths are mutual reachability distances.
    knn_table: the points' kNN table, if one is already built.
    """
    core_distances = np.zeros(len(points)) if core_distances is None else core_distances
    if knn_table is None and should_use_brute_force(points, distance):
        parents, rdists = compute_prim_mst(points, distance, distance.to_rdist(core_distances))
        sources = parents[1:]
        targets = np.arange(1, len(points))
        rdists = rdists[1:]
    else:
        knn_table = knn_table or build_knn_table(points, distance)
        rows = knn_table.tree.order
        sources, targets, rdists = compute_boruvka_mst(
            knn_table, distance.to_rdist(core_distances[rows]), should_use_gemm(points, distance)
        )
        sources, targets = rows[sources], rows[targets]
    order = np.argsort(rdists)
    return WeightedEdges(sources[order], targets[order], distance.from_rdist(rdists[order]))


def compute_prim_mst(
    points: FloatArray, distance: Distance = EUCLIDEAN, core_rdists: FloatArray | None = None
) -> tuple[IntArray, FloatArray]:
    """Prim's algorithm from point 0. Return each point's parent and the reduced distance to it."""
    n = len(points)
    points = as_kernel_array(points)
    newest = 0
    columns = np.empty((0, n)) if distance.is_precomputed else np.array(points.T, order="C")
    parents = np.zeros(n, dtype=np.int64)
    rdists, lower_bounds, best_rdists, row = np.zeros((4, n))
    lower_bounds[:] = 0 if core_rdists is None else core_rdists
    best_rdists[:] = np.inf
    steps_per_report = 1 + 20_000_000 // (columns.size + n)
    for done in range(0, n - 1, steps_per_report):
        report_progress("Building the spanning tree", done, n - 1)
        count = min(steps_per_report, n - 1 - done)
        newest = _run_prim_steps(
            points, columns, distance.exponent, newest, count, lower_bounds, best_rdists, row, parents, rdists
        )
    return parents, rdists


@kernel
def _run_prim_steps(
    points: FloatArray,
    columns: FloatArray,
    p: MinkowskiExponent,
    newest: int,
    count: int,
    lower_bounds: FloatArray,
    best_rdists: FloatArray,
    row: FloatArray,
    parents: IntArray,
    rdists: FloatArray,
) -> int:
    """Add `count` points to the tree, and return the last one.

    lower_bounds: (n_points,), a point's reduced core distance, or infinity once it is in the tree.
    columns: (n_features, n_points); if it is empty, `points` is a precomputed matrix. row: (n_points,)
    scratch.
    """
    bits = best_rdists.view(np.int64)  # same order as the floats, and an integer minimum vectorizes
    for _ in range(count):
        core_rdist, lower_bounds[newest], best_rdists[newest] = lower_bounds[newest], np.inf, np.inf
        if len(columns):
            fill_rdists(columns, ZERO_INDEX, points[newest], p, row)
        candidate_rdists = row if len(columns) else points[newest]
        min_bits = _MAX_INT64
        for i in range(len(best_rdists)):
            rdist = candidate_rdists[i] if candidate_rdists[i] > core_rdist else core_rdist
            rdist = rdist if rdist > lower_bounds[i] else lower_bounds[i]
            parents[i] = newest if rdist < best_rdists[i] else parents[i]
            best_rdists[i] = rdist if rdist < best_rdists[i] else best_rdists[i]
        for i in range(len(bits)):
            min_bits = bits[i] if bits[i] < min_bits else min_bits
        newest = 0
        while bits[newest] != min_bits:
            newest += 1
        rdists[newest] = best_rdists[newest]
    return newest


def label_forest_components(parents: IntArray) -> IntArray:
    """Label the connected components of the graph with an edge from each i to `parents[i]`."""
    items = lowest = np.arange(len(parents))
    for _ in range(len(parents).bit_length()):  # pointer jumping moves every item onto its component's cycle
        lowest = np.minimum(lowest, lowest[parents])
        parents = parents[parents]
    root = lowest[parents]
    labels: IntArray = (np.cumsum(root == items) - 1)[root]
    return labels
