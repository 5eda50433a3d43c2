"""Plot a validation result: the rows, each cluster's separation, and histograms at the weakest boundaries."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from covey.embeddings.pca import fit_pca
from covey.plots import canvas
from covey.plots.axis_selection import select_default_axes
from covey.plots.colors import NOISE_COLOR_INDEX, PALETTE
from covey.plots.marks import Marks, draw_scatter
from covey.plots.viewport import Viewport, ensure_two_axes
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.sparse import is_sparse
from covey.validation import ClusteredPoints, ValidationResult
from covey.validation.boundaries import BoundaryDip
from covey.validation.grading import SEPARATION_THRESHOLDS, VERDICTS

_MAX_BARS, _MAX_BOUNDARIES, _MAX_COMPONENTS = 20, 3, 50
_WIDTH, _UPPER_HEIGHT, _LOWER_HEIGHT = 12, 5.75, 2.35  # inches


def plot_trust(
    validation: ValidationResult,
    names: Sequence[str],
    sample: ClusteredPoints,
    is_doubtful: BoolArray,
    axis_names: Sequence[str],
    edges: IntArray | None = None,
    *,
    colors: IntArray,
) -> Figure:
    """`sample` has the rows to draw, and `edges` the edges of a graph.

    The rows are projected by PCA if they are sparse or if `axis_names` does not name their columns.
    """
    pairs = _find_weakest_boundaries(validation)
    height = _UPPER_HEIGHT + _LOWER_HEIGHT if pairs else _UPPER_HEIGHT
    figure = canvas.create_figure(_WIDTH, height)
    style = {**canvas.get_plain_text_style(), "size": 15, "weight": "bold", "va": "top"}
    figure.text(0.01, 1 - 0.15 / height, f"Trust: {validation.verdict}", **style)
    scatter_axes = canvas.add_panel(figure, 0.4, 0.75, 5.2, 4.15)
    if edges is not None:
        segments = np.pad(sample.points[edges], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        scatter_axes.plot(
            *segments.reshape(-1, 2).T, color=PALETTE[NOISE_COLOR_INDEX], linewidth=0.4, alpha=0.6, zorder=0
        )
    _draw_rows(scatter_axes, sample, is_doubtful, names, axis_names, colors)
    _draw_bars(canvas.add_panel(figure, 6.2, 0.75, 5.6, 4.15), validation, names, PALETTE[colors])
    for index, (cluster, neighbor) in enumerate(pairs):
        title = f"{canvas.truncate_text(names[cluster], 14)} and {canvas.truncate_text(names[neighbor], 14)}"
        panel = canvas.add_panel(figure, 0.7 + 3.95 * index, _UPPER_HEIGHT + 0.3, 3.2, _LOWER_HEIGHT - 0.9)
        _draw_boundary(panel, validation.boundaries[cluster], title, PALETTE[colors])
    return figure


def _set_axes_text(axes: Axes, title: str, x_label: str, y_label: str = "") -> None:
    axes.set_title(title, loc="left", y=1, size=10, **canvas.get_plain_text_style())
    canvas.style_axes(axes, x_label, y_label)


def _draw_rows(
    axes: Axes,
    sample: ClusteredPoints,
    is_doubtful: BoolArray,
    names: Sequence[str],
    axis_names: Sequence[str],
    colors: IntArray,
) -> None:
    points, labels = sample.points, sample.labels
    if is_sparse(points) or points.shape[1] != len(axis_names):
        points = fit_pca(points, min(_MAX_COMPONENTS, len(labels))).project_points(points)
        axis_names = [f"component {index + 1}" for index in range(points.shape[1])]
    selection = ensure_two_axes(select_default_axes(points, labels, axis_names))
    viewport = Viewport.from_axes(selection, labels)
    marker_area = float(np.clip(12_000 / len(labels), 3, 22))
    draw_scatter(
        axes,
        Marks(viewport.positions, labels, colors[labels], viewport.limits),
        np.arange(len(labels)),
        marker_area,
    )
    ring_style = {"markersize": np.sqrt(2.5 * marker_area), "fillstyle": "none", "markeredgewidth": 0.6}
    axes.plot(*viewport.positions[:, is_doubtful], "o", color=canvas.TEXT_COLOR, **ring_style)
    style = {
        **canvas.get_plain_text_style(),
        "ha": "center",
        "va": "center",
        "weight": "bold",
        "transform": axes.transAxes,
    }
    for name, (x, y) in zip(names, viewport.anchors.positions, strict=False):
        if x >= 0 and len(names) <= _MAX_BARS:
            axes.text(x, y, canvas.truncate_text(name, 14), path_effects=canvas.TEXT_OUTLINE, **style)
    axes.set(xlim=viewport.limits[0], ylim=viewport.limits[1], xticks=[], yticks=[])
    _set_axes_text(axes, "The rows, with the doubtful ones circled", *(axis.name for axis in selection.axes))


def _draw_bars(axes: Axes, validation: ValidationResult, names: Sequence[str], colors: FloatArray) -> None:
    tested = np.flatnonzero(validation.is_tested)
    order = tested[np.argsort(-validation.separation[tested], kind="stable")]
    bar_positions = np.arange(len(order))
    has_tick_labels = len(order) <= _MAX_BARS
    if has_tick_labels:
        axes.barh(bar_positions, validation.separation[order], 0.6, color=colors[order])
    else:
        bar_edges = np.arange(len(order) + 1) - 0.5
        axes.stairs(
            validation.separation[order], bar_edges, orientation="horizontal", fill=True, color=PALETTE[0]
        )
    if validation.null_test is not None and validation.null_test.measure == "separation":
        axes.axvspan(
            0,
            validation.null_test.null_score,
            color=PALETTE[NOISE_COLOR_INDEX],
            alpha=0.35,
            lw=0,
            label="within chance",
        )
    if validation.stability is not None and len(order) > 1:
        axes.plot(
            validation.stability[order],
            bar_positions,
            "D",
            color=canvas.TEXT_COLOR,
            ms=5 if has_tick_labels else 2,
            label="stability",
        )
    if validation.reduced_separation is not None:
        axes.plot(
            validation.reduced_separation[order],
            bar_positions,
            "x",
            color=canvas.TEXT_COLOR,
            ms=6,
            label="separation once reduced",
        )
    for threshold in SEPARATION_THRESHOLDS[1:]:
        axes.axvline(threshold, color=canvas.MUTED_TEXT_COLOR, linewidth=0.6, linestyle=":")
    texts = []
    if has_tick_labels:
        texts = [
            f"{canvas.truncate_text(names[index], 18)}: {VERDICTS[validation.cluster_grades[index]]}"
            for index in order
        ]
    axes.set_yticks(bar_positions[: len(texts)], texts, **canvas.get_plain_text_style())
    axes.set(xlim=(0, 1.03), ylim=(max(len(order), 1) - 0.4, -0.6))
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3, frameon=False, fontsize=9)
    x_label = f"separation: moderate from {SEPARATION_THRESHOLDS[1]}, strong from {SEPARATION_THRESHOLDS[2]}"
    _set_axes_text(
        axes, "Separation of each cluster", x_label, "" if has_tick_labels else f"{len(order):,} clusters"
    )
    canvas.shrink_to_fit_tick_labels(axes, 5.8)


def _find_weakest_boundaries(validation: ValidationResult) -> list[tuple[int, int]]:
    pairs: dict[frozenset[int], tuple[int, int]] = {}
    for cluster in sorted(validation.boundaries, key=lambda index: validation.separation[index]):
        if len(validation.boundaries[cluster].signed_distances):
            pair = cluster, int(validation.neighbors[cluster])
            pairs.setdefault(frozenset(pair), pair)
    return list(pairs.values())[:_MAX_BOUNDARIES]


def _draw_boundary(axes: Axes, boundary: BoundaryDip, title: str, colors: FloatArray) -> None:
    low, high = np.quantile(boundary.signed_distances, [0.005, 0.995])
    edges = np.linspace(
        min(low, 0), max(high, 1e-300), int(np.clip(len(boundary.signed_distances) ** 0.5 * 1.3, 10, 40))
    )
    baseline = np.zeros(len(edges) - 1)
    for cluster in np.unique(boundary.labels):
        tops = baseline + np.histogram(boundary.signed_distances[boundary.labels == cluster], edges)[0]
        axes.stairs(tops, edges, baseline=baseline, fill=True, color=colors[cluster], linewidth=0)
        baseline = tops
    axes.locator_params(axis="y", nbins=4, integer=True)
    axes.set_xticks([0], ["border"])
    _set_axes_text(
        axes, f"Between {title}", f"distance from the border (separation {boundary.depth:.2f})", "rows"
    )
