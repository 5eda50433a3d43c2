"""The condensed tree, and cluster selection from it.

Merges at equal height count as one event. Ties are common, because many edges equal the same core distance,
and this makes the tree independent of which tied edge the MST contains.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.hdbscan.reachability import ReachabilityTree
from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.spatial.core_distances import WEIGHT_TOLERANCE_FACTOR

_TIE_RATIO = 1 - 1e-9


class CondensedTree(NamedTuple):
    """Nodes are candidate clusters. The root is 0, and a parent comes before its children."""

    parent: IntArray
    size: FloatArray  # at birth
    birth: FloatArray  # the height at which it splits from its siblings; infinite for the root
    death: FloatArray  # the height at which it splits or dissolves
    stability: (
        FloatArray  # the sum over its rows of the range of lambda = 1 / height in which each is a member
    )
    last_node: IntArray  # for each point, the deepest node that contains it
    exit_height: FloatArray  # for each point, the height below which it leaves that node

    @property
    def is_leaf(self) -> BoolArray:
        return np.logical_not(np.bincount(self.parent[1:], minlength=len(self.parent)))

    def find_selected_ancestors(self, nodes: IntArray) -> IntArray:
        """Return each node's highest ancestor (or itself) in `nodes`, or -1."""
        ancestors = np.full(len(self.parent), -1)
        ancestors[nodes] = nodes
        _propagate_to_descendants(self.parent, ancestors)
        return ancestors

    def compute_min_heights(self) -> tuple[FloatArray, FloatArray]:
        """Return the minimum height in each node and in its subtree, ignoring point masses at height 0."""
        node_minima = np.where(self.death > 0, self.death, np.inf)
        if not self.death.all():
            np.minimum.at(
                node_minima, self.last_node[self.exit_height > 0], self.exit_height[self.exit_height > 0]
            )
        subtree_minima = node_minima.copy()
        _propagate_subtree_minima(self.parent, subtree_minima)
        return node_minima, subtree_minima


def condense_tree(reachability_tree: ReachabilityTree, min_size: float) -> CondensedTree:
    n_points = reachability_tree.hierarchy.n_leaves
    sizes = reachability_tree.hierarchy.sizes
    n_linkage_nodes = len(reachability_tree.height)
    max_nodes = int(min(n_linkage_nodes, 2 * sizes[-1] / min_size + 2))
    parent = np.zeros(max_nodes, dtype=np.int64)
    node_fields = np.zeros((4, max_nodes))
    size, birth, death, stability = node_fields
    tree = CondensedTree(
        parent, size, birth, death, stability, np.empty(n_linkage_nodes, np.int64), np.empty(n_linkage_nodes)
    )
    min_height = (
        np.min(reachability_tree.height, where=reachability_tree.height > 0, initial=np.inf) / 4
    )  # replaces a height of 0
    branch_counts = np.zeros(n_linkage_nodes, dtype=np.int32)
    n_nodes = _fill_condensed_tree(
        reachability_tree.parent,
        reachability_tree.height,
        sizes,
        min_size * WEIGHT_TOLERANCE_FACTOR,
        min_height,
        branch_counts,
        tree,
    )
    size, birth, death, stability = node_fields[:, :n_nodes].copy()
    return CondensedTree(
        parent[:n_nodes].copy(),
        size,
        birth,
        death,
        stability,
        tree.last_node[:n_points],
        tree.exit_height[:n_points],
    )


@kernel
def _fill_condensed_tree(
    parent: IntArray, height: FloatArray, size: FloatArray, min_size: float, min_height: float,
    branch_counts: np.ndarray, tree: CondensedTree,
) -> int:  # fmt: skip
    """Fill `tree` and return its number of nodes. The other arrays have shape (2 * n_points - 1,).

    A bottom-up pass counts each event's branches of at least `min_size`. A top-down pass then creates a node
    for each branch of an event that has more than one.
    """
    root = len(parent) - 1
    n_nodes = 1
    for index in range(root):
        if size[index] >= min_size:
            branch_counts[parent[index]] += (
                branch_counts[index] if height[index] >= _TIE_RATIO * height[parent[index]] else 1
            )
    tree.last_node[root], tree.exit_height[root] = 0, height[root]
    tree.size[0] = size[root]
    tree.birth[0] = np.inf
    tree.death[0] = height[root]
    tree.stability[0] = size[root] / max(height[root], min_height)
    for index in range(root - 1, -1, -1):
        parent_index = parent[index]
        node = tree.last_node[parent_index]
        if size[index] < min_size:
            tree.last_node[index], tree.exit_height[index] = node, tree.exit_height[parent_index]
        elif height[index] >= _TIE_RATIO * height[parent_index]:
            tree.last_node[index], tree.exit_height[index] = node, tree.exit_height[parent_index]
            branch_counts[index] = branch_counts[parent_index]
        else:
            if branch_counts[parent_index] > 1:
                tree.parent[n_nodes] = node
                tree.size[n_nodes] = size[index]
                tree.birth[n_nodes] = tree.exit_height[parent_index]
                node, n_nodes = n_nodes, n_nodes + 1
            tree.last_node[index] = node
            tree.exit_height[index] = height[index]
            tree.death[node] = height[index]
            tree.stability[node] += size[index] * (
                1 / max(height[index], min_height) - 1 / height[parent_index]
            )
    return n_nodes


def select_clusters(
    tree: CondensedTree,
    select_leaves: bool = False,
    allow_root: bool = False,
    epsilon: float = 0,
    max_size: float | None = None,
) -> IntArray:
    """Return the nodes that become clusters: the leaves, or the selection by excess of mass."""
    is_leaf = tree.is_leaf
    if select_leaves:
        is_marked = is_leaf
    else:
        is_marked = tree.size * WEIGHT_TOLERANCE_FACTOR <= (max_size or np.inf)
        _mark_stable_nodes(tree.parent, tree.stability, is_marked, np.zeros(len(is_marked)))
    is_marked = is_marked | (~is_leaf & (tree.death < epsilon))
    is_marked[0] &= allow_root
    return np.flatnonzero(
        tree.find_selected_ancestors(np.flatnonzero(is_marked)) == np.arange(len(is_marked))
    )


@kernel
def _mark_stable_nodes(
    parent: IntArray, stability: FloatArray, is_marked: BoolArray, subtree_stability: FloatArray
) -> None:
    """Unmark each node that is less stable than the best selection below it. Arrays are (n_nodes,)."""
    for node in range(len(parent) - 1, -1, -1):
        is_marked[node] = is_marked[node] and stability[node] >= subtree_stability[node]
        subtree_stability[parent[node]] += stability[node] if is_marked[node] else subtree_stability[node]


@kernel
def _propagate_to_descendants(parent: IntArray, ancestors: IntArray) -> None:
    for node in range(1, len(parent)):
        if ancestors[parent[node]] >= 0:
            ancestors[node] = ancestors[parent[node]]


@kernel
def _propagate_subtree_minima(parent: IntArray, values: FloatArray) -> None:
    for node in range(len(parent) - 1, 0, -1):
        if values[node] < values[parent[node]]:
            values[parent[node]] = values[node]
