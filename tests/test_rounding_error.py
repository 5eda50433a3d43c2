"""Rounding error in a derived column is not cluster structure."""

import numpy as np
import pandas as pd
import pytest

import covey
from covey.metrics import adjusted_rand


def make_budget(seed, row_count=1200):
    rng = np.random.default_rng(seed)
    parts = rng.normal([12, 7], 0.6, (row_count, 2))
    values = np.column_stack([parts, parts.sum(axis=1), rng.normal(40, 8, (row_count, 4))])
    return pd.DataFrame(values, columns=["fuel", "tolls", "total", "age", "speed", "load", "hours"])


@pytest.mark.parametrize("seed", range(3))
def test_float32_total_column_gives_one_cluster(seed):
    assert covey.cluster(make_budget(seed).astype(np.float32).astype(float)).n_clusters == 1


@pytest.mark.parametrize("decimals", [2, 4])
def test_rounded_total_column_gives_one_cluster(decimals):
    assert covey.cluster(make_budget(seed=3).round(decimals)).n_clusters == 1


def test_mahalanobis_distance_ignores_rounding_error():
    table = make_budget(seed=4, row_count=400)[["fuel", "tolls", "total"]]
    true_labels = np.arange(len(table)) % 2
    table = table.add(np.outer(true_labels, [6, 0, 6])).round(2)
    result = covey.cluster(table, metric="mahalanobis", method="dbscan")
    assert result.n_clusters == 2
    assert adjusted_rand(true_labels, result.labels) > 0.9


def test_minor_axis_above_rounding_level_is_kept():
    table = make_budget(seed=5, row_count=400)[["fuel", "tolls", "total"]]
    true_labels = np.arange(len(table)) % 2
    table = table.assign(total=table["total"] + 0.15 * true_labels).round(3)
    assert adjusted_rand(true_labels, covey.cluster(table).labels) > 0.95
