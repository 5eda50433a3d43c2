"""The notes in the summary of a graph's clustering."""

import numpy as np

from covey.diagnostics import Diagnostic
from covey.formatting import format_count, format_list, truncate_text
from covey.io.graphs import GraphTable
from covey.pipeline.clustering import Clustering
from covey.pipeline.graph_dataset import build_affinities
from covey.spatial.graph import Graph
from covey.spatial.sparse import is_sparse


def describe_graph_fit(graph: GraphTable, clustering: Clustering) -> list[Diagnostic]:
    notes = [*_describe_modularity(graph, clustering), _describe_used_edges(graph, clustering)]
    if isolated_count := np.count_nonzero(clustering.labels < 0):
        message = f"A node with no edge to another is in no cluster: there are {isolated_count:,}."
        notes.append(Diagnostic("isolated_nodes", message))
    return notes


def _describe_used_edges(graph: GraphTable, clustering: Clustering) -> Diagnostic:
    adjacency = graph.adjacency_matrix
    if is_sparse(adjacency):
        has_edge = adjacency != 0
        edge_count = (np.count_nonzero(adjacency.diagonal()) + (has_edge + has_edge.T).sum()) // 2
        message = f"Used the {format_count(int(edge_count), 'edge')}"
    else:
        message = "Used the affinity matrix"
    if attribute_names := clustering.preprocessor.excluded_columns:
        message += f", and not the nodes' {format_list(map(truncate_text, attribute_names))}"
    return Diagnostic("used_edges", f"{message}.")


def _describe_modularity(graph: GraphTable, clustering: Clustering) -> list[Diagnostic]:
    """The modularity and, if the method selected the cluster count, its test against random graphs."""
    from covey.methods.communities.null_model import simulate_null_modularity

    fit = clustering.fit
    if "modularity" not in fit.facts:
        return []
    modularity = fit.facts["modularity"]
    if clustering.given_params.get("n_clusters") is not None or fit.n_clusters == 1:
        return [Diagnostic("modularity", f"The modularity is {modularity:.3f}.")]

    affinities = build_affinities(graph, clustering.method).matrix
    null_modularity = simulate_null_modularity(Graph.from_matrix(affinities), fit.params["resolution"])
    if modularity > null_modularity.upper_bound:
        conclusion = "The communities are beyond chance"
    else:
        conclusion = "This graph has no more community structure than chance"
    message = (
        f"{conclusion}: the modularity is {modularity:.3f}, "
        f"and random graphs with the same degrees reach {null_modularity.mean:.2f}."
    )
    return [Diagnostic("modularity_test", message)]
