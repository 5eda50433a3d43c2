"""The lowest eigenvectors of a graph Laplacian, which embed adjacent nodes close together.

Each connected component contributes the eigenvalue 0, with its indicator as the eigenvector. Those are
constructed directly. The others are computed by LOBPCG (Knyazev 2001) with a multigrid preconditioner, so the
number of iterations barely grows with the size of the graph.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.embeddings.multigrid import VECTOR_BATCH_SIZE, Laplacian, MultigridPreconditioner
from covey.runtime import FloatArray, IntArray, map_blocks, report_progress, use_single_threaded_blas
from covey.spatial.graph import Graph, contract_graph, find_connected_components, remove_self_loops
from covey.spatial.sparse import to_canonical_csr

_MAX_DENSE_NODES = 500
_MAX_UNORDERED_NODES = 50_000
_MAX_ITER = 300
_MIN_GUARD_VECTORS = 1  # keep a nearby eigenvalue from slowing the last requested one
_EPSILON = 1e-12
_ROWS_PER_BLOCK = 2048
_COMPONENT_RADIUS = 0.2  # in grid cells, so each component is narrower than the gaps around it


class LaplacianSpectrum(NamedTuple):
    """Solutions of (D - W) v = value * M v, where M holds the nodes' masses."""

    eigenvalues: FloatArray  # ascending, and exactly 0 once for each component
    eigenvectors: FloatArray  # a column for each value, orthonormal under M, with its largest entry positive
    masses: FloatArray
    component_labels: IntArray  # each node's connected component; 0 has the most mass

    @property
    def n_connected_components(self) -> int:
        return int(self.component_labels.max()) + 1


def compute_laplacian_spectrum(
    affinity: Any,
    count: int,
    normalized: bool = True,
    weights: FloatArray | None = None,
    tolerance: float = 1e-5,
) -> LaplacianSpectrum:
    """The `count` lowest eigenpairs, at most one per node, for a sparse symmetric `affinity`.

    If `normalized`, a node's mass is its degree, including self-loops, which gives the random-walk
    eigenvectors (Shi and Malik); multiplied by sqrt(masses) they are those of the symmetric form. Otherwise
    the masses are `weights`, or 1. `tolerance` is the approximate relative error of each eigenvalue.
    With more than `count` components, the eigenvectors are the indicators of the heaviest.
    """
    graph = _to_graph(affinity)
    if normalized:
        masses = graph.compute_degrees()
    elif weights is None:
        masses = np.ones(graph.n_nodes)
    else:
        masses = weights
    masses = np.where(masses > 0, masses, masses[masses > 0].min() if masses.any() else 1.0)
    adjacency = remove_self_loops(graph)
    component_labels = _label_components_by_mass(adjacency, masses)
    count, component_masses = min(count, len(masses)), np.bincount(component_labels, masses)
    n_zero = min(count, len(component_masses))
    values, vectors = np.zeros(count), np.zeros((len(masses), count))
    vectors[:, :n_zero] = (component_labels[:, None] == np.arange(n_zero)) / np.sqrt(
        component_masses[:n_zero]
    )
    if count > n_zero:
        order, adjacency = _reorder_for_locality(adjacency)
        with use_single_threaded_blas():
            eigenpairs = _compute_nonzero_eigenpairs(
                adjacency, masses[order], component_labels[order], count - n_zero, tolerance
            )
        values[n_zero:], vectors[order, n_zero:] = eigenpairs
    vectors *= np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])
    return LaplacianSpectrum(values, vectors, masses, component_labels)


def compute_spectral_embedding(affinity: Any, n_components: int) -> tuple[FloatArray, int]:
    """Return the Laplacian eigenmap of the nodes, and the number of connected components.

    The lowest eigenvectors of a disconnected graph would collapse each component to a point, so each
    component is embedded separately in one cell of a grid.
    """
    graph = _to_graph(affinity)
    adjacency, component_labels = graph.to_csr(), _label_components_by_mass(graph, np.ones(graph.n_nodes))
    order, sizes = np.argsort(component_labels, kind="stable"), np.bincount(component_labels)
    adjacency = adjacency if len(sizes) == 1 else adjacency[order][:, order]
    grid_size = max(2, int(np.ceil(len(sizes) ** (1 / n_components) - 1e-9)))
    layout, cells = np.empty((len(component_labels), n_components)), component_labels
    for axis in range(n_components):
        cells, layout[:, axis] = np.divmod(cells, grid_size)
    for start, stop in zip(np.cumsum(sizes) - sizes, np.cumsum(sizes[sizes > 1]), strict=False):
        spectrum = compute_laplacian_spectrum(adjacency[start:stop, start:stop], n_components + 1)
        vectors = spectrum.eigenvectors[:, 1:]
        radius = 1.0 if len(sizes) == 1 else _COMPONENT_RADIUS
        layout[order[start:stop], : vectors.shape[1]] += (
            vectors * radius / np.linalg.norm(vectors, axis=1).max()
        )
    return layout, len(sizes)


def _to_graph(affinity: Any) -> Graph:
    """Explicitly stored zeros are not edges."""
    rows = affinity.tocsr()
    return Graph.from_csr(rows if rows.data.all() else to_canonical_csr(rows))


def _label_components_by_mass(adjacency: Graph, masses: FloatArray) -> IntArray:
    """Each node's connected component, numbered by decreasing mass."""
    labels = find_connected_components(adjacency)
    return np.asarray(np.argsort(np.argsort(-np.bincount(labels, masses), kind="stable"))[labels])


def _reorder_for_locality(adjacency: Graph) -> tuple[IntArray | slice, Graph]:
    """Reorder a large graph by reverse Cuthill-McKee for cache locality. Return the order and the graph."""
    if adjacency.n_nodes <= _MAX_UNORDERED_NODES:
        return slice(None), adjacency
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    order = reverse_cuthill_mckee(adjacency.to_csr(), symmetric_mode=True)
    return order, contract_graph(adjacency, order.argsort().astype(np.int32))


def _compute_nonzero_eigenpairs(
    adjacency: Graph, masses: FloatArray, component_labels: IntArray, count: int, tolerance: float
) -> tuple[FloatArray, FloatArray]:
    from scipy.sparse import csr_array

    weight_scale = adjacency.weights.sum() / masses.sum()  # scales the diagonal to about 1
    laplacian = Laplacian.from_graph(adjacency._replace(weights=adjacency.weights / weight_scale), masses)
    size = len(masses)
    null_entries = np.sqrt(masses / np.bincount(component_labels, masses)[component_labels])
    null_basis = csr_array(
        (null_entries, component_labels, np.arange(size + 1))
    )  # a column for each component
    if size - null_basis.shape[1] <= max(_MAX_DENSE_NODES, 8 * count) and size <= 4 * max(
        _MAX_DENSE_NODES, 8 * count
    ):
        values, vectors = _solve_dense(laplacian, null_basis, count)
    else:
        values, vectors = _solve_lobpcg(laplacian, null_basis, count, tolerance)
    vectors /= laplacian.sqrt_masses[:, None]
    # The division amplifies rounding error at nodes of tiny mass. Recompute those from their neighbors.
    light_nodes = np.flatnonzero(masses < _EPSILON * masses.max())
    denominators = (laplacian.diagonal[light_nodes, None] - values) * masses[light_nodes, None]
    is_well_conditioned = np.abs(denominators) > 0.01 * masses[light_nodes, None]
    vectors[light_nodes] = np.divide(
        laplacian.adjacency.to_csr()[light_nodes] @ vectors,
        denominators,
        out=vectors[light_nodes],
        where=is_well_conditioned,
    )
    return np.maximum(values, 0) * weight_scale, vectors


def _solve_dense(laplacian: Laplacian, null_basis: Any, count: int) -> tuple[FloatArray, FloatArray]:
    deflated = laplacian.to_dense() + 3 * laplacian.diagonal.max() * (null_basis @ null_basis.T).toarray()
    values, vectors = np.linalg.eigh(deflated)
    return values[:count], vectors[:, :count]


def _solve_lobpcg(
    laplacian: Laplacian, null_basis: Any, count: int, tolerance: float
) -> tuple[FloatArray, FloatArray]:
    preconditioner = MultigridPreconditioner(laplacian)

    def apply_preconditioner(residuals: FloatArray) -> FloatArray:
        corrections = preconditioner.apply_to(residuals)
        corrections -= null_basis @ (null_basis.T @ corrections)
        return corrections

    block_width = -(-(count + _MIN_GUARD_VECTORS) // VECTOR_BATCH_SIZE) * VECTOR_BATCH_SIZE
    start = (
        np.random.default_rng(0).standard_normal((null_basis.shape[0], block_width))
        * laplacian.sqrt_masses[:, None]
    )
    for _ in range(2):
        start = np.linalg.qr(apply_preconditioner(start - null_basis @ (null_basis.T @ start))).Q
    values, vectors, images = _apply_rayleigh_ritz([start], [laplacian.apply_to(start)], block_width)
    for step in range(_MAX_ITER):
        report_progress("Finding eigenvectors", step)
        residuals = images[0] - vectors[0] * values
        corrections = apply_preconditioner(residuals)
        value_errors = np.einsum("ij,ij->j", residuals, corrections)  # estimates
        is_unconverged = value_errors > tolerance * values + _EPSILON
        if not is_unconverged[:count].any():
            break
        corrections = corrections.compress(is_unconverged, axis=1)
        corrections -= vectors[0] @ (vectors[0].T @ corrections)
        vectors, images = [*vectors, corrections], [*images, laplacian.apply_to(corrections)]
        values, vectors, images = _apply_rayleigh_ritz(vectors, images, block_width)
    return values[:count], vectors[0][:, :count]


def _apply_rayleigh_ritz(
    vectors: list[FloatArray], images: list[FloatArray], block_width: int
) -> tuple[FloatArray, list[FloatArray], list[FloatArray]]:
    """Rayleigh-Ritz on blocks of `vectors`, whose products with the Laplacian are `images`.

    Return the lowest Ritz values, the new vectors and their images. The new blocks are the Ritz vectors and,
    after the first iteration, the search directions.
    """

    def stack_blocks(blocks: list[FloatArray], start: int, stop: int) -> FloatArray:
        return np.hstack([block[start:stop] for block in blocks])

    def compute_gram_blocks(start: int, stop: int) -> FloatArray:
        basis = stack_blocks(vectors, start, stop)
        return np.stack([basis.T @ basis, basis.T @ stack_blocks(images, start, stop)])

    size = len(vectors[0])
    gram, projected_laplacian = np.sum(map_blocks(compute_gram_blocks, size, _ROWS_PER_BLOCK), axis=0)
    scales = 1 / np.sqrt(np.maximum(np.diag(gram), 1e-300))
    gram_values, gram_vectors = np.linalg.eigh(gram * scales * scales[:, None])
    independent = gram_values > 1e-10 * gram_values[-1]
    whitening = scales[:, None] * gram_vectors[:, independent] / np.sqrt(gram_values[independent])
    values, ritz_vectors = np.linalg.eigh(whitening.T @ projected_laplacian @ whitening)
    coefficients = whitening @ ritz_vectors[:, :block_width]
    outputs = [[np.empty((size, block_width)) for _ in vectors[:2]] for _ in range(2)]

    def combine_block(start: int, stop: int) -> None:
        for blocks, (best, *steps) in zip((vectors, images), outputs, strict=True):
            best[start:stop] = blocks[0][start:stop] @ coefficients[:block_width]
            for step in steps:
                step[start:stop] = stack_blocks(blocks[1:], start, stop) @ coefficients[block_width:]
                best[start:stop] += step[start:stop]

    map_blocks(combine_block, size, _ROWS_PER_BLOCK)
    return values[:block_width], outputs[0], outputs[1]
