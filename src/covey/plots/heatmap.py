"""The heatmap of a profile: a column for each cluster, and a row for each feature."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covey.plots.colors import PALETTE
from covey.runtime import FloatArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_DEVIATION = 1.5  # at which the color saturates
_SCALE_COLORS = ("#5A9BD4", "#FFFFFF", "#EE8F4B")  # all light enough for dark text
_CELL_WIDTH_INCHES, _CELL_HEIGHT_INCHES = 1.05, 0.27
_HEADER_CHARACTERS_PER_INCH = 13.5
_MAX_HEADER_LINES = 5
_HEADER_LINE_POINTS = 10.5
_MAX_ROW_LABEL_LENGTH = 44


class HeatmapColumn(NamedTuple):
    name: str
    size_text: str
    color_index: int


def plot_heatmap(
    deviations: FloatArray,
    cell_texts: Sequence[Sequence[str]],
    row_labels: Sequence[str],
    columns: Sequence[HeatmapColumn],
    title: str,
    caption: str,
) -> Figure:
    """`deviations` and `cell_texts` have shape (n_rows, n_columns)."""
    from matplotlib.colors import LinearSegmentedColormap

    from covey.plots import canvas

    figure, axes = canvas.create_axes(title, "", "")
    row_count, column_count = deviations.shape
    if canvas.has_own_figure():
        figure.set_size_inches(column_count * _CELL_WIDTH_INCHES, row_count * _CELL_HEIGHT_INCHES)
    axes.pcolormesh(
        np.nan_to_num(deviations),
        cmap=LinearSegmentedColormap.from_list("deviation", _SCALE_COLORS),
        vmin=-_MAX_DEVIATION,
        vmax=_MAX_DEVIATION,
        edgecolors="white",
        linewidth=1.5,
    )
    style = canvas.get_plain_text_style()
    for row, texts in enumerate(cell_texts):
        for column, text in enumerate(texts):
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", size=9, **style)
    labels = [canvas.truncate_text(label, _MAX_ROW_LABEL_LENGTH) for label in row_labels]
    axes.set_yticks(np.arange(row_count) + 0.5, labels, size=9, **style)
    axes.set(xticks=[], ylim=(row_count, 0))
    axes.tick_params(length=0, labelcolor=canvas.TEXT_COLOR)
    axes.spines[:].set_visible(False)

    cell_inches = canvas.get_size_in_points(axes)[0] / 72 / column_count
    title_pad = _draw_headers(axes, columns, max(8, int(cell_inches * _HEADER_CHARACTERS_PER_INCH)))
    canvas.set_title(axes, title, title_pad)
    caption_width = max(50, int(16 * cell_inches * column_count))
    axes.set_xlabel(textwrap.fill(caption, caption_width), loc="left", labelpad=8, size=8.5, ma="left")
    axes.xaxis.label.set_color(canvas.MUTED_TEXT_COLOR)
    canvas.fit_figure_to_content(figure, axes)
    return figure


def _draw_headers(axes: Axes, columns: Sequence[HeatmapColumn], line_width: int) -> float:
    """Draw each column's name, size and color above it. Returns the height in points that they need."""
    from covey.plots import canvas

    line_count = 0
    for index, column in enumerate(columns):
        name = canvas.truncate_text(column.name, _MAX_HEADER_LINES * line_width)
        lines = textwrap.wrap(name, line_width, max_lines=_MAX_HEADER_LINES, placeholder="…")
        line_count = max(line_count, len(lines) + 1)
        axes.annotate(
            "\n".join([*lines, column.size_text]),
            (index + 0.5, 0),
            (0, 6),
            textcoords="offset points",
            ha="center",
            va="bottom",
            size=8.5,
            annotation_clip=False,
            **canvas.get_plain_text_style(),
        )
        color = PALETTE[column.color_index]
        axes.hlines(0, index + 0.02, index + 0.98, color=color, linewidth=4, clip_on=False)
    axes.set_xlim(0, len(columns))
    return (line_count + 2) * _HEADER_LINE_POINTS
