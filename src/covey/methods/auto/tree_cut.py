"""Derive coarser and finer clusterings from the one that `auto` selected.

The hierarchy is implicit: a *level* is computed on request, by merging clusters or by undoing merges.
"""

import numpy as np

from covey.methods.auto.agglomeration import iter_merge_rounds
from covey.methods.auto.refinement import refine_assignments
from covey.methods.auto.region_graph import RegionGraph, build_region_graph
from covey.methods.auto.subsample_clustering import SubsampleClustering
from covey.runtime import FloatArray

LOG_ODDS_WEIGHT = 0.3  # the network's log odds saturate for wide gaps, so the gap's length counts too
MIN_LEVEL_GAP_RATIO = 3  # this ratio between consecutive sorted gaps indicates a coarser level


def count_superclusters(clustering: SubsampleClustering) -> int | None:
    """The number of clusters at the largest ratio between single-linkage heights, or None if it is small."""
    if clustering.n_clusters < 3:
        return None
    rounds = iter_merge_rounds(
        build_region_graph(clustering.density_graph, clustering.assignment.labels),
        lambda regions: -_compute_log_gaps(clustering, regions),
    )
    jumps = np.diff(np.sort(np.concatenate([scores[merged_edges] for _, scores, merged_edges in rounds])))
    return int(jumps.argmax()) + 2 if jumps.max() > np.log(MIN_LEVEL_GAP_RATIO) else None


def _compute_log_gaps(clustering: SubsampleClustering, regions: RegionGraph) -> FloatArray:
    """The log length of each edge's gap, with a soft lower bound at the median kNN radius."""
    gaps = np.exp(-regions.edge_statistics["gap_log_density"] / clustering.density_graph.dimension)
    return np.log(np.hypot(gaps, np.median(clustering.density_graph.distances[:, -1])))


def cut_to_n_clusters(clustering: SubsampleClustering, n_clusters: int) -> SubsampleClustering:
    """The clustering with `n_clusters` clusters, or the finest one if that has fewer."""
    if n_clusters < clustering.n_clusters:
        return _merge_clusters(clustering, n_clusters, 0)
    return _split_clusters(clustering, n_clusters) if n_clusters > clustering.n_clusters else clustering


def merge_small_clusters(clustering: SubsampleClustering, min_size: float) -> SubsampleClustering:
    """Merge each cluster of fewer than `min_size` subsample points along its lowest-cost edge."""
    return _merge_clusters(clustering, clustering.n_clusters, min_size)


def _merge_clusters(
    clustering: SubsampleClustering, max_clusters: int, min_size: float
) -> SubsampleClustering:
    """Contract the lowest-cost edge until there are at most `max_clusters`, each of at least `min_size`."""
    regions = build_region_graph(clustering.density_graph, clustering.assignment.labels)
    while len(regions) > 1:
        is_small = np.bincount(regions.labels, ~clustering.assignment.is_noise) < min_size
        if len(regions) <= max_clusters and not is_small.any():
            break
        is_eligible = is_small[regions.edges].any(axis=0) | (len(regions) > max_clusters)
        costs = np.where(is_eligible, _compute_merge_costs(clustering, regions), np.inf)
        edge = costs.argmin(axis=0, keepdims=True)
        kept, absorbed = regions.edges[:, edge[0]]
        indices = np.arange(len(regions))
        groups = np.where(indices == absorbed, kept, indices - (indices > absorbed))  # consecutive labels
        regions = regions.contract_edges(groups, edge)
    return clustering.with_assignment(clustering.assignment._replace(labels=regions.labels))


def _compute_merge_costs(clustering: SubsampleClustering, regions: RegionGraph) -> FloatArray:
    """The cost of each edge: its log gap minus its weighted log odds.

    Above 3 dimensions gaps are uninformative. The cost is then a damped Ward cost,
    log(center distance) + log(n1 * n2 / (n1 + n2)) / 4, minus a quarter of the weighted log odds.
    """
    weighted_log_odds = LOG_ODDS_WEIGHT * clustering.score_merges(regions)
    if clustering.density_graph.shape_coordinates.shape[1] <= 3:
        return _compute_log_gaps(clustering, regions) - weighted_log_odds
    centers = regions.region_statistics.compute_mean("coordinates")[regions.edges]
    sizes = regions.region_statistics["count"][regions.edges]
    distances = np.linalg.norm(centers[0] - centers[1], axis=1) + 1e-12
    return np.asarray(np.log(distances) - np.log((1 / sizes).sum(axis=0)) / 4 - weighted_log_odds / 4)


def _split_clusters(clustering: SubsampleClustering, n_clusters: int) -> SubsampleClustering:
    """Undo the merges that were least probable for their size, then refine the new boundaries."""
    labels, is_clustered = clustering.assignment.labels.copy(), ~clustering.assignment.is_noise
    for region_labels, smaller, larger in clustering.merges_by_split_priority:
        sides = [is_clustered & (region_labels == side) for side in (smaller, larger)]
        overlaps = np.minimum(*(np.bincount(labels[side], minlength=labels.max() + 1) for side in sides))
        # Split the current cluster that contains both sides, if it has most of the smaller one.
        if 2 * overlaps.max() > sides[0].sum():
            labels[(region_labels == smaller) & (labels == overlaps.argmax())] = labels.max() + 1
        if labels.max() + 1 == n_clusters:
            break
    refined = refine_assignments(clustering.density_graph, labels)
    if refined.labels.max() == labels.max():
        return clustering.with_assignment(refined)
    # Refinement removed a requested cluster, so keep the unrefined labels.
    return clustering.with_assignment(clustering.assignment._replace(labels=labels))
