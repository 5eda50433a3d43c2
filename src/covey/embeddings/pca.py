"""Principal component analysis: the leading eigenvectors of the covariance matrix.

With few columns the covariance is decomposed, and with few rows the Gram matrix. With many of both, a block
Krylov iteration from a fixed start needs only matrix products, so sparse input stays sparse. Points are
centered before any cross product, so a large offset costs no accuracy.
"""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.runtime import BoolArray, FloatArray, IntArray, map_blocks, use_single_threaded_blas
from covey.spatial.sparse import is_sparse, take_rows, to_dense

_MAX_EXACT_SIZE = 1000  # the order of the largest matrix that is fully decomposed
_KRYLOV_STEPS = 6
_N_OVERSAMPLES = 8
_MIN_ROW_MAJOR_COLUMNS = 8  # columns


class PCAProjection(NamedTuple):
    mean: FloatArray
    axes: FloatArray  # orthonormal rows, each with its largest entry positive
    variances: FloatArray  # along each axis, largest first

    @classmethod
    def from_eigenvectors(cls, mean: FloatArray, columns: FloatArray, variances: FloatArray) -> PCAProjection:
        """From eigenvectors as columns, whose signs are arbitrary."""
        signs = np.sign(columns[np.abs(columns).argmax(axis=0), np.arange(columns.shape[1])])
        return cls(mean, np.ascontiguousarray((columns * signs).T), np.maximum(variances, 0))

    def drop_axes(self, is_dropped: BoolArray) -> PCAProjection:
        if not is_dropped.any():
            return self
        return PCAProjection(self.mean, self.axes[~is_dropped], self.variances[~is_dropped])

    def project_points(self, points: Any, rows: IntArray | None = None) -> FloatArray:
        """The coordinates along the axes of dense or sparse points, or of these rows of them."""
        points, directions = _to_row_matrix(points), np.ascontiguousarray(self.axes.T)
        projected = np.empty((points.shape[0] if rows is None else len(rows), len(self.axes)))

        def project_block(start: int, stop: int) -> None:
            block = get_row_block(points, rows, slice(start, stop))
            projected[start:stop] = _project_centered(block, self.mean, directions)

        map_blocks(project_block, len(projected), _get_block_size(points), uses_blas=True)
        return projected


def fit_pca(points: Any, n_components: int, weights: FloatArray | None = None) -> PCAProjection:
    """The leading components of an array or a SciPy sparse matrix, at most one for each column.

    A weight of w acts as w copies of the row. Variances are divided by the total weight.
    """
    points = _to_row_matrix(points)
    n_rows, n_columns = points.shape
    if n_components < 1 or n_rows == 0:
        raise InputError(f"Cannot find {n_components} principal components of {n_rows} rows.")
    n_axes = min(n_components, n_columns)
    row_weights = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    is_dense = not is_sparse(points)
    with use_single_threaded_blas():
        mean = sum_row_blocks(lambda row_slice: row_weights[row_slice] @ points[row_slice], points)
        if is_dense and n_axes <= n_rows < n_columns and n_rows <= _MAX_EXACT_SIZE:
            variances, axes = _solve_gram(points, row_weights, mean, n_axes)
        elif n_columns <= max(_MAX_EXACT_SIZE if is_dense else 0, _KRYLOV_STEPS * (n_axes + _N_OVERSAMPLES)):
            variances, axes = _compute_leading_eigenpairs(
                _compute_covariance(points, row_weights, mean), n_axes
            )
        else:
            variances, axes = _solve_block_krylov(points, row_weights, mean, n_axes)
    return PCAProjection.from_eigenvectors(mean, axes, variances)


def _compute_leading_eigenpairs(symmetric: FloatArray, n_axes: int) -> tuple[FloatArray, FloatArray]:
    values, vectors = np.linalg.eigh(symmetric)
    return values[::-1][:n_axes], vectors[:, ::-1][:, :n_axes]


def _compute_covariance(points: Any, row_weights: FloatArray, mean: FloatArray) -> FloatArray:
    def compute_block_scatter(row_slice: slice) -> Any:
        offsets = subtract_mean(points[row_slice], mean)
        offsets *= np.sqrt(row_weights[row_slice])[:, None]
        return offsets.T @ offsets

    return sum_row_blocks(compute_block_scatter, points)


def _solve_gram(
    points: FloatArray, row_weights: FloatArray, mean: FloatArray, n_axes: int
) -> tuple[FloatArray, FloatArray]:
    offsets = (points - mean) * np.sqrt(row_weights)[:, None]
    variances, coefficients = _compute_leading_eigenpairs(offsets @ offsets.T, n_axes)
    return variances, np.linalg.qr(offsets.T @ coefficients).Q


def _solve_block_krylov(
    points: Any, row_weights: FloatArray, mean: FloatArray, n_axes: int
) -> tuple[FloatArray, FloatArray]:
    def multiply_covariance(directions: FloatArray) -> FloatArray:
        def compute_block(row_slice: slice) -> Any:
            if is_sparse(rows := points[row_slice]):
                scores = _project_centered(rows, mean, directions) * row_weights[row_slice, None]
                return rows.T @ scores - np.outer(mean, scores.sum(axis=0))
            offsets = subtract_mean(rows, mean)
            return offsets.T @ (offsets @ directions * row_weights[row_slice, None])

        return sum_row_blocks(compute_block, points)

    width = n_axes + _N_OVERSAMPLES
    basis = np.empty((len(mean), _KRYLOV_STEPS * width), order="F")
    projected_covariance = np.zeros((basis.shape[1], basis.shape[1]))  # lower triangle only
    block = np.random.default_rng(0).normal(size=(len(mean), width))
    for start in range(0, basis.shape[1], width):
        earlier, stop = basis[:, :start], start + width
        for _ in range(2):  # reorthogonalize, in case the block is nearly in the span of the basis
            block = np.linalg.qr(block - earlier @ (earlier.T @ block)).Q
        basis[:, start:stop] = block
        block = multiply_covariance(np.ascontiguousarray(block))
        projected_covariance[start:stop, :stop] = block.T @ basis[:, :stop]
    variances, coefficients = _compute_leading_eigenpairs(projected_covariance, n_axes)
    return variances, np.linalg.qr(basis @ coefficients).Q


def subtract_mean(rows: Any, mean: FloatArray) -> FloatArray:
    """NumPy is slow along short rows, so a narrow result is column-major."""
    return np.subtract(to_dense(rows), mean, order="F" if len(mean) < _MIN_ROW_MAJOR_COLUMNS else "C")


def _project_centered(rows: Any, mean: FloatArray, directions: FloatArray) -> Any:
    return (
        rows @ directions - mean @ directions if is_sparse(rows) else subtract_mean(rows, mean) @ directions
    )


def get_row_block(points: Any, rows: IntArray | None, row_slice: slice) -> Any:
    """Part of `points[rows]`, without copying the whole."""
    return points[row_slice] if rows is None else take_rows(points, rows[row_slice])


def sum_row_blocks(compute_block: Callable[[slice], Any], points: Any, min_block_rows: int = 0) -> FloatArray:
    """Sum `compute_block` over blocks of rows, in at most 16 tasks to bound the memory for partial sums."""
    n_rows, block_size = points.shape[0], max(_get_block_size(points), min_block_rows)

    def sum_range(start: int, stop: int) -> Any:
        return reduce(
            iadd,
            (compute_block(slice(offset, offset + block_size)) for offset in range(start, stop, block_size)),
        )

    return np.asarray(
        reduce(
            iadd, map_blocks(sum_range, n_rows, block_size * -(-n_rows // (16 * block_size)), uses_blas=True)
        )
    )


def _get_block_size(points: Any) -> int:
    return 8192 if is_sparse(points) else max(512, 2**16 // int(points.shape[1]))


def _to_row_matrix(points: Any) -> Any:
    return points.tocsr() if is_sparse(points) else np.asarray(points)
