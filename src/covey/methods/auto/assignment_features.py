"""The inputs of the assignment network, which compares two candidate regions for each point."""

import numpy as np

from covey.methods.auto.density_graph import (
    DENSITY_RANKS,
    KDE_NARROW,
    KNN_5,
    KNN_12,
    KNN_32,
    NEIGHBOR_COUNT,
    SMOOTHED_12,
    DensityGraph,
)
from covey.methods.auto.feature_matrix import stack_features
from covey.methods.auto.gaussian_boundaries import compute_mixture_log_odds
from covey.methods.auto.grouped_statistics import GroupedStatistics
from covey.methods.auto.region_graph import RegionGraph
from covey.methods.auto.region_shapes import RegionShapes, compute_region_shapes
from covey.runtime import FloatArray, IntArray

# Averages a value over the nearest 2, 5, 12 and 32 neighbors.
_RANK_AVERAGES = ((np.arange(NEIGHBOR_COUNT)[:, None] < DENSITY_RANKS) / DENSITY_RANKS).astype(np.float32)


def compute_assignment_features(
    graph: DensityGraph, regions: RegionGraph, noise_probability: FloatArray
) -> tuple[IntArray, dict[str, np.ndarray]]:
    """Return the candidates (2, n), each point's own region and an alternative, and groups of features.

    In each group, the first n rows score the own region against the alternative, and the last n
    rows the reverse.
    `noise_probability` comes from the previous pass, and is 0 in the first.
    """
    shapes = compute_region_shapes(graph, regions.region_statistics)
    neighbor_labels = regions.labels[graph.neighbors]
    candidates = np.array([regions.labels, _find_alternative_regions(regions, neighbor_labels)])
    background_features, core_features = _compute_noise_features(
        graph, regions.labels, noise_probability, candidates
    )
    log_odds = compute_mixture_log_odds(graph.shape_coordinates, shapes, candidates, 1 - noise_probability)
    own, alternative = (
        stack_features(
            membership=_compute_membership_features(graph, shapes, neighbor_labels, candidates[index]),
            versus_core=core_features[index],
            mixture_log_odds=sign * log_odds,
        )
        for index, sign in enumerate((1, -1))
    )
    neg_log_density = graph.neg_log_density
    quantiles = np.quantile(neg_log_density[:, KNN_12], [0.1, 0.5, 0.9, 0.98])
    kde_estimates = neg_log_density[:, KDE_NARROW:]
    shared = {
        "scale_steps": np.diff(neg_log_density, axis=1),
        "versus_density_quantiles": neg_log_density[:, [KNN_12]] - quantiles,
        "versus_median_kde": kde_estimates - np.median(kde_estimates, axis=0),
        "log_neighbor_distances": np.log(graph.distances[:, [0, 4]]),
        "mean_shift_norm": np.linalg.norm(graph.mean_shift, axis=1, keepdims=True),
        "has_no_alternative": (candidates[0] == candidates[1])[:, None],
        "density_rank": _compute_density_rank_features(graph),
        "background": background_features,
        "global": np.tile([*graph.global_features, *shapes.global_features], (len(neighbor_labels), 1)),
    }
    sides = {"candidate": np.vstack([own, alternative]), "other_candidate": np.vstack([alternative, own])}
    return candidates, sides | {
        name: np.vstack([values, values], dtype=np.float32) for name, values in shared.items()
    }


def _find_alternative_regions(regions: RegionGraph, neighbor_labels: IntArray) -> IntArray:
    """For each point, the second candidate region.

    Each neighbor in another region scores that region's capped size over the neighbor's rank plus 3, and the
    highest score is selected. Without such a neighbor, it is the region with the shortest gap to the point's.
    """
    if len(regions) > 1:
        _, closest_regions = regions.find_best_edges(regions.edge_statistics["gap_log_density"])
    else:
        closest_regions = np.arange(1)
    capped_sizes = np.minimum(regions.region_statistics["count"], NEIGHBOR_COUNT)
    scores = capped_sizes[neighbor_labels] / np.arange(3, NEIGHBOR_COUNT + 3)
    scores[neighbor_labels == regions.labels[:, None]] = 0
    best = np.arange(len(neighbor_labels)), scores.argmax(axis=1)
    return np.where(scores[best] > 0, neighbor_labels[best], closest_regions[regions.labels])


def _compute_membership_features(
    graph: DensityGraph, shapes: RegionShapes, neighbor_labels: IntArray, candidate: IntArray
) -> FloatArray:
    """How well each point fits its `candidate` region: by its neighbors, as a Gaussian, and by density."""
    is_in_candidate = neighbor_labels == candidate[:, None]
    offsets = graph.shape_coordinates - shapes.centers[candidate]
    d = offsets.shape[1]
    precisions = np.linalg.inv(shapes.covariances)
    squared_mahalanobis = np.einsum(
        "pi,pi->p", np.einsum("pij,pj->pi", precisions[candidate], offsets), offsets
    )
    log_likelihood = (np.log(shapes.sizes) - shapes.log_volumes)[candidate] - squared_mahalanobis / 2
    local_neg_log_density = d / graph.dimension * graph.neg_log_density[:, SMOOTHED_12]
    member_distance = np.where(is_in_candidate, graph.distances, 2 * graph.distances[:, -1:]).min(axis=1)
    return stack_features(
        neighbor_fractions=is_in_candidate @ _RANK_AVERAGES,
        log_mahalanobis=np.log(squared_mahalanobis / d + 0.05),
        likelihood_ratio=(log_likelihood + local_neg_log_density) / d**0.5,
        member_distance=graph.dimension * np.log(member_distance) - shapes.neg_log_density[candidate, KNN_5],
        relative_density=graph.neg_log_density - shapes.neg_log_density[candidate],
        inward_shift=-(offsets * graph.mean_shift).sum(axis=1) / (np.linalg.norm(offsets, axis=1) + 1e-12),
        shape=shapes.features[candidate],
    )


def _compute_noise_features(
    graph: DensityGraph, labels: IntArray, noise_probability: FloatArray, candidates: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Each point's density relative to the noise (n, m), and to its candidates' non-noise cores (2, n, m).

    A point beside a cluster is noise in a noisy dataset, and part of the cluster's tail in a noise-free one.
    """
    neg_log_density = graph.neg_log_density[:, [KNN_5, KNN_32]]
    noise_weights = np.square(noise_probability)[:, None] + 1e-6
    background = (noise_weights * neg_log_density).sum(axis=0) / noise_weights.sum()
    versus_background = neg_log_density - background
    background_variance = (noise_weights * np.square(versus_background)).sum(axis=0) / noise_weights.sum()
    noise_fractions = np.array([noise_probability.mean(), np.mean(noise_probability > 0.9)])
    background_features = stack_features(
        neighbor_noise=noise_probability[graph.neighbors] @ _RANK_AVERAGES,
        versus_background=versus_background,
        global_noise=np.tile(
            [*np.log(noise_fractions + 1e-3), *np.sqrt(background_variance)], (len(labels), 1)
        ),
    )

    core_weights = 1.001 - noise_probability[:, None]
    sum_fields = {
        "count": core_weights[:, 0],
        "neg_log_density": core_weights * neg_log_density,
        "squares": core_weights * np.square(neg_log_density),
    }
    cores = GroupedStatistics.from_fields(sum_fields, {}).aggregate_groups(labels, int(labels.max()) + 1)
    core_means = cores.compute_mean("neg_log_density")
    core_deviations = np.sqrt(abs(cores.compute_mean("squares") - np.square(core_means))) + 0.1
    region_features = stack_features(
        density_deviation=core_deviations,
        background_contrast=background - core_means,
        core_fraction=cores["count"] / np.bincount(labels),
    )
    residuals = neg_log_density - core_means[candidates]
    z_scores = residuals / core_deviations[candidates]
    return background_features, np.concatenate([residuals, z_scores, region_features[candidates]], axis=2)


def _compute_density_rank_features(graph: DensityGraph) -> FloatArray:
    """Compare each point's density with that of its neighbors and of all points.

    The columns are the differences from the extremes of 6 and of 32 neighbors, the neighbors' standard
    deviation, and the log fraction of all points that are sparser than each of five offsets from the point's
    value. They identify uniform noise, whose densities have a narrow range.
    """
    values = graph.neg_log_density[:, KNN_5]
    neighbor_values = values.take(graph.neighbors.T)
    nearest_values = neighbor_values[:6]
    extremes = [
        nearest_values.min(axis=0),
        nearest_values.max(axis=0),
        neighbor_values.min(axis=0),
        neighbor_values.max(axis=0),
    ]
    thresholds = values + np.array([-2.0, -1.0, -0.3, 0.5, 1.2])[:, None]
    sparser_counts = len(values) - np.searchsorted(np.sort(values), thresholds)
    log_sparser_fractions = np.log((sparser_counts + 1) / len(values))
    return np.vstack([extremes - values, neighbor_values.std(axis=0), log_sparser_fractions]).T
