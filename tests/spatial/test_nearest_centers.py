import numpy as np
import pytest
from scipy.sparse import csr_array

from covey.spatial.nearest_centers import (
    NearestCenters,
    find_nearest_centers,
    find_nearest_labels,
    make_center_search,
)


def assert_matches_brute_force(points, centers, column_weights=None, convert=np.asarray):
    scale = 1 if column_weights is None else column_weights
    distances = np.sqrt((scale * np.square(points[:, None] - centers)).sum(axis=2))
    nearest = find_nearest_centers(convert(points), centers, column_weights)
    sorted_distances = np.sort(np.column_stack([distances, np.full(len(points), np.inf)]))
    assert np.array_equal(nearest.labels, distances.argmin(axis=1))
    np.testing.assert_allclose(
        np.column_stack([nearest.distances, nearest.second_distances]), sorted_distances[:, :2], rtol=1e-7
    )
    if convert is np.asarray:
        bounded = NearestCenters.create_empty(len(points))
        make_center_search(points, centers, column_weights, allow_bounds=True)(
            np.arange(len(points)), bounded
        )
        assert (bounded.distances >= nearest.distances).all()
        assert (bounded.second_distances <= nearest.second_distances).all()
        assert np.array_equal(bounded.labels, nearest.labels)
        assert np.array_equal(find_nearest_labels(points, centers, column_weights), nearest.labels)


@pytest.mark.parametrize("convert", [np.asarray, np.asfortranarray, csr_array])
@pytest.mark.parametrize(("d", "k"), [(1, 1), (2, 40), (3, 2), (9, 90), (40, 1), (40, 2), (70, 25)])
def test_nearest_centers_match_brute_force(d, k, convert):
    rng = np.random.default_rng(d)
    points = rng.normal(size=(700, d))
    centers = rng.normal(size=(k, d))
    for offset, scale in [(0, 1), (1e9, 1), (0, 1e-90), (0, 1e90)]:
        assert_matches_brute_force(points * scale + offset, centers * scale + offset, convert=convert)
    assert_matches_brute_force(points, centers, rng.random((k, d)), convert)


@pytest.mark.parametrize("d", [3, 30])
def test_ties_go_to_lower_index(d):
    rng = np.random.default_rng(0)
    assert_matches_brute_force(
        rng.integers(2, size=(5000, d)).astype(float), rng.integers(2, size=(30, d)).astype(float)
    )


def test_gemm_search_handles_distant_centers_and_points():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(300, 30))
    centers = rng.normal(size=(9, 30))
    assert_matches_brute_force(points, np.vstack([centers, np.full(30, 1e9)]))
    nearest = find_nearest_centers(points * 1e60, centers)
    np.testing.assert_allclose(nearest.distances, np.linalg.norm(points, axis=1) * 1e60)
