"""Change a partition's number of clusters along the weakest boundaries of the neighbor graph."""

import numpy as np

from covey.methods.communities.optimizers import run_louvain
from covey.methods.selection.space import NeighborSpace
from covey.runtime import IntArray
from covey.spatial.graph import contract_graph

_PART_SIZE = 6  # the resolution of the parts is the number of points over this


def merge_weakest_boundaries(space: NeighborSpace, labels: IntArray, n_clusters: int) -> IntArray:
    """Repeatedly merge the pair with the most edges for its sizes: average linkage on the graph."""
    links = contract_graph(space.graph, labels.astype(np.int32)).to_csr().toarray()
    sizes = np.bincount(labels).astype(np.float64)
    groups, is_active = np.arange(len(sizes)), np.ones(len(sizes), dtype=bool)
    while np.count_nonzero(is_active) > n_clusters:
        # The constant makes unconnected clusters merge smallest first.
        strengths = np.triu((links + 0.01) / np.outer(sizes, sizes) * np.outer(is_active, is_active), 1)
        kept, absorbed = divmod(int(strengths.argmax()), len(sizes))
        links[kept] += links[absorbed]
        links[:, kept] += links[:, absorbed]
        sizes[kept] += sizes[absorbed]
        is_active[absorbed] = False
        groups[groups == absorbed] = kept
    return groups[labels]


def split_weakest_parts(
    space: NeighborSpace, labels: IntArray, n_clusters: int, rng: np.random.Generator
) -> IntArray:
    """Separate the small communities that have the fewest edges to the rest of their cluster."""
    communities = run_louvain(space.graph, len(labels) / _PART_SIZE / space.neighbors.shape[1], rng).labels
    keys, parts = np.unique(labels * len(labels) + communities, return_inverse=True)
    parents, sizes = keys // len(labels), np.bincount(parts)
    edges = space.adjacency.tocoo()
    is_cut = (labels[edges.row] == labels[edges.col]) & (parts[edges.row] != parts[edges.col])
    costs = np.bincount(parts[edges.row], edges.data * is_cut)
    # Each cluster keeps its largest part.
    by_size = np.argsort(-sizes, kind="stable")
    costs[by_size[np.unique(parents[by_size], return_index=True)[1]]] = np.inf
    first_label = int(labels.max()) + 1
    separated = np.argsort(costs, kind="stable")[: min(n_clusters - first_label, np.isfinite(costs).sum())]
    parents[separated] = first_label + np.arange(len(separated))
    return np.asarray(parents[parts])
