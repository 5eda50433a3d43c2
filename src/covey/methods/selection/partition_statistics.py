"""Named, unit-free statistics of one partition: how compact, separated and Gaussian its clusters are."""

from functools import cached_property

import numpy as np

from covey.methods.selection.generators import compute_cluster_means
from covey.methods.selection.settings import SETTINGS
from covey.methods.selection.space import SelectionSubsample
from covey.runtime import FloatArray, IntArray

type Statistics = dict[str, float]

_SILHOUETTE_SIZE = 400
_MAX_GAUSSIAN_AXES = 10
_MAX_DISCRIMINANT_AXES = 32
_COVARIANCE_FLOOR = 0.003  # relative to the mean variance of the axes
_BOUNDARY_WIDTH = 0.3  # relative to the distance from a cluster's center to its boundary


class PartitionMeasurer:
    """Measures partitions of one space. Statistics of pairs and covariances use a prefix of its points."""

    def __init__(self, subsample: SelectionSubsample) -> None:
        self._subsample = subsample
        self._space = space = subsample.space
        self._points = space.points[: SETTINGS.measured_size]
        # In diffuse data the silhouette decides almost alone, so it is worth measuring precisely.
        self._silhouette_size = len(self._points) if subsample.is_diffuse else _SILHOUETTE_SIZE
        log_radii = np.log(space.distances.mean(axis=1) + 1e-9)
        self._log_radii = log_radii - log_radii.mean()

    def measure_partition(self, labels: IntArray) -> Statistics:
        prefix_labels = np.unique(labels[: len(self._points)], return_inverse=True)[1]
        return {
            **_measure_sizes(labels),
            **self._measure_graph_cut(labels),
            **self._measure_silhouettes(prefix_labels),
            **self._measure_gaussians(prefix_labels),
            **self._measure_boundaries(prefix_labels),
            **self._measure_columns(prefix_labels),
            **self._measure_discrete_levels(prefix_labels),
        }

    @cached_property
    def _distance_matrices(self) -> dict[str, FloatArray]:
        directions = self._space.directions[: len(self._points)]
        return {
            prefix: _compute_distances(points, points[: self._silhouette_size])
            for prefix, points in (("", self._points), ("directional_", directions))
        }

    def _measure_graph_cut(self, labels: IntArray) -> Statistics:
        neighbors = self._space.neighbors
        n, k = neighbors.shape
        sizes = np.bincount(labels)
        fractions, n_clusters = sizes / n, len(sizes)
        pair_indices = labels[:, None] * n_clusters + labels[neighbors]
        links = np.bincount(pair_indices.ravel(), minlength=n_clusters**2).reshape(n_clusters, -1)
        links = (links + links.T) / 2
        np.fill_diagonal(links, 0)
        cut_fraction = links.sum() / (n * k)
        # Relative to a random graph, in which the edges that leave a cluster depend only on the sizes.
        conductances = links.sum(axis=1) / (k * sizes * (1 - fractions))
        worst_links = (links / (k * np.minimum(sizes[:, None], sizes))).max(axis=1)
        crossing = np.count_nonzero(labels[neighbors] != labels[:, None], axis=1)
        relative_radii = self._log_radii - (np.bincount(labels, self._log_radii) / sizes)[labels]
        return {
            "log_cut": np.log(cut_fraction / (1 - fractions @ fractions) + 0.003),
            "modularity": 1 - cut_fraction - fractions @ fractions,
            "mean_log_conductance": np.log(conductances + 0.003).mean(),
            "max_log_conductance": np.log(conductances.max() + 0.003),
            "weighted_log_link": fractions @ np.log(worst_links + 0.003),
            "max_log_link": np.log(worst_links.max() + 0.003),
            "outvoted_fraction": np.sqrt(np.mean(2 * crossing > k)),
            "boundary_sparsity": relative_radii
            @ crossing
            / (crossing.sum() + k)
            / (relative_radii.std() + 0.01),
            "density_variation": np.sqrt(max(self._log_radii.var() - relative_radii.var(), 0)),
        }

    def _measure_silhouettes(self, labels: IntArray) -> Statistics:
        scored, sizes = labels[: self._silhouette_size], np.bincount(labels)
        rows, scored_sizes = np.arange(len(scored)), np.bincount(scored)
        statistics: Statistics = {}
        for prefix, distances in self._distance_matrices.items():
            means = compute_cluster_means(distances, labels)  # (n_clusters, n_scored)
            own = means[scored, rows] * (sizes / np.maximum(sizes - 1, 1))[scored]
            means[scored, rows] = distances[:, 0].max() * 2
            other = means.min(axis=0)
            silhouettes = np.where(sizes[scored] > 1, (other - own) / (np.maximum(own, other) + 1e-12), 0)
            statistics[f"{prefix}silhouette"] = silhouettes.mean()
            statistics[f"{prefix}min_silhouette"] = (
                (np.bincount(scored, silhouettes) + silhouettes.mean()) / (scored_sizes + 1)
            ).min()
        return statistics

    def _measure_gaussians(self, labels: IntArray) -> Statistics:
        """The classification log-likelihood per point that the clusters gain over one Gaussian."""
        n, sizes = len(labels), np.bincount(labels)
        residuals = self._points - compute_cluster_means(self._points, labels)[labels]
        unexplained = np.square(residuals).sum() / (n * self._points.var(axis=0).sum())
        residuals = residuals[:, :_MAX_GAUSSIAN_AXES]
        d = residuals.shape[1]
        floor = _COVARIANCE_FLOOR * self._space.variances[:d].mean() * np.eye(d)
        products = (residuals[:, :, None] * residuals[:, None, :]).reshape(n, -1)
        covariances = compute_cluster_means(products, labels).reshape(-1, d, d)
        pooled = np.tensordot(sizes / n, covariances, 1)
        shrinkage = ((d + 2) / (sizes + d + 2))[:, None, None]
        covariances = (1 - shrinkage) * covariances + shrinkage * pooled
        total_log_det = np.linalg.slogdet(np.cov(self._points[:, :d].T, bias=True) + floor)[1]
        entropy, penalty = _compute_entropy(sizes), (len(sizes) - 1) * d / n
        tied_gain = (total_log_det - np.linalg.slogdet(pooled + floor)[1]) / 2
        full_gain = (total_log_det - sizes @ np.linalg.slogdet(covariances + floor)[1] / n) / 2
        return {
            "explained_variance": 1 - unexplained,
            "log_variance_ratio": np.log(
                (1.001 - unexplained) / (unexplained + 0.001) / max(len(sizes) - 1, 1)
            ),
            "tied_gain": tied_gain - entropy - penalty,
            "full_gain": full_gain - entropy - penalty * (d + 3) / 2,
            "tied_gain_per_nat": tied_gain / (entropy + 0.05),
        }

    def _measure_boundaries(self, labels: IntArray) -> Statistics:
        """Compare the density at the linear discriminant boundaries with that at the clusters' centers."""
        points = self._points[:, :_MAX_DISCRIMINANT_AXES]
        rows, sizes = np.arange(len(labels)), np.bincount(labels)
        centers = compute_cluster_means(points, labels)
        residuals = points - centers[labels]
        pooled = residuals.T @ residuals / len(points)
        ridge = np.trace(pooled) / len(points) + _COVARIANCE_FLOOR * self._space.variances.mean()
        whitening = np.linalg.inv(np.linalg.cholesky(pooled + ridge * np.eye(len(pooled)))).T
        points, centers = points @ whitening, centers @ whitening
        separations = _compute_distances(centers, centers) + 1e-6
        scores = points @ centers.T - np.square(centers).sum(axis=1) / 2
        # 0 on the boundary with another cluster, and 1 at the center of the point's own cluster.
        margins = 2 * (scores[rows, labels, None] - scores) / np.square(separations[labels])
        margins[rows, labels] = np.inf
        np.fill_diagonal(separations, separations.max() + 1)
        nearest = separations.argmin(axis=1)
        nearest_margins = margins[rows, nearest[labels]]
        at_boundary = np.bincount(labels, abs(nearest_margins) < _BOUNDARY_WIDTH)
        at_center = np.bincount(labels, abs(nearest_margins - 1) < _BOUNDARY_WIDTH)
        log_dips = np.log((2 * at_boundary + 1) / (at_center + 1) + 0.03)
        log_separations = np.log(separations.min(axis=1) + 0.1)
        return {
            "weighted_log_dip": sizes @ log_dips / len(labels),
            "max_log_dip": log_dips.max(),
            "weighted_log_separation": sizes @ log_separations / len(labels),
            "min_log_separation": log_separations.min(),
            "misclassified_fraction": np.sqrt(np.mean(margins.min(axis=1) < 0)),
        }

    @cached_property
    def _centered_columns(self) -> FloatArray:
        rows = self._subsample.rows
        columns = rows[:, np.ptp(rows, axis=0) > 0]
        columns = columns - columns.mean(axis=0)
        return np.asarray(columns / abs(columns).max())

    def _measure_columns(self, labels: IntArray) -> Statistics:
        """In how many columns neighboring clusters differ. Real classes seldom differ in only one."""
        columns, fractions = self._centered_columns, np.bincount(labels) / len(labels)
        centers = compute_cluster_means(columns, labels)
        distances = _compute_distances(centers, centers)
        np.fill_diagonal(distances, np.inf)
        squares = np.square(centers - centers[distances.argmin(axis=1)]) + 1e-30
        log_breadths = np.log(np.square(squares.sum(axis=1)) / np.square(squares).sum(axis=1))
        variances = np.square(columns).mean(axis=0) + 1e-300
        explained = fractions @ np.square(centers) / variances
        spreads = np.bincount(labels, np.square(columns - centers[labels]).sum(axis=1)) / np.bincount(labels)
        log_spreads = np.log(spreads / variances.sum() + 0.003)
        return {
            "min_log_breadth": log_breadths.min(),
            "weighted_log_breadth": fractions @ log_breadths,
            "max_column_dependence": -np.log(1.01 - explained.max()),
            "median_column_dependence": np.median(explained),
            "spread_variation": np.sqrt(fractions @ np.square(log_spreads - fractions @ log_spreads)),
        }

    def _measure_discrete_levels(self, labels: IntArray) -> Statistics:
        """How far the partition only repeats the levels of a few discrete columns."""
        codes = self._subsample.discrete_codes
        if not codes.shape[1]:
            return {"single_column_information": 0, "column_information_ratio": 0}
        sizes, n_levels = np.bincount(labels), SETTINGS.max_discrete_levels
        cells = (np.arange(codes.shape[1]) * len(sizes) + labels[:, None]) * n_levels + codes
        counts = np.bincount(cells.ravel(), minlength=codes.shape[1] * len(sizes) * n_levels)
        tables = counts.reshape(codes.shape[1], -1, n_levels)
        entropy = float(_compute_entropy(sizes))
        information = (
            entropy + _compute_entropy(tables.sum(axis=1)) - _compute_entropy(tables.reshape(len(tables), -1))
        )
        # Independent columns share at most the partition's entropy. Correlated ones repeat it.
        return {
            "single_column_information": information.max() / (entropy + 0.01),
            "column_information_ratio": np.log1p(information.sum() / (entropy + 0.01)),
        }


def _measure_sizes(labels: IntArray) -> Statistics:
    sizes = np.bincount(labels)
    return {
        "log_cluster_count": np.log(len(sizes)),
        "size_entropy": _compute_entropy(sizes),
        "size_imbalance": np.log(len(sizes)) - _compute_entropy(sizes),
        "largest_fraction": sizes.max() / len(labels),
        "log_smallest_size": np.log(sizes.min()),
    }


def _compute_entropy(counts: np.ndarray) -> FloatArray:
    """The entropy in nats along the last axis."""
    fractions = counts / counts.sum(axis=-1, keepdims=True)
    return np.asarray(-(fractions * np.log(fractions + 1e-300)).sum(axis=-1))


def _compute_distances(points: FloatArray, others: FloatArray) -> FloatArray:
    distances = points @ (-2 * others.T)
    distances += np.square(others).sum(axis=1)
    distances += np.square(points).sum(axis=1)[:, None]
    return np.sqrt(np.maximum(distances, 0, out=distances), out=distances)
