"""Merge or split the clusters of a finished fit by relabelling its anchors. Other clusters are unchanged."""

import heapq
from dataclasses import replace

import numpy as np

from covey.methods.core import FitResult, NearestNeighborPredictor
from covey.methods.hierarchical.linkage_tree import build_linkage_tree
from covey.methods.selection.generators import compute_cluster_means
from covey.runtime import FloatArray, IntArray
from covey.stats.sample import Sample


def compute_cluster_weights(fit: FitResult, weights: FloatArray) -> FloatArray:
    return np.asarray(np.bincount(fit.labels + 1, weights)[1:], dtype=np.float64)


def absorb_small_clusters(fit: FitResult, weights: FloatArray, min_size: float) -> FitResult:
    """Merge the smallest cluster into the one with the nearest centroid, until all weigh `min_size`."""
    centroids, sizes = _compute_centroids(fit), compute_cluster_weights(fit, weights)
    groups = np.arange(len(sizes))
    for _ in range(len(sizes) - 1):
        smallest = int(sizes.argmin())
        if sizes[smallest] >= min_size:
            break
        distances = np.linalg.norm(centroids - centroids[smallest], axis=1)
        distances[groups == smallest] = np.inf
        nearest = groups[distances.argmin()]
        sizes[nearest] += sizes[smallest]
        sizes[smallest] = np.inf
        groups[groups == smallest] = nearest
    return _merge_groups(fit, groups)


def merge_to_count(fit: FitResult, weights: FloatArray, n_clusters: int) -> FitResult:
    """Merge clusters by Ward linkage of their centroids."""
    sample = Sample.from_rows(_compute_centroids(fit), compute_cluster_weights(fit, weights))
    tree = build_linkage_tree(sample, "ward")
    groups = tree.label_leaves(tree.get_cluster_roots(min(n_clusters, len(sample.points))))
    return _merge_groups(fit, groups[sample.point_of_row])


def split_to_count(fit: FitResult, n_clusters: int) -> FitResult:
    """Repeatedly halve the cluster with the largest sum of squares. Every point of `fit` is an anchor."""
    anchors, labels = _get_anchors(fit), fit.labels.copy()
    heap: list[tuple[float, int, IntArray, IntArray]] = []

    def push_split(label: int, members: IntArray) -> None:
        offsets = anchors.points[members] - anchors.points[members].mean(axis=0)
        squares = np.square(offsets).sum(axis=0)
        is_upper = offsets[:, squares.argmax()] > 0
        if is_upper.any() and not is_upper.all():
            heapq.heappush(heap, (-squares.sum(), label, members[~is_upper], members[is_upper]))

    # The first block is noise.
    blocks = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels + 1))[:-1])
    for label, members in enumerate(blocks[1:]):
        push_split(label, members)
    for new_label in range(fit.n_clusters, n_clusters):
        if not heap:
            break
        _, label, lower, upper = heapq.heappop(heap)
        labels[upper] = new_label
        push_split(label, lower)
        push_split(new_label, upper)
    return FitResult(labels, fit.confidence, replace(anchors, labels=labels))


def _get_anchors(fit: FitResult) -> NearestNeighborPredictor:
    assert isinstance(fit.predictor, NearestNeighborPredictor)
    return fit.predictor


def _compute_centroids(fit: FitResult) -> FloatArray:
    anchors = _get_anchors(fit)
    return compute_cluster_means(anchors.points, anchors.labels + 1)[1 : fit.n_clusters + 1]


def _merge_groups(fit: FitResult, groups: IntArray) -> FitResult:
    """Merge the clusters that have the same value in `groups`."""
    new_labels = np.append(np.unique(groups, return_inverse=True)[1], -1)
    return fit.replace_fields(
        labels=new_labels[fit.labels], predictor=fit.predictor.relabel_clusters(new_labels)
    )
