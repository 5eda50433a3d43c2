import numpy as np

from covey.stats.outliers import compress_outliers, find_extreme_points


def test_compression_changes_only_extreme_points_and_preserves_their_order():
    points = np.r_[np.random.default_rng(0).normal(5, 1, (100, 2)), [(1e4, 5), (1e12, 5)]]
    compressed = compress_outliers(points)
    assert np.flatnonzero(find_extreme_points(points)).tolist() == [100, 101]
    np.testing.assert_array_equal(compressed[:100], points[:100])
    assert 50 < compressed[100, 0] < compressed[101, 0] < 2000


def test_points_are_unchanged_if_the_bulk_has_no_extent():
    points = np.r_[np.zeros((50, 2)), [(1.0, 1.0)]]
    np.testing.assert_array_equal(compress_outliers(points), points)
