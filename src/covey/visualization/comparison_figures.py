"""A comparison as a grid of scatter plots."""

from typing import TYPE_CHECKING

import numpy as np

from covey.comparison.sweeps.runs import Run
from covey.comparison.sweeps.scoring import DatasetRanking, compute_mean_scores
from covey.comparison.sweeps.views import format_two_decimals
from covey.formatting import format_list
from covey.plots.graph_layout import compute_graph_layout
from covey.plots.small_multiples import (
    Panel,
    PanelRow,
    plot_panel_grid,
    plot_wrapped_panels,
    project_to_unit_square,
    sample_plotted_rows,
)
from covey.runtime import IntArray
from covey.visualization.clustering_figures import get_plot_coordinates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_WRAPPED_PANELS = 59  # for one data set
_MAX_GRID_COLUMNS = 24  # for several
_TRUTH_TITLE = "known groups"


def plot_comparison_grid(rankings: list[DatasetRanking]) -> Figure:
    """One panel per run, best first. Several data sets get a row each, ordered by the runs' mean score."""
    loaded = [ranking for ranking in rankings if ranking.dataset]
    captions = list(dict.fromkeys(ranking.caption for ranking in loaded if ranking.caption))
    measure = format_list(dict.fromkeys(ranking.get_measure_name(ranking.rank_by) for ranking in loaded))
    run_indices = [
        index
        for index in compute_mean_scores(loaded)
        if any(ranking.runs[index].status != "skipped" for ranking in loaded)
    ]
    max_runs = _MAX_WRAPPED_PANELS if len(rankings) == 1 else _MAX_GRID_COLUMNS
    if len(run_indices) > max_runs:
        captions.append(f"The best {max_runs} of {len(run_indices):,} runs.")

    if len(rankings) == 1:
        ranking = loaded[0]
        runs = [run for run in ranking.ordered_runs if run.status != "skipped"][:max_runs]
        subject = "Runs" if ranking.name == "data" else f"Runs on {ranking.name}"
        panel_row = _build_panel_row(ranking, runs, has_truth_column=False)
        return plot_wrapped_panels(panel_row, f"{subject}, best first by {measure}", captions)

    has_truth_column = any(ranking.dataset and ranking.dataset.truth is not None for ranking in loaded)
    panel_rows = [
        _build_panel_row(ranking, [ranking.runs[index] for index in run_indices[:max_runs]], has_truth_column)
        for ranking in loaded
    ]
    return plot_panel_grid(panel_rows, f"Runs by data set, best on average first by {measure}", captions)


def _build_panel_row(ranking: DatasetRanking, runs: list[Run], has_truth_column: bool) -> PanelRow:
    """All panels share the axes that best show the true classes, or else the best run's clusters."""
    dataset = ranking.dataset
    assert dataset is not None
    truth = None if dataset.truth is None else np.maximum(dataset.truth, -1)
    axis_labels = truth
    if axis_labels is None and ranking.ranked_runs:
        axis_labels = ranking.ranked_runs[0].labels
    if axis_labels is None:
        axis_labels = np.zeros(dataset.n_rows, dtype=np.int64)

    if (graph := dataset.prepared.dataset.graph) is not None:
        points = compute_graph_layout(graph.adjacency_matrix, axis_labels)[0]
    else:
        points = get_plot_coordinates(dataset.prepared).points
    point_indices = sample_plotted_rows(len(points))
    row_indices = np.flatnonzero(dataset.prepared.features.usable_mask)[point_indices]

    panels = []
    if truth is not None:
        panels.append(Panel(_TRUTH_TITLE, f"K={truth.max() + 1:,}", truth[row_indices]))
    elif has_truth_column:
        panels.append(Panel(_TRUTH_TITLE, "none", None))
    coordinates = project_to_unit_square(points[point_indices], axis_labels[row_indices])
    panels += [_build_run_panel(ranking, run, row_indices) for run in runs]
    return PanelRow(ranking.name, coordinates, panels)


def _build_run_panel(ranking: DatasetRanking, run: Run, row_indices: IntArray) -> Panel:
    if run.compact_labels is None:
        return Panel(run.name, run.status, None)
    score = format_two_decimals(ranking.get_ranking_score(run))
    caption = f"K={run.n_clusters:,}  {score}  {run.seconds:.2g} s"
    return Panel(run.name, caption, run.compact_labels[row_indices].astype(np.int64), ranking.is_best(run))
