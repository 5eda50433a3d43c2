"""Testing whether discrete columns hold structure, on a bounded sample of the rows."""

from collections.abc import Sequence

import numpy as np

from covey.preprocessing.numeric_column import NumericColumn
from covey.runtime import BoolArray, FloatArray, IntArray

_MAX_SAMPLE_ROWS = 2048
_MAX_REFERENCE_COLUMNS = 40  # in a wider table, each column is compared with only this many
_MIN_CRAMERS_V = 0.4
_NESTED_CRAMERS_V = 0.99  # one column is then a function of the other, as a region is of a state
_SIGNIFICANCE_Z_SCORE = 3
_MIN_CALENDAR_CRAMERS_V = 0.15
_CALENDAR_BIN_COUNT = 12
_QUANTILE_BIN_EDGES = np.array([0.25, 0.5, 0.75])


def sample_row_indices(row_count: int) -> IntArray:
    """Return all row indices, or a random sample: a fixed stride could match the period of a panel."""
    if row_count <= _MAX_SAMPLE_ROWS:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, _MAX_SAMPLE_ROWS, replace=False))


def find_mutually_associated_columns(codes: Sequence[IntArray]) -> BoolArray:
    """Mask the columns that are one of three with pairwise associations, the signature of latent classes.

    `codes` holds each column's level indices, with -1 for a missing value. Two associated columns do not
    suffice, because their clusters would be the cells of their contingency table.
    """
    step = -(-len(codes) // _MAX_REFERENCE_COLUMNS)
    associations, lower_bounds = _compute_cramers_v(codes, codes[::step])
    is_edge = (lower_bounds >= _MIN_CRAMERS_V) & (associations < _NESTED_CRAMERS_V)
    return np.asarray(((is_edge @ is_edge[::step]) & is_edge).any(axis=1))


def has_calendar_structure(column: NumericColumn, measurements: Sequence[NumericColumn]) -> bool:
    """Return whether a calendar field, such as the month, is non-uniform or associated with a measurement."""
    rows = sample_row_indices(len(column.values))
    values = column.values[rows]
    edges = np.linspace(column.minimum, column.maximum, _CALENDAR_BIN_COUNT + 1)[1:-1]
    codes = _encode_bins(values, edges)
    uniform_codes = _encode_bins(np.resize(np.arange(column.minimum, column.maximum + 1), len(rows)), edges)
    # Non-uniformity is an association with the indicator of the observed, as opposed to uniform, values.
    is_observed = np.repeat([1, 0], len(rows))
    _, nonuniformity = _compute_cramers_v([np.concatenate([codes, uniform_codes])], [is_observed])
    if nonuniformity.item() >= 2 * _MIN_CALENDAR_CRAMERS_V or not measurements:
        return True
    quartile_codes = [
        _encode_bins(other.values[rows], other.get_quantiles(_QUANTILE_BIN_EDGES))
        for other in measurements[:_MAX_REFERENCE_COLUMNS]
    ]
    return bool(_compute_cramers_v([codes], quartile_codes)[1].max() >= _MIN_CALENDAR_CRAMERS_V)


def _encode_bins(values: FloatArray, edges: FloatArray) -> IntArray:
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))


def _compute_cramers_v(
    codes: Sequence[IntArray], reference_codes: Sequence[IntArray]
) -> tuple[FloatArray, FloatArray]:
    """Return Cramér's V and a lower confidence bound, of shape (len(codes), len(reference_codes)).

    Each pair of columns is compared on the rows that have both.
    """
    reference_indicators, reference_starts = _encode_indicators(reference_codes)
    reference_widths = np.diff(reference_starts, append=reference_indicators.shape[1])
    associations, lower_bounds = np.empty((2, len(codes), len(reference_codes)))
    for index, column_codes in enumerate(codes):
        indicators, _ = _encode_indicators([column_codes])
        counts = (indicators.T @ reference_indicators).astype(np.float64)  # contingency tables, side by side
        row_totals = np.add.reduceat(counts, reference_starts, axis=1)
        column_totals = counts.sum(axis=0)
        margins = row_totals.repeat(reference_widths, axis=1) * column_totals
        phi_squared = np.add.reduceat((counts**2 / margins.clip(1)).sum(axis=0), reference_starts) - 1
        row_freedom = (np.count_nonzero(row_totals, axis=0) - 1).clip(1)
        column_freedom = (np.add.reduceat(np.sign(column_totals), reference_starts) - 1).clip(1)
        freedom = row_freedom * column_freedom
        chance_level = (freedom + _SIGNIFICANCE_Z_SCORE * np.sqrt(2 * freedom)) / row_totals.sum(0).clip(1)
        maximum = np.minimum(row_freedom, column_freedom)
        associations[index] = np.sqrt(phi_squared.clip(0) / maximum)
        lower_bounds[index] = np.sqrt((phi_squared - chance_level).clip(0) / maximum)
    return associations, lower_bounds


def _encode_indicators(codes: Sequence[IntArray]) -> tuple[np.ndarray, IntArray]:
    """Return the one-hot matrix of all columns, and the index of each column's first indicator."""
    blocks = [column[:, None] == np.arange(max(1, int(column.max()) + 1)) for column in codes]
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    return np.hstack(blocks, dtype=np.float32), starts
