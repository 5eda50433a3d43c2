"""Graph or similarity input for a method, with its nodes in a canonical order.

Nodes are sorted by a hash of their edge weights and of their neighbors' hashes (color refinement), so no
method depends on the input order of nodes or edges. Nodes with equal hashes are sorted by name.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import BoolArray, IntArray, kernel, map_blocks, report_progress
from covey.runtime.memory import check_memory
from covey.spatial.graph import Graph, NodeArray, hash_uint64, prefetch_edges
from covey.spatial.sparse import is_sparse
from covey.stats.sample import MAX_ABS_VALUE, reject_complex, to_float_matrix

type Hashes = NDArray[np.uint64]

# The number of refinement rounds between consecutive convergence checks.
_ROUND_SCHEDULE = (1, 2, 1, 1, 2, 3, 5, 5, 10)
_MAX_RANK_SORT_LENGTH = 200  # longer rows are sorted by NumPy


@dataclass(frozen=True, eq=False)
class AffinityMatrix:
    matrix: Any  # square, finite float64: dense, or CSR with sorted rows
    point_of_row: IntArray  # for each input row, its node index, or -1 if it is isolated
    row_of_point: IntArray

    @classmethod
    def from_matrix(
        cls, matrix: Any, ranks: IntArray | None = None, keep_zeros: bool = False
    ) -> AffinityMatrix:
        """Reorder a matrix from `validate_affinities`, and drop its isolated nodes.

        `ranks` gives the sort order of the node names. With `keep_zeros`, 0 is a value, not a missing edge.
        """
        from scipy.sparse import csr_array

        report_progress("Ordering the nodes")
        keeps_dense = keep_zeros and not is_sparse(matrix)
        rows = matrix if is_sparse(matrix) else csr_array(matrix)
        is_unweighted = rows.nnz > 0 and rows.data[0] != 0 and bool((rows.data == rows.data[0]).all())
        if not (keep_zeros or is_unweighted or rows.data.all()):
            rows = rows.copy()
            rows.eliminate_zeros()
        connected = np.arange(rows.shape[0]) if keeps_dense else np.flatnonzero(_find_connected_nodes(rows))
        if not len(connected):
            raise InputError("The graph has no edge between two nodes, so it has no groups. Check the input.")
        order = connected[
            _sort_by_hash(
                _compute_node_hashes(rows)[connected], connected if ranks is None else ranks[connected]
            )
        ]
        new_indices = np.full(rows.shape[0], -1)
        new_indices[order] = np.arange(len(order))
        if keeps_dense:
            return cls(matrix[np.ix_(order, order)], new_indices, order)
        return cls(_permute_matrix(rows, order, new_indices, is_unweighted), new_indices, order)

    @property
    def weights(self) -> Any:
        return np.ones(len(self.row_of_point))


def validate_affinities(data: Any) -> Any:
    """A square, finite matrix, dense or CSR. It may share memory with `data`: never write to it."""
    from scipy.sparse import csr_array

    matrix: Any = (
        csr_array(reject_complex(data), dtype=np.float64) if is_sparse(data) else to_float_matrix(data)
    )
    if matrix.shape != (matrix.shape[0],) * 2:
        raise InputError(
            t"{Option('affinity', 'precomputed')} needs a square matrix, "
            t"with a row and a column for each node; got the shape {matrix.shape}."
        )
    if not is_sparse(matrix):
        check_memory(
            40 * int(np.count_nonzero(matrix)), f"A matrix of {len(matrix):,} rows", "Pass a sparse one."
        )
    elif not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    values = matrix.data if is_sparse(matrix) else matrix
    if not -MAX_ABS_VALUE <= values.min(initial=0) <= values.max(initial=0) <= MAX_ABS_VALUE:
        invalid_weight = values[~(np.abs(values) <= MAX_ABS_VALUE)][0]
        raise InputError(
            f"An edge has the weight {invalid_weight}. Weights must be finite and within {MAX_ABS_VALUE:g}."
        )
    return matrix


def _find_connected_nodes(rows: Any) -> BoolArray:
    """Mask the nodes that have an edge to or from another node."""
    lengths = np.diff(rows.indptr)
    first_targets = rows.indices.take(rows.indptr[:-1], mode="clip") if rows.nnz else lengths
    has_only_self_loop = (lengths == 1) & (first_targets == np.arange(len(lengths)))
    if (is_connected := lengths > has_only_self_loop).all():
        return np.asarray(is_connected)
    return np.asarray(is_connected | (np.bincount(rows.indices, minlength=len(lengths)) > has_only_self_loop))


def _compute_node_hashes(rows: Any) -> Hashes:
    """Refine until the number of distinct hashes is stable. A sink is hashed by its incoming edges."""
    if (is_empty := np.diff(rows.indptr) == 0).any() and is_empty[rows.indices].any():
        rows = rows + np.pi * rows.T
    graph, hashes, distinct_count = Graph.from_csr(rows), np.ones(rows.shape[0], np.uint64), 0
    for rounds in _ROUND_SCHEDULE:
        for _ in range(rounds):
            map_blocks(partial(_refine_hashes, graph, hashes.copy(), hashes), graph.n_nodes, graph.block_size)
        previous_count, distinct_count = distinct_count, 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))
        if distinct_count in (previous_count, len(hashes)):
            break
    return hashes


def _sort_by_hash(hashes: Hashes, ranks: IntArray) -> IntArray:
    order = hashes.argsort()
    is_tied = np.diff(hashes[order]) == 0
    in_tie = np.append(is_tied, False) | np.append(False, is_tied)
    tied = order[in_tie]
    order[in_tie] = tied[np.lexsort((ranks[tied], hashes[tied]))]
    return order


def _permute_matrix(rows: Any, order: IntArray, inverse_order: IntArray, is_unweighted: bool) -> Any:
    """`rows[order][:, order]` with sorted rows. An unweighted graph shares its weight array."""
    source_graph, lengths = Graph.from_csr(rows), np.diff(rows.indptr).take(order)
    starts = np.append(0, np.cumsum(lengths, dtype=np.int64))
    target_graph = Graph(starts, np.empty(starts[-1], np.int32), np.empty(0 if is_unweighted else starts[-1]))
    nodes, int32_indices = order.astype(np.int32), inverse_order.astype(np.int32)

    def copy_block(start: int, stop: int) -> None:
        _copy_rows(
            source_graph,
            nodes,
            int32_indices,
            target_graph,
            start,
            stop,
            np.empty(lengths[start:stop].max(), np.int32),
        )
        for node in start + np.flatnonzero(lengths[start:stop] > _MAX_RANK_SORT_LENGTH):
            targets, weights = (array[starts[node] : starts[node + 1]] for array in target_graph[1:])
            target_order = targets.argsort()
            targets[:], weights[:] = targets.take(target_order), weights.take(target_order[: len(weights)])

    map_blocks(copy_block, len(order), target_graph.block_size // 4 + 1)
    return (
        target_graph._replace(weights=source_graph.weights[: starts[-1]]) if is_unweighted else target_graph
    ).to_csr()


@kernel
def _refine_hashes(graph: Graph, previous_hashes: Hashes, hashes: Hashes, start: int, stop: int) -> None:
    """One round of color refinement for the nodes start..stop. Both hash arrays have shape (n_nodes,)."""
    bits = graph.weights.view(np.uint64)
    for node in range(start, stop):
        total = hash_uint64(previous_hashes[node])
        for edge in range(np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + 1])):
            total += hash_uint64(previous_hashes[np.uint32(graph.indices[edge])] + bits[edge])
        hashes[node] = total


@kernel
def _copy_rows(
    source_graph: Graph,
    nodes: NodeArray,
    new_indices: NodeArray,
    target_graph: Graph,
    start: int,
    stop: int,
    row: NodeArray,
) -> None:
    """Copy and renumber the rows start..stop. Short rows are sorted by branch-free rank counting.

    nodes: (n_kept,), old indices in the new order. new_indices: (n_nodes,). row: (max degree,) scratch.
    """
    for node in range(start, stop):
        prefetch_edges(source_graph, nodes, node)
        source_start, target_start = (
            np.uint64(source_graph.indptr[nodes[node]]),
            np.uint64(target_graph.indptr[node]),
        )
        length = np.uint64(target_graph.indptr[node + 1]) - target_start
        for entry in range(length):
            row[entry] = new_indices[np.uint32(source_graph.indices[source_start + entry])]
        for entry in range(length):
            position = target_start + entry
            if length <= _MAX_RANK_SORT_LENGTH:
                position = target_start
                for other in range(length):
                    position += np.uint64(row[other] < row[entry])
            target_graph.indices[position] = row[entry]
            if len(target_graph.weights):
                target_graph.weights[position] = source_graph.weights[source_start + entry]
