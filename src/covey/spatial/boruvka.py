"""Boruvka's minimum spanning tree algorithm: in each round, every component adds its shortest outgoing edge.

Most of those edges are in the kNN table. A point searches the tree only if an edge outside its kNN list could
be its component's shortest, and keeps the resulting lower bound for later rounds. All lengths are reduced
distances. See March, Ram and Gray (2010).

Threads update each component's bound without a lock. The race affects only the amount of pruning: every value
written is the length of a real edge, and a point finds its edge whenever that is within the bound.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel, map_blocks, report_progress
from covey.spatial.distances import compute_rdist
from covey.spatial.kdtree import (
    KDTree,
    compute_box_pair_rdist,
    count_points_near_box,
    fill_leaf_rdists,
    push_children,
    reduce_per_node,
    start_traversal,
)
from covey.spatial.knn import GemmPrefilter
from covey.spatial.knn_table import KNNTable, map_leaf_blocks
from covey.spatial.union_find import union_sets

_MIXED_COMPONENTS = -1
_NO_EDGE, _LIST_EXHAUSTED = -1, -2  # target sentinels: not searched yet; no outgoing edge in the kNN list
_INCLUSIVE_FACTOR = 1 + 2.0**-50  # with the offset, turns `<` into `<=`
_INCLUSIVE_OFFSET = 1e-307


class _BoruvkaState(NamedTuple):
    """All arrays are (n_points,) except `component_bound`, which is (n_components,)."""

    components: IntArray
    core_rdist: FloatArray
    targets: IntArray  # the other endpoint of the point's best edge so far
    edge_rdist: FloatArray  # the length of that edge
    lower_bound: FloatArray  # on the point's outgoing edges that are not in its kNN list
    component_bound: FloatArray  # the best edge length so far; negative to skip this round


def compute_boruvka_mst(
    knn_table: KNNTable, core_rdists: FloatArray, use_gemm: bool
) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the sources, targets and reduced mutual reachability distances of the edges, unsorted."""
    n = len(core_rdists)
    endpoints = np.empty((2, n - 1), dtype=np.int64)
    mst_rdists = np.empty(n - 1)
    sizes = np.ones(n)
    lower_bounds = np.maximum(core_rdists, knn_table.rdists[:, -1])
    state = _BoruvkaState(
        np.arange(n), core_rdists, np.full(n, _NO_EDGE), np.zeros(n), lower_bounds, np.empty(0)
    )
    search_edges = _make_gemm_search(knn_table) if use_gemm else _make_kdtree_search(knn_table, core_rdists)
    component_count = n
    bounds = np.empty(n)
    scratch = np.empty((2, n), dtype=np.int64)
    while component_count > 1:
        report_progress("Building the spanning tree", n - component_count, n - 1)
        state = state._replace(component_bound=bounds[:component_count])
        _reset_component_bounds(sizes[:component_count], state.component_bound)
        map_blocks(partial(_update_edges_from_knn, knn_table, state), n, 16_384)
        search_edges(state)
        new_edges = slice(n - component_count, None)
        component_count = _merge_components(
            state,
            scratch[0],
            scratch[1],
            sizes,
            endpoints[0, new_edges],
            endpoints[1, new_edges],
            mst_rdists[new_edges],
        )
    return endpoints[0], endpoints[1], mst_rdists


@kernel
def _reset_component_bounds(sizes: FloatArray, bounds: FloatArray) -> None:
    """Reset `bounds`, (n_components,). A negative bound makes a large component skip the round.

    Large components are the slowest to search, and small components will connect to them anyway.
    """
    largest, total = 0, 0.0
    for component in range(len(sizes)):
        largest = component if sizes[component] > sizes[largest] else largest
        total += sizes[component]
    for component in range(len(sizes)):
        bounds[component] = (
            -1.0 if component == largest or sizes[component] * len(sizes) > 4 * total else np.inf
        )


@kernel
def _update_edges_from_knn(knn_table: KNNTable, state: _BoruvkaState, start: int, stop: int) -> None:
    """For each point whose edge has become internal, find its shortest outgoing edge in the kNN table.

    The new edge is no shorter than the old one, so a point whose old edge exceeds the bound is skipped.
    """
    components, core_rdists, targets, edge_rdists, _, bounds = state
    for i in range(start, stop):
        component = components[i]
        best_target = targets[i]
        if (best_target == _LIST_EXHAUSTED) | (edge_rdists[i] > bounds[component]):
            continue
        if best_target == _NO_EDGE or components[best_target] == component:
            best_target, best_rdist = _LIST_EXHAUSTED, np.inf
            for rank in range(knn_table.indices.shape[1]):
                j = knn_table.indices[i, rank]
                rdist = knn_table.rdists[i, rank]
                rdist = rdist if rdist > core_rdists[i] else core_rdists[i]
                if rdist >= best_rdist:
                    break
                rdist = rdist if rdist > core_rdists[j] else core_rdists[j]
                if components[j] != component and rdist < best_rdist:
                    best_target, best_rdist = j, rdist
            targets[i], edge_rdists[i] = best_target, best_rdist
        if edge_rdists[i] < bounds[component]:
            bounds[component] = edge_rdists[i]


@kernel(inline=True)
def _get_search_limit(state: _BoruvkaState, i: int) -> float:
    """The length below which an edge from point `i` is useful, or 0 if no such edge can exist."""
    limit = state.component_bound[state.components[i]] * _INCLUSIVE_FACTOR + _INCLUSIVE_OFFSET
    limit = limit if limit < state.edge_rdist[i] else state.edge_rdist[i]
    return limit if state.lower_bound[i] < limit else 0.0


@kernel(inline=True)
def _try_edge(state: _BoruvkaState, i: int, j: int, rdist: float, limit: float) -> float:
    """Record the edge (i, j) if it leaves the component and is shorter than `limit`. Return the new limit."""
    rdist = rdist if rdist > state.core_rdist[i] else state.core_rdist[i]
    rdist = rdist if rdist > state.core_rdist[j] else state.core_rdist[j]
    component = state.components[i]
    if rdist >= limit or state.components[j] == component:
        return limit
    state.targets[i], state.edge_rdist[i] = j, rdist
    if rdist < state.component_bound[component]:
        state.component_bound[component] = rdist
    return rdist


def _make_kdtree_search(knn_table: KNNTable, core_rdists: FloatArray) -> Callable[[_BoruvkaState], None]:
    tree = knn_table.tree
    node_min_cores = reduce_per_node(tree, np.minimum, core_rdists)
    node_components = np.full(len(tree.start), _MIXED_COMPONENTS)

    def search_edges(state: _BoruvkaState) -> None:
        _label_node_components(tree, state.components, node_components)
        map_leaf_blocks(
            tree,
            partial(_search_leaves, tree, knn_table.points, state, node_components, node_min_cores),
            is_cheap=True,
        )

    return search_edges


@kernel
def _label_node_components(tree: KDTree, components: IntArray, node_components: IntArray) -> None:
    """Fill `node_components`, (n_nodes,), with the component of all of a node's points, if unique."""
    for node in range(len(node_components) - 1, -1, -1):
        if node < tree.first_leaf:
            node_components[node] = (
                node_components[2 * node + 1]
                if node_components[2 * node + 1] == node_components[2 * node + 2]
                else _MIXED_COMPONENTS
            )
            continue
        members = components[tree.start[node] : tree.stop[node]]
        mismatch_count = 0
        for i in range(len(members) if node_components[node] == _MIXED_COMPONENTS else 0):
            mismatch_count += members[i] != members[0]
        node_components[node] = _MIXED_COMPONENTS if mismatch_count else members[0]


@kernel
def _search_leaves(
    tree: KDTree,
    points: FloatArray,
    state: _BoruvkaState,
    node_components: IntArray,
    node_min_cores: FloatArray,
    first: int,
    last: int,
    stack: IntArray,
    scratch: FloatArray,
) -> None:
    """Search the kd-tree for outgoing edges from the points of the leaves in `range(first, last)`.

    points: (n_points, n_features), in tree order. scratch: (3, max_leaf_size).
    """
    leaf_rdists = scratch[2]
    for leaf in range(first, last):
        start = tree.start[leaf]
        count = tree.stop[leaf] - tree.start[leaf]
        max_limit = 0.0
        limits = scratch[0, :count]
        box_rdists = scratch[1, :count]
        for q in range(count):
            limits[q] = _get_search_limit(state, start + q)
            max_limit = limits[q] if limits[q] > max_limit else max_limit
        top = start_traversal(leaf, stack) if max_limit else 0
        while top > 0:
            top -= 1
            node = stack[top]
            if (
                node_components[node] == node_components[leaf] != _MIXED_COMPONENTS
                or compute_box_pair_rdist(tree, node, leaf) >= max_limit
            ):
                continue
            if not count_points_near_box(tree, node, leaf, node_min_cores[node], limits, box_rdists):
                continue
            if node < tree.first_leaf:
                top = push_children(tree, node, leaf, stack, top)
                continue
            for q in range(count):
                i, limit = start + q, limits[q]
                if box_rdists[q] < limit and node_components[node] != state.components[i]:
                    shared_limit = (
                        state.component_bound[state.components[i]] * _INCLUSIVE_FACTOR + _INCLUSIVE_OFFSET
                    )
                    limit = shared_limit if shared_limit < limit else limit
                    fill_leaf_rdists(tree, node, points[i], leaf_rdists)
                    for offset in range(tree.stop[node] - tree.start[node]):
                        if leaf_rdists[offset] < limit:
                            limit = _try_edge(state, i, tree.start[node] + offset, leaf_rdists[offset], limit)
                    if limit <= state.lower_bound[i]:
                        limit = 0.0
                    limits[q] = limit
        for q in range(count):
            if limits[q] > state.lower_bound[start + q]:
                state.lower_bound[start + q] = limits[q]


def _make_gemm_search(knn_table: KNNTable) -> Callable[[_BoruvkaState], None]:
    prefilter = GemmPrefilter(knn_table.points, knn_table.points)

    def search_edges(state: _BoruvkaState) -> None:
        bounds = state.component_bound[state.components]
        rows = np.flatnonzero((state.lower_bound < state.edge_rdist) & (state.lower_bound <= bounds))

        def search_block(start: int, stop: int) -> None:
            block_rows = rows[start:stop]
            limits = np.minimum(
                state.edge_rdist[block_rows],
                state.component_bound[state.components[block_rows]] * _INCLUSIVE_FACTOR + _INCLUSIVE_OFFSET,
            )
            for first, products, query_norms, norms in prefilter.iter_tiles(knn_table.points[block_rows]):
                _refine_candidates(
                    products,
                    query_norms,
                    norms,
                    prefilter.scale,
                    knn_table.points,
                    block_rows,
                    first,
                    state,
                    limits,
                )
            state.lower_bound[block_rows] = np.maximum(state.lower_bound[block_rows], limits)

        map_blocks(search_block, len(rows), prefilter.block_size, uses_blas=True)

    return search_edges


@kernel
def _refine_candidates(
    products: np.ndarray,
    query_norms: FloatArray,
    point_norms: FloatArray,
    scale: float,
    points: FloatArray,
    rows: IntArray,
    first: int,
    state: _BoruvkaState,
    limits: FloatArray,
) -> None:
    """Try the edges that pass the float32 filter. products: (n_rows, tile_size), from point `first`."""
    components = state.components[first:]
    for q in range(len(rows)):
        i = rows[q]
        row = products[q]
        component = state.components[rows[q]]
        shared_limit = state.component_bound[component] * _INCLUSIVE_FACTOR + _INCLUSIVE_OFFSET
        limit = shared_limit if shared_limit < limits[q] else limits[q]
        threshold = limit * scale - query_norms[q]
        candidate_count = 0
        for offset in range(len(row)):
            candidate_count += (point_norms[offset] - 2.0 * row[offset] <= threshold) & (
                components[offset] != component
            )
        for offset in range(len(row) if candidate_count else 0):
            if point_norms[offset] - 2.0 * row[offset] <= threshold and components[offset] != component:
                limit = _try_edge(
                    state, i, first + offset, compute_rdist(points[i], points[first + offset], None), limit
                )
                threshold = limit * scale - query_norms[q]
        limits[q] = limit


@kernel
def _merge_components(
    state: _BoruvkaState,
    best_points: IntArray,
    parents: IntArray,
    sizes: FloatArray,
    mst_sources: IntArray,
    mst_targets: IntArray,
    mst_rdists: FloatArray,
) -> int:
    """Add each component's shortest edge unless it closes a cycle, renumber, and return the component count.

    best_points, parents: (n_points,) scratch. The `mst_` arrays receive the new edges.
    """
    components, _, targets, edge_rdists, _, bounds = state
    for component in range(len(bounds)):
        best_points[component], parents[component] = -1, component
    for i in range(len(components)):
        component = components[i]
        if edge_rdists[i] <= bounds[component] and (
            best_points[component] < 0 or edge_rdists[i] < edge_rdists[best_points[component]]
        ):
            best_points[component] = i
    edge_count = count = 0
    for component in range(len(bounds)):
        i = best_points[component]
        if i >= 0 and union_sets(parents, component, components[targets[i]]):
            mst_sources[edge_count] = i
            mst_targets[edge_count] = targets[i]
            mst_rdists[edge_count] = edge_rdists[i]
            edge_count += 1
    for component in range(len(bounds)):  # a parent has a lower index, so it is already renumbered
        size = sizes[component]
        is_root = parents[component] == component
        parents[component], sizes[component] = count if is_root else parents[parents[component]], 0.0
        sizes[parents[component]] += size
        count += is_root
    for i in range(len(components)):
        components[i] = parents[components[i]]
    return count
