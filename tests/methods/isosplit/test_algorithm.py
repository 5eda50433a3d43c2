import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.isotonic import isotonic_regression

import covey
from covey.metrics import adjusted_rand
from covey.stats.dip import SCRATCH_ROWS, fit_unimodal_regression


def make_logistic_quantiles(n):
    return np.log(np.arange(1, n + 1) / np.arange(n, 0, -1))


TWO_MODES = np.append(make_logistic_quantiles(40), 12 + 0.7 * make_logistic_quantiles(60))


def run_isosplit(rows, **options):
    return covey.cluster(rows, "isosplit", **options)


@pytest.mark.parametrize("seed", range(5))
def test_unimodal_regression_is_optimal(seed):
    values = np.random.default_rng(seed).standard_normal(25)
    errors = [
        np.square(values[: peak + 1] - isotonic_regression(values[: peak + 1])).sum()
        + np.square(values[peak:] - isotonic_regression(values[peak:], increasing=False)).sum()
        for peak in range(25)
    ]
    peak, fit = np.argmin(errors), np.empty(25)
    assert fit_unimodal_regression(values, fit, np.empty((SCRATCH_ROWS, 25))) == fit.argmax()
    np.testing.assert_allclose(fit[: peak + 1], isotonic_regression(values[: peak + 1]))
    np.testing.assert_allclose(fit[peak + 1 :], isotonic_regression(values[peak:], increasing=False)[1:])


def test_dip_score_and_cut_match_isosplit6():
    dip = covey.isocut(TWO_MODES[::-1])
    assert (dip.score, dip.cut) == pytest.approx((2.197204948801, 6.411419130279))
    assert np.bincount(run_isosplit(TWO_MODES).labels).tolist() == [60, 40]


def test_quantization_is_not_dip_but_bimodality_is():
    values = np.random.default_rng(0).standard_normal(2000)
    assert covey.isocut(values.round(1)).score < 2
    samples = np.random.default_rng(1).normal(0, 2, (30, 2000)).round()
    assert np.mean([covey.isocut(sample).score >= 2 for sample in samples]) <= 0.1
    for bimodal, cut_range in [((values + 8 * (np.arange(2000) % 2)).round(), (3, 5)), (values > 0, (0, 1))]:
        dip = covey.isocut(bimodal)
        assert dip.score > 2 and cut_range[0] < dip.cut < cut_range[1]


@pytest.mark.parametrize(
    ("values", "cause"),
    [([3, 3, 3], "two different"), ([1, np.inf], "Row 1"), (np.eye(2), "one column"), (["a"], "numbers")],
)
def test_isocut_rejects_invalid_values(values, cause):
    with pytest.raises(ValueError, match=cause):
        covey.isocut(values)


def test_isocut_excludes_and_counts_missing_values():
    dip = covey.isocut(np.append(TWO_MODES, [np.nan] * 2))
    assert dip.score == covey.isocut(TWO_MODES).score and "left out: 2" in repr(dip)


def test_dip_plots_show_score_and_cut():
    axes = covey.isocut(pd.Series(TWO_MODES, name="$mass")).plot().axes[0]
    assert (
        axes.get_title("left") == "Dip score 2.20: cut at 6.41142"
        and axes.child_axes[0].get_xlabel() == "$mass"
    )
    assert "2.20" in run_isosplit(TWO_MODES).plot("dip").axes[0].get_title("left")
    assert "no clear" in run_isosplit(make_logistic_quantiles(99)).plot("dip").axes[0].get_title("left")
    assert "cut at" in run_isosplit(
        np.append(make_logistic_quantiles(99), make_logistic_quantiles(99) + 1e3)
    ).plot("dip").axes[0].get_title("left")


def test_finds_elongated_skewed_and_unequal_clusters():
    rng = np.random.default_rng(0)
    groups = [
        rng.standard_normal((3000, 2)) * [10, 0.5],
        rng.gamma(2, size=(800, 2)) + np.array([0, 6]),
        rng.standard_normal((80, 2)) * 0.3 - [0, 6],
    ]
    result = run_isosplit(np.vstack(groups))
    assert adjusted_rand(result.labels, np.repeat([0, 1, 2], [3000, 800, 80])) > 0.99


def test_confidence_decreases_near_boundary():
    rows = make_blobs(2000, centers=[(-3, 0), (3, 0)], random_state=0)[0]
    confidence, boundary_distance = run_isosplit(rows).confidence, np.abs(rows[:, 0])
    assert confidence[boundary_distance < 0.7].max() < 0.5 and confidence[boundary_distance > 4].min() > 0.9


@pytest.mark.parametrize("n_clusters", [1, 4])
def test_high_dimensions_create_no_spurious_clusters(n_clusters):
    rows, truth = make_blobs(400, 300, centers=n_clusters, random_state=0)
    assert adjusted_rand(run_isosplit(rows).labels, truth) == 1


def test_many_clusters_increase_n_parcels():
    rows, truth = make_blobs(8100, centers=14 * np.indices((9, 9)).reshape(2, -1).T, random_state=0)
    result = run_isosplit(rows)
    assert result.params["n_parcels"] == 800 and adjusted_rand(result.labels, truth) > 0.97


def test_skewed_weights_label_every_row():
    rows, truth = make_blobs(3000, centers=[(0, 0), (12, 0)], random_state=0)
    weights = np.random.default_rng(0).lognormal(0, 1.5, 3000)
    assert adjusted_rand(run_isosplit(rows, sample_weight=weights).labels, truth) == 1
