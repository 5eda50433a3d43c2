"""The specification of a diagnostic chart, independent of what draws it.

`covey.plots.chart_renderer` draws a specification with Matplotlib, and `covey.web.serialization` sends it to
the workbench. A specification names colors by role or by cluster, so each renderer uses its own theme.
"""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

import numpy as np

from covey.runtime import FloatArray, IntArray


class ColorRole(Enum):
    """The meaning of a mark that belongs to no single cluster."""

    DATA = auto()
    HISTOGRAM = auto()
    FITTED = auto()  # a model of the data
    UNCERTAINTY = auto()  # an error band around the data
    TRAJECTORY = auto()  # drawn over the rows of a scatter plot
    HIGHLIGHT = auto()  # the selected value
    NEUTRAL = auto()
    SUPPORTING = auto()  # context for the other marks
    INACTIVE = auto()  # on the rejected side of a threshold


type MarkColor = ColorRole | int  # an integer is a cluster label, with -1 for noise
type AxisName = Literal["x", "y"]


@dataclass(frozen=True)
class ChartAxis:
    label: str
    low: float
    high: float
    short_label: str | None = None  # replaces `label` in the workbench's small panel
    is_log: bool = False
    is_integer: bool = False
    tick_labels: tuple[str, ...] | None = None  # None gives numeric ticks
    tick_positions: tuple[float, ...] | None = None  # of `tick_labels`; by default 0, 1, 2, ...

    @classmethod
    def from_values(
        cls, label: str, values: FloatArray, padding_fraction: float, is_integer: bool = False
    ) -> ChartAxis:
        """An axis that spans the finite `values`, padded on each side by a fraction of their range."""
        values = values[np.isfinite(values)]
        if not len(values):
            return cls(label, 0, 1, is_integer=is_integer)
        padding = padding_fraction * np.ptp(values) or 0.5
        return cls(label, values.min() - padding, values.max() + padding, is_integer=is_integer)

    @property
    def limits(self) -> tuple[float, float]:
        """`low` and `high`, widened if the range is empty."""
        return float(self.low), float(self.high if self.high > self.low else self.low + 1)


@dataclass(frozen=True, eq=False)
class Mark:
    """A polyline, a filled polygon or a set of dots, in data coordinates."""

    kind: Literal["line", "area", "dots"]
    x: FloatArray | list[float]
    y: FloatArray | list[float]
    color: MarkColor
    is_bold: bool = False  # a thick line, an outlined polygon or large dots
    annotation: str = ""  # text beside the first vertex; figures only


@dataclass(frozen=True)
class ReferenceLine:
    """A line across the chart at `value` on `axis`."""

    axis: AxisName
    value: float
    color: ColorRole = ColorRole.HIGHLIGHT


@dataclass(frozen=True)
class DragHandle:
    """In the workbench, dragging along `axis` sets `parameter`. "height" is the argument of `Result.cut`."""

    axis: AxisName
    parameter: str
    value: float | None  # None hides the handle until it is dragged


@dataclass(frozen=True)
class Legend:
    title: str
    entries: tuple[tuple[str, MarkColor], ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class ChartSpec:
    title: str
    caption: str
    x_axis: ChartAxis
    y_axis: ChartAxis
    marks: tuple[Mark, ...]
    reference_lines: tuple[ReferenceLine, ...] = ()

    # Only the workbench uses these.
    short_title: str = ""
    usage_hint: str = ""  # precedes the caption
    handles: tuple[DragHandle, ...] = ()

    # Only figures use these.
    aspect_ratio: float = 0.65  # height over width
    has_grid: bool = False
    legend: Legend | None = None
    cluster_sizes: IntArray | None = None  # noise first; listed in place of `legend`
    lower_panel: ChartSpec | None = None  # shares the x axis and the legend

    @property
    def has_clusters(self) -> bool:
        """Whether drawing the chart needs the clusters' colors."""
        return self.cluster_sizes is not None or any(isinstance(mark.color, int) for mark in self.marks)
