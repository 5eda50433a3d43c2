"""Merge adjacent regions in rounds, most probable first, so that uncertain pairs are scored once larger."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from covey.methods.auto.density_graph import DensityGraph
from covey.methods.auto.merge_features import compute_merge_features
from covey.methods.auto.region_graph import RegionGraph, build_region_graph
from covey.methods.auto.two_hop_edges import add_two_hop_edges
from covey.methods.core.mlp import MLPEnsemble
from covey.runtime import FloatArray, Frame, IntArray, emit_frame, report_progress
from covey.spatial.labels import relabel_by_first_index
from covey.spatial.mst import label_forest_components

CONFIDENT_LOG_ODDS = 2.5  # a merge with this score qualifies in any round
ABSORPTION_SIZE_RATIO = 4  # a region this many times smaller than its best neighbor needs no mutual choice

type MergeScorer = Callable[[RegionGraph], FloatArray]  # the log odds of merging, for each edge


def make_merge_scorer(graph: DensityGraph, model: MLPEnsemble) -> MergeScorer:
    """Return a function that scores every edge of a region graph with `model`."""
    return lambda regions: model.predict_named(compute_merge_features(graph, regions))[:, 0]


def iter_merge_rounds(
    regions: RegionGraph, score_merges: MergeScorer
) -> Iterator[tuple[RegionGraph, FloatArray, IntArray]]:
    """Yield each round's regions, the log odds of their edges, and the edges about to be contracted.

    It continues until one region is left, whatever the log odds. The caller decides when to stop.
    """
    while len(regions) > 1:
        report_progress("Merging regions")
        kept_edges, candidates = regions.prune_weak_edges()
        log_odds = score_merges(candidates)
        targets, merged_edges = _select_merges(candidates, log_odds)
        yield candidates, log_odds, merged_edges
        regions = regions.contract_edges(label_forest_components(targets), kept_edges[merged_edges])


def agglomerate_regions(graph: DensityGraph, score_merges: MergeScorer) -> IntArray:
    """Label each point with its region once no edge, direct or two-hop, has positive log odds."""
    regions = _merge_while_probable(build_region_graph(graph, graph.microcluster_labels), score_merges)
    extended = add_two_hop_edges(graph, regions)
    if extended is regions:
        return regions.labels
    return _merge_while_probable(extended, score_merges).labels


def _merge_while_probable(regions: RegionGraph, score_merges: MergeScorer) -> RegionGraph:
    for current, log_odds, _ in iter_merge_rounds(regions, score_merges):
        emit_frame(partial(_make_frame, current))
        if log_odds.max() <= 0:
            return current
    # Every round had a probable merge, so one region remains.
    return regions.contract_edges(np.zeros(len(regions), dtype=np.int64), np.empty(0, dtype=np.int64))


def _make_frame(regions: RegionGraph) -> Frame:
    """Return the animation frame that shows `regions`."""
    return Frame("Merging regions", relabel_by_first_index(regions.labels))


def _select_merges(regions: RegionGraph, log_odds: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the region that each region joins in this round (possibly itself), and the edges used."""
    best_edges, best_neighbors = regions.find_best_edges(log_odds)
    indices, sizes = np.arange(len(regions)), regions.region_statistics["count"]
    best_scores = log_odds[best_edges]
    positive_scores = best_scores[best_scores > 0]
    threshold = min(np.median(positive_scores if len(positive_scores) else best_scores), CONFIDENT_LOG_ODDS)
    is_mutual = best_neighbors[best_neighbors] == indices
    is_absorbed = ABSORPTION_SIZE_RATIO * sizes <= sizes[best_neighbors]
    is_merged = (best_scores >= threshold) & (is_mutual | is_absorbed)
    return np.where(is_merged, best_neighbors, indices), np.unique(best_edges[is_merged])
