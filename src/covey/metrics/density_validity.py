"""Density-based clustering validation (DBCV; Moulavi, Jaskowiak, Campello, Zimek and Sander, 2014).

Each point has an all-points core distance within its cluster, which defines mutual reachability distances. A
cluster's sparseness is the longest internal edge of its minimum spanning tree under that distance. Its
separation is the minimum such distance from its internal points to those of another cluster.
"""

import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.metrics.inputs import GroupedPoints, group_by_cluster
from covey.runtime import BoolArray, FloatArray, IntArray, kernel, map_blocks, report_progress
from covey.spatial.distance_matrix import extract_submatrix, find_unique_precomputed_rows
from covey.spatial.distances import (
    ZERO_INDEX,
    Distance,
    MinkowskiExponent,
    PairwiseDistances,
    convert_from_rdist,
    convert_to_metric,
    fill_rdists,
)
from covey.spatial.mst import compute_mst
from covey.spatial.sparse import to_dense

_MAX_PRIM_POINTS = 2000  # internal points; fewer do not justify compiling Boruvka's algorithm
_DISTANCES_PER_BLOCK = 2**16
_DISTANCES_PER_REPORT = 2**24


class _PrimState(NamedTuple):
    """Each pending point's best parent so far, with its reachability and distance. Arrays: (n_points,)."""

    is_pending: BoolArray
    parents: IntArray
    reachabilities: FloatArray
    lengths: FloatArray


def dbcv(
    X: Any,
    labels: ArrayLike,
    *,
    metric: str | Distance = "euclidean",
    p: float | None = None,
    sample_weight: Any = None,
    n_dimensions: int | None = None,
) -> float:
    """Density-based clustering validation, for clusters of any shape.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_features)
        The points.
    labels : array-like of shape (n_rows,)
        The cluster labels. -1 or a missing value marks noise.
    metric : str
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" or "precomputed". With
        "precomputed", `X` is a square distance matrix.
    p : float, optional
        The Minkowski exponent, at least 1.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.
    n_dimensions : int, optional
        The dimension of the space; by default, the number of non-constant columns. Required for precomputed
        distances.

    Returns
    -------
    float
        From -1 to 1; higher is better. Noise and singleton clusters contribute 0.

    Examples
    --------
    >>> round(dbcv([[0], [1], [10], [11]], [0, 0, 1, 1]), 3)
    0.889
    """
    grouped = _to_canonical_dense(group_by_cluster("DBCV", X, labels, metric, p, sample_weight))
    clustered_rows = grouped.clustered_rows
    offsets = grouped.cluster_offsets
    dimensions = _resolve_dimensions(grouped, n_dimensions)
    core_distances = np.empty(offsets[-1])
    is_internal = np.empty(offsets[-1], dtype=bool)
    has_duplicate = (grouped.weights >= 2) | (np.bincount(grouped.point_indices) > 1)

    def compute_cluster_sparseness(k: int, _: int) -> float:
        members = np.arange(offsets[k], offsets[k + 1])
        points = _select_points(grouped, members)
        distance = grouped.distance
        core_distances[members] = _compute_all_points_core_distances(
            points, grouped.weights[members], distance, dimensions
        )
        longest_edge, is_internal[members] = _compute_sparseness(
            _build_reachability_mst(points, distance, core_distances[members]), has_duplicate[members]
        )
        return longest_edge

    if np.diff(offsets).max() > offsets[-1] / 2:  # parallelize within the dominant cluster instead
        sparseness = np.array(
            [compute_cluster_sparseness(k, k + 1) for k in range(len(clustered_rows.sizes))]
        )
    else:
        sparseness = np.array(
            map_blocks(compute_cluster_sparseness, len(clustered_rows.sizes), 1, stage="Measuring density")
        )
    separation = _compute_separation(grouped, np.flatnonzero(is_internal), core_distances)
    denominators = np.maximum(separation, sparseness)
    is_scored = (denominators > 0) & clustered_rows.has_multiple_rows
    validity = (separation - sparseness)[is_scored] / denominators[is_scored]
    return float(clustered_rows.cluster_weights[is_scored] @ validity / clustered_rows.weights.sum())


def _select_points(grouped: GroupedPoints, indices: IntArray) -> FloatArray:
    return np.asarray(
        grouped.points[np.ix_(indices, indices) if grouped.distance.is_precomputed else indices]
    )


def _to_canonical_dense(grouped: GroupedPoints) -> GroupedPoints:
    """Densify the points, or sort a precomputed matrix by value, so that ties do not depend on row order."""
    if not grouped.distance.is_precomputed:
        return replace(grouped, points=to_dense(grouped.points))
    order = np.lexsort((find_unique_precomputed_rows(grouped.points, grouped.row_indices)[1], grouped.labels))
    return replace(
        grouped,
        points=extract_submatrix(grouped.points, grouped.row_indices[order]),
        weights=grouped.weights[order],
    )


def _resolve_dimensions(grouped: GroupedPoints, requested: int | None) -> int:
    if requested is not None:
        if not (isinstance(requested, numbers.Integral) and requested > 0):
            raise InputError(f"n_dimensions must be an integer of at least 1; got {requested!r}.")
        return int(requested)
    if grouped.distance.is_precomputed:
        raise InputError(
            t"DBCV with {Option('metric', 'precomputed')} needs {Option('n_dimensions')}, "
            t"the dimension of the original space."
        )
    varying_count = int(np.count_nonzero(np.ptp(grouped.points, axis=0)))
    is_on_sphere = bool(grouped.distance.transform_code)  # a sphere has one dimension fewer
    return max(varying_count - is_on_sphere, 1)


def _compute_all_points_core_distances(
    points: FloatArray, weights: FloatArray, distance: Distance, dimensions: int
) -> FloatArray:
    """The power mean, with exponent `-dimensions`, of the nonzero distances to the cluster's other points."""
    pairwise = PairwiseDistances(points, distance)

    def compute_block(start: int, stop: int) -> FloatArray:
        core_distances = np.empty(stop - start)
        distances = distance.to_metric(pairwise(slice(start, stop)))
        _fill_power_means(distances, weights, dimensions, np.empty(len(points)), core_distances)
        return core_distances

    return np.concatenate(map_blocks(compute_block, len(points), max(_DISTANCES_PER_BLOCK // len(points), 4)))


def _build_reachability_mst(points: FloatArray, distance: Distance, core_distances: FloatArray) -> _PrimState:
    """Prim's algorithm from point 0.

    Ties in reachability are common and determine which points are internal, so the shorter distance wins.
    """
    n, newest = len(points), 0
    tree = _PrimState(
        np.ones(n, dtype=bool), np.zeros(n, dtype=np.int64), np.full(n, np.inf), np.full(n, np.inf)
    )
    columns = np.empty((0, 0)) if distance.is_precomputed else np.array(points.T, order="C")
    steps_per_report = _DISTANCES_PER_REPORT // (n * (len(columns) // 4 + 1)) + 1
    for done in range(0, n - 1, steps_per_report):
        if done:
            report_progress("Measuring density", done, n)
        count = min(steps_per_report, n - 1 - done)
        newest = _run_prim_steps(
            tree,
            newest,
            count,
            points,
            columns,
            distance.exponent,
            distance.transform_code,
            core_distances,
            np.empty(n),
        )
    return tree


def _compute_sparseness(tree: _PrimState, has_duplicate: BoolArray) -> tuple[float, BoolArray]:
    """Return the longest internal edge, and which points are internal (not leaves).

    A cluster too small to have internal edges or points uses all of them.
    """
    parents = tree.parents[1:]
    reachabilities = tree.reachabilities[1:]
    degrees = (
        np.bincount(parents, minlength=len(has_duplicate)) + has_duplicate
    )  # a duplicate is a leaf of its point
    degrees[1:] += 1
    is_internal = degrees > 1
    internal_edges = reachabilities[is_internal[1:] & is_internal[parents]]
    sparseness = (internal_edges if len(internal_edges) else reachabilities).max(initial=0)
    return float(sparseness), is_internal if is_internal.any() else ~is_internal


def _compute_separation(
    grouped: GroupedPoints, internal_points: IntArray, core_distances: FloatArray
) -> FloatArray:
    """Each cluster's shortest outgoing edge, which is in the MST of all internal points (cut property)."""
    distance = grouped.distance
    separation = np.full(len(grouped.clustered_rows.sizes), np.inf)
    if len(internal_points) <= _MAX_PRIM_POINTS:
        tree = _build_reachability_mst(
            _select_points(grouped, internal_points), distance, core_distances[internal_points]
        )
        sources = np.arange(len(internal_points))
        targets = tree.parents
        reachabilities = tree.reachabilities
    else:
        sources, targets, lengths = compute_mst(
            _select_points(grouped, internal_points),
            distance,
            distance.from_metric(core_distances[internal_points]),
        )
        reachabilities = distance.to_metric(lengths)
    clusters = grouped.labels[internal_points[np.array([sources, targets])]]
    is_between_clusters = clusters[0] != clusters[1]
    np.minimum.at(
        separation, clusters[:, is_between_clusters].ravel(), np.tile(reachabilities[is_between_clusters], 2)
    )
    return separation


@kernel(fastmath=True)
def _fill_power_means(
    distances: FloatArray, weights: FloatArray, exponent: int, terms: FloatArray, means: FloatArray
) -> None:
    """Use ratios to the minimum distance to avoid overflow, and exponentiation by squaring.

    distances: (n_rows, n_points), overwritten. weights, terms: (n_points,). means: (n_rows,).
    """
    for row in range(len(means)):
        ratios = distances[row]
        min_distance = np.inf
        weight_sum = 0.0
        total = 0.0
        for i in range(len(ratios)):
            if 0 < ratios[i] < min_distance:
                min_distance = ratios[i]
        for i in range(len(ratios)):
            terms[i] = weights[i] if ratios[i] > 0 else 0.0
            weight_sum += terms[i]
            ratios[i] = min_distance / ratios[i] if ratios[i] > 0 else 0.0
        bits = exponent
        while bits:
            for i in range(len(ratios)):
                terms[i] *= ratios[i] if bits & 1 else 1.0
                ratios[i] = ratios[i] * ratios[i] if ratios[i] > 1e-75 else 0.0  # subnormals are slow
            bits >>= 1
        for i in range(len(terms)):
            total += terms[i]
        means[row] = min_distance * (weight_sum / total) ** (1 / exponent) if weight_sum else 0.0


@kernel
def _run_prim_steps(
    tree: _PrimState,
    newest: int,
    steps: int,
    points: FloatArray,
    columns: FloatArray,
    p: MinkowskiExponent,
    transform_code: int,
    core_distances: FloatArray,
    distances: FloatArray,
) -> int:
    """Add `steps` points to the tree, and return the last one.

    columns: (n_features, n_points); if it is empty, `points` is a precomputed matrix.
    """
    is_pending, parents, reachabilities, lengths = tree
    for _ in range(steps):
        is_pending[newest], parent, parent_core = False, newest, core_distances[newest]
        if len(columns):
            fill_rdists(columns, ZERO_INDEX, points[parent], p, distances)
        for i in range(len(distances)):
            distances[i] = convert_from_rdist(distances[i], p) if len(columns) else points[parent, i]
        for i in range(len(distances) if transform_code else 0):
            distances[i] = convert_to_metric(distances[i], transform_code)
        for i in range(len(distances)):
            reachability = max(distances[i], core_distances[i], parent_core)
            if is_pending[i] & (
                (reachability < reachabilities[i])
                | ((reachability == reachabilities[i]) & (distances[i] < lengths[i]))
            ):
                parents[i], reachabilities[i], lengths[i] = parent, reachability, distances[i]
        min_reachability = min_length = np.inf
        for i in range(len(distances)):
            if is_pending[i] & (reachabilities[i] <= min_reachability) and (
                reachabilities[i] < min_reachability or lengths[i] < min_length
            ):
                newest = i
                min_reachability = reachabilities[i]
                min_length = lengths[i]
    return newest
