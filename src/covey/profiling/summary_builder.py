"""Building a summary, and its notes on the columns and parameters, from a clustering."""

import numbers
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from string.templatelib import Template
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Message, Option, Remark, join_messages
from covey.formatting import format_count, format_list, format_number, truncate_text
from covey.io.edge_detection import suggest_edge_columns
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import PreparedData
from covey.preprocessing.column_descriptions import describe_column_roles
from covey.preprocessing.preprocessor import Preprocessor
from covey.profiling.examples import find_examples
from covey.profiling.geographic import add_location_traits
from covey.profiling.graph_summary import describe_graph_fit
from covey.profiling.summary import Summary
from covey.profiling.trait_selection import find_traits
from covey.profiling.traits import Trait
from covey.runtime import IntArray
from covey.validation.ground_truth import GroundTruth
from covey.validation.inputs import describe_quick_verdict

_MAX_LISTED_COLUMNS = 12
_MAX_EXCLUSION_REASONS = 10
_COSINE_NOTE = Diagnostic(
    "cosine_metric", "Measured cosine distance: only a row's direction counts, not its length."
)


@dataclass(frozen=True)
class _FormattedNumber:
    """An option's value that is shown without quotation marks."""

    text: str

    def __str__(self) -> str:
        return self.text


def build_summary(clustering: Clustering, traits: list[Trait] | None = None) -> Summary:
    """Pass the result of `compute_cluster_traits` as `traits` to avoid computing it again."""
    if traits is None:
        traits = compute_cluster_traits(clustering.prepared, clustering.labels)
    truth = score_ground_truth(clustering)
    return Summary(
        method=clustering.method.name,
        source=clustering.dataset.name,
        n_rows=len(clustering.labels),
        sizes=count_cluster_sizes(clustering.labels),
        weights=compute_weight_shares(clustering),
        traits=traits,
        notes=[*_describe_input(clustering), *describe_fit(clustering), *describe_agreement(truth)],
        examples=find_examples(clustering),
        unit=clustering.dataset.row_unit,
        columns=describe_column_roles(clustering.preprocessor),
        truth=truth,
    )


def score_ground_truth(clustering: Clustering) -> dict[str, Any] | None:
    if clustering.truth is None:
        return None
    return GroundTruth(clustering.truth, clustering.truth_weights).score_labels(clustering.all_labels)


def build_label_summary(prepared: PreparedData, labels: IntArray, sizes: list[int]) -> Summary:
    """The summary of labels that no covey method produced."""
    dataset = prepared.dataset
    column_notes = describe_columns(prepared.preprocessor) if dataset.has_feature_columns else []
    return Summary(
        method="",
        source=dataset.name,
        n_rows=len(labels),
        sizes=sizes,
        weights=None,
        traits=find_traits(prepared, labels) if dataset.has_feature_columns else [],
        notes=[*column_notes, *prepared.preprocessor.notes],
        unit=dataset.row_unit,
    )


def count_cluster_sizes(labels: IntArray) -> list[int]:
    return list(np.bincount(labels + 1)[1:].tolist())


def compute_weight_shares(clustering: Clustering) -> list[float] | None:
    if clustering.weights is None:
        return None
    totals = np.bincount(clustering.labels + 1, clustering.weights)
    return list((totals[1:] / totals.sum()).tolist())


def compute_cluster_traits(prepared: PreparedData, labels: IntArray) -> list[Trait]:
    return add_location_traits(find_traits(prepared, labels), prepared, labels)


def describe_fit(clustering: Clustering) -> list[Message]:
    return [
        *clustering.preprocessor.notes,
        *_describe_selected_params(clustering),
        *_suggest_cluster_count(clustering),
        *clustering.fit.notes,
    ]


def describe_preprocessing(prepared: PreparedData) -> list[Message]:
    if not prepared.dataset.has_feature_columns:
        return []
    return [*describe_columns(prepared.preprocessor), *prepared.preprocessor.notes]


def describe_agreement(truth: Mapping[str, Any] | None) -> list[Diagnostic]:
    if truth is None:
        return []
    message = (
        f"Agreement with {truth['column']}, over {truth['n_rows']:,} rows: adjusted Rand index "
        f"{truth['adjusted_rand']:.3f} (1 is identical, 0 is chance)."
    )
    return [Diagnostic("truth_agreement", message)]


def _describe_input(clustering: Clustering) -> list[Message]:
    dataset = clustering.dataset
    if dataset.graph is not None:
        return [*describe_graph_fit(dataset.graph, clustering)]
    notes: list[Message] = [*describe_quick_verdict(clustering)]
    if dataset.table is not None:
        notes += suggest_edge_columns(dataset.table)
    notes += describe_columns(clustering.preprocessor)
    if clustering.preprocessor.metric == "cosine":
        notes.append(_COSINE_NOTE)
    return notes


def describe_columns(preprocessor: Preprocessor) -> list[Diagnostic]:
    """Notes on the used and the excluded columns. An array that is used whole gets none."""
    excluded_columns = preprocessor.excluded_columns
    if preprocessor.array_width and not excluded_columns:
        return []
    notes = [_describe_used_columns(preprocessor.used_columns)]
    if excluded_columns:
        notes.append(_describe_excluded_columns(excluded_columns))
    return notes


def _describe_used_columns(names: Sequence[str]) -> Diagnostic:
    is_one_vector = len(names) > 1 and names[-1] == f"{names[0].removesuffix('[0]')}[{len(names) - 1}]"
    if is_one_vector:
        listed_names = f"{names[0]} to {names[-1]}"
    else:
        listed_names = format_list(map(truncate_text, names), _MAX_LISTED_COLUMNS)
    count = format_count(len(names), "column")
    return Diagnostic("used_columns", t"Used {count}: {listed_names}{Hint('columns')}.")


def _describe_excluded_columns(reason_by_name: Mapping[str, str]) -> Diagnostic:
    names_by_reason: dict[str, list[str]] = {}
    for name, reason in reason_by_name.items():
        names_by_reason.setdefault(reason, []).append(truncate_text(name))
    groups = list(names_by_reason.items())
    phrases = [f"{format_list(names)} ({reason})" for reason, names in groups[:_MAX_EXCLUSION_REASONS]]
    if omitted_count := sum(len(names) for _, names in groups[_MAX_EXCLUSION_REASONS:]):
        phrases.append(f"and {omitted_count:,} more")
    return Diagnostic("excluded_columns", f"Excluded: {'; '.join(phrases)}.")


def _describe_selected_params(clustering: Clustering) -> list[Diagnostic]:
    options = [
        _format_selected_param(clustering, name, value) for name, value in _iter_selected_params(clustering)
    ]
    if not options:
        return []
    remark = Remark("another value changes it" if len(options) == 1 else "other values change them")
    return [Diagnostic("selected_params", t"Chosen from the data: {join_messages(options)}{remark}.")]


def _iter_selected_params(clustering: Clustering) -> Iterator[tuple[str, object]]:
    """Yield the name and value of each scalar parameter that the method selected from the data."""
    fit = clustering.fit
    for name, parameter in clustering.method.parameters.items():
        requested = clustering.given_params.get(name, parameter.default)
        is_selected = parameter.is_tuned and (requested is None or isinstance(requested, range))
        value = fit.params.get(name)
        if name == "n_clusters" and value is None and fit.n_clusters:
            value = fit.n_clusters
        if not is_selected or not isinstance(value, numbers.Real | str):
            continue
        if name == "n_clusters" and value == 1:  # the headline already says so
            continue
        if name == "resolution" and clustering.dataset.graph is not None:
            continue
        yield name, value


def _format_selected_param(clustering: Clustering, name: str, value: object) -> Template:
    """The parameter as an option that the user can pass back."""
    if isinstance(value, float):
        value = _FormattedNumber(format_number(value).replace(",", ""))
    option = Option(name, value)
    is_kilometers = (
        clustering.method.parameters[name].is_distance and clustering.preprocessor.metric == "haversine"
    )
    return t"{option} (km)" if is_kilometers else t"{option}"


def _suggest_cluster_count(clustering: Clustering) -> list[Diagnostic]:
    """If the method itself selected a single cluster, a note on how to force a split."""
    is_count_selected = (
        "n_clusters" in clustering.method.parameters and clustering.given_params.get("n_clusters") is None
    )
    if not is_count_selected or clustering.fit.n_clusters != 1:
        return []
    return [
        Diagnostic("single_cluster", t"To split the rows anyway, pass {Option('n_clusters', 2)} or more.")
    ]
