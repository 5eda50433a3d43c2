"""The task handlers, called directly without a server."""

import shlex
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array

import covey
from covey.cli import main
from covey.exceptions import InputError
from covey.methods.registry import METHODS
from covey.runtime import Monitor
from covey.web.protocol import encode_message
from covey.web.tasks import TASKS
from covey.web.tasks.session_cache import SessionCache
from covey.web.tasks.sources import save_initial_data
from covey.web.uploads import INITIAL_DATA_FILE, UploadStore

UPLOAD_KEY = "0" * 16
UPLOAD = {"source": {"kind": "upload", "key": UPLOAD_KEY}}
GALLERY = {"source": {"kind": "gallery", "name": "flame"}}
MIXTURE = {
    "source": {"kind": "mixture", "n_clusters": 4, "n_points": 200, "n_dimensions": 3, "uncorrelated": False}
}


@pytest.fixture
def run_task(tmp_path, birds_file):
    (tmp_path / UPLOAD_KEY).mkdir()
    shutil.copy(birds_file, tmp_path / UPLOAD_KEY)
    cache = SessionCache(tmp_path)

    def run_task(task, request, **overrides):
        response, request = {}, {"method": "kmeans", **request, **overrides}
        request.setdefault("view", request | {"projection": request.get("projection", "best")})

        def send(message):
            assert encode_message(message)
            response.update(message)

        TASKS[task](cache, request, send, Monitor())
        return response

    return run_task


def clear_upload_directory(tmp_path):
    (tmp_path / UPLOAD_KEY / "birds.csv").unlink()
    return tmp_path / UPLOAD_KEY


@pytest.mark.parametrize("method", METHODS)
def test_every_method_matches_the_library_labels_and_plots(run_task, birds_file, method):
    response, expected = run_task("result", UPLOAD, method=method), covey.cluster(birds_file, method)
    assert np.array_equal(response["result"]["labels"], expected.labels)
    chart_names = {chart["name"] for chart in response["charts"]} | ({"paths"} & response["result"].keys())
    assert chart_names >= {"dendrogram", "k-distance", "decision-graph", "dip", "paths", "curve"} & set(
        expected.pictures
    )


@pytest.mark.parametrize(
    "task_request",
    [
        UPLOAD | {"method": "dbscan", "params": {"eps": 0.21}, "columns": ["wing", "<i>bill</i>, mm"]},
        UPLOAD | {"method": "agglomerative", "cut": {"height": 2.5}, "truth": "island", "scale": "none"},
        UPLOAD
        | {"method": "density-peaks", "params": {"halo": True, "min_delta": 1.0}, "cut": {"n_clusters": 5}},
        UPLOAD | {"method": "agglomerative", "metric": "manhattan", "projection": "pca"},
        UPLOAD | {"params": {"n_clusters": 5}, "sample_weight": "mass", "columns": ["wing", "mass"]},
        GALLERY | {"method": "auto", "cut": {"n_clusters": 4}},
        MIXTURE | {"method": "mean-shift", "params": {"cluster_all": False, "bandwidth": 2}},
    ],
)
def test_exported_code_reproduces_the_labels(run_task, task_request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / UPLOAD_KEY)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda self, path, **_: Path(path).touch())
    labels, code, namespace = (
        run_task("result", task_request)["result"]["labels"],
        run_task("code", task_request),
        {},
    )
    exec(code["python"], namespace)
    assert np.array_equal(namespace["result"].labels, labels)
    assert all(main(shlex.split(line)[1:]) == 0 for line in code["command"].splitlines())
    assert np.array_equal(pl.read_csv("labelled.csv")["cluster"], labels)


@pytest.mark.parametrize(
    ("method", "handles"),
    [
        ("kmeans", {"x": "n_clusters"}),
        ("dbscan", {"y": "eps"}),
        ("density-peaks", {"x": "min_density", "y": "min_delta"}),
        ("agglomerative", {"y": "height"}),
        ("hdbscan", {"y": "height"}),
        ("isosplit", {}),
    ],
)
def test_chart_has_its_handles_and_the_caption_of_the_figure(run_task, birds_file, method, handles):
    chart = run_task("result", UPLOAD, method=method)["charts"][0]
    assert {axis: handle["sets"] for axis, handle in (chart["handle"] or {}).items()} == handles
    axes = covey.cluster(birds_file, method).plot(chart["name"]).axes[0]
    caption = axes.texts[0].get_text()
    assert caption and chart["note"].endswith(caption)
    assert (chart["x"]["low"], chart["x"]["high"]) == pytest.approx(axes.get_xlim(), rel=0.02)


def test_weights_and_metric_are_passed_to_the_library(run_task, birds_file):
    assert run_task("data", UPLOAD)["weight_columns"] == ["wing", "mass", "<i>bill</i>, mm"]
    for options in ({"sample_weight": "mass"}, {"metric": "cosine"}):
        task_request = UPLOAD | options | {"params": {"n_clusters": 7}, "methods": ["kmeans"]}
        labels = run_task("result", task_request)["result"]["labels"]
        assert np.array_equal(labels, covey.cluster(birds_file, "kmeans", n_clusters=7, **options).labels)
        assert not np.array_equal(labels, covey.cluster(birds_file, "kmeans", n_clusters=7).labels)
        expected = covey.cluster(birds_file, "kmeans", **options).labels
        assert np.array_equal(run_task("grid", task_request)["run"]["labels"], expected)


def test_exported_figure_and_code_use_the_projection(run_task):
    pca, best = (
        run_task("picture", UPLOAD, format="png", projection=projection)["bytes"]
        for projection in ("pca", "best")
    )
    code = run_task("code", UPLOAD, projection="pca")
    assert pca != best and "plot('pca')" in code["python"] and "--picture pca" in code["command"]


def test_exported_command_uses_the_original_file_name(run_task):
    source = UPLOAD["source"] | {"name": "R&D's birds.csv"}
    assert shlex.split(run_task("code", {"source": source})["command"])[2] == "R&D's birds.csv"


def test_graph_playback_uses_the_truth_column(run_task, tmp_path):
    nx.write_gml(nx.karate_club_graph(), clear_upload_directory(tmp_path) / "club.gml")
    reference_frames = [
        run_task("watch", UPLOAD, method="leiden", truth=truth)["still"] for truth in (None, "club")
    ]
    assert [frame["stage"] for frame in reference_frames] == ["The result", "The truth"]


def test_agreement_counts_noise_and_excludes_missing_values(run_task, tmp_path):
    (clear_upload_directory(tmp_path) / "a.csv").write_text("x,kind\n1,7\n2,7\n3,-1\n4,\n21,8\n22,8\n23,-1\n")
    result = run_task("result", UPLOAD, truth="kind", columns=["x"], params={"n_clusters": 2})["result"]
    assert result["agreement"] == covey.metrics.adjusted_rand([7, 7, -1, 8, 8, -1], [0, 0, 0, 1, 1, 1])


def test_cut_without_an_equivalent_flag_has_no_command(run_task):
    assert run_task("code", UPLOAD, method="hdbscan", cut={"n_clusters": 2})["command"] is None


def test_params_accept_only_method_parameters(run_task):
    with pytest.raises(InputError, match="no kmeans parameter 'n_jobs'"):
        run_task("result", UPLOAD, params={"n_jobs": 1})


@pytest.mark.parametrize("projection", ["best", "pca", "columns"])
def test_centers_and_covariances_match_their_clusters(run_task, projection):
    task_request = UPLOAD | {"method": "gmm", "params": {"n_clusters": 3}, "projection": projection}
    layout, result = run_task("scene", task_request), run_task("result", task_request)["result"]
    for center, covariance, cluster in zip(
        result["centres"], result["spreads"], result["owners"], strict=True
    ):
        coordinates = np.stack([layout["x"], layout["y"]])[:, result["labels"] == cluster]
        assert np.allclose(center, coordinates.mean(axis=1), atol=1e-3)
        assert np.allclose(covariance, np.cov(coordinates, bias=True), atol=1e-4)


def test_axis_ranges_convert_coordinates_to_original_units(run_task, birds_file):
    layout = run_task("scene", UPLOAD, projection="columns", axes=["mass", "wing"])
    for coordinates, axis in zip((layout["x"], layout["y"]), layout["sides"], strict=True):
        assert np.allclose(
            axis["low"] + coordinates * (axis["high"] - axis["low"]), pl.read_csv(birds_file)[axis["name"]]
        )


def test_clusters_keep_their_previous_colors(run_task):
    first = run_task("result", UPLOAD, params={"n_clusters": 3})["result"]
    previous = {"stride": 1, "labels": first["labels"].tolist(), "colours": [7, 2, 5, 10]}
    second = run_task("result", UPLOAD, params={"n_clusters": 4}, earlier=previous)["result"]
    assert len(set(second["colours"])) == 5
    assert np.mean(second["colours"][second["labels"]] == np.array([7, 2, 5])[first["labels"]]) > 0.7


def make_anndata():
    from anndata import AnnData

    rng = np.random.default_rng(0)
    return AnnData(rng.poisson(np.repeat(rng.gamma(1, 2, (2, 300)), 60, axis=0)).astype(np.float32))


@pytest.mark.parametrize(
    "make_input",
    [
        lambda points: points.tolist(),
        lambda points: pd.DataFrame(points, index=[f"row {index}" for index in range(len(points))]),
        lambda points: csr_array(points),
        lambda points: nx.ring_of_cliques(10, 12),
        lambda points: make_anndata(),
    ],
    ids=["list", "pandas", "sparse", "networkx", "anndata"],
)
def test_initial_data_accepts_every_input_type(run_task, tmp_path, make_input):
    uploads = UploadStore(1)
    save_initial_data(
        uploads.directory, data := make_input(covey.datasets.gaussian_mixture(3, 120, 4).points), {}
    )
    shutil.move(uploads.directory / INITIAL_DATA_FILE, tmp_path)
    uploads.close()
    task_request = {"source": {"kind": "given"}, "projection": "best"}
    task_request["method"] = run_task("data", task_request)["methods"][0]
    labels = run_task("result", task_request)["result"]["labels"]
    assert np.array_equal(labels, covey.cluster(data).labels)
    assert len(run_task("scene", task_request)["x"]) == len(run_task("watch", task_request)["rows"]) == 120
    assert len(run_task("summary", task_request)["descriptions"]) == labels.max() + 1
    assert (
        "cells" in run_task("row", task_request, row=3)
        and run_task("profile", task_request, cluster=0)["confidence"] > 0
    )
    assert np.array_equal(
        pl.read_csv(run_task("table", task_request, format="csv")["bytes"])["cluster"], labels
    )
    assert run_task("code", task_request)["command"] is None


def test_graph_layout_has_nodes_and_edges(run_task, tmp_path):
    graph = nx.karate_club_graph()
    nx.to_pandas_edgelist(graph).to_csv(clear_upload_directory(tmp_path) / "club.csv", index=False)
    methods = run_task("data", UPLOAD)["methods"]
    assert methods[0] == "leiden" and "kmeans" not in methods
    layout = run_task("scene", UPLOAD, method="leiden", projection="best")
    assert len(layout["x"]) == 34 and len(layout["edges"]) == graph.number_of_edges()
    assert len(run_task("watch", UPLOAD, method="leiden")["shots"]) > 1


@pytest.mark.parametrize(
    "text", ["a\n1\n2\n9\n10\n11\n", "a,b\n1,1\n1,1\n1,1\n", "a,b,c\n1,2,3\n,,\n2,,5\n7,8,9\n3,1,4\n"]
)
def test_degenerate_tables_have_finite_coordinates(run_task, tmp_path, text):
    (clear_upload_directory(tmp_path) / "degenerate.csv").write_text(text)
    task_request = UPLOAD | {
        "method": "agglomerative",
        "projection": "best",
        "columns": text.split()[0].split(","),
    }
    layout, result = run_task("scene", task_request), run_task("result", task_request)["result"]
    assert np.isfinite(layout["y"][result["labels"] >= 0]).all()
