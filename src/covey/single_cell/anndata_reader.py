"""Reading an expression matrix from an AnnData object, .h5ad file or Zarr store, which may have layers."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.io.file_formats import make_damaged_file_error
from covey.runtime import make_unknown_name_error
from covey.single_cell.block_readers import (
    FileFingerprint,
    make_hdf5_block_reader,
    make_matrix_block_reader,
    open_hdf5,
)
from covey.single_cell.count_statistics import ValueType, infer_value_type
from covey.single_cell.matrix import (
    BlockReader,
    ExpressionMatrix,
    GeneMetadata,
    import_single_cell_dependency,
)

_PREFERRED_LAYERS = ("counts", "raw_counts", "count", "umi", "umis", "x", "raw")  # lower case, best first
_GENE_SYMBOL_COLUMNS = ("feature_name", "gene_symbols", "gene_symbol", "gene_name", "gene_names")
_GENE_ID_COLUMNS = ("gene_ids", "gene_id")


class _Layer(NamedTuple):
    make_block_reader: Callable[[], BlockReader]  # deferred, because it transposes a CSC matrix
    var: Any  # the pandas frame of gene annotations


def read_anndata(adata: Any, layer: str | None) -> ExpressionMatrix:
    layers = {
        name: _Layer(partial(make_matrix_block_reader, adata.layers[name]), adata.var)
        for name in adata.layers
        if name is not None  # newer releases of anndata also list X, as None
    }
    if adata.X is not None:
        layers["X"] = _Layer(partial(make_matrix_block_reader, adata.X), adata.var)
    if adata.raw is not None:
        layers["raw"] = _Layer(partial(make_matrix_block_reader, adata.raw.X), adata.raw.var)
    source_paths = (Path(adata.filename),) if adata.isbacked else ()
    matrix = _select_layer(layers, layer, "the AnnData", _load_frame(adata.obs).copy())
    return replace(matrix, anndata_source=adata, source_paths=source_paths)


def _load_frame(frame: Any) -> Any:
    """The annotations of a lazy AnnData are not yet a pandas frame."""
    return frame.to_memory() if hasattr(frame, "to_memory") else frame


def read_zarr(path: Path, layer: str | None) -> ExpressionMatrix:
    """The expression matrices stay on disk."""
    anndata = import_single_cell_dependency("anndata")
    zarr = import_single_cell_dependency("zarr")

    def read_element(read: Callable[[Any], Any], _name: str, element: Any, *, iospec: Any) -> Any:
        if element.path in ("X", "raw/X") or element.path.startswith("layers/"):
            if iospec.encoding_type in ("csr_matrix", "csc_matrix"):
                return anndata.io.sparse_dataset(element)
            if getattr(element, "ndim", 0) > 1:
                return element
        return read(element)

    try:
        store = zarr.open(path, mode="r")
        is_anndata = store.attrs.get("encoding-type") == "anndata"
        adata = anndata.experimental.read_dispatched(store, read_element) if is_anndata else None
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise make_damaged_file_error(path.name, "Zarr", error) from None
    if adata is None:
        raise InputError(f"{path.name} is a Zarr store, but no AnnData. Open it with dask.array.from_zarr.")
    return replace(read_anndata(adata, layer), name=path.name, source_paths=(path,))


def read_h5ad(path: Path, layer: str | None) -> ExpressionMatrix:
    anndata = import_single_cell_dependency("anndata")
    with open_hdf5(path) as file, warnings.catch_warnings(action="ignore"):
        # Files from before anndata 0.7 are small enough to load whole.
        is_legacy_format = "encoding-type" not in file["obs"].attrs
        if is_legacy_format:
            adata = anndata.read_h5ad(path)
        else:
            obs = anndata.io.read_elem(file["obs"])
            layers = _list_h5ad_layers(path, file, len(obs))
    if is_legacy_format:
        return replace(read_anndata(adata, layer), name=path.name, source_paths=(path,))
    matrix = _select_layer(layers, layer, path.name, obs)
    return replace(matrix, anndata_source=FileFingerprint.from_path(path), source_paths=(path,))


def _list_h5ad_layers(path: Path, file: Any, n_cells: int) -> dict[str, _Layer]:
    anndata = import_single_cell_dependency("anndata")
    var = anndata.io.read_elem(file["var"])
    sources = {name: (key, var) for name, key in _locate_layers(file).items()} | {"X": ("X", var)}
    if "raw/X" in file:
        sources["raw"] = ("raw/X", anndata.io.read_elem(file["raw/var"]))
    layers = {}
    for name, (key, layer_var) in sources.items():
        encoding = file[key].attrs.get("encoding-type") if key in file else "null"
        if encoding != "null":
            shape = (n_cells, len(layer_var))
            make_reader = partial(make_hdf5_block_reader, path, key, shape, is_csc=encoding == "csc_matrix")
            layers[name] = _Layer(make_reader, layer_var)
    return layers


def _locate_layers(file: Any) -> dict[str, str]:
    """Return each layer's HDF5 path, by name. anndata decodes the mapping, and no matrix is loaded."""

    def read_element(read: Callable[[Any], Any], _name: str, element: Any, *, iospec: Any) -> Any:
        is_matrix = iospec.encoding_type in ("csr_matrix", "csc_matrix") or getattr(element, "ndim", 0) > 1
        return element.name if is_matrix else read(element)

    if "layers" not in file:
        return {}
    anndata = import_single_cell_dependency("anndata")
    layers = anndata.experimental.read_dispatched(file["layers"], read_element)
    return {name: key for name, key in layers.items() if isinstance(key, str)}


def _select_layer(
    layers: Mapping[str, _Layer], requested: str | None, input_name: str, obs: Any
) -> ExpressionMatrix:
    """Open the `requested` layer. The default is a layer of counts, else X, or `raw` if X is scaled."""

    def open_layer(name: str) -> ExpressionMatrix:
        barcodes = obs.index.astype(str).to_numpy()
        genes = _read_gene_metadata(_load_frame(layers[name].var))
        # Construction rejects an empty matrix, which must happen before a reader is made for it.
        matrix = ExpressionMatrix(input_name, barcodes, genes, lambda _: None, name, obs=obs)
        return replace(matrix, read_block=layers[name].make_block_reader())

    if not layers:
        raise InputError(f"{input_name} has no expression matrix. Save it with X or a layer.")
    if requested is not None:
        if requested not in layers:
            raise make_unknown_name_error("layer", requested, layers)
        return open_layer(requested)
    names_by_lower_case = {name.lower(): name for name in layers}
    candidates = [names_by_lower_case[name] for name in _PREFERRED_LAYERS if name in names_by_lower_case]
    if not candidates and len(layers) > 1:
        raise InputError(t"{input_name} has no X. Set {Option('layer')} to one of: {', '.join(layers)}.")
    matrix = open_layer(candidates[0] if candidates else next(iter(layers)))
    if matrix.layer == "X" and "raw" in layers and infer_value_type(matrix) is ValueType.SCALED:
        return open_layer("raw")
    return matrix


def _read_gene_metadata(var: Any) -> GeneMetadata:
    def find_complete_column(*names: str) -> list[str] | None:
        for name in names:
            if name in var and var[name].notna().all():
                return list(var[name].astype(str))
        return None

    index = var.index.astype(str).tolist()
    symbols = find_complete_column(*_GENE_SYMBOL_COLUMNS)
    ids = find_complete_column(*_GENE_ID_COLUMNS)
    if symbols and not ids:
        ids = index
    flags = var.get("highly_variable")
    return GeneMetadata.from_names(
        symbols or index,
        ids=ids or None,
        feature_types=find_complete_column("feature_types"),
        highly_variable=flags.to_numpy() if flags is not None and flags.dtype == bool else None,
    )
