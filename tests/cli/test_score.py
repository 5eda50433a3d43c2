import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from covey.cli import main
from covey.validation import scorecard

TRUE_LABELS = np.arange(60) % 3
POINTS = (np.random.default_rng(0).normal(size=(60, 2)) + 6 * np.eye(3, 2)[TRUE_LABELS]).round(3)
LABELS = np.where(np.arange(60) < 6, -1, TRUE_LABELS)
KINDS = [None, *(["$\\a$", "b", "b"][group] for group in TRUE_LABELS[1:])]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pl.DataFrame({"x": POINTS[:, 0], "y": POINTS[:, 1], "kind": KINDS, "cluster": LABELS})
    table.with_columns(confidence=np.linspace(1, 0.2, 60) ** 2).write_csv("rows.csv")
    table.reverse().write_csv("reversed.csv")
    table[:, 2:].write_csv("labels.csv")
    np.save("points.npy", POINTS)


def run_score(line, capsys):
    assert main(["score", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("source", ["rows.csv --scale none", "points.npy --labels-from labels.csv"])
def test_scores_exclude_noise_missing_truth_and_output_columns(source, capsys):
    facts = run_score(f"{source} --truth kind", capsys)
    assert (facts["n_clusters"], facts["noise_share"], facts["truth"]["n_rows"]) == (3, 0.1, 59)
    assert facts["scores"]["silhouette"] == pytest.approx(sk.silhouette_score(POINTS[6:], LABELS[6:]))
    assert facts["scores"]["davies_bouldin"] == pytest.approx(sk.davies_bouldin_score(POINTS[6:], LABELS[6:]))
    assert facts["truth"]["scores"]["homogeneity"] == pytest.approx(
        sk.homogeneity_score(KINDS[1:], LABELS[1:])
    )
    silhouettes = sk.silhouette_samples(POINTS[6:], LABELS[6:])
    assert facts["clusters"][0] == {
        "label": 0,
        "size": 18,
        "silhouette": pytest.approx(silhouettes[::3].mean()),
    }


def test_weight_is_equivalent_to_duplicate_rows(capsys):
    rows = pl.read_csv("rows.csv")
    weights = np.random.default_rng(0).integers(4, size=60)
    rows.with_columns(count=weights).write_csv("weighted.csv")
    rows[np.arange(60).repeat(weights)].write_csv("copied.csv")
    weighted = run_score("weighted.csv --truth kind --scale none --weights count", capsys)
    copied = run_score("copied.csv --truth kind --scale none", capsys)
    assert weighted["noise_share"] == pytest.approx(copied["noise_share"])
    assert weighted["scores"] == pytest.approx(copied["scores"])
    assert weighted["truth"]["scores"] == pytest.approx(copied["truth"]["scores"])
    silhouettes = [
        {cluster["label"]: cluster["silhouette"] for cluster in facts["clusters"]}
        for facts in (weighted, copied)
    ]
    assert silhouettes[0] == pytest.approx(silhouettes[1])
    assert main(["score", "weighted.csv", "--weights", "count"]) == 0
    assert f"(10%), with {copied['noise_share']:.0%} of the weight." in " ".join(
        capsys.readouterr().out.split()
    )


def test_truth_with_only_zero_weights_is_rejected(capsys):
    pl.read_csv("rows.csv").with_columns(count=pl.col("kind").is_null() * 1).write_csv("weighted.csv")
    assert main(["score", "weighted.csv", "--truth", "kind", "--weights", "count"]) == 2
    assert "known group in 'kind'" in capsys.readouterr().err


def test_text_reports_noise_and_plot_accepts_any_label(capsys):
    assert main(["score", "rows.csv", "--labels", "kind", "--plot", "bars.svg"]) == 0
    assert "Noise: 1 row (2%)." in " ".join(capsys.readouterr().out.split())
    assert "Mean silhouette" in Path("bars.svg").read_text(encoding="utf-8")


def test_undefined_scores_are_omitted_with_a_note(capsys):
    facts = run_score("labels.csv --truth kind", capsys)
    assert not facts["scores"]
    assert facts["truth"]["scores"]["adjusted_rand"] == pytest.approx(
        sk.adjusted_rand_score(KINDS[1:], LABELS[1:])
    )
    facts = run_score("rows.csv --metric manhattan", capsys)
    assert list(facts["scores"]) == ["silhouette", "dbcv"]
    assert "--metric manhattan lacks" in facts["notes"][0]


def test_sampled_silhouette_has_a_note_and_ignores_row_order(capsys, monkeypatch):
    monkeypatch.setattr(scorecard, "_MAX_SILHOUETTE_PAIRS", 0)
    monkeypatch.setattr(scorecard, "_MIN_SILHOUETTE_SAMPLE_SIZE", 10)
    forward, backward = (run_score(f"{name}.csv", capsys) for name in ("rows", "reversed"))
    assert forward["scores"] == pytest.approx(backward["scores"])
    assert "10 random rows" in forward["notes"][0]


def test_graph_is_scored_by_modularity_with_nodes_matched_by_name(capsys):
    Path("edges.csv").write_text("source,target\na,b\nb,c\nc,a\nc,d\nd,e\ne,f\nf,d\n")
    Path("nodes.csv").write_text("node,cluster\nf,1\na,0\ne,1\nb,0\nd,1\nc,0\n")
    assert run_score("edges.csv --labels-from nodes.csv", capsys)["scores"] == {
        "modularity": pytest.approx(5 / 14)
    }
    line = "score edges.csv --edges source,target --labels-from nodes.csv --weights cluster"
    assert main(line.split()) == 2
    assert "--weights is for points" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("rows.csv --labels knd", "Did you mean 'kind'"),
        ("points.npy", "--labels-from"),
        ("rows.csv --plot bars.txt", ".png"),
        ("rows.csv --weights x", "needs a weight of 0 or more"),
        ("labels.csv --truth kind --plot bars.png", "no silhouettes"),
    ],
)
def test_invalid_arguments_print_an_error(line, expected_message, capsys):
    assert main(["score", *line.split()]) == 2
    assert expected_message in capsys.readouterr().err
