"""k-medoids against brute force."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import covey

POINTS = np.random.default_rng(0).standard_normal((60, 3))
WEIGHTS = np.random.default_rng(1).uniform(0.2, 3, len(POINTS))
SCIPY_NAMES = {
    "euclidean": "euclidean",
    "manhattan": "cityblock",
    "chebyshev": "chebyshev",
    "cosine": "cosine",
}


def compute_cost(matrix, medoids, weights=WEIGHTS):
    return weights @ matrix[:, list(medoids)].min(axis=1)


@pytest.mark.parametrize("metric", SCIPY_NAMES)
@pytest.mark.parametrize("n_clusters", [1, 5])
def test_no_single_swap_lowers_the_cost(metric, n_clusters):
    matrix = cdist(POINTS, POINTS, SCIPY_NAMES[metric])
    result = covey.cluster(POINTS, "kmedoids", n_clusters=n_clusters, metric=metric, sample_weight=WEIGHTS)
    medoids = result.exemplars.tolist()
    cost = compute_cost(matrix, medoids)
    assert result.facts["inertia"] == pytest.approx(cost)
    assert np.array_equal(result.labels, matrix[:, medoids].argmin(axis=1))
    swapped_costs = [
        compute_cost(matrix, [*medoids[:index], candidate, *medoids[index + 1 :]])
        for index in range(n_clusters)
        for candidate in range(len(POINTS))
    ]
    assert min(swapped_costs) == pytest.approx(cost)
    np.testing.assert_allclose(result.assign(POINTS).confidence, result.confidence, atol=1e-12)


def test_restarts_find_the_global_optimum():
    matrix = cdist(POINTS[:20], POINTS[:20])
    expected = min(compute_cost(matrix, medoids, np.ones(20)) for medoids in combinations(range(20), 3))
    result = covey.cluster(POINTS[:20], "kmedoids", n_clusters=3, n_init=10)
    assert result.facts["inertia"] == pytest.approx(expected)


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_sampling_is_near_the_full_search_and_keeps_a_small_distant_cluster(is_precomputed):
    points = np.random.default_rng(0).standard_normal((1200, 4))
    points[:3] += 500
    data = cdist(points, points, "cityblock") if is_precomputed else points
    options = {"n_clusters": 5, "metric": "precomputed" if is_precomputed else "manhattan"}
    full, sampled = (covey.cluster(data, "kmedoids", sample_size=size, **options) for size in (1200, 200))
    assert sampled.facts["inertia"] < 1.02 * full.facts["inertia"]
    assert np.flatnonzero(sampled.labels == 4).tolist() == [0, 1, 2]


def test_saved_precomputed_result_predicts_from_distances(tmp_path):
    result = covey.cluster(cdist(POINTS, POINTS), "kmedoids", n_clusters=4, metric="precomputed")
    result.save(tmp_path / "model.covey")
    distances = cdist(POINTS + 0.3, POINTS)
    expected = distances[:, result.exemplars].argmin(axis=1)
    assert np.array_equal(covey.load(tmp_path / "model.covey").predict(distances), expected)


def test_gower_cost_and_saved_predictions(tmp_path):
    colors = np.random.default_rng(0).choice(["red", "green", "blue"], len(POINTS))
    table = pl.DataFrame({"mass": POINTS[:, 0], "color": colors})
    mass = POINTS[:, :1] / np.ptp(POINTS[:, 0])
    matrix = (cdist(mass, mass) + (colors[:, None] != colors)) / 2
    result = covey.cluster(table, "kmedoids", metric="gower")
    assert covey.metrics.adjusted_rand(colors, result.labels) == 1
    assert result.facts["inertia"] == pytest.approx(
        compute_cost(matrix, result.exemplars, np.ones(len(table)))
    )
    result.save(tmp_path / "model.covey")
    assert np.array_equal(covey.load(tmp_path / "model.covey").predict(table), result.labels)


def test_estimator_takes_a_callable_metric():
    model = covey.KMedoids(3, metric=lambda a, b: np.abs(a - b).sum()).fit(POINTS)
    assert model.inertia_ == pytest.approx(
        compute_cost(cdist(POINTS, POINTS, "cityblock"), model.medoid_indices_, np.ones(len(POINTS)))
    )
    assert np.array_equal(model.predict(POINTS), model.labels_)
