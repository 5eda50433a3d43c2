"""Preprocessing names a pandas row by its index label, except in files that are shared."""

import numpy as np
import pandas as pd
import pytest

import covey
from covey.estimators import KMeans


@pytest.fixture
def frame():
    points = np.random.default_rng(0).normal(size=(40, 2)) + 9 * (np.arange(40) % 2)[:, None]
    return pd.DataFrame(points, [f"Person-{number}" for number in range(40)], ["age", "spend"])


def test_errors_name_the_label(frame):
    result = covey.cluster(frame, "kmeans", n_clusters=2)
    frame = frame.copy()
    frame.iloc[3, 1] = np.inf
    for function in (covey.cluster, covey.embed, covey.choose_k, result.predict):
        with pytest.raises(covey.InputError, match="Row 'Person-3', column 'spend'"):
            function(frame)
    with pytest.raises(covey.InputError, match="Row 'Person-3', column 'spend'"):
        result.predict(frame.iloc[3])


def test_estimator_errors_name_the_label(frame):
    estimator = KMeans(2).fit(frame)
    frame = frame.copy()
    frame.iloc[3, 1] = 1e200
    for function in (estimator.predict, estimator.fit):
        with pytest.raises(covey.InputError, match="Row 'Person-3'"):
            function(frame)


def test_notes_name_the_label_but_reports_and_saved_results_do_not(frame, tmp_path):
    frame.iloc[3] = np.nan
    result = covey.cluster(frame, "kmeans", n_clusters=2)
    choice = covey.choose_k(frame, range(1, 3))
    assert all("'Person-3'" in repr(output) for output in (result, choice, covey.embed(frame)))
    result.save(tmp_path / "model.covey")
    assert "Person-3" not in repr(covey.load(tmp_path / "model.covey"))
    choice.report(tmp_path / "report.html")
    assert "columns used: 4." in (tmp_path / "report.html").read_text()
