"""Temporary storage of sparse blocks for a later pass, which spills from memory to a file."""

import os
import tempfile
import threading
import weakref
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from covey.exceptions import InputError
from covey.single_cell.matrix import CELLS_PER_BLOCK, BlockReader

_MAX_MEMORY_BYTES = 2**28


class ArraySpool:
    """A thread-safe store of lists of one-dimensional arrays, by block index."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES)  # noqa: SIM115
        # The file offset, length and dtype of each array.
        self._extents: dict[int, list[tuple[int, int, np.dtype[Any]]]] = defaultdict(list)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __reduce__(self) -> tuple[Any, ...]:
        return ArraySpool, (), {index: self.read_arrays(index) for index in list(self._extents)}

    def __setstate__(self, state: dict[int, list[np.ndarray]]) -> None:
        for block_index, arrays in state.items():
            self.append_arrays(block_index, *arrays)

    def append_arrays(self, block_index: int, *arrays: np.ndarray) -> None:
        try:
            with self._lock:
                for array in arrays:
                    offset = self._file.seek(0, os.SEEK_END)
                    self._extents[block_index].append((offset, len(array), array.dtype))
                    self._file.write(np.ascontiguousarray(array).data)
        except OSError as error:
            raise InputError(
                f"Cannot write a temporary file in {tempfile.gettempdir()}: {error.strerror}. "
                "Free disk space there, or set the environment variable TMPDIR to another directory."
            ) from None

    def read_arrays(self, block_index: int) -> list[np.ndarray]:
        arrays = []
        with self._lock:
            for offset, length, dtype in self._extents[block_index]:
                array = np.empty(length, dtype)
                self._file.seek(offset)
                self._file.readinto(array.data)
                arrays.append(array)
        return arrays


def partition_by_cell(batches: Iterable[Any], shape: tuple[int, int]) -> BlockReader:
    """Sort a matrix's entries into blocks of cells. The matrix is the sum of the sparse `batches`."""
    spool = ArraySpool()
    n_cells = shape[0]
    block_boundaries = np.r_[0:n_cells:CELLS_PER_BLOCK, n_cells]
    for batch in batches:
        rows = batch.tocsr()
        for block_index in np.flatnonzero(np.diff(rows.indptr[block_boundaries])).tolist():
            indptr = rows.indptr[block_index * CELLS_PER_BLOCK : (block_index + 1) * CELLS_PER_BLOCK + 1]
            entries = slice(indptr[0], indptr[-1])
            values = rows.data[entries].astype(np.float32)
            cell_indices = np.repeat(np.arange(len(indptr) - 1, dtype=np.int16), np.diff(indptr))
            spool.append_arrays(block_index, values, cell_indices, rows.indices[entries].astype(np.int32))
    return partial(_read_coo_block, spool, shape)


def _read_coo_block(spool: ArraySpool, shape: tuple[int, int], block_index: int) -> Any:
    from scipy.sparse import coo_array, csr_array

    arrays = spool.read_arrays(block_index)  # values, cell indices and gene indices of each batch in turn
    block_shape = (min(CELLS_PER_BLOCK, shape[0] - block_index * CELLS_PER_BLOCK), shape[1])
    if not arrays:
        return csr_array(block_shape, dtype=np.float32)
    values, cell_indices, gene_indices = (np.concatenate(arrays[start::3]) for start in range(3))
    return coo_array((values, (cell_indices, gene_indices)), block_shape).tocsr()
