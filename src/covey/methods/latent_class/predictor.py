"""The parameters of a latent class model, and assignment to its most probable class."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covey.methods.core import Assignment, Predictor
from covey.methods.latent_class.correlations import add_correlation_terms, is_correlation_matrix
from covey.methods.latent_class.kernels import add_log_likelihoods
from covey.methods.latent_class.variables import Observations, VariableLayout
from covey.runtime import FloatArray, IntArray, map_blocks
from covey.spatial.sparse import Points, to_dense

BLOCK_ROWS = 4096
_MIN_LOG_RATIO = -60.0  # avoids subnormal responsibilities, which are slow


class ClassParameters(NamedTuple):
    weights: FloatArray  # (n_classes,)
    means: FloatArray  # (n_classes, n_numeric)
    variances: FloatArray  # (n_classes, n_numeric)
    probabilities: FloatArray  # (n_classes, n_levels)
    correlations: FloatArray  # (n_numeric, n_numeric), or empty if the variables are independent

    def compute_responsibilities(self, observations: Observations) -> tuple[FloatArray, FloatArray]:
        """Return the responsibilities (n_classes, n_rows), and the log densities (n_rows,)."""
        scores = np.log(self.weights)[:, None].repeat(observations.values.shape[1], axis=1)
        log_probabilities = np.zeros((len(scores), self.probabilities.shape[1] + 1))
        log_probabilities[:, :-1] = np.log(self.probabilities)
        log_normalizers = -0.5 * np.log(2 * np.pi * self.variances)
        means = np.array(self.means)  # a loaded array is read-only, which would recompile
        add_log_likelihoods(
            *observations, means, 1 / self.variances, log_normalizers, log_probabilities, scores
        )
        if len(self.correlations):
            add_correlation_terms(observations.values, means, self.variances, self.correlations, scores)
        max_scores = scores.max(axis=0)
        scores -= max_scores
        np.exp(np.maximum(scores, _MIN_LOG_RATIO, out=scores), out=scores)
        totals = scores.sum(axis=0)
        scores /= totals
        return scores, max_scores + np.log(totals)


@dataclass(frozen=True)
class LatentClassPredictor(Predictor):
    """Assigns to the most probable class, given the observed values. Points may have NaN.

    The fields are those of `ClassParameters` and of `VariableLayout`.
    """

    weights: FloatArray
    means: FloatArray
    variances: FloatArray
    probabilities: FloatArray
    correlations: FloatArray
    numeric_features: IntArray
    level_variables: IntArray
    level_features: IntArray
    level_values: FloatArray

    @classmethod
    def from_parameters(cls, parameters: ClassParameters, layout: VariableLayout) -> Self:
        return cls(np.arange(len(parameters.weights)), *parameters, *layout)

    def assign(self, points: Points) -> Assignment:
        return self.compute_posterior(points)[0]

    def compute_posterior(self, points: Points) -> tuple[Assignment, FloatArray]:
        """Return the assignment, and the log density of each point's observed values."""
        parameters = ClassParameters(
            self.weights, self.means, self.variances, self.probabilities, self.correlations
        )
        layout = VariableLayout(
            self.numeric_features, self.level_variables, self.level_features, self.level_values
        )
        count = points.shape[0]
        labels, confidence, log_density = np.empty(count, np.int64), np.empty(count), np.empty(count)
        memberships = np.empty((count, len(self.labels)))

        def assign_block(start: int, stop: int) -> None:
            rows = slice(start, stop)
            observations = layout.encode_points(to_dense(points[rows]))
            responsibilities, log_density[rows] = parameters.compute_responsibilities(observations)
            labels[rows] = self.labels[responsibilities.argmax(axis=0)]
            confidence[rows] = responsibilities.max(axis=0)
            memberships[rows, self.labels] = responsibilities.T

        map_blocks(assign_block, count, BLOCK_ROWS)
        return Assignment(labels, confidence, memberships), log_density

    def has_valid_shapes(self, n_features: int) -> bool:
        """Whether the kernels, which check no bounds, can take these arrays. For a loaded file."""
        n_classes, n_numeric, n_levels = (
            len(self.labels),
            len(self.numeric_features),
            len(self.level_features),
        )
        indices = np.concatenate([self.numeric_features, self.level_features])
        positive_arrays = (self.weights, self.variances, self.probabilities)
        return bool(
            np.array_equal(np.sort(self.labels), np.arange(n_classes))
            and self.weights.shape == (n_classes,)
            and self.means.shape == self.variances.shape == (n_classes, n_numeric)
            and self.probabilities.shape == (n_classes, n_levels)
            and is_correlation_matrix(self.correlations, n_numeric)
            and self.level_values.shape == (n_levels, 2)
            and self.level_variables.shape == self.level_features.shape == (n_levels,)
            and self.numeric_features.dtype == self.level_features.dtype == np.int64
            and self.level_variables.dtype == np.int64
            and ((indices >= 0) & (indices < n_features)).all()
            and ((self.level_variables >= 0) & (self.level_variables < n_levels)).all()
            and all(np.isfinite(values).all() for values in (self.means, *positive_arrays))
            and all((values > 0).all() for values in positive_arrays)
        )
