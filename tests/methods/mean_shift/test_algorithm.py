import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets

import covey
from covey.metrics import adjusted_rand

ROWS, TRUTH = datasets.make_blobs(200, centers=[(0, 0), (5, 0), (0, 6)], random_state=0)


@pytest.mark.parametrize(
    "options",
    [
        {"bandwidth": 0.7},
        {"bandwidth": 2, "cluster_all": False},
        {"bandwidth": 2, "seeds": [(1, 1), (4, 0), (50, 50)]},
    ],
)
def test_modes_match_sklearn(options):
    model, reference = covey.MeanShift(**options).fit(ROWS), cluster.MeanShift(**options).fit(ROWS)
    assert adjusted_rand(model.labels_, reference.labels_) == 1
    assert np.array_equal(model.labels_ < 0, reference.labels_ < 0) and np.array_equal(
        model.predict(ROWS), model.labels_
    )
    assert cdist(model.cluster_centers_, reference.cluster_centers_).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("n_features", [2, 20])
def test_gaussian_modes_are_fixed_points(n_features):
    rows, truth = datasets.make_blobs(300, n_features, centers=3, random_state=1)
    result = covey.cluster(rows, "mean-shift", kernel="gaussian")
    bandwidth = result.params["bandwidth"]
    kernel_values = np.exp(-cdist(result.centers, rows, "sqeuclidean") / (2 * bandwidth**2))
    assert (
        np.abs(kernel_values @ rows / kernel_values.sum(axis=1, keepdims=True) - result.centers).max()
        < 1e-3 * bandwidth
    )
    assert adjusted_rand(result.labels, truth) > 0.97


def test_large_input_uses_bin_seeding_and_finds_many_clusters():
    centers = 8 * np.argwhere(np.ones((5, 5)))
    rows, truth = datasets.make_blobs(8000, centers=centers, random_state=0)
    result = covey.cluster(rows, "mean-shift")
    assert result.params["bin_seeding"] and result.facts["n_seeds"] < 1000
    assert result.n_clusters == 25 and adjusted_rand(result.labels, truth) > 0.99
    assert result.curve.chosen == result.params["bandwidth"]


def test_min_bin_freq_excludes_sparse_bins():
    rows = np.vstack([ROWS, [(40, 40)]])
    assert covey.cluster(rows, "mean-shift", bandwidth=2.5).n_clusters == 4
    assert covey.cluster(rows, "mean-shift", bandwidth=2.5, min_bin_freq=3).n_clusters == 3


def test_default_min_support_excludes_outlier():
    rows = np.vstack([ROWS, [(40, 40)]])
    assert covey.cluster(rows, "mean-shift").n_clusters == 3
    assert covey.cluster(rows, "mean-shift", min_support=0).n_clusters == 4


def test_nonconvergence_is_reported():
    result = covey.cluster(ROWS, "mean-shift", bandwidth=2, max_iter=1)
    assert not result.facts["converged"] and "max_iter" in str(result)


@pytest.mark.parametrize(
    ("options", "message"), [({"seeds": [(99, 99)]}, "any seed"), ({"min_bin_freq": 999}, "min_bin_freq")]
)
def test_unusable_seeds_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        covey.cluster(ROWS, "mean-shift", bandwidth=1, **options)
