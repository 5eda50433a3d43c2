"""Every input cell, type and column name reaches every output unchanged."""

import csv
import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import dask.dataframe
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from openpyxl.worksheet.hyperlink import Hyperlink

import covey
from covey.cli import main
from covey.exceptions import InputError
from covey.io import build_labeled_frame, read_table, write_labeled_table

ROW_COUNT = 24
POINTS = np.random.default_rng(0).normal(size=(ROW_COUNT, 2)) + 10 * (np.arange(ROW_COUNT) % 2)[:, None]
LABELS = {"cluster": np.arange(ROW_COUNT) % 2}
NUMBER_LIKE_TEXT = {
    "assay": ["<5", "7", ">200", "3+"],
    "phone": ["+4915500001", "+4915500002"],
    " lot  no": ["1000E1", "2E3"],
    "dose": ["none", "1 mg", "2 mg", "3 mg"],
    "agent": ["007", "12"],
    "price": ["$1.50", "$2"],
    "*": ["(3)", "4"],
    "balance": ["12345678901234567.891", "1.5"],
}
KMEANS = ["--method", "kmeans", "--n-clusters", "2"]


def build_frame(columns):
    repeated = {name: cells * (ROW_COUNT // len(cells)) for name, cells in columns.items()}
    return pl.DataFrame({"length": POINTS[:, 0], "width": POINTS[:, 1], **repeated})


def write_source(frame, path):
    if path.suffix == ".csv":
        frame.write_csv(path)
    elif path.suffix == ".parquet":
        frame.write_parquet(path)
    else:
        with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as workbook:
            sheet = workbook.add_worksheet()
            for index, row in enumerate([frame.columns, *frame.rows()]):
                sheet.write_row(index, 0, row)
    return path


def read_columns(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path).to_dict(as_series=False)
    if path.suffix == ".xlsx":
        rows = list(openpyxl.load_workbook(path).active.values)
    else:
        with path.open(newline="") as file:
            rows = list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))
    return {name: cells for name, *cells in zip(*rows, strict=True)}


def build_workbook(header, cells):
    workbook = openpyxl.Workbook()
    workbook.active.append(["length", "width", *header])
    for point in POINTS.tolist():
        workbook.active.append([*point, *cells])
    return workbook


@pytest.mark.parametrize("source_suffix", [".csv", ".parquet", ".xlsx"])
def test_number_like_text_is_unchanged_in_every_output(tmp_path, source_suffix):
    frame = build_frame(NUMBER_LIKE_TEXT)
    source = write_source(frame, tmp_path / f"in{source_suffix}")
    result = covey.cluster(source, "kmeans", n_clusters=2, columns=["length", "width"])
    outputs = [result.to_frame().to_dict(as_series=False)]
    for suffix in (".csv", ".parquet", ".xlsx"):
        write_labeled_table(source, LABELS, tmp_path / f"out{suffix}")
        outputs.append(read_columns(tmp_path / f"out{suffix}"))
    for output in outputs:
        assert list(output)[: frame.width] == frame.columns
        assert {name: output[name] for name in NUMBER_LIKE_TEXT} == {
            name: frame[name].to_list() for name in NUMBER_LIKE_TEXT
        }


@pytest.mark.parametrize("is_directory", [False, True])
def test_commands_keep_parquet_cells_and_types(tmp_path, is_directory):
    frame = build_frame({**NUMBER_LIKE_TEXT, "digits": ["1", "2"], "serial": [2**60 + 1, None]})
    (tmp_path / "in").mkdir()
    write_source(frame, tmp_path / "in" / "part.parquet")
    source = str(tmp_path / "in" if is_directory else tmp_path / "in" / "part.parquet")
    saved, selection = str(tmp_path / "saved.covey"), ["--columns", "length,width"]
    for command in (
        ["cluster", source, *KMEANS, *selection, "--save", saved],
        ["predict", saved, source],
        ["embed", source, *selection],
    ):
        output = tmp_path / (command[0] if is_directory else f"{command[0]}.parquet")
        assert main([*command, "-o", str(output)]) == 0
        written = pl.read_parquet(output / "part.parquet" if is_directory else output)
        assert written.to_dict(as_series=False).items() >= frame.to_dict(as_series=False).items()
        assert written.dtypes[: frame.width] == frame.dtypes


def test_chunked_to_frame_keeps_long_integers_and_names(tmp_path):
    frame = build_frame({"serial  no": [2**60 + 1, None], "day": [datetime.date(2024, 1, 31)]})
    write_source(frame, tmp_path / "part.parquet")
    labeled = covey.cluster(tmp_path, "kmeans", n_clusters=2, columns=["length", "width"]).to_frame()
    assert isinstance(labeled, dask.dataframe.DataFrame)
    computed = labeled.compute()
    assert int(computed["serial  no"].iloc[0]) == 2**60 + 1
    assert computed["day"].iloc[0] == datetime.date(2024, 1, 31)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "-2", "NA"], [1, -2, None]),
        (["1.0", "2.0", ""], [1.0, 2.0, None]),
        (["1e-05", "1.500000000000000000e+00", ".5"], [1e-5, 1.5, 0.5]),
        (["0.10000000000000001", "0.30000000000000004", "2"], [0.1, 0.1 + 0.2, 2.0]),
        (["1", "NA", "n/a"], ["1", "NA", "n/a"]),
        (["1", "2", "-"], ["1", "2", "-"]),
        (["1", "2", "none"], ["1", "2", "none"]),
        (["1,234", "2.5", "3"], ["1,234", "2.5", "3"]),
        (["0.1234567890123456789", "1", "2"], ["0.1234567890123456789", "1", "2"]),
    ],
)
def test_csv_column_is_numeric_only_if_lossless(tmp_path, cells, expected):
    (tmp_path / "in.csv").write_text("size,value\n" + "".join(f'1.5,"{cell}"\n' for cell in cells))
    column = build_labeled_frame(tmp_path / "in.csv", {})["value"].to_list()
    assert column == expected
    assert list(map(type, column)) == list(map(type, expected))


def test_grouped_digits_are_formatted_numbers_in_a_workbook(tmp_path):
    (tmp_path / "in.csv").write_text("size;amount\n1,5;1.234,50\n2,5;950,5\n")
    write_labeled_table(tmp_path / "in.csv", {}, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values)[1:] == [(1.5, 1234.5), (2.5, 950.5)]
    assert sheet["B2"].number_format == "#,##0.00"


def test_workbook_output_loses_no_digit_or_time_zone(tmp_path):
    cells = {
        "long": Decimal("1234567890123456789.5"),
        "short": Decimal("12.50"),
        "float": 0.1 + 0.2,
        "zoned": datetime.datetime(2024, 7, 1, 12, tzinfo=ZoneInfo("Europe/Berlin")),
        "markup": "<r>bold</r>",
    }
    for frame in (pl.DataFrame([cells]), pd.DataFrame([cells])):
        write_labeled_table(frame, {}, tmp_path / "out.xlsx")
        long, short, number, zoned, markup = next(
            zip(*read_columns(tmp_path / "out.xlsx").values(), strict=True)
        )
        assert (long, short, number, markup) == ("1234567890123456789.5", 12.5, 0.1 + 0.2, "<r>bold</r>")
        assert datetime.datetime.fromisoformat(zoned).isoformat() == "2024-07-01T12:00:00+02:00"


def test_pandas_types_reach_parquet(tmp_path):
    frame = pd.DataFrame(
        {
            "zoned": pd.to_datetime(["2024-07-01 12:00", None]).tz_localize("Asia/Tokyo"),
            "nanoseconds": pd.to_datetime(["2024-07-01 12:00:00.000000001", None]),
            "offset": pd.to_datetime(["2024-07-01 12:00+05:30", None]),
            "amount": [Decimal("1.10"), None],
            "day": [datetime.date(2024, 1, 31), None],
            "flag": [True, None],
            "small": pd.array([1, None], "Int8"),
            "rating": pd.Categorical([3, None], ordered=True),
            "mixed": [1, "a"],
        }
    )
    write_labeled_table(frame, {}, tmp_path / "out.parquet")
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written.schema["zoned"].time_zone == "Asia/Tokyo"
    assert written["zoned"][0] == frame["zoned"][0]
    assert written["nanoseconds"].dt.nanosecond()[0] == 1
    expected = ("2024-07-01T12:00:00+05:30", Decimal("1.10"), datetime.date(2024, 1, 31), True, 1, 3, "1")
    assert written.row(0)[2:] == expected
    assert written.row(1) == (None,) * 8 + ("a",)
    assert (written.schema["small"], written.schema["rating"]) == (pl.Int8, pl.Int64)


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
def test_time_of_day_gains_no_date(tmp_path, epoch):
    workbook = build_workbook(["start", "end"], [datetime.time(6), datetime.time(18, 30)])
    workbook.epoch, workbook.active["D3"] = epoch, "open"
    workbook.save(source := tmp_path / "in.xlsx")
    for suffix, expected in (
        (".csv", "06:00:00"),
        (".parquet", datetime.time(6)),
        (".xlsx", datetime.time(6)),
    ):
        write_labeled_table(source, LABELS, tmp_path / f"out{suffix}")
        assert read_columns(tmp_path / f"out{suffix}")["start"][0] == expected
    assert read_columns(tmp_path / "out.csv")["end"][:2] == ["18:30:00", "open"]


def test_hidden_rows_hidden_columns_and_hyperlinks_are_kept(tmp_path):
    workbook = build_workbook(["salary", "bonus", "site"], [1, 2, "home"])
    sheet = workbook.active
    sheet.insert_rows(1, 2)
    sheet.insert_cols(1)
    sheet["B1"] = "Staff"
    sheet.row_dimensions[6].hidden = True
    sheet.column_dimensions.group("D", "E", hidden=True)
    targets = {
        "F3": "https://example.org/help",
        "F4": "tel:+15550100",
        "F5": "../a b.pdf",
        "B6": "mailto:a@example.org",
    }
    for cell, target in targets.items():
        sheet[cell].hyperlink = target
    sheet["F7"].hyperlink = Hyperlink("F7", location="Notes!A1", tooltip="See notes")
    workbook.save(tmp_path / "in.xlsx")
    write_labeled_table(tmp_path / "in.xlsx", LABELS, tmp_path / "out.xlsx")
    output = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [row for row, dimension in output.row_dimensions.items() if dimension.hidden] == [4]
    hidden = [dimension for dimension in output.column_dimensions.values() if dimension.hidden]
    assert [column for dimension in hidden for column in range(dimension.min, dimension.max + 1)] == [3, 4]
    assert [output[cell].hyperlink.target for cell in ("E1", "E2", "E3", "A4")] == list(targets.values())
    assert (output["E5"].hyperlink.location, output["E5"].hyperlink.tooltip) == ("Notes!A1", "See notes")
    assert (output["E1"].value, output["E2"].value, output["A4"].value) == ("site", "home", sheet["B6"].value)


@pytest.mark.parametrize("library", ["openpyxl", "xlsxwriter"])
def test_formulas_without_stored_values_are_reported(tmp_path, library):
    frame = pd.DataFrame(POINTS, columns=["length", "width"]).assign(total="=A2+B2")
    frame.to_excel(source := tmp_path / "in.xlsx", index=False, engine=library)
    result = covey.cluster(source, "kmeans", n_clusters=2)
    assert "formulas in total have no stored values" in " ".join(str(result).split())
    assert result.to_frame()["total"][0] == "=A2+B2"
    write_labeled_table(source, LABELS, tmp_path / "out.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["C2"]
    assert (cell.value, cell.data_type) == ("=A2+B2", "s")
    with pytest.raises(InputError, match="no stored values"):
        covey.cluster(source, "kmeans", n_clusters=2, columns=["length", "total"])


def test_formulas_with_stored_values_are_read_as_values(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["size", "double"])
        for row in range(5):
            sheet.write_number(row + 1, 0, row * 1.5)
            sheet.write_formula(row + 1, 1, f"=2*A{row + 2}", None, row * 3)
    table = read_table(tmp_path / "in.xlsx")
    assert (table.values["double"].to_list(), table.notes) == ([0, 3, 6, 9, 12], ())


@pytest.mark.parametrize("source_kind", ["polars", "pandas", ".parquet", ".xlsx", ".csv"])
@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_text_does_not_become_a_formula_in_delimited_output(tmp_path, source_kind, suffix):
    formulas, constants = ["=1+1", "+A1", "-2+3", "@SUM(A1)"], ["-5", "+4915500001", "-", "a=b"]
    source = frame = build_frame({"=note": formulas + constants})
    if source_kind == "pandas":
        source = frame.to_pandas().astype({"=note": "category"})
    elif source_kind != "polars":
        source = write_source(frame, tmp_path / f"in{source_kind}")
    write_labeled_table(source, LABELS, tmp_path / f"out{suffix}")
    prefix = "" if source_kind == ".csv" else "'"
    expected = [prefix + formula for formula in formulas] + constants
    assert read_columns(tmp_path / f"out{suffix}")[f"{prefix}=note"][:8] == expected


def test_node_names_from_a_text_file_are_written_verbatim(tmp_path):
    (source := tmp_path / "follows.csv").write_text("source,target\n@ann,@bob\n@bob,@cy\n@cy,@ann\n")
    assert main(["cluster", str(source), "-o", str(tmp_path / "out.csv")]) == 0
    assert next(iter(read_columns(tmp_path / "out.csv").values())) == ["@ann", "@bob", "@cy"]
