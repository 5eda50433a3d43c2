"""A full disk or Ctrl-C during any write leaves the existing file intact, and no temporary file."""

import shutil
import signal
from contextlib import contextmanager
from functools import cache

import anndata
import numpy as np
import polars as pl
import pytest
from scipy import sparse

import covey
from covey.cli import main
from covey.io import write_labeled_table
from covey.plots import save_figure

resource = pytest.importorskip("resource")

TABLE = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 2)), ["a", "b"])


@cache
def build_object(kind):
    """The objects that the writers write, built once."""
    if kind == "result":
        return covey.cluster(TABLE, "kmeans", n_clusters=2)
    if kind == "figure":
        return build_object("result").plot()
    if kind == "comparison":
        return covey.compare(TABLE, ["kmeans"], n_clusters=2)
    counts = sparse.csr_matrix(np.random.default_rng(0).poisson(1.0, (80, 60)).astype(np.float32))
    return covey.cluster(anndata.AnnData(counts), "kmeans", n_clusters=2)


def write_rows(path):
    write_labeled_table(TABLE, {"cluster": build_object("result").labels}, path)


WRITERS = {
    ".csv": write_rows,
    ".parquet": write_rows,
    ".xlsx": write_rows,
    ".covey": lambda path: build_object("result").save(path),
    ".png": lambda path: save_figure(build_object("figure"), path),
    ".svg": lambda path: save_figure(build_object("figure"), path),
    ".pdf": lambda path: save_figure(build_object("figure"), path),
    ".html": lambda path: build_object("result").report(path),
    ".json": lambda path: build_object("comparison").export(path),
    ".h5ad": lambda path: build_object("cells").write_h5ad(path),
}


@contextmanager
def limit_file_size(max_bytes, signal_handler):
    """A write beyond `max_bytes` fails as on a full disk, and raises a signal for `signal_handler`."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    original_handler = signal.signal(signal.SIGXFSZ, signal_handler)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
        signal.signal(signal.SIGXFSZ, original_handler)


def raise_keyboard_interrupt(*_):
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.getrlimit(resource.RLIMIT_FSIZE)[1],) * 2)
    raise KeyboardInterrupt


@pytest.mark.filterwarnings("ignore:.*ZipFile.__del__")  # XlsxWriter leaves its zip open
@pytest.mark.parametrize("suffix", WRITERS)
def test_existing_file_survives_failed_write(suffix, tmp_path):
    path = tmp_path / f"out{suffix}"
    WRITERS[suffix](path)
    original_bytes = path.read_bytes()
    limit_count = 12 if suffix == ".h5ad" else 2  # HDF5 reads back as it writes, so it has more failure modes
    for fraction in np.linspace(0.02, 0.9, limit_count):
        full_disk = limit_file_size(int(fraction * len(original_bytes)), signal.SIG_IGN)
        with pytest.raises(covey.InputError, match=f"Cannot write .*out{suffix}: .*too large"), full_disk:
            WRITERS[suffix](path)
    with (
        pytest.raises(KeyboardInterrupt),
        limit_file_size(len(original_bytes) // 2, raise_keyboard_interrupt),
    ):
        WRITERS[suffix](path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == original_bytes


def test_directory_is_written_atomically(tmp_path, capsys):
    input_directory, output_directory = tmp_path / "in", tmp_path / "out"
    saved_path = tmp_path / "saved.covey"
    input_directory.mkdir()
    TABLE[:50].write_parquet(input_directory / "1.parquet")
    TABLE[50:].write_parquet(input_directory / "2.parquet")
    build_object("result").save(saved_path)
    arguments = ["predict", str(saved_path), str(input_directory), "-o", str(output_directory)]
    assert main(arguments) == 0
    # The first partition fits, and the second does not.
    max_bytes = (output_directory / "1.parquet").stat().st_size + 100
    shutil.rmtree(output_directory)
    with limit_file_size(max_bytes, signal.SIG_IGN):
        assert main(arguments) == 2
    assert capsys.readouterr().err.endswith(f"covey: Cannot write {output_directory}: File too large.\n")
    assert sorted(tmp_path.iterdir()) == [input_directory, saved_path]
