"""The cost of merging two clusters under each linkage.

Average linkage costs the mean metric distance between their points, and complete linkage the maximum distance
in the embedded space. Ward's cost is twice the increase in the sum of squares, which is the squared merge
height. All three are *reducible*: a merged cluster is never nearer to a third than both of its parts were. So
reciprocal nearest neighbors can be merged in any order.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks, report_progress
from covey.spatial.distances import (
    Distance,
    MinkowskiExponent,
    PairwiseDistances,
    accumulate_rdist,
    convert_from_rdist,
    convert_to_metric,
    fill_rdists,
)

AVERAGE, COMPLETE, WARD = range(3)
TILE_SIZE = 512  # points that fit in the CPU cache
_CONVEX_HULL_THRESHOLD = 80_000


class LinkageRule(NamedTuple):
    linkage: int
    distance_transform: int  # nonzero only for average linkage
    p: MinkowskiExponent

    @classmethod
    def from_name(cls, linkage: str, distance: Distance) -> LinkageRule:
        code = {"average": AVERAGE, "complete": COMPLETE, "ward": WARD}[linkage]
        return cls(code, distance.transform_code if code == AVERAGE else 0, distance.exponent)


class MergeList(NamedTuple):
    """Merges in execution order. A cluster is identified by one of its points; the union keeps `kept`."""

    kept: IntArray
    absorbed: IntArray
    costs: FloatArray

    @classmethod
    def allocate_arrays(cls, count: int) -> MergeList:
        return cls(np.empty(count, dtype=np.int64), np.empty(count, dtype=np.int64), np.empty(count))


class ClusterMembers(NamedTuple):
    """The points grouped by cluster. `columns` has shape (n_features, n_points)."""

    columns: FloatArray
    weights: FloatArray
    indptr: IntArray  # (n_clusters + 1,) offsets


def compute_point_costs(
    points: FloatArray, weights: FloatArray, rule: LinkageRule, distance: Distance
) -> FloatArray:
    """Return the cost matrix of single points or, for Ward linkage, of centroids."""
    pairwise_distances = PairwiseDistances(points, distance)
    costs = np.empty((len(points), len(points)))
    half_inverse_weights = 0.5 / weights

    def fill_block(start: int, stop: int) -> None:
        _fill_symmetric_costs(
            pairwise_distances(slice(start, stop), start), rule, half_inverse_weights, start, costs
        )

    pairwise_distances.map_row_blocks(fill_block, "Measuring distances")
    return costs


def compute_cluster_costs(
    members: ClusterMembers, weights: FloatArray, rule: LinkageRule, distance: Distance
) -> FloatArray:
    """Return the average or complete linkage cost matrix, without storing distances between points."""
    if (
        rule.linkage == COMPLETE
        and len(members.columns) <= 3
        and len(members.weights) > _CONVEX_HULL_THRESHOLD
    ):
        members = _reduce_to_hull_vertices(members)
    costs = np.zeros((len(weights), len(weights)))
    n_features, n_points = members.columns.shape
    indptr = members.indptr
    cluster_of_point = np.repeat(np.arange(len(weights)), np.diff(indptr))

    def fill_block(first: int, last: int) -> None:
        step = TILE_SIZE * (1 + 20_000 // ((indptr[last] - indptr[first]) * n_features))
        for start in range(indptr[first + 1], n_points, step):
            report_progress("Computing cluster distances", first, len(weights))
            scratch = np.empty((2, TILE_SIZE))
            _accumulate_cluster_costs(
                members,
                weights,
                rule,
                cluster_of_point,
                first,
                last,
                start,
                min(start + step, n_points),
                scratch,
                costs,
            )

    map_blocks(fill_block, len(weights) - 1, 1 + 10**6 * len(weights) // n_points**2)
    costs = distance.from_rdist(costs) if rule.linkage == COMPLETE else np.divide(costs, weights, out=costs)
    return costs + costs.T


def _reduce_to_hull_vertices(members: ClusterMembers) -> ClusterMembers:
    """Keep each cluster's convex hull vertices, which include its farthest point from any position."""
    from scipy.spatial import ConvexHull, QhullError

    vertex_indices = []
    for cluster, (start, stop) in enumerate(pairwise(members.indptr)):
        report_progress("Computing convex hulls", cluster, len(members.indptr))
        offsets = members.columns[:, start:stop] - members.columns[:, start, None]
        try:
            vertices = (
                ConvexHull(offsets.T).vertices
                if len(offsets) > 1
                else np.array([offsets.argmin(), offsets.argmax()])
            )
        except QhullError:  # a degenerate cluster keeps all its points
            vertices = np.arange(stop - start)
        vertex_indices.append(start + vertices)
    points = np.concatenate(vertex_indices)
    sizes = [0, *map(len, vertex_indices)]
    return ClusterMembers(members.columns.take(points, axis=1), members.weights[points], np.cumsum(sizes))


@kernel
def _fill_symmetric_costs(
    distances: FloatArray, rule: LinkageRule, half_inverse_weights: FloatArray, first: int, costs: FloatArray
) -> None:
    """Convert `distances` (n_rows, n_points - first) to costs, and write them and their transpose."""
    for row_index in range(len(distances)):
        row = distances[row_index]
        weight_terms = half_inverse_weights[first:]
        out = costs[first + row_index, first:]
        for i in range(len(row) if rule.linkage == WARD else 0):
            row[i] *= row[i] / (weight_terms[row_index] + weight_terms[i])
        for i in range(len(row) if rule.distance_transform else 0):
            row[i] = convert_to_metric(row[i], rule.distance_transform)
        for i in range(len(row)):
            out[i] = row[i]
    for column in range(len(distances), distances.shape[1]):
        out = costs[first + column, first:]
        for row_index in range(len(distances)):
            out[row_index] = distances[row_index, column]


@kernel
def _accumulate_cluster_costs(
    members: ClusterMembers, weights: FloatArray, rule: LinkageRule, cluster_of_point: IntArray, first: int,
    last: int, start: int, stop: int, scratch: FloatArray, costs: FloatArray,
) -> None:  # fmt: skip
    """Accumulate `costs` (n_clusters, n_clusters) from clusters `first:last` to points `start:stop`.

    Only points of later clusters count. Average linkage sums the distances, and complete linkage keeps their
    maximum. `scratch` has shape (2, TILE_SIZE).
    """
    for cluster in range(first, last):
        for tile_start in range(max(start, members.indptr[cluster + 1]), stop, TILE_SIZE):
            tile_costs = scratch[0, : min(TILE_SIZE, stop - tile_start)]
            rdists = scratch[1, : min(TILE_SIZE, stop - tile_start)]
            for i in range(len(tile_costs)):
                tile_costs[i] = 0.0
            for point in range(members.indptr[cluster], members.indptr[cluster + 1]):
                fill_rdists(members.columns, tile_start, members.columns[:, point], rule.p, rdists)
                weight = members.weights[point] / weights[cluster]
                if rule.linkage == COMPLETE:
                    for i in range(len(tile_costs)):
                        tile_costs[i] = rdists[i] if rdists[i] > tile_costs[i] else tile_costs[i]
                elif rule.distance_transform:
                    for i in range(len(tile_costs)):
                        tile_costs[i] += weight * convert_to_metric(
                            convert_from_rdist(rdists[i], rule.p), rule.distance_transform
                        )
                else:
                    for i in range(len(tile_costs)):
                        tile_costs[i] += weight * convert_from_rdist(rdists[i], rule.p)
            for i in range(len(tile_costs)):
                other_cluster = np.uint64(cluster_of_point[tile_start + i])
                if rule.linkage == COMPLETE:
                    costs[cluster, other_cluster] = max(costs[cluster, other_cluster], tile_costs[i])
                else:
                    costs[cluster, other_cluster] += members.weights[tile_start + i] * tile_costs[i]


@kernel(inline=True)
def compute_cost_lower_bound(rule: LinkageRule, rdist: float, inverse_weight_sum: float) -> float:
    """Bound the cost of two clusters whose centroids are `rdist` apart. Exact for Ward linkage."""
    if rule.linkage == WARD:
        return 2 * rdist / inverse_weight_sum
    return float(convert_to_metric(convert_from_rdist(rdist, rule.p), rule.distance_transform))


@kernel(inline=True)
def aggregate_pair_distances(
    members: ClusterMembers, rule: LinkageRule, cluster: int, other_cluster: int, limit: float
) -> float:
    """Return the weighted sum (or maximum) of the distances between two clusters' points.

    The loop stops early once the result reaches `limit`.
    """
    columns, weights, indptr = members
    total = 0.0
    for i in range(indptr[cluster], indptr[cluster + 1]):
        row_sum, max_rdist = 0.0, 0.0
        for j in range(indptr[other_cluster], indptr[other_cluster + 1]):
            rdist = 0.0
            for axis in range(len(columns)):
                rdist = accumulate_rdist(rdist, columns[axis, i] - columns[axis, j], rule.p)
            if rule.linkage == COMPLETE:
                max_rdist = rdist if rdist > max_rdist else max_rdist
            else:
                row_sum += weights[j] * convert_to_metric(
                    convert_from_rdist(rdist, rule.p), rule.distance_transform
                )
        if rule.linkage == COMPLETE:
            total = max(total, convert_from_rdist(max_rdist, rule.p))
        else:
            total += weights[i] * row_sum
        if total >= limit:
            break
    return total
