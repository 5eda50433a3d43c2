import numpy as np
import pytest
from scipy.cluster import hierarchy
from sklearn.datasets import make_blobs

import covey
from covey.metrics import adjusted_rand


def run_divisive(rows, **options):
    return covey.cluster(rows, "divisive", **options)


def test_heights_are_variance_removed_by_each_split():
    rows = np.array([0, 1, 10, 12, 100, 103, 120, 124.0])
    matrix = run_divisive(rows).linkage()
    assert np.square(matrix[:, 2]).sum() == pytest.approx(rows.var())
    assert matrix[-1, 2] == pytest.approx((rows[4:].mean() - rows[:4].mean()) / 2)


def test_first_split_bisects_longest_axis_without_gap():
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((6, 6))).Q
    rows = rng.standard_normal((5000, 6)) * [5, 1, 1, 1, 1, 1]
    assert adjusted_rand(run_divisive(rows @ rotation, n_clusters=2).labels, rows[:, 0] > 0) > 0.6


def test_gap_along_minor_component_is_preferred():
    truth = np.arange(2000) % 2
    rows = np.random.default_rng(0).standard_normal((2000, 2)) * [6, 0.5] + np.outer(truth, [0, 7])
    assert adjusted_rand(run_divisive(rows, n_clusters=2).labels, truth) == 1


def test_middle_of_three_collinear_clusters_is_not_split():
    rows, truth = make_blobs(900, centers=[(-10, 0), (0, 0), (10, 0)], random_state=0)
    assert adjusted_rand(run_divisive(rows).labels, truth) == 1


def test_finds_many_clusters_in_high_dimensions():
    rows, truth = make_blobs(3000, 40, centers=12, random_state=0)
    assert adjusted_rand(run_divisive(rows).labels, truth) > 0.99


@pytest.mark.parametrize("scale", [1e-90, 1, 1e90])
def test_tree_is_valid_at_any_scale_and_depth(scale):
    rows = np.column_stack([0.8 ** np.arange(300), np.zeros(300)]) * scale
    result = run_divisive(rows, n_clusters=2)
    matrix = result.linkage()
    assert hierarchy.is_valid_linkage(matrix) and hierarchy.is_monotonic(matrix) and matrix[-1, 2] > 0
    assert adjusted_rand(result.cut(40).labels, hierarchy.fcluster(matrix, 40, "maxclust")) == 1
    assert (np.diff(result.cut(40).labels) != 0).sum() == 39
