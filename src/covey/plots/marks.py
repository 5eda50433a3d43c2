"""Draw rows as markers, as a density image, or as a histogram."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.plots.sampling import create_plot_rng
from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SCATTER_POINTS = 20_000
_MAX_OUTLINED_POINTS = 2000
_MAX_SMALL_CLUSTER_SIZE = 200  # smaller clusters get markers, because a density image would hide them


@dataclass(frozen=True)
class Marks:
    """The rows within the axis limits."""

    positions: FloatArray  # (n_axes, n_rows)
    labels: IntArray
    colors: IntArray  # palette indices
    limits: FloatArray  # (n_axes, 2)

    def compute_bin_indices(self, *counts: int) -> IntArray:
        """Each row's flat index in a grid with `counts` cells on each axis. The first axis varies fastest."""
        cells = np.zeros(len(self.labels), np.int64)
        for values, (low, high), count in list(zip(self.positions, self.limits, counts, strict=True))[::-1]:
            cells *= count
            cells += np.minimum(((values - low) * (count / (high - low))).astype(np.int64), count - 1)
        return cells


def draw_points(axes: Axes, marks: Marks, aspect_ratio: float) -> None:
    n_points = len(marks.labels)
    if n_points <= MAX_SCATTER_POINTS:
        area = float(np.clip(900 / np.sqrt(n_points + 1), 5, 50))
        draw_scatter(axes, marks, np.arange(n_points), area)
        return
    grid_width = int(np.clip(np.sqrt(n_points), 330, 660))
    image = _render_density_image(marks, grid_width, round(grid_width * aspect_ratio))
    left, right, bottom, top = marks.limits.ravel()
    extent = (left, right, bottom, top)
    axes.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none", zorder=1)
    small_cluster_rows = np.flatnonzero(
        (np.bincount(marks.labels + 1) <= _MAX_SMALL_CLUSTER_SIZE)[marks.labels + 1]
    )
    if len(small_cluster_rows) <= min(MAX_SCATTER_POINTS, n_points // 10):
        draw_scatter(axes, marks, small_cluster_rows, 10)
    cells = marks.compute_bin_indices(48, 36)
    isolated_rows = np.flatnonzero(np.bincount(cells)[cells] <= 3)  # invisible as single pixels
    draw_scatter(axes, marks, isolated_rows, 5)


def draw_clipped_points(axes: Axes, positions: FloatArray, colors: IntArray, limits: FloatArray) -> None:
    """Mark each point outside the limits with an arrowhead on the edge of the axes."""
    clipped = np.clip(positions, limits[:, :1], limits[:, 1:])
    x, y = clipped if len(clipped) == 2 else (clipped[0], np.zeros(len(colors)))
    is_pending = np.ones(len(colors), bool)
    area = 70 if len(colors) <= 20 else 20
    for values, (low, high), arrows in zip(positions, limits, ("<>", "v^"), strict=False):
        for is_outside, arrow in zip((values < low, values > high), arrows, strict=True):
            rows = np.flatnonzero(is_outside & is_pending)[:1000]
            is_pending &= ~is_outside
            if len(rows):
                color = PALETTE[colors[rows]]
                axes.scatter(x[rows], y[rows], area, color, marker=arrow, linewidths=0, clip_on=False)


def draw_histogram(axes: Axes, marks: Marks) -> FloatArray:
    """Draw stacked bars above a rug plot. Return the bars' centers and heights, as (2, n_bins)."""
    edges = _compute_bin_edges(marks)
    n_bins = len(edges) - 1
    cells = Marks(marks.positions, marks.labels, marks.colors, edges[None, [0, -1]]).compute_bin_indices(
        n_bins
    )
    counts = np.bincount(marks.colors * n_bins + cells, minlength=len(PALETTE) * n_bins).reshape(-1, n_bins)
    tops = counts.cumsum(axis=0)
    for color in np.flatnonzero(counts.any(axis=1)):
        baseline = tops[color] - counts[color]
        axes.stairs(tops[color], edges, baseline=baseline, fill=True, color=PALETTE[color], linewidth=0)
    max_count = tops.max()
    _, distinct = np.unique(marks.compute_bin_indices(1000) * len(PALETTE) + marks.colors, return_index=True)
    rug_rows = distinct[np.argsort(marks.colors[distinct] != NOISE_COLOR_INDEX, kind="stable")]
    axes.vlines(
        marks.positions[0, rug_rows], -0.045 * max_count, -0.015 * max_count, PALETTE[marks.colors[rug_rows]]
    )
    axes.set_ylim(-0.06 * max_count, 1.1 * max_count)
    axes.locator_params(axis="y", integer=True)
    heights: FloatArray = np.stack([(edges[1:] + edges[:-1]) / 2, tops[-1]])
    return heights


def _compute_bin_edges(marks: Marks) -> FloatArray:
    """Integer data gets an integer bin width, so that all bins cover equally many values."""
    values, (low, high) = marks.positions[0], marks.limits[0]
    n_bins = int(np.clip(2 * np.sqrt(len(values)), 12, 200))
    if high - low > 1e6 or np.any(values != np.round(values)):
        return np.linspace(low, high, n_bins + 1)
    width = np.ceil((high - low) / n_bins)
    return np.asarray(values.min() - 0.5 + width * np.arange(np.ptp(values) // width + 2))


def draw_scatter(axes: Axes, marks: Marks, rows: IntArray, area: float) -> None:
    """Draw `rows` in random order, so that no cluster hides another, with noise at the bottom."""
    from covey.plots.batched_scatter import BatchedScatter

    rows = create_plot_rng().permutation(rows)
    if len(rows) > _MAX_OUTLINED_POINTS:
        axes.add_artist(BatchedScatter(marks.positions[:, rows].T, marks.colors[rows], area, 0.85))
    elif len(rows):
        rows = rows[np.argsort(marks.labels[rows] >= 0, kind="stable")]
        x, y = marks.positions[:, rows]
        areas = np.where(marks.labels[rows] >= 0, area, 0.7 * area)
        colors = PALETTE[marks.colors[rows]]
        outline = 0.4 if area >= 20 else 0.0
        axes.scatter(x, y, areas, colors, alpha=0.85, linewidths=outline, edgecolors="white")


def _render_density_image(marks: Marks, grid_width: int, grid_height: int) -> FloatArray:
    """An RGBA image in which opacity, and then darkness, increases with a pixel's log count.

    A pixel has the color of one of its rows, at random: a mean of two colors would look like a third
    cluster.
    """
    cell_color_indices = marks.compute_bin_indices(grid_width, grid_height) * len(PALETTE) + marks.colors
    color_counts = np.bincount(cell_color_indices, minlength=grid_width * grid_height * len(PALETTE)).reshape(
        -1, len(PALETTE)
    )
    counts = color_counts.sum(axis=1)
    occupied_cells = np.flatnonzero(counts)
    density = np.log(counts[occupied_cells]) / np.log(max(np.quantile(counts[occupied_cells], 0.999), 4))
    image = np.zeros((grid_width * grid_height, 4))
    darkening = 1 - 0.6 * np.clip(density - 0.6, 0, 0.5)
    sampled_ranks = create_plot_rng().integers(counts[occupied_cells])
    colors = (color_counts[occupied_cells].cumsum(axis=1) > sampled_ranks[:, None]).argmax(axis=1)
    image[occupied_cells, :3] = PALETTE[colors] * darkening[:, None]
    image[occupied_cells, 3] = np.minimum(0.45 + 0.9 * density, 1)
    return image.reshape(grid_height, grid_width, 4)
