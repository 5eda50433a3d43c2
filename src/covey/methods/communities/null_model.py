"""Modularity under the configuration null model. Even a random graph often reaches 0.4."""

from typing import NamedTuple

import numpy as np

from covey.methods.communities.optimizers import run_leiden
from covey.runtime import BoolArray, IntArray, map_frames, report_progress
from covey.spatial.graph import Graph

_MAX_EDGES = 50_000  # per random graph; its modularity depends on the degrees and barely on the size
_MAX_TRIALS = 10
_SWAP_ROUNDS = 12
_MODULARITY_MARGIN = 0.02  # covers the optimizer's variance and the real graph's multiple starts


class NullModularity(NamedTuple):
    mean: float
    upper_bound: float  # a higher modularity is significant


def simulate_null_modularity(graph: Graph, resolution: float = 1.0) -> NullModularity:
    """Optimize modularity on random graphs with the same degrees and edge weights as `graph`."""
    rng = np.random.default_rng(0)
    edges = graph.to_csr().tocoo()
    is_upper = edges.row < edges.col
    endpoints = np.array(edges.coords)[:, is_upper].astype(np.int64)
    weights = edges.data[is_upper]
    n_trials = int(np.clip(_MAX_EDGES // len(weights), 1, _MAX_TRIALS))
    scores = []
    loops = np.flatnonzero(edges.row == edges.col)
    for trial in range(n_trials):
        report_progress("Simulating random graphs", trial, n_trials)
        sources, targets, is_sampled = rewire_edges(endpoints, graph.n_nodes, rng)
        sampled_loops = loops[is_sampled[edges.row[loops]]]
        random_weights = np.append(
            rng.choice(weights, len(sources), replace=False), edges.data[sampled_loops] / 2
        )
        pairs = np.append(sources, edges.row[sampled_loops]), np.append(targets, edges.row[sampled_loops])
        nodes, (sources, targets) = np.unique(pairs, return_inverse=True)
        with map_frames(None):
            random_graph = Graph.from_edges(sources, targets, len(nodes), random_weights)
            scores.append(run_leiden(random_graph, resolution, rng, oversegment_first=False).modularity)
    return NullModularity(
        float(np.mean(scores)), float(np.mean(scores) + 3 * np.std(scores) + _MODULARITY_MARGIN)
    )


def rewire_edges(
    endpoints: IntArray, n_nodes: int, rng: np.random.Generator
) -> tuple[IntArray, IntArray, BoolArray]:
    """Randomize `endpoints` (2, n_edges), preserving degrees. Return sources, targets and the nodes used.

    A large graph is replaced by random stub matching on a sample of its nodes.
    """
    degrees = np.bincount(endpoints.ravel(), minlength=n_nodes)
    # The second term keeps the sampled graph sparse.
    node_fraction = max(_MAX_EDGES / endpoints.shape[1], min(1, 20 * degrees.mean() / n_nodes))
    is_sampled = rng.random(n_nodes) < node_fraction
    if node_fraction < 1:
        stubs = rng.permutation(np.repeat(np.flatnonzero(is_sampled), degrees[is_sampled]))
        endpoints = stubs[: len(stubs) // 2 * 2].reshape(2, -1)
        keys = np.unique(_encode_edges(endpoints[:, endpoints[0] != endpoints[1]], n_nodes))
        endpoints = np.array(np.divmod(keys, n_nodes))[:, : degrees.sum() // 2]
    else:
        for _ in range(_SWAP_ROUNDS):
            endpoints = _swap_endpoints(endpoints, n_nodes, rng)
    return endpoints[0], endpoints[1], is_sampled


def _swap_endpoints(endpoints: IntArray, n_nodes: int, rng: np.random.Generator) -> IntArray:
    """Run one round of double edge swaps, rejecting those that create a self-loop or a duplicate edge."""
    endpoints = rng.permuted(endpoints[:, rng.permutation(endpoints.shape[1])], axis=0)
    n_pairs = endpoints.shape[1] // 2
    paired = slice(2 * n_pairs)
    swapped = np.array([endpoints[0, paired], np.roll(endpoints[1, paired], n_pairs)])
    keys = _encode_edges(np.hstack([swapped, endpoints]), n_nodes)
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_valid = (counts[inverse[paired]] == 1) & (swapped[0] != swapped[1])
    endpoints[:, paired] = np.where(is_valid & np.roll(is_valid, n_pairs), swapped, endpoints[:, paired])
    return endpoints


def _encode_edges(endpoints: IntArray, n_nodes: int) -> IntArray:
    """Return one integer per undirected edge."""
    return np.asarray(endpoints.min(axis=0) * n_nodes + endpoints.max(axis=0))
