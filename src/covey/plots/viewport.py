"""The axis limits of a scatter plot. They exclude a few extreme outliers, which would compress the rest."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from covey.exceptions import InputError
from covey.plots.annotations import ClusterAnchors, compute_cluster_anchors
from covey.plots.axis_selection import MAX_DISCRETE_LEVELS, AxisSelection
from covey.plots.colors import choose_colors
from covey.plots.sampling import create_plot_rng, group_rows_by_cluster
from covey.plots.scales import Axis
from covey.runtime import BoolArray, FloatArray, IntArray

_MARGIN = 0.04
_MIN_VISIBLE_CLUSTER_SIZE = 5
_MAX_OUTLIER_DISTANCE = 1.0  # beyond the trimmed limits, as a multiple of their width


@dataclass(frozen=True, eq=False)
class Viewport:
    positions: FloatArray  # (n_axes, n_finite_rows)
    labels: IntArray  # (n_finite_rows,)
    is_finite: BoolArray  # (n_rows,): the rows without missing values
    n_clusters: int
    limits: FloatArray  # (n_axes, 2)
    aspect_ratio: float | None  # height / width, if it must be preserved
    is_jittered: bool = False

    @classmethod
    def from_axes(cls, selection: AxisSelection, labels: IntArray) -> Viewport:
        positions = np.stack([axis.positions for axis in selection.axes])
        n_clusters = int(labels.max()) + 1
        is_finite = np.asarray(np.isfinite(positions).all(axis=0))
        if not is_finite.any():
            raise InputError("Nothing to plot: every row has a missing value in the plotted columns.")
        if not is_finite.all():
            positions, labels = positions.compress(is_finite, axis=1), labels[is_finite]
        is_jittered = len(positions) == 2 and _add_jitter(positions)
        limits = _compute_limits(positions, labels)
        return cls(
            positions,
            labels,
            is_finite,
            n_clusters,
            limits,
            _compute_aspect_ratio(selection, limits),
            is_jittered,
        )

    def clamp_aspect_ratio(self) -> Viewport:
        """Widen the limits so that the aspect ratio is between 0.4 and 0.85."""
        if self.aspect_ratio is None:
            return self
        clamped_ratio = float(np.clip(self.aspect_ratio, 0.4, 0.85))
        spans = np.ptp(self.limits, axis=1) * np.maximum(
            1, (self.aspect_ratio / clamped_ratio, clamped_ratio / self.aspect_ratio)
        )
        return replace(
            self,
            limits=self.limits.mean(axis=1)[:, None] + np.outer(spans, (-0.5, 0.5)),
            aspect_ratio=clamped_ratio,
        )

    def to_axes_fractions(self, positions: FloatArray) -> FloatArray:
        """Convert positions to fractions of the axes' width and height."""
        return np.asarray((positions - self.limits[:, :1]) / np.ptp(self.limits, axis=1, keepdims=True))

    @cached_property
    def anchors(self) -> ClusterAnchors:
        return compute_cluster_anchors(self.positions, self.labels, self.limits, self.n_clusters)

    @cached_property
    def colors(self) -> IntArray:
        return choose_colors(self.anchors.positions)


def ensure_two_axes(selection: AxisSelection) -> AxisSelection:
    """Add a random y axis to a selection of one column."""
    if len(selection.axes) == 2:
        return selection
    random_axis = Axis("", create_plot_rng().random(len(selection.axes[0].positions)))
    return AxisSelection([*selection.axes, random_axis], note="one column, with random vertical jitter")


def _compute_aspect_ratio(selection: AxisSelection, limits: FloatArray) -> float | None:
    ratio = float(np.ptp(limits[-1]) / np.ptp(limits[0]))
    if selection.axes[-1].kind == "latitude":
        return float(ratio / max(np.cos(np.radians(limits[1].mean())), 0.2))
    return ratio if selection.has_equal_units and len(limits) == 2 and 0.2 < ratio < 5 else None


def _add_jitter(positions: FloatArray) -> bool:
    """Jitter discrete columns in place if most points overlap. Return whether any was jittered."""
    sample = positions[:, :: positions.shape[1] // 2000 + 1]
    if len(np.unique(sample[0] + 1j * sample[1])) > sample.shape[1] / 2:
        return False
    rng = create_plot_rng()
    is_jittered = False
    for values, sampled in zip(positions, sample, strict=True):
        if 1 < len(levels := np.unique(sampled)) <= MAX_DISCRETE_LEVELS:
            amplitude = max(0.25 * np.diff(levels).min(), 0.015 * np.ptp(levels))
            values += rng.uniform(-amplitude, amplitude, len(values))
            is_jittered = True
    return is_jittered


def _compute_limits(positions: FloatArray, labels: IntArray) -> FloatArray:
    limits = []
    for values, (low, high) in zip(positions, _compute_trimmed_limits(positions, labels), strict=True):
        max_distance = _MAX_OUTLIER_DISTANCE * (high - low) or np.inf
        inliers = values[(values >= low - max_distance) & (values <= high + max_distance)]
        low, high = inliers.min(), inliers.max()
        margin = max(_MARGIN * (high - low), 1e-12 * abs(high)) if high > low else 0.05 * abs(high) or 1.0
        limits.append((low - margin, high + margin))
    return np.array(limits)


def _compute_trimmed_limits(positions: FloatArray, labels: IntArray) -> FloatArray:
    """Limits that contain nearly all points, and the median of every cluster above a minimum size."""
    n_rows = len(labels)
    n_trimmed = 0 if n_rows < 10 else max(1, min(n_rows // 25, 3), n_rows // 200)
    # NumPy vectorizes the partition only for a single rank.
    limits = np.array(
        [[np.partition(values, rank)[rank] for rank in (n_trimmed, -1 - n_trimmed)] for values in positions]
    )
    outside_rows = np.flatnonzero(((positions < limits[:, :1]) | (positions > limits[:, 1:])).any(axis=0))
    sizes = np.bincount(labels + 1)[1:]
    for cluster, rows in group_rows_by_cluster(labels[outside_rows]).items():
        if sizes[cluster] >= _MIN_VISIBLE_CLUSTER_SIZE and len(rows) > sizes[cluster] / 2:
            median = np.median(positions[:, outside_rows[rows]], axis=1)
            limits = np.column_stack([np.minimum(limits[:, 0], median), np.maximum(limits[:, 1], median)])
    return limits
