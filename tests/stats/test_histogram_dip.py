import numpy as np
import pytest

from covey.stats.histogram_dip import compute_flanking_peaks, find_significant_dips


def test_flanking_peak_is_the_lower_of_the_maxima_on_both_sides():
    heights = np.array([[1, 5, 2, 9, 3, 4], [1, 2, 3, 3, 2, 1]]).T
    assert compute_flanking_peaks(heights).T.tolist() == [[1, 5, 5, 9, 4, 4], [1, 2, 3, 3, 2, 1]]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([0, 50, 5, 60, 0], [2]), ([0, 3, 0, 3, 0], []), ([900, 800, 900], []), ([0, 0, 90], [])],
    ids=["deep", "insignificant", "shallow", "monotonic"],
)
@pytest.mark.parametrize("weight", [1e-3, 1.0, 1e3])
def test_dip_must_be_deep_and_significant_for_any_weight(counts, expected, weight):
    counts = np.array(counts)
    is_dip = find_significant_dips(weight * counts, weight**2 * counts, max_ratio=0.75, min_z_score=2)
    assert np.flatnonzero(is_dip).tolist() == expected
