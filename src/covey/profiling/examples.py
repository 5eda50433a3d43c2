"""Selecting a few representative rows or nodes of each cluster, which a summary names."""

import numpy as np

from covey.diagnostics import format_row_label
from covey.io.graphs import GraphTable
from covey.methods.core import FitResult
from covey.pipeline.clustering import Clustering
from covey.preprocessing.profile_columns import find_row_names, find_text_column
from covey.preprocessing.scaling import MAX_UNREDUCED_COLUMNS
from covey.profiling.trait_selection import MAX_PROFILED_CLUSTERS

_MAX_EXAMPLES = 4  # per cluster

type ExamplesByCluster = dict[int, list[str]]


def find_examples(clustering: Clustering) -> ExamplesByCluster:
    """Empty if the rows have no names, and their columns can describe the clusters."""
    dataset = clustering.dataset
    if dataset.graph is not None:
        return _find_central_nodes(dataset.graph, clustering.fit)
    if _has_embedding_features(clustering):
        return _find_central_rows(clustering)
    if dataset.table is None or dataset.table.array is not None:
        return {}
    row_names = find_row_names(dataset.table, clustering.preprocessor)
    return {} if row_names is None else _find_confident_rows(row_names, clustering.fit)


def _find_central_nodes(graph: GraphTable, fit: FitResult) -> ExamplesByCluster:
    """Each cluster's exemplar, then its members with the highest degree times confidence."""
    centrality = ((graph.adjacency_matrix != 0).sum(axis=1) * fit.confidence).round(6)
    if fit.exemplars is not None:
        centrality[fit.exemplars] = np.inf
    order = np.lexsort((graph.rank_node_names(), -centrality, fit.labels))
    sorted_labels = fit.labels[order]
    rank_in_cluster = np.arange(len(order)) - sorted_labels.searchsorted(sorted_labels)
    nodes = order[(sorted_labels >= 0) & (rank_in_cluster < _MAX_EXAMPLES)]
    examples: ExamplesByCluster = {}
    for label, name in zip(fit.labels[nodes].tolist(), graph.format_names(nodes), strict=True):
        examples.setdefault(label, []).append(name)
    return examples


def _find_confident_rows(row_names: list[str], fit: FitResult) -> ExamplesByCluster:
    """The members with the highest confidence. Names break ties, so that row order has no effect."""
    examples: ExamplesByCluster = {}
    for _, name, label in sorted(zip(-fit.confidence.round(6), row_names, fit.labels.tolist(), strict=True)):
        if label < 0:
            continue
        names = examples.setdefault(label, [])
        if len(names) < _MAX_EXAMPLES:
            names.append(name)
    return examples


def _has_embedding_features(clustering: Clustering) -> bool:
    """Whether the features are embedding vectors, whose single columns have no meaning."""
    preprocessor = clustering.preprocessor
    if preprocessor.array_width:
        return (
            isinstance(clustering.features.points, np.ndarray)
            and preprocessor.metric == "cosine"
            and len(preprocessor.used_columns) > MAX_UNREDUCED_COLUMNS
        )
    table = clustering.dataset.table
    return table is not None and bool(preprocessor.encoder.find_vector_columns(table))


def _find_central_rows(clustering: Clustering) -> ExamplesByCluster:
    """The rows nearest to each cluster's centroid: their texts, or else their index labels or row numbers."""
    is_array = bool(clustering.preprocessor.array_width)
    first_row_number = 0 if is_array else 1
    index = clustering.dataset.index
    texts = None if is_array else find_text_column(clustering.dataset.rows, clustering.preprocessor)
    row_indices = np.flatnonzero(clustering.features.usable_mask)
    labels = clustering.fit.labels[row_indices]

    examples: ExamplesByCluster = {}
    for cluster in range(min(int(labels.max()) + 1, MAX_PROFILED_CLUSTERS)):
        members = np.flatnonzero(labels == cluster)
        if not len(members):
            continue
        residuals = clustering.features.points[members]
        residuals -= residuals.mean(axis=0)
        squared_distances = np.einsum("ij,ij->i", residuals, residuals)
        nearest_rows = row_indices[members[np.argsort(squared_distances, kind="stable")]]
        if texts is None:
            examples[cluster] = [
                f"row {row + first_row_number if index is None else format_row_label(index, row)}"
                for row in nearest_rows[:_MAX_EXAMPLES]
            ]
        else:
            distinct_texts = texts.gather(nearest_rows).drop_nulls().unique(maintain_order=True)
            examples[cluster] = [f'"{text}"' for text in distinct_texts.head(_MAX_EXAMPLES)]
    return examples
