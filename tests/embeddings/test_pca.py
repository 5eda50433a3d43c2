import numpy as np
import pytest
from scipy import sparse

from covey.embeddings import fit_pca
from covey.runtime import use_threads

SHAPES = [(3000, 5), (40, 1500), (1100, 1050)]  # one for each solver


def make_low_rank_points(n_rows, n_columns):
    rng = np.random.default_rng(0)
    signal = (rng.normal(size=(n_rows, 3)) * [9, 5, 3]) @ rng.normal(size=(3, n_columns))
    return signal + rng.normal(size=(n_rows, n_columns))


def assert_matches_svd(projection, points):
    _, singular, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    count = len(projection.axes)
    np.testing.assert_allclose(projection.variances, singular[:count] ** 2 / len(points), rtol=1e-5)
    np.testing.assert_allclose(np.abs(projection.axes @ axes[:count].T), np.eye(count), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_pca_is_invariant_to_a_large_offset(shape):
    points = make_low_rank_points(*shape)
    projection = fit_pca(points + 1.7e9, 3)
    assert_matches_svd(projection, points)
    np.testing.assert_allclose(
        projection.project_points(points + 1.7e9).var(axis=0), projection.variances, rtol=1e-5
    )


@pytest.mark.parametrize("n_columns", [20, 400])
def test_sparse_input_matches_dense_input(n_columns):
    points = make_low_rank_points(300, n_columns)
    points[points < 8] = 0
    points[:, 0] += 1e8
    projection = fit_pca(sparse.coo_matrix(points), 2)
    assert_matches_svd(projection, points)
    np.testing.assert_allclose(
        projection.project_points(sparse.csc_array(points)), projection.project_points(points), atol=1e-5
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_weights_act_as_copies(shape):
    points = make_low_rank_points(*shape)
    weights = np.arange(len(points)) % 3
    weighted = fit_pca(points, 2, weights.astype(float))
    copied = fit_pca(points.repeat(weights, axis=0), 2)
    for actual, expected in zip(weighted, copied, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("shape", [*SHAPES, (1, 4)])
def test_constant_points_get_orthonormal_axes(shape):
    projection = fit_pca(np.full(shape, 3.0), 2)
    np.testing.assert_allclose(projection.axes @ projection.axes.T, np.eye(2), atol=1e-9)
    np.testing.assert_allclose(projection.variances, 0, atol=1e-20)


def test_result_is_independent_of_thread_count():
    points = make_low_rank_points(20_000, 30)
    with use_threads(1):
        single_threaded = fit_pca(points, 3)
    with use_threads(3):
        assert np.array_equal(fit_pca(points, 3).axes, single_threaded.axes)
