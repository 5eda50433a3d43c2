"""Principal direction divisive partitioning (Boley, 1998): recursively bisect clusters with hyperplanes.

A cluster is projected on its first few principal components, and a large one on each feature too. It is split
where the density divided by the product of the two sides' weight fractions is minimal: in a gap if there is
one, otherwise near the middle of the longest axis. Splitting continues down to single points, so the tree
contains every level. A split's height is the square root of the total variance that it removes.
`parameter_selection` selects the level.
"""

import numpy as np

from covey.methods.core import FitResult, LinkageTree, Method
from covey.methods.hierarchical.bisection import BisectionPoints, bisect_clusters
from covey.methods.hierarchical.linkage_costs import MergeList
from covey.methods.hierarchical.linkage_tree import build_tree_from_merges
from covey.methods.hierarchical.tree_cut import LinkageTreeCutter, TreeCutParams
from covey.runtime import memoize, report_progress
from covey.stats.quantization import estimate_column_steps
from covey.stats.sample import Sample


def fit(sample: Sample, params: TreeCutParams) -> FitResult:
    cutter = LinkageTreeCutter(sample, build_divisive_tree(sample), has_centroids=True, resolved_params={})
    return cutter.cut_by_params(params, top_down=True)


@memoize
def build_divisive_tree(sample: Sample) -> LinkageTree:
    """A cluster is a contiguous range of positions, which a split partitions in place."""
    n_points = len(sample.weights)
    n_splits = 0
    weight_fractions = sample.weights / sample.weights.sum()
    points = BisectionPoints(
        sample.points - sample.points[0], weight_fractions, np.arange(n_points), estimate_column_steps(sample)
    )
    splits = MergeList.allocate_arrays(n_points - 1)
    starts = np.array([0])
    stops = np.array([n_points])
    while (is_divisible := stops - starts > 1).any():
        report_progress("Splitting", n_splits, n_points - 1)
        starts, stops = starts[is_divisible], stops[is_divisible]
        middles, heights = bisect_clusters(points, starts, stops)
        new_splits = slice(n_splits, n_splits + len(starts))
        n_splits += len(starts)
        splits.kept[new_splits] = starts
        splits.absorbed[new_splits] = middles
        splits.costs[new_splits] = heights
        starts = np.column_stack((starts, middles)).ravel()
        stops = np.column_stack((middles, stops)).ravel()
    merges = MergeList(
        points.order[splits.kept[::-1]], points.order[splits.absorbed[::-1]], splits.costs[::-1].copy()
    )
    return build_tree_from_merges(merges, sample.weights)


METHOD = Method(
    name="divisive",
    summary="Recursively splits the data along principal components, building a tree.",
    params_class=TreeCutParams,
    fit=fit,
    strengths="Builds a complete tree for millions of rows or many features, in linear memory.",
    limits="Splits are linear and final, so a cluster that lies between others can be divided.",
    citation="Boley (1998), Principal direction divisive partitioning.",
    pictures=("dendrogram",),
    curve_parameter="n_clusters",
)
