"""Selecting the columns that best distinguish each cluster from the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from covey.io import Table
from covey.pipeline.dataset import PreparedData
from covey.preprocessing.profile_columns import ProfileColumn, iter_matrix_columns, iter_table_columns
from covey.profiling.contrasts import ColumnContrast, compute_categorical_contrast, compute_numeric_contrast
from covey.profiling.redundancy import FeatureKey, RedundancyTest
from covey.profiling.traits import Trait
from covey.runtime import FloatArray, IntArray, map_blocks, report_progress

MAX_PROFILED_CLUSTERS = 1000  # the largest clusters; the rest count only as "other clusters"
_MAX_TRAITS = 10  # per cluster, for the used and again for the unused columns
_MIN_STRENGTH = 0.2
_MAX_MATRIX_COLUMNS = 300  # a wider matrix or table is screened by its cluster means
_MAX_SORTED_VALUES = 2_000_000  # rows times columns; above that, large clusters are subsampled
_MIN_CLUSTER_SAMPLE_SIZE = 100
_REDUNDANCY_SAMPLE_SIZE = 3000
_MAX_CANDIDATES = 3 * _MAX_TRAITS  # per cluster, before redundant traits are dropped
_MIN_PARALLEL_ROWS = 8000  # on fewer rows, threads only contend for the GIL


class _ScoredColumn(NamedTuple):
    column: ProfileColumn  # without its values, to free their memory
    contrast: ColumnContrast  # indexed by the clusters' size ranks


class _ClusteredRows:
    """Rows that are in a cluster and have a positive weight. Rank 0 is the largest cluster."""

    def __init__(self, row_indices: IntArray, cluster_ranks: IntArray, weights: FloatArray) -> None:
        self.row_indices = row_indices
        self.cluster_ranks = cluster_ranks
        self.weights = weights
        self.cluster_sizes = np.bincount(cluster_ranks)

    def subsample_rows(self, max_rows: int) -> _ClusteredRows:
        """A stratified sample of about `max_rows`, reweighted by the inverse of the sampling rate."""
        if len(self.row_indices) <= max_rows:
            return self
        rows_per_cluster = max(_MIN_CLUSTER_SAMPLE_SIZE, max_rows / len(self.cluster_sizes))
        rates = np.minimum(1, rows_per_cluster / self.cluster_sizes.clip(1))[self.cluster_ranks]
        selected = np.flatnonzero(np.random.default_rng(0).random(len(rates)) < rates)
        return _ClusteredRows(
            self.row_indices[selected], self.cluster_ranks[selected], self.weights[selected] / rates[selected]
        )

    def compute_contrast(self, column: ProfileColumn, is_used: bool) -> ColumnContrast | None:
        """The contrast, with strength 0 where it is insignificant. None if every value is missing."""
        values = column.values[self.row_indices]
        ranks = self.cluster_ranks
        weights = self.weights
        is_present = ~np.isnan(values)
        if not is_present.all():
            values, ranks, weights = values[is_present], ranks[is_present], weights[is_present]
        if not len(values):
            return None

        n_clusters = len(self.cluster_sizes)
        if column.categories:
            contrast = compute_categorical_contrast(values.astype(np.int64), ranks, weights, n_clusters)
        else:
            contrast = compute_numeric_contrast(values, ranks, weights, n_clusters)

        inside_counts = np.bincount(ranks, minlength=n_clusters)
        outside_counts = len(values) - inside_counts
        threshold: float | FloatArray = _MIN_STRENGTH
        if not is_used:
            # An unused column must also exceed the Kolmogorov-Smirnov critical value for p of about 0.001.
            critical_values = 2 * np.sqrt(1 / inside_counts.clip(1) + 1 / outside_counts.clip(1))
            threshold = np.maximum(_MIN_STRENGTH, critical_values)
        is_significant = (contrast.strength > threshold) & (outside_counts > 0)
        return contrast._replace(strength=np.where(is_significant, contrast.strength, 0))


def find_traits(prepared: PreparedData, labels: IntArray) -> list[Trait]:
    """The traits by cluster, strongest first. Noise rows are on neither side of any comparison."""
    weights = np.ones(len(labels)) if prepared.weights is None else prepared.weights
    row_indices = np.flatnonzero((labels >= 0) & (weights > 0))
    cluster_weights = np.bincount(labels[row_indices], weights[row_indices])
    if np.count_nonzero(cluster_weights) < 2:
        return []
    cluster_by_rank = np.argsort(-cluster_weights, kind="stable")
    rank_by_cluster = np.minimum(np.argsort(cluster_by_rank), MAX_PROFILED_CLUSTERS)
    rows = _ClusteredRows(row_indices, rank_by_cluster[labels[row_indices]], weights[row_indices])

    used_names = set(prepared.preprocessor.used_columns)
    columns, column_count = _select_candidate_columns(prepared, rows)
    sample = rows.subsample_rows(_MAX_SORTED_VALUES // max(column_count, 1))
    batch_size = max(4, _MAX_SORTED_VALUES // len(labels))  # limits the columns held in memory
    scored_columns: list[_ScoredColumn] = []
    tested_rows = rows.subsample_rows(_REDUNDANCY_SAMPLE_SIZE).row_indices
    tested_rows = tested_rows[:: len(tested_rows) // (2 * _REDUNDANCY_SAMPLE_SIZE) + 1]
    tested_values: dict[str, FloatArray] = {}
    while batch := list(islice(columns, batch_size)):
        report_progress("Profiling the clusters", len(scored_columns), column_count)
        scored_columns += _score_columns(batch, rows, sample, used_names)
        tested_values |= {column.name: column.values[tested_rows] for column in batch}

    # An array's columns are coordinates, so each is listed even if it repeats another.
    redundancy_test = None if prepared.preprocessor.array_width else RedundancyTest(tested_values)
    keys_by_rank: dict[int, list[FeatureKey]] = {}
    traits: list[Trait] = []
    for is_used in (True, False):
        candidates = [scored for scored in scored_columns if (scored.column.name in used_names) == is_used]
        for rank, strongest in _iter_strongest_columns(candidates):
            used_keys = keys_by_rank.setdefault(rank, [])
            distinct = _iter_distinct_columns(strongest, rank, used_keys, is_used, redundancy_test)
            cluster = int(cluster_by_rank[rank])
            traits += [
                _build_trait(scored, rank, cluster, is_used) for scored in islice(distinct, _MAX_TRAITS)
            ]
    return sorted(traits, key=lambda trait: (trait.cluster, -trait.strength))


def _select_candidate_columns(
    prepared: PreparedData, rows: _ClusteredRows
) -> tuple[Iterator[ProfileColumn], int]:
    """The columns that may describe a cluster, and an upper bound on their number."""
    dataset = prepared.dataset
    preprocessor = prepared.preprocessor
    if not dataset.has_feature_columns or preprocessor.distance.is_precomputed:
        # The used columns are edges or distances, so only the other columns are attributes of a row.
        table = dataset.rows
        names = list(preprocessor.excluded_columns)
        if not names:
            return iter(()), 0
        attributes = replace(table, values=table.values.select(names))
        return iter_table_columns(attributes, preprocessor), len(names)

    matrix = dataset.matrix
    if matrix is None:
        table = _screen_table_columns(dataset.rows, preprocessor.used_columns, rows)
        return iter_table_columns(table, preprocessor), table.values.width
    column_indices = np.arange(matrix.shape[1])
    if len(column_indices) > _MAX_MATRIX_COLUMNS:
        sample = rows.subsample_rows(10 * _MAX_SORTED_VALUES // len(column_indices))
        column_indices = _screen_matrix_columns(matrix, sample)
    return iter_matrix_columns(matrix, column_indices), len(column_indices)


def _screen_table_columns(table: Table, used_names: Sequence[str], rows: _ClusteredRows) -> Table:
    """The table without those of its many numeric features that the screening of a matrix rejects."""
    schema = table.values.schema
    names = [name for name in used_names if name in schema and schema[name].is_numeric()]
    if len(names) <= _MAX_MATRIX_COLUMNS:
        return table
    sample = rows.subsample_rows(10 * _MAX_SORTED_VALUES // len(names))
    matrix = table.values[sample.row_indices][names].to_numpy().astype(np.float64)
    is_present = np.isfinite(matrix)
    means = matrix.sum(axis=0, where=is_present) / is_present.sum(axis=0).clip(1)
    matrix_rows = _ClusteredRows(np.arange(len(matrix)), sample.cluster_ranks, sample.weights)
    kept_indices = _screen_matrix_columns(np.where(is_present, matrix, means), matrix_rows)
    rejected_names = set(names).difference(names[index] for index in kept_indices)
    return replace(table, values=table.values[[name for name in schema if name not in rejected_names]])


def _screen_matrix_columns(matrix: Any, sample: _ClusteredRows) -> IntArray:
    """The columns of a dense or sparse matrix on which the largest clusters' means have extreme z-scores."""
    values = matrix[sample.row_indices]
    weights = sample.weights / sample.weights.sum()
    screened_ranks = np.flatnonzero(sample.cluster_sizes)[: _MAX_MATRIX_COLUMNS // _MAX_TRAITS]
    member_weights = weights * (sample.cluster_ranks == screened_ranks[:, None])  # (n_screened, n_rows)
    if isinstance(values, np.ndarray):
        values[~np.isfinite(values)] = 0
        mean_squares = np.einsum("i,ij,ij->j", weights, values, values)
    else:
        mean_squares = weights @ (values * values)
    means = weights @ values
    standard_deviations = np.sqrt(np.abs(mean_squares - means**2)) + 1e-300
    cluster_means = member_weights @ values / member_weights.sum(axis=1)[:, None]
    z_scores = np.abs(cluster_means - means) / standard_deviations
    columns_per_cluster = _MAX_MATRIX_COLUMNS // len(screened_ranks)
    return np.unique(np.argsort(-z_scores, kind="stable")[:, :columns_per_cluster])


def _score_columns(
    columns: list[ProfileColumn], rows: _ClusteredRows, sample: _ClusteredRows, used_names: set[str]
) -> Iterator[_ScoredColumn]:
    """Numeric columns must be sorted, so they use `sample`. Categorical columns use all `rows`."""

    def score_block(start: int, stop: int) -> list[_ScoredColumn]:
        scored_columns = []
        for column in columns[start:stop]:
            compared_rows = rows if column.categories else sample
            contrast = compared_rows.compute_contrast(column, column.name in used_names)
            if contrast is not None:
                scored_columns.append(_ScoredColumn(replace(column, values=np.empty(0)), contrast))
        return scored_columns

    block_size = 1 if len(sample.row_indices) >= _MIN_PARALLEL_ROWS else len(columns)
    return chain.from_iterable(map_blocks(score_block, len(columns), block_size))


def _iter_strongest_columns(columns: list[_ScoredColumn]) -> Iterator[tuple[int, list[_ScoredColumn]]]:
    """Yield each profiled cluster's rank with its strongest columns."""
    strengths_by_rank = np.transpose([scored.contrast.strength[:MAX_PROFILED_CLUSTERS] for scored in columns])
    for rank, strengths in enumerate(strengths_by_rank):
        strongest = np.argsort(-strengths, kind="stable")[:_MAX_CANDIDATES]
        yield rank, [columns[index] for index in strongest[strengths[strongest] > 0].tolist()]


def _iter_distinct_columns(
    columns: list[_ScoredColumn],
    rank: int,
    used_keys: list[FeatureKey],
    is_used: bool,
    test: RedundancyTest | None,
) -> Iterator[_ScoredColumn]:
    """Yield each column whose trait repeats none of `used_keys`, to which a used column's key is added.

    An unused column displaces no other, because a report may hide it.
    """
    for scored in columns:
        key = (scored.column.name, int(scored.contrast.level[rank]) if scored.column.categories else None)
        if test is None or not test.is_redundant(key, used_keys):
            if is_used:
                used_keys.append(key)
            yield scored


def _build_trait(scored: _ScoredColumn, rank: int, cluster: int, is_used: bool) -> Trait:
    column, contrast = scored
    level = contrast.level[rank]
    return Trait(
        cluster=cluster,
        column=column.name,
        level=column.categories[level] if column.categories else str(level),
        statistic="date" if column.is_date else contrast.statistic,
        value=float(contrast.inside[rank]),
        elsewhere=float(contrast.outside[rank]),
        strength=float(contrast.strength[rank]),
        used=is_used,
    )
