"""Detecting the format of single-cell input, and dispatching to its reader."""

import os
from pathlib import Path
from typing import Any

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime import report_progress
from covey.single_cell import anndata_reader, tenx_reader
from covey.single_cell.block_readers import open_hdf5
from covey.single_cell.matrix import ExpressionMatrix

_HDF5_SUFFIXES = (".h5ad", ".h5")
_ZARR_METADATA_FILES = ("zarr.json", ".zgroup", ".zarray")


def is_single_cell_source(data: Any) -> bool:
    """A Matrix Market file qualifies only with 10x's barcode and gene lists, or as part of a directory."""
    if not isinstance(data, str | os.PathLike):
        return any(base.__name__ in ("AnnData", "CellTable") for base in type(data).__mro__)
    try:
        path = Path(data).expanduser()
        if path.is_dir():
            return _is_zarr_store(path) or bool(tenx_reader.find_matrix_files(path))
        return path.suffix.lower() in _HDF5_SUFFIXES or tenx_reader.find_companion_files(path) is not None
    except OSError:
        return False


def _is_zarr_store(path: Path) -> bool:
    return any((path / name).is_file() for name in _ZARR_METADATA_FILES)


def read_expression_matrix(data: Any, layer: str | None = None) -> ExpressionMatrix:
    """`layer` is "X", "raw" or a layer's name for an AnnData, and a genome for a version 2 10x file."""
    report_progress("Reading")
    if not isinstance(data, str | os.PathLike):
        return anndata_reader.read_anndata(data, layer)
    path = Path(data).expanduser()
    if not path.exists():
        raise InputError(f"Cannot read {path}: no such file or directory. Check the path.")
    if path.is_file() and path.suffix.lower() in _HDF5_SUFFIXES:
        with open_hdf5(path) as file:
            is_anndata = "obs" in file
        return anndata_reader.read_h5ad(path, layer) if is_anndata else tenx_reader.read_10x_h5(path, layer)
    if _is_zarr_store(path):
        return anndata_reader.read_zarr(path, layer)
    if layer is not None:
        raise InputError(t"{path} has only one matrix. Omit {Option('layer')}.")
    if path.is_dir():
        return tenx_reader.read_10x_directory(path)
    return tenx_reader.read_10x_mtx(path, path.name)
