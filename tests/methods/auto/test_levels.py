"""`min_cluster_size` and other counts where the default level is not the density model's."""

import numpy as np
import pytest

import covey
from covey.methods.auto.cluster_editing import absorb_small_clusters, merge_to_count, split_to_count
from covey.methods.core import FitResult, NearestNeighborPredictor
from covey.metrics import adjusted_rand

POINTS = np.array([0, 1, 2, 10, 11, 12, 15, 40, 41, 50, 51, 99.0])[:, None]
WEIGHTS = np.ones(len(POINTS))


@pytest.mark.parametrize(
    ("edit_fit", "expected"),
    [
        (lambda fit: absorb_small_clusters(fit, WEIGHTS, 2), [0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, -1]),
        (lambda fit: absorb_small_clusters(fit, WEIGHTS, 100), [0] * 11 + [-1]),
        (lambda fit: merge_to_count(fit, WEIGHTS, 2), [0] * 7 + [1] * 4 + [-1]),
        (lambda fit: split_to_count(fit, 5), [0, 0, 0, 1, 1, 1, 2, 3, 3, 4, 4, -1]),
        (lambda fit: split_to_count(fit, 100), [*range(11), -1]),
    ],
)
def test_edited_fit_has_the_expected_clusters_and_predicts_them(edit_fit, expected):
    labels = np.array([0, 0, 0, 1, 1, 1, 2, 3, 3, 3, 3, -1])
    fit = edit_fit(FitResult(labels, WEIGHTS, NearestNeighborPredictor(labels, POINTS, WEIGHTS, WEIGHTS)))
    assert adjusted_rand(expected, fit.labels) == 1
    assert fit.n_clusters == max(expected) + 1
    np.testing.assert_array_equal(fit.predictor.assign(POINTS).labels, fit.labels)


def test_min_cluster_size_merges_only_the_small_topic():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(6), [120] * 5 + [45])
    points = 0.7 * rng.normal(size=(6, 100))[truth] + rng.normal(size=(len(truth), 100))
    result = covey.cluster(points, min_cluster_size=60)
    assert result.n_clusters == 5
    assert adjusted_rand(truth[truth < 5], result.labels[truth < 5]) > 0.98
    np.testing.assert_array_equal(result.predict(points), result.labels)


@pytest.mark.parametrize("n_columns", [3, 6])
def test_background_noise_is_not_clustered(n_columns):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(4), 150)
    points = 14 * np.eye(4, n_columns)[truth] + rng.normal(size=(600, n_columns))
    result = covey.cluster(np.vstack([points, rng.uniform(-12, 26, size=(450, n_columns))]))
    assert result.n_clusters == 4
    assert adjusted_rand(truth, result.labels[:600]) > 0.98
    assert np.mean(result.labels[600:] < 0) > 0.9


def test_excessive_count_gives_the_finest_level():
    result = covey.cluster(np.random.default_rng(0).normal(size=(120, 4)), n_clusters=10**6)
    assert result.n_clusters >= result.cut(50).n_clusters == 50
