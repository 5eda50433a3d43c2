"""A column has one unit, in the fitted rows and in new rows."""

import json
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest

import covey
from covey.exceptions import InputError

GROUPS = np.arange(90) % 3
AMOUNTS = np.random.default_rng(0).normal(15 + 20 * GROUPS, 2).round(1)
VISITS = np.random.default_rng(1).normal(50, 5, 90).round(1)


def build_table(amounts):
    return pl.DataFrame({"visits": VISITS, "amount": amounts})


def format_amounts(template, factor=1.0, offset=0.0):
    return [template.format(round(amount * factor + offset, 6)) for amount in AMOUNTS]


def cluster_amounts(source):
    return covey.cluster(source, "kmeans", n_clusters=3, scale="none")


def write_workbook(path, amounts, number_format):
    workbook = openpyxl.Workbook()
    workbook.active.append(["visits", "amount"])
    for row, cells in enumerate(zip(VISITS, amounts, strict=True), start=2):
        workbook.active.append(cells)
        workbook.active.cell(row, 2).number_format = number_format
    workbook.save(path)
    return path


@pytest.fixture(scope="module")
def expected():
    return cluster_amounts(build_table(AMOUNTS))


@pytest.fixture(scope="module")
def percent_sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("percent")
    texts, fractions = format_amounts("{}%"), (AMOUNTS / 100).tolist()
    mixed = [text if row % 4 == 1 else fractions[row] for row, text in enumerate(texts)]
    build_table(texts).write_csv(directory / "text.csv")
    return {
        "text": directory / "text.csv",
        "cells": write_workbook(directory / "cells.xlsx", fractions, "0.0%"),
        "mixed cells": write_workbook(directory / "mixed.xlsx", mixed, "0%"),
        "mixed text": build_table([str(cell) for cell in mixed]),
        "fractions": build_table(fractions),
        "points": build_table(AMOUNTS),
    }


@pytest.mark.parametrize("fitted", ["text", "cells", "mixed cells", "mixed text"])
def test_percentages_have_one_scale(percent_sources, expected, fitted, tmp_path):
    result = cluster_amounts(percent_sources[fitted])
    np.testing.assert_allclose(result.centers, expected.centers)
    result.save(tmp_path / "result.covey")
    arrays = [percent_sources[name].to_numpy() for name in ("fractions", "points")]
    for model in (result, covey.load(tmp_path / "result.covey")):
        for source in (*percent_sources.values(), *arrays):
            np.testing.assert_array_equal(model.predict(source), expected.labels)


@pytest.mark.parametrize("fitted", ["fractions", "points"])
@pytest.mark.parametrize("new", ["text", "cells"])
def test_new_percentages_take_the_scale_of_plain_fitted_numbers(percent_sources, fitted, new):
    result = covey.cluster(percent_sources[fitted], "gmm", n_clusters=3)
    np.testing.assert_array_equal(result.predict(percent_sources[new]), result.labels)


def test_percent_cells_are_written_back_as_stored(percent_sources):
    np.testing.assert_allclose(cluster_amounts(percent_sources["cells"]).to_frame()["amount"], AMOUNTS / 100)


def test_result_saved_without_units_takes_percent_cells_as_fractions(percent_sources, tmp_path):
    result = covey.cluster(percent_sources["fractions"], "gmm", n_clusters=3)
    result.save(tmp_path / "new.covey")
    with (
        zipfile.ZipFile(tmp_path / "new.covey") as source,
        zipfile.ZipFile(tmp_path / "old.covey", "w") as target,
    ):
        for name in source.namelist():
            data = source.read(name)
            if name.endswith(".json"):
                document = json.loads(data)
                del document["preparation"]["settings"]["units"]
                data = json.dumps(document)
            target.writestr(name, data)
    actual = covey.load(tmp_path / "old.covey").predict(percent_sources["cells"])
    np.testing.assert_array_equal(actual, result.labels)


@pytest.mark.parametrize(
    ("fitted", "new", "factor", "offset"),
    [
        ("kg", "lb", 2.2046226, 0),
        ("kg", "t", 0.001, 0),
        ("min", "s", 60, 0),
        ("°C", "°F", 1.8, 32),
        ("h", "min", 60, 0),
        ("s", "ms", 1000, 0),
        ("hours", "d", 1 / 24, 0),
        ("MB", "GB", 0.001, 0),
        ("mg/dL", "g/L", 0.01, 0),
        ("sqft", "m2", 0.09290304, 0),
    ],
)
def test_new_rows_are_converted(expected, fitted, new, factor, offset, tmp_path, caplog):
    cluster_amounts(build_table(format_amounts(f"{{}} {fitted}"))).save(tmp_path / "result.covey")
    rows = build_table(format_amounts(f"{{}} {new}", factor, offset))
    np.testing.assert_array_equal(covey.load(tmp_path / "result.covey").predict(rows), expected.labels)
    assert f"from {new} to {fitted}" in caplog.text


@pytest.mark.parametrize("gram_count", [1, 30, 45, 89])
def test_column_with_two_units_is_converted(expected, gram_count):
    amounts = format_amounts("{} g", 1000)[:gram_count] + format_amounts("{} kg")[gram_count:]
    result = covey.cluster(build_table(amounts), "kmeans", n_clusters=3, columns=["amount"])
    assert covey.metrics.adjusted_rand(GROUPS, result.labels) == 1
    np.testing.assert_array_equal(result.predict(build_table(format_amounts("{} kg"))), result.labels)


@pytest.mark.parametrize(
    ("first", "second", "pattern"),
    [
        ("${}", "{} €", r"\$.*€|€.*\$"),
        ("{} kg", "{} km", "kg.*km|km.*kg"),
        ("{} kg", "{} bags", "bags.*kg|kg.*bags"),
        ("{} mg/dL", "{} mmol/L", "mg/dL.*mmol/L|mmol/L.*mg/dL"),
    ],
)
def test_units_that_cannot_be_converted_are_named(first, second, pattern):
    result = cluster_amounts(build_table(format_amounts(first)))
    with pytest.raises(InputError, match=pattern):
        result.predict(build_table(format_amounts(second)))
    for count in (1, 45):
        mixed = build_table(format_amounts(second)[:count] + format_amounts(first)[count:])
        for call in (cluster_amounts, result.predict):
            with pytest.raises(InputError, match=pattern):
                call(mixed)
        assert covey.cluster(mixed, "kmeans", n_clusters=2, exclude=["amount"]).columns == ("visits",)


@pytest.mark.parametrize("unit", ["s", "Hours", "bags", "IU/L", "kg/m²", "sq ft"])
def test_column_with_any_unit_is_numeric(expected, unit, tmp_path):
    table = build_table(format_amounts(f"{{}} {unit}"))
    table.write_csv(tmp_path / "table.csv")
    result = cluster_amounts(tmp_path / "table.csv")
    np.testing.assert_allclose(result.centers, expected.centers)
    np.testing.assert_array_equal(result.predict(table[:1]), expected.labels[:1])
    with pytest.raises(InputError, match=r"is in crates, but the fitted rows are in \w"):
        result.predict(build_table(format_amounts("{} crates")))


def test_fitted_categories_match_new_cells_that_parse_as_quantities():
    table = pl.DataFrame({"visits": VISITS, "size": ["1 bag", "2 bags", "loose"] * 30})
    result = covey.cluster(table, "kmeans", n_clusters=3, columns=["size"])
    rows = pl.DataFrame({"size": ["1 bag", "2 bags", "3 bags"]})
    np.testing.assert_array_equal(result.predict(rows)[:2], result.labels[:2])


def test_currency_code_equals_its_symbol(expected):
    result = cluster_amounts(build_table(format_amounts("€{}")))
    np.testing.assert_array_equal(result.predict(build_table(format_amounts("{} EUR"))), expected.labels)


def test_workbook_currency_format_is_a_unit(tmp_path):
    result = cluster_amounts(write_workbook(tmp_path / "euro.xlsx", AMOUNTS, "#,##0.00\\ [$€-407]"))
    with pytest.raises(InputError, match=r"\$.*€"):
        result.predict(write_workbook(tmp_path / "dollar.xlsx", AMOUNTS, '"$"#,##0.00'))


def test_chunks_in_different_units_are_converted(tmp_path):
    pytest.importorskip("dask")
    build_table(format_amounts("{} kg")).write_parquet(tmp_path / "0.parquet")
    build_table(format_amounts("{} g", 1000)).write_parquet(tmp_path / "1.parquet")
    result = cluster_amounts(build_table(format_amounts("{} kg")))
    np.testing.assert_array_equal(result.predict(tmp_path), np.tile(result.labels, 2))
