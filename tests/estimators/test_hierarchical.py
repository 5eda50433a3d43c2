import numpy as np
import pytest
from sklearn import cluster
from sklearn.feature_extraction.image import grid_to_graph
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import covey

X = np.random.default_rng(0).standard_normal((80, 3))
CONNECTIVITY = kneighbors_graph(X, 4)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_clusters": 5, "linkage": "single"},
        {"n_clusters": None, "distance_threshold": 4.0},
        {"n_clusters": None, "distance_threshold": 0.6, "linkage": "average", "metric": "cosine"},
        {"n_clusters": 4, "linkage": "complete", "metric": "manhattan"},
        {"n_clusters": 4, "linkage": "average", "metric": "correlation"},
        {"n_clusters": 4, "linkage": "complete", "metric": "seuclidean"},
    ],
)
def test_agglomerative_matches_sklearn(params):
    model = covey.AgglomerativeClustering(**params).fit(X)
    reference = cluster.AgglomerativeClustering(compute_distances=True, **params).fit(X)
    assert (
        adjusted_rand_score(model.labels_, reference.labels_) == 1
        and model.n_clusters_ == reference.n_clusters_
    )
    assert np.array_equal(model.children_, np.sort(reference.children_, axis=1))
    np.testing.assert_allclose(model.distances_, reference.distances_, atol=1e-12)
    assert np.array_equal(model.predict(X[:9]), model.labels_[:9])


@pytest.mark.parametrize(
    "params",
    [
        {"n_clusters": 6},
        {"n_clusters": None, "distance_threshold": 3.0},
        {"n_clusters": 6, "linkage": "single", "connectivity": lambda rows: kneighbors_graph(rows, 4)},
        {"n_clusters": 6, "linkage": "average", "metric": "cosine"},
        {"n_clusters": 6, "linkage": "complete", "metric": "l1"},
    ],
)
def test_connectivity_matches_sklearn(params):
    params = {"connectivity": CONNECTIVITY} | params
    model, reference = (each.AgglomerativeClustering(**params).fit(X) for each in (covey, cluster))
    assert adjusted_rand_score(model.labels_, reference.labels_) == 1
    assert (
        np.array_equal(model.predict(X), model.labels_) and (np.diff(np.bincount(model.labels_)) <= 0).all()
    )


def test_non_adjacent_duplicates_are_not_merged():
    stripes = np.repeat([0.0, 1.0, 0.0], [24, 18, 12])[:, None]
    model = covey.AgglomerativeClustering(3, connectivity=grid_to_graph(9, 6)).fit(stripes)
    assert np.array_equal(model.labels_, np.repeat([0, 1, 2], [24, 18, 12]))


@pytest.mark.parametrize("metric", ["jaccard", "hamming"])
def test_boolean_metrics(metric):
    truth = np.arange(60) % 3
    rows = (np.arange(30) // 10 == truth[:, None]) ^ (np.random.default_rng(0).random((60, 30)) < 0.03)
    for model in covey.AgglomerativeClustering(3, linkage="average"), covey.HDBSCAN(15):
        assert adjusted_rand_score(model.set_params(metric=metric).fit(rows).predict(rows), truth) == 1


def test_zero_row_is_a_leaf_under_cosine_metric():
    model = covey.DivisiveClustering(2, metric="cosine").fit(np.vstack([X, np.zeros(3)]))
    assert model.n_leaves_ == 81 and model.labels_[-1] == -1 and model.children_[-1, 0] == 80


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"connectivity": np.eye(8)}, "connectivity"),
        ({"connectivity": CONNECTIVITY, "metric": "mahalanobis"}, "precomputed"),
        ({"metric": "jaccard"}, "Ward"),
        ({"metric": np.corrcoef}, "precomputed"),
        ({"metric": "correlation", "linkage": "average"}, "row 79"),
        ({"distance_threshold": 1}, "None"),
    ],
)
def test_unsupported_parameters_raise(params, message):
    with pytest.raises(ValueError, match=message):
        covey.AgglomerativeClustering(**params).fit(np.vstack([X[1:], np.ones(3)]))


def test_scipy_metric_params_are_validated():
    first_only = covey.DBSCAN(0.01, metric="sqeuclidean", metric_params={"w": [1, 0, 0]}).fit(X)
    assert adjusted_rand_score(first_only.labels_, covey.DBSCAN(0.1).fit(X[:, :1]).labels_) == 1
    with pytest.raises(ValueError, match="no correlation metric parameter 'V'"):
        covey.DBSCAN(metric="correlation", metric_params={"V": 1}).fit(X)
