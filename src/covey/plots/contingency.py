"""Heatmaps that compare clusterings: a contingency table and an agreement matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covey.comparison.matching import ClusterMatching
from covey.plots import canvas
from covey.plots.colors import PALETTE
from covey.runtime import FloatArray, IntArray

_MATCHED_COLOR, _MOVED_COLOR = PALETTE[0], PALETTE[3]
_MAX_CLUSTERS, _MAX_TICK_LABELS, _MAX_ANNOTATED = 40, 45, 20  # on each axis


def plot_contingency(
    matching: ClusterMatching, names: Sequence[str], first_names: Sequence[str], second_names: Sequence[str]
) -> Figure:
    """`first_names` and `second_names` name each clustering's clusters, starting with noise."""
    table, is_paired, moved = matching
    pairs = np.flatnonzero(is_paired & (table.first_codes > 0))
    pairs = pairs[np.argsort(-table.counts[pairs], kind="stable")]
    rows, row_names = _order_clusters(table.first_codes[pairs], table.first_sizes, first_names)
    columns, column_names = _order_clusters(table.second_codes[pairs], table.second_sizes, second_names)
    matched_counts, moved_counts = np.zeros((2, len(row_names), len(column_names)))
    for grid, cells in ((matched_counts, is_paired), (moved_counts, ~is_paired)):
        np.add.at(
            grid, (rows[table.first_codes[cells]], columns[table.second_codes[cells]]), table.counts[cells]
        )
    counts = matched_counts + moved_counts
    min_sizes = np.minimum.outer(counts.sum(axis=1), counts.sum(axis=0))
    intensities = np.where(counts > 0, 0.12 + 0.88 * counts / min_sizes, 0)
    figure, axes = canvas.create_axes(
        f"{len(moved):,} of {table.total_count:,} rows moved", names[1], names[0]
    )
    canvas.add_subtitle(axes, "Rows in common, shaded by their share of the smaller cluster")
    texts = [[f"{count:,.0f}" if count else "" for count in row_values] for row_values in counts]
    _draw_grid(axes, intensities, matched_counts > moved_counts, texts, row_names, column_names)
    canvas.add_legend(axes, "", [("matched", _MATCHED_COLOR), ("moved", _MOVED_COLOR)])
    canvas.fit_figure_to_content(figure, axes)
    return figure


def plot_agreement(agreement: FloatArray, with_consensus: FloatArray, names: Sequence[str]) -> Figure:
    """Plot pairwise agreement, ordered by average linkage, with the consensus in the last column."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    order = leaves_list(linkage(1 - agreement[np.triu_indices(len(names), 1)], "average"))
    grid = np.column_stack([agreement[np.ix_(order, order)], with_consensus[order]])
    row_names = [names[index] for index in order]
    figure, axes = canvas.create_axes(f"Agreement among {len(names):,} clusterings", "", "")
    canvas.add_subtitle(axes, "Adjusted Rand index: 1 is the same groups, 0 is chance")
    texts = [[f"{value:z.2f}" for value in row_values] for row_values in grid]
    _draw_grid(axes, np.minimum(np.abs(grid), 1), grid >= 0, texts, row_names, [*row_names, "consensus"])
    axes.axvline(len(names) - 0.5, color="white", linewidth=7)
    if max(grid.shape) > _MAX_ANNOTATED:
        canvas.add_legend(
            axes, "", [(f"{level:g}", 1 - level * (1 - _MATCHED_COLOR)) for level in (1, 0.5, 0.1)]
        )
    canvas.fit_figure_to_content(figure, axes)
    return figure


def _order_clusters(
    paired: IntArray, sizes: IntArray, cluster_names: Sequence[str]
) -> tuple[IntArray, list[str]]:
    """Return each cluster's grid index, and the tick labels: paired clusters, unpaired ones, then noise."""
    unpaired = np.setdiff1d(np.arange(1, len(sizes)), paired)
    order = np.append(paired, unpaired[np.argsort(-sizes[unpaired], kind="stable")])
    grid_indices = np.zeros(len(sizes), dtype=np.int64)
    grid_indices[order] = np.minimum(np.arange(len(order)), _MAX_CLUSTERS - 1)
    names = [cluster_names[group] for group in order[:_MAX_CLUSTERS]]
    if len(order) > _MAX_CLUSTERS:
        names[-1] = f"{len(order) - _MAX_CLUSTERS + 1:,} more"
    grid_indices[0] = len(names)
    return grid_indices, [*names, cluster_names[0]] if sizes[0] else names


def _draw_grid(
    axes: Axes,
    intensities: FloatArray,
    is_matched: np.ndarray,
    texts: Sequence[Sequence[str]],
    row_names: Sequence[str],
    column_names: Sequence[str],
) -> None:
    colors = 1 - intensities[..., None] * (1 - np.where(is_matched[..., None], _MATCHED_COLOR, _MOVED_COLOR))
    axes.imshow(colors, interpolation="nearest", aspect="auto")
    width, height = (float(np.clip(0.1 * len(side), 0.5, 1)) for side in (column_names, row_names))
    if canvas.has_own_figure():
        axes.set_position((0, 0, width, height))
    style = {**canvas.get_plain_text_style(), "size": 9 if max(intensities.shape) <= _MAX_ANNOTATED else 7}
    rotated_style: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    x_tick_style = rotated_style if max(map(len, column_names)) * len(column_names) > 70 * width else {}
    for axis, names, tick_style in ((axes.xaxis, column_names, x_tick_style), (axes.yaxis, row_names, {})):
        ticks = range(len(names) - 1, -1, -(len(names) // _MAX_TICK_LABELS + 1))
        axis.set_ticks(
            ticks, [canvas.truncate_text(names[index], 28) for index in ticks], **style, **tick_style
        )
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if max(intensities.shape) <= _MAX_ANNOTATED:
        max_text_length = max(len(text) for row_values in texts for text in row_values)
        size = min(10, 640 * width / len(column_names) / (max_text_length + 0.5))
        for (row, column), intensity in np.ndenumerate(intensities):
            text_color = "white" if intensity > 0.6 else canvas.TEXT_COLOR
            axes.text(column, row, texts[row][column], ha="center", va="center", size=size, color=text_color)
