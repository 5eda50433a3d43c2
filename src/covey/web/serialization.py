"""Convert records to the page's messages. static/js/types/protocol.d.ts declares the keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from covey.methods.core import MixturePredictor, NearestCenterPredictor
from covey.pipeline.clustering import Clustering
from covey.plots.animation import AnimationFrame
from covey.plots.chart_spec import ChartAxis, ChartSpec, ColorRole, Mark, ReferenceLine
from covey.runtime import IntArray
from covey.visualization.scatter_layout import AxisRange, ScatterLayout

_CSS_VARIABLES = {
    ColorRole.DATA: "ink",
    ColorRole.HISTOGRAM: "faint",
    ColorRole.FITTED: "ink",
    ColorRole.UNCERTAINTY: "faint",
    ColorRole.TRAJECTORY: "ink",
    ColorRole.HIGHLIGHT: "accent",
    ColorRole.NEUTRAL: "ink",
    ColorRole.SUPPORTING: "faint",
    ColorRole.INACTIVE: "faint",
}


def filter_scalar_params(params: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that a form field can show."""
    return {name: value for name, value in params.items() if np.isscalar(value)}


def serialize_layout(layout: ScatterLayout) -> dict[str, Any]:
    x, y = layout.coordinates
    return {
        "x": x,
        "y": y,
        "sides": [_serialize_axis_range(axis_range) for axis_range in layout.axis_ranges],
        "shape": layout.aspect_ratio,
        "note": layout.note,
        "edges": layout.edges,
    }


def _serialize_axis_range(axis: AxisRange) -> dict[str, Any]:
    return {
        "name": axis.name,
        "low": axis.low,
        "high": axis.high,
        "knee": axis.linear_threshold,
        "bare": axis.hides_ticks,
    }


def serialize_clusters(layout: ScatterLayout, labels: IntArray) -> dict[str, Any]:
    n_clusters = int(labels.max()) + 1
    return {
        "labels": labels,
        "colours": layout.assign_colors(labels, n_clusters),
        "sizes": np.bincount(labels + 1)[1:].tolist(),
        "centres": layout.compute_centroids(labels, n_clusters),
        "spreads": layout.compute_covariances(labels, n_clusters),
    }


def serialize_model_overlays(clustering: Clustering, layout: ScatterLayout) -> dict[str, Any]:
    """The fitted centers, covariances and trajectories in layout coordinates, if the layout is linear."""
    predictor, projection = clustering.fit.predictor, layout.projection
    if projection is None or clustering.features.points.shape[1] != len(projection.origin):
        return {}
    overlays: dict[str, Any] = {}
    if isinstance(predictor, NearestCenterPredictor):
        overlays = {"centres": projection.project_points(predictor.centers), "owners": predictor.labels}
    if isinstance(predictor, MixturePredictor):
        overlays = {
            "centres": projection.project_points(predictor.means),
            "owners": predictor.labels,
            "spreads": projection.project_covariances(predictor.covariances),
        }
    if (paths := clustering.fit.pictures.get("paths")) is not None:
        overlays |= {"paths": projection.project_points(paths), "steps": len(paths)}
    return overlays


def serialize_animation_frame(frame: AnimationFrame) -> dict[str, Any]:
    return {
        "number": frame.number,
        "stage": frame.stage,
        "labels": frame.labels,
        "colours": frame.colors,
        "shares": frame.shares,
        "centres": frame.centers,
        "spreads": frame.covariances,
        "climbers": frame.seeds,
    }


def serialize_chart(name: str, spec: ChartSpec) -> dict[str, Any]:
    """The input of static/js/plot/chart.js. A drag handle replaces the reference line on its axis."""
    handles = {handle.axis: {"sets": handle.parameter, "at": handle.value} for handle in spec.handles}
    lines = [_convert_reference_line(line, spec) for line in spec.reference_lines if line.axis not in handles]
    return {
        "name": name,
        "title": spec.short_title,
        "note": f"{spec.usage_hint} {spec.caption}".strip(),
        "x": _serialize_chart_axis(spec.x_axis),
        "y": _serialize_chart_axis(spec.y_axis),
        "marks": [_serialize_mark(mark) for mark in (*spec.marks, *lines)],
        "handle": handles or None,
    }


def _convert_reference_line(line: ReferenceLine, spec: ChartSpec) -> Mark:
    if line.axis == "x":
        return Mark("line", [line.value] * 2, list(spec.y_axis.limits), line.color)
    return Mark("line", list(spec.x_axis.limits), [line.value] * 2, line.color)


def _serialize_chart_axis(axis: ChartAxis) -> dict[str, Any]:
    low, high = axis.limits
    return {
        "name": axis.label if axis.short_label is None else axis.short_label,
        "low": low,
        "high": high,
        "log": axis.is_log,
        "bare": axis.tick_labels is not None,
        "whole": axis.is_integer,
    }


def _serialize_mark(mark: Mark) -> dict[str, Any]:
    color = (
        {"tone": _CSS_VARIABLES[mark.color]} if isinstance(mark.color, ColorRole) else {"cluster": mark.color}
    )
    return {
        "kind": mark.kind,
        # Lists keep 64-bit precision; the protocol sends arrays as 32-bit floats.
        "x": np.asarray(mark.x, float).tolist(),
        "y": np.asarray(mark.y, float).tolist(),
        "bold": mark.is_bold,
        **color,
    }
