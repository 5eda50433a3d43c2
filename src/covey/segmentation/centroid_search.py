"""k-means candidates, for data that has no latent classes."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from covey.methods.centroids import initialize_centers, kmeans, run_lloyd
from covey.methods.centroids.coreset import resample_stratified
from covey.methods.centroids.lloyd import KMeansSolution
from covey.methods.core import FitResult, NearestCenterPredictor
from covey.runtime import FloatArray, IntArray
from covey.segmentation.candidate import Candidate, compute_smallest_share
from covey.segmentation.sampling import RowSample
from covey.spatial.nearest_centers import find_nearest_centers
from covey.stats.moments import compute_group_moments

START_COUNT = 8
_RIVAL_COUNT = 2  # the best local optima, which every refit also starts from
_START_ROWS = 1000
_MAX_ITERATIONS = 100
_SEARCH_TOLERANCE, _TOLERANCE = 3e-3, 1e-4
_CLIPPED_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class CentroidSearch:
    all_points: FloatArray
    sample: RowSample
    min_share: float
    seed: int

    def fit_candidate(self, n_clusters: int, rng: np.random.Generator) -> Candidate | None:
        """None if no start gives `n_clusters` segments of at least `min_share`."""
        points, weights = self._points, self.sample.weights
        starts = _draw_starts(points, weights, n_clusters, START_COUNT, rng)
        optima = self._rank_optima(points, weights, starts, n_clusters)
        if not self._is_feasible(best := optima[0], weights, n_clusters):
            return None
        refit = partial(self._refit_subsample, [solution.centers for solution in optima[:_RIVAL_COUNT]])
        fit_all_rows = partial(self._fit_all_rows, best.centers)
        return Candidate(kmeans.METHOD, points, weights, best.labels, refit, self.seed, fit_all_rows)

    def _refit_subsample(self, rivals: list[FloatArray], rng: np.random.Generator) -> IntArray:
        kept, weights = self.sample.draw_subsample(rng)
        points, n_clusters = self._points[kept], len(rivals[0])
        starts = [*rivals, *_draw_starts(points, weights, n_clusters, 1, rng)]
        best = self._rank_optima(points, weights, starts, n_clusters)[0]
        return find_nearest_centers(self._points, best.centers).labels

    def _rank_optima(
        self, points: FloatArray, weights: FloatArray, starts: list[FloatArray], n_clusters: int
    ) -> list[KMeansSolution]:
        """The distinct local optima: the feasible ones first, and otherwise by inertia."""
        solutions = (
            run_lloyd(points, weights, start, _MAX_ITERATIONS, _SEARCH_TOLERANCE) for start in starts
        )
        distinct_solutions = {f"{solution.inertia:.3e}": solution for solution in solutions}.values()
        return sorted(
            distinct_solutions,
            key=lambda solution: (not self._is_feasible(solution, weights, n_clusters), solution.inertia),
        )

    def _is_feasible(self, solution: KMeansSolution, weights: FloatArray, n_clusters: int) -> bool:
        share = compute_smallest_share(solution.labels, weights, n_clusters)
        return share > 0 and share >= self.min_share

    def _fit_all_rows(self, start: FloatArray, sample: RowSample) -> FitResult:
        points = self.all_points[sample.indices]
        solution = run_lloyd(self._clip_outliers(points), sample.weights, start, _MAX_ITERATIONS, _TOLERANCE)
        predictor = NearestCenterPredictor(np.arange(len(solution.centers)), solution.centers)
        labels, confidence, _ = predictor.assign(self.all_points)
        means = compute_group_moments(points, sample.weights, labels[sample.indices], len(start), True).means
        return FitResult(labels, confidence, predictor, centers=means)

    @cached_property
    def _points(self) -> FloatArray:
        return self._clip_outliers(self.all_points[self.sample.indices])

    @cached_property
    def _bulk(self) -> tuple[FloatArray, float]:
        """The center and radius of a ball that holds all but `_CLIPPED_FRACTION` of the weight."""
        points, weights = self.all_points[self.sample.indices], self.sample.weights
        center, inlier_weights = np.median(points, axis=0), weights
        quantile = 1 - min(_CLIPPED_FRACTION, self.min_share)
        for _ in range(2):  # the median of one-hot features is a corner, so move to the inliers' mean
            center = center if inlier_weights is weights else np.average(points, 0, inlier_weights)
            radii = np.linalg.norm(points - center, axis=1)
            radius = float(np.quantile(radii, quantile, weights=weights, method="inverted_cdf"))
            inlier_weights = weights * (radii <= radius)
        return center, radius

    def _clip_outliers(self, points: FloatArray) -> FloatArray:
        """Move outliers onto the bulk, so that a group too small for a segment does not take a centroid."""
        center, radius = self._bulk
        offsets = points - center
        radii = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        outliers = np.flatnonzero((radii > radius) & (radius > 0))
        clipped = points.copy()
        clipped[outliers] = center + offsets[outliers] * (radius / radii[outliers])[:, None]
        return clipped


def _draw_starts(
    points: FloatArray, weights: FloatArray, n_clusters: int, count: int, rng: np.random.Generator
) -> list[FloatArray]:
    """k-means++ centers, each set from a different small sample."""
    starts = []
    for _ in range(count):
        drawn, counts = resample_stratified(weights, _START_ROWS, rng)
        starts.append(initialize_centers(points[drawn], counts, n_clusters, rng))
    return starts
