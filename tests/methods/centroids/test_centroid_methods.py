"""Properties of k-means, and those that mini-batch k-means and LAC share with it."""

import numpy as np
import pytest
from methods.centroids.synthetic_blobs import THREE_BLOBS, TRUE_LABELS, make_blobs
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

import covey
from covey.exceptions import InputError
from covey.methods.centroids import kmeans, lac, minibatch_kmeans, run_lloyd
from covey.runtime import Cancelled, Monitor, use_monitor, use_threads

KMEANS, MINIBATCH, LAC = kmeans.METHOD, minibatch_kmeans.METHOD, lac.METHOD
parametrize_methods = pytest.mark.parametrize(
    "method", [KMEANS, MINIBATCH, LAC], ids=lambda method: method.name
)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("n_rows", "n_features", "k", "tol"), [(9000, 2, 30, 1e-4), (900, 5, 7, 0), (1500, 40, 12, 1e-3)]
)
def test_kmeans_matches_scikit_learn_from_same_initial_centers(n_rows, n_features, k, tol, container):
    rng = np.random.default_rng(n_features)
    rows, weights = rng.normal(size=(n_rows, n_features)), rng.random(n_rows) + 0.5 if tol == 0 else None
    reference = KMeans(k, init=rows[:k], tol=tol).fit(rows, sample_weight=weights)
    fit = KMEANS.fit_rows(container(rows), weights, init=rows[:k], tol=tol)
    assert np.array_equal(fit.labels, reference.labels_)
    assert fit.facts["n_iter"] == reference.n_iter_
    assert fit.facts["inertia"] == pytest.approx(reference.inertia_)
    np.testing.assert_allclose(fit.centers, reference.cluster_centers_, atol=1e-10)


@pytest.mark.parametrize("steps", [1, 3, 40])
@pytest.mark.parametrize("n_features", [1, 3, 30])
def test_hamerly_bounds_match_naive_lloyd_iterations(n_features, steps):
    rng = np.random.default_rng(steps)
    points, weights = rng.exponential(size=(800, n_features)), 10 ** rng.uniform(-3, 3, 800)
    centers = points[:9]
    for _ in range(steps):
        labels = np.square(points[:, None] - centers).sum(axis=2).argmin(axis=1)
        centers = np.array([np.average(points[labels == k], 0, weights[labels == k]) for k in range(9)])
    np.testing.assert_allclose(run_lloyd(points, weights, points[:9], steps, tol=0).centers, centers)


@parametrize_methods
@pytest.mark.parametrize("max_iter", [1, 50])
def test_poor_initialization_leaves_no_empty_cluster(method, max_iter):
    fit = method.fit_rows(THREE_BLOBS, init=[[0, 0], [0, 0], [500, 500], [900, 0], [0, 0]], max_iter=max_iter)
    assert len(np.unique(fit.labels)) == len(fit.centers) == 5
    assert np.array_equal(fit.predictor.assign(THREE_BLOBS).labels, fit.labels)


@parametrize_methods
@pytest.mark.parametrize("init", ["k-means++", "random", np.arange(12).reshape(6, 2)])
def test_fewer_distinct_points_than_clusters(method, init):
    rows = np.repeat([[0.1, 0.3], [0.1, 9.7], [9.9, 0.3], [9.9, 9.7]], 25, axis=0)
    fit = method.fit_rows(rows, n_clusters=6, init=init)
    assert fit.n_clusters == len(fit.centers) == 4
    assert "only 4 distinct points" in str(fit.notes[0])


@parametrize_methods
@pytest.mark.parametrize("rows", [np.ones((1, 3)), np.full((40, 2), 0.1), sparse.csr_array((5, 4))])
@pytest.mark.parametrize("n_clusters", [None, 2, 10**15])
def test_single_distinct_point_gives_one_cluster(method, rows, n_clusters):
    fit = method.fit_rows(rows, n_clusters=n_clusters)
    assert not fit.labels.any()
    assert fit.facts["inertia"] == 0


@parametrize_methods
def test_initial_centers_determine_label_order(method):
    rows, true_labels = make_blobs([[0, 0], [10, 0], [0, 10]], [20, 50, 90])
    assert np.array_equal(method.fit_rows(rows, init=[[1, 1], [8, 1], [1, 8]]).labels, true_labels)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"init": np.eye(3)}, "2 columns"),
        ({"init": np.eye(2), "n_clusters": 3}, "has 2 centers"),
        ({"init": [[0, np.nan]]}, "Invalid centers in init"),
    ],
)
def test_invalid_initial_centers_raise_input_error(params, message):
    with pytest.raises(InputError, match=message):
        KMEANS.fit_rows(THREE_BLOBS, **params)


@parametrize_methods
def test_weights_are_equivalent_to_shuffled_duplicate_rows(method):
    rng = np.random.default_rng(0)
    rows = (2 * make_blobs([[0, 0], [10, 0], [0, 10]], 200, std=2)[0]).round() / 2
    weights = rng.integers(4, size=600)
    duplicate_indices = rng.permutation(np.arange(600).repeat(weights))
    weighted, repeated = (
        method.fit_rows(rows, weights, n_clusters=8),
        method.fit_rows(rows[duplicate_indices], n_clusters=8),
    )
    assert np.array_equal(weighted.labels[duplicate_indices], repeated.labels)
    assert np.array_equal(weighted.centers, repeated.centers)


@parametrize_methods
@pytest.mark.parametrize("n_features", [5, 30])
def test_result_is_independent_of_thread_count(method, n_features):
    rows, fits = np.random.default_rng(0).random((12_000, n_features), dtype=np.float32), []
    for threads in (1, 3):
        with use_threads(threads):
            fits.append(method.fit_rows(rows, n_clusters=20, max_iter=5, n_init=1))
    assert np.array_equal(fits[0].centers, fits[1].centers)
    assert fits[0].facts == fits[1].facts


@parametrize_methods
@pytest.mark.parametrize(
    "rows",
    [
        THREE_BLOBS + 1.7e9,
        (THREE_BLOBS + 1e5).astype(np.float32),
        THREE_BLOBS * 1e-6,
        THREE_BLOBS * 1e90,
        THREE_BLOBS.round(),
        THREE_BLOBS.repeat(20, axis=1) + 1e9,
        np.c_[THREE_BLOBS, np.full(300, 7.1e20)],
        sparse.csr_array(THREE_BLOBS + 1.7e9),
    ],
)
def test_selection_and_prediction_are_invariant_to_offset_and_scale(method, rows):
    fit = method.fit_rows(rows)
    assert adjusted_rand_score(TRUE_LABELS, fit.labels) == 1
    predicted = fit.predictor.assign(rows)
    assert np.array_equal(predicted.labels, fit.labels)
    np.testing.assert_allclose(predicted.confidence, fit.confidence)


@pytest.mark.parametrize("method", [KMEANS, MINIBATCH], ids=lambda method: method.name)
def test_high_dimensional_sparse_input_is_clustered(method):
    rng, true_labels = np.random.default_rng(0), np.arange(3000) % 4
    columns = true_labels[:, None] * 25_000 + rng.integers(60, size=(3000, 20)) * 401
    rows = sparse.csr_array((np.ones(60_000), columns.ravel(), np.arange(3001) * 20), shape=(3000, 100_000))
    fit = method.fit_rows(rows, np.arange(3000) % 7, n_clusters=4)
    assert adjusted_rand_score(true_labels, fit.labels) == 1


def test_small_distant_cluster_in_large_data_gets_a_center():
    rows, true_labels = make_blobs([[0, 0], [8, 0], [4, 300]], [30_000, 30_000, 4])
    assert adjusted_rand_score(true_labels, KMEANS.fit_rows(rows, n_clusters=3).labels) > 0.99


def test_larger_n_init_lowers_inertia():
    rows = make_blobs(10 * np.mgrid[:4, :4].reshape(2, -1).T, 20)[0]
    single_inertia, best_inertia = (
        KMEANS.fit_rows(rows, n_clusters=16, init="random", n_init=n_init).facts["inertia"]
        for n_init in (1, 30)
    )
    assert best_inertia < single_inertia


@parametrize_methods
@pytest.mark.parametrize("distribution", ["normal", "uniform"])
@pytest.mark.parametrize("n_features", [1, 2, 8])
def test_gaussian_or_uniform_data_gives_one_cluster(method, distribution, n_features):
    rng = np.random.default_rng(n_features)
    fit = method.fit_rows(
        getattr(rng, distribution)(size=(500, n_features)) @ rng.normal(size=(n_features, n_features))
    )
    assert fit.n_clusters == fit.curve.chosen == fit.params["n_clusters"] == 1


@parametrize_methods
def test_selection_finds_eighty_separated_clusters(method):
    rows, true_labels = make_blobs(10 * np.mgrid[:8, :10].reshape(2, -1).T, 30)
    fit = method.fit_rows(rows)
    assert abs(fit.n_clusters - 80) <= 2
    assert adjusted_rand_score(true_labels, fit.labels) > 0.97


@parametrize_methods
def test_selection_stays_within_requested_range(method):
    fit = method.fit_rows(THREE_BLOBS, n_clusters=range(4, 8))
    assert fit.curve.values.tolist() == [4, 5, 6, 7]
    assert fit.n_clusters == fit.curve.values[fit.curve.scores.argmin()]


def test_selection_counts_point_masses_but_ignores_duplicated_rows():
    assert KMEANS.fit_rows(np.repeat([[0, 0], [10, 0], [0, 10]], 100, axis=0)).n_clusters == 3
    assert KMEANS.fit_rows(THREE_BLOBS[::10].repeat(2, axis=0)).n_clusters == 3


@parametrize_methods
def test_last_frame_matches_result_and_fit_is_cancellable(method):
    frames, rows = [], THREE_BLOBS.repeat(2, axis=0)
    with use_monitor(Monitor(on_frame=frames.append)):
        fit = method.fit_rows(rows)
    assert len(frames) > 1
    assert all(len(frame.labels) == 600 and len(frame.centers) == 3 for frame in frames)
    assert adjusted_rand_score(frames[-1].labels, fit.labels) == 1
    monitor = Monitor(on_progress=lambda *_: monitor.cancel())
    with use_monitor(monitor), pytest.raises(Cancelled):
        method.fit_rows(rows, init=np.eye(2))


def test_public_api_gives_same_result_for_sparse_and_dense_input(tmp_path):
    rows = np.random.default_rng(0).poisson(0.02 + np.eye(3).repeat(100, axis=0).repeat(60, axis=1))
    matrix, dense_result = sparse.csr_matrix(rows), covey.cluster(rows, "kmeans")
    result = covey.cluster(matrix, "kmeans")
    assert adjusted_rand_score(TRUE_LABELS, result.labels) == 1
    assert np.array_equal(result.labels, dense_result.labels)
    np.testing.assert_allclose(result.centers, dense_result.centers, atol=1e-12)
    result.save(tmp_path / "fit.covey")
    for new_rows in (matrix, rows):
        assert np.array_equal(covey.load(tmp_path / "fit.covey").predict(new_rows), result.labels)


def test_initial_centers_are_in_input_units():
    result = covey.cluster(
        THREE_BLOBS * 100 + 5000, "kmeans", scale="standard", init=THREE_BLOBS[::100] * 100 + 5000, max_iter=1
    )
    assert np.array_equal(result.labels, TRUE_LABELS)


@parametrize_methods
def test_selection_does_not_split_elongated_clusters(method):
    rng, true_labels = np.random.default_rng(0), np.arange(900) % 6
    rows = (
        rng.normal(size=(900, 12)) * (1 + 3 * np.eye(6, 12)[true_labels]) + 30 * np.eye(6, 12, 6)[true_labels]
    )
    assert method.fit_rows(rows).n_clusters == 6


@parametrize_methods
@pytest.mark.parametrize("outlier_distance", [1e4, 1e9, 1e12])
def test_extreme_outlier_does_not_mask_clusters(method, outlier_distance):
    fit = method.fit_rows(np.vstack([THREE_BLOBS, [outlier_distance, 0.3 * outlier_distance]]))
    assert np.bincount(fit.labels).tolist() == [100, 100, 100, 1]


@parametrize_methods
def test_selection_is_capped_without_gaps_unless_range_is_given(method):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, 12, 1500)
    helix = np.c_[np.cos(angles), np.sin(angles), angles / 4] + rng.normal(scale=0.02, size=(1500, 3))
    fit = method.fit_rows(helix)
    assert 2 <= fit.n_clusters <= 10
    assert "No clear gaps" in str(fit.notes[0])
    assert method.fit_rows(helix, n_clusters=range(2, 40)).n_clusters > 20


@pytest.mark.parametrize("n_features", [10, 100])
def test_imbalanced_clusters_each_get_a_center(n_features):
    centers = np.random.default_rng(0).normal(size=(8, n_features)) * (15 / n_features**0.5 + 0.5)
    rows, true_labels = make_blobs(centers, [7000] + [70] * 7)
    assert all(
        adjusted_rand_score(true_labels, KMEANS.fit_rows(rows, n_clusters=8, random_state=seed).labels) == 1
        for seed in range(3)
    )


@pytest.mark.parametrize(("offset", "outlier_offset"), [(0, 0), (1.7e9, 0), (0, 1e12), (0, 1e80)])
def test_initialization_covers_many_high_dimensional_clusters(offset, outlier_offset):
    rows, true_labels = make_blobs(np.random.default_rng(1).normal(size=(60, 40)) * 5 + offset, 20)
    rows[0] += outlier_offset
    fit = KMEANS.fit_rows(rows, n_clusters=60 + (outlier_offset > 0))
    assert adjusted_rand_score(true_labels[1:], fit.labels[1:]) == 1


def test_distant_initial_centers_do_not_inflate_tolerance():
    rows = np.random.default_rng(0).normal(size=(2000, 2))
    assert KMEANS.fit_rows(rows, init=[[1e12, 0], [1e12, 1], [1e12, 2]]).facts["n_iter"] > 5


@pytest.mark.parametrize("seed", range(3))
def test_no_singleton_center_in_high_dimensional_overlapping_clusters(seed):
    rng = np.random.default_rng(seed)
    true_labels, noise = rng.integers(6, size=12_000), rng.normal(size=(12_000, 100))
    fit = KMEANS.fit_rows(rng.normal(size=(6, 100))[true_labels] * 0.4 + noise, n_clusters=6)
    assert adjusted_rand_score(true_labels, fit.labels) > 0.9
