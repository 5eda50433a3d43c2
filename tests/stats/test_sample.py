import numpy as np
import pytest
from scipy import sparse

from covey.stats.sample import Sample, validate_points
from covey.stats.sample_weights import validate_sample_weights


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("fill", [0, 0.1, 0.5, 1])
def test_points_are_the_sorted_distinct_rows_with_summed_weights(wrap, fill):
    rng = np.random.default_rng(0)
    rows = rng.integers(-2, 3, size=(600, 5)) * (rng.random((600, 5)) < fill)
    weights = rng.integers(3, size=600)
    sample = Sample.from_rows(
        validate_points(wrap(rows), keep_sparse=True), validate_sample_weights(weights, 600)
    )
    expected, counts = np.unique(rows.repeat(weights, axis=0), axis=0, return_counts=True)
    assert np.array_equal(validate_points(sample.points), expected)
    assert np.array_equal(sample.weights, counts)
    assert np.array_equal(rows[sample.row_of_point], expected)
    assert np.array_equal(expected[sample.point_of_row[weights > 0]], rows[weights > 0])
    assert (sample.point_of_row[weights == 0] == -1).all()


def test_sparse_rows_are_equal_however_they_are_stored_and_are_left_untouched():
    matrix = sparse.csr_array(([1.0, 2, 0, 2, 0.5, 0.5], [0, 2, 1, 2, 0, 0], [0, 2, 6]), shape=(2, 3))
    assert Sample.from_rows(validate_points(matrix, keep_sparse=True)).weights.tolist() == [2]
    assert matrix.indices.tolist() == [0, 2, 1, 2, 0, 0]


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csc_array])
def test_a_missing_value_is_located(wrap):
    rows = np.eye(4)
    rows[2, 1] = np.nan
    with pytest.raises(ValueError, match="Row 2, column 1 holds nan"):
        validate_points(wrap(rows), keep_sparse=True)


def test_many_rows_are_copied_and_checked_in_blocks():
    rows = np.random.default_rng(0).normal(size=(30_000, 40))
    assert np.array_equal(Sample.from_rows(validate_points(rows)).points, rows[rows[:, 0].argsort()])
    rows[20_000, 7] = np.nan
    with pytest.raises(ValueError, match="Row 20000, column 7"):
        validate_points(rows)


def test_a_huge_sparse_matrix_is_not_made_dense():
    with pytest.raises(ValueError, match="Reduce the columns"):
        validate_points(sparse.eye_array(100_000))
