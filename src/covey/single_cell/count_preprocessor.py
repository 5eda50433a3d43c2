"""The fitted transformation from counts to principal components, which also applies to new cells.

The steps are library-size normalization, log(1 + x), gene selection, scaling, and projection on the
principal components. The matrix stays sparse until the last step.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.embeddings import PCAProjection
from covey.exceptions import InputError
from covey.formatting import format_count, format_list
from covey.runtime import BoolArray, FloatArray, IntArray
from covey.single_cell.count_statistics import ValueType, compute_count_statistics
from covey.single_cell.matrix import (
    BlockReader,
    ExpressionMatrix,
    GeneMetadata,
    get_block_slice,
    map_cell_blocks,
)

_MAX_MISSING_VARIANCE_FRACTION = 0.1  # of the components' variance, due to genes that new cells lack

# From fields to saved keys. Renaming a field changes the left side only: the right side is the file format.
_NORMALIZER_KEYS = {"target_total": "total", "min_total": "least"}
_PROJECTION_KEYS = {"mean": "mean", "axes": "axes", "variances": "variances"}


class LibrarySizeNormalizer(NamedTuple):
    target_total: float  # each cell is scaled to this total; 0 if the values are already normalized
    min_total: float  # a cell with a smaller total is empty

    def get_usable_mask(self, cell_totals: FloatArray) -> BoolArray:
        return (cell_totals > 0) & (cell_totals >= self.min_total)

    def log_normalize(self, block: Any, gene_indices: IntArray, cell_totals: FloatArray) -> Any:
        """Return a normalized copy of the columns `gene_indices` of a CSR block."""
        block = block[:, gene_indices]
        block.sum_duplicates()
        block.eliminate_zeros()
        if self.target_total:
            factors = (self.target_total / np.where(cell_totals > 0, cell_totals, 1)).astype(np.float32)
            block.data = np.log1p(block.data * np.repeat(factors, np.diff(block.indptr)))
        return block


def scale_genes(block: Any, scales: FloatArray) -> Any:
    """Divide each column of a CSR block by its scale."""
    return type(block)((block.data / scales[block.indices], block.indices, block.indptr), block.shape)


def project_cells(
    read_normalized_block: BlockReader, scales: FloatArray, components: PCAProjection, usable_mask: BoolArray
) -> FloatArray:
    """Return the principal components of the usable cells, (n_usable, n_components)."""

    def project_block(block_index: int) -> FloatArray:
        scaled = scale_genes(read_normalized_block(block_index), scales)
        return components.project_points(scaled)[usable_mask[get_block_slice(block_index)]]

    points = np.empty((np.count_nonzero(usable_mask), len(components.axes)))
    start = 0
    for block_points in map_cell_blocks(project_block, len(usable_mask), "Projecting"):
        points[start : start + len(block_points)] = block_points
        start += len(block_points)
    return points


@dataclass(frozen=True, eq=False)
class CountPreprocessor:
    value_type: ValueType
    genes: GeneMetadata  # all genes of the fitted matrix
    count_fractions: FloatArray  # (n_genes,) each gene's fraction of all counts
    selected_genes: IntArray  # (n_selected,) indices into `genes`
    normalizer: LibrarySizeNormalizer
    scales: FloatArray  # (n_selected,)
    components: PCAProjection

    def transform(self, matrix: ExpressionMatrix) -> tuple[FloatArray, BoolArray]:
        """Return the principal components of the non-empty cells of `matrix`, and the mask of those cells."""
        gene_columns = self._match_genes(matrix.genes)
        selected_columns = gene_columns[self.selected_genes]
        is_present = selected_columns >= 0
        self._check_missing_genes(matrix.name, ~is_present)
        cell_totals = self._estimate_cell_totals(matrix, gene_columns)
        present_indices = np.flatnonzero(is_present)

        def read_normalized_block(block_index: int) -> Any:
            block_totals = cell_totals[get_block_slice(block_index)]
            block = self.normalizer.log_normalize(
                matrix.read_block(block_index), selected_columns[is_present], block_totals
            )
            shape = (block.shape[0], len(self.selected_genes))  # missing genes become columns of zeros
            return type(block)((block.data, present_indices[block.indices], block.indptr), shape)

        usable_mask = self.normalizer.get_usable_mask(cell_totals)
        return project_cells(read_normalized_block, self.scales, self.components, usable_mask), usable_mask

    def _match_genes(self, new_genes: GeneMetadata) -> IntArray:
        """Return each fitted gene's index in `new_genes`, or -1. Use IDs or names, whichever match more."""
        lookups = [
            {key: index for index, key in enumerate(keys)}
            for keys in filter(None, (new_genes.ids, new_genes.names))
        ]
        candidates = [
            np.array([lookup.get(key, -1) for key in keys])
            for keys in filter(None, (self.genes.ids, self.genes.names))
            for lookup in lookups
        ]
        return max(candidates, key=lambda columns: len(np.unique(columns[columns >= 0])))

    def _check_missing_genes(self, input_name: str, is_missing: BoolArray) -> None:
        """Raise if the missing selected genes account for much of the variance, and otherwise warn."""
        if not is_missing.any():
            return
        gene_variances = self.components.variances @ self.components.axes**2
        missing_variances = gene_variances[is_missing]
        missing_genes = self.selected_genes[is_missing][np.argsort(-missing_variances)]
        names = [self.genes.names[index] for index in missing_genes]
        selected_text = format_count(len(is_missing), "gene")
        message = f"{input_name} lacks {len(names):,} of the {selected_text} that were used"
        max_missing_variance = _MAX_MISSING_VARIANCE_FRACTION * gene_variances.sum()
        if is_missing.all() or missing_variances.sum() > max_missing_variance:
            raise InputError(
                f"{message}: {format_list(names, 4)}. Pass cells with these genes, under these names."
            )
        logging.getLogger("covey").warning("%s. They count as not detected.", message)

    def _estimate_cell_totals(self, matrix: ExpressionMatrix, gene_columns: IntArray) -> FloatArray:
        """Return each cell's total over the fitted genes, extrapolated to those that `matrix` lacks."""
        is_shared = np.zeros(len(matrix.genes.names), dtype=bool)
        is_shared[gene_columns[(gene_columns >= 0) & (self.count_fractions > 0)]] = True
        statistics = compute_count_statistics(matrix, is_shared)
        if statistics.value_type is not self.value_type and statistics.cell_totals.any():
            raise InputError(
                t"The clusters were found in {self.value_type.value}, "
                t"but {matrix.name} holds {statistics.value_type.value}. "
                t"Preprocess both the same way, or select another matrix with {Option('layer')}."
            )
        missing_fraction: float = self.count_fractions[gene_columns < 0].sum()
        return statistics.cell_totals / (1 - missing_fraction)

    def to_serialized(self) -> tuple[dict[str, Any], dict[str, FloatArray]]:
        """Return JSON settings and arrays for a saved file. Keys may be added, but never change meaning."""
        settings = {"kind": self.value_type.value, "names": self.genes.names, "ids": self.genes.ids}
        settings |= {key: getattr(self.normalizer, field) for field, key in _NORMALIZER_KEYS.items()}
        arrays = {
            "shares": self.count_fractions,
            "chosen": self.selected_genes.astype(np.float64),
            "scales": self.scales,
        }
        arrays |= {key: getattr(self.components, field) for field, key in _PROJECTION_KEYS.items()}
        return settings, arrays

    @classmethod
    def from_serialized(
        cls, settings: Mapping[str, Any], arrays: Mapping[str, FloatArray]
    ) -> CountPreprocessor:
        """The inverse of `to_serialized`. Raises `InputError` for inconsistent arrays."""
        ids = [*map(str, settings["ids"])] if settings["ids"] else None
        genes = GeneMetadata([*map(str, settings["names"])], ids)
        components = PCAProjection(**{field: arrays[key] for field, key in _PROJECTION_KEYS.items()})
        count_fractions, selected_genes, scales = arrays["shares"], arrays["chosen"], arrays["scales"]
        is_consistent = (
            all(np.isfinite(array).all() for array in (count_fractions, selected_genes, scales, *components))
            and count_fractions.shape == (len(genes.names),) == (len(genes.ids or genes.names),)
            and selected_genes.shape == scales.shape == components.mean.shape == components.axes.shape[1:]
            and components.variances.shape == components.axes.shape[:1]
            and 0 <= selected_genes.min() <= selected_genes.max() < len(count_fractions)
            and scales.min() > 0
        )
        if not is_consistent:
            raise InputError("its gene arrays are inconsistent")
        normalizer_fields = {field: float(settings[key]) for field, key in _NORMALIZER_KEYS.items()}
        return cls(
            value_type=ValueType(settings["kind"]),
            genes=genes,
            count_fractions=count_fractions,
            selected_genes=selected_genes.astype(np.int64),
            normalizer=LibrarySizeNormalizer(**normalizer_fields),
            scales=scales,
            components=components,
        )
