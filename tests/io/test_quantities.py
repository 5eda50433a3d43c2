"""A number followed by a word is a quantity only where its column shows that."""

import polars as pl
import pytest

from covey.io import read_table


def parse_cells(cells):
    return read_table(pl.DataFrame({"value": cells})).values["value"].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1 box", "2 boxes", "5 Boxes"], [1, 2, 5]),
        (["1 person", "2 people", "4 people"], [1, 2, 4]),
        (["30 s", "45 s", "2 min"], [30, 45, 120]),
        (["1,5 rpm", "2,5 rpm", "NA", "4 rpm"], [1.5, 2.5, None, 4]),
        (["1", "2", "3", "4", "5 million"], [1, 2, 3, 4, None]),
    ],
)
def test_quantities_are_numbers(cells, expected):
    assert parse_cells(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["4B", "5B", "6B"],
        ["1970s", "1980s", "1990s"],
        ["1 Low", "2 Medium", "3 High"],
        ["1 Yes"] * 19 + ["2 No"],
        ["3 Jan", "12 Jan", "25 Jan"],
        ["1 PM", "2 PM", "5 PM"],
        [f"10 {letter}" for letter in "ABCDEFGHIJKL"],
    ],
)
def test_codes_and_labels_stay_text(cells):
    assert parse_cells(cells) == cells


@pytest.mark.parametrize("header", ["1 h,2 h,24 h", "400 nm,410 nm,450 nm", "year,month,day"])
def test_header_may_contain_units(header, tmp_path):
    (path := tmp_path / "table.csv").write_text(f"{header}\n3,1,4\n1,5,9\n2,6,5\n")
    assert read_table(path).values.columns == header.split(",")
