"""The sections of the report on a clustering, on a validation and on a comparison."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covey.comparison.sweeps.scoring import DatasetRanking
from covey.comparison.sweeps.views import iter_comparison_blocks
from covey.diagnostics import Diagnostic, has_code, join_messages
from covey.formatting import format_count, format_count_range, format_list, format_number, truncate_text
from covey.pipeline.clustering import Clustering
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.profiling.redaction import Disclosure, redact_notes, redact_summary
from covey.profiling.rules import HELD_OUT_NOTE, Rule
from covey.profiling.summary import Summary
from covey.profiling.summary_builder import build_label_summary, describe_preprocessing
from covey.profiling.table_sample import list_describable_columns
from covey.rendering.document import Block, BulletList, Section
from covey.reporting.page import (
    ClusterBlock,
    FigureBlock,
    ReportBlock,
    ReportContents,
    ReportSection,
    VerdictBlock,
)
from covey.validation.assessment import Assessment, assess_clustering
from covey.visualization.clustering_figures import choose_cluster_colors, list_plot_names
from covey.visualization.comparison_figures import plot_comparison_grid
from covey.visualization.validation_figures import plot_assessment

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_INTRODUCTION_COLUMNS = 5
_QUICK_VERDICT_CODES = ("quick_verdict", "modularity_test")  # the full validation replaces these notes

_PLOTS_TITLE = "Plots"
_PROFILES_TITLE = "Cluster profiles"
_METHOD_TITLE = "Preprocessing and method"

_CAPTION_BY_METHOD_PLOT = {
    "curve": "The scores from which the method selected its parameter.",
    "dendrogram": "The dendrogram: the longer a branch, the more distinct its cluster.",
    "k-distance": "Each row's distance to its neighbors, and the radius that was used.",
    "decision-graph": "The cluster centers have a high density, and are far from any denser row.",
    "dip": "The test for a density dip between the two least separated clusters.",
}
_CLUSTERS_CAPTION = "The clusters. Clusters that overlap in two dimensions may be separated in others."
_HEATMAP_CAPTION = "Each cluster's typical values, and the percentage of its rows in each category."
_GRAPH_CAPTION = "The graph. Its layout pulls each cluster together, so the plot alone is no evidence."
_VALIDATION_CAPTION = "The evidence for the verdict: the doubtful rows, and each cluster's separation."
_COMPARISON_CAPTION = "The runs side by side, best first. A bold frame marks the best."


class ReportSubject(NamedTuple):
    """A fitted clustering to report on."""

    clustering: Clustering
    summary: Summary
    plot: Callable[[str], Figure]  # takes the name of a plot
    get_rules: Callable[[], list[Rule]]


def build_clustering_contents(subject: ReportSubject, disclosure: Disclosure) -> ReportContents:
    is_described = len(subject.summary.sizes) > 1 and list_describable_columns(subject.clustering.prepared)
    build_contents = _build_table_contents if is_described else _build_subject_contents
    return build_contents(_redact_subject(subject, disclosure), _assess_subject(subject))


def build_assessment_contents(
    assessment: Assessment, subject: ReportSubject | None, disclosure: Disclosure
) -> ReportContents:
    """The report on a validation. `subject` is None if the labels come from another tool.

    Unless `disclosure` includes excluded columns, only the validated columns describe the clusters.
    """
    inputs = assessment.inputs
    if subject is None:
        sizes = [cluster.size for cluster in assessment.report.clusters]
        summary = build_label_summary(inputs.prepared, inputs.labels, sizes)
    else:
        summary = subject.summary
    summary = redact_summary(summary, inputs.prepared, disclosure)
    if not disclosure.include_excluded:
        summary = replace(summary, traits=[trait for trait in summary.traits if trait.used])
    if subject is not None:
        return _build_subject_contents(subject._replace(summary=summary), assessment)

    introduction = (
        f"Validated the {format_count(len(summary.sizes), 'cluster')} given for the "
        f"{format_count(summary.n_rows, summary.unit)} of {summary.source}."
    )
    sections: list[ReportSection] = [
        Section("", [_build_verdict_block(assessment, summary)]),
        Section(_PLOTS_TITLE, [_build_validation_figure(assessment)]),
        Section(_PROFILES_TITLE, _build_profile_blocks(summary, assessment)),
        Section("Preprocessing", [BulletList(summary.notes)]),
    ]
    return ReportContents(_format_title(summary), introduction, sections)


def build_comparison_contents(
    rankings: list[DatasetRanking], best: ReportSubject | None, disclosure: Disclosure
) -> ReportContents:
    """The report on a comparison. `best` is the best run, or None if there are several data sets."""
    introduction, run_blocks = _build_run_blocks(rankings, disclosure)
    runs_section: ReportSection = Section("The runs", run_blocks)
    figures: list[ReportBlock] = []
    if any(ranking.ranked_runs for ranking in rankings):
        figures.append(FigureBlock(partial(plot_comparison_grid, rankings), _COMPARISON_CAPTION))

    sections: list[ReportSection]
    if best is None:
        sections = [
            runs_section,
            Section(_PLOTS_TITLE, figures),
            Section("Preprocessing", [BulletList(_describe_datasets(rankings, disclosure))]),
        ]
        title = f"Methods compared on {format_count(len(rankings), 'data set')}"
        return ReportContents(title, introduction, sections)

    assessment = _assess_subject(best)
    best = _redact_subject(best, disclosure)
    sections = [
        Section("", [_build_verdict_block(assessment, best.summary, "Trust in the best run")]),
        runs_section,
        Section(_PLOTS_TITLE, [*figures, _build_clusters_figure(best)]),
        Section(f"{_PROFILES_TITLE} of the best run", _build_profile_blocks(best.summary, assessment)),
        Section(f"{_METHOD_TITLE} of the best run", _build_method_blocks(best)),
    ]
    return ReportContents(f"Methods compared on {best.summary.source}", introduction, sections)


def _assess_subject(subject: ReportSubject) -> Assessment:
    seed = subject.clustering.fit.params.get("random_state") or 0
    return assess_clustering(subject.clustering, seed)


def _redact_subject(subject: ReportSubject, disclosure: Disclosure) -> ReportSubject:
    return subject._replace(summary=redact_summary(subject.summary, subject.clustering.prepared, disclosure))


def _build_subject_contents(subject: ReportSubject, assessment: Assessment) -> ReportContents:
    """The evidence first, and then the clusters."""
    summary = subject.summary
    sections: list[ReportSection] = [
        Section("", [_build_verdict_block(assessment, summary)]),
        Section(_PLOTS_TITLE, _build_evidence_figures(subject, assessment)),
        Section(_PROFILES_TITLE, _build_profile_blocks(summary, assessment)),
        Section(_METHOD_TITLE, _build_method_blocks(subject)),
    ]
    return ReportContents(_format_title(summary), _format_introduction(subject), sections)


def _build_table_contents(subject: ReportSubject, assessment: Assessment) -> ReportContents:
    """For a reader who acts on the clusters: their names, sizes, rules and heatmap, and then the evidence."""
    summary = subject.summary
    rules = {rule.cluster: rule for rule in subject.get_rules()}
    heatmap = FigureBlock(partial(subject.plot, "heatmap"), _HEATMAP_CAPTION)
    verdict = _build_verdict_block(assessment, summary)
    introduction = f"{_format_introduction(subject)} {verdict.explanation}"
    sections: list[ReportSection] = [
        Section("", [*_build_profile_blocks(summary, assessment, rules), HELD_OUT_NOTE]),
        Section("How the clusters differ", [heatmap]),
        Section("How reliable they are", [verdict, *_build_evidence_figures(subject, assessment)]),
        Section(_METHOD_TITLE, _build_method_blocks(subject)),
    ]
    return ReportContents(_format_title(summary), introduction, sections)


def build_segment_contents(
    subject: ReportSubject,
    verdict: VerdictBlock,
    runners_up: ReportSection,
    disclosure: Disclosure,
) -> ReportContents:
    """The report on segments. It has their own verdict, in place of the tests for natural clusters."""
    subject = _redact_subject(subject, disclosure)
    summary, clustering = subject.summary, subject.clustering
    is_described = bool(list_describable_columns(clustering.prepared))
    rules = {rule.cluster: rule for rule in subject.get_rules()} if is_described else {}
    color_indices = choose_cluster_colors(clustering.prepared, clustering.labels)
    profiles: list[ReportBlock] = [
        _build_cluster_block(summary, cluster, color_indices[cluster], rules)
        for cluster in summary.displayed_clusters
    ]
    heatmaps = [FigureBlock(partial(subject.plot, "heatmap"), _HEATMAP_CAPTION)] if is_described else []
    sections: list[ReportSection] = [
        Section("", [*profiles, *summary.build_footnotes(), *([HELD_OUT_NOTE] if rules else [])]),
        Section("How the segments differ", [*heatmaps, _build_clusters_figure(subject)]),
        Section("How reliable they are", [verdict]),
        runners_up,
        Section(_METHOD_TITLE, _build_method_blocks(subject)),
    ]
    title = f"{format_count(len(summary.sizes), 'segment')} in {summary.source}"
    rows = format_count(summary.n_rows, summary.unit)
    return ReportContents(title, f"Segmented {rows}. {verdict.explanation}", sections)


def _build_evidence_figures(subject: ReportSubject, assessment: Assessment) -> list[FigureBlock]:
    figures = [_build_clusters_figure(subject)]
    if len(assessment.report.clusters) > 1:
        figures.append(_build_validation_figure(assessment))
    return figures


def _build_run_blocks(rankings: list[DatasetRanking], disclosure: Disclosure) -> tuple[str, list[Block]]:
    """The printed comparison, as its first paragraph and its other blocks."""
    introduction, *blocks = iter_comparison_blocks(rankings)
    # The preprocessing notes have their own section, where they are redacted.
    preprocessing_notes = [
        note
        for ranking in rankings
        if ranking.dataset
        for note in describe_preprocessing(ranking.dataset.prepared)
    ]
    body: list[Block] = [block for block in blocks if block not in preprocessing_notes]
    return str(introduction), body if disclosure.include_rows else [*map(_redact_load_error, body)]


def _redact_load_error(block: Block) -> Block:
    """Omit why a data set could not be used, because that error may quote its cells and column names."""
    if isinstance(block, Diagnostic) and block.code == "unusable_dataset":
        return f"Could not use {block.values['dataset']}. The error is omitted, as it may quote the data."
    return block


def _describe_datasets(rankings: list[DatasetRanking], disclosure: Disclosure) -> list[Diagnostic]:
    descriptions = []
    for ranking in rankings:
        if not ranking.dataset:
            continue
        prepared = ranking.dataset.prepared
        if notes := redact_notes(describe_preprocessing(prepared), prepared, disclosure):
            message = t"{ranking.name}: {join_messages(notes, ' ', ' ')}"
            descriptions.append(Diagnostic("dataset_preprocessing", message))
    return descriptions


def _format_title(summary: Summary) -> str:
    if not summary.sizes:
        return f"No cluster in {summary.source}"
    return f"{format_count(len(summary.sizes), 'cluster')} in {summary.source}"


def _format_introduction(subject: ReportSubject) -> str:
    summary = subject.summary
    if len(summary.sizes) < 2:
        return summary.headline
    preprocessor = subject.clustering.preprocessor
    columns = preprocessor.used_columns
    rows = format_count(summary.n_rows, summary.unit)
    has_named_columns = summary.unit == "row" and not preprocessor.array_width
    if has_named_columns and 0 < len(columns) <= _MAX_INTRODUCTION_COLUMNS:
        rows += f" by {format_list(map(truncate_text, columns))}"
    size_range = format_count_range(min(summary.sizes), max(summary.sizes), summary.unit)
    return f"The method {summary.method} grouped {rows}. The clusters have {size_range} each."


def _build_verdict_block(assessment: Assessment, summary: Summary, title: str = "Trust") -> VerdictBlock:
    report = assessment.report
    reasons = list(report.reasons)
    sample_size = len(assessment.inputs.labels)
    if sample_size < summary.n_rows:
        reasons.append(f"These tests, and their row counts, are of a sample of {sample_size:,}.")
    return VerdictBlock(title, report.verdict, report.explanation, reasons)


def _build_profile_blocks(
    summary: Summary, assessment: Assessment, rules: Mapping[int, Rule] | None = None
) -> list[ReportBlock]:
    color_indices = choose_cluster_colors(assessment.inputs.prepared, assessment.inputs.labels)
    validated_clusters = assessment.report.clusters
    blocks: list[ReportBlock] = []
    for cluster in summary.displayed_clusters:
        # The validated sample may have no row of a small cluster.
        if cluster < len(validated_clusters):
            trust = validated_clusters[cluster]
            block = _build_cluster_block(summary, cluster, color_indices[cluster], rules)
            name = truncate_text(str(trust.cluster))
            blocks.append(block._replace(name=name, verdict=trust.verdict, reasons=trust.reasons))
        else:
            blocks.append(_build_cluster_block(summary, cluster, NOISE_COLOR_INDEX, rules))
    return [*blocks, *summary.build_footnotes()]


def _build_cluster_block(
    summary: Summary, cluster: int, color_index: int, rules: Mapping[int, Rule] | None
) -> ClusterBlock:
    return ClusterBlock(
        name=str(cluster),
        size_text=summary.format_cluster_size(cluster),
        share=summary.sizes[cluster] / summary.n_rows,
        sentences=summary.build_cluster_sentences(cluster),
        verdict=None,
        reasons=(),
        color=PALETTE[color_index],
        title=summary.names[cluster] if summary.names else None,
        rule=rules.get(cluster) if rules else None,
    )


def _build_method_blocks(subject: ReportSubject) -> list[ReportBlock]:
    notes = [note for note in subject.summary.notes if not has_code(note, *_QUICK_VERDICT_CODES)]
    figures = [
        FigureBlock(partial(subject.plot, name), _CAPTION_BY_METHOD_PLOT[name])
        for name in list_plot_names(subject.clustering.fit)
        if name in _CAPTION_BY_METHOD_PLOT
    ]
    return [BulletList([*notes, _describe_method(subject.clustering)]), *figures]


def _describe_method(clustering: Clustering) -> str:
    # Only scalars are listed. An array, such as initial centers, may hold rows of the data.
    params = [
        f"{name} {_format_scalar(value)}"
        for name, value in clustering.fit.params.items()
        if isinstance(value, str | int | float)
    ]
    description = clustering.method.summary.rstrip(".")
    return (
        f"The method is {clustering.method.name}: {description[0].lower()}{description[1:]}. "
        f"Its parameters: {', '.join(params) or 'none'}."
    )


def _format_scalar(value: str | float) -> str:
    return format_number(value, 4) if isinstance(value, float) and np.isfinite(value) else str(value)


def _build_validation_figure(assessment: Assessment) -> FigureBlock:
    return FigureBlock(partial(plot_assessment, assessment), _VALIDATION_CAPTION)


def _build_clusters_figure(subject: ReportSubject) -> FigureBlock:
    caption = _GRAPH_CAPTION if subject.summary.unit == "node" else _CLUSTERS_CAPTION
    return FigureBlock(partial(_plot_clusters, subject), caption)


def _plot_clusters(subject: ReportSubject) -> Figure:
    """The default plot. A graph's labels only the nodes that the redacted summary names."""
    graph = subject.clustering.dataset.graph
    if graph is None:
        return subject.plot("clusters")
    from covey.plots.network import plot_network

    disclosed_names = {name for names in subject.summary.examples.values() for name in names}
    node_names = [name if name in disclosed_names else "" for name in map(str, graph.raw_cells[:, 0])]
    return plot_network(
        graph.adjacency_matrix, subject.clustering.labels, node_names, _format_title(subject.summary)
    )
