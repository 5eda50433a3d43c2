"""Converting a graph's adjacency matrix, given as an array or a table."""

from typing import Any

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.io.edge_detection import to_node_names
from covey.io.graphs import NODE_COLUMN, GraphTable, get_text_properties
from covey.io.table import Table
from covey.runtime import FloatArray


def convert_adjacency_matrix(source: Any) -> GraphTable:
    """Convert an array, a sparse matrix, or a table with a numeric column for each row."""
    import polars as pl

    from covey.methods.core.affinities import validate_affinities

    table = source
    if not isinstance(source, Table):
        table = Table(pl.DataFrame(), pl.DataFrame(), "the matrix", array=source)
    matrix = table.array
    attributes = pl.DataFrame()
    if matrix is None:
        numeric_names = [
            series.name for series in table.values if series.dtype.is_numeric() or series.is_null().all()
        ]
        if len(numeric_names) - len(table) not in (0, 1):  # there may be a column of row numbers
            raise InputError(
                t"{Option('affinity', 'precomputed')} needs a column of numbers for each of the "
                t"{len(table):,} rows, but {table.name} has {len(numeric_names):,}. "
                t"If its rows are edges, name their ends with {Option('edges')}."
            )
        matrix_names = numeric_names[-len(table) :]
        attributes = table.values.drop(matrix_names)
        columns = [table.get_float_column(name) for name in _order_columns_like_rows(table, matrix_names)]
        matrix = _drop_missing_entries(np.column_stack(columns))
        if not attributes.width and table.header is not None:
            attributes = pl.DataFrame({NODE_COLUMN: matrix_names})
    adjacency = validate_affinities(matrix)
    nodes = attributes if attributes.width else pl.DataFrame({NODE_COLUMN: np.arange(adjacency.shape[0])})
    return GraphTable(
        nodes,
        nodes,
        table.name,
        table.path,
        notes=table.notes,
        adjacency_matrix=adjacency,
        **get_text_properties(table),
    )


def _order_columns_like_rows(table: Table, columns: list[str]) -> list[str]:
    """Return `columns` in the order of the rows, if another column of `table` holds their names."""
    column_by_name = {name.strip(): name for name in columns}
    for cells in table.raw_cells.drop(columns):
        row_names = to_node_names(cells).to_list()
        if set(row_names) == set(column_by_name) and len(column_by_name) == len(columns):
            return [column_by_name[name] for name in row_names]
    return columns


def _drop_missing_entries(matrix: FloatArray) -> Any:
    """Convert a matrix with missing values to a sparse one, in which they are absent edges."""
    from scipy.sparse import csr_array

    is_edge = ~np.isnan(matrix)
    return matrix if is_edge.all() else csr_array((matrix[is_edge], is_edge.nonzero()), matrix.shape)
