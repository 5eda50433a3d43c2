"""`predict` honors an edited `cluster_centers_`, and `n_connected_components_` is scikit-learn's."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import kneighbors_graph

import covey

X = np.repeat([[0, 0], [12, 0], [0, 12]], [50, 40, 30], axis=0) + np.random.default_rng(0).normal(
    size=(120, 2)
)
NEAREST_CENTER_MODELS = [
    covey.MeanShift(bandwidth=4),
    covey.AffinityPropagation(n_clusters=3),
    covey.DensityPeaks(3),
    covey.IsoSplit(),
    covey.KMeans(3, max_cluster_size=45),
]


@pytest.mark.parametrize("model", NEAREST_CENTER_MODELS, ids=repr)
def test_reordered_centers_renumber_the_clusters(model):
    model = clone(model).fit(X)
    model.cluster_centers_ = model.cluster_centers_[[2, 0, 1]]
    np.testing.assert_array_equal(model.predict(X), (model.labels_ + 1) % 3)


@pytest.mark.parametrize("model", NEAREST_CENTER_MODELS, ids=repr)
def test_moved_or_removed_centers_are_used(model):
    model = clone(model).fit(X)
    model.cluster_centers_[0] = [12, 1]
    np.testing.assert_array_equal(model.predict(X), pairwise_distances_argmin(X, model.cluster_centers_))
    model.cluster_centers_ = model.cluster_centers_[1:]
    np.testing.assert_array_equal(model.predict(X), pairwise_distances_argmin(X, model.cluster_centers_))


def test_mean_shift_keeps_its_bandwidth_around_edited_centers():
    model = covey.MeanShift(bandwidth=4, cluster_all=False).fit(X)
    model.cluster_centers_ = [[50, 50]]
    assert model.predict([[51, 50], [0, 0]]).tolist() == [0, -1]


def test_invalid_centers_are_rejected():
    model = covey.MeanShift(bandwidth=4).fit(X)
    model.cluster_centers_ = np.zeros((3, 5))
    with pytest.raises(ValueError, match="2 columns"):
        model.predict(X)


@pytest.mark.filterwarnings("ignore:the number of connected components")
@pytest.mark.parametrize(("neighbor_count", "expected_count"), [(8, 3), (60, 1)])
def test_connected_components_are_counted(neighbor_count, expected_count):
    model = covey.AgglomerativeClustering(3, connectivity=kneighbors_graph(X, neighbor_count)).fit(X)
    assert model.n_connected_components_ == expected_count
