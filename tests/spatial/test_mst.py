import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, squareform

from covey.runtime import use_threads
from covey.spatial.distances import Distance
from covey.spatial.knn_table import build_knn_table
from covey.spatial.mst import compute_mst

DISTRIBUTIONS = {
    "far apart": lambda rng, n, d: rng.normal(size=(n, d)) + 40 * rng.normal(size=(9, d))[np.arange(n) % 9],
    "tied": lambda rng, n, d: rng.integers(12, size=(n, d)) + 1.7e9,
    "heavy-tailed": lambda rng, n, d: rng.standard_cauchy(size=(n, d)) ** 3,
}


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("d", "p"), [(1, 2), (2, 2), (6, 2), (20, 2), (2, 1), (3, np.inf), (15, 3)])
@pytest.mark.parametrize("k", [1, 5, 40])
def test_mst_is_connected_and_matches_scipy(distribution, d, p, k):
    points = DISTRIBUTIONS[distribution](np.random.default_rng(d + k), 243, d)
    matrix = cdist(points, points, "minkowski", p=p)
    core_distances = np.sort(matrix)[:, k - 1]
    reachability = np.maximum(matrix, np.maximum.outer(core_distances, core_distances))
    expected = linkage(squareform(reachability, checks=False), "single")[:, 2]
    distance = Distance.from_name("minkowski", p)
    core_distances = core_distances if k > 1 else None
    for sources, targets, lengths in (
        compute_mst(points, distance, core_distances),
        compute_mst(points, distance, core_distances, build_knn_table(points, distance)),
        compute_mst(matrix, Distance("precomputed"), core_distances),
    ):
        np.testing.assert_allclose(lengths, expected, rtol=1e-12)
        np.testing.assert_allclose(lengths, reachability[sources, targets], rtol=1e-12)
        assert connected_components(coo_array((np.ones(242), (sources, targets)), (243, 243)), False)[0] == 1


@pytest.mark.parametrize("n", [1, 2, 3])
def test_mst_of_one_to_three_points(n):
    assert compute_mst(np.arange(n, dtype=float)[:, None] ** 2).lengths.tolist() == [1, 3][: n - 1]


@pytest.mark.parametrize(("n", "d", "levels"), [(40_000, 2, 250), (4000, 6, 5), (2000, 14, 2)])
def test_tie_breaking_is_independent_of_thread_count(n, d, levels):
    rng = np.random.default_rng(0)
    points = rng.integers(levels, size=(n, d)) + 2.0 * levels * rng.integers(4, size=(n, 1))
    with use_threads(1):
        single_threaded = compute_mst(points)
    with use_threads(4):
        np.testing.assert_array_equal(compute_mst(points), single_threaded)
