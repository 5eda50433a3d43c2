"""Conversion of one level of a linkage tree to a fit result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.core import Curve, FitResult, LinkageTree, NearestNeighborPredictor, declare_parameter
from covey.methods.hierarchical.parameter_selection import (
    find_outlier_branches,
    select_cut_by_height_gap,
    select_cut_by_mdl,
)
from covey.runtime import FloatArray, Frame, IntArray, emit_frame
from covey.spatial.knn import find_exact_neighbors
from covey.stats.moments import compute_group_moments
from covey.stats.sample import Sample

_MAX_FRAME_CLUSTERS = 400


@dataclass(frozen=True)
class TreeCutParams:
    n_clusters: int | range | None = declare_parameter(
        None, "number of clusters, or a range to select it from", minimum=1, sweep=range(2, 11)
    )
    distance_threshold: float | None = declare_parameter(
        None, "cut the tree just below this height, instead of at n_clusters", minimum=0, is_distance=True
    )

    def __post_init__(self) -> None:
        if self.n_clusters is not None and self.distance_threshold is not None:
            raise InputError(
                t"Pass either {Option('n_clusters')} or {Option('distance_threshold')}, not both."
            )


@dataclass(frozen=True)
class LinkageTreeCutter:
    sample: Sample
    hierarchy: LinkageTree
    has_centroids: bool  # whether a centroid represents a cluster; false for single linkage
    resolved_params: Mapping[str, Any]

    def cut_by_params(self, params: TreeCutParams, top_down: bool = False) -> FitResult:
        """Cut at the level that `params` specifies or implies. `top_down` sets the order of the frames."""
        requested, curve = params.n_clusters, None
        if params.distance_threshold is not None:
            n_roots = self.hierarchy.count_clusters_at(np.nextafter(params.distance_threshold, -1))
        elif isinstance(requested, int):
            n_roots = requested
        else:
            curve = self._select_level(requested)
            n_roots = int(curve.chosen)
        if curve and not requested and not self.has_centroids:
            result = self._cut_excluding_outliers(n_roots)
        else:
            result = self.cut(n_roots)
        if curve and result.n_clusters < n_roots:
            curve = replace(curve, parameter="branches")
        self._emit_frames(min(n_roots, self.hierarchy.n_leaves), top_down)
        return replace(
            result, curve=curve, params={**result.params, "distance_threshold": params.distance_threshold}
        )

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult:
        tree = self.hierarchy
        requested = n_clusters or tree.count_clusters_at(height or 0.0)
        n_roots = min(requested, tree.n_leaves)
        notes: tuple[Diagnostic, ...] = ()
        if n_roots < requested:
            reason = "all rows are identical" if n_roots == 1 else f"there are only {n_roots} distinct rows"
            message = t"Found {n_roots} of the {requested} requested clusters, because {reason}."
            notes = (Diagnostic("fewer_clusters", message),)
        return self._build_result(tree.get_cluster_roots(n_roots), notes)

    def _cut_excluding_outliers(self, n_roots: int) -> FitResult:
        roots = self.hierarchy.get_cluster_roots(n_roots)
        is_outlier = find_outlier_branches(self.sample, self.hierarchy, roots)
        notes: tuple[Diagnostic, ...] = ()
        if is_outlier.any():
            message = (
                t"Outliers are labeled as noise. {Option('n_clusters', n_roots)} keeps them as clusters."
            )
            notes = (Diagnostic("outlier_branches", message),)
        return self._build_result(roots[~is_outlier], notes)

    def _build_result(self, roots: IntArray, notes: tuple[Diagnostic, ...]) -> FitResult:
        sample, tree = self.sample, self.hierarchy
        n_roots = len(roots)
        labels = tree.label_leaves(roots)
        if self.has_centroids and not sample.distance.is_precomputed:
            centroids = compute_group_moments(
                sample.points, sample.weights, labels, n_roots, diagonal=True
            ).means
            confidence = self._compute_centroid_confidence(labels, centroids)
        else:
            centroids = None
            confidence = self._compute_height_confidence(labels, roots)
        return FitResult(
            labels,
            confidence,
            NearestNeighborPredictor.from_sample(sample, labels, confidence, np.full(len(labels), np.inf)),
            {**self.resolved_params, "n_clusters": n_roots, "distance_threshold": None},
            centers=centroids,
            tree=self,
            hierarchy=partial(_return_tree, tree),
            notes=notes,
        )

    def _select_level(self, requested: range | None) -> Curve:
        select_cut = select_cut_by_mdl if self.has_centroids else select_cut_by_height_gap
        return select_cut(self.sample, self.hierarchy, requested)

    def _compute_centroid_confidence(self, labels: IntArray, centroids: FloatArray) -> FloatArray:
        """The confidence is 0 where another centroid is as near as the point's own."""
        if len(centroids) == 1:
            return np.ones(len(labels))
        nearest, distances = find_exact_neighbors(centroids, self.sample.points, 2, self.sample.distance)
        margin = 1 - distances[:, 0] / np.maximum(distances[:, 1], 1e-300)
        return np.where(nearest[:, 0] == labels, margin, 0.0)

    def _compute_height_confidence(self, labels: IntArray, roots: IntArray) -> FloatArray:
        """The confidence is 0 for a point that merges at the same height as its whole cluster."""
        tree = self.hierarchy
        merge_heights = np.maximum(tree.compute_parent_heights(), 1e-300)
        root_merge_heights = merge_heights[roots]
        merge_heights[roots] = 0
        return np.where(labels >= 0, 1 - merge_heights[: tree.n_leaves] / root_merge_heights[labels], 0.0)

    def _emit_frames(self, n_roots: int, top_down: bool) -> None:
        """Emit up to 40 geometrically spaced levels. The heavier side of a merge keeps its label."""
        tree = self.hierarchy
        max_clusters = n_roots if top_down else max(n_roots, min(_MAX_FRAME_CLUSTERS, tree.n_leaves))
        get_node_starts = cache(lambda: tree.compute_leaf_ranges()[0])

        def make_frame(level: int) -> Frame:
            roots = tree.get_cluster_roots(level)
            root_labels = np.searchsorted(
                np.sort(get_node_starts()[tree.get_cluster_roots(max_clusters)]), get_node_starts()[roots]
            )
            return Frame("Splitting" if top_down else "Merging", root_labels[tree.label_leaves(roots)])

        ratio = (1 if top_down else max_clusters) / n_roots
        for level in dict.fromkeys(round(n_roots * ratio ** (step / 39)) for step in range(39, -1, -1)):
            emit_frame(partial(make_frame, level))


def _return_tree(tree: LinkageTree) -> LinkageTree:
    """A picklable replacement for `lambda: tree`."""
    return tree
