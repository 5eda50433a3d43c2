"""Validation of the communities of a graph.

A community's separation is the fraction of its edge weight that is internal, rescaled so that communities
of random graphs with the same degrees score 0 and a disconnected community scores 1. Any partition of a mesh
or a planar graph exceeds random graphs. So a community's separation is reduced if bisecting it cuts about as
little weight as its boundary with its neighbor does.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from covey.methods.communities.null_model import simulate_null_modularity
from covey.metrics import modularity
from covey.runtime import FloatArray, IntArray, map_frames, report_progress
from covey.spatial.graph import Graph
from covey.validation.evaluation_sample import make_validation_rng
from covey.validation.grading import MIN_STRONG_SEPARATION, NONE, NullModelTest, ValidationResult
from covey.validation.neighbor_support import NeighborSupport
from covey.validation.stability import (
    N_RESAMPLES,
    RESAMPLE_FRACTION,
    compute_best_jaccard,
    compute_mean_jaccard,
    try_fit_predict,
)

type _SparseMatrix = Any  # SciPy has no type annotations
type _GraphRefitter = Callable[[_SparseMatrix], IntArray]

_SPARSE_CUT_THRESHOLD = 0.12  # of a community's internal weight; bisecting a random graph cuts more
_MIN_BISECTED_NODES = 20
_MAX_BISECTED_COMMUNITIES = 50
_MAX_SPECTRAL_COMMUNITIES = 30
_BETTER_MODULARITY_MARGIN = 0.1
_MIN_CONTAINED_FRACTION = 0.8  # of a subcommunity's nodes, in its parent
_MIN_SPLIT_FRACTION = 0.1  # of a parent's nodes, in subcommunities other than the largest


def measure_community_separation(
    graph: Graph, labels: IntArray, null_modularity: float | None = None
) -> ValidationResult:
    """Return the separation and the least separated neighbor of each community.

    `null_modularity` is the upper bound on the modularity of random graphs. It is simulated if omitted.
    """
    if null_modularity is None:
        null_modularity = simulate_null_modularity(graph).upper_bound
    membership = _build_membership_matrix(labels)
    community_adjacency = membership.T @ (graph.to_csr() @ membership)
    internal_weights = community_adjacency.diagonal()
    volumes = np.bincount(labels + 1, graph.compute_degrees())[1:]
    volume_fractions = volumes / graph.weights.sum()
    # One extra outgoing edge keeps a tiny community from scoring 1.
    internal_fractions = internal_weights / (volumes + graph.weights.mean())
    excess_fractions = (internal_fractions - volume_fractions) / np.maximum(1 - volume_fractions, 1e-9)
    # In a random graph, a community of half the volume has 1.5 times the excess of a small community.
    null_excess = null_modularity * (1 + volume_fractions)
    separation = np.clip((excess_fractions - null_excess) / np.maximum(1 - null_excess, 1e-9), 0, 1)
    if len(volumes) < 2:
        separation[:] = 0

    neighbors, boundary_weights = _find_row_maxima(community_adjacency, np.arange(len(volumes)))
    sizes = np.bincount(labels + 1)[1:]
    for community in np.argsort(-sizes, kind="stable")[:_MAX_BISECTED_COMMUNITIES]:
        if sizes[community] >= _MIN_BISECTED_NODES and separation[community] and boundary_weights[community]:
            cut_weight = _compute_bisection_weight(graph, np.flatnonzero(labels == community))
            if 0 < cut_weight < _SPARSE_CUT_THRESHOLD * internal_weights[community] / 2:
                cut_contrast = 1 - 2 * boundary_weights[community] / cut_weight
                separation[community] = np.clip(cut_contrast, 0, separation[community])
    return ValidationResult(sizes.astype(np.float64), separation, neighbors, float(np.mean(labels < 0)))


def run_graph_validation(
    graph: Graph, labels: IntArray, method: str | None, refit: _GraphRefitter | None, seed: int
) -> ValidationResult:
    """Run every test. `refit` applies `method` to another adjacency matrix over the same nodes."""
    n_communities = int(labels.max()) + 1
    null_modularity = simulate_null_modularity(graph).upper_bound
    with map_frames(None):
        result = measure_community_separation(graph, labels, null_modularity)
        labels_by_method = _fit_alternative_methods(graph, n_communities, method)
        score = modularity(graph, labels)
        is_significant = result.overall_grade > NONE
        has_structure = is_significant or score > null_modularity
        null_test = NullModelTest("modularity", score, null_modularity, is_significant, has_structure)

        subcluster_counts = None
        if "leiden" in labels_by_method:
            leiden_labels = labels_by_method["leiden"]
            leiden_separation = measure_community_separation(graph, leiden_labels, null_modularity).separation
            subcluster_counts = _count_subcommunities(labels, leiden_labels, leiden_separation, n_communities)
            leiden_score = modularity(graph, leiden_labels)
            if leiden_score > max(score + _BETTER_MODULARITY_MARGIN, null_modularity):
                null_test = replace(
                    null_test, has_structure=True, better_method="leiden", better_score=leiden_score
                )
        return replace(
            result,
            null_test=null_test,
            stability=_estimate_community_stability(graph, labels, refit, seed)
            if n_communities > 1
            else None,
            is_refitted=refit is not None,
            jaccard_by_method={
                name: compute_best_jaccard(labels, alternative_labels, n_communities)
                for name, alternative_labels in labels_by_method.items()
            },
            subcluster_counts=subcluster_counts,
        )


def compute_node_support(graph: Graph, labels: IntArray) -> NeighborSupport:
    """A node's support is own / (own + second), its edge weights to its own and its second-best community."""
    node_to_community = graph.to_csr() @ _build_membership_matrix(labels)
    second_best, second_weights = _find_row_maxima(node_to_community, labels)
    own_weights = graph.compute_internal_degrees(labels)
    support = np.where(labels < 0, np.nan, own_weights / np.maximum(own_weights + second_weights, 1e-300))
    return NeighborSupport(support, second_best, np.zeros(len(labels), dtype=bool))


def _fit_alternative_methods(
    graph: Graph, n_communities: int, excluded_method: str | None
) -> dict[str, IntArray]:
    report_progress("Fitting other methods")
    labels_by_method = {}
    if excluded_method not in ("leiden", "louvain") or n_communities < 2:
        labels_by_method["leiden"] = try_fit_predict("leiden", graph.to_csr(), affinity="precomputed")
    if excluded_method != "spectral" and 1 < n_communities <= _MAX_SPECTRAL_COMMUNITIES:
        labels_by_method["spectral"] = try_fit_predict(
            "spectral", graph.to_csr(), affinity="precomputed", n_clusters=n_communities
        )
    return {method: labels for method, labels in labels_by_method.items() if labels is not None}


def _count_subcommunities(
    labels: IntArray, alternative_labels: IntArray, alternative_separation: FloatArray, n_communities: int
) -> IntArray:
    """For each community, the number of strongly separated alternative communities that split it, or 0."""
    counts = np.zeros(n_communities, dtype=np.int64)
    total_overlaps = np.zeros(n_communities)
    largest_overlaps = np.zeros(n_communities)
    for alternative in np.flatnonzero(alternative_separation >= MIN_STRONG_SEPARATION):
        overlaps = np.bincount(
            labels[(alternative_labels == alternative) & (labels >= 0)], minlength=n_communities
        )
        if overlaps.any() and overlaps.max() >= _MIN_CONTAINED_FRACTION * overlaps.sum():
            parent = overlaps.argmax()
            counts[parent] += 1
            total_overlaps[parent] += overlaps[parent]
            largest_overlaps[parent] = max(largest_overlaps[parent], overlaps[parent])
    sizes = np.bincount(labels + 1, minlength=n_communities + 1)[1:]
    return np.where(total_overlaps - largest_overlaps > _MIN_SPLIT_FRACTION * sizes, counts, 0)


def _build_membership_matrix(labels: IntArray) -> _SparseMatrix:
    """The one-hot matrix of shape (n_nodes, n_communities). An unassigned node has a zero row."""
    from scipy.sparse import csr_array

    nodes = np.flatnonzero(labels >= 0)
    return csr_array((np.ones(len(nodes)), (nodes, labels[nodes])), shape=(len(labels), labels.max() + 1))


def _find_row_maxima(matrix: _SparseMatrix, excluded_columns: IntArray) -> tuple[IntArray, FloatArray]:
    """The column and value of each row's largest entry outside its excluded column, or -1 and 0."""
    entries = matrix.tocoo()
    descending = np.argsort(entries.data, kind="stable")[::-1]
    descending = descending[entries.col[descending] != excluded_columns[entries.row[descending]]]
    rows, first_indices = np.unique(entries.row[descending], return_index=True)
    columns = np.full(len(excluded_columns), -1)
    values = np.zeros(len(excluded_columns))
    columns[rows] = entries.col[descending[first_indices]]
    values[rows] = entries.data[descending[first_indices]]
    return columns, values


def _compute_bisection_weight(graph: Graph, nodes: IntArray) -> float:
    """The cut weight between the halves of a subgraph that are nearer to either end of its diameter."""
    from scipy.sparse.csgraph import dijkstra

    adjacency = graph.to_csr()[nodes][:, nodes]
    hops_from_hub = dijkstra(adjacency, indices=np.diff(adjacency.indptr).argmax(), unweighted=True)
    reachable = np.flatnonzero(np.isfinite(hops_from_hub))
    # Two farthest-node searches approximate the ends of the diameter.
    hops_from_start = dijkstra(
        adjacency, indices=reachable[hops_from_hub[reachable].argmax()], unweighted=True
    )
    hops_from_end = dijkstra(
        adjacency, indices=reachable[hops_from_start[reachable].argmax()], unweighted=True
    )
    order = reachable[np.argsort(hops_from_start[reachable] - hops_from_end[reachable], kind="stable")]
    middle = len(order) // 2
    return float(adjacency[order[:middle]][:, order[middle:]].sum())


def _estimate_community_stability(
    graph: Graph, labels: IntArray, refit: _GraphRefitter | None, seed: int
) -> FloatArray:
    """Each community's mean Jaccard index over subsamples of the edges.

    Without `refit`, each node is assigned to the community to which it has the most remaining weight.
    """
    from scipy.sparse import triu

    n_communities = int(labels.max()) + 1
    jaccard_by_resample = []
    for resample_index in range(N_RESAMPLES):
        report_progress("Resampling", resample_index, N_RESAMPLES)
        upper_triangle = triu(graph.to_csr(), 1, "csr")
        is_kept = make_validation_rng(seed, resample_index + 1).random(upper_triangle.nnz) < RESAMPLE_FRACTION
        upper_triangle.data = upper_triangle.data * is_kept
        adjacency = upper_triangle + upper_triangle.T
        if refit and adjacency.nnz:
            new_labels = refit(adjacency)
        else:
            new_labels, _ = _find_row_maxima(
                adjacency @ _build_membership_matrix(labels), np.full(len(labels), -1)
            )
        comparable_labels = np.where(new_labels < 0, -1, labels)
        jaccard_by_resample.append(compute_best_jaccard(comparable_labels, new_labels, n_communities))
    return compute_mean_jaccard(jaccard_by_resample)
