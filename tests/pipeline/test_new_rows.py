"""Predicting one row, given as a dict or a Series."""

import numpy as np
import pandas as pd
import pytest

import covey

GROUPS = np.repeat([0, 1], [40, 30])
POINTS = np.random.default_rng(0).normal(size=(70, 2)) + 9 * GROUPS[:, None]
FRAME = pd.DataFrame(
    {
        "age": POINTS[:, 0],
        "spend": POINTS[:, 1],
        "plan": np.array(["basic", "gold"])[GROUPS],
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(GROUPS * 300 + np.arange(70) % 9, "D"),
    },
    index=[f"customer {number}" for number in range(70)],
)


@pytest.mark.parametrize(
    "columns", [["age"], ["age", "spend"], ["age", "plan"], ["age", "joined"]], ids="+".join
)
def test_one_row_is_assigned_as_in_a_frame(columns, tmp_path):
    fitted = covey.cluster(FRAME, "kmeans", n_clusters=2, columns=columns)
    fitted.save(tmp_path / "model.covey")
    for result in (fitted, covey.load(tmp_path / "model.covey")):
        for index in (0, 69):
            expected = result.assign(FRAME.iloc[[index]])
            for row in (FRAME.iloc[index], FRAME.iloc[index].to_dict()):
                actual = result.assign(row)
                assert actual.labels.tolist() == [GROUPS[index]]
                assert actual.confidence == pytest.approx(expected.confidence)


def test_series_remains_a_column_for_a_fit_of_one_column():
    result = covey.cluster(FRAME["age"], "kmeans", n_clusters=2)
    assert result.predict(FRAME["age"]).tolist() == GROUPS.tolist()


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_missing_value_is_imputed(missing):
    result = covey.cluster(FRAME[["age", "spend"]], "kmeans", n_clusters=2)
    assert result.predict({"age": missing, "spend": np.float32(9)}).tolist() == [1]


def test_dict_of_lists_is_a_table_unless_they_are_vectors():
    result = covey.cluster(FRAME[["age", "spend"]], "kmeans", n_clusters=2)
    assert result.predict({"spend": [9, 0.5], "age": np.array([9, 0])}).tolist() == [1, 0]
    with pytest.raises(covey.InputError, match="equal lengths"):
        result.predict({"spend": [9, 0], "age": [9]})
    with pytest.raises(covey.InputError, match="missing 'spend'"):
        result.predict({"age": 9})
    result = covey.cluster(pd.DataFrame({"vector": list(np.tile(POINTS, 8))}), "kmeans", n_clusters=2)
    assert result.predict({"vector": np.tile(POINTS[-1], 8)}).tolist() == [1]


def test_integer_category_matches_after_pandas_converts_the_row_to_floats():
    frame = pd.DataFrame({"age": POINTS[:, 0] % 1, "zone": pd.Categorical(GROUPS + 3)})
    result = covey.cluster(frame, "kmeans", n_clusters=2, columns=["age", "zone"])
    expected = result.assign(frame.iloc[[69]]).confidence
    assert result.assign(frame.astype(float).iloc[69]).confidence == pytest.approx(expected)


def test_row_for_a_fit_of_an_array_or_an_embedding():
    result = covey.cluster(POINTS, "kmeans", n_clusters=2)
    assert (
        result.predict(pd.Series(POINTS[-1])).tolist() == result.predict({"x2": 9, "x1": 9}).tolist() == [1]
    )
    embedding = covey.embed(FRAME[["age", "spend"]])
    assert np.allclose(embedding.transform(FRAME.iloc[3]), embedding[[3]])
