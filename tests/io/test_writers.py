import datetime
import re
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from covey.exceptions import InputError
from covey.io import build_labeled_frame, read_table, validate_output_path, write_labeled_table

TEXT = 'code,price,land,note\n007,1.10,NA,"a, ""b"""\n012,NA,FR,=1+1\n'
ADDED = {"cluster": np.array([0, -1]), "confidence": np.array([0.5, np.nan])}


@pytest.fixture
def read_csv_text(tmp_path):
    def write_and_read(text=TEXT):
        (tmp_path / "in.csv").write_bytes(text.encode())
        return read_table(tmp_path / "in.csv")

    return write_and_read


@pytest.mark.parametrize(
    ("text", "name", "written"),
    [
        (
            TEXT,
            "o.csv",
            'code,price,land,note,cluster,confidence\n007,1.10,NA,"a, ""b""",0,0.5\n012,NA,FR,=1+1,-1,\n',
        ),
        ("\ufeffa;b\n1,50;2\n3;4\n", "o.csv", "\ufeffa;b;cluster;confidence\n1,50;2;0;0,5\n3;4;-1;\n"),
        ("a\tb\n1.5\t2\n3\t4\n", "o.CSV", "a,b,cluster,confidence\n1.5,2,0,0.5\n3,4,-1,\n"),
        (",a,a\n1,5,2\n2,3,4\n", "o.tsv", "\ta\ta\tcluster\tconfidence\n1\t5\t2\t0\t0.5\n2\t3\t4\t-1\t\n"),
        ("*,^a$\n7,x\n8,y\n", "o.csv", "*,^a$,cluster,confidence\n7,x,0,0.5\n8,y,-1,\n"),
        ("Cluster,b\n7,2\n8,4\n", "o.csv", "Cluster,b,cluster_2,confidence\n7,2,0,0.5\n8,4,-1,\n"),
    ],
)
def test_cells_are_written_verbatim(read_csv_text, tmp_path, text, name, written):
    names = write_labeled_table(read_csv_text(text), ADDED, tmp_path / name)
    assert (tmp_path / name).read_bytes().decode() == written
    assert names == ["cluster_2" if "Cluster" in text else "cluster", "confidence"]


def test_workbook_holds_text_as_text_and_numbers_as_numbers(read_csv_text, tmp_path):
    write_labeled_table(read_csv_text(), ADDED, tmp_path / "o.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "o.xlsx").active
    assert list(sheet.values)[1:] == [
        ("007", 1.1, "NA", 'a, "b"', 0, 0.5),
        ("012", "NA", "FR", "=1+1", -1, None),
    ]
    assert sheet["D3"].data_type == "s"
    assert sheet["B2"].number_format == "0.00"


def test_parquet_has_numbers_only_where_nothing_is_lost(read_csv_text, tmp_path):
    write_labeled_table(
        read_csv_text("code,version,size\n007,1.1,2.50\n012,1.10,NA\n"), ADDED, tmp_path / "o.parquet"
    )
    assert pl.read_parquet(tmp_path / "o.parquet").rows() == [
        ("007", "1.1", 2.5, 0, 0.5),
        ("012", "1.10", None, -1, None),
    ]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
def test_every_type_of_column_can_be_written(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "number": [1.5, np.inf],
            "day": [datetime.date(2024, 1, 31), None],
            "wait": [datetime.timedelta(days=1), None],
            "list": [[1], [2, 3]],
            "kind": pl.Series(["a", "b"], dtype=pl.Categorical),
        }
    )
    write_labeled_table(frame, ADDED, tmp_path / f"o{suffix}")
    reread = read_table(tmp_path / f"o{suffix}").values
    assert reread.columns == [*frame.columns, *ADDED]
    assert reread.select("number", "kind", "cluster").rows() == [(1.5, "a", 0), (np.inf, "b", -1)]


def test_arrays_are_written_with_their_columns_and_sparse_matrices_without(tmp_path):
    assert build_labeled_frame(np.eye(2), ADDED).columns == ["x1", "x2", *ADDED]
    write_labeled_table(sparse.eye(2), ADDED, tmp_path / "o.csv")
    assert (tmp_path / "o.csv").read_text() == "cluster,confidence\n0,0.5\n-1,\n"


def test_labeled_pandas_frame_is_a_pandas_copy():
    frame = pd.DataFrame({"cluster": [5, 6]}, index=["b", "a"])
    labeled = build_labeled_frame(read_table(frame), ADDED)
    assert labeled.loc["a", ["cluster", "cluster_2"]].tolist() == [6, -1]
    assert list(frame.columns) == ["cluster"]


def test_invalid_output_is_rejected_without_leaving_files(read_csv_text, tmp_path):
    table = read_csv_text()
    message_by_name = {"in.csv": "input file", "o.doc": "must end in", "no/o.csv": "does not exist"}
    for name, message in message_by_name.items():
        with pytest.raises(InputError, match=message):
            write_labeled_table(table, ADDED, tmp_path / name)
    with pytest.raises(InputError, match="input file"):
        validate_output_path(tmp_path / "in.csv", str(tmp_path / "in.csv"))
    with pytest.raises(InputError, match="Excel holds"):
        validate_output_path(tmp_path / "o.xlsx", np.empty((2**20, 1)))
    with pytest.raises(InputError, match="too long for Excel"):
        write_labeled_table(pl.DataFrame({"a": ["x" * 40_000, ""]}), ADDED, tmp_path / "o.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]
    assert (tmp_path / "in.csv").read_text() == TEXT


def test_workbooks_mixed_columns_keep_each_cells_type(tmp_path):
    day = datetime.datetime(2024, 3, 1)
    rows = [
        [100207, day, "$1.50", True],
        ["A1", "soon", 2.25, "maybe"],
        ["007", day, "$3.00", 0.1234567890123],
        ["12", None, 4, None],
        ["B2", "2024-03-01", "$5.00", False],
    ]
    workbook = openpyxl.Workbook()
    for row in [
        [],
        [None, "Accounts"],
        [None, "account", "seen", "spend", "note"],
        *([None, *cells] for cells in rows),
    ]:
        workbook.active.append(row)
    workbook.save(tmp_path / "in.xlsx")
    write_labeled_table(read_table(tmp_path / "in.xlsx"), {"cluster": np.arange(5)}, tmp_path / "out.xlsx")
    written = [list(row[:4]) for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.values][1:]
    assert written == rows
    assert [list(map(type, row)) for row in written] == [list(map(type, row)) for row in rows]


def test_workbooks_number_formats_are_kept_cell_by_cell(tmp_path):
    day, euros, dollars = datetime.datetime(2024, 3, 1), '#,##0.00 "€"', '"$"#,##0'
    rows = [
        [
            (day, "d mmm yyyy"),
            (0.125, "0.0%"),
            (1200.5, euros),
            (42, "00000"),
            (datetime.time(9, 30), "h:mm"),
        ],
        [(day, "mm-dd-yy"), (0.5, "0%"), (300, dollars), ("=1+1", "@"), (datetime.timedelta(2), "[h]:mm")],
    ] * 3
    workbook = openpyxl.Workbook()
    workbook.active.append([None, "Accounts"])
    workbook.active.append([None, "seen", "share", "spend", "zip", "took"])
    for row, cells in enumerate(rows, start=3):
        for column, (value, style) in enumerate(cells, start=2):
            cell = workbook.active.cell(row, column, value)
            cell.number_format, cell.data_type = style, cell.data_type.replace("f", "s")
    workbook.save(tmp_path / "in.xlsx")
    write_labeled_table(read_table(tmp_path / "in.xlsx"), {"cluster": np.arange(6)}, tmp_path / "out.xlsx")
    written = list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2))
    assert [[(cell.value, cell.number_format) for cell in row[:5]] for row in written] == rows
    assert (written[1][3].data_type, written[5][5].value) == ("s", 5)


def test_workbook_whose_styles_are_not_standard_is_written_without_them(tmp_path):
    write_labeled_table(pl.DataFrame({"size": [1.5, 2.5]}), {"cost": np.arange(2)}, tmp_path / "plain.xlsx")
    with ZipFile(tmp_path / "plain.xlsx") as plain, ZipFile(tmp_path / "in.xlsx", "w") as nonstandard:
        for part in plain.namelist():
            nonstandard.writestr(part, plain.read(part).replace(b'<patternFill patternType="none"/>', b""))
    with pytest.raises(TypeError):
        openpyxl.load_workbook(tmp_path / "in.xlsx")
    write_labeled_table(read_table(tmp_path / "in.xlsx"), {"cluster": np.arange(2)}, tmp_path / "out.xlsx")
    assert read_table(tmp_path / "out.xlsx").values.rows() == [(1.5, 0, 0), (2.5, 1, 1)]


@pytest.mark.parametrize(
    ("numbers", "style"), [([0.5, 1, 1.5, 2.25, -3], "h:mm"), ([45_000, 20_240_131, 45_001], "yyyy-mm-dd")]
)
def test_numbers_shown_as_times_are_kept_even_beyond_the_calendar(tmp_path, numbers, style):
    workbook = openpyxl.Workbook()
    workbook.active.append(["when"])
    for row, number in enumerate(numbers, start=2):
        workbook.active.cell(row, 1, number).number_format = style
    workbook.save(tmp_path / "in.xlsx")
    added = {"cluster": np.arange(len(numbers))}
    write_labeled_table(read_table(tmp_path / "in.xlsx"), added, tmp_path / "out.xlsx")
    with ZipFile(tmp_path / "out.xlsx") as written:
        stored = re.findall(
            r'<c r="A\d+" s="\d+"><v>(.*?)<', written.read("xl/worksheets/sheet1.xml").decode()
        )
    assert list(map(float, stored)) == numbers
