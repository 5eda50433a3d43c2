"""The modularity of a graph partition."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covey.exceptions import InputError
from covey.metrics.labels import encode_labels
from covey.spatial.graph import Graph
from covey.spatial.networkx_edges import extract_edges
from covey.stats.index_alignment import align_arguments, align_to_nodes


def modularity(graph: Any, labels: ArrayLike, resolution: float = 1.0) -> float:
    """The fraction of edge weight within communities, minus its expectation in a random graph.

    Newman and Girvan (2004).

    Parameters
    ----------
    graph : matrix of shape (n_nodes, n_nodes), or NetworkX graph
        A sparse or dense adjacency matrix. A NetworkX graph has the edge weights that `covey.cluster` uses.
    labels : array-like of shape (n_nodes,)
        The communities, in node order. A node labeled -1 is a singleton community.
    resolution : float
        The multiplier of the expected fraction. Higher values favor smaller communities.

    Returns
    -------
    float
        At most 1. A graph without edges scores 0.

    Examples
    --------
    >>> round(modularity([[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]], [0, 0, 1, 1]), 3)
    0.5
    """
    if hasattr(graph, "adjacency"):
        labels = align_to_nodes(labels, list(graph), "labels")
        edges = extract_edges(graph)
        graph = Graph.from_edges(edges.sources, edges.targets, len(graph), edges.weights)
    else:
        graph, labels = align_arguments(graph=graph, labels=labels)
    graph = graph if isinstance(graph, Graph) else Graph.from_matrix(graph)
    codes = encode_labels(labels).to_cluster_codes().codes
    if len(codes) != graph.n_nodes:
        raise InputError(f"Expected one label for each of the {graph.n_nodes} nodes; got {len(codes)}.")
    codes = np.where(codes < 0, len(codes) + np.arange(len(codes)), codes)
    return float(graph.compute_modularity(codes, resolution))
