import csv
import datetime
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest

import covey
from covey.exceptions import InputError
from covey.profiling.round_numbers import find_roundest_number
from covey.profiling.rule_formatting import quote_identifier
from covey.profiling.rules import find_rules

GROUPS = np.repeat([0, 1, 2], [150, 90, 60])
HOSTILE_VALUES = ["x'); DROP TABLE t; --", 'O\'Neil "Jr" \\', " 100%_ü "]


def fit_clusters(data, n_clusters=3, **options):
    return covey.cluster(data, "kmeans", n_clusters=n_clusters, **options)


def query_rows(table, query, table_name="t"):
    """Run `query` on an in-memory database that holds the Polars frame `table`."""
    name = quote_identifier(table_name)
    connection = sqlite3.connect(":memory:")
    try:
        connection.execute(f"CREATE TABLE {name} ({', '.join(map(quote_identifier, table.columns))})")
        connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * table.width)})", table.rows())
        return connection.execute(query).fetchall()
    finally:
        connection.close()


def query_labels(result, table):
    return np.array([row[-2] for row in query_rows(table, result.to_sql("t"))])


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(14.2, 80.3, 50), (0.27, 0.34, 0.3), (-3, 7, 0), (0, 1, 0.5), (1234, 1290, 1250), (-19, -12, -15)],
)
def test_roundest_number(low, high, expected):
    assert find_roundest_number(low, high) == expected


def test_separated_clusters_get_short_rules_with_round_thresholds():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"spend": rng.normal(np.array([230, 770, 1730])[GROUPS], 20)})
    rules = fit_clusters(table).rules()
    assert rules["rule"].tolist()[::2] == ["spend < 500", "spend >= 1,000"]
    assert rules["rule"][1].startswith("spend >= 500 and spend < 1,")
    assert (rules[["precision", "recall"]] == 1).all(axis=None)


def test_scores_are_held_out_and_independent_of_row_order():
    """Rules that are fitted to random labels look precise only on their training rows."""
    rng = np.random.default_rng(0)
    table, labels = pl.DataFrame(rng.normal(size=(300, 12))), rng.integers(3, size=300)
    rules = find_rules(fit_clusters(table).clustering.prepared, labels)
    assert np.mean([rule.precision or 0 for rule in rules]) < 0.55
    assert find_rules(fit_clusters(table.reverse()).clustering.prepared, labels[::-1]) == rules


def test_sql_quotes_hostile_names_and_values(tmp_path):
    column_name, table_name = 'plan" OR 1=1; --', 'my "table"; DROP TABLE t'
    values = [None if index % 10 == 0 else HOSTILE_VALUES[group] for index, group in enumerate(GROUPS)]
    table = pl.DataFrame({column_name: values, "Cluster": 7})
    with (tmp_path / "rows.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([table.columns, *table.rows()])
    result = fit_clusters(tmp_path / "rows.csv", columns=[column_name]).rename({1: "it's'); --"})

    rows = query_rows(table, result.to_sql(table_name), table_name)
    expected = np.where(table[column_name].is_null(), -1, GROUPS)
    assert [row[2] for row in rows] == expected.tolist()
    assert [row[3] for row in rows] == [result.names.get(label, "no cluster") for label in expected]
    assert '"cluster_2"' in result.to_sql("t")


def test_sql_does_not_match_missing_values_or_sentinels():
    age = np.random.default_rng(0).normal(np.array([25, 50, 75])[GROUPS], 2).round()
    age[::30], age[1::30] = -999, np.nan
    table = pl.DataFrame({"age": age}, nan_to_null=True)
    assert (query_labels(fit_clusters(table), table) == np.where(age > 0, GROUPS, -1)).all()


def test_ordinal_rule_uses_the_answers_and_sql_lists_every_spelling():
    answers = ["Strongly disagree", "disagree", "Disagree", "Agree", "Strongly agree"]
    table = pl.DataFrame({"service": answers * 30})
    result = fit_clusters(table, 2)
    assert result.rules()["rule"].to_list() == ["service <= disagree", "service >= Agree"]
    assert (query_labels(result, table) == result.labels).all()


def test_date_and_boolean_rules_run_in_sql():
    days = np.array([0, 400, 400])[GROUPS] + np.arange(300) % 20
    dates = [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in days]
    table = pl.DataFrame({"joined": dates, "member": GROUPS == 2})
    result = fit_clusters(table, columns=["joined", "member"])
    assert result.rules()["rule"][0].startswith("joined < 2020-")
    assert (query_labels(result, table.with_columns(pl.col("joined").cast(pl.String))) == result.labels).all()


def test_cluster_that_differs_slightly_in_many_columns_gets_a_counting_rule():
    answers = np.random.default_rng(0).random((900, 6)) < np.repeat([0.75, 0.25], 450)[:, None]
    table = pl.DataFrame(answers.astype(int), schema=list("abcdef"))
    result = fit_clusters(table, 2, columns=table.columns)
    rule = result.rules().row(0, named=True)
    assert rule["rule"].startswith("at least ") and min(rule["precision"], rule["recall"]) > 0.8
    is_matched = np.array(query_rows(table, f"SELECT {rule['sql']} FROM t"), dtype=bool)[:, 0]
    assert (result.labels[is_matched] == 0).mean() == pytest.approx(rule["precision"], abs=0.05)


def test_rules_need_a_table_with_several_clusters():
    with pytest.raises(InputError, match="need a table"):
        fit_clusters(np.arange(30.0)).rules()
    result = fit_clusters(pl.DataFrame({"x": [1.5, 2.5, 4.0]}), 1)
    assert result.rules().is_empty()
    with pytest.raises(InputError, match="no rule"):
        result.to_sql("t")
