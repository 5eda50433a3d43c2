"""Diagnostic plots of the density methods: k-distances, the decision graph and mean-shift trajectories."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from covey.plots.axis_selection import AxisSelection
from covey.plots.chart_renderer import draw_marks
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, DragHandle, Mark, ReferenceLine
from covey.plots.clusters import plot_axis_selection
from covey.plots.projection import compute_pca_axes
from covey.plots.scales import Axis
from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_NUMBERED_CENTERS = 25
_MAX_COLORED_CENTERS = 200


def build_k_distance_chart(
    quantiles: FloatArray, distances: FloatArray, eps: float, min_samples: float, unit: str
) -> ChartSpec:
    """`distances[i]` is the eps at which the fraction `quantiles[i]` of the rows are core points."""
    is_core = distances <= eps
    core_percent = 100 * quantiles[is_core].max(initial=0)
    return ChartSpec(
        title=f"k-distances, with eps = {eps:.4g}",
        caption=f"{core_percent:.1f}% of the rows are core; a good eps is at or just past the knee.",
        x_axis=ChartAxis("rows, densest first (%)", 0, 101),
        y_axis=ChartAxis(
            f"distance that holds {min_samples:g} rows{unit}",
            0,
            _compute_k_distance_limit(quantiles, distances, eps),
            short_label=f"{min_samples:g}-distance{unit}",
        ),
        marks=(
            Mark("line", 100 * quantiles, distances, ColorRole.INACTIVE, is_bold=True),
            Mark("line", 100 * quantiles[is_core], distances[is_core], ColorRole.DATA, is_bold=True),
        ),
        reference_lines=(ReferenceLine("y", eps),),
        short_title="k-distance",
        usage_hint="Drag to set eps.",
        handles=(DragHandle("y", "eps", eps),),
        aspect_ratio=0.6,
        has_grid=True,
    )


def _compute_k_distance_limit(quantiles: FloatArray, distances: FloatArray, eps: float) -> float:
    """An upper limit for the y axis that includes the knee and eps, but not extreme outliers."""
    return float(1.05 * max(eps, min(distances[-1], 3 * max(eps, np.interp(0.95, quantiles, distances)))))


def build_decision_graph_chart(
    density: FloatArray,
    delta: FloatArray,
    centers: IntArray,
    *,
    min_density: float | None,
    min_delta: float | None,
    title: str,
    unit: str,
    grid_size: int,
) -> ChartSpec:
    """`centers` has the row index of each cluster's center. Other rows are thinned to one per grid cell."""
    rows = _subsample_on_grid(density, delta, grid_size)
    marks = [Mark("dots", density[rows], delta[rows], ColorRole.SUPPORTING)]
    if len(uncolored := centers[_MAX_COLORED_CENTERS:]):
        marks.append(Mark("dots", density[uncolored], delta[uncolored], ColorRole.HIGHLIGHT))
    for cluster, row in enumerate(centers[:_MAX_COLORED_CENTERS]):
        annotation = str(cluster) if cluster < _MAX_NUMBERED_CENTERS else ""
        marks.append(Mark("dots", density[[row]], delta[[row]], cluster, is_bold=True, annotation=annotation))
    return ChartSpec(
        title=title,
        caption="Centers are high in both density and delta; outliers are high in delta alone.",
        x_axis=ChartAxis("density", 0, 1.04 * density[rows].max()),
        y_axis=ChartAxis(
            f"delta: distance to a denser row{unit}", 0, 1.08 * delta[rows].max(), short_label=f"delta{unit}"
        ),
        marks=tuple(marks),
        short_title="Decision graph",
        usage_hint="Click or drag to select the centers.",
        handles=(DragHandle("x", "min_density", min_density), DragHandle("y", "min_delta", min_delta)),
        aspect_ratio=0.7,
    )


def _subsample_on_grid(density: FloatArray, delta: FloatArray, grid_size: int) -> IntArray:
    """Return one row from each occupied cell of a grid with `grid_size` cells on each axis."""
    fitted_rows = np.flatnonzero(~np.isnan(density))
    x, y = (
        np.round(grid_size * values / (values.max() or 1))
        for values in (density[fitted_rows], delta[fitted_rows])
    )
    return fitted_rows[np.unique(x * (grid_size + 1) + y, return_index=True)[1]]


def plot_mean_shift_paths(
    points: FloatArray,
    labels: IntArray,
    paths: FloatArray,
    names: Sequence[str],
    title: str,
    colors: IntArray,
) -> Figure:
    """Plot the clusters and each seed's trajectory. `paths` is (n_steps, n_seeds, n_columns)."""
    if points.shape[1] > 2:
        sample = points[:: len(points) // 3000 + 1]
        directions = compute_pca_axes(sample)
        names = [direction.format_label(names, sample.std(axis=0)) for direction in directions]
        weights = np.column_stack([direction.weights for direction in directions])
        points, paths = points @ weights, paths @ weights
    selection = AxisSelection(
        [Axis(*axis) for axis in zip(names, points.T, strict=True)], has_equal_units=True
    )

    def draw_paths(axes: Axes) -> None:
        draw_marks(axes, build_path_marks(paths, 0.95 * axes.get_ylim()[1]))

    return plot_axis_selection(selection, labels, title, colors=colors, draw_overlay=draw_paths)


def build_path_marks(paths: FloatArray, max_height: float) -> tuple[Mark, ...]:
    """Each seed's trajectory, start and mode. With one column, y is the iteration, up to `max_height`."""
    x, y = paths[:, :, 0], paths[:, :, -1]
    if paths.shape[2] == 1:
        y = np.broadcast_to(np.linspace(0, max_height, len(paths))[:, None], x.shape)
    separators = np.full(x.shape[1], np.nan)  # NaN breaks the line between seeds
    line_x, line_y = (np.vstack([values, separators]).T.ravel() for values in (x, y))
    return (
        Mark("line", line_x, line_y, ColorRole.TRAJECTORY),
        Mark("dots", x[0], y[0], ColorRole.TRAJECTORY),
        Mark("dots", x[-1], y[-1], ColorRole.TRAJECTORY, is_bold=True),
    )
