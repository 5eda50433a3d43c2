"""The E-step and the M-step of a latent class model, for the mixtures' EM loop.

Weak priors keep every estimate off its boundary: each class gets one pseudo-observation that has the
marginal level frequencies, and one that has the pooled variances.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from covey.methods.latent_class.correlations import (
    NO_CORRELATIONS,
    compute_product_sums,
    count_pairs,
    estimate_correlations,
)
from covey.methods.latent_class.kernels import accumulate_statistics
from covey.methods.latent_class.predictor import BLOCK_ROWS, ClassParameters
from covey.methods.latent_class.shrinkage import shrink_parameters
from covey.methods.latent_class.variables import Observations, VariableLayout
from covey.methods.mixtures.em import iterate_em
from covey.runtime import FloatArray, IntArray, map_blocks
from covey.stats.quantization import estimate_variance_floor

_PRIOR_COUNT = 1.0
_MIN_COUNT = 1e-12
# Of the pooled variance. Without it, a class would collapse onto a frequent value such as 0.
_MIN_RELATIVE_VARIANCE = 0.01


class Statistics(NamedTuple):
    """The sufficient statistics of the classes."""

    counts: FloatArray  # (n_classes,)
    moment_sums: FloatArray  # see `accumulate_statistics`
    level_counts: FloatArray  # (n_classes, n_levels + 1)
    products: FloatArray  # see `compute_product_sums`
    pivots: FloatArray  # (n_classes, n_numeric)


class ClassFit(NamedTuple):
    parameters: ClassParameters
    log_likelihood_trace: list[float]  # the mean before each iteration
    converged: bool

    @property
    def mean_log_likelihood(self) -> float:
        return self.log_likelihood_trace[-1]


@dataclass(frozen=True, eq=False)
class LatentClassData:
    """Weighted rows to fit. The weights sum to the number of independent observations."""

    points: FloatArray  # NaN if missing
    weights: FloatArray
    layout: VariableLayout
    variance_floor: FloatArray  # (n_numeric,)
    uses_shrinkage: bool = False

    @classmethod
    def from_points(cls, points: FloatArray, weights: FloatArray, layout: VariableLayout) -> Self:
        columns = (points[:, feature] for feature in layout.numeric_features)
        floors = [estimate_variance_floor(column[~np.isnan(column), None])[0] for column in columns]
        return cls(points, weights, layout, np.array(floors))

    def take_rows(self, indices: IntArray, weights: FloatArray) -> Self:
        return replace(self, points=self.points[indices], weights=weights)

    @cached_property
    def blocks(self) -> list[Observations]:
        return map_blocks(
            lambda start, stop: self.layout.encode_points(self.points[start:stop]),
            len(self.weights),
            BLOCK_ROWS,
        )

    def count_parameters(self, parameters: ClassParameters) -> int:
        return (
            len(parameters.weights) * self.parameter_count_per_class
            - 1
            + count_pairs(len(parameters.correlations))
        )

    @property
    def parameter_count_per_class(self) -> int:
        layout = self.layout
        return 2 * len(layout.numeric_features) + len(layout.level_features) - layout.categorical_count + 1

    def run_em(self, start: ClassParameters, tol: float, max_iter: int) -> ClassFit:
        total_weight = float(self.weights.sum())
        return ClassFit(*iterate_em(self._run_e_step, self._run_m_step, start, total_weight, tol, max_iter))

    def estimate_from_labels(self, labels: IntArray) -> ClassParameters:
        """The parameters of the classes 0 to `labels.max()`, with independent variables."""
        masses = (labels == np.arange(labels.max() + 1)[:, None]) * self.weights
        pivots = np.empty((len(masses), len(self.layout.numeric_features)))
        # A member's value is a pivot inside the class, so the sums of squares lose no digits.
        pivots[:] = self._numeric_minima
        members = self.points[masses.argmax(axis=1)][:, self.layout.numeric_features]
        np.copyto(pivots, members, where=~np.isnan(members))
        sums = [
            self._sum_block(block, masses[:, index * BLOCK_ROWS : (index + 1) * BLOCK_ROWS].copy(), pivots)
            for index, block in enumerate(self.blocks)
        ]
        return self._run_m_step(_add_statistics(sums))._replace(correlations=NO_CORRELATIONS)

    @cached_property
    def _numeric_minima(self) -> FloatArray:
        return np.asarray(np.nan_to_num(np.fmin.reduce(self.points[:, self.layout.numeric_features], axis=0)))

    def compute_responsibilities(self, parameters: ClassParameters) -> FloatArray:
        """Of shape (n_classes, n_rows)."""
        return np.hstack([parameters.compute_responsibilities(block)[0] for block in self.blocks])

    def _run_e_step(self, parameters: ClassParameters) -> tuple[Statistics, float]:
        blocks = self.blocks

        def process_block(start: int, stop: int) -> tuple[Statistics, float]:
            block, weights = blocks[start // BLOCK_ROWS], self.weights[start:stop]
            masses, log_density = parameters.compute_responsibilities(block)
            masses *= weights
            return self._sum_block(block, masses, parameters.means), float((weights * log_density).sum())

        sums, log_likelihoods = zip(*map_blocks(process_block, len(self.weights), BLOCK_ROWS), strict=True)
        return _add_statistics(list(sums)), sum(log_likelihoods)

    def _sum_block(self, block: Observations, masses: FloatArray, pivots: FloatArray) -> Statistics:
        moment_sums = np.empty((3, *pivots.shape))
        level_counts = np.zeros((len(masses), len(self.layout.level_features) + 1))
        accumulate_statistics(*block, masses, pivots, moment_sums, level_counts)
        products = compute_product_sums(block.values, masses, pivots)
        return Statistics(masses.sum(axis=1), moment_sums, level_counts, products, pivots)

    def _run_m_step(self, statistics: Statistics) -> ClassParameters:
        counts, offsets, squares = statistics.moment_sums
        shifts = offsets / np.maximum(counts, _MIN_COUNT)
        scatters = np.maximum(squares - shifts * offsets, 0)
        pooled_variances = scatters.sum(axis=0) / np.maximum(counts.sum(axis=0), _MIN_COUNT)
        variances = (scatters + _PRIOR_COUNT * pooled_variances) / (counts + _PRIOR_COUNT)
        variances = np.maximum(
            variances, np.maximum(_MIN_RELATIVE_VARIANCE * pooled_variances, self.variance_floor)
        )
        level_counts = statistics.level_counts[:, :-1]
        marginals = self._normalize_levels(level_counts.sum(axis=0, keepdims=True) + _PRIOR_COUNT)
        probabilities = self._normalize_levels(level_counts + _PRIOR_COUNT * marginals)
        class_counts = np.maximum(statistics.counts, _MIN_COUNT)
        # The pivots are the previous means, so the products need no centering once EM has converged.
        correlations = estimate_correlations(statistics.products, variances, class_counts.sum())
        parameters = ClassParameters(
            class_counts / class_counts.sum(),
            statistics.pivots + shifts,
            variances,
            probabilities,
            correlations,
        )
        if not self.uses_shrinkage:
            return parameters
        return shrink_parameters(parameters, self.layout.level_variables, class_counts.sum())

    def _normalize_levels(self, level_counts: FloatArray) -> FloatArray:
        """Scale each row so that the levels of each variable sum to 1."""
        variables = self.layout.level_variables
        if not len(variables):
            return level_counts
        starts = variables.searchsorted(np.arange(variables[-1] + 1))
        return np.asarray(level_counts / np.add.reduceat(level_counts, starts, axis=1)[:, variables])


def _add_statistics(sums: list[Statistics]) -> Statistics:
    first, *others = sums
    for other in others:
        for total, values in zip(first[:-1], other[:-1], strict=True):
            total += values
    return first
