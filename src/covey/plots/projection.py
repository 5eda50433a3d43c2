"""Linear 2D projections that show clusters: PCA and Fisher's linear discriminant analysis (LDA).

With nearly as many columns as rows, LDA separates arbitrary labels. It is therefore restricted to the
leading principal components, whose number is limited by the cluster sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from covey.embeddings.pca import fit_pca
from covey.plots.sampling import compute_cluster_means, create_plot_rng
from covey.runtime import FloatArray, IntArray

_MAX_COMPONENTS = 50
_SHRINKAGE = 0.05
_MAX_REFINED_CLUSTERS = 50  # clusters
_SEPARATION_THRESHOLD = 8  # standard deviations
_N_NEIGHBORS = 5


@dataclass(frozen=True)
class ProjectionAxis:
    kind: str
    weights: FloatArray  # one for each column

    def format_label(self, column_names: Sequence[str], stds: FloatArray) -> str:
        """The kind of axis, followed by the signed names of the columns with the largest loadings."""
        weights = self.weights * stds
        top_columns = np.argsort(-np.abs(weights), kind="stable")[:3]
        top_columns = top_columns[np.abs(weights[top_columns]) >= 0.4 * np.abs(weights).max()]
        if sum(len(column_names[column]) for column in top_columns) > 40:
            top_columns = top_columns[:2]
        terms = [
            ("+" if weights[column] >= 0 else "\N{MINUS SIGN}") + column_names[column]
            for column in top_columns
        ]
        return f"{self.kind}: {', '.join(terms)}"


def compute_pca_axes(points: FloatArray) -> list[ProjectionAxis]:
    return _build_pca_axes(_compute_principal_directions(points, 2))


def compute_lda_and_pca_axes(
    points: FloatArray, labels: IntArray
) -> tuple[list[ProjectionAxis], list[ProjectionAxis]]:
    """`labels` must be consecutive from 0, with at least two clusters."""
    n_components = int(np.clip(min(len(points) / 10, np.median(np.bincount(labels)) / 2), 3, _MAX_COMPONENTS))
    axes = _compute_principal_directions(points, n_components)
    basis = np.eye(points.shape[1]) if points.shape[1] <= n_components else axes
    return _build_lda_axes(points, labels, basis), _build_pca_axes(axes)


def _build_pca_axes(axes: FloatArray) -> list[ProjectionAxis]:
    return [_build_axis(f"principal component {index + 1}", axes[:, index]) for index in range(2)]


def _build_lda_axes(points: FloatArray, labels: IntArray, basis: FloatArray) -> list[ProjectionAxis]:
    first, second = (basis @ _compute_lda_directions(points @ basis, labels)).T
    if labels.max() > 1:
        return [_build_axis("discriminant 1", first), _build_axis("discriminant 2", second)]
    # Two clusters have one discriminant. The second axis is the first PC of the residuals.
    centered = points - points.mean(axis=0)
    projected = centered @ first
    slopes = np.linalg.lstsq(projected[:, None], centered)[0][0]
    residual_direction = _compute_principal_directions(centered - np.outer(projected, slopes), 2)[:, 0]
    second = residual_direction - first * (slopes @ residual_direction)
    return [_build_axis("discriminant", first), _build_axis("main remaining spread", second)]


def compute_knn_purity(coordinates: FloatArray, labels: IntArray) -> float:
    """The fraction of nearest neighbors in the 2D `coordinates` that are in the same cluster."""
    stds = coordinates.std(axis=0)
    x, y = ((coordinates - coordinates.mean(axis=0)) / np.where(stds > 0, stds, 1)).T.astype(np.float32)
    # Jitter by about one marker's size, because a smaller gap is not visible.
    x, y = (x, y) + create_plot_rng().standard_normal((2, len(x)), np.float32) * 0.03
    squared_distances = np.square(x[:, None] - x) + np.square(y[:, None] - y)
    np.fill_diagonal(squared_distances, np.inf)
    n_neighbors = min(_N_NEIGHBORS, len(x) - 1)
    is_neighbor = (
        squared_distances <= np.partition(squared_distances, n_neighbors - 1, axis=1)[:, [n_neighbors - 1]]
    )
    return float(np.count_nonzero(is_neighbor & (labels[:, None] == labels)) / np.count_nonzero(is_neighbor))


def compute_between_variance_ratio(columns: FloatArray, labels: IntArray) -> FloatArray:
    """The ratio of between-cluster variance to total variance, for each column."""
    centered = columns - columns.mean(axis=0)
    between = np.square(compute_cluster_means(centered.T, labels, int(labels.max()) + 1)).T @ np.bincount(
        labels
    )
    ratio: FloatArray = between / np.maximum(np.square(centered).sum(axis=0), np.finfo(float).tiny)
    return ratio


def _compute_lda_directions(points: FloatArray, labels: IntArray) -> FloatArray:
    """The two leading LDA directions, as columns, with a shrunk within-cluster covariance."""
    stds = points.std(axis=0)
    stds[stds <= 1e-9 * stds.max()] = np.inf  # constant up to rounding error
    scaled = (points - points.mean(axis=0)) / stds
    centers = compute_cluster_means(scaled.T, labels, int(labels.max()) + 1)
    row_centers = centers[labels]
    within_covariance = (scaled - row_centers).T @ (scaled - row_centers) / len(points)
    ridge = _SHRINKAGE * np.trace(within_covariance) / len(within_covariance) + 1e-9
    variances, axes = np.linalg.eigh(within_covariance + ridge * np.eye(len(within_covariance)))
    whitener = axes / np.sqrt(variances)
    _, rotation = np.linalg.eigh(whitener.T @ (row_centers.T @ row_centers) @ whitener)
    plane = rotation[:, :-3:-1]
    if 3 < len(centers) <= _MAX_REFINED_CLUSTERS:
        plane = _refine_plane(plane, centers @ whitener)
    directions: FloatArray = whitener @ plane / stds[:, None]
    return directions


def _refine_plane(plane: FloatArray, centers: FloatArray) -> FloatArray:
    """Rotate the plane to separate overlapping clusters: LDA favors pairs that are already far apart."""
    first, second = np.triu_indices(len(centers), 1)
    differences = centers[first] - centers[second]
    for step in np.geomspace(0.3, 0.01, 60):
        projected_differences = differences @ plane
        squared_distances = np.square(projected_differences).sum(axis=1, keepdims=True)
        if squared_distances.min() > _SEPARATION_THRESHOLD**2:
            break
        gradient = differences.T @ (
            projected_differences * np.exp((squared_distances.min() - squared_distances) / 8)
        )
        gradient -= plane @ (plane.T @ gradient)
        plane = np.linalg.qr(plane + step * gradient / (np.linalg.norm(gradient) + 1e-6))[0]
    return plane


def _compute_principal_directions(points: FloatArray, n_components: int) -> FloatArray:
    return fit_pca(points, n_components).axes.T


def _build_axis(kind: str, weights: FloatArray) -> ProjectionAxis:
    """Make the largest weight positive, so that the plot's orientation is deterministic."""
    return ProjectionAxis(kind, -weights if weights[np.abs(weights).argmax()] < 0 else weights)
