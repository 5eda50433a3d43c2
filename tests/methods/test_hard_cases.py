"""Inputs that clustering libraries often mishandle, tested on every applicable method."""

import signal
import threading

import numpy as np
import pytest
from methods.test_invariants import (
    CENTERS,
    SEPARATED,
    assert_identical,
    assert_recovers_clusters,
    get_overlapping_result,
    run_method,
    run_on_overlapping,
)
from scipy import sparse
from scipy.spatial.distance import cdist

import covey
from covey.methods.registry import METHODS
from covey.metrics import adjusted_rand
from covey.spatial.distances import Distance
from covey.stats.sample import Sample


def make_weighted_locations():
    """Return 18 points in three clusters, their labels, and population-sized weights."""
    rng, truth = np.random.default_rng(0), np.arange(18) % 3
    return CENTERS[truth] + 0.7 * rng.normal(size=(18, 2)), truth, rng.lognormal(13, 1, 18).round()


@pytest.mark.parametrize("method", METHODS)
def test_few_heavy_rows_form_clusters(method):
    rows, truth, populations = make_weighted_locations()
    assert adjusted_rand(run_method(method, rows, sample_weight=populations).labels, truth) == 1


def test_point_mass_detection_is_independent_of_input_format():
    rows, _, weights = make_weighted_locations()
    for points, expected in (
        (rows, False),
        (rows[:5], True),
        (np.mgrid[:3, :6].reshape(2, -1).T * 1.0, True),
    ):
        point_weights = weights[: len(points)]
        assert Sample.from_rows(points, point_weights).has_isolated_point_masses == expected
        assert Sample.from_rows(sparse.csr_array(points), point_weights).has_isolated_point_masses == expected
        assert (
            Sample.from_rows(
                cdist(points, points), point_weights, Distance("precomputed")
            ).has_isolated_point_masses
            == expected
        )


DENSITY_METHODS = ["dbscan", "hdbscan", "density-peaks", "mean-shift", "agglomerative"]


@pytest.mark.parametrize("method", DENSITY_METHODS)
@pytest.mark.parametrize("n_levels", [3, 4, 5])
@pytest.mark.parametrize("n_clusters", [1, 2])
def test_discrete_column_does_not_slice_clusters(method, n_levels, n_clusters):
    rng, truth = np.random.default_rng(0), np.arange(900) % n_clusters
    rating = np.clip(rng.normal((n_levels + 1) / 2, n_levels / 5, 900).round(), 1, n_levels)
    rows = np.column_stack([rng.normal(10 * truth), rating])
    result = run_method(method, rows, if_supported={"linkage": "single"})
    assert_recovers_clusters(method, result.labels, truth)
    assert np.array_equal(result.predict(rows), result.labels)


@pytest.mark.parametrize("method", DENSITY_METHODS)
def test_parallel_lines_are_not_merged(method):
    truth = np.arange(300) % 3
    rows = np.column_stack([np.random.default_rng(0).normal(size=300), 10 * truth])
    labels = run_method(method, rows, if_supported={"linkage": "single"}).labels
    assert all(len(set(truth[labels == label])) == 1 for label in range(labels.max() + 1))


@pytest.mark.parametrize("method", [name for name in METHODS if "precomputed" in METHODS[name].metrics])
def test_distance_matrix_is_not_modified_and_can_be_read_only(method):
    matrix = cdist(SEPARATED, SEPARATED)
    result = run_method(method, matrix, metric="precomputed")
    assert_recovers_clusters(method, result.labels)
    assert np.array_equal(matrix, cdist(SEPARATED, SEPARATED))
    matrix.flags.writeable = False
    assert_identical(run_method(method, matrix, metric="precomputed"), result)


@pytest.mark.parametrize("method", [name for name in METHODS if "n_clusters" in METHODS[name].parameters])
def test_disconnected_clusters_merge_by_distance(method):
    centers = np.repeat([0, 20, 40, 1000, 1020], 50)
    rows = np.random.default_rng(0).normal(size=(250, 2)) + centers[:, None] * (1, 0)
    assert adjusted_rand(run_method(method, rows, n_clusters=2).labels, centers > 500) == 1


@pytest.mark.parametrize("method", ["hdbscan", "agglomerative", "divisive"])
def test_deep_tree_is_plotted(method):
    result = run_method(method, np.arange(3000.0) ** 2, if_supported={"linkage": "single"})
    assert result.plot("dendrogram").axes and len(result.linkage()) == 2999


@pytest.mark.parametrize("method", METHODS)
def test_invalid_latitude_is_rejected(method):
    with pytest.raises(ValueError, match=r"[Ll]atitude"):
        run_method(method, SEPARATED + 400, metric="haversine")


@pytest.mark.parametrize("method", METHODS)
def test_keyboard_interrupt_propagates_and_does_not_affect_next_fit(method):
    stages = []

    def interrupt_after_start(stage, *_):
        if "Clustering" in stages and threading.current_thread() is threading.main_thread():
            signal.default_int_handler(signal.SIGINT, None)
        stages.append(stage)

    with pytest.raises(KeyboardInterrupt):
        run_on_overlapping(method, monitor=covey.Monitor(on_progress=interrupt_after_start))
    assert_identical(run_on_overlapping(method), get_overlapping_result(method))
