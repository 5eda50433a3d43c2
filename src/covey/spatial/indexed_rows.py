"""A lazy row permutation of a wide array, which avoids a copy that would double its memory."""

from dataclasses import dataclass
from typing import Any

from covey.runtime import FloatArray, IntArray
from covey.spatial.sparse import Points, is_sparse, take_rows

_MIN_COLUMNS = 24  # for narrower rows, sequential access is worth the copy
_MIN_ELEMENTS = 2**20
_MIN_ROWS = 100  # fewer rows may be tested for point masses, which requires an ndarray


@dataclass(frozen=True)
class IndexedRows:
    """A lazy `base[row_indices]`, accepted by `find_nearest_centers` and the k-means iterations."""

    base: FloatArray
    row_indices: IntArray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.row_indices), self.base.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    def __getitem__(self, rows: IntArray | slice) -> FloatArray:
        return take_rows(self.base, self.row_indices[rows])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> FloatArray:
        return self[:]


def select_rows_lazily(rows: Points, order: IntArray) -> Points:
    """Return `rows[order]`, as `IndexedRows` if that avoids a large copy."""
    is_large = rows.shape[1] >= _MIN_COLUMNS and rows.size >= _MIN_ELEMENTS and len(order) >= _MIN_ROWS
    if is_sparse(rows) or not (is_large and rows.flags.carray and 2 * len(order) > len(rows)):
        return take_rows(rows, order)
    return IndexedRows(rows, order)


def gather_rows(points: Points, rows: IntArray) -> Points:
    return points[rows] if isinstance(points, IndexedRows) else take_rows(points, rows)
