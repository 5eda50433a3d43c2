"""Reading a Matrix Market file that is not part of a 10x data set."""

import io
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.io import mminfo, mmread

from covey.diagnostics import Diagnostic
from covey.exceptions import InputError
from covey.io.adjacency import convert_adjacency_matrix
from covey.io.file_formats import make_damaged_file_error
from covey.io.format_readers import convert_array
from covey.io.table import Table
from covey.runtime.memory import check_memory
from covey.runtime.row_limit import validate_row_count

_BYTES_PER_ENTRY = 32
_MAX_DENSE_COLUMNS = 100  # preprocessing makes a sparse matrix dense up to this width too


def read_matrix_market(data: bytes, name: str) -> Table:
    """Return a graph for a square sparse matrix that is a pattern, or symmetric and non-negative."""
    try:
        row_count, column_count, entry_count, layout, field, symmetry = mminfo(io.BytesIO(data))
        validate_row_count(row_count, name)
        check_memory(_BYTES_PER_ENTRY * entry_count, f"Reading {name}", "Use a part of its rows.")
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    except InputError:
        raise
    except (ValueError, OverflowError, RuntimeError) as error:
        raise make_damaged_file_error(name, "Matrix Market", error) from None
    if field == "complex":
        raise InputError(f"{name} holds complex numbers. Save their real parts or magnitudes.")
    if layout == "array":
        return convert_array(matrix, name)
    is_adjacency = row_count == column_count and (field == "pattern" or symmetry == "symmetric")
    if is_adjacency and (matrix.data >= 0).all():
        note = Diagnostic("adjacency_matrix", "Read the square matrix as a graph's adjacency matrix.")
        return replace(convert_adjacency_matrix(matrix.tocsr()), name=name, notes=(note,))
    if column_count <= _MAX_DENSE_COLUMNS:
        check_memory(8 * row_count * column_count, f"Reading {name}", "Use a part of its rows.")
        return convert_array(matrix.toarray(), name)
    row_numbers = pl.DataFrame({"row": np.arange(1, row_count + 1)})
    return Table(row_numbers, row_numbers, name, array=matrix.tocsr())
