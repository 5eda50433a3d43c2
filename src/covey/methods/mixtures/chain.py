"""The state of a Markov chain over partitions, and its warm-up on subsamples."""

from collections.abc import Callable

import numpy as np

from covey.methods.mixtures.prior import ComponentPrior, PartitionPrior
from covey.runtime import FloatArray, IntArray, report_progress
from covey.stats.gaussian import MixtureParameters, compute_posterior
from covey.stats.moments import Moments, compute_group_moments

_WARMUP_POINT_UPDATES = 60_000  # per subsample size


class ChainState:
    """The labels and their sufficient statistics. A cluster's slot (label) is stable, so some are empty."""

    labels: IntArray
    moments: Moments  # for each slot

    def __init__(
        self,
        points: FloatArray,
        labels: IntArray,
        n_slots: int,
        component_prior: ComponentPrior,
        partition_prior: PartitionPrior,
        rng: np.random.Generator,
    ) -> None:
        self.points = points
        self.component_prior = component_prior
        self.partition_prior = partition_prior
        self.rng = rng
        self.unit_weights = np.ones(len(points))
        self.set_labels(labels, n_slots)

    def set_labels(self, labels: IntArray, n_slots: int) -> None:
        self.labels = labels
        self.moments = compute_group_moments(self.points, self.unit_weights, labels, n_slots)

    @property
    def n_slots(self) -> int:
        return len(self.moments.counts)

    @property
    def occupied_moments(self) -> Moments:
        """The moments of the slots in use."""
        return self.moments.select_groups(np.flatnonzero(self.moments.counts))

    def compute_log_joint(self) -> float:
        """The log density of the points and their partition, with the parameters integrated out."""
        clusters = self.occupied_moments
        log_evidence = self.component_prior.compute_log_evidence(clusters).sum()
        return float(log_evidence + self.partition_prior.compute_log_probability(clusters.counts))

    def compute_posterior_mean(self) -> MixtureParameters:
        """Return a mixture with one component per slot. Empty slots get a negligible weight."""
        mixture = self.component_prior.compute_posterior_mean(self.moments)
        return mixture._replace(weights=np.maximum(mixture.weights, 1e-300))


def run_warmup(chain: ChainState, sweep: Callable[[ChainState], None]) -> None:
    """Replace the chain's labels with the result of sweeps on subsamples that triple in size.

    Redundant components empty quickly on few points and very slowly on many, and a component that
    appears only once enough points support it has time to converge.
    """
    n_points, n_features = chain.points.shape
    initial_size = max(1_000, 20 * n_features * len(chain.occupied_moments.counts))
    if n_points < 3 * initial_size:
        return
    # Oversample small clusters, so that the first subsample contains them.
    oversampling = np.maximum(1.0, 10 * n_points / initial_size / chain.moments.counts[chain.labels])
    order = np.argsort(chain.rng.random(n_points) / oversampling)
    labels = chain.labels[order[:initial_size]]
    n_slots = chain.n_slots
    while len(labels) < n_points:
        size = len(labels)
        subchain = ChainState(
            chain.points[order[:size]],
            labels,
            n_slots,
            chain.component_prior,
            chain.partition_prior,
            chain.rng,
        )
        for _ in range(max(5, _WARMUP_POINT_UPDATES // size)):
            report_progress("Warming up", size, n_points)
            sweep(subchain)
        new_points = chain.points[order[size : 3 * size]]
        responsibilities, _ = compute_posterior(new_points, subchain.compute_posterior_mean())
        uniforms = chain.rng.random((len(new_points), 1))
        new_labels = (responsibilities[:, :-1].cumsum(axis=1) < uniforms).sum(axis=1)
        labels = np.concatenate([subchain.labels, new_labels])
        n_slots = subchain.n_slots
    chain.labels[order] = labels
    chain.set_labels(chain.labels, n_slots)
