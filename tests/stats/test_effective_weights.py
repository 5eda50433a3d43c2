import numpy as np
import pytest
from sklearn.datasets import make_blobs

import covey
from covey.metrics import adjusted_rand

ROWS, TRUTH = make_blobs(1200, centers=[(0, 0), (12, 0), (0, 12)], random_state=0)
parametrize_density_methods = pytest.mark.parametrize(
    "method", ["dbscan", "hdbscan", "density-peaks", "mean-shift"]
)


@parametrize_density_methods
@pytest.mark.parametrize("kind", ["skewed", "two strata"])
def test_survey_weights_create_no_clusters(method, kind):
    rng = np.random.default_rng(0)
    weights = rng.lognormal(0, 1, len(ROWS)) if kind == "skewed" else rng.choice([1, 10], len(ROWS))
    result = covey.cluster(ROWS, method, sample_weight=weights)
    assert result.n_clusters == 3 and adjusted_rand(result.labels, TRUTH) > 0.9


@parametrize_density_methods
@pytest.mark.parametrize(("n_masses", "copies"), [(1, 2000), (4, 100)])
def test_large_point_masses_are_separate_clusters(method, n_masses, copies):
    mass_labels = np.arange(n_masses).repeat(copies)
    rows = np.vstack([ROWS[-300:], np.column_stack([-30 - 20 * mass_labels, -30 + 7 * mass_labels**2])])
    result = covey.cluster(rows, method)
    assert result.n_clusters == 3 + n_masses
    assert adjusted_rand(result.labels, np.append(TRUTH[-300:], 3 + mass_labels)) > 0.98
