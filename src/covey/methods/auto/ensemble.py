"""An ensemble of clusterings of subsamples. It guides the agglomeration, where one error can cascade."""

import numpy as np

from covey.methods.auto.agglomeration import agglomerate_regions, make_merge_scorer
from covey.methods.auto.density_graph import build_density_graph
from covey.methods.auto.models import load_model
from covey.methods.auto.region_graph import RegionGraph
from covey.runtime import FloatArray, IntArray, map_blocks, map_frames
from covey.spatial.knn import find_exact_neighbors

MAX_ENSEMBLE_SIZE = 6
_REPRESENTATIVE_COUNT = 32  # points of each region, from which co-association is estimated
_PAIRING_PERMUTATION = np.arange(_REPRESENTATIVE_COUNT) * 13 % _REPRESENTATIVE_COUNT


def fit_ensemble(points: FloatArray, max_rows: int, rng: np.random.Generator) -> IntArray:
    """Cluster subsamples of increasing size, and return their labels with shape (n_points, n_members).

    `max_rows` limits the total size of the subsamples. Smaller ones resolve only coarser structure.
    """
    n = len(points)
    fractions = np.geomspace(0.4, 0.9, MAX_ENSEMBLE_SIZE)
    sizes = np.maximum(fractions * n, min(0.87 * n, 400)).round().astype(np.int64)
    sizes = sizes[np.cumsum(sizes) <= max_rows] if n >= 20 else sizes[:0]
    subsamples = [points[np.sort(rng.permutation(n)[:size])] for size in sizes]
    ensemble_labels = np.empty((n, len(sizes)), dtype=np.int64)

    def fit_members(start: int, stop: int) -> None:
        for index in range(start, stop):
            graph = build_density_graph(subsamples[index])
            model = load_model("merge").get_member(index)
            labels = agglomerate_regions(graph, make_merge_scorer(graph, model))
            nearest = find_exact_neighbors(subsamples[index], points, 1).indices[:, 0]
            ensemble_labels[:, index] = labels[nearest]

    with map_frames(None):
        # On small subsamples NumPy's calls are too short to benefit from threads.
        block_size = 1 if n > 2000 else MAX_ENSEMBLE_SIZE
        map_blocks(fit_members, len(sizes), block_size, stage="Clustering subsamples")
    return ensemble_labels


def blend_coassociation(log_odds: FloatArray, regions: RegionGraph, ensemble_labels: IntArray) -> FloatArray:
    """Blend each edge's log odds with the logit of how often the ensemble joins its two regions' points."""
    if not ensemble_labels.size:
        return log_odds
    sizes = np.bincount(regions.labels)
    offsets = ((np.arange(_REPRESENTATIVE_COUNT) + 0.5) / _REPRESENTATIVE_COUNT * sizes[:, None]).astype(
        np.int64
    )
    starts = np.cumsum(sizes) - sizes
    representatives = np.argsort(regions.labels, kind="stable")[starts[:, None] + offsets]
    labels = ensemble_labels[representatives]  # (n_regions, _REPRESENTATIVE_COUNT, n_members)
    sources, targets = regions.edges
    coassociation = (labels[sources] == labels[:, _PAIRING_PERMUTATION][targets]).mean(axis=(1, 2))
    weight = ensemble_labels.shape[1] / MAX_ENSEMBLE_SIZE
    return np.asarray(
        (1 - weight / 2) * log_odds + weight * np.log((coassociation + 0.05) / (1.05 - coassociation))
    )


def compute_ensemble_support(labels: IntArray, ensemble_labels: IntArray) -> FloatArray:
    """For each point, the mean over the ensemble's members of a score from 0 to 1.

    A member divides each cluster of `labels` into parts. A point's score is the size of its part, relative to
    that of the cluster's largest part.
    """
    support = np.ones(len(labels))  # the final clustering counts as one member
    for member_labels in ensemble_labels.T:
        pairs, inverse, counts = np.unique(
            labels * len(labels) + member_labels, return_inverse=True, return_counts=True
        )
        max_counts = np.zeros(labels.max() + 1)
        np.maximum.at(max_counts, pairs // len(labels), counts)
        support += counts[inverse] / max_counts[labels]
    return support / float(ensemble_labels.shape[1] + 1)
