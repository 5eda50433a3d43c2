from itertools import pairwise

import numpy as np
import pytest
import sklearn.cluster
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.datasets import make_blobs

import covey
from covey.metrics import adjusted_rand
from covey.spatial.core_distances import compute_core_distances
from covey.spatial.distances import Distance

CENTERS = [(0, 0), (10, 0), (0, 10)]
UNEVEN_BLOBS = make_blobs([150, 120, 80, 60, 40], cluster_std=[0.4, 1, 0.7, 1.5, 0.3], random_state=3)[0]


def make_three_blobs(size, std=1.0):
    return make_blobs([size] * 3, centers=CENTERS, cluster_std=std, random_state=0)


def run_hdbscan(data, **options):
    return covey.cluster(data, "hdbscan", **options)


def assert_same_partition(labels, expected):
    assert np.array_equal(labels < 0, expected < 0) and adjusted_rand(labels, expected) == 1


def compute_mutual_reachability(matrix, k, alpha=1):
    cores = np.sort(matrix)[:, k - 1]
    return np.maximum(matrix / alpha, np.maximum.outer(cores, cores))


@pytest.mark.parametrize(("d", "p"), [(2, 2), (6, 1), (20, 2)])
@pytest.mark.parametrize("min_weight", [1, 7.5, 200])
def test_core_distances_contain_min_weight(d, p, min_weight):
    rng = np.random.default_rng(d)
    points, weights = np.round(rng.standard_t(3, (500, d)), 1), rng.choice([0.125, 1, 3], 500)
    matrix = cdist(points, points, "minkowski", p=p)
    rank = (weights[matrix.argsort()].cumsum(axis=1) < min_weight).sum(axis=1)
    expected = np.sort(matrix)[np.arange(500), rank]
    for data, distance in ((points, Distance.from_name("minkowski", p)), (matrix, Distance("precomputed"))):
        np.testing.assert_allclose(
            compute_core_distances(data, distance, weights, min_weight)[0], expected, rtol=1e-12
        )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 70},
        {"metric": "manhattan"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {
            "metric": "mahalanobis",
            "metric_params": {"VI": np.array([[2, 0.5], [0.5, 1]])},
            "algorithm": "brute",
        },
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": "precomputed"},
    ],
    ids=str,
)
def test_matches_sklearn_without_ties(options):
    data = {"haversine": UNEVEN_BLOBS / 10, "precomputed": cdist(UNEVEN_BLOBS, UNEVEN_BLOBS)}.get(
        options.get("metric"), UNEVEN_BLOBS
    )
    options = {"min_cluster_size": 8, "min_samples": 1, "copy": True, **options}
    options["store_centers"] = None if options.get("metric") == "precomputed" else "both"
    model, reference = covey.HDBSCAN(**options).fit(data), sklearn.cluster.HDBSCAN(**options).fit(data)
    assert_same_partition(model.labels_, reference.labels_)
    np.testing.assert_allclose(model.probabilities_, reference.probabilities_, atol=1e-6)
    np.testing.assert_array_equal(model.predict(data), model.labels_)
    radius = np.median(model.exit_heights_) * 1.001
    assert_same_partition(model.dbscan_clustering(radius, 4), reference.dbscan_clustering(radius, 4))
    for name in ("centroids_", "medoids_") if options["store_centers"] else ():
        np.testing.assert_allclose(
            *(np.sort(getattr(item, name), 0) for item in (model, reference)), atol=1e-5
        )


@pytest.mark.parametrize(("metric", "alpha"), [("euclidean", 1), ("euclidean", 1.3), ("cosine", 0.8)])
def test_heights_are_mutual_reachability_distances(metric, alpha):
    matrix = compute_mutual_reachability(cdist(UNEVEN_BLOBS, UNEVEN_BLOBS, metric), 6, alpha)
    result = run_hdbscan(UNEVEN_BLOBS, min_cluster_size=6, metric=metric, alpha=alpha)
    expected = linkage(squareform(matrix, checks=False), "single")
    np.testing.assert_allclose(result.linkage()[:, 2], expected[:, 2], rtol=1e-6, atol=1e-14)
    np.testing.assert_allclose(result.per_row["core_distances"], matrix.diagonal(), rtol=1e-6, atol=1e-14)


def test_condensed_tree_and_scores_on_small_example():
    result = run_hdbscan(np.array([0, 1, 3, 20, 22, 25, 65.0])[:, None], min_cluster_size=2, min_samples=1)
    tree, nodes = result.facts["condensed_tree"], result.per_cluster["nodes"]
    assert result.labels.tolist() == [0, 0, 0, 1, 1, 1, -1]
    assert tree["parent"].tolist() == [-1, 0, 0] and tree["size"].tolist() == [7, 3, 3]
    assert tree["birth"][nodes].tolist() == [17, 17] and tree["death"][nodes].tolist() == [1, 2]
    np.testing.assert_allclose(result.per_cluster["stabilities"], [2.5 - 3 / 17, 4 / 3 - 3 / 17])
    np.testing.assert_allclose(result.confidence, [1, 1, 1 / 2, 1, 1, 2 / 3, 0])
    np.testing.assert_allclose(result.per_row["outlier_scores"], [0, 0, 1 / 2, 0, 0, 1 / 3, 39 / 40])


@pytest.mark.parametrize(("epsilon", "count"), [(0, 4), (3.5, 3), (6, 2), (1000, 2)])
def test_splits_below_epsilon_are_merged(epsilon, count):
    line = np.add.outer([0, 4, 100, 106], [0, 0.4, 1.0]).reshape(-1, 1)  # gaps of 3, 95 and 5
    options = {"min_cluster_size": 3, "min_samples": 1, "cluster_selection_epsilon": epsilon}
    for method in ("eom", "leaf"):
        assert run_hdbscan(line, cluster_selection_method=method, **options).n_clusters == count


def test_bridge_point_is_noise():
    line = np.array([0, 1, 2, 3, 8, 13, 14, 15, 16.0])[:, None]
    assert run_hdbscan(line, min_cluster_size=3).labels.tolist() == [0, 0, 0, 0, -1, 1, 1, 1, 1]


def test_cut_at_height_matches_dbscan_core_points():
    dbscan = sklearn.cluster.DBSCAN(0.6, min_samples=6).fit(UNEVEN_BLOBS)
    expected = np.where(
        np.isin(np.arange(len(UNEVEN_BLOBS)), dbscan.core_sample_indices_), dbscan.labels_, -1
    )
    expected[np.bincount(expected + 1)[expected + 1] < 6] = -1
    assert_same_partition(run_hdbscan(UNEVEN_BLOBS, min_cluster_size=6).cut(height=0.6).labels, expected)


def test_cuts_by_count_are_nested_and_include_selection():
    result = run_hdbscan(UNEVEN_BLOBS, min_cluster_size=6)
    levels = [result.cut(count).labels for count in range(1, 9)]
    assert [labels.max() + 1 for labels in levels] == list(range(1, 9))
    assert_same_partition(levels[result.n_clusters - 1], result.labels)
    for coarse, fine in pairwise(levels[1:]):
        assert all(len(set(coarse[fine == label])) == 1 for label in range(fine.max() + 1))
    assert "peaks" in str(result.cut(400))


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_cut_through_tied_edges_labels_all_points(metric):
    line = np.array([0, 1, 2, 3, 13, 14, 24, 25, 26, 36, 37.0])[:, None]
    data = cdist(line, line) if metric == "precomputed" else line
    level = run_hdbscan(data, metric=metric, min_cluster_size=2, min_samples=1).cut(3)
    assert level.n_clusters == 3 and level.labels.min() == 0 and np.count_nonzero(np.diff(level.labels)) == 2


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "mahalanobis", "haversine", "precomputed"])
@pytest.mark.parametrize("steps", [(1, 1), (0.4, 1)])
def test_quantization_does_not_fragment_clusters(metric, steps):
    rows, truth = make_three_blobs(500)
    rows = np.round(rows / steps) * steps
    data = {"haversine": rows / 100 + 50, "precomputed": cdist(rows, rows)}.get(metric, rows)
    result = run_hdbscan(data, min_cluster_size=10, metric=metric)
    assert result.n_clusters == 3 and adjusted_rand(result.labels, truth) > 0.99
    assert np.isfinite(result.per_row["outlier_scores"]).all() and "rounded" in str(result)


def test_overlapping_quantized_clusters_are_separated():
    rows, truth = make_three_blobs(20_000, std=1.7)
    result = run_hdbscan(np.round(rows), min_cluster_size=100, min_samples=10)
    assert result.n_clusters == 3 and adjusted_rand(result.labels, truth) > 0.9


def test_weighted_rows_are_not_detected_as_quantized():
    rows = np.round(np.random.default_rng(0).uniform(0, 3000, (20_000, 2)))
    assert not run_hdbscan(
        rows, sample_weight=np.full(20_000, 9), min_cluster_size=50, min_samples=5
    )._fit.notes


@pytest.mark.parametrize("size", [8, 100, 5000])
def test_selected_parameters_are_reported_and_reproducible(size):
    rows, truth = make_three_blobs(size)
    result = run_hdbscan(rows)
    assert result.n_clusters == 3 and adjusted_rand(result.labels, truth) > 0.98
    assert f"min_cluster_size={result.params['min_cluster_size']}" in str(result)
    np.testing.assert_array_equal(run_hdbscan(rows, **result.params).labels, result.labels)


def test_single_cluster_excludes_outliers():
    rows = np.vstack([np.random.default_rng(0).normal(size=(500, 2)), [(30, 0), (0, -20)]])
    for result in (run_hdbscan(rows), run_hdbscan(rows, min_cluster_size=5, allow_single_cluster=True)):
        assert result.n_clusters == 1 and (result.labels == 0).mean() > 0.97
        assert result.labels[-2:].tolist() == [-1, -1]
        assert sorted(result.per_row["outlier_scores"].argsort()[-2:]) == [500, 501]
    assert run_hdbscan(rows, allow_single_cluster=False).n_clusters > 1
    assert covey.HDBSCAN().fit_predict(np.ones((400, 2))).tolist() == [0] * 400


def test_n_clusters_is_rejected():
    with pytest.raises(ValueError, match="finds the number of clusters itself"):
        covey.cluster([0, 1, 2], "hdbscan", n_clusters=2)


def test_min_samples_defaults_to_min_cluster_size():
    assert run_hdbscan(UNEVEN_BLOBS, min_cluster_size=40).params["min_samples"] == 40
    with pytest.raises(ValueError, match=r"min_cluster_size=500 exceeds .* 450"):
        run_hdbscan(UNEVEN_BLOBS, min_cluster_size=500)


def test_predict_reproduces_labels_and_marks_distant_rows_as_noise():
    rows = make_three_blobs(200)[0]
    result = run_hdbscan(rows, min_cluster_size=3, min_samples=1)
    np.testing.assert_array_equal(result.predict(rows), result.labels)
    assert run_hdbscan(rows).predict([[100, 100], [10, 0.1]]).tolist() == [
        -1,
        run_hdbscan(rows).predict([[10, 0]])[0],
    ]


def test_read_only_permuted_matrix_matches_points():
    rows = np.round(2 * make_three_blobs(200, std=2)[0]) / 2
    order = np.random.default_rng(0).permutation(600)
    matrix = cdist(rows[order], rows[order])
    matrix.flags.writeable = False
    result = run_hdbscan(matrix, metric="precomputed", min_cluster_size=10)
    assert_same_partition(result.labels, run_hdbscan(rows, min_cluster_size=10).labels[order])
    assert result.plot().axes and result.profile().is_empty()


def test_estimator_requires_radians_and_excludes_zero_rows():
    with pytest.raises(ValueError, match="radians"):
        covey.HDBSCAN(metric="haversine").fit(UNEVEN_BLOBS)
    model = covey.HDBSCAN(metric="cosine", store_centers="both").fit(
        np.vstack([np.zeros((2, 2)), UNEVEN_BLOBS])
    )
    assert model.labels_[:2].tolist() == model.dbscan_clustering(0.01)[:2].tolist() == [-1, -1]


@pytest.mark.parametrize("rows", [UNEVEN_BLOBS, np.ones((9, 2)), np.repeat(CENTERS, 9, axis=0)], ids=len)
def test_dendrogram_has_one_icicle_per_node(rows):
    result = run_hdbscan(rows)
    icicles = result.plot("dendrogram").axes[0].collections
    sizes = result.facts["condensed_tree"]["size"]
    widths = np.array([np.ptp(item.get_paths()[0].vertices[:, 0]) for item in icicles])
    np.testing.assert_allclose(widths / widths[0], sizes / sizes[0])
