"""Arrow tables and stored indexes are treated as frames are, and other formats are rejected by name."""

import dask.dataframe
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import covey
from covey.cli import main
from covey.exceptions import InputError
from covey.io import read_table

ROW_COUNT = 60
FRAME = pd.DataFrame(
    np.random.default_rng(0).normal(size=(ROW_COUNT, 2)) + 10 * (np.arange(ROW_COUNT) % 2)[:, None],
    columns=["length", "width"],
)
INDEXES = [
    pd.Index(np.random.default_rng(1).choice(10**6, ROW_COUNT, replace=False)),
    pd.Index(np.random.default_rng(2).normal(size=ROW_COUNT), name="depth"),
    pd.MultiIndex.from_arrays(np.random.default_rng(3).normal(size=(2, ROW_COUNT)), names=["depth", None]),
]


def fit_kmeans(data):
    return covey.cluster(data, "kmeans", n_clusters=2)


@pytest.mark.parametrize(
    "convert", [pa.table, pa.RecordBatch.from_pandas, lambda frame: pa.table(frame).to_reader(7)]
)
def test_arrow_table_is_clustered_as_a_frame(convert):
    frame = FRAME.assign(
        customer_id=np.random.default_rng(4).permutation(ROW_COUNT) + 1000, city="Oslo"
    ).set_index(INDEXES[1])
    result = fit_kmeans(convert(frame))
    assert result.columns == ("length", "width")
    assert np.array_equal(result.labels, fit_kmeans(frame).labels)
    assert result.to_frame().columns == [*frame.columns, "depth", "cluster", "confidence"]
    assert np.array_equal(result.predict(convert(frame[["width", "length"]])), result.labels)


@pytest.mark.parametrize("index", INDEXES)
def test_index_stored_by_pandas_is_not_clustered(tmp_path, index):
    FRAME.set_index(index).to_parquet(source := tmp_path / "in.parquet")
    assert fit_kmeans(source).columns == ("length", "width")
    assert main(["cluster", str(source), "--method", "kmeans", "-o", str(tmp_path / "out.parquet")]) == 0
    assert fit_kmeans(tmp_path / "out.parquet").columns == ("length", "width")


@pytest.mark.parametrize("index", INDEXES[:2])
def test_index_stored_by_dask_is_not_clustered(tmp_path, index):
    dask.dataframe.from_pandas(FRAME.set_index(index), 3).to_parquet(tmp_path)
    assert fit_kmeans(tmp_path).columns == ("length", "width")
    assert fit_kmeans(tmp_path / "part.0.parquet").columns == ("length", "width")


def test_edge_list_with_a_stored_index_is_a_graph(tmp_path):
    edges = pd.DataFrame({"source": list("abcdef"), "target": list("bcaefd")}, index=[9, 4, 7, 1, 30, 2])
    edges.to_parquet(tmp_path / "edges.parquet")
    assert covey.cluster(tmp_path / "edges.parquet").to_frame().equals(covey.cluster(edges).to_frame())


@pytest.mark.parametrize(
    ("suffix", "content", "format_name"),
    [
        (".rds", "X\n\0\0\0\3", "R data"),
        (".sqlite", "SQLite format 3\0", "SQLite"),
        (".fcs", "FCS3.1    58", "FCS"),
        (".xls", "<html><table></table></html>", "HTML"),
        (".libsvm", "1 1:0.5 3:2\n-1 1:0.1 2:4\n", "LIBSVM"),
    ],
)
def test_unsupported_format_is_named(tmp_path, suffix, content, format_name):
    for path in (tmp_path / f"data{suffix}", tmp_path / "data.txt"):
        path.write_text(content, encoding="utf-8")
        with pytest.raises(InputError, match=f"its format is .*{format_name}"):
            covey.cluster(path)


@pytest.mark.parametrize("header", ["% share,size", "@relation,size", "{id},size"])
def test_header_resembling_a_signature_is_read(tmp_path, header):
    (tmp_path / "data.csv").write_text(f"{header}\n1.5,2\n3.5,4\n")
    assert read_table(tmp_path / "data.csv").values.shape == (2, 2)
