"""The spaces of test inputs: Euclidean points, or matrices of arbitrary positive distances."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from covey.runtime import FloatArray, IntArray

_WITHIN_CLUSTER_DISTANCE = 2.0**-10
_STRICT_SHRINK_FACTOR = 0.99  # far enough below 1 that rounding cannot reverse it


class InputSpace(Protocol):
    def compute_distances(self, data: FloatArray) -> FloatArray: ...

    def take_points(self, data: FloatArray, rows: IntArray) -> FloatArray: ...

    def draw_input(self, n_points: int, rng: np.random.Generator) -> FloatArray:
        """A few diffuse clusters, with nearest-neighbor distances of about 1."""

    def apply_consistent_change(
        self, data: FloatArray, labels: IntArray, strength: float, rng: np.random.Generator
    ) -> FloatArray:
        """A change, by factors of up to `strength`, that is meant to be consistent. Callers verify it."""

    def generate_inputs_for(self, labels: IntArray) -> Iterator[FloatArray]:
        """Inputs for which a method is likely to return the partition `labels`."""


def is_consistent_change(before: FloatArray, after: FloatArray, labels: IntArray) -> bool:
    """Whether no distance grew within a cluster, none shrank between two, and all are still positive."""
    is_allowed = np.where(labels[:, None] == labels, after <= before, after >= before)
    return bool(is_allowed.all() and np.count_nonzero(after > 0) == after.size - len(after))


def _compute_pairwise_distances(points: FloatArray, other_points: FloatArray) -> FloatArray:
    return np.asarray(np.linalg.norm(points[:, None] - other_points, axis=2))


class EuclideanSpace:
    def compute_distances(self, data: FloatArray) -> FloatArray:
        return _compute_pairwise_distances(data, data)

    def take_points(self, data: FloatArray, rows: IntArray) -> FloatArray:
        return data[rows]

    def draw_input(self, n_points: int, rng: np.random.Generator) -> FloatArray:
        centers = rng.normal(size=(rng.integers(1, 5), 2)) * rng.uniform(1, 6)
        return np.asarray(centers[rng.integers(len(centers), size=n_points)] + rng.normal(size=(n_points, 2)))

    def apply_consistent_change(
        self, data: FloatArray, labels: IntArray, strength: float, rng: np.random.Generator
    ) -> FloatArray:
        if rng.random() < 0.6:
            return self._perturb_points(data, labels, rng)
        centers, offsets = np.empty_like(data), np.empty_like(data)
        for cluster in range(labels.max() + 1):
            in_cluster = labels == cluster
            centers[in_cluster] = data[in_cluster].mean(axis=0)
            offsets[in_cluster] = _STRICT_SHRINK_FACTOR * self._contract_cluster(
                data[in_cluster] - centers[in_cluster], strength, rng
            )
        if rng.random() < 0.3:  # translate one cluster far away
            in_cluster = labels == rng.choice(labels)
            centers[in_cluster] += strength * (centers[in_cluster][0] - data.mean(axis=0))
        before = self.compute_distances(data)
        for expansion in 1.01 * 1.3 ** np.arange(
            20
        ):  # contraction may have reduced a between-cluster distance
            moved = expansion * centers + offsets
            if is_consistent_change(before, self.compute_distances(moved), labels):
                break
        return np.asarray(moved)

    def generate_inputs_for(self, labels: IntArray) -> Iterator[FloatArray]:
        positions = np.arange(len(labels), dtype=np.float64)
        yield np.column_stack([np.eye(len(labels))[labels], _WITHIN_CLUSTER_DISTANCE * positions])
        yield np.column_stack([labels, _WITHIN_CLUSTER_DISTANCE * positions])
        yield np.column_stack(
            [labels + _WITHIN_CLUSTER_DISTANCE * positions, _WITHIN_CLUSTER_DISTANCE * positions**2]
        )

    def _contract_cluster(self, offsets: FloatArray, strength: float, rng: np.random.Generator) -> FloatArray:
        """Apply one random non-expansive map: identity, uniform scaling, flattening, or a split in two."""
        mode = rng.integers(4)
        factor = 1 / strength
        angle = rng.uniform(0, np.pi)
        direction = np.array([np.cos(angle), np.sin(angle)])
        positions = offsets @ direction
        if mode < 2 or len(offsets) < 2:
            return offsets * (factor**2 if mode else 1)
        if mode == 2:
            return np.asarray(factor * offsets + (1 - factor) * np.outer(positions, direction))
        sorted_positions = np.sort(positions)
        split_rank = np.argmax(
            np.diff(sorted_positions)
            * np.minimum(np.arange(1, len(sorted_positions)), np.arange(len(sorted_positions) - 1, 0, -1))
        )
        targets = ((positions > sorted_positions[split_rank]) - 0.5) * (
            sorted_positions[split_rank + 1] - sorted_positions[split_rank]
        )
        return np.asarray(factor * offsets + (1 - factor) * np.outer(targets, direction))

    def _perturb_points(self, data: FloatArray, labels: IntArray, rng: np.random.Generator) -> FloatArray:
        """Move a few points of one cluster, each by the longest of 100 random steps that is consistent."""
        moved = data.copy()
        step_sizes = np.ptp(data) * np.geomspace(1, 0.003, 100)[:, None]
        for row in rng.choice(np.flatnonzero(labels == rng.choice(labels)), rng.integers(2, 9)):
            candidates, is_other = (
                moved[row] + step_sizes * rng.normal(size=(100, 2)),
                np.arange(len(data)) != row,
            )
            distance_changes = _compute_pairwise_distances(
                candidates, moved[is_other]
            ) - _compute_pairwise_distances(data[[row]], data[is_other])
            is_allowed = (
                np.where(labels[is_other] == labels[row], -distance_changes, distance_changes) > 0
            ).all(axis=1)
            if is_allowed.any():
                moved[row] = candidates[is_allowed.argmax()]
        return moved


class DistanceMatrixSpace:
    def compute_distances(self, data: FloatArray) -> FloatArray:
        return data

    def take_points(self, data: FloatArray, rows: IntArray) -> FloatArray:
        return data[np.ix_(rows, rows)]

    def draw_input(self, n_points: int, rng: np.random.Generator) -> FloatArray:
        return EuclideanSpace().compute_distances(EuclideanSpace().draw_input(n_points, rng))

    def apply_consistent_change(
        self, data: FloatArray, labels: IntArray, strength: float, rng: np.random.Generator
    ) -> FloatArray:
        in_first_half = rng.random(len(data)) < 0.5
        random_pairs = rng.random(data.shape) < rng.choice([2 / data.size, 0.2, 1])
        changed = random_pairs if rng.random() < 0.6 else in_first_half[:, None] == in_first_half
        powers = np.triu(changed * rng.uniform(0.5, 1, data.shape), 1)
        return np.asarray(
            data * strength ** np.where(labels[:, None] == labels, -powers - powers.T, powers + powers.T)
        )

    def generate_inputs_for(self, labels: IntArray) -> Iterator[FloatArray]:
        for points in EuclideanSpace().generate_inputs_for(labels):
            yield EuclideanSpace().compute_distances(points)
        hubs = np.unique(labels, return_index=True)[1][labels]
        star_distances = np.ones((len(labels), len(labels)))  # members are near only to their hub
        star_distances[np.arange(len(labels)), hubs] = star_distances[hubs, np.arange(len(labels))] = (
            _WITHIN_CLUSTER_DISTANCE
        )
        yield star_distances * (1 - np.eye(len(labels)))
