"""Agglomerative clustering: starting from single points, repeatedly merge the two nearest clusters.

The *linkage* defines the distance between clusters: the minimum (single), maximum (complete) or mean
(average) over pairs of points, or the increase in the sum of squares (Ward, 1963). `linkage_tree` builds the
tree of merges, and `tree_cut` turns one level of it into labels.
"""

from dataclasses import dataclass, replace
from typing import Literal

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import FitResult, Method, declare_parameter
from covey.methods.core.jitter_diagnostic import describe_jitter
from covey.methods.hierarchical.linkage_tree import build_linkage_tree
from covey.methods.hierarchical.tree_cut import LinkageTreeCutter, TreeCutParams
from covey.spatial.distances import METRICS, Distance
from covey.stats.quantization import jitter_coarse_columns
from covey.stats.sample import Sample

_WARD_DEFAULT_METRICS = ("euclidean", "mahalanobis")


@dataclass(frozen=True)
class Params(TreeCutParams):
    linkage: Literal["ward", "average", "complete", "single"] | None = declare_parameter(
        None,
        "distance between clusters; by default ward for Euclidean distances, otherwise average",
        sweep=("ward", "average", "complete", "single"),
    )


def fit(sample: Sample, params: Params) -> FitResult:
    linkage = resolve_linkage(params.linkage, sample.distance)
    working_sample = sample
    if linkage == "single" and params.n_clusters is None and params.distance_threshold is None:
        # The cut is selected at a gap in the merge heights, which quantization would produce too.
        working_sample = jitter_coarse_columns(sample)
    tree = build_linkage_tree(working_sample, linkage)
    cutter = LinkageTreeCutter(
        sample, tree, has_centroids=linkage != "single", resolved_params={"linkage": linkage}
    )
    result = cutter.cut_by_params(params)
    if working_sample is sample:
        return result
    return replace(result, notes=(*result.notes, describe_jitter("n_clusters")))


def resolve_linkage(requested: str | None, distance: Distance) -> str:
    """Validate the requested linkage against the metric, or return the metric's default."""
    if requested == "ward" and distance.metric not in (*_WARD_DEFAULT_METRICS, "cosine", "precomputed"):
        raise InputError(
            t"Ward linkage needs Euclidean distances, so it cannot use {Option('metric', distance.metric)}. "
            t"Use {Option('linkage', 'average')}, complete or single."
        )
    return requested or ("ward" if distance.metric in _WARD_DEFAULT_METRICS else "average")


METHOD = Method(
    name="agglomerative",
    summary="Repeatedly merges the two nearest clusters, building a tree that can be cut at any level.",
    params_class=Params,
    fit=fit,
    strengths="Shows nested clusters, with any metric. Needs no distance matrix for low-dimensional data.",
    limits="Merges are final, and outliers can become clusters. Single linkage chains adjacent clusters.",
    citation="Ward (1963), Hierarchical grouping to optimize an objective function.",
    metrics=METRICS,
    pictures=("dendrogram",),
    curve_parameter="n_clusters",
)
