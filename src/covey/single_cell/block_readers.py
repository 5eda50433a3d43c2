"""Reading blocks of cells from a dense, CSR or CSC matrix, in memory or in an HDF5 file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.runtime import IntArray, report_progress
from covey.single_cell.matrix import (
    CELLS_PER_BLOCK,
    BlockReader,
    get_block_slice,
    import_single_cell_dependency,
)
from covey.single_cell.spool import partition_by_cell
from covey.spatial.sparse import is_sparse

_MAX_ENTRIES_PER_READ = 2**23


class FileFingerprint(NamedTuple):
    """A file's size and modification time when it was first read."""

    path: Path
    size: int
    mtime_ns: int

    @classmethod
    def from_path(cls, path: Path) -> FileFingerprint:
        status = path.stat()
        return cls(path.resolve(), status.st_size, status.st_mtime_ns)

    def verify_unchanged(self) -> None:
        if not self.path.exists() or FileFingerprint.from_path(self.path) != self:
            raise InputError(f"{self.path} has changed since it was read. Cluster it again.")


class FileContentError(InputError):
    """An error in a readable file. Readers propagate it, instead of reporting the file as damaged."""


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open `path` for one read. A file kept open would stay locked for the lifetime of a result."""
    h5py = import_single_cell_dependency("h5py")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except FileContentError:
        raise
    except BlockingIOError:
        raise InputError(f"Cannot read {path}: another program is writing to it. Close it there.") from None
    except (OSError, KeyError, ValueError, TypeError, IndexError) as error:
        raise InputError(
            f"Cannot read {path}: it is damaged, or its format does not match its extension ({error}). "
            "Save it again."
        ) from None


def make_hdf5_block_reader(path: Path, key: str, shape: tuple[int, int], is_csc: bool = False) -> BlockReader:
    """`key` is a dense dataset, or a group of `data`, `indices` and `indptr`. `shape` is (cells, genes)."""
    fingerprint = FileFingerprint.from_path(path)
    major_size, minor_size = shape[::-1] if is_csc else shape
    with open_hdf5(path) as file:
        if hasattr(file[key], "shape"):
            indptr = None
            has_expected_shape = file[key].shape == shape
        else:
            indptr = file[key]["indptr"][:].astype(np.int64)
            has_expected_shape = len(indptr) == major_size + 1 and np.diff(indptr).min() >= 0
        if not has_expected_shape:
            raise InputError(f"its matrix is not {shape[0]:,} cells by {shape[1]:,} genes")

    read_slice = partial(_read_hdf5_slice, fingerprint, key, indptr, minor_size)
    if is_csc and indptr is not None:
        return _make_csc_block_reader(lambda genes: read_slice(genes).T, shape, int(indptr[-1]))
    return partial(_read_block, read_slice)


def make_matrix_block_reader(matrix: Any) -> BlockReader:
    """`matrix` belongs to an AnnData, and may be backed by a file that its owner keeps open."""
    if hasattr(matrix, "compute"):
        return _make_dask_block_reader(matrix)
    if not hasattr(matrix, "format"):
        return partial(_read_block, partial(_read_dense_rows, matrix))
    if matrix.format == "csc":
        n_entries = matrix.nnz if is_sparse(matrix) else matrix.group["data"].shape[0]
        return _make_csc_block_reader(lambda genes: matrix[:, genes], matrix.shape, n_entries)
    return partial(_read_block, partial(getitem, matrix.tocsr() if is_sparse(matrix) else matrix))


def _make_dask_block_reader(matrix: Any) -> BlockReader:
    """Compute each chunk once. A chunk may be dense or sparse, and may span many blocks of cells."""
    from scipy.sparse import coo_array

    def iter_chunks() -> Iterator[Any]:
        row_offsets, column_offsets = (np.cumsum((0, *sizes)) for sizes in matrix.chunks)
        for done, (row, column) in enumerate(np.ndindex(matrix.numblocks)):
            report_progress("Reading", done, matrix.npartitions)
            chunk = coo_array(matrix.blocks[row, column].compute())
            indices = (chunk.row + row_offsets[row], chunk.col + column_offsets[column])
            yield coo_array((chunk.data, indices), matrix.shape)

    return partition_by_cell(iter_chunks(), matrix.shape)


def _read_block(read_rows: Callable[[slice], Any], block_index: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array(read_rows(get_block_slice(block_index)), dtype=np.float32)


def _read_hdf5_slice(
    fingerprint: FileFingerprint, key: str, indptr: IntArray | None, minor_size: int, major_slice: slice
) -> Any:
    """Read a slice along the major axis as a CSR array. `indptr` is None for a dense matrix."""
    from scipy.sparse import csr_array

    fingerprint.verify_unchanged()
    with open_hdf5(fingerprint.path) as file:
        if indptr is None:
            return _read_dense_rows(file[key], major_slice)
        offsets = indptr[major_slice.start : major_slice.stop + 1]
        data = file[key]["data"][offsets[0] : offsets[-1]].astype(np.float32, copy=False)
        indices = file[key]["indices"][offsets[0] : offsets[-1]]
        if len(indices) and not 0 <= indices.min() <= indices.max() < minor_size:  # SciPy does not check
            raise InputError("an index of its matrix is out of range")
        local_indptr = (offsets - offsets[0]).astype(np.int32)
        shape = (len(offsets) - 1, minor_size)
        return csr_array((data, indices.astype(np.int32, copy=False), local_indptr), shape)


def _read_dense_rows(matrix: Any, rows: slice) -> Any:
    """Convert `rows` of a dense matrix to CSR, in batches that bound the memory use."""
    from scipy.sparse import csr_array, vstack

    stop = min(rows.stop, matrix.shape[0])
    batch_size = int(np.clip(_MAX_ENTRIES_PER_READ // matrix.shape[1], 1, CELLS_PER_BLOCK))
    batches = (matrix[start : min(start + batch_size, stop)] for start in range(rows.start, stop, batch_size))
    return vstack([csr_array(np.asarray(batch, dtype=np.float32)) for batch in batches], format="csr")


def _make_csc_block_reader(
    read_columns: Callable[[slice], Any], shape: tuple[int, int], n_entries: int
) -> BlockReader:
    from scipy.sparse import coo_array

    n_genes = shape[1]
    batch_size = _MAX_ENTRIES_PER_READ * n_genes // max(n_entries, 1) + 1

    def iter_column_batches() -> Iterator[Any]:
        for start in range(0, n_genes, batch_size):
            report_progress("Sorting the counts by cell", start, n_genes)
            batch = read_columns(slice(start, min(start + batch_size, n_genes))).tocoo()
            yield coo_array((batch.data, (batch.row, batch.col + start)), shape)

    return partition_by_cell(iter_column_batches(), shape)
