"""Conversions from a sample to a graph, and from the graph's clusters back to the sample."""

import numpy as np

from covey.diagnostics import Diagnostic
from covey.methods.core.affinities import AffinityMatrix
from covey.methods.core.predictors import NearestNeighborPredictor, Predictor, TransductivePredictor
from covey.runtime import FloatArray, IntArray
from covey.spatial.approximate_knn import should_approximate
from covey.spatial.graph import Graph, build_knn_graph, find_connected_components
from covey.spatial.labels import find_first_indices
from covey.spatial.mst import compute_mst
from covey.stats.sample import Sample

_MAX_MST_POINTS = 5000  # used to measure the distances between components


def build_input_graph(data: Sample | AffinityMatrix, n_neighbors: int) -> Graph:
    """The given graph, or the kNN graph of the points. Isolated point masses get only self-loops."""
    if isinstance(data, AffinityMatrix):
        return Graph.from_matrix(data.matrix)
    if data.has_isolated_point_masses:
        return Graph.from_matrix(np.diag(data.weights))
    return build_knn_graph(data.points, n_neighbors, data.distance, data.weights)


def describe_approximate_knn(data: Sample | AffinityMatrix) -> tuple[Diagnostic, ...]:
    if isinstance(data, Sample) and should_approximate(data.points, None, data.distance):
        message = "The nearest neighbors were found approximately, with a recall of 95% or more."
        return (Diagnostic("approximate_neighbors", message),)
    return ()


def describe_cluster_shortfall(requested: int | None, distinct_count: int) -> tuple[Diagnostic, ...]:
    if requested is None or requested <= distinct_count:
        return ()
    message = t"Asked for {requested} clusters, but there are only {distinct_count} distinct rows."
    return (Diagnostic("too_few_clusters", message),)


def compute_internal_degree_fraction(graph: Graph, labels: IntArray) -> FloatArray:
    """For each node, the fraction of its weighted degree that stays in its cluster."""
    degrees = graph.compute_degrees()
    fractions = np.divide(
        graph.compute_internal_degrees(labels), degrees, out=np.ones(len(labels)), where=degrees > 0
    )
    return np.asarray(np.minimum(fractions, 1))


def build_graph_predictor(
    data: Sample | AffinityMatrix, labels: IntArray, confidence: FloatArray
) -> Predictor:
    if isinstance(data, AffinityMatrix):
        return TransductivePredictor(np.arange(labels.max() + 1))
    return NearestNeighborPredictor.from_sample(data, labels, confidence, np.full(len(labels), np.inf))


def merge_connected_components(
    data: Sample | AffinityMatrix, components: IntArray, group_count: int
) -> IntArray:
    """Merge connected components into `group_count` groups, and return each node's group.

    Components of points merge by single linkage. A graph has no distances, so its smallest share one group.
    """
    sizes = np.bincount(components)
    if isinstance(data, AffinityMatrix):
        return np.asarray(
            np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), group_count - 1)[components]
        )
    strided = np.arange(0, len(components), len(components) // _MAX_MST_POINTS + 1)
    indices = np.union1d(strided, find_first_indices(components))
    points = data.points[np.ix_(indices, indices) if data.distance.is_precomputed else indices]
    sources, targets, _ = compute_mst(points, data.distance)
    sources, targets = components[indices[sources]], components[indices[targets]]
    is_crossing = sources != targets
    sources, targets = sources[is_crossing], targets[is_crossing]
    groups = np.arange(len(sizes))
    # Repeat, because an edge may join components that are already merged.
    while (surplus := int(groups.max()) + 1 - group_count) > 0:
        shortest = np.flatnonzero(groups[sources] != groups[targets])[:surplus]
        groups = find_connected_components(
            Graph.from_edges(groups[sources[shortest]], groups[targets[shortest]], surplus + group_count)
        )[groups]
    return groups[components]
