"""The depth is a random variable, so each test bounds a statistic of many samples."""

import numpy as np
import pytest

from covey.validation.density_dip import compute_dip_depth


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("size", [20, 200, 5000])
def test_unimodal_samples_rarely_have_a_dip_at_any_threshold(rng, size):
    distributions = [rng.normal, rng.uniform, rng.lognormal, rng.standard_cauchy]
    samples = [draw(size=size) for draw in distributions for _ in range(150)]
    depths = [compute_dip_depth(sample - np.quantile(sample, rng.uniform(0.2, 0.8))) for sample in samples]
    assert np.mean(np.array(depths) > 0.2) <= 0.05


@pytest.mark.parametrize("distance", [3, 4, 5])
def test_median_depth_of_large_samples_is_near_the_true_depth(rng, distance):
    means = distance * (np.arange(20_000) % 2 - 0.5)
    depths = [compute_dip_depth(rng.normal(means)) for _ in range(100)]
    true_depth = 1 - 2 * np.exp(-(distance**2) / 8) / (1 + np.exp(-(distance**2) / 2))
    assert true_depth - 0.08 < np.median(depths) < true_depth + 0.01


def test_gap_counts_only_at_zero_with_values_on_both_sides(rng):
    samples = np.hstack([rng.uniform(-6, -5, (400, 300)), rng.uniform(5, 6, (400, 300))])
    assert min(map(compute_dip_depth, samples)) > 0.99
    assert np.median([compute_dip_depth(values - 5.5) for values in samples]) < 0.1
    assert max(compute_dip_depth(values[298:]) for values in samples) == 0
