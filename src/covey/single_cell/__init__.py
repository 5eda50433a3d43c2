"""Single-cell count matrices: block-wise reading, reduction to principal components, and AnnData output."""

from covey.single_cell.dataset import CellTable, read_cell_table
from covey.single_cell.matrix import ExpressionMatrix, GeneMetadata
from covey.single_cell.readers import is_single_cell_source, read_expression_matrix

__all__ = [
    "CellTable",
    "ExpressionMatrix",
    "GeneMetadata",
    "is_single_cell_source",
    "read_cell_table",
    "read_expression_matrix",
]
