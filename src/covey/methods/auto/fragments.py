"""Reassign the fragments of a cluster that lie far from the rest of it, beside another cluster."""

import numpy as np

from covey.methods.auto.density_graph import DensityGraph
from covey.runtime import BoolArray, IntArray
from covey.spatial.graph import Graph, find_connected_components
from covey.spatial.knn import find_exact_neighbors

NEIGHBOR_COUNT = 10
MAX_FRAGMENT_FRACTION = 0.1  # of its cluster
MIN_GAP_RADII = 2  # a curve that continues through a crossing has a shorter gap, in kNN radii
MIN_GAP_RATIO = 3  # between the distances to its own cluster and to another


def reassign_distant_fragments(graph: DensityGraph, labels: IntArray, is_noise: BoolArray) -> IntArray:
    """A fragment is a small connected component of its cluster's neighbor graph, without the noise."""
    if not labels.any():
        return labels
    neighbors = graph.neighbors[:, :NEIGHBOR_COUNT]
    sources = np.repeat(np.arange(len(labels)), neighbors.shape[1])
    keys = np.where(is_noise, -1, labels)
    is_internal = keys[sources] == keys[neighbors.ravel()]
    components = find_connected_components(
        Graph.from_edges(sources[is_internal], neighbors.ravel()[is_internal], len(labels))
    )
    is_minor = np.bincount(components)[components] < MAX_FRAGMENT_FRACTION * np.bincount(labels)[labels]
    is_core = ~is_minor & ~is_noise
    fragment_indices, core_indices = np.flatnonzero(is_minor & ~is_noise), np.flatnonzero(is_core)
    if not (len(fragment_indices) and len(core_indices)):
        return labels
    nearest = find_exact_neighbors(graph.points[core_indices], graph.points[fragment_indices], 1)
    reassigned = labels.copy()
    for component in np.unique(components[fragment_indices]):
        positions = np.flatnonzero(components[fragment_indices] == component)
        members, closest = fragment_indices[positions], positions[nearest.distances[positions, 0].argmin()]
        own_label, other_label = labels[members[0]], labels[core_indices[nearest.indices[closest, 0]]]
        own_indices = np.flatnonzero(is_core & (labels == own_label))
        if other_label == own_label or not len(own_indices):
            continue
        gap = find_exact_neighbors(graph.points[own_indices], graph.points[members], 1).distances.min()
        min_gap = MIN_GAP_RADII * np.median(graph.distances[members, neighbors.shape[1] - 1])
        if gap > max(min_gap, MIN_GAP_RATIO * nearest.distances[closest, 0]):
            reassigned[members] = other_label
    return reassigned
