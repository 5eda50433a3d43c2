"""The silhouette plot: a bar for each row, sorted within its cluster."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from covey.exceptions import InputError
from covey.metrics.labels import encode_labels
from covey.plots.canvas import truncate_text
from covey.plots.chart_renderer import render_chart
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, Mark, MarkColor, ReferenceLine
from covey.plots.colors import get_default_colors
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.runtime.figure_target import use_axes
from covey.stats.index_alignment import align_arguments

_MAX_CLUSTERS, _MAX_BARS_PER_CLUSTER = 30, 400


class _Band(NamedTuple):
    name: object
    members: BoolArray
    color: MarkColor


def plot_silhouettes(
    silhouettes: FloatArray,
    labels: ArrayLike,
    colours: IntArray | None = None,
    weights: FloatArray | None = None,
    *,
    ax: Axes | None = None,
) -> Any:
    """Plot each row's silhouette coefficient as a bar, sorted within its cluster.

    Parameters
    ----------
    silhouettes : array of shape (n_rows,)
        The output of `covey.metrics.silhouette_samples`. Rows with NaN are not drawn.
    labels : array-like of shape (n_rows,)
        The cluster of each row. Clusters after the 30 largest share one band.
    colours : array of shape (n_clusters,), optional
        The palette index of each cluster.
    weights : array of shape (n_rows,), optional
        Sample weights for the mean and for the fraction of negative coefficients.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure or matplotlib.axes.Axes
        The new figure, or else `ax`.

    Examples
    --------
    >>> figure = plot_silhouettes(np.array([0.8, 0.7, 0.6, 0.9]), [0, 0, 1, 1])
    """
    silhouettes, labels, weights = align_arguments(silhouettes=silhouettes, labels=labels, weights=weights)
    labels, unique_labels = encode_labels(labels).to_cluster_codes()
    if np.shape(silhouettes) != labels.shape:
        raise InputError(
            f"Expected a silhouette for each of the {len(labels)} labels; got {np.shape(silhouettes)}."
        )
    names = [
        str(name).removesuffix(".0") if isinstance(name, float) else name for name in unique_labels.tolist()
    ]
    colors = get_default_colors(len(names)) if colours is None else colours
    with use_axes(ax):
        figure = render_chart(build_silhouette_chart(silhouettes, labels, names, weights), colors)
    return ax or figure


def build_silhouette_chart(
    silhouettes: FloatArray, labels: IntArray, names: Sequence[object], weights: FloatArray | None
) -> ChartSpec:
    """A band of sorted bars for each cluster, largest at the top. `labels` index `names`; -1 is noise."""
    is_scored = ~np.isnan(silhouettes)
    scored_weights = None if weights is None else weights[is_scored]
    mean = float(np.average(silhouettes[is_scored], weights=scored_weights))
    negative_fraction = np.average(silhouettes[is_scored] < 0, weights=scored_weights)
    bands = _list_bands(labels, is_scored, names)

    gap = is_scored.sum() * min(0.03, 0.002 * len(bands) + 0.015)
    top = 0.0
    marks, tick_positions = [], []
    for band in bands:
        values = silhouettes[band.members & is_scored]
        marks.append(_build_band_mark(values, top, band.color))
        tick_positions.append(top - len(values) / 2)
        top -= len(values) + gap
    tick_labels = tuple(f"{truncate_text(band.name, 28)} ({band.members.sum():,})" for band in bands)

    captions = [f"{negative_fraction:.1%} of rows lie nearer another cluster"]
    if noise_fraction := np.mean(labels < 0):
        captions.append(f"{noise_fraction:.1%} are noise, and not drawn")
    if (~is_scored & (labels >= 0)).any():
        captions.append(f"{is_scored.sum():,} were scored")
    return ChartSpec(
        title=f"Mean silhouette {mean:z.2f}",
        caption="; ".join(captions),
        x_axis=ChartAxis("silhouette of each row", min(np.nanmin(silhouettes), 0) - 0.05, 1),
        y_axis=ChartAxis("", top, gap, tick_labels=tick_labels, tick_positions=tuple(tick_positions)),
        marks=tuple(marks),
        reference_lines=(ReferenceLine("x", mean, ColorRole.NEUTRAL),),
        aspect_ratio=0.65 if len(bands) < 12 else 1,
    )


def _list_bands(labels: IntArray, is_scored: BoolArray, names: Sequence[object]) -> list[_Band]:
    sizes = np.bincount(labels[is_scored])
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    bands = [_Band(names[cluster], labels == cluster, cluster) for cluster in order[:_MAX_CLUSTERS]]
    if remaining := order[_MAX_CLUSTERS:]:
        bands.append(_Band(f"{len(remaining):,} more", np.isin(labels, remaining), ColorRole.INACTIVE))
    return bands


def _build_band_mark(values: FloatArray, top: float, color: MarkColor) -> Mark:
    """The outline of horizontal bars below `top`, each the mean of consecutive sorted `values`."""
    edges = np.unique(np.linspace(0, len(values), _MAX_BARS_PER_CLUSTER + 1).astype(int))
    bars = np.add.reduceat(np.sort(values)[::-1], edges[:-1]) / np.diff(edges)
    return Mark("area", np.pad(np.repeat(bars, 2), 1), top - np.repeat(edges, 2), color)
