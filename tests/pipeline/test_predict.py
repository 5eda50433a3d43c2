"""The confidence of a row with missing values accounts for their imputation."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

import covey

TRUE_LABELS = np.arange(300) % 3
# Only x separates groups 0 and 1, and y alone identifies group 2.
POINTS = np.array([[0, 0], [12, 0], [6, 12]])[TRUE_LABELS] + np.random.default_rng(0).normal(size=(300, 2))
TABLE = pl.DataFrame(POINTS, ["x", "y"], orient="row")
IS_X_MISSING = np.arange(300) < 60
INCOMPLETE = TABLE.with_columns(x=pl.Series(np.where(IS_X_MISSING, np.nan, POINTS[:, 0])))
METHODS = [
    ("auto", {}),
    ("kmeans", {"n_clusters": 3}),
    ("kmeans", {"n_clusters": 3, "reduce": "pca:2"}),
    ("gmm", {"n_clusters": 3}),
    ("agglomerative", {"n_clusters": 3}),
    ("hdbscan", {"min_cluster_size": 20}),
]


def assert_confidence_reflects_imputation(assignment, complete_confidence):
    ratios = assignment.confidence / np.maximum(complete_confidence, 1e-9)
    assert np.median(ratios[IS_X_MISSING & (TRUE_LABELS < 2)]) < 0.8
    assert np.median(ratios[IS_X_MISSING & (TRUE_LABELS == 2)]) > 0.9
    if assignment.memberships is not None:
        np.testing.assert_allclose(assignment.memberships.sum(axis=1), 1)
        np.testing.assert_allclose(assignment.memberships.max(axis=1), assignment.confidence)
        np.testing.assert_array_equal(assignment.memberships.argmax(axis=1), assignment.labels)


@pytest.mark.parametrize(("method", "options"), METHODS)
def test_confidence_of_new_and_fitted_rows_reflects_imputation(method, options, caplog):
    result = covey.cluster(TABLE, method, **options)
    complete = result.assign(TABLE)
    assert "Imputed" not in caplog.text
    assignment = result.assign(INCOMPLETE)
    assert "Imputed missing values of x in 60 rows" in caplog.text
    assert_confidence_reflects_imputation(assignment, complete.confidence)
    np.testing.assert_array_equal(assignment.confidence[~IS_X_MISSING], complete.confidence[~IS_X_MISSING])
    assert_confidence_reflects_imputation(covey.cluster(INCOMPLETE, method, **options), result.confidence)


def test_batch_dependent_transform_lowers_confidence():
    result = covey.cluster(
        INCOMPLETE, "kmeans", n_clusters=3, transform=lambda rows: rows - rows.mean(axis=0)
    )
    assert result.confidence[IS_X_MISSING].max() <= 0.5


def test_partitions_get_same_confidence_and_one_note(tmp_path, caplog):
    pytest.importorskip("dask")
    INCOMPLETE[:30].write_parquet(tmp_path / "0.parquet")
    INCOMPLETE[30:].write_parquet(tmp_path / "1.parquet")
    result = covey.cluster(TABLE, "gmm", n_clusters=3)
    confidence = result.assign(tmp_path).confidence
    assert caplog.text.count("Imputed missing values") == caplog.text.count("in 60 rows") == 1
    np.testing.assert_allclose(confidence, result.assign(INCOMPLETE).confidence)


def test_predict_command_reports_imputation(tmp_path):
    covey.cluster(TABLE, "gmm", n_clusters=3).save(tmp_path / "result.covey")
    INCOMPLETE.write_csv(tmp_path / "new.csv")
    command = [sys.executable, "-m", "covey", "predict", "result.covey", "new.csv", "--json"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, text=True).stdout
    assert "in 60 rows" in json.loads(output)["notes"][0]


def test_saved_result_imputes_identically_without_storing_values(tmp_path):
    result = covey.cluster(INCOMPLETE, "gmm", n_clusters=3)
    result.save(tmp_path / "result.covey")
    assignment = covey.load(tmp_path / "result.covey").assign(INCOMPLETE)
    np.testing.assert_array_equal(assignment.labels, result.labels)
    np.testing.assert_allclose(assignment.confidence, result.confidence)
    with zipfile.ZipFile(tmp_path / "result.covey") as archive:
        arrays = [
            np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy")
        ]
    assert arrays and not any(np.isin(array, POINTS).any() for array in arrays)
