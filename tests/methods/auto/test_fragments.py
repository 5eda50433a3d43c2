import numpy as np

from covey.methods.auto.density_graph import build_density_graph
from covey.methods.auto.fragments import reassign_distant_fragments


def test_distant_fragment_joins_the_surrounding_cluster():
    truth = np.arange(2000) % 2
    points = np.random.default_rng(0).random((2000, 2)) + truth[:, None] * [1.1, 0]
    is_fragment = np.linalg.norm(points - [1.7, 0.5], axis=1) < 0.1
    labels = np.where(is_fragment, 0, truth)
    reassigned = reassign_distant_fragments(build_density_graph(points), labels, np.zeros(2000, dtype=bool))
    assert is_fragment.sum() > 20
    np.testing.assert_array_equal(reassigned, truth)
