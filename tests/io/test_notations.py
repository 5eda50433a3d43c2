"""Status flags, magnitudes and durations are numbers, and codes that resemble them are not."""

import datetime

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from covey.io import read_table
from covey.io.number_parsing import find_unit_symbol, to_float_array

NUMBERS = [12.3, 14.5, 9.25, 30.5, 7.75, 18.5]


def read_column(tmp_path, cells):
    (tmp_path / "a.tsv").write_text("".join(f"{cell}\tx\n" for cell in ["value", *cells]), encoding="utf-8")
    return read_table(tmp_path / "a.tsv", header=1)


@pytest.mark.parametrize(
    "flags",
    [
        [" p", "", " e"],
        [" p"],
        [" bep", " u", " d"],
        ["*", "", "†"],
        [" (p)", "[a]"],
        ["", "", " E"],
        ["", " s"],
        ["p", "", "E"],
        [" P", " est.", "", " (prov)"],
    ],
)
@pytest.mark.parametrize("decimal", ".,")
def test_status_flags_are_removed(tmp_path, flags, decimal):
    cells = [
        str(number).replace(".", decimal) + flag for number, flag in zip(NUMBERS, flags * 6, strict=False)
    ]
    table = read_column(tmp_path, [*cells, ":", ": c"])
    assert table.values["value"].to_list() == [*NUMBERS, None, None]
    assert table.raw_cells["value"].to_list()[:6] == cells
    assert [note.code for note in table.notes] == ["status_flags"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1.0M", "$350K", "-$2.5bn", "$1,200K", "$900"], [1e6, 350e3, -2.5e9, 1.2e6, 900]),
        (["1.5k", "2M", "40", "3.25 million"], [1500, 2e6, 40, 3.25e6]),
        (["1,5 Mio €", "0,25 Mrd €"], [1.5e6, 2.5e8]),
        (["5:12", "4:05.5", "1:02:03", ""], [312, 245.5, 3723, None]),
        (["18:30", "27:01", "22:00"], [1110, 1621, 1320]),
        (["1.5m", "2.5m", "120cm"], [1.5, 2.5, 1.2]),
        (["300 K", "310 K", "290.5 K"], [300, 310, 290.5]),
    ],
)
def test_magnitudes_and_durations_are_numbers(tmp_path, cells, expected):
    assert read_column(tmp_path, cells).values["value"].to_list() == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["09:30", "14:05", "23:59", "07:00"],
        ["4K", "8K", "4K", "2K"],
        ["4B", "12B", "7B", "9"],
        ["12 A", "14 C", "3 F", "22 E", "9 A", "7 C", "8 F"],
        ["20 C", "68 F", "25 C", "77 F", "30 C"],
        ["45.2 N", "33.1 S", "12.5 N", "8.5 S", "0"],
        ["12a", "14b", "3c", "7a", "9b", "21"],
        ["1 a", "2 b", "1 a", "3 c"],
    ],
)
def test_codes_and_times_of_day_stay_text(tmp_path, cells):
    assert read_column(tmp_path, cells).values["value"].to_list() == cells


@pytest.mark.parametrize(("cell", "expected"), [("12.3 p", 12.3), ("2M", 2e6), ("14:30", 870)])
def test_single_new_row_is_read_as_the_fitted_column(cell, expected):
    assert to_float_array(pl.Series([cell]), ".") == np.array([expected])
    assert find_unit_symbol(pl.Series([cell])) is None


def test_flagged_first_row_is_not_a_header(tmp_path):
    (tmp_path / "a.csv").write_text(
        "geo,a,b\nAT,1.5 p,$2.5M\n" + "".join(f"X{n},{n},${n}K\n" for n in NUMBERS)
    )
    assert read_table(tmp_path / "a.csv").values.row(0, named=True) == {"geo": "AT", "a": 1.5, "b": 2.5e6}


def test_workbook_times_are_durations_unless_they_are_times_of_day(tmp_path):
    rows = [(datetime.time(0, minute, 12), datetime.time(9 + minute)) for minute in (5, 4, 7)]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "h:mm:ss"}) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate([("lap", "start"), *rows]):
            sheet.write_row(index, 0, row)
    table = read_table(tmp_path / "a.xlsx")
    assert table.values["lap"].to_list() == [312, 252, 432]
    assert table.values["start"].dtype.is_temporal()
    assert table.raw_cells.rows() == rows
