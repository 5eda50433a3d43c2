"""Selection of the affinity, and of the number of clusters by the eigengap."""

from typing import NamedTuple

import numpy as np

from covey.embeddings.spectral import LaplacianSpectrum
from covey.methods.core import AffinityMatrix, Curve
from covey.methods.spectral.embedding import assign_by_qr, compute_spectrum
from covey.methods.spectral.parameters import Params
from covey.spatial.graph import Graph
from covey.stats.intrinsic_dimension import estimate_intrinsic_dimension
from covey.stats.sample import Sample

MAX_EXTRA_CLUSTERS = 24  # selected in addition to the connected components
_MAX_SEARCHED_COMPONENTS = 100  # with more connected components, each one is a cluster
_MIN_GAP_RATIO, _WIDE_GAP_RATIO = 1.15, 1.4  # of consecutive eigenvalues
_FEW_CLUSTERS_THRESHOLD = 0.89  # explained variance; a uniform line, the worst null case, reaches 0.81
_MANY_CLUSTERS_THRESHOLD = 0.79  # a uniform line reaches less with more clusters
_GRAPH_THRESHOLD = 0.7


class SelectedParameters(NamedTuple):
    n_clusters: int
    spectrum: LaplacianSpectrum | None  # computed for the eigengap, and reused by the fit
    curve: Curve | None


def should_use_rbf(sample: Sample, params: Params) -> bool:
    """Isolated point masses have no neighborhoods from which to select gamma, so they need a given one."""
    return params.affinity == "rbf" and (params.gamma is not None or not sample.has_isolated_point_masses)


def select_parameters(
    data: Sample | AffinityMatrix, graph: Graph, n_connected: int, params: Params
) -> SelectedParameters:
    """`n_connected` is the number of connected components of `graph`."""
    if params.n_clusters is not None or n_connected >= min(graph.n_nodes, _MAX_SEARCHED_COMPONENTS):
        return SelectedParameters(min(params.n_clusters or n_connected, graph.n_nodes), None, None)
    spectrum = compute_spectrum(graph, data, params, n_connected + MAX_EXTRA_CLUSTERS + 1)
    curve = _select_by_eigengap(spectrum, data)
    return SelectedParameters(int(curve.chosen), spectrum, curve)


def _select_by_eigengap(spectrum: LaplacianSpectrum, data: Sample | AffinityMatrix) -> Curve:
    """Select the last wide eigengap at which the embedding concentrates on that many points.

    Uniform data has wide eigengaps too, but its embedding concentrates less. A network's communities also
    concentrate less, so a given graph falls back on its most concentrated gap above a lower threshold.
    """
    eigenvalues, n_connected = spectrum.eigenvalues, spectrum.n_connected_components
    candidates = range(n_connected + 1, min(len(eigenvalues), len(spectrum.masses) // 3 + 1))
    explained_variances = {
        k: _compute_explained_variance(spectrum, k)
        for k in candidates
        if eigenvalues[k] > _MIN_GAP_RATIO * eigenvalues[k - 1]
    }
    # In one dimension random gaps nearly disconnect the graph, so the stricter threshold always applies.
    is_line = isinstance(data, Sample) and estimate_intrinsic_dimension(data) < 1.5
    strict_limit = len(eigenvalues) if is_line else n_connected + 4
    significant = [
        k
        for k, explained in explained_variances.items()
        if eigenvalues[k] > _WIDE_GAP_RATIO * eigenvalues[k - 1]
        and explained > (_FEW_CLUSTERS_THRESHOLD if k < strict_limit else _MANY_CLUSTERS_THRESHOLD)
    ]
    n_clusters = max([n_connected, *significant])
    if (
        isinstance(data, AffinityMatrix)
        and n_clusters == 1
        and max(explained_variances.values(), default=0) > _GRAPH_THRESHOLD
    ):
        n_clusters = max(explained_variances, key=lambda k: explained_variances[k])
    return Curve("n_clusters", "eigenvalue", np.arange(1.0, len(eigenvalues) + 1), eigenvalues, n_clusters)


def _compute_explained_variance(spectrum: LaplacianSpectrum, n_clusters: int) -> float:
    """Return the minimum fraction of variance that the clusters explain, over the leading eigenspace."""
    vectors, masses = spectrum.eigenvectors[:, :n_clusters], spectrum.masses
    labels = assign_by_qr(vectors, masses)
    sums = np.array([np.bincount(labels, masses * vector, n_clusters) for vector in vectors.T])
    cluster_masses = np.bincount(labels, masses, n_clusters)
    return float(np.linalg.eigvalsh(sums / np.where(cluster_masses > 0, cluster_masses, 1) @ sums.T)[0])
