"""Too many rows, and a saved file that decompresses too far, are rejected before memory is allocated."""

import io
import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

import covey

ROW_COUNT = 100_000_001
MAX_PEAK_BYTES = 20_000_000


def measure_peak_memory_until_error(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(covey.InputError, match=message):
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def write_npy(directory):
    np.lib.format.open_memmap(directory / "rows.npy", "w+", np.int8, (ROW_COUNT, 1))
    return directory / "rows.npy"


def write_parquet(directory):
    batch = pa.table({"x": np.zeros(5_882_353, dtype=np.int8)})  # 17 of these make ROW_COUNT
    with pq.ParquetWriter(directory / "rows.parquet", batch.schema) as writer:
        for _ in range(17):
            writer.write_table(batch)
    return directory / "rows.parquet"


INPUTS = {
    "array": lambda _: np.broadcast_to(np.float32(1), (ROW_COUNT, 2)),
    "sparse": lambda _: sparse.coo_array((ROW_COUNT, 2)),
    "pandas": lambda _: pd.DataFrame(np.broadcast_to(np.int8(1), (ROW_COUNT, 2)), copy=False),
    "polars": lambda _: pl.select(x=pl.repeat(True, ROW_COUNT)),
    "npy": write_npy,
    "parquet": write_parquet,
}


@pytest.mark.parametrize("kind", INPUTS)
def test_too_many_rows_are_rejected_before_copying(kind, tmp_path):
    data = INPUTS[kind](tmp_path)
    peak = measure_peak_memory_until_error(lambda: covey.cluster(data, "kmeans"), "at most 100,000,000 rows")
    assert peak < MAX_PEAK_BYTES


def test_too_many_lines_are_rejected_before_parsing(tmp_path, monkeypatch):
    monkeypatch.setattr("covey.runtime.row_limit.MAX_ROW_COUNT", 100)
    (tmp_path / "rows.csv").write_text("x\n" + "1\n" * 101)
    with pytest.raises(covey.InputError, match=r"at most 100 rows in memory, and rows\.csv has 101"):
        covey.cluster(tmp_path / "rows.csv")


@pytest.fixture
def members(tmp_path):
    covey.cluster([1, 2, 9, 10], "kmeans", n_clusters=2).save(tmp_path / "saved.covey")
    with zipfile.ZipFile(tmp_path / "saved.covey") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path, members, compression=zipfile.ZIP_DEFLATED, padded_name=None, declares_padding=True):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            padding = b" " * 40_000_000 if name == padded_name else b""
            archive.writestr(name, data + padding)
            if not declares_padding:
                archive.getinfo(name).file_size = len(data)
    return path


@pytest.mark.parametrize("declares_padding", [True, False])
@pytest.mark.parametrize("padded_name", ["result.json", "0.npy"])
def test_padded_member_is_rejected_without_inflating(members, padded_name, declares_padding, tmp_path):
    path = write_archive(tmp_path / "padded", members, zipfile.ZIP_DEFLATED, padded_name, declares_padding)
    assert measure_peak_memory_until_error(lambda: covey.load(path), "damaged") < MAX_PEAK_BYTES


def test_row_count_beyond_the_members_is_rejected(members, tmp_path):
    document, header = json.loads(members["result.json"]), io.BytesIO()
    document["summary"]["n_rows"] = ROW_COUNT
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<i8", "fortran_order": False, "shape": (ROW_COUNT,)}
    )
    members |= {document[key]["$array"]: header.getvalue() for key in ("labels", "confidence")}
    path = write_archive(tmp_path / "oversized", members | {"result.json": json.dumps(document).encode()})
    assert measure_peak_memory_until_error(lambda: covey.load(path), "damaged") < MAX_PEAK_BYTES


def test_repacked_file_loads(members, tmp_path):
    assert covey.load(write_archive(tmp_path / "repacked", members)).n_clusters == 2
