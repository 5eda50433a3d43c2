import json
import logging
import pickle
import shutil
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from single_cell.synthetic_counts import generate_anndata, log_normalize, write_10x_directory, write_10x_h5

import covey
from covey.api import cell_result
from covey.cli import main
from covey.metrics import adjusted_rand

SAVED_DIRECTORY = Path(__file__).with_name("saved")


@pytest.fixture(autouse=True)
def fast_tsne(monkeypatch):
    tsne = cell_result.fit_tsne
    monkeypatch.setattr(cell_result, "fit_tsne", lambda points: tsne(points, max_iter=12))


@pytest.fixture
def adata():
    """Cell 5 is empty."""
    adata = generate_anndata()
    adata.X = scipy.sparse.csr_matrix(adata.X.multiply((np.arange(300) != 5)[:, None]))
    return adata


def get_true_labels(adata):
    return np.where(np.asarray(adata.X.sum(axis=1)).ravel() > 0, adata.obs["truth"].astype(int), -1)


def test_default_method_recovers_cell_types_and_reports_markers(adata):
    result = covey.cluster(adata)
    assert result.method == "leiden" and adjusted_rand(get_true_labels(adata), result.labels) > 0.95
    assert np.flatnonzero(result.labels < 0).tolist() == [5]
    values = log_normalize(adata.X[result.labels >= 0])
    for cluster, markers in result.profile().groupby("cluster"):
        gene, mean = markers.iloc[0][["column", "value"]]
        cluster_values = values[result.labels[result.labels >= 0] == cluster, adata.var_names.get_loc(gene)]
        assert mean == pytest.approx(cluster_values.mean(), rel=1e-5) and f"Markers: {gene}," in str(result)
    assert "Labeled -1 as empty: 1 cell" in str(result) and "Markers" in result._repr_html_()
    assert result.to_frame().index.tolist() == adata.obs_names.tolist()
    assert list(adata.obs) == ["truth"] and not adata.obsm


def test_labels_are_invariant_to_cell_and_gene_order(adata):
    cells, genes = np.random.default_rng(0).permutation(300), np.arange(400)[::-1]
    np.testing.assert_array_equal(
        covey.cluster(adata[cells, genes]).labels, covey.cluster(adata).labels[cells]
    )


@pytest.mark.parametrize("source_format", ["in memory", "cells.h5ad", "cells.h5", "directory"])
def test_result_can_be_pickled(adata, source_format, tmp_path):
    path = tmp_path / source_format
    writers = {
        "cells.h5ad": anndata.AnnData.write_h5ad,
        "cells.h5": write_10x_h5,
        "directory": write_10x_directory,
    }
    if source_format in writers:
        writers[source_format](adata, path)
    result = covey.cluster(path if source_format in writers else adata, n_init=1)
    copy = pickle.loads(pickle.dumps(result))
    assert str(copy) == str(result) and np.array_equal(copy.predict(adata), result.labels)


def test_other_methods_run_on_principal_components(adata):
    result = covey.cluster(adata, "kmeans", n_clusters=3, reduce="pca:4")
    assert adjusted_rand(get_true_labels(adata), result.labels) > 0.95
    assert result.centers.shape == (3, 4) and result.columns[0] == "component 1"
    assert covey.cluster(adata, n_clusters=2).n_clusters == 2
    assert "Markers" in str(covey.cluster(adata, "agglomerative", n_clusters=3).cut(2))


@pytest.mark.parametrize("option", [{"sheet": 1}, {"scale": "minmax"}, {"transform": "fourier"}])
def test_table_options_are_rejected(adata, option):
    with pytest.raises(ValueError, match=f"{next(iter(option))}="):
        covey.cluster(adata, **option)


def test_predict_matches_genes_by_name_before_and_after_saving(adata, tmp_path, caplog):
    fitted = covey.cluster(adata)
    fitted.save(tmp_path / "a.covey")
    loaded = covey.load(tmp_path / "a.covey")
    assert str(loaded) == str(fitted)
    for result in (fitted, loaded):
        np.testing.assert_array_equal(result.predict(adata[:, ::-1]), fitted.labels)
        np.testing.assert_array_equal(result.predict(adata[7]), fitted.labels[7:8])
    with caplog.at_level(logging.WARNING):
        assert np.mean(loaded.predict(write_10x_h5(adata[:, 8:], tmp_path / "a.h5")) == fitted.labels) > 0.97
    assert "count as not detected" in caplog.text


def test_predict_rejects_incompatible_input():
    result, adata = covey.cluster(generate_anndata()), generate_anndata()
    with pytest.raises(ValueError, match=r"lacks .* genes that were used"):
        result.predict(adata[:, :200])
    with pytest.raises(ValueError, match="matched by name"):
        result.predict(adata.X)
    adata.X = log_normalize(adata.X)
    with pytest.raises(ValueError, match="found in counts, but the AnnData holds logarithms"):
        result.predict(adata)
    with pytest.raises(ValueError, match="not of single cells"):
        covey.cluster(np.eye(4), "kmeans", n_clusters=2).predict(adata)


def test_saved_result_of_version_2_still_predicts():
    stored = json.loads((SAVED_DIRECTORY / "cells" / "v2.json").read_text())
    new = anndata.AnnData(np.array(stored["counts"]), var=pd.DataFrame(index=stored["genes"]))
    assert covey.load(SAVED_DIRECTORY / "cells" / "v2.covey").predict(new).tolist() == stored["labels"]


def test_h5ad_output_preserves_all_input_elements(adata, tmp_path, capsys):
    adata.obs["leiden"], adata.obsm["X_pca"], adata.uns["lab"] = np.arange(300), np.ones((300, 2)), "ours"
    adata.layers["spliced"], adata.raw = adata.X * 2, adata.copy()
    adata.write_h5ad(source := tmp_path / "in.h5ad")
    outputs = ["-o", str(tmp_path / "out.h5ad"), "--plot", str(tmp_path / "map.png")]
    assert main(["cluster", str(source), *outputs, "--truth", "truth"]) == 0
    stdout, out = " ".join(capsys.readouterr().out.split()), anndata.read_h5ad(tmp_path / "out.h5ad")
    assert "the new one is 'leiden_2'" in stdout and "adjusted Rand index 0.9" in stdout
    pd.testing.assert_frame_equal(out.obs[["truth", "leiden"]], adata.obs)
    assert not (out.layers["spliced"] != adata.X * 2).nnz and out.raw.shape == adata.shape
    assert out.uns["lab"] == "ours" and (out.obsm["X_pca"] == 1).all()
    assert out.obs["cluster"].cat.categories.tolist() == ["-1", "0", "1", "2"]
    np.testing.assert_array_equal(out.obs["leiden_2"].astype(int), covey.cluster(source).labels)
    assert out.obsm["X_pca_2"].shape == (300, 50) and np.isnan(out.obsm["X_tsne"]).sum() == 2
    assert (tmp_path / "map.png").stat().st_size > 1000


@pytest.mark.parametrize("source_format", ["directory", "in memory", "view", "backed"])
def test_other_input_formats_are_written_as_complete_h5ad_files(adata, source_format, tmp_path):
    adata.obs["note"] = "text"
    adata.copy().write_h5ad(tmp_path / "in.h5ad")
    source = {
        "directory": lambda: write_10x_directory(adata, tmp_path / "10x"),
        "in memory": lambda: adata,
        "view": lambda: adata[:, :],
        "backed": lambda: anndata.read_h5ad(tmp_path / "in.h5ad", "r"),
    }[source_format]()
    original_dtype, result = adata.obs["note"].dtype, covey.cluster(source)
    result.write_h5ad(tmp_path / "out.h5ad")
    out = anndata.read_h5ad(tmp_path / "out.h5ad")
    assert not (out.X != adata.X).nnz and out.var_names.tolist() == adata.var_names.tolist()
    np.testing.assert_array_equal(out.obs["leiden"].astype(int), result.labels)
    assert adata.obs["note"].dtype == original_dtype and "leiden" not in adata.obs


def test_annotate_requires_the_same_cells(adata):
    result = covey.cluster(adata)
    with pytest.raises(ValueError, match="not those that were clustered"):
        result.annotate(adata[::-1].copy())
    result.annotate(adata)
    assert adata.obs["leiden"].astype(int).tolist() == result.labels.tolist() and "X_tsne" in adata.obsm


def test_input_file_is_never_overwritten_or_kept_open(adata, tmp_path, capsys):
    adata.write_h5ad(source := tmp_path / "in.h5ad")
    directory, before = write_10x_directory(adata, tmp_path / "10x", compressed=False), source.read_bytes()
    assert main(["cluster", str(source), "-o", str(source)]) == 2
    assert main(["cluster", str(directory), "-o", str(directory / "barcodes.tsv")]) == 2
    assert main(["cluster", str(directory), "--save", str(directory / "genes.tsv")]) == 2
    assert capsys.readouterr().err.count("it is the input file") == 3 and source.read_bytes() == before
    result = covey.cluster(source)
    adata[:100].copy().write_h5ad(source)
    with pytest.raises(ValueError, match="has changed since"):
        result.write_h5ad(tmp_path / "out.h5ad")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10x", "in.h5ad"]


def test_cli_labels_barcodes_and_predicts(adata, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_10x_directory(adata, tmp_path / "10x")
    assert main(["cluster", "10x", "-o", "a.csv", "--save", "a.covey", "--resolution", "0.5", "--json"]) == 0
    facts, rows = json.loads(capsys.readouterr().out), pl.read_csv("a.csv")
    assert rows.columns == ["barcode", "cluster", "confidence"] and facts["params"]["resolution"] == 0.5
    assert (
        rows["barcode"].to_list() == adata.obs_names.tolist() and rows["cluster"].to_list() == facts["labels"]
    )
    shutil.rmtree("10x")
    adata.layers["mine"], adata.X = adata.X, None
    adata.write_h5ad("new.h5ad")
    assert main(["predict", "a.covey", "new.h5ad", "--layer", "mine", "-o", "b.h5ad"]) == 0
    assert anndata.read_h5ad("b.h5ad").obs["cluster"].astype(int).tolist() == facts["labels"]
    assert main(["cluster", "a.csv", "-o", "c.h5ad"]) == main(["cluster", "a.csv", "--layer", "X"]) == 2
