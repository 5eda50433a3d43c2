import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import metrics as sk

from covey import metrics
from covey.exceptions import InputError
from covey.plots.silhouettes import plot_silhouettes
from covey.runtime import use_threads

SCALE_INVARIANT_METRICS = [
    metrics.silhouette,
    metrics.davies_bouldin,
    metrics.calinski_harabasz,
    metrics.dbcv,
]


def make_blobs(cluster_size=100, d=2):
    labels = np.tile(np.arange(3), cluster_size)
    return np.random.default_rng(0).normal(size=(3 * cluster_size, d)) + 10 * np.eye(3, d, -1)[labels], labels


def make_rings():
    angles = np.linspace(0, 2 * np.pi, 100, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([circle, 5 * circle]), np.repeat([0, 1], 100)


@pytest.mark.parametrize("d", [1, 3, 30])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
def test_silhouettes_match_scikit_learn(metric, d):
    X, labels = make_blobs(400, d)
    labels[:30], labels[400:1100] = np.arange(10, 40) // 2 * np.arange(30).clip(0, 1), 1
    expected = sk.silhouette_samples(
        cdist(X, X, metric.replace("manhattan", "cityblock")) * (1 - np.eye(1200)),
        labels,
        metric="precomputed",
    )
    assert metrics.silhouette_samples(X, labels, metric=metric) == pytest.approx(expected, abs=1e-9)


def test_input_formats_and_metrics_give_consistent_scores():
    X, labels = make_blobs(20)
    expected = metrics.silhouette(X, labels)
    assert metrics.silhouette(cdist(X, X), labels, metric="precomputed") == pytest.approx(expected)
    assert metrics.silhouette(csr_array(X), labels) == pytest.approx(expected)
    assert metrics.silhouette(np.asfortranarray(X), labels) == expected
    cubic = sk.silhouette_score(X, labels, metric="minkowski", p=3)
    assert metrics.silhouette(X, labels, metric="minkowski", p=3) == pytest.approx(cubic)
    haversine_score = sk.silhouette_score(np.radians(5 * X), labels, metric="haversine")
    assert metrics.silhouette(5 * X, labels, metric="haversine") == pytest.approx(haversine_score)
    precomputed_score = metrics.dbcv(cdist(X, X), labels, metric="precomputed", n_dimensions=2)
    assert precomputed_score == pytest.approx(metrics.dbcv(X, labels))


def test_wide_sparse_input_matches_dense_without_densifying():
    X, labels = make_blobs(20, 150)
    X[X < 1], X[3], labels[1] = 0, np.maximum(X[0], 1) * (X[0] >= 1), -1
    for score in (*SCALE_INVARIANT_METRICS, metrics.inertia):
        assert score(csr_array(X), labels) == pytest.approx(score(X, labels))
    wide_matrix = csr_array(X)
    cosine_score = metrics.silhouette(X, labels, metric="cosine")
    wide_matrix.resize(60, 5_000_000)
    assert metrics.silhouette(wide_matrix, labels, metric="cosine") == pytest.approx(cosine_score)
    X[5, 7] = np.inf
    with pytest.raises(InputError, match="Row 5, column 7"):
        metrics.silhouette(csr_array(X), labels)


def test_distant_cluster_causes_no_precision_loss():
    X, labels = make_blobs(30, 20)
    X[labels == 2] += 1e9
    expected = sk.silhouette_samples(cdist(X, X), labels, metric="precomputed")
    assert metrics.silhouette_samples(X, labels) == pytest.approx(expected, abs=1e-9)


def test_sampled_rows_are_scored_exactly():
    X, labels = make_blobs()
    sampled = metrics.silhouette_samples(X, labels, sample_size=40)
    scored = ~np.isnan(sampled)
    assert scored.sum() == 40
    assert sampled[scored] == pytest.approx(metrics.silhouette_samples(X, labels)[scored])


def test_centroid_metrics_match_scikit_learn():
    X, labels = make_blobs(50, 4)
    labels[:20] = np.arange(20) // 3
    assert metrics.davies_bouldin(X, labels) == pytest.approx(sk.davies_bouldin_score(X, labels))
    assert metrics.calinski_harabasz(X, labels) == pytest.approx(sk.calinski_harabasz_score(X, labels))
    squares = sum(np.square(X[labels == k] - X[labels == k].mean(axis=0)).sum() for k in set(labels))
    assert metrics.inertia(X, labels) == pytest.approx(squares)


@pytest.mark.parametrize("d", [2, 12])
@pytest.mark.parametrize("score", SCALE_INVARIANT_METRICS)
def test_invariance_to_offset_scale_row_order_and_thread_count(score, d):
    X, labels = make_blobs(d=d)
    expected = score(X, labels)
    order = np.random.default_rng(1).permutation(300)
    assert type(expected) is float
    for transformed in (X + 1.7e9, X * 1e-9, X * 1e200, X * 1e-200, np.column_stack([X, np.full(300, 7)])):
        assert score(transformed, labels) == pytest.approx(expected, rel=1e-5)
    assert score(X.round()[order], labels[order]) == pytest.approx(score(X.round(), labels), rel=1e-12)
    with use_threads(1):
        assert score(X, labels) == expected


def test_noise_is_not_a_cluster():
    X, labels = make_blobs()
    noisy = np.vstack([X, np.random.default_rng(1).uniform(-20, 30, (60, 2))])
    noisy[-1] = np.nan
    for noisy_labels in (np.append(labels, [-1] * 60), [*map(str, labels), *[None] * 60]):
        assert metrics.silhouette(noisy, noisy_labels) == pytest.approx(0.82, abs=0.01)
        assert np.isnan(metrics.silhouette_samples(noisy, noisy_labels)[300:]).all()
        for score in (metrics.davies_bouldin, metrics.calinski_harabasz, metrics.inertia):
            assert score(noisy, noisy_labels) == score(X, labels)
        assert metrics.dbcv(noisy, noisy_labels) == pytest.approx(metrics.dbcv(X, labels) * 300 / 360)


def test_concentric_rings_score_poorly_by_centroids_and_well_by_density():
    X, labels = make_rings()
    assert metrics.davies_bouldin(X, labels) == metrics.davies_bouldin(X + 1e6, labels) == np.inf
    assert metrics.dbcv(X, labels) > 0.5 > 0 > metrics.dbcv(X, X[:, 0] > 0)


def test_duplicate_rows():
    X = np.repeat([[0.1, 0.7], [10.3, 0.2]], 5, axis=0)
    labels = np.repeat([0, 1], 5)
    assert [score(X, labels) for score in SCALE_INVARIANT_METRICS] == [1, 0, np.inf, 1]
    assert [score(0 * X + 0.1, labels) for score in SCALE_INVARIANT_METRICS] == [0, np.inf, 0, 0]


def compute_reference_dbcv(X, labels):
    distances = cdist(X, X)
    cores = np.zeros(len(X))
    internal_points = {}
    sparseness = {}
    for k in set(labels):
        members = np.flatnonzero(labels == k)
        for i in members:
            cores[i] = np.mean(distances[i, members[members != i]] ** -X.shape[1]) ** (-1 / X.shape[1])
        edges = [
            (max(distances[i, j], cores[i], cores[j]), distances[i, j], i, j)
            for i in members
            for j in members
        ]
        components, tree = np.arange(len(X)), []
        for reachability, _, i, j in sorted(edges):
            if components[i] != components[j]:
                components[components == components[i]] = components[j]
                tree.append((reachability, i, j))
        internal_points[k] = [i for i in members if sum(i in edge[1:] for edge in tree) > 1]
        sparseness[k] = max(
            reachability for reachability, i, j in tree if i in internal_points[k] and j in internal_points[k]
        )
    reachabilities = np.maximum(distances, np.maximum.outer(cores, cores))
    total = 0
    for k in internal_points:
        separation = min(
            reachabilities[np.ix_(internal_points[k], internal_points[other_cluster])].min()
            for other_cluster in internal_points
            if other_cluster != k
        )
        total += np.mean(labels == k) * (separation - sparseness[k]) / max(separation, sparseness[k])
    return total


@pytest.mark.parametrize("d", [1, 2, 7])
def test_dbcv_matches_brute_force(d):
    X, labels = make_blobs(30, d)
    assert metrics.dbcv(X, labels) == pytest.approx(compute_reference_dbcv(X, labels))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_dbcv_is_equal_with_prim_and_boruvka(metric, monkeypatch):
    X, labels = make_blobs(40, 3)
    expected = metrics.dbcv(X, labels, metric=metric)
    monkeypatch.setattr("covey.metrics.density_validity._MAX_PRIM_POINTS", 0)
    assert metrics.dbcv(X, labels, metric=metric) == pytest.approx(expected)


def test_dbcv_handles_high_dimensions_and_tiny_clusters():
    X, labels = make_blobs(10, 2000)
    labels[:6] = [5, 6, 6, 7, 7, 7]
    assert -1 < metrics.dbcv(X * 1e-3, labels) < 1


@pytest.mark.parametrize(
    ("X", "labels", "options", "message"),
    [
        ([1, 2, 3], [0, 1], {}, "each of the 3 rows"),
        ([1, 2, 3], [0, 0, -1], {}, "two or more besides the noise"),
        ([1, 2, 3], [-1, -1, -1], {}, "Every row is noise"),
        ([1, 2, 3], [0, 1, 2], {}, "every label is different"),
        ([np.nan, 2, 3], [1, 0, 0], {}, "Row 0, column 0 holds nan"),
        (["a", "b", "c"], [1, 0, 0], {}, "array of numbers"),
        ([0, 2, 3], [1, 0, 0], {"metric": "cosine"}, "Row 0 is all zeros"),
        ([1, 2, 3], [1, 0, 0], {"metric": "haversine"}, "latitude"),
        ([1, 2, 3], [1, 0, 0], {"metric": "precomputed"}, "square"),
        ([1, 2, 3], [1, 0, 0], {"sample_size": 0}, "sample_size"),
    ],
)
def test_invalid_input_raises(X, labels, options, message):
    with pytest.raises(InputError, match=message):
        metrics.silhouette(X, labels, **options)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_symmetric_gemm_matches_per_row_gemm(metric):
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 7, 1100)
    points = rng.normal(size=(1100, 40)) + labels[:, None]
    points[:50] = points[50:100]
    unsampled = metrics.silhouette_samples(points, labels, metric=metric)
    sampled = metrics.silhouette_samples(points, labels, metric=metric, sample_size=600)
    np.testing.assert_allclose(unsampled[np.isfinite(sampled)], sampled[np.isfinite(sampled)], atol=1e-10)


@pytest.mark.parametrize("form", ["direct", "gemm", "symmetric gemm", "sparse"])
@pytest.mark.parametrize("score", [*SCALE_INVARIANT_METRICS, metrics.inertia])
def test_weights_equal_repeated_rows(score, form):
    X, labels = make_blobs(150, {"direct": 2, "gemm": 12, "symmetric gemm": 40, "sparse": 120}[form])
    weights = np.random.default_rng(1).integers(0, 4, 450)
    labels[:9], weights[:9] = [-1, -1, 7, 8, 9, 9, 5, 5, 5], [2, 0, 0, 3, 1, 2, 1, 1, 1]
    convert = csr_array if form == "sparse" else np.asarray
    copied = X.repeat(weights, axis=0), labels.repeat(weights)
    expected = score(*copied)
    if reference_score := getattr(sk, f"{score.__name__}_score", None):
        assert expected == pytest.approx(reference_score(*(array[copied[1] >= 0] for array in copied)))
    assert score(convert(X), labels, sample_weight=weights) == pytest.approx(expected)


@pytest.mark.parametrize("score", [metrics.silhouette, metrics.dbcv])
def test_precomputed_duplicates_equal_weighted_points(score):
    X, labels = make_blobs(20)
    weights = np.random.default_rng(1).integers(0, 4, 60)
    options = {"metric": "precomputed"}
    if score is metrics.dbcv:
        options["n_dimensions"] = 2
    copies = X.repeat(weights, axis=0)
    expected = pytest.approx(score(X, labels, sample_weight=weights))
    assert score(cdist(copies, copies), labels.repeat(weights), **options) == expected
    assert score(cdist(X, X), labels, sample_weight=weights, **options) == expected


@pytest.mark.parametrize("score", SCALE_INVARIANT_METRICS)
def test_uniform_weights_have_no_effect(score):
    X, labels = (array[np.arange(400) % 300] for array in make_blobs())
    assert score(X, labels, sample_weight=np.full(400, 1 / 400)) == pytest.approx(score(X, labels))


def test_weighted_sample_is_independent_of_row_order():
    X, labels = (array[np.arange(300) % 60] for array in make_blobs())
    weights = np.random.default_rng(0).lognormal(size=300)
    forward, backward = (
        metrics.silhouette(X[::step], labels[::step], sample_weight=weights[::step], sample_size=20)
        for step in (1, -1)
    )
    assert forward == pytest.approx(backward)


def test_plot_silhouettes_shows_mean():
    X, labels = make_blobs()
    figure = plot_silhouettes(metrics.silhouette_samples(X, labels), labels)
    texts = [text.get_text() for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))]
    assert f"Mean silhouette {sk.silhouette_score(X, labels):.2f}" in texts


def test_sample_includes_heavy_rows():
    X, labels = make_blobs(1000)
    weights = np.ones(3000)
    X[:6], weights[:6] = X[1:7], 500
    unsampled = metrics.silhouette(X, labels, sample_weight=weights)
    assert unsampled < metrics.silhouette(X, labels) - 0.2
    sampled = metrics.silhouette(X, labels, sample_weight=weights, sample_size=100)
    assert sampled == pytest.approx(unsampled, abs=0.05)


@pytest.mark.parametrize("score", [*SCALE_INVARIANT_METRICS, metrics.inertia])
def test_float32_and_outliers_keep_precision_and_nan_is_reported(score):
    X, labels = make_blobs()
    X = X.astype(np.float32)
    X[-1] = 1e6
    expected = score(X[::-1].astype(np.float64), labels[::-1])
    assert score(X, labels) == pytest.approx(expected, rel=1e-12)
    X[7, 1] = np.nan
    with pytest.raises(InputError, match="Row 7, column 1"):
        score(X, labels)
