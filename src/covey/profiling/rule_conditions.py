"""The parts of a rule, how a rule is scored, and the conditions that a search may use.

A missing value satisfies no condition, as in SQL.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from covey.preprocessing.profile_columns import ProfileColumn
from covey.runtime import BoolArray, FloatArray, IntArray

MAX_RATING_RANGE = 12  # integers within this range are ratings or small counts
CONDITION_COST = 0.015  # as a fraction of the score
_SCORE_BETA = 0.7
_TARGET_PRECISION = 0.88  # on the training rows, which overestimate it
_PRECISION_PENALTY_POWER = 3
_PRIOR_FALSE_POSITIVES = 2.5  # added to every count, which penalizes rules that match few rows

_MAX_COLUMNS = 30  # a wider table is screened by each column's best single condition
_MAX_LISTED_CATEGORIES = 3
_QUANTILES = np.array([0, 0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98, 1])


class Condition(NamedTuple):
    column_index: int
    operator: Literal["<", ">=", "in", "not in"]
    threshold: float = np.nan
    codes: tuple[int, ...] = ()  # of categories

    def match_values(self, values: FloatArray) -> BoolArray:
        if self.operator == "<":
            return values < self.threshold
        if self.operator == ">=":
            return values >= self.threshold
        is_listed = np.isin(values, self.codes)
        return is_listed if self.operator == "in" else ~is_listed & ~np.isnan(values)


class Clause(NamedTuple):
    """Matches the rows that satisfy all of its conditions but at most `max_failures`."""

    conditions: tuple[Condition, ...]
    max_failures: int = 0

    def count_failures(self, columns: Sequence[ProfileColumn]) -> IntArray:
        counts = np.zeros(len(columns[0].values), dtype=np.int64)
        for condition in self.conditions:
            counts += ~condition.match_values(columns[condition.column_index].values)
        return counts

    def match_rows(self, columns: Sequence[ProfileColumn]) -> BoolArray:
        return self.count_failures(columns) <= self.max_failures

    def drop_condition(self, index: int) -> Clause:
        return Clause(self.conditions[:index] + self.conditions[index + 1 :], self.max_failures)


@dataclass(frozen=True, eq=False)
class Objective:
    """Scores a selection of rows, together with the rows that are already covered."""

    columns: Sequence[ProfileColumn]
    row_weights: FloatArray  # (2, n_rows): of the uncovered members, and of the other uncovered rows
    covered_weights: FloatArray  # (2,): the same for the covered rows, summed

    @classmethod
    def from_rows(
        cls, columns: Sequence[ProfileColumn], is_member: BoolArray, weights: FloatArray
    ) -> Objective:
        return cls(
            columns, np.array([is_member, ~is_member]) * weights / weights[is_member].mean(), np.zeros(2)
        )

    @property
    def member_count(self) -> float:
        return float(self.row_weights[0].sum() + self.covered_weights[0])

    def cover_rows(self, mask: BoolArray) -> Objective:
        covered_weights = self.covered_weights + self.row_weights @ mask
        return replace(self, row_weights=self.row_weights * ~mask, covered_weights=covered_weights)

    def compute_f_scores(self, totals: FloatArray, beta: float) -> FloatArray:
        """`totals` holds the weights of the true and of the false positives on its first axis."""
        true_positives, selected = self._add_covered_rows(totals)
        return np.asarray((1 + beta**2) * true_positives / (beta**2 * self.member_count + selected))

    def compute_scores(self, totals: FloatArray) -> FloatArray:
        """An F-score, with a steep penalty for low precision."""
        true_positives, selected = self._add_covered_rows(totals)
        penalty = np.minimum(true_positives / selected / _TARGET_PRECISION, 1) ** _PRECISION_PENALTY_POWER
        return np.asarray(self.compute_f_scores(totals, _SCORE_BETA) * penalty)

    def score_clause(self, clause: Clause) -> float:
        score = float(self.compute_scores(self.row_weights @ clause.match_rows(self.columns)))
        return score * (1 - CONDITION_COST * len(clause.conditions))

    def _add_covered_rows(self, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
        true_positives = totals[0] + self.covered_weights[0]
        return true_positives, true_positives + totals[1] + self.covered_weights[1] + _PRIOR_FALSE_POSITIVES


class Candidates(NamedTuple):
    conditions: list[Condition]
    masks: Any  # float32 zeros and ones, of shape (n_conditions, n_rows)

    def sum_weights(self, row_weights: FloatArray) -> FloatArray:
        """Sum `row_weights` (..., n_rows) over each condition's rows, rounded so that ties are exact."""
        flat_weights = row_weights.reshape(-1, self.masks.shape[1]).astype(np.float32)
        totals = (flat_weights @ self.masks.T).reshape(*row_weights.shape[:-1], -1)
        return np.asarray(totals, dtype=np.float64).round(2)


def build_candidates(objective: Objective) -> Candidates | None:
    """The conditions on the best columns. None if no column varies."""
    candidates = []
    for index, column in enumerate(objective.columns):
        iter_conditions = _iter_category_conditions if column.categories else _iter_threshold_conditions
        if conditions := list(iter_conditions(index, column.values, objective.row_weights)):
            masks = np.array([condition.match_values(column.values) for condition in conditions])
            score = objective.compute_f_scores(objective.row_weights @ masks.T, 1.0).max()
            candidates.append((round(score, 9), conditions, masks))
            candidates = sorted(candidates, key=lambda candidate: -candidate[0])[:_MAX_COLUMNS]
    if not candidates:
        return None
    candidates.sort(key=lambda candidate: candidate[1][0].column_index)  # a tie goes to the earlier column
    all_conditions = [condition for _, conditions, _ in candidates for condition in conditions]
    return Candidates(all_conditions, np.concatenate([masks for _, _, masks in candidates], dtype=np.float32))


def _iter_threshold_conditions(
    index: int, values: FloatArray, row_weights: FloatArray
) -> Iterator[Condition]:
    """Yield bounds at the quantiles of the uncovered members, if they exclude any row."""
    is_present = ~np.isnan(values)
    member_values = values[is_present & (row_weights[0] > 0)]
    if not len(member_values):
        return
    minimum, maximum = values[is_present].min(), values[is_present].max()
    for quantile in np.unique(np.quantile(member_values, _QUANTILES, method="inverted_cdf")).tolist():
        if quantile > minimum:
            yield Condition(index, ">=", quantile)
        if quantile < maximum:
            yield Condition(index, "<", np.nextafter(quantile, np.inf))


def _iter_category_conditions(index: int, values: FloatArray, row_weights: FloatArray) -> Iterator[Condition]:
    """Yield short lists of the categories that are most, or least, typical of the members."""
    is_present = ~np.isnan(values)
    codes, inverse = np.unique(values[is_present].astype(np.int64), return_inverse=True)
    member_weights, other_weights = (np.bincount(inverse, weights[is_present]) for weights in row_weights)
    prior = row_weights[0].sum() / row_weights.sum()
    by_precision = np.argsort(-(member_weights + prior) / (member_weights + other_weights + 1), kind="stable")
    by_recall = np.argsort(-member_weights, kind="stable")
    by_false_positives = np.argsort(-other_weights, kind="stable")

    # A negation is used only where the equivalent list would have three or more categories.
    max_negated_length = (len(codes) - 1) // 2 if len(codes) > 3 else 0
    for operator, order, frequent, max_length in (
        ("in", by_precision, by_recall, len(codes) - 1 - max_negated_length),
        ("not in", by_precision[::-1], by_false_positives, max_negated_length),
    ):
        lengths = range(1, min(max_length, _MAX_LISTED_CATEGORIES) + 1)
        subsets = [ranking[:length] for ranking in (order, frequent) for length in lengths]
        subsets += [frequent[[rank]] for rank in range(min(len(codes), 5)) if max_length]
        for listed_codes in dict.fromkeys(tuple(sorted(codes[subset].tolist())) for subset in subsets):
            yield Condition(index, operator, codes=listed_codes)  # type: ignore[arg-type]
