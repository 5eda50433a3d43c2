"""The nearest-neighbor chain algorithm on a cost matrix.

Follow nearest neighbors until two clusters are reciprocal, merge them, and continue from the rest of the
chain. A merge changes a row and a column, and writing a column would miss the cache at every entry. So a row
applies its pending merges lazily, when it is next read.
"""

from typing import NamedTuple

import numpy as np

from covey.methods.hierarchical.linkage_costs import AVERAGE, COMPLETE, MergeList
from covey.runtime import BoolArray, FloatArray, IntArray, kernel, report_progress
from covey.runtime.prefetch import prefetch

_SIMD_CHUNK_SIZE = 256  # entries per vectorized minimum


class _ChainState(NamedTuple):
    costs: FloatArray
    bits: IntArray  # an integer view of `costs`: nonnegative floats order as their bits, which vectorizes
    weights: FloatArray
    merged_weights: FloatArray  # (n_merges, 2): the kept and the absorbed cluster's weights
    applied_merge_counts: IntArray  # per row
    chain: IntArray
    in_chain: BoolArray


def run_nn_chain(costs: FloatArray, weights: FloatArray, linkage: int) -> MergeList:
    """Return all merges, identifying clusters by row. `costs` (n_clusters, n_clusters) is overwritten."""
    n_clusters = len(weights)
    np.fill_diagonal(costs, np.inf)
    applied_counts, chain = np.zeros((2, n_clusters), dtype=np.int64)
    state = _ChainState(
        costs,
        costs.view(np.int64),
        weights.copy(),
        np.empty((n_clusters, 2)),
        applied_counts,
        chain,
        applied_counts > 0,
    )
    merges = MergeList.allocate_arrays(n_clusters - 1)
    chain_length = 1
    step = 1 + 5_000_000 // n_clusters
    for n_merges in range(0, n_clusters - 1, step):
        report_progress("Merging", n_merges, n_clusters - 1)
        chain_length = _advance_chain(
            state, merges, linkage, chain_length, n_merges, min(n_merges + step, n_clusters - 1)
        )
    return merges


@kernel
def _advance_chain(
    state: _ChainState, merges: MergeList, linkage: int, chain_length: int, n_merges: int, max_merges: int
) -> int:
    """Merge until `max_merges` merges are done, and return the remaining chain length."""
    costs, _, weights, merged_weights, applied_counts, chain, in_chain = state
    while n_merges < max_merges:
        tip = chain[chain_length - 1]
        previous = chain[max(chain_length - 2, 0)]
        _apply_pending_merges(state, merges, linkage, tip, n_merges)
        in_chain[tip] = True
        nearest = _find_argmin(state.bits[tip])
        if costs[tip, nearest] < costs[tip, previous] and not in_chain[nearest]:  # rounding can cause a cycle
            chain[chain_length], chain_length = nearest, chain_length + 1
            continue
        _apply_pending_merges(state, merges, linkage, previous, n_merges)
        kept_row, absorbed_row = costs[previous], costs[tip]
        cost = costs[tip, previous]
        weight_a, weight_b = weights[previous], weights[tip]
        for other in range(len(kept_row)):
            kept_row[other] = _compute_lance_williams(
                linkage, kept_row[other], absorbed_row[other], weight_a, weight_b, cost, weights[other]
            )
        merges.kept[n_merges] = previous
        merges.absorbed[n_merges] = tip
        merges.costs[n_merges] = cost
        merged_weights[n_merges, 0] = weight_a
        merged_weights[n_merges, 1] = weight_b
        weights[previous] = weight_a + weight_b
        n_merges += 1
        applied_counts[previous] = n_merges
        in_chain[previous] = False
        chain_length = max(chain_length - 2, 1)
    return chain_length


@kernel(inline=True)
def _apply_pending_merges(
    state: _ChainState, merges: MergeList, linkage: int, cluster: int, n_merges: int
) -> None:
    row, weight = state.costs[cluster], state.weights[cluster]
    for start in range(
        0, len(row) if n_merges - state.applied_merge_counts[cluster] > len(row) // 32 else 0, 8
    ):
        prefetch(row, start)  # sequential reads are much faster than reads in merge order
    for merge in range(
        np.uint64(state.applied_merge_counts[cluster]), np.uint64(n_merges)
    ):  # unsigned indices skip the wraparound check
        kept = np.uint64(merges.kept[merge])
        absorbed = np.uint64(merges.absorbed[merge])
        weight_a, weight_b = state.merged_weights[merge, 0], state.merged_weights[merge, 1]
        row[kept] = _compute_lance_williams(
            linkage, row[kept], row[absorbed], weight_a, weight_b, merges.costs[merge], weight
        )
        row[absorbed] = np.inf
    state.applied_merge_counts[cluster] = n_merges


@kernel(inline=True)
def _compute_lance_williams(
    linkage: int,
    cost_to_a: float,
    cost_to_b: float,
    weight_a: float,
    weight_b: float,
    cost_a_to_b: float,
    weight: float,
) -> float:
    """Return the cost from a cluster of `weight` to the union of the clusters a and b."""
    if linkage == COMPLETE:
        return cost_to_a if cost_to_a > cost_to_b else cost_to_b
    if linkage == AVERAGE:
        return (weight_a * cost_to_a + weight_b * cost_to_b) / (weight_a + weight_b)
    return abs((weight_a + weight) * cost_to_a + (weight_b + weight) * cost_to_b - weight * cost_a_to_b) / (
        weight_a + weight_b + weight
    )


@kernel(inline=True)
def _find_argmin(row: IntArray) -> int:
    minimum, index = row[0], 0
    for start in range(0, len(row), _SIMD_CHUNK_SIZE):
        chunk, chunk_minimum = row[start : start + _SIMD_CHUNK_SIZE], minimum
        for i in range(len(chunk)):
            chunk_minimum = min(chunk_minimum, chunk[i])
        if chunk_minimum < minimum:
            minimum, index = chunk_minimum, start
    while row[index] != minimum:
        index += 1
    return index
