"""Modularity optimization by Louvain (Blondel et al., 2008) and Leiden (Traag et al., 2019).

Louvain moves each node to the neighboring community with the largest gain, contracts each community to one
node, and repeats on the smaller graph. Leiden first refines each community into well-connected subcommunities
and contracts those, so that a later level can still move a subcommunity.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.communities.kernels import (
    GraphLevel,
    draw_visit_order,
    iter_local_moving_sweeps,
    refine_partition,
)
from covey.runtime import Frame, IntArray, emit_frame, map_frames, report_progress
from covey.spatial.graph import Graph, NodeArray, contract_graph, find_connected_components
from covey.spatial.labels import compute_compacted_indices, relabel_by_first_index

_MIN_MODULARITY_GAIN = 1e-3  # below this, a large graph gets no further pass
_OVERSEGMENTATION_FACTOR = 4
# Up to this many matrix entries, a graph gets several starts and is iterated to convergence.
MAX_SMALL_GRAPH_ENTRIES = 100_000
_WEAK_MODULARITY_FACTOR = 1.5  # multiple of a random graph's modularity

type Seed = int | np.random.Generator


class Communities(NamedTuple):
    labels: IntArray  # each community is connected
    modularity: float
    merges: list[NodeArray]  # per level, each node's index in the contracted graph
    n_iter: int


def run_louvain(graph: Graph, resolution: float = 1.0, seed: Seed = 0) -> Communities:
    return _run_multilevel_pass(
        graph, np.arange(graph.n_nodes), resolution, np.random.default_rng(seed), refine=False
    )


def run_leiden(
    graph: Graph, resolution: float = 1.0, seed: Seed = 0, max_iter: int = 10, oversegment_first: bool = True
) -> Communities:
    """Run passes, each from the previous partition, until the modularity gain is negligible.

    One community can absorb several true ones, which no later move separates. So with `oversegment_first` the
    first pass is Louvain at a higher resolution. That lowers the final modularity only if there are no true
    communities. A large graph gets a single start, so if its modularity is weak it is also optimized without
    oversegmentation.
    """
    rng = np.random.default_rng(seed)
    is_large = len(graph.indices) > MAX_SMALL_GRAPH_ENTRIES
    oversegment_first = oversegment_first and max_iter > 1
    if oversegment_first:
        communities = run_louvain(graph, _OVERSEGMENTATION_FACTOR * resolution, rng)
        with map_frames(None):  # the gain from merging these communities must not trigger a third pass
            previous_modularity = run_louvain(
                contract_graph(graph, communities.labels.astype(np.int32)), resolution, rng
            ).modularity
    else:
        communities = _run_multilevel_pass(graph, np.arange(graph.n_nodes), resolution, rng)
        previous_modularity = communities.modularity
    for n_iter in range(2, max_iter + 1):
        communities = _run_multilevel_pass(graph, communities.labels, resolution, rng)._replace(n_iter=n_iter)
        if communities.modularity - previous_modularity < (_MIN_MODULARITY_GAIN if is_large else 1e-12):
            break
        previous_modularity = communities.modularity
    if oversegment_first and is_large and communities.modularity < _compute_weak_modularity_threshold(graph):
        return select_max_modularity(
            [communities, run_leiden(graph, resolution, rng, max_iter, oversegment_first=False)]
        )
    return communities


def select_max_modularity(results: list[Communities]) -> Communities:
    return max(results, key=lambda communities: communities.modularity)


def _compute_weak_modularity_threshold(graph: Graph) -> float:
    """A random graph's modularity is about mean(sqrt(degree)) / mean(degree)."""
    return _WEAK_MODULARITY_FACTOR * float(np.sqrt(np.diff(graph.indptr)).sum()) / len(graph.indices)


def _run_multilevel_pass(
    graph: Graph, initial_labels: IntArray, resolution: float, rng: np.random.Generator, refine: bool = True
) -> Communities:
    """Alternate local moving, optional refinement and contraction, until the graph stops shrinking."""
    labels = initial_labels.astype(np.int32)
    degrees = graph.compute_degrees()
    merges: list[NodeArray] = []
    group_of_node = np.arange(graph.n_nodes, dtype=np.int32)
    scaled_resolution = resolution / float(degrees.sum() or 1)

    def make_frame() -> Frame:
        return Frame(f"Moving nodes, level {len(merges) + 1}", relabel_by_first_index(labels[group_of_node]))

    while True:
        report_progress("Finding communities", len(merges))
        level = GraphLevel(graph, degrees, scaled_resolution, draw_visit_order(graph.n_nodes, rng))
        for _ in iter_local_moving_sweeps(level, labels):
            emit_frame(make_frame)
        if refine:
            groups = refine_partition(level, labels)
        else:
            groups = find_connected_components(graph, labels).astype(np.int32)
        if groups.max() + 1 == graph.n_nodes:
            break
        graph = contract_graph(graph, groups)
        degrees = np.bincount(groups, degrees).astype(np.float64)
        labels = _contract_labels(labels if refine else groups, groups)
        group_of_node = groups.take(group_of_node)
        merges.append(groups)
    components = find_connected_components(graph, labels)
    return Communities(components[group_of_node], graph.compute_modularity(components, resolution), merges, 1)


def _contract_labels(labels: NodeArray, groups: NodeArray) -> NodeArray:
    """Return each group's community, renumbered consecutively."""
    group_labels = np.empty(groups.max() + 1, dtype=np.int32)
    group_labels[groups] = labels
    return compute_compacted_indices(np.bincount(group_labels) > 0).take(group_labels)
