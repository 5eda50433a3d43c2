"""A nearest-prototype predictor that imitates another predictor and holds none of its rows.

Prototypes start as the means of disjoint groups of rows. Learning vector quantization then moves those
at a cluster boundary, to restore the boundary that the rows defined.
"""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covey.methods.core.lvq import Queries, train_prototypes
from covey.methods.core.microaggregation import MIN_GROUP_SIZE, compute_group_means, partition_into_groups
from covey.methods.core.predictors import NearestNeighborPredictor
from covey.runtime import BoolArray, FloatArray, IntArray, report_progress
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.distances import Distance
from covey.spatial.unique_rows import find_unique_rows

type Labeler = Callable[[FloatArray], IntArray]

_MAX_QUERY_COUNT, _MIN_QUERY_COUNT, _MAX_QUERY_CELLS = 80_000, 2_000, 2_000_000
_SYNTHETIC_QUERIES_PER_ROW = 60
_ROW_WEIGHT = 0.5  # of all distinct rows, relative to all synthetic queries
_NEIGHBOR_COUNT = 8
_MIN_CLEARANCE = 0.1  # from a prototype to any row, relative to that row's nearest-neighbor distance


class Prototypes(NamedTuple):
    predictor: NearestNeighborPredictor
    point_groups: IntArray  # for each point of the original predictor, the index of its group
    prototype_groups: IntArray  # for each prototype, the index of the group whose mean it started from


def fit_prototypes(original: NearestNeighborPredictor, rows: FloatArray, label_points: Labeler) -> Prototypes:
    """`rows` and the argument of `label_points` have the coordinates of `original.points`."""
    report_progress("Averaging the rows")
    distance = original.distance
    first, inverse = find_unique_rows(original.points)
    points, labels = np.asarray(original.points[first], dtype=np.float64), original.labels[first]
    # The output is reproducible, but the random offsets cannot be regenerated without the rows.
    rng = np.random.default_rng(int.from_bytes(hashlib.sha256(points.data).digest()))
    groups = partition_into_groups(points, labels, distance)
    group_labels = np.empty(groups.max() + 1, dtype=np.int64)
    group_labels[groups] = labels
    clearance = _Clearance(points, rows, distance)
    means = compute_group_means(points, groups)
    radii = compute_group_means(np.linalg.norm(points - means[groups], distance.p, axis=1), groups)
    positions = clearance.displace_prototypes(means.copy(), np.bincount(groups) < MIN_GROUP_SIZE, rng)
    # Extend each noise radius over its group, by a random factor: an exact radius could locate a row.
    extensions = radii / 3 + np.linalg.norm(positions - means, distance.p, axis=1)
    extensions *= rng.uniform(1, 2, len(means))
    predictor = NearestNeighborPredictor(
        group_labels,
        positions,
        compute_group_means(original.confidence[first], groups),
        compute_group_means(original.max_distance[first], groups) + extensions,
        p=original.p,
        stores_rows=False,
    )
    queries = _draw_queries(rows, label_points, distance, rng)
    predictor, prototype_groups = train_prototypes(predictor, queries, clearance.find_violations)
    predictor = replace(predictor, origin=original.origin, axes=original.axes)
    return Prototypes(predictor, groups[inverse], prototype_groups)


class _Clearance:
    """Keeps prototypes off the rows: a small group's mean is nearly a row, and on a grid any mean may be."""

    def __init__(self, points: FloatArray, rows: FloatArray, distance: Distance) -> None:
        rows = np.concatenate([points, rows])
        self._rows, self._distance = rows[find_unique_rows(rows)[0]], distance
        # Rounding error can make two copies of a row distinct, and their distance is no usable scale.
        self._resolution = 1e-9 * (np.abs(self._rows).max() or 1.0)

    def find_violations(self, prototypes: FloatArray) -> BoolArray:
        distances, spacing = self._measure_clearance(prototypes)
        return distances < _MIN_CLEARANCE * spacing

    def displace_prototypes(
        self, prototypes: FloatArray, is_forced: BoolArray, rng: np.random.Generator
    ) -> FloatArray:
        """Move the forced prototypes, and those too near a row, by a random part of the rows' spacing."""
        distances, spacing = self._measure_clearance(prototypes)
        indices = np.flatnonzero(is_forced | (distances < _MIN_CLEARANCE * spacing))
        offsets = rng.normal(size=(len(indices), prototypes.shape[1]))
        lengths = distances[indices].clip(max=_MIN_CLEARANCE * spacing[indices])
        lengths += rng.uniform(_MIN_CLEARANCE, 3 * _MIN_CLEARANCE, len(indices)) * spacing[indices]
        offsets /= np.linalg.norm(offsets, self._distance.p, axis=1, keepdims=True)
        prototypes[indices] += offsets * lengths[:, None]
        return prototypes

    def _measure_clearance(self, prototypes: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the distance to the nearest row, and that row's distance to its own nearest neighbor."""
        indices, distances = find_neighbors(self._rows, prototypes, 1, self._distance)
        gaps = find_neighbors(
            self._rows, self._rows[indices[:, 0]], min(4, len(self._rows)), self._distance
        ).distances
        spacing = np.where(gaps > self._resolution, gaps, np.inf).min(axis=1)
        return distances[:, 0], np.where(np.isfinite(spacing), spacing, 1e8 * self._resolution)


def get_max_query_count(dimension: int) -> int:
    return int(np.clip(_MAX_QUERY_CELLS // dimension, _MIN_QUERY_COUNT, _MAX_QUERY_COUNT))


def _draw_queries(
    rows: FloatArray, label_points: Labeler, distance: Distance, rng: np.random.Generator
) -> Queries:
    """The rows, and synthetic points among their neighbors that stand for new rows."""
    first, inverse = find_unique_rows(rows)
    rows, dimension = rows[first], rows.shape[1]
    count = min(_SYNTHETIC_QUERIES_PER_ROW * len(rows), get_max_query_count(dimension))
    neighbors = find_neighbors(rows, None, min(_NEIGHBOR_COUNT + 1, len(rows)), distance).indices
    bases = rng.integers(len(rows), size=count)
    partners, heads, tails = neighbors[bases, rng.integers(neighbors.shape[1], size=(3, count))]
    # Random signs take half of the offsets out of the span of the rows, where new rows also lie.
    signs = np.where(rng.random((count, 1)) < 0.5, 1, rng.choice([-1, 1], (count, dimension)))
    synthetic = rows[bases] + rng.random((count, 1)) * (rows[partners] - rows[bases])
    synthetic += rng.random((count, 1)) * signs * (rows[heads] - rows[tails])
    points = np.concatenate([rows, synthetic])
    row_weight = max(1.0, _ROW_WEIGHT * count / len(rows))
    weights = np.concatenate([row_weight * np.bincount(inverse), np.ones(count)], dtype=np.float64)
    return Queries(points, label_points(points), weights)
