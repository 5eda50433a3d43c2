"""Writing an .h5ad file: the whole input, plus labels and embeddings under the names that Scanpy expects."""

import io
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.io.column_names import make_unique_name
from covey.runtime import check_not_input, check_writable, report_progress, write_atomically
from covey.single_cell.block_readers import FileFingerprint
from covey.single_cell.matrix import ExpressionMatrix, import_single_cell_dependency, map_cell_blocks

_COPY_BUFFER_BYTES = 2**24


class CellAnnotations(NamedTuple):
    """Arrays of length n_cells, by name. Integer arrays in `obs` are cluster labels."""

    obs: Mapping[str, np.ndarray]
    obsm: Mapping[str, np.ndarray]


def validate_h5ad_output(path: Path, matrix: ExpressionMatrix | None = None) -> None:
    """Raise the errors of `write_h5ad` that can be detected before clustering."""
    import_single_cell_dependency("anndata")
    check_writable(path)
    if matrix is not None:
        for source_path in matrix.source_paths:
            check_not_input(path, source_path)


def write_h5ad(matrix: ExpressionMatrix, annotations: CellAnnotations, path: Path) -> list[str]:
    """Write the input with `annotations` added. Return a note for each one renamed to avoid a collision."""
    validate_h5ad_output(path, matrix)
    anndata = import_single_cell_dependency("anndata")
    h5py = import_single_cell_dependency("h5py")
    source = matrix.anndata_source
    is_file_copy = isinstance(source, FileFingerprint)
    with write_atomically(path) as temporary_path:
        if is_file_copy:
            _copy_file(source, temporary_path)
        with (
            _DeferredErrorFile(temporary_path, "r+" if is_file_copy else "w+") as raw_file,
            h5py.File(raw_file, "r+" if is_file_copy else "w") as file,
        ):
            if source is None:
                _write_counts(matrix, file)
            elif not is_file_copy:
                validate_same_cells(matrix, source)
                _write_anndata(source, file)
            if "obsm" not in file:
                anndata.io.write_elem(file, "obsm", {})
            return _write_annotations(annotations, file)


class _DeferredErrorFile(io.FileIO):
    """Defers a write error until `__exit__`, because HDF5 crashes when it closes a file after one."""

    deferred_error: BaseException | None = None

    def write(self, data: Any) -> int:
        remaining = view = memoryview(data).cast("B")
        try:
            while remaining and not self.deferred_error:
                remaining = remaining[super().write(remaining) :]
        except (OSError, KeyboardInterrupt) as error:
            self.deferred_error = error
        return len(view)

    def readinto(self, buffer: Any) -> int:
        """Pad with zeros. HDF5 reads past the end of the file, and would parse stale memory as addresses."""
        view = memoryview(buffer).cast("B")
        byte_count = super().readinto(view) or 0
        view[byte_count:] = bytes(len(view) - byte_count)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except (OSError, KeyboardInterrupt) as error:
            self.deferred_error = self.deferred_error or error
            return 0

    def __exit__(self, exception_type: object, *_: object) -> None:
        self.close()
        if self.deferred_error and exception_type is not KeyboardInterrupt:
            raise self.deferred_error


def add_annotations(adata: Any, annotations: CellAnnotations) -> list[str]:
    """Add `annotations` to `adata` in place. Return a note for each one renamed to avoid a collision."""
    unique_names = {name: make_unique_name(name, map(str, adata.obs.columns)) for name in annotations.obs}
    unique_names |= {name: make_unique_name(name, map(str, adata.obsm)) for name in annotations.obsm}
    for name, values in annotations.obs.items():
        adata.obs[unique_names[name]] = _to_obs_column(values)
    for name, values in annotations.obsm.items():
        adata.obsm[unique_names[name]] = values.astype(np.float32)
    return [
        f"The input has {name!r}, so the new one is {unique_name!r}."
        for name, unique_name in unique_names.items()
        if name != unique_name
    ]


def validate_same_cells(matrix: ExpressionMatrix, adata: Any) -> None:
    if list(adata.obs_names) != list(matrix.barcodes):
        raise InputError(
            "The AnnData's cells are not those that were clustered. Cluster it again, or use predict."
        )


def _to_obs_column(values: np.ndarray) -> Any:
    """Convert labels to a categorical of strings, which Scanpy requires of groups."""
    if values.dtype.kind != "i":
        return values.copy()
    categories, codes = np.unique(values, return_inverse=True)
    pandas = import_single_cell_dependency("pandas")
    return pandas.Categorical.from_codes(codes, categories.astype(str).astype(object))


def _write_annotations(annotations: CellAnnotations, file: Any) -> list[str]:
    """Rewrite `obs` and `obsm` whole, because anndata cannot append to them in every encoding."""
    anndata = import_single_cell_dependency("anndata")
    # From this dataframe encoding on, names are stored in an array, which anndata 0.13 cannot read.
    compat = "0.14" if file["obs"].attrs["encoding-version"] >= "0.3.0" else "0.13"
    elements = SimpleNamespace(**{name: anndata.io.read_elem(file[name]) for name in ("obs", "obsm")})
    notes = add_annotations(elements, annotations)
    with anndata.settings.override(allow_write_nullable_strings=True):
        for name, element in vars(elements).items():
            anndata.io.write_elem(file, name, element, compat=compat)
    return notes


def _copy_file(source: FileFingerprint, target_path: Path) -> None:
    source.verify_unchanged()
    with source.path.open("rb") as source_file, target_path.open("wb") as target_file:
        while buffer := source_file.read(_COPY_BUFFER_BYTES):
            report_progress("Writing", target_file.tell(), source.size)
            target_file.write(buffer)


def _write_anndata(adata: Any, file: Any) -> None:
    """`AnnData.write_h5ad` would mutate `adata`: it makes strings categorical and moves the backing file."""
    anndata = import_single_cell_dependency("anndata")
    mappings = (adata.obs, adata.var, adata.layers, adata.obsm, adata.varm, adata.obsp, adata.varp, adata.uns)
    compat = "0.14" if any(map(_has_reserved_key, mappings)) else "0.13"
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.io.write_elem(file, "/", adata, compat=compat)


def _has_reserved_key(mapping: Any) -> bool:
    """Whether a key is an invalid HDF5 name, such as "CD4/CD8". Only anndata's 0.14 encoding stores those."""
    if any(key == "" or "/" in str(key) for key in mapping):
        return True
    return isinstance(mapping, dict) and any(
        _has_reserved_key(value) for value in mapping.values() if isinstance(value, dict)
    )


def _write_counts(matrix: ExpressionMatrix, file: Any) -> None:
    """Write a matrix that did not come from an AnnData, streaming its blocks into a CSR `X`."""
    pandas = import_single_cell_dependency("pandas")
    genes = matrix.genes
    var_columns = {"gene_ids": genes.ids, "feature_types": genes.feature_types}
    obs = pandas.DataFrame(index=list(matrix.barcodes))
    var = pandas.DataFrame({name: values for name, values in var_columns.items() if values}, genes.names)
    _write_anndata(import_single_cell_dependency("anndata").AnnData(obs=obs, var=var), file)

    file.pop("X", None)
    group = file.create_group("X")
    group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0"})
    group.attrs["shape"] = (len(matrix), len(genes.names))
    data = group.create_dataset("data", (0,), np.float32, maxshape=(None,), chunks=(2**16,))
    indices = group.create_dataset("indices", (0,), np.int32, maxshape=(None,), chunks=(2**16,))
    row_lengths = [np.zeros(1, dtype=np.int64)]
    blocks = map_cell_blocks(lambda index: matrix.read_block(index).sorted_indices(), len(matrix), "Writing")
    for block in blocks:
        row_lengths.append(np.diff(block.indptr))
        _append_values(data, block.data)
        _append_values(indices, block.indices)
    indptr = np.concatenate(row_lengths).cumsum()
    group["indptr"] = indptr.astype(np.int32) if indptr[-1] < 2**31 else indptr


def _append_values(dataset: Any, values: np.ndarray) -> None:
    old_length = len(dataset)
    dataset.resize((old_length + len(values),))
    dataset[old_length:] = values
