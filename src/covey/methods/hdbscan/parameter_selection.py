"""Selection of `min_samples` and `min_cluster_size`.

`min_samples` grows logarithmically with the number of rows. `min_cluster_size` is then searched on a
geometric grid, on one reachability tree. A small size admits random density fluctuations, and a large one
loses real clusters. A cluster is *significant* if its density exceeds that of the saddle that connects it to
the rest by more than sampling noise explains. The selected size maximizes the number of significant clusters
minus the number of insignificant ones.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.methods.core import Curve
from covey.methods.core.small_clusters import find_small_clusters
from covey.methods.hdbscan.condensed_tree import CondensedTree, condense_tree, select_clusters
from covey.methods.hdbscan.parameters import Params
from covey.methods.hdbscan.reachability import ReachabilityTree, build_reachability_tree
from covey.runtime import FloatArray, report_progress
from covey.stats.effective_weights import has_few_point_masses
from covey.stats.intrinsic_dimension import estimate_intrinsic_dimension
from covey.stats.quantization import jitter_uninformative_columns
from covey.stats.sample import Sample

_SIZE_GROWTH_FACTOR = 1.5
_MAX_LOG_DENSITY_RATIO = 5.0  # a point mass would have an infinite ratio
# Calibrated on normal and uniform samples: about 1 in 30 yields two significant clusters.
_NULL_CONTRAST_FACTOR, _NULL_SIZE_EXPONENT = 0.37, 0.15


class SelectedParameters(NamedTuple):
    min_cluster_size: float
    min_samples: float
    cluster_selection_epsilon: float
    reachability_tree: ReachabilityTree  # built for the size search, and reused by the fit
    curve: Curve | None
    is_jittered: bool


def select_parameters(sample: Sample, params: Params) -> SelectedParameters:
    """Estimate each size that is None from the data."""
    params, curve = _select_for_small_clusters(sample, params)
    working_sample = sample if params.min_cluster_size else jitter_uninformative_columns(sample)
    min_samples = params.min_samples or params.min_cluster_size or select_min_samples(sample)
    dequantize = not has_few_point_masses(sample.weights)  # a few point masses are not a grid
    tree = build_reachability_tree(working_sample, min_samples, params.alpha, dequantize=dequantize)
    min_cluster_size = params.min_cluster_size
    if min_cluster_size is None:
        allow_single_cluster = params.allow_single_cluster is not False
        min_cluster_size, curve = select_min_cluster_size(
            working_sample, tree, min_samples, allow_single_cluster
        )
    is_jittered = working_sample is not sample
    return SelectedParameters(
        min_cluster_size, min_samples, params.cluster_selection_epsilon, tree, curve, is_jittered
    )


def _select_for_small_clusters(sample: Sample, params: Params) -> tuple[Params, Curve | None]:
    """For small, well-separated clusters, select sizes that neither bridge nor split any of them."""
    if params.min_cluster_size or params.min_samples:
        return params, None
    clusters = find_small_clusters(sample)
    if not clusters:
        return params, None
    size = clusters.min_cluster_weight
    n_clusters = clusters.labels.max() + 1.0
    curve = Curve(
        "min_cluster_size", "well-separated clusters", np.array([size], float), np.array([n_clusters]), size
    )
    params = replace(
        params,
        min_cluster_size=size,
        min_samples=clusters.min_neighborhood_weight,
        cluster_selection_epsilon=params.cluster_selection_epsilon or clusters.radius * 1.001,
    )
    return params, curve


def select_min_samples(sample: Sample) -> float:
    if sample.has_isolated_point_masses:
        return _round_size(sample.weights.min(), sample)
    weight_unit = sample.weight_unit
    n_rows = sample.weights.sum() / weight_unit
    return _round_size(weight_unit * max(1, round(min(1.5 * math.log(n_rows), n_rows / 5))), sample)


def select_min_cluster_size(
    sample: Sample, reachability_tree: ReachabilityTree, min_samples: float, allow_single_cluster: bool
) -> tuple[float, Curve | None]:
    """With `allow_single_cluster` and no significant split, return a size at which the root never splits."""
    if sample.has_isolated_point_masses:
        return _round_size(sample.weights.min(), sample), None
    weight_unit = sample.weight_unit
    dimension = estimate_intrinsic_dimension(sample)
    sizes: list[float] = []
    scores: list[int] = []
    candidate = max(min_samples, 3 * weight_unit)
    has_significant_split = False
    while True:
        report_progress("Choosing the cluster size", len(sizes))
        size = _round_size(min(candidate, sample.weights.sum()), sample)
        significance = _compute_significance(
            condense_tree(reachability_tree, size), sample.weights, weight_unit, min_samples, dimension
        )
        if not len(significance):
            break
        sizes.append(size)
        n_significant = int(np.count_nonzero(significance > 1))
        scores.append(2 * n_significant - len(significance))
        has_significant_split |= n_significant >= 2
        if has_significant_split and max(scores) >= len(significance):  # larger sizes cannot score higher
            break
        candidate *= _SIZE_GROWTH_FACTOR
    if not sizes or (allow_single_cluster and not has_significant_split):
        return size, None
    size = sizes[int(np.argmax(scores))]
    score_name = "significant minus insignificant clusters"
    return size, Curve("min_cluster_size", score_name, np.array(sizes, float), np.array(scores, float), size)


def _compute_significance(
    tree: CondensedTree, weights: FloatArray, weight_unit: float, min_samples: float, dimension: float
) -> FloatArray:
    """Return each selected cluster's mean log density ratio to its saddle, relative to the null level."""
    nodes = select_clusters(tree)
    cluster_of_point = tree.find_selected_ancestors(nodes)[tree.last_node]
    ratios = np.maximum(
        tree.exit_height / tree.birth[cluster_of_point], math.exp(-_MAX_LOG_DENSITY_RATIO / dimension)
    )
    contrast = (
        -dimension * np.bincount(cluster_of_point + 1, weights * np.log(ratios))[nodes + 1] / tree.size[nodes]
    )
    # The second factor applies in one dimension, where any random gap splits the data.
    noise = max(1, min_samples / weight_unit - 1) ** -0.5 * (1 + 2 * max(0, 1.5 - dimension))
    null_contrast = (
        _NULL_CONTRAST_FACTOR
        * math.log(tree.size[0] / weight_unit + 50)
        * (tree.size[nodes] / weight_unit) ** -_NULL_SIZE_EXPONENT
    )
    return np.asarray(contrast / (noise * null_contrast))


def _round_size(size: float, sample: Sample) -> float:
    """Round `size` if all weights are integers."""
    has_integer_weights = (sample.weights == np.round(sample.weights)).all()
    return round(size) if has_integer_weights else float(size)
