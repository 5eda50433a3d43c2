"""Undirected weighted graphs in CSR format: construction, connected components and contraction."""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, kernel, map_blocks, memoize
from covey.runtime.memory import check_memory
from covey.runtime.prefetch import prefetch
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.distances import EUCLIDEAN, Distance
from covey.spatial.knn import Neighbors
from covey.spatial.union_find import find_root, union_sets

type NodeArray = NDArray[np.int32]  # half the memory of int64, and SciPy's index type

_ENTRIES_PER_BLOCK = 2**19
_PREFETCH_DISTANCE = 6  # nodes


class Graph(NamedTuple):
    """A symmetric CSR adjacency matrix with positive weights. A self-loop is stored at twice its weight."""

    indptr: IntArray  # node i's edges are indptr[i]:indptr[i + 1]
    indices: NodeArray
    weights: FloatArray

    @classmethod
    def from_csr(cls, matrix: Any) -> Self:
        """Wrap a CSR matrix that already satisfies this class's invariants, sharing its memory."""
        parts = (matrix.indptr, np.int64), (matrix.indices, np.int32), (matrix.data, np.float64)
        return cls(*(np.require(part, dtype, ["C", "W"]) for part, dtype in parts))

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """Symmetrize a matrix by averaging it with its transpose. Diagonal entries are self-loops."""
        from scipy.sparse import csr_array, diags_array

        adjacency = csr_array(matrix, dtype=np.float64)
        if adjacency.shape != (adjacency.shape[0],) * 2:
            raise InputError(f"A graph's matrix must be square; got the shape {adjacency.shape}.")
        is_symmetric, has_loops, is_canonical = _check_matrix_structure(cls.from_csr(adjacency))
        if not is_canonical:
            adjacency = adjacency.copy()
            adjacency.sum_duplicates()
            adjacency.eliminate_zeros()
            _check_weights(adjacency.data)
            is_symmetric, has_loops, _ = _check_matrix_structure(cls.from_csr(adjacency))
        if not is_symmetric:
            adjacency = (adjacency + adjacency.T) / 2
            adjacency.eliminate_zeros()  # halving can underflow, and contraction needs positive weights
        return cls.from_csr(adjacency + diags_array(adjacency.diagonal()) if has_loops else adjacency)

    @classmethod
    def from_edges(
        cls, sources: IntArray, targets: IntArray, n_nodes: int, weights: FloatArray | None = None
    ) -> Self:
        if weights is None:
            weights = np.ones(len(sources))
        return cls.from_matrix(build_adjacency_matrix(sources, targets, n_nodes, weights))

    @property
    def n_nodes(self) -> int:
        return len(self.indptr) - 1

    @property
    def block_size(self) -> int:
        """The number of nodes per block for `map_blocks`."""
        return _ENTRIES_PER_BLOCK * self.n_nodes // (len(self.indices) + self.n_nodes) + 1

    def to_csr(self) -> Any:
        """Convert to a SciPy CSR array that shares `indices` and `weights`."""
        from scipy.sparse import csr_array

        indptr = self.indptr.astype(np.int32) if len(self.indices) < 2**31 else self.indptr
        return csr_array((self.weights, self.indices, indptr), shape=(self.n_nodes, self.n_nodes))

    def compute_degrees(self) -> FloatArray:
        """The weighted degree of each node."""
        degrees = np.zeros(self.n_nodes)
        has_edges = np.diff(self.indptr) > 0
        degrees[has_edges] = np.add.reduceat(self.weights, self.indptr[:-1][has_edges])
        return degrees

    def compute_internal_degrees(self, labels: NDArray[Any], include_loops: bool = True) -> FloatArray:
        """The total weight of each node's edges to nodes with the same label."""
        internal_degrees = np.empty(self.n_nodes)
        labels = np.array(labels, dtype=np.int32)
        map_blocks(
            partial(_sum_internal_weights, self, labels, include_loops, internal_degrees),
            len(internal_degrees),
            self.block_size,
        )
        return internal_degrees

    def compute_modularity(self, labels: IntArray, resolution: float) -> float:
        """Modularity for nonnegative labels. See `covey.metrics.modularity`."""
        degrees = self.compute_degrees()
        total = degrees.sum() or 1.0
        expected_fraction = np.square(np.bincount(labels, degrees / total)).sum()
        return float(self.compute_internal_degrees(labels).sum() / total - resolution * expected_fraction)


def build_adjacency_matrix(sources: IntArray, targets: IntArray, n_nodes: int, weights: FloatArray) -> Any:
    """A symmetric CSR matrix. Duplicate edges are summed, independently of their direction and order."""
    from scipy.sparse import csr_array

    pairs = np.minimum(sources, targets).astype(np.int64) * n_nodes + np.maximum(sources, targets)
    pairs, inverse = np.unique(pairs, return_inverse=True)
    by_weight = weights.argsort() if len(pairs) < len(sources) else slice(None)  # fix the summation order
    totals = np.bincount(inverse[by_weight], weights[by_weight]).astype(np.float64)
    low, high = np.array(np.divmod(pairs, n_nodes), dtype=np.int32)
    coordinates = np.append(high[low < high], low), np.append(low[low < high], high)
    return csr_array((np.append(totals[low < high], totals), coordinates), shape=(n_nodes, n_nodes))


def _check_matrix_structure(graph: Graph) -> tuple[bool, bool, bool]:
    """Whether the matrix is symmetric, has self-loops, and has sorted rows of positive finite weights."""
    imbalances, loop_flags, invalid_flags = zip(
        (0, 0, 0), *map_blocks(partial(_scan_entries, graph), graph.n_nodes, graph.block_size), strict=True
    )
    return not sum(map(int, imbalances)) % 2**64, any(loop_flags), not any(invalid_flags)


def _check_weights(weights: FloatArray) -> None:
    if weights.size and not 0 <= weights.min() <= weights.max() < np.inf:
        invalid_weight = weights[np.argmin((weights >= 0) & (weights < np.inf))]
        raise InputError(
            t"An edge has the weight {invalid_weight:g}, but weights must be finite and not negative. "
            t"Remove such edges, or use {Option('method', 'affinity-propagation')}, "
            t"which accepts negative similarities."
        )


@memoize
def build_knn_graph(
    points: FloatArray, n_neighbors: int, distance: Distance = EUCLIDEAN, weights: FloatArray | None = None
) -> Graph:
    """The symmetrized k-nearest-neighbor affinity graph. `weights` are the points' sample weights."""
    n = len(points)
    k = min(n_neighbors + 1, len(points))
    check_memory(100 * n * k, f"A graph of {k - 1:,} neighbors for {n:,} rows", "Lower n_neighbors.")
    return build_affinity_graph(find_neighbors(points, None, k, distance), weights)


def build_affinity_graph(neighbors: Neighbors, weights: FloatArray | None = None) -> Graph:
    """Build a graph from neighbor lists, ignoring self-matches.

    Affinities use a Gaussian kernel whose bandwidth is the distance to the point's median neighbor, so they
    are invariant to scale and local density. An edge's weight is the sum of its two directed affinities.
    """
    n, k = neighbors.indices.shape
    bandwidths = neighbors.distances[:, k // 2, None]
    affinities = np.divide(
        neighbors.distances, np.where(bandwidths > 0, bandwidths, np.inf), dtype=np.float64
    )
    np.exp(np.negative(np.square(affinities, out=affinities), out=affinities), out=affinities)
    affinities[neighbors.indices == np.arange(n)[:, None]] = 0
    if weights is not None:
        affinities *= (weights / weights.max())[:, None]
    directed = Graph(
        np.arange(n + 1) * k, neighbors.indices.astype(np.int32).ravel(), affinities.ravel()
    ).to_csr()
    directed.sort_indices()
    return Graph.from_csr(directed + directed.T)


def find_connected_components(graph: Graph, labels: NDArray[Any] | None = None) -> IntArray:
    """Each node's component, numbered by first node. With `labels`, only edges within a cluster count."""
    parent = np.arange(graph.n_nodes)
    labels = np.zeros(graph.n_nodes, np.int32) if labels is None else np.array(labels, dtype=np.int32)
    partition_count = 2 if len(graph.indices) > _ENTRIES_PER_BLOCK else 1
    map_blocks(
        lambda partition, _: _union_neighbors(graph, labels, partition, partition_count - 1, parent),
        partition_count,
        1,
    )
    return np.asarray(np.cumsum(parent == np.arange(graph.n_nodes)) - 1)[parent]


def contract_graph(graph: Graph, groups: NodeArray, keep_loops: bool = True) -> Graph:
    """Contract each group, numbered from 0, to one node. Internal edges form a loop if `keep_loops`."""
    group_count = int(groups.max()) + 1
    members = np.empty_like(groups)
    group_offsets, entry_offsets = np.zeros((2, group_count + 2), dtype=np.int64)
    _sort_nodes_by_group(graph, groups, members, group_offsets, entry_offsets)
    row_lengths = np.zeros(group_count + 1, dtype=np.int64)
    block_size = max(_ENTRIES_PER_BLOCK, 4 * group_count)

    def contract_block(low: int, high: int) -> tuple[NodeArray, FloatArray]:
        """Contract the groups whose first entry offset is in `range(low, high)`."""
        first, last = entry_offsets[:group_count].searchsorted((low, high))
        capacity = entry_offsets[last] - entry_offsets[first] + 1
        out = Graph(row_lengths[first + 1 : last + 1], np.empty(capacity, np.int32), np.empty(capacity))
        entry_count = _aggregate_edges(
            graph, groups, members, group_offsets[first : last + 1], keep_loops, np.zeros(group_count), out
        )
        return out.indices[:entry_count], out.weights[:entry_count]

    targets, weights = zip(*map_blocks(contract_block, len(graph.indices) + 1, block_size), strict=True)
    return Graph(row_lengths.cumsum(), np.concatenate(targets), np.concatenate(weights))


def remove_self_loops(graph: Graph) -> Graph:
    return contract_graph(graph, np.arange(graph.n_nodes, dtype=np.int32), keep_loops=False)


@kernel(inline=True)
def prefetch_edges(graph: Graph, nodes: NodeArray, position: int) -> None:
    """Prefetch the edges of the nodes after `nodes[position]`, to hide the latency of random access."""
    if position + 2 * _PREFETCH_DISTANCE < len(nodes):
        prefetch(graph.indptr, nodes[position + 2 * _PREFETCH_DISTANCE])
        first = graph.indptr[nodes[position + _PREFETCH_DISTANCE]]
        for cache_line in range(2):
            prefetch(graph.indices, first + 16 * cache_line)
        for cache_line in range(3):
            prefetch(graph.weights, first + 8 * cache_line)


@kernel(inline=True)
def hash_uint64(bits: Any) -> Any:
    """A multiply-xorshift hash of a uint64."""
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(32))


@kernel
def _scan_entries(graph: Graph, start: int, stop: int) -> tuple[Any, bool, bool]:
    """Return an asymmetry checksum, and whether these rows have a self-loop or an invalid entry.

    The checksum adds the hashes of entries above the diagonal and subtracts those below, so it sums to 0 over
    a symmetric matrix.
    """
    imbalance = np.uint64(0)
    has_loop = False
    is_invalid = False
    for node in range(start, stop):
        neighbors = graph.indices[graph.indptr[node] : graph.indptr[node + 1]]
        weights = graph.weights[graph.indptr[node] : graph.indptr[node + 1]]
        bits = weights.view(np.uint64)
        for i in range(len(neighbors)):
            neighbor: Any = np.int64(neighbors[i])
            pair_key = np.uint64(min(node, neighbor) << 32 | max(node, neighbor))
            imbalance += hash_uint64(hash_uint64(pair_key) + bits[i]) * np.uint64(np.sign(neighbor - node))
            has_loop |= neighbor == node
            is_invalid |= not ((weights[i] > 0) & (weights[i] < np.inf))
        for i in range(len(neighbors) - 1):
            is_invalid |= neighbors[i] >= neighbors[i + 1]
    return imbalance, has_loop, is_invalid


@kernel
def _sum_internal_weights(
    graph: Graph, labels: NodeArray, include_loops: bool, internal_degrees: FloatArray, start: int, stop: int
) -> None:
    """labels, internal_degrees: (n_nodes,). Here and below, unsigned indices avoid negative-index checks."""
    for node in range(start, stop):
        total = 0.0
        own_label = labels[node]
        excluded_node = -1 if include_loops else node
        for edge in range(np.uint64(graph.indptr[node]), np.uint64(graph.indptr[node + 1])):
            neighbor = graph.indices[edge]
            total += graph.weights[edge] * (
                (labels[np.uint32(neighbor)] == own_label) & (neighbor != excluded_node)
            )
        internal_degrees[node] = total


@kernel
def _union_neighbors(graph: Graph, labels: NodeArray, partition: int, mask: int, parent: IntArray) -> None:
    """Run union-find on the nodes with `label & mask == partition`. labels, parent: (n_nodes,).

    Only nodes with equal labels are merged, so threads on different partitions cannot race.
    """
    for node in range(len(parent)):
        if labels[node] & mask == partition:
            for neighbor in graph.indices[graph.indptr[node] : graph.indptr[node + 1]]:
                # A single branch, because each condition alone is unpredictable.
                if (
                    (neighbor < node)
                    & (parent[neighbor] != parent[node])
                    & (labels[neighbor] == labels[node])
                ):
                    union_sets(parent, node, np.int64(neighbor))  # type: ignore[arg-type]
    for node in range(len(parent)):
        if labels[node] & mask == partition:
            parent[node] = find_root(parent, node)


@kernel
def _sort_nodes_by_group(
    graph: Graph, groups: NodeArray, members: NodeArray, group_offsets: IntArray, entry_offsets: IntArray
) -> None:
    """Counting sort of the nodes into `members`, (n_nodes,).

    group_offsets, entry_offsets: (n_groups + 2,). They receive the number of nodes, and of matrix entries,
    that precede each group.
    """
    for node, group in enumerate(groups):
        group_offsets[group + 2] += 1
        entry_offsets[group + 1] += graph.indptr[node + 1] - graph.indptr[node]
    for i in range(1, len(group_offsets)):
        group_offsets[i] += group_offsets[i - 1]
        entry_offsets[i] += entry_offsets[i - 1]
    for node, group in enumerate(groups):
        members[group_offsets[group + 1]] = node
        group_offsets[group + 1] += 1


@kernel
def _aggregate_edges(
    graph: Graph,
    groups: NodeArray,
    members: NodeArray,
    group_offsets: IntArray,
    include_loops: bool,
    weight_sums: FloatArray,
    out: Graph,
) -> int:
    """Sum edge weights by group into `out`, with row lengths in `out.indptr`. Return the entry count.

    weight_sums: (n_groups,) scratch, zero on entry and on exit.
    """
    entry_count = np.uint64(0)
    for group in range(len(group_offsets) - 1):
        first = entry_count
        own_group = groups[members[min(group_offsets[group], len(members) - 1)]]
        weight_sums[own_group] = not include_loops  # a nonzero sum keeps the self-loop from being appended
        for i in range(group_offsets[group], group_offsets[group + 1]):
            prefetch_edges(graph, members, i)
            for edge in range(np.uint64(graph.indptr[members[i]]), np.uint64(graph.indptr[members[i] + 1])):
                neighbor_group = np.uint32(groups[np.uint32(graph.indices[edge])])
                out.indices[entry_count] = neighbor_group
                entry_count += np.uint64(weight_sums[neighbor_group] == 0)
                weight_sums[neighbor_group] += graph.weights[edge]
        for edge in range(first, entry_count):
            neighbor_group = np.uint32(out.indices[edge])
            out.weights[edge], weight_sums[neighbor_group] = weight_sums[neighbor_group], 0.0
        out.indptr[group], weight_sums[own_group] = entry_count - first, 0.0
    return np.int64(entry_count)  # type: ignore[return-value]
