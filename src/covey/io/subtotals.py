"""Subtotal and total rows, found by arithmetic: each holds the sums or the means of a block of rows.

Each match is scored by the log of the odds against a coincidence. A label such as "Total" adds to the
score but is never enough, so the rule holds in any language and a firm called Total stays a row.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.io.grid import CellGrid, take_frame_rows
from covey.io.number_parsing import parse_numbers
from covey.io.type_inference import detect_decimal
from covey.runtime import BoolArray, FloatArray, IntArray

_MIN_ROW_COUNT = 4
_MAX_NUMERIC_COLUMNS = 8
_MAX_LABEL_COLUMNS = 4
_MAX_MAGNITUDE = 1e100  # larger values could overflow a sum
_MAX_DECIMALS = 6
_MIN_WORD_FRACTION = 0.9  # of a label column's cells, for an empty one to mark an aggregate

# Screening a long table by its first and last rows.
_SCREENED_ROW_COUNT = 2000
_SCREENED_TAIL_COUNT = 100  # enough to set the 99th percentile of an ascending column, such as an ID
_MAX_TOTAL_ROWS = 3
_MIN_GRAND_TOTAL_RATIO = 20  # to the column's 99th percentile

# Searching for the end of a block.
_MIN_WINDOW = 64
_WINDOW_GROWTH = 8
_MAX_RESTART_COUNT = 3

# Tolerances. A value's resolution is the size of its last decimal digit.
_FLOAT_TOLERANCE = 1e-9
_MAX_RELATIVE_ROUNDING = 0.005
_MAX_MEAN_ERROR = 0.51  # in resolutions: half of one, plus floating-point error
_PROPORTIONALITY_TOLERANCE = 1e-3

# Scores, in log odds.
_MIN_TOTAL_SCORE = 9.0
_CONCLUSIVE_SCORE = 12.0  # ends the search for a longer block
_LABEL_SCORE = 6.0
_MIN_LABELED_EVIDENCE = 2.0  # below this, a label adds nothing
_MATCH_PENALTY = 2.0
_MISMATCH_PENALTY = 3.0

_WORD_PATTERN = r"[^ -@]"  # any character but a space, a digit or common punctuation
_AGGREGATE_LABEL_PATTERN = (
    r"total|totaal|(^| )(sum|summa|suma|somme|somma|mean|avg)( |$)|summe|gesamt|ergebnis|razem|celkem|toplam"
    r"|итог|всего|合計|小計|総計|集計|合计|小计|总计|汇总|합계|소계|average|mittelwert|moyenne|promedio"
)


class _Match(NamedTuple):
    row: int
    score: float
    block_length: int  # the block's rows that have a number other than 0


class _BlockStatistics(NamedTuple):
    """Each field has shape (n_blocks, n_numeric_columns)."""

    sums: FloatArray
    counts: FloatArray
    ranges: FloatArray

    def select_blocks(self, selection: slice | IntArray) -> _BlockStatistics:
        return _BlockStatistics(self.sums[selection], self.counts[selection], self.ranges[selection])


@dataclass(frozen=True)
class _ParsedRows:
    values: FloatArray  # (n_rows, n_numeric_columns)
    is_labeled: BoolArray  # whether the row's text marks it as an aggregate
    has_new_label: BoolArray  # whether the row's text differs from that of both adjacent rows

    def slice_rows(self, selection: slice) -> _ParsedRows:
        return _ParsedRows(self.values[selection], self.is_labeled[selection], self.has_new_label[selection])


def find_aggregate_rows(grid: CellGrid, rows: IntArray, numeric_indices: list[int]) -> IntArray:
    """Return those of the grid's `rows` that aggregate others."""
    if len(rows) < _MIN_ROW_COUNT or not numeric_indices:
        return rows[:0]
    if len(rows) > 2 * _SCREENED_ROW_COUNT and not _may_have_aggregates(grid, rows, numeric_indices):
        return rows[:0]
    return rows[_search_both_directions(_parse_rows(grid, rows, numeric_indices))]


def _may_have_aggregates(grid: CellGrid, rows: IntArray, numeric_indices: list[int]) -> bool:
    """Return whether a block ends within the first rows, or a row at either end looks like a grand total."""
    sampled_rows = np.concatenate([rows[:_SCREENED_ROW_COUNT], rows[-_SCREENED_TAIL_COUNT:]])
    sample = _parse_rows(grid, sampled_rows, numeric_indices)
    magnitudes = np.abs(np.nan_to_num(sample.values))
    outer_magnitudes = np.vstack([magnitudes[:2], magnitudes[-_MAX_TOTAL_ROWS:]])
    has_large_total = (
        outer_magnitudes > _MIN_GRAND_TOTAL_RATIO * np.quantile(magnitudes, 0.99, axis=0)
    ).any()
    if has_large_total or sample.is_labeled[-1]:
        return True
    return bool(_search_both_directions(sample.slice_rows(slice(-_SCREENED_TAIL_COUNT))))


def _parse_rows(grid: CellGrid, rows: IntArray, numeric_indices: list[int]) -> _ParsedRows:
    cells = take_frame_rows(grid.cells, rows)
    return _ParsedRows(_parse_values(cells, numeric_indices), *_classify_labels(cells, numeric_indices))


def _parse_values(cells: pl.DataFrame, numeric_indices: list[int]) -> FloatArray:
    texts = cells[:, numeric_indices[-_MAX_NUMERIC_COLUMNS:]]
    parsed = texts.cast(pl.Float64, strict=False)
    columns = [column.to_numpy() for column in parsed]
    formatted_indices = np.flatnonzero(np.not_equal(parsed.null_count().row(0), texts.null_count().row(0)))
    if len(formatted_indices):  # some cells are not plain numbers
        stacked = pl.concat(texts[:, int(index)].alias("cell") for index in formatted_indices)
        numbers = parse_numbers(stacked, detect_decimal(stacked), accepts_any_unit=True).numbers
        for index, column in zip(formatted_indices, numbers.reshape(-1, cells.height), strict=True):
            columns[index] = column
    # A duplicate column is not independent evidence.
    distinct_columns = list({column.tobytes(): column for column in columns}.values())
    values = np.column_stack(distinct_columns) if columns else np.empty((cells.height, 0))
    values[np.abs(values) >= _MAX_MAGNITUDE] = np.nan
    return values


def _classify_labels(cells: pl.DataFrame, numeric_indices: list[int]) -> tuple[BoolArray, BoolArray]:
    """Return the fields `is_labeled` and `has_new_label` of `_ParsedRows`."""
    label_indices = [index for index in range(cells.width) if index == 0 or index not in numeric_indices]
    labels = [cells[:, index].fill_null("").alias("cell") for index in label_indices[:_MAX_LABEL_COLUMNS]]
    stacked = pl.concat(labels)  # so that each pattern is compiled once

    def unstack(mask: pl.Series) -> BoolArray:
        return mask.to_numpy().reshape(len(labels), -1)

    def shift_down(mask: BoolArray) -> BoolArray:
        return np.column_stack([np.zeros(len(mask), dtype=bool), mask[:, :-1]])

    is_word, is_empty = unstack(stacked.str.contains(_WORD_PATTERN)), unstack(stacked == "")
    has_aggregate_word = unstack(stacked.str.to_lowercase().str.contains(_AGGREGATE_LABEL_PATTERN))
    is_repeat = np.array([(label[1:] == label[:-1]).to_numpy() for label in labels])
    # The rows beyond the table count as empty.
    is_new = ~(np.hstack([is_empty[:, :1], is_repeat]) | np.hstack([is_repeat, is_empty[:, -1:]]))
    ends_run = is_new & is_word & shift_down(np.hstack([np.zeros_like(is_empty[:, :1]), is_repeat]))
    for index in np.flatnonzero(ends_run.any(axis=1)):
        ends_run[index] &= labels[index].is_unique().to_numpy()
    is_text_column = is_word.mean(axis=1, keepdims=True) > _MIN_WORD_FRACTION
    lacks_label = is_empty & shift_down(is_word) & is_text_column
    is_labeled = (has_aggregate_word | ends_run | lacks_label).any(axis=0)
    return np.asarray(is_labeled), np.asarray((is_new & (is_word | is_empty)).any(axis=0))


def _search_both_directions(rows: _ParsedRows) -> list[int]:
    """Return the indices of the aggregates, which follow their blocks or, in a pivot table, precede them."""
    if not rows.values.shape[1]:
        return []
    forward_score, forward_indices = _search_blocks(rows)
    backward_score, backward_indices = _search_blocks(rows.slice_rows(slice(None, None, -1)))
    if forward_score >= backward_score:
        return sorted(forward_indices)
    return sorted(len(rows.values) - 1 - index for index in backward_indices)


def _search_blocks(rows: _ParsedRows) -> tuple[float, list[int]]:
    """Return the total score and the indices of the aggregates that follow their blocks."""
    scorer = _BlockScorer(rows)
    matches = scorer.match_blocks(0) or scorer.match_blocks(1)  # the first row may be the grand total
    score = sum(match.score for match in matches)
    if score < _MIN_TOTAL_SCORE - _MATCH_PENALTY:
        return 0, []
    if len(matches) == 1:
        match = matches[0]
        # A block of two rows is weak evidence: any linear sequence has 1 + 2 = 3.
        is_grand_total = match.row == len(rows.values) - 1 and match.block_length > 2
        if not (is_grand_total or rows.is_labeled[match.row]):
            return 0, []
    return score, scorer.add_grand_totals([match.row for match in matches])


class _BlockScorer:
    """Finds the rows that aggregate the block of rows above them."""

    def __init__(self, rows: _ParsedRows) -> None:
        self.rows = rows
        self.values = rows.values
        self.is_known = ~np.isnan(self.values)
        self.zero_filled = np.nan_to_num(self.values)
        self.resolutions = np.full(self.values.shape, 10.0 ** -(_MAX_DECIMALS + 1))
        for decimals in reversed(range(_MAX_DECIMALS + 1)):
            self.resolutions[self.zero_filled == self.zero_filled.round(decimals)] = 10.0**-decimals
        differences = np.diff(np.sort(self.values, axis=0), axis=0)
        # For each column, the smallest difference between two distinct values.
        self.min_steps = np.nan_to_num(np.fmin.reduce(np.where(differences > 0, differences, np.nan)))

    def match_blocks(self, start: int) -> list[_Match]:
        """Match consecutive blocks from row `start`, each followed by its aggregate."""
        matches: list[_Match] = []
        block_starts = [start]
        restart_count = 0
        while start < len(self.values):
            match = self._match_higher_level(start, block_starts, matches) or self._match_block(start)
            if match is None and self._is_repeated_row(start + 1):  # a block of one row
                match = _Match(start + 1, 0.0, 1)
            if match is not None:
                matches.append(match)
                start = match.row + 1
                block_starts.append(start)
                continue
            # A stale subtotal must not hide the later ones.
            labeled_offsets = np.flatnonzero(self.rows.is_labeled[start:])
            if not len(labeled_offsets) or restart_count == _MAX_RESTART_COUNT:
                break
            start += int(labeled_offsets[0]) + 1
            restart_count += 1
        # A duplicated row is no aggregate unless longer blocks show the pattern.
        return matches if any(match.block_length > 1 for match in matches) else []

    def add_grand_totals(self, aggregates: list[int]) -> list[int]:
        """Return `aggregates`, and the first or last row if it is a grand total."""
        outer_rows = {0, len(self.values) - 1}
        data_rows = np.setdiff1d(np.arange(len(self.values)), [*aggregates, *outer_rows])
        for row in outer_rows.difference(aggregates):
            block_rows = np.union1d(data_rows, list(outer_rows.difference(aggregates, [row]))).astype(
                np.int64
            )
            if self._score_row(row, block_rows) > 0:
                aggregates = [*aggregates, row]
        return aggregates

    def _match_block(self, start: int) -> _Match | None:
        """Find the best aggregate of the rows from `start`. A growing window keeps the total time linear."""
        # The first blocks usually have no aggregate at all, which one wide window shows at less cost.
        window = _MIN_WINDOW if start > 1 else 2 * _SCREENED_ROW_COUNT
        while True:
            stop = min(start + window, len(self.values))
            if stop - start < 3:  # two rows and their aggregate
                return None
            statistics = self._accumulate_statistics(slice(start, stop - 1))
            scores = self._score_candidates(np.arange(start + 1, stop), statistics)
            scores[0] = -np.inf  # a block of one row
            best_offset = int(scores.argmax())
            best_score = float(scores[best_offset])
            is_last_window = stop == len(self.values)
            # A weak match late in the window may precede a better one beyond it.
            is_conclusive = is_last_window or best_offset < window / 4 or best_score > _CONCLUSIVE_SCORE
            if best_score > 0 and is_conclusive:
                row = start + 1 + best_offset
                return _Match(row, best_score, int(np.count_nonzero(self.zero_filled[start:row].any(axis=1))))
            if is_last_window:
                return None
            window *= _WINDOW_GROWTH

    def _match_higher_level(self, row: int, block_starts: list[int], matches: list[_Match]) -> _Match | None:
        """Match `row`, just below an aggregate, as the aggregate of the last few blocks."""
        if not matches or not self._may_be_higher_level(row):
            return None
        is_data = np.ones(row, dtype=bool)
        is_data[[match.row for match in matches]] = False
        # In reverse order, each prefix of the data rows ends just above `row`.
        data_rows = np.flatnonzero(is_data)[::-1]
        prefix_lengths = np.searchsorted(-data_rows, -np.array(block_starts), "right")
        prefix_lengths = prefix_lengths[prefix_lengths > 0]
        statistics = self._accumulate_statistics(data_rows).select_blocks(prefix_lengths - 1)
        best_score = self._score_candidates(np.full(len(prefix_lengths), row), statistics).max(initial=0)
        return _Match(row, float(best_score), len(data_rows)) if best_score > 0 else None

    def _may_be_higher_level(self, row: int) -> bool:
        """Return whether `row` is labeled, or half of its values are as large as those above it."""
        is_larger = np.abs(self.zero_filled[row]) >= np.abs(self.zero_filled[row - 1])
        larger_fraction = (is_larger & self.is_known[row] & self.is_known[row - 1]).mean()
        return bool(self.rows.is_labeled[row] or larger_fraction >= 0.5)

    def _is_repeated_row(self, row: int) -> bool:
        if row >= len(self.values) or not self.rows.has_new_label[row] or not self.is_known[row].any():
            return False
        return bool((self.values[row] == self.values[row - 1])[self.is_known[row]].all())

    def _score_row(self, row: int, block_rows: IntArray) -> float:
        if len(block_rows) < 2:
            return 0
        statistics = self._accumulate_statistics(block_rows).select_blocks(slice(-1, None))
        return float(self._score_candidates(np.array([row]), statistics)[0])

    def _accumulate_statistics(self, block_rows: slice | IntArray) -> _BlockStatistics:
        """Return the statistics of each prefix of `block_rows`."""
        values = self.values[block_rows]
        return _BlockStatistics(
            sums=self.zero_filled[block_rows].cumsum(axis=0),
            counts=self.is_known[block_rows].cumsum(axis=0, dtype=float),
            ranges=np.fmax.accumulate(values) - np.fmin.accumulate(values),
        )

    def _score_candidates(self, candidates: IntArray, statistics: _BlockStatistics) -> FloatArray:
        """Score each candidate row as the aggregate of its block in `statistics`. A non-match gets -inf."""
        # An aggregate has a label or is near a sum. Nearly all rows fail this cheaper test.
        values = self.values[candidates]
        max_errors = self.resolutions[candidates] / 2 + 2 * _MAX_RELATIVE_ROUNDING * np.abs(values)
        is_near_sum = (np.abs(values - statistics.sums) <= max_errors).any(axis=1)
        scores = np.full(len(candidates), -np.inf)
        if len(indices := np.flatnonzero(is_near_sum | self.rows.is_labeled[candidates])):
            scores[indices] = self._compute_scores(candidates[indices], statistics.select_blocks(indices))
        return scores

    def _compute_scores(self, candidates: IntArray, statistics: _BlockStatistics) -> FloatArray:
        sums, counts, ranges = statistics
        values, resolutions = self.values[candidates], self.resolutions[candidates]
        is_labeled = self.rows.is_labeled[candidates]
        magnitudes = np.abs(values)
        mean_errors = np.abs(values - sums / np.maximum(counts, 1))
        # Totals are often computed before the rows are rounded.
        rounding_errors = np.minimum(resolutions * np.sqrt(counts), _MAX_RELATIVE_ROUNDING * magnitudes)
        sum_tolerances = resolutions / 2 + (rounding_errors + _FLOAT_TOLERANCE * magnitudes)
        is_sum = (np.abs(values - sums) <= sum_tolerances) & (magnitudes > 0) & (counts > 1)
        is_mean = (mean_errors <= _MAX_MEAN_ERROR * resolutions) & (ranges > 0) & ~is_sum
        match_counts = np.count_nonzero(is_sum | is_mean, axis=1)

        # One matching column is weak evidence, unless the row has a label or no other number.
        has_only_sums = (is_sum | np.isnan(values)).all(axis=1) & self.rows.has_new_label[candidates]
        has_enough_matches = match_counts >= np.where(is_labeled | has_only_sums, 1, 2)
        if not has_enough_matches.any():
            return np.full(len(candidates), -np.inf)

        is_group_key = (mean_errors <= _FLOAT_TOLERANCE * magnitudes) & (ranges == 0)  # such as a year
        mismatch_counts = np.count_nonzero(~np.isnan(values) & ~(is_sum | is_mean | is_group_key), axis=1)
        # Matching means count only in a labeled row or beside a matching sum.
        has_support = is_sum.any(axis=1) | is_labeled
        is_match = has_enough_matches & (match_counts + is_labeled > mismatch_counts) & has_support
        evidence = self._compute_evidence(candidates, statistics, is_sum, is_mean)
        label_scores = np.where(is_labeled & (evidence > _MIN_LABELED_EVIDENCE), _LABEL_SCORE, 0)
        scores = evidence + label_scores - _MISMATCH_PENALTY * mismatch_counts - _MATCH_PENALTY
        return np.where(is_match, scores, -np.inf)

    def _compute_evidence(
        self, candidates: IntArray, statistics: _BlockStatistics, is_sum: BoolArray, is_mean: BoolArray
    ) -> FloatArray:
        """Return the log odds against each candidate's matching columns being a coincidence."""
        sums, counts, ranges = statistics
        values, resolutions = self.values[candidates], self.resolutions[candidates]
        magnitudes = np.abs(values)
        sum_precisions = np.maximum(2 * np.abs(values - sums), np.maximum(resolutions, self.min_steps))
        with np.errstate(divide="ignore", invalid="ignore"):
            sum_evidence = np.log(magnitudes / sum_precisions)
            mean_evidence = np.log(ranges / 4 / resolutions)  # a quarter of the range estimates the spread
            ratios_to_previous = np.where(is_sum, values / self.values[candidates - 1], np.nan)
        # A value within the block's own range could be a data row, and each row is a chance to match.
        log_counts = np.log(np.maximum(counts, 1))
        sum_evidence -= np.where(magnitudes <= ranges, log_counts, 0)
        mean_evidence -= log_counts
        column_evidence = np.select([is_sum, is_mean], [sum_evidence, mean_evidence]).clip(0)
        # Proportional columns, such as a quantity and its cost, are not independent evidence.
        min_ratios = np.fmin.reduce(ratios_to_previous, axis=1)
        max_ratios = np.fmax.reduce(ratios_to_previous, axis=1)
        is_proportional = (max_ratios <= min_ratios * (1 + _PROPORTIONALITY_TOLERANCE)) & ~is_mean.any(axis=1)
        evidence = np.where(is_proportional, column_evidence.max(axis=1), column_evidence.sum(axis=1))
        return np.asarray(evidence)
