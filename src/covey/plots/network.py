"""The node-link plot of a clustered graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from covey.plots import canvas
from covey.plots.annotations import draw_cluster_numbers
from covey.plots.canvas import get_plain_text_style, truncate_text
from covey.plots.clusters import build_legend_entries
from covey.plots.colors import PALETTE
from covey.plots.graph_layout import MAX_SPRING_LAYOUT_NODES, GraphLayout, compute_graph_layout
from covey.plots.marks import MAX_SCATTER_POINTS, Marks, draw_points
from covey.runtime import FloatArray, IntArray

_MAX_FULLY_LABELED_NODES = 60  # above this, only each cluster's highest-degree node is labeled
_MAX_NODE_LABELS = 20


def plot_network(matrix: Any, labels: IntArray, names: Sequence[Any], title: str) -> Figure:
    """Color the nodes and the intra-cluster edges by cluster; inter-cluster edges are gray."""
    layout = compute_graph_layout(matrix, labels)
    n_nodes = len(labels)
    sizes = np.bincount(labels + 1)
    viewport = layout.to_viewport(labels)
    positions, limits, colors = viewport.positions, viewport.limits, viewport.colors
    aspect_ratio = viewport.aspect_ratio or 1
    figure, axes = canvas.create_axes(title, "", "")
    axes.set_axis_off()
    axes.set_box_aspect(aspect_ratio)
    _draw_edges(axes, layout, labels, colors)
    if n_nodes > _MAX_FULLY_LABELED_NODES:
        viewport.anchors.positions[sizes[1:] < sizes[1:].max(initial=0) / 50] = -1  # no number
        draw_cluster_numbers(axes, viewport.anchors, colors)
    if n_nodes <= MAX_SPRING_LAYOUT_NODES:
        degrees = np.bincount(layout.edges.ravel(), minlength=n_nodes) + 1
        areas = min(110, 750 / np.sqrt(n_nodes)) * np.clip(degrees / np.median(degrees), 0.4, 5) ** 0.7
        x, y = positions
        node_colors = PALETTE[colors[labels]]
        axes.scatter(x, y, areas, node_colors, linewidths=0.7, edgecolors="white", zorder=2)
        _draw_names(
            axes,
            viewport.to_axes_fractions(positions).T,
            _select_labeled_nodes(labels, degrees),
            names,
        )
    else:
        draw_points(axes, Marks(positions, labels, colors[labels], limits), aspect_ratio)
    axes.set(xlim=limits[0], ylim=limits[1])
    notes = [f"{n_nodes:,} nodes"]
    if len(layout.edges) < layout.n_edges:
        notes.append(f"{len(layout.edges):,} of {layout.n_edges:,} edges drawn")
    is_spring_layout = n_nodes <= MAX_SPRING_LAYOUT_NODES
    notes.append("edges within a cluster attract more" if is_spring_layout else "a disc for each cluster")
    if n_nodes > MAX_SCATTER_POINTS:
        notes.append("shaded by density")
    canvas.add_subtitle(axes, "; ".join(notes))
    canvas.add_legend(axes, "cluster (nodes)", build_legend_entries(sizes, colors))
    canvas.fit_figure_to_content(figure, axes)
    return figure


def _draw_edges(axes: Axes, layout: GraphLayout, labels: IntArray, colors: IntArray) -> None:
    source_labels, target_labels = labels[layout.edges.T]
    for is_within in (False, True):
        mask = (source_labels == target_labels) == is_within
        count = np.count_nonzero(mask) + 1
        edge_colors = PALETTE[colors[source_labels[mask]]] if is_within else "#777777"
        alpha = float(np.clip((14 if is_within else 5) / np.sqrt(count), 0.05, 0.5))
        style: Any = {
            "linewidths": 0.9 if len(source_labels) < 1000 else 0.5,
            "rasterized": count > 2000,
            "zorder": 0,
        }
        axes.add_collection(
            LineCollection(layout.coordinates[layout.edges[mask]], colors=edge_colors, alpha=alpha, **style)
        )


def _select_labeled_nodes(labels: IntArray, degrees: IntArray) -> IntArray:
    by_degree = np.argsort(-degrees, kind="stable")
    if len(labels) <= _MAX_FULLY_LABELED_NODES:
        return by_degree
    clusters, first = np.unique(labels[by_degree], return_index=True)
    return by_degree[first[clusters >= 0]][:_MAX_NODE_LABELS]


def _draw_names(axes: Axes, fractions: FloatArray, nodes: IntArray, names: Sequence[Any]) -> None:
    """Write names below their nodes, skipping any that would overlap earlier text."""
    axes_size = canvas.get_size_in_points(axes)
    style = {
        **get_plain_text_style(),
        "size": 7.5,
        "path_effects": [withStroke(linewidth=2, foreground="white")],
    }
    style |= {"ha": "center", "va": "top"}
    occupied = [(np.add(text.xy * axes_size, (0, 10)), 6.0) for text in axes.texts]  # type: ignore[attr-defined]
    for node in nodes.tolist():
        name, position = truncate_text(names[node], 20), fractions[node] * axes_size
        if name.isdecimal() and len(fractions) > _MAX_FULLY_LABELED_NODES:  # would look like a cluster number
            continue
        half_width = 2.3 * len(name)
        if not any(
            abs(position[0] - occupied_position[0]) < half_width + occupied_half_width
            and abs(position[1] - occupied_position[1]) < 9
            for occupied_position, occupied_half_width in occupied
        ):
            occupied.append((position, half_width))
            axes.annotate(name, fractions[node], (0, -6), "axes fraction", "offset points", **style)
