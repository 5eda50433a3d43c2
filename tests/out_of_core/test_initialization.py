"""Initialization and model selection subsample the same rows on Dask as in memory."""

import dask.array as da
import numpy as np
import pytest

import covey
from covey.methods.mixtures import gmm
from covey.out_of_core import sampling


@pytest.mark.parametrize(
    ("method", "params", "selection_size"),
    [
        ("kmeans", {"n_clusters": 7, "init": "random", "n_init": 2}, 0),
        ("gmm", {"reg_covar": 1e-6}, 1500),
        ("gmm", {"reg_covar": 1e-6, "n_clusters": range(4, 6)}, 4000),
    ],
)
def test_result_matches_in_memory_result(method, params, selection_size, monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_ROWS", 3500)
    monkeypatch.setattr(gmm, "SELECTION_SIZE_BOUNDS", (selection_size, selection_size))
    rng = np.random.default_rng(0)
    points = rng.normal(size=(7000, 2)) + 4 * rng.integers(2, size=(7000, 2))
    actual = covey.cluster(da.from_array(points, chunks=4000), method, **params)
    expected = covey.cluster(points, method, **params)
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_allclose(actual.centers, expected.centers, atol=1e-9)
