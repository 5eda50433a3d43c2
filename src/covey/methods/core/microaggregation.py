"""Microaggregation: a partition of labelled points into small groups of neighbors that share a label.

The groups are disjoint, so their means are fewer than the points and cannot be solved for them.
"""

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.distances import Distance

MIN_GROUP_SIZE = 3
_CANDIDATE_COUNT = 8
_ROUND_COUNT = 3


def partition_into_groups(points: FloatArray, labels: IntArray, distance: Distance) -> IntArray:
    """Return each point's group index. A group is under MIN_GROUP_SIZE only if its points have no
    grouped neighbor with their label, as in a cluster of one point."""
    groups = np.full(len(points), -1)
    neighbors, scratch = _find_candidates(points, distance), np.empty(MIN_GROUP_SIZE, dtype=np.int64)
    _group_neighbors(neighbors, labels, groups, 0, MIN_GROUP_SIZE, scratch)
    for _ in range(_ROUND_COUNT):
        # A leftover point joins an adjacent group, because distant partners would give a misplaced mean.
        _join_adjacent_groups(neighbors, labels, groups.copy(), groups)
        if not len(leftover := np.flatnonzero(groups < 0)):
            break
        leftover_groups = groups[leftover]
        candidates = _find_candidates(points[leftover], distance)
        _group_neighbors(
            candidates, labels[leftover], leftover_groups, groups.max() + 1, MIN_GROUP_SIZE, scratch
        )
        groups[leftover] = leftover_groups
    _group_neighbors(neighbors, labels, groups, groups.max() + 1, 1, scratch)
    return groups


def compute_group_means(values: FloatArray, groups: IntArray) -> FloatArray:
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return np.asarray((sums.T / np.bincount(groups)).T, order="C")


def _find_candidates(points: FloatArray, distance: Distance) -> IntArray:
    return find_neighbors(points, None, min(_CANDIDATE_COUNT + 1, len(points)), distance).indices


@kernel
def _group_neighbors(
    neighbors: IntArray, labels: IntArray, groups: IntArray, next_group: int, min_size: int, members: IntArray
) -> None:
    """Group each ungrouped point with its nearest ungrouped neighbors of the same label.

    neighbors: (n, k). labels, groups: (n,), where group -1 is none. members: (MIN_GROUP_SIZE,) scratch.
    """
    for point in range(len(groups)):
        if groups[point] >= 0:
            continue
        members[0], size = point, 1
        for neighbor in neighbors[point]:
            if (
                size < MIN_GROUP_SIZE
                and neighbor != point
                and groups[neighbor] < 0
                and labels[neighbor] == labels[point]
            ):
                members[size] = neighbor
                size += 1
        if size >= min_size:
            for index in range(size):
                groups[members[index]] = next_group
            next_group += 1


@kernel
def _join_adjacent_groups(
    neighbors: IntArray, labels: IntArray, previous_groups: IntArray, groups: IntArray
) -> None:
    """Add each ungrouped point to a same-label neighbor's group. neighbors: (n, k). The others: (n,)."""
    for point in range(len(groups)):
        for neighbor in neighbors[point]:
            if groups[point] < 0 and previous_groups[neighbor] >= 0 and labels[neighbor] == labels[point]:
                groups[point] = previous_groups[neighbor]
