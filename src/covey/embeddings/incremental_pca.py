"""Exact PCA of dense or sparse rows that arrive in chunks.

Each chunk is summarized by its weight, mean and centered cross products. Summaries merge by the update of
Chan, Golub and LeVeque, so one pass suffices and a large offset costs no accuracy. Memory is quadratic in
the number of columns and independent of the number of rows.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covey.embeddings.pca import PCAProjection, get_row_block, subtract_mean, sum_row_blocks
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, kernel, map_blocks, use_single_threaded_blas
from covey.spatial.sparse import is_sparse, to_dense

MAX_STREAMED_COLUMNS = 10_000
_MIN_DENSE_FRACTION = 0.35  # from this fraction of nonzero entries, dense products are faster
_ENTRIES_PER_BLOCK = 2**18  # sized to fit the CPU cache
_COLUMNS_PER_BLOCK = 128
_MAX_ORIGIN_ROWS = 500
_MAX_FULL_EIGH_COLUMNS = 50  # beyond this, SciPy's partial solver repays its import time


@dataclass(frozen=True, eq=False)
class ScatterMatrix:
    total_weight: float
    mean: FloatArray
    cross_products: FloatArray  # of the deviations from the mean, summed

    @classmethod
    def from_rows(cls, rows: Any, order: IntArray | None = None) -> ScatterMatrix:
        """`order` lists the row indices in summation order."""
        n_rows, n_columns = rows.shape
        if n_columns > MAX_STREAMED_COLUMNS:
            raise InputError(
                f"Incremental PCA takes at most {MAX_STREAMED_COLUMNS:,} columns; got {n_columns:,}. "
                "Select fewer columns."
            )
        if not n_rows:
            return cls(0, np.zeros(n_columns), np.zeros((n_columns, n_columns)))
        if is_sparse(rows) and rows.nnz < _MIN_DENSE_FRACTION * n_rows * n_columns:
            return cls(n_rows, *_compute_sparse_scatter(get_row_block(rows.tocsr(), order, slice(None))))
        return cls(
            n_rows, *_compute_dense_scatter(rows.tocsr() if is_sparse(rows) else np.asarray(rows), order)
        )

    def __add__(self, other: ScatterMatrix) -> ScatterMatrix:
        weight, mean_difference = self.total_weight + other.total_weight, other.mean - self.mean
        fraction = other.total_weight / (weight or 1)
        products = np.outer(mean_difference * (self.total_weight * fraction), mean_difference)
        products += self.cross_products
        products += other.cross_products
        return ScatterMatrix(weight, self.mean + fraction * mean_difference, products)

    def compute_pca(self, n_components: int) -> PCAProjection:
        """At most one component per column. Variances are divided by `total_weight`."""
        first = max(0, len(self.mean) - n_components)
        if len(self.mean) <= _MAX_FULL_EIGH_COLUMNS:
            with use_single_threaded_blas():
                eigenvalues, axes = (array[..., first:] for array in np.linalg.eigh(self.cross_products))
        else:
            from scipy.linalg import eigh

            with use_single_threaded_blas():
                eigenvalues, axes = eigh(self.cross_products, subset_by_index=[first, len(self.mean) - 1])
        return PCAProjection.from_eigenvectors(
            self.mean, axes[:, ::-1], eigenvalues[::-1] / self.total_weight
        )


def _compute_dense_scatter(rows: Any, order: IntArray | None) -> tuple[FloatArray, FloatArray]:
    """The mean and cross products in one pass, centered on a subsample's mean to avoid cancellation."""
    n_rows = rows.shape[0]
    origin = to_dense(get_row_block(rows, order, slice(None, None, n_rows // _MAX_ORIGIN_ROWS + 1))).mean(
        0, np.float64
    )

    def sum_block(block: slice) -> FloatArray:
        offsets = subtract_mean(get_row_block(rows, order, block), origin)
        return np.vstack([np.ones(len(offsets)) @ offsets, offsets.T @ offsets])

    min_block_rows = min(3 * len(origin), 2048)  # amortizes adding up the partial sums
    summed = sum_row_blocks(sum_block, rows, min_block_rows)
    shift = summed[0] / n_rows
    return origin + shift, summed[1:] - n_rows * np.outer(shift, shift)


def _compute_sparse_scatter(rows: Any) -> tuple[FloatArray, FloatArray]:
    """The mean and cross products. Only columns without zeros are centered, which adds no entries.

    No other column can have a mean that is large relative to its standard deviation.
    """
    n_rows, n_columns = rows.shape
    rows = rows.astype(np.float64)
    rows.sum_duplicates()
    mean = np.bincount(rows.indices, rows.data, n_columns) / n_rows
    shift = np.where(np.bincount(rows.indices, minlength=n_columns) == n_rows, mean, 0)
    if shift.any():
        rows.data -= shift[rows.indices]
    products, step = np.zeros((n_columns, n_columns)), _ENTRIES_PER_BLOCK * n_rows // max(rows.nnz, 1) + 1
    for first in range(0, n_rows, step):
        _add_lower_products(rows[first : first + step], products)
    products += np.tril(products, -1).T
    return mean, products - np.outer(n_rows * (mean - shift), mean - shift)


def _add_lower_products(rows: Any, products: FloatArray) -> None:
    by_column = rows.tocsc()
    parts = [
        (matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)
        for matrix in (rows, by_column)
    ]

    def add_block(start: int, stop: int) -> None:  # the last columns have the most work, so they start first
        _accumulate_column_products(parts[0], parts[1], len(products) - stop, len(products) - start, products)

    map_blocks(add_block, len(products), _COLUMNS_PER_BLOCK)


@kernel(fastmath=True)
def _accumulate_column_products(
    by_row: tuple[IntArray, np.ndarray, FloatArray],
    by_column: tuple[IntArray, np.ndarray, FloatArray],
    start: int,
    stop: int,
    products: FloatArray,
) -> None:
    """Add rows `start` to `stop` of the lower triangle of X.T @ X to `products` (n_columns, n_columns).

    `by_row` and `by_column` are the (indptr, indices, data) arrays of X in CSR and CSC form.
    """
    (row_starts, columns, values), (column_starts, rows, factors) = by_row, by_column
    for column in range(start, stop):
        sums = products[column]
        for entry in range(column_starts[column], column_starts[column + 1]):
            row_entry, factor = np.uint64(row_starts[rows[entry]]), factors[entry]
            while columns[row_entry] != column:  # terminates because the sorted row contains `column`
                sums[columns[row_entry]] += factor * values[row_entry]
                row_entry += np.uint64(1)
            sums[column] += factor * factor
