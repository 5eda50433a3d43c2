"""The region adjacency graph, with statistics that are aggregated, not recomputed, when regions merge.

A *link* joins two points. An *edge* joins two regions, and aggregates the links between them. The *gap*
of an edge is its shortest link.
"""

from dataclasses import dataclass, replace

import numpy as np

from covey.methods.auto.density_graph import (
    KDE_NARROW,
    KNN_2,
    KNN_5,
    KNN_12,
    DensityGraph,
    compute_density_variation_terms,
    compute_neg_log_kde,
)
from covey.methods.auto.feature_matrix import stack_features
from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.runtime import FloatArray, IntArray
from covey.spatial.mst import compute_prim_mst

ADJACENCY_NEIGHBOR_COUNT = 10
# The ranks of links that do not come from the kNN graph.
MST_LINK_RANK = ADJACENCY_NEIGHBOR_COUNT
TWO_HOP_LINK_RANK = ADJACENCY_NEIGHBOR_COUNT + 1

# The columns of "link_counts". A short link's target is among the 4 nearest neighbors of its source.
# A mutual link's source is among the nearest neighbors of its target: 4, 10 and 32 in the last three columns.
KNN_LINKS, SHORT_LINKS, SHORT_MUTUAL_LINKS, MUTUAL_LINKS, MUTUAL_32_LINKS = range(5)


@dataclass(frozen=True)
class RegionGraph:
    labels: IntArray  # (n_points,): each point's region
    region_statistics: GroupedStatistics  # see `_aggregate_region_statistics`
    edges: IntArray  # (2, n_edges): pairs of adjacent regions
    edge_statistics: GroupedStatistics  # see `aggregate_edge_statistics`

    def __len__(self) -> int:
        return len(self.region_statistics.values)

    def prune_weak_edges(self) -> tuple[IntArray, RegionGraph]:
        """Drop the edges with few links. Returns the indices of the others, and the pruned graph.

        In high dimensions each small region is adjacent to many others, and scoring them all would be slow.
        """
        link_counts = self.edge_statistics["count"]
        if len(self) < 50 or len(link_counts) < 4 * len(self):
            return np.arange(len(link_counts)), self
        max_link_counts = np.zeros(len(self))
        np.maximum.at(max_link_counts, self.edges.ravel(), np.tile(link_counts, 2))
        kept = np.flatnonzero(link_counts > 0.4 * max_link_counts[self.edges].min(axis=0))
        return kept, replace(
            self, edges=self.edges[:, kept], edge_statistics=self.edge_statistics.take_rows(kept)
        )

    def find_best_edges(self, scores: FloatArray) -> tuple[IntArray, IntArray]:
        """Each region's highest-scoring edge, and the region at its other end. Needs at least two regions."""
        # The edges have the same order at both endpoints, so they break ties in the same way.
        per_endpoint = GroupedStatistics.from_fields(
            {}, {"score": np.repeat(scores, 2)}, edge=np.repeat(np.arange(len(scores)), 2)
        )
        best_edges = per_endpoint.aggregate_groups(self.edges.T.ravel(), len(self))["edge"].astype(np.int64)
        return best_edges, self.edges[:, best_edges].sum(axis=0) - np.arange(len(self))

    def contract_edges(self, groups: IntArray, merged_edges: IntArray) -> RegionGraph:
        """Merge the regions of each group, and record the features of `merged_edges` in the new regions."""
        region_count = int(groups.max()) + 1
        statistics = self.region_statistics.aggregate_groups(groups, region_count)
        merged_region_indices = groups[self.edges[0, merged_edges]]
        weights = self.region_statistics["count"][self.edges[:, merged_edges]].min(axis=0)
        features = compute_contraction_features(self.edge_statistics.take_rows(merged_edges))
        np.add.at(statistics["contraction_weight"], merged_region_indices, weights)
        np.add.at(statistics["contraction_features"], merged_region_indices, weights[:, None] * features)
        is_large = weights > 5
        np.maximum.at(
            statistics["max_contraction_features"], merged_region_indices[is_large], features[is_large, :2]
        )
        edges, edge_indices = deduplicate_edges(groups[self.edges], region_count)
        edge_statistics = self.edge_statistics.aggregate_groups(edge_indices, edges.shape[1])
        return RegionGraph(groups[self.labels], statistics, edges, edge_statistics)


def compute_contraction_features(edge_statistics: GroupedStatistics) -> FloatArray:
    """The features by which an edge is compared with the edges already contracted inside a region."""
    return stack_features(
        log_gap_volume=-edge_statistics["gap_log_density"],
        log_link_count=np.log(edge_statistics["link_counts"][:, KNN_LINKS] + 0.5),
        saddle_neg_log_density=-edge_statistics["saddle_log_density"][:, [KNN_12, KDE_NARROW]],
    )


def build_region_graph(graph: DensityGraph, labels: IntArray) -> RegionGraph:
    """Build the graph of the regions in `labels`. Spanning-tree links keep it connected across wide gaps."""
    region_count = int(labels.max()) + 1
    region_statistics = _aggregate_region_statistics(graph, labels, region_count)
    sources, ranks = np.nonzero(labels[graph.neighbors[:, :ADJACENCY_NEIGHBOR_COUNT]] != labels[:, None])
    mst_links = _find_mst_links(
        graph.shape_coordinates, labels, region_statistics.compute_mean("coordinates")
    )
    links = np.hstack([[sources, graph.neighbors[sources, ranks]], mst_links])
    ranks = np.append(ranks, np.full(region_count - 1, MST_LINK_RANK))
    edges, edge_indices = deduplicate_edges(labels[links], region_count)
    edge_statistics = aggregate_edge_statistics(graph, links, ranks, edge_indices, edges.shape[1])
    return RegionGraph(labels, region_statistics, edges, edge_statistics)


def _aggregate_region_statistics(
    graph: DensityGraph, labels: IntArray, region_count: int
) -> GroupedStatistics:
    """Aggregate the points of each region.

    Sums:
        count                     the number of points
        neg_log_density           at each of the 9 scales
        squared_variation_terms   the squares of `compute_density_variation_terms`
        mean_shift_norm           the length of `graph.mean_shift`
        coordinates               the first moments
        outer_products            the second moments, flattened
        contraction_features      `compute_contraction_features` of the region's contracted edges, weighted
        contraction_weight        the total weight in "contraction_features"
    Maxima:
        peak_log_density          at each of the 9 scales
        max_contraction_features  the first two contraction features

    The contraction fields start as priors. That of the mean uses each point's second-nearest neighbor and a
    log link count of 2, and that of the maximum its nearest neighbor and 1. The trained weights depend on
    these constants.
    """
    n, sizes = len(labels), np.bincount(labels)
    coordinates, neg_log_density = graph.shape_coordinates, graph.neg_log_density
    # No edge is contracted yet, so priors from the points' neighborhoods have a weight of 1 per region.
    initial_contraction = stack_features(
        log_gap_volume=graph.dimension * np.log(graph.distances[:, 1]),
        log_link_count=np.full(n, 2.0),
        saddle_neg_log_density=neg_log_density[:, [KNN_12, KDE_NARROW]],
    )
    sum_fields = {
        "count": np.ones(n),
        "neg_log_density": neg_log_density,
        "squared_variation_terms": np.square(compute_density_variation_terms(neg_log_density)),
        "mean_shift_norm": np.linalg.norm(graph.mean_shift, axis=1),
        "coordinates": coordinates,
        "outer_products": (coordinates[:, :, None] * coordinates[:, None, :]).reshape(n, -1),
        "contraction_weight": 1 / sizes[labels],
        "contraction_features": initial_contraction / sizes[labels, None],
    }
    max_fields = {
        "peak_log_density": -neg_log_density,
        "max_contraction_features": stack_features(
            log_gap_volume=graph.dimension * np.log(graph.distances[:, 0]), log_link_count=np.ones(n)
        ),
    }
    return GroupedStatistics.from_fields(sum_fields, max_fields).aggregate_groups(labels, region_count)


def deduplicate_edges(pairs: IntArray, region_count: int) -> tuple[IntArray, IntArray]:
    """The distinct unordered pairs in `pairs` (2, m), and each input's index in them (-1 for a loop)."""
    low, high = np.minimum(*pairs), np.maximum(*pairs)
    keys, inverse = np.unique(
        np.append(np.where(low == high, -1, low * region_count + high), -1), return_inverse=True
    )
    return np.array(np.divmod(keys[1:], region_count)), inverse[:-1] - 1


def _find_mst_links(points: FloatArray, labels: IntArray, centers: FloatArray) -> IntArray:
    """A short link for each edge of the minimum spanning tree of `centers`, with shape (2, k - 1)."""
    children, parents = np.arange(1, len(centers)), compute_prim_mst(centers)[0][1:]
    members, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts = np.cumsum(sizes) - sizes

    def find_nearest_members(regions: IntArray, queries: FloatArray) -> IntArray:
        """For each i, the point of `regions[i]` that is nearest to `queries[i]`."""
        query_indices = np.repeat(np.arange(len(regions)), sizes[regions])
        offsets = starts[regions] - (np.cumsum(sizes[regions]) - sizes[regions])
        point_indices = members[offsets[query_indices] + np.arange(len(query_indices))]
        statistics = GroupedStatistics.from_fields(
            {},
            {"neg_distance": -np.square(points[point_indices] - queries[query_indices]).sum(axis=1)},
            point=point_indices,
        )
        return statistics.aggregate_groups(query_indices, len(regions))["point"].astype(np.int64)

    parent_points = find_nearest_members(parents, centers[children])
    return np.array([find_nearest_members(children, points[parent_points]), parent_points])


def aggregate_edge_statistics(
    graph: DensityGraph, links: IntArray, ranks: IntArray, edge_indices: IntArray, edge_count: int
) -> GroupedStatistics:
    """Aggregate `links` (2, m) by `edge_indices`. `ranks` is each target's rank among its source's neighbors.

    A length r is expressed as a log volume, dimension * log(r), which is comparable to `neg_log_density`.

    Sums:
        count                     all links, including spanning-tree and two-hop links
        link_counts               the links of each type, from KNN_LINKS to MUTUAL_32_LINKS
        two_hop_count             the two-hop links
        density_step              the absolute log density difference between a link's endpoints
        log_link_volume           a link's length
        mean_shift_divergence     positive if the endpoints' mean shifts point away from each other
        midpoint                  a link's midpoint
        squared_midpoint_norm     count * |mean midpoint|². So the variance is that between the edges
                                  that contraction has combined, and 0 for an edge of the initial graph
        neg_log_density           of the sparser endpoint; the KDE columns are evaluated at the gap
    Maxima:
        gap_log_density           the negated log volume of the shortest link
        reachability_log_density  the same for the mutual reachability distance, with 2 and 5 neighbors
        saddle_log_density        the log density of the sparser endpoint, or the KDE at the gap
    Of the shortest link:
        gap_midpoint              its midpoint
        gap_alignment             see `_compute_link_alignment`
    """
    sources, targets = links
    vectors = graph.points.take(targets, axis=0) - graph.points.take(sources, axis=0)
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-9)
    vectors = vectors[:, : graph.shape_coordinates.shape[1]]
    midpoints = graph.shape_coordinates.take(sources, axis=0) + vectors / 2
    log_volumes = graph.dimension * np.log(lengths)
    at_source, at_target = (graph.neg_log_density[:, :KDE_NARROW].take(end, axis=0) for end in links)
    neg_log_density = np.maximum(at_source, at_target)  # of the sparser endpoint
    shift_differences = graph.mean_shift.take(targets, axis=0) - graph.mean_shift.take(sources, axis=0)
    is_mutual = lengths[:, None] <= graph.distances[:, [3, 9, -1]].take(targets, axis=0)
    is_short = ranks < 4
    sum_fields = {
        "count": np.ones(len(sources)),
        "link_counts": np.column_stack(
            [ranks < ADJACENCY_NEIGHBOR_COUNT, is_short, is_mutual[:, 0] & is_short, is_mutual[:, 1:]]
        ),
        "two_hop_count": ranks == TWO_HOP_LINK_RANK,
        "density_step": abs(at_source - at_target)[:, [KNN_5, KNN_12]],
        "log_link_volume": log_volumes,
        "mean_shift_divergence": np.einsum("ij,ij->i", shift_differences, vectors) / lengths,
        "midpoint": midpoints,
        "neg_log_density": neg_log_density,
    }
    max_fields = {
        "gap_log_density": -log_volumes,  # the first max field, so argmax fields describe the shortest link
        "reachability_log_density": -np.maximum(log_volumes[:, None], neg_log_density[:, [KNN_2, KNN_5]]),
        "saddle_log_density": -neg_log_density,
    }
    per_link = GroupedStatistics.from_fields(sum_fields, max_fields, gap_midpoint=midpoints, gap_link=links.T)
    per_edge = per_link.aggregate_groups(edge_indices, edge_count)

    # The remaining statistics are costly, so they are computed once for each edge.
    kde_estimates = compute_neg_log_kde(graph.shape_coordinates, graph.distances, per_edge["gap_midpoint"])
    counts = per_edge["count"]
    sums = {name: per_edge[name] for name in sum_fields}
    sums["neg_log_density"] = np.hstack([sums["neg_log_density"], kde_estimates * counts[:, None]])
    sums["squared_midpoint_norm"] = np.square(sums["midpoint"]).sum(axis=1) / counts
    maxima = {name: per_edge[name] for name in max_fields}
    maxima["saddle_log_density"] = np.hstack([maxima["saddle_log_density"], -kde_estimates])
    alignment = _compute_link_alignment(graph, per_edge["gap_link"].astype(np.int64))
    return GroupedStatistics.from_fields(
        sums, maxima, gap_midpoint=per_edge["gap_midpoint"], gap_alignment=alignment
    )


def _compute_link_alignment(graph: DensityGraph, links: IntArray) -> FloatArray:
    """The log fraction of variance perpendicular to each of `links` (m, 2), around its endpoints.

    It is low where the link spans a gap in a curve. The columns are the minimum and the maximum over the
    two endpoints, for 4 and for 12 neighbors.
    """
    endpoints = graph.shape_coordinates.take(links, axis=0)
    directions = endpoints[:, 1] - endpoints[:, 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) + 1e-30
    neighbors = graph.shape_coordinates.take(graph.neighbors[:, :12][links].reshape(len(links), 24), axis=0)
    axial_squares = np.square(
        (neighbors @ directions[:, :, None]).reshape(-1, 2, 12) - endpoints @ directions[:, :, None]
    )
    total_squares = np.square(graph.distances[:, :12][links])
    is_within_rank = np.arange(12)[:, None] < [4, 12]
    log_lateral = np.log(
        abs(1 - (axial_squares @ is_within_rank) / (total_squares @ is_within_rank + 1e-30)) + 0.01
    )
    return np.hstack([log_lateral.min(axis=1), log_lateral.max(axis=1)])
