"""Selecting highly variable genes: those whose variance most exceeds Poisson noise, given their abundance."""

import numpy as np

from covey.preprocessing.column_options import ColumnSelector, to_selector_list
from covey.runtime import BoolArray, FloatArray, IntArray, make_unknown_name_error
from covey.single_cell.count_statistics import CountStatistics, ValueType
from covey.single_cell.matrix import GeneMetadata

MAX_VARIABLE_GENES = 2000
_MIN_DETECTION_COUNT = 3  # cells in which a gene must be detected
_GENES_PER_BIN = 100  # of similar abundance; their median dispersion defines the trend


def select_highly_variable_genes(statistics: CountStatistics, candidate_mask: BoolArray) -> IntArray:
    """Return the sorted indices of at most `MAX_VARIABLE_GENES` candidates."""
    n_cells = len(statistics.cell_totals)
    is_detected = statistics.detection_counts >= min(_MIN_DETECTION_COUNT, n_cells // 2)
    candidates = np.flatnonzero(candidate_mask & is_detected)
    if len(candidates) <= MAX_VARIABLE_GENES:
        return candidates
    gene_sums = statistics.gene_sums[candidates]
    if statistics.value_type is ValueType.SCALED:
        scores = statistics.gene_square_sums[candidates] - gene_sums**2 / n_cells
    else:
        scores = _subtract_abundance_trend(gene_sums, _compute_dispersions(statistics, candidates))
    return np.sort(candidates[np.argsort(-scores, kind="stable")[:MAX_VARIABLE_GENES]])


def _compute_dispersions(statistics: CountStatistics, gene_indices: IntArray) -> FloatArray:
    """Return each gene's residual sum of squares divided by its expectation under Poisson noise.

    The null model gives a gene the same fraction of every cell's total.
    """
    gene_sums = statistics.gene_sums[gene_indices]
    fractions = gene_sums / statistics.cell_totals.sum()
    squared_residuals = (
        statistics.gene_square_sums[gene_indices]
        - 2 * fractions * statistics.total_weighted_sums[gene_indices]
        + fractions**2 * (statistics.cell_totals**2).sum()
    )
    return np.asarray(np.maximum(squared_residuals / gene_sums, 1e-12))


def _subtract_abundance_trend(gene_sums: FloatArray, dispersions: FloatArray) -> FloatArray:
    """Return the log dispersions minus their binned median trend against log abundance."""
    log_sums, log_dispersions = np.log(gene_sums), np.log(dispersions)
    bins = np.array_split(np.lexsort((log_dispersions, log_sums)), len(gene_sums) // _GENES_PER_BIN)
    trend = np.array([(np.median(log_sums[genes]), np.median(log_dispersions[genes])) for genes in bins])
    return np.asarray(log_dispersions - np.interp(log_sums, *trend.T))


def resolve_gene_mask(selector: ColumnSelector, genes: GeneMetadata) -> BoolArray:
    """Return the mask of the genes that `selector` gives by name, ID or zero-based index."""
    n_genes = len(genes.names)
    indices: dict[object, int] = {index: index for index in range(n_genes)}
    indices |= {key: index for keys in (genes.ids or [], genes.names) for index, key in enumerate(keys)}
    mask = np.zeros(n_genes, dtype=bool)
    for key in to_selector_list(selector):
        if key not in indices:
            raise make_unknown_name_error("gene", key, genes.names)
        mask[indices[key]] = True
    return mask
