"""FasterPAM (Schubert and Rousseeuw, 2021): swap a medoid for a candidate whenever that lowers the cost.

One pass over the points evaluates a candidate against every medoid at once, and the first improving swap is
applied. Distances are computed for a few candidates at a time, so no matrix is needed.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covey.methods.kmedoids.predictor import NearestMedoids
from covey.runtime import FloatArray, IntArray, kernel, map_blocks, report_progress
from covey.spatial.distances import Distance, PairwiseDistances, compute_cross_distances

STAGE = "Swapping medoids"
_BLOCK_CELLS = 2**16
_MIN_RELATIVE_GAIN = 1e-12  # a smaller gain is rounding error, and could make the swaps cycle


@dataclass(frozen=True, eq=False)
class MetricSpace:
    """Weighted points, and their distances in the user's metric, whose sum k-medoids minimizes."""

    points: FloatArray  # the distance matrix, if `distance` is precomputed
    weights: FloatArray
    distance: Distance

    def compute_rows(self, rows: IntArray) -> FloatArray:
        """The distances from the points `rows` to all points."""
        return np.asarray(self.distance.to_metric(self._pairwise(rows)))

    def compute_block(self, rows: IntArray, columns: IntArray) -> FloatArray:
        if self.distance.is_precomputed:
            return self.points[np.ix_(rows, columns)]
        distances = compute_cross_distances(self.points[rows], self.points[columns], self.distance)
        return np.asarray(self.distance.to_metric(distances))

    def precompute_subspace(self, indices: IntArray, weights: FloatArray) -> MetricSpace:
        return MetricSpace(self.compute_block(indices, indices), weights, Distance("precomputed"))

    def find_nearest(self, rows: IntArray, medoids: IntArray) -> NearestMedoids:
        blocks = map_blocks(
            lambda start, stop: NearestMedoids.from_distances(self.compute_block(rows[start:stop], medoids)),
            len(rows),
            _BLOCK_CELLS // len(medoids) + 1,
        )
        return NearestMedoids(*map(np.concatenate, zip(*blocks, strict=True)))

    @cached_property
    def _pairwise(self) -> PairwiseDistances:
        return PairwiseDistances(self.points, self.distance)


class MedoidSolution(NamedTuple):
    medoids: IntArray
    nearest: NearestMedoids
    cost: float  # the weighted sum of the distances to the nearest medoid
    n_iter: int
    converged: bool


def initialize_medoids(space: MetricSpace, n_clusters: int, rng: np.random.Generator) -> IntArray:
    """k-medoids++: draw each medoid in proportion to its cost. Stops early if no cost is left."""
    medoids: list[int] = []
    distances, costs = np.full(len(space.weights), np.inf), space.weights
    while len(medoids) < n_clusters and costs.any():
        report_progress("Initializing medoids", len(medoids), n_clusters)
        medoids.append(int(rng.choice(len(costs), p=costs / costs.sum())))
        distances = np.minimum(distances, space.compute_rows(np.array(medoids[-1:]))[0])
        costs = space.weights * distances
    return np.array(medoids)


def run_fasterpam(
    space: MetricSpace, medoids: IntArray, candidates: IntArray, max_iter: int
) -> MedoidSolution:
    """Cycle through `candidates` until none lowers the cost, or for `max_iter` passes."""
    medoids, point_count = medoids.copy(), len(space.weights)
    nearest = space.find_nearest(np.arange(point_count), medoids)
    block_size = _BLOCK_CELLS // point_count + 1
    changes = np.empty(len(medoids))
    cost = float(space.weights @ nearest.distances)
    n_iter = rejected_count = 0
    while n_iter < max_iter and rejected_count < len(candidates):
        n_iter += 1
        for start in range(0, len(candidates), block_size):
            if rejected_count >= len(candidates):
                break
            report_progress(STAGE, start, len(candidates))
            block = candidates[start : start + block_size]
            distances = space.compute_rows(block)
            while len(block):
                index = _find_improving_swap(
                    distances, space.weights, *nearest, _MIN_RELATIVE_GAIN * cost, changes
                )
                rejected_count += index
                if index == len(block):
                    break
                _apply_swap(space, medoids, nearest, int(changes.argmin()), block[index], distances[index])
                cost, rejected_count = float(space.weights @ nearest.distances), 1
                block, distances = block[index + 1 :], distances[index + 1 :]
    return MedoidSolution(medoids, nearest, cost, n_iter, rejected_count >= len(candidates))


def _apply_swap(
    space: MetricSpace,
    medoids: IntArray,
    nearest: NearestMedoids,
    label: int,
    candidate: int,
    candidate_distances: FloatArray,
) -> None:
    """Replace the medoid of the cluster `label`, and update the points that either medoid is near."""
    removed_distances = space.compute_rows(medoids[label : label + 1])[0]
    medoids[label] = candidate
    rows = np.flatnonzero(np.minimum(removed_distances, candidate_distances) <= nearest.second_distances)
    for values, updated in zip(nearest, space.find_nearest(rows, medoids), strict=True):
        values[rows] = updated


@kernel
def _find_improving_swap(
    candidate_distances: FloatArray,
    weights: FloatArray,
    labels: IntArray,
    distances: FloatArray,
    second_distances: FloatArray,
    min_gain: float,
    changes: FloatArray,
) -> int:
    """Return the index of the first candidate that lowers the cost, or else the number of candidates.

    candidate_distances: (n_candidates, n_points).
    changes: (n_medoids,). Receives the cost of removing each medoid once that candidate is added.
    """
    for index in range(len(candidate_distances)):
        row = candidate_distances[index]
        for label in range(len(changes)):
            changes[label] = 0.0
        gain = 0.0
        for i in range(len(row)):
            kept_distance = min(row[i], distances[i])
            gain += weights[i] * (distances[i] - kept_distance)
            changes[np.uint64(labels[i])] += weights[i] * (min(row[i], second_distances[i]) - kept_distance)
        for label in range(len(changes)):
            if gain - changes[label] > min_gain:
                return index
    return len(candidate_distances)
