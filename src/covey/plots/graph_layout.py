"""A 2D layout of a clustered graph. Within this module, positions are complex numbers.

Each cluster gets a disc with an area proportional to its size, next to the clusters to which it is most
connected. The larger a node's fraction of external edges, the nearer it is to the rim, in their
direction. For a small graph, this initializes a force-directed layout.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.plots.sampling import create_plot_rng
from covey.plots.viewport import Viewport
from covey.runtime import FloatArray, IntArray, report_progress
from covey.spatial.graph import Graph, find_connected_components

type ComplexArray = NDArray[np.complex128]

MAX_SPRING_LAYOUT_NODES = 700
_MAX_DISCS = 150  # smaller clusters lie on a ring around the rest
_MAX_EDGES = 8000
_MAX_RINGS = 16  # per disc; each ring is filled uniformly
_N_SPRING_STEPS = 250
_DISC_SPACING = 1.22  # minimum distance between centers, relative to the sum of the radii


class GraphLayout(NamedTuple):
    coordinates: FloatArray  # (n_nodes, 2)
    edges: IntArray  # (n_drawn, 2): all edges, or a sample weighted by edge weight
    n_edges: int  # before sampling

    def to_viewport(self, labels: IntArray) -> Viewport:
        """A viewport that contains every node."""
        positions = np.ascontiguousarray(self.coordinates.T)
        spans = np.ptp(positions, axis=1)
        half_spans = np.maximum(spans, 0.6 * spans.max()) / 2 + 0.06 * spans.max()
        limits = (positions.min(axis=1) + spans / 2)[:, None] + np.outer(half_spans, (-1, 1))
        return Viewport(
            positions,
            labels,
            np.ones(len(labels), bool),
            int(labels.max()) + 1,
            limits,
            half_spans[1] / half_spans[0],
        )


def compute_graph_layout(matrix: Any, labels: IntArray) -> GraphLayout:
    """`matrix` is a dense or sparse adjacency matrix; `labels` are ordered by size, with -1 for noise."""
    report_progress("Computing the graph layout")
    adjacency = _build_adjacency(matrix)
    positions = _compute_disc_layout(adjacency, labels)
    if len(labels) <= MAX_SPRING_LAYOUT_NODES:
        positions = _apply_spring_forces(adjacency.toarray(), labels, positions)
    edges = adjacency.tocoo()
    rng = create_plot_rng()
    edge_indices = np.flatnonzero(edges.row < edges.col)
    n_edges = len(edge_indices)
    if n_edges > _MAX_EDGES:
        edge_indices = edge_indices[
            np.argpartition(rng.exponential(size=n_edges) / edges.data[edge_indices], _MAX_EDGES)[:_MAX_EDGES]
        ]
    endpoints = np.column_stack([edges.row[edge_indices], edges.col[edge_indices]]).astype(np.int64)
    return GraphLayout(np.column_stack([positions.real, positions.imag]), endpoints, n_edges)


def _build_adjacency(matrix: Any) -> Any:
    """Symmetric positive weights with mean 1. A dense matrix is reduced to each row's 5 largest entries."""
    from scipy.sparse import csr_array

    if isinstance(matrix, np.ndarray) and (
        matrix.min() < 0 or np.count_nonzero(matrix) > matrix.size / 2 > 200
    ):
        off_diagonal = np.where(np.eye(len(matrix), dtype=bool), -np.inf, matrix)
        matrix = (off_diagonal >= np.sort(off_diagonal, axis=1)[:, -min(5, len(matrix))][:, None]) & (
            off_diagonal > matrix.min()
        )
    adjacency = csr_array(matrix, dtype=np.float64, copy=True)
    if adjacency.data.min(initial=0) < 0:
        adjacency.data[:] = 1
    adjacency = adjacency + adjacency.T
    adjacency.data /= adjacency.data.mean() if adjacency.nnz else 1
    return adjacency


def _compute_disc_layout(adjacency: Any, labels: IntArray) -> ComplexArray:
    from scipy.sparse import csr_array

    n_nodes, n_discs = len(labels), min(int(labels.max()) + 1, _MAX_DISCS)
    discs = np.where((labels < 0) | (labels >= n_discs), n_discs, labels)
    membership = csr_array((np.ones(n_nodes), discs, np.arange(n_nodes + 1)), shape=(n_nodes, n_discs + 1))
    disc_weights = adjacency @ membership
    sizes = np.bincount(discs, minlength=n_discs + 1)
    radii = np.sqrt(sizes)
    centers = np.append(_pack_discs((membership.T @ disc_weights).toarray()[:-1, :-1], radii[:-1]), 0)
    degrees = disc_weights.sum(axis=1)
    rng = create_plot_rng()
    external_degrees = degrees - disc_weights[np.arange(n_nodes), discs]
    outward_directions = disc_weights @ centers - degrees * centers[discs]
    angles = np.where(
        external_degrees > 1e-9 * degrees, np.angle(outward_directions), rng.uniform(-np.pi, np.pi, n_nodes)
    )
    radial_quantiles = _compute_group_quantiles(
        external_degrees / np.maximum(degrees, 1e-300) + 1e-6 * rng.random(n_nodes), discs
    )
    rings = discs * _MAX_RINGS + (radial_quantiles * np.minimum(sizes[discs] // 30 + 1, _MAX_RINGS)).astype(
        np.int64
    )
    angle_quantiles = _compute_group_quantiles(angles + rng.normal(0, 0.5, n_nodes), rings)
    angle_quantiles += (
        rng.uniform(-0.5, 0.5, n_nodes) / np.bincount(rings)[rings]
    )  # prevents radial alignment
    positions = centers[discs] + radii[discs] * np.sqrt(radial_quantiles) * np.exp(
        2j * np.pi * (angle_quantiles - 0.5)
    )
    if len(outer_nodes := np.flatnonzero(discs == n_discs)):
        inner_radius = 1.05 * (np.abs(centers[:-1]) + radii[:-1]).max()
        directions = np.exp(
            2j * np.pi * np.argsort(np.argsort(labels[outer_nodes], kind="stable")) / len(outer_nodes)
        )
        positions[outer_nodes] = (
            np.sqrt(inner_radius**2 + 2 * len(outer_nodes) * rng.random(len(outer_nodes))) * directions
        )
    return np.asarray(positions)


def _compute_group_quantiles(values: FloatArray, groups: IntArray) -> FloatArray:
    """Each value's rank within its group, scaled to (0, 1)."""
    ranks, sizes = np.empty(len(values)), np.bincount(groups)
    ranks[np.argsort(groups + (values - values.min()) / (2 * np.ptp(values) + 1e-300))] = np.arange(
        len(values)
    )
    return np.asarray((ranks - (np.cumsum(sizes) - sizes)[groups] + 0.5) / sizes[groups])


def _pack_discs(disc_adjacency: FloatArray, radii: FloatArray) -> ComplexArray:
    """Greedily place each disc at the free position nearest to its connected discs and to the origin."""
    centers = np.zeros(len(radii), complex)
    placed = [0]
    directions = np.exp(2j * np.pi * np.arange(30) / 30)
    while len(placed) < len(radii):
        priorities = (disc_adjacency[:, placed].sum(axis=1) + 1e-9) * radii
        priorities[placed] = -1
        disc = int(priorities.argmax())
        min_distances = _DISC_SPACING * (radii[placed] + radii[disc])
        candidates = (centers[placed, None] + 1.001 * min_distances[:, None] * directions).ravel()
        distances = np.abs(candidates[:, None] - centers[placed])
        attractions = disc_adjacency[disc, placed] / (disc_adjacency[disc, placed].sum() or 1)
        costs = np.where(
            (distances >= min_distances).all(axis=1),
            distances @ attractions + 1.2 * np.abs(candidates),
            np.inf,
        )
        centers[disc] = candidates[costs.argmin()]
        placed.append(disc)
    return np.asarray(centers - np.average(centers, weights=radii**2))


def _apply_spring_forces(adjacency: FloatArray, labels: IntArray, positions: ComplexArray) -> ComplexArray:
    """Force-directed layout. Edges within a cluster attract more strongly, which separates the clusters."""
    n_nodes, degrees = len(labels), np.maximum(np.sqrt(adjacency).sum(axis=1), 1)
    springs = np.sqrt(adjacency / np.outer(degrees, degrees)) * np.where(labels[:, None] == labels, 1, 0.3)
    components = find_connected_components(Graph.from_matrix(adjacency))
    gravity = np.where(
        np.bincount(components)[components] < n_nodes / 10, 0.9, 0.35
    )  # keeps small components near
    for step in range(_N_SPRING_STEPS):
        report_progress("Computing the graph layout", step, _N_SPRING_STEPS)
        x, y = positions.real.astype(np.float32), positions.imag.astype(np.float32)
        squared_distances = np.square(x[:, None] - x) + np.square(y[:, None] - y) + np.float32(1e-3)
        net_repulsions = (1 + 3 / squared_distances) / squared_distances - 4 * springs * np.sqrt(
            squared_distances
        )
        forces = positions * (net_repulsions.sum(axis=1) - gravity) - (
            net_repulsions @ x + 1j * (net_repulsions @ y)
        )
        max_step = 0.1 * np.sqrt(n_nodes) * (1 - step / _N_SPRING_STEPS) ** 2
        positions = positions + forces * np.minimum(0.05, max_step / (np.abs(forces) + 1e-12))
    positions = positions - positions.mean()
    return np.asarray(
        positions * np.exp(-0.5j * np.angle(np.square(positions).sum()))
    )  # major axis horizontal
