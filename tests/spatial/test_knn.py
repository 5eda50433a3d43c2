import numpy as np
import pytest
from scipy.spatial.distance import cdist

from covey.exceptions import InputError
from covey.spatial.distances import EUCLIDEAN
from covey.spatial.kdtree import build_kdtree
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.knn_table import build_knn_table
from covey.spatial.unique_rows import find_unique_rows


def find_brute_force_neighbors(points, queries, k):
    distances = np.sqrt(np.square(queries[:, None] - points).sum(axis=2))
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "tied": lambda rng, shape: rng.integers(3, size=shape).astype(float),
    "far from the origin": lambda rng, shape: rng.normal(size=shape) + 1.7e9,
    "heavy-tailed": lambda rng, shape: rng.standard_cauchy(size=shape) ** 3,
    "constant": lambda rng, shape: np.full(shape, 7.0),
}


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("d", [1, 2, 7, 30])
@pytest.mark.parametrize(("n", "k"), [(1, 1), (33, 33), (1100, 6)])
def test_neighbors_match_brute_force(distribution, d, n, k):
    rng = np.random.default_rng(d + n)
    points = DISTRIBUTIONS[distribution](rng, (n, d))
    queries = DISTRIBUTIONS[distribution](rng, (50, d))
    for query_points in (None, queries):
        neighbors = find_exact_neighbors(points, query_points, k)
        indices, distances = find_brute_force_neighbors(
            points, points if query_points is None else query_points, k
        )
        np.testing.assert_allclose(neighbors.distances, distances, rtol=1e-12)
        np.testing.assert_array_equal(neighbors.indices, indices)


def test_k_above_point_count_raises():
    with pytest.raises(InputError, match="4 neighbors among 3"):
        find_exact_neighbors(np.eye(3), None, 4)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_kdtree_boxes_are_tight_and_leaves_partition_points(distribution):
    points = DISTRIBUTIONS[distribution](np.random.default_rng(0), (777, 3))
    tree = build_kdtree(points, leaf_size=16)
    np.testing.assert_array_equal(tree.columns.T, points[tree.order])
    np.testing.assert_array_equal(np.sort(tree.order), np.arange(777))
    sizes = (tree.stop - tree.start)[tree.first_leaf :]
    assert sizes.sum() == 777
    assert sizes.max() <= 16
    for start, stop, low, high in zip(tree.start, tree.stop, tree.box_min, tree.box_max, strict=True):
        np.testing.assert_array_equal(tree.columns[:, start:stop].min(axis=1), low)
        np.testing.assert_array_equal(tree.columns[:, start:stop].max(axis=1), high)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize("d", [1, 2, 5])
def test_unique_rows_match_numpy(distribution, d):
    rows = DISTRIBUTIONS[distribution](np.random.default_rng(d), (400, d))
    rows = np.vstack([rows, rows[:50]])
    unique_indices, inverse = find_unique_rows(rows)
    expected, expected_inverse = np.unique(rows, axis=0, return_inverse=True)
    np.testing.assert_array_equal(rows[unique_indices], expected)
    np.testing.assert_array_equal(inverse, expected_inverse)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(("d", "k"), [(1, 8), (2, 13), (3, 32), (5, 9), (9, 12), (20, 16)])
def test_knn_table_matches_brute_force(distribution, d, k):
    neighbors = build_knn_table(DISTRIBUTIONS[distribution](np.random.default_rng(d), (701, d)), EUCLIDEAN, k)
    distances = cdist(neighbors.points, neighbors.points)
    np.testing.assert_allclose(np.sqrt(neighbors.rdists), np.sort(distances)[:, :k], rtol=1e-12)
    np.testing.assert_allclose(
        np.sqrt(neighbors.rdists), np.take_along_axis(distances, neighbors.indices, 1), rtol=1e-12
    )
    assert (np.diff(np.sort(neighbors.indices)) > 0).all()
