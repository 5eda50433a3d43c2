"""Each file format gives the table that it stores, with its declared types."""

import bz2
import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile
from compression import zstd
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from scipy import sparse
from scipy.io import mmwrite

import covey
from covey.exceptions import InputError
from covey.io import read_table, write_labeled_table
from covey.out_of_core.parquet_directory import ParquetSlice
from covey.web.tasks.sources import read_workbench_dataset

FRAME = pd.DataFrame(
    {"name": ["Zoë", "Bob", "Cy", "Di"], "width": [1.5, None, -3.5, 4.75], "cost": [12, 9, 3, 24]}
)
ROWS = [("Zoë", 1.5, 12), ("Bob", None, 9), ("Cy", -3.5, 3), ("Di", 4.75, 24)]
CSV = FRAME.to_csv(index=False).encode()
RECORDS = FRAME.to_dict("records")  # with NaN


def write_to_bytes(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def make_zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def write_tar(buffer):
    member = tarfile.TarInfo("export/data.csv")
    member.size = len(CSV)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(CSV))


@pytest.fixture
def read_file(tmp_path):
    def write_and_read(name, data, **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_table(tmp_path / name, **options)

    return write_and_read


FILES = {
    "data.csv.gz": lambda: gzip.compress(CSV),
    "DATA.CSV.BZ2": lambda: bz2.compress(CSV),
    "data.xz": lambda: lzma.compress(CSV),
    "data.csv.zst": lambda: zstd.compress(CSV),
    "data.tar.gz": lambda: write_to_bytes(write_tar),
    "data.zip": lambda: make_zip({"x/data.csv": CSV, "__MACOSX/x/._data.csv": "\0", "README.txt": "Hi"}),
    "workbook.zip": lambda: make_zip(
        {"data.xlsx": write_to_bytes(lambda file: FRAME.to_excel(file, index=False))}
    ),
    "data.feather": lambda: write_to_bytes(FRAME.to_feather),
    "data.arrow": lambda: write_to_bytes(pl.from_pandas(FRAME).write_ipc_stream),
    "data.dta": lambda: write_to_bytes(lambda file: FRAME.to_stata(file, write_index=False, version=118)),
    "data.ndjson.gz": lambda: gzip.compress(FRAME.to_json(orient="records", lines=True).encode()),
    "nan.jsonl": lambda: "\ufeff" + "\r\n".join(map(json.dumps, RECORDS)),
    "response.json": lambda: json.dumps({"status": "ok", "result": {"count": 4, "items": RECORDS}}),
    "lists.json": lambda: json.dumps(FRAME.to_dict("list")).encode("utf-16"),
    "rows.json": lambda: json.dumps([list(FRAME), *ROWS]),
    **{
        f"{orient}.json": lambda orient=orient: FRAME.to_json(
            orient=orient, index=orient in ("columns", "index")
        )
        for orient in ("records", "columns", "index", "split", "table")
    },
    "data.arff": lambda: (
        "% A comment\r\n@RELATION r\r\n@attribute name string\r\n@ATTRIBUTE 'width'\tREAL\r\n"
        "@attribute cost integer\r\n@DATA\r\n'Zoë', 1.5, 12\r\n% more\r\nBob,?,9 % late\r\n"
        '{0 "Cy", 1 -3.5, 2 3}\r\nDi,4.75,24\r\n'
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_format_is_read_by_suffix_and_by_content(read_file, name):
    for file_name in (name, "download"):
        values = read_file(file_name, FILES[name]()).values
        assert (values.columns, values.rows()) == (list(FRAME), ROWS)


@pytest.mark.parametrize(
    "name", ["data.csv.gz", "data.xz", "data.zip", "data.feather", "data.dta", "records.json", "data.arff"]
)
def test_truncated_file_is_reported_as_damaged(read_file, name):
    with pytest.raises(InputError, match="damaged"):
        read_file(name, FILES[name]()[:-7] if name == "data.arff" else FILES[name]()[:60])


def test_workbench_opens_a_compressed_upload(tmp_path):
    (tmp_path / "data.ndjson.gz").write_bytes(FILES["data.ndjson.gz"]())
    assert (
        read_workbench_dataset(tmp_path / "data.ndjson.gz", {}, "data.ndjson.gz").table.values.rows() == ROWS
    )


def test_archive_with_several_tables_needs_a_choice(read_file):
    archive = make_zip({"train.csv": CSV, "test.csv": "a,b\n1,2\n"})
    with pytest.raises(InputError, match=r'train\.csv and test\.csv.*sheet="train\.csv"'):
        read_file("data.zip", archive)
    assert read_file("data.zip", archive, sheet="test.csv").values.rows() == [(1, 2)]


def test_decompression_stops_at_the_available_memory(read_file, monkeypatch):
    monkeypatch.setattr("covey.runtime.memory._MAX_UNCHECKED_BYTES", 0)
    monkeypatch.setattr("covey.runtime.memory._get_available_bytes", lambda: 1000)
    with pytest.raises(InputError, match=r"Decompressing data\.gz needs"):
        read_file("data.gz", gzip.compress(CSV * 100))


def test_json_objects_are_flattened_and_row_keys_are_an_index(read_file):
    rows = {f"r{row}": {"size": {"a": row, "b": "1.5"}, "id": 2**70, "tags": ["x"]} for row in range(5)}
    table = read_file("data.json", json.dumps(rows))
    assert table.values.row(1, named=True) == {
        "size.a": 1, "size.b": 1.5, "id": str(2**70), "tags": "['x']", "index": "r1",
    }  # fmt: skip
    assert table.index_columns == ("index",)


def test_geojson_points_and_node_link_graphs(read_file):
    feature = {"geometry": {"type": "Point", "coordinates": [10.7, 59.9]}, "properties": {"name": "Oslo"}}
    table = read_file("a.geojson", json.dumps({"type": "FeatureCollection", "features": [feature]}))
    assert table.values.to_dicts() == [{"name": "Oslo", "longitude": 10.7, "latitude": 59.9}]
    graph = read_file("a.json", json.dumps(nx.node_link_data(nx.path_graph("abc"))))
    assert graph.adjacency_matrix.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]


def test_arff_keeps_nominal_attributes(read_file):
    text = "@relation r\n@attribute grade {1,2}\n@attribute 'a b'{'x, y',z}\n@attribute n real\n@data\n"
    table = read_file("a.arff", text + "2,z,0.5\n{2 7}\n")
    assert dict(table.raw_cells.schema) == {"grade": pl.Categorical, "a b": pl.Categorical, "n": pl.Float64}
    assert table.values.rows() == [("2", "z", 0.5), ("1", "x, y", 7)]
    assert table.declares_types


def test_value_labels_become_categories(tmp_path):
    frame = pl.DataFrame(
        {"level": [2.0, 1, None], "region": [1.0, 2, 1], "rating": [1.0, 3, 5], "zip": list("123")}
    )
    labels = {"level": {1: "low", 2: "high"}, "region": {1: "N", 2: "S"}, "rating": {1: "bad", 5: "good"}}
    pyreadstat.write_sav(
        frame, tmp_path / "a.sav", variable_value_labels=labels, variable_measure={"level": "ordinal"}
    )
    cells = read_table(tmp_path / "a.sav").raw_cells
    assert cells.dtypes == [pl.Enum(["low", "high"]), pl.Categorical, pl.Float64, pl.String]
    assert cells.rows() == [("high", "N", 1, "1"), ("low", "S", 3, "2"), (None, "N", 5, "3")]
    pyreadstat.write_dta(frame.cast({"region": pl.Int32}), tmp_path / "a.dta", variable_value_labels=labels)
    assert read_table(tmp_path / "a.dta").raw_cells["region"].dtype == pl.Categorical
    pyreadstat.write_xport(frame, tmp_path / "a.xpt")
    assert read_table(tmp_path / "a.xpt").raw_cells.equals(frame)


def test_missing_pyreadstat_is_named(read_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"Stata files need pyreadstat.*install"):
        read_file("data.dta", FILES["data.dta"]())


@pytest.mark.parametrize("source", ["frame", "arrow", "parquet", "feather"])
def test_categorical_types_and_index_survive(read_file, source):
    frame = pd.DataFrame(
        {
            "level": pd.Categorical(["high", "low", None], ["low", "mid", "high"], ordered=True),
            "kind": pd.Categorical(["7", "3", "7"]),
            "zip": ["10115", "20095", "80331"],
        },
        index=pd.Index([0.5, 2.5, 1.5], name="depth"),
    )
    if source in ("frame", "arrow"):
        table = read_table(frame if source == "frame" else pa.table(frame))
    else:
        table = read_file(f"a.{source}", write_to_bytes(getattr(frame, f"to_{source}")))
    assert table.raw_cells.drop("depth").dtypes == [
        pl.Enum(["low", "mid", "high"]),
        pl.Categorical,
        pl.String,
    ]
    assert table.declares_types
    assert table.index_columns == ("depth",)


@pytest.mark.parametrize("offset", ["+05:30", "-03:30"])
def test_fixed_time_zone_offset_is_kept(read_file, tmp_path, offset):
    frame = pd.DataFrame({"seen": pd.to_datetime([f"2024-01-31T01:00{offset}", None]), "size": [1, 2]})
    tables = [
        read_file(f"a.{kind}", write_to_bytes(getattr(frame, f"to_{kind}")))
        for kind in ("parquet", "feather")
    ]
    tables.append(read_table(ParquetSlice(tmp_path, Path("a.parquet"), 0, 2, 2).read_rows()))
    for table in (*tables, read_table(pa.table(frame))):
        assert table.raw_cells["seen"].to_list() == [f"2024-01-31T01:00:00{offset}", None]


def test_pandas_feather_file_is_read_without_pyarrow(read_file, monkeypatch):
    monkeypatch.setattr("covey.io.arrow_formats.find_spec", lambda _: None)
    table = read_file("a.feather", write_to_bytes(FRAME.set_index("cost").to_feather))
    assert (table.values.rows(), table.index_columns) == (ROWS, ("cost",))


def test_arrow_backed_booleans_may_have_nulls():
    frame = pd.DataFrame({"paid": pd.array([True, None, False], dtype="bool[pyarrow]")})
    assert read_table(frame).values["paid"].to_list() == [True, None, False]


def test_matrix_market_holds_points_or_a_graph(tmp_path):
    truth = np.arange(60) % 2
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.where(np.arange(200) % 2 == truth[:, None], 0.8, 0.02))
    for name, matrix in {
        "dense": counts,
        "narrow": sparse.coo_array(counts[:, :40]),
        "wide": sparse.coo_array(counts),
    }.items():
        mmwrite(tmp_path / f"{name}.mtx", matrix)
        result = covey.cluster(tmp_path / f"{name}.mtx", "kmeans", n_clusters=2)
        assert np.array_equal(result.labels, covey.cluster(matrix, "kmeans", n_clusters=2).labels)
        assert len(result.to_frame()) == len(result.predict(tmp_path / f"{name}.mtx")) == 60
        assert f"{name}.mtx" in str(result)
    adjacency = nx.to_scipy_sparse_array(nx.barbell_graph(5, 0))
    mmwrite(tmp_path / "graph.mtx", adjacency, symmetry="symmetric")
    assert (read_table(tmp_path / "graph.mtx").adjacency_matrix != adjacency).nnz == 0


@pytest.mark.parametrize(
    ("encoding", "header", "detected"),
    [
        ("cp1252", "Größe;Preis €", "cp1252"),
        ("cp1252", "año;O\u2019Neil", "cp1252"),
        ("utf-16", "Größe;重さ", "utf-16"),
        ("utf-16-be", "size;cost", "utf-16-be"),
        ("utf-8", "é;b", None),
        ("ascii", "size;cost", None),
    ],
)
def test_output_has_the_detected_encoding(read_file, tmp_path, encoding, header, detected):
    table = read_file("in.csv", f"{header}\n1;2\n3;5\n".encode(encoding))
    assert table.values.columns == header.split(";")
    assert [note.values["encoding"] for note in table.notes] == ([detected] if detected else [])
    write_labeled_table(table, {"cluster": [0, 1]}, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == f"{header};cluster\n1;2;0\n3;5;1\n".encode(encoding)


@pytest.mark.parametrize("encoding", ["cp1251", "cp932"])
def test_wrong_guess_loses_no_byte_and_can_be_overruled(read_file, tmp_path, encoding):
    data = "имя,вес\nЮля,2\nЯн,5\n".encode(encoding)
    write_labeled_table(read_file("in.csv", data), {"cluster": [0, 0]}, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().replace(b",cluster", b"").replace(b",0", b"") == data
    assert read_file("in.csv", data, encoding=encoding).values.columns == ["имя", "вес"]
    with pytest.raises(InputError, match="not utf-8 text"):
        read_file("in.csv", data, encoding="utf8")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (f'a,b\n5" {"x" * 200_000},1\ny,2\n', [(f'5" {"x" * 200_000}', 1), ("y", 2)]),
        (f"a;b\n{'x' * 200_000};1\ny;2\n", [("x" * 200_000, 1), ("y", 2)]),
        ("tags;more,b,c\nx;y,1,2.5\nu;v,3,4.5\n", [("x;y", 1, 2.5), ("u;v", 3, 4.5)]),
        ("1,2,x;y\n3,4,u;v\n7,6,x;v\n", [(1, 2, "x;y"), (3, 4, "u;v"), (7, 6, "x;v")]),
        ("x^2,b\n#SPILL!,1\n#CALC!,7\n2.5,3\n", [(None, 1), (None, 7), (2.5, 3)]),
        (
            "a     b    c\n1.5        3\n2.5   7    4\n9.5   8    1\n",
            [(1.5, None, 3), (2.5, 7, 4), (9.5, 8, 1)],
        ),
    ],
    ids=range(6),
)
def test_unusual_cells(read_file, text, rows):
    assert read_file("a.csv", text).values.rows() == rows


def test_headerless_edges_may_have_decimal_commas(read_file):
    assert read_file("a.edges", "a;b;0,5\nb;c;1,25\n").adjacency_matrix.sum() == 3.5


@pytest.mark.parametrize(
    "last_lines", [["a,b 1 2"] + ["c 3 4"] * 9, [f"n{row}\t1\t{row**2}" for row in range(10)]]
)
def test_space_separated_rows_are_no_preamble(read_file, last_lines):
    lines = [f"n{row} {row % 7} {row % 11}.5" for row in range(60)]
    assert len(read_file("a.txt", "\n".join([*lines, *last_lines, ""]))) == 70
