"""Shrinking each variable's class parameters towards their common value (James and Stein, 1961).

A variable whose classes differ no more than by chance then has the same parameters in all of them, so its
sampling error does not disturb the assignment.
"""

import numpy as np

from covey.methods.latent_class.predictor import ClassParameters
from covey.runtime import FloatArray, IntArray


def shrink_parameters(
    parameters: ClassParameters, level_variables: IntArray, observation_count: float
) -> ClassParameters:
    weights, means, variances, probabilities, correlations = parameters
    counts, degrees = weights * observation_count, len(weights) - 1
    mean, variance, marginals = weights @ means, weights @ variances, weights @ probabilities
    mean_factors = _compute_factors(counts @ (means - mean) ** 2 / variance, degrees)
    variance_factors = _compute_factors(counts @ -np.log(variances / variance), degrees)  # Bartlett's test
    level_factors = _compute_factors(
        np.bincount(level_variables, counts @ (probabilities - marginals) ** 2 / marginals),
        degrees * (np.bincount(level_variables) - 1),
    )
    return ClassParameters(
        weights,
        # A correlated variable predicts the residuals of the others, so its means stay as estimated.
        means if len(correlations) else mean + mean_factors * (means - mean),
        variance + variance_factors * (variances - variance),
        marginals + level_factors[level_variables] * (probabilities - marginals),
        correlations,
    )


def _compute_factors(chi_squares: FloatArray, degrees: IntArray | int) -> FloatArray:
    """0 up to a statistic's expectation under chance. The square keeps EM from compounding mild shrinkage."""
    return np.asarray(1 - (degrees / np.maximum(chi_squares, np.maximum(degrees, 1))) ** 2)
