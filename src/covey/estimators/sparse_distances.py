"""DBSCAN and HDBSCAN on a sparse precomputed matrix, in which a pair that is not stored is infinitely far."""

from typing import Any

import numpy as np
from scipy.sparse import csgraph, csr_array
from sklearn.utils.validation import check_non_negative

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import Assignment, FitResult, LinkageTree, NearestNeighborPredictor
from covey.methods.hdbscan.condensed_tree import condense_tree, select_clusters
from covey.methods.hdbscan.parameters import Params as HDBSCANParams
from covey.methods.hdbscan.reachability import ReachabilityTree
from covey.methods.hdbscan.tree_cut import CondensedTreeCutter
from covey.runtime import FloatArray, IntArray
from covey.spatial.distances import Distance
from covey.spatial.knn import Neighbors
from covey.stats.sample import Sample


def make_sparse_sample(distances: Any, weights: FloatArray | None) -> Sample:
    """Every row stays a point of its own, since rows cannot be compared for equality."""
    row_count = distances.shape[0]
    if distances.shape[1] != row_count:
        raise InputError(f"A precomputed distance matrix must be square; got the shape {distances.shape}.")
    check_non_negative(distances, "a precomputed distance matrix")
    indices = np.arange(row_count)
    weights = np.ones(row_count) if weights is None else weights
    return Sample(csr_array(distances), weights, indices, indices, Distance("precomputed"))


def fit_sparse_dbscan(sample: Sample, eps: float | None, min_samples: float | None) -> FitResult:
    """A border point joins its nearest core point, as with a dense matrix."""
    if eps is None or min_samples is None:
        raise InputError("A sparse distance matrix needs numbers for eps and min_samples, not 'auto'.")
    rows, columns, distances = _list_entries(sample.points)
    is_edge = (distances <= eps) & (rows != columns)
    rows, columns = rows[is_edge], columns[is_edge]
    row_count = len(sample.weights)
    neighborhood_weights = sample.weights + np.bincount(rows, sample.weights[columns], row_count)
    is_core = neighborhood_weights >= min_samples
    is_core_edge = is_core[rows] & is_core[columns]
    core_graph = csr_array(
        (np.ones(is_core_edge.sum()), (rows[is_core_edge], columns[is_core_edge])), sample.points.shape
    )
    components = csgraph.connected_components(core_graph, directed=False)[1]
    labels = np.full(row_count, -1)
    labels[is_core] = np.unique(components[is_core], return_inverse=True)[1]
    # Without core points, one noise point is the reference, so that every prediction is noise.
    references = np.flatnonzero(is_core) if is_core.any() else np.arange(1)
    predictor = NearestNeighborPredictor.from_sample(
        sample, labels, is_core.astype(float), np.full(row_count, eps), references
    )
    # A neighbor graph need not be symmetric, and a border point is one that a core point lists.
    labels = np.where(is_core, labels, assign_sparse_rows(predictor, sample.points.T).labels)
    confidence = np.minimum(neighborhood_weights / min_samples, 1) * (labels >= 0)
    return FitResult(labels, confidence, predictor, per_point={"is_core": is_core})


def fit_sparse_hdbscan(sample: Sample, params: HDBSCANParams) -> FitResult:
    if params.min_cluster_size is None:
        raise InputError("A sparse distance matrix needs a number for min_cluster_size, not 'auto'.")
    min_samples = params.min_samples or params.min_cluster_size
    reachability_tree = _build_reachability_tree(sample, min_samples, params.alpha)
    tree = condense_tree(reachability_tree, params.min_cluster_size)
    allow_root = len(tree.parent) == 1 if params.allow_single_cluster is None else params.allow_single_cluster
    epsilon = params.cluster_selection_epsilon or 0.0
    selected_nodes = select_clusters(
        tree,
        select_leaves=params.cluster_selection_method == "leaf",
        allow_root=allow_root,
        epsilon=epsilon,
        max_size=params.max_cluster_size,
    )
    resolved_params = {"min_samples": min_samples, "allow_single_cluster": allow_root}
    cutter = CondensedTreeCutter(sample, reachability_tree, tree, selected_nodes, resolved_params)
    return cutter.label_selected_clusters(epsilon)


def _build_reachability_tree(sample: Sample, min_samples: float, alpha: float) -> ReachabilityTree:
    """As in scikit-learn, a row is its own neighbor only if the diagonal is stored."""
    graph: Any = sample.points
    row_count = len(sample.weights)
    rows, columns, distances = _list_entries(graph)
    distances = distances / alpha
    # The entries are sorted within each row, so its core distance is where their weight reaches min_samples.
    cumulative_weights = np.append(0, sample.weights[columns].cumsum())
    core_offsets = cumulative_weights.searchsorted(cumulative_weights[graph.indptr[:-1]] + min_samples) - 1
    if (core_offsets >= graph.indptr[1:]).any():
        raise InputError(
            t"There exists points with fewer than {min_samples:g} neighbors in the sparse matrix. "
            t"Store more distances, or decrease {Option('min_samples')}."
        )
    core_distances = distances[core_offsets]
    reachability = np.maximum(distances, np.maximum(core_distances[rows], core_distances[columns]))
    # SciPy takes a weight of 0 for a missing edge, so the tree is built on ranks from 1.
    heights, ranks = np.unique(reachability, return_inverse=True)
    mst = csgraph.minimum_spanning_tree(csr_array((ranks + 1.0, (rows, columns)), graph.shape)).tocoo()
    if mst.nnz < row_count - 1:
        raise InputError(
            f"HDBSCAN cannot be performed on a disconnected graph, and this one has {row_count - mst.nnz:,} "
            "components. Store more distances, or cluster each component."
        )
    order = np.argsort(mst.data, kind="stable")
    sources, targets, mst_ranks = (values[order].astype(np.int64) for values in (mst.row, mst.col, mst.data))
    hierarchy = LinkageTree.from_edges(sources, targets, heights[mst_ranks - 1], sample.weights)
    return ReachabilityTree(hierarchy, np.append(core_distances, hierarchy.heights), alpha, 0.0)


def assign_sparse_rows(predictor: NearestNeighborPredictor, distances: Any) -> Assignment:
    """Label each row by the nearest of the predictor's points to which it has a stored distance."""
    graph = csr_array(distances)[:, predictor.columns]
    _, columns, sorted_distances = _list_entries(graph)
    has_neighbor = np.diff(graph.indptr) > 0
    offsets = np.where(has_neighbor, graph.indptr[:-1], graph.nnz)[:, None]
    nearest = Neighbors(
        indices=np.append(columns, 0)[offsets], distances=np.append(sorted_distances, np.nan)[offsets]
    )
    return predictor.assign_from_neighbors(nearest)


def _list_entries(graph: Any) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the rows, columns and values of a CSR matrix, sorted by row and then by value."""
    rows = np.repeat(np.arange(graph.shape[0]), np.diff(graph.indptr))
    order = np.lexsort((graph.indices, graph.data, rows))
    return rows, graph.indices[order].astype(np.int64), graph.data[order]
