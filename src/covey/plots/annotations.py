"""Annotate each cluster with its number. Positions are fractions of the axes' width and height."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from covey.plots.colors import PALETTE
from covey.plots.sampling import group_rows_by_cluster, sample_stratified_rows
from covey.runtime import BoolArray, FloatArray, IntArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NUMBERED = 50
_MAX_ANCHORED_CLUSTERS = 3000
_GRID_SIZE = 20
_MAX_SPARSE_ROWS, _MAX_SPARSE_MEMBERS = 1000, 200  # up to these, a number must not hide any point


@dataclass(frozen=True)
class ClusterAnchors:
    positions: FloatArray  # (n_clusters, 2); -1 for a cluster that is not drawn
    needs_offset: BoolArray  # a number would cover the cluster

    def move_above_bars(
        self, bars: FloatArray, x_limits: FloatArray, y_limits: tuple[float, float]
    ) -> ClusterAnchors:
        """Move the anchors to the top of a histogram. `bars` is (2, n_bars): centers and heights."""
        x = self.positions[:, 0]
        bar_distances = np.abs(x[:, None] - (bars[0] - x_limits[0]) / np.ptp(x_limits))
        heights = np.where(bar_distances <= bar_distances.min(axis=1, keepdims=True) + 0.015, bars[1], 0).max(
            axis=1
        )
        y = (heights - y_limits[0]) / np.ptp(y_limits)
        return ClusterAnchors(np.column_stack([x, y]), np.ones(len(x), bool))


def compute_cluster_anchors(
    positions: FloatArray, labels: IntArray, limits: FloatArray, n_clusters: int
) -> ClusterAnchors:
    """For each cluster, select a member near its median and away from other clusters.

    Using a member keeps the anchor on a non-convex cluster, such as a ring.
    """
    rows = sample_stratified_rows(labels, 20_000)
    fractions = np.zeros((len(rows), 2))
    fractions[:, : len(limits)] = np.clip(
        (positions[:, rows].T - limits[:, 0]) / np.ptp(limits, axis=1), 0, 1
    )
    cells = np.rint(fractions * _GRID_SIZE).astype(np.int64) @ (_GRID_SIZE + 1, 1)
    cell_counts = np.bincount(cells)[cells]
    anchors = np.full((n_clusters, 2), -1.0)
    needs_offset = np.zeros(n_clusters, bool)
    for cluster, members in list(group_rows_by_cluster(labels[rows]).items())[:_MAX_ANCHORED_CLUSTERS]:
        member_positions = fractions[members]
        sorted_positions = np.sort(member_positions, axis=0)
        distances = np.hypot(*(member_positions - sorted_positions[len(member_positions) // 2]).T)
        is_in_mixed_cell = np.bincount(cells[members])[cells[members]] < 0.6 * cell_counts[members]
        anchors[cluster] = member_positions[(distances + 0.2 * is_in_mixed_cell).argmin()]
        needs_offset[cluster] = len(member_positions) < 8 or (
            distances.mean() < 0.018 and n_clusters <= _MAX_NUMBERED
        )
        if (
            len(rows) <= _MAX_SPARSE_ROWS
            and len(member_positions) <= _MAX_SPARSE_MEMBERS
            and len(limits) == 2
            and not needs_offset[cluster]
        ):
            anchors[cluster] = _find_empty_position(anchors[cluster], fractions)
    return ClusterAnchors(anchors, needs_offset)


def _find_empty_position(anchor: FloatArray, points: FloatArray) -> FloatArray:
    """The nearest position at which a number hides no point, or else the one with the most clearance."""
    offsets = (np.indices((9, 9)).reshape(2, -1).T - 4) * 0.01
    candidates: FloatArray = np.clip(anchor + offsets, 0, 1)
    clearance = np.linalg.norm(candidates[:, None] - points, axis=2).min(axis=1)
    best: FloatArray = candidates[np.argmax(np.minimum(clearance, 0.028) - 0.2 * np.hypot(*offsets.T))]
    return best


def draw_cluster_numbers(axes: Axes, anchors: ClusterAnchors, colors: IntArray) -> None:
    """Draw the numbers in ascending order, skipping any that would overlap an earlier one."""
    from covey.plots.canvas import TEXT_OUTLINE, get_size_in_points

    font_size = 13 if len(anchors.positions) <= 20 else 9
    axes_size = get_size_in_points(axes)
    offsets = 1.05 * font_size * anchors.needs_offset
    text_positions = anchors.positions * axes_size + np.outer(offsets, (0, 1))
    min_spacing = font_size * np.array([0.75 * len(str(len(text_positions))), 1])
    labeled_clusters: list[int] = []
    for cluster in np.flatnonzero(anchors.positions[:, 0] >= 0)[:_MAX_NUMBERED].tolist():
        if (
            not (np.abs(text_positions[labeled_clusters] - text_positions[cluster]) < min_spacing)
            .all(axis=1)
            .any()
        ):
            labeled_clusters.append(cluster)
    for cluster in labeled_clusters:
        position, offset = tuple(anchors.positions[cluster]), (0, offsets[cluster])
        text = axes.annotate(str(cluster), position, offset, "axes fraction", "offset points")
        text.set(ha="center", va="center_baseline")
        text.set(
            size=font_size, weight="bold", color=0.5 * PALETTE[colors[cluster]], path_effects=TEXT_OUTLINE
        )
        text.set_in_layout(False)
