"""A few mistyped or remote rows do not change the clusters of the other rows."""

import numpy as np
import pandas as pd
import pytest

import covey
from covey.metrics import adjusted_rand

LOCATIONS = np.array([[52.52, 13.40], [52.50, 13.45], [52.54, 13.37], [52.49, 13.36]])
TRUE_LABELS = np.repeat(np.arange(4), [160, 100, 50, 40])
ROW_COUNT = len(TRUE_LABELS)


def make_measurements(seed):
    """Two groups that differ only along a minor principal axis, so that they need whitening."""
    rng = np.random.default_rng(seed)
    values = rng.normal(40, 7, (240, 1)) * [1, 0.7, 1.8, 2.1] + rng.normal(0, 0.4, (240, 4))
    values[::2, 0] += 5
    return pd.DataFrame(values, columns=["skull", "jaw", "length", "girth"])


def make_gps_table(extra_rows):
    fixes = LOCATIONS[TRUE_LABELS] + np.random.default_rng(0).normal(0, 0.0003, (ROW_COUNT, 2))
    return pd.DataFrame(np.vstack([fixes, extra_rows]), columns=["lat", "lon"])


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(("column", "factor"), [("skull", 10), ("jaw", 0.1), ("length", 3), ("girth", 1e20)])
def test_mistyped_cell_leaves_other_labels_unchanged(column, factor, as_array):
    table = make_measurements(seed=1)
    table.loc[0, column] *= factor
    data = table.to_numpy() if as_array else table
    expected = covey.cluster(data[1:])
    assert expected.n_clusters == 2
    assert adjusted_rand(expected.labels, covey.cluster(data).labels[1:]) == 1


def test_several_mistyped_rows_do_not_mask_each_other():
    table = make_measurements(seed=2)
    table.loc[:2, "jaw"] *= 10
    table.loc[3, "girth"] /= 100
    assert adjusted_rand(covey.cluster(table[4:]).labels, covey.cluster(table).labels[4:]) == 1


@pytest.mark.parametrize(("column", "factor"), [("year", 10), ("row", 0.1), ("jaw_inches", 100)])
def test_mistyped_cell_does_not_change_column_selection(column, factor):
    table = make_measurements(seed=3)
    years = np.random.default_rng(3).integers(2001, 2020, len(table)).astype(float)
    table = table.assign(year=years, row=np.arange(1.0, 241), jaw_inches=table["jaw"] / 25.4)
    expected = covey.cluster(table).labels
    table.loc[6, column] *= factor
    np.testing.assert_array_equal(covey.cluster(table).labels, expected)


def test_mistyped_cell_does_not_set_principal_axes_of_wide_table():
    rng = np.random.default_rng(4)
    true_labels = np.arange(240) % 3
    values = 10 + rng.normal(0, 0.7, (3, 130))[true_labels] + rng.normal(size=(240, 130))
    values[0, 5] *= 1e8
    labels = covey.cluster(pd.DataFrame(values).add_prefix("gene")).labels
    assert adjusted_rand(true_labels[1:], labels[1:]) > 0.98


@pytest.mark.parametrize("failed_count", [1, 12, 300])
def test_rows_at_null_island_do_not_merge_locations(failed_count):
    table = make_gps_table(np.zeros((failed_count, 2)))
    result = covey.cluster(table)
    assert adjusted_rand(TRUE_LABELS, result.labels[:ROW_COUNT]) > 0.98
    assert set(result.labels[ROW_COUNT:]).isdisjoint(set(result.labels[:ROW_COUNT]) - {-1})
    assert result.n_clusters == (4 if failed_count == 1 else 5)


def test_remote_rows_are_clustered_separately():
    groups = np.arange(30) % 2
    fixes = np.array([[48.85, 2.35], [48.89, 2.30]])[groups] + np.random.default_rng(5).normal(
        0, 3e-4, (30, 2)
    )
    labels = covey.cluster(make_gps_table(fixes)).labels
    assert adjusted_rand(np.append(TRUE_LABELS, 4 + groups), labels) > 0.98


def test_remote_cluster_is_found_in_a_column_that_is_otherwise_constant():
    points = np.column_stack([np.random.default_rng(6).normal(size=(320, 2)), np.repeat([0, 500], [300, 20])])
    np.testing.assert_array_equal(
        covey.cluster(points, assign_noise=True).labels, np.repeat([0, 1], [300, 20])
    )


@pytest.mark.parametrize("method", ["auto", "isosplit", "mean-shift", "gmm", "block-gibbs"])
@pytest.mark.parametrize("is_point_mass", [False, True])
def test_remote_rows_do_not_merge_clusters_under_default_parameters(method, is_point_mass):
    rng = np.random.default_rng(7)
    points = 10 * np.eye(4, 3)[TRUE_LABELS] + rng.normal(size=(ROW_COUNT, 3))
    remote = np.full((10, 3), 300) if is_point_mass else rng.normal(0, 1000, (5, 3))
    labels = covey.cluster(np.vstack([points, remote]), method=method).labels
    assert adjusted_rand(TRUE_LABELS, labels[:ROW_COUNT]) > 0.98


def test_saved_mixture_labels_a_remote_row_as_noise(tmp_path):
    rng = np.random.default_rng(7)
    points = np.vstack([10 * np.eye(4, 3)[TRUE_LABELS] + rng.normal(size=(ROW_COUNT, 3)), np.full(3, 1e4)])
    result = covey.cluster(points, method="gmm")
    result.save(tmp_path / "mixture.covey")
    assert result.labels[-1] == -1
    np.testing.assert_array_equal(covey.load(tmp_path / "mixture.covey").predict(points), result.labels)
