"""99 and 999 are missing values only where the rest of their column shows that."""

import numpy as np
import polars as pl
import pytest

import covey

ROW_COUNT = 300


def cluster_column(name, values):
    hours = np.random.default_rng(1).normal(20, 4, len(values))
    table = pl.DataFrame({name: np.asarray(values, dtype=float), "hours": hours})
    return table, covey.cluster(table, "kmeans", n_clusters=3)


def replace_fraction(values, value, fraction):
    return np.where(np.arange(len(values)) < fraction * len(values), value, values)


@pytest.mark.parametrize(
    ("name", "levels", "value", "fraction"),
    [
        ("plan", [49, 149, 299], 999, 0.25),
        ("plan", [49, 149, 299], 999, 0.02),
        ("plan", [5, 10, 20], 99, 0.3),
        ("storage", [10, 50, 100], 999, 0.1),
        ("score", np.arange(100, 350), 999, 0.2),
        ("price", np.arange(20, 80), 999, 0.2),
        ("price", [0, 10, 20], 99, 0.25),
        ("price", [1, 2, 3], 99, 0.25),
        ("plan", [0, 10, 20], 99, 0.25),
        ("plan", [0, 10, 20, 30], 99, 0.25),
        ("seats", [1, 5, 10, 50], 9999, 0.25),
        ("minutes", np.arange(5, 120), 999, 0.25),
    ],
)
def test_valid_value_is_kept(name, levels, value, fraction):
    values = replace_fraction(np.random.default_rng(0).choice(levels, ROW_COUNT), value, fraction)
    table, result = cluster_column(name, values)
    assert "Imputed" not in str(result)
    np.testing.assert_array_equal(result.predict(table), result.labels)


@pytest.mark.parametrize(
    ("name", "levels", "value", "fraction"),
    [
        ("rating", range(1, 6), 99, 0.3),
        ("rating", range(0, 101, 25), 999, 0.2),
        ("age", range(18, 80), 999, 0.25),
        ("age", range(18, 26), 99, 0.25),
        ("q7", range(18, 80), 999, 0.25),
        ("height_cm", range(150, 205), 999, 0.25),
        ("price_rating", range(1, 6), 99, 0.25),
        ("premium", [0, 1], 99, 0.25),
        ("score", range(100, 350), 999, 0.01),
        ("price", [49, 149, 299], -999, 0.25),
    ],
)
def test_sentinel_is_a_missing_value(name, levels, value, fraction):
    values = replace_fraction(np.random.default_rng(0).choice(levels, ROW_COUNT), value, fraction)
    result = cluster_column(name, values)[1]
    assert f"Read {value} in {name} as a missing value" in str(result)


def test_higher_price_in_new_rows_is_a_value():
    table, result = cluster_column("plan", np.random.default_rng(0).choice([49, 149, 299], ROW_COUNT))
    actual, expected = (result.assign(table.with_columns(plan=value)) for value in (999.0, 999.001))
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_allclose(actual.confidence, expected.confidence, atol=1e-4)


def test_sentinel_in_new_rows_gets_a_note(caplog):
    table, result = cluster_column("rating", np.random.default_rng(0).integers(1, 6, ROW_COUNT))
    result.predict(table.with_columns(rating=99))
    assert "in rating as missing values" in caplog.text
