import polars as pl
import pytest

from covey.profiling.identifying_columns import is_identifying_column


@pytest.mark.parametrize(
    "name",
    [
        "name",
        "Name 2",
        "firstName",
        "username",
        "patient",
        "patient_name",
        "Account Manager",
        "created_by",
        "row_id",
    ],
)
def test_column_name_denotes_people_or_rows(name):
    assert is_identifying_column(pl.Series(name, ["ann", "bo"]))


@pytest.mark.parametrize(
    "values",
    [
        ["Alice Smith", "Bob Jones", "unknown"],
        ["Smith, A.", "O'Neil, Mary-Jane"],
        ["Émile Zola", "Vincent van Gogh"],
        ["P001", "EMP-1042"],
        ["ann@example.com", "none"],
        [f"value {index}" for index in range(21)],
    ],
)
def test_values_denote_people_or_rows(values):
    assert is_identifying_column(pl.Series("x", values))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("species", ["Adelie", "Gentoo", None]),
        ("species_name", ["Adelie Penguin", "Gentoo Penguin"]),
        ("region", ["North America", "South Asia"]),
        ("customer_type", ["new", "returning"]),
        ("x", ["Iris setosa", "Iris virginica"]),
        ("2024", ["Q1", "Q2"]),
    ],
)
def test_categories_do_not_identify(name, values):
    assert not is_identifying_column(pl.Series(name, values))
