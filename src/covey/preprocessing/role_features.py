"""The named features from which `column_roles` tells an integer measurement from an identifier.

A grouping identifier comes in runs and determines other columns, and its order predicts nothing. A
measurement has a smooth histogram, and varies with other measurements. Changing a feature requires
`python -m training.column_roles`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from covey.preprocessing.numeric_column import NumericColumn
from covey.runtime import BoolArray, FloatArray, IntArray

_BLOCK_COUNT, _BLOCK_ROWS = 8, 192  # the sample consists of blocks of adjacent rows, which preserve runs
_MAX_LEVELS = 4096  # of the histogram; more are thinned
_MIN_FINE_LEVELS = 10
_QUANTILE_PROBABILITIES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])
_YEAR_RANGE = (1500, 2100)
_RECENT_YEAR_RANGE = (1900, 2030)
_PREFIX_DIVISORS = 10.0 ** np.arange(1, 8)

type RoleFeatures = dict[str, float]


def sample_row_blocks(row_count: int) -> IntArray:
    if row_count <= _BLOCK_COUNT * _BLOCK_ROWS:
        return np.arange(row_count)
    starts = np.linspace(0, row_count - _BLOCK_ROWS, _BLOCK_COUNT).astype(np.int64)
    return (starts[:, None] + np.arange(_BLOCK_ROWS)).ravel()


@dataclass(frozen=True)
class ReferenceColumns:
    """A bounded sample of rows and columns, with which each classified column is compared."""

    names: list[str]
    rows: IntArray
    values: FloatArray  # (n_columns, n_rows); level indices for text, and NaN for missing values
    rank_scores: FloatArray  # ranks, centered and of unit norm; 0 for text
    tie_probabilities: FloatArray  # that two random rows have the same value
    level_counts: IntArray
    is_text: BoolArray
    is_integer: BoolArray
    is_sorted: BoolArray  # ascending, so that it correlates with any other sorted column
    ranges: FloatArray  # (2, n_columns): minima and maxima; NaN for text

    @classmethod
    def from_columns(
        cls, columns: Sequence[NumericColumn], text_codes: Mapping[str, FloatArray], rows: IntArray
    ) -> Self:
        """`text_codes` holds level indices for the sampled `rows` only."""
        values = np.array([*(column.values[rows] for column in columns), *text_codes.values()])
        values[np.isinf(values)] = np.nan
        is_text = np.arange(len(values)) >= len(columns)
        rank_scores = np.zeros(values.shape)
        tie_probabilities, level_counts = np.ones(len(values)), np.zeros(len(values), dtype=np.int64)
        for index, row in enumerate(values):
            is_present = ~np.isnan(row)
            _, inverse, counts = np.unique(row[is_present], return_inverse=True, return_counts=True)
            level_counts[index] = len(counts)
            if len(counts) > 1:
                tie_probabilities[index] = counts @ (counts - 1) / (len(inverse) * (len(inverse) - 1))
                scores = (counts.cumsum() - (counts + len(inverse)) / 2)[inverse]
                rank_scores[index, is_present] = 0 if is_text[index] else scores / math.sqrt(scores @ scores)
        ranges = np.full((2, len(values)), np.nan)
        ranges[:, : len(columns)] = np.transpose([(column.minimum, column.maximum) for column in columns])
        return cls(
            [*(column.name for column in columns), *text_codes],
            rows,
            values,
            rank_scores,
            tie_probabilities,
            level_counts,
            is_text,
            is_integer=np.array([column.is_integer for column in columns] + [False] * len(text_codes)),
            is_sorted=(values[:, 1:] < values[:, :-1]).mean(axis=1) < 0.01,
            ranges=ranges,
        )


def compute_role_features(
    column: NumericColumn, references: ReferenceColumns, column_index: int, column_count: int
) -> RoleFeatures:
    """Return the features of an integer column with at least three distinct values, one of `references`."""
    return {
        "log_column_index": math.log1p(column_index),
        "relative_column_index": column_index / max(1, column_count - 1),
        "log_column_count": math.log(min(column_count, 40)),
        **_compute_range_features(column),
        **_compute_histogram_features(column),
        **_compute_order_features(column.values[references.rows], column),
        **_compute_relation_features(column, references),
    }


def _compute_range_features(column: NumericColumn) -> RoleFeatures:
    minimum, maximum = column.minimum, column.maximum
    value_count = len(column.sorted_values)
    range_size = maximum - minimum + 1
    quantiles = (column.get_quantiles(_QUANTILE_PROBABILITIES) - minimum) / (maximum - minimum)
    is_unique = column.n_distinct == value_count
    return {
        "log_value_count": math.log(min(value_count, 5000)),
        "log_level_count": math.log(min(column.n_distinct, 5000)),
        "log_rows_per_level": math.log(min(value_count / column.n_distinct, 1000)),
        "is_unique": is_unique,
        # n random draws from the range are all distinct with probability exp(-n² / (2 range)).
        "log_uniqueness_surprise": math.log1p(min(is_unique * value_count**2 / (2 * range_size), 1000)),
        "log_density": math.log(column.n_distinct / range_size),
        "is_consecutive": column.n_distinct == range_size,
        "starts_at_zero": minimum == 0,
        "starts_at_one": minimum == 1,
        "starts_after_round_number": minimum > 100 and minimum % 100 <= 1,
        "has_negatives": minimum < 0,
        "log_maximum": math.log10(1 + abs(maximum)),
        "log_maximum_ratio": math.log10((1 + abs(maximum)) / (1 + abs(minimum))),
        "has_fixed_digit_count": minimum > 0 and int(math.log10(minimum)) == int(math.log10(maximum)),
        "is_in_year_range": column.is_within(*_YEAR_RANGE),
        "is_in_recent_year_range": column.is_within(*_RECENT_YEAR_RANGE),
        "ends_in_recent_year": 1970 <= maximum <= _RECENT_YEAR_RANGE[1],
        "relative_median": quantiles[3],
        "relative_interquartile_range": quantiles[4] - quantiles[2],
        "lower_tail_length": quantiles[1],
        "upper_tail_length": 1 - quantiles[5],
        "log_nonuniformity": math.log(np.abs(quantiles - _QUANTILE_PROBABILITIES).max() + 0.01),
    }


def _compute_histogram_features(column: NumericColumn) -> RoleFeatures:
    values = column.sorted_values
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    counts = np.diff(starts, append=len(values)).astype(np.float64)
    levels = values[starts]
    gaps = levels[1:] - levels[:-1]
    step = len(levels) // _MAX_LEVELS + 1
    levels, counts, gaps = levels[::step], counts[::step], gaps[::step]
    mean_count = float(counts.mean())
    deviations = counts - mean_count
    variance = float(deviations @ deviations) / (len(counts) - 1)
    log_gaps = np.log(gaps)
    gap_deviations = log_gaps - log_gaps.mean()
    edge_width = max(1, len(counts) // 8)
    middle_gaps = log_gaps[len(gaps) // 4 : len(gaps) - len(gaps) // 4]
    return {
        "log_count_dispersion": math.log(min(variance / mean_count, 100) + 0.02),  # 0 for equal probabilities
        "count_variation": math.sqrt(variance) / mean_count,
        "count_autocorrelation": _compute_autocorrelation(deviations),
        "log_low_count_ratio": math.log(counts[:edge_width].mean() / mean_count),
        "log_high_count_ratio": math.log(counts[-edge_width:].mean() / mean_count),
        "mode_fraction": counts.max() / counts.sum(),
        "maximum_count_fraction": np.count_nonzero(counts == counts.max()) / len(counts),
        "singleton_fraction": np.count_nonzero(counts == 1) / len(counts),
        "unit_gap_fraction": np.count_nonzero(gaps == 1) / len(gaps),
        "minimum_gap_fraction": np.count_nonzero(gaps == gaps.min()) / len(gaps),
        "log_gap_spread": math.sqrt(gap_deviations @ gap_deviations / len(gaps)),
        "log_gap_skew": math.log(gaps.mean()) - log_gaps.mean(),
        "gap_autocorrelation": _compute_autocorrelation(gap_deviations),
        "log_high_gap_ratio": log_gaps[-edge_width:].mean() - middle_gaps.mean(),
        "log_low_gap_ratio": log_gaps[:edge_width].mean() - middle_gaps.mean(),
        "multiple_of_five_fraction": counts @ (levels % 5 == 0) / counts.sum(),
    }


def _compute_autocorrelation(deviations: FloatArray) -> float:
    return float(deviations[1:] @ deviations[:-1] / (deviations @ deviations + 1e-9))


def _compute_order_features(sampled_values: FloatArray, column: NumericColumn) -> RoleFeatures:
    values = sampled_values[~np.isnan(sampled_values)]
    if len(values) < 2:
        values = column.values[~np.isnan(column.values)][: len(sampled_values)]
    steps = values[1:] - values[:-1]
    is_change = steps != 0
    changes = np.sort(steps[is_change])
    change_count = max(1, len(changes))
    median_change = changes[len(changes) // 2] if len(changes) else 0
    run_values = values[np.append(True, is_change)]
    run_lengths = np.diff(np.flatnonzero(np.concatenate([[True], is_change, [True]])))
    # The successors of each level, in row order.
    order = np.argsort(run_values[:-1], kind="stable")
    predecessors, successors = run_values[order], run_values[order + 1]
    is_revisit = predecessors[1:] == predecessors[:-1]
    revisit_count = np.count_nonzero(is_revisit)
    restart_values = values[1:][steps < 0]
    return {
        "repeat_fraction": 1 - len(changes) / len(steps),
        "revisit_fraction": revisit_count / change_count,
        "run_length_variation": run_lengths.std() / run_lengths.mean(),
        "increase_fraction": np.count_nonzero(changes > 0) / change_count,
        "is_ascending": not len(restart_values),
        "increment_fraction": np.count_nonzero(changes == 1) / change_count,
        "fixed_step_fraction": np.count_nonzero(changes == median_change) / change_count,
        "restart_fraction": np.count_nonzero(restart_values == column.minimum) / (len(restart_values) + 1),
        "cycle_fraction": np.count_nonzero(is_revisit & (successors[1:] == successors[:-1]))
        / (revisit_count + 2),
        "starts_at_minimum": values[0] == column.minimum,
        "log_relative_step": math.log(np.abs(changes).sum() / change_count / (values.std() + 1e-9) + 0.01),
    }


def _compute_relation_features(column: NumericColumn, references: ReferenceColumns) -> RoleFeatures:
    index = references.names.index(column.name)
    values = references.values[index]
    row_count = len(values)
    is_other = (np.arange(len(references.names)) != index) & (references.level_counts > 1)
    is_fine = is_other & (references.level_counts >= _MIN_FINE_LEVELS)
    is_numeric = is_other & ~references.is_text & ~references.is_sorted
    is_float = is_numeric & ~references.is_integer

    # Pairs of rows at one level, half its rows apart, so that runs in the other columns have little effect.
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    sorted_values = values[order]
    starts, stops = (np.searchsorted(sorted_values, sorted_values, side) for side in ("left", "right"))
    partners = np.arange(len(order)) + (stops - starts + 1) // 2
    first_rows, second_rows = order[partners < stops], order[partners[partners < stops]]
    pair_count = len(first_rows) + 1
    ties = (references.values[:, first_rows] == references.values[:, second_rows]).sum(axis=1) / pair_count
    determination = (ties - references.tie_probabilities) / (1.01 - references.tie_probabilities)
    is_determined = determination > 0.8
    scores = references.rank_scores
    intraclass = np.einsum("ij,ij->i", scores[:, first_rows], scores[:, second_rows]) * row_count / pair_count
    correlations = np.abs(scores @ scores[index])
    # A column that is constant within levels has one independent value for each level, not for each row.
    level_count = max(2, references.level_counts[index])
    z_scores = correlations / np.sqrt(1 / row_count + (intraclass - correlations**2).clip(0, 1) / level_count)
    minima, maxima = references.ranges
    tolerance = 0.25 * (column.maximum - column.minimum)
    is_sibling = (abs(minima - column.minimum) <= tolerance) & (abs(maxima - column.maximum) <= tolerance)

    def get_maximum(statistics: FloatArray, mask: BoolArray) -> float:
        return float(statistics.max(where=mask, initial=0))

    return {
        "log_pair_count": math.log(pair_count),
        "determines_fine_column": get_maximum(determination, is_fine),
        "determines_float_column": get_maximum(determination, is_float),
        "determines_text_column": get_maximum(determination, is_other & references.is_text),
        "determined_fraction": np.count_nonzero(is_determined & is_other) / max(1, int(is_other.sum())),
        "matches_text_column": (
            is_determined & references.is_text & (references.level_counts == level_count)
        ).any(),
        "is_nested_in_sorted_column": (is_determined & is_other & references.is_sorted).any(),
        "tie_deficit": get_maximum(1 - (ties + 0.01) / (references.tie_probabilities + 0.01), is_other),
        "max_correlation": get_maximum(correlations, is_numeric),
        "max_float_correlation": get_maximum(correlations, is_float),
        "mean_correlation": correlations @ is_numeric / max(1, int(is_numeric.sum())),
        "log_correlation_z_score": math.log1p(get_maximum(z_scores, is_numeric)),
        "unordered_effect": get_maximum(intraclass - correlations**2, is_numeric),
        "log_sibling_count": math.log1p(np.count_nonzero(is_sibling & is_numeric & references.is_integer)),
        "log_preceding_float_count": math.log1p(np.count_nonzero(is_float[:index])),
        "log_preceding_unsorted_count": math.log1p(np.count_nonzero(is_numeric[:index])),
        "has_other_sorted_column": (is_other & references.is_sorted).any(),
        "shares_digits": _shares_leading_digits(index, references),
    }


def _shares_leading_digits(index: int, references: ReferenceColumns) -> bool:
    """Return whether the column and another are a composite key and its prefix, as 4107 and 41 are."""
    values = references.values
    maxima = references.ranges[1]
    for other in np.flatnonzero(references.is_integer & (references.level_counts > 2)).tolist():
        prefix, key = sorted((index, other), key=maxima.__getitem__)
        for divisor in _PREFIX_DIVISORS[maxima[key] // _PREFIX_DIVISORS == maxima[prefix]]:
            if maxima[prefix] > 0 and np.mean(values[key] // divisor == values[prefix]) > 0.9:
                return True
    return False
