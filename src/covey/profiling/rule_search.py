"""Searching for a short rule that selects one cluster's rows.

Beam search finds a conjunction, as in CN2 (Clark and Niblett, 1989), and then possibly a second for the rows
that the first does not cover. A cluster that differs slightly in many columns, as in a survey, has no good
conjunction. It gets an m-of-n rule (Murphy and Pazzani, 1991), such as "at least 4 of these 6".
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from covey.preprocessing.profile_columns import ProfileColumn
from covey.profiling.round_numbers import find_roundest_number
from covey.profiling.rule_conditions import (
    CONDITION_COST,
    MAX_RATING_RANGE,
    Candidates,
    Clause,
    Condition,
    Objective,
    build_candidates,
)
from covey.runtime import BoolArray, FloatArray

_MAX_CONDITIONS = 6  # in a rule
_MAX_CONJUNCTION_LENGTH = 4
_BEAM_WIDTH = 4  # for each of `_BEAM_BETAS`, and again for the score
_BEAM_BETAS = (1.0, 2.0)  # F-scores that keep broad conjunctions, which later conditions can make precise
_MAX_FAILURES = 2  # in an m-of-n rule
_SELECTION_PASSES = 3

# As fractions of the score.
_MIN_COMPLEXITY_GAIN = 0.1  # that justifies a second conjunction or an m-of-n rule
_ROUNDING_TOLERANCE = 0.01
_ROUNDING_TOLERANCE_ROWS = 1.5  # further tolerance, which matters in a small cluster


def search_rule(columns: Sequence[ProfileColumn], is_member: BoolArray, weights: FloatArray) -> list[Clause]:
    """Alternative clauses for the rows in `is_member`. Empty if no column varies."""
    objective = Objective.from_rows(columns, is_member, weights)
    if (candidates := build_candidates(objective)) is None:
        return []
    first = _refine_clause(_search_conjunction(objective, candidates, _MAX_CONJUNCTION_LENGTH), objective)
    required_score = objective.score_clause(first) * (1 + _MIN_COMPLEXITY_GAIN)
    if not first.conditions or required_score > 1 - 2 * CONDITION_COST:
        return [first] if first.conditions else []

    scored_rules = [(required_score, [first])]
    remainder = objective.cover_rows(first.match_rows(columns))
    if remaining_candidates := build_candidates(remainder):
        max_length = min(_MAX_CONJUNCTION_LENGTH, _MAX_CONDITIONS - len(first.conditions))
        second = _refine_clause(_search_conjunction(remainder, remaining_candidates, max_length), remainder)
        if second.conditions:
            score = remainder.score_clause(second) * (1 - CONDITION_COST * len(first.conditions))
            scored_rules.append((score, [first, second]))
    counted_conditions = _select_counted_conditions(objective, candidates)
    for max_failures in range(1, _MAX_FAILURES + 1):
        clause = _refine_clause(Clause(counted_conditions, max_failures), objective)
        if len(clause.conditions) > max_failures:
            scored_rules.append((objective.score_clause(clause), [clause]))
    return max(scored_rules, key=lambda scored_rule: scored_rule[0])[1]


def _search_conjunction(objective: Objective, candidates: Candidates, max_length: int) -> Clause:
    conditions, masks = candidates
    # A conjunction has at most one lower bound, one upper bound and one list of categories for a column.
    slots = np.array([2 * condition.column_index + (condition.operator == "<") for condition in conditions])
    beam: list[tuple[int, ...]] = [()]
    best_indices: tuple[int, ...] = ()
    best_score = 0.0
    for length in range(1, max_length + 1):
        beam_masks = np.array([masks[list(indices)].prod(axis=0) for indices in beam])
        totals = candidates.sum_weights(objective.row_weights[:, None] * beam_masks)
        is_allowed = np.array([~np.isin(slots, slots[list(indices)]) for indices in beam])
        rankings = [objective.compute_scores(totals)]
        rankings += [objective.compute_f_scores(totals, beta) for beta in _BEAM_BETAS]
        extensions = [_select_extensions(beam, scores * is_allowed, slots) for scores in rankings]
        if not extensions[0]:
            break
        score = float((rankings[0] * is_allowed).max()) * (1 - CONDITION_COST * length)
        if score > best_score:
            best_indices, best_score = extensions[0][0], score
        if best_score >= 1 - CONDITION_COST * (length + 1):  # no longer conjunction can score higher
            break
        beam = list(dict.fromkeys(indices for selected in extensions for indices in selected))
    return Clause(tuple(conditions[index] for index in best_indices))


def _select_extensions(beam: list[tuple[int, ...]], scores: FloatArray, slots: Any) -> list[tuple[int, ...]]:
    """The best conjunctions with one more condition, of which no two differ only in their thresholds."""
    selected: dict[frozenset[int], tuple[int, ...]] = {}
    for flat_index in np.argsort(-scores, axis=None, kind="stable"):
        beam_index, condition_index = divmod(int(flat_index), scores.shape[1])
        if len(selected) == _BEAM_WIDTH or not scores[beam_index, condition_index] > 0:
            break
        indices = (*beam[beam_index], condition_index)
        selected.setdefault(frozenset(slots[list(indices)]), indices)
    return list(selected.values())


def _select_counted_conditions(objective: Objective, candidates: Candidates) -> tuple[Condition, ...]:
    """Select conditions on distinct columns whose count best separates the members, by Fisher's ratio.

    This is smoother than a rule's score, so greedy selection and exchange find a better optimum with it.
    """
    column_indices = np.array([condition.column_index for condition in candidates.conditions])
    length = min(_MAX_CONDITIONS, len(np.unique(column_indices)))
    weights = objective.row_weights / objective.row_weights.sum(axis=1, keepdims=True).clip(1e-300)
    scale = len(weights[0])  # `sum_weights` rounds, so the weights must be near 1
    shares = candidates.sum_weights(weights * scale) / scale  # (2, n_conditions)
    indices: list[int] = []
    for _ in range(_SELECTION_PASSES * length):
        indices = indices[1:] if len(indices) == length else indices
        counts = candidates.masks[indices].sum(axis=0)
        means = (weights @ counts)[:, None] + shares
        products = candidates.sum_weights(weights * counts * scale) / scale
        variances = (weights @ counts**2)[:, None] + 2 * products + shares - means**2
        ratios = (means[0] - means[1]) / np.sqrt(variances.sum(axis=0).clip(1e-3))
        indices.append(
            int(np.where(np.isin(column_indices, column_indices[indices]), -np.inf, ratios).argmax())
        )
    return tuple(candidates.conditions[index] for index in indices)


def _refine_clause(clause: Clause, objective: Objective) -> Clause:
    """Tune the thresholds, drop the conditions that this makes redundant, and round the thresholds."""
    clause = _tune_thresholds(clause, objective, 0.0)
    for index in reversed(range(len(clause.conditions))):
        shorter = clause.drop_condition(index)
        if shorter.conditions and objective.score_clause(shorter) >= objective.score_clause(clause):
            clause = shorter
    tolerance = _ROUNDING_TOLERANCE + _ROUNDING_TOLERANCE_ROWS / objective.member_count
    return _tune_thresholds(clause, objective, tolerance)


def _tune_thresholds(clause: Clause, objective: Objective, tolerance: float) -> Clause:
    """Move each threshold in turn to the roundest number that scores within `tolerance` of the best."""
    for index, condition in enumerate(clause.conditions):
        if condition.codes:
            continue
        values = objective.columns[condition.column_index].values
        failures = clause.drop_condition(index).count_failures(objective.columns)
        is_decisive = (failures == clause.max_failures) & ~np.isnan(values)
        levels, inverse = np.unique(values[is_decisive], return_inverse=True)
        if len(levels) < 2:
            continue
        level_weights = np.array([np.bincount(inverse, row[is_decisive]) for row in objective.row_weights])
        # Entry i is for a threshold between levels i and i + 1.
        totals = level_weights.cumsum(axis=1)[:, :-1]
        if condition.operator == ">=":
            totals = level_weights.sum(axis=1, keepdims=True) - totals
        scores = objective.cover_rows(failures < clause.max_failures).compute_scores(totals)
        threshold = _round_threshold(levels, scores, tolerance)
        conditions = list(clause.conditions)
        conditions[index] = condition._replace(threshold=threshold)
        clause = clause._replace(conditions=tuple(conditions))
    return clause


def _round_threshold(levels: FloatArray, scores: FloatArray, tolerance: float) -> float:
    """The roundest threshold near the best. `scores[i]` is for one between `levels[i]` and the next level."""
    best = int(scores.argmax())
    rejected = np.flatnonzero(scores < scores[best] * (1 - tolerance))
    low = levels[rejected[rejected < best].max(initial=-1) + 1]
    high = levels[rejected[rejected > best].min(initial=len(scores))]
    best_low, best_high = levels[best : best + 2]
    gap = best_high - best_low
    is_unit_step = gap == 1 and best_low % 1 == 0
    if is_unit_step and levels[-1] - levels[0] <= MAX_RATING_RANGE:
        return float(best_high)  # a rating is already round
    # A threshold at one end of a wide gap would misclassify new rows that fall just inside the gap.
    if gap > (high - low) / 2 and not is_unit_step and best_low + gap / 5 < best_high - gap / 5:
        low, high = best_low + gap / 5, best_high - gap / 5
    return float(find_roundest_number(low, high, includes_high=True))
