"""The statistics of the fitted rows that drift is measured against: a coarse histogram of each used column.

They are saved, so they hold no row's value. Bin edges are round numbers, the outer edges lie strictly beyond
the extremes, and rare categories are pooled.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from covey.io.table import Table
from covey.pipeline.dataset import Dataset
from covey.preprocessing.preprocessor import Preprocessor
from covey.preprocessing.profile_columns import is_date_series
from covey.profiling.round_numbers import find_roundest_number
from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import is_sparse

type ColumnKind = Literal["numeric", "date", "binary", "categorical"]

MAX_MONITORED_COLUMNS = 300
_MAX_SAMPLE_ROWS = 100_000
_MAX_SAMPLE_CELLS = 5_000_000
_MIN_GROUP_SIZE = 5  # no statistic describes fewer rows than this
_MAX_KNOT_COUNT = 12
_RANGE_MARGINS = (0.001, 0.1)  # how far the outer edges lie beyond the extremes, relative to the range
_DECODED_DIGITS = 12


@dataclass(frozen=True, eq=False)
class ColumnBaseline:
    name: str
    kind: ColumnKind
    edges: Sequence[float]  # of a numeric column's bins; the first and the last delimit the fitted range
    levels: Sequence[str]  # a categorical column's frequent categories
    counts: Sequence[int]  # as `count_bins` returns them
    mean: float | None  # of a numeric column

    def count_bins(self, values: FloatArray, all_levels: Sequence[str]) -> IntArray:
        """The row counts of each bin or level, and then of missing values.

        A numeric column's first and last bins are outside the fitted range. A categorical column's last bin
        holds its other categories; its `values` are indices into `all_levels`, or -1 for an unseen category.
        """
        present = values[~np.isnan(values)]
        if self.kind == "categorical":
            bin_by_level = {level: index for index, level in enumerate(self.levels)}
            bin_by_code = [bin_by_level.get(level, len(self.levels)) for level in all_levels]
            bins = np.array([*bin_by_code, len(self.levels)])[present.astype(np.int64)]
        else:
            bins = np.searchsorted(self.edges, present, "right")
        counts = np.bincount(bins, minlength=len(self.edges) + len(self.levels) + 1)
        return np.append(counts, len(values) - len(present))


def compute_drift_baseline(dataset: Dataset, preprocessor: Preprocessor) -> list[ColumnBaseline]:
    """Empty for graphs, cells, distances, and sparse or very wide data, whose columns are not monitored."""
    if not can_monitor_columns(dataset, preprocessor):
        return []
    baselines = []
    for name, values in iter_sampled_columns(dataset, preprocessor):
        present = np.sort(values[~np.isnan(values)])
        if len(present) < 2 * _MIN_GROUP_SIZE:
            continue
        all_levels = preprocessor.encoder.categories.get(name, ())
        if all_levels:
            counts = np.bincount(present.astype(np.int64) + 1, minlength=len(all_levels) + 1)[1:]
            levels = [all_levels[code] for code in np.flatnonzero(counts >= _MIN_GROUP_SIZE)]
            baseline = ColumnBaseline(name, "categorical", (), levels, (), None)
        else:
            kind = _get_numeric_kind(name, present, dataset.table)
            baseline = ColumnBaseline(name, kind, _choose_edges(present), (), (), float(present.mean()))
        baselines.append(replace(baseline, counts=baseline.count_bins(values, all_levels).tolist()))
    return baselines


def can_monitor_columns(dataset: Dataset, preprocessor: Preprocessor) -> bool:
    return (
        dataset.has_feature_columns
        and dataset.row_unit == "row"
        and not preprocessor.distance.is_precomputed
        and len(preprocessor.used_columns) <= MAX_MONITORED_COLUMNS
        and not is_sparse(dataset.rows)
    )


def iter_sampled_columns(dataset: Dataset, preprocessor: Preprocessor) -> Iterator[tuple[str, FloatArray]]:
    """Yield each used column as the fit reads it, in the fitted units, for a bounded sample of the rows."""
    encoder = preprocessor.encoder
    rows = _sample_rows(dataset, min(_MAX_SAMPLE_ROWS, _MAX_SAMPLE_CELLS // encoder.n_features))
    features = replace(preprocessor, adjustment=None).encode_features(rows)
    decoded = encoder.decode(features)
    for index, name in enumerate(encoder.non_categorical_columns):
        values = _remove_rounding_error(decoded[:, index])
        if scale := encoder.periodic_scales.get(name):  # rounding can move the origin to the period's end
            values = np.where(np.isclose(values, scale.origin + scale.period), scale.origin, values)
        yield name, values
    for name in encoder.categories:
        indicators = features[:, encoder.feature_slices[name]]
        codes = np.where(indicators.any(axis=1), indicators.argmax(axis=1), -1)
        yield name, np.where(np.isnan(indicators[:, 0]), np.nan, codes)


def _sample_rows(dataset: Dataset, max_rows: int) -> Any:
    rows = dataset.rows if dataset.matrix is None else dataset.matrix
    if len(rows) <= max_rows:
        return dataset.rows  # as given, because a vector may be one row or one column
    indices = np.sort(np.random.default_rng(0).choice(len(rows), max_rows, replace=False))
    if isinstance(rows, Table):
        return replace(rows, values=rows.values[indices], raw_cells=rows.raw_cells[indices])
    return rows[indices]


def _remove_rounding_error(values: FloatArray) -> FloatArray:
    """Scaling and its inverse can move a value across a bin edge that it equals."""
    magnitude = np.fmax.reduce(np.abs(values), initial=0)
    if not 1e-100 < magnitude < 1e100:
        return values
    return values.round(_DECODED_DIGITS - int(np.log10(magnitude)))


def _get_numeric_kind(name: str, sorted_values: FloatArray, table: Table | None) -> ColumnKind:
    if np.isin(sorted_values, (0, 1)).all():
        return "binary"
    is_date = table is not None and name in table.values.columns and is_date_series(table.values[name])
    return "date" if is_date else "numeric"


def _choose_edges(sorted_values: FloatArray) -> list[float]:
    """Round numbers between quantiles, enclosed by two just outside the range."""
    knots = _compute_knots(sorted_values)
    # A value that most rows share, such as 0, would leave no bins for the others.
    other_values = sorted_values[sorted_values != sorted_values[len(sorted_values) // 2]]
    if _MIN_GROUP_SIZE <= len(other_values) < len(sorted_values) / 2:
        knots = np.union1d(knots, _compute_knots(other_values))
    minimum, maximum = sorted_values[[0, -1]].tolist()
    min_margin, max_margin = np.multiply(_RANGE_MARGINS, maximum - minimum or abs(maximum) or 1).tolist()
    intervals = [
        (minimum - max_margin, minimum - min_margin),
        *zip(knots[:-1].tolist(), knots[1:].tolist(), strict=True),
        (maximum + min_margin, np.nextafter(maximum + max_margin, np.inf)),
    ]
    return [float(find_roundest_number(low, high)) for low, high in intervals]


def _compute_knots(sorted_values: FloatArray) -> FloatArray:
    """Distinct quantiles that omit the few most extreme rows, and are denser in the tails."""
    count = len(sorted_values)
    knot_count = min(_MAX_KNOT_COUNT, max(2, count // _MIN_GROUP_SIZE))
    fractions = (1 - np.cos(np.linspace(0, np.pi, knot_count))) / 2
    margin = min(_MIN_GROUP_SIZE - 1, count // 2)
    return np.unique(sorted_values[(margin + fractions * (count - 1 - 2 * margin)).round().astype(np.int64)])
