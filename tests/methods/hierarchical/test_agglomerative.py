import tracemalloc

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics.pairwise import haversine_distances

import covey
from covey.cli import main
from covey.methods.hierarchical import linkage_costs, linkage_tree, reciprocal_nn
from covey.metrics import adjusted_rand
from covey.spatial.distances import EARTH_RADIUS_KM

LINKAGES = ["ward", "average", "complete", "single"]
BLOBS, TRUTH = make_blobs([120, 100, 80], centers=[(0, 0), (10, 0), (0, 10)], random_state=0)
parametrize_linkage = pytest.mark.parametrize("linkage", LINKAGES)


def draw_normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def run_agglomerative(data, linkage=None, **options):
    return covey.cluster(data, "agglomerative", linkage=linkage, **options)


def assert_same_tree(actual, expected):
    assert hierarchy.is_valid_linkage(actual) and hierarchy.is_monotonic(actual)
    np.testing.assert_allclose(
        hierarchy.cophenet(actual), hierarchy.cophenet(expected), rtol=1e-6, atol=1e-12
    )


@pytest.fixture(params=["matrix", "rounds"])
def engine(request, monkeypatch):
    monkeypatch.setattr(
        linkage_tree, "_get_max_matrix_size", lambda *_: 10**6 if request.param == "matrix" else 6
    )
    monkeypatch.setattr(linkage_costs, "_CONVEX_HULL_THRESHOLD", 0)


SHAPES = {
    "line": draw_normal(300, 1),
    "plane": draw_normal(400, 2),
    "flat": draw_normal(200, 1) * [1, 2],
    "wide": draw_normal(200, 30),
    "heavy tails": draw_normal(300, 3) / draw_normal(300, 1)[::-1],
    "growing gaps": np.arange(400.0)[:, None] ** 2.01,
    "far from the origin": np.round(draw_normal(300, 2) * 2**20) / 2**20 + 2**30,
    "duplicates": draw_normal(100, 2).repeat(np.arange(100) % 4 + 1, axis=0),
}


@parametrize_linkage
@pytest.mark.parametrize("shape", SHAPES)
def test_tree_matches_scipy(engine, linkage, shape):
    rows = SHAPES[shape]
    assert_same_tree(
        run_agglomerative(rows, linkage, n_clusters=2).linkage(), hierarchy.linkage(rows, linkage)
    )


@pytest.mark.parametrize("linkage", LINKAGES[1:])
@pytest.mark.parametrize("metric", ["manhattan", "minkowski", "cosine", "haversine"])
def test_tree_matches_scipy_for_other_metrics(engine, linkage, metric):
    rows, p = (
        draw_normal(200, 2 if metric == "haversine" else 3) * 20,
        {"p": 3} if metric == "minkowski" else {},
    )
    if metric == "haversine":
        pairs = squareform(haversine_distances(np.radians(rows)), checks=False) * EARTH_RADIUS_KM
    else:
        pairs = pdist(rows, metric.replace("manhattan", "cityblock"), **p)
    actual = run_agglomerative(rows, linkage, n_clusters=2, metric=metric, **p).linkage()
    assert_same_tree(actual, hierarchy.linkage(pairs, linkage))


@parametrize_linkage
def test_read_only_matrix_matches_points(linkage):
    matrix = squareform(pdist(BLOBS))
    matrix.flags.writeable = False
    result = run_agglomerative(matrix, linkage, metric="precomputed")
    assert_same_tree(result.linkage(), hierarchy.linkage(BLOBS, linkage))
    assert adjusted_rand(result.labels, TRUTH) == 1 and np.array_equal(result.predict(matrix), result.labels)


def test_single_linkage_heights_are_gaps_on_line():
    matrix = np.abs(np.subtract.outer([0, 1, 5, 7, 20], [0, 1, 5, 7, 20]))
    assert run_agglomerative(matrix, "single", metric="precomputed").linkage()[:, 2].tolist() == [1, 2, 4, 13]


@pytest.mark.parametrize("linkage", LINKAGES[:3])
def test_every_merge_is_minimal_with_ties(engine, linkage):
    rows = np.indices((7, 6)).reshape(2, -1).T.astype(float)
    distances, active_clusters = squareform(pdist(rows)), {row: [row] for row in range(len(rows))}

    def compute_height(a, b):
        if linkage == "ward":
            gap = np.linalg.norm(rows[a].mean(axis=0) - rows[b].mean(axis=0))
            return gap * np.sqrt(2 * len(a) * len(b) / (len(a) + len(b)))
        return (np.mean if linkage == "average" else np.max)(distances[np.ix_(a, b)])

    for node, (a, b, actual, _) in enumerate(
        run_agglomerative(rows, linkage, n_clusters=2).linkage(), len(rows)
    ):
        left, right = active_clusters.pop(a), active_clusters.pop(b)
        assert actual == pytest.approx(compute_height(left, right))
        assert all(
            compute_height(cluster, third) > actual - 1e-9
            for cluster in (left, right)
            for third in active_clusters.values()
        )
        active_clusters[node] = left + right


def test_dependent_merges_take_few_rounds(monkeypatch):
    compact_clusters, calls = reciprocal_nn._compact_clusters, []

    def record_call(*args):
        calls.append(args)
        return compact_clusters(*args)

    monkeypatch.setattr(reciprocal_nn, "_compact_clusters", record_call)
    result = run_agglomerative(np.arange(5000.0) ** 2, "average", n_clusters=2)
    assert 0 < len(calls) < 20 and result.n_clusters == 2


@parametrize_linkage
def test_memory_is_linear_in_low_dimensions(linkage):
    run_agglomerative(draw_normal(1000, 2), linkage, n_clusters=5)
    tracemalloc.start()
    try:
        run_agglomerative(draw_normal(40_000, 2), linkage, n_clusters=5)
        assert tracemalloc.get_traced_memory()[1] < 120e6
    finally:
        tracemalloc.stop()


def test_oversized_matrix_is_rejected(monkeypatch):
    free = psutil.virtual_memory()._replace(available=10**9)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: free)
    with pytest.raises(ValueError, match=r"Average linkage of 20,000 rows needs 3\.2 GB.*single. or ward"):
        run_agglomerative(draw_normal(20_000, 20), "average")


@parametrize_linkage
def test_n_clusters_is_selected_and_can_be_one(linkage):
    result = run_agglomerative(BLOBS, linkage)
    assert (
        adjusted_rand(result.labels, TRUTH) == 1 and result.params["n_clusters"] == result.curve.chosen == 3
    )
    assert run_agglomerative(draw_normal(500, 2), linkage).n_clusters == 1
    assert run_agglomerative(BLOBS, linkage, n_clusters=range(4, 7)).n_clusters in range(4, 7)
    assert run_agglomerative(np.eye(3).repeat(25, axis=0), linkage).n_clusters == 3
    assert run_agglomerative(np.ones((9, 2)), linkage).linkage()[:, 2].max() == 0


def test_single_linkage_finds_rings_by_default():
    rows, truth = make_circles(600, noise=0.03, factor=0.4, random_state=0)
    assert adjusted_rand(run_agglomerative(rows, "single").labels, truth) == 1


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", "gower"])
def test_non_euclidean_metrics_default_to_average_and_reject_ward(metric):
    table = pd.DataFrame(BLOBS, columns=["a", "b"])
    result = run_agglomerative(table, metric=metric)
    assert result.params["linkage"] == "average" and adjusted_rand(result.labels, TRUTH) == 1
    with pytest.raises(ValueError, match='Use linkage="average"'):
        run_agglomerative(table, "ward", metric=metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_cuts_match_scipy_in_metric_units(metric):
    result = run_agglomerative(draw_normal(150, 3), "average", n_clusters=2, metric=metric)
    matrix = result.linkage()
    height = matrix[-9:-7, 2].mean()
    expected = hierarchy.fcluster(matrix, height, "distance")
    fitted = run_agglomerative(draw_normal(150, 3), "average", distance_threshold=height, metric=metric)
    for level in (result.cut(height=height), result.cut(9), fitted, fitted.cut(3).cut(9)):
        assert level.n_clusters == 9 and adjusted_rand(level.labels, expected) == 1
    assert result.cut(height=matrix[-8, 2]).n_clusters == 8


def test_cut_height_is_inclusive_and_distance_threshold_is_exclusive():
    result = run_agglomerative([0, 1, 3, 7], "single", distance_threshold=2)
    assert (result.n_clusters, result.cut(height=2).n_clusters) == (3, 2)
    with pytest.raises(ValueError, match="not both"):
        run_agglomerative([0, 1, 3, 7], distance_threshold=2, n_clusters=2)


def test_linkage_matrix_includes_zero_weight_and_unlabeled_rows():
    rows, weights = np.vstack([BLOBS, [np.nan, np.nan]]), np.arange(301) % 3
    result = run_agglomerative(rows, n_clusters=3, sample_weight=weights + (np.arange(301) == 300))
    matrix = result.linkage()
    assert hierarchy.is_valid_linkage(matrix) and matrix[-1, 3] == 301 and result.labels[-1] == -1
    assert adjusted_rand(hierarchy.fcluster(matrix, 4, "maxclust"), result.labels) == 1
    axes = result.plot("dendrogram").axes[0]
    assert sum(int(text.get_text()) for text in axes.get_xticklabels()) == 300
    assert matrix[-2, 2] < axes.get_ylim()[1] < matrix[-1, 2]


def test_single_linkage_excludes_outliers_and_plots_clusters():
    isolated_cluster = draw_normal(6, 2) / 10 + 60
    rows = np.vstack([BLOBS, isolated_cluster, np.random.default_rng(0).uniform(-40, 50, (60, 2))])
    result = run_agglomerative(rows, "single")
    assert result.n_clusters == result.params["n_clusters"] == 4 and set(result.labels[300:306]) == {3}
    assert adjusted_rand(result.labels[:300], TRUTH) == 1 and (result.labels[306:] == -1).mean() > 0.8
    assert np.array_equal(result.predict(rows), result.labels)
    assert result.cut(int(result.curve.chosen)).labels.min() == 0
    for level in (result, result.cut(2)):
        sizes = [int(text.get_text()) for text in level.plot("dendrogram").axes[0].get_xticklabels()]
        assert len(sizes) == 25 and np.median(sizes) > 3


def test_deep_tree_is_plotted():
    figure = run_agglomerative(np.arange(3000.0) ** 2, "single", n_clusters=3).plot("dendrogram")
    assert len(figure.axes[0].get_xticklabels()) == 25


def test_cli_plots_dendrogram_by_name(tmp_path, capsys):
    pd.DataFrame(BLOBS, columns=["a", "b"]).to_csv(tmp_path / "blobs.csv", index=False)
    command = ["cluster", str(tmp_path / "blobs.csv"), "--method", "agglomerative"]
    plot_command = [*command, "--plot", str(tmp_path / "tree.svg"), "--picture"]
    assert main([*plot_command, "dip"]) == main([*command, "--picture", "dendrogram"]) == 2
    assert "dendrogram" in capsys.readouterr().err and not (tmp_path / "tree.svg").exists()
    assert not main([*plot_command, "dendrogram"]) and "top 50 branches" in (tmp_path / "tree.svg").read_text(
        "utf-8"
    )


def test_single_linkage_counts_clusters_without_large_branches():
    truth = np.arange(1600) % 8
    points = 20 * np.eye(10)[truth] + np.random.default_rng(0).normal(size=(1600, 10))
    assert covey.cluster(points, "agglomerative", linkage="single").n_clusters == 8
