import numpy as np
import polars as pl
import pytest

import covey
from covey.validation import ClusteredPoints, run_quick_validation

ROW_COUNT = 600
LEVELS = np.arange(ROW_COUNT) % 6


def make_noise(n_columns, n_rows=ROW_COUNT):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def validate_columns(columns, labels, weights=None):
    return run_quick_validation(ClusteredPoints(np.column_stack(columns) * 1.0, labels, weights))


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ([LEVELS % 3], LEVELS % 3),
        ([9 * LEVELS, make_noise(2)], LEVELS),
        ([9 * np.eye(6)[LEVELS], make_noise(3)], LEVELS),
        ([9 * np.eye(6)[LEVELS], make_noise(3)], LEVELS // 2),
        ([LEVELS % 2, 9 * np.eye(2)[LEVELS % 2], make_noise(2)], LEVELS % 2),
    ],
    ids=["one column", "integers", "one-hot", "merged levels", "redundant columns"],
)
def test_levels_of_discrete_columns_are_at_most_weak(columns, labels):
    result = validate_columns(columns, labels)
    assert result.discrete_clusters.repeats_levels.all()
    assert result.verdict in ("none", "weak")


def test_summary_and_reasons_name_the_discrete_column():
    table = pl.DataFrame({"plan": np.array(["basic", "plus", "pro"])[LEVELS % 3]})
    result = covey.cluster(table, "kmeans", n_clusters=3, columns=["plan"])
    assert "repeat the levels of plan" in " ".join(repr(result).split())
    trust = covey.trust(result)
    assert trust.verdict == "weak"
    assert trust.reasons[0].startswith("Only the levels of plan tell clusters 0, 1 and 2")


def test_duplicates_are_weak_as_copies_and_as_weights():
    points = make_noise(3, n_rows=6)
    trust = covey.trust(points[LEVELS], LEVELS)
    assert trust.verdict == "weak"
    assert trust.reasons[0].startswith("Duplicates of a single row")
    assert validate_columns([points], np.arange(6), np.full(6, 100.0)).verdict == "weak"


@pytest.mark.parametrize("agreement", [0.85, 1.0])
def test_latent_classes_are_strong(agreement):
    rng = np.random.default_rng(0)
    labels = LEVELS % 3
    answers = np.where(rng.random((6, ROW_COUNT)) < agreement, labels, rng.integers(3, size=(6, ROW_COUNT)))
    answers[0] = labels
    assert validate_columns(list(np.eye(3)[answers]), labels).verdict == "strong"


@pytest.mark.parametrize(
    ("columns", "labels"),
    [
        ([np.array([1, 2, 3, 20, 21, 22])[LEVELS[1:]]], LEVELS[1:] // 3),
        ([np.array([1, 2, 30])[LEVELS % 3], make_noise(1)], LEVELS % 3 // 2),
        ([np.array([10, 50, 500])[LEVELS % 3]], LEVELS % 3),
        ([LEVELS % 2, make_noise(2) + 8 * (LEVELS % 2)[:, None]], LEVELS % 2),
    ],
    ids=["groups of levels", "a wide gap", "unequal gaps", "separated by other columns"],
)
def test_levels_with_independent_evidence_are_strong(columns, labels):
    assert validate_columns(columns, labels).verdict == "strong"
