import numpy as np

from covey.spatial.labels import find_first_indices, relabel_by_first_index


def test_first_indices_and_relabeling():
    labels = np.array([3, 0, 3, 1, 0])
    assert find_first_indices(labels).tolist() == [1, 3, 5, 0]
    assert relabel_by_first_index(labels).tolist() == [0, 1, 0, 3, 1]
