"""A truncated dendrogram. Each collapsed subtree is a wedge, so a tree of any size stays readable."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from covey.methods.core import LinkageTree
from covey.plots.chart_renderer import render_chart
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, DragHandle, Mark, MarkColor, ReferenceLine
from covey.plots.colors import get_default_colors
from covey.runtime import BoolArray, IntArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_BRANCHES = 50
_IMBALANCE_THRESHOLD = 5  # ratio of the mean branch size to the median
MIXED_LABEL = -2  # the label of a node that holds several clusters


class Polyline(NamedTuple):
    x: list[float]
    y: list[float]
    label: int  # a cluster, -1 or MIXED_LABEL


class DendrogramLayout(NamedTuple):
    """The geometry of a dendrogram, with its lowest branches at x = 0, 1, 2, ..."""

    tick_labels: list[str]  # of those branches
    has_row_leaves: bool  # if so, tick labels are row indices; otherwise, row counts
    wedges: list[Polyline]
    lines: list[Polyline]
    max_height: float
    cut_height: float | None  # a height that gives the clusters, if any does
    note: str


def plot_dendrogram(tree: LinkageTree, labels: IntArray) -> Figure:
    """Plot a tree whose leaves have the cluster `labels`, in the default colors."""
    return render_chart(build_dendrogram_chart(tree, labels), get_default_colors(int(labels.max()) + 1))


def build_dendrogram_chart(
    tree: LinkageTree, labels: IntArray, title: str = "", n_excluded_rows: int = 0, unit: str = ""
) -> ChartSpec:
    """A dendrogram with branches colored by cluster. See `compute_dendrogram_layout`."""
    layout = compute_dendrogram_layout(tree, labels, n_excluded_rows)
    wedges = [Mark("area", x, y, _get_branch_color(label)) for x, y, label in layout.wedges]
    lines = [Mark("line", x, y, _get_branch_color(label)) for x, y, label in layout.lines]
    caption = layout.note
    reference_lines = []
    if layout.cut_height is not None:
        caption = f"{caption} Dashed: the cut.".strip()
        reference_lines.append(ReferenceLine("y", layout.cut_height, ColorRole.NEUTRAL))
    has_several_clusters = labels.max() > 0
    handle_height = layout.cut_height if has_several_clusters else 1.03 * layout.max_height
    return ChartSpec(
        title=title,
        caption=caption,
        x_axis=ChartAxis(
            "row" if layout.has_row_leaves else "rows in each branch",
            -0.7,
            len(layout.tick_labels) - 0.3,
            short_label="",
            tick_labels=tuple(layout.tick_labels),
        ),
        y_axis=ChartAxis(f"height{unit}", 0, 1.06 * layout.max_height),
        marks=(*wedges, *lines),
        reference_lines=tuple(reference_lines),
        short_title="Dendrogram",
        usage_hint="Drag the cut.",
        handles=(DragHandle("y", "height", handle_height),),
        cluster_sizes=np.bincount(labels + 1) if has_several_clusters else None,
    )


def _get_branch_color(label: int) -> MarkColor:
    return ColorRole.NEUTRAL if label == MIXED_LABEL else int(label)


def compute_dendrogram_layout(
    tree: LinkageTree, labels: IntArray, n_excluded_rows: int = 0
) -> DendrogramLayout:
    """Lay out the top of `tree`, whose leaves are rows with the cluster `labels`.

    The last `n_excluded_rows` merges each attach one row that was excluded from the fit, and are omitted.
    """
    n_rows = tree.n_leaves - n_excluded_rows
    leaf_starts, leaf_counts = tree.compute_leaf_ranges()
    leaf_labels = labels[np.argsort(leaf_starts[: tree.n_leaves])]
    node_labels = _compute_node_labels(leaf_labels, leaf_starts, leaf_counts)
    heights, merge_labels = tree.heights[: n_rows - 1], node_labels[tree.n_leaves :][: n_rows - 1]
    n_branches = n_rows if n_rows <= _MAX_BRANCHES else min(_MAX_BRANCHES, 1 + int(np.count_nonzero(heights)))
    branch_nodes = tree.get_cluster_roots(n_branches + n_excluded_rows)
    branch_nodes = branch_nodes[np.argsort(leaf_starts[branch_nodes])][:n_branches]
    merges = {
        node: tree.children[node - tree.n_leaves]
        for node in range(tree.n_leaves + n_rows - n_branches, tree.n_leaves + n_rows - 1)
    }
    if (
        _IMBALANCE_THRESHOLD * np.median(leaf_counts[branch_nodes]) < n_rows / n_branches
    ):  # the top merges only attach outliers
        merges = _select_main_merges(tree, leaf_labels >= 0, node_labels, leaf_starts, leaf_counts) or merges
        branch_nodes = np.setdiff1d(list(merges.values()), list(merges))
        branch_nodes = branch_nodes[np.argsort(leaf_starts[branch_nodes])]
        n_branches = len(branch_nodes)
    note = (
        ""
        if n_branches == n_rows
        else f"The top {n_branches} branches of {n_rows:,} rows; a wedge holds lower merges."
    )
    if n_hidden := n_rows - int(leaf_counts[branch_nodes].sum()):
        note = f"The main {n_branches} branches; {n_hidden:,} rows in small side branches are not drawn."
    max_within_height = heights[merge_labels >= 0].max(initial=0)
    between_heights = heights[merge_labels == MIXED_LABEL]
    return DendrogramLayout(
        [f"{value:,}" for value in (branch_nodes if n_branches == n_rows else leaf_counts[branch_nodes])],
        n_branches == n_rows,
        *_build_polylines(tree, branch_nodes, merges, node_labels),
        max_height=heights[max(merges) - tree.n_leaves] if merges else 0,
        cut_height=(max_within_height + between_heights.min()) / 2
        if between_heights.size and max_within_height < between_heights.min()
        else None,
        note=note,
    )


def _compute_node_labels(leaf_labels: IntArray, leaf_starts: IntArray, leaf_counts: IntArray) -> IntArray:
    """The label that all leaves of each node share, or MIXED_LABEL."""
    changes = np.append(0, np.cumsum(leaf_labels[1:] != leaf_labels[:-1]))
    return np.where(
        changes[leaf_starts] == changes[leaf_starts + leaf_counts - 1], leaf_labels[leaf_starts], MIXED_LABEL
    )


def _select_main_merges(
    tree: LinkageTree,
    is_clustered: BoolArray,
    node_labels: IntArray,
    leaf_starts: IntArray,
    leaf_counts: IntArray,
) -> dict[int, IntArray]:
    """Select the merges that separate clusters or have the largest smaller child, lowest first.

    Each maps to the two nodes drawn below it: the highest selected merge in each child, or else the child.
    """
    cumulative_counts = np.append(0, np.cumsum(is_clustered))
    smaller_child_sizes = (cumulative_counts[leaf_starts + leaf_counts] - cumulative_counts[leaf_starts])[
        tree.children
    ].min(axis=1)
    separates_clusters = (smaller_child_sizes > 0) & (node_labels[tree.n_leaves :] == MIXED_LABEL)
    if separates_clusters.sum() < _MAX_BRANCHES / 2:
        smaller_child_sizes[separates_clusters] = tree.n_leaves
    best = np.argsort(smaller_child_sizes, kind="stable")[1 - _MAX_BRANCHES // 2 :]
    nodes = np.sort(best[smaller_child_sizes[best] > 0]) + tree.n_leaves

    def find_drawn_node(child: int) -> int:
        is_descendant = (
            (nodes <= child)
            & (leaf_starts[nodes] >= leaf_starts[child])
            & (leaf_starts[nodes] < leaf_starts[child] + leaf_counts[child])
        )
        return int(nodes[is_descendant][-1]) if is_descendant.any() else child

    return {
        node: np.array([*map(find_drawn_node, tree.children[node - tree.n_leaves])])
        for node in nodes.tolist()
    }


def _build_polylines(
    tree: LinkageTree, branch_nodes: IntArray, merges: dict[int, IntArray], node_labels: IntArray
) -> tuple[list[Polyline], list[Polyline]]:
    height = np.append(np.zeros(tree.n_leaves), tree.heights)
    x = {int(node): float(position) for position, node in enumerate(branch_nodes)}
    wedges = [
        Polyline([position - 0.4, position, position + 0.4], [0, height[node], 0], node_labels[node])
        for node, position in x.items()
        if height[node] > 0
    ]
    lines = []
    for node, (left, right) in merges.items():
        x[node] = (x[left] + x[right]) / 2
        lines.append(Polyline([x[left], x[right]], [height[node]] * 2, node_labels[node]))
        lines += [
            Polyline([x[child]] * 2, [height[child], height[node]], node_labels[child])
            for child in (left, right)
        ]
    return wedges, lines
