import numpy as np
import polars as pl
import pytest

import covey
from covey.methods.auto.projection import project_multimodal_columns


def test_groups_in_one_column_are_found_among_irrelevant_ones(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=600)
    table = pl.DataFrame(np.insert(rng.normal(size=(600, 8)), 4, 8 * truth + rng.normal(size=600), axis=1))
    result = covey.cluster(table)
    assert covey.metrics.adjusted_rand(truth, result.labels) > 0.98
    result.save(tmp_path / "saved")
    assert np.array_equal(covey.load(tmp_path / "saved").predict(table), result.labels)


def test_uniform_categorical_and_zero_inflated_columns_are_not_multimodal():
    rng = np.random.default_rng(0)
    zero_inflated = rng.lognormal(size=(80, 5)) * (rng.random((80, 5)) < 0.6)
    points = np.hstack([rng.random((80, 1000)), rng.integers(3, size=(80, 5)), zero_inflated])
    assert project_multimodal_columns(points, np.ones(80)) is None


def test_uninformative_discrete_column_does_not_split_clusters():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=900)
    coordinates = np.array([[0, 0], [9, 0], [4, 8]])[truth] + rng.normal(size=(900, 2))
    table = pl.DataFrame(
        {"width": coordinates[:, 0], "mass": coordinates[:, 1], "shelf": rng.integers(3, size=900) * 2.5}
    )
    assert covey.metrics.adjusted_rand(truth, covey.cluster(table).labels) > 0.98


@pytest.mark.parametrize(("constant", "unit"), [(9.97e36, 1), (1, 1e-60)])
def test_a_constant_column_changes_nothing_however_large(constant, unit):
    truth = np.arange(300) % 2
    points = unit * (np.random.default_rng(0).normal(size=(300, 2)) + 12 * truth[:, None])
    labels = covey.cluster(np.column_stack([points, np.full(300, constant)])).labels
    assert covey.metrics.adjusted_rand(truth, labels) > 0.98
