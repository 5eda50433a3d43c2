"""`covey.segment` and `covey segment`, on planted classes and on a continuum."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

import covey
from benchmarks.mixed_tables import make_mixed_table
from covey.cli import main
from covey.metrics import adjusted_rand

CLASSES, TRUTH = make_mixed_table(5, 4, 4, 700, separation=3, missing_fraction=0.02)


def make_continuum(n_rows=500):
    """Every column follows one uniform factor, so no gap separates any rows."""
    rng = np.random.default_rng(0)
    factor = rng.uniform(-2, 2, n_rows)
    signals = factor + 0.25 * rng.standard_normal((4, n_rows))
    return pd.DataFrame(
        {
            "income": 50 + 8 * signals[0],
            "spend": 900 + 70 * signals[1],
            "visits": 20 - 3 * signals[2],
            "distance": rng.normal(10, 1, n_rows),
        }
    )


CONTINUUM = make_continuum()


@cache
def get_class_result():
    return covey.segment(CLASSES)


@cache
def get_continuum_result():
    return covey.segment(CONTINUUM)


def test_planted_classes_are_recovered():
    result = get_class_result()
    assert (result.method, result.n_clusters) == ("latent-class", 5)
    assert adjusted_rand(TRUTH, result.labels) > 0.95
    assert result.verdict == "reproducible and distinct"
    assert "slices" not in " ".join(str(result).split())


def test_continuum_is_sliced_and_says_so():
    result = get_continuum_result()
    text = " ".join(str(result).split())
    assert 3 <= result.n_clusters <= 8 and np.bincount(result.labels).min() >= 0.05 * len(CONTINUUM)
    assert "slices of a continuum" in text and "Runners-up" in text and "Trust (quick" not in text
    counts = [candidate["n_clusters"] for candidate in result.candidates]
    assert counts[0] == result.n_clusters and len(set(counts)) == 3


def test_noise_is_not_reproducible():
    points = np.random.default_rng(0).standard_normal((200, 20))
    assert covey.segment(points, 5).verdict.startswith("not reproducible")


@pytest.mark.parametrize(
    ("table", "get_result"), [(CLASSES, get_class_result), (CONTINUUM, get_continuum_result)]
)
def test_result_is_independent_of_row_order_and_predicts_after_saving(table, get_result, tmp_path):
    order = np.random.default_rng(0).permutation(len(table))
    result = get_result()
    assert np.array_equal(covey.segment(table.iloc[order], n_jobs=1).labels, result.labels[order])
    result.save(tmp_path / "segments.covey")
    loaded = covey.load(tmp_path / "segments.covey")
    assert np.array_equal(loaded.predict(table), result.labels)
    assert result.verdict in " ".join(str(loaded).split())


def test_distant_group_below_min_share_gets_no_segment():
    points = np.random.default_rng(0).uniform(size=(400, 2))
    points[:12] += 100
    assert np.bincount(covey.segment(points, 3).labels).min() >= 20
    assert np.bincount(covey.segment(points, 3, min_share=0.01).labels).min() == 12


def test_min_share_is_of_the_total_weight():
    weights = np.where(CONTINUUM["income"] > 50, 9.0, 1.0)
    result = covey.segment(CONTINUUM, 3, min_share=0.15, sample_weight=weights)
    assert np.bincount(result.labels, weights).min() >= 0.15 * weights.sum()


def test_column_weights_decide_the_segments():
    result = covey.segment(CONTINUUM, 3, column_weights={"distance": 20})
    ranges = CONTINUUM["distance"].groupby(result.labels).quantile([0.05, 0.95]).to_numpy().reshape(3, 2)
    assert (np.diff(ranges[ranges[:, 0].argsort()].ravel()) > 0).all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (CONTINUUM, {"n_clusters": 1}, "n_clusters must be"),
        (CONTINUUM, {"min_share": 5}, "min_share must be"),
        (CONTINUUM, {"n_clusters": 6, "min_share": 0.2}, "Lower either"),
        (CONTINUUM, {"metric": "gower"}, "cannot use"),
        ([0, 1] * 20, {}, "2 distinct rows"),
        ([0] * 98 + [1, 2], {}, "Found no segmentation"),
    ],
)
def test_invalid_request_is_rejected(data, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.segment(data, **options)


def test_command_writes_labels_report_and_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    CONTINUUM.to_csv("customers.csv", index=False)
    outputs = ["-o", "out.csv", "--report", "out.html", "--save", "out.covey"]
    assert main(["segment", "customers.csv", "--n-clusters", "4..5", "--json", *outputs]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert sorted(candidate["n_clusters"] for candidate in facts["candidates"]) == [4, 5]
    report = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert f"The segments are {facts['verdict']}." in report and "Runners-up" in report
    assert "covey segment customers.csv" in report and "Trust:" not in report
    assert main(["predict", "out.covey", "customers.csv", "-o", "again.csv"]) == 0
    assert pd.read_csv("again.csv")["cluster"].equals(pd.read_csv("out.csv")["cluster"])
