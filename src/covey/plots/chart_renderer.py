"""Draw a `ChartSpec` with Matplotlib."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, Legend, Mark, MarkColor
from covey.plots.clusters import build_legend_entries
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.runtime import IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

type _Color = tuple[float, ...]  # RGB or RGBA

_ROLE_COLORS: dict[ColorRole, _Color] = {
    ColorRole.DATA: tuple(PALETTE[0]),
    ColorRole.HISTOGRAM: (*PALETTE[0], 0.55),
    ColorRole.FITTED: tuple(PALETTE[1]),
    ColorRole.UNCERTAINTY: (*PALETTE[0], 0.15),
    ColorRole.TRAJECTORY: (0.13, 0.13, 0.13, 0.7),
    ColorRole.HIGHLIGHT: tuple(PALETTE[3]),
    ColorRole.NEUTRAL: (0.3, 0.3, 0.3),
    ColorRole.SUPPORTING: (0.4, 0.4, 0.4, 0.5),
    ColorRole.INACTIVE: tuple(PALETTE[NOISE_COLOR_INDEX]),
}
_LOWER_PANEL_BOUNDS = (0, -0.85, 1, 0.72)  # in fractions of the main axes
_GRID_COLUMN_COUNT = 3
_GRID_PANEL_WIDTH, _GRID_PANEL_HEIGHT = 4, 3.5  # inches
_MAX_VECTOR_DOTS = 500  # more are rasterized, to keep SVG and PDF files small


def render_chart(spec: ChartSpec, cluster_colors: IntArray | None = None) -> Figure:
    """`cluster_colors` has the palette index of each cluster and then of noise, if `spec` has clusters."""
    from covey.plots import canvas

    figure, axes = canvas.create_axes(spec.title, spec.x_axis.label, spec.y_axis.label)
    canvas.add_subtitle(axes, spec.caption)
    if canvas.has_own_figure():
        axes.set_box_aspect(spec.aspect_ratio)
    _draw_panel(axes, spec, cluster_colors)
    panels = [spec]
    if spec.lower_panel is not None and canvas.has_own_figure():
        panels.append(spec.lower_panel)
        axes.set_xlabel("")
        lower_axes = axes.inset_axes(_LOWER_PANEL_BOUNDS, sharex=axes)
        canvas.style_axes(lower_axes, spec.lower_panel.x_axis.label, spec.lower_panel.y_axis.label)
        _draw_panel(lower_axes, spec.lower_panel, cluster_colors)
    if spec.cluster_sizes is not None:
        assert cluster_colors is not None
        canvas.add_legend(axes, "cluster (rows)", build_legend_entries(spec.cluster_sizes, cluster_colors))
    elif spec.legend is not None:
        entries = [
            (text, _resolve_color(color, cluster_colors))
            for panel in panels
            if panel.legend is not None
            for text, color in panel.legend.entries
        ]
        canvas.add_legend(axes, spec.legend.title, entries)
    canvas.fit_figure_to_content(figure, axes)
    return figure


def render_chart_grid(specs: Sequence[ChartSpec], title: str, legend: Legend) -> Figure:
    """A panel for each of `specs`, which have no clusters, under one title and legend."""
    from matplotlib.lines import Line2D

    from covey.plots import canvas

    row_count = math.ceil(len(specs) / _GRID_COLUMN_COUNT)
    figure = canvas.create_figure(
        _GRID_COLUMN_COUNT * _GRID_PANEL_WIDTH, row_count * _GRID_PANEL_HEIGHT, layout="constrained"
    )
    figure.suptitle(title, x=0.01, ha="left", size=13, weight="bold", color=canvas.TEXT_COLOR)
    for number, spec in enumerate(specs, start=1):
        axes = figure.add_subplot(row_count, _GRID_COLUMN_COUNT, number)
        canvas.style_axes(axes, spec.x_axis.label, spec.y_axis.label)
        axes.set_title(spec.title, loc="left", size=11, color=canvas.TEXT_COLOR)
        _draw_panel(axes, spec, None)
    entries: list[tuple[str, Any]] = [(text, _resolve_color(color, None)) for text, color in legend.entries]
    handles = [Line2D([], [], color=color, label=text) for text, color in entries]
    figure.legend(handles=handles, loc="outside upper right", ncols=len(handles), frameon=False)
    return figure


def draw_marks(axes: Axes, marks: Iterable[Mark], cluster_colors: IntArray | None = None) -> None:
    for mark in marks:
        _draw_mark(axes, mark, _resolve_color(mark.color, cluster_colors))


def _draw_panel(axes: Axes, spec: ChartSpec, cluster_colors: IntArray | None) -> None:
    draw_marks(axes, spec.marks, cluster_colors)
    for line in spec.reference_lines:
        draw_line = axes.axvline if line.axis == "x" else axes.axhline
        draw_line(line.value, color=_ROLE_COLORS[line.color], linewidth=1, linestyle="--")
    _configure_x_axis(axes, spec.x_axis)
    _configure_y_axis(axes, spec.y_axis)
    if spec.has_grid:
        axes.set_axisbelow(True)
        axes.grid(axis="y", color="#EEEEEE")


def _resolve_color(color: MarkColor, cluster_colors: IntArray | None) -> _Color:
    if isinstance(color, ColorRole):
        return _ROLE_COLORS[color]
    assert cluster_colors is not None
    return tuple(PALETTE[cluster_colors[color]])


def _draw_mark(axes: Axes, mark: Mark, color: _Color) -> None:
    from matplotlib.collections import PolyCollection

    from covey.plots import canvas

    scale = 0.4 if mark.color is ColorRole.TRAJECTORY else 1  # so that the rows below stay visible
    if mark.kind == "line":
        axes.plot(mark.x, mark.y, color=color, linewidth=scale * (2 if mark.is_bold else 1.3))
    elif mark.kind == "area":
        vertices = np.column_stack([mark.x, mark.y])
        axes.add_collection(PolyCollection([vertices], color=color, linewidth=0.6 if mark.is_bold else 0))
    else:
        axes.scatter(
            mark.x,
            mark.y,
            scale * (80 if mark.is_bold else 18),
            color=color,
            edgecolors="white",
            linewidths=0.6 if mark.is_bold else 0,
            rasterized=len(mark.x) > _MAX_VECTOR_DOTS,
            clip_on=False,
            zorder=3,
        )
    if mark.annotation:
        position = mark.x[0], mark.y[0]
        axes.annotate(
            mark.annotation, position, (6, 3), textcoords="offset points", size=9, color=canvas.TEXT_COLOR
        )


def _configure_x_axis(axes: Axes, axis: ChartAxis) -> None:
    if axis.tick_labels is not None:
        n_ticks = len(axis.tick_labels)
        axes.set_xticks(
            axis.tick_positions or range(n_ticks),
            axis.tick_labels,
            rotation=90 if n_ticks > 12 else 0,
            size=7 if n_ticks > 25 else 9,
        )
        axes.tick_params(axis="x", length=0)
    elif axis.is_integer:
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=15)
    axes.set_xlim(axis.limits)


def _configure_y_axis(axes: Axes, axis: ChartAxis) -> None:
    from covey.plots import canvas

    if axis.tick_labels is not None:
        positions = axis.tick_positions or range(len(axis.tick_labels))
        axes.set_yticks(positions, axis.tick_labels, size=9, **canvas.get_plain_text_style())
    axes.set_ylim(axis.limits)
    if axis.is_log:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:g}")
        labeled_digits = _select_minor_tick_digits(*axis.limits)
        axes.yaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:.0e}"[0] in labeled_digits else "")
        axes.tick_params(which="minor", color="#BBBBBB", labelcolor=canvas.MUTED_TEXT_COLOR, labelsize=9)


def _select_minor_tick_digits(low: float, high: float) -> str:
    """The leading digits of the minor ticks that get a label."""
    if high < 5 * low:
        return "23456789"
    return "25" if high < 1000 * low else ""
