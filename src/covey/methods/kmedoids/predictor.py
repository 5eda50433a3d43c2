"""Assignment to the nearest medoid, under any Minkowski or precomputed distance."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covey.methods.core import Assignment, Predictor, Sample
from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.distances import Distance, compute_cross_distances
from covey.spatial.sparse import Points, to_dense

_BLOCK_CELLS = 2**17


class NearestMedoids(NamedTuple):
    """Each array has shape (n_points,). With one medoid, the second distance is infinite."""

    labels: IntArray
    distances: FloatArray
    second_distances: FloatArray

    @classmethod
    def from_distances(cls, distances: FloatArray) -> Self:
        """`distances` has shape (n_points, n_medoids), and is overwritten."""
        rows, labels = np.arange(len(distances)), distances.argmin(axis=1)
        nearest = distances[rows, labels]
        distances[rows, labels] = np.inf
        return cls(labels, nearest, distances[rows, distances.argmin(axis=1)])

    @property
    def confidence(self) -> FloatArray:
        """The medoid silhouette: 1 at a medoid, and 0 where the second is as near."""
        is_positive = self.second_distances > 0
        ratios = np.divide(
            self.distances, self.second_distances, out=np.ones(len(self.labels)), where=is_positive
        )
        return np.asarray(np.minimum(1 - ratios, 1))


@dataclass(frozen=True)
class NearestMedoidPredictor(Predictor):
    """Assigns to the nearest medoid. Confidence is 0 where the second is as near."""

    medoids: FloatArray  # (n_medoids, n_features); without columns if the distances are precomputed
    p: FloatArray  # (1,): the Minkowski exponent, which may be infinite
    columns: IntArray  # for precomputed distances, each medoid's column in a new row; else empty

    @classmethod
    def from_sample(cls, sample: Sample, medoids: IntArray) -> Self:
        labels, p = np.arange(len(medoids)), np.array([sample.distance.p])
        if sample.distance.is_precomputed:
            return cls(labels, np.empty((len(medoids), 0)), p, sample.row_of_point[medoids])
        return cls(labels, sample.points[medoids], p, np.empty(0, dtype=np.int64))

    def assign(self, points: Points) -> Assignment:
        distance = Distance.from_name("minkowski", self.p[0])
        labels, confidence = np.empty(points.shape[0], dtype=np.int64), np.empty(points.shape[0])

        def assign_block(start: int, stop: int) -> None:
            block = to_dense(points[start:stop])
            if self.columns.size:
                distances = block.take(self.columns, axis=1)
            else:
                distances = compute_cross_distances(block, self.medoids, distance)
            nearest = NearestMedoids.from_distances(distances)
            labels[start:stop], confidence[start:stop] = self.labels[nearest.labels], nearest.confidence

        map_blocks(assign_block, len(labels), _BLOCK_CELLS // len(self.labels) + 1)
        return Assignment(labels, confidence)

    def has_valid_shapes(self, n_features: int) -> bool:
        """Whether the kernels, which check no bounds, can take these arrays. For a loaded file."""
        count, columns = len(self.labels), self.columns
        return bool(
            self.medoids.shape == (count, 0 if columns.size else n_features)
            and np.isfinite(self.medoids).all()
            and self.p.shape == (1,)
            and self.p[0] >= 1
            and columns.dtype == np.int64
            and columns.shape in ((0,), (count,))
            and ((columns >= 0) & (columns < n_features)).all()
        )
