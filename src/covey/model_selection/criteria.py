"""Six criteria for the number of clusters, each of which can select 1.

All but BIC evaluate k-means. The elbow, silhouette and stability criteria have an optimum on any data, so
each is also evaluated on uniform points in the data's bounding box, and must exceed that null reference.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from covey.embeddings import fit_pca
from covey.exceptions import InputError
from covey.methods.centroids.initialization import initialize_centers
from covey.methods.centroids.lloyd import KMeansSolution, run_lloyd
from covey.methods.centroids.parameter_selection import select_kmeans_n_clusters
from covey.methods.core import Curve
from covey.methods.mixtures.observations import draw_observations
from covey.methods.mixtures.parameter_selection import select_mixture
from covey.metrics import adjusted_rand, silhouette
from covey.runtime import BoolArray, FloatArray, map_blocks, map_frames, use_single_threaded_blas
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.sample import Sample

MAX_CANDIDATE_CLUSTERS = 100
_MIN_DEFAULT_MAX_K = 10
_MAX_DEFAULT_MAX_K = 40
_MAX_ROWS = 2000
_MAX_COLUMNS = 50
_N_NULL_SAMPLES = 10
_N_COARSE_NULL_SAMPLES = 3
_N_SPLITS = 6
_MIN_PARALLEL_CELLS = 15_000
_STAGE = "Evaluating numbers of clusters"
_MIN_ELBOW_FACTOR = 1.3  # relative to the largest null elbow ratio
_MIN_SILHOUETTE_MARGIN = 0.05  # above the largest null silhouette
_MIN_STABILITY = 0.8
_STABILITY_TIE_TOLERANCE = 0.02
_MAX_INSTABILITY_RATIO = 0.3  # relative to the null instability


class CriterionResult(NamedTuple):
    name: str
    score_description: str  # the axis label of `scores`
    scores: FloatArray  # for each candidate; NaN where it has none
    selected_k: int
    reference_scores: FloatArray | None = None  # the scores of data without clusters
    standard_errors: FloatArray | None = None


class ClusterCountSelection(NamedTuple):
    candidates: range
    criteria: tuple[CriterionResult, ...]
    n_rows: int  # the number of rows evaluated
    n_components: int | None  # if wide data was reduced

    @property
    def selected_k(self) -> int:
        """The most frequent selection. A tie goes to the earlier criterion."""
        return Counter(criterion.selected_k for criterion in self.criteria).most_common(1)[0][0]


@map_frames(None)
def select_cluster_count(
    points: FloatArray, weights: FloatArray | None, requested: range | None, seed: int
) -> ClusterCountSelection:
    """`requested` has step 1. By default it runs from 1 to well beyond the automatic k of k-means."""
    with use_single_threaded_blas():
        sample, rng = Sample.from_rows(points, weights), np.random.default_rng(seed)
        n_rows = int(max(len(points), sample.weights.sum()))
        description_lengths = select_kmeans_n_clusters(sample.points, sample.weights, requested, seed)
        candidates = _resolve_candidates(
            requested, int(description_lengths.chosen), len(sample.weights), n_rows
        )
        if list(description_lengths.values) != list(candidates):
            description_lengths = select_kmeans_n_clusters(sample.points, sample.weights, candidates, seed)
        rows = _draw_rows(sample, rng)
        aligned_rows = _rotate_to_smallest_box(rows)
        sweep = _KMeansSweep(aligned_rows, candidates, rng)
        low, high = aligned_rows.min(axis=0), aligned_rows.max(axis=0)
        null_sweeps = [
            _KMeansSweep(rng.uniform(low, high, aligned_rows.shape), candidates, rng)
            for _ in range(_N_NULL_SAMPLES)
        ]
        bic = select_mixture(rows, candidates, None, rng).curve
        criteria = (
            _convert_curve(
                "description length",
                "nats for each row, against one cluster",
                description_lengths,
                candidates,
            ),
            _evaluate_gap_statistic(sweep, null_sweeps),
            _convert_curve("BIC", "BIC of a Gaussian mixture", bic, candidates),
            _evaluate_silhouette(sweep, null_sweeps),
            _evaluate_stability(sweep, null_sweeps),
            _evaluate_elbow(sweep, null_sweeps),
        )
    return ClusterCountSelection(
        candidates, criteria, len(rows), rows.shape[1] if points.shape[1] > _MAX_COLUMNS else None
    )


def _resolve_candidates(requested: range | None, kmeans_k: int, n_distinct: int, n_rows: int) -> range:
    candidates = requested or range(
        1, min(max(_MIN_DEFAULT_MAX_K, kmeans_k * 3 // 2), _MAX_DEFAULT_MAX_K) + 1
    )
    max_k = min(n_distinct, n_rows // 3)
    if max_k < max(candidates.start, 2):
        raise InputError(
            f"{n_rows:,} rows, {n_distinct:,} of them distinct, are too few to evaluate "
            f"{max(candidates.start, 2)} clusters. Each cluster needs three rows and one distinct row."
        )
    return range(candidates.start, min(candidates.stop, max_k + 1))


def _draw_rows(sample: Sample, rng: np.random.Generator) -> FloatArray:
    """Draw independent observations, limited in number and dimension so that repeated fits are cheap."""
    rows = draw_observations(sample.points, sample.weights, rng)
    rows = rows[np.sort(rng.permutation(len(rows))[:_MAX_ROWS])]
    if rows.shape[1] <= _MAX_COLUMNS:
        return rows
    return fit_pca(rows, min(_MAX_COLUMNS, len(rows) - 1)).project_points(rows)


def _rotate_to_smallest_box(rows: FloatArray) -> FloatArray:
    """Rotate to the principal axes, unless the original axes give a smaller bounding box."""
    rotated = fit_pca(rows, min(rows.shape)).project_points(rows)
    return min(rotated, rows, key=lambda values: np.log(np.maximum(np.ptp(values, axis=0), 1e-300)).sum())


class _KMeansSweep:
    """k-means fits of one set of rows for each candidate, and for the adjacent k that the elbow needs."""

    def __init__(self, rows: FloatArray, candidates: range, rng: np.random.Generator) -> None:
        self.rows = rows
        self.candidates = candidates
        self._seed = int(rng.integers(2**63))
        fitted_counts = range(max(candidates.start - 1, 1), candidates.stop + 2)
        self._fits = dict(
            zip(
                fitted_counts,
                self._map_candidates(lambda k: _fit_kmeans(rows, k, 3, self._make_rng(k, 0)), fitted_counts),
                strict=True,
            )
        )

    def score_candidates(self, score: Callable[[_KMeansSweep, int], float]) -> FloatArray:
        return np.array([score(self, k) for k in self.candidates])

    def get_log_inertia(self, k: int) -> float:
        min_inertia = 1e-12 * min(self._fits.items())[1].inertia + 1e-300
        return float(np.log(max(self._fits[k].inertia, min_inertia)))

    def compute_inertia_slope(self, k: int) -> float:
        """The negated log-log slope of the inertia from k - 1 to k; nearly constant on uniform data."""
        return (self.get_log_inertia(k - 1) - self.get_log_inertia(k)) / float(np.log(k / (k - 1)))

    def compute_elbow_ratio(self, k: int) -> float:
        if k == 1:
            return np.nan
        next_slope = max(self.compute_inertia_slope(k + 1), self.compute_inertia_slope(k + 2), 1e-9)
        return self.compute_inertia_slope(k) / next_slope

    def compute_silhouette(self, k: int) -> float:
        labels = self._fits[k].labels
        return silhouette(self.rows, labels) if 0 < labels.max() < len(labels) - 1 else np.nan

    def compute_stabilities(self, n_splits: int, is_requested: BoolArray) -> FloatArray:
        """The mean adjusted Rand index between fits to two halves of the rows; NaN where not requested."""

        def score_split(k: int, rng: np.random.Generator) -> float:
            halves = np.array_split(self.rows[rng.permutation(len(self.rows))], 2)
            first_labels, second_labels = (
                find_nearest_centers(self.rows, _fit_kmeans(half, k, 2, rng).centers).labels
                for half in halves
            )
            return adjusted_rand(first_labels, second_labels)

        def score_candidate(k: int) -> float:
            return float(np.mean([score_split(k, self._make_rng(k, 1 + draw)) for draw in range(n_splits)]))

        scores = np.full(len(is_requested), np.nan)
        scores[is_requested] = self._map_candidates(
            score_candidate, np.array(self.candidates)[is_requested].tolist()
        )
        return scores

    def _map_candidates[T](self, task: Callable[[int], T], counts: Sequence[int]) -> list[T]:
        """Small inputs run in one thread, because their time is spent in the interpreter under the GIL."""
        block = 1 if self.rows.size > _MIN_PARALLEL_CELLS else MAX_CANDIDATE_CLUSTERS + 3
        blocks = map_blocks(
            lambda start, stop: [*map(task, counts[start:stop])],
            len(counts),
            block,
            stage=_STAGE,
            uses_blas=True,
        )
        return [result for block_results in blocks for result in block_results]

    def _make_rng(self, k: int, stream: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, k, stream])


def _fit_kmeans(rows: FloatArray, k: int, n_starts: int, rng: np.random.Generator) -> KMeansSolution:
    ones = np.ones(len(rows))
    starts = (initialize_centers(rows, ones, k, rng) for _ in range(n_starts))
    return min((run_lloyd(rows, ones, start, max_iter=30) for start in starts), key=lambda fit: fit.inertia)


def _evaluate_gap_statistic(sweep: _KMeansSweep, null_sweeps: list[_KMeansSweep]) -> CriterionResult:
    """The smallest k within two standard errors of the largest gap (Tibshirani, Walther and Hastie 2001).

    The paper's rule stops at the first plateau, and so misses clusters that lie on a grid.
    """
    expected = np.array(
        [null_sweep.score_candidates(_KMeansSweep.get_log_inertia) for null_sweep in null_sweeps]
    )
    gaps = expected.mean(axis=0) - sweep.score_candidates(_KMeansSweep.get_log_inertia)
    errors = expected.std(axis=0, ddof=1) * np.sqrt(1 + 1 / len(null_sweeps))
    tolerances = 2 * np.hypot(errors, errors[gaps.argmax()])
    selected_k = sweep.candidates[int(np.argmax(gaps >= gaps.max() - tolerances))]
    return CriterionResult(
        "gap statistic", "log inertia saved, against no clusters", gaps, selected_k, standard_errors=errors
    )


def _evaluate_silhouette(sweep: _KMeansSweep, null_sweeps: list[_KMeansSweep]) -> CriterionResult:
    scores = sweep.score_candidates(_KMeansSweep.compute_silhouette)
    reference = np.array(
        [
            null_sweep.score_candidates(_KMeansSweep.compute_silhouette)
            for null_sweep in null_sweeps[:_N_COARSE_NULL_SAMPLES]
        ]
    )
    selected_k = _select_best_candidate(
        sweep.candidates, scores, scores > reference.max(axis=0) + _MIN_SILHOUETTE_MARGIN
    )
    return CriterionResult("silhouette", "mean silhouette", scores, selected_k, reference.mean(axis=0))


def _evaluate_stability(sweep: _KMeansSweep, null_sweeps: list[_KMeansSweep]) -> CriterionResult:
    """Unions of true clusters are often stable too, so the largest k wins a near tie."""
    is_multiple = np.array(sweep.candidates) > 1
    scores = sweep.compute_stabilities(_N_SPLITS, is_multiple)
    # For an unstable candidate the null score is only plotted, so a coarse estimate suffices.
    null_scores = np.array(
        [
            null_sweep.compute_stabilities(
                1, is_multiple if index < _N_COARSE_NULL_SAMPLES else scores >= _MIN_STABILITY
            )
            for index, null_sweep in enumerate(null_sweeps)
        ]
    )
    reference = np.nansum(null_scores, axis=0) / np.where(
        is_multiple, np.isfinite(null_scores).sum(axis=0), np.nan
    )
    near_best_ranks = np.where(
        scores >= np.fmax.reduce(scores) - _STABILITY_TIE_TOLERANCE, np.arange(len(scores)), np.nan
    )
    is_significant = (scores >= _MIN_STABILITY) & (1 - scores < _MAX_INSTABILITY_RATIO * (1 - reference))
    selected_k = _select_best_candidate(sweep.candidates, near_best_ranks, is_significant)
    return CriterionResult("stability", "agreement between halves of the rows", scores, selected_k, reference)


def _evaluate_elbow(sweep: _KMeansSweep, null_sweeps: list[_KMeansSweep]) -> CriterionResult:
    elbow_ratios = sweep.score_candidates(_KMeansSweep.compute_elbow_ratio)
    null_scores = np.max(
        [null_sweep.score_candidates(_KMeansSweep.compute_elbow_ratio) for null_sweep in null_sweeps], axis=0
    )
    selected_k = _select_best_candidate(
        sweep.candidates, elbow_ratios, elbow_ratios > _MIN_ELBOW_FACTOR * np.maximum(null_scores, 1.2)
    )
    log_inertias = [
        sweep.score_candidates(_KMeansSweep.get_log_inertia),
        np.mean(
            [null_sweep.score_candidates(_KMeansSweep.get_log_inertia) for null_sweep in null_sweeps], axis=0
        ),
    ]
    scores, reference = (np.exp(values - values[0]) for values in log_inertias)
    return CriterionResult("elbow", "inertia, as a share of the first", scores, selected_k, reference)


def _select_best_candidate(candidates: range, scores: FloatArray, is_significant: BoolArray) -> int:
    """The significant candidate with the highest score. If there is none, 1 where that is a candidate."""
    eligible = np.where(is_significant, scores, np.nan)
    if np.isnan(eligible).all():
        eligible = np.zeros(1) if candidates.start == 1 or np.isnan(scores).all() else scores
    return candidates[int(np.nanargmax(eligible))]


def _convert_curve(name: str, measure: str, curve: Curve, candidates: range) -> CriterionResult:
    scores = dict(zip(curve.values, curve.scores, strict=True))
    return CriterionResult(
        name, measure, np.array([scores.get(k, np.nan) for k in candidates]), int(curve.chosen)
    )
