import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from covey import LAC, KMeans, MiniBatchKMeans

X, TRUTH = make_blobs([120, 100, 80], centers=[(0, 0), (10, 0), (0, 10)], random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
CORNERS = np.array([(0.0, 12.0), (5.0, 0.0)])
CENTROID_CLASSES = [KMeans, MiniBatchKMeans, LAC]


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_kmeans_matches_sklearn_from_same_init(container):
    rows = container(X)
    options = {"n_clusters": 5, "init": X[:5], "n_init": 1, "tol": 0}
    model, reference = (cls(**options).fit(rows, sample_weight=WEIGHTS) for cls in (KMeans, cluster.KMeans))
    assert np.array_equal(model.labels_, reference.labels_) and model.inertia_ == pytest.approx(
        reference.inertia_
    )
    np.testing.assert_allclose(model.cluster_centers_, reference.cluster_centers_)
    np.testing.assert_allclose(model.transform(rows), reference.transform(rows))
    assert model.score(rows, None, WEIGHTS) == pytest.approx(reference.score(rows, None, WEIGHTS))
    assert model.get_feature_names_out().tolist() == reference.get_feature_names_out().tolist()


def test_partial_fit_matches_sklearn_from_same_init():
    options = {"n_clusters": 5, "init": X[:5], "n_init": 1, "reassignment_ratio": 0}
    model = MiniBatchKMeans(**options)
    reference = cluster.MiniBatchKMeans(**options)
    for part in np.array_split(np.arange(len(X)), 4):
        for estimator in (model, reference):
            estimator.partial_fit(X[part], sample_weight=WEIGHTS[part])
        np.testing.assert_allclose(model.cluster_centers_, reference.cluster_centers_)
        assert np.array_equal(model.labels_, reference.labels_) and model.n_steps_ == reference.n_steps_
        assert model.inertia_ == pytest.approx(reference.inertia_)


def test_partial_fit_continues_fit_and_fit_resets():
    model = MiniBatchKMeans(3).fit(X)
    centers, labels = model.cluster_centers_, model.labels_
    model.partial_fit(X[TRUTH == 2] + 1)
    np.testing.assert_allclose(model.cluster_centers_ - centers, [[0, 0], [0, 0], [0.5, 0.5]], atol=1e-9)
    assert np.array_equal(model.predict(X), labels)
    assert np.array_equal(model.fit(X).cluster_centers_, centers)


def test_partial_fit_selects_n_clusters_from_first_batch():
    model = MiniBatchKMeans("auto").partial_fit(X[:150]).partial_fit(X[150:152])
    assert model.n_clusters_ == 3 and adjusted_rand_score(model.predict(X), TRUTH) == 1


def test_duplicate_first_batch_does_not_limit_n_clusters():
    model = MiniBatchKMeans(3).partial_fit(np.zeros((40, 2)))
    for _ in range(10):
        model.partial_fit(X)
    assert len(set(model.predict(X))) == 3


def test_partial_fit_without_compute_labels_deletes_labels():
    model = MiniBatchKMeans(3, compute_labels=False, max_no_improvement=None, max_iter=2).fit(X)
    assert not hasattr(model.partial_fit(X[:9]), "labels_")


@pytest.mark.parametrize("cls", CENTROID_CLASSES)
@pytest.mark.parametrize("n_clusters", ["auto", range(2, 6)])
def test_n_clusters_is_selected(cls, n_clusters):
    model = cls(n_clusters).fit(X)
    assert model.n_clusters_ == model.curve_.chosen == 3 and model.n_clusters == n_clusters


@pytest.mark.parametrize("cls", CENTROID_CLASSES)
@pytest.mark.parametrize("rows", [X + 1.7e9, (X + 1e5).astype(np.float32)], ids=["float64", "float32"])
def test_outputs_match_fit_under_large_offset(cls, rows):
    model = cls(3).fit(rows)
    distances = model.transform(rows)
    assert np.array_equal(model.predict(rows), model.labels_)
    assert np.array_equal(distances.argmin(axis=1), model.labels_)
    assert np.square(distances.min(axis=1)).sum() == pytest.approx(model.inertia_, rel=1e-5)
    assert model.score(rows) == pytest.approx(-model.inertia_)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_transform_preserves_dtype(container, dtype):
    assert KMeans(3).fit_transform(container(X.astype(dtype))).dtype == dtype


def test_predict_breaks_ties_like_fit():
    grid = np.indices((7, 7)).reshape(2, -1).T
    for n_clusters in range(2, 9):
        model = KMeans(n_clusters).fit(grid)
        assert np.array_equal(model.predict(grid), model.labels_)


def test_centers_can_be_reordered_or_replaced():
    model = KMeans(3).fit(X)
    model.cluster_centers_ = model.cluster_centers_[::-1]
    assert np.array_equal(model.predict(X), 2 - model.labels_)
    model.cluster_centers_ = X[:5]
    assert np.array_equal(model.predict(X), cdist(X, X[:5]).argmin(axis=1))


def test_predict_respects_size_limits():
    model = KMeans(3, max_cluster_size=100).fit(X)
    assert np.bincount(model.predict(X)).tolist() == [100] * 3


def test_callable_init():
    model = KMeans(2, init=lambda rows, n_clusters, random_state: CORNERS[:n_clusters]).fit(X)
    assert np.array_equal(model.labels_, KMeans(2, init=CORNERS).fit(X).labels_)


def test_seed_is_fixed_unless_generator_is_passed():
    def inertias(random_state):
        return {KMeans(12, init="random", n_init=1, random_state=random_state).fit(X).inertia_ for _ in "abc"}

    assert inertias(None) == inertias(0) != inertias(1) and len(inertias(None)) == 1
    for make in (np.random.RandomState, np.random.default_rng):
        assert inertias(make(0)) == inertias(make(0)) and len(inertias(make(0))) > 1


def test_too_few_rows_raise_and_too_few_distinct_rows_warn():
    for fit_method in (KMeans(6).fit, MiniBatchKMeans(6).partial_fit):
        with pytest.raises(ValueError, match="n_samples=4 should be >= n_clusters=6"):
            fit_method(X[:4])
    with pytest.warns(ConvergenceWarning, match="only 4 distinct points"):
        assert len(KMeans(6).fit(X[:4].repeat(25, axis=0)).cluster_centers_) == 4


def test_grid_search_uses_score():
    assert GridSearchCV(KMeans(), {"n_clusters": [1, 3]}, cv=2).fit(X).best_params_ == {"n_clusters": 3}


def test_prints_only_when_verbose(capsys):
    KMeans(3).fit(X)
    assert not capsys.readouterr().out
    KMeans(3, verbose=1).fit(X)
    assert capsys.readouterr().out


@pytest.mark.parametrize("n_features", [2, 40])
@pytest.mark.parametrize("invalid_value", [np.nan, np.inf, -1e150])
@pytest.mark.parametrize("n_clusters", [1, 3])
def test_predict_rejects_invalid_values(n_features, invalid_value, n_clusters):
    rows = np.random.default_rng(0).normal(size=(50, n_features))
    model = KMeans(n_clusters).fit(rows)
    assert np.array_equal(model.predict(rows.astype(np.float32)), model.labels_)
    rows[7, 1] = invalid_value
    with pytest.raises(ValueError, match=r"NaN|infinity|Row 7"):
        model.predict(rows)
