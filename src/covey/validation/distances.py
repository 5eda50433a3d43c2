"""Distances among a few thousand rows. Matrix products replace kernels, so nothing needs compiling."""

import numpy as np

from covey.runtime import FloatArray, IntArray
from covey.validation.evaluation_sample import make_validation_rng

_MAX_CLUSTER_NEIGHBORS = 5
_JITTER_SCALE = 0.35  # in standard deviations of a row's neighbor distances
_N_GRAPH_NEIGHBORS = 10
_MAX_RELAXATION_ROUNDS = 40


def compute_squared_distance_terms(
    points: FloatArray, references: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return `pair_terms`, of shape (n_points, n_references), and `squared_norms`, of shape (n_points,).

    The squared distances are `pair_terms + squared_norms[:, None]`. The pair terms alone suffice to rank the
    references for each point.
    """
    origin = references.mean(axis=0)
    points, references = points - origin, references - origin
    factors = np.vstack([-2 * references.T, np.square(references).sum(axis=1)])
    return np.column_stack([points, np.ones(len(points))]) @ factors, np.square(points).sum(axis=1)


def compute_jittered_distances_to_cluster(points: FloatArray, member_indices: IntArray) -> FloatArray:
    """Each point's jittered mean distance to its nearest members of a cluster, excluding itself."""
    n_members = len(member_indices)
    pair_terms, squared_norms = compute_squared_distance_terms(points, points[member_indices])
    n_neighbors = min(_MAX_CLUSTER_NEIGHBORS, max(1, n_members // 4))
    if n_members > 1:
        pair_terms[member_indices, np.arange(n_members)] = np.inf
    pair_terms.partition(n_neighbors - 1, axis=1)
    distances = np.sqrt(np.maximum(pair_terms[:, :n_neighbors] + squared_norms[:, None], 0))
    # Adjacent rows share neighbors. Without jitter, their correlated distances would form false peaks.
    rng = make_validation_rng(n_members, int(member_indices[0]))
    jitter = _JITTER_SCALE * distances.std(axis=1) * rng.normal(size=len(points))
    return np.asarray(abs(distances.mean(axis=1) + jitter))


def compute_geodesic_distances(points: FloatArray, initial_distances: FloatArray) -> FloatArray:
    """Shortest path lengths in the undirected kNN graph, by Bellman-Ford relaxation.

    The sources are the points whose initial distance is finite. An unreached point keeps infinity.
    """
    pair_terms, squared_norms = compute_squared_distance_terms(points, points)
    n_neighbors = min(_N_GRAPH_NEIGHBORS + 1, len(points))
    neighbors = pair_terms.argpartition(n_neighbors - 1, axis=1)[:, :n_neighbors]
    edge_lengths = np.sqrt(
        np.maximum(np.take_along_axis(pair_terms, neighbors, 1) + squared_norms[:, None], 0)
    )
    distances = initial_distances.copy()
    for _ in range(_MAX_RELAXATION_ROUNDS):
        previous_distances = distances
        distances = np.minimum(distances, (distances[neighbors] + edge_lengths).min(axis=1))
        np.minimum.at(distances, neighbors.ravel(), (distances[:, None] + edge_lengths).ravel())
        if np.array_equal(previous_distances, distances):
            break
    return distances
