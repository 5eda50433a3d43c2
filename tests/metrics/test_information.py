import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics as sk

from covey import metrics
from covey.exceptions import InputError

SKLEARN_EQUIVALENTS = {
    metrics.rand: sk.rand_score,
    metrics.mutual_info: sk.mutual_info_score,
    metrics.normalized_mutual_info: sk.normalized_mutual_info_score,
    metrics.adjusted_mutual_info: sk.adjusted_mutual_info_score,
    metrics.homogeneity: sk.homogeneity_score,
    metrics.completeness: sk.completeness_score,
    metrics.v_measure: sk.v_measure_score,
}


def make_correlated_labels(row_count, first_class_count, second_class_count):
    rng = np.random.default_rng(row_count)
    a = rng.integers(-1, first_class_count - 1, row_count)
    return a, np.where(
        rng.random(row_count) < 0.6, a % second_class_count, rng.integers(0, second_class_count, row_count)
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (9, 1, 3), (9, 3, 1), (12, 2, 2), (300, 150, 7), (20_000, 3, 9)]
)
def test_scores_match_scikit_learn(shape):
    a, b = make_correlated_labels(*shape)
    for score, reference_score in SKLEARN_EQUIVALENTS.items():
        assert type(score(a, b)) is float
        assert score(a, b) == pytest.approx(reference_score(a, b), abs=1e-9), score.__name__


@pytest.mark.parametrize("average", ["geometric", "min", "max"])
def test_options_match_scikit_learn(average):
    a, b = make_correlated_labels(200, 4, 9)
    for score in (metrics.normalized_mutual_info, metrics.adjusted_mutual_info):
        assert score(a, b, average_method=average) == pytest.approx(
            SKLEARN_EQUIVALENTS[score](a, b, average_method=average)
        )
    assert metrics.v_measure(a, b, beta=3) == pytest.approx(sk.v_measure_score(a, b, beta=3))


def test_adjusted_mutual_info_has_zero_mean_over_permutations():
    a, b = [0, 0, 0, 0, 1, 2], [0, 0, 0, 0, 1, 1]
    scores = [metrics.adjusted_mutual_info(a, shuffled) for shuffled in set(itertools.permutations(b))]
    assert np.mean(scores) == pytest.approx(0, abs=1e-14)


def test_pair_f1_and_variation_of_information_match_definitions():
    a, b = make_correlated_labels(60, 4, 3)
    in_a, in_b = (np.equal.outer(labels, labels)[np.triu_indices(60, 1)] for labels in (a, b))
    assert metrics.pair_f1(a, b) == pytest.approx(sk.f1_score(in_a, in_b))
    expected = sk.mutual_info_score(a, a) + sk.mutual_info_score(b, b) - 2 * sk.mutual_info_score(a, b)
    assert metrics.variation_of_information(a, b) == pytest.approx(expected)


@pytest.mark.parametrize("labels", [[0] * 5, range(5), [3, 3, 1, 1, 1]])
def test_identical_partitions_get_exact_best_score(labels):
    renamed = [f"group {9 - label}" for label in labels]
    for score in {*SKLEARN_EQUIVALENTS, metrics.pair_f1} - {metrics.mutual_info}:
        assert score(labels, renamed) == 1
    assert metrics.variation_of_information(labels, renamed) == 0


def test_singleton_clusters_have_zero_adjusted_mutual_info():
    assert metrics.adjusted_mutual_info(range(6), [0, 0, 0, 1, 1, 1], average_method="min") == 0


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "a", "b", float("nan"), None],
        pd.Series(["a", "a", "b", None, None], dtype="category"),
        pd.Series(["a", "a", "b", None, None], dtype="string"),
        pd.Series([7, 7, 9, None, None], dtype="Int64"),
        pd.Series(pd.to_datetime(["2020", "2020", "2021", None, None])),
        pl.Series(["a", "a", "b", None, None], dtype=pl.Categorical),
        pl.Series([True, True, False, None, None]),
        np.ma.masked_array([1, 1, 2, 1, 2], [0, 0, 0, 1, 1]),
        np.array(["a", "a", "b", "-1", "-1"]),
        [5.0, 5.0, 2.0, -1.0, -1.0],
    ],
)
def test_label_dtypes_and_missing_values(labels):
    assert metrics.variation_of_information(labels, [0, 0, 1, 2, 2]) == 0
    assert metrics.noise_share(labels) == 0.4


def test_invalid_arguments_raise():
    with pytest.raises(InputError, match="Did you mean 'geometric'"):
        metrics.adjusted_mutual_info([0, 1], [0, 1], average_method="geometrik")
    with pytest.raises(InputError, match="beta"):
        metrics.v_measure([0, 1], [0, 1], beta=-1)
    with pytest.raises(InputError, match="a number or a string"):
        metrics.rand([{}, {}], [0, 1])
