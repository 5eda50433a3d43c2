"""Sparse distance matrices and suspicious input are treated as scikit-learn treats them."""

import warnings

import numpy as np
import pytest
import sklearn.cluster
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

import covey

_rng = np.random.default_rng(0)
POINTS = np.vstack([_rng.normal(center, 1, (40, 2)) for center in (0, 7, 14)])
DISTANCES = cdist(POINTS, POINTS)


@pytest.mark.parametrize("weights", [None, _rng.integers(1, 3, len(POINTS))])
@pytest.mark.parametrize("include_self", [False, True])
def test_dbscan_takes_a_sparse_distance_matrix(weights, include_self):
    points = np.vstack([POINTS[:-1], POINTS[:1]])  # a duplicate has a stored distance of 0
    graph = radius_neighbors_graph(points, 1.5, mode="distance", include_self=include_self)
    model, expected = (
        module.DBSCAN(0.8, metric="precomputed").fit(graph, sample_weight=weights)
        for module in (covey, sklearn.cluster)
    )
    core = expected.core_sample_indices_
    assert np.array_equal(model.core_sample_indices_, core)
    assert adjusted_rand_score(model.labels_[core], expected.labels_[core]) == 1
    assert np.array_equal(model.labels_ < 0, expected.labels_ < 0)
    assert np.array_equal(model.labels_, covey.DBSCAN(0.8).fit_predict(points, sample_weight=weights))
    assert np.array_equal(model.predict(cdist(points, points)), model.labels_)
    new_rows = sparse.csr_array(([0.1, 0.9], ([0, 1], [core[0], core[0]])), (3, len(points)))
    assert model.predict(new_rows).tolist() == [model.labels_[core[0]], -1, -1]


def test_hdbscan_takes_a_sparse_distance_matrix():
    graph = sparse.csr_array(np.where(DISTANCES < 9, DISTANCES, 0))
    model = covey.HDBSCAN(10, metric="precomputed").fit(graph)
    expected = sklearn.cluster.HDBSCAN(10, metric="precomputed", copy=True).fit(graph)
    assert adjusted_rand_score(model.labels_, expected.labels_) == 1
    np.testing.assert_allclose(model.probabilities_, expected.probabilities_)
    assert adjusted_rand_score(model.dbscan_clustering(1.2), expected.dbscan_clustering(1.2)) == 1


@pytest.mark.parametrize(("neighbor_count", "message"), [(2, "fewer than 5 neighbors"), (8, "disconnected")])
def test_hdbscan_rejects_too_few_distances(neighbor_count, message):
    graph = kneighbors_graph(POINTS, neighbor_count, mode="distance")
    with pytest.raises(ValueError, match=message):
        covey.HDBSCAN(metric="precomputed").fit(graph)


def collect_warning_categories(estimator, X):
    with warnings.catch_warnings(record=True, action="always") as records:
        estimator.fit(X)
    return {record.category for record in records}


@pytest.mark.parametrize(
    ("name", "params", "X", "should_warn"),
    [
        ("AgglomerativeClustering", {}, DISTANCES, True),
        ("AgglomerativeClustering", {}, DISTANCES + 1, False),
        ("SpectralClustering", {"n_clusters": 3, "gamma": 1e-3}, DISTANCES, True),
        ("SpectralClustering", {"n_clusters": 3, "affinity": "nearest_neighbors"}, POINTS, True),
        ("SpectralClustering", {"n_clusters": 3, "affinity": "precomputed"}, 1.0 * (DISTANCES < 3), True),
        ("SpectralClustering", {"n_clusters": 3, "affinity": "precomputed"}, np.tril(DISTANCES), True),
        ("SpectralClustering", {"n_clusters": 3, "gamma": 0.1}, POINTS, False),
        ("AffinityPropagation", {}, np.zeros((8, 2)), True),
        ("KMeans", {"n_clusters": 3, "init": POINTS[::40], "n_init": 5}, POINTS, True),
        ("KMeans", {"n_clusters": 3, "init": POINTS[::40]}, POINTS, False),
        ("MiniBatchKMeans", {"n_clusters": 5, "init_size": 3}, POINTS, True),
        ("DBSCAN", {"metric": "minkowski", "p": 2, "metric_params": {"p": 1}}, POINTS, True),
    ],
)
def test_warnings_match_scikit_learn(name, params, X, should_warn):
    categories = collect_warning_categories(getattr(covey, name)(**params), X)
    assert categories == collect_warning_categories(getattr(sklearn.cluster, name)(**params), X)
    assert bool(categories) == should_warn
