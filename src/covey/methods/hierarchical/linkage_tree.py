"""Construction of the complete linkage tree of a sample."""

import numpy as np

from covey.diagnostics import Option
from covey.methods.core import LinkageTree
from covey.methods.hierarchical.linkage_costs import (
    AVERAGE,
    WARD,
    LinkageRule,
    MergeList,
    compute_cluster_costs,
    compute_point_costs,
)
from covey.methods.hierarchical.nn_chain import run_nn_chain
from covey.methods.hierarchical.reciprocal_nn import merge_reciprocal_neighbors
from covey.runtime import FloatArray, IntArray, kernel, memoize
from covey.runtime.memory import check_memory
from covey.spatial.knn import should_use_kdtree
from covey.spatial.mst import compute_mst
from covey.stats.sample import Sample

_MAX_MATRIX_CLUSTERS = 4000  # applies where matrix-free merging is possible


@memoize
def build_linkage_tree(sample: Sample, linkage: str) -> LinkageTree:
    if linkage == "single":
        return LinkageTree.from_edges(*compute_mst(sample.points, sample.distance), sample.weights)
    rule = LinkageRule.from_name(linkage, sample.distance)
    max_weight = sample.weights.max()
    kept, absorbed, costs = _compute_merges(sample, sample.weights / max_weight, rule, linkage)
    if rule.linkage == WARD:
        heights = np.sqrt(costs) * np.sqrt(max_weight)
    elif rule.linkage == AVERAGE:
        heights = sample.distance.from_metric(costs)
    else:
        heights = costs
    return build_tree_from_merges(MergeList(kept, absorbed, heights), sample.weights)


def build_tree_from_merges(merges: MergeList, weights: FloatArray) -> LinkageTree:
    """Treat the costs as heights, raising each in place to the height of its children."""
    _make_heights_monotonic(*merges, np.zeros(len(weights)))
    order = np.argsort(merges.costs, kind="stable")
    return LinkageTree.from_edges(merges.kept[order], merges.absorbed[order], merges.costs[order], weights)


def _compute_merges(sample: Sample, weights: FloatArray, rule: LinkageRule, linkage: str) -> MergeList:
    """Merge reciprocal neighbors until a cost matrix fits, then finish with the NN-chain algorithm."""
    points, distance = sample.points, sample.distance
    matrix_size = _get_max_matrix_size(sample, rule)
    if len(weights) <= 1.5 * matrix_size:  # one or two matrix-free rounds would cost more than they save
        alternative = "" if distance.is_precomputed else " or ward"
        remedy = t"Use {Option('linkage', 'single')}{alternative}, or fewer rows."
        check_memory(8 * len(weights) ** 2, f"{linkage.title()} linkage of {len(weights):,} rows", remedy)
        return run_nn_chain(compute_point_costs(points, weights, rule, distance), weights, rule.linkage)
    early_merges, remaining = merge_reciprocal_neighbors(points, weights, rule, distance, matrix_size)
    if rule.linkage == WARD:
        costs = compute_point_costs(remaining.centers, remaining.weights, rule, distance)
    else:
        costs = compute_cluster_costs(remaining.members, remaining.weights, rule, distance)
    kept, absorbed, late_costs = run_nn_chain(costs, remaining.weights, rule.linkage)
    return MergeList(
        np.append(early_merges.kept, remaining.representatives[kept]),
        np.append(early_merges.absorbed, remaining.representatives[absorbed]),
        np.append(early_merges.costs, late_costs),
    )


def _get_max_matrix_size(sample: Sample, rule: LinkageRule) -> int:
    """In high dimensions centroids bound average and complete costs poorly, so all points need the matrix."""
    n_points, n_features = sample.points.shape
    if rule.linkage == WARD and not sample.distance.is_precomputed:
        return int(np.clip(15 * n_features * n_features, 300, _MAX_MATRIX_CLUSTERS))
    if not should_use_kdtree(sample.points, sample.distance):
        return int(n_points)
    return int(np.clip(max(n_points // 20, 100 * n_features * n_features), 400, _MAX_MATRIX_CLUSTERS))


@kernel
def _make_heights_monotonic(
    kept: IntArray, absorbed: IntArray, heights: FloatArray, cluster_heights: FloatArray
) -> None:
    """`cluster_heights` is zeroed scratch of shape (n_points,); the other arrays are (n_merges,)."""
    for merge in range(len(heights)):
        heights[merge] = max(heights[merge], cluster_heights[kept[merge]], cluster_heights[absorbed[merge]])
        cluster_heights[kept[merge]] = heights[merge]
