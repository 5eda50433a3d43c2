"""Propagate the labels of the subsample to every point, at the requested number of clusters.

A *rare* cluster is one that the subsample does not contain. It is either found by `rare_clusters`, or it is
*remote*: a group of outliers that was excluded before subsampling. An *isolated* cluster, in contrast, is a
small one within the subsample (`isolated_clusters`).
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from covey.methods.auto.anchors import (
    MAX_DISTANCE_FACTOR,
    add_separating_axes,
    build_anchors,
    compute_group_noise_radii,
)
from covey.methods.auto.rare_clusters import find_rare_clusters
from covey.methods.auto.refinement import PointAssignment
from covey.methods.auto.subsample_clustering import SubsampleClustering
from covey.methods.auto.tree_cut import count_superclusters, cut_to_n_clusters, merge_small_clusters
from covey.methods.core import FitResult, NearestNeighborPredictor
from covey.methods.core.outliers import OutlierSplit
from covey.runtime import FloatArray, IntArray
from covey.spatial.knn import Neighbors, find_exact_neighbors
from covey.stats.sample import Sample

RARE_SEARCH_RATIO = 5  # search for rare clusters if the sample is this many times the subsample
MIN_NOISE_DISTANCE = 0.05  # in units of DensityGraph.scale


def make_single_point_fit(sample: Sample) -> FitResult:
    """Return the fit of a sample that has exactly one distinct point."""
    labels, confidence = np.zeros(1, dtype=np.int64), np.ones(1)
    return FitResult(
        labels,
        confidence,
        NearestNeighborPredictor(labels, sample.points, confidence, np.full(1, np.inf)),
        {"n_clusters": 1},
    )


@dataclass(frozen=True)
class LabelPropagator:
    """Labels each point like its anchor: the nearest point of the subsample or of a rare cluster."""

    clustering: SubsampleClustering
    rare_clusters: list[IntArray]  # remote clusters included
    anchors: NearestNeighborPredictor  # without labels; the rare clusters' points come first
    subsample_anchors: IntArray  # for each subsample point, its anchor's index among the non-rare anchors
    nearest_anchors: Neighbors  # for each point of the sample
    weights: FloatArray
    assign_noise: bool

    @classmethod
    def from_clustering(
        cls,
        split: OutlierSplit,
        clustering: SubsampleClustering,
        remote_clusters: list[IntArray],
        assign_noise: bool,
        rng: np.random.Generator,
    ) -> Self:
        """Search for rare clusters, then find each point's nearest anchor."""
        sample, counts, _, is_remote = split
        points = sample.points
        source_indices, first_copies, subsample_anchors = np.unique(
            clustering.source_indices, return_index=True, return_inverse=True
        )
        anchors = build_anchors(points[source_indices], clustering.projection)
        nearest = anchors.query_nearest(points)
        rare_clusters = []
        if len(points) > RARE_SEARCH_RATIO * len(clustering.source_indices):
            local_indices = np.flatnonzero(~is_remote)
            rows = local_indices if is_remote.any() else slice(None)  # a slice does not copy
            anchor, distance = first_copies[nearest.indices[rows, 0]], nearest.distances[rows, 0]
            rare_clusters = [
                local_indices[members]
                for members in find_rare_clusters(
                    points[rows], counts[rows], clustering, anchor, distance, rng
                )
            ]
        rare_clusters = [*remote_clusters, *rare_clusters]
        if rare_clusters:
            centers = [points[members].mean(axis=0) for members in remote_clusters]
            projection = add_separating_axes(clustering.projection, clustering.density_graph.scale, centers)
            # Rare points come first, so that they take precedence over their copies in the subsample.
            anchors = build_anchors(points[np.concatenate([*rare_clusters, source_indices])], projection)
            nearest = anchors.query_nearest(points)
        return cls(
            clustering, rare_clusters, anchors, subsample_anchors, nearest, sample.weights, assign_noise
        )

    def merge_all_clusters(self) -> Self:
        """Make the subsample one cluster. The gaps between merged clusters are no longer noise."""
        if self.clustering.n_clusters == 1:
            return self
        size = len(self.clustering.source_indices)
        assignment = PointAssignment(
            np.zeros(size, dtype=np.int64), np.ones(size), np.zeros(size, dtype=bool)
        )
        return replace(
            self,
            clustering=replace(
                self.clustering, assignment=assignment, ensemble_labels=np.empty((size, 0), dtype=np.int64)
            ),
        )

    def label_points(self, n_clusters: int | None = None, min_cluster_size: float = 0) -> FitResult:
        """Label every point, at the level with `n_clusters` clusters, or by default at the model's own level.

        Clusters of a total weight below `min_cluster_size` are merged.
        """
        clustering = self.clustering
        weight_per_point = self.weights.sum() / len(clustering.source_indices)
        rare_clusters = [
            members for members in self.rare_clusters if self.weights[members].sum() >= min_cluster_size
        ]
        if n_clusters is not None and n_clusters < clustering.n_clusters + len(rare_clusters):
            rare_clusters = rare_clusters[: self._count_rare_clusters_to_keep(rare_clusters, n_clusters)]
        if min_cluster_size:
            clustering = merge_small_clusters(clustering, min_cluster_size / weight_per_point)
        if n_clusters:
            clustering = cut_to_n_clusters(clustering, n_clusters - len(rare_clusters))
        predictor = self._build_predictor(clustering, rare_clusters)
        labels, confidence, _ = predictor.assign_from_neighbors(self.nearest_anchors)
        coarse_count = count_superclusters(clustering) if n_clusters is None and not rare_clusters else None
        return FitResult(labels, confidence, predictor, levels=(coarse_count,) if coarse_count else ())

    def _count_rare_clusters_to_keep(self, rare_clusters: list[IntArray], n_clusters: int) -> int:
        """Return the number of rare clusters in a level with `n_clusters` clusters.

        It is the excess of `n_clusters` over the subsample's clusters or, if that is more, the number of rare
        clusters among the `n_clusters` highest-weight clusters. At least one subsample cluster remains.
        """
        rare_weights = np.array([self.weights[members].sum() for members in rare_clusters])
        weights = np.bincount(self.clustering.assignment.labels) / len(self.clustering.source_indices)
        weights = np.append(weights * (self.weights.sum() - rare_weights.sum()), rare_weights)
        top_weight_count = np.count_nonzero(
            np.argsort(-weights, kind="stable")[:n_clusters] >= self.clustering.n_clusters
        )
        return max(n_clusters - self.clustering.n_clusters, min(int(top_weight_count), n_clusters - 1))

    def _build_predictor(
        self, clustering: SubsampleClustering, kept_rare_clusters: list[IntArray]
    ) -> NearestNeighborPredictor:
        """Give each anchor a label, a confidence and a noise radius. The rare anchors come first.

        kept_rare_clusters: the elements of `self.rare_clusters` that are clusters at this level.
        """
        subsample_labels = clustering.assignment.labels if self.assign_noise else clustering.labels
        representatives = _find_majority_members(self.subsample_anchors, subsample_labels)
        graph = clustering.density_graph
        max_distances = (
            np.maximum(MAX_DISTANCE_FACTOR * graph.distances[representatives, -1], MIN_NOISE_DISTANCE)
            * graph.scale
        )
        # These arrays have an entry for each subsample anchor. Those of the rare anchors are prepended.
        labels, confidence = subsample_labels[representatives], clustering.confidence[representatives]
        if self.rare_clusters:
            sizes = [len(members) for members in self.rare_clusters]
            # A rare cluster that this level omits takes the label of the nearest subsample point.
            points = self.anchors.points
            nearest_anchor = find_exact_neighbors(points[sum(sizes) :], points[: sum(sizes)], 1).indices[:, 0]
            is_kept = [any(members is kept for kept in kept_rare_clusters) for members in self.rare_clusters]
            is_kept_anchor = np.repeat(is_kept, sizes)
            rare_labels = clustering.n_clusters + np.repeat(np.arange(len(sizes)), sizes)
            labels = np.append(np.where(is_kept_anchor, rare_labels, labels[nearest_anchor]), labels)
            confidence = np.append(np.where(is_kept_anchor, 1.0, confidence[nearest_anchor]), confidence)
            max_distances = np.append(
                np.maximum(max_distances[nearest_anchor], compute_group_noise_radii(points, sizes)),
                max_distances,
            )
        if self.assign_noise:
            max_distances = np.full(len(labels), np.inf)
        predictor = replace(self.anchors, labels=labels, confidence=confidence, max_distance=max_distances)
        return predictor.drop_empty_clusters(self.nearest_anchors)


def _find_majority_members(groups: IntArray, labels: IntArray) -> IntArray:
    """For each group, the index of a member that has the group's most frequent label."""
    _, first_copies, counts = np.unique(
        groups * (len(labels) + 1) + labels + 1, return_index=True, return_counts=True
    )
    ranked = first_copies[np.lexsort((-counts, groups[first_copies]))]
    return ranked.compress(np.append(True, np.diff(groups[ranked]) > 0))
