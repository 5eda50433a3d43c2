"""Learning vector quantization: moving labelled prototypes until the nearest one labels each query."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from covey.methods.core.microaggregation import compute_group_means
from covey.methods.core.predictors import NearestNeighborPredictor
from covey.runtime import BoolArray, FloatArray, IntArray, report_progress
from covey.spatial.approximate_knn import find_neighbors
from covey.spatial.knn import Neighbors

type ViolationFinder = Callable[[FloatArray], BoolArray]  # marks the positions that no prototype may take

_CANDIDATE_COUNT = 8
# Relative to the spread of the distances from a query to its candidates.
_TEMPERATURES = (0.2, 0.15, 0.1, 0.08, 0.06, 0.05, 0.04, 0.03, 0.02, 0.012)
_STEPS_PER_TEMPERATURE = 12
_LEARNING_RATE = 3.0
_SPLIT_TEMPERATURES = (0.1, 0.08, 0.06, 0.05)
_SPLIT_FRACTION = 0.1  # of the prototypes, at each of those temperatures
_TARGET_ERROR_RATE = 0.001
_MAX_GRADIENT_EXPONENT = 16.0  # stands in for the infinite exponent of the Chebyshev distance


class Queries(NamedTuple):
    points: FloatArray
    labels: IntArray
    weights: FloatArray


def train_prototypes(
    predictor: NearestNeighborPredictor, queries: Queries, find_violations: ViolationFinder
) -> tuple[NearestNeighborPredictor, IntArray]:
    """Return the predictor with the lowest weighted error over a schedule of falling temperatures,
    and for each of its prototypes the index of the initial prototype that it derives from."""
    origins = np.arange(len(predictor.labels))
    best, best_error = (predictor, origins), np.inf
    candidate_count = min(_CANDIDATE_COUNT, len(predictor.labels))
    for temperature in (*_TEMPERATURES, None):
        report_progress("Fitting the prototypes")
        neighbors = find_neighbors(predictor.points, queries.points, candidate_count, predictor.distance)
        error = np.average(
            predictor.assign_from_neighbors(neighbors).labels != queries.labels, weights=queries.weights
        )
        if error < best_error:
            best, best_error = (predictor, origins), error
        if temperature is None or error <= _TARGET_ERROR_RATE:
            break
        if temperature in _SPLIT_TEMPERATURES:
            predictor, parents = _split_prototypes(predictor, queries, neighbors, find_violations)
            origins = origins[parents]
            neighbors = find_neighbors(predictor.points, queries.points, candidate_count, predictor.distance)
        spreads = np.maximum(np.ptp(neighbors.distances, axis=1), neighbors.distances[:, 0] / 10)
        margins = _compare_candidates(
            predictor, neighbors.indices, neighbors.distances, queries.labels
        ).margins
        active = np.flatnonzero(np.isfinite(margins) & (margins < 8 * temperature * spreads) & (spreads > 0))
        batch = Queries(queries.points[active], queries.labels[active], queries.weights[active])
        trained = predictor
        for _ in range(_STEPS_PER_TEMPERATURE):
            trained = _apply_gradient_step(
                trained, batch, neighbors.indices[active], temperature * spreads[active]
            )
        moved = np.flatnonzero((trained.points != predictor.points).any(axis=1))
        if len(moved):
            reverted = moved[find_violations(trained.points[moved])]
            trained.points[reverted] = predictor.points[reverted]
        predictor = trained
    return best


def _split_prototypes(
    predictor: NearestNeighborPredictor,
    queries: Queries,
    neighbors: Neighbors,
    find_violations: ViolationFinder,
) -> tuple[NearestNeighborPredictor, IntArray]:
    """Append a copy of the prototypes that lose the most queries, halfway towards those queries.

    Also return each prototype's index in `predictor`.
    """
    comparison = _compare_candidates(predictor, neighbors.indices, neighbors.distances, queries.labels)
    lost = np.flatnonzero(
        (comparison.margins < 0) & np.isfinite(comparison.margins) & (comparison.correct >= 0)
    )
    if not len(lost):
        return predictor, np.arange(len(predictor.labels))
    parents, groups = np.unique(neighbors.indices[lost, comparison.correct[lost]], return_inverse=True)
    points = (predictor.points[parents] + compute_group_means(queries.points[lost], groups)) / 2
    losses = np.bincount(groups, queries.weights[lost])
    chosen = np.argsort(-losses, kind="stable")[: int(_SPLIT_FRACTION * len(predictor.labels)) + 1]
    chosen = chosen[~find_violations(points[chosen])]
    indices = np.append(np.arange(len(predictor.labels)), parents[chosen])
    extended = replace(
        predictor,
        labels=predictor.labels[indices],
        points=np.concatenate([predictor.points, points[chosen]]),
        confidence=predictor.confidence[indices],
        max_distance=predictor.max_distance[indices],
    )
    return extended, indices


class _Comparison(NamedTuple):
    margins: FloatArray  # positive where a query gets its label
    correct: IntArray  # the column of the nearest candidate with that label, or -1 for the noise radius
    wrong: IntArray  # likewise, of the nearest candidate with another label
    nearest: IntArray  # the column of the nearest candidate that is in a cluster


def _compare_candidates(
    predictor: NearestNeighborPredictor, candidates: IntArray, distances: FloatArray, labels: IntArray
) -> _Comparison:
    """The noise radius of the nearest clustered candidate competes as one more candidate, labeled -1."""
    queries, candidate_labels = np.arange(len(labels)), predictor.labels[candidates]
    nearest = np.where(candidate_labels >= 0, distances, np.inf).argmin(axis=1)
    distances = np.column_stack([distances, predictor.max_distance[candidates[queries, nearest]]])
    is_correct = np.column_stack([candidate_labels == labels[:, None], labels < 0])
    correct, wrong = (np.where(mask, distances, np.inf) for mask in (is_correct, ~is_correct))
    with np.errstate(invalid="ignore"):
        margins = wrong.min(axis=1) - correct.min(axis=1)
    columns = np.append(np.arange(candidates.shape[1]), -1)
    return _Comparison(margins, columns[correct.argmin(axis=1)], columns[wrong.argmin(axis=1)], nearest)


def _apply_gradient_step(
    predictor: NearestNeighborPredictor, batch: Queries, candidates: IntArray, scales: FloatArray
) -> NearestNeighborPredictor:
    """Attract the correct prototype to each query with a small margin, and repel the wrong one."""
    p, count = predictor.distance.p, len(predictor.labels)
    distances = np.column_stack(
        [np.linalg.norm(batch.points - predictor.points[column], p, axis=1) for column in candidates.T]
    )
    comparison = _compare_candidates(predictor, candidates, distances, batch.labels)
    margins = comparison.margins / scales
    # The second factor fades out queries so far on the wrong side that no small step corrects them.
    weights = batch.weights * expit(-margins) * expit(margins / 4 + 2)
    point_steps, radius_steps = np.zeros(predictor.points.shape), np.zeros(count)
    point_totals, radius_totals = np.full(count, 0.5), np.full(count, 0.5)
    for sign, columns in ((1, comparison.correct), (-1, comparison.wrong)):
        queries = np.flatnonzero(columns >= 0)
        indices = candidates[queries, columns[queries]]
        differences = batch.points[queries] - predictor.points[indices]
        steps = sign * weights[queries] * scales[queries]
        scatter = sparse.coo_array((steps, (indices, np.arange(len(queries)))), (count, len(queries)))
        point_steps += scatter @ _compute_gradient_directions(differences, p)
        point_totals += np.bincount(indices, weights[queries], count)
        queries = np.flatnonzero(columns < 0)
        indices = candidates[queries, comparison.nearest[queries]]
        radius_steps -= sign * np.bincount(indices, weights[queries] * scales[queries], count)
        radius_totals += np.bincount(indices, weights[queries], count)
    return replace(
        predictor,
        points=predictor.points + _LEARNING_RATE * point_steps / point_totals[:, None],
        max_distance=(predictor.max_distance + radius_steps / radius_totals).clip(0),
    )


def _compute_gradient_directions(differences: FloatArray, p: float) -> FloatArray:
    """The gradients of the Minkowski distance, scaled so that a unit step changes it by about 1."""
    largest = np.abs(differences).max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    gradients = differences / largest
    if p != 2:
        gradients = np.sign(gradients) * np.abs(gradients) ** (min(p, _MAX_GRADIENT_EXPONENT) - 1)
    lengths = np.linalg.norm(gradients, p, axis=1, keepdims=True)
    return np.asarray(gradients / np.where(lengths > 0, lengths, 1))
