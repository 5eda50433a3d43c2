"""A clustering of partitioned rows. Its fit covers a sample, and its predictor labels every partition."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from covey.diagnostics import has_code
from covey.methods.core import FitResult, Predictor
from covey.out_of_core.dataset import PreparedPartitions
from covey.out_of_core.partitioned_points import PartitionReader
from covey.out_of_core.partitions import Partition
from covey.out_of_core.predict import make_label_columns_function
from covey.out_of_core.writers import collect_output_columns
from covey.pipeline.clustering import Clustering
from covey.runtime import FloatArray, IntArray
from covey.spatial.unique_rows import find_unique_rows


class ClusterTotals(NamedTuple):
    """Per-cluster totals over all rows."""

    sizes: IntArray
    weights: FloatArray
    first_points: FloatArray  # (n_clusters, n_features) the lexicographic minimum; infinite if empty


@dataclass(frozen=True, eq=False)
class PartitionedClustering(Clustering):
    prepared: PreparedPartitions
    totals: ClusterTotals | None  # None if the sample holds every row

    @classmethod
    def from_sample_clustering(cls, clustering: Clustering) -> Self:
        """Count each cluster's rows in one pass, and renumber the clusters by those sizes."""
        prepared, fit = clustering.prepared, clustering.fit
        totals = None
        assert isinstance(prepared, PreparedPartitions)
        if not prepared.row_sample.has_all_rows:
            compute_totals = partial(_compute_totals, prepared.all_points.reader, fit.predictor)
            totals = prepared.all_points.partitions.map_reduce("Labeling", compute_totals, _merge_totals)
            fit, totals = _relabel_by_size(fit, totals)
        return cls(
            prepared,
            clustering.method,
            clustering.given_params,
            fit,
            totals,
            truth=clustering.truth,
            truth_weights=clustering.truth_weights,
        )

    @property
    def all_labels(self) -> IntArray:
        return self.full_fit.labels

    @cached_property
    def full_fit(self) -> FitResult:
        """The fit with every row's label and confidence. Memberships of a sample are dropped."""
        if self.totals is None:
            return self.fit
        compute_columns = make_label_columns_function(self.model, with_memberships=False)
        labels, confidence = collect_output_columns(
            self.prepared.all_points.partitions, compute_columns
        ).values()
        return replace(self.fit, labels=labels, confidence=confidence, memberships=None)

    def cut_tree(self, n_clusters: int | None, height: float | None) -> Clustering:
        clustering = super().cut_tree(n_clusters, height)
        sample_notes = [note for note in self.fit.notes if has_code(note, "partitioned_fit")]
        return replace(clustering, fit=replace(clustering.fit, notes=(*clustering.fit.notes, *sample_notes)))


def _compute_totals(reader: PartitionReader, predictor: Predictor, partition: Partition) -> ClusterTotals:
    n_clusters = predictor.n_clusters
    source = partition.source
    features = reader.preprocessor.transform(source)
    points = features.points
    weights = reader.get_weights(partition, source)[features.usable_mask]
    labels = predictor.assign(points).labels if len(points) else np.empty(0, np.int64)
    sizes = np.bincount(labels + 1, minlength=n_clusters + 1)[1:]
    cluster_weights = np.bincount(labels + 1, weights, n_clusters + 1)[1:].astype(np.float64)
    # Only points with the minimum first coordinate of their cluster need a full sort.
    minima = np.full(n_clusters + 1, np.inf)
    np.minimum.at(minima, labels, points[:, 0])
    candidates = np.flatnonzero(points[:, 0] == minima[labels])
    first_points = _find_first_points(points[candidates], labels[candidates], n_clusters)
    return ClusterTotals(sizes, cluster_weights, first_points)


def _merge_totals(left: ClusterTotals, right: ClusterTotals) -> ClusterTotals:
    n_clusters = len(left.sizes)
    candidates = np.vstack([left.first_points, right.first_points])
    first_points = _find_first_points(candidates, np.tile(np.arange(n_clusters), 2), n_clusters)
    return ClusterTotals(left.sizes + right.sizes, left.weights + right.weights, first_points)


def _find_first_points(points: FloatArray, labels: IntArray, n_clusters: int) -> FloatArray:
    """Return each cluster's lexicographically smallest point."""
    first_points = np.full((n_clusters + 1, points.shape[1]), np.inf)  # the last row is for the label -1
    order = np.lexsort(points.T[::-1])
    present_labels, first_indices = np.unique(labels[order], return_index=True)
    first_points[present_labels] = points[order[first_indices]]
    return first_points[:n_clusters]


def _relabel_by_size(fit: FitResult, totals: ClusterTotals) -> tuple[FitResult, ClusterTotals]:
    """Number the clusters as an in-memory fit would: by total weight, with ties broken by the first point."""
    n_clusters = len(totals.sizes)
    new_labels = np.append(np.arange(n_clusters), -1)
    if n_clusters and not fit.keeps_order:
        by_first_point = np.argsort(find_unique_rows(totals.first_points)[1], kind="stable")
        relabeled = replace(fit, labels=by_first_point).relabel_by_size(totals.weights[by_first_point])
        new_labels[by_first_point] = relabeled.labels
        fit = replace(relabeled, labels=new_labels[fit.labels])
    order = np.argsort(new_labels[:-1])
    order = order[: len(np.trim_zeros(totals.sizes[order], "b"))]
    return fit, ClusterTotals(totals.sizes[order], totals.weights[order], totals.first_points[order])
