"""Clusters too small to appear in the subsample of a large dataset, found among its low-density points.

Those points are mostly the tails of large clusters, which is unlike the networks' training data. So a rare
cluster is detected by density alone: it is a persistent mode (as in ToMATo) with few points around it.
"""

import numpy as np

from covey.methods.auto.subsample_clustering import SubsampleClustering
from covey.methods.core.subsample import draw_subsample
from covey.runtime import FloatArray, IntArray, kernel
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.union_find import find_root
from covey.stats.intrinsic_dimension import estimate_dimension_from_radii

LOW_DENSITY_FRACTION = 0.02
MIN_CLUSTER_SIZE = 15  # also the number of neighbors in the density estimate
MIN_PEAK_TO_SADDLE_RATIO = 3.5  # a mode with a lower density ratio is merged into its neighbor
ISOLATION_VOLUME_RATIO = 4  # the volume that must contain few other points, relative to the cluster's
MAX_LOW_DENSITY_FACTOR = 3  # the maximum number of low-density points, relative to the subsample's size
BACKGROUND_SAMPLE_FACTOR = 6  # the number of background points, relative to the subsample's size


def find_rare_clusters(
    points: FloatArray,
    counts: FloatArray,
    clustering: SubsampleClustering,
    anchor_indices: IntArray,
    anchor_distances: FloatArray,
    rng: np.random.Generator,
) -> list[IntArray]:
    """Return the point indices of each rare cluster.

    `anchor_indices` and `anchor_distances` give each point's nearest neighbor in the subsample.
    """
    knn_radii = clustering.density_graph.distances[:, 11] * clustering.density_graph.scale
    threshold = np.quantile(knn_radii, 1 - LOW_DENSITY_FRACTION)
    is_low_density = (knn_radii > threshold)[anchor_indices] | (anchor_distances > threshold)
    low_density_indices = np.flatnonzero(is_low_density)
    size = min(
        round(counts[low_density_indices].sum()), MAX_LOW_DENSITY_FACTOR * len(clustering.source_indices)
    )
    if min(len(low_density_indices), size) <= MIN_CLUSTER_SIZE:
        return []
    source_indices, subsample = draw_subsample(
        points[low_density_indices], counts[low_density_indices], clustering.projection, size, rng
    )
    dimension = estimate_dimension_from_radii(clustering.density_graph.distances[:, :10])
    members, modes = low_density_indices[source_indices], _find_density_modes(subsample, dimension)
    # Draw a new background sample: the subsample is sparsest, by chance, exactly where these points are.
    background = rng.choice(len(points), BACKGROUND_SAMPLE_FACTOR * len(clustering.source_indices))
    background = background[~is_low_density[background]]
    weights = np.append(
        np.full(len(members), counts[low_density_indices].sum() / len(members)),
        counts[background] * len(points) / (BACKGROUND_SAMPLE_FACTOR * len(clustering.source_indices)),
    )
    columns = np.vstack([subsample, clustering.projection.project_points(points[background])]).T.copy()
    basins = [
        np.flatnonzero(modes == mode) for mode in np.flatnonzero(np.bincount(modes) >= MIN_CLUSTER_SIZE)
    ]
    cores = (_extract_isolated_core(columns, weights, basin, dimension) for basin in basins)
    return [np.unique(members[core]) for core in cores if len(core) >= MIN_CLUSTER_SIZE]


def _find_density_modes(points: FloatArray, dimension: float) -> IntArray:
    """For each point, the index of the persistent density mode whose basin contains it."""
    knn = find_exact_neighbors(points, None, MIN_CLUSTER_SIZE + 1)
    radii = np.sqrt(np.square(knn.distances).mean(axis=1))
    log_density = -dimension * np.log(radii + 1e-300)
    roots = np.arange(len(points))
    _merge_by_persistence(
        np.ascontiguousarray(knn.indices), log_density, np.argsort(-log_density, kind="stable"), roots
    )
    return roots


@kernel
def _merge_by_persistence(
    neighbors: IntArray, log_density: FloatArray, descending_order: IntArray, roots: IntArray
) -> None:
    """Join each point to its denser neighbors, merging modes with a low peak-to-saddle ratio.

    neighbors: (n, k). log_density, descending_order: (n,). roots: (n,), initially 0..n-1, finally the modes.
    """
    for point in descending_order:
        for neighbor in neighbors[point]:
            point_root, neighbor_root = find_root(roots, point), find_root(roots, neighbor)
            if log_density[neighbor] > log_density[point] and point_root != neighbor_root:
                lower, higher = (
                    (point_root, neighbor_root)
                    if log_density[point_root] < log_density[neighbor_root]
                    else (neighbor_root, point_root)
                )
                if log_density[lower] - log_density[point] < np.log(MIN_PEAK_TO_SADDLE_RATIO):
                    roots[lower] = higher
    for point in descending_order:
        roots[point] = find_root(roots, point)


def _extract_isolated_core(
    columns: FloatArray, weights: FloatArray, basin: IntArray, dimension: float
) -> IntArray:
    """The basin without its outliers, or an empty array if it is only part of a larger cluster.

    `columns` (d, n) and `weights` (n,) hold the low-density points followed by the background sample.
    """
    squared_distances = np.square(columns - np.median(columns[:, basin], axis=1, keepdims=True)).sum(axis=0)
    is_nearby = squared_distances < ISOLATION_VOLUME_RATIO ** (2 / min(dimension, 4)) * np.quantile(
        squared_distances[basin], 0.85
    )
    core: IntArray = basin[is_nearby[basin]]
    return core if weights[is_nearby].sum() < 1.4 * weights[core].sum() else core[:0]
