"""Detect clusters that have no measurable density dip, as is usual in many dimensions.

The statistic is the *cut rate*: the fraction of the edges of the mutual kNN graph that join two clusters,
divided by that fraction for shuffled labels. It is compared with two null models:

    Gaussian  k-means partitions of a Gaussian with the data's covariance. Its minor axes are shrunk until its
              neighbors are as close as the data's, because a curved manifold has a low cut rate too.
    random    random Voronoi partitions of the data. They cut few edges if the rows are clumps of
              near-duplicates.

A method may have optimized the labels on this very graph. So every partition is first replaced by the
cross-validated predictions of a linear discriminant, and then smoothed by one majority vote of the neighbors.
The agreement of those predictions with the labels is the *reproducibility*.
"""

from typing import NamedTuple

import numpy as np

from covey.embeddings.pca import fit_pca
from covey.methods.core.subsample import MAX_PROJECTION_AXES
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.spatial.knn import find_exact_neighbors
from covey.stats.quantization import add_jitter
from covey.validation.distances import compute_squared_distance_terms
from covey.validation.evaluation_sample import EvaluationSample, make_validation_rng
from covey.validation.grading import GraphSeparation
from covey.validation.stability import compute_best_jaccard, try_fit_predict

_MIN_AXES = 3  # in fewer dimensions, the dip test is the more powerful one
_MIN_ROWS = 40
_MAX_ROWS = 5000
_MIN_ROWS_PER_CLUSTER, _ROWS_PER_CLUSTER = 5, 20
_MAX_CLUSTERS = 500
_N_NEIGHBORS = 10
_OWN_VOTE_WEIGHT = 1.5
_N_FOLDS = 5
_COVARIANCE_SHRINKAGE = 0.1
_MAX_GAUSSIAN_DRAWS = 5
_N_RANDOM_PARTITIONS = 5
_RANDOM_CUT_FACTOR = 1.4  # random partitions also follow real gaps, so their cut rate understates the null's
_CUT_VARIANCE_FACTOR = 3  # cut edges share rows, so their count varies more than a Poisson count
_N_RADIUS_QUERIES = 150
_DECAY_RANGE, _N_BISECTIONS = (0.01, 5.0), 6


class _MutualGraph(NamedTuple):
    neighbors: IntArray  # (n_rows, _N_NEIGHBORS)
    is_mutual: BoolArray  # (n_rows, _N_NEIGHBORS)

    @classmethod
    def from_points(cls, points: FloatArray) -> _MutualGraph:
        neighbors = find_exact_neighbors(points, None, _N_NEIGHBORS + 1).indices[:, 1:]
        is_mutual = (neighbors[neighbors] == np.arange(len(points))[:, None, None]).any(axis=2)
        return cls(neighbors, is_mutual)

    def count_edges(self, labels: IntArray, n_clusters: int) -> FloatArray:
        """The symmetric matrix of edge counts between clusters, after one majority vote of the neighbors."""
        n_rows = len(labels)
        cells = np.arange(n_rows)[:, None] * n_clusters + labels[self.neighbors]
        votes = np.bincount(cells.ravel(), minlength=n_rows * n_clusters).reshape(n_rows, -1).astype(float)
        votes[np.arange(n_rows), labels] += _OWN_VOTE_WEIGHT
        labels = votes.argmax(axis=1)
        pairs = (labels[:, None] * n_clusters + labels[self.neighbors])[self.is_mutual]
        return np.bincount(pairs, minlength=n_clusters**2).reshape(n_clusters, -1).astype(float)


def measure_graph_separation(
    sample: EvaluationSample, n_clusters: int, row_budget: int, seed: int
) -> GraphSeparation | None:
    """Compare the cut rate with the null models, or return None if there are too few rows or dimensions.

    `row_budget` limits the rows of the graph, unless there are many clusters. It is also the total number of
    simulated rows, so a small sample gets several Gaussian draws.
    """
    sample = sample.take_distinct_rows(int(np.clip(_ROWS_PER_CLUSTER * n_clusters, row_budget, _MAX_ROWS)))
    labels = sample.labels
    sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
    if (
        sample.points.shape[1] < _MIN_AXES
        or len(sizes) < 2
        or n_clusters > _MAX_CLUSTERS
        or sizes.sum() < max(_MIN_ROWS, _MIN_ROWS_PER_CLUSTER * len(sizes))
    ):
        return None

    rng = make_validation_rng(seed, n_clusters)
    # Adjacent categories always have a gap, which the jitter fills.
    points = np.hstack([sample.continuous, add_jitter(sample.categorical, sample.category_steps, rng)])
    points = fit_pca(points, min(MAX_PROJECTION_AXES, points.shape[1])).project_points(points)
    points = points / abs(points).max()
    graph = _MutualGraph.from_points(points)
    predicted = _predict_held_out(points, labels, n_clusters)
    edge_counts = graph.count_edges(predicted, n_clusters)

    # The null partitions are balanced, and more clusters cut more edges, so tiny clusters must not count.
    fractions = sizes / sizes.sum()
    n_null_clusters = max(2, round(float(np.exp(-fractions @ np.log(fractions)))))
    n_draws = int(np.clip(row_budget // len(points), 1, _MAX_GAUSSIAN_DRAWS))
    gaussian_counts = _simulate_gaussian_edge_counts(points, n_null_clusters, n_draws, rng)
    random_counts = [
        graph.count_edges(_draw_voronoi_partition(points, n_null_clusters, rng), n_null_clusters)
        for _ in range(_N_RANDOM_PARTITIONS)
    ]
    null_cut_rate = min(
        np.mean([_compute_cut_rate(counts) for counts in gaussian_counts]),
        _RANDOM_CUT_FACTOR * np.median([_compute_cut_rate(counts) for counts in random_counts]),
    )
    null_pair_rate = np.mean(
        [
            np.average(_compute_worst_pair_cut_rates(counts), weights=counts.sum(axis=1))
            for counts in gaussian_counts
        ]
    )
    return GraphSeparation(
        cut_rate=_compute_cut_rate(edge_counts, z_score=1),
        null_cut_rate=float(null_cut_rate),
        reproducibility=_compute_reproducibility(labels, predicted),
        cluster_separation=1 - _compute_worst_pair_cut_rates(edge_counts) / (null_pair_rate + 1e-9),
        cluster_reproducibility=compute_best_jaccard(labels, predicted, n_clusters),
    )


def _predict_held_out(points: FloatArray, labels: IntArray, n_clusters: int) -> IntArray:
    """Cross-validated linear discriminant analysis with equal priors. Noise rows get a cluster too."""
    n_rows, n_axes = points.shape
    predicted = np.empty(n_rows, dtype=np.int64)
    folds = np.arange(n_rows) % _N_FOLDS
    for fold in range(_N_FOLDS):
        is_test = folds == fold
        is_train = ~is_test & (labels >= 0)
        train_points, train_labels = points[is_train], labels[is_train]
        sizes = np.bincount(train_labels, minlength=n_clusters)
        means = np.column_stack([np.bincount(train_labels, column, n_clusters) for column in train_points.T])
        means /= np.maximum(sizes, 1)[:, None]
        residuals = train_points - means[train_labels]
        scatter = residuals.T @ residuals
        ridge = np.trace(scatter) / n_axes * (_COVARIANCE_SHRINKAGE + n_axes / len(residuals)) + 1e-12
        coefficients = np.linalg.solve(scatter + ridge * np.eye(n_axes), means.T)
        intercepts = np.where(sizes > 0, -(means * coefficients.T).sum(axis=1) / 2, -np.inf)
        predicted[is_test] = (points[is_test] @ coefficients + intercepts).argmax(axis=1)
    return predicted


def _compute_reproducibility(labels: IntArray, predicted: IntArray) -> float:
    """The accuracy on the clustered rows, scaled from that of shuffled labels (0) to 1."""
    is_clustered = labels >= 0
    chance = np.square(np.bincount(labels[is_clustered]) / is_clustered.sum()).sum()
    accuracy = np.mean(predicted[is_clustered] == labels[is_clustered])
    return float(max(accuracy - chance, 0) / (1 - chance))


def _compute_cut_rate(edge_counts: FloatArray, z_score: float = 0) -> float:
    """A positive `z_score` gives an upper bound. The rate is 1 if one cluster has every edge."""
    total = edge_counts.sum()
    cut_count = total - np.trace(edge_counts)
    cut_count += z_score * np.sqrt(_CUT_VARIANCE_FACTOR * (cut_count + _CUT_VARIANCE_FACTOR))
    expected_count = total - np.square(edge_counts.sum(axis=1)).sum() / total
    return float(cut_count / expected_count) if expected_count else 1.0


def _compute_worst_pair_cut_rates(edge_counts: FloatArray) -> FloatArray:
    """For each cluster, the highest cut rate in a subgraph of itself and one other cluster."""
    volumes = np.diag(edge_counts)[:, None] + edge_counts
    rates = edge_counts * (volumes + volumes.T) / np.maximum(volumes * volumes.T, 1)
    np.fill_diagonal(rates, 0)
    return np.where(edge_counts.any(axis=1), rates.max(axis=1), 1)


def _draw_voronoi_partition(points: FloatArray, n_clusters: int, rng: np.random.Generator) -> IntArray:
    centers = points[rng.choice(len(points), n_clusters, replace=False)]
    return np.asarray(compute_squared_distance_terms(points, centers)[0].argmin(axis=1))


def _simulate_gaussian_edge_counts(
    points: FloatArray, n_clusters: int, n_draws: int, rng: np.random.Generator
) -> list[FloatArray]:
    draws = rng.normal(size=(n_draws, *points.shape))
    scales = _fit_gaussian_scales(points, draws[0])
    edge_counts = []
    for null_points in draws * scales:
        labels = try_fit_predict("kmeans", null_points, n_clusters=n_clusters, n_init=1)
        assert labels is not None, "the rows are distinct and outnumber the clusters"
        predicted = _predict_held_out(null_points, labels, n_clusters)
        edge_counts.append(_MutualGraph.from_points(null_points).count_edges(predicted, n_clusters))
    return edge_counts


def _fit_gaussian_scales(points: FloatArray, standard_normal: FloatArray) -> FloatArray:
    """The standard deviations on the principal axes, with a decay that matches the data's neighbor radius."""
    scales = points.std(axis=0)
    radius = _compute_relative_radius(points)
    if _compute_relative_radius(standard_normal * scales) <= radius:
        return np.asarray(scales)
    low, high = _DECAY_RANGE
    for _ in range(_N_BISECTIONS):
        decay = np.sqrt(low * high)
        decayed_scales = scales * np.exp(-decay * np.arange(len(scales)))
        if _compute_relative_radius(standard_normal * decayed_scales) > radius:
            low = decay
        else:
            high = decay
    return np.asarray(decayed_scales)


def _compute_relative_radius(points: FloatArray) -> float:
    """The median squared kNN radius of centered `points`, divided by their median squared norm."""
    pair_terms, squared_norms = compute_squared_distance_terms(points[:_N_RADIUS_QUERIES], points)
    pair_terms.partition(_N_NEIGHBORS, axis=1)
    squared_radius = np.median(pair_terms[:, _N_NEIGHBORS] + squared_norms)
    return float(squared_radius / np.median(np.square(points).sum(axis=1)))
