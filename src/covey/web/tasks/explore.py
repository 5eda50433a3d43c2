"""The Explore view's tasks. Labels are sent first and separately, so that sliders respond quickly."""

from typing import Any

import numpy as np

from covey.api.trust import trust
from covey.diagnostics import REPORT_FORMATTER, has_code
from covey.formatting import format_number
from covey.io.column_names import make_default_names
from covey.metrics import adjusted_rand
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import Dataset
from covey.plots.colors import drop_duplicate_colors, match_previous_colors
from covey.profiling.histograms import compute_histograms, get_numeric_values
from covey.runtime import BoolArray, IntArray, Monitor
from covey.spatial.sparse import to_dense
from covey.validation.reasons import VERDICT_SUMMARIES
from covey.visualization.clustering_figures import build_interactive_charts
from covey.visualization.scatter_layout import ScatterLayout, list_axis_columns
from covey.web.serialization import (
    filter_scalar_params,
    serialize_chart,
    serialize_clusters,
    serialize_layout,
    serialize_model_overlays,
)
from covey.web.tasks.session_cache import SendMessage, SessionCache, TaskRequest
from covey.web.tasks.sources import TruthLabels

_MAX_DESCRIBED_CLUSTERS = 100
_MAX_TRAITS = 8
_MAX_TOOLTIP_CELLS = 14
_MAX_CELL_LENGTH = 60


def send_layout(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    layout, truth = cache.get_layout(request), cache.get_truth(request)
    clustering = cache.get_clustering(request)
    send(
        {
            **serialize_layout(layout),
            "used": clustering.preprocessor.used_columns,
            "left_out": clustering.preprocessor.excluded_columns,
            "axis_choices": list_axis_columns(clustering),
            "truth": {**serialize_clusters(layout, truth.labels), "names": truth.names} if truth else None,
        }
    )


def send_result(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    result, seconds = cache.get_result(request)
    clustering = cache.get_clustering(request)
    layout, truth = cache.get_layout(request["view"]), cache.get_truth(request)
    labels = result.labels
    agreement = None
    if truth:
        is_generated = cache.get_dataset(request).labels is not None
        agreement = _compute_agreement(clustering, truth.labels, None if is_generated else request["truth"])
    message = {
        "method": result.method,
        "labels": labels,
        "colours": _choose_stable_colors(layout, labels, request.get("earlier"), truth),
        "sizes": np.bincount(labels + 1)[1:].tolist(),
        "numbers": layout.compute_label_positions(labels),
        "params": filter_scalar_params(result.params),
        "can_cut": clustering.fit.tree is not None,
        "seconds": seconds,
        "agreement": agreement,
        **serialize_model_overlays(clustering, layout),
    }
    send({"result": message})
    specs = build_interactive_charts(clustering)
    send({"charts": [serialize_chart(name, spec) for name, spec in specs.items()]})


def _compute_agreement(clustering: Clustering, true_labels: IntArray, truth_column: str | None) -> float:
    """The adjusted Rand index over the rows whose `truth_column` is not missing, as in the CLI."""
    rows: slice | BoolArray = slice(None)
    if truth_column is not None:
        rows = clustering.dataset.get_column(truth_column).is_not_null().to_numpy()
    weights = None if clustering.weights is None else clustering.weights[rows]
    return adjusted_rand(true_labels[rows], clustering.labels[rows], sample_weight=weights)


def _choose_stable_colors(
    layout: ScatterLayout, labels: IntArray, previous: TaskRequest | None, truth: TruthLabels | None
) -> IntArray:
    """Match the colors of the displayed clusters, of which `previous` is a sample, or else of the truth."""
    n_clusters = int(labels.max()) + 1
    if previous and len(sampled_labels := labels[:: previous["stride"]]) == len(previous["labels"]):
        previous_labels, previous_colors = np.array(previous["labels"]), np.array(previous["colours"], int)
        matched_colors = match_previous_colors(sampled_labels, n_clusters, previous_labels, previous_colors)
    elif truth:
        truth_colors = layout.assign_colors(truth.labels, int(truth.labels.max()) + 1)
        matched_colors = match_previous_colors(labels, n_clusters, truth.labels, truth_colors)
    else:
        return layout.assign_colors(labels, n_clusters)
    return layout.assign_colors(labels, n_clusters, drop_duplicate_colors(matched_colors))


def send_summary(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    result = cache.get_result(request).result
    n_described = min(result.n_clusters, _MAX_DESCRIBED_CLUSTERS)
    descriptions = [result.summary.describe_cluster_briefly(cluster) for cluster in range(n_described)]
    # The verdict has its own panel.
    notes = [note for note in result.summary.notes if not has_code(note, "quick_verdict")]
    send({"descriptions": descriptions, "notes": [REPORT_FORMATTER.format_message(note) for note in notes]})


def send_verdict(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """Send the quick validation's verdict, unless there is none or the request asks for the `full` one."""
    result = cache.get_result(request).result
    quick_verdict = None if request.get("full") else result.summary.quick_verdict
    if quick_verdict:
        send({"verdict": quick_verdict, "reason": VERDICT_SUMMARIES[quick_verdict], "details": None})
        return
    validation = trust(result)
    send(
        {
            "verdict": validation.verdict,
            "reason": validation.assessment.report.explanation,
            "details": validation.reasons,
            "each": [cluster.verdict for cluster in validation.clusters[:_MAX_DESCRIBED_CLUSTERS]],
        }
    )


def send_cluster_profile(
    cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor
) -> None:
    """Send a cluster's distinguishing features, with their distributions in it and in the other clusters."""
    result = cache.get_result(request).result
    dataset = cache.get_dataset(request).dataset
    cluster = request["cluster"]
    is_member = result.labels == cluster
    is_in_other_cluster = ~is_member & (result.labels >= 0)
    traits = []
    for trait in result.summary.traits_by_cluster.get(cluster, [])[:_MAX_TRAITS]:
        if trait.statistic == "share":
            distributions = {"shares": [trait.value, trait.elsewhere]}
        else:
            distributions = _serialize_histograms(dataset, trait.column, is_member, is_in_other_cluster)
        traits.append({"description": trait.description, "used": trait.used, **distributions})
    send({"traits": traits, "confidence": result.confidence[is_member].mean() if is_member.any() else None})


def _serialize_histograms(dataset: Dataset | None, column: str, *group_masks: BoolArray) -> dict[str, Any]:
    values = None if dataset is None else get_numeric_values(dataset, column)
    if values is None:
        return {}
    frequencies, low, high = compute_histograms(values, *group_masks)
    return {"histograms": frequencies, "ends": [format_number(low), format_number(high)]}


def send_row(cache: SessionCache, request: TaskRequest, send: SendMessage, monitor: Monitor) -> None:
    """Send a row's first cells for its tooltip."""
    data, row_index = cache.get_dataset(request), int(request["row"])
    if (table := data.table) is not None:
        names = table.raw_cells.columns
        values = table.raw_cells[:, :_MAX_TOOLTIP_CELLS].row(row_index)
    elif (matrix := data.matrix) is not None:
        names = make_default_names(matrix.shape[1])
        values = tuple(to_dense(matrix[[row_index], :_MAX_TOOLTIP_CELLS])[0].tolist())
    else:
        names, values = [], ()
    cells = [
        [name[:_MAX_CELL_LENGTH], _format_cell(value)] for name, value in zip(names, values, strict=False)
    ]
    send({"cells": cells, "n_more": len(names) - len(cells)})


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _MAX_CELL_LENGTH else f"{text[:_MAX_CELL_LENGTH]}…"
