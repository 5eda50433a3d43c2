from functools import reduce
from operator import add

import numpy as np
import pytest
from scipy import sparse

from covey.embeddings.incremental_pca import ScatterMatrix


def fit_incremental_pca(chunks, n_components):
    return reduce(add, map(ScatterMatrix.from_rows, chunks)).compute_pca(n_components)


def assert_matches_covariance(projection, points):
    variances, axes = np.linalg.eigh(np.cov(points.T, bias=True))
    np.testing.assert_allclose(projection.variances, variances[::-1][:4], rtol=1e-6)
    np.testing.assert_allclose(np.abs(projection.axes @ axes[:, ::-1][:, :4]), np.eye(4), atol=1e-5)
    np.testing.assert_allclose(projection.mean, points.mean(axis=0))


@pytest.mark.parametrize("cuts", [[], [0, 1, 1, 200], range(7, 500, 7)])
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_dense_chunks_give_the_components_of_all_rows(cuts, offset):
    points = np.sort(np.random.default_rng(0).normal(size=(500, 1)), axis=0) + offset
    points = points + np.random.default_rng(1).normal(size=(500, 6)) * np.arange(1, 7)
    assert_matches_covariance(fit_incremental_pca(iter(np.split(points, cuts)), 4), points)


@pytest.mark.parametrize("density", [0.03, 0.6])
def test_sparse_chunks_are_accurate_with_a_large_column_offset(density):
    rng = np.random.default_rng(0)
    points = sparse.random_array((900, 300), density=density, rng=rng).toarray()
    points[:, 5] = 1.7e9 + rng.normal(size=900)
    chunks = [sparse.csr_array(part) for part in np.split(points, [1, 400])]
    assert_matches_covariance(fit_incremental_pca(chunks, 4), points)
    np.testing.assert_array_equal(sparse.vstack(chunks).toarray(), points)


def test_too_many_columns_are_rejected_before_allocation():
    with pytest.raises(ValueError, match="at most 10,000 columns"):
        ScatterMatrix.from_rows(sparse.csr_array((5, 300_000)))
