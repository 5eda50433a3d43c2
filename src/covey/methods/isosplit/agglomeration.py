"""Passes of dip tests between neighboring parcels, until no more merge."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from covey.methods.isosplit.pair_tests import DecisionBoundaries, run_pair_tests
from covey.methods.isosplit.parcels import ParcelTable
from covey.runtime import BoolArray, FloatArray, IntArray, kernel, report_progress
from covey.spatial.distances import compute_rdist

_MAX_ITERATIONS_PER_PASS = 500
# Parcels of at least this size need no test if their distance exceeds this multiple of their summed radii.
_MIN_SEPARATED_SIZE = 50
_MIN_SEPARATION_RATIO = 1.5


class _PairingState(NamedTuple):
    distances: FloatArray  # (n_parcels, n_parcels), between centroids; infinite if no test is needed
    compared: BoolArray
    moved: BoolArray  # whether a parcel changed since its distances were computed
    nearest: IntArray


class ParcelMerger:
    def __init__(self, parcels: ParcelTable, threshold: float, min_size: int) -> None:
        count = len(parcels.size)
        self.parcels = parcels
        self._threshold = float(threshold)
        self._min_size = min_size
        self._tests: list[DecisionBoundaries] = []
        self._pairing = _PairingState(
            np.empty((count, count)), np.zeros((count, count), bool), np.ones(count, bool), np.arange(count)
        )

    @property
    def active_parcels(self) -> IntArray:
        """The indices of the nonempty parcels."""
        return self.parcels.size.nonzero()[0]

    def merge_parcels(self, on_change: Callable[[], None]) -> None:
        """Run passes until two in a row merge nothing. Modified parcels are retested in the next pass."""
        passes_without_merge = 0
        while passes_without_merge < 2:
            n_active = len(self.active_parcels)
            self._run_pass(on_change)
            if len(self.active_parcels) == n_active:
                passes_without_merge += 1
            else:
                passes_without_merge = 0

    def _run_pass(self, on_change: Callable[[], None]) -> None:
        n_parcels = len(self.parcels.size)
        compared, moved = self._pairing.compared, self._pairing.moved
        is_modified = np.zeros(n_parcels, dtype=bool)
        for _ in range(_MAX_ITERATIONS_PER_PASS):
            active = self.active_parcels
            report_progress("Testing for dips", n_parcels - len(active), n_parcels)
            pairs = np.empty((len(active), 2), np.int64)
            offsets = np.zeros(len(active), np.int64)
            n_pairs = _find_reciprocal_pairs(self.parcels, self._pairing, active, pairs, offsets)
            if not n_pairs:
                break
            boundaries = run_pair_tests(
                self.parcels, pairs[:n_pairs], offsets[: n_pairs + 1], self._threshold, self._min_size, moved
            )
            self._tests.append(boundaries)
            if np.count_nonzero(moved):
                is_modified |= moved
                on_change()
        compared[is_modified] = compared[:, is_modified] = False

    def compute_labels(self) -> IntArray:
        labels = np.empty(self.parcels.size.sum(), dtype=np.int64)
        for parcel in self.active_parcels:
            labels[self.parcels.get_members(parcel)] = parcel
        return labels

    def collect_boundaries(self) -> DecisionBoundaries:
        """Return the latest test of each tested pair of active parcels."""
        empty = DecisionBoundaries(
            np.empty((0, 2), dtype=np.int64), self.parcels.mean[:0], np.empty(0), np.empty(0)
        )
        tests = DecisionBoundaries(*map(np.concatenate, zip(empty, *self._tests[::-1], strict=True)))
        surviving = np.flatnonzero(self.parcels.size[tests.pairs].all(axis=1))
        latest = surviving[
            np.unique(tests.pairs[surviving] @ (len(self.parcels.size), 1), return_index=True)[1]
        ]
        return DecisionBoundaries(
            tests.pairs[latest], tests.direction[latest], tests.score[latest], tests.cut[latest]
        )

    def find_nearest_pair(self) -> tuple[int, int]:
        means = self.parcels.mean
        return min(
            combinations(self.active_parcels, 2),
            key=lambda pair: np.square(means[pair[0]] - means[pair[1]]).sum(),
        )


@kernel
def _find_reciprocal_pairs(
    parcels: ParcelTable, pairing: _PairingState, active: IntArray, pairs: IntArray, offsets: IntArray
) -> int:
    """Find the reciprocal nearest neighbors among untested pairs, and return their count.

    The outputs are `pairs` (n_active, 2) and their cumulative point counts `offsets` (n_active,).
    """
    distances, compared, moved, nearest = pairing
    n_pairs = 0
    for parcel in active:
        for i in range(len(active) if moved[parcel] else 0):
            neighbor = active[i]
            if neighbor > parcel and moved[neighbor]:
                continue
            distance = np.sqrt(compute_rdist(parcels.mean[parcel], parcels.mean[neighbor], None))
            are_large = (parcels.size[parcel] >= _MIN_SEPARATED_SIZE) & (
                parcels.size[neighbor] >= _MIN_SEPARATED_SIZE
            )
            are_separated = are_large & (
                distance > _MIN_SEPARATION_RATIO * (parcels.radius[parcel] + parcels.radius[neighbor])
            )
            distances[parcel, neighbor] = distances[neighbor, parcel] = (
                np.inf if are_separated | (parcel == neighbor) else distance
            )
    for parcel in active:
        best = parcel
        min_distance = np.inf
        row = distances[parcel]
        is_compared = compared[parcel]
        for neighbor in active:
            if row[np.uint64(neighbor)] < min_distance and not is_compared[np.uint64(neighbor)]:
                best, min_distance = neighbor, row[neighbor]
        nearest[parcel] = best
    for parcel in range(len(moved)):
        neighbor, moved[parcel] = nearest[parcel], False
        if parcels.size[parcel] and parcel < neighbor and nearest[neighbor] == parcel:
            pairs[n_pairs, 0] = parcel
            pairs[n_pairs, 1] = neighbor
            n_pairs = n_pairs + 1
            offsets[n_pairs] = offsets[n_pairs - 1] + parcels.size[parcel] + parcels.size[neighbor]
            compared[parcel, neighbor] = compared[neighbor, parcel] = True
    return n_pairs
