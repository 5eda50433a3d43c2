import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from covey.methods.mixtures.em import run_e_step
from covey.stats.gaussian import MixtureParameters, compute_posterior
from covey.stats.moments import compute_group_moments, merge_moments


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("d", [1, 2, 5, 6, 11, 70])
def test_posterior_matches_scipy(d, diagonal):
    rng = np.random.default_rng(d)
    points, means, factors = (
        rng.normal(0, 3, (700, d)),
        rng.normal(size=(4, d)),
        rng.normal(size=(4, d, 2 * d + 1)),
    )
    covariances = factors @ factors.mT
    gaussians = MixtureParameters(
        np.arange(1, 5) / 10, means, covariances.diagonal(0, 1, 2) if diagonal else covariances
    )
    scores = np.array(
        [np.log(w) + multivariate_normal(m, c).logpdf(points) for w, m, c in zip(*gaussians, strict=True)]
    )
    probabilities, log_density = compute_posterior(points, gaussians)
    np.testing.assert_allclose(probabilities, softmax(scores, axis=0).T, atol=1e-11)
    np.testing.assert_allclose(log_density, logsumexp(scores, axis=0), atol=1e-11)


def test_a_point_too_far_to_score_still_has_probabilities():
    gaussians = MixtureParameters(np.full(2, 0.5), np.array([[0.0], [1e-90]]), np.full((2, 1), 1e-190))
    assert compute_posterior(np.array([[1e99]]), gaussians)[0].sum() == pytest.approx(1)


def test_moments_match_numpy_far_from_origin_and_merge_exactly():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(-1, 4, 40_000), rng.random(40_000)
    points = rng.normal(size=(40_000, 3)) + 1e6 * labels[:, None]
    moments = compute_group_moments(points, weights, labels, 5)
    for group in range(4):
        members, mass = points[labels == group], weights[labels == group]
        expected = np.cov(members.T, aweights=mass, bias=True) * mass.sum()
        np.testing.assert_allclose(moments.scatters[group], expected, atol=1e-6)
    assert moments.counts[4] == 0
    targets = np.array([0, 1, 0, 1, 1])
    direct = compute_group_moments(points, weights, np.where(labels < 0, -1, targets[labels]), 2)
    for merged, expected in zip(merge_moments(moments, targets, 2), direct, strict=True):
        np.testing.assert_allclose(merged, expected)


def test_high_dimensional_moments_match_numpy_for_hard_and_soft_labels():
    rng = np.random.default_rng(0)
    points, weights, labels = rng.normal(size=(900, 70)) + 1e4, rng.random(900), np.arange(900) % 2
    mixture = MixtureParameters(np.full(2, 0.5), points[:2], np.tile(30 * np.eye(70), (2, 1, 1)))
    for moments, responsibilities in [
        (compute_group_moments(points, weights, labels, 2), labels == 0),
        (run_e_step(points, weights, mixture)[0], compute_posterior(points, mixture)[0][:, 0]),
    ]:
        expected = np.cov(points.T, aweights=weights * responsibilities, bias=True) * (
            weights @ responsibilities
        )
        np.testing.assert_allclose(moments.scatters[0], expected, atol=1e-8)
