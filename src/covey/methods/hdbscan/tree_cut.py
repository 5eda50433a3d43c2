"""Labels from the condensed tree: for the selected clusters, a height, or a number of clusters."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic
from covey.methods.core import FitResult, LinkageTree, NearestNeighborPredictor
from covey.methods.hdbscan.condensed_tree import CondensedTree, condense_tree
from covey.methods.hdbscan.reachability import ReachabilityTree
from covey.runtime import FloatArray, Frame, IntArray, emit_frame
from covey.spatial.knn import find_exact_neighbors
from covey.stats.sample import Sample

_OUTLIER_HEIGHT_FACTOR = 5  # multiple of the median height at which a point first merges
_N_FRAMES = 24


@dataclass(frozen=True)
class CondensedTreeCutter:
    sample: Sample
    reachability_tree: ReachabilityTree
    tree: CondensedTree
    selected_nodes: IntArray
    params: Mapping[str, Any]

    def label_selected_clusters(self, epsilon: float) -> FitResult:
        return self._label_nodes(self.selected_nodes, epsilon)

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult:
        """A cut at `height` gives the DBSCAN clusters without their border points."""
        if n_clusters is None:
            cut_height = float(self.sample.distance.to_metric(height)) * (1 + 1e-12)
            return self._build_result(self._find_nodes_at_height(cut_height), cut_height)
        return replace(self._condense_to_leaf_count(n_clusters).cut_by_count(n_clusters), tree=self)

    def cut_by_count(self, n_clusters: int) -> FitResult:
        """Cut this condensed tree into `n_clusters`, or into its leaves if there are fewer."""
        nodes, surplus_nodes = self._split_nodes(n_clusters)
        if len(surplus_nodes):
            result = self._build_result(self._merge_surplus_nodes(nodes, surplus_nodes), np.inf)
        else:
            result = self._label_nodes(nodes)
        if result.n_clusters >= n_clusters:
            return result
        message = t"Requested {n_clusters:,} clusters, but the density has only {result.n_clusters:,} peaks."
        return replace(result, notes=(*result.notes, Diagnostic("fewer_clusters", message)))

    def emit_frames(self) -> None:
        """Emit frames at decreasing heights, with node indices as labels."""

        def make_frame(quantile: float) -> Frame:
            cut_height = float(np.quantile(self.tree.exit_height, quantile, method="higher"))
            return Frame(
                "Lowering the height", self._find_nodes_at_height(cut_height), extras={"height": cut_height}
            )

        for quantile in 1 - np.linspace(0, 0.97, _N_FRAMES) ** 2:
            emit_frame(partial(make_frame, quantile))
        emit_frame(
            lambda: Frame(
                "Selecting clusters",
                self.tree.find_selected_ancestors(self.selected_nodes)[self.tree.last_node],
            )
        )

    def _find_nodes_at_height(self, cut_height: float) -> IntArray:
        """Return the node that contains each point at `cut_height`, or -1."""
        tree = self.tree
        active_nodes = np.flatnonzero((tree.death <= cut_height) & (cut_height < tree.birth))
        return np.where(
            tree.exit_height <= cut_height, tree.find_selected_ancestors(active_nodes)[tree.last_node], -1
        )

    def _label_nodes(self, nodes: IntArray, epsilon: float = 0) -> FitResult:
        """Label each node's members at its birth. The root has no birth, so its outliers become noise."""
        node_of_point = self.tree.find_selected_ancestors(nodes)[self.tree.last_node]
        if 0 not in nodes:
            return self._build_result(node_of_point, np.inf)
        merge_heights = self.reachability_tree.height[self.reachability_tree.parent[: len(node_of_point)]]
        cut_height = max(epsilon, _OUTLIER_HEIGHT_FACTOR * float(np.median(merge_heights)))
        return self._build_result(
            np.where((merge_heights <= cut_height) | (self.tree.last_node > 0), node_of_point, -1), cut_height
        )

    def _build_result(self, node_of_point: IntArray, cut_height: float) -> FitResult:
        """A new row takes its nearest point's label, if within that cluster's birth and `cut_height`."""
        tree = self.tree
        node_min_heights, subtree_min_heights = tree.compute_min_heights()
        nodes = np.flatnonzero(np.bincount(node_of_point + 1)[1:])
        label_of_node = np.full(len(tree.parent) + 1, -1)
        label_of_node[nodes] = np.arange(len(nodes))
        labels = label_of_node[node_of_point]
        confidence = _compute_density_ratio(node_min_heights[node_of_point], tree.exit_height) * (
            node_of_point >= 0
        )
        node_radii = np.minimum(tree.birth, cut_height) * self.reachability_tree.alpha
        max_distances = self.sample.distance.from_metric(node_radii)[node_of_point]
        notes: tuple[Diagnostic, ...] = ()
        if step := self.reachability_tree.quantization_step:
            message = t"The values appear rounded, so gaps of up to {step:.3g} do not separate clusters."
            notes = (Diagnostic("quantized_values", message, step=step),)
        return FitResult(
            labels,
            confidence,
            NearestNeighborPredictor.from_sample(self.sample, labels, confidence, max_distances),
            self.params,
            tree=self,
            hierarchy=self._get_hierarchy,
            pictures={"dendrogram": (tree, self.sample.weights)},
            per_point={
                "outlier_scores": 1
                - _compute_density_ratio(subtree_min_heights[tree.last_node], tree.exit_height),
                "core_distances": self.reachability_tree.height[: len(labels)],
                "last_nodes": tree.last_node,
                "exit_heights": tree.exit_height,
            },
            per_cluster={"nodes": nodes, "stabilities": tree.stability[nodes]},
            facts={"condensed_tree": self._build_node_table()},
            notes=notes,
        )

    def _get_hierarchy(self) -> LinkageTree:
        return self.reachability_tree.hierarchy

    def _build_node_table(self) -> dict[str, Any]:
        parent, size, birth, death, stability, *_ = self.tree
        parent = np.append(-1, parent[1:])
        return {"parent": parent, "size": size, "birth": birth, "death": death, "stability": stability}

    def _condense_to_leaf_count(self, n_leaves: int) -> CondensedTreeCutter:
        """Halve `min_cluster_size` until the tree has `n_leaves` leaves or the size reaches one point."""
        tree = self.tree
        size = self.params["min_cluster_size"]
        min_weight = self.sample.weights.min()
        while tree.is_leaf.sum() < n_leaves and size > min_weight:
            size = max(size // 2 if isinstance(size, int) else size / 2, float(min_weight))
            tree = condense_tree(self.reachability_tree, size)
        if tree is self.tree:
            return self
        params = {**self.params, "min_cluster_size": size}
        return replace(self, tree=tree, selected_nodes=self.selected_nodes[:0], params=params)

    def _split_nodes(self, n_clusters: int) -> tuple[IntArray, IntArray]:
        """Split from the root until there are `n_clusters` nodes. Return them and any surplus nodes.

        Ancestors of the selected clusters split first, highest first; then the nodes with the largest second
        child. If the last split yields too many nodes, its smallest are the surplus.
        """
        tree = self.tree
        children: list[list[int]] = [[] for _ in tree.parent]
        for node in np.argsort(-tree.size[1:], kind="stable") + 1:
            children[tree.parent[node]].append(int(node))
        is_above_selection = np.zeros(len(children), dtype=bool)
        for node in self.selected_nodes:
            while node and not is_above_selection[tree.parent[node]]:
                node = tree.parent[node]
                is_above_selection[node] = True

        def get_priority(node: int) -> tuple[int, float, int]:
            if not children[node]:
                return 2, 0.0, node
            if is_above_selection[node]:
                return 0, -tree.death[node], node
            return 1, -tree.size[children[node][1]], node

        heap = [get_priority(0)]
        surplus_nodes = []
        while len(heap) < n_clusters and children[heap[0][-1]]:
            branches = children[heapq.heappop(heap)[-1]]
            kept = branches[: n_clusters - len(heap)]
            surplus_nodes = branches[n_clusters - len(heap) :]
            for child in kept:
                heapq.heappush(heap, get_priority(child))
        return np.sort([node for *_, node in heap]), np.array(surplus_nodes, dtype=np.int64)

    def _merge_surplus_nodes(self, nodes: IntArray, surplus_nodes: IntArray) -> IntArray:
        """Return each point's node, after merging every surplus node into its nearest sibling."""
        tree, sample = self.tree, self.sample
        node_of_point = tree.find_selected_ancestors(np.append(nodes, surplus_nodes))[tree.last_node]
        sibling_points = np.flatnonzero(
            np.isin(node_of_point, nodes[tree.parent[nodes] == tree.parent[surplus_nodes[0]]])
        )
        surplus_points = np.flatnonzero(np.isin(node_of_point, surplus_nodes))
        queries = sample.points[
            np.ix_(surplus_points, sibling_points) if sample.distance.is_precomputed else surplus_points
        ]
        nearest = find_exact_neighbors(sample.points[sibling_points], queries, 1, sample.distance)
        farthest_first = np.argsort(-nearest.distances[:, 0], kind="stable")
        nearest_sibling = dict(
            zip(
                node_of_point[surplus_points[farthest_first]],
                node_of_point[sibling_points[nearest.indices[farthest_first, 0]]],
                strict=True,
            )
        )
        node_of_point[surplus_points] = [nearest_sibling[node] for node in node_of_point[surplus_points]]
        return node_of_point


def _compute_density_ratio(peak_height: FloatArray, height: FloatArray) -> FloatArray:
    """Return (1 / height) / (1 / peak_height), capped at 1."""
    return np.divide(peak_height, height, out=np.ones(len(height)), where=peak_height < height)
