"""Testing whether new rows differ from the fitted ones.

Each comparison is of one share in the two samples: of a cluster, of a category, of missing values, or of the
values below a bin edge. A change must be significant, which protects small samples from false alarms, and
also large, which protects large samples from alarms about trivial differences.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from covey.pipeline.dataset import Dataset
from covey.preprocessing.preprocessor import Preprocessor
from covey.profiling.drift_baseline import ColumnBaseline, can_monitor_columns, iter_sampled_columns
from covey.runtime import BoolArray, FloatArray, IntArray

# Bonferroni bounds on the probability of any false alarm.
_COLUMN_ALPHA = 0.045
_CLUSTER_ALPHA = 0.002  # lower, because the clusters were fitted to one of the samples
# Cohen's h. 0.1 is the change from 50% to 55%, or from 5% to 7.4%.
_MIN_COLUMN_EFFECT = 0.1
_MIN_CLUSTER_EFFECT = 0.15
_MIN_SHARE_DIFFERENCE = 0.01


class ShareChanges(NamedTuple):
    """Arrays have an entry for each comparison."""

    fitted: FloatArray
    new: FloatArray
    effects: FloatArray  # Cohen's h, unsigned
    is_changed: BoolArray


class ColumnDrift(NamedTuple):
    baseline: ColumnBaseline
    has_moved: bool
    effect: float  # the largest; of the changed comparisons if there are any
    new_mean: float | None
    outside_share: float  # of the new rows
    missing_shares: tuple[float, float]  # fitted and new
    is_missing_change: bool  # whether the share of missing values is the largest change
    # The largest other change: the index of a level or a bin edge, and its share or the share below it.
    bin_index: int
    bin_shares: tuple[float, float]


@dataclass(frozen=True, eq=False)
class DriftFindings:
    row_count: int
    cluster_changes: ShareChanges  # for each cluster, and then for noise
    columns: Sequence[ColumnDrift]  # in descending order of effect, moved columns first
    unseen_categories: Mapping[str, Mapping[str, int]]  # by column, each category's row count
    outside_share: float | None  # of the new rows; None if no numeric column is monitored
    has_baseline: bool  # False for a file that was saved without one


def measure_drift(
    dataset: Dataset,
    labels: IntArray,
    preprocessor: Preprocessor,
    fitted_counts: Sequence[int],
    baselines: Sequence[ColumnBaseline] | None,
) -> DriftFindings:
    """`labels` are those of `dataset`. `fitted_counts` has each cluster's size, and then that of noise."""
    noise_index = len(fitted_counts) - 1
    cluster_indices = np.where((labels < 0) | (labels > noise_index), noise_index, labels)
    new_counts = np.bincount(cluster_indices, minlength=len(fitted_counts))
    cluster_changes = _compare_shares(
        np.array([fitted_counts, new_counts]),
        np.array([[sum(fitted_counts)], [len(labels)]]),
        _CLUSTER_ALPHA / len(fitted_counts),
        _MIN_CLUSTER_EFFECT,
    )

    baseline_by_name = {baseline.name: baseline for baseline in baselines or ()}
    columns = []
    is_outside: BoolArray | None = None
    if len(labels) and baseline_by_name and can_monitor_columns(dataset, preprocessor):
        for name, values in iter_sampled_columns(dataset, preprocessor):
            if (baseline := baseline_by_name.get(name)) is None:
                continue
            counts = baseline.count_bins(values, preprocessor.encoder.categories.get(name, ()))
            columns.append(_compare_column(baseline, counts, values, _COLUMN_ALPHA / len(baseline_by_name)))
            if baseline.edges:
                mask = (values < baseline.edges[0]) | (values >= baseline.edges[-1])
                is_outside = mask if is_outside is None else is_outside | mask
    return DriftFindings(
        row_count=len(labels),
        cluster_changes=cluster_changes,
        columns=sorted(columns, key=lambda column: (not column.has_moved, -column.effect)),
        unseen_categories=_find_unseen_categories(dataset, preprocessor, baseline_by_name),
        outside_share=None if is_outside is None else float(is_outside.mean()),
        has_baseline=baselines is not None,
    )


def _compare_column(
    baseline: ColumnBaseline, new_counts: IntArray, values: FloatArray, alpha: float
) -> ColumnDrift:
    counts = np.array([baseline.counts, new_counts])  # the first axis is always (fitted, new)
    bins, missing = counts[:, :-1], counts[:, -1:]
    is_numeric = baseline.kind != "categorical"
    hits = [bins.cumsum(axis=1)[:, :-1] if is_numeric else bins]
    totals = [bins.sum(axis=1, keepdims=True)]
    if is_numeric and baseline.kind != "binary" and bins[0].max() > bins[0].sum() / 2:
        # Also compare without the dominant bin, to find a change in the few nonzero values of a column.
        other_bins = bins * (np.arange(bins.shape[1]) != bins[0].argmax())
        hits.append(other_bins.cumsum(axis=1)[:, :-1])
        totals.append(other_bins.sum(axis=1, keepdims=True))
    hits.append(missing)
    totals.append(counts.sum(axis=1, keepdims=True))
    all_hits = np.hstack(hits)
    all_totals = np.repeat(np.hstack(totals), [part.shape[1] for part in hits], axis=1)
    # A comparison of 0% with 0% cannot raise a false alarm, so it needs no share of alpha.
    is_informative = all_hits.sum(axis=0) % all_totals.sum(axis=0).clip(1) > 0
    changes = _compare_shares(all_hits, all_totals, alpha / max(is_informative.sum(), 1), _MIN_COLUMN_EFFECT)

    has_moved = bool(changes.is_changed.any())
    effects = changes.effects * changes.is_changed if has_moved else changes.effects
    bin_index = int(np.abs(changes.new - changes.fitted)[: hits[0].shape[1]].argmax())
    return ColumnDrift(
        baseline=baseline,
        has_moved=has_moved,
        effect=float(effects.max()),
        new_mean=float(np.nanmean(values)) if is_numeric and bins[1].any() else None,
        outside_share=float(bins[1, [0, -1]].sum() / len(values)) if is_numeric else 0.0,
        missing_shares=(float(changes.fitted[-1]), float(changes.new[-1])),
        is_missing_change=bool(effects.argmax() == len(effects) - 1),
        bin_index=bin_index,
        bin_shares=(float(changes.fitted[bin_index]), float(changes.new[bin_index])),
    )


def _compare_shares(hits: IntArray, totals: IntArray, alpha: float, min_effect: float) -> ShareChanges:
    """The G-test, with Yates's correction, of `hits` out of `totals`. Both are (2, n_comparisons)."""
    fitted, new = hits / totals.clip(1)
    effects = 2 * np.abs(np.arcsin(np.sqrt(new)) - np.arcsin(np.sqrt(fitted))) * totals.all(axis=0)

    observed = np.array([hits, totals - hits])
    expected = totals * observed.sum(axis=1, keepdims=True) / totals.sum(axis=0).clip(1)
    corrected = observed + np.clip(expected - observed, -0.5, 0.5)
    ratios = np.divide(corrected, expected, out=np.ones(expected.shape), where=corrected > 0)
    g_statistics = 2 * (corrected * np.log(ratios)).sum(axis=(0, 1))
    is_significant = g_statistics > NormalDist().inv_cdf(alpha / 2) ** 2
    is_large = (effects >= min_effect) & (np.abs(new - fitted) >= _MIN_SHARE_DIFFERENCE)
    return ShareChanges(fitted, new, effects, is_significant & is_large)


def _find_unseen_categories(
    dataset: Dataset, preprocessor: Preprocessor, baseline_by_name: Mapping[str, ColumnBaseline]
) -> dict[str, dict[str, int]]:
    """The values that the encoder has no level for, over all rows."""
    table, encoder = dataset.table, preprocessor.encoder
    if table is None or table.array is not None or not dataset.has_feature_columns:
        return {}
    from covey.preprocessing.categorical import count_levels, get_category_cells

    levels_by_name: dict[str, Any] = dict(encoder.categories)
    for name, levels in encoder.ordinal_levels.items():
        # A fitted column's off-scale answers became missing values, so if it had any, they are not known.
        has_no_missing = name in baseline_by_name and not baseline_by_name[name].counts[-1]
        if has_no_missing and not table.get_column(name).dtype.is_numeric():
            levels_by_name[name] = levels
    unseen = {}
    for name, levels in levels_by_name.items():
        counts = count_levels(get_category_cells(table, name, levels))
        items = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
        if unseen_counts := {level: count for level, count in items if level not in levels}:
            unseen[name] = unseen_counts
    return unseen
