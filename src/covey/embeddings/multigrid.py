"""The graph Laplacian, and an aggregation multigrid preconditioner for it (Notay 2010).

Gauss-Seidel sweeps remove the high-frequency error quickly, but barely reduce the smooth error. So nodes are
aggregated into a coarser graph, on which that error has a higher frequency, recursively until a direct solve.

In the kernels, `vectors`, `rhs` and `solution` have shape (n_nodes, VECTOR_BATCH_SIZE), and `diagonal`,
`aggregates` and `prolongation_weights` have shape (n_nodes,).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, kernel, map_blocks
from covey.spatial.graph import Graph, NodeArray, contract_graph

_DIAGONAL_SHIFT = 1e-9  # makes the Laplacian invertible

_MAX_DIRECT_NODES = 200
_MAX_AGGREGATE_SIZE = 8
_STRONG_EDGE_THRESHOLD = 0.3  # relative to the heaviest edge at either endpoint
_OVERCORRECTION = 1.4  # a piecewise constant correction underestimates the error
VECTOR_BATCH_SIZE = 4  # vectors that the kernels take at once


class Laplacian(NamedTuple):
    """M^-1/2 (D - W) M^-1/2, for an adjacency W without self-loops, degrees D and node masses M."""

    adjacency: Graph
    sqrt_masses: FloatArray
    diagonal: FloatArray
    normalized_adjacency: Graph  # the negated off-diagonal part

    @classmethod
    def from_graph(cls, graph: Graph, masses: FloatArray) -> Laplacian:
        sqrt_masses = np.sqrt(masses)
        weights = (
            graph.weights / np.repeat(sqrt_masses, np.diff(graph.indptr)) / sqrt_masses.take(graph.indices)
        )
        return cls(graph, sqrt_masses, graph.compute_degrees() / masses, graph._replace(weights=weights))

    def to_dense(self) -> FloatArray:
        return np.asarray(np.diag(self.diagonal) - self.normalized_adjacency.to_csr().toarray())

    def apply_to(self, vectors: FloatArray) -> FloatArray:
        return _apply_in_batches(
            lambda batch, out: _multiply_laplacian(self.normalized_adjacency, self.diagonal, batch, out),
            vectors,
        )


class MultigridPreconditioner:
    def __init__(self, laplacian: Laplacian) -> None:
        graph, sqrt_masses, diagonal, self._normalized_adjacency = laplacian
        self._diagonal, self._dense_inverse = diagonal + _DIAGONAL_SHIFT, None
        self.n_nodes = graph.n_nodes
        self.is_direct = graph.n_nodes <= _MAX_DIRECT_NODES  # whether one cycle solves this level exactly
        if self.is_direct:
            self._dense_inverse = np.linalg.inv(
                laplacian.to_dense() + _DIAGONAL_SHIFT * np.eye(graph.n_nodes)
            )
            return
        aggregates = np.full(graph.n_nodes, -1, dtype=np.int32)
        _aggregate_nodes(graph, np.zeros(graph.n_nodes), aggregates)
        sqrt_masses = sqrt_masses * (aggregates >= 0)  # an isolated node contributes to no aggregate
        self._aggregates = np.maximum(aggregates, 0)
        masses = np.maximum(np.bincount(self._aggregates, sqrt_masses**2), 1e-300)
        coarse = Laplacian.from_graph(contract_graph(graph, self._aggregates, keep_loops=False), masses)
        self._prolongation_weights = sqrt_masses / coarse.sqrt_masses[self._aggregates]
        self._coarse = MultigridPreconditioner(coarse)
        # A W-cycle where coarsening is fast enough, and otherwise a V-cycle.
        self._n_coarse_cycles = 2 if 0 < 3 * len(coarse.adjacency.indices) < len(graph.indices) else 1

    def apply_to(self, vectors: FloatArray) -> FloatArray:
        return _apply_in_batches(self.run_cycle, vectors)

    def run_cycle(self, rhs: FloatArray, solution: FloatArray) -> None:
        """Update `solution` in place by one multigrid cycle for `laplacian @ solution = rhs`."""
        if self._dense_inverse is not None:
            np.matmul(self._dense_inverse, rhs, out=solution)
            return
        coarse_residual, correction = np.zeros((2, self._coarse.n_nodes, VECTOR_BATCH_SIZE))
        _run_gauss_seidel(self._normalized_adjacency, self._diagonal, rhs, solution, False)
        _restrict_residual(
            self._normalized_adjacency,
            self._diagonal,
            rhs,
            solution,
            self._aggregates,
            self._prolongation_weights,
            coarse_residual,
        )
        for _ in range(1 if self._coarse.is_direct else self._n_coarse_cycles):
            self._coarse.run_cycle(coarse_residual, correction)
        _add_coarse_correction(
            correction,
            _OVERCORRECTION if self._n_coarse_cycles == 2 else 1.0,
            self._aggregates,
            self._prolongation_weights,
            solution,
        )
        _run_gauss_seidel(self._normalized_adjacency, self._diagonal, rhs, solution, True)


def _apply_in_batches(operator: Callable[[FloatArray, FloatArray], None], vectors: FloatArray) -> FloatArray:
    result = np.empty(vectors.shape)

    def apply_batch(start: int, stop: int) -> None:
        batch, out = np.zeros((2, len(vectors), VECTOR_BATCH_SIZE))
        batch[:, : stop - start] = vectors[:, start:stop]
        operator(batch, out)
        result[:, start:stop] = out[:, : stop - start]

    map_blocks(apply_batch, vectors.shape[1], VECTOR_BATCH_SIZE, uses_blas=True)
    return result


@kernel(inline=True)
def _multiply_row(graph: Graph, node: int, vectors: FloatArray) -> tuple[float, float, float, float]:
    """Row `node` of the adjacency times `vectors`. Four scalar sums stay in registers."""
    sum_0 = sum_1 = sum_2 = sum_3 = 0.0
    for edge in range(np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + 1])):
        neighbor, weight = np.uint32(graph.indices[edge]), graph.weights[edge]
        sum_0 += weight * vectors[neighbor, 0]
        sum_1 += weight * vectors[neighbor, 1]
        sum_2 += weight * vectors[neighbor, 2]
        sum_3 += weight * vectors[neighbor, 3]
    return sum_0, sum_1, sum_2, sum_3


@kernel
def _multiply_laplacian(adjacency: Graph, diagonal: FloatArray, vectors: FloatArray, out: FloatArray) -> None:
    for node in range(len(diagonal)):
        row_products = _multiply_row(adjacency, node, vectors)
        for column in range(VECTOR_BATCH_SIZE):
            out[node, column] = diagonal[node] * vectors[node, column] - row_products[column]


@kernel
def _run_gauss_seidel(
    adjacency: Graph, diagonal: FloatArray, rhs: FloatArray, solution: FloatArray, backwards: bool
) -> None:
    """A Gauss-Seidel sweep."""
    for step in range(len(diagonal)):
        node = len(diagonal) - 1 - step if backwards else step
        row_products, inverse = _multiply_row(adjacency, node, solution), 1 / diagonal[node]
        for column in range(VECTOR_BATCH_SIZE):
            solution[node, column] = (rhs[node, column] + row_products[column]) * inverse


@kernel
def _restrict_residual(
    adjacency: Graph,
    diagonal: FloatArray,
    rhs: FloatArray,
    solution: FloatArray,
    aggregates: NodeArray,
    prolongation_weights: FloatArray,
    out: FloatArray,
) -> None:
    """Add the restricted residual to `out`, of shape (n_aggregates, VECTOR_BATCH_SIZE)."""
    for node, aggregate in enumerate(aggregates):
        row_products = _multiply_row(adjacency, node, solution)
        for column in range(VECTOR_BATCH_SIZE):
            residual = rhs[node, column] + row_products[column] - diagonal[node] * solution[node, column]
            out[aggregate, column] += prolongation_weights[node] * residual


@kernel
def _add_coarse_correction(
    correction: FloatArray,
    factor: float,
    aggregates: NodeArray,
    prolongation_weights: FloatArray,
    solution: FloatArray,
) -> None:
    """Add the prolongation of `correction`, of shape (n_aggregates, VECTOR_BATCH_SIZE), to `solution`."""
    for node, aggregate in enumerate(aggregates):
        for column in range(VECTOR_BATCH_SIZE):
            solution[node, column] += factor * prolongation_weights[node] * correction[aggregate, column]


@kernel
def _aggregate_nodes(graph: Graph, max_weights: FloatArray, aggregates: NodeArray) -> None:
    """Aggregate each unassigned node with its unassigned, strongly connected neighbors.

    Each remaining node joins its heaviest neighbor. `aggregates` starts at -1, and `max_weights` at 0.
    """
    (starts, neighbors, weights), n_aggregates = graph, 0
    for i in range(len(aggregates)):
        for edge in range(starts[i], starts[i + 1]):
            max_weights[i] = max(max_weights[i], weights[edge])
    for i in range(len(aggregates)):
        size = 1
        for edge in range(starts[i], starts[i + 1] if aggregates[i] < 0 else 0):
            j = neighbors[edge]
            if (
                aggregates[j] < 0
                and size < _MAX_AGGREGATE_SIZE
                and weights[edge] >= _STRONG_EDGE_THRESHOLD * max(max_weights[i], max_weights[j])
            ):
                aggregates[i] = aggregates[j] = n_aggregates
                size += 1
        n_aggregates += size > 1
    for i in range(len(aggregates)):
        for edge in range(starts[i], starts[i + 1] if aggregates[i] < 0 else 0):
            if aggregates[i] < 0 and weights[edge] == max_weights[i]:
                j = neighbors[edge]
                if aggregates[j] < 0:
                    aggregates[j] = n_aggregates
                    n_aggregates += 1
                aggregates[i] = aggregates[j]
