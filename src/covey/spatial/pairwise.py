"""The Euclidean distances from many rows to a few centers, by matrix products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.diagnostics import RowNumber
from covey.exceptions import InputError
from covey.runtime import FloatArray, kernel, map_blocks


def compute_center_distances(rows: NDArray[Any], centers: FloatArray) -> NDArray[Any]:
    """Return (n_rows, n_centers) distances, computed in float64 and stored in the dtype of `rows`.

    Raises InputError for a row whose squared norm is not finite.
    """
    origin = centers[0].copy()
    distances = np.empty((len(rows), len(centers)), dtype=rows.dtype)
    offsets = centers - origin  # centering avoids catastrophic cancellation
    scaled_centers = np.ascontiguousarray(-2 * offsets.T)
    center_norms = np.square(offsets).sum(axis=1)

    def compute_block(start: int, stop: int) -> None:
        block = np.empty((stop - start, len(origin)))
        row_norms = np.empty(stop - start)
        _center_rows(np.require(rows[start:stop], None, ["C", "W"]), origin, block, row_norms)
        is_finite = np.isfinite(row_norms)
        if not is_finite.all():
            row = start + int(is_finite.argmin())
            raise InputError(
                t"Row {RowNumber(row)} holds NaN, an infinity or a value too large to square. "
                t"Remove the row or rescale the column."
            )
        _finalize_distances(block @ scaled_centers, row_norms, center_norms, distances[start:stop])

    map_blocks(compute_block, len(rows), max(256, 2**17 // sum(centers.shape)), uses_blas=True)
    return distances


@kernel(fastmath=True)
def _center_rows(
    rows: NDArray[Any], origin: FloatArray, block: FloatArray, squared_norms: FloatArray
) -> None:
    """rows, block: (n_rows, n_features). squared_norms: (n_rows,)."""
    for i in range(len(rows)):
        squared_norm = 0.0
        for axis in range(len(origin)):
            offset = rows[i, axis] - origin[axis]
            block[i, axis] = offset
            squared_norm += offset * offset
        squared_norms[i] = squared_norm


@kernel(fastmath=True)
def _finalize_distances(
    products: FloatArray, row_norms: FloatArray, center_norms: FloatArray, distances: NDArray[Any]
) -> None:
    """products, distances: (n_rows, n_centers). `products` holds -2 times the dot products; norms are
    squared.
    """
    for i in range(len(products)):
        product = products[i]
        out = distances[i]
        row_norm = row_norms[i]
        for j in range(len(out)):
            squared_distance = product[j] + center_norms[j] + row_norm
            out[j] = np.sqrt(squared_distance if squared_distance > 0 else 0.0)
