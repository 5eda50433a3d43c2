import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

import covey
from covey.metrics import adjusted_rand
from covey.stats.column_levels import ColumnLevels
from covey.stats.quantization import (
    compute_bin_widths,
    estimate_quantization_radius,
    estimate_variance_floor,
)
from covey.stats.sample import Sample

ROWS, TRUTH = make_blobs(4000, centers=[(0, 0), (12, 0), (0, 12)], random_state=0)
ONE_ROUNDED = np.column_stack([np.round(ROWS[:, 0]), ROWS[:, 1]])


@pytest.mark.parametrize(
    ("rows", "step"), [(ROWS, 0), (ROWS.repeat(3, axis=0), 0), (ONE_ROUNDED, 1), (np.round(ROWS), 2**0.5)]
)
def test_estimates_quantization_radius(rows, step):
    assert estimate_quantization_radius(Sample.from_rows(rows)) == pytest.approx(step, rel=0.01)


@pytest.mark.parametrize("method", ["dbscan", "density-peaks", "mean-shift"])
@pytest.mark.parametrize(
    "rows", [ONE_ROUNDED, np.round(ROWS) @ [(0.6, 0.8), (-0.8, 0.6)]], ids=["one", "rotated"]
)
def test_rounding_does_not_fragment_clusters(method, rows):
    result = covey.cluster(rows, method)
    assert result.n_clusters == 3 and adjusted_rand(result.labels, TRUTH) > 0.95


@pytest.mark.parametrize("method", ["hdbscan", "divisive", "agglomerative", "isosplit"])
@pytest.mark.parametrize("n_groups", [1, 2])
def test_ordinal_column_does_not_split_clusters(method, n_groups):
    rng, truth = np.random.default_rng(0), np.arange(1500) % n_groups
    rating = np.clip(rng.normal(3, 1, 1500).round(), 1, 5)
    result = covey.cluster(pd.DataFrame({"spend": rng.normal(8 * truth), "rating": rating}), method)
    is_assigned = result.labels >= 0
    assert is_assigned.mean() > 0.9 and adjusted_rand(result.labels[is_assigned], truth[is_assigned]) > 0.98


def test_single_linkage_ignores_quantization_steps():
    assert covey.cluster(ONE_ROUNDED, "agglomerative", linkage="single").n_clusters == 3


def test_column_levels_do_not_mistake_a_gap_for_the_step():
    column = np.tile([5.0, 0.0, 0.5, 1.0, 1.5], 4)
    levels = ColumnLevels.from_column(column)
    assert levels.counts.tolist() == [4] * 5
    assert levels.gaps.tolist() == [0.5, 0.5, 0.5, 3.5]
    assert levels.step == 0.5 and levels.is_regular_grid
    assert levels.bin_widths.tolist() == [0.5] * 5
    assert levels.rounding_variance == 0.25 / 12
    np.testing.assert_array_equal(levels.values[levels.find_indices(column)], column)


def test_constant_column_has_no_step():
    levels = ColumnLevels.from_column(np.full(10, 3.0))
    assert levels.step == levels.rounding_variance == 0 and not levels.is_regular_grid
    assert levels.bin_widths.tolist() == [0]


def test_variance_floor_is_small_for_binary_and_constant_columns():
    points = np.column_stack([2.0 * (np.arange(40) % 10), np.arange(40) % 2, np.ones(40)])
    assert estimate_variance_floor(points) == pytest.approx(np.square([2, 0.01, 0.01]) / (2 * np.pi))


def test_bin_widths_follow_log_transformed_counts():
    counts = np.log(np.arange(1.0, 41))[:, None]
    assert compute_bin_widths(counts)[:5, 0] == pytest.approx(np.gradient(counts[:, 0])[:5])


DENSITY_METHODS = ["dbscan", "hdbscan", "density-peaks", "mean-shift", "isosplit"]


@pytest.mark.parametrize("method", DENSITY_METHODS)
@pytest.mark.parametrize("n_levels", [(2,), (3,), (4,), (2, 2, 3)])
def test_uninformative_discrete_columns_do_not_split_clusters(method, n_levels):
    rng, table = np.random.default_rng(1), pd.DataFrame(ROWS[:900], columns=["spend", "age"])
    for name, count in zip(["floor", "band", "tier"], n_levels, strict=False):
        table[name] = rng.integers(count, size=900)
    result = covey.cluster(table, method, columns=list(table))
    assert result.n_clusters == 3 and adjusted_rand(result.labels, TRUTH[:900]) > 0.95


@pytest.mark.parametrize("method", ["dbscan", "hdbscan", "isosplit"])
def test_informative_discrete_column_separates_clusters(method):
    rng, category = np.random.default_rng(0), np.arange(900) % 2
    rows = np.column_stack([rng.normal(2.5 * category), rng.normal(size=900), 2 * category])
    assert adjusted_rand(covey.cluster(rows, method).labels, category) > 0.85


@pytest.mark.parametrize("method", ["dbscan", "hdbscan"])
def test_two_long_lines_stay_apart(method):
    line = np.arange(600) % 2
    rows = np.column_stack([np.linspace(0, 4, 600), line])
    assert adjusted_rand(covey.cluster(rows, method).labels, line) > 0.95
