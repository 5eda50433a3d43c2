"""The local moving and refinement phases.

A node of degree k that joins a community of degree K gains the weight of its edges to that community minus
resolution * k * K / (total degree).

A large graph is divided between two workers, each with its own state. There are two for any thread count, so
that the result does not depend on it. In the kernels, `nodes` is a batch of node indices and the other arrays
have shape (n_nodes,).
"""

from collections.abc import Generator, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from covey.runtime import BoolArray, FloatArray, kernel, map_blocks
from covey.runtime.prefetch import prefetch
from covey.runtime.progress import raise_if_cancelled
from covey.spatial.graph import Graph, NodeArray, prefetch_edges
from covey.spatial.labels import compute_compacted_indices

_GAIN_TOLERANCE = 1e-12  # relative to the node's degree
_PARALLEL_NODE_THRESHOLD = 10_000
_MIN_PARALLEL_QUEUE_SIZE = 2000
_SYNCS_PER_SWEEP = 8
_MAX_PARALLEL_SWEEPS = 30  # the workers could undo each other's moves indefinitely
# A subcommunity must exceed the best gain so far by this factor; otherwise only pairs would form.
_REFINEMENT_GAIN_FACTOR = 1.1
_PREFETCH_NODE_THRESHOLD = 30_000  # above this, the state exceeds the CPU cache


class GraphLevel(NamedTuple):
    graph: Graph
    degrees: FloatArray
    scaled_resolution: float  # resolution / total degree
    visit_order: NodeArray


class _PartitionState(NamedTuple):
    labels: NodeArray
    sizes: NodeArray  # node count per community
    community_degrees: FloatArray  # (n_nodes + 1,); the last entry is a sentinel
    link_weights: FloatArray  # edge weight from the current node to each community; zero between nodes
    neighbor_communities: NodeArray  # the community of each of the current node's neighbors

    @classmethod
    def from_labels(cls, labels: NodeArray, degrees: FloatArray) -> _PartitionState:
        n_nodes = len(labels)
        interleaved = np.zeros((n_nodes + 1, 2))  # interleaved, because they are read together
        state = cls(
            labels,
            np.zeros(n_nodes, np.int32),
            interleaved[:, 0],
            interleaved[:, 1],
            np.empty(n_nodes, np.int32),
        )
        _accumulate_community_totals(state, degrees)
        return state


def iter_local_moving_sweeps(level: GraphLevel, labels: NodeArray) -> Iterator[None]:
    """Update `labels` in place until no move gains. Only neighbors of moved nodes are revisited."""
    graph, degrees, scaled_resolution, order = level
    state = _PartitionState.from_labels(labels, degrees)
    is_queued = np.zeros(len(labels), dtype=bool)
    block_size = graph.block_size
    queue = order
    if len(order) > _PARALLEL_NODE_THRESHOLD:
        queue = yield from _iter_parallel_sweeps(level, state)
    while len(queue):
        for start in range(0, len(queue), block_size):
            raise_if_cancelled()
            _move_nodes(
                graph, degrees, scaled_resolution, state, queue[start : start + block_size], is_queued
            )
        queue = order.compress(is_queued.take(order))
        yield


def _iter_parallel_sweeps(level: GraphLevel, state: _PartitionState) -> Generator[None, None, NodeArray]:
    """While the queue is long, two workers split each batch and exchange moves. Return the final queue."""
    graph, degrees, scaled_resolution, order = level
    states = state, _PartitionState.from_labels(state.labels.copy(), degrees)
    is_queued = np.zeros((2, len(order)), dtype=bool)
    queue = order
    batch_size = min(len(order) // _SYNCS_PER_SWEEP, 2 * graph.block_size)

    def move_half_batch(
        batch: NodeArray, last_moves: list[tuple[NodeArray, NodeArray]], worker: int, _: int
    ) -> tuple[NodeArray, NodeArray]:
        """Apply the other worker's last moves, and return this worker's nodes and their new labels."""
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        own_nodes, other_nodes = halves[worker], halves[1 - worker]
        _apply_moves(states[worker], degrees, *last_moves[1 - worker], other_nodes, is_queued[worker])
        _move_nodes(graph, degrees, scaled_resolution, states[worker], own_nodes, is_queued[worker])
        return own_nodes, states[worker].labels.take(own_nodes)

    last_moves = [(order[:0], order[:0])] * 2
    for _ in range(_MAX_PARALLEL_SWEEPS):
        for batch in np.array_split(queue, len(queue) // batch_size + 1):
            last_moves = map_blocks(partial(move_half_batch, batch, last_moves), 2, 1)
        _apply_moves(state, degrees, *last_moves[1], order[:0], is_queued[0])
        queue = order.compress((is_queued[0] | is_queued[1]).take(order))
        yield
        if len(queue) < _MIN_PARALLEL_QUEUE_SIZE:
            break
    return queue


def refine_partition(level: GraphLevel, labels: NodeArray) -> NodeArray:
    """Return connected subcommunities, grown from singletons and numbered from 0."""
    graph, degrees, scaled_resolution, order = level
    nodes = np.arange(len(labels), dtype=np.int32)
    block_size = graph.block_size
    parent_degrees: Any = np.bincount(labels, degrees)
    cut_weights = graph.compute_internal_degrees(labels, include_loops=False)

    def merge_singletons(worker_nodes: NodeArray) -> NodeArray:
        state = _PartitionState.from_labels(nodes.copy(), degrees)
        worker_cut_weights = cut_weights.copy()
        for start in range(0, len(worker_nodes), block_size):
            raise_if_cancelled()
            _merge_singletons(
                graph,
                degrees,
                scaled_resolution,
                state,
                worker_nodes[start : start + block_size],
                labels,
                parent_degrees,
                worker_cut_weights,
            )
        return state.labels

    if len(labels) > _PARALLEL_NODE_THRESHOLD:  # communities are independent, so each worker takes half
        worker_of_node = (parent_degrees.cumsum() - parent_degrees / 2 < parent_degrees.sum() / 2).take(
            labels
        )
        worker_labels = map_blocks(
            lambda worker, _: merge_singletons(order.compress(worker_of_node.take(order) == worker)), 2, 1
        )
        subcommunities = np.where(worker_of_node, worker_labels[1], worker_labels[0])
    else:
        subcommunities = merge_singletons(order)
    return compute_compacted_indices(subcommunities == nodes).take(subcommunities)


def draw_visit_order(n_nodes: int, rng: np.random.Generator) -> NodeArray:
    """Return a random order. In a large graph short runs stay contiguous, for memory locality."""
    run_length = min(n_nodes // 4096 + 1, 64)
    order = rng.permutation(-(-n_nodes // run_length)).astype(np.int32)
    if run_length == 1:
        return order
    runs = (order[:, None] * run_length + np.arange(run_length)).ravel()
    return runs[runs < n_nodes].astype(np.int32)


@kernel
def _accumulate_community_totals(state: _PartitionState, degrees: FloatArray) -> None:
    for node, label in enumerate(state.labels):
        state.community_degrees[label] += degrees[node]
        state.sizes[label] += 1
    state.community_degrees[-1] = np.inf  # the sentinel community is never selected


@kernel
def _move_nodes(
    graph: Graph,
    degrees: FloatArray,
    scaled_resolution: float,
    state: _PartitionState,
    nodes: NodeArray,
    is_queued: BoolArray,
) -> None:
    """Move each node to its best community. Unsigned indices skip the wraparound check."""
    labels, sizes, community_degrees, link_weights, neighbor_communities = state
    empty_community = 0
    for index in range(len(nodes)):
        _prefetch_next_node(graph, state, nodes, index)
        node = np.uint32(nodes[index])
        current = np.uint32(labels[node])
        degree = degrees[node]
        penalty = scaled_resolution * degrees[node]
        first_edge = np.uint64(graph.indptr[node])
        n_edges = np.uint64(graph.indptr[node + 1] - graph.indptr[node])
        labels[node] = len(labels)  # the sentinel, so that a self-loop counts for no community
        best, best_gain = current, -np.inf
        for edge in range(n_edges):  # a community's gain increases with each edge, so the maximum is final
            candidate = np.uint32(labels[np.uint32(graph.indices[first_edge + edge])])
            neighbor_communities[edge] = candidate
            link_weights[candidate] = link_weights[candidate] + graph.weights[first_edge + edge]
            gain = link_weights[candidate] - penalty * community_degrees[candidate]
            best, best_gain = (candidate, gain) if gain > best_gain else (best, best_gain)
        current_gain = (
            link_weights[current] - penalty * (community_degrees[current] - degree) + _GAIN_TOLERANCE * degree
        )
        best = best if best_gain > current_gain else current
        if max(best_gain, current_gain) < 0 and sizes[current] > 1:  # a singleton community is better
            while sizes[empty_community]:
                empty_community = (empty_community + 1) % len(labels)
            best = np.uint32(empty_community)
        labels[node] = best
        if best == current:
            for edge in range(n_edges):
                link_weights[np.uint32(neighbor_communities[edge])] = 0.0
        else:
            _update_community_totals(state, current, best, degree)
            for edge in range(n_edges):
                link_weights[np.uint32(neighbor_communities[edge])] = 0.0
                is_queued[np.uint32(graph.indices[first_edge + edge])] |= (
                    np.uint32(neighbor_communities[edge]) != best
                )
        is_queued[node] = False


@kernel
def _apply_moves(
    state: _PartitionState,
    degrees: FloatArray,
    nodes: NodeArray,
    labels: NodeArray,
    dequeued: NodeArray,
    is_queued: BoolArray,
) -> None:
    """Apply the other worker's `labels` of `nodes`, and dequeue the nodes that it visits next."""
    for node in dequeued:
        is_queued[node] = False
    for index, node in enumerate(nodes):
        if state.labels[node] != labels[index]:
            _update_community_totals(
                state, np.uint32(state.labels[node]), np.uint32(labels[index]), degrees[node]
            )
            state.labels[node] = labels[index]


@kernel
def _merge_singletons(
    graph: Graph, degrees: FloatArray, scaled_resolution: float, state: _PartitionState,
    nodes: NodeArray, community: NodeArray, parent_degrees: FloatArray, cut_weights: FloatArray,
) -> None:  # fmt: skip
    """Merge each singleton into the best well-connected subcommunity of its community.

    `parent_degrees` holds each community's degree, and `cut_weights` the edge weight from each subcommunity
    to the rest of its community.
    """
    subcommunities, sizes, community_degrees, link_weights, neighbor_communities = state
    for index in range(len(nodes)):
        prefetch_edges(graph, nodes, index)
        node = np.uint32(nodes[index])
        if sizes[node] != 1:
            continue
        degree = degrees[node]
        penalty = scaled_resolution * degrees[node]
        parent_degree = parent_degrees[community[node]]
        first_edge = np.uint64(graph.indptr[node])
        n_edges = np.uint64(graph.indptr[node + 1] - graph.indptr[node])
        best, best_gain = node, 0.0
        for edge in range(n_edges):
            neighbor = np.uint32(graph.indices[first_edge + edge])
            is_eligible = (community[neighbor] == community[node]) & (neighbor != node)
            candidate = np.uint32(subcommunities[neighbor] if is_eligible else np.int32(len(subcommunities)))
            neighbor_communities[edge] = candidate
            link_weights[candidate] = link_weights[candidate] + graph.weights[first_edge + edge]
            gain = link_weights[candidate] - penalty * community_degrees[candidate]
            is_well_connected = cut_weights[
                np.uint32(subcommunities[neighbor])
            ] >= scaled_resolution * community_degrees[candidate] * (
                parent_degree - community_degrees[candidate]
            )
            best, best_gain = (
                (candidate, gain * _REFINEMENT_GAIN_FACTOR)
                if (gain > best_gain) & is_well_connected
                else (best, best_gain)
            )
        if best != node:
            subcommunities[node] = best
            cut_weights[best] += cut_weights[node] - 2 * link_weights[best]
            _update_community_totals(state, node, best, degree)
        for edge in range(n_edges):
            link_weights[np.uint32(neighbor_communities[edge])] = 0.0


@kernel(inline=True)
def _prefetch_next_node(graph: Graph, state: _PartitionState, nodes: NodeArray, index: int) -> None:
    prefetch_edges(graph, nodes, index)
    if len(state.labels) > _PREFETCH_NODE_THRESHOLD and index + 1 < len(nodes):
        for edge in range(
            np.uint64(graph.indptr[nodes[index + 1]]), np.uint64(graph.indptr[nodes[index + 1] + 1])
        ):
            prefetch(state.community_degrees, state.labels[np.uint32(graph.indices[edge])])


@kernel(inline=True)
def _update_community_totals(state: _PartitionState, old: Any, new: Any, degree: float) -> None:
    state.community_degrees[old] -= degree
    state.community_degrees[new] += degree
    state.sizes[old] -= 1
    state.sizes[new] += 1
