"""Truncated standard output is an error, and Ctrl-C during a write leaves no temporary file."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

import covey

resource = pytest.importorskip("resource")

FILE_SIZE_LIMIT = 100_000_000  # large enough for Python's and Numba's caches
COMMAND = [sys.executable, "-m", "covey"]


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", [["generate"], ["--help"]])
def test_truncated_stdout_is_an_error(tmp_path, arguments, unbuffered):
    with (tmp_path / "out").open("wb") as output:
        output.seek(FILE_SIZE_LIMIT - 100)
        process = subprocess.run(
            [*COMMAND, *arguments],
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            env={**os.environ, "PYTHONUNBUFFERED": unbuffered},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_SIZE_LIMIT,) * 2),
        )
    assert process.returncode == 2
    assert process.stderr.count("\n") == 1 and "File too large" in process.stderr


@pytest.mark.parametrize("output_name", ["out.xlsx", "out"])
def test_ctrl_c_leaves_no_temporary_file(tmp_path, output_name):
    source, output_directory = tmp_path / "in", tmp_path / "outputs"
    source.mkdir()
    output_directory.mkdir()
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(200_000, 2)), ["length", "width"])
    covey.cluster(frame[:200], "kmeans", n_clusters=2).save(tmp_path / "saved.covey")
    if output_name == "out":
        for index, part in enumerate(frame.iter_slices(500)):
            part.write_parquet(source / f"{index}.parquet")
    else:
        frame.write_parquet(source := source / "rows.parquet")
    with subprocess.Popen(
        [*COMMAND, "predict", tmp_path / "saved.covey", source, "-o", output_directory / output_name],
        env={**os.environ, "TMPDIR": str(output_directory)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and sum(len(files) for *_, files in output_directory.walk()) < 2:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert list(output_directory.iterdir()) == []
