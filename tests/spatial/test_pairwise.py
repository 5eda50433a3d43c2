import numpy as np
import pytest
from scipy.spatial.distance import cdist

from covey.exceptions import InputError
from covey.spatial.pairwise import compute_center_distances


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e9), (np.float32, 1e3)])
def test_distances_are_accurate_far_from_origin(dtype, offset):
    rows = np.asfortranarray(np.random.default_rng(0).normal(offset, 1, (30_000, 5)), dtype)
    centers = rows[:7].astype(np.float64)
    distances = compute_center_distances(rows, centers)
    assert distances.dtype == dtype
    np.testing.assert_allclose(distances, cdist(rows, centers), atol=1e-6)


@pytest.mark.parametrize("invalid_value", [np.nan, -np.inf, 1e200])
def test_non_finite_row_is_reported(invalid_value):
    rows = np.ones((40_000, 2))
    rows[35_000, 1] = invalid_value
    with pytest.raises(InputError, match="Row 35000 holds NaN, an infinity"):
        compute_center_distances(rows, np.eye(2))
