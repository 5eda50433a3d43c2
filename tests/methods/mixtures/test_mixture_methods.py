"""Properties that all four mixture methods share."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from covey.exceptions import InputError
from covey.methods.mixtures import block_gibbs, collapsed_gibbs, dirichlet_process, gmm
from covey.methods.mixtures.component_merging import merge_overlapping_components
from covey.runtime import Cancelled, Monitor, use_monitor, use_threads
from covey.stats.gaussian import MixtureParameters

FINITE_MODULES = [gmm, block_gibbs, collapsed_gibbs]
parametrize_methods = pytest.mark.parametrize(
    "module", [*FINITE_MODULES, dirichlet_process], ids=lambda m: m.METHOD.name
)
parametrize_finite_methods = pytest.mark.parametrize("module", FINITE_MODULES, ids=lambda m: m.METHOD.name)
CENTERS = np.array([(0.0, 0.0), (10.0, 0.0), (0.0, 10.0)])


def make_blobs(n=300, d=2):
    true_labels = np.arange(n) % 3
    return np.pad(CENTERS, [(0, 0), (0, d - 2)])[true_labels] + np.random.default_rng(0).normal(
        size=(n, d)
    ), true_labels


def run_method(module, data, weights=None, **params):
    if module is not gmm:
        params.setdefault("n_sweeps", 30)
    return module.METHOD.fit_rows(data, weights, **params)


def make_edge_cases():
    rng = np.random.default_rng(1)
    points, true_labels = make_blobs()
    large_points, large_labels = make_blobs(9_000)
    binary_labels = np.arange(600) % 2
    return {
        "tiny": (points * 1e-4, true_labels),
        "shifted": (points + 1.7e9, true_labels),
        "repeated column": (np.c_[points, points[:, 0]] * 1e6, true_labels),
        "rank two in eight dimensions": (points @ rng.normal(size=(2, 8)), true_labels),
        "constant column": (np.c_[points, np.full(300, 7.1)], true_labels),
        "high-variance noise column": (
            np.c_[rng.normal(0, 1000, 600), rng.normal(10 * binary_labels)],
            binary_labels,
        ),
        "fifty copies": (np.tile(points, (50, 1)), np.tile(true_labels, 50)),
        "rounded": (large_points.round(), large_labels),
        "rounded column": (rng.normal(12 * binary_labels).round()[:, None], binary_labels),
        "three points": (CENTERS[true_labels], true_labels),
        "half at one point": (np.r_[points, np.full((300, 2), 20.0)], np.r_[true_labels, [3] * 300]),
        "far outlier": (np.r_[points, [(1e9, 1e9)]], np.r_[true_labels, 3]),
        "far groups": (np.r_[points, points + 1e6], np.r_[true_labels, true_labels + 3]),
        "forty columns": make_blobs(d=40),
        "eighty correlated columns": (
            make_blobs(d=6)[0] @ rng.normal(size=(6, 80)) + rng.normal(size=(300, 80)),
            true_labels,
        ),
        "extreme scale ratio": (points * (1e-40, 1e40), true_labels),
        "one blob": (rng.normal(size=(500, 2)), np.zeros(500)),
        "one point": (np.full((400, 4), 3.0), np.zeros(400)),
    }


EDGE_CASES = make_edge_cases()


@parametrize_methods
@pytest.mark.parametrize("case", EDGE_CASES)
def test_edge_cases_recover_true_clusters(module, case):
    points, true_labels = EDGE_CASES[case]
    param_sets = [{}]
    if module in FINITE_MODULES:
        param_sets.append({"n_clusters": len(set(true_labels))})
    for params in param_sets:
        fit = run_method(module, points, **params)
        assert adjusted_rand_score(true_labels, fit.labels) == 1
        np.testing.assert_array_equal(fit.predictor.assign(points).labels, fit.labels)


@pytest.mark.parametrize("module", FINITE_MODULES)
@pytest.mark.parametrize("offset", [300, 1e9, 1e99])
def test_lone_remote_row_is_noise(module, offset):
    points, _ = make_blobs()
    fit = run_method(module, np.r_[points, [(offset, offset)]])
    assert (fit.n_clusters, fit.labels[-1], fit.confidence[-1]) == (3, -1, 0)
    assert not fit.memberships[-1].any()
    assert "scattered_rows_excluded" in [note.code for note in fit.notes]
    new_points = points + np.random.default_rng(0).normal(0, 0.5, points.shape)
    assert fit.labels[:-1].min() == fit.predictor.assign(new_points).labels.min() == 0


@parametrize_methods
def test_fit_recovers_generating_parameters(module):
    rng, covariance = np.random.default_rng(0), np.array([[4.0, 1.5], [1.5, 1.0]])
    points = np.r_[rng.normal((12, -9), 0.5, (1_000, 2)), rng.multivariate_normal((0, 0), covariance, 3_000)]
    fit = run_method(module, points)
    np.testing.assert_allclose(fit.centers, [(0, 0), (12, -9)], atol=0.1)
    np.testing.assert_allclose(fit.per_cluster["weights"], [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(fit.per_cluster["covariances"], [covariance, np.eye(2) / 4], atol=0.2)
    samples, labels = fit.predictor.draw_samples(20_000)
    np.testing.assert_allclose(np.cov(samples[labels == 0].T), covariance, atol=0.25)
    assert fit.facts["log_likelihood_trace"][-1] == pytest.approx(
        fit.predictor.compute_log_density(points).mean(), abs=0.03
    )


@parametrize_methods
def test_memberships_match_true_posterior(module):
    points = np.random.default_rng(0).normal(np.arange(6_000) % 2 * 4 - 2)
    fit = run_method(module, points)
    upper_memberships = fit.memberships[:, fit.centers[:, 0].argmax()]
    np.testing.assert_allclose(upper_memberships, 1 / (1 + np.exp(-4 * points)), atol=0.06)
    np.testing.assert_allclose(fit.confidence, fit.memberships.max(axis=1))


@parametrize_methods
def test_weights_are_equivalent_to_duplicate_rows(module):
    points, true_labels = make_blobs()
    multiplicities = np.arange(300) % 5
    weighted, repeated = (
        run_method(module, points, multiplicities),
        run_method(module, points.repeat(multiplicities, axis=0)),
    )
    np.testing.assert_array_equal(weighted.centers, repeated.centers)
    assert adjusted_rand_score(true_labels, weighted.labels) == 1


@parametrize_methods
def test_normalized_weights_recover_clusters(module):
    points, true_labels = make_blobs()
    weights = np.random.default_rng(0).random(300)
    assert adjusted_rand_score(true_labels, run_method(module, points, weights / weights.sum()).labels) == 1


@parametrize_methods
def test_result_is_independent_of_thread_count(module):
    points, _ = make_blobs(40_000)
    fits = []
    for n_jobs in (1, 3):
        with use_threads(n_jobs):
            fits.append(run_method(module, points, **({} if module is gmm else {"n_sweeps": 3})))
    np.testing.assert_array_equal(fits[0].memberships, fits[1].memberships)


@parametrize_methods
def test_one_frame_per_iteration_and_fit_is_cancellable(module):
    (points, true_labels), frames = make_blobs(), []
    with use_monitor(Monitor(on_frame=frames.append)):
        fit = run_method(module, points)
    assert len(frames) == len(fit.facts["log_likelihood_trace"])
    assert adjusted_rand_score(true_labels, frames[-1].labels) > 0.9
    monitor = Monitor(on_progress=lambda *_: monitor.cancel())
    with use_monitor(monitor), pytest.raises(Cancelled):
        run_method(module, points)


@parametrize_finite_methods
def test_requested_range_is_searched_and_curve_is_returned(module):
    fit = run_method(module, make_blobs()[0], n_clusters=range(2, 7))
    assert list(fit.curve.values) == [2, 3, 4, 5, 6]
    assert fit.curve.values[fit.curve.scores.argmin()] == fit.params["n_clusters"] == fit.n_clusters == 3


@parametrize_finite_methods
def test_more_clusters_than_points_is_reported(module):
    fit = run_method(module, CENTERS.repeat(25, axis=0), n_clusters=6)
    assert fit.n_clusters == len(fit.centers) == 3
    assert "only 3 distinct points" in str(fit.notes[0])


@pytest.mark.parametrize("module", [gmm, dirichlet_process])
def test_small_distant_cluster_is_found_in_large_data(module):
    points = np.r_[make_blobs(30_000)[0], np.random.default_rng(2).normal(60, 1, (10, 2))]
    assert list(np.bincount(run_method(module, points).labels)) == [10_000, 10_000, 10_000, 10]


def test_dirichlet_process_posterior_concentrates_on_true_count():
    fit = dirichlet_process.METHOD.fit_rows(make_blobs()[0])
    assert fit.facts["n_clusters_posterior"][3] > 0.8
    assert fit.curve.values[fit.curve.scores.argmax()] == 3


def test_only_overlapping_components_are_merged():
    means, variances = np.array([[0.0], [0.0], [10.0], [13.5], [30.0]]), np.array([[1], [4], [1], [1], [1.0]])
    groups = merge_overlapping_components(
        MixtureParameters(np.array([0.3, 0.1, 0.3, 0.299, 0.001]), means, variances)
    )
    assert list(groups) == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_sweeps": 10, "burn_in": 10}, "discards all 10 sweeps"),
        ({"mean_prior": [0, 0, 0]}, "must have the shape"),
        ({"covariance_prior": [[1, 2], [2, 1]]}, "positive definite"),
        ({"degrees_of_freedom_prior": 0.5}, "must be above 1"),
    ],
)
def test_invalid_chain_parameters_raise_input_error(params, message):
    with pytest.raises(InputError, match=message):
        dirichlet_process.METHOD.fit_rows(make_blobs()[0], **params)
