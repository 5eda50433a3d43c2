"""The levels of a multilevel optimization, and cuts to a given number of communities."""

import numpy as np

from covey.methods.communities.optimizers import Communities
from covey.runtime import IntArray, report_progress
from covey.spatial.graph import Graph, contract_graph, find_connected_components


def compute_level_labels(communities: Communities) -> list[IntArray]:
    """Return the node labels of each level, from the finest to the final communities."""
    levels = []
    groups = np.arange(len(communities.labels))
    for merge in communities.merges:
        groups = merge.take(groups).astype(np.int64)
        if groups.max() > communities.labels.max():
            levels.append(groups)
    return [*levels, communities.labels]


def merge_to_n_communities(
    graph: Graph, levels: list[IntArray], n_communities: int, resolution: float
) -> IntArray:
    """Greedily merge adjacent groups by modularity gain, from the coarsest level that has enough groups.

    Groups merge only within a group of the next level. `graph` must have at most `n_communities` connected
    components.
    """
    levels = [np.arange(graph.n_nodes), *levels, np.zeros(graph.n_nodes, dtype=np.int64)]
    depth = max(
        (depth for depth, level in enumerate(levels[:-1]) if level.max() + 1 >= n_communities), default=0
    )
    labels = levels[depth]
    total_weight = graph.weights.sum()
    graph = contract_graph(graph, labels.astype(np.int32))
    while (surplus := graph.n_nodes - n_communities) > 0:
        report_progress("Merging communities")
        degrees = graph.compute_degrees()
        edges = graph.to_csr().tocoo()
        parents = np.empty(graph.n_nodes)
        parents[labels] = levels[depth + 1]
        is_allowed = (edges.row < edges.col) & (parents[edges.row] == parents[edges.col])
        sources, targets = edges.row[is_allowed], edges.col[is_allowed]
        gains = edges.data[is_allowed] - resolution * degrees[sources] * (degrees[targets] / total_weight)
        best = np.argsort(-gains, kind="stable")[: surplus // 16 + 1]
        groups = find_connected_components(Graph.from_edges(sources[best], targets[best], graph.n_nodes))
        graph = contract_graph(graph, groups.astype(np.int32))
        labels = groups[labels]
    return labels
