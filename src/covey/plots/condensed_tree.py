"""An icicle plot of HDBSCAN's condensed tree: a node's width at each height is its number of rows."""

from typing import NamedTuple

import numpy as np

from covey.methods.hdbscan.condensed_tree import CondensedTree
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, DragHandle, Legend, Mark
from covey.plots.colors import NOISE_COLOR_INDEX
from covey.runtime import FloatArray, IntArray

_MAX_NODES = 100
_N_LEVELS = 100  # heights at which an icicle's width is computed
_WIDTH_FRACTION = 0.85  # of a node's allotted width, which leaves gaps between siblings


class Icicle(NamedTuple):
    heights: FloatArray  # ascending
    center_x: float
    half_widths: FloatArray  # at each height
    parent_x: float | None  # None for the root
    label: int


def build_condensed_tree_chart(
    tree: CondensedTree, weights: FloatArray, clusters: IntArray, title: str, unit: str
) -> ChartSpec:
    """`clusters` has the tree node of each cluster. Those nodes and their descendants are colored."""
    icicles, (low, high), caption = compute_icicle_layout(tree, weights, clusters)
    marks = []
    for heights, center_x, half_widths, parent_x, label in icicles:
        outline_x = np.append(center_x - half_widths, (center_x + half_widths)[::-1])
        marks.append(Mark("area", outline_x, np.append(heights, heights[::-1]), int(label), is_bold=True))
        if parent_x is not None:
            marks.append(Mark("line", [parent_x, center_x], heights[[-1, -1]], ColorRole.SUPPORTING))
    legend = None
    if 1 < len(clusters) <= NOISE_COLOR_INDEX:
        legend = Legend("cluster", tuple((str(cluster), cluster) for cluster in range(len(clusters))))
    return ChartSpec(
        title=title,
        caption=caption,
        x_axis=ChartAxis("width: the rows in a cluster", 0, tree.size[0], short_label="", tick_labels=()),
        y_axis=ChartAxis(f"height{unit}", low, high, is_log=True),
        marks=tuple(marks),
        short_title="Tree",
        usage_hint="Drag to cut at one height.",
        handles=(DragHandle("y", "height", None),),
        legend=legend,
    )


def compute_icicle_layout(
    tree: CondensedTree, weights: FloatArray, clusters: IntArray
) -> tuple[list[Icicle], tuple[float, float], str]:
    """Return the icicles of the largest nodes, the limits of the height axis, and a caption."""
    nodes = np.sort(np.argsort(-tree.size, kind="stable")[:_MAX_NODES])
    node_labels = np.full(len(tree.parent) + 1, -1)
    node_labels[clusters] = np.arange(len(clusters))
    node_labels = node_labels[tree.find_selected_ancestors(clusters)]
    center_x = _compute_center_positions(tree, nodes)
    heights = np.concatenate([tree.death[nodes], tree.exit_height[tree.last_node == 0]])
    low, high = (heights[heights > 0].min() / 1.2, heights.max() * 1.1) if heights.any() else (0.1, 1)
    high = min(high, 2 * tree.death[0]) if len(nodes) > 1 else high  # only outliers exit above that
    icicles = []
    for node in nodes:
        levels = np.geomspace(max(tree.death[node], low), min(tree.birth[node], high), _N_LEVELS)
        member_rows = np.flatnonzero(tree.last_node == node)
        exit_weights = np.bincount(
            np.searchsorted(levels, tree.exit_height[member_rows]), weights[member_rows], _N_LEVELS + 1
        )
        half_widths = _WIDTH_FRACTION / 2 * (tree.size[node] - np.cumsum(exit_weights[:0:-1])[::-1])
        parent_x = center_x[tree.parent[node]] if node else None
        icicles.append(Icicle(levels, center_x[node], half_widths, parent_x, node_labels[node]))
    hidden = (
        f"; its {len(nodes)} largest nodes of {len(tree.parent):,}" if len(nodes) < len(tree.parent) else ""
    )
    return icicles, (low, high), f"The condensed tree{hidden}. Clusters lose rows as the height decreases."


def _compute_center_positions(tree: CondensedTree, nodes: IntArray) -> dict[int, float]:
    """Divide each node's width among its children in proportion to their sizes."""
    children_sizes = np.bincount(tree.parent[nodes[1:]], tree.size[nodes[1:]])
    widths, next_left, center_x = {0: tree.size[0]}, {0: 0.0}, {0: tree.size[0] / 2}
    for node in nodes[1:]:
        parent = tree.parent[node]
        widths[node], next_left[node] = (
            widths[parent] * tree.size[node] / children_sizes[parent],
            next_left[parent],
        )
        center_x[node] = next_left[parent] + widths[node] / 2
        next_left[parent] += widths[node]
    return center_x
