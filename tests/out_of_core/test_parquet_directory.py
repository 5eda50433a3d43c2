"""Directories of Parquet files, from the command line, on threads and on worker processes."""

import json
import os
import tracemalloc

import dask.array as da
import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster

import covey
from covey.cli import main
from covey.out_of_core import parquet_directory, sampling

TRUE_LABELS = np.random.default_rng(0).integers(0, 3, 9000)
POINTS = np.random.default_rng(1).normal(size=(9000, 2)) + np.array([[0, 0], [9, 0], [0, 9]])[TRUE_LABELS]
TABLE = pl.DataFrame(
    {"name": [f"n{index}" for index in range(9000)], "age": POINTS[:, 0], "mass": POINTS[:, 1] * 99}
)
TABLE = TABLE.with_columns(kind=TRUE_LABELS, cluster=pl.lit("old"))
FILES = {
    "day=1/part.2.parquet": (0, 1000),
    "day=1/part.10.parquet": (1000, 4000),
    "day=2/[a].parquet": (5000, 4000),
}
KMEANS_ARGUMENTS = ["--method", "kmeans", "--n-clusters", "3", "--truth", "kind"]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_SAMPLE_ROWS", 3000)


@pytest.fixture
def directory(tmp_path):
    for name, rows in {**FILES, "empty.parquet": (0, 0), "_temporary/half.parquet": (0, 9)}.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        TABLE.slice(*rows).write_parquet(tmp_path / "in" / name)
    (tmp_path / "in" / "_SUCCESS").touch()
    return tmp_path / "in"


@pytest.fixture(scope="module")
def workers():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        yield cluster


def read_directory(directory):
    return pl.concat(part.read_rows() for part in parquet_directory.list_parquet_slices(directory)[0])


def assert_labeled(directory):
    rows = read_directory(directory)
    assert rows.select(TABLE.columns).equals(TABLE)
    expected = covey.cluster(TABLE, "kmeans", n_clusters=3, exclude="kind").labels
    np.testing.assert_array_equal(rows["cluster_2"], expected)


def test_directory_is_labeled_file_by_file(directory, tmp_path, capsys):
    outputs = ["-o", str(tmp_path / "out"), "--plot", str(tmp_path / "p.png"), "--save", str(tmp_path / "m")]
    assert main(["cluster", str(directory), *KMEANS_ARGUMENTS, *outputs]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "in the 9,000 rows of in," in printed and "the new one is 'cluster_2'" in printed
    assert "over 9,000 rows: adjusted Rand index 1.000" in printed
    assert {file.as_posix() for file in parquet_directory.iter_parquet_files(tmp_path / "out")} == set(FILES)
    assert_labeled(tmp_path / "out")
    assert main(["predict", str(tmp_path / "m"), str(directory), "-o", str(tmp_path / "again")]) == 0
    assert_labeled(tmp_path / "again")


def test_large_file_is_split_into_slices(directory, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(parquet_directory, "_MAX_VALUES_PER_SLICE", 9000)
    assert main(["cluster", str(directory), *KMEANS_ARGUMENTS, "-o", str(tmp_path / "out"), "--json"]) == 0
    assert len(list(parquet_directory.iter_parquet_files(tmp_path / "out"))) == 7
    assert_labeled(tmp_path / "out")
    assert (
        json.loads(capsys.readouterr().out)["labels"]
        == read_directory(tmp_path / "out")["cluster_2"].to_list()
    )


def test_directory_is_embedded(directory, tmp_path):
    assert main(["embed", str(directory), "--labels", "kind", "-o", str(tmp_path / "out")]) == 0
    actual = read_directory(tmp_path / "out").select("pca_1", "pca_2").to_numpy()
    np.testing.assert_allclose(np.abs(actual), np.abs(covey.embed(TABLE, exclude="kind")), atol=1e-8)


@pytest.mark.parametrize(
    ("output", "message"),
    [("in/out", "within the input directory"), ("out.csv", "Name a new directory"), (".", "exists already")],
)
def test_invalid_output_path_is_rejected(directory, tmp_path, capsys, output, message):
    assert main(["cluster", str(directory), "-o", str(tmp_path / output)]) == 2
    assert message in capsys.readouterr().err and list(tmp_path.iterdir()) == [directory]


@pytest.mark.parametrize(
    ("write_invalid_file", "message"),
    [
        (lambda path: path.write_text("text"), "invalid.parquet is not a Parquet file"),
        (lambda path: TABLE.drop("age").write_parquet(path), "only one has age"),
        (lambda path: TABLE.head(1).with_columns(age=np.inf).write_parquet(path), "infinite value"),
    ],
)
def test_invalid_file_is_reported(directory, tmp_path, capsys, write_invalid_file, message):
    write_invalid_file(directory / "invalid.parquet")
    assert main(["cluster", str(directory), "-o", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err and list(tmp_path.iterdir()) == [directory]


def test_scheduler_option_runs_on_the_workers(directory, tmp_path, workers, capsys):
    arguments = ["cluster", str(directory), *KMEANS_ARGUMENTS, "--scheduler", workers.scheduler_address]
    assert main([*arguments, "-o", str(tmp_path / "out")]) == 0
    assert workers.scheduler.n_tasks > 50
    assert_labeled(tmp_path / "out")
    TABLE.head(1).with_columns(age=np.inf).write_parquet(directory / "invalid.parquet")
    assert main(arguments) == 2 and "infinite value" in capsys.readouterr().err


def test_killed_worker_does_not_change_the_result(workers, tmp_path):
    armed, killed = tmp_path / "armed", tmp_path / "killed"

    def read_or_die(rows, block_id=None):
        if block_id == (3, 0) and armed.exists():
            armed.unlink()
            killed.write_text(str(os.getpid()))
            psutil.Process().kill()
        return rows

    def arm_kill_once(stage, *_):
        nonlocal is_armed
        if stage == "Updating centers" and not killed.exists() and not is_armed:
            is_armed = True
            armed.touch()

    is_armed = False
    chunked = da.from_array(POINTS, chunks=(1500, 2)).map_blocks(read_or_die, dtype=float)
    expected = covey.cluster(chunked, "kmeans", n_clusters=3)
    with Client(workers):
        actual = covey.cluster(
            chunked, "kmeans", n_clusters=3, monitor=covey.Monitor(on_progress=arm_kill_once)
        )
        np.testing.assert_array_equal(actual.labels, expected.labels)
    assert int(killed.read_text()) != os.getpid()
    assert actual.centers.tobytes() == expected.centers.tobytes() and actual.facts == expected.facts


def test_peak_memory_is_independent_of_the_number_of_chunks():
    def measure_peak_memory(n_chunks):
        rows = da.random.default_rng(0).random((20_000 * n_chunks, 8), chunks=(20_000, 8))
        tracemalloc.start()
        try:
            str(covey.cluster(rows, "kmeans", n_clusters=2, max_iter=2, n_jobs=1))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    measure_peak_memory(1)  # imports and kernels
    assert measure_peak_memory(25) - measure_peak_memory(5) < 20 * (20_000 * 8 * 8) / 4
