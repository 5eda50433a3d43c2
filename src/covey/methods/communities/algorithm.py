"""The fit shared by Louvain and Leiden: build the graph, select the resolution, keep the best start."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.methods.communities.optimizers import MAX_SMALL_GRAPH_ENTRIES, Communities, select_max_modularity
from covey.methods.communities.parameter_selection import ResolutionSelector, select_parameters
from covey.methods.communities.parameters import MAX_DEFAULT_STARTS, CommunityParams
from covey.methods.communities.tree_cut import compute_level_labels, merge_to_n_communities
from covey.methods.core import AffinityMatrix, FitResult
from covey.methods.core.graph_helpers import (
    build_graph_predictor,
    build_input_graph,
    compute_internal_degree_fraction,
    describe_approximate_knn,
    describe_cluster_shortfall,
    merge_connected_components,
)
from covey.runtime import Frame, emit_frame, map_blocks, map_frames, use_threads
from covey.spatial.graph import Graph, find_connected_components
from covey.spatial.labels import relabel_by_first_index
from covey.stats.sample import Sample

_MIN_AGREEING_STARTS = 3  # by default, no more starts are run if these reach the same modularity
_MIN_PARALLEL_ENTRIES = 10_000


type CommunityOptimizer = Callable[[Graph, float, np.random.Generator], Communities]


def fit_communities(
    data: Sample | AffinityMatrix,
    params: CommunityParams,
    select_resolution: ResolutionSelector,
    *optimizers: CommunityOptimizer,
) -> FitResult:
    """Successive starts cycle through `optimizers`."""
    graph = build_input_graph(data, params.n_neighbors)
    resolution = select_parameters(data, graph, params, select_resolution).resolution

    def run_start(index: int) -> Communities:
        rng = np.random.default_rng([params.random_state, index])
        return optimizers[index % len(optimizers)](graph, resolution, rng)

    starts = _run_starts(run_start, params.n_init, len(graph.indices))
    hierarchy = _CommunityHierarchy(data, graph, resolution, select_max_modularity(starts), len(starts))
    result = hierarchy.cut(params.n_clusters)
    emit_frame(lambda: Frame("Best partition", relabel_by_first_index(result.labels)))
    return result


def _run_starts(
    run_start: Callable[[int], Communities], n_init: int | None, n_entries: int
) -> list[Communities]:
    """`n_entries` is the size of the adjacency matrix. Only the first start emits frames."""
    max_starts = n_init or int(
        np.clip(2 * np.sqrt(MAX_SMALL_GRAPH_ENTRIES / (n_entries + 1)), 1, MAX_DEFAULT_STARTS)
    )
    starts = [run_start(0)]

    def extend_starts(n_starts: int) -> None:
        n_done = len(starts)
        with map_frames(None), use_threads(1 if n_entries < _MIN_PARALLEL_ENTRIES else None):
            starts.extend(map_blocks(lambda index, _: run_start(n_done + index), n_starts - n_done, 1))

    extend_starts(min(_MIN_AGREEING_STARTS, max_starts))
    if n_init or np.ptp([start.modularity for start in starts]) > 1e-9:
        extend_starts(max_starts)
    return starts


@dataclass(frozen=True, eq=False)
class _CommunityHierarchy:
    """The levels of the best start, which can be cut to any number of communities without refitting."""

    data: Sample | AffinityMatrix
    graph: Graph
    resolution: float
    communities: Communities
    n_init: int

    def cut(self, n_clusters: int | None = None, height: float | None = None) -> FitResult:
        if height is not None:
            raise InputError(
                t"Communities cannot be cut by {Option('height')}. "
                t"Cut by {Option('n_clusters')}, or refit with another {Option('resolution')}."
            )
        graph = self.graph
        levels = compute_level_labels(self.communities)
        notes = describe_approximate_knn(self.data) + describe_cluster_shortfall(n_clusters, graph.n_nodes)
        if n_clusters is None:
            labels = levels[-1]
            modularity = self.communities.modularity
        else:
            components = find_connected_components(graph)
            n_components = int(components.max()) + 1
            if n_components > n_clusters:
                labels = merge_connected_components(self.data, components, n_clusters)
                message = t"The graph has {n_components:,} connected components, so some share a cluster."
                notes += (Diagnostic("disconnected_graph", message),)
            else:
                labels = merge_to_n_communities(graph, levels, n_clusters, self.resolution)
            modularity = graph.compute_modularity(labels, self.resolution)
        confidence = compute_internal_degree_fraction(graph, labels)
        result = FitResult(
            labels, confidence, build_graph_predictor(self.data, labels, confidence), tree=self, notes=notes
        )
        return replace(
            result,
            params={
                "resolution": self.resolution,
                "n_init": self.n_init,
                "n_clusters": None if n_clusters is None else result.n_clusters,
            },
            per_point={"levels": np.column_stack(levels)},
            facts={
                "modularity": modularity,
                "n_iter": self.communities.n_iter,
                "level_sizes": [int(level.max()) + 1 for level in levels],
            },
        )
