import numpy as np
import pytest

from covey.preprocessing.imputation import impute_within_sample, sample_rows_for_averaging


@pytest.mark.parametrize("n_distinct", [3, 900, 50_000])
def test_neighbor_sample_ignores_duplicates_and_row_order(n_distinct):
    rng = np.random.default_rng(0)
    distinct = rng.normal(size=(n_distinct, 2))
    duplicated = rng.permutation(np.vstack([distinct, distinct[rng.integers(n_distinct, size=300_000)]]))
    np.testing.assert_array_equal(sample_rows_for_averaging(duplicated), sample_rows_for_averaging(distinct))


def test_sample_imputes_a_feature_that_only_its_last_rows_have():
    rows = np.random.default_rng(0).normal(size=(1500, 2))
    rows[:-10, 1] = np.nan
    assert np.isin(impute_within_sample(rows)[:, 1], rows[-10:, 1]).all()
