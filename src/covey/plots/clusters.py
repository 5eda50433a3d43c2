"""The scatter plot of a clustering."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from covey.exceptions import InputError
from covey.formatting import format_count
from covey.plots.annotations import draw_cluster_numbers
from covey.plots.axis_selection import AxisSelection, select_default_axes
from covey.plots.colors import PALETTE
from covey.plots.marks import MAX_SCATTER_POINTS, Marks, draw_clipped_points, draw_histogram, draw_points
from covey.plots.scales import Axis
from covey.plots.viewport import Viewport
from covey.runtime import FloatArray, IntArray
from covey.stats.index_alignment import align_arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_LEGEND_ENTRIES = 20


def plot_clusters(
    points: ArrayLike,
    labels: ArrayLike,
    *,
    axis_names: Sequence[str] | None = None,
    title: str | None = None,
    cluster_names: Sequence[str] | None = None,
    colors: IntArray | None = None,
) -> Figure:
    """Plot rows in their clusters' colors, with noise in gray.

    Parameters
    ----------
    points : array-like of shape (n_rows, n_columns)
        Finite values. One column gives a histogram; of more than two, a 2D view is selected.
    labels : array-like of shape (n_rows,)
        The cluster of each row, from 0, or -1 for noise.
    axis_names : sequence of str, optional
        The name of each column.
    title : str, optional
        By default, the number of clusters.
    cluster_names : sequence of str, optional
        The name of each cluster in the legend.
    colors : array of shape (n_clusters + 1,), optional
        The palette index of each cluster, followed by that of noise.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> figure = plot_clusters([[0, 0], [1, 1]], [0, 1], axis_names=["x", "y"])
    """
    points, labels = align_arguments(points=points, labels=labels)
    clusters = _validate_labels(labels)
    selection = select_default_axes(_validate_points(points, axis_names, len(clusters)), clusters, axis_names)
    return plot_axis_selection(selection, clusters, title, cluster_names, colors)


def plot_axis_selection(
    selection: AxisSelection,
    labels: IntArray,
    title: str | None = None,
    cluster_names: Sequence[str] | None = None,
    colors: IntArray | None = None,
    draw_overlay: Callable[[Axes], None] | None = None,
) -> Figure:
    from covey.plots import canvas

    viewport = Viewport.from_axes(selection, labels).clamp_aspect_ratio()
    sizes = np.bincount(labels + 1)
    colors = viewport.colors if colors is None else colors
    heading = format_count(int(np.count_nonzero(sizes[1:])), "cluster") if title is None else title
    figure, axes, bars = _plot_rows(selection, viewport, colors, heading)
    anchors = viewport.anchors
    if bars is not None:
        anchors = anchors.move_above_bars(bars, viewport.limits[0], axes.get_ylim())
    draw_cluster_numbers(axes, anchors, colors)
    if draw_overlay is not None:
        axes.set_autoscale_on(False)
        draw_overlay(axes)
    canvas.add_legend(axes, "cluster (rows)", build_legend_entries(sizes, colors, cluster_names))
    canvas.fit_figure_to_content(figure, axes)
    return figure


def plot_unlabeled(coordinates: FloatArray, names: Sequence[str], title: str) -> Figure:
    """Plot one or two finite columns in a single color."""
    from covey.plots import canvas

    selection = AxisSelection(
        [Axis(*axis) for axis in zip(names, coordinates.T, strict=True)], has_equal_units=True
    )
    viewport = Viewport.from_axes(selection, np.zeros(len(coordinates), dtype=np.int64)).clamp_aspect_ratio()
    figure, axes, _ = _plot_rows(selection, viewport, np.zeros(1, dtype=np.int64), title)
    canvas.fit_figure_to_content(figure, axes)
    return figure


def _plot_rows(
    selection: AxisSelection, viewport: Viewport, colors: IntArray, title: str
) -> tuple[Figure, Axes, FloatArray | None]:
    """Return the figure, its axes and, for a histogram, the bars' centers and heights."""
    from covey.plots import canvas

    y_label = selection.axes[1].name if len(selection.axes) == 2 else "rows"
    figure, axes = canvas.create_axes(title, selection.axes[0].name, y_label)
    positions, labels, limits = viewport.positions, viewport.labels, viewport.limits
    aspect_ratio = viewport.aspect_ratio or 0.75
    if viewport.aspect_ratio or canvas.has_own_figure():
        axes.set_box_aspect(aspect_ratio)
    _configure_axes(axes, selection, limits)
    is_inside = ((positions >= limits[:, :1]) & (positions <= limits[:, 1:])).all(axis=0)
    marks = Marks(
        positions.compress(is_inside, axis=1), labels[is_inside], colors.take(labels[is_inside]), limits
    )
    bars = None
    if len(positions) == 1:
        bars = draw_histogram(axes, marks)
    else:
        draw_points(axes, marks, aspect_ratio)
    draw_clipped_points(axes, positions.compress(~is_inside, axis=1), colors[labels[~is_inside]], limits)
    canvas.add_subtitle(axes, _format_subtitle(selection, viewport, len(marks.labels)))
    return figure, axes, bars


def _format_subtitle(selection: AxisSelection, viewport: Viewport, n_visible: int) -> str:
    n_rows, n_finite = len(viewport.is_finite), len(viewport.labels)
    notes = [format_count(n_rows, "row")]
    if selection.note:
        notes.append(selection.note)
    if len(selection.axes) == 2 and n_visible > MAX_SCATTER_POINTS:
        notes.append("shaded by density")
    if viewport.is_jittered:
        notes.append("equal values jittered")
    if n_visible < n_finite:
        notes.append(f"{n_finite - n_visible:,} outside the axes")
    if n_finite < n_rows:
        notes.append(f"{n_rows - n_finite:,} with missing values not drawn")
    return "; ".join(notes)


def _configure_axes(axes: Axes, selection: AxisSelection, limits: FloatArray) -> None:
    if selection.axes[-1].kind == "latitude":
        axes.grid(color="#E8E8E8", linewidth=0.6)
        axes.set_axisbelow(True)
    for axis, (low, high), figure_axis in zip(selection.axes, limits, (axes.xaxis, axes.yaxis), strict=False):
        if ticks := axis.compute_ticks(low, high):
            figure_axis.set_ticks(*ticks)
    axes.set(**dict(zip(("xlim", "ylim"), limits, strict=False)))


def build_legend_entries(
    sizes: IntArray, colors: IntArray, names: Sequence[str] | None = None
) -> list[tuple[str, Any]]:
    """Return (text, color) pairs. `sizes[0]` is the number of noise rows."""
    from covey.plots.canvas import truncate_text

    nonempty = np.flatnonzero(sizes[1:])
    if names is not None and len(names) < len(sizes) - 1:
        raise InputError(f"Expected a name for each of the {len(sizes) - 1} clusters; got {len(names)}.")
    listed = nonempty if len(nonempty) <= _MAX_LEGEND_ENTRIES else nonempty[: _MAX_LEGEND_ENTRIES // 2]
    entries: list[tuple[str, Any]] = []
    for cluster in listed:
        name = "" if names is None else f": {truncate_text(names[cluster], 44)}"
        entries.append((f"{cluster}{name} ({sizes[cluster + 1]:,})", PALETTE[colors[cluster]]))
    if len(unlisted := nonempty[len(listed) :]):
        entries.append((f"{len(unlisted):,} more ({sizes[unlisted + 1].sum():,})", "none"))
    if sizes[0]:
        entries.append((f"in no cluster ({sizes[0]:,})", PALETTE[colors[-1]]))
    return entries


def _validate_labels(labels: ArrayLike) -> IntArray:
    values = np.asarray(labels)
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iu" or values.min() < -1:
        raise InputError("labels must have one integer for each row: a cluster from 0, or -1 for noise.")
    return values.astype(np.int64, copy=False)


def _validate_points(data: ArrayLike, names: Sequence[str] | None, n_rows: int) -> FloatArray:
    values = np.asarray(data, dtype=np.float64)
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != n_rows or not values.size:
        raise InputError(f"Expected a row for each of the {n_rows:,} labels; got the shape {values.shape}.")
    if names is not None and len(names) != values.shape[1]:
        raise InputError(f"Expected a name for each of the {values.shape[1]} columns; got {len(names)}.")
    if not np.isfinite(values).all():
        raise InputError("points must be finite. Remove the rows with missing or infinite values.")
    return values
