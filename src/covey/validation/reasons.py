"""The sentences that explain a validation result: one function for each test in docs/trust.md.

`cluster_labels` holds the user's label for each cluster index. A function that returns None has nothing to
report, because its test was not run or found nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from covey.formatting import format_count, format_list, format_percent, truncate_text
from covey.runtime import BoolArray
from covey.validation.grading import (
    MIN_MODERATE_SEPARATION,
    MIN_STRONG_SEPARATION,
    MIN_WEAK_SEPARATION,
    MODERATE,
    NONE,
    RECOVERED_JACCARD,
    SEPARATION_THRESHOLDS,
    VERDICTS,
    WEAK,
    ValidationResult,
)
from covey.validation.neighbor_support import NeighborSupport

_MIN_REPORTED_NOISE_FRACTION = 0.05

# The meaning of a verdict: a sentence for the full validation, and a clause for the quick one.
VERDICT_EXPLANATIONS = {
    "strong": "The clusters are real: each is clearly separated from the others.",
    "moderate": "The clusters follow real structure, but not all of them are clearly separated.",
    "weak": "The data may have some structure, but the clustering as a whole is not reliable.",
    "none": "There is no evidence that these clusters are more than arbitrary segments of one cluster.",
}
VERDICT_SUMMARIES = {
    "strong": "the clusters are clearly separated",
    "moderate": "the clusters follow real structure, but not all are clearly separated",
    "weak": "some or all of the clusters overlap",
    "none": "there is no evidence that these clusters are more than arbitrary segments",
}

# One cluster's separation, by the verdict that this separation alone would get.
_POINT_SEPARATION_PHRASES = {
    "strong": "A clear gap separates it from {neighbor}",
    "moderate": "A density dip separates it from {neighbor}",
    "weak": "Only a shallow density dip separates it from {neighbor}",
    "none": "No density dip separates it from {neighbor}",
}
_GRAPH_SEPARATION_PHRASES = {
    "strong": "Few of its edges leave it, and it is most connected to {neighbor}",
    "moderate": "It is separated, and most connected to {neighbor}",
    "weak": "It is weakly separated, and most connected to {neighbor}",
    "none": "It is barely separated, and most connected to {neighbor}",
}


def explain_verdict(result: ValidationResult) -> str:
    """The meaning of the verdict, as a sentence."""
    if result.max_grade > WEAK:
        return VERDICT_EXPLANATIONS[result.verdict]
    return f"This is no discovery: {summarize_verdict(result)}."


def summarize_verdict(result: ValidationResult) -> str:
    """The meaning of the verdict, as a clause."""
    discrete = result.discrete_clusters
    if discrete is not None and result.max_grade <= WEAK:
        if result.compute_weighted_mean(discrete.is_duplicates) > 1 / 2:
            return "the clusters are copies of single rows"
        return f"the clusters repeat the levels of {_format_discrete_columns(result)}"
    if result.rests_on_method_test:
        return "the clusters overlap, and only the method's own null test supports them"
    if result.graph_grade >= MODERATE:
        return "the clusters touch, but few rows have their nearest neighbors in another cluster"
    return VERDICT_SUMMARIES[result.verdict]


def get_row_unit(result: ValidationResult) -> str:
    return "node" if _is_graph(result) else "row"


def describe_missing_partition(cluster_count: int) -> str:
    clusters = "only one cluster" if cluster_count == 1 else "no cluster"
    return f"There is {clusters}, so there is no partition to validate."


def describe_separation_scale(result: ValidationResult) -> str:
    if _is_graph(result):
        return "Separation ranges from 0 (as many edges leave a cluster as by chance) to 1 (no edge does)."
    return "Separation ranges from 0 (no density dip at the boundary) to 1 (an empty gap)."


# Reasons for the overall verdict


def list_overall_reasons(result: ValidationResult, cluster_labels: Sequence[object]) -> list[str]:
    """The findings on a clustering of two or more clusters, in display order."""
    describe_separation = _describe_graph_separation if _is_graph(result) else _describe_point_separation
    reasons = [
        *_describe_discrete_clusters(result, cluster_labels),
        describe_null_test(result),
        _describe_reduction(result),
        describe_separation(result, cluster_labels),
        _describe_neighbor_graph(result),
        _describe_shape_test(result, cluster_labels),
        _describe_stability(result, cluster_labels),
        _describe_other_methods(result),
        _describe_subclusters(result, cluster_labels),
        _describe_noise(result),
    ]
    return [reason for reason in reasons if reason is not None]


def describe_null_test(result: ValidationResult) -> str:
    """Compare the clusters with the null model, and suggest another method if one scored clearly higher."""
    test = result.null_test
    assert test is not None, "a full validation always runs the null model test"
    better_method = None
    if test.better_method:
        better_method = f"{test.better_method} ({test.measure} {test.better_score:.2f})"

    if len(result.cluster_weights) < 2:
        if better_method:
            return f"However, the data has clusters: try {better_method}."
        return "Other methods find no significant clusters either."

    if _is_graph(result):
        null_model = "random graphs with the same degrees reach"
    else:
        null_model = "simulated data with no clusters reaches"
    scores = f"{test.measure} {test.score:.2f}, where {null_model} at most {test.null_score:.2f}"

    if test.is_significant and better_method:
        return f"There is structure: {scores}. Better separated clusters are found by {better_method}."
    if test.is_significant:
        return f"There is structure: {scores}."
    if result.graph_grade > NONE:
        suggestion = f" Better separated clusters are found by {better_method}." if better_method else ""
        return f"There is no significant density dip: {scores}.{suggestion}"
    if better_method:
        return (
            f"These clusters are no better than chance ({scores}), "
            f"but the data has clusters: try {better_method}."
        )
    if result.is_shape_based:
        return f"There is no significant density dip: {scores}."
    return f"There is no significant structure: {scores}."


def describe_doubtful_rows(result: ValidationResult, support: NeighborSupport, row_count: int) -> str:
    """If `support` covers only a sample of the `row_count` rows, the count is an estimate."""
    unit = get_row_unit(result)
    is_estimate = len(support.support) != row_count
    fraction = float(support.is_doubtful.mean())
    if fraction == 0:
        return f"No sampled {unit} is doubtful." if is_estimate else f"No {unit} is doubtful."

    count = format_count(round(fraction * row_count), unit)
    if is_estimate:
        count = f"about {count}"
    cause = "with neighbors in another cluster"
    if not _is_graph(result):
        cause += ", or far from all neighbors"
    return f"Doubtful: {count} ({format_percent(fraction)}), {cause}."


def _describe_reduction(result: ValidationResult) -> str | None:
    if result.reduced_separation is None:
        return None
    reduced_separation = result.compute_weighted_mean(result.reduced_separation)
    is_separated = result.mean_separation >= MIN_MODERATE_SEPARATION or result.graph_grade >= MODERATE
    outcome = "also separated" if is_separated else "not separated"
    return (
        f"The clusters were found after dimensionality reduction, where their separation is "
        f"{reduced_separation:.2f}. They are {outcome} in the original space, where every other statistic "
        "here is measured."
    )


def _describe_graph_separation(result: ValidationResult, cluster_labels: Sequence[object]) -> str:
    is_unseparated = result.separation < MIN_WEAK_SEPARATION
    if not is_unseparated.any():
        return "Every cluster has more internal edges than expected by chance."
    clusters = _format_clusters(is_unseparated, cluster_labels)
    return f"No better separated than by chance, or than a part of a mesh: {clusters}."


def _describe_point_separation(result: ValidationResult, cluster_labels: Sequence[object]) -> str:
    is_unseparated = result.separation < MIN_WEAK_SEPARATION
    if is_unseparated.any():
        finding = f"There is no density dip around {_format_clusters(is_unseparated, cluster_labels)}"
        is_explained = result.has_distinct_shape | result.is_discrete | (result.graph_grade > NONE)
        if is_explained[is_unseparated].all():
            return f"{finding}."
        return f"{finding}: arbitrary segments, or too few rows to test."
    if not result.is_significant:
        return "Density drops between the clusters, but no more than it can by chance."
    if (result.separation[result.is_tested] >= MIN_STRONG_SEPARATION).all():
        return "A clear gap surrounds every cluster."
    return "Density drops around every cluster."


def _describe_discrete_clusters(result: ValidationResult, cluster_labels: Sequence[object]) -> Iterator[str]:
    discrete = result.discrete_clusters
    if discrete is None:
        return
    if discrete.repeats_levels.any():
        yield (
            f"Only the levels of {_format_discrete_columns(result)} tell "
            f"{_format_clusters(discrete.repeats_levels, cluster_labels)} from their neighbors. "
            "The other columns do not separate them."
        )
    if discrete.is_duplicates.any():
        clusters = _format_clusters(discrete.is_duplicates, cluster_labels)
        yield f"Duplicates of a single row make up {clusters}."


def _describe_neighbor_graph(result: ValidationResult) -> str | None:
    test = result.graph_separation
    if test is None:
        return None
    cut_rate = (
        f"of the links between nearest neighbors that shuffled labels would cut, these clusters cut "
        f"{format_percent(min(test.cut_rate, 1))}, and arbitrary segments of similar data "
        f"{format_percent(min(test.null_cut_rate, 1))}"
    )
    reproducibility = f"reproducibility {test.reproducibility:.2f}"
    if test.grade == NONE:
        return f"The neighbor graph adds no evidence: {cut_rate} ({reproducibility} on held-out rows)."
    degree = "separates" if result.graph_grade >= MODERATE else "partly separates"
    return (
        f"The neighbor graph {degree} the clusters: {cut_rate}. "
        f"The labels of held-out rows can be predicted from the other rows ({reproducibility})."
    )


def _describe_shape_test(result: ValidationResult, cluster_labels: Sequence[object]) -> str | None:
    if not result.has_distinct_shape.any():
        return None
    clusters = _format_clusters(result.has_distinct_shape, cluster_labels)
    return (
        f"However, there is evidence of clusters that overlap or cross, in {clusters}: neighboring clusters "
        "differ in shape or spread, and fit the data better than a single cluster does."
    )


def _describe_stability(result: ValidationResult, cluster_labels: Sequence[object]) -> str | None:
    if result.stability is None or np.isnan(result.stability).all():
        return None
    procedure = "Clustering subsamples" if result.is_refitted else "Relabeling rows from their neighbors"
    overlap = f"mean overlap {result.compute_weighted_mean(result.stability):.2f}"
    is_changed = result.stability < RECOVERED_JACCARD
    if is_changed.any():
        return f"{procedure} changes {_format_clusters(is_changed, cluster_labels)} ({overlap})."
    finding = f"{procedure} gives the same clusters ({overlap})."
    if result.overall_grade < MODERATE:
        return f"{finding} That alone is weak evidence, because arbitrary segments are often stable too."
    return finding


def _describe_other_methods(result: ValidationResult) -> str | None:
    if not result.jaccard_by_method:
        return None
    recovered_counts = [
        f"{method} finds {np.count_nonzero(jaccard >= RECOVERED_JACCARD):,}"
        for method, jaccard in result.jaccard_by_method.items()
    ]
    return f"Of these {len(result.cluster_weights):,} clusters, {format_list(recovered_counts)}."


def _describe_subclusters(result: ValidationResult, cluster_labels: Sequence[object]) -> str | None:
    if not result.has_subclusters.any():
        return None
    return f"There are subclusters inside {_format_clusters(result.has_subclusters, cluster_labels)}."


def _describe_noise(result: ValidationResult) -> str | None:
    if result.noise_fraction < _MIN_REPORTED_NOISE_FRACTION:
        return None
    return f"{format_percent(result.noise_fraction)} of the {get_row_unit(result)}s are in no cluster."


# Reasons for one cluster's verdict


def iter_cluster_reasons(
    result: ValidationResult, index: int, cluster_labels: Sequence[object]
) -> Iterator[str]:
    """Yield the findings on the cluster at `index`, in display order."""
    has_other_clusters = len(cluster_labels) > 1
    if has_other_clusters and result.is_tested[index]:
        yield _describe_cluster_separation(result, index, cluster_labels)
    if result.has_distinct_shape[index]:
        yield "However, the two differ in shape or spread."
    if result.graph_cluster_grades[index] > NONE:
        yield "It has fewer links to any other cluster in the neighbor graph than an arbitrary segment has."
    if result.discrete_clusters is not None and result.discrete_clusters.repeats_levels[index]:
        yield "Only the level of a discrete column tells it from a neighbor."
    if result.discrete_clusters is not None and result.discrete_clusters.is_duplicates[index]:
        yield "It consists of duplicates of one row."
    if _is_separated_only_after_reduction(result, index):
        yield "It is separated only after dimensionality reduction."
    if has_other_clusters and result.stability is not None and not np.isnan(result.stability[index]):
        yield _describe_cluster_stability(result.stability[index], result.is_unstable[index])
    if has_other_clusters and result.jaccard_by_method:
        methods = list_recovering_methods(result, index)
        yield f"Also found by {format_list(methods)}." if methods else "No other tested method finds it."
    if result.subcluster_counts is not None and result.has_subclusters[index]:
        yield f"It contains {result.subcluster_counts[index]} or more subclusters."


def list_recovering_methods(result: ValidationResult, index: int) -> tuple[str, ...]:
    """The other methods that find the cluster at `index`."""
    return tuple(
        method for method, jaccard in result.jaccard_by_method.items() if jaccard[index] >= RECOVERED_JACCARD
    )


def _describe_cluster_separation(
    result: ValidationResult, index: int, cluster_labels: Sequence[object]
) -> str:
    neighbor_index = result.neighbors[index]
    if neighbor_index >= 0:
        neighbor = f"cluster {truncate_text(str(cluster_labels[neighbor_index]))}"
    elif _is_graph(result):
        neighbor = "no other cluster"
    else:
        neighbor = "the other clusters"
    separation = result.separation[index]
    verdict = VERDICTS[np.searchsorted(SEPARATION_THRESHOLDS, separation, side="right")]
    phrases = _GRAPH_SEPARATION_PHRASES if _is_graph(result) else _POINT_SEPARATION_PHRASES
    return f"{phrases[verdict].format(neighbor=neighbor)} (separation {separation:.2f})."


def _describe_cluster_stability(jaccard: float, is_unstable: bool) -> str:
    if jaccard >= RECOVERED_JACCARD:
        stability = "stable"
    elif is_unstable:
        stability = "unstable"
    else:
        stability = "partly stable"
    return f"It is {stability} under resampling (overlap {jaccard:.2f})."


def _is_separated_only_after_reduction(result: ValidationResult, index: int) -> bool:
    if result.reduced_separation is None or result.graph_cluster_grades[index] >= MODERATE:
        return False
    return bool(result.separation[index] < MIN_MODERATE_SEPARATION <= result.reduced_separation[index])


def _is_graph(result: ValidationResult) -> bool:
    return result.null_test is not None and result.null_test.measure == "modularity"


def _format_discrete_columns(result: ValidationResult) -> str:
    names = () if result.discrete_clusters is None else result.discrete_clusters.column_names
    return format_list(map(truncate_text, names)) if names else "discrete columns"


def _format_clusters(mask: BoolArray, cluster_labels: Sequence[object]) -> str:
    """For example "cluster 2" or "clusters 0, 1 and 4"."""
    names = [truncate_text(str(cluster_labels[index])) for index in np.flatnonzero(mask).tolist()]
    noun = "cluster" if len(names) == 1 else "clusters"
    return f"{noun} {format_list(names)}"
