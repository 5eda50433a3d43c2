"""Grids of small scatter plots. All panels share one Axes, because hundreds of Axes take seconds to draw."""

import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from covey.plots.axis_selection import select_default_axes
from covey.plots.batched_scatter import BatchedScatter
from covey.plots.canvas import (
    MUTED_TEXT_COLOR,
    TEXT_COLOR,
    create_figure,
    get_plain_text_style,
    truncate_text,
)
from covey.plots.colors import choose_colors, drop_duplicate_colors, match_previous_colors
from covey.plots.sampling import compute_cluster_means, create_plot_rng
from covey.plots.viewport import Viewport, ensure_two_axes
from covey.runtime import FloatArray, IntArray

_MAX_POINTS, _MAX_PANEL_ROWS = 2000, 50
_HEADER_HEIGHT, _FOOTER_HEIGHT, _MARGIN = 0.6, 0.4, 0.2  # inches
_LEGEND_TEXT = "K clusters, the measure ranked by, and the time. Grey is noise."
_ERROR_COLOR = "#B00020"


class Panel(NamedTuple):
    title: str
    note: str
    labels: IntArray | None  # None for an empty cell, which shows only its note
    is_best: bool = False


class PanelRow(NamedTuple):
    """The panels of one dataset."""

    name: str
    coordinates: FloatArray  # (n_rows, 2), in [0, 1]
    panels: list[Panel]


def sample_plotted_rows(n_rows: int) -> IntArray:
    """Sample rows in random order, so that no cluster hides another."""
    return create_plot_rng().permutation(n_rows)[:_MAX_POINTS]


def project_to_unit_square(points: FloatArray, labels: IntArray) -> FloatArray:
    """Project `points` onto the axes that best separate `labels`, scaled to the unit square."""
    viewport = Viewport.from_axes(ensure_two_axes(select_default_axes(points, labels)), labels)
    sides = np.array([1, viewport.aspect_ratio or 1])
    return np.asarray(
        ((viewport.to_axes_fractions(viewport.positions).T - 0.5) * sides / sides.max() + 0.5).clip(0, 1)
    )


def plot_wrapped_panels(panel_row: PanelRow, title: str, captions: Sequence[str]) -> Figure:
    """Plot one dataset's panels in row-major order."""
    n_columns = max(4, math.ceil(math.sqrt(1.2 * len(panel_row.panels))))
    n_rows = math.ceil(len(panel_row.panels) / n_columns)
    grid = _PanelGrid(n_columns, n_rows, 1.9, 0.0, 0.4, title, captions)
    for index, (panel, colors) in enumerate(_iter_colored_panels(panel_row)):
        grid.draw_panel(*divmod(index, n_columns), panel_row.coordinates, panel, colors, True)
    return grid.figure


def plot_panel_grid(panel_rows: Sequence[PanelRow], title: str, captions: Sequence[str]) -> Figure:
    """Plot one row of panels per dataset. Every panel has a title, because the figure can be tall."""
    if len(panel_rows) > _MAX_PANEL_ROWS:
        captions = [*captions, f"The first {_MAX_PANEL_ROWS} of {len(panel_rows):,} sets."]
        panel_rows = panel_rows[:_MAX_PANEL_ROWS]
    grid = _PanelGrid(max(4, len(panel_rows[0].panels)), len(panel_rows), 1.35, 0.3, 0.3, title, captions)
    for row, panel_row in enumerate(panel_rows):
        grid.draw_row_label(row, panel_row.name)
        for column, (panel, colors) in enumerate(_iter_colored_panels(panel_row)):
            grid.draw_panel(row, column, panel_row.coordinates, panel, colors, False)
    return grid.figure


def _iter_colored_panels(panel_row: PanelRow) -> Iterator[tuple[Panel, IntArray | None]]:
    """Yield each panel with its rows' colors. Clusters that match the first panel's reuse its colors."""
    reference = None
    for panel in panel_row.panels:
        if (labels := panel.labels) is None:
            yield panel, None
            continue
        n_clusters = int(labels.max()) + 1
        fixed_colors = None
        if reference is not None:
            fixed_colors = drop_duplicate_colors(match_previous_colors(labels, n_clusters, *reference))
        colors = choose_colors(
            np.nan_to_num(compute_cluster_means(panel_row.coordinates.T, labels, n_clusters)), fixed_colors
        )
        if reference is None:
            reference = (labels, colors)
        yield panel, colors[labels]


class _PanelGrid:
    """Positions are in inches from the top left corner."""

    def __init__(
        self,
        n_columns: int,
        n_rows: int,
        panel_size: float,
        left: float,
        title_height: float,
        title: str,
        captions: Sequence[str],
    ) -> None:
        self._panel_size, self._left, self._title_height = panel_size, left + _MARGIN, title_height
        width, height = (
            self._left + n_columns * panel_size + _MARGIN,
            _HEADER_HEIGHT + n_rows * (panel_size + title_height) + _FOOTER_HEIGHT,
        )
        self.figure = create_figure(width, height)
        self._axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self._axes.set_axis_off()
        self._draw_text(_MARGIN, 0.25, truncate_text(title, int(width * 9.5)), size=12, weight="bold")
        self._draw_text(_MARGIN, height - 0.2, " ".join(captions), size=9, color=MUTED_TEXT_COLOR)
        self._draw_text(_MARGIN, 0.47, _LEGEND_TEXT, size=9, color=MUTED_TEXT_COLOR)

    def draw_row_label(self, row: int, text: str) -> None:
        y = self._get_panel_origin(row, 0)[1] + self._panel_size / 2
        self._draw_text(
            self._left - 0.15, y, truncate_text(text, 22), size=8, rotation=90, ha="center", weight="bold"
        )

    def draw_panel(
        self,
        row: int,
        column: int,
        coordinates: FloatArray,
        panel: Panel,
        colors: IntArray | None,
        is_large: bool,
    ) -> None:
        x, y = self._get_panel_origin(row, column)
        panel_size = self._panel_size - 0.1
        font_size = 8 if is_large else 6
        edge = {"edgecolor": TEXT_COLOR, "linewidth": 1.5} if panel.is_best else {"edgecolor": "#DDDDDD"}
        self._axes.add_artist(Rectangle((x, y), panel_size, panel_size, fill=False, **edge))
        max_line_length = int(panel_size * 112 / font_size)
        title = "\n".join(
            textwrap.wrap(panel.title, max_line_length, max_lines=2, placeholder="…", break_on_hyphens=False)
        )
        self._draw_text(
            x, y - font_size / 60, title, size=font_size, va="bottom", weight="bold", linespacing=0.9
        )
        if colors is None:
            self._draw_text(
                x + panel_size / 2,
                y + panel_size / 2,
                panel.note,
                size=font_size + 2,
                ha="center",
                color=_ERROR_COLOR,
            )
            return
        self._draw_text(x, y - 0.015, panel.note, size=font_size - 0.5, va="bottom", color=MUTED_TEXT_COLOR)
        positions = (x, y + panel_size) + (0.03 + 0.94 * coordinates) * (panel_size, -panel_size)
        area = panel_size**2 * np.clip(45 / np.sqrt(len(positions)), 0.8, 7)
        self._axes.add_artist(BatchedScatter(positions, colors, area))

    def _get_panel_origin(self, row: int, column: int) -> tuple[float, float]:
        return self._left + column * self._panel_size, _HEADER_HEIGHT + self._title_height + row * (
            self._panel_size + self._title_height
        )

    def _draw_text(self, x: float, y: float, text: str, **style: Any) -> None:
        self._axes.text(x, y, text, **{**get_plain_text_style(), "va": "center", **style})
