"""A chart of each criterion for the number of clusters."""

from typing import TYPE_CHECKING

import numpy as np

from covey.model_selection.criteria import ClusterCountSelection, CriterionResult
from covey.plots.chart_renderer import render_chart_grid
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, Legend, Mark, ReferenceLine
from covey.plots.curve import build_score_marks
from covey.runtime import FloatArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LEGEND = Legend("", (("the data", ColorRole.DATA), ("uniform points, with no clusters", ColorRole.INACTIVE)))


def plot_criteria(selection: ClusterCountSelection, title: str) -> Figure:
    candidates = np.array(selection.candidates, float)
    charts = [build_criterion_chart(candidates, criterion) for criterion in selection.criteria]
    return render_chart_grid(charts, title, _LEGEND)


def build_criterion_chart(candidates: FloatArray, criterion: CriterionResult) -> ChartSpec:
    """The score of each number of clusters, with any null reference and a band of two standard errors."""
    scores = criterion.scores
    marks = []
    if criterion.standard_errors is not None:
        margins = 2 * criterion.standard_errors
        x = np.append(candidates, candidates[::-1])
        y = np.append(scores - margins, (scores + margins)[::-1])
        marks.append(Mark("area", x[np.isfinite(y)], y[np.isfinite(y)], ColorRole.UNCERTAINTY))
    if criterion.reference_scores is not None:
        marks.append(Mark("line", candidates, criterion.reference_scores, ColorRole.INACTIVE))
    marks += build_score_marks(candidates, scores, criterion.selected_k)
    y_values = np.concatenate([mark.y for mark in marks])
    return ChartSpec(
        title=f"{criterion.name} picks {criterion.selected_k}",
        caption="",
        x_axis=ChartAxis("clusters", candidates[0] - 0.5, candidates[-1] + 0.5, is_integer=True),
        y_axis=ChartAxis.from_values(criterion.score_description, y_values, 0.05),
        marks=tuple(marks),
        reference_lines=(ReferenceLine("x", criterion.selected_k),),
        has_grid=True,
    )
