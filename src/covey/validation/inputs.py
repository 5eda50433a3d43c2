"""The input of cluster validation, and the quick validation that a summary includes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic
from covey.exceptions import InputError
from covey.metrics.labels import encode_labels
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import Dataset, PreparedData
from covey.pipeline.options import PreprocessOptions
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.runtime import FloatArray, IntArray
from covey.spatial.distance_matrix import compute_landmark_mds
from covey.spatial.distances import EUCLIDEAN
from covey.spatial.graph import Graph
from covey.spatial.sparse import is_sparse, to_dense
from covey.validation import ClusteredPoints, ValidationResult, reasons, run_quick_validation
from covey.validation.label_leakage import exclude_label_leaking_columns
from covey.validation.neighbor_support import NeighborSupport, compute_neighbor_support

_MDS_DIMENSIONS = 12
_MAX_GRAPH_DENSITY = 0.8  # a dense matrix with a larger fraction of nonzeros is validated as points
_UNDERFLOW_MAGNITUDE = 1e-100  # the squares of much smaller values underflow
_MAX_DISTANCE_STEPS = 40  # of a quantized distance


@dataclass(frozen=True, eq=False)
class ValidationInput:
    """A clustering and its data. Labels and weights have one entry per input row."""

    prepared: PreparedData
    labels: IntArray
    cluster_names: list[Any]  # the user's label for each cluster index

    @classmethod
    def from_clustering(cls, clustering: Clustering) -> ValidationInput:
        return cls(clustering.prepared, clustering.labels, list(range(clustering.labels.max() + 1)))

    @classmethod
    def from_labels(
        cls,
        dataset: Dataset,
        labels: Any,
        options: PreprocessOptions,
        preprocessor: Preprocessor | None = None,
    ) -> ValidationInput:
        """Prepare `dataset` for validating `labels`: one label per row, or the name of a column.

        `preprocessor` is the one that the labels were fitted with. If it is None, a new one is fitted.
        """
        if isinstance(labels, str):
            labels = dataset.get_label_column(labels)
            options = dataset.exclude_label_columns(options, labels.name)
        labels, weights = dataset.align_rows(labels=labels, sample_weight=options.sample_weight)
        options = replace(options, sample_weight=weights)
        codes, classes = encode_labels(_preserve_integers(labels)).to_cluster_codes()
        if preprocessor is None:
            prepared = dataset.preprocess(exclude_label_leaking_columns(dataset, options, codes))
        else:
            prepared = dataset.apply_preprocessor(preprocessor, options)
        if len(codes) != prepared.row_count:
            raise InputError(
                f"There are {len(codes):,} labels for {prepared.row_count:,} rows. "
                "Pass the rows that were clustered."
            )
        return cls(prepared, codes.copy(), classes.tolist())

    @property
    def preprocessor(self) -> Preprocessor:
        return self.prepared.preprocessor

    @property
    def features(self) -> FeatureMatrix:
        return self.prepared.features

    @cached_property
    def graph(self) -> Graph | None:
        """None for points, and for a full or signed similarity matrix, which is validated as points."""
        graph_table = self.prepared.dataset.graph
        if graph_table is None:
            return None
        adjacency = graph_table.adjacency_matrix
        is_full = (
            not is_sparse(adjacency) and np.count_nonzero(adjacency) > _MAX_GRAPH_DENSITY * adjacency.size
        )
        return None if is_full or adjacency.min() < 0 else Graph.from_matrix(adjacency)

    @cached_property
    def unreduced_points(self) -> ClusteredPoints:
        """The usable rows before any dimensionality reduction."""
        return self._build_clustered_points(
            self.preprocessor.before_reduction, self.features.before_reduction
        )

    @property
    def fitted_points(self) -> ClusteredPoints:
        """The usable rows as the method saw them."""
        if not self.preprocessor.reduction:
            return self.unreduced_points
        return self._build_clustered_points(self.preprocessor, self.features)

    @property
    def n_points(self) -> int:
        return len(self.features.fit_mask)

    def compute_row_support(self, rows: IntArray) -> NeighborSupport:
        if self.graph is not None:
            from covey.validation.communities import compute_node_support

            support, second_best_clusters, is_outlier = compute_node_support(self.graph, self.labels)
            return NeighborSupport(support[rows], second_best_clusters[rows], is_outlier[rows])
        distance = self.preprocessor.before_reduction.distance
        return compute_neighbor_support(
            self.unreduced_points, EUCLIDEAN if distance.is_precomputed else distance, rows
        )

    def _build_clustered_points(self, preprocessor: Preprocessor, features: FeatureMatrix) -> ClusteredPoints:
        """The validation tests need coordinates, so similarities and distances are embedded by MDS."""
        points = features.points
        distance_step = 0.0
        column_names: tuple[str, ...] = ()
        if self.prepared.dataset.graph is not None:
            similarities = to_dense(points + points.T)
            distances = np.sqrt(similarities.max() - similarities) * ~np.eye(len(self.labels), dtype=bool)
            points = compute_landmark_mds(distances, _MDS_DIMENSIONS)
        elif preprocessor.distance.is_precomputed:
            # A quantized distance counts differing categories, as Hamming's does. Its root is Euclidean.
            distance_step = _estimate_distance_step(points)
            points = compute_landmark_mds(np.sqrt(abs(points)) if distance_step else points, _MDS_DIMENSIONS)
        else:
            magnitude = abs(points[:1000]).max()
            if 0 < magnitude < _UNDERFLOW_MAGNITUDE:
                points = points / magnitude
            if not is_sparse(points):
                column_names = _list_source_columns(preprocessor)

        labels = self.labels
        weights = self.prepared.weights
        if not features.usable_mask.all():
            labels = labels[features.usable_mask]
            weights = None if weights is None else weights[features.usable_mask]
        return ClusteredPoints(points, labels, weights, distance_step**0.5, column_names)


def _list_source_columns(preprocessor: Preprocessor) -> tuple[str, ...]:
    """The feature names, with each one-hot indicator named by its column."""
    encoder = preprocessor.encoder
    sources = (name for name, levels in encoder.categories.items() for _ in levels)
    source_by_indicator = dict(zip(encoder.one_hot_names, sources, strict=True))
    return tuple(source_by_indicator.get(name, name) for name in preprocessor.feature_names)


def _estimate_distance_step(distances: FloatArray) -> float:
    """The spacing of the distances if they take a few evenly spaced values, else 0."""
    stride = len(distances) // 200 + 1
    scale = distances.max() or 1.0
    steps = np.diff(np.unique((distances[::stride, ::stride] / scale).round(6)))
    is_quantized = 1 < len(steps) <= _MAX_DISTANCE_STEPS and np.median(steps) < 1.1 * steps.min()
    return float(scale * np.median(steps)) if is_quantized else 0.0


def validate_clustering_quickly(clustering: Clustering) -> ValidationResult:
    """Run the quick tests, in the space before any dimensionality reduction."""
    inputs = ValidationInput.from_clustering(clustering)
    if inputs.graph is None:
        return replace(
            run_quick_validation(inputs.unreduced_points), passed_method_test=clustering.fit.passed_null_test
        )
    from covey.validation.communities import measure_community_separation

    return measure_community_separation(inputs.graph, inputs.labels)


def describe_quick_verdict(clustering: Clustering) -> list[Diagnostic]:
    """A note for the summary, or none if there are fewer than two clusters."""
    if clustering.labels.max() < 1:
        return []
    result = validate_clustering_quickly(clustering)
    verdict = result.verdict
    scope = " in the original space" if clustering.preprocessor.reduction else ""
    text = (
        f"Trust (quick validation): {verdict}{scope}; {reasons.summarize_verdict(result)} "
        "(`covey trust` runs every test)."
    )
    return [Diagnostic("quick_verdict", text, verdict=verdict)]


def _preserve_integers(labels: Any) -> Any:
    """NumPy would convert an integer column with missing values to floats."""
    has_missing = labels.null_count() if hasattr(labels, "null_count") else getattr(labels, "hasnans", False)
    return labels.to_list() if has_missing else labels
