import re

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from covey.plots.axis_selection import select_default_axes
from covey.plots.sampling import sample_stratified_rows


def project_points(points, labels):
    selection = select_default_axes(points, labels, [f"c{index}" for index in range(points.shape[1])])
    positions = np.column_stack([axis.positions for axis in selection.axes])
    return [axis.name for axis in selection.axes], positions / positions[1:].std(axis=0)


def test_original_columns_are_preferred_when_they_separate_the_clusters():
    labels = np.arange(300) % 3
    points = np.random.default_rng(0).normal(size=(300, 6))
    points[:, [1, 4]] += 10 * np.eye(3)[labels, :2]
    assert sorted(project_points(points, labels)[0]) == ["c1", "c4"]


@pytest.mark.parametrize("outlier", [0, 1e6])
def test_lda_finds_a_low_variance_separating_direction(outlier):
    rng = np.random.default_rng(0)
    labels = np.arange(400) % 2
    points = 10 * rng.normal(size=(400, 5))
    points[:, 0] = points[:, 1] - points[:, 2] + rng.normal(size=400) + 12 * labels
    points[0, 3] += outlier
    names, positions = project_points(points, labels)
    assert names[0].startswith("discriminant") and sorted(re.findall(r"c\d", names[0])) == ["c0", "c1", "c2"]
    assert abs(np.corrcoef(positions[1:].T)[0, 1]) < 0.05
    assert silhouette_score(positions[1:, :1], labels[1:]) > 0.6


@pytest.mark.parametrize(("n_rows", "n_columns"), [(30, 2000), (100, 90), (400, 500)])
def test_random_labels_are_not_separated(n_rows, n_columns):
    labels = np.arange(n_rows) % 3
    _, positions = project_points(np.random.default_rng(1).normal(size=(n_rows, n_columns)), labels)
    assert silhouette_score(positions, labels) < 0.1


def test_clusters_are_separated_when_columns_outnumber_rows():
    rng = np.random.default_rng(0)
    labels = np.arange(45) % 3
    _, positions = project_points(
        rng.normal(size=(45, 2000)) + 0.4 * rng.normal(size=(3, 2000))[labels], labels
    )
    assert silhouette_score(positions, labels) > 0.7


def test_refinement_separates_clusters_that_overlap_in_the_lda_plane():
    labels = np.arange(800) % 4
    centers = np.array([[0, 0, 0], [0, 0, 12], [40, 0, 6], [0, 40, 6]])
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(12, 12)))[0]
    _, positions = project_points(centers[labels] @ rotation[:3] + rng.normal(size=(800, 12)), labels)
    assert silhouette_score(positions[labels < 2], labels[labels < 2]) > 0.6


def test_single_cluster_is_projected_by_pca():
    points = np.random.default_rng(0).normal(size=(200, 4)) * (1, 9, 1, 4)
    names, _ = project_points(points, np.zeros(200, int))
    assert names == ["principal component 1: +c1", "principal component 2: +c3"]


def test_stratified_sample_contains_every_cluster():
    labels = np.random.default_rng(0).integers(7, size=100_000)
    labels[:3] = 7
    sizes = np.bincount(labels[sample_stratified_rows(labels, 800)])
    assert sizes[7] == 3 and sizes[:7].min() > 60
