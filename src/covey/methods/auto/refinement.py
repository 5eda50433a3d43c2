"""Assign each point to its own region, to the best alternative region, or to noise."""

from typing import NamedTuple

import numpy as np

from covey.methods.auto.assignment_features import compute_assignment_features
from covey.methods.auto.density_graph import DensityGraph
from covey.methods.auto.fragments import reassign_distant_fragments
from covey.methods.auto.isolated_clusters import find_isolated_clusters
from covey.methods.auto.models import load_model
from covey.methods.auto.region_graph import build_region_graph
from covey.methods.core.mlp import MLPEnsemble, apply_sigmoid
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.knn import find_exact_neighbors

REFINEMENT_PASSES = 2
NOISE_THRESHOLD = 0.5
REGION_NOISE_THRESHOLD = 0.6
MIN_CLUSTER_SIZE_BOUNDS = (3, 10)  # the minimum cluster size in a small and in a large dataset


class PointAssignment(NamedTuple):
    labels: IntArray  # the most probable cluster, also for noise
    probabilities: FloatArray  # of that label
    is_noise: BoolArray


def refine_assignments(graph: DensityGraph, labels: IntArray) -> PointAssignment:
    """Reassign the points, label noise, restore isolated clusters and remove the smallest clusters."""
    noise_probability = np.zeros(len(labels))
    for _ in range(REFINEMENT_PASSES):
        labels, probabilities, noise_probability = reassign_points(
            graph, labels, noise_probability, load_model("assignment")
        )
    # A region with high mean noise probability is one sparse cluster or all noise, never a mixture.
    region_noise = np.bincount(labels, noise_probability) / np.bincount(labels)
    # So the per-point threshold rises with the region's mean, until the whole region becomes noise.
    thresholds = np.clip(NOISE_THRESHOLD + 1.5 * (region_noise - 0.15), NOISE_THRESHOLD, 0.97)
    is_noise = noise_probability > thresholds[labels]
    is_noise |= region_noise[labels] >= REGION_NOISE_THRESHOLD

    for members in find_isolated_clusters(graph, labels, is_noise):
        labels[members] = int(labels.max()) + 1
        probabilities[members] = 1
        is_noise[members] = False

    # The points of a cluster below the minimum size become noise, labeled with the nearest other cluster.
    sizes = np.bincount(labels, ~is_noise)
    min_size = np.clip(len(labels) / 300, *MIN_CLUSTER_SIZE_BOUNDS)
    is_below_min_size = (sizes < min(min_size, sizes.max()))[labels]
    if is_below_min_size.any():
        kept_indices = np.flatnonzero(~is_below_min_size)
        nearest = find_exact_neighbors(graph.points[kept_indices], graph.points[is_below_min_size], 1)
        labels[is_below_min_size] = labels[kept_indices[nearest.indices[:, 0]]]
    is_noise = (is_noise | is_below_min_size) & (sizes.max() > 0)
    labels = reassign_distant_fragments(graph, labels, is_noise)
    return PointAssignment(
        np.unique(labels, return_inverse=True)[1], np.where(is_below_min_size, 0.0, probabilities), is_noise
    )


def reassign_points(
    graph: DensityGraph, labels: IntArray, noise_probability: FloatArray, model: MLPEnsemble
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return each point's more probable candidate region, its probability, and the probability of noise."""
    candidates, features = compute_assignment_features(
        graph, build_region_graph(graph, labels), noise_probability
    )
    # The axes are candidate (own, alternative), point, and output (membership, noise).
    outputs = apply_sigmoid(model.predict_named(features)).reshape(2, -1, 2)
    best_candidates = (outputs[1, :, 0] > outputs[0, :, 0]).astype(np.int64), np.arange(candidates.shape[1])
    return (
        np.unique(candidates[best_candidates], return_inverse=True)[1],
        outputs[best_candidates][:, 0],
        outputs[0, :, 1],
    )
