"""The spectral embedding, and its deterministic labeling."""

import numpy as np

from covey.diagnostics import Option
from covey.embeddings.spectral import LaplacianSpectrum, compute_laplacian_spectrum
from covey.methods.core import AffinityMatrix
from covey.methods.spectral.parameters import Params
from covey.runtime import FloatArray, IntArray
from covey.runtime.memory import check_memory
from covey.spatial.graph import Graph
from covey.stats.sample import Sample


def compute_spectrum(
    graph: Graph, data: Sample | AffinityMatrix, params: Params, n_eigenvectors: int
) -> LaplacianSpectrum:
    check_memory(
        100 * graph.n_nodes * n_eigenvectors,
        f"Finding {n_eigenvectors:,} eigenvectors",
        t"Use {Option('method', 'leiden')}.",
    )
    return compute_laplacian_spectrum(
        graph.to_csr(), n_eigenvectors, params.laplacian != "plain", data.weights, tolerance=1e-3
    )


def assign_by_qr(vectors: FloatArray, masses: FloatArray) -> IntArray:
    """Label by column-pivoted QR (Damle, Minden and Ying, 2019).

    The axes are rotated towards the most dissimilar nodes, and each node takes its nearest axis.
    """
    scaled = vectors * np.sqrt(masses)[:, None]
    pivots = []
    residual_norms = np.einsum("ij,ij->i", scaled, scaled)
    axes = np.empty((0, vectors.shape[1]))
    for _ in range(vectors.shape[1]):
        pivot = residual_norms.argmax()
        pivots.append(pivot)
        axis = scaled[pivot] - axes @ scaled[pivot] @ axes
        axes = np.vstack([axes, axis / np.linalg.norm(axis)])
        residual_norms -= np.square(scaled @ axes[-1])
    left, _, right = np.linalg.svd(scaled[pivots].T)
    return np.asarray(np.abs(scaled @ (left @ right)).argmax(axis=1))
