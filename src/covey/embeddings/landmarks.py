"""Out-of-sample extension of a nonparametric embedding, by interpolation between nearest landmarks."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.distance_matrix import extract_submatrix, find_unique_precomputed_rows
from covey.spatial.distances import EUCLIDEAN, Distance
from covey.spatial.knn import Neighbors
from covey.spatial.unique_rows import find_unique_rows

_N_NEIGHBORS = 10
_N_INTERPOLATION_STEPS = 4


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Unique points in sorted order, so that neither duplicates nor row order change an embedding."""

    points: FloatArray  # with a precomputed distance, the matrix of their distances
    distance: Distance = EUCLIDEAN
    row_indices: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # in the input

    @classmethod
    def from_points(
        cls, points: FloatArray, distance: Distance, max_landmarks: int, seed: int = 0
    ) -> tuple[Self, IntArray]:
        """Draw at most `max_landmarks` at random. Also return each point's landmark index, or -1."""
        if distance.is_precomputed:
            rows, landmark_of_point = find_unique_precomputed_rows(points, np.arange(len(points)))
        else:
            rows, landmark_of_point = find_unique_rows(points)
        if len(rows) > max_landmarks:
            kept_indices = np.sort(
                np.random.default_rng(seed).choice(len(rows), max_landmarks, replace=False)
            )
            new_indices = np.full(len(rows), -1)
            new_indices[kept_indices] = np.arange(max_landmarks)
            rows, landmark_of_point = rows[kept_indices], new_indices[landmark_of_point]
        selected = extract_submatrix(points, rows) if distance.is_precomputed else points[rows]
        return cls(selected, distance, rows), landmark_of_point

    def query_neighbors(self, queries: FloatArray | None, k: int) -> Neighbors:
        if queries is not None and self.distance.is_precomputed:
            queries = queries.take(self.row_indices, axis=1)
        return find_neighbors(self.points, queries, min(k, len(self.points)), self.distance)


@dataclass(frozen=True, eq=False)
class LandmarkEmbedding:
    landmarks: Landmarks
    coordinates: FloatArray  # of the landmarks
    bandwidth: float  # of the Cauchy kernel, in embedding units
    holds_rows: bool = True  # if False, landmarks are prototypes, and a point copies the nearest one

    def interpolate_points(self, points: FloatArray) -> FloatArray:
        """Start at the median of the neighbors' coordinates, and iterate to a weighted mean of them.

        The weights use t-SNE's Cauchy kernel, so a point between two clusters converges to one of them.
        A landmark gets its own coordinates.
        """
        coordinates = np.empty((len(points), self.coordinates.shape[1]))
        if not len(points):
            return coordinates
        indices, distances = self.landmarks.query_neighbors(points, _N_NEIGHBORS if self.holds_rows else 1)

        def interpolate_block(start: int, stop: int) -> None:
            neighbor_coordinates, block_distances = (
                self.coordinates[indices[start:stop]] / self.bandwidth,
                distances[start:stop],
            )
            affinities = (
                np.divide(
                    block_distances[:, :1],
                    block_distances,
                    out=np.ones(block_distances.shape),
                    where=block_distances > 0,
                )
                ** 2
            )
            positions = np.median(neighbor_coordinates, axis=1)
            for _ in range(_N_INTERPOLATION_STEPS):
                offsets = neighbor_coordinates - positions[:, None]
                weights = affinities / (1 + np.einsum("ijk,ijk->ij", offsets, offsets))
                positions = np.einsum(
                    "ij,ijk->ik", weights / weights.sum(axis=1, keepdims=True), neighbor_coordinates
                )
            coordinates[start:stop] = positions * self.bandwidth

        map_blocks(interpolate_block, len(points), 8192, stage="Interpolating coordinates")
        return coordinates

    def embed_fitted_points(self, points: FloatArray, landmark_of_point: IntArray) -> FloatArray:
        """The coordinates of the points that the landmarks were drawn from."""
        coordinates, other_rows = self.coordinates[landmark_of_point], np.flatnonzero(landmark_of_point < 0)
        for start in range(0, len(other_rows), 2**18):
            rows = other_rows[start : start + 2**18]
            coordinates[rows] = self.interpolate_points(np.asarray(points[rows], dtype=np.float64))
        return coordinates
