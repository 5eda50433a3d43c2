import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog

from covey.exceptions import InputError
from covey.methods.centroids.kmeans import METHOD
from covey.methods.centroids.transport import Capacities, solve_transport
from covey.methods.core import NearestCenterPredictor


def make_imbalanced_blobs(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n, 2)) + 9 * np.eye(3, 2)[rng.choice(3, n, p=[0.7, 0.2, 0.1])]


@pytest.mark.parametrize(
    ("n", "k", "low", "high", "weighted"),
    [
        (300, 6, 1, 1, False),
        (300, 12, 0.9, 1.2, True),
        (300, 5, 0, 1.1, True),
        (200, 9, 0.8, 9, False),
        (2400, 4, 1, 1, False),
    ],
)
def test_transport_cost_matches_linear_program(n, k, low, high, weighted):
    rng = np.random.default_rng(k)
    points, weights = make_imbalanced_blobs(n), rng.random(n) + 0.1 if weighted else np.ones(n)
    centers, equal_sizes = points[:k], np.full(k, weights.sum() / k)
    plan = solve_transport(
        points, weights, centers, Capacities(low * equal_sizes, high * equal_sizes), rng.normal(size=k)
    )
    flows = np.eye(k)[plan.labels] * weights[:, None]
    flows[plan.split_indices] = plan.split_weights
    costs = np.square(points[:, None] - centers).sum(axis=2)
    sizes, totals = sparse.kron(np.ones((1, n)), sparse.eye(k)), sparse.kron(sparse.eye(n), np.ones((1, k)))
    optimum = linprog(
        costs.ravel(),
        sparse.vstack([sizes, -sizes]),
        np.r_[high * equal_sizes, -low * equal_sizes],
        totals,
        weights,
    )
    assert (flows * costs).sum() == pytest.approx(optimum.fun, rel=1e-9)
    assert (low * equal_sizes - 1e-8 <= flows.sum(axis=0)).all()
    assert (flows.sum(axis=0) <= high * equal_sizes + 1e-8).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("prepare", "low", "high"),
    [
        (lambda x: x, 100, 100),
        (lambda x: x + 1e9, 80, None),
        (lambda x: x.round(1), 100, 100),
        (lambda x: x[:300].repeat(2, axis=0), None, 101),
        (lambda x: (2 * x).round(), 95, 105),
        (sparse.csr_array, 90, 110),
    ],
)
def test_sizes_satisfy_constraints_and_predict_matches_labels(prepare, low, high, seed):
    rows = prepare(make_imbalanced_blobs(600, seed))
    fit = METHOD.fit_rows(rows, n_clusters=6, min_cluster_size=low, max_cluster_size=high)
    sizes = np.bincount(fit.labels)
    assert len(sizes) == 6
    assert (low or 1) <= sizes.min() <= sizes.max() <= (high or 600)
    assert np.array_equal(fit.predictor.assign(rows).labels, fit.labels)
    np.testing.assert_allclose(fit.centers[0], rows[fit.labels == 0].mean(axis=0), atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n", [50, 500])
def test_constraints_apply_to_total_weight(n, seed):
    rows, weights = make_imbalanced_blobs(n), np.random.default_rng(seed).uniform(0.1, 3, n)
    limit = weights.sum() / 8 * 1.02
    fit = METHOD.fit_rows(rows, weights, n_clusters=8, max_cluster_size=limit)
    assert np.bincount(fit.labels, weights).max() <= limit


def test_inactive_constraints_do_not_change_result():
    rows = make_imbalanced_blobs(300)
    fit = METHOD.fit_rows(rows, n_clusters=3, min_cluster_size=2, max_cluster_size=290)
    assert np.array_equal(fit.labels, METHOD.fit_rows(rows, n_clusters=3).labels)
    assert isinstance(fit.predictor, NearestCenterPredictor)


def test_selected_n_clusters_satisfies_constraints():
    assert np.bincount(METHOD.fit_rows(make_imbalanced_blobs(300), max_cluster_size=40).labels).max() <= 40


@pytest.mark.parametrize(
    ("rows", "params", "message"),
    [
        (make_imbalanced_blobs(100), {"n_clusters": 3, "max_cluster_size": 20}, "Set n_clusters= from 5"),
        (make_imbalanced_blobs(100), {"n_clusters": 3, "min_cluster_size": 40}, "from 1 to 2"),
        (
            make_imbalanced_blobs(100),
            {"min_cluster_size": 40, "max_cluster_size": 45},
            "Relax the size limits",
        ),
        (make_imbalanced_blobs(100), {"min_cluster_size": 9, "max_cluster_size": 8}, "exceeds"),
        (np.repeat([0, 1, 2], [9, 1, 1]), {"max_cluster_size": 6}, "identical rows"),
        (np.repeat([0, 1, 2], 4), {"n_clusters": 2, "max_cluster_size": 6}, "cannot be split"),
    ],
)
def test_infeasible_constraints_raise_input_error(rows, params, message):
    with pytest.raises(InputError, match=message):
        METHOD.fit_rows(rows, **params)
