"""Method-independent models that label new points. A saved result stores one of them."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from covey.embeddings.pca import PCAProjection
from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray
from covey.spatial.distances import EUCLIDEAN, Distance
from covey.spatial.knn import Neighbors, find_exact_neighbors
from covey.spatial.nearest_centers import find_nearest_centers
from covey.spatial.sparse import Points, to_dense
from covey.stats.gaussian import MixtureParameters, compute_posterior
from covey.stats.sample import Sample

_NO_DENSITY_LIMIT = -1e308  # finite, because it is saved as JSON


class Assignment(NamedTuple):
    """The clusters of some points.

    Attributes
    ----------
    labels : ndarray of shape (n_points,)
        Cluster labels, with -1 for noise.
    confidence : ndarray of shape (n_points,)
        From 0 to 1.
    memberships : ndarray of shape (n_points, n_clusters) or None
        Membership probabilities, if the model has them.
    """

    labels: IntArray
    confidence: FloatArray
    memberships: FloatArray | None = None


@dataclass(frozen=True)
class Predictor:
    """The base class. `labels` has the cluster of each center, mixture component or reference point."""

    labels: IntArray

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1

    def relabel_clusters(self, new_label: IntArray) -> Self:
        """Map each label through `new_label`, whose last entry is -1 so that noise stays noise."""
        return replace(self, labels=new_label[self.labels])

    def assign(self, points: FloatArray) -> Assignment:
        raise NotImplementedError


@dataclass(frozen=True)
class NearestCenterPredictor(Predictor):
    """Assigns to the nearest center. Confidence is 0 where the second is as near. Points may be sparse."""

    centers: FloatArray
    # (n_centers, d) weights of the squared differences, or empty for unweighted distances.
    column_weights: FloatArray = field(default_factory=lambda: np.empty((0, 0)))

    def assign(self, points: Points) -> Assignment:
        nearest = find_nearest_centers(
            points, self.centers, self.column_weights if self.column_weights.size else None
        )
        return Assignment(self.labels[nearest.labels], nearest.confidence)


@dataclass(frozen=True)
class MixturePredictor(Predictor):
    """Assigns to the most probable cluster, with its probability as the confidence.

    A point whose log density is below `min_log_density` is noise, and all its memberships are 0.
    """

    weights: FloatArray
    means: FloatArray
    covariances: FloatArray  # (n_components, d, d), or (n_components, d) if diagonal
    min_log_density: float = _NO_DENSITY_LIMIT

    @property
    def gaussians(self) -> MixtureParameters:
        return MixtureParameters(self.weights, self.means, self.covariances)

    def assign(self, points: Points) -> Assignment:
        responsibilities, log_density = compute_posterior(to_dense(points), self.gaussians)
        if self.min_log_density == _NO_DENSITY_LIMIT:
            return self.assign_from_responsibilities(responsibilities)
        is_noise = ~(log_density >= self.min_log_density)  # overflow gives NaN
        responsibilities[is_noise] = 0
        assignment = self.assign_from_responsibilities(responsibilities)
        assignment.labels[is_noise] = -1
        return assignment

    def assign_from_responsibilities(self, responsibilities: FloatArray) -> Assignment:
        """Sum the components of each cluster. A tie goes to the earlier component, whatever its label."""
        label_order = self.labels[np.sort(np.unique(self.labels, return_index=True)[1])]
        is_identity = np.array_equal(self.labels, np.arange(len(self.labels)))
        memberships = (
            responsibilities if is_identity else responsibilities @ np.eye(self.n_clusters)[self.labels]
        )
        labels = label_order[(memberships if is_identity else memberships[:, label_order]).argmax(axis=1)]
        confidence = np.minimum(memberships[np.arange(len(labels)), labels], 1.0)
        return Assignment(labels, confidence, memberships)

    def compute_log_density(self, points: Points) -> FloatArray:
        return compute_posterior(to_dense(points), self.gaussians)[1]

    def draw_samples(self, n_samples: int, random_state: int = 0) -> tuple[FloatArray, IntArray]:
        """New points drawn from the mixture, and the cluster that each came from."""
        rng = np.random.default_rng(random_state)
        components = rng.choice(len(self.weights), n_samples, p=self.weights / self.weights.sum())
        return self.gaussians.sample_points(components, rng), self.labels[components]


@dataclass(frozen=True)
class NearestNeighborPredictor(Predictor):
    """Assigns the label of the nearest reference point, or -1 beyond that point's `max_distance`."""

    points: FloatArray
    confidence: FloatArray
    max_distance: FloatArray  # for each point; may be infinite
    # Where these are not empty, the points are coordinates along the axes, measured from the origin.
    origin: FloatArray = field(default_factory=lambda: np.empty(0))
    axes: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    # The Minkowski exponent, or empty for the Euclidean distance.
    p: FloatArray = field(default_factory=lambda: np.empty(0))
    # For precomputed distances: the columns of a new row that hold its distances to the points.
    columns: IntArray = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    stores_rows: bool = True  # whether the points are rows of the data, and not means or modes

    @property
    def distance(self) -> Distance:
        return Distance.from_name("minkowski", self.p[0]) if self.p.size else EUCLIDEAN

    @classmethod
    def from_sample(
        cls,
        sample: Sample,
        labels: IntArray,
        confidence: FloatArray,
        max_distance: FloatArray,
        kept: IntArray | slice = slice(None),
    ) -> Self:
        """Use the `kept` points of `sample` as references. The arrays have an entry for every point."""
        labels, confidence, max_distance = labels[kept], confidence[kept], max_distance[kept]
        distance = sample.distance
        if distance.is_precomputed:
            columns = sample.row_of_point[kept]
            return cls(
                labels,
                np.empty((len(labels), 0)),
                confidence,
                max_distance,
                columns=columns,
                stores_rows=False,
            )
        p = np.array([] if distance.is_euclidean else [distance.p])
        return cls(labels, sample.points[kept], confidence, max_distance, p=p)

    def assign(self, points: FloatArray) -> Assignment:
        return self.assign_from_neighbors(self.query_nearest(points))

    def project_points(self, points: FloatArray) -> FloatArray:
        if not self.axes.size:
            return to_dense(points)
        return PCAProjection(self.origin, self.axes, np.empty(0)).project_points(points)

    def query_nearest(self, points: FloatArray) -> Neighbors:
        if self.columns.size:
            return find_exact_neighbors(
                self.points, points.take(self.columns, axis=1), 1, Distance("precomputed")
            )
        return find_exact_neighbors(self.points, self.project_points(points), 1, self.distance)

    def drop_empty_clusters(self, nearest: Neighbors) -> Self:
        """Renumber the clusters that some query is nearest to. The points of the others become noise."""
        is_used = np.zeros(self.n_clusters + 1, dtype=bool)
        is_used[self.labels[nearest.indices[:, 0]]] = True
        is_used[-1] = False
        return self.relabel_clusters(np.where(is_used, is_used.cumsum() - 1, -1))

    def assign_from_neighbors(self, nearest: Neighbors) -> Assignment:
        indices = nearest.indices[:, 0]
        labels = np.where(nearest.distances[:, 0] <= self.max_distance[indices], self.labels[indices], -1)
        return Assignment(labels, np.where(labels >= 0, self.confidence[indices], 0.0))


@dataclass(frozen=True)
class TransductivePredictor(Predictor):
    """The clusters of a graph. Its nodes have no coordinates, so new rows cannot be assigned."""

    ERROR_MESSAGE: ClassVar[str] = (
        "A result on a graph cannot predict, because a new node has no coordinates. "
        "Add the new nodes and their edges to the graph, and cluster it again."
    )

    def assign(self, points: FloatArray) -> Assignment:
        raise InputError(self.ERROR_MESSAGE)
