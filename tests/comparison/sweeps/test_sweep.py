import json
import time
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import covey
from covey.datasets.gallery_registry import GALLERY_CAPTION
from covey.exceptions import InputError
from covey.methods import registry
from covey.runtime import report_progress
from covey.spatial import mst

TRUTH = np.arange(150) % 3
POINTS = np.random.default_rng(0).normal(size=(150, 2)) + np.array([[0, 0], [9, 0], [0, 9]])[TRUTH]
METHOD_NAMES = ["kmeans", "hdbscan", "dbscan"]


@pytest.fixture
def spy_on_fit(monkeypatch):
    """Wrap a method's fit to call `before` first. Returns a list of each call's parameters."""

    def wrap_fit(name, before=lambda params: None):
        method = registry.METHODS[name]
        calls = []

        def fit(sample, params):
            calls.append(params)
            before(params)
            return method.fit(sample, params)

        monkeypatch.setitem(registry.METHODS, name, replace(method, fit=fit))
        return calls

    return wrap_fit


def make_frame():
    return pl.DataFrame({"x": POINTS[:, 0], "y": POINTS[:, 1], "kind": np.array(["a", "b", "c"])[TRUTH]})


def test_every_method_runs_and_the_best_is_a_full_result():
    reported_runs = []
    comparison = covey.compare(POINTS, on_run=reported_runs.append)
    assert [(run.method, run.status) for run in comparison.runs] == [
        (name, "done") for name in registry.METHODS
    ]
    assert sorted(run.name for run in reported_runs) == sorted(registry.METHODS)
    assert [run.rank for run in comparison.ranked()] == list(range(1, len(reported_runs) + 1))
    assert covey.metrics.adjusted_rand(comparison.best.labels, TRUTH) == 1
    assert (comparison.best.predict(POINTS) == comparison.ranked()[0].labels).all()
    assert covey.metrics.adjusted_rand(comparison.consensus().labels, TRUTH) == 1


def test_sweep_runs_equal_standalone_runs():
    methods = ["dbscan", "hdbscan", "agglomerative", "divisive", "density-peaks", "leiden"]
    comparison = covey.compare(make_frame(), methods, sweep=True, truth="kind")
    assert {"dbscan eps=1.4x", "agglomerative linkage=single"} <= {run.name for run in comparison.runs}
    for run in comparison.runs:
        standalone = covey.cluster(make_frame(), run.method, exclude="kind", **run.given)
        assert (standalone.labels == run.labels).all(), run.name
    eps = {run.name: run.params.get("eps") for run in comparison.runs}
    assert eps["dbscan eps=2x"] == pytest.approx(2 * eps["dbscan"])


def test_runs_share_the_mst(monkeypatch):
    calls = []
    compute_prim_mst = mst.compute_prim_mst

    def record_call(*args):
        calls.append(args)
        return compute_prim_mst(*args)

    monkeypatch.setattr(mst, "compute_prim_mst", record_call)
    covey.compare(POINTS, "agglomerative", linkage="single", sweep={"n_clusters": range(2, 8)})
    assert len(calls) == 1


def test_grid_is_expanded_for_methods_that_have_the_parameters():
    sweep = {"n_clusters": [2, 3], "linkage": ["ward", "single"]}
    comparison = covey.compare(POINTS, ["kmeans", "agglomerative", "hdbscan"], sweep=sweep, truth=TRUTH)
    assert [run.n_clusters for run in comparison.runs] == [2, 3, 2, 2, 3, 3, 3]
    assert comparison.ranked()[0].name == "kmeans n_clusters=3"


def test_truth_ranks_runs_is_excluded_and_may_have_missing_values():
    two_class_frame = pd.DataFrame(
        {"x": POINTS[:, 0], "y": POINTS[:, 1], "g": np.where(TRUTH == 1, 1.0, 0.0)}
    )
    two_class_frame.loc[:20, "g"] = None
    comparison = covey.compare(two_class_frame, "kmeans", truth="g", n_clusters="true")
    assert comparison.best.columns == ("x", "y")
    assert comparison.best.n_clusters == 2
    expected = covey.metrics.adjusted_rand(two_class_frame["g"][21:], comparison.best.labels[21:])
    assert comparison.to_frame().loc[0, "adjusted_rand"] == expected
    merged_truth = np.where(TRUTH == 2, 1, 0)
    stretched_points = POINTS * [1, 3]
    best_runs = [
        covey.compare(
            stretched_points, "kmeans", sweep="n_clusters", truth=merged_truth, rank_by=rank_by
        ).ranked()[0]
        for rank_by in (None, "score")
    ]
    assert [run.n_clusters for run in best_runs] == [2, 3]


def test_failed_timed_out_and_skipped_runs_get_a_status(spy_on_fit):
    def loop_forever(_):
        while True:
            report_progress("Waiting")
            time.sleep(0.005)

    covey.compare(POINTS, "agglomerative", metric="manhattan")  # keeps imports out of the timeout
    spy_on_fit("dbscan", loop_forever)
    spy_on_fit("hdbscan", lambda _: 1 / 0)
    comparison = covey.compare(POINTS, [*METHOD_NAMES, "agglomerative"], metric="manhattan", time_limit=1)
    assert [run.status for run in comparison.runs] == ["skipped", "failed", "timed out", "done"]
    assert "ZeroDivisionError" in repr(comparison)
    assert {"failed", "timed out"} <= {text.get_text() for text in comparison.plot().axes[0].texts}
    with pytest.raises(ValueError, match="no result"):
        comparison.result(comparison.runs[1])


def test_cancellation_stops_pending_runs(spy_on_fit):
    monitor = covey.Monitor()

    def cancel_and_wait(_):
        monitor.cancel()
        time.sleep(0.1)

    calls = spy_on_fit("kmeans", cancel_and_wait)
    with pytest.raises(covey.Cancelled):
        covey.compare(POINTS, "kmeans", sweep={"n_clusters": range(1, 99)}, monitor=monitor, n_jobs=1)
    assert len(calls) < 98


def test_checkpoints_resume_only_identical_data_and_parameters(spy_on_fit, tmp_path):
    calls = spy_on_fit("kmeans")
    reported_runs = []

    def run_sweep(points=POINTS, **options):
        calls.clear()
        comparison = covey.compare(
            points, ["kmeans", "dbscan"], sweep=["n_clusters", "eps"], store=tmp_path, **options
        )
        return [
            (run.name, run.labels.tolist(), run.score, dict(run.given), run.params) for run in comparison.runs
        ]

    def interrupt_fourth_run(run):
        reported_runs.append(run)
        if len(reported_runs) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_sweep(on_run=interrupt_fourth_run, n_jobs=1)
    resumed = run_sweep()
    assert len(calls) == 9 - 4
    assert (run_sweep(), len(calls)) == (resumed, 0)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    assert (run_sweep(), len(calls)) == (resumed, 9)
    perturbed = POINTS.copy()
    perturbed[7, 0] += 1e-9
    for change in (
        {"points": perturbed},
        {"random_state": 1},
        {"sample_weight": 1 + TRUTH},
        {"metric": "cosine"},
    ):
        run_sweep(**change)
        assert len(calls) == 9, change


def test_directory_with_unreadable_file_and_special_characters_in_names(tmp_path):
    (directory := tmp_path / "sets").mkdir()
    make_frame().write_csv(directory / "=1+1.csv")
    (directory / "empty.csv").write_text("")
    (directory / "notes.md").write_text("not data")
    comparison = covey.compare(directory, METHOD_NAMES, truth="kind")
    assert comparison.datasets == ("=1+1.csv", "empty.csv")
    assert "Could not use empty.csv" in repr(comparison)
    for name in ("t.xlsx", "t.json", "t.csv"):
        comparison.export(tmp_path / name)
    cell = openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1.csv", "s")
    json_records = json.loads((tmp_path / "t.json").read_text())["runs"]
    assert json_records[0]["dataset"] == "=1+1.csv"
    # CSV output prefixes formula-like text with an apostrophe, so that spreadsheets do not evaluate it.
    escaped_names = {"=1+1.csv": "'=1+1.csv", "empty.csv": "empty.csv"}
    expected = [record | {"dataset": escaped_names[record["dataset"]]} for record in json_records]
    assert pl.read_csv(tmp_path / "t.csv").to_dicts() == expected
    with pytest.raises(ValueError, match="input file"):
        comparison.export(directory / "=1+1.csv")
    with pytest.raises(ValueError, match="several data sets"):
        _ = comparison.best
    named = covey.compare({"<script>$\\x$": POINTS, "b": POINTS[:, :1]}, METHOD_NAMES)
    assert "&lt;script&gt;" in named._repr_html_()
    assert "<script>" not in named._repr_html_()
    named.plot().savefig(tmp_path / "grid.png")


def test_gallery_is_ranked_by_truth_and_captioned():
    comparison = covey.compare(["gallery:flame", covey.datasets.gallery("coil")], "kmeans", n_clusters="true")
    assert [run.n_clusters for run in comparison.runs] == [2, 1]
    assert GALLERY_CAPTION in repr(comparison)
    assert GALLERY_CAPTION in [text.get_text() for text in comparison.plot().axes[0].texts]
    assert comparison.to_frame()["caption"].to_list() == [GALLERY_CAPTION] * 2


def test_graph_precomputed_sparse_and_missing_value_inputs():
    import networkx

    graph = covey.compare(networkx.ring_of_cliques(4, 6))
    assert {run.method for run in graph.ranked()} == {
        name for name, method in registry.METHODS.items() if method.accepts_graphs
    }
    assert graph.best.n_clusters == 4
    assert "modularity" in repr(graph)
    distances = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)
    sparse_counts = sparse.csr_array(
        np.kron(np.eye(3)[TRUTH], np.ones(200)) * np.random.default_rng(0).poisson(0.5, (150, 600))
    )
    with_missing_row = np.vstack([POINTS, [np.nan, np.nan]])
    for data, options in (
        (distances, {"metric": "precomputed"}),
        (sparse_counts, {}),
        (with_missing_row, {}),
    ):
        comparison = covey.compare(
            data, ["kmeans", "agglomerative"], sweep={"n_clusters": [2, 3, 5]}, **options
        )
        assert covey.metrics.adjusted_rand(comparison.best.labels[:150], TRUTH) == 1
        assert (comparison.best.labels == comparison.ranked()[0].labels).all()
        comparison.plot()
    graph.plot()


def test_result_is_rejected_after_the_input_array_changes():
    comparison = covey.compare(points := POINTS.copy(), "kmeans")
    points[0] = 99
    with pytest.raises(ValueError, match="have changed"):
        _ = comparison.best


def test_dask_cluster_gives_the_same_runs():
    from distributed import LocalCluster

    def list_runs(**options):
        runs = covey.compare(
            make_frame(), METHOD_NAMES, sweep={"eps": None, "min_cluster_size": [5, 999]}, **options
        ).runs
        return [(run.name, run.status, run.rank, run.score, run.params) for run in runs]

    with LocalCluster(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        assert list_runs(scheduler=cluster.scheduler_address) == list_runs()
        with cluster.get_client() as client:
            assert list_runs(scheduler=client) == list_runs()
            assert client.status == "running"


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"methods": "kmean"}, "Did you mean 'kmeans'"),
        ({"methods": "kmeans", "without": "K-means"}, "No method is left"),
        ({"methods": "kmeans", "eps": 1}, "no parameter"),
        ({"sweep": {"n_clusters": 3}}, "takes a list"),
        ({"sweep": {"n_clusters": [0]}}, "at least 1"),
        ({"sweep": {"n_clusters": range(1, 10**9)}}, "the limit is 1,000"),
        ({"sweep": "random_state"}, "no usual values"),
        ({"sweep": "eps", "eps": 1}, "both given and swept"),
        ({"n_clusters": "true"}, "needs ground truth"),
        ({"rank_by": "truth"}, "needs ground truth"),
        ({"truth": [1, 2]}, "each of the 150 rows"),
        ({"truth": "kind"}, "no column"),
        ({"time_limit": 0}, "above 0"),
        ({"scheduler": 3}, "takes a Dask client"),
    ],
)
def test_invalid_options_are_rejected(options, expected_message):
    with pytest.raises(InputError, match=expected_message):
        covey.compare(POINTS, **options)


def test_column_equal_to_truth_is_excluded():
    table = pl.DataFrame(POINTS).with_columns(dose=TRUTH * 10.5)
    comparison = covey.compare(table, "kmeans", truth=table["dose"])
    assert "Used 2 columns" in " ".join(comparison.facts()["notes"])
