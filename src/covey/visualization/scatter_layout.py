"""Two-dimensional coordinates of a clustering's rows, for the workbench and for animations.

Coordinates are fractions of a viewport that holds the bulk of the rows, so 32-bit floats are precise enough
in any units. A layout can show any clustering of the same preprocessed rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from covey.embeddings.reduction import EmbeddingSpec
from covey.io.column_names import make_default_names
from covey.pipeline.array_dataset import ArrayDataset
from covey.pipeline.clustering import Clustering
from covey.pipeline.options import PreprocessOptions
from covey.plots.annotations import compute_cluster_anchors
from covey.plots.axis_selection import AxisSelection, select_default_axes
from covey.plots.colors import choose_colors
from covey.plots.graph_layout import compute_graph_layout
from covey.plots.sampling import compute_cluster_means
from covey.plots.scales import Axis
from covey.plots.viewport import Viewport, ensure_two_axes
from covey.runtime import BoolArray, FloatArray, IntArray, make_unknown_name_error
from covey.spatial.sparse import is_sparse
from covey.visualization.clustering_figures import get_plot_coordinates, select_plot_axes

NONLINEAR_PROJECTIONS = ("spectral", "tsne")
_EMBEDDING_AXIS_NAMES = {"pca": "principal component", "spectral": "spectral axis", "tsne": "t-SNE axis"}
_MAX_PROJECTION_ROWS = 2000  # in the least-squares fit of the projection
_MAX_PROJECTION_COLUMNS = _MAX_PROJECTION_ROWS // 4
_MAX_PROJECTION_ERROR = 0.01  # mean absolute error, in fractions of the viewport
_MAX_NUMBERED_CLUSTERS = 50


class AxisRange(NamedTuple):
    """The fraction f has the value v = low + f * (high - low), or t * sinh(v) for a `linear_threshold` t."""

    name: str
    low: float
    high: float
    linear_threshold: float = 0.0
    hides_ticks: bool = False  # the values have no interpretable unit


class AffineProjection(NamedTuple):
    """The affine map from preprocessed features to layout coordinates."""

    origin: FloatArray
    matrix: FloatArray  # (n_features, 2)
    offset: FloatArray  # the image of `origin`

    def project_points(self, points: FloatArray) -> FloatArray:
        return np.asarray((points - self.origin) @ self.matrix + self.offset)

    def project_covariances(self, covariances: FloatArray) -> FloatArray:
        """`covariances` holds a full matrix, or only its diagonal, for each component."""
        if covariances.ndim == 2:
            return np.asarray(np.einsum("kd,da,db->kab", covariances, self.matrix, self.matrix))
        return self.matrix.T @ covariances @ self.matrix


@dataclass(frozen=True, eq=False)
class ScatterLayout:
    coordinates: FloatArray  # (2, n_input_rows); NaN for a row that is not drawn
    axis_ranges: tuple[AxisRange, AxisRange]
    aspect_ratio: float | None  # height over width, if both axes have the same unit
    note: str
    projection: AffineProjection | None = None  # None for a nonlinear layout
    edges: IntArray | None = None  # of a graph: pairs of row indices

    def select_rows(self, row_indices: IntArray) -> ScatterLayout:
        if len(row_indices) == self.coordinates.shape[1]:
            return self
        return replace(self, coordinates=self.coordinates[:, row_indices], edges=None)

    def compute_centroids(self, labels: IntArray, n_clusters: int) -> FloatArray:
        """Each cluster's mean coordinates, or NaN if none of its rows is drawn."""
        drawn_labels = np.where(np.isfinite(self.coordinates[0]), labels, -1)
        return compute_cluster_means(self.coordinates, drawn_labels, n_clusters)

    def compute_covariances(self, labels: IntArray, n_clusters: int) -> FloatArray:
        """The (n_clusters, 2, 2) covariances of the coordinates."""
        centroids = np.vstack([self.compute_centroids(labels, n_clusters), [0, 0]])  # label -1 is last
        x, y = self.coordinates - centroids[labels].T
        products = np.stack([x * x, x * y, x * y, y * y])
        drawn_labels = np.where(np.isfinite(x), labels, -1)
        return compute_cluster_means(products, drawn_labels, n_clusters).reshape(-1, 2, 2)

    def assign_colors(
        self, labels: IntArray, n_clusters: int, fixed_colors: IntArray | None = None
    ) -> IntArray:
        return choose_colors(np.nan_to_num(self.compute_centroids(labels, n_clusters)), fixed_colors)

    def compute_label_positions(self, labels: IntArray) -> FloatArray:
        """The position of each of the first clusters' numbers; -1 for a cluster that is not drawn."""
        stride = len(labels) // 100_000 + 1
        coordinates, labels = self.coordinates[:, ::stride], labels[::stride]
        labels = np.where(labels < _MAX_NUMBERED_CLUSTERS, labels, -1)
        is_drawn = np.isfinite(coordinates[0])
        limits = np.array([[0.0, 1], [0, 1]])
        n_clusters = int(labels.max()) + 1
        return compute_cluster_anchors(
            coordinates[:, is_drawn], labels[is_drawn], limits, n_clusters
        ).positions


def build_clustering_layout(
    clustering: Clustering, projection: str = "best", axis_columns: Sequence[str] | None = None
) -> ScatterLayout:
    """`projection` is "best" to separate the clusters, "columns" for `axis_columns`, or an embedding."""
    usable_mask = clustering.features.usable_mask
    if (graph := clustering.dataset.graph) is not None:
        positions, edges = compute_graph_layout(graph.adjacency_matrix, clustering.fit.labels)[:2]
        selection = AxisSelection([Axis("", values) for values in positions.T], has_equal_units=True)
        return replace(_build_layout(selection, clustering.labels, usable_mask, None), edges=edges)

    labels = clustering.labels[usable_mask]
    column_names = list_axis_columns(clustering)
    if projection in _EMBEDDING_AXIS_NAMES:
        selection = _compute_embedding_axes(get_plot_coordinates(clustering.prepared).points, projection)
    elif projection == "columns" and len(column_names) > 2:
        indices = [_find_column_index(name, column_names) for name in axis_columns or column_names[:2]]
        selection = select_plot_axes(clustering.prepared, labels, indices[:2])
    elif projection in ("best", "columns"):
        selection = select_plot_axes(clustering.prepared, labels)
    else:
        raise make_unknown_name_error("projection", projection, ["best", "columns", *_EMBEDDING_AXIS_NAMES])
    if projection in NONLINEAR_PROJECTIONS:
        return _build_layout(selection, labels, usable_mask, None, hides_ticks=True)
    return _build_layout(selection, labels, usable_mask, clustering.features.points)


def build_array_layout(points: FloatArray, labels: IntArray) -> ScatterLayout:
    """The layout of an array that best separates its true classes."""
    selection = select_default_axes(points, labels, make_default_names(points.shape[1]))
    return _build_layout(selection, labels, np.ones(len(labels), bool), points)


def list_axis_columns(clustering: Clustering) -> tuple[str, ...]:
    """The valid `axis_columns` of `build_clustering_layout`."""
    preprocessor = clustering.preprocessor
    if (
        clustering.dataset.graph is not None
        or preprocessor.is_reduced
        or preprocessor.distance.is_precomputed
        or is_sparse(clustering.features.points)
    ):
        return ()
    return preprocessor.original_feature_names


def _find_column_index(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise make_unknown_name_error("column", name, names)
    return names.index(name)


def _compute_embedding_axes(points: FloatArray, method: str) -> AxisSelection:
    n_components = min(2, points.shape[1]) if method == "pca" else 2
    spec = EmbeddingSpec.from_options(method, n_components)
    coordinates = ArrayDataset(points).embed_rows(spec, PreprocessOptions()).coordinates
    axes = [
        Axis(f"{_EMBEDDING_AXIS_NAMES[method]} {number}", values)
        for number, values in enumerate(coordinates.T, start=1)
    ]
    return AxisSelection(axes, has_equal_units=method != "spectral")


def _build_layout(
    selection: AxisSelection, labels: IntArray, usable_mask: BoolArray, points: Any, hides_ticks: bool = False
) -> ScatterLayout:
    """`selection`, `labels` and `points` hold the usable rows. If `points` is None, fit no projection."""
    selection = ensure_two_axes(selection)
    viewport = Viewport.from_axes(selection, labels)
    coordinates = viewport.to_axes_fractions(viewport.positions)
    finite_indices = np.flatnonzero(viewport.is_finite)

    notes = [selection.note] if selection.note else []
    if viewport.is_jittered:
        notes.append("equal values jittered")
    if n_hidden := len(usable_mask) - len(finite_indices):
        is_drawn = usable_mask.copy()
        is_drawn[usable_mask] = viewport.is_finite
        drawn_coordinates = coordinates
        coordinates = np.full((2, len(usable_mask)), np.nan, drawn_coordinates.dtype)
        coordinates[:, is_drawn] = drawn_coordinates
        notes.append(f"{n_hidden:,} with missing values not drawn")

    x_range, y_range = (
        AxisRange(axis.name, low, high, axis.linear_threshold, hides_ticks or not axis.name)
        for axis, (low, high) in zip(selection.axes, viewport.limits, strict=True)
    )
    projection = None
    if points is not None and not is_sparse(points):
        sample_indices = finite_indices[:: len(finite_indices) // _MAX_PROJECTION_ROWS + 1]
        unjittered = np.stack([axis.positions[sample_indices] for axis in selection.axes])
        projection = _fit_projection(points[sample_indices], viewport.to_axes_fractions(unjittered).T)
    return ScatterLayout(coordinates, (x_range, y_range), viewport.aspect_ratio, "; ".join(notes), projection)


def _fit_projection(points: FloatArray, coordinates: FloatArray) -> AffineProjection | None:
    """Recover the map by least squares, which works for any linear choice of axes. None if it fits badly."""
    if points.shape[1] > _MAX_PROJECTION_COLUMNS:
        return None
    origin, offset = points.mean(axis=0), coordinates.mean(axis=0)
    projection = AffineProjection(origin, np.linalg.lstsq(points - origin, coordinates - offset)[0], offset)
    error = np.abs(projection.project_points(points) - coordinates).mean()
    return projection if error < _MAX_PROJECTION_ERROR else None
