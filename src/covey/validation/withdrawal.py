"""Withdraw the clusters that `auto` chose if their verdict is none, so that it never announces those."""

from dataclasses import replace

from covey.diagnostics import Diagnostic, Hint, Option
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import PreparedData
from covey.validation import reasons
from covey.validation.discrete_levels import find_discrete_clusters
from covey.validation.grading import NONE
from covey.validation.inputs import ValidationInput, validate_clustering_quickly


def withdraw_unsupported_clusters(clustering: Clustering) -> Clustering:
    """Return `clustering`, or one cluster with a note that names the withdrawn count."""
    fit = clustering.fit
    is_selected = clustering.method.name == "auto" and clustering.given_params.get("n_clusters") is None
    # Partitioned rows are not in memory, and a verdict in a reduced space is not about the fitted points.
    is_testable = type(clustering.prepared) is PreparedData and not clustering.preprocessor.reduction
    if not (is_selected and is_testable and fit.n_clusters > 1):
        return clustering
    points = ValidationInput.from_clustering(clustering).unreduced_points
    if fit.passed_null_test and find_discrete_clusters(points) is None:  # then the verdict is at least weak
        return clustering
    result = validate_clustering_quickly(clustering)
    if result.overall_grade > NONE:
        return clustering
    hint, reason = Hint("n_clusters", fit.n_clusters), reasons.summarize_verdict(result)
    message = t"The best partition has {fit.n_clusters} clusters{hint}, but {reason}."
    if result.max_grade == NONE:
        message += t" To look for clusters in the other columns, pass {Option('exclude')}."
    single = clustering.cut_tree(1, None)
    notes = (*single.fit.notes, Diagnostic("clusters_withdrawn", message, n_clusters=fit.n_clusters))
    return replace(single, given_params=clustering.given_params, fit=single.fit.replace_fields(notes=notes))
