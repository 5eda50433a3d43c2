"""The similarities of affinity propagation: precomputed, or derived from points."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from covey.methods.affinity_propagation.kernels import PropagationOptions, propagate_messages
from covey.methods.core.fit_result import FitResult
from covey.methods.core.predictors import NearestCenterPredictor, TransductivePredictor
from covey.runtime import FloatArray, IntArray, map_frames
from covey.runtime.memory import check_memory
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.distances import PairwiseDistances
from covey.spatial.graph import build_affinity_graph
from covey.spatial.knn import find_exact_neighbors
from covey.spatial.sparse import is_sparse
from covey.stats.effective_weights import resample_systematic

_N_PROBES = 1500
_REDUCTION_N_NEIGHBORS = 10
_REDUCTION_OPTIONS = PropagationOptions(damping=0.6, max_iter=40, convergence_iter=5, seed=0)


class CandidateProblem(NamedTuple):
    similarities: Any  # dense or CSR, for `propagate_messages`
    candidates: IntArray  # the point index of each row


@dataclass(frozen=True, eq=False)
class EuclideanSimilarities:
    """The similarity of point i to point k is -weights[i] * squared_distance(i, k)."""

    points: FloatArray
    weights: FloatArray

    def compute_median_and_max(self) -> tuple[float, float]:
        """Return the median similarity between rows, and the upper bound 0."""
        use_all_points = len(self.weights) <= _N_PROBES and np.ptp(self.weights) == 0
        probes = self.points if use_all_points else self.points[resample_systematic(self.weights, _N_PROBES)]
        return -float(np.median(np.square(PairwiseDistances(probes)(slice(None))))), 0.0

    def build_sparse_problem(self, n_neighbors: int) -> CandidateProblem:
        """Restrict each point's candidate exemplars to its neighbors in the symmetrized kNN graph."""
        from scipy.sparse import eye_array

        n_points = len(self.weights)
        neighbors = find_neighbors(self.points, None, min(n_neighbors + 1, n_points))
        matrix = build_affinity_graph(
            neighbors._replace(distances=np.zeros(neighbors.indices.shape))
        ).to_csr() + eye_array(n_points)
        rows = np.repeat(np.arange(n_points), np.diff(matrix.indptr))
        squared_distances = np.zeros(matrix.nnz)
        for column in self.points.T:
            squared_distances += np.square(column[rows] - column[matrix.indices])
        matrix.data = -self.weights[rows] * squared_distances
        return CandidateProblem(matrix, np.arange(n_points))

    def build_dense_problem(self, preferences: FloatArray | None, max_candidates: int) -> CandidateProblem:
        """Reduce the points to at most `max_candidates` weighted local exemplars, by sparse runs."""
        candidates = np.arange(len(self.weights))
        reduced = self
        while len(candidates) > max_candidates:
            similarities = reduced.build_sparse_problem(_REDUCTION_N_NEIGHBORS).similarities
            local_preferences = similarities.sum(axis=1) / 4
            with map_frames(None):
                stage_preferences = (
                    local_preferences
                    if preferences is None
                    else np.maximum(local_preferences, preferences[candidates])
                )
                exemplars = propagate_messages(similarities, stage_preferences, _REDUCTION_OPTIONS).exemplars
            if len(exemplars) > 0.9 * len(candidates):  # at this preference nearly all are exemplars
                return CandidateProblem(similarities, candidates)
            nearest = find_neighbors(reduced.points[exemplars], reduced.points, 1).indices[:, 0]
            candidates = candidates[exemplars]
            reduced = EuclideanSimilarities(
                self.points[candidates],
                np.bincount(nearest, reduced.weights, len(candidates)).astype(np.float64),
            )
        distances = PairwiseDistances(reduced.points)
        similarities = np.empty((len(candidates), len(candidates)))

        def fill_block(start: int, stop: int) -> None:
            np.multiply(
                np.square(distances(slice(start, stop))),
                -reduced.weights[start:stop, None],
                out=similarities[start:stop],
            )

        distances.map_row_blocks(fill_block)
        return CandidateProblem(similarities, candidates)

    def refine_exemplars(self, exemplars: IntArray, preferences: FloatArray) -> FitResult:
        """Make each cluster's best member its exemplar, and assign each point to the nearest exemplar."""
        points, weights = self.points, self.weights
        labels = find_exact_neighbors(points[exemplars], points, 1).indices[:, 0]
        sizes = np.bincount(labels, weights)
        offsets = points - points[exemplars[labels]]
        means = (
            np.column_stack([np.bincount(labels, weights * column) for column in offsets.T]) / sizes[:, None]
        )
        exemplars = _find_group_argmax(
            labels, preferences - sizes[labels] * np.square(offsets - means[labels]).sum(axis=1)
        )
        predictor = NearestCenterPredictor(np.arange(len(exemplars)), points[exemplars])
        labels, confidence, _ = predictor.assign(points)
        squared_distances = np.square(points - points[exemplars[labels]]).sum(axis=1)
        net_similarity = preferences[exemplars].sum() - weights @ squared_distances
        facts = {"net_similarity": float(net_similarity)}
        return FitResult(
            labels, confidence, predictor, centers=points[exemplars], exemplars=exemplars, facts=facts
        )


@dataclass(frozen=True, eq=False)
class PrecomputedSimilarities:
    """Entry (i, k) is the suitability of k as the exemplar of i. A missing sparse entry forbids it."""

    matrix: Any  # dense, or CSR with the diagonal

    @classmethod
    def from_matrix(cls, matrix: Any) -> PrecomputedSimilarities:
        from scipy.sparse import csr_array

        n_points = matrix.shape[0]
        if not is_sparse(matrix):
            check_memory(
                12 * n_points * n_points,
                f"Affinity propagation on {n_points:,} rows",
                "Pass a sparse matrix.",
            )
            return cls(matrix)
        entries = matrix.tocoo()
        diagonal = np.arange(n_points)
        coordinates = np.append(entries.row, diagonal), np.append(entries.col, diagonal)
        return cls(
            csr_array((np.append(entries.data, np.zeros(n_points)), coordinates), shape=(n_points, n_points))
        )

    @property
    def weights(self) -> FloatArray:
        return np.ones(self.matrix.shape[0])

    def compute_median_and_max(self) -> tuple[float, float]:
        """Return the median and the maximum. The median is lowered if they are equal (unweighted graphs)."""
        if is_sparse(self.matrix):
            entries = self.matrix.tocoo()
            values = off_diagonal = entries.data[entries.row != entries.col]
        else:
            values = self.matrix
            off_diagonal = self.matrix[~np.eye(len(self.matrix), dtype=bool)]
        median = float(np.median(values))
        maximum = float(off_diagonal.max(initial=values.min()))
        return median if median < maximum else maximum - 2 * (abs(maximum) or 1), maximum

    def refine_exemplars(self, exemplars: IntArray, preferences: FloatArray) -> FitResult:
        """Refine as for points. A sparse row with no entry for any exemplar becomes an exemplar."""
        labels = self._assign_to_exemplars(exemplars)[0]
        scores = self._score_candidates(labels) + preferences
        labels, exemplars, best, second = self._assign_to_exemplars(_find_group_argmax(labels, scores))
        span = best - np.minimum(second, preferences)
        confidence = np.divide(
            best - second, span, out=np.ones(len(best)), where=(span > 0) & (span < np.inf)
        )
        confidence[exemplars], best[exemplars] = 1, preferences[exemplars]
        facts = {"net_similarity": float(best.sum())}
        return FitResult(
            labels,
            confidence,
            TransductivePredictor(np.arange(len(exemplars))),
            exemplars=exemplars,
            facts=facts,
        )

    def _score_candidates(self, labels: IntArray) -> Any:
        """Return each row's summed similarity as the exemplar of the other members of its cluster."""
        if not is_sparse(self.matrix):
            return np.sum(self.matrix, axis=0, where=labels[:, None] == labels) - self.matrix.diagonal()
        entries = self.matrix.tocoo()
        n_points = len(labels)
        is_internal = (labels[entries.row] == labels[entries.col]) & (entries.row != entries.col)
        covers_cluster = np.bincount(entries.col, is_internal, n_points) == np.bincount(labels)[labels] - 1
        return np.where(
            covers_cluster, np.bincount(entries.col, entries.data * is_internal, n_points), -np.inf
        )

    def _assign_to_exemplars(self, exemplars: IntArray) -> tuple[IntArray, IntArray, FloatArray, FloatArray]:
        """Return the labels, the exemplars, and each row's best and second-best similarity."""
        n_points, exemplar_similarities = self.matrix.shape[0], self.matrix[:, exemplars]
        if is_sparse(exemplar_similarities):
            entries = exemplar_similarities.tocoo()
            rows = entries.row
            columns = entries.col
            values = entries.data
        else:
            columns = np.argsort(-exemplar_similarities, axis=1, kind="stable")[:, :2]
            rows = np.repeat(np.arange(n_points), columns.shape[1])
            values = np.take_along_axis(exemplar_similarities, columns, 1).ravel()
        best_entries = _find_group_argmax(rows, values)
        labels = np.full(n_points, -1)
        best = np.zeros(n_points)
        second = np.full(n_points, -np.inf)
        labels[rows[best_entries]] = columns.ravel()[best_entries]
        best[rows[best_entries]] = values[best_entries]
        np.maximum.at(second, np.delete(rows, best_entries), np.delete(values, best_entries))
        exemplars = np.append(exemplars, np.flatnonzero(labels < 0))
        labels[exemplars] = np.arange(len(exemplars))
        return labels, exemplars, best, second


def _find_group_argmax(groups: IntArray, scores: FloatArray) -> IntArray:
    order = np.lexsort((-scores, groups))
    return order[np.flatnonzero(np.diff(groups[order], prepend=-1))]


type Similarities = EuclideanSimilarities | PrecomputedSimilarities
