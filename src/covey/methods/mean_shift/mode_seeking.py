"""Seeding, the mean shift iteration, and the removal of duplicate modes."""

import math
from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, Frame, IntArray, emit_frame, report_progress
from covey.spatial.distances import EUCLIDEAN
from covey.spatial.kdtree import build_kdtree
from covey.spatial.radius_queries import NeighborhoodSums, find_nearest_lower_rank
from covey.spatial.unique_rows import find_unique_rows

_CONVERGENCE_TOLERANCE = 1e-3  # relative to the bandwidth
_MAX_TRAJECTORIES = 150
_DEDUPLICATION_THRESHOLD = 256  # number of moving seeds


class ModeSearchResult(NamedTuple):
    modes: FloatArray  # in order of decreasing support
    support: FloatArray  # the kernel-weighted sum of the sample weights at each mode
    n_iter: int
    converged: bool
    paths: FloatArray  # (n_steps, n_traced_seeds, n_features)

    def filter_modes(self, min_support: float) -> FloatArray:
        """Return the modes with at least `min_support`, or else the best supported."""
        return self.modes[self.support >= min(min_support, self.support[0])]


class ModeSeeker:
    """Computes kernel-weighted means of the points at arbitrary positions."""

    def __init__(self, points: FloatArray, weights: FloatArray, is_gaussian: bool) -> None:
        self._origin = points[len(points) // 2]  # centering avoids cancellation in the sums
        self._n_points = len(points)
        self._is_gaussian = is_gaussian
        values = np.empty((len(points), points.shape[1] + 1))
        values[:, 0] = weights
        for axis, offset in enumerate(self._origin):
            values[:, axis + 1] = (points[:, axis] - offset) * weights
        self._sums = NeighborhoodSums(build_kdtree(points, leaf_size=128), values, EUCLIDEAN)

    def find_modes(self, seeds: FloatArray, bandwidth: float, max_iter: int) -> ModeSearchResult:
        positions = seeds.copy()
        support = np.zeros(len(seeds))
        active = np.arange(len(seeds))
        traced = slice(None, None, math.ceil(len(seeds) / _MAX_TRAJECTORIES))
        paths = [positions[traced].copy()]
        while len(active) and len(paths) <= max(max_iter, 1):
            report_progress("Shifting seeds", len(seeds) - len(active), len(seeds))
            emit_frame(
                lambda: Frame(
                    "Shifting seeds", np.full(self._n_points, -1), extras={"climbers": paths[-1].copy()}
                )
            )
            previous = positions[active]
            shifted, support[active] = self._shift_positions(previous, bandwidth)
            positions[active] = shifted
            active = active[np.linalg.norm(shifted - previous, axis=1) > _CONVERGENCE_TOLERANCE * bandwidth]
            paths.append(positions[traced].copy())
        mode_indices = _select_distinct_modes(positions, support, bandwidth)
        return ModeSearchResult(
            positions[mode_indices], support[mode_indices], len(paths) - 1, not len(active), np.array(paths)
        )

    def _shift_positions(self, positions: FloatArray, bandwidth: float) -> tuple[FloatArray, FloatArray]:
        """Return the local mean and weight at each position. One with an empty neighborhood stays."""
        unique_rows: IntArray | slice = slice(None)
        inverse: IntArray | slice = slice(None)
        if len(positions) > _DEDUPLICATION_THRESHOLD:  # coincident seeds are shifted once
            unique_rows, inverse = find_unique_rows(positions)
        if self._is_gaussian:
            sums = self._sums.sum_gaussian_weighted(positions[unique_rows], math.sqrt(2) * bandwidth)[inverse]
        else:
            sums = self._sums.sum_within_radius(positions[unique_rows], bandwidth)[inverse]
        weight = sums[:, :1]
        means = self._origin + sums[:, 1:] / np.where(weight > 0, weight, 1)
        return np.where(weight > 0, means, positions), weight[:, 0]


def _select_distinct_modes(endpoints: FloatArray, support: FloatArray, bandwidth: float) -> IntArray:
    """Non-maximum suppression: in order of support, keep endpoints beyond `bandwidth` of those kept."""
    distinct = find_unique_rows(endpoints)[0]
    order = distinct[np.argsort(support[distinct], kind="stable")[::-1]]
    undecided = order[support[order] > 0]
    is_kept = np.zeros(len(endpoints), dtype=bool)
    while len(undecided):
        positions = endpoints[undecided]
        rows = np.arange(len(undecided))
        tree = build_kdtree(positions)
        is_local_best = find_nearest_lower_rank(tree, positions, rows, rows, EUCLIDEAN, bandwidth).indices < 0
        is_kept[undecided[is_local_best]] = True
        is_unsuppressed = (
            find_nearest_lower_rank(tree, positions, 1 - is_local_best, rows, EUCLIDEAN, bandwidth).indices
            < 0
        )
        undecided = undecided[is_unsuppressed & ~is_local_best]
    return order[is_kept[order]]


def get_bin_seeds(
    points: FloatArray, weights: FloatArray, bandwidth: float, min_weight: float | None
) -> FloatArray:
    """Return one point from each grid cell of width `bandwidth` that contains `min_weight`."""
    cells = np.zeros(len(points), dtype=np.int64)
    for column in points.T:
        offsets = column - column.min()
        bins = (offsets / max(bandwidth, offsets.max() / 2**31)).astype(np.int64)
        cells = cells * (bins.max() + 1) + bins
        if cells.max() > 4 * len(points):
            cells = np.unique(cells, return_inverse=True)[1]
    cell_weights = np.bincount(cells, weights)
    representatives = np.zeros(cells.max() + 1, dtype=np.int64)
    np.maximum.at(representatives, cells, np.arange(len(points)))
    has_seed = cell_weights > 0 if min_weight is None else cell_weights >= min_weight
    return points[representatives[has_seed]]


def subsample_seeds(seeds: FloatArray, max_seeds: int) -> FloatArray:
    return seeds[:: math.ceil(len(seeds) / max_seeds)] if len(seeds) > max_seeds else seeds
