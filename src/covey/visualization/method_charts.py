"""The diagnostic charts of a clustering, as the specifications that figures and the workbench both draw."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.formatting import format_count, truncate_text
from covey.pipeline.clustering import Clustering
from covey.plots.chart_spec import ChartSpec
from covey.plots.condensed_tree import build_condensed_tree_chart
from covey.plots.curve import build_curve_chart
from covey.plots.dendrogram import build_dendrogram_chart
from covey.plots.density import build_decision_graph_chart, build_k_distance_chart
from covey.plots.dip import build_dip_chart


class ChartResolution(NamedTuple):
    n_quantiles: int  # of the k-distance curve
    grid_size: int  # cells on each axis of the decision graph


FIGURE_RESOLUTION = ChartResolution(n_quantiles=2001, grid_size=400)
INTERACTIVE_RESOLUTION = ChartResolution(n_quantiles=501, grid_size=120)  # resent during every drag


def format_plot_title(clustering: Clustering) -> str:
    title = format_count(clustering.fit.n_clusters, "cluster")
    if clustering.dataset.table is not None and clustering.dataset.table.path is not None:
        title += f" in {truncate_text(clustering.dataset.name)}"
    return title


def _get_unit_suffix(clustering: Clustering) -> str:
    return " (km)" if clustering.preprocessor.metric == "haversine" else ""


def _build_dendrogram(clustering: Clustering, resolution: ChartResolution) -> ChartSpec:
    fit = clustering.fit
    title, unit = format_plot_title(clustering), _get_unit_suffix(clustering)
    if "dendrogram" in fit.pictures:  # HDBSCAN: the top of its full tree holds only noise
        tree, weights = fit.pictures["dendrogram"]
        return build_condensed_tree_chart(tree, weights, fit.per_cluster["nodes"], title, unit)
    n_excluded_rows = int(np.count_nonzero(~clustering.features.usable_mask))
    return build_dendrogram_chart(
        clustering.build_hierarchy(), clustering.labels, title, n_excluded_rows, unit
    )


def _build_decision_graph(clustering: Clustering, resolution: ChartResolution) -> ChartSpec:
    fit = clustering.fit
    assert fit.exemplars is not None
    return build_decision_graph_chart(
        fit.per_point["density"],
        fit.per_point["delta"],
        fit.exemplars,
        min_density=fit.params["min_density"],
        min_delta=fit.params["min_delta"],
        title=format_plot_title(clustering),
        unit=_get_unit_suffix(clustering),
        grid_size=resolution.grid_size,
    )


def _build_k_distances(clustering: Clustering, resolution: ChartResolution) -> ChartSpec:
    fit = clustering.fit
    quantiles = np.linspace(0, 1, resolution.n_quantiles)
    distances = clustering.preprocessor.distance.to_metric(fit.pictures["k-distance"](quantiles))
    return build_k_distance_chart(
        quantiles, distances, fit.params["eps"], fit.params["min_samples"], _get_unit_suffix(clustering)
    )


def _build_dip(clustering: Clustering, resolution: ChartResolution) -> ChartSpec:
    fit = clustering.fit
    if fit.n_clusters > 1:
        x_label = "position on the line between the two least separated clusters"
    else:
        x_label = "position along the only cluster"
    return build_dip_chart(fit.pictures["dip"](), fit.params["dip_threshold"], x_label)


def _build_curve(clustering: Clustering, resolution: ChartResolution) -> ChartSpec:
    curve = clustering.fit.curve
    assert curve is not None
    return build_curve_chart(curve, is_adjustable=curve.parameter in clustering.method.parameters)


# The workbench shows the first that a clustering has.
CHART_BUILDERS: dict[str, Callable[[Clustering, ChartResolution], ChartSpec]] = {
    "dendrogram": _build_dendrogram,
    "decision-graph": _build_decision_graph,
    "k-distance": _build_k_distances,
    "dip": _build_dip,
    "curve": _build_curve,
}
