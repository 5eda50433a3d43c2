import io
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from covey.cli import COMMANDS, main, progress
from covey.cli.console import CLI_FORMATTER
from covey.diagnostics import Option
from covey.methods import registry
from covey.rendering.flags import format_flag
from covey.runtime import report_progress

KMEANS_COMMAND = "cluster birds.csv --method kmeans --n-clusters 2"
LABELS = [0] * 30 + [1] * 20


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    kind = np.array(LABELS)
    columns = {
        "ring": [f"{number:03}" for number in range(50)],
        "wing": rng.normal(20 + 10 * kind, 1).round(2),
        "mass, g": rng.normal(3000 + 2000 * kind, 100).round(1),
        "kind": kind + 7,
    }
    pl.DataFrame(columns).write_csv("birds.csv")


@pytest.fixture
def run_covey(capsys):
    def run_command_line(line, *extra_arguments):
        status = main([*line.split(), *extra_arguments])
        out, err = capsys.readouterr()
        assert status == 0, err
        return out

    return run_command_line


def test_cluster_writes_outputs_and_predict_reproduces_them(run_covey):
    original = Path("birds.csv").read_text()
    out = run_covey(f"{KMEANS_COMMAND} -o out.csv --plot out.png --save out.covey --truth kind")
    assert "Found 2 clusters in the 50 rows of birds.csv" in out
    assert "adjusted Rand index 1.000" in out
    assert "--columns changes this" in " ".join(out.split())
    written = Path("out.csv").read_text()
    assert [line.rsplit(",", 2)[0] for line in written.splitlines()] == original.splitlines()
    assert pl.read_csv("out.csv")["cluster"].to_list() == LABELS
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert Path("birds.csv").read_text() == original
    assert run_covey("predict out.covey birds.csv") == written
    assert json.loads(run_covey("predict out.covey birds.csv --json"))["sizes"] == [30, 20]
    assert "the new one is 'cluster_2'" in run_covey("predict out.covey out.csv -o again.csv")
    assert main(["predict", "out.covey", "birds.csv", "-o", "birds.csv"]) == 2


def test_json_is_strict_and_complete(run_covey):
    facts = json.loads(run_covey(f"{KMEANS_COMMAND} --json --truth kind"), parse_constant=pytest.fail)
    assert (facts["n_clusters"], facts["labels"], facts["truth"]["adjusted_rand"]) == (2, LABELS, 1)
    assert facts["columns_used"] == ["wing", "mass, g"]
    assert facts["clusters"][1]["center"]["mass, g"] == pytest.approx(5000, rel=0.02)


def test_memberships_are_written_on_request(run_covey):
    line = "cluster birds.csv --method gmm --n-clusters 2 --exclude kind --memberships --json -o out.csv"
    memberships = json.loads(run_covey(line))["memberships"]
    np.testing.assert_allclose(memberships, np.eye(2)[LABELS], atol=1e-3)
    np.testing.assert_allclose(pl.read_csv("out.csv").select("membership_0", "membership_1"), memberships)


def test_stdin_to_stdout_pipe_carries_only_rows(run_covey, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("birds.csv").read_bytes())))
    out = run_covey("cluster - --method kmeans --n-clusters 2 -o -")
    assert pl.read_csv(out.encode())["cluster"].to_list() == LABELS


@pytest.mark.parametrize("arguments", [["WING", "--columns", "mass, g"], ['wing,"mass, g"']])
def test_column_name_may_contain_a_comma(run_covey, arguments):
    assert json.loads(run_covey(f"{KMEANS_COMMAND} --json --columns", *arguments))["columns_used"] == [
        "wing",
        "mass, g",
    ]


def test_flags_are_passed_to_the_method(run_covey):
    line = "cluster birds.csv --method kmeans --json --columns wing"
    assert json.loads(run_covey(f"{line} --n-clusters 3..4"))["n_clusters"] in (3, 4)
    assert json.loads(run_covey(f"{line} --n-clusters 2 --init [[30],[20]]"))["sizes"] == [20, 30]


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("clutser birds.csv", "covey cluster"),
        ("cluster", "required: FILE"),
        ("cluster absent.csv", "Cannot read absent.csv"),
        ("cluster absent.csv --method kmaens", "Did you mean 'kmeans'"),
        ("cluster absent.csv --n-cluster 3", "Did you mean --n-clusters"),
        ("cluster absent.csv --n-clusters few", "--n-clusters must be a whole number"),
        ("cluster absent.csv --max-cluster-size 3", "add --method with one that has: kmeans"),
        ("cluster absent.csv -o nowhere/out.csv", "does not exist"),
        ("cluster absent.csv --plot out.bmp", ".png"),
        ("cluster absent.csv --save nowhere/out", "does not exist"),
        ("cluster absent.csv -o out.csv --save out.csv", "Two outputs"),
        ("cluster absent.csv -o - --json", "standard output"),
        ("cluster absent.csv --n-jobs 0", "number of threads"),
        ("cluster birds.csv -o birds.csv", "is the input file"),
        ("cluster birds.csv --save ./birds.csv", "is the input file"),
        ("cluster birds.csv --columns wnig", "Did you mean 'wing'"),
        ("cluster birds.csv --truth knid", "Did you mean 'kind'"),
        ("cluster birds.csv --weights \x1b[2J", "no column"),
        (f"{KMEANS_COMMAND} -o out.csv --save out.covey --memberships", "no memberships"),
        ("predict birds.csv birds.csv", "not a result that covey saved"),
        ("methods kmaens", "Did you mean 'kmeans'"),
    ],
)
def test_invalid_arguments_print_one_error_and_write_no_file(capsys, line, expected_message):
    original = Path("birds.csv").read_bytes()
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert expected_message in err
    assert out == "" and err.rstrip("\n").isprintable()
    assert [path.read_bytes() for path in Path().iterdir()] == [original]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_a_bounded_length(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    out = capsys.readouterr().out
    assert f"covey {command} " in out.partition("examples:")[2]
    assert len(out.splitlines()) < (87 if command == "compare" else 70)  # compare has five modes


def test_every_method_is_listed_and_explained(run_covey):
    records = json.loads(run_covey("methods --json"))
    assert [record["name"] for record in records] == list(registry.METHODS)
    for name, method in registry.METHODS.items():
        assert name in run_covey("methods")
        explanation = run_covey(f"methods {name}")
        assert all(format_flag(parameter) in explanation for parameter in method.parameters)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (Option("scale", "none"), "--scale none"),
        (Option("n_clusters", 3), "--n-clusters 3"),
        (Option("n_clusters", range(2, 9)), "--n-clusters 2..8"),
        (Option("preference", -1), "--preference -1"),
        (Option("sample_weight"), "--weights"),
        (Option("whiten", True), "--whiten"),
        (Option("allow_single_cluster", False), "--no-allow-single-cluster"),
        (Option("edges", False), "--edges no"),
    ],
)
def test_options_are_formatted_as_flags(option, expected):
    assert CLI_FORMATTER.format_message(t"Use {option}.") == f"Use {expected}."


def test_plain_text_is_not_formatted_as_flags():
    assert CLI_FORMATTER.format_message("No column scale=2.") == "No column scale=2."


@pytest.mark.parametrize(
    ("is_terminal", "delay_seconds", "is_shown"), [(True, 0, True), (False, 0, False), (True, 60, False)]
)
def test_progress_bar_requires_a_terminal_and_a_delay(
    capsys, monkeypatch, is_terminal, delay_seconds, is_shown
):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setattr(progress, "_BAR_DELAY_SECONDS", delay_seconds)

    def run_slow_task():
        report_progress("Counting birds", 1, 4)
        time.sleep(0.3)

    progress.run_with_progress(run_slow_task)
    out, err = capsys.readouterr()
    assert (out, "Counting birds" in err) == ("", is_shown)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_sigint_stops_a_blocking_task_and_leaves_no_file():
    script = (
        "import pathlib, signal, time\n"
        "from covey.cli.progress import run_with_progress\n"
        "from covey.runtime import write_atomically\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def write_and_block():\n"
        "    with write_atomically(pathlib.Path('out.csv')) as temporary_path:\n"
        "        temporary_path.write_text('half'); print(flush=True); time.sleep(600)\n"
        "run_with_progress(write_and_block)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert (child.communicate(timeout=30)[1], child.returncode) == (b"Stopped.\n", 130)
    assert list(Path().iterdir()) == [Path("birds.csv")]


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe in another way")
def test_broken_pipe_prints_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([sys.executable, "-m", "covey", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.stderr, process.returncode) == (b"", 141)


def test_internal_error_is_not_reported_as_input_error(monkeypatch):
    monkeypatch.setattr(
        "covey.pipeline.dataset.PreparedData.compute_fit_weights", lambda prepared: np.ones(2) + np.ones(3)
    )
    with pytest.raises(ValueError, match="broadcast"):
        main(KMEANS_COMMAND.split())
    monkeypatch.setattr("covey.cli.cluster.registry.get_method", int)  # raises from C code
    with pytest.raises(ValueError, match="invalid literal"):
        main(KMEANS_COMMAND.split())


def test_reclustering_labeled_rows_uses_the_same_columns(run_covey):
    run_covey("cluster birds.csv --method kmeans --n-clusters 4 --exclude kind -o out.csv")
    facts = json.loads(run_covey("cluster out.csv --method kmeans --n-clusters 2 --exclude kind --json"))
    assert facts["columns_used"] == ["wing", "mass, g"]


def test_missing_weight_error_names_row_and_column(capsys):
    Path("weighed.csv").write_text("a,b,w\n1,5,1\n7,2,\n3,9,2\n")
    assert main(["cluster", "weighed.csv", "--weights", "w"]) == 2
    assert "Row 2 needs a weight of 0 or more in 'w'" in capsys.readouterr().err


def test_predict_uses_the_fitted_decimal_separator(run_covey):
    rows = [f"{4 if label else 1}.{i * 7 % 50:03};{i * 3 % 17},5" for i, label in enumerate(LABELS)]
    Path("fitted.csv").write_text("\n".join(["cost;size", *rows]))
    Path("new.csv").write_text("cost;size\n4.020;8\n1.020;8\n")
    run_covey("cluster fitted.csv --method kmeans --n-clusters 2 --columns cost,size --save s.covey")
    assert json.loads(run_covey("predict s.covey new.csv --json"))["labels"] == [1, 0]


def test_truth_agreement_is_weighted(tmp_path, capsys):
    rows = [(0.1, "a", 3), (0.2, "a", 1), (0.4, "b", 5), (9.1, "b", 2), (9.3, "b", 1), (9.6, "a", 1)]
    lines = {"weighted": [f"{x},{kind},{w}" for x, kind, w in rows]}
    lines["copied"] = [f"{x},{kind},1" for x, kind, w in rows for _ in range(w)]
    scores = []
    for name, csv_lines in lines.items():
        (path := tmp_path / f"{name}.csv").write_text("\n".join(["x,kind,w", *csv_lines]))
        flags = ["--method", "kmeans", "--n-clusters", "2", "--truth", "kind", "--weights", "w", "--json"]
        assert main(["cluster", str(path), *flags]) == 0
        scores.append(json.loads(capsys.readouterr().out)["truth"]["adjusted_rand"])
    assert scores[0] == pytest.approx(scores[1])


def test_truth_with_only_zero_weights_is_rejected(capsys):
    Path("few.csv").write_text("x,kind,w\n0.1,a,0\n0.2,,1\n9.1,b,0\n9.3,,1\n")
    assert main(["cluster", "few.csv", "--truth", "kind", "--weights", "w"]) == 2
    assert "Every row with a group in 'kind' weighs zero" in capsys.readouterr().err
