"""Communities of the whole neighbor graph, for clusters that have too few points each in a subsample.

The graph of all rows is costly, so it is built only on evidence of such clusters: small patches of the data
fall apart into communities, or the data is diffuse and has clusters.
"""

from dataclasses import replace

import numpy as np

from covey.embeddings.pca import fit_pca
from covey.methods.auto.anchors import MAX_DISTANCE_FACTOR, build_anchors
from covey.methods.auto.proposals import Proposals
from covey.methods.communities.optimizers import run_louvain
from covey.methods.core import FitResult, NearestNeighborPredictor
from covey.methods.core.graph_helpers import compute_internal_degree_fraction
from covey.methods.selection.selector import Selection
from covey.runtime import FloatArray, IntArray
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.graph import Graph, build_affinity_graph, contract_graph, find_connected_components
from covey.spatial.knn import Neighbors
from covey.stats.sample import Sample

MIN_POINTS = 20_000  # fewer points have no clusters that the subsample cannot resolve
PATCH_COUNT = 3
PATCH_FRACTION = 1 / 150
PATCH_SIZE_BOUNDS = (1000, 10_000)
NEIGHBOR_COUNT = 10
MIN_PATCH_CLUSTERS = 4
MIN_MEDIAN_SIZE = 20  # smaller groups are taken for repeated measurements
MAX_CUT_FRACTION = 0.005  # of the edge weight. Segments of a continuous curve have several times as much
# A gap: the distance from a patch's center grows by the first ratio while the rank grows by the second.
MIN_GAP_RATIO, GAP_RANK_RATIO = 1.15, 1.15
MIN_GAP_COLUMNS = 6
MIN_COUNT_GAIN = 1.05  # over the density model's number of clusters

# Diffuse data:
MIN_UNDERSAMPLED_COUNT = 30  # with more clusters, the subsample has under 200 points of each
MIN_RETAINED_FRACTION = 0.7  # of the level's clusters; with fewer, that level was not real
MAX_AXES = 128
RESOLUTION_PER_CLUSTER = 0.2  # splits a cluster of mean size where its halves share under 10 % of edges
MIN_MERGED_LINK = 0.2  # rejoins the parts of larger clusters, which that resolution splits too readily
MAX_DIFFUSE_CUT_FRACTION = 0.08


def find_many_clusters(sample: Sample, proposals: Proposals, assign_noise: bool) -> FitResult | None:
    """Return None unless the data consists of clear clusters that the density model did not resolve."""
    points, rng = sample.points, np.random.default_rng([proposals.seed, 4])
    if len(points) < MIN_POINTS or (proposals.projection is not None and proposals.is_density_decisive):
        return None
    patch_size = int(np.clip(len(points) * PATCH_FRACTION, *PATCH_SIZE_BOUNDS))
    if not all(_probe_patch(points, patch_size, rng) for _ in range(PATCH_COUNT)):
        return None
    anchors = build_anchors(points, proposals.projection or proposals.density.projection)
    neighbors, graph, labels = _find_communities(anchors.points, len(points) / patch_size, rng)
    fit = _build_fit(anchors, neighbors, graph, labels, assign_noise)
    is_finer = fit.n_clusters > MIN_COUNT_GAIN * proposals.density.n_clusters
    is_clear = fit.confidence.mean() > 1 - 2 * MAX_CUT_FRACTION
    return fit.replace_fields(passed_null_test=True) if is_finer and is_clear else None


def refine_diffuse_clusters(
    sample: Sample, proposals: Proposals, selection: Selection, assign_noise: bool
) -> FitResult | None:
    """Return communities of all rows at the best of the fine levels, or None unless they are clear.

    Topics that overlap in the subsample can be clear among all rows, even if the selector preferred fewer.
    """
    points, rng = sample.points, np.random.default_rng([proposals.seed, 5])
    is_fine = selection.cluster_counts >= MIN_UNDERSAMPLED_COUNT
    if len(points) < MIN_POINTS or not proposals.subsample.is_diffuse or not is_fine.any():
        return None
    n_clusters = int(selection.cluster_counts[selection.choose_candidate(is_fine)])
    rows = points[proposals.subsample.source_indices]
    anchors = build_anchors(points, fit_pca(rows, min(MAX_AXES, rows.shape[1])))
    neighbors, graph, labels = _find_communities(anchors.points, RESOLUTION_PER_CLUSTER * n_clusters, rng)
    fit = _build_fit(anchors, neighbors, graph, _merge_linked_communities(graph, labels), assign_noise)
    is_clear = fit.confidence.mean() > 1 - MAX_DIFFUSE_CUT_FRACTION
    return fit if is_clear and fit.n_clusters >= MIN_RETAINED_FRACTION * n_clusters else None


def _merge_linked_communities(graph: Graph, labels: IntArray) -> IntArray:
    """Merge each community into the neighbor that has `MIN_MERGED_LINK` of its edges, until none has."""
    graph = contract_graph(graph, labels.astype(np.int32))
    while True:
        edges = graph.to_csr().tocoo()
        links = np.where(edges.row == edges.col, 0, edges.data / graph.compute_degrees()[edges.row])
        strongest = np.argsort(-links, kind="stable")[: 1 + graph.n_nodes // 50]
        strongest = strongest[links[strongest] > MIN_MERGED_LINK]
        if not len(strongest):
            return labels
        groups = find_connected_components(
            Graph.from_edges(edges.row[strongest], edges.col[strongest], graph.n_nodes)
        )
        graph, labels = contract_graph(graph, groups.astype(np.int32)), groups[labels]


def _build_fit(
    anchors: NearestNeighborPredictor,
    neighbors: Neighbors,
    graph: Graph,
    labels: IntArray,
    assign_noise: bool,
) -> FitResult:
    # An outlier joins its neighbors' community, however distant they are.
    max_distances = 2 * MAX_DISTANCE_FACTOR * np.median(neighbors.distances[:, -1][neighbors.indices], axis=1)
    if assign_noise:
        max_distances[:] = np.inf
    is_noise = neighbors.distances[:, 1] > max_distances
    confidence = np.where(is_noise, 0, compute_internal_degree_fraction(graph, labels))
    labels = np.where(is_noise, -1, labels)
    return FitResult(
        labels, confidence, replace(anchors, labels=labels, confidence=confidence, max_distance=max_distances)
    )


def _probe_patch(points: FloatArray, size: int, rng: np.random.Generator) -> bool:
    """Whether the `size` nearest points to a random one show small, clear clusters."""
    center = points[rng.integers(len(points))]
    offsets = (block - center for block in np.array_split(points, 1 + points.size // 2**18))
    squared_distances = np.concatenate([np.einsum("ij,ij->i", block, block) for block in offsets])
    indices = np.argpartition(squared_distances, size)[:size]
    indices = indices[np.lexsort((indices, squared_distances[indices]))]
    patch, distances = points[indices], np.sqrt(squared_distances[indices])
    # In many dimensions a patch holds only its center's cluster whole, and a gap follows that.
    ranks = np.arange(MIN_MEDIAN_SIZE, int(size / GAP_RANK_RATIO))
    gap_ranks = ranks[distances[(GAP_RANK_RATIO * ranks).astype(np.int64)] > MIN_GAP_RATIO * distances[ranks]]
    has_gap = len(gap_ranks) and points.shape[1] >= MIN_GAP_COLUMNS
    cluster = patch[: gap_ranks[0]] if has_gap else _find_clear_community(patch, rng)
    # The cells of a grid of discrete values are separated too, but constant in those columns.
    return cluster is not None and np.array_equal(np.ptp(cluster, axis=0) > 0, np.ptp(patch, axis=0) > 0)


def _find_clear_community(patch: FloatArray, rng: np.random.Generator) -> FloatArray | None:
    """Return the largest community, if most of the patch is in communities that hardly any edge leaves."""
    _, graph, labels = _find_communities(patch, 1.0, rng)
    sizes = np.bincount(labels)
    if len(sizes) < MIN_PATCH_CLUSTERS or np.median(sizes[labels]) < MIN_MEDIAN_SIZE:
        return None
    cut_fractions = 1 - np.bincount(labels, compute_internal_degree_fraction(graph, labels)) / sizes
    return patch[labels == sizes.argmax()] if np.median(cut_fractions[labels]) < MAX_CUT_FRACTION else None


def _find_communities(
    points: FloatArray, resolution: float, rng: np.random.Generator
) -> tuple[Neighbors, Graph, IntArray]:
    neighbors = find_neighbors(points, None, NEIGHBOR_COUNT + 1)
    graph = build_affinity_graph(neighbors)
    return neighbors, graph, run_louvain(graph, resolution, rng).labels
