"""Edges between regions that a third one separates, so that a curve can continue through a crossing."""

from dataclasses import replace

import numpy as np

from covey.methods.auto.density_graph import DensityGraph
from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.methods.auto.region_graph import (
    TWO_HOP_LINK_RANK,
    RegionGraph,
    aggregate_edge_statistics,
    deduplicate_edges,
)

MAX_REGIONS = 50
MAX_BOUNDARY_POINTS = 500
MAX_EDGE_LENGTH = 2.0  # in standard deviations of the narrower region


def add_two_hop_edges(graph: DensityGraph, regions: RegionGraph) -> RegionGraph:
    """Add edges between nearby regions with a common neighbor, or return `regions` itself."""
    coordinates, labels = graph.shape_coordinates, regions.labels
    if not 2 < len(regions) < MAX_REGIONS or coordinates.shape[1] != 2:
        return regions

    # Link the boundary points of different regions that touch the same intermediate region.
    boundary_points, ranks = np.nonzero(labels[graph.neighbors[:, :6]] != labels[:, None])
    stride = 1 + len(boundary_points) // MAX_BOUNDARY_POINTS
    intermediates = labels[graph.neighbors[boundary_points, ranks]][::stride]
    boundary_points = boundary_points[::stride]
    boundary_labels = labels[boundary_points]
    is_pair = (intermediates[:, None] == intermediates) & (boundary_labels[:, None] < boundary_labels)
    links = boundary_points[np.array(np.nonzero(is_pair))]

    # Keep the short links between regions that are not adjacent already.
    squared_lengths = np.square(coordinates[links[0]] - coordinates[links[1]]).sum(axis=1)
    centers = regions.region_statistics.compute_mean("coordinates")
    mean_squares = regions.region_statistics.compute_mean("outer_products")[:, :: centers.shape[1] + 1]
    variances = (mean_squares - np.square(centers)).sum(axis=1)
    is_adjacent = np.zeros((len(regions), len(regions)), dtype=bool)
    is_adjacent[*regions.edges] = True
    is_short = squared_lengths < MAX_EDGE_LENGTH**2 * variances[labels[links]].min(axis=0)
    is_kept = is_short & ~is_adjacent[*labels[links]]
    if not is_kept.any():
        return regions

    # Each new edge is described by its shortest link.
    links = links[:, is_kept]
    edges, edge_indices = deduplicate_edges(labels[links], len(regions))
    edge_count = edges.shape[1]
    per_link = GroupedStatistics.from_fields({}, {"neg_length": -squared_lengths[is_kept]}, link=links.T)
    shortest_links = per_link.aggregate_groups(edge_indices, edge_count)["link"].T.astype(np.int64)
    ranks = np.full(edge_count, TWO_HOP_LINK_RANK)
    statistics = aggregate_edge_statistics(graph, shortest_links, ranks, np.arange(edge_count), edge_count)
    return replace(
        regions,
        edges=np.hstack([regions.edges, edges]),
        edge_statistics=regions.edge_statistics.concatenate_rows(statistics),
    )
