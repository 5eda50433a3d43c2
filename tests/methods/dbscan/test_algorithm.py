import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets

import covey
from covey.methods.dbscan import parameter_selection
from covey.methods.dbscan.grid_backend import GridTooDenseError
from covey.metrics import adjusted_rand


def run_reference_dbscan(distances, eps, min_samples, weights):
    is_neighbor = distances <= eps
    is_core = is_neighbor @ weights >= min_samples
    clusters = connected_components(is_neighbor[is_core][:, is_core])[1]
    to_cores = distances[:, is_core]
    return np.where(to_cores.min(axis=1) <= eps, clusters[to_cores.argmin(axis=1)], -1), is_core


def assert_same_partition(labels, expected):
    assert np.array_equal(labels < 0, expected < 0) and adjusted_rand(labels, expected) == 1


@pytest.mark.parametrize(
    ("n_features", "metric"),
    [(d, "euclidean") for d in (1, 2, 3, 6, 30)]
    + [(2, "cityblock"), (3, "chebyshev"), (15, "cityblock"), (4, "cosine"), (2, "precomputed")],
)
@pytest.mark.parametrize(("quantile", "min_samples"), [(0.003, 9), (0.02, 60), (0.3, 700)])
def test_matches_reference_implementation(n_features, metric, quantile, min_samples):
    rows = datasets.make_blobs(1200, n_features, centers=6, random_state=n_features)[0]
    weights = np.random.default_rng(0).integers(1, 4, len(rows))
    distances = cdist(rows, rows, metric.replace("precomputed", "euclidean"))
    eps, data = 1.0001 * np.quantile(distances, quantile), distances if metric == "precomputed" else rows
    result = covey.cluster(
        data, "dbscan", eps=eps, min_samples=min_samples, metric=metric, sample_weight=weights
    )
    labels, is_core = run_reference_dbscan(distances, eps, min_samples, weights)
    assert_same_partition(result.labels, labels)
    assert np.array_equal(result.per_row["is_core"], is_core)
    assert np.array_equal(result.predict(data), result.labels)


@pytest.mark.parametrize("n_features", [2, 3, 5, 20])
def test_eps_is_inclusive_and_ties_match_predict(n_features):
    rows = np.zeros((500, n_features))
    rows[:, :2] = np.random.default_rng(0).integers(0, 90, (500, 2))
    result = covey.cluster(rows, "dbscan", eps=5, min_samples=7)
    labels, is_core = run_reference_dbscan(cdist(rows, rows), 5, 7, np.ones(500))
    assert_same_partition(result.labels[is_core], labels[is_core])
    assert np.array_equal(result.labels < 0, labels < 0) and np.array_equal(
        result.per_row["is_core"], is_core
    )
    assert np.array_equal(result.predict(rows), result.labels)


def test_multithreaded_fit_matches_sklearn():
    rows = np.random.default_rng(0).random((40_000, 2))
    model, reference = covey.DBSCAN(0.007, n_jobs=4).fit(rows), cluster.DBSCAN(0.007).fit(rows)
    cores = reference.core_sample_indices_
    assert np.array_equal(model.core_sample_indices_, cores) and np.array_equal(
        model.components_, rows[cores]
    )
    assert_same_partition(model.labels_[cores], reference.labels_[cores])
    assert np.array_equal(model.labels_ < 0, reference.labels_ < 0)


def test_dense_adjacent_cells_fall_back_to_kdtree(monkeypatch):
    raised = []
    monkeypatch.setattr(GridTooDenseError, "__init__", lambda self: raised.append(self))
    positions = np.linspace(0, 1, 30_000)
    rows = np.vstack([np.column_stack([positions, positions + shift]) for shift in (0, 1)])
    labels = covey.cluster(rows, "dbscan", eps=0.7, min_samples=5).labels
    assert raised and np.array_equal(labels, np.repeat([0, 1], 30_000))


def test_distant_row_is_noise():
    rows = np.array([(0, 0), (0, 1), (1, 0), (1e15, 1e15)])
    assert covey.cluster(rows, "dbscan", eps=1, min_samples=2).labels.tolist() == [0, 0, 0, -1]


@pytest.mark.parametrize("n_features", [2, 5])
def test_memory_is_linear_for_large_eps(n_features):
    rows = np.random.default_rng(0).standard_normal((30_000, n_features))
    covey.cluster(rows[:99], "dbscan", eps=2)
    tracemalloc.start()
    result, peak = covey.cluster(rows, "dbscan", eps=2), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_clusters == 1 and peak < 30e6


def test_border_point_joins_nearest_core_in_any_row_order():
    values = np.array([0, 0.1, 0.2, 0.3, 1.21, 2.1, 2.2, 2.3, 2.4])
    for rows in (values, values[::-1]):
        result = covey.cluster(rows, "dbscan", eps=0.95, min_samples=4)
        assert np.array_equal(result.labels == 0, rows > 1) and result.confidence[4] == pytest.approx(0.75)


def test_large_offset_preserves_labels():
    rows = 1.7e9 + np.array([0, 1, 2, 3, 10, 11, 12, 13])
    assert covey.cluster(rows, "dbscan", eps=1.5, min_samples=2).labels.tolist() == [0] * 4 + [1] * 4


def test_haversine_eps_is_km_but_radians_for_estimator():
    cities = np.repeat([(51.5, -0.1), (48.9, 2.4), (-17, 179.999)], 50, axis=0)
    rows = cities + np.random.default_rng(0).normal(0, 0.01, cities.shape)
    rows[:, 1] = (rows[:, 1] + 180) % 360 - 180
    result = covey.cluster(pd.DataFrame(rows, columns=["lat", "lon"]), "dbscan", eps=5, metric="haversine")
    assert np.bincount(result.labels).tolist() == [50, 50, 50] and result.params["eps"] == 5
    assert_same_partition(
        covey.DBSCAN(5 / 6371, metric="haversine").fit_predict(np.radians(rows)), result.labels
    )


def test_no_core_points_gives_noise_and_diagnostic():
    rows = np.random.default_rng(0).random((50, 2))
    result = covey.cluster(rows, "dbscan", eps=1e-4, min_samples=5)
    assert result.n_clusters == 0 and (result.predict(rows) == -1).all() and "Increase eps" in str(result)


def test_selected_parameters_find_moons_and_are_reproducible():
    rows, truth = datasets.make_moons(2000, noise=0.06, random_state=0)
    result = covey.cluster(rows, "dbscan")
    assert result.n_clusters == 2 and adjusted_rand(result.labels, truth) > 0.95 and "eps=" in str(result)
    assert np.array_equal(covey.cluster(rows, "dbscan", **result.params).labels, result.labels)


@pytest.mark.parametrize("options", [{"min_samples": 1}, {"sample_weight": [2000] * 3 + [1] * 297}])
def test_self_core_points_do_not_shrink_selected_eps(options):
    rows, truth = datasets.make_blobs(300, centers=[(0, 0), (10, 0), (0, 10)], random_state=0)
    assert adjusted_rand(covey.cluster(rows, "dbscan", **options).labels, truth) > 0.9


@pytest.mark.parametrize("n_features", [5, 20])
def test_mst_eps_search_matches_refitting(n_features, monkeypatch):
    rows, truth = datasets.make_blobs(1500, n_features, centers=4, random_state=0)
    rows += np.random.default_rng(0).standard_t(3, rows.shape) / 2
    mst_result = covey.cluster(rows, "dbscan")
    monkeypatch.setattr(parameter_selection, "_build_mst_labeler", lambda *_: None)
    assert mst_result.params == pytest.approx(covey.cluster(rows, "dbscan").params)
    assert mst_result.n_clusters == 4 and adjusted_rand(mst_result.labels, truth) > 0.9
