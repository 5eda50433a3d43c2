"""`periods`, `column_weights`, `adjust_for`, `truth` and the list of column roles, in Python and as flags."""

import json

import numpy as np
import pandas as pd
import pytest

import covey
from covey.cli import main
from covey.metrics import adjusted_rand

ROW_COUNT = 240
GROUPS = np.arange(ROW_COUNT) % 2
KMEANS = {"method": "kmeans", "n_clusters": 2}


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    batch = rng.integers(3, size=ROW_COUNT)
    return pd.DataFrame(
        {
            "spend": rng.normal(10 + 6 * GROUPS + 40 * batch),
            "visits": rng.normal(10 + 6 * GROUPS + 30 * batch),
            "clock": rng.normal(12 * GROUPS, 1.5).round() % 24,
            "batch": np.array(["p", "q", "r"])[batch],
            "dose": batch * 2.5 + rng.normal(0, 0.01, ROW_COUNT),
            "kind": np.array(["u", "v"])[GROUPS],
        }
    )


def test_group_at_the_end_of_a_period_stays_whole(frame):
    result = covey.cluster(frame[["clock"]], periods={"clock": 24}, **KMEANS)
    assert adjusted_rand(GROUPS, result.labels) == 1
    np.testing.assert_allclose(np.sort((result.centers[:, 0] + 6) % 24), [6, 18], atol=0.5)
    array_result = covey.cluster(frame[["clock"]].to_numpy(), periods={0: 24}, **KMEANS)
    assert adjusted_rand(GROUPS, array_result.labels) == 1


def test_weights_change_the_clusters_but_not_the_units(frame):
    columns = ["spend", "visits", "kind"]
    assert adjusted_rand(GROUPS, covey.cluster(frame, columns=columns, **KMEANS).labels) < 0.1
    result = covey.cluster(frame, columns=columns, column_weights={"kind": 5, "spend": 0.5}, **KMEANS)
    assert adjusted_rand(GROUPS, result.labels) == 1
    np.testing.assert_allclose(result.centers[:, 0], frame["spend"].groupby(result.labels).mean())


@pytest.mark.parametrize("covariate", ["batch", "dose"])
def test_adjustment_removes_a_nuisance_effect(frame, covariate):
    result = covey.cluster(frame[["spend", "visits", covariate]], adjust_for=covariate, **KMEANS)
    assert adjusted_rand(GROUPS, result.labels) == 1
    np.testing.assert_allclose(result.clustering.features.points.std(axis=0), 1)
    assert result.predict(frame).tolist() == result.labels.tolist()
    with pytest.raises(covey.InputError, match=covariate):
        result.predict(frame[["spend", "visits"]])


def test_options_are_saved(frame, tmp_path):
    frame.loc[3, "spend"] = np.nan
    options = {"periods": {"clock": 24}, "column_weights": {"spend": 2}, "adjust_for": ["batch", "dose"]}
    result = covey.cluster(frame, categorical="all", **options, **KMEANS)
    result.save(tmp_path / "model.covey")
    loaded = covey.load(tmp_path / "model.covey")
    np.testing.assert_allclose(
        loaded.model.preprocessor.transform(frame).points, result.clustering.features.points
    )
    assert loaded.summary.columns == result.summary.columns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"periods": {"kind": 7}}, "'kind' is not numeric"),
        ({"periods": 24}, "must map column names to numbers"),
        ({"column_weights": {"spend": 0}}, "positive number for 'spend'"),
        ({"column_weights": {"spent": 2}}, "Did you mean 'spend'"),
        ({"column_weights": {"spend": 2}, "exclude": "spend"}, "Remove it from column_weights"),
        ({"column_weights": {"spend": 2}, "metric": "mahalanobis"}, "incompatible"),
        ({"adjust_for": "dose", "columns": ["spend", "dose"]}, "is in both"),
        ({"categorical": "al"}, "Did you mean 'all'"),
        ({"truth": [0, 1]}, "2 labels for 240 rows"),
    ],
)
def test_invalid_option_is_rejected(frame, options, message):
    with pytest.raises(covey.InputError, match=message):
        covey.cluster(frame, **options, **KMEANS)


def test_truth_is_excluded_and_scored(frame):
    frame["kind"] = GROUPS * 1.5
    result = covey.cluster(frame[["clock", "kind"]], periods={"clock": 24}, truth="kind", **KMEANS)
    assert result.columns == ("clock",)
    assert result.summary.truth == {"column": "kind", "n_rows": ROW_COUNT, "adjusted_rand": 1}
    assert "Agreement with kind" in str(result)
    shuffled_truth = frame["kind"].sample(frac=1, random_state=0)
    result = covey.cluster(frame[["clock"]], periods={"clock": 24}, truth=shuffled_truth, **KMEANS)
    assert result.summary.truth["adjusted_rand"] == 1


def test_flags_set_roles_and_list_every_column(frame, tmp_path, capsys):
    frame.to_csv(tmp_path / "table.csv", index=False)
    flags = "--method kmeans --n-clusters 2 --periods clock=24 --column-weights spend=2 --adjust-for batch"
    arguments = [
        "cluster",
        str(tmp_path / "table.csv"),
        *flags.split(),
        "--categorical",
        "all",
        "--exclude",
        "dose",
    ]
    main([*arguments, "--json"])
    roles = {column["name"]: column for column in json.loads(capsys.readouterr().out)["column_roles"]}
    assert {name: column["role"] for name, column in roles.items()} == {
        "spend": "measurement",
        "visits": "measurement",
        "clock": "periodic",
        "kind": "categorical",
        "batch": "covariate",
        "dose": "excluded",
    }
    assert roles["spend"]["transform"].endswith("weight 2")
    main([*arguments, "--show-columns"])
    assert "circle with period 24" in capsys.readouterr().out
