import numpy as np
import pytest

from covey.profiling import contrasts


@pytest.mark.parametrize("seed", range(8))
def test_weighted_medians_equal_medians_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=60).round(1)
    labels = rng.permutation(np.arange(60) % 7)
    counts = rng.integers(1, 2 + seed % 3, 60)
    order = np.argsort(values)
    inside, outside = contrasts._compute_medians(values[order], labels[order], counts[order] / 3, 7)

    repeated_values = values.repeat(counts)
    masks = [labels.repeat(counts) == cluster for cluster in range(7)]
    np.testing.assert_allclose(inside, [np.median(repeated_values[mask]) for mask in masks], atol=1e-12)
    np.testing.assert_allclose(outside, [np.median(repeated_values[~mask]) for mask in masks], atol=1e-12)


def test_outside_mean_is_accurate_beside_a_dominant_cluster():
    weights = np.array([1e10, 1e-8])
    contrast = contrasts.compute_numeric_contrast(np.array([0.0, 3.0]), np.arange(2), weights, 2)
    assert contrast.outside.tolist() == pytest.approx([3, 0])
