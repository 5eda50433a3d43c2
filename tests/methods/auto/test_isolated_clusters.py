import numpy as np
import pytest

import covey


@pytest.mark.parametrize(("n_columns", "size"), [(2, 12), (2, 30), (5, 18), (30, 18)])
def test_finds_isolated_clusters_beside_large_cluster(n_columns, size):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(7), [100 * size] + [size] * 6)
    angles = np.arange(6) * np.pi / 3
    centers = np.vstack(
        [[0, 0], np.column_stack([np.cos(angles), np.sin(angles)]) * (30 + 9 * angles[:, None])]
    )
    result = covey.cluster(rng.normal(size=(len(truth), n_columns)) + centers[truth] @ np.eye(2, n_columns))
    small = result.labels[truth > 0].reshape(6, size)
    assert result.n_clusters == 7 and (small == small[:, :1]).all() and sorted(small[:, 0]) == [*range(1, 7)]


def test_uniform_noise_has_no_isolated_clusters():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(size=(4000, 2)), rng.uniform(-40, 40, (600, 2))])
    assert np.bincount(covey.cluster(points).labels + 1)[1:].min() > 100
