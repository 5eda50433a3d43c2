"""Helpers for points that may be sparse. SciPy is imported only when a sparse matrix is passed."""

from typing import TYPE_CHECKING, Any

import numpy as np

from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, map_blocks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

type Points = FloatArray | csr_array  # if sparse, in the form that `to_canonical_csr` returns

MAX_DENSE_ELEMENTS = 250_000_000
_ELEMENTS_PER_BLOCK = 2**19


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def to_canonical_csr(matrix: Any) -> Any:
    """A float64 CSR copy with sorted indices, no duplicates and no stored zeros."""
    from scipy.sparse import csr_array

    canonical = csr_array(matrix.reshape(-1, 1) if matrix.ndim == 1 else matrix, dtype=np.float64, copy=True)
    canonical.sum_duplicates()
    canonical.eliminate_zeros()
    return canonical


def to_dense(points: Any) -> FloatArray:
    if not is_sparse(points):
        return np.asarray(points)
    n, d = points.shape
    if n * d > MAX_DENSE_ELEMENTS:
        raise InputError(
            f"This needs {n:,} rows of {d:,} columns as a dense array, which would take "
            f"{8e-9 * n * d:,.1f} GB. Reduce the columns first, by principal components for example."
        )
    return np.asarray(points.toarray())


def get_csr_arrays(matrix: Any) -> tuple[IntArray, IntArray, FloatArray]:
    """Return `indptr`, `indices` and `data`, as arguments for a kernel."""
    return matrix.indptr, matrix.indices, matrix.data


def take_rows(points: Points, rows: IntArray) -> Points:
    """Return `points[rows]`, copying in parallel if the result is large."""
    if is_sparse(points):
        return points[rows]
    block_size = _ELEMENTS_PER_BLOCK // points.shape[1] + 1
    if len(rows) <= block_size or not points.flags.c_contiguous:
        return points.take(rows, axis=0)
    selected = np.empty((len(rows), points.shape[1]), dtype=points.dtype)
    map_blocks(
        lambda start, stop: points.take(rows[start:stop], 0, selected[start:stop], "clip"),
        len(rows),
        block_size,
    )
    return selected
