"""The density model: cluster a subsample, and retry with projections and sizes that may reveal more."""

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.methods.auto.projection import project_multimodal_columns, project_varying_columns
from covey.methods.auto.region_graph import build_region_graph
from covey.methods.auto.region_shapes import compute_region_shapes
from covey.methods.auto.subsample_clustering import SubsampleClustering, cluster_subsample, get_subsample_size
from covey.runtime import FloatArray, map_frames

# Below either limit the subsample may be too small to resolve every cluster, so a larger one is drawn.
MIN_POINTS_PER_CLUSTER = 300
MIN_ENSEMBLE_AGREEMENT = 0.8  # adjusted Rand index
SUBSAMPLE_GROWTH_FACTOR = 3
DIFFUSE_SUBSAMPLE_SIZE = 1500
MAX_SPURIOUS_CLUSTERS = 3  # a larger subsample has a smaller ensemble, so it can gain this many by error
ANISOTROPY_THRESHOLD = 4  # the ratio of standard deviations above which whitening is tried


def fit_density_model(
    points: FloatArray, counts: FloatArray, rng: np.random.Generator, is_diffuse: bool = False
) -> SubsampleClustering:
    """Diffuse data gets one small subsample, since the other generators resolve its clusters better."""
    projection = project_varying_columns(points, counts)
    size = DIFFUSE_SUBSAMPLE_SIZE if is_diffuse else get_subsample_size(projection)
    best = cluster_subsample(points, counts, projection, size, rng)

    def cluster_without_frames(projection: PCAProjection, size: int) -> SubsampleClustering:
        with map_frames(None):
            return cluster_subsample(points, counts, projection, size, rng)

    # A column with a large unit can hide clusters along the other axes.
    if _is_anisotropic(best):
        candidate = cluster_without_frames(_whiten_projection(projection), size)
        if candidate.n_clusters >= max(best.n_clusters, 2):
            best = candidate

    # Many irrelevant columns can hide clusters that one column shows alone.
    if best.n_clusters == 1 and len(projection.axes) > 2:
        multimodal_projection = project_multimodal_columns(points, counts)
        if multimodal_projection is not None:
            candidate = cluster_without_frames(multimodal_projection, size)
            if candidate.n_clusters > 1:
                best = candidate

    if is_diffuse or counts.sum() <= 1.2 * size:  # the subsample already has nearly every observation
        return best
    larger_size = SUBSAMPLE_GROWTH_FACTOR * size
    if best.n_clusters * MIN_POINTS_PER_CLUSTER > size:
        return cluster_subsample(points, counts, best.projection, larger_size, rng)
    if best.ensemble_agreement < MIN_ENSEMBLE_AGREEMENT:
        candidate = cluster_without_frames(best.projection, larger_size)
        if candidate.n_clusters > best.n_clusters + MAX_SPURIOUS_CLUSTERS:
            return candidate
    return best


def _whiten_projection(projection: PCAProjection) -> PCAProjection:
    axes = projection.axes / np.sqrt(projection.variances)[:, None]
    return PCAProjection(projection.mean, axes, np.ones(len(axes)))


def _is_anisotropic(clustering: SubsampleClustering) -> bool:
    """Whether whitening may reveal more clusters.

    With one cluster, the first principal axis must be much longer than the last. With several, it must be
    much longer than the second, both overall and within the clusters. Clusters with two long axes usually
    lie on a plane, where whitening would only amplify noise.
    """
    variances, min_ratio = clustering.projection.variances, ANISOTROPY_THRESHOLD**2
    if clustering.n_clusters == 1 or len(variances) == 1:
        return bool(variances[0] > min_ratio * variances[-1])
    if variances[0] <= min_ratio * variances[1]:
        return False
    graph = clustering.density_graph
    regions = build_region_graph(graph, clustering.assignment.labels)
    shapes = compute_region_shapes(graph, regions.region_statistics)
    within_scatter = shapes.sizes @ np.einsum("kii->ki", shapes.covariances)
    return bool(within_scatter[0] > min_ratio * within_scatter[1])
