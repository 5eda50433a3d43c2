"""The figures of a clustering, in the user's units.

A method-specific plot has an entry in `FitResult.pictures`, and one of the same name in `PLOT_FUNCTIONS`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.embeddings.reduction import EMBEDDING_NAMES, EmbeddingSpec, make_axis_names
from covey.exceptions import InputError
from covey.methods.core import FitResult, Method
from covey.metrics.inputs import group_by_cluster
from covey.metrics.silhouettes import compute_silhouettes
from covey.pipeline.clustering import Clustering
from covey.pipeline.dataset import PreparedData
from covey.pipeline.options import PreprocessOptions
from covey.plots.axis_selection import AxisSelection, LazyColumns, select_axes
from covey.plots.chart_renderer import render_chart
from covey.plots.chart_spec import ChartSpec
from covey.plots.clusters import plot_axis_selection
from covey.plots.colors import NOISE_COLOR_INDEX, get_default_colors
from covey.plots.density import plot_mean_shift_paths
from covey.plots.graph_layout import compute_graph_layout
from covey.plots.viewport import Viewport
from covey.preprocessing.dimensionality_reduction import fit_truncated_pca
from covey.preprocessing.name_heuristics import find_location_names
from covey.runtime import FloatArray, IntArray, make_unknown_name_error
from covey.spatial.distance_matrix import compute_landmark_mds
from covey.spatial.distances import EUCLIDEAN
from covey.spatial.sparse import is_sparse, to_dense
from covey.visualization.axis_columns import ColumnKey, find_column_index, select_column_axes
from covey.visualization.embedding_figures import plot_coordinates
from covey.visualization.method_charts import (
    CHART_BUILDERS,
    FIGURE_RESOLUTION,
    INTERACTIVE_RESOLUTION,
    format_plot_title,
)
from covey.visualization.profile_figures import plot_profile_heatmap

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMN_PLOTS = ("clusters", "paths")  # those whose axes the user can select
_METHOD_INDEPENDENT_PLOTS = ("silhouette", "heatmap", *EMBEDDING_NAMES)
_MAX_SILHOUETTE_OPERATIONS = 4_000_000_000
_MIN_SILHOUETTE_ROWS = 2000


def list_plot_names(fit: FitResult) -> tuple[str, ...]:
    """The plots that this fit has data for, without those that need only labels."""
    sources = {"clusters": fit.labels, "curve": fit.curve, "dendrogram": fit.hierarchy, **fit.pictures}
    return tuple(name for name, source in sources.items() if source is not None)


def build_interactive_charts(clustering: Clustering) -> dict[str, ChartSpec]:
    """Every diagnostic chart of `clustering` by name, at the workbench's resolution."""
    plot_names = list_plot_names(clustering.fit)
    return {
        name: build(clustering, INTERACTIVE_RESOLUTION)
        for name, build in CHART_BUILDERS.items()
        if name in plot_names
    }


def validate_plot_name(name: str, method: Method[Any], given_params: Mapping[str, Any]) -> None:
    """Raise before the fit if its result will have no plot called `name`."""
    valid_names = ["clusters"]
    if method.curve_parameter and isinstance(given_params.get(method.curve_parameter), range | None):
        valid_names.append("curve")
    _validate_name(name, [*valid_names, *method.pictures, *_METHOD_INDEPENDENT_PLOTS], method)


def _validate_name(name: str, valid_names: Sequence[str], method: Method[Any]) -> None:
    if name not in valid_names:
        raise make_unknown_name_error(f"{method.name} plot called", name, valid_names)


def plot_clustering(name: str, clustering: Clustering) -> Figure:
    """A method-specific plot, the silhouettes, or the clusters on the embedding called `name`."""
    if name in EMBEDDING_NAMES:
        return _plot_embedding(EmbeddingSpec.from_options(name), clustering)
    _validate_name(name, [*list_plot_names(clustering.fit), *_METHOD_INDEPENDENT_PLOTS], clustering.method)
    return PLOT_FUNCTIONS[name](clustering)


def plot_on_columns(name: str, keys: Sequence[ColumnKey], clustering: Clustering) -> Figure:
    """The plot called `name`, which is one of `COLUMN_PLOTS`, on one or two columns of the input."""
    _validate_name(name, list_plot_names(clustering.fit), clustering.method)
    if name == "paths":
        return _plot_paths(clustering, keys)
    labels = clustering.labels[clustering.features.usable_mask]
    colors = choose_cluster_colors(clustering.prepared, clustering.labels)
    selection = select_column_axes(clustering.prepared, keys)
    return plot_axis_selection(
        selection, labels, format_plot_title(clustering), clustering.cluster_names, colors
    )


def plot_on_coordinates(coordinates: Any, axis_names: Sequence[str] | None, clustering: Clustering) -> Figure:
    """The clusters at user-supplied coordinates, one pair for each input row."""
    [coordinates] = clustering.dataset.align_rows(picture=coordinates)
    colors = choose_cluster_colors(clustering.prepared, clustering.labels)
    return plot_coordinates(
        coordinates,
        axis_names,
        clustering.labels,
        format_plot_title(clustering),
        colors,
        clustering.cluster_names,
    )


def choose_cluster_colors(prepared: PreparedData, labels: IntArray) -> IntArray:
    """The palette index of each cluster and then of noise in the scatter plot, which all plots share."""
    colors = get_default_colors(int(labels.max()) + 1)
    if labels.max() < NOISE_COLOR_INDEX:
        return colors
    if (graph := prepared.dataset.graph) is not None:
        return compute_graph_layout(graph.adjacency_matrix, labels).to_viewport(labels).colors
    labels = labels[prepared.features.usable_mask]
    viewport = Viewport.from_axes(select_plot_axes(prepared, labels), labels).clamp_aspect_ratio()
    colors[: labels.max() + 1] = viewport.colors[:-1]
    return colors


def select_plot_axes(
    prepared: PreparedData, labels: IntArray, column_indices: Sequence[int] = ()
) -> AxisSelection:
    """The axes that best separate `labels` (of the usable rows), or else the two `column_indices`."""
    preprocessor = prepared.preprocessor
    coordinates = get_plot_coordinates(prepared)
    is_rescaled = not (preprocessor.is_reduced or preprocessor.is_identity)
    if not is_rescaled or coordinates.points is not prepared.features.points:
        return select_axes(coordinates, coordinates, labels, column_indices)

    sample = preprocessor.to_original_units(coordinates.points[:: len(labels) // 1000 + 1])
    tolerance = 1e-12 * np.abs(sample).max(axis=0)

    def to_original_units(points: FloatArray) -> FloatArray:
        """Remove the rounding error of scaling, so that integer columns are detected."""
        values = preprocessor.to_original_units(points)
        rounded = np.round(values)
        return np.where(np.abs(values - rounded) < tolerance, rounded, values)

    original_columns = LazyColumns(coordinates.points, preprocessor.original_feature_names, to_original_units)
    return select_axes(coordinates, original_columns, labels, column_indices)


def get_plot_coordinates(prepared: PreparedData) -> LazyColumns:
    """The prepared points; MDS coordinates for a distance matrix; principal components for sparse data."""
    points = prepared.features.points
    if prepared.preprocessor.distance.is_precomputed:
        return LazyColumns(compute_landmark_mds(points), ["MDS of the distances, axis 1", "axis 2"])
    if is_sparse(points):
        points = fit_truncated_pca(points)[1]
        return LazyColumns(points, [f"component {number}" for number in range(1, points.shape[1] + 1)])
    return LazyColumns(points, prepared.preprocessor.feature_names)


def _plot_embedding(spec: EmbeddingSpec, clustering: Clustering) -> Figure:
    labels = clustering.labels[clustering.features.usable_mask]
    colors = choose_cluster_colors(clustering.prepared, clustering.labels)
    coordinates = _embed_points(clustering.prepared, spec)
    axis_names = make_axis_names(spec.method, 2)
    return plot_coordinates(
        coordinates, axis_names, labels, format_plot_title(clustering), colors, clustering.cluster_names
    )


def _embed_points(prepared: PreparedData, spec: EmbeddingSpec) -> FloatArray:
    """Embed the points as they were clustered, but never apply one nonlinear embedding to another."""
    if prepared.dataset.graph is not None:
        return prepared.dataset.embed_rows(spec, PreprocessOptions()).coordinates
    preprocessor, points = prepared.preprocessor, prepared.features.points
    if preprocessor.reduction and preprocessor.reduction.method == spec.method:
        return points
    if preprocessor.landmark_model:
        preprocessor, points = preprocessor.before_reduction, prepared.features.before_reduction.points
    distance = preprocessor.distance
    if spec.method == "pca":
        return spec.fit(points, distance if distance.is_precomputed else EUCLIDEAN)[1]
    if is_sparse(points):
        points = fit_truncated_pca(points)[1]
    return spec.fit(points, distance)[1]


def _plot_clusters(clustering: Clustering) -> Figure:
    title = format_plot_title(clustering)
    if (graph := clustering.dataset.graph) is not None:
        from covey.plots.network import plot_network

        node_names = graph.raw_cells[:, 0].to_list()
        return plot_network(graph.adjacency_matrix, clustering.labels, node_names, title)
    labels = clustering.labels[clustering.features.usable_mask]
    return plot_axis_selection(
        select_plot_axes(clustering.prepared, labels), labels, title, clustering.cluster_names
    )


def _plot_chart(name: str, clustering: Clustering) -> Figure:
    spec = CHART_BUILDERS[name](clustering, FIGURE_RESOLUTION)
    # With more than ten clusters, choosing the colors requires a layout of all the rows.
    colors = choose_cluster_colors(clustering.prepared, clustering.labels) if spec.has_clusters else None
    return render_chart(spec, colors)


def _plot_silhouettes(clustering: Clustering) -> Figure:
    from covey.plots.silhouettes import build_silhouette_chart

    if clustering.dataset.graph is not None:
        raise InputError("A silhouette needs distances, and a graph has none. Plot its clusters instead.")
    points, usable_mask = clustering.features.points, clustering.features.usable_mask
    distance = clustering.preprocessor.distance
    labels = clustering.labels[usable_mask]
    weights = None if clustering.weights is None else clustering.weights[usable_mask]
    operations_per_pair = 10 if distance.is_precomputed else 10 + points.shape[1]
    sample_size = max(_MAX_SILHOUETTE_OPERATIONS // (len(labels) * operations_per_pair), _MIN_SILHOUETTE_ROWS)
    grouped = group_by_cluster("The silhouette", points, labels, distance, None, weights)
    silhouettes = compute_silhouettes(grouped, sample_size)
    colors = choose_cluster_colors(clustering.prepared, clustering.labels)
    names = [f"{cluster}: {name}" for cluster, name in enumerate(clustering.cluster_names or ())]
    chart = build_silhouette_chart(
        silhouettes.values, labels, names or range(labels.max() + 1), silhouettes.weights
    )
    return render_chart(chart, colors)


def _plot_heatmap(clustering: Clustering) -> Figure:
    colors = choose_cluster_colors(clustering.prepared, clustering.labels)
    return plot_profile_heatmap(clustering, colors, format_plot_title(clustering))


def _plot_paths(clustering: Clustering, keys: Sequence[ColumnKey] = ()) -> Figure:
    """Mean-shift trajectories: in original units for `keys` or up to two columns, else in the features."""
    preprocessor = clustering.preprocessor
    points = to_dense(clustering.features.points)
    paths = clustering.fit.pictures["paths"]
    names = list(preprocessor.feature_names)
    if keys or len(preprocessor.original_feature_names) <= 2:
        names = list(preprocessor.original_feature_names)
        points = preprocessor.to_original_units(points)
        paths = np.array([preprocessor.to_original_units(positions) for positions in paths])
        if keys:
            indices = [find_column_index(key, names) for key in keys]
            names = [names[index] for index in indices]
            points, paths = points[:, indices], paths[:, :, indices]
        elif preprocessor.metric == "haversine" and names[0] == (find_location_names(names) or names)[0]:
            names, points, paths = names[::-1], points[:, ::-1], paths[:, :, ::-1]  # latitude on the y axis
    labels = clustering.labels[clustering.features.usable_mask]
    colors = choose_cluster_colors(clustering.prepared, clustering.labels)
    return plot_mean_shift_paths(points, labels, paths, names, format_plot_title(clustering), colors)


PLOT_FUNCTIONS: dict[str, Callable[[Clustering], Figure]] = {
    "clusters": _plot_clusters,
    **{name: partial(_plot_chart, name) for name in CHART_BUILDERS},
    "paths": _plot_paths,
    "silhouette": _plot_silhouettes,
    "heatmap": _plot_heatmap,
}
