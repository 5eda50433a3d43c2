"""A row sample that depends only on the rows' values, not on their order or partitioning.

This is bottom-k sampling: the unique rows with the lowest hashes are a random subset on which partitions
agree without coordination. Heavy hitters (rows with very many duplicates) are included whatever their hash,
because omitting one would lose a large fraction of the data. The rows are then resampled by multiplicity.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.out_of_core.partitions import Partition, PartitionedData
from covey.runtime import IntArray
from covey.stats.effective_weights import resample_systematic

type Hashes = NDArray[np.uint64]

MAX_SAMPLE_ROWS = 100_000
_MIN_SAMPLE_ROWS = 5_000
_MAX_SAMPLE_VALUES = 10_000_000  # rows times columns
# A row that makes up this fraction of all rows also makes up at least this fraction of some partition.
_HEAVY_HITTER_FRACTION = 1e-3


class RowSample(NamedTuple):
    partition: Partition  # the sampled rows, in input order
    row_indices: IntArray  # of each sampled row's first occurrence among all rows
    n_rows: int  # in the whole input
    head: Partition  # the first rows of the input

    @property
    def has_all_rows(self) -> bool:
        return len(self.row_indices) == self.n_rows


class _HashSketch(NamedTuple):
    """The result of the first pass."""

    n_rows: int
    head: Partition
    lowest_hashes: Hashes
    heavy_hitter_hashes: Hashes  # candidates: frequent in at least one partition


class _MatchedRows(NamedTuple):
    """The result of the second pass: the unique rows with the requested hashes, sorted by hash."""

    n_rows: int  # scanned
    hashes: Hashes
    multiplicities: IntArray
    row_indices: IntArray
    partition: Partition


def draw_row_sample(partitions: PartitionedData, max_rows: int | None = None) -> RowSample:
    max_rows_for_width = max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_VALUES // max(1, partitions.n_columns))
    size = min(max_rows or MAX_SAMPLE_ROWS, MAX_SAMPLE_ROWS, max_rows_for_width)
    n_rows, head, lowest_hashes, heavy_hitter_hashes = partitions.map_reduce(
        "Counting the rows", partial(_build_sketch, size), partial(_merge_sketches, size)
    )
    if n_rows <= size:
        return RowSample(collect_all_rows(partitions), np.arange(n_rows), n_rows, head)

    match_rows = partial(_match_rows, _union_hashes(lowest_hashes, heavy_hitter_hashes))
    matched = partitions.map_reduce("Drawing a sample", match_rows, _merge_matched_rows)
    # Heavy hitters keep their multiplicity. The rows with the lowest hashes represent all other rows.
    multiplicities = matched.multiplicities
    is_heavy_hitter = multiplicities >= _HEAVY_HITTER_FRACTION * n_rows
    light_counts = multiplicities * (~is_heavy_hitter & (matched.hashes <= lowest_hashes[-1]))
    n_light_rows = n_rows - multiplicities[is_heavy_hitter].sum()
    light_weights = light_counts * n_light_rows / max(1, light_counts.sum())
    indices = resample_systematic(np.where(is_heavy_hitter, multiplicities, light_weights), size)
    indices = indices[np.argsort(matched.row_indices[indices])]
    return RowSample(matched.partition.take_rows(indices), matched.row_indices[indices], n_rows, head)


def collect_all_rows(partitions: PartitionedData) -> Partition:
    return partitions.map_reduce("Reading", _get_partition, Partition.concatenate_with)


def _get_partition(partition: Partition) -> Partition:
    return partition


def _get_head_size(sample_size: int) -> int:
    return sample_size // 10 + 1


def _build_sketch(sample_size: int, partition: Partition) -> _HashSketch:
    hashes, multiplicities = np.unique(_hash_rows(partition), return_counts=True)
    n_rows = len(partition.rows)
    head = partition.take_rows(np.arange(min(_get_head_size(sample_size), n_rows)))
    heavy_hitter_hashes = hashes[multiplicities >= _HEAVY_HITTER_FRACTION * n_rows]
    return _HashSketch(n_rows, head, hashes[:sample_size].copy(), heavy_hitter_hashes)


def _merge_sketches(sample_size: int, left: _HashSketch, right: _HashSketch) -> _HashSketch:
    head = left.head
    n_appended = min(len(right.head.rows), _get_head_size(sample_size) - len(head.rows))
    if n_appended:
        head = head.concatenate_with(right.head.take_rows(np.arange(n_appended)))
    return _HashSketch(
        left.n_rows + right.n_rows,
        head,
        _union_hashes(left.lowest_hashes, right.lowest_hashes)[:sample_size],
        _union_hashes(left.heavy_hitter_hashes, right.heavy_hitter_hashes),
    )


def _union_hashes(left: Hashes, right: Hashes) -> Hashes:
    """Equivalent to `np.union1d`, which is several times slower."""
    hashes: Hashes = np.sort(np.concatenate([left, right]))
    return hashes.compress(np.append(hashes[1:] != hashes[:-1], True)[: len(hashes)])


def _match_rows(requested_hashes: Hashes, partition: Partition) -> _MatchedRows:
    hashes, first_indices, counts = np.unique(_hash_rows(partition), return_index=True, return_counts=True)
    is_match = requested_hashes.take(requested_hashes.searchsorted(hashes), mode="clip") == hashes
    row_indices = first_indices[is_match]
    return _MatchedRows(
        len(partition.rows), hashes[is_match], counts[is_match], row_indices, partition.take_rows(row_indices)
    )


def _merge_matched_rows(left: _MatchedRows, right: _MatchedRows) -> _MatchedRows:
    hashes, first_indices, inverse = np.unique(
        np.concatenate([left.hashes, right.hashes]), return_index=True, return_inverse=True
    )
    counts = np.bincount(inverse, np.concatenate([left.multiplicities, right.multiplicities]))
    row_indices = np.concatenate([left.row_indices, right.row_indices + left.n_rows])[first_indices]
    partition = left.partition.concatenate_with(right.partition).take_rows(first_indices)
    return _MatchedRows(left.n_rows + right.n_rows, hashes, counts.astype(np.int64), row_indices, partition)


def _hash_rows(partition: Partition) -> Hashes:
    """Hash numbers as floats and categories as strings, because dtypes may differ between partitions."""
    import polars as pl

    if isinstance(partition.rows, np.ndarray):
        arrays = (*partition.rows.T, partition.weights)
        columns = [pl.Series(array) for array in arrays if array is not None]
    else:
        table = partition.source
        names = sorted(name for name in table.raw_cells.columns if name not in table.index_columns)
        columns = [table.raw_cells[name] for name in names]
    hashes = np.zeros(len(partition.rows), dtype=np.uint64)
    for column in columns:
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            values = column.cast(pl.Float64).fill_nan(None).fill_null(np.inf).to_numpy()
            bits = (values + 0.0).view(np.uint64)  # the addition converts -0.0 to 0.0
        else:
            strings = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
            bits = strings.hash().to_numpy()
        hashes ^= bits
        # Mix the bits, with the constants of SplitMix64.
        for shift, factor in ((32, 0xBF58476D1CE4E5B9), (29, 0x94D049BB133111EB)):
            hashes ^= hashes >> np.uint64(shift)
            hashes *= np.uint64(factor)
        hashes += np.uint64(0x9E3779B97F4A7C15)
    return hashes
