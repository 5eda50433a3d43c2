"""Consensus clustering by evidence accumulation (Fred and Jain 2005).

The co-association of two rows is the fraction of the clusterings that put them in one cluster, ignoring those
that label either as noise. Average linkage merges groups while their mean co-association is a majority.

The row-by-row matrix is never formed. The rows are first partitioned into a bounded number of microclusters
on which the clusterings agree. A group is represented by the mean of its rows' one-hot memberships, and inner
products of those means give the mean co-association between groups.
"""

from bisect import bisect_left
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from covey.methods.hierarchical.linkage_tree import build_linkage_tree
from covey.metrics import adjusted_rand
from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.distances import Distance
from covey.stats.sample import Sample

MAX_CONSENSUS_CLUSTERS = 5000
_MAX_MICROCLUSTERS = 1500
_MAJORITY_DISTANCE = 0.5 - 1e-9  # 1 - co-association, excluding ties
_CELLS_PER_BLOCK = 2**19


class ConsensusLabels(NamedTuple):
    labels: IntArray  # 0 is the largest cluster, and -1 is noise
    confidence: FloatArray


class _Memberships(NamedTuple):
    """One-hot cluster memberships of rows, or their means over groups of rows."""

    clusters: Any  # sparse, with a column for each cluster of each clustering
    is_assigned: FloatArray  # one column per clustering: 0 for noise, else 1

    @classmethod
    def from_labels(cls, labels: IntArray) -> _Memberships:
        from scipy.sparse import csr_array

        counts = labels.max(axis=0) + 1
        is_assigned = labels >= 0
        columns = (labels + np.cumsum(counts) - counts)[is_assigned]
        starts = np.append(0, np.cumsum(is_assigned.sum(axis=1)))
        return cls(
            csr_array((np.ones(len(columns)), columns, starts), (len(labels), counts.sum())),
            is_assigned.astype(np.float64),
        )

    def aggregate_groups(self, groups: IntArray, weights: FloatArray) -> _Memberships:
        from scipy.sparse import csr_array

        averaging_matrix = csr_array(
            (weights / np.bincount(groups, weights)[groups], (groups, np.arange(len(groups))))
        )
        return _Memberships(averaging_matrix @ self.clusters, averaging_matrix @ self.is_assigned)

    def compute_coassociation(self, others: _Memberships, rows: slice = slice(None)) -> FloatArray:
        joint_counts = (self.clusters[rows] @ others.clusters.T).toarray()
        assigned_counts = self.is_assigned[rows] @ others.is_assigned.T
        return np.asarray(np.minimum(joint_counts / np.maximum(assigned_counts, 1e-300), 1))


def compute_agreement_matrix(clusterings: list[IntArray]) -> FloatArray:
    """The adjusted Rand index of every pair of clusterings."""
    pairs, matrix = list(combinations(range(len(clusterings)), 2)), np.eye(len(clusterings))

    def compare_pair(pair_index: int, _: int) -> None:
        i, j = pairs[pair_index]
        matrix[i, j] = matrix[j, i] = adjusted_rand(clusterings[i], clusterings[j])

    map_blocks(compare_pair, len(pairs), 1, stage="Comparing the clusterings")
    return matrix


def find_consensus(
    clusterings: list[IntArray], agreement: FloatArray, n_clusters: int | None = None
) -> ConsensusLabels:
    """Labels start at 0, with -1 for noise. A row that most clusterings label as noise remains noise."""
    labels, confidence = np.full(len(clusterings[0]), -1), np.zeros(len(clusterings[0]))
    clustered_rows = np.flatnonzero(
        2 * sum(clustering >= 0 for clustering in clusterings) >= len(clusterings)
    )
    if not len(clustered_rows):
        return ConsensusLabels(labels, confidence)
    # The clusterings that agree most with the others come first.
    sorted_clusterings = [
        clusterings[index][clustered_rows] for index in np.argsort(-agreement.sum(axis=1), kind="stable")
    ]
    # Rows with the same label in every clustering share a pattern.
    pattern_of_row = _intersect_partitions(sorted_clusterings, len(clustered_rows))
    _, pattern_rows, counts = np.unique(pattern_of_row, return_index=True, return_counts=True)
    patterns, weights = (
        [clustering[pattern_rows] for clustering in sorted_clusterings],
        counts.astype(np.float64),
    )
    memberships = _Memberships.from_labels(np.column_stack(patterns))
    microclusters = _intersect_partitions(patterns, _MAX_MICROCLUSTERS)
    sizes = np.asarray(np.bincount(microclusters, weights), dtype=np.float64)
    groups, kept_groups = _merge_microclusters(
        memberships.aggregate_groups(microclusters, weights), sizes, n_clusters
    )
    group_memberships = memberships.aggregate_groups(groups[microclusters], weights)
    assignments, coassociations = _assign_to_groups(
        memberships,
        _Memberships(group_memberships.clusters[kept_groups], group_memberships.is_assigned[kept_groups]),
    )
    ranks = np.argsort(np.argsort(-np.bincount(assignments, weights), kind="stable"))
    labels[clustered_rows] = ranks[assignments][pattern_of_row]
    confidence[clustered_rows] = (coassociations * memberships.is_assigned.mean(axis=1))[pattern_of_row]
    return ConsensusLabels(labels, confidence)


def _intersect_partitions(clusterings: list[IntArray], max_parts: int) -> IntArray:
    """Refine the first clustering by each later one, skipping any that would exceed `max_parts` parts."""
    microclusters = np.unique(clusterings[0], return_inverse=True)[1]
    for labels in clusterings[1:]:
        parts, refined = np.unique(microclusters * (labels.max() + 2) + labels, return_inverse=True)
        microclusters = refined if len(parts) <= max_parts else microclusters
    return microclusters


def _merge_microclusters(
    microclusters: _Memberships, weights: FloatArray, n_clusters: int | None
) -> tuple[IntArray, IntArray]:
    """Return each microcluster's group, and the groups that become clusters.

    Disputed rows form small groups, so a group is kept only if it has the largest part of some input cluster.
    """
    distances = 1 - microclusters.compute_coassociation(microclusters)
    indices = np.arange(len(weights))
    if len(weights) == 1:
        return indices, indices
    distances = np.maximum(distances, distances.T)
    np.fill_diagonal(distances, 0)
    tree = build_linkage_tree(
        Sample(distances, weights, indices, indices, Distance("precomputed")), "average"
    )

    def cut_tree(n_groups: int) -> tuple[IntArray, IntArray]:
        groups = tree.label_leaves(tree.get_cluster_roots(n_groups))
        sizes = np.bincount(groups, weights)
        overlaps = microclusters.aggregate_groups(groups, weights).clusters.multiply(sizes[:, None]).tocsc()
        main_groups = np.unique(np.ravel(overlaps.argmax(axis=0))[np.diff(overlaps.indptr) > 0])
        return groups, main_groups[np.argsort(-sizes[main_groups], kind="stable")][:n_clusters]

    if n_clusters is None:
        return cut_tree(tree.count_clusters_at(_MAJORITY_DISTANCE))
    n_groups = bisect_left(
        range(len(weights)), n_clusters, 1, key=lambda n_groups: len(cut_tree(n_groups)[1])
    )
    return cut_tree(n_groups)


def _assign_to_groups(memberships: _Memberships, groups: _Memberships) -> tuple[IntArray, FloatArray]:
    """Return each row's group of highest co-association, and that co-association."""
    assignments, coassociations = (
        np.empty(len(memberships.is_assigned), dtype=np.int64),
        np.empty(len(memberships.is_assigned)),
    )

    def assign_block(start: int, stop: int) -> None:
        block = memberships.compute_coassociation(groups, slice(start, stop))
        assignments[start:stop], coassociations[start:stop] = block.argmax(axis=1), block.max(axis=1)

    block = _CELLS_PER_BLOCK // (len(groups.is_assigned) + memberships.is_assigned.shape[1]) + 1
    map_blocks(assign_block, len(assignments), block, stage="Assigning rows to clusters", uses_blas=True)
    return assignments, coassociations
