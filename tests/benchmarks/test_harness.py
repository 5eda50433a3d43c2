import os
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from benchmarks import latency, table
from benchmarks.__main__ import main
from benchmarks.data import mixture
from benchmarks.jobs import centroids
from benchmarks.measure import Outcome, compare_outcomes, run_job
from benchmarks.qualities import INERTIA, LIKELIHOOD_GAIN
from benchmarks.table import Row


@pytest.fixture
def toy_jobs(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    return __import__("toy_jobs").JOBS


def test_contenders_report_separate_quality_memory_and_status(toy_jobs):
    row = run_job("toy_jobs", toy_jobs[0], 1, 60)
    assert row.quality == "answer 3 / 100"
    covey_value, peer_value = map(int, row.memory.split(" / "))
    assert 150 < peer_value - covey_value < 250
    assert row.peer.endswith("(hungry)")
    assert row.verdict.endswith("quality; absent: not installed; broken: failed")


def test_contender_is_killed_on_timeout(toy_jobs):
    row = run_job("toy_jobs", toy_jobs[1], 1, 2)
    assert row.verdict.startswith("covey: stopped at 2 s")
    assert row.ratio == ""


@pytest.mark.parametrize(
    ("seconds", "inertia", "verdict"),
    [(1, 10.1, "met"), (1, 5, "met"), (1.6, 10, "missed: speed"), (1, 10.3, "missed: quality")],
)
def test_verdict_uses_fastest_peer(seconds, inertia, verdict):
    peers = [Outcome("slow", 9, 1), Outcome("fast", 3, 10)]
    row = compare_outcomes(centroids.JOBS[0], 100, Outcome("covey", seconds, inertia), peers)
    assert (row.ratio, row.verdict) == (f"{3 / seconds:.2f}x", verdict)


def test_quality_metrics_match_sklearn():
    data = mixture(3, 2, 2000, separation=10)
    fitted = KMeans(3, tol=0, random_state=0).fit(data.points)
    assert INERTIA.score(data, fitted.labels_) == pytest.approx(fitted.inertia_ / 2000)
    one_component, three_components = (
        GaussianMixture(count, random_state=0).fit(data.points) for count in (1, 3)
    )
    gain = three_components.score(data.points) - one_component.score(data.points)
    assert LIKELIHOOD_GAIN.score(data, three_components.predict(data.points)) == pytest.approx(gain, rel=1e-3)


def test_write_rows_merges_rows_and_rejects_other_hardware(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_bytes(table.PAGE.read_bytes())
    table.write_rows(page, [Row("b", "old b"), Row("c", "old c"), Row("gone", "")], ["a", "b", "c", "gone"])
    table.write_rows(page, [Row("c", "new c"), Row("a", "new a")], ["a", "b", "c"])
    text = page.read_text("utf-8")
    assert table.format_markdown([Row("a", "new a"), Row("b", "old b"), Row("c", "new c")]) + "\n\n" in text
    assert text.partition("## The survey")[0].count("Hardware:") == 1
    assert text.partition("## Method")[2] == table.PAGE.read_text("utf-8").partition("## Method")[2]
    monkeypatch.setattr(table, "_get_processor_name", lambda: "an abacus")
    with pytest.raises(ValueError, match="other hardware"):
        table.write_rows(page, [Row("a", "")], ["a", "b", "c"])


def test_jobs_are_selected_by_prefix(capsys):
    main(["--list", "gmm", "waits-help", "gmm-2d"])
    assert capsys.readouterr().out.split() == ["gmm-2d", "gmm-16d", "waits-help"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["gmm-2"], "Did you mean 'gmm-2d'"), (["--write", "--scale", "0.1"], "full size")],
)
def test_invalid_arguments_exit(arguments, message, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert message in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl-C cannot be sent to one process")
def test_normal_exit_does_not_count_as_interrupt():
    script = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
    assert np.isfinite(latency._measure_interrupt_latency(["-c", "import time; time.sleep(60)"], 0.5))
    with pytest.raises(latency.subprocess.SubprocessError, match="did not end"):
        latency._measure_interrupt_latency(["-c", script], 1)
