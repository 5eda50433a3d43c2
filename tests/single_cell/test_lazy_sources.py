"""A Zarr store and an AnnData with a Dask matrix give the counts that they hold."""

import anndata
import dask.array
import numpy as np
import pytest
import zarr
from scipy import sparse

from covey.exceptions import InputError
from covey.loading import load_dataset
from covey.pipeline.options import ReadOptions
from covey.single_cell.anndata_writer import CellAnnotations, write_h5ad

COUNTS = np.random.default_rng(0).poisson(0.5, (30, 12)).astype(np.float32)
CONVERTERS = [np.asarray, sparse.csr_matrix, sparse.csc_matrix]


def assert_counts_are_read_and_written(source, output_path, layer=None):
    matrix = load_dataset(source, ReadOptions(layer=layer)).expression
    np.testing.assert_array_equal(matrix.read_block(0).toarray(), COUNTS)
    write_h5ad(matrix, CellAnnotations({"cluster": np.arange(30) % 2}, {}), output_path)
    written = anndata.read_h5ad(output_path)
    np.testing.assert_array_equal(sparse.csr_array(written.X).toarray(), COUNTS)
    assert written.obs["cluster"].tolist() == ["0", "1"] * 15


@pytest.mark.parametrize("convert", CONVERTERS)
def test_lazy_matrix_is_read(tmp_path, convert):
    lazy_counts = dask.array.from_array(COUNTS, (7, 5)).map_blocks(convert, meta=convert(COUNTS[:0, :0]))
    assert_counts_are_read_and_written(anndata.AnnData(lazy_counts), tmp_path / "out.h5ad")


@pytest.mark.parametrize(("convert", "layer"), list(zip(CONVERTERS, ["X", "raw", None], strict=True)))
def test_zarr_store_is_read(tmp_path, convert, layer):
    adata = anndata.AnnData(convert(COUNTS), layers={"counts": convert(COUNTS)})
    adata.raw = adata
    adata.write_zarr(tmp_path / "cells.zarr")
    assert_counts_are_read_and_written(tmp_path / "cells.zarr", tmp_path / "out.h5ad", layer)


def test_zarr_store_of_another_kind_is_named(tmp_path):
    zarr.save_array(tmp_path / "points.zarr", COUNTS)
    with pytest.raises(InputError, match="Zarr store, but no AnnData"):
        load_dataset(tmp_path / "points.zarr", ReadOptions())
