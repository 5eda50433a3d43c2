"""Latent class candidates. They weight each column by its relevance, but suit only data that has classes.

On other data, every further class improves the likelihood about as much as the one before. So the data counts
as having k classes only where the improvement collapses after k.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from covey.methods import latent_class
from covey.methods.core import FitResult
from covey.methods.latent_class.algorithm import build_fit_result
from covey.methods.latent_class.em import ClassFit, LatentClassData
from covey.methods.latent_class.initialization import Initializer
from covey.methods.latent_class.parameter_selection import compute_adjusted_bic
from covey.methods.latent_class.predictor import ClassParameters, LatentClassPredictor
from covey.methods.latent_class.variables import VariableLayout
from covey.runtime import FloatArray, IntArray, report_progress
from covey.segmentation.candidate import Candidate, compute_smallest_share
from covey.segmentation.sampling import RowSample
from covey.stats.moments import compute_group_moments

_START_COUNT = 2
_CHANCE_GAIN = 2.5  # a spurious class gains about 1, and rarely more than this
_DECISIVE_GAIN = 12
_MAX_RESIDUAL_CORRELATION = 0.7  # beyond it, the classes only imitate that correlation
_MAX_GAIN_RATIO = 0.2  # of the next classes' mean gain to the last one's
_SEARCH_TOLERANCE, _SEARCH_ITERATIONS = 3e-4, 20
_CANDIDATE_ITERATIONS = 60
_FINAL_TOLERANCE, _FINAL_ITERATIONS = 1e-5, 200


@dataclass(frozen=True, eq=False)
class ClassSearch:
    all_points: FloatArray  # NaN if missing
    imputed_points: FloatArray
    sample: RowSample
    min_share: float
    seed: int
    _fits: dict[int, tuple[ClassFit, float]] = field(default_factory=dict)  # with its BIC, by class count

    def find_candidate(self, counts: list[int]) -> Candidate | None:
        """The classes of the data, if it has one of `counts`. Where that is in doubt, refits search anew."""
        count = self._find_class_count(counts)
        if count is None or (candidate := self.fit_candidate(count)) is None:
            return None
        numeric_values = candidate.points[:, self._initializer.data.layout.numeric_features]
        if _compute_max_residual_correlation(numeric_values, candidate) > _MAX_RESIDUAL_CORRELATION:
            return None
        if self._has_only_chance_gains_after(count) and self._compute_gain(count) >= _DECISIVE_GAIN:
            return candidate
        return replace(candidate, refit_subsample=partial(self._repeat_search, counts), refit_count=3)

    def _repeat_search(self, counts: list[int], rng: np.random.Generator) -> IntArray:
        """The labels of the sample under the classes of a subsample. All are 0 if it has none."""
        kept, weights = self.sample.draw_subsample(rng)
        subsample = RowSample(self.sample.indices[kept], weights, self.sample.row_counts[kept])
        search = replace(self, sample=subsample, seed=int(rng.integers(2**32)), _fits={})
        return search.label_points(counts, self.all_points[self.sample.indices])

    def label_points(self, counts: list[int], points: FloatArray) -> IntArray:
        if (count := self._find_class_count(counts)) is None:
            return np.zeros(len(points), dtype=np.int64)
        parameters, layout = self._converge_classes(count), self._initializer.data.layout
        return LatentClassPredictor.from_parameters(parameters, layout).assign(points).labels

    def _find_class_count(self, counts: list[int]) -> int | None:
        """The one of `counts` after which the gain falls most, if it falls far enough."""
        ratios = {}
        for index, count in enumerate(count for count in counts if count < len(self.sample.indices)):
            report_progress("Testing for latent classes", index, len(counts))
            for fitted_count in range(count - 1, count + 3):  # a later fit can improve the one before it
                self._fit_classes(fitted_count)
            gain = max(self._compute_gain(count), _CHANCE_GAIN)
            next_gain = max(sum(self._compute_next_gains(count)) / 2, 1)
            if next_gain <= max(_MAX_GAIN_RATIO * gain, _CHANCE_GAIN):
                ratios[count] = next_gain / gain
            if self._has_only_chance_gains_after(count):
                if gain > np.log(self.sample.weights.sum()):  # BIC's penalty
                    return count
                break
        return min(ratios, key=ratios.__getitem__, default=None)

    def _has_only_chance_gains_after(self, count: int) -> bool:
        """A loss is no chance gain: it shows that the numeric variables are correlated within classes."""
        return max(map(abs, self._compute_next_gains(count))) <= _CHANCE_GAIN

    def _compute_next_gains(self, count: int) -> list[float]:
        """Two are needed, because a poor local optimum makes one small and the next large."""
        return [self._compute_gain(count + step) for step in (1, 2)]

    def _compute_gain(self, count: int) -> float:
        """The deviance that the last of `count` classes saves, per parameter that it adds."""
        data = self._initializer.data
        saving = self._fit_classes(count - 1)[1] - self._fit_classes(count)[1]
        return saving / data.parameter_count_per_class + float(
            np.log(data.weights.sum())
        )  # without BIC's penalty

    def fit_candidates(self, counts: list[int]) -> list[Candidate]:
        return list(filter(None, map(self.fit_candidate, counts)))

    def fit_candidate(self, n_clusters: int) -> Candidate | None:
        """None if a class has less than `min_share`."""
        data = self._initializer.data
        parameters = self._converge_classes(n_clusters)
        labels = self._assign_sample(parameters)
        share = compute_smallest_share(labels, data.weights, n_clusters)
        if not share or share < self.min_share:
            return None
        points = self.imputed_points[self.sample.indices]
        refit, fit_all_rows = (
            partial(self._refit_subsample, parameters),
            partial(self._fit_all_rows, parameters),
        )
        return Candidate(latent_class.METHOD, points, data.weights, labels, refit, self.seed, fit_all_rows)

    def _refit_subsample(self, start: ClassParameters, rng: np.random.Generator) -> IntArray:
        subsample = self._initializer.data.take_rows(*self.sample.draw_subsample(rng))
        return self._assign_sample(subsample.run_em(start, _SEARCH_TOLERANCE, _SEARCH_ITERATIONS).parameters)

    @cached_property
    def _initializer(self) -> Initializer:
        points = self.all_points[self.sample.indices]
        layout = VariableLayout.from_points(points)
        return Initializer.from_data(LatentClassData.from_points(points, self.sample.weights, layout))

    def _fit_classes(self, count: int) -> tuple[ClassFit, float]:
        if count not in self._fits:
            data = self._initializer.data
            coarser = self._fits[count - 1][0].parameters if count - 1 in self._fits else None
            fit = self._initializer.fit_best_start(
                count, _START_COUNT, np.random.default_rng([self.seed, count]), coarser
            )
            fit = data.run_em(fit.parameters, _SEARCH_TOLERANCE, _SEARCH_ITERATIONS)
            self._fits[count] = fit, compute_adjusted_bic(data, fit)
            self._repair_coarser_fit(count)
        return self._fits[count]

    def _repair_coarser_fit(self, count: int) -> None:
        """A gain above the previous one suggests that the fit of `count - 1` is a poor local optimum."""
        if not {count - 2, count - 1} <= self._fits.keys():
            return
        finer = self._fits[count][0].parameters
        if len(finer.weights) < count or self._compute_gain(count) <= max(
            self._compute_gain(count - 1), _CHANCE_GAIN
        ):
            return
        data = self._initializer.data
        fit = data.run_em(
            self._initializer.merge_closest_classes(finer), _SEARCH_TOLERANCE, _SEARCH_ITERATIONS
        )
        bic = compute_adjusted_bic(data, fit)
        if len(fit.parameters.weights) == count - 1 and bic < self._fits[count - 1][1]:
            self._fits[count - 1] = fit, bic

    def _converge_classes(self, count: int) -> ClassParameters:
        """Where classes overlap, EM is slow, and an early stop would look like instability."""
        start = self._fit_classes(count)[0].parameters
        return self._initializer.data.run_em(start, _FINAL_TOLERANCE, _CANDIDATE_ITERATIONS).parameters

    def _assign_sample(self, parameters: ClassParameters) -> IntArray:
        return np.asarray(self._initializer.data.compute_responsibilities(parameters).argmax(axis=0))

    def _fit_all_rows(self, start: ClassParameters, sample: RowSample) -> FitResult:
        data = self._initializer.data
        data = replace(
            data, points=self.all_points[sample.indices], weights=sample.weights, uses_shrinkage=True
        )
        return build_fit_result(
            data, data.run_em(start, _FINAL_TOLERANCE, _FINAL_ITERATIONS), self.all_points
        )


def _compute_max_residual_correlation(values: FloatArray, candidate: Candidate) -> float:
    """The strongest correlation between two columns of `values` within the segments."""
    if values.shape[1] < 2:
        return 0.0
    labels, weights = candidate.labels, candidate.weights
    means = compute_group_moments(
        np.ascontiguousarray(values), weights, labels, candidate.n_clusters, True
    ).means
    residuals = (values - means[labels]) * np.sqrt(weights)[:, None]
    norms = np.linalg.norm(residuals, axis=0)
    residuals /= np.where(norms > 0, norms, 1)
    return float(abs(np.triu(residuals.T @ residuals, 1)).max())
