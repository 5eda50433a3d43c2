import numpy as np
import pytest

from covey.runtime import Cancelled, Monitor, use_monitor, use_threads
from covey.spatial.approximate_knn import find_approximate_neighbors, find_neighbors, should_approximate
from covey.spatial.distances import Distance
from covey.spatial.knn import find_exact_neighbors


def make_blobs(n=6000, n_features=30, separation=2.0, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.normal(size=(n, n_features))
        + separation * rng.normal(size=(8, n_features))[rng.integers(0, 8, n)]
    )


def make_manifold():
    rng = np.random.default_rng(0)
    return np.sin(rng.uniform(size=(6000, 2)) @ rng.normal(size=(2, 30)) * 3)


def compute_recall(neighbors, exact):
    """Compare distances, not indices, so that ties do not count as misses."""
    first_rank = int(not exact.distances[:, 0].any())
    return np.mean(neighbors.distances[:, first_rank:] <= exact.distances[:, -1:] * (1 + 1e-9))


DATASETS = {
    "blobs": make_blobs,
    "single Gaussian": lambda: make_blobs(separation=0),
    "2D manifold": make_manifold,
    "far apart": lambda: make_blobs(separation=1e6),
    "far from the origin": lambda: make_blobs() + 1e9,
    "huge": lambda: make_blobs() * 1e90,
    "heavy tails": lambda: np.random.default_rng(0).standard_cauchy((6000, 20)),
    "ties": lambda: np.random.default_rng(0).integers(0, 2, (6000, 24)).astype(float),
    "duplicates": lambda: np.vstack([make_blobs(3000), np.zeros((3000, 30))]),
    "constant": lambda: np.ones((3000, 20)),
}


@pytest.mark.parametrize("name", DATASETS)
def test_recall_is_95_percent_and_distances_are_exact(name):
    points = DATASETS[name]()
    neighbors = find_approximate_neighbors(points, None, 11)
    assert compute_recall(neighbors, find_exact_neighbors(points, None, 11)) >= 0.95
    expected = np.linalg.norm(points[neighbors.indices] - points[:, None], axis=2)
    np.testing.assert_allclose(neighbors.distances, expected, rtol=1e-12)
    assert (neighbors.distances[:, 0] == 0).all()
    assert (np.diff(neighbors.distances) >= 0).all()
    assert np.diff(np.sort(neighbors.indices)).all()


@pytest.mark.parametrize("k", [2, 400])
def test_recall_for_external_queries_and_large_k(k):
    points = make_blobs()
    queries = make_blobs(1500, seed=1)
    assert (
        compute_recall(
            find_approximate_neighbors(points, queries, k), find_exact_neighbors(points, queries, k)
        )
        >= 0.95
    )


def test_result_is_independent_of_thread_count():
    points = make_blobs(9000)
    with use_threads(1):
        single_threaded = find_approximate_neighbors(points, None, 10)
    with use_threads(3):
        np.testing.assert_array_equal(find_approximate_neighbors(points, None, 10), single_threaded)


def test_search_can_be_cancelled():
    def cancel_after_first_block(stage, done, total):
        if done:
            monitor.cancel()

    monitor = Monitor(cancel_after_first_block)
    with use_threads(1), use_monitor(monitor), pytest.raises(Cancelled):
        find_approximate_neighbors(make_blobs(9000), None, 10)


def test_only_large_high_dimensional_euclidean_search_is_approximate():
    large = np.empty((50_000, 30))
    assert should_approximate(large)
    assert not should_approximate(large[:5000])
    assert not should_approximate(large[:, :3])
    assert not should_approximate(large, large[:100])
    assert not should_approximate(large, None, Distance("manhattan"))
    np.testing.assert_array_equal(
        find_neighbors(make_blobs(500), None, 5), find_exact_neighbors(make_blobs(500), None, 5)
    )
