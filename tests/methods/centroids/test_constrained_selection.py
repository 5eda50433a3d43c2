"""With size constraints and no n_clusters, k-means selects nearly the minimum feasible count."""

import math

import numpy as np
import pytest

import covey


@pytest.mark.parametrize(("row_count", "limit"), [(40, 3), (96, 14), (300, 2), (500, 20), (200, 500)])
def test_uniform_points_get_minimum_cluster_count(row_count, limit):
    points = np.random.default_rng(row_count).random((row_count, 2))
    result = covey.cluster(points, "kmeans", max_cluster_size=limit)
    assert result.n_clusters == math.ceil(row_count / limit)
    assert np.bincount(result.labels).max() <= limit


@pytest.mark.parametrize("limit", [25, 100])
def test_weights_count_towards_max_cluster_size(limit):
    rng = np.random.default_rng(0)
    points, weights = rng.random((120, 2)), rng.integers(1, 20, 120)
    result = covey.cluster(points, "kmeans", max_cluster_size=limit, sample_weight=weights)
    assert result.n_clusters <= 1.25 * math.ceil(weights.sum() / limit)
    assert np.bincount(result.labels, weights).max() <= limit


def test_indivisible_weights_get_more_clusters():
    points = np.random.default_rng(0).random((30, 2))
    result = covey.cluster(points, "kmeans", max_cluster_size=11, sample_weight=np.full(30, 4))
    assert result.n_clusters == 15


def test_ring_gets_minimum_cluster_count():
    angles = np.linspace(0, 2 * np.pi, 300, endpoint=False)
    points = np.column_stack([np.cos(angles), np.sin(angles)])
    assert covey.cluster(points, "kmeans", max_cluster_size=100).n_clusters == 3


def test_min_and_max_cluster_size_both_hold():
    points = np.random.default_rng(0).random((100, 2))
    model = covey.KMeans("auto", min_cluster_size=8, max_cluster_size=12).fit(points)
    sizes = np.bincount(model.labels_)
    assert len(sizes) == 9 and sizes.min() >= 8 and sizes.max() <= 12


@pytest.mark.parametrize(("limit", "expected_count"), [(200, 4), (50, 6), (20, 11)])
def test_separated_groups_share_no_cluster(limit, expected_count):
    groups = np.repeat(np.arange(4), [110, 30, 25, 15])
    centers = np.array([[0, 0], [30, 0], [0, 30], [30, 30]])
    points = centers[groups] + np.random.default_rng(0).normal(size=(180, 2))
    result = covey.cluster(points, "kmeans", max_cluster_size=limit)
    assert result.n_clusters == expected_count
    assert covey.metrics.homogeneity(groups, result.labels) == pytest.approx(1)
