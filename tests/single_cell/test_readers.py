import sys

import anndata
import h5py
import numpy as np
import pytest
from single_cell.synthetic_counts import (
    generate_anndata,
    log_normalize,
    read_dense_matrix,
    write_10x_directory,
    write_10x_h5,
)

from covey.exceptions import InputError
from covey.single_cell import (
    GeneMetadata,
    block_readers,
    is_single_cell_source,
    read_expression_matrix,
    spool,
    tenx_reader,
)


def write_h5ad(adata, path, convert=lambda matrix: matrix, **options):
    adata.X = convert(adata.X)
    adata.write_h5ad(path, **options)
    return path


def convert_matrix(adata, convert):
    return anndata.AnnData(convert(adata.X), adata.obs, adata.var)


SOURCE_FACTORIES = {
    "AnnData": lambda adata, _: adata,
    "view": lambda adata, _: adata[:, :],
    "in-memory csc": lambda adata, _: convert_matrix(adata, lambda x: x.tocsc()),
    "in-memory dense": lambda adata, _: convert_matrix(adata, lambda x: x.toarray().astype(int)),
    "csr": lambda adata, root: write_h5ad(adata, root / "a.h5ad"),
    "gzip": lambda adata, root: write_h5ad(adata, root / "a.H5AD", compression="gzip"),
    "csc": lambda adata, root: write_h5ad(adata, root / "a.h5ad", lambda x: x.tocsc()),
    "dense": lambda adata, root: write_h5ad(adata, root / "a.h5ad", lambda x: x.toarray()),
    "backed": lambda adata, root: anndata.read_h5ad(write_h5ad(adata, root / "a.h5ad"), "r"),
    "backed csc": lambda adata, root: anndata.read_h5ad(
        write_h5ad(adata, root / "a.h5ad", lambda x: x.tocsc()), "r"
    ),
    "10x v3": lambda adata, root: write_10x_h5(adata, root / "a.h5"),
    "10x v2": lambda adata, root: write_10x_h5(adata, root / "a.h5", 2),
    "directory": lambda adata, root: write_10x_directory(adata, root / "10x"),
    "old directory": lambda adata, root: str(write_10x_directory(adata, root / "10x", compressed=False)),
    "cells as rows": lambda adata, root: write_10x_directory(adata, root / "10x", cells_as_rows=True),
    "named matrix": lambda adata, root: (
        write_10x_directory(adata, root / "10x", prefix="GSM1_") / "GSM1_matrix.mtx.gz"
    ),
}


@pytest.mark.parametrize("source_format", SOURCE_FACTORIES)
def test_every_format_gives_the_same_matrix(source_format, tmp_path, monkeypatch):
    # Force many batches, and a spool on disk.
    monkeypatch.setattr(block_readers, "_MAX_ENTRIES_PER_READ", 20_000)
    monkeypatch.setattr(tenx_reader, "_BYTES_PER_READ", 20_000)
    monkeypatch.setattr(spool, "_MAX_MEMORY_BYTES", 20_000)
    adata = generate_anndata(2200, 60)
    matrix = read_expression_matrix(SOURCE_FACTORIES[source_format](adata.copy(), tmp_path))
    np.testing.assert_array_equal(read_dense_matrix(matrix), adata.X.toarray())
    assert list(matrix.barcodes) == list(adata.obs_names) and matrix.genes.names == list(adata.var_names)


@pytest.mark.parametrize("on_disk", [False, True])
def test_default_layer_is_counts_then_x_then_raw_if_x_is_scaled(on_disk, tmp_path):
    def get_selected_layer(layer=None):
        adata.write_h5ad(tmp_path / "a.h5ad")
        return read_expression_matrix(tmp_path / "a.h5ad" if on_disk else adata, layer).layer

    adata = generate_anndata()
    counts, adata.X = adata.X, log_normalize(adata.X)
    adata.raw = adata.copy()
    assert get_selected_layer() == "X"
    adata.X = adata.X - adata.X.mean(axis=0)
    assert get_selected_layer() == "raw"
    adata.layers["Counts"] = counts
    assert (get_selected_layer(), get_selected_layer("X")) == ("Counts", "X")
    with pytest.raises(InputError, match=r"no layer 'cuonts'\. Did you mean 'Counts'"):
        get_selected_layer("cuonts")


def test_matrix_market_file_without_lists_is_not_single_cell_data(tmp_path):
    directory = write_10x_directory(generate_anndata(), tmp_path / "10x", compressed=False)
    assert is_single_cell_source(directory / "matrix.mtx") and not is_single_cell_source(tmp_path)
    (directory / "barcodes.tsv").unlink()
    assert not is_single_cell_source(directory / "matrix.mtx")
    with pytest.raises(InputError, match=r"needs barcodes\.tsv"):
        read_expression_matrix(directory)


def test_ambiguous_input_is_rejected_with_the_alternatives(tmp_path):
    path = write_10x_h5(generate_anndata(), tmp_path / "a.h5", 2, ("hg19", "mm10"))
    with pytest.raises(InputError, match=r"several genomes.*hg19, mm10"):
        read_expression_matrix(path)
    assert len(read_expression_matrix(path, "mm10")) == 300
    for prefix in ("a_", "b_"):
        write_10x_directory(generate_anndata(), tmp_path / "10x", prefix=prefix)
    with pytest.raises(InputError, match="2 matrices"):
        read_expression_matrix(tmp_path / "10x")


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("matrix.mtx", lambda text: text[: text.rindex(b"\n", 0, 5000)], "header declares"),
        ("matrix.mtx", lambda text: text + b"9999 1 1\n", "damaged"),
        ("matrix.mtx", lambda text: b"", "damaged"),
        ("barcodes.tsv", lambda text: b"barcode\n" + text, "301 barcodes"),
    ],
)
def test_damaged_directory_is_rejected(name, corrupt, message, tmp_path):
    path = write_10x_directory(generate_anndata(), tmp_path, compressed=False) / name
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_expression_matrix(tmp_path)


def test_damaged_or_unrelated_hdf5_file_is_rejected(tmp_path):
    path = write_h5ad(generate_anndata(), tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["X/indices"][5] = 400
    with pytest.raises(InputError, match="out of range"):
        read_dense_matrix(read_expression_matrix(path))
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        read_expression_matrix(path)
    with h5py.File(tmp_path / "weights.h5", "w") as file:
        file["layer"] = np.ones(3)
    with pytest.raises(InputError, match="neither a 10x matrix nor an AnnData"):
        read_expression_matrix(tmp_path / "weights.h5")
    with pytest.raises(InputError, match="no such file"):
        read_expression_matrix(tmp_path / "absent.h5ad")


def test_missing_dependency_is_named_with_its_install_command(tmp_path, monkeypatch):
    path = write_h5ad(generate_anndata(), tmp_path / "a.h5ad")
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"need h5py.*pip install .*anndata h5py"):
        read_expression_matrix(path)


def test_duplicate_gene_names_are_made_unique():
    assert GeneMetadata.from_names(["A", "B", "A", "A-1", "A"]).names == ["A", "B", "A-2", "A-1", "A-3"]
