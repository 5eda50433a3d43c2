import datetime
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from covey.exceptions import InputError
from covey.io import read_table

HEADER = "name,size,cost\n"
BODY = "Ann,1.5,1200\nBob,2.25,950\nCy,-3.5,30\nDi,4.75,2400\n"
CLEAN = HEADER + BODY
ROWS = [("Ann", 1.5, 1200), ("Bob", 2.25, 950), ("Cy", -3.5, 30), ("Di", 4.75, 2400)]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

TEXT_VARIANTS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("2400", "2.400"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200 €").replace("950", "950 €"),
    "thousands commas": CLEAN.replace("1200", '"$1,200"').replace("950", "$950.00"),
    "accountant's minus": CLEAN.replace("-3.5", "(3.5)"),
    "typographic minus": CLEAN.replace("-3.5", "\u22123.5"),
    "percent and units": CLEAN.replace("1.5", "1.5%").replace("950", "950 kg"),
    "separator line": "sep=;\n" + EUROPEAN,
    "title": "Sizes and costs\n\n" + CLEAN,
    "padded title": "Sizes and costs,,\n,,\n" + CLEAN,
    "title with commas": "Sizes, costs, names, and more\n" + CLEAN,
    "details": "Exported:,2024\n# a comment\n" + CLEAN,
    "group names": ",Measured,\n" + CLEAN,
    "units": HEADER + ",(mm),$\n" + BODY,
    "blank lines": "\n" + CLEAN.replace("\nBob", "\n\n  \nBob") + "\n\n",
    "empty rows below": CLEAN + ",,\n,,\n",
    "empty columns at the sides": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "total": CLEAN + "Total,5.0,4580\n",
    "total without a label": CLEAN + ",5.0,4580\n",
    "statistics and a note": CLEAN + "Sum,5,4580\nMean,1.25,1145\n\nSource: us, in 2024\n",
    "joined files": CLEAN.replace("Cy,", HEADER + "Cy,"),
}


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_table(path, **options)

    return write_and_read


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_each_text_variant_gives_the_same_table(read_text, variant):
    table = read_text(TEXT_VARIANTS[variant])
    assert table.values.columns == ["name", "size", "cost"]
    assert table.values.rows() == ROWS


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_without_a_header_the_first_row_is_data(read_text, title):
    table = read_text(title + BODY)
    assert table.values.columns == ["x1", "x2", "x3"]
    assert table.values.rows() == ROWS


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("0,1\n0.5,2.5\n1.5,7\n", ["0", "1"], [(0.5, 2.5), (1.5, 7)]),
        ("land,2019,2020\nA,5,9\nB,6,2\n", ["land", "2019", "2020"], [("A", 5, 9), ("B", 6, 2)]),
        ("1,2,3\n5,4,4\n2,2,1\n", ["x1", "x2", "x3"], [(1, 2, 3), (5, 4, 4), (2, 2, 1)]),
        ("1,5;2,5\n3,5;7,25\n", ["x1", "x2"], [(1.5, 2.5), (3.5, 7.25)]),
        ("size\n1,5\n2,25\n3\n", ["size"], [(1.5,), (2.25,), (3,)]),
        ("# a b\n1e0 2e0\n3e0 5e0\n", ["a", "b"], [(1, 2), (3, 5)]),
        ("a,b\n<0.5,1\n2,10+\n", ["a", "b"], [(0.5, 1), (2, 10)]),
        ("# of legs,b\n4,1\n2,5\n", ["# of legs", "b"], [(4, 1), (2, 5)]),
        ("a,a,,a_2\n1,2,3,4\n", ["a", "a_3", "unnamed_3", "a_2"], [(1, 2, 3, 4)]),
        ('"a","b"\n"1",2.5,3\n"2",4.5,5\n', ["unnamed_1", "a", "b"], [(1, 2.5, 3), (2, 4.5, 5)]),
        ("a,b\n1,2\n,\nNA,?\n3,4\n", ["a", "b"], [(1, 2), (None, None), (None, None), (3, 4)]),
        ("a,b\n,\n1,2\n3\n", ["a", "b"], [(None, None), (1, 2), (3, None)]),
        ('a,b\n5" nail,1\n"x, ""y""\nz",2\n', ["a", "b"], [('5" nail', 1), ('x, "y"\nz', 2)]),
        ('a,b\n"x\n\ny",1\n\nz,2\n', ["a", "b"], [("x\n\ny", 1), ("z", 2)]),
        ("code,v\n007,1\n12,2\n", ["code", "v"], [("007", 1), ("12", 2)]),
        (
            "pet,hue\ncat,red\ndog,red\ncat,tan\n",
            ["pet", "hue"],
            [("cat", "red"), ("dog", "red"), ("cat", "tan")],
        ),
    ],
)
def test_small_tables(read_text, text, columns, rows):
    table = read_text(text)
    assert (table.values.columns, table.values.rows()) == (columns, rows)


@pytest.mark.parametrize("name", ["Max", "Total", "Page"])
def test_last_row_named_like_a_footer_is_kept(read_text, name):
    assert read_text(CLEAN + f"{name},2.0,700\n").values.rows() == [*ROWS, (name, 2.0, 700)]


RATINGS = "".join(
    f"P{index},{index % 5 + 1},{index * 2 % 5 + 1},{index // 2 % 5 + 1}\n" for index in range(20)
)


@pytest.mark.parametrize(
    "last",
    ["Max,5,5,5", "SD,1,3,5", "All Stars,3,5,1", "Total Wine,40,50,30", "Mean Street,3,1,5", "Page,,,",
     "Data Corp,,,", "(blank),,,", "_tmp,,,2", "#42,,,", "\nBob,,,", "\nBob,,,3"],
)  # fmt: skip
def test_ambiguous_last_row_is_kept(read_text, last):
    assert len(read_text(f"name,a,b,c\n{RATINGS}{last}\n")) == 21


@pytest.mark.parametrize(
    "footer",
    ["Total,60,60,60", "All people,60,3,3", "Total,900,800,3", "Average,3,3,3", "Min,1,1,1\nMax,5,5,5",
     "Source: a survey, 2024", "* rounded", "\nAnswers run from one to five", "Exported on 2024-01-31"],
)  # fmt: skip
def test_footer_is_skipped_and_its_line_is_reported(read_text, footer):
    table = read_text(f"name,a,b,c\n{RATINGS}{footer}\n")
    assert len(table) == 20
    assert ("23" if "\n" in footer else "22") in str(table.notes[0])


@pytest.mark.parametrize(
    "first", ["Ann,-,-,-", "Ann,refused,absent,tbc", "P3,ill,late,away", "Ann,was not there that day,,"]
)
def test_first_row_without_numbers_is_kept(read_text, first):
    table = read_text(f"name,a,b,c\n{first}\n{RATINGS}")
    assert (table.values.columns, len(table)) == (["name", "a", "b", "c"], 21)


def test_one_text_cell_does_not_make_a_header(read_text):
    assert len(read_text(f"Ann,1,x,3\n{RATINGS}")) == 21
    assert read_text("id,400,402,405\n" + RATINGS.replace("P", "")).values.columns[0] == "id"


def test_header_option_selects_the_line(read_text):
    assert read_text("A title\n\n" + CLEAN, header=4).values.columns == ["Ann", "1.5", "1200"]
    assert read_text("0,1\n0.5,2.5\n1.5,7\n", header="none").values.rows() == [(0, 1), (0.5, 2.5), (1.5, 7)]
    for header, message in {0: "counted from 1", "top": "counted from 1", 9: "ends before"}.items():
        with pytest.raises(InputError, match=message):
            read_text(CLEAN, header=header)


def test_workbook_keeps_its_error_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([["name", "size", "cost"], *ROWS]):
            sheet.write_row(index + 2, 1, row)
        sheet.write_formula(4, 2, "=1/0", None, "#DIV/0!")
    table = read_table(tmp_path / "book.xlsx")
    assert table.raw_cells["size"][1] == "#DIV/0!"
    assert table.values["size"].to_list() == [1.5, None, -3.5, 4.75]
    assert read_table(tmp_path / "book.xlsx", header=3).raw_cells.equals(table.raw_cells)


def test_text_in_numeric_column_is_a_reported_missing_value(read_text):
    table = read_text("a,b\nabout 3,1\n" + "".join(f"{index}.5,{index}\n" for index in range(9)))
    assert table.values["a"].to_list()[:2] == [None, 0.5]
    assert "row 1" in str(table.notes[0])


def test_number_in_another_unit_is_converted(read_text):
    assert read_text("w\n1 kg\n2 kg\n3 kg\n4 kg\n900 g\n").values["w"].to_list() == [1, 2, 3, 4, 0.9]


def test_ambiguous_decimal_separator_is_reported_and_can_be_overridden(read_text):
    text = "a\tb\n1,234\t1\n2,500\t2\n"
    assert read_text(text).notes[0].parameter == "decimal"
    assert read_text(text).values["a"].to_list() == [1234, 2500]
    assert read_text(text, decimal=",").values["a"].to_list() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (CLEAN.replace("Bob", "Bob, Jr"), "Line 3 .* more cells"),
        (CLEAN + BODY * 100 + "Ed,1,5,2\n", "Line 406 .* more cells"),
        (CLEAN.replace("Bob", '"Bob'), "Line 3 .* quotation mark"),
        (CLEAN.replace("Bob", '"Bob').replace("Di", '"Di'), "Line 3 .* quotation mark"),
        (bytes(range(256)), "binary file of an unknown format"),
    ],
)
def test_bad_text_is_rejected_with_its_cause(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx", ".npy", ".json"])
def test_damaged_or_foreign_file_is_rejected(tmp_path, suffix):
    path = tmp_path / f"broken{suffix}"
    path.write_bytes(b"nothing of the kind")
    with pytest.raises(InputError, match=path.name):
        read_table(path)


def test_missing_file_and_misspelled_column_are_reported(read_text, tmp_path):
    with pytest.raises(InputError, match="absent"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="Did you mean 'size'"):
        read_text(CLEAN).get_column("sise")


def test_named_encoding_is_used(read_text):
    assert read_text(CLEAN.encode("utf-16"), encoding="utf-16").values.rows() == ROWS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EUROPEAN.encode())))
    assert read_table("-").values.rows() == ROWS


def test_workbook_is_read_from_its_first_sheet_with_data(tmp_path):
    path, day = tmp_path / "book.xlsx", datetime.date(2024, 1, 31)
    rows = [("007", 1e-12 * index, index / 3 if index else "missing", day) for index in range(10)]
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        workbook.add_worksheet("Empty")
        workbook.add_worksheet("About").write_column(0, 0, ["Notes", "Made by us"])
        sheet = workbook.add_worksheet("Data")
        for index, row in enumerate([["A title"], [], ["code", "tiny", "third", "day"], *rows]):
            sheet.write_row(index + 1, 1, row)
    table = read_table(path)
    assert table.values["code"][0] == "007"
    assert table.values["day"][0] == day
    np.testing.assert_allclose(table.get_float_column("tiny"), 1e-12 * np.arange(10), rtol=1e-14)
    np.testing.assert_allclose(table.get_float_column("third"), [np.nan, *np.arange(1, 10) / 3], rtol=1e-14)
    assert read_table(path, sheet="about").values.columns == ["Notes"]
    with pytest.raises(InputError, match="Did you mean 'Data'"):
        read_table(path, sheet="Dta")


def test_pandas_frame_keeps_types_missing_values_and_index():
    frame = pd.DataFrame(
        {
            0: [1.5, np.nan],
            "count": pd.array([None, 2], dtype="Int64"),
            "flag": pd.array([True, None], dtype="boolean"),
            "kind": pd.Categorical(["a", None]),
            "mixed": ["1,200.5", 3],
            "when": pd.to_datetime(["2024-01-31", None]).tz_localize("UTC"),
        },
        index=pd.Index(["Ann", "Bob"], name="who"),
    )
    table = read_table(frame)
    assert table.index_columns == ("who",)
    assert table.values.rows() == [
        ("Ann", 1.5, None, True, "a", 1200.5, datetime.datetime(2024, 1, 31)),
        ("Bob", None, 2, None, None, 3, None),
    ]
    assert read_table(pd.Series([1, 2], name="v")).values.columns == ["v"]


def test_parquet_and_lazy_frames(tmp_path):
    frame = pl.DataFrame(ROWS, schema=["name", "size", "cost"], orient="row")
    frame.write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").values.equals(frame)
    assert read_table(frame.lazy()).values.equals(frame)


def test_array_preprocessing_imports_no_frame_library_or_scipy():
    code = (
        "import sys; from covey.preprocessing.fitting import fit_preprocessor; fit_preprocessor([1, 2]); "
        "print({'narwhals', 'polars', 'scipy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_workbook_may_mix_any_types_in_a_column(tmp_path):
    day = datetime.date(2024, 1, 31)
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(
            [["seen", "paid", "day", "size"], [day, True, day, 1.5], [0, day, day, 2.5]]
        ):
            sheet.write_row(index, 1, row)
    assert read_table(tmp_path / "book.xlsx").values["day", "size"].rows() == [(day, 1.5), (day, 2.5)]


@pytest.mark.parametrize("dtype", [object, "string[python]", "string[pyarrow]", "category"])
def test_pandas_text_is_equal_for_every_string_dtype(dtype):
    frame = pd.DataFrame({"town": pd.Series(["Oslo", None, " Lima", "NA"], dtype=dtype)})
    assert read_table(frame).raw_cells["town"].to_list() == ["Oslo", None, " Lima", "NA"]


def test_old_mac_line_ends_beside_a_break_within_a_cell(tmp_path):
    (tmp_path / "t.csv").write_bytes(b'size,note,cost\r32,"x\ny",1\r50,b,2\r94,a,3\r')
    assert read_table(tmp_path / "t.csv").values.rows() == [(32, "x\ny", 1), (50, "b", 2), (94, "a", 3)]
