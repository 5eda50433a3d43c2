"""The chart of a dip test: the values against their best unimodal fit."""

from typing import TYPE_CHECKING

import numpy as np

from covey.plots.chart_renderer import render_chart
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, Legend, Mark, ReferenceLine
from covey.runtime import FloatArray, IntArray
from covey.stats.dip import DipResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_N_CURVE_POINTS = 2000
_LOG_BIAS = np.exp(np.euler_gamma)  # the multiplicative bias of a fit to log spacings


def plot_dip(dip: DipResult, threshold: float, name: str = "value") -> Figure:
    return render_chart(build_dip_chart(dip, threshold, name))


def build_dip_chart(dip: DipResult, threshold: float, x_label: str) -> ChartSpec:
    """The histogram and the fit, with their CDFs in the highest-scoring window as the lower panel."""
    if dip.score >= threshold:
        verdict, cut_name, cut_color = f"cut at {dip.cut:.6g}", "cut", ColorRole.HIGHLIGHT
    else:
        verdict, cut_name, cut_color = "no clear second mode", "density minimum", ColorRole.INACTIVE
    cut_line = ReferenceLine("x", dip.cut, cut_color)
    edges, counts, fitted_counts = _compute_histogram(dip)
    step_x = np.repeat(edges, 2)
    x_axis = ChartAxis(x_label, edges[0], edges[-1])
    legend_entries = (
        ("the values", ColorRole.DATA),
        ("best unimodal fit", ColorRole.FITTED),
        (cut_name, cut_color),
    )
    return ChartSpec(
        title=f"Dip score {dip.score:.2f}: {verdict}",
        caption=f"{len(dip.values):,} values with dip score {dip.score:.2f}. "
        f"A score of {threshold:g} or more is a dip.",
        x_axis=x_axis,
        y_axis=ChartAxis("count", 0, 1.15 * max(counts.max(), np.median(fitted_counts))),
        marks=(
            Mark("area", step_x, np.pad(np.repeat(counts, 2), 1).astype(float), ColorRole.HISTOGRAM),
            Mark("line", step_x[1:-1], np.repeat(fitted_counts, 2), ColorRole.FITTED, is_bold=True),
        ),
        reference_lines=(cut_line,),
        short_title="Dip",
        usage_hint="The line is the best unimodal fit.",
        aspect_ratio=0.42,
        legend=Legend("", legend_entries),
        lower_panel=_build_cdf_panel(dip, x_axis, cut_line),
    )


def _compute_histogram(dip: DipResult) -> tuple[FloatArray, IntArray, FloatArray]:
    """Return the bin edges, the observed counts and the fitted counts."""
    counts, edges = np.histogram(dip.values, int(np.clip(2 * np.sqrt(len(dip.values)), 8, 100)))
    fitted = np.diff(np.interp(edges, dip.values, np.append(0, np.cumsum(dip.fitted_counts)))) / _LOG_BIAS
    return edges, counts, fitted


def _build_cdf_panel(dip: DipResult, x_axis: ChartAxis, cut_line: ReferenceLine) -> ChartSpec:
    start, stop = dip.window
    values, observed = dip.values[start : stop + 1], np.linspace(0, 1, stop - start + 1)
    fitted = np.append(0, np.cumsum(dip.fitted_counts[start:stop])) / dip.fitted_counts[start:stop].sum()
    grid = np.linspace(values[0], values[-1], _N_CURVE_POINTS)
    index = np.abs(observed - fitted).argmax()
    return ChartSpec(
        title="",
        caption="",
        x_axis=x_axis,
        y_axis=ChartAxis("cumulative share", -0.05, 1.05),
        marks=(
            Mark("line", grid, np.interp(grid, values, observed), ColorRole.DATA, is_bold=True),
            Mark("line", grid, np.interp(grid, values, fitted), ColorRole.FITTED, is_bold=True),
            Mark(
                "line", [values[index]] * 2, [observed[index], fitted[index]], ColorRole.NEUTRAL, is_bold=True
            ),
        ),
        reference_lines=(cut_line,),
        legend=Legend("", (("maximum deviation", ColorRole.NEUTRAL),)),
    )
