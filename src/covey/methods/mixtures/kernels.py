"""The collapsed Gibbs sweep (Neal, 2000, algorithm 3), with the component parameters integrated out.

The posterior predictive density of a point given a cluster's members is a multivariate Student-t. Each
cluster caches its location, inverse scale matrix and log determinant, and adding or removing a point is a
rank-one update. The cache is rebuilt for every sweep, so rounding errors do not accumulate.

All kernels that take a cluster `k` refer to the point last passed to `cache_point_distances`.
"""

import math
from typing import NamedTuple

import numpy as np

from covey.methods.mixtures.chain import ChainState
from covey.methods.mixtures.prior import ComponentPrior
from covey.runtime import FloatArray, IntArray, kernel
from covey.runtime.progress import raise_if_cancelled
from covey.stats.moments import Moments

OPERATIONS_PER_CALL = 20_000_000  # multiplications between cancellation checks
_SPARE_SLOTS = 3
_MIN_LOG_DENSITY_RATIO = -28.0  # clusters below this, relative to the best, are not candidates


class PredictiveCache(NamedTuple):
    """The posterior predictive distributions of k clusters in d dimensions."""

    counts: IntArray  # (k,)
    means: FloatArray  # (k, d)
    precisions: FloatArray  # (k, d, d) inverse scale matrices
    log_dets: FloatArray  # (k,) of the scale matrices
    log_normalizers: FloatArray  # (n_points + 1,) indexed by member count
    kappa: float
    nu: float
    offsets: FloatArray  # (k, d) of the current point from each mean
    squared_distances: FloatArray  # (k,) Mahalanobis distances of the current point
    scratch: FloatArray  # (d,)

    @classmethod
    def from_moments(cls, moments: Moments, prior: ComponentPrior) -> PredictiveCache:
        _, _, means, scales = prior.compute_posterior(moments)
        n_clusters, n_features = means.shape
        return cls(
            counts=moments.counts.astype(np.int64),
            means=means,
            precisions=np.asarray(np.linalg.inv(scales), np.float64),
            log_dets=np.linalg.slogdet(scales)[1],
            log_normalizers=prior.log_normalizers,
            kappa=prior.kappa,
            nu=prior.nu,
            offsets=np.empty((n_clusters, n_features)),
            squared_distances=np.empty(n_clusters),
            scratch=np.empty(n_features),
        )


def run_collapsed_sweep(chain: ChainState) -> None:
    """Resample each point's label, conditional on all other labels."""
    n_points, n_features = chain.points.shape
    labels = chain.labels
    uniforms = chain.rng.random((n_points,))
    is_dirichlet_process = chain.partition_prior.pseudocount == 0
    n_done = 0
    while n_done < n_points:  # repeats, with more slots, whenever the kernel runs out of empty ones
        cache = PredictiveCache.from_moments(chain.moments, chain.component_prior)
        candidates = np.empty(chain.n_slots, dtype=np.int64)
        weights = np.empty(chain.n_slots)
        points_per_call = 1 + OPERATIONS_PER_CALL // (chain.n_slots * (n_features**2 + 20))
        while n_done < n_points:
            raise_if_cancelled()
            stop = min(n_points, n_done + points_per_call)
            n_done = _resample_labels(
                chain.points,
                labels,
                uniforms,
                n_done,
                stop,
                cache,
                *chain.partition_prior,
                candidates,
                weights,
            )
            if n_done < stop:
                break
        n_slots = int(labels.max()) + 1 + _SPARE_SLOTS if is_dirichlet_process else chain.n_slots
        chain.set_labels(labels, n_slots)


@kernel(fastmath=True)
def _resample_labels(
    points: FloatArray,
    labels: IntArray,
    uniforms: FloatArray,
    start: int,
    stop: int,
    cache: PredictiveCache,
    alpha: float,
    pseudocount: float,
    candidates: IntArray,
    weights: FloatArray,
) -> int:
    """Resample `labels[start:stop]`. Return `stop`, or an earlier index if no empty slot is left.

    points: (n_points, d). labels, uniforms: (n_points,). candidates, weights: (n_slots,) scratch arrays.
    """
    counts = cache.counts
    empty_slot, n_occupied = _find_empty_slot(counts)
    for i in range(start, stop):
        old_label = labels[i]
        is_singleton = counts[old_label] == 1
        if is_singleton:
            _reset_slot(cache, old_label)
            empty_slot, n_occupied = old_label, n_occupied - 1
        if empty_slot < 0 and pseudocount == 0:
            return i
        cache_point_distances(cache, points[i])
        max_log_density = (
            compute_log_predictive(cache, old_label)
            if is_singleton
            else _compute_leave_one_out_log_predictive(cache, old_label)
        )
        candidates[0], weights[0], n_candidates = old_label, max_log_density, 1
        for k in range(len(counts)):
            if (
                _can_reach_density(cache, k, max_log_density + _MIN_LOG_DENSITY_RATIO)
                and k != old_label
                and (counts[k] > 0 or k == empty_slot)
            ):
                candidates[n_candidates], weights[n_candidates] = k, compute_log_predictive(cache, k)
                if weights[n_candidates] > max_log_density:
                    max_log_density = weights[n_candidates]
                n_candidates += 1
        for index in range(n_candidates):
            k = candidates[index]
            prior_weight = (
                alpha - pseudocount * n_occupied
                if k == empty_slot
                else counts[k] - (k == old_label) + pseudocount
            )
            weights[index] = (
                prior_weight
                if weights[index] == max_log_density
                else prior_weight * math.exp(weights[index] - max_log_density)
            )
        labels[i] = new_label = candidates[draw_categorical(weights[:n_candidates], uniforms[i])]
        if new_label != old_label and not is_singleton:
            apply_rank_one_update(cache, old_label, -1)
        if new_label != old_label or is_singleton:
            apply_rank_one_update(cache, new_label, 1)
            empty_slot, n_occupied = _find_empty_slot(counts)
    return stop


@kernel(inline=True)
def _find_empty_slot(counts: IntArray) -> tuple[int, int]:
    """Return the first empty slot, or -1, and the number of occupied slots."""
    empty_slot, n_occupied = -1, 0
    for k in range(len(counts)):
        n_occupied += counts[k] > 0
        empty_slot = k if empty_slot < 0 and counts[k] == 0 else empty_slot
    return empty_slot, n_occupied


@kernel(inline=True)
def draw_categorical(weights: FloatArray, uniform: float) -> int:
    """Sample an index in proportion to `weights`, by inverting their cumulative sum at `uniform`."""
    total, index = 0.0, 0
    for k in range(len(weights)):
        total += weights[k]
    remainder = uniform * total
    for k in range(len(weights) - 1):
        remainder -= weights[k]
        index += remainder >= 0
    return index


@kernel(fastmath=True, inline=True)
def cache_point_distances(cache: PredictiveCache, point: FloatArray) -> None:
    """Store the offsets and squared Mahalanobis distances of `point` (d,) from every cluster."""
    means, offsets, precisions = cache.means, cache.offsets, cache.precisions
    for k in range(len(means)):
        total = 0.0
        for a in range(len(point)):
            offsets[k, a] = offset = point[a] - means[k, a]
            cross_term = 0.0
            for b in range(a):
                cross_term += precisions[k, a, b] * offsets[k, b]
            total += offset * (precisions[k, a, a] * offset + 2 * cross_term)
        cache.squared_distances[k] = total


@kernel(fastmath=True, inline=True)
def _can_reach_density(cache: PredictiveCache, k: int, min_log_density: float) -> bool:
    """Test an upper bound on the log predictive density that needs no logarithm: log(1 + x) > x / (1 + x)."""
    count = cache.counts[k]
    kappa, power = cache.kappa + count, (cache.nu + count + 1) / 2
    log_peak = cache.log_normalizers[count] - cache.log_dets[k] / 2
    scaled_distance = cache.squared_distances[k] * kappa
    return bool(power * scaled_distance <= (log_peak - min_log_density) * (kappa + 1 + scaled_distance))


@kernel(fastmath=True, inline=True)
def compute_log_predictive(cache: PredictiveCache, k: int) -> float:
    """Return the log predictive density under cluster `k`, of which the point is not a member."""
    count = cache.counts[k]
    kappa, power = cache.kappa + count, (cache.nu + count + 1) / 2
    log_peak = cache.log_normalizers[count] - cache.log_dets[k] / 2
    return float(log_peak - power * math.log(1 + abs(cache.squared_distances[k]) * kappa / (kappa + 1)))


@kernel(fastmath=True, inline=True)
def _compute_leave_one_out_log_predictive(cache: PredictiveCache, k: int) -> float:
    """Return a member's log density given the other members. This avoids an update, as most points stay."""
    count = cache.counts[k]
    kappa, power = cache.kappa + count, (cache.nu + count - 1) / 2
    determinant_ratio = 1 - cache.squared_distances[k] * kappa / (kappa - 1)
    log_peak = cache.log_normalizers[count - 1] - cache.log_dets[k] / 2
    return float(log_peak + power * math.log(determinant_ratio if determinant_ratio > 1e-14 else 1e-14))


@kernel(fastmath=True, inline=True)
def apply_rank_one_update(cache: PredictiveCache, k: int, sign: int) -> None:
    """Add (`sign` 1) or remove (`sign` -1) the point, by the Sherman-Morrison formula."""
    projected, kappa = cache.scratch, cache.kappa + cache.counts[k]
    for a in range(len(projected)):
        cache.means[k, a] += sign * cache.offsets[k, a] / (kappa + sign)
        total = 0.0
        for b in range(len(projected)):
            total += cache.precisions[k, a, b] * cache.offsets[k, b]
        projected[a] = total
    coefficient = sign * kappa / (kappa + sign)
    determinant_ratio = 1 + coefficient * abs(cache.squared_distances[k])
    determinant_ratio = determinant_ratio if determinant_ratio > 1e-14 else 1e-14
    for a in range(len(projected)):
        factor = projected[a] * coefficient / determinant_ratio
        for b in range(len(projected)):
            cache.precisions[k, a, b] -= factor * projected[b]
    cache.log_dets[k] += math.log(determinant_ratio)
    cache.counts[k] += sign


@kernel(inline=True)
def _reset_slot(cache: PredictiveCache, k: int) -> None:
    cache.counts[k], cache.log_dets[k] = 0, 0.0
    for a in range(len(cache.scratch)):
        cache.means[k, a] = 0.0
        for b in range(len(cache.scratch)):
            cache.precisions[k, a, b] = a == b
