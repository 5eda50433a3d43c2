"""A rule for each cluster, learned on two thirds of the rows and scored on the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from covey.exceptions import InputError
from covey.formatting import format_percent
from covey.io.column_names import make_unique_name
from covey.pipeline.dataset import PreparedData
from covey.pipeline.predict import NAME_COLUMN, NOISE_NAME
from covey.profiling.rule_conditions import Clause
from covey.profiling.rule_formatting import ColumnFormatter, format_sql_literal, quote_identifier
from covey.profiling.rule_search import search_rule
from covey.profiling.table_sample import iter_used_columns, sample_table
from covey.rendering.document import Description, DescriptionList, Document, Sentence
from covey.runtime import IntArray, report_progress

HELD_OUT_NOTE = "A rule approximates its cluster. Its percentages are for rows that it was not learned on."
MAX_RULE_CLUSTERS = 50  # the largest
_MAX_SAMPLE_ROWS = 9000
_HELD_OUT_PERIOD = 3  # every third row is held out


@dataclass(frozen=True)
class Rule:
    cluster: int
    lines: Sequence[Sentence]  # one for each alternative, with a phrase for each condition
    sql: str
    precision: float | None  # the cluster's share of the matching held-out rows; None if none matches
    recall: float | None  # the matching share of the cluster's held-out rows; None if it has none

    @property
    def text(self) -> str:
        return _join_alternatives([" ".join(line) for line in self.lines], "or")

    def list_lines(self) -> list[Sentence]:
        """`lines`, with "or" between them."""
        first_line, *other_lines = self.lines
        return [first_line, *([f"or {first}", *others] for first, *others in other_lines)]

    @property
    def accuracy_description(self) -> str:
        if self.precision is None or self.recall is None:
            return "Too few rows to test this rule."
        return (
            f"Right for {format_percent(self.precision)} of the rows that match, "
            f"and covers {format_percent(self.recall)} of the cluster."
        )


def find_rules(prepared: PreparedData, labels: IntArray, max_clusters: int = MAX_RULE_CLUSTERS) -> list[Rule]:
    """The rules by cluster. A cluster has none if it holds every row, or if no column varies."""
    sample = sample_table(prepared, labels, _MAX_SAMPLE_ROWS, max_clusters)
    if len(np.unique(sample.labels)) < 2:
        return []
    # The rows are grouped by cluster, and each cluster's first row is for training.
    ranks = np.arange(len(sample.labels)) - np.searchsorted(sample.labels, sample.labels)
    is_held_out = ranks % _HELD_OUT_PERIOD == _HELD_OUT_PERIOD - 1
    formatters, training_columns, test_columns = [], [], []
    for column in iter_used_columns(prepared):
        formatters.append(ColumnFormatter.from_column(column, sample.table))
        values = column.values[sample.row_indices]
        training_columns.append(replace(column, values=values[~is_held_out]))
        test_columns.append(replace(column, values=values[is_held_out]))

    rules = []
    test_weights = sample.weights[is_held_out]
    for index, cluster in enumerate(sample.clusters if formatters else []):
        report_progress("Finding rules", index, len(sample.clusters))
        is_member = sample.labels == cluster
        alternatives = search_rule(training_columns, is_member[~is_held_out], sample.weights[~is_held_out])
        if not alternatives:
            continue
        is_matched = np.any([clause.match_rows(test_columns) for clause in alternatives], axis=0)
        is_test_member = is_member[is_held_out]
        true_positives = test_weights[is_matched & is_test_member].sum()
        precision, recall = (
            float(true_positives / test_weights[mask].sum()) if mask.any() else None
            for mask in (is_matched, is_test_member)
        )
        lines, expressions = zip(
            *(_format_clause(clause, formatters) for clause in alternatives), strict=True
        )
        rules.append(Rule(cluster, lines, f"({_join_alternatives(expressions, 'OR')})", precision, recall))
    return rules


def build_rule_blocks(rules: Sequence[Rule], names: Sequence[str]) -> Document:
    items = [
        Description(
            heading=f"Rule for cluster {rule.cluster} ({names[rule.cluster]})",
            cells=(str(rule.cluster), names[rule.cluster]),
            sentences=[*rule.list_lines(), [rule.accuracy_description]],
        )
        for rule in rules
    ]
    if not items:
        return ["There are no rules, because the rows were not split into clusters."]
    return [DescriptionList(("cluster", "name", "rule"), items), HELD_OUT_NOTE]


def build_sql_query(
    rules: Sequence[Rule], names: Sequence[str], table_name: str, column_names: Sequence[str]
) -> str:
    """A query that adds the label and the name of the most precise matching rule to each row."""
    if not rules:
        raise InputError("There is no rule to export, because the rows were not split into clusters.")
    ordered_rules = sorted(rules, key=lambda rule: -(rule.precision or 0))

    def format_case(values: Sequence[int | str], default: int | str, column_name: str) -> str:
        branches = [
            f"    WHEN {rule.sql} THEN {format_sql_literal(values[rule.cluster])}" for rule in ordered_rules
        ]
        alias = quote_identifier(make_unique_name(column_name, column_names))
        return "\n".join(
            ["  CASE", *branches, f"    ELSE {format_sql_literal(default)}", f"  END AS {alias}"]
        )

    cases = [format_case(range(len(names)), -1, "cluster"), format_case(names, NOISE_NAME, NAME_COLUMN)]
    return f"SELECT *,\n{',\n'.join(cases)}\nFROM {quote_identifier(table_name)}"


def _format_clause(clause: Clause, formatters: Sequence[ColumnFormatter]) -> tuple[Sentence, str]:
    """The clause as phrases, and as SQL."""
    # A column's two bounds are adjacent, with the lower first.
    indices = [condition.column_index for condition in clause.conditions]
    conditions = sorted(
        clause.conditions, key=lambda term: (indices.index(term.column_index), term.operator == "<")
    )
    texts = [formatters[term.column_index].format_text(term) for term in conditions]
    expressions = [formatters[term.column_index].format_sql(term) for term in conditions]
    if not clause.max_failures:
        return [texts[0], *(f"and {text}" for text in texts[1:])], " AND ".join(expressions)
    min_count = len(conditions) - clause.max_failures
    count = " + ".join(f"CASE WHEN {expression} THEN 1 ELSE 0 END" for expression in expressions)
    phrases = [f"at least {min_count} of:", *(f"{text};" for text in texts[:-1]), texts[-1]]
    return phrases, f"{count} >= {min_count}"


def _join_alternatives(alternatives: Sequence[str], operator: str) -> str:
    if len(alternatives) == 1:
        return alternatives[0]
    return f" {operator} ".join(f"({alternative})" for alternative in alternatives)
