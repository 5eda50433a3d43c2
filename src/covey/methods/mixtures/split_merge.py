"""Split-merge moves for a Dirichlet process mixture, by sequential allocation (Dahl, 2005).

Anchor points are sampled independently of the labels. If they share a cluster, a split is proposed: its other
members are allocated one at a time to the anchors' subclusters, by predictive density. If they are all in
different clusters, a merge is proposed, and the acceptance ratio uses the probability of the reverse
allocation. Large data needs more than two anchors: no two thirds of a split Gaussian form a Gaussian.
"""

import math

import numpy as np

from covey.methods.mixtures.chain import ChainState
from covey.methods.mixtures.kernels import (
    OPERATIONS_PER_CALL,
    PredictiveCache,
    apply_rank_one_update,
    cache_point_distances,
    compute_log_predictive,
    draw_categorical,
)
from covey.runtime import FloatArray, IntArray, kernel
from covey.runtime.progress import raise_if_cancelled
from covey.stats.moments import Moments, merge_moments

_ANCHOR_COUNTS = (2, 2, 2, 3, 3, 4, 5)
_MAX_ANCHOR_CANDIDATES = 100
_POINTS_PER_MERGE_PROPOSAL = 3_000  # rejecting a merge from its moments costs as much as allocating these


def run_split_merge_moves(chain: ChainState, n_proposals: int) -> None:
    """Make about `n_proposals` split attempts. Large data gets more merges, which are cheap to reject."""
    merges_per_split = 1 + len(chain.points) // _POINTS_PER_MERGE_PROPOSAL
    for _ in range(n_proposals * merges_per_split):
        propose_split_or_merge(
            chain, _draw_anchors(chain.points, chain.rng), split_probability=1 / merges_per_split
        )


def propose_split_or_merge(chain: ChainState, anchors: IntArray, split_probability: float) -> None:
    n_clusters, n_anchors = len(set(chain.labels[anchors].tolist())), len(anchors)
    split_probability /= n_anchors - 1
    if n_clusters == n_anchors:
        _try_merge(chain, anchors, split_probability)
    elif (
        n_clusters == 1 and len(set(anchors.tolist())) == n_anchors and chain.rng.random() < split_probability
    ):
        _try_split(chain, anchors, split_probability)


def _draw_anchors(points: FloatArray, rng: np.random.Generator) -> IntArray:
    """Each further anchor is the nearest of several candidates to the first, which favors small clusters."""
    n_anchors = _ANCHOR_COUNTS[int(rng.random() * len(_ANCHOR_COUNTS))]
    candidates = rng.integers(len(points), size=(n_anchors, int(_MAX_ANCHOR_CANDIDATES ** rng.random())))
    squared_distances = np.square(points[candidates] - points[candidates[0, 0]]).sum(axis=2)
    anchors: IntArray = candidates[np.arange(n_anchors), squared_distances.argmin(axis=1)]
    return anchors


def _try_split(chain: ChainState, anchors: IntArray, split_probability: float) -> None:
    prior, slot = chain.component_prior, chain.labels[anchors[:1]]
    members = _list_shuffled_members(chain, anchors)
    subclusters = np.full(len(members), -1)
    subclusters[: len(anchors)] = np.arange(len(anchors))
    cache, log_proposal = _run_sequential_allocation(chain, members, subclusters, len(anchors), -np.inf)
    sizes = cache.counts.astype(np.float64)
    log_likelihood_ratio = (
        prior.compute_log_marginals(sizes, cache.log_dets).sum()
        - prior.compute_log_evidence(chain.moments.select_groups(slot))[0]
    )
    log_posterior_ratio = log_likelihood_ratio + _compute_log_prior_ratio(chain, sizes)
    if -chain.rng.exponential() < log_posterior_ratio - log_proposal - math.log(split_probability):
        slots = np.flatnonzero(np.append(chain.moments.counts, 0 * sizes) == 0)[: len(sizes)]
        slots[sizes.argmax()] = slot[0]
        chain.labels[members] = slots[subclusters]
        chain.set_labels(chain.labels, max(chain.n_slots, int(slots.max()) + 1))


def _try_merge(chain: ChainState, anchors: IntArray, split_probability: float) -> None:
    prior, slots = chain.component_prior, chain.labels[anchors]
    parts = chain.moments.select_groups(slots)
    log_likelihood_ratio = (
        prior.compute_log_evidence(parts).sum()
        - prior.compute_log_evidence(merge_moments(parts, 0 * slots, 1))[0]
    )
    min_log_proposal = (
        log_likelihood_ratio
        + _compute_log_prior_ratio(chain, parts.counts)
        - math.log(split_probability)
        - chain.rng.exponential()
    )
    if min_log_proposal >= 0:  # no probability exceeds 1, so reject without reading the points
        return
    members = _list_shuffled_members(chain, anchors)
    subcluster_by_slot = np.zeros(chain.n_slots, dtype=np.int64)
    subcluster_by_slot[slots] = np.arange(len(slots))
    subclusters = subcluster_by_slot[chain.labels[members]]
    _, log_proposal = _run_sequential_allocation(chain, members, subclusters, len(slots), min_log_proposal)
    if log_proposal > min_log_proposal:
        chain.labels[members] = slots[parts.counts.argmax()]
        chain.set_labels(chain.labels, chain.n_slots)


def _compute_log_prior_ratio(chain: ChainState, sizes: FloatArray) -> float:
    """Return the log prior ratio of separate clusters with these sizes to their union."""
    new_cluster_terms = (len(sizes) - 1) * math.log(chain.partition_prior.alpha)
    return new_cluster_terms + sum(map(math.lgamma, sizes)) - math.lgamma(sizes.sum())


def _list_shuffled_members(chain: ChainState, anchors: IntArray) -> IntArray:
    """Return the anchors, followed by the other members of their clusters in random order."""
    is_anchor_slot = np.zeros(chain.n_slots, dtype=bool)
    is_anchor_slot[chain.labels[anchors]] = True
    is_other_member = is_anchor_slot[chain.labels]
    is_other_member[anchors] = False
    return np.concatenate([anchors, chain.rng.permutation(np.flatnonzero(is_other_member))])


def _run_sequential_allocation(
    chain: ChainState, members: IntArray, subclusters: IntArray, n_anchors: int, min_log_proposal: float
) -> tuple[PredictiveCache, float]:
    """Return the subclusters' statistics and the allocation's log probability.

    Allocation stops early once that is below `min_log_proposal`.
    """
    n_features = chain.points.shape[1]
    log_proposal = 0.0
    cache = PredictiveCache.from_moments(
        Moments(
            np.zeros(n_anchors),
            np.zeros((n_anchors, n_features)),
            np.zeros((n_anchors, n_features, n_features)),
        ),
        chain.component_prior,
    )
    points_per_call = 1 + OPERATIONS_PER_CALL // (n_anchors * (2 * n_features * n_features + 50))
    for start in range(0, len(members), points_per_call):
        raise_if_cancelled()
        block_members = members[start : start + points_per_call]
        block_subclusters = subclusters[start : start + points_per_call]
        uniforms, weights = chain.rng.random((len(block_members),)), np.empty(n_anchors)
        log_proposal += _allocate_points(
            chain.points,
            block_members,
            block_subclusters,
            uniforms,
            cache,
            min_log_proposal - log_proposal,
            weights,
        )
    return cache, log_proposal


@kernel(fastmath=True)
def _allocate_points(
    points: FloatArray,
    members: IntArray,
    subclusters: IntArray,
    uniforms: FloatArray,
    cache: PredictiveCache,
    min_log_proposal: float,
    weights: FloatArray,
) -> float:
    """Add each member to its subcluster, sampling those that are -1, and return the log probability.

    members, subclusters, uniforms: (n_members,). weights: (n_anchors,) scratch.
    The anchors come first, and contribute nothing to the probability.
    """
    log_proposal = 0.0
    for i in range(len(members)):
        if log_proposal < min_log_proposal:
            break
        cache_point_distances(cache, points[members[i]])
        if cache.counts[-1] > 0:
            max_log_density, total = -np.inf, 0.0
            for k in range(len(weights)):
                weights[k] = compute_log_predictive(cache, k)
                max_log_density = weights[k] if weights[k] > max_log_density else max_log_density
            for k in range(len(weights)):
                weights[k] = cache.counts[k] * (
                    1.0 if weights[k] == max_log_density else math.exp(weights[k] - max_log_density)
                )
                total += weights[k]
            subclusters[i] = draw_categorical(weights, uniforms[i]) if subclusters[i] < 0 else subclusters[i]
            log_proposal += math.log(weights[subclusters[i]] / total)
        apply_rank_one_update(cache, subclusters[i], 1)
    return log_proposal
