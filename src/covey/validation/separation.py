"""The separation of a cluster: the depth of the shallowest density dip on its boundaries.

Each cluster is measured in its own *local sample*, a uniform sample of the rows in a ball around it, so a
small cluster gets the same resolution as a large one. Noise rows are first assigned to the nearest cluster.
Otherwise, labeling the rows along any boundary as noise would create a dip.

Throughout, `rows_per_cluster` is the maximum number of the tested cluster's rows in its local sample.
"""

from dataclasses import dataclass, replace

import numpy as np

from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.sparse import is_sparse, take_rows, to_dense
from covey.validation.boundaries import (
    OTHER_CLUSTERS_LABEL,
    SUFFICIENT_DIP_DEPTH,
    BoundaryDip,
    get_dip_depth,
    measure_boundary_dip,
)
from covey.validation.density_dip import MIN_VALUES_PER_SIDE
from covey.validation.distances import compute_jittered_distances_to_cluster, compute_squared_distance_terms
from covey.validation.evaluation_sample import (
    ClusteredPoints,
    EvaluationSample,
    draw_evaluation_sample,
    make_validation_rng,
    subsample_row_indices,
)

# Sizes of a neighbor, relative to the tested cluster:
SMALL_CLUSTER_FRACTION = 0.1  # below this, the neighbor is treated as noise
_REMEASURE_FRACTION = 0.25  # below this, the boundary is also measured in the neighbor's local sample

_LOCAL_SAMPLE_RATIO = 5  # rows in a local sample per row of the tested cluster
_MIN_LOCAL_ROWS = 300
_MAX_LOCAL_CLUSTERS = 11  # beyond this, only the nearest clusters get their own distances
_N_NEAREST_CLUSTERS = 8
_MAX_TESTED_NEIGHBORS = 3
_MAX_REFERENCE_ROWS = 1500
_MIN_SAMPLED_ROWS = 30  # a cluster with fewer rows in a subsample is resampled from the full data
_MAX_RESAMPLED_CLUSTERS = 10


@dataclass(frozen=True)
class ClusterSeparation:
    neighbor: int  # the least separated neighboring cluster, or -1 if there is none
    boundary: BoundaryDip

    @property
    def depth(self) -> float:
        return self.boundary.depth


_NO_SEPARATION = ClusterSeparation(-1, BoundaryDip(0.0, np.empty(0), np.empty(0, dtype=np.int64)))


def measure_separations_with_resampling(
    data: ClusteredPoints, sample: EvaluationSample, clusters: IntArray, rows_per_cluster: int
) -> list[ClusterSeparation]:
    """Measure `clusters` in `sample`, then remeasure each undersampled cluster in a new sample of `data`.

    A cluster whose least separated neighbor is undersampled gets the shallower of two dips: that of the pair
    in the neighbor's new sample, and its shallowest against the clusters that are not undersampled.
    """
    separations = measure_sample_separations(sample, clusters, rows_per_cluster)
    if not sample.is_subsampled:
        return separations
    sampled_sizes = np.bincount(sample.labels + 1, minlength=len(data.sizes) + 1)[1:]
    is_undersampled = (
        (sampled_sizes < _MIN_SAMPLED_ROWS)
        & (data.sizes > 2 * sampled_sizes)
        & (data.sizes >= MIN_VALUES_PER_SIDE)
    )
    nearby_samples: dict[int, EvaluationSample] = {}
    for index, cluster in enumerate(clusters.tolist()):
        if is_undersampled[cluster]:
            resampled_cluster = cluster
        elif separations[index].neighbor >= 0:
            resampled_cluster = separations[index].neighbor
        else:  # no neighbor was sampled, so use the largest other cluster
            resampled_cluster = int(np.where(np.arange(len(data.sizes)) == cluster, -1, data.sizes).argmax())

        if resampled_cluster not in nearby_samples:
            if not is_undersampled[resampled_cluster] or len(nearby_samples) == _MAX_RESAMPLED_CLUSTERS:
                continue
            nearby_samples[resampled_cluster] = _draw_sample_around(data, resampled_cluster, rows_per_cluster)
        nearby_sample = nearby_samples[resampled_cluster]
        if resampled_cluster == cluster:
            [separations[index]] = measure_sample_separations(
                nearby_sample, np.array([cluster]), rows_per_cluster
            )
            continue

        well_sampled = sample.take_rows(np.flatnonzero(~np.append(is_undersampled, False)[sample.labels]))
        candidates = measure_sample_separations(well_sampled, np.array([cluster]), rows_per_cluster)
        if nearby_sample.points.size:
            pair = _measure_cluster_separation(nearby_sample, resampled_cluster, rows_per_cluster, cluster)
            if pair.neighbor >= 0:
                candidates.append(replace(pair, neighbor=resampled_cluster))
        separations[index] = min(
            (candidate for candidate in candidates if candidate.neighbor >= 0),
            key=lambda candidate: candidate.depth,
            default=separations[index],
        )
    return separations


def measure_sample_separations(
    sample: EvaluationSample, clusters: IntArray, rows_per_cluster: int
) -> list[ClusterSeparation]:
    """The separation of each of `clusters`, from the rows of `sample` alone."""
    if len(np.unique(sample.labels[sample.labels >= 0])) < 2 or not sample.points.size:
        return [_NO_SEPARATION] * len(clusters)

    def measure_cluster(index: int, _: int) -> ClusterSeparation:
        return _measure_cluster_separation(sample, int(clusters[index]), rows_per_cluster)

    return map_blocks(measure_cluster, len(clusters), 1, uses_blas=True)


def assign_noise_to_nearest(
    points: FloatArray, labels: IntArray, max_reference_rows: int = _MAX_REFERENCE_ROWS
) -> IntArray:
    """Give each noise row the label of its nearest neighbor among the first labeled rows."""
    noise_rows = np.flatnonzero(labels < 0)
    reference_rows = np.flatnonzero(labels >= 0)[:max_reference_rows]
    if not len(noise_rows) or not len(reference_rows):
        return labels
    filled_labels = labels.copy()

    def assign_block(start: int, stop: int) -> None:
        rows = noise_rows[start:stop]
        filled_labels[rows] = labels[_find_nearest_rows(points, rows, reference_rows)]

    map_blocks(assign_block, len(noise_rows), 256, uses_blas=True)
    return filled_labels


def _measure_cluster_separation(
    sample: EvaluationSample, cluster: int, rows_per_cluster: int, neighbor: int | None = None
) -> ClusterSeparation:
    """The separation from `neighbor`, or by default from the least separated neighbor."""
    member_indices = np.flatnonzero(sample.labels == cluster)[:rows_per_cluster]
    if len(member_indices) < MIN_VALUES_PER_SIDE:
        return _NO_SEPARATION
    # The local sample of a large cluster is thinned, so a small neighbor's own local sample has more of the
    # neighbor's rows. A call with an explicit `neighbor` never recurses.
    can_use_neighbor_sample = neighbor is None and len(member_indices) == rows_per_cluster

    def measure_in_neighbor_sample(other_cluster: int) -> BoundaryDip:
        return _measure_cluster_separation(sample, other_cluster, rows_per_cluster, cluster).boundary

    local_sample = _take_local_sample(sample, member_indices, rows_per_cluster)
    sizes = np.bincount(local_sample.labels + 1, minlength=cluster + 2)[1:]
    largest_other_size = np.delete(sizes, cluster).max(initial=0)
    if largest_other_size == 0 and can_use_neighbor_sample:
        other_labels = sample.labels[(sample.labels >= 0) & (sample.labels != cluster)]
        largest_other = int(np.bincount(other_labels).argmax())
        return ClusterSeparation(largest_other, measure_in_neighbor_sample(largest_other))
    if largest_other_size == 0 or sizes[cluster] == 0:
        return _NO_SEPARATION

    # Merge noise and negligible clusters into the nearest remaining cluster.
    min_size = min(SMALL_CLUSTER_FRACTION * sizes[cluster], largest_other_size / 2)
    local_clusters = np.union1d(np.flatnonzero(sizes >= min_size), cluster)
    if neighbor is not None and neighbor not in local_clusters:
        return _NO_SEPARATION
    labels = np.where(np.isin(local_sample.labels, local_clusters), local_sample.labels, -1)
    local_sample = replace(local_sample, labels=assign_noise_to_nearest(local_sample.points, labels))

    cluster_distances = _compute_local_distances(local_sample, len(local_clusters), cluster, neighbor)
    candidates = (
        _select_neighbors(cluster_distances, local_sample.labels, cluster) if neighbor is None else [neighbor]
    )
    separations = []
    for candidate in candidates:
        dip = measure_boundary_dip(local_sample, cluster, candidate, cluster_distances)
        is_much_smaller = sizes[candidate] < _REMEASURE_FRACTION * sizes[cluster]
        if can_use_neighbor_sample and is_much_smaller and dip.depth < SUFFICIENT_DIP_DEPTH:
            dip = max(dip, measure_in_neighbor_sample(candidate), key=get_dip_depth)
        separations.append(ClusterSeparation(candidate, dip))
        if dip.depth == 0:
            break
    return min(separations, key=lambda separation: separation.depth)


def _take_local_sample(
    sample: EvaluationSample, member_indices: IntArray, rows_per_cluster: int
) -> EvaluationSample:
    """The rows in a ball around the members' centroid. A nonconvex region could itself create a dip."""
    # If the members were truncated, truncate all rows at the same index to keep the sample uniform.
    stop = member_indices[-1] + 1 if len(member_indices) == rows_per_cluster else len(sample.points)
    labels = sample.labels[:stop]
    offsets = sample.points[:stop] - sample.points[member_indices].mean(axis=0)
    squared_radii = np.einsum("ij,ij->i", offsets, offsets)
    other_squared_radii = np.sort(squared_radii[(labels >= 0) & (labels != labels[member_indices[0]])])

    # The ball covers the cluster, and at least `min_other_rows` rows of other clusters.
    min_other_rows = max(_MIN_LOCAL_ROWS, _LOCAL_SAMPLE_RATIO * len(member_indices)) - len(member_indices)
    max_squared_radius = np.inf
    if len(other_squared_radii) > min_other_rows:
        max_squared_radius = max(
            1.5 * np.quantile(squared_radii[member_indices], 0.9),
            other_squared_radii[:min_other_rows].max(initial=0),
        )
    rows = np.flatnonzero(squared_radii <= max_squared_radius)
    return sample.take_rows(rows[: 2 * _LOCAL_SAMPLE_RATIO * rows_per_cluster])


def _draw_sample_around(data: ClusteredPoints, cluster: int, rows_per_cluster: int) -> EvaluationSample:
    """A new evaluation sample from the rows of `data` that are nearest to the centroid of `cluster`."""
    member_indices = np.flatnonzero(data.labels == cluster)
    subsample = subsample_row_indices(len(member_indices), None, rows_per_cluster, make_validation_rng())
    centroid = to_dense(take_rows(data.points, member_indices[subsample])).mean(axis=0)

    def compute_block_distances(start: int, stop: int) -> FloatArray:
        block = data.points[start:stop]
        if is_sparse(block):  # omits a constant term, which does not affect the ranking
            return np.asarray((block * block).sum(axis=1) - 2 * (block @ centroid))
        offsets = block - centroid
        return np.asarray(np.einsum("ij,ij->i", offsets, offsets))

    squared_distances = np.concatenate(map_blocks(compute_block_distances, len(data.labels), 2**14))
    last_rank = min(
        len(squared_distances) - 1, max(_MIN_LOCAL_ROWS, _LOCAL_SAMPLE_RATIO * len(member_indices))
    )
    rows = np.flatnonzero(squared_distances <= np.partition(squared_distances, last_rank)[last_rank])
    return draw_evaluation_sample(data.take_rows(rows), 2 * _LOCAL_SAMPLE_RATIO * rows_per_cluster)


def _compute_local_distances(
    local_sample: EvaluationSample, n_clusters: int, cluster: int, neighbor: int | None
) -> dict[int, FloatArray]:
    """Map each cluster to its distance from every row. Distant clusters may share `OTHER_CLUSTERS_LABEL`."""
    points = local_sample.continuous if local_sample.continuous.size else local_sample.points
    labels = local_sample.labels
    if n_clusters > _MAX_LOCAL_CLUSTERS:
        nearest_rows = _find_nearest_rows(
            points, np.flatnonzero(labels == cluster), np.flatnonzero(labels != cluster)
        )
        nearest_counts = np.bincount(labels[nearest_rows])
        n_nearest = min(_N_NEAREST_CLUSTERS, np.count_nonzero(nearest_counts))
        kept_clusters = [cluster, *np.argsort(-nearest_counts, kind="stable")[:n_nearest]]
        if neighbor is not None:
            kept_clusters.append(neighbor)
        labels = np.where(np.isin(labels, kept_clusters), labels, OTHER_CLUSTERS_LABEL)
    return {
        label: compute_jittered_distances_to_cluster(points, np.flatnonzero(labels == label))
        for label in np.unique(labels).tolist()
    }


def _select_neighbors(cluster_distances: dict[int, FloatArray], labels: IntArray, cluster: int) -> list[int]:
    """The clusters with the highest adjacency scores, plus the one nearest to most rows of `cluster`.

    A row contributes to a score if another cluster is about as near to it as its own cluster is.
    """
    candidates = [label for label in cluster_distances if label not in (cluster, OTHER_CLUSTERS_LABEL)]
    in_cluster = labels == cluster
    spacings = cluster_distances[cluster][in_cluster] + 1e-300
    candidate_distances = np.array([cluster_distances[label][in_cluster] for label in candidates])
    nearest_candidates = candidate_distances.argmin(axis=0)
    row_scores = (spacings / (spacings + candidate_distances.min(axis=0))) ** 6
    adjacency_scores = np.bincount(nearest_candidates, row_scores, len(candidates))
    top_indices = np.argsort(-adjacency_scores, kind="stable")[:_MAX_TESTED_NEIGHBORS]
    selected_indices = [
        *top_indices[adjacency_scores[top_indices] >= adjacency_scores.max() / 4],
        np.bincount(nearest_candidates).argmax(),
    ]
    return [candidates[index] for index in dict.fromkeys(selected_indices)]


def _find_nearest_rows(points: FloatArray, query_rows: IntArray, reference_rows: IntArray) -> IntArray:
    pair_terms, _ = compute_squared_distance_terms(points[query_rows], points[reference_rows])
    return np.asarray(reference_rows[pair_terms.argmin(axis=1)])
