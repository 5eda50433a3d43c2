import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import covey
from covey.methods.centroids import kmeans, lac

KMEANS, LAC = kmeans.METHOD, lac.METHOD


def make_subspace_clusters(cluster_size):
    """Each cluster has low variance in its own 3 of the 20 features; the other features are noise."""
    rng, true_labels = np.random.default_rng(0), np.arange(4).repeat(cluster_size)
    is_relevant = np.arange(20) // 3 == true_labels[:, None]
    return (
        rng.normal(size=is_relevant.shape) * np.where(is_relevant, 0.05, 1) + 0.5 * is_relevant,
        true_labels,
        is_relevant,
    )


@pytest.mark.parametrize(("cluster_size", "n_clusters"), [(200, 4), (200, None), (2000, 4)])
def test_lac_recovers_subspace_clusters_and_their_features(cluster_size, n_clusters):
    rows, true_labels, is_relevant = make_subspace_clusters(cluster_size)
    fit = LAC.fit_rows(np.c_[rows, np.full(len(rows), 7)], n_clusters=n_clusters)
    weights = fit.per_cluster["column_weights"]
    assert adjusted_rand_score(true_labels, fit.labels) > 0.9
    assert adjusted_rand_score(true_labels, KMEANS.fit_rows(rows, n_clusters=4).labels) < 0.3
    assert np.mean((weights[fit.labels, :-1] > 0.1) == is_relevant) > 0.98
    assert not weights[:, -1].any()


def test_lac_weights_match_softmax_and_large_h_gives_kmeans():
    rows = make_subspace_clusters(100)[0]
    fit = LAC.fit_rows(rows, n_clusters=4, h=0.3, tol=0)
    unnormalized = np.exp(
        [-rows[fit.labels == k].var(axis=0) / (0.3 * rows.var(axis=0).mean()) for k in range(4)]
    )
    np.testing.assert_allclose(
        fit.per_cluster["column_weights"], unnormalized / unnormalized.sum(axis=1, keepdims=True)
    )
    assert np.array_equal(
        LAC.fit_rows(rows, init=rows[:4], h=1e12).labels, KMEANS.fit_rows(rows, init=rows[:4]).labels
    )


def test_lac_predicts_with_column_weights_after_loading(tmp_path):
    rows = make_subspace_clusters(100)[0]
    result = covey.cluster(rows, "lac", n_clusters=4)
    result.save(tmp_path / "fit.covey")
    assert np.array_equal(covey.load(tmp_path / "fit.covey").predict(rows), result.labels)


def test_lac_selects_many_clusters_that_differ_only_in_subspace():
    rng, true_labels = np.random.default_rng(0), np.arange(12).repeat(150)
    is_relevant, noise = rng.random((12, 12))[true_labels] < 0.4, rng.normal(size=(1800, 12))
    fit = LAC.fit_rows(
        np.where(is_relevant, 0.7 * rng.normal(size=(12, 12))[true_labels] + 0.05 * noise, noise)
    )
    assert fit.n_clusters > 10
    assert adjusted_rand_score(true_labels, fit.labels) > 0.8
