import numpy as np
import pytest
from scipy.spatial.distance import cdist

from covey.exceptions import InputError
from covey.runtime import kernel
from covey.spatial.distance_matrix import compute_landmark_mds
from covey.spatial.distances import (
    Distance,
    PairwiseDistances,
    compute_rdist,
    convert_from_rdist,
    convert_to_metric,
)
from covey.spatial.kdtree import build_kdtree, compute_max_box_rdist, compute_min_box_rdist
from covey.spatial.knn import find_exact_neighbors

EXPONENTS = [1, 2, 3.5, np.inf]


@pytest.mark.parametrize("p", EXPONENTS)
@pytest.mark.parametrize("d", [1, 3, 20])
def test_pairwise_distances_and_neighbors_match_scipy(p, d):
    points = np.random.default_rng(d).normal(size=(700, d)) + 1e6
    distance = Distance.from_name("minkowski", p)
    expected = cdist(points, points, "minkowski", p=p)
    for data, data_distance in ((points, distance), (expected, Distance("precomputed"))):
        pairwise = PairwiseDistances(data, data_distance)
        matrix = np.vstack(
            pairwise.map_row_blocks(lambda start, stop, pairwise=pairwise: pairwise(slice(start, stop)))
        )
        np.testing.assert_allclose(matrix, expected, rtol=1e-12)
        np.testing.assert_array_equal(matrix, matrix.T)
        np.testing.assert_array_equal(pairwise(np.array([5, 2]), 100, 650), matrix[[5, 2], 100:650])
        neighbors = find_exact_neighbors(data, None, 4, data_distance)
        np.testing.assert_allclose(neighbors.distances, np.sort(expected)[:, :4], rtol=1e-12)


@kernel
def compute_box_bounds(tree, node, query, point, transform_code):
    rdist = compute_rdist(query, point, tree.p)
    low = compute_min_box_rdist(tree, node, query)
    high = compute_max_box_rdist(tree, node, query)
    return (low, rdist, high, convert_to_metric(convert_from_rdist(rdist, tree.p), transform_code))


@pytest.mark.parametrize("metric", ["cosine", "haversine", "manhattan", "chebyshev"])
def test_box_distances_bound_point_distances(metric):
    distance = Distance(metric)
    points = np.random.default_rng(0).normal(size=(60, 3))
    tree = build_kdtree(points, distance, leaf_size=4)
    query = points[tree.order[-1]]
    for node in range(len(tree.start)):
        for point in points[tree.order[tree.start[node] : tree.stop[node]]]:
            *rdists, metric_distance = compute_box_bounds(tree, node, query, point, distance.transform_code)
            assert rdists == sorted(rdists)
            assert metric_distance == pytest.approx(
                distance.to_metric(np.linalg.norm(query - point, distance.p))
            )


@pytest.mark.parametrize(
    ("metric", "p", "message"),
    [
        ("manhatan", None, "Did you mean 'manhattan'"),
        ("cosine", 3, "belongs to"),
        ("minkowski", 0.5, "at least 1"),
    ],
)
def test_invalid_metric_raises(metric, p, message):
    with pytest.raises(InputError, match=message):
        Distance.from_name(metric, p)


def test_rdist_overflow_raises():
    with pytest.raises(InputError, match='metric="chebyshev"'):
        Distance("minkowski", 80).check_value_range(np.array([[0.0], [1e6]]))


@pytest.mark.parametrize("shape", [(2, 1), (50, 1), (900, 2)])
def test_landmark_mds_preserves_planar_distances(shape):
    points = np.random.default_rng(0).normal(size=shape) * 1e5
    coordinates = compute_landmark_mds(cdist(points, points))
    np.testing.assert_allclose(cdist(coordinates, coordinates), cdist(points, points), atol=1e-4)
