"""Precomputed distance matrices: validation, deduplication, submatrices and landmark MDS."""

import numpy as np

from covey.diagnostics import Option, RowNumber
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, map_blocks, memory
from covey.spatial.unique_rows import find_unique_rows

_MAX_LANDMARKS = 400
_RELATIVE_TOLERANCE = 1e-6  # relative to the largest distance


def check_distance_matrix(matrix: FloatArray) -> None:
    """Raise InputError unless the matrix is square, nonnegative and symmetric with a zero diagonal."""
    if matrix.shape[0] != matrix.shape[1]:
        hint = " SciPy's squareform converts a condensed distance vector." if matrix.shape[1] == 1 else ""
        raise InputError(
            t"{Option('metric', 'precomputed')} needs a square matrix; got the shape {matrix.shape}.{hint}"
        )
    check_nonnegative(matrix)
    tolerance = _RELATIVE_TOLERANCE * matrix.max()
    invalid_rows = np.flatnonzero(matrix.diagonal() > tolerance)
    if invalid_rows.size:
        row = int(invalid_rows[0])
        raise InputError(
            t"Row {RowNumber.from_index(row)} is at the distance {matrix[row, row]:g} from itself. "
            t"If these are similarities, convert them to distances, such as 1 - similarity."
        )

    def check_symmetry(start: int, stop: int) -> None:
        is_asymmetric = np.abs(matrix[start:stop, start:] - matrix[start:, start:stop].T) > tolerance
        if is_asymmetric.any():
            i, j = np.argwhere(is_asymmetric)[0] + start
            raise InputError(
                t"The distance from row {RowNumber.from_index(i)} to row {RowNumber.from_index(j)} is "
                t"{matrix[i, j]:g}, but the transposed entry is {matrix[j, i]:g}. Make the matrix symmetric."
            )

    map_blocks(check_symmetry, len(matrix), 64)


def check_nonnegative(matrix: FloatArray) -> None:
    if matrix.size and matrix.min() < -_RELATIVE_TOLERANCE * matrix.max():
        i, j = np.unravel_index(matrix.argmin(), matrix.shape)
        raise InputError(
            t"Row {RowNumber.from_index(i)}, column {j} holds {matrix[i, j]:g}, "
            t"but a distance cannot be negative."
        )


def find_unique_precomputed_rows(matrix: FloatArray, kept_rows: IntArray) -> tuple[IntArray, IntArray]:
    """`find_unique_rows` for the `kept_rows` of a distance matrix, in an order independent of the input
    order.

    Rows are sorted by distance from the row with the largest maximum distance. Ties are broken by a
    permutation-invariant hash of each row's values.
    """
    unique_indices, inverse = find_unique_rows(
        matrix if len(kept_rows) == len(matrix) else matrix[np.ix_(kept_rows, kept_rows)]
    )
    rows = kept_rows[unique_indices]
    max_distances = np.empty(len(rows))
    hashes = np.empty(len(rows), dtype=np.uint64)

    def hash_rows(start: int, stop: int) -> None:
        block = matrix[rows[start:stop]].take(rows, axis=1) + 0.0  # normalize -0.0 before hashing
        bits = block.view(np.uint64)
        bits = (bits ^ (bits >> 31)) * np.uint64(0x9E3779B97F4A7C15)
        max_distances[start:stop], hashes[start:stop] = block.max(axis=1), (bits ^ (bits >> 29)).sum(axis=1)

    map_blocks(hash_rows, len(rows), 64)
    reference_row = rows[np.lexsort((hashes, max_distances))[-1]]
    order = np.lexsort((hashes, matrix[reference_row, rows]))
    return unique_indices[order], np.argsort(order)[inverse]


def extract_submatrix(matrix: FloatArray, rows: IntArray) -> FloatArray:
    """The distances among `rows`, made exactly symmetric and nonnegative with a zero diagonal."""
    description = f"Ordering the distances among {len(rows):,} rows"
    memory.check_memory(
        8 * len(rows) ** 2, description, "Give the points themselves, or a sample of the rows."
    )
    submatrix = np.empty((len(rows), len(rows)))

    def copy_block(start: int, stop: int) -> None:
        np.maximum(matrix[rows[start:stop]].take(rows, axis=1), 0, out=submatrix[start:stop])

    def symmetrize_block(start: int, stop: int) -> None:
        larger = np.maximum(submatrix[start:stop, start:], submatrix[start:, start:stop].T)
        submatrix[start:stop, start:], submatrix[start:, start:stop] = larger, larger.T

    map_blocks(copy_block, len(rows), 64)
    map_blocks(symmetrize_block, len(rows), 64)
    np.fill_diagonal(submatrix, 0)
    return submatrix


def compute_landmark_mds(matrix: FloatArray, n_axes: int = 2) -> FloatArray:
    """Coordinates that approximate the distances, by landmark MDS (de Silva and Tenenbaum, 2004)."""
    landmarks = np.arange(0, len(matrix), len(matrix) // _MAX_LANDMARKS + 1)
    scale = matrix.max() or 1.0
    squared_distances = np.square(matrix[:, landmarks] / scale)
    squared_distances -= squared_distances[landmarks].mean(axis=0)
    gram = (squared_distances.mean(axis=1, keepdims=True) - squared_distances) / 2
    eigenvalues, eigenvectors = (part[..., : -n_axes - 1 : -1] for part in np.linalg.eigh(gram[landmarks]))
    axis_scales = np.sqrt(
        np.where(eigenvalues > _RELATIVE_TOLERANCE * abs(eigenvalues[0]), eigenvalues, np.inf)
    )
    return np.asarray(gram @ eigenvectors / axis_scales * scale)
