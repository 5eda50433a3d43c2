"""A Gaussian mixture over all partitions: the in-memory initialization, then one pass per EM iteration."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from covey.methods.centroids.coreset import draw_stratified_positions
from covey.methods.core import FitResult
from covey.methods.mixtures import gmm
from covey.methods.mixtures.em import CovarianceType, EMResult, run_e_step, run_em
from covey.methods.mixtures.initialization import Coreset, compute_coreset_size
from covey.out_of_core.partitioned_points import PartitionedPoints, merge_moments
from covey.out_of_core.weighted_quantiles import select_weighted_quantiles
from covey.runtime import FloatArray
from covey.stats.gaussian import MixtureParameters
from covey.stats.moments import Moments
from covey.stats.sample import Sample

_STAGE = "Fitting the mixture"

type EStepResult = tuple[Moments, float]  # the components' moments and the log-likelihood


def fit_partitioned_gmm(all_points: PartitionedPoints, sample: Sample, params: gmm.Params) -> FitResult:
    """The components and facts describe all rows. The labels are those of `sample`."""
    return gmm.fit_gmm(_PartitionedRows(sample, all_points), params)


@dataclass(frozen=True)
class _PartitionedRows(gmm.InMemoryRows):
    all_points: PartitionedPoints

    def subsample_rows(self, size: int, rng: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        unique_points = self.all_points.collect_unique_points(self.sample, 2 * size)
        if unique_points is not None:
            return unique_points
        draw_positions = partial(draw_stratified_positions, size=size, rng=rng)
        points, counts, _ = select_weighted_quantiles(
            self.all_points.partitions, self.all_points.reader, draw_positions, self.sample.points
        )
        return points, counts

    def build_coreset(
        self, n_components: int, covariance_type: CovarianceType, rng: np.random.Generator
    ) -> Coreset:
        size = compute_coreset_size(n_components, self.sample.points.shape[1], covariance_type)
        return Coreset(*self.all_points.build_coreset(self.sample, n_components, size, rng))

    def compute_voronoi_moments(self, means: FloatArray, diagonal: bool) -> Moments:
        compute_moments = partial(gmm.compute_voronoi_moments, means, diagonal)
        return self.all_points.map_reduce(_STAGE, compute_moments, merge_moments)

    def run_em(self, start: MixtureParameters, options: gmm.EMOptions) -> EMResult:
        total_weight = float(self.all_points.moments.counts[0])
        gaussians, trace, converged = run_em(self._run_e_step, start, total_weight, *options)
        sample_result = super().run_em(gaussians, options._replace(max_iter=0))
        return replace(
            sample_result,
            log_likelihood=self._run_e_step(gaussians)[1],
            total_weight=total_weight,
            log_likelihood_trace=np.array(trace),
            converged=converged,
        )

    def _run_e_step(self, gaussians: MixtureParameters) -> EStepResult:
        return self.all_points.map_reduce(_STAGE, partial(run_e_step, gaussians=gaussians), _merge_e_steps)


def _merge_e_steps(left: EStepResult, right: EStepResult) -> EStepResult:
    return merge_moments(left[0], right[0]), left[1] + right[1]
