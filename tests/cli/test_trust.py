import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from covey.cli import main

TRUE_LABELS = np.arange(120) % 2
POINTS = np.random.default_rng(0).normal(size=(120, 2)) + 9 * TRUE_LABELS[:, None]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kinds = np.array(["a", "b"])[np.where(np.arange(120) == 5, 0, TRUE_LABELS)]
    pl.DataFrame({"x": POINTS[:, 0], "y": POINTS[:, 1], "kind": kinds}).write_csv("rows.csv")


def run_trust(line, capsys):
    capsys.readouterr()
    assert main(["trust", "rows.csv", *line.split(), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_label_column_is_validated_and_doubtful_rows_are_written(capsys):
    assert run_trust("--labels kind -o out.csv --plot out.png", capsys)["doubtful"] == [5]
    written = pl.read_csv("out.csv")
    assert written.height == 120
    assert written.filter("doubtful").select("kind", "leans_to").rows() == [("a", "b")]
    assert Path("out.png").stat().st_size


def test_trust_accepts_a_method_or_a_saved_result(capsys):
    assert run_trust("--method kmeans --n-clusters 6", capsys)["verdict"] == "none"
    assert main(["cluster", "rows.csv", "--method", "kmeans", "--save", "saved"]) == 0
    assert run_trust("--saved saved", capsys)["verdict"] == "strong"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--labels kind --n-clusters 3", "--n-clusters is for finding clusters"),
        ("--labels kind --method gmm", "not allowed"),
        ("--labels knid", "kind"),
        ("--labels kind -o rows.csv", "input"),
    ],
)
def test_invalid_arguments_print_an_error(line, message, capsys):
    assert main(["trust", "rows.csv", *line.split()]) == 2
    assert message in capsys.readouterr().err
