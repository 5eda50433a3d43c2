"""HDBSCAN (Campello, Moulavi, Zimek and Sander, 2015): the most stable DBSCAN clusters over all radii.

A point's *core distance* is the radius that contains `min_samples` rows. The *mutual reachability* distance
of two points is the maximum of their distance and their core distances. The *condensed tree* of the
single-linkage hierarchy under that distance keeps only splits with `min_cluster_size` rows on both sides, and
the clusters are its nodes of greatest stability.
"""

from dataclasses import replace

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import FitResult, Method
from covey.methods.core.jitter_diagnostic import describe_jitter
from covey.methods.hdbscan.condensed_tree import condense_tree, select_clusters
from covey.methods.hdbscan.parameter_selection import select_parameters
from covey.methods.hdbscan.parameters import Params
from covey.methods.hdbscan.tree_cut import CondensedTreeCutter
from covey.runtime import report_progress
from covey.spatial.distances import METRICS
from covey.stats.sample import Sample


def fit(sample: Sample, params: Params) -> FitResult:
    _validate_sizes(params, sample.weights.sum())
    selected = select_parameters(sample, params)
    report_progress("Selecting clusters")
    tree = condense_tree(selected.reachability_tree, selected.min_cluster_size)
    allow_single_cluster = params.allow_single_cluster
    if allow_single_cluster is None:
        allow_single_cluster = len(tree.parent) == 1
    epsilon = float(sample.distance.to_metric(selected.cluster_selection_epsilon))
    selected_nodes = select_clusters(
        tree,
        select_leaves=params.cluster_selection_method == "leaf",
        allow_root=allow_single_cluster or len(sample.weights) == 1,
        epsilon=epsilon,
        max_size=params.max_cluster_size,
    )
    resolved_params = {
        "min_cluster_size": selected.min_cluster_size,
        "min_samples": selected.min_samples,
        "allow_single_cluster": allow_single_cluster,
        "cluster_selection_epsilon": selected.cluster_selection_epsilon,
    }
    cutter = CondensedTreeCutter(sample, selected.reachability_tree, tree, selected_nodes, resolved_params)
    cutter.emit_frames()
    result = cutter.label_selected_clusters(epsilon)
    notes = result.notes
    if selected.is_jittered:
        notes += (describe_jitter("min_cluster_size"),)
    return replace(result, curve=selected.curve, notes=notes)


def _validate_sizes(params: Params, total_weight: float) -> None:
    for name, size in (("min_samples", params.min_samples), ("min_cluster_size", params.min_cluster_size)):
        if size is not None and size > total_weight * (1 + 1e-9):
            raise InputError(
                t"{Option(name, size)} exceeds the number of rows (or their total weight), {total_weight:g}. "
                t"Decrease it, or omit it to select it automatically."
            )


METHOD = Method(
    name="hdbscan",
    summary="Finds dense clusters of any shape and varying density, and labels the rest as noise.",
    params_class=Params,
    fit=fit,
    strengths="Needs no radius or number of clusters. Scores outliers. Scales to millions of "
    "low-dimensional rows.",
    limits="Overlapping clusters are merged, or their boundaries become noise. Slower above 12 features.",
    citation="Campello, Moulavi, Zimek and Sander (2015), "
    "Hierarchical density estimates for data clustering, visualization, and outlier detection",
    metrics=METRICS,
    pictures=("dendrogram",),
    curve_parameter="min_cluster_size",
)
