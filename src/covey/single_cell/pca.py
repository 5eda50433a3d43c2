"""Reducing counts to principal components, in two passes over the input.

The first pass computes the cell totals and selects the highly variable genes. The second spools those genes'
log-normalized values, a small part of the matrix, and all later steps read only the spool.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Message
from covey.embeddings.incremental_pca import ScatterMatrix
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.preprocessing.column_options import ColumnSelector
from covey.runtime import BoolArray, FloatArray, IntArray, get_thread_count
from covey.single_cell import gene_selection
from covey.single_cell.count_preprocessor import (
    CountPreprocessor,
    LibrarySizeNormalizer,
    project_cells,
    scale_genes,
)
from covey.single_cell.count_statistics import CountStatistics, ValueType, compute_count_statistics
from covey.single_cell.matrix import (
    BlockReader,
    ExpressionMatrix,
    count_blocks,
    get_block_slice,
    map_cell_blocks,
    map_in_batches,
)
from covey.single_cell.spool import ArraySpool

DEFAULT_N_COMPONENTS = 50
# A cell is empty if its total is below both limits.
_MIN_CELL_TOTAL = 100
_MIN_FRACTION_OF_TYPICAL_TOTAL = 0.05
_MAX_FLAGGED_GENES_FACTOR = 5  # times MAX_VARIABLE_GENES; with more, highly_variable flags are ignored
_ENTRIES_PER_CHUNK = 2**23
_MAX_CONCURRENT_CHUNKS = 4


@dataclass(frozen=True, eq=False)
class ReducedCells:
    count_preprocessor: CountPreprocessor
    points: FloatArray  # (n_usable, n_components)
    usable_mask: BoolArray  # (n_cells,) false for empty cells
    read_normalized_block: BlockReader  # the selected genes' log-normalized values
    notes: tuple[Diagnostic, ...]


def reduce_cells(
    matrix: ExpressionMatrix,
    *,
    columns: ColumnSelector | None = None,
    exclude: ColumnSelector = (),
    standardize: bool = True,
    n_components: int = DEFAULT_N_COMPONENTS,
) -> ReducedCells:
    """Fit a `CountPreprocessor` and apply it. `columns` replaces the highly variable genes."""
    allowed_mask = ~gene_selection.resolve_gene_mask(exclude, matrix.genes)
    requested_mask = None if columns is None else gene_selection.resolve_gene_mask(columns, matrix.genes)
    statistics = compute_count_statistics(matrix, matrix.genes.rna_mask)
    is_scaled = statistics.value_type is ValueType.SCALED

    normalizer = _fit_normalizer(statistics)
    usable_mask = normalizer.get_usable_mask(statistics.cell_totals)
    if usable_mask.sum() < 2:
        raise InputError(f"{matrix.name} has fewer than two cells that are not empty. Check the file.")
    selected_genes, selection_message = _select_genes(matrix, statistics, allowed_mask, requested_mask)
    read_block, variances = _spool_normalized_blocks(
        matrix, selected_genes, normalizer, statistics.cell_totals
    )
    standardize = standardize and not is_scaled
    scales = _compute_gene_scales(variances) if standardize else np.ones(len(selected_genes))

    n_components = min(n_components, len(selected_genes), int(usable_mask.sum()) - 1)
    n_entries = statistics.detection_counts[selected_genes].sum()
    scatter_matrix = reduce(add, _iter_scatter_matrices(read_block, scales, usable_mask, n_entries))
    components = scatter_matrix.compute_pca(n_components)
    points = project_cells(read_block, scales, components, usable_mask)

    gene_totals = (statistics.gene_square_sums if is_scaled else statistics.gene_sums) * matrix.genes.rna_mask
    preprocessor = CountPreprocessor(
        value_type=statistics.value_type,
        genes=matrix.genes,
        count_fractions=gene_totals / gene_totals.sum(),
        selected_genes=selected_genes,
        normalizer=normalizer,
        scales=scales,
        components=components,
    )
    notes = (
        *_describe_normalization(matrix, preprocessor, usable_mask),
        _describe_reduction(selection_message, standardize, n_components),
    )
    return ReducedCells(preprocessor, points, usable_mask, read_block, notes)


def _fit_normalizer(statistics: CountStatistics) -> LibrarySizeNormalizer:
    if statistics.value_type is not ValueType.COUNTS or not statistics.cell_totals.any():
        return LibrarySizeNormalizer(target_total=0, min_total=0)
    totals = np.sort(statistics.cell_totals)
    # The count-weighted median is the total of a real cell, even if most barcodes are empty droplets.
    typical_total = totals[np.searchsorted(totals.cumsum(), totals.sum() / 2)]
    min_total = float(min(_MIN_CELL_TOTAL, _MIN_FRACTION_OF_TYPICAL_TOTAL * typical_total))
    return LibrarySizeNormalizer(float(np.median(totals[totals >= min_total])), min_total)


def _select_genes(
    matrix: ExpressionMatrix,
    statistics: CountStatistics,
    allowed_mask: BoolArray,
    requested_mask: BoolArray | None,
) -> tuple[IntArray, Message]:
    """Return the indices of the requested, flagged or highly variable genes, and a description of them."""
    flags = matrix.genes.highly_variable
    is_detected = allowed_mask & (statistics.detection_counts > 0)
    max_genes = gene_selection.MAX_VARIABLE_GENES
    max_flagged_genes = _MAX_FLAGGED_GENES_FACTOR * max_genes
    if requested_mask is not None:
        selected = np.flatnonzero(requested_mask & allowed_mask)
        criterion = "requested"
    elif flags is not None and 1 < np.count_nonzero(flags & is_detected) <= max_flagged_genes:
        selected = np.flatnonzero(flags & is_detected)
        criterion = "marked highly_variable in the input"
    else:
        candidate_mask = allowed_mask & matrix.genes.rna_mask
        selected = gene_selection.select_highly_variable_genes(statistics, candidate_mask)
        criterion = "most variable" if len(selected) == max_genes else "detected in several cells"
    if not is_detected[selected].any():
        raise InputError(f"No eligible gene of {matrix.name} is detected in enough cells. Check the genes.")
    total_text = format_count(len(is_detected), "gene")
    return selected, t"Of {total_text}, selected the {len(selected):,} {criterion}{Hint('columns')}"


def _spool_normalized_blocks(
    matrix: ExpressionMatrix,
    selected_genes: IntArray,
    normalizer: LibrarySizeNormalizer,
    cell_totals: FloatArray,
) -> tuple[BlockReader, FloatArray]:
    """Spool the selected genes' log-normalized values. Return their reader and each gene's variance."""
    spool = ArraySpool()
    usable_mask = normalizer.get_usable_mask(cell_totals)
    n_usable = np.count_nonzero(usable_mask)

    def spool_block(block_index: int) -> FloatArray:
        cells = get_block_slice(block_index)
        block = normalizer.log_normalize(matrix.read_block(block_index), selected_genes, cell_totals[cells])
        spool.append_arrays(block_index, block.data, block.indices.astype(np.uint16), block.indptr)
        values = block.astype(np.float64)
        weights = usable_mask[cells] / n_usable
        return np.array([weights @ values, weights @ values.power(2)])

    means, mean_squares = np.asarray(sum(map_cell_blocks(spool_block, len(matrix), "Normalizing")))
    return partial(_read_spooled_block, spool, len(selected_genes)), np.maximum(mean_squares - means**2, 0)


def _read_spooled_block(spool: ArraySpool, n_genes: int, block_index: int) -> Any:
    from scipy.sparse import csr_array

    data, indices, indptr = spool.read_arrays(block_index)
    return csr_array((data, indices.astype(np.int32), indptr), (len(indptr) - 1, n_genes))


def _compute_gene_scales(variances: FloatArray) -> FloatArray:
    """Return regularized standard deviations.

    At unit variance, a gene detected in 1% of the cells would separate those cells as a cluster.
    """
    return np.sqrt(variances + (variances.mean() or 1))


def _iter_scatter_matrices(
    read_block: BlockReader, scales: FloatArray, usable_mask: BoolArray, n_entries: float
) -> Iterator[ScatterMatrix]:
    """Yield one scatter matrix per chunk of many blocks, because each has a fixed cost of n_genes**2."""
    from scipy.sparse import vstack

    def compute_scatter_matrix(block_indices: IntArray) -> ScatterMatrix:
        blocks = (read_block(index)[usable_mask[get_block_slice(index)]] for index in block_indices)
        return ScatterMatrix.from_rows(scale_genes(vstack(list(blocks), format="csr"), scales))

    n_blocks = count_blocks(len(usable_mask))
    n_chunks = min(n_blocks, 2 * math.ceil(n_entries / _ENTRIES_PER_CHUNK / 2))
    chunks = np.array_split(np.arange(n_blocks), n_chunks)
    batch_size = min(get_thread_count(), _MAX_CONCURRENT_CHUNKS)
    return map_in_batches(compute_scatter_matrix, chunks, batch_size, "Computing principal components")


def _describe_normalization(
    matrix: ExpressionMatrix, preprocessor: CountPreprocessor, usable_mask: BoolArray
) -> Iterator[Diagnostic]:
    source = {"": "the matrix", "X": "X", "raw": "raw.X"}.get(matrix.layer, f"the layer {matrix.layer!r}")
    hint = t"{Hint('layer')}" if matrix.layer else t""
    target_total, min_total = preprocessor.normalizer
    if preprocessor.value_type is ValueType.COUNTS:
        yield Diagnostic("matrix_values", t"Read {source} as counts{hint}.")
        yield Diagnostic(
            "normalized_counts",
            f"Normalized each cell to the median total, {target_total:,.0f}, and applied log(1 + x).",
        )
    else:
        contents = preprocessor.value_type.value
        yield Diagnostic("matrix_values", t"Did not normalize {source}, which holds {contents}{hint}.")
    if n_non_rna := np.count_nonzero(~matrix.genes.rna_mask):
        feature_text = format_count(int(n_non_rna), "feature")
        yield Diagnostic("non_rna_features", f"Excluded {feature_text} other than gene expression.")
    if n_empty := np.count_nonzero(~usable_mask):
        cell_text = format_count(int(n_empty), "cell")
        count_text = f"fewer than {math.ceil(min_total)} counts" if min_total > 1 else "no counts"
        yield Diagnostic("empty_cells", f"Labeled -1 as empty: {cell_text} with {count_text}.")


def _describe_reduction(selection_message: Message, is_standardized: bool, n_components: int) -> Diagnostic:
    scaling_text = ", scaled them," if is_standardized else ""
    component_text = format_count(n_components, "principal component")
    return Diagnostic(
        "gene_selection", t"{selection_message}{scaling_text} and clustered on {component_text} of them."
    )
