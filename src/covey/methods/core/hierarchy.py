"""A binary merge tree in SciPy's numbering: the n leaves come first, and merge i creates node n + i.

Merges are sorted by height, so a forward loop visits children before parents, and a backward loop visits
parents first. No function is recursive, so the depth is unlimited.
"""

from dataclasses import dataclass

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel
from covey.spatial.labels import find_first_indices
from covey.spatial.union_find import find_root, union_sets


@dataclass(frozen=True, eq=False)
class LinkageTree:
    children: IntArray  # (n_leaves - 1, 2), the lower node index first
    heights: FloatArray  # (n_leaves - 1,), non-decreasing; distances, not squared distances
    sizes: FloatArray  # the weight of each node, leaves included

    @classmethod
    def from_edges(
        cls, sources: IntArray, targets: IntArray, heights: FloatArray, weights: FloatArray
    ) -> LinkageTree:
        """Build from merges sorted by height, each given by one leaf on either side, as in an MST."""
        n = len(weights)
        children, sizes = np.empty((n - 1, 2), dtype=np.int64), np.append(weights, np.empty(n - 1))
        _build_merge_nodes(np.array(sources), np.array(targets), np.arange(n), np.arange(n), children, sizes)
        return cls(children, heights, sizes)

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    def count_clusters_at(self, height: float) -> int:
        """How many clusters are left by the merges up to and including this height."""
        return self.n_leaves - int(np.searchsorted(self.heights, height, side="right"))

    def get_cluster_roots(self, n_clusters: int) -> IntArray:
        """The nodes that are left when the highest merges are undone."""
        first_undone = 2 * self.n_leaves - n_clusters
        undone_children = self.children[self.n_leaves - n_clusters :].reshape(-1)
        return (
            np.sort(undone_children[undone_children < first_undone])
            if n_clusters > 1
            else np.array([first_undone - 1])
        )

    def label_leaves(self, roots: IntArray) -> IntArray:
        """For each leaf, the index in `roots` of its nearest ancestor (or itself) there, or -1."""
        labels = np.full(len(self.sizes), -1)
        labels[roots] = np.arange(len(roots))
        _propagate_labels(self.children, labels)
        return labels[: self.n_leaves]

    def compute_parent_heights(self) -> FloatArray:
        """The height at which each node joins another; infinite for the root."""
        parent_heights = np.full(len(self.sizes), np.inf)
        parent_heights[self.children] = self.heights[:, None]
        return parent_heights

    def compute_leaf_ranges(self) -> tuple[IntArray, IntArray]:
        """Each node's first position and leaf count, in the leaf order that puts heavier branches first."""
        first, count = np.zeros(len(self.sizes), dtype=np.int64), np.ones(len(self.sizes), dtype=np.int64)
        _fill_leaf_ranges(self.children, self.sizes, first, count)
        return first, count

    def expand_to_rows(self, leaf_of_row: IntArray) -> LinkageTree:
        """The same tree with a leaf of weight 1 for each row. The rows of one leaf join at height 0.

        Rows with the leaf -1 join last, at twice the greatest height.
        """
        assigned_rows, unassigned_rows = np.flatnonzero(leaf_of_row >= 0), np.flatnonzero(leaf_of_row < 0)
        row_of_leaf = assigned_rows[find_first_indices(leaf_of_row[assigned_rows])]
        duplicate_rows = assigned_rows[row_of_leaf[leaf_of_row[assigned_rows]] != assigned_rows]
        first = self.compute_leaf_ranges()[0]
        merge_rows = row_of_leaf[np.argsort(first[: self.n_leaves])[first[self.children]]]
        top_height = 2 * self.heights.max(initial=0) or 1.0
        return LinkageTree.from_edges(
            np.concatenate((duplicate_rows, merge_rows[:, 0], unassigned_rows)),
            np.concatenate(
                (
                    row_of_leaf[leaf_of_row[duplicate_rows]],
                    merge_rows[:, 1],
                    np.full(len(unassigned_rows), assigned_rows[0]),
                )
            ),
            np.concatenate(
                (np.zeros(len(duplicate_rows)), self.heights, np.full(len(unassigned_rows), top_height))
            ),
            np.ones(len(leaf_of_row)),
        )

    def to_linkage_matrix(self) -> FloatArray:
        """SciPy's linkage matrix: for each merge its two nodes, its height and its size."""
        return np.column_stack((self.children, self.heights, self.sizes[self.n_leaves :]))


@kernel
def _build_merge_nodes(
    sources: IntArray,
    targets: IntArray,
    parent: IntArray,
    node_of_root: IntArray,
    children: IntArray,
    sizes: FloatArray,
) -> None:
    """Fill `children` (n - 1, 2) and the internal nodes of `sizes` (2n - 1,), by union-find.

    sources, targets: (n - 1,). parent, node_of_root: (n,) scratch, initially 0..n-1.
    """
    for merge in range(len(sources)):
        source_root, target_root = find_root(parent, sources[merge]), find_root(parent, targets[merge])
        children[merge, 0], children[merge, 1] = (
            min(node_of_root[source_root], node_of_root[target_root]),
            max(node_of_root[source_root], node_of_root[target_root]),
        )
        sizes[len(parent) + merge] = sizes[node_of_root[source_root]] + sizes[node_of_root[target_root]]
        union_sets(parent, source_root, target_root)
        node_of_root[min(source_root, target_root)] = len(parent) + merge


@kernel
def _propagate_labels(children: IntArray, labels: IntArray) -> None:
    """Give each unlabeled node its parent's label. children: (n - 1, 2). labels: (2n - 1,)."""
    for merge in range(len(children) - 1, -1, -1):
        for side in range(2):
            if labels[children[merge, side]] < 0:
                labels[children[merge, side]] = labels[len(children) + 1 + merge]


@kernel
def _fill_leaf_ranges(children: IntArray, sizes: FloatArray, first: IntArray, count: IntArray) -> None:
    """children: (n - 1, 2). sizes, first (initially 0) and count (initially 1): (2n - 1,)."""
    n = len(children) + 1
    for merge in range(n - 1):
        count[n + merge] = count[children[merge, 0]] + count[children[merge, 1]]
    for merge in range(n - 2, -1, -1):
        left, right = children[merge, 0], children[merge, 1]
        heavy, light = (left, right) if sizes[left] >= sizes[right] else (right, left)
        first[heavy], first[light] = first[n + merge], first[n + merge] + count[heavy]
