import numpy as np
import pytest

from covey.methods.centroids import kmeans, minibatch_kmeans
from covey.spatial.indexed_rows import IndexedRows, select_rows_lazily
from covey.stats.sample import Sample


@pytest.mark.parametrize("module", [kmeans, minibatch_kmeans])
@pytest.mark.parametrize(
    "options",
    [{"n_clusters": 7}, {"n_clusters": range(2, 4)}, {"n_clusters": 3, "init": "random", "tol": 0.1}],
)
def test_indexed_rows_and_copy_give_identical_fits(module, options):
    rows = np.random.default_rng(0).random((2500, 30))[np.arange(3000) % 2500]
    copied = Sample.from_rows(rows)
    params = module.Params(max_iter=5, **options)
    lazy = Sample(
        IndexedRows(rows, copied.row_of_point), copied.weights, copied.point_of_row, copied.row_of_point
    )
    result = module.fit(lazy, params)
    expected = module.fit(copied, params)
    assert np.array_equal(result.centers, expected.centers)
    assert np.array_equal(result.confidence, expected.confidence)


def test_only_large_wide_arrays_are_indexed_lazily():
    rows = np.zeros((40_000, 30))
    order = np.arange(40_000)
    assert isinstance(select_rows_lazily(rows, order), IndexedRows)
    for selected in (
        select_rows_lazily(rows, order[:9]),
        select_rows_lazily(rows.reshape(-1, 2), np.arange(600_000)),
    ):
        assert isinstance(selected, np.ndarray)


def test_few_wide_weighted_rows_are_treated_as_point_masses():
    rows = np.random.default_rng(0).random((16, 2**16))
    assert kmeans.METHOD.fit_rows(rows, np.full(16, 6.0)).params["n_clusters"] == 16
