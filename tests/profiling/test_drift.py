import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.cli import main
from covey.exceptions import InputError

SAVED_DIRECTORY = Path(__file__).parents[1] / "api" / "saved"


def generate_customers(row_count, seed):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "charges": rng.lognormal(4, 0.6, row_count),
            "refunds": rng.gamma(6, 20, row_count) * (rng.random(row_count) < 0.1),
            "visits": rng.poisson(4, row_count),
            "plan": rng.choice(["basic", "plus", "max"], row_count),
        }
    )


def fit_clusters(table, **options):
    return covey.cluster(table, "kmeans", n_clusters=3, columns=table.columns, **options)


def read_document(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("result.json"))


@pytest.fixture(scope="module")
def result():
    return fit_clusters(generate_customers(5000, 0))


@pytest.mark.parametrize("row_count", [10, 200])
def test_unchanged_samples_are_rarely_flagged(result, row_count):
    assert sum(result.drift(generate_customers(row_count, seed)).is_flagged for seed in range(1, 26)) <= 1


def test_trivial_change_in_a_large_sample_is_not_flagged(result):
    assert not result.drift(generate_customers(150_000, 1).with_columns(pl.col("charges") * 1.01)).is_flagged


@pytest.mark.parametrize(("name", "row_count"), [("charges", 100), ("visits", 100), ("refunds", 1000)])
def test_scaled_column_is_the_only_one_that_moved(result, name, row_count):
    drift = result.drift(generate_customers(row_count, 1).with_columns(pl.col(name) * 1.5))
    assert drift.is_flagged and drift.moved_columns == [name]


def test_loaded_result_reports_shares_categories_range_and_missing_values(result, tmp_path):
    new = generate_customers(400, 1).with_columns(
        charges=pl.when(pl.int_range(400) < 100).then(1e5).otherwise("charges"),
        plan=pl.when(pl.int_range(400) < 3).then(pl.lit("trial")).otherwise("plan"),
        visits=pl.when(pl.int_range(400) % 2 == 0).then("visits"),
    )
    result.save(tmp_path / "saved")
    drift = covey.load(tmp_path / "saved").drift(new)
    assert drift.to_dict() == result.drift(new).to_dict()
    assert set(drift.moved_columns) == {"charges", "visits"}
    assert drift.unseen_categories == {"plan": {"trial": 3}}
    assert drift.outside_share == pytest.approx(0.25, abs=0.01)
    assert drift.clusters["new_share"].to_list() == pytest.approx(np.bincount(result.predict(new)) / 400)
    assert "missing in 50% vs 0%" in str(drift)


def test_fitted_rows_have_no_drift_when_adjusted_or_periodic():
    table = generate_customers(480, 0).with_columns(hour=pl.int_range(480) % 24)
    result = covey.cluster(table, "kmeans", n_clusters=3, adjust_for="plan", periods={"hour": 24})
    drift = result.drift(table)
    assert drift.outside_share == 0 and drift.columns["effect"].max() == 0


def test_saved_statistics_hold_no_extreme_rare_category_or_unused_column(tmp_path):
    table = generate_customers(300, 0).with_columns(
        plan=pl.when(pl.int_range(300) < 2).then(pl.lit("celebrity")).otherwise("plan")
    )
    covey.cluster(table, "kmeans", n_clusters=3, columns=["charges", "plan"]).save(tmp_path / "saved")
    charges, plan = read_document(tmp_path / "saved")["drift"]
    assert plan["levels"] == ["basic", "max", "plus"]
    assert charges["edges"][0] < table["charges"].min() and charges["edges"][-1] > table["charges"].max()
    assert all(edge == round(edge) for edge in charges["edges"])


def test_corrupt_statistics_are_rejected(result, tmp_path):
    result.save(tmp_path / "saved")
    document = read_document(tmp_path / "saved")
    document["drift"][0]["counts"].pop()
    with zipfile.ZipFile(tmp_path / "saved") as source, zipfile.ZipFile(tmp_path / "corrupt", "w") as target:
        for name in source.namelist():
            target.writestr(name, json.dumps(document) if name == "result.json" else source.read(name))
    with pytest.raises(InputError, match="damaged"):
        covey.load(tmp_path / "corrupt")


def test_earlier_file_says_that_it_has_no_statistics():
    new = pl.DataFrame(json.loads((SAVED_DIRECTORY / "v3-centres.json").read_text())["new"])
    drift = covey.load(SAVED_DIRECTORY / "v3-centres.covey").drift(new)
    assert "no drift statistics" in str(drift)
    assert drift.outside_share is None and drift.clusters["new_share"].sum() == pytest.approx(1)


def test_predict_command_always_reports_drift(result, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    result.save("m.covey")
    generate_customers(200, 1).write_csv("same.csv")
    generate_customers(200, 1).with_columns(pl.col("charges") * 100).write_csv("cents.csv")
    assert main(["predict", "m.covey", "same.csv"]) == 0
    assert "No drift detected" in capsys.readouterr().err
    assert main(["predict", "m.covey", "cents.csv", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["drift"]["moved_columns"] == ["charges"]
    generate_customers(0, 1).write_csv("empty.csv")
    assert main(["predict", "m.covey", "empty.csv"]) == 0
