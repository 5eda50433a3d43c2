"""An .h5ad file is read and written in each of anndata's encodings."""

import anndata
import h5py
import numpy as np
import pytest

import covey


def generate_cells():
    cells = covey.datasets.cell_counts(120, 200, 3, depth=400).to_anndata()
    cells.layers["dense"], cells.layers["counts"] = cells.X.toarray(), cells.X.copy()
    cells.X = np.random.default_rng(0).normal(size=cells.shape).astype(np.float32)
    cells.obs["leiden"], cells.obsm["X_pca"] = 7, np.ones((120, 2))
    return cells


@pytest.mark.parametrize("compat", ["0.13", "0.14"])
def test_counts_layer_is_found_and_output_keeps_the_encoding(tmp_path, compat):
    cells, source, output = generate_cells(), tmp_path / "in.h5ad", tmp_path / "out.h5ad"
    cells.write_h5ad(source, compat=compat)
    result = covey.cluster(source)
    np.testing.assert_array_equal(result.labels, covey.cluster(cells, layer="counts").labels)
    np.testing.assert_array_equal(result.labels, covey.cluster(source, layer="dense").labels)
    result.write_h5ad(output)
    written = anndata.read_h5ad(output)
    assert written.obs[cells.obs.columns].equals(anndata.read_h5ad(source).obs)
    assert written.obs["cluster"].astype(int).tolist() == result.labels.tolist()
    assert written.obsm["X_pca"].shape == (120, 2) and len(written.obsm) == 3
    with h5py.File(source) as before, h5py.File(output) as after:
        assert after["obs"].attrs["encoding-version"] == before["obs"].attrs["encoding-version"]


def test_column_name_with_a_slash_is_written(tmp_path):
    cells = generate_cells()
    cells.obs["CD4/CD8"] = 1.5
    covey.cluster(cells).write_h5ad(tmp_path / "out.h5ad")
    assert (anndata.read_h5ad(tmp_path / "out.h5ad").obs["CD4/CD8"] == 1.5).all()
