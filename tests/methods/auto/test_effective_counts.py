import numpy as np
import pytest

import covey


@pytest.mark.parametrize("n_columns", [2, 10, 100])
def test_often_repeated_rows_stay_in_their_clusters(n_columns):
    rng = np.random.default_rng(0)
    truth = np.arange(400) % 4
    points = rng.normal(size=(400, n_columns)) + 20 * np.array([truth % 2, truth // 2]).T @ np.eye(
        2, n_columns
    )
    indices = (400 * rng.random(2000) ** 3).astype(int)
    assert covey.metrics.adjusted_rand(truth[indices], covey.cluster(points[indices]).labels) > 0.98


@pytest.mark.parametrize("n_columns", [1, 2, 6])
def test_long_tailed_weights_make_no_clusters_in_one_cloud(n_columns):
    rng = np.random.default_rng(0)
    result = covey.cluster(rng.normal(size=(3000, n_columns)), sample_weight=rng.lognormal(5, 2, 3000))
    assert np.mean(result.labels == 0) > 0.9 and result.n_clusters <= 2


@pytest.mark.parametrize("n_columns", [2, 20])
def test_isolated_point_mass_is_a_cluster(n_columns):
    cloud = np.random.default_rng(0).normal(size=(1000, n_columns))
    labels = covey.cluster(np.vstack([cloud, np.full((60, n_columns), 6.0)])).labels
    assert labels.max() == 1 and (labels[1000:] == 1).all() and not (labels[:1000] == 1).any()


def test_weights_that_rise_over_a_region_make_a_cluster():
    points = np.random.default_rng(0).uniform(-4, 4, (20_000, 4))
    weights = sum(np.exp(-np.square(points - center).sum(axis=1) / 2) for center in (-2, 2))
    result = covey.cluster(points, sample_weight=weights)
    assert sorted(result.predict(np.array([[-2.0] * 4, [2.0] * 4]))) == [0, 1] and result.n_clusters == 2


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "fraction", "weight"),
    [(500, 3, 0.15, 20), (500, 1, 0.3, 200), (2000, 2, 0.15, 200)],
)
def test_heavy_stratum_does_not_fragment_clusters(n_rows, n_columns, fraction, weight):
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % 3
    points = rng.normal(size=(n_rows, n_columns)) + 12 * truth[:, None]
    result = covey.cluster(points, sample_weight=np.where(rng.random(n_rows) < fraction, weight, 1))
    assert result.n_clusters == 3 and covey.metrics.adjusted_rand(truth, result.labels) > 0.95


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_columns", [1, 2, 6])
@pytest.mark.parametrize("n_rows", [2, 3, 100])
@pytest.mark.parametrize(("heavy", "light"), [(1e99, 1e-300), (4e11, 4e5)])
def test_one_row_may_outweigh_the_rest_by_any_factor(n_rows, n_columns, heavy, light):
    points = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    result = covey.cluster(points, sample_weight=[heavy] + [light] * (n_rows - 1))
    assert result.labels[0] == 0 and np.isfinite(result.confidence).all()
