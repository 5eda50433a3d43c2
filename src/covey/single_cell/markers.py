"""Marker genes: the selected genes with the largest effect size (Cohen's d) of a cluster against the rest."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, IntArray
from covey.single_cell.matrix import get_block_slice, map_cell_blocks
from covey.single_cell.pca import ReducedCells

_MAX_MARKERS_PER_CLUSTER = 10
_MIN_EFFECT_SIZE = 0.25  # in standard deviations
_MIN_Z_SCORE = 4.0  # in standard errors
_MAX_CLUSTERS = 500  # further clusters, which are smaller, get no markers


class MarkerGene(NamedTuple):
    cluster: int
    gene: str
    mean: float  # of the log-normalized values
    rest_mean: float
    strength: float  # 2 * AUC - 1 under a normal model, from 0 to 1


def find_marker_genes(reduced: ReducedCells, labels: IntArray) -> Iterator[MarkerGene]:
    """Yield each cluster's markers, by decreasing effect size."""
    from scipy.special import erf

    labels = np.minimum(labels, _MAX_CLUSTERS)
    sizes = np.bincount(labels + 1)[1:]
    if np.count_nonzero(sizes) < 2:
        return
    cluster_sums = _sum_by_cluster(reduced, labels, len(sizes))
    overall_sums = cluster_sums.sum(axis=1)
    preprocessor = reduced.count_preprocessor
    names = [preprocessor.genes.names[index] for index in preprocessor.selected_genes]
    for cluster in np.flatnonzero(sizes[:_MAX_CLUSTERS]).tolist():
        size = sizes[cluster]
        rest_size = sizes.sum() - size
        means, mean_squares = cluster_sums[:, cluster] / size
        rest_means, rest_mean_squares = (overall_sums - cluster_sums[:, cluster]) / rest_size
        variance_sums = mean_squares - means**2 + rest_mean_squares - rest_means**2
        effect_sizes = (means - rest_means) / np.sqrt(np.maximum(variance_sums, 1e-12) / 2)
        threshold = max(_MIN_EFFECT_SIZE, _MIN_Z_SCORE * np.sqrt(1 / size + 1 / rest_size))
        for gene in np.argsort(-effect_sizes, kind="stable")[:_MAX_MARKERS_PER_CLUSTER]:
            if effect_sizes[gene] >= threshold:
                strength = float(erf(effect_sizes[gene] / 2))
                yield MarkerGene(cluster, names[gene], float(means[gene]), float(rest_means[gene]), strength)


def _sum_by_cluster(reduced: ReducedCells, labels: IntArray, n_clusters: int) -> FloatArray:
    """Return the sums of the values and of their squares, (2, n_clusters, n_selected_genes)."""
    from scipy.sparse import csr_array

    def sum_block(block_index: int) -> FloatArray:
        block_labels = labels[get_block_slice(block_index)]
        block = reduced.read_normalized_block(block_index).astype(np.float64)
        coordinates = (np.maximum(block_labels, 0), np.arange(len(block_labels)))
        indicator = csr_array((block_labels >= 0, coordinates), (n_clusters, len(block_labels)))
        return np.array([(indicator @ values).toarray() for values in (block, block.power(2))])

    return np.asarray(sum(map_cell_blocks(sum_block, len(labels), "Finding marker genes")))
