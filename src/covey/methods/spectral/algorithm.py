"""Spectral clustering (Shi and Malik, 2000; Ng, Jordan and Weiss, 2002): a relaxed minimum graph cut.

The lowest eigenvectors of the graph Laplacian vary least along edges, so they map each well-connected
cluster, of any shape, close to one point. k-means clusters that embedding. Connected components need no
eigenvectors.
"""

import numpy as np

from covey.diagnostics import Diagnostic
from covey.embeddings.spectral import LaplacianSpectrum
from covey.methods.centroids import kmeans
from covey.methods.core import AffinityMatrix, FitResult, Method
from covey.methods.core.graph_helpers import (
    build_graph_predictor,
    compute_internal_degree_fraction,
    describe_approximate_knn,
    describe_cluster_shortfall,
    merge_connected_components,
)
from covey.methods.spectral.affinities import build_affinities
from covey.methods.spectral.embedding import assign_by_qr, compute_spectrum
from covey.methods.spectral.parameter_selection import MAX_EXTRA_CLUSTERS, select_parameters
from covey.methods.spectral.parameters import Params
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, map_frames, report_progress
from covey.spatial.distances import METRICS
from covey.spatial.graph import find_connected_components
from covey.stats.sample import Sample

_MAX_COORDINATE = 1e30  # in the embedding passed to k-means


def fit(data: Sample | AffinityMatrix, params: Params) -> FitResult:
    report_progress("Building the graph")
    graph, gamma = build_affinities(data, params)
    components = find_connected_components(graph)
    n_connected = int(components.max()) + 1
    n_clusters, spectrum, curve = select_parameters(data, graph, n_connected, params)
    if n_clusters < n_connected:
        labels = merge_connected_components(data, components, n_clusters)
    elif n_clusters == n_connected:
        labels = components
    else:
        n_components = params.n_components or n_clusters
        if spectrum is None:
            spectrum = compute_spectrum(graph, data, params, max(n_components, n_clusters))
        labels = _assign_labels(spectrum, n_clusters, n_components, params)
    emit_frame(lambda: Frame("Cutting the graph", labels.copy()))
    confidence = compute_internal_degree_fraction(graph, labels)
    notes = describe_cluster_shortfall(params.n_clusters, graph.n_nodes) + describe_approximate_knn(data)
    if n_connected > 1:
        consequence = ", so some share a cluster" if n_clusters < n_connected else ""
        message = t"The graph has {n_connected:,} connected components{consequence}."
        notes += (Diagnostic("disconnected_graph", message),)
    return FitResult(
        labels,
        confidence,
        build_graph_predictor(data, labels, confidence),
        params={"n_clusters": int(labels.max()) + 1, "gamma": gamma},
        curve=curve,
        facts={"n_connected_components": n_connected},
        notes=notes,
    )


def _assign_labels(
    spectrum: LaplacianSpectrum, n_clusters: int, n_components: int, params: Params
) -> IntArray:
    labels = np.unique(
        assign_by_qr(spectrum.eigenvectors[:, :n_clusters], spectrum.masses), return_inverse=True
    )[1]
    if params.assign_labels == "cluster_qr":
        return labels
    vectors, masses = _clip_embedding(spectrum.eigenvectors[:, :n_components], spectrum.masses)
    if params.laplacian == "symmetric":
        vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    sample = Sample(np.ascontiguousarray(vectors), masses, np.arange(len(masses)), np.arange(len(masses)))
    centroids = np.column_stack(
        [np.bincount(labels, masses * column) / np.bincount(labels, masses) for column in vectors.T]
    )
    starts = []
    if len(centroids) == n_clusters:
        starts.append(kmeans.Params(n_clusters=n_clusters, init=centroids))
    n_random_starts = params.n_init - len(starts)
    if n_random_starts:
        starts.append(
            kmeans.Params(n_clusters=n_clusters, n_init=n_random_starts, random_state=params.random_state)
        )
    with map_frames(None):
        best = min(
            (kmeans.fit(sample, start) for start in starts), key=lambda result: result.facts["inertia"]
        )
    return np.unique(best.labels, return_inverse=True)[1]


def _clip_embedding(vectors: FloatArray, masses: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Shrink the extreme coordinates of weakly connected nodes, raising their mass to preserve inertia."""
    vectors = vectors * np.sqrt(masses.max())
    excess = np.maximum(np.abs(vectors).max(axis=1) / _MAX_COORDINATE, 1)
    return vectors / excess[:, None], np.maximum(masses * excess * excess / masses.max(), 1e-300)


METHOD = Method(
    name="spectral",
    summary="Partitions a graph or a nearest-neighbor graph by the lowest eigenvectors of its Laplacian.",
    params_class=Params,
    fit=fit,
    strengths="Finds rings, spirals and other connected shapes at any scale. Accepts graphs.",
    limits=f"Does not detect noise, and selects at most {MAX_EXTRA_CLUSTERS} clusters beyond the connected "
    "components. In a sparse network it may separate only small peripheral groups.",
    citation="Shi and Malik (2000); Ng, Jordan and Weiss (2002); von Luxburg (2007), A tutorial on spectral "
    "clustering.",
    max_rows=5_000_000,
    metrics=METRICS,
    accepts_graphs=True,
    curve_parameter="n_clusters",
)
