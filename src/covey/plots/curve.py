"""The score curve from which a parameter was selected."""

import numpy as np

from covey.formatting import format_number
from covey.methods.core import Curve
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, DragHandle, Mark, ReferenceLine
from covey.runtime import FloatArray

_MAX_MARKED_VALUES = 60


def build_curve_chart(curve: Curve, is_adjustable: bool = False) -> ChartSpec:
    """The score of each candidate value. `is_adjustable`: whether a user can set the curve's parameter."""
    order = np.argsort(curve.values)
    values, scores = np.asarray(curve.values)[order], np.asarray(curve.scores)[order]
    x_values = np.append(values[np.isfinite(scores)], curve.chosen)
    is_integer = bool(np.all(x_values == np.round(x_values)))
    return ChartSpec(
        title=f"Chosen: {curve.parameter} = {curve.chosen:g}",
        caption=f"{curve.score} for each value tried; {format_number(curve.chosen)} was chosen.",
        x_axis=ChartAxis.from_values(curve.parameter, x_values, 0.03, is_integer),
        y_axis=ChartAxis.from_values(curve.score, scores, 0.08),
        marks=build_score_marks(values, scores, curve.chosen),
        reference_lines=(ReferenceLine("x", curve.chosen),),
        short_title=f"Choice of {curve.parameter}",
        usage_hint="Drag to set another value." if is_adjustable else "",
        handles=(DragHandle("x", curve.parameter, curve.chosen),) if is_adjustable else (),
        aspect_ratio=0.5,
        has_grid=True,
    )


def build_score_marks(values: FloatArray, scores: FloatArray, selected_value: float) -> tuple[Mark, ...]:
    """A line through the finite `scores` of the sorted `values`, with `selected_value` highlighted."""
    has_score = np.isfinite(scores)
    values, scores = values[has_score], scores[has_score]
    marks = [Mark("line", values, scores, ColorRole.DATA)]
    if len(values) <= _MAX_MARKED_VALUES:
        marks.append(Mark("dots", values, scores, ColorRole.DATA))
    is_selected = values == selected_value
    marks.append(Mark("dots", values[is_selected], scores[is_selected], ColorRole.HIGHLIGHT, is_bold=True))
    return tuple(marks)
