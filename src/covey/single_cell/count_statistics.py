"""The first pass over an expression matrix: its value type, each cell's total, and each gene's moments."""

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import BoolArray, FloatArray, IntArray, kernel
from covey.single_cell.matrix import CELLS_PER_BLOCK, ExpressionMatrix, map_cell_blocks

_MAX_LOG_VALUE = 25.0  # log2 of a million is 20
_N_GENE_STATISTICS = 4  # the per-gene fields of CountStatistics


class ValueType(Enum):
    """How a matrix was already transformed. The values are part of the saved-file format."""

    COUNTS = "counts"  # or any values proportional to counts
    LOG_TRANSFORMED = "logarithms"
    SCALED = "scaled values"


class CountStatistics(NamedTuple):
    """Log-transformed values are converted back to counts before they are summed."""

    value_type: ValueType
    cell_totals: FloatArray  # (n_cells,) for scaled values, the sum of squares
    detection_counts: FloatArray  # (n_genes,) the number of cells with a nonzero value
    gene_sums: FloatArray  # (n_genes,)
    gene_square_sums: FloatArray  # (n_genes,)
    total_weighted_sums: FloatArray  # (n_genes,) the sum over cells of value * cell total


class _BlockSummary(NamedTuple):
    minimum: float
    maximum: float
    is_integer: bool
    cell_totals: FloatArray  # the nonzero totals; not computed for integer values

    @classmethod
    def from_block(cls, block: Any) -> _BlockSummary:
        values = block.data
        is_integer = bool((values == np.rint(values)).all())
        totals = np.empty(0) if is_integer else block.sum(axis=1)
        minimum, maximum = float(values.min(initial=0)), float(values.max(initial=0))
        return cls(minimum, maximum, is_integer, totals[totals != 0])


def infer_value_type(matrix: ExpressionMatrix) -> ValueType:
    """Infer the value type from the first block only, which saves a pass."""
    return _classify_values([_BlockSummary.from_block(matrix.read_block(0))])


def compute_count_statistics(
    matrix: ExpressionMatrix, total_gene_mask: BoolArray, value_type: ValueType | None = None
) -> CountStatistics:
    """Only genes in `total_gene_mask` add to a cell's total. A wrong `value_type` costs a second pass."""
    value_type = value_type or infer_value_type(matrix)

    def summarize_block(block_index: int) -> tuple[_BlockSummary, FloatArray, FloatArray]:
        block = matrix.read_block(block_index)
        summary = _BlockSummary.from_block(block)
        if not np.isfinite(summary.minimum + summary.maximum):
            raise _make_non_finite_error(matrix, block, block_index)
        return summary, *_sum_block(block, total_gene_mask, value_type)

    summaries, cell_totals = [], []
    gene_statistics = np.zeros((len(total_gene_mask), _N_GENE_STATISTICS))
    blocks = map_cell_blocks(summarize_block, len(matrix), "Computing gene statistics")
    for summary, block_totals, block_statistics in blocks:
        gene_statistics += block_statistics
        summaries.append(summary)
        cell_totals.append(block_totals)
    actual_type = _classify_values(summaries)
    if actual_type is not value_type:
        return compute_count_statistics(matrix, total_gene_mask, actual_type)
    return CountStatistics(value_type, np.concatenate(cell_totals), *gene_statistics.T)


def _classify_values(summaries: Sequence[_BlockSummary]) -> ValueType:
    minima, maxima, integer_flags, block_totals = zip(*summaries, strict=True)
    if min(minima) < 0:
        return ValueType.SCALED
    totals = np.concatenate(block_totals)
    # Normalized counts have equal totals, and their logarithms do not.
    has_equal_totals = len(totals) > 2 and np.ptp(totals) < 1e-4 * totals[0]
    if all(integer_flags) or max(maxima) > _MAX_LOG_VALUE or has_equal_totals:
        return ValueType.COUNTS
    return ValueType.LOG_TRANSFORMED


def _sum_block(
    block: Any, total_gene_mask: BoolArray, value_type: ValueType
) -> tuple[FloatArray, FloatArray]:
    """Return the cell totals and the gene statistics of a CSR block."""
    values = block.data
    if value_type is ValueType.LOG_TRANSFORMED:
        values = np.expm1(np.minimum(values, _MAX_LOG_VALUE))
    gene_indices = block.indices.astype(np.int32, copy=False).view(np.uint32)
    cell_totals = np.empty(block.shape[0])
    gene_statistics = np.zeros((block.shape[1], _N_GENE_STATISTICS))
    _accumulate_statistics(
        block.indptr.astype(np.int64),
        np.require(gene_indices, None, ["C", "W"]),
        np.require(values, None, ["C", "W"]),
        total_gene_mask,
        value_type is ValueType.SCALED,
        cell_totals,
        gene_statistics,
    )
    return cell_totals, gene_statistics


def _make_non_finite_error(matrix: ExpressionMatrix, block: Any, block_index: int) -> InputError:
    entry = int(np.argmin(np.isfinite(block.data)))
    block_row = int(np.searchsorted(block.indptr, entry, side="right")) - 1
    barcode = matrix.barcodes[block_index * CELLS_PER_BLOCK + block_row]
    gene = matrix.genes.names[block.indices[entry]]
    return InputError(
        t"{matrix.name} has the value {block.data[entry]} for the gene {gene} in the cell {barcode}. "
        t"Values must be finite: correct it, or select another matrix with {Option('layer')}."
    )


@kernel(fastmath=True)
def _accumulate_statistics(
    indptr: IntArray,
    gene_indices: np.ndarray,
    values: np.ndarray,
    total_gene_mask: BoolArray,
    sum_squares: bool,
    cell_totals: FloatArray,
    gene_statistics: FloatArray,
) -> None:
    """Fill `cell_totals` (n_cells,) and add to `gene_statistics` (n_genes, 4) from a CSR block.

    Shapes: `indptr` (n_cells + 1,); `gene_indices` and `values` (n_entries,); `total_gene_mask` (n_genes,).
    The columns of `gene_statistics` are in the order of the fields of `CountStatistics`.
    """
    for cell in range(len(cell_totals)):
        cell_genes = gene_indices[indptr[cell] : indptr[cell + 1]]
        cell_values = values[indptr[cell] : indptr[cell + 1]]
        total = 0.0
        for i in range(len(cell_values)):
            value = np.float64(cell_values[i]) * total_gene_mask[cell_genes[i]]
            total += value * value if sum_squares else value
        cell_totals[cell] = total
        for i in range(len(cell_values)):
            gene, value = cell_genes[i], np.float64(cell_values[i])
            gene_statistics[gene, 0] += value != 0
            gene_statistics[gene, 1] += value
            gene_statistics[gene, 2] += value * value
            gene_statistics[gene, 3] += value * total
