import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.cli import compare, compare_methods, main
from covey.comparison.sweeps.checkpoints import prepare_temporary_store
from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.registry import METHODS

TRUE_LABELS = np.arange(90) % 3


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = (np.random.default_rng(0).normal(size=(90, 2)) + 9 * np.eye(3)[TRUE_LABELS, :2]).T
    guess = np.where(np.arange(90) < 4, (TRUE_LABELS + 1) % 3, TRUE_LABELS)
    pl.DataFrame({"x": x, "y": y, "kind": TRUE_LABELS, "guess": guess, "same": 2 - TRUE_LABELS}).write_csv(
        "d.csv"
    )


@pytest.fixture
def run_compare(capsys):
    def run_command_line(line, status=0):
        assert main(["compare", *line.split()]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run_command_line


def test_sweep_writes_table_plot_and_best_run(run_compare):
    out = run_compare(
        "d.csv --columns x,y --methods kmeans,hdbscan --sweep n-clusters=2..4 -o t.csv --plot g.png --save b"
    )
    assert "Best of 4 runs on 90 rows of d.csv, by score: kmeans --n-clusters 3" in out
    assert pl.read_csv("t.csv")["rank"].to_list() == [1, 2, 3, 4]
    assert Path("g.png").read_bytes().startswith(b"\x89PNG")
    assert covey.load("b").n_clusters == 3


def test_multiple_datasets_with_true_cluster_count(run_compare):
    Path("e.csv").write_text(Path("d.csv").read_text())
    facts = json.loads(
        run_compare("d.csv e.csv --methods gmm --exclude guess,same --truth kind --n-clusters true --json")
    )
    assert [(record["dataset"], record["adjusted_rand"]) for record in facts["runs"]] == [
        ("d.csv", 1),
        ("e.csv", 1),
    ]


def test_failed_command_resumes_and_then_removes_its_checkpoints(run_compare, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left")

    stores = []

    def record_store(*key):
        stores.append(prepare_temporary_store(*key))
        return stores[-1]

    monkeypatch.setattr(compare_methods, "prepare_temporary_store", record_store)
    with monkeypatch.context() as patch:
        patch.setattr(compare, "save_figure", raise_disk_full)
        run_compare("d.csv --methods kmeans --plot g.png -o first.csv", 2)
    assert len(list(stores[0].iterdir())) == 1
    run_compare("d.csv --methods kmeans -o second.csv")
    assert Path("first.csv").read_text() == Path("second.csv").read_text()  # including the durations
    assert not stores[0].exists()


def test_stale_checkpoints_are_removed(run_compare, monkeypatch, tmp_path):
    monkeypatch.setattr("covey.runtime.jit_cache.get_cache_directory", lambda: tmp_path)
    for name in ("old", "recent"):
        Path("sweeps", name).mkdir(parents=True)
        Path("sweeps", name, "run.npz").touch()
    os.utime("sweeps/old", (0, 0))
    run_compare("d.csv --methods density-peaks")
    assert [path.name for path in Path("sweeps").iterdir()] == ["recent"]


def test_labels_ignore_case_and_whitespace(run_compare, capsys):
    spellings = [
        [name, name.lower(), f"{name.upper()} "][index // 30]
        for index, name in enumerate(["No", "So", "Ea"] * 30)
    ]
    pl.read_csv("d.csv").select("x", "y", "guess", kind=pl.Series(spellings)).write_csv("e.csv")
    facts = json.loads(run_compare("e.csv --methods kmeans --columns x,y --truth kind --json"))
    assert facts["runs"][0]["adjusted_rand"] == 1
    assert "Used 2 columns: x and y" in " ".join(facts["notes"])
    assert "4 rows moved" in run_compare("e.csv --labels kind,guess")
    assert main(["score", "e.csv", "--labels", "kind"]) == 0
    assert "has 3 clusters" in capsys.readouterr().out
    trust = covey.trust("e.csv", "kind", exclude="guess")
    assert [cluster.cluster for cluster in trust.clusters] == ["No", "So", "Ea"]
    assert "Validated on 2 columns: x and y." in repr(trust)


def test_label_columns_are_matched_or_combined_into_a_consensus(run_compare):
    assert "4 rows moved" in run_compare("d.csv --labels kind,guess -o m.csv --plot m.png")
    assert pl.read_csv("m.csv")["moved"].arg_true().to_list() == [0, 1, 2, 3]
    for line in ("--labels kind,guess,same", "--consensus --columns x,y --methods kmeans,gmm,hdbscan"):
        assert "consensus of 3" in run_compare(f"d.csv {line} -o c.csv")
        assert covey.metrics.adjusted_rand(pl.read_csv("c.csv")["cluster"], TRUE_LABELS) == 1


def test_choose_k_and_axioms_modes(run_compare):
    assert (
        json.loads(run_compare("d.csv --choose-k --columns x,y --n-clusters 1..5 --json"))["n_clusters"] == 3
    )
    assert "richness" in run_compare("--axioms single-count --n-clusters 3 --trials 10").lower()


def test_best_run_is_described_by_flags_with_absolute_distances(run_compare):
    output = " ".join(run_compare("d.csv --columns x,y --methods dbscan --sweep eps").split())
    assert re.search(r"by score: dbscan --eps [\d.]+, with", output)


def test_failed_run_names_options_as_flags(run_compare, monkeypatch):
    def reject_input(sample, params):
        raise InputError(t"Pass {Option('scale', 'none')}.")

    monkeypatch.setitem(METHODS, "gmm", replace(METHODS["gmm"], fit=reject_input))
    assert "Failed: gmm. Pass --scale none." in run_compare("d.csv --methods kmeans,gmm")


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("d.csv -o d.csv", "input file"),
        (". -o d.csv", "input file"),
        ("d.csv -o t.txt", "must end in"),
        ("d.csv --labels kind", "two or more"),
        ("d.csv --labels kind,guess --sweep", "--sweep cannot be combined with --labels"),
        ("d.csv --sweep epz", "Did you mean 'eps'"),
        ("d.csv --sweep eps=a", "--eps must be"),
        ("d.csv --n-clusters true", "--n-clusters true needs ground truth"),
        ("d.csv d.csv --save b", "one data set"),
        ("nowhere.csv", "Cannot read"),
        ("gallery:flam", "Did you mean 'flame'"),
    ],
)
def test_invalid_arguments_print_an_error(run_compare, line, expected_message):
    assert expected_message in run_compare(line, 2)
