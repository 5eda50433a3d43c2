"""The samplers against the exact posterior of a problem small enough to enumerate, and at scale."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import multigammaln

import covey
from covey.methods.mixtures import block_gibbs, dirichlet_process
from covey.methods.mixtures.chain import ChainState, run_warmup
from covey.methods.mixtures.kernels import run_collapsed_sweep
from covey.methods.mixtures.prior import ComponentPrior, PartitionPrior
from covey.methods.mixtures.split_merge import propose_split_or_merge, run_split_merge_moves

POINTS = np.array([(0, 0), (0.5, 0.2), (1, 1.5), (3, 3), (3.5, 2.5)]) - 1.5
KAPPA, NU = 0.5, 4.0


def enumerate_partitions(n):
    partitions = [(0,)]
    for _ in range(n - 1):
        partitions = [(*labels, new) for labels in partitions for new in range(max(labels) + 2)]
    return partitions


def compute_log_marginal(points):
    (n_points, d), mean = points.shape, points.mean(axis=0)
    scale = (
        np.eye(d)
        + (points - mean).T @ (points - mean)
        + KAPPA * n_points / (KAPPA + n_points) * np.outer(mean, mean)
    )
    gammas = multigammaln((NU + n_points) / 2, d) - multigammaln(NU / 2, d)
    normalizer = d / 2 * math.log(KAPPA / (KAPPA + n_points)) - n_points * d / 2 * math.log(math.pi)
    return gammas + normalizer - (NU + n_points) / 2 * np.linalg.slogdet(scale)[1]


def compute_exact_posterior(size_prior):
    weights = {}
    for labels in enumerate_partitions(len(POINTS)):
        evidence = sum(compute_log_marginal(POINTS[np.equal(labels, k)]) for k in set(labels))
        weights[labels] = size_prior(np.bincount(labels)) * math.exp(evidence)
    return {labels: weight / sum(weights.values()) for labels, weight in weights.items()}


def make_crp_prior(alpha):
    """The Chinese restaurant process prior on cluster sizes, unnormalized."""
    return lambda sizes: alpha ** len(sizes) * math.prod(map(math.gamma, sizes))


def make_finite_prior(k, pseudocount):
    return lambda sizes: (
        math.perm(k, len(sizes))
        * math.prod(math.gamma(size + pseudocount) / math.gamma(pseudocount) for size in sizes)
    )


def make_chain(points, labels, n_slots, partition_prior, kappa=KAPPA, nu=NU):
    prior = ComponentPrior(kappa, nu, *points.shape)
    return ChainState(points, labels, n_slots, prior, partition_prior, np.random.default_rng(1))


def relabel_by_first_appearance(labels):
    new_labels = {}
    return tuple(new_labels.setdefault(label, len(new_labels)) for label in labels)


MOVES = {
    "block": (block_gibbs.run_block_sweep, PartitionPrior(2.1, 0.7), make_finite_prior(3, 0.7), 12_000),
    "collapsed": (run_collapsed_sweep, PartitionPrior(2.1, 0.7), make_finite_prior(3, 0.7), 8_000),
    "dirichlet-process": (run_collapsed_sweep, PartitionPrior(1.7, 0.0), make_crp_prior(1.7), 8_000),
    "split-merge": (
        lambda chain: propose_split_or_merge(
            chain, chain.rng.permutation(5)[: chain.rng.choice([2, 2, 3, 4])], 0.7
        ),
        PartitionPrior(1.7, 0.0),
        make_crp_prior(1.7),
        25_000,
    ),
}


@pytest.mark.parametrize("name", MOVES)
def test_each_move_has_exact_posterior_as_stationary_distribution(name):
    move, partition_prior, size_prior, steps = MOVES[name]
    chain = make_chain(
        POINTS, np.zeros(5, dtype=np.int64), 3 if partition_prior.pseudocount else 1, partition_prior
    )
    visits = Counter()
    for _ in range(steps):
        move(chain)
        visits[relabel_by_first_appearance(chain.labels.tolist())] += 1
    exact = compute_exact_posterior(size_prior)
    assert sum(abs(visits[labels] / steps - probability) for labels, probability in exact.items()) / 2 < 0.04


@pytest.mark.parametrize("name", ["collapsed", "dirichlet-process"])
def test_log_joint_matches_exact_posterior(name):
    _, partition_prior, size_prior, _ = MOVES[name]
    exact = {
        labels: probability
        for labels, probability in compute_exact_posterior(size_prior).items()
        if probability
    }
    joint = np.exp(
        [make_chain(POINTS, np.array(labels), 5, partition_prior).compute_log_joint() for labels in exact]
    )
    np.testing.assert_allclose(joint / joint.sum(), list(exact.values()))
    assert sum(
        math.exp(partition_prior.compute_log_probability(np.bincount(labels))) for labels in exact
    ) == pytest.approx(1)


def test_concentration_follows_exact_posterior():
    chain = make_chain(POINTS, np.array([0, 0, 1, 2, 2]), 3, PartitionPrior(1.0, 0.0))
    alphas = []
    for _ in range(20_000):
        dirichlet_process.resample_concentration(chain)
        alphas.append(chain.partition_prior.alpha)

    def compute_moment(power):
        return quad(
            lambda a: a ** (3 + power) * math.exp(math.lgamma(a) - math.lgamma(a + 5) - 20 * a), 0, 5
        )[0]

    assert np.mean(alphas) == pytest.approx(compute_moment(1) / compute_moment(0), rel=0.02)


def test_fit_reports_exact_posterior_of_component_count():
    shear, origin = np.array([[2.0, 1.0], [0.0, 0.5]]), np.array([5.0, -7.0])
    fit = dirichlet_process.METHOD.fit_rows(
        POINTS @ shear + origin,
        weight_concentration_prior=1,
        mean_prior=origin,
        mean_precision_prior=KAPPA,
        degrees_of_freedom_prior=NU,
        covariance_prior=shear.T @ shear,
        n_sweeps=3_000,
        burn_in=10,
    )
    exact = compute_exact_posterior(make_crp_prior(1.0))
    expected = np.bincount([max(labels) + 1 for labels in exact], list(exact.values()))
    np.testing.assert_allclose(fit.facts["n_components_posterior"], expected, atol=0.03)


@pytest.mark.parametrize("n_start", [1, 20])
def test_dirichlet_process_converges_from_any_initial_count_on_large_data(n_start):
    rng = np.random.default_rng(0)
    true_labels = rng.choice(5, 100_000, p=[0.4, 0.3, 0.2, 0.09, 0.01])
    points = np.array([(0, 0), (4, 0), (0, 7), (8, 8), (-7, 2)])[true_labels] + rng.normal(
        size=(len(true_labels), 2)
    )
    start = np.argsort(np.argsort(points[:, 0])) * n_start // len(points)
    chain = make_chain(points, start, n_start, PartitionPrior(0.1, 0.0), kappa=0.01)

    def sweep(chain):
        run_collapsed_sweep(chain)
        run_split_merge_moves(chain, 5)

    run_warmup(chain, sweep)
    for _ in range(5):
        sweep(chain)
    sizes = np.sort(chain.occupied_moments.counts)[::-1]
    np.testing.assert_allclose(sizes[:5], np.bincount(true_labels), rtol=0.1)


@pytest.mark.parametrize("method", ["block-gibbs", "collapsed-gibbs", "dirichlet-process"])
def test_frames_show_convergence_from_random_initialization(method):
    data = covey.datasets.gaussian_mixture(2, 3200, 2, separation=9)  # enough rows for a warm-up
    random_playback, default_playback = (
        covey.playback(data.points, method, n_sweeps=90, **start) for start in ({"init_params": "random"}, {})
    )
    first, last, default_first = (
        covey.metrics.adjusted_rand(data.labels, frame.labels)
        for frame in (random_playback.frames[0], random_playback.frames[-1], default_playback.frames[0])
    )
    assert abs(first) < 0.01 and min(last, default_first) > 0.99
