"""Selection of the number of classes by BIC, with an allowance for correlated numeric variables.

The model has at most one correlation matrix, so plain BIC would add classes to imitate one for each class.
"""

import numpy as np

from covey.methods.core import Curve, select_n_clusters
from covey.methods.latent_class.correlations import add_correlation_terms, count_pairs
from covey.methods.latent_class.em import ClassFit, LatentClassData
from covey.methods.latent_class.initialization import Initializer
from covey.methods.latent_class.predictor import ClassParameters
from covey.runtime import FloatArray

_MAX_CLASSES = 30
_MIN_OBSERVATIONS_PER_CLASS = 5
_TOLERANCE = 1e-4
_MAX_ITERATIONS = 50
_MAX_CORRELATED_VARIABLES = 100
_RIDGE = 1e-3  # of a variable's total variance; it bounds the gain from collinear variables


def select_class_count(
    initializer: Initializer, requested: range | None, n_init: int, rng: np.random.Generator
) -> tuple[ClassFit, Curve]:
    data = initializer.data

    parameters_by_count: dict[int, ClassParameters] = {}

    def evaluate(n_classes: int) -> tuple[float, ClassFit]:
        start = initializer.fit_best_start(n_classes, n_init, rng, parameters_by_count.get(n_classes - 1))
        fit = data.run_em(start.parameters, _TOLERANCE, _MAX_ITERATIONS)
        parameters_by_count[n_classes] = fit.parameters
        return compute_adjusted_bic(data, fit), fit

    return select_n_clusters(
        requested,
        evaluate,
        "BIC",
        n_points=len(data.weights),
        max_clusters=min(_MAX_CLASSES, int(data.weights.sum() / _MIN_OBSERVATIONS_PER_CLASS)),
        max_no_improvement=3,
    )


def compute_adjusted_bic(data: LatentClassData, fit: ClassFit) -> float:
    """The BIC of `fit`, with the saving of shared or per-class correlations of its residuals."""
    total_weight, parameters = float(data.weights.sum()), fit.parameters
    parameter_cost = float(np.log(total_weight))
    n_classes, n_numeric = parameters.means.shape
    bic = data.count_parameters(parameters) * parameter_cost - 2 * total_weight * fit.mean_log_likelihood
    if not 1 < n_numeric <= _MAX_CORRELATED_VARIABLES:
        return bic

    values = data.points[:, data.layout.numeric_features]
    masses = data.compute_responsibilities(parameters) * data.weights
    counts = np.maximum(masses.sum(axis=1), 1e-12)
    scatters = np.empty((n_classes, n_numeric, n_numeric))
    for k, mean in enumerate(parameters.means):
        residuals = values - mean
        residuals[np.isnan(residuals)] = 0
        scatters[k] = (residuals.T * masses[k]) @ residuals
    offsets = parameters.means - parameters.weights @ parameters.means
    ridge = np.diag(data.variance_floor + _RIDGE * (parameters.weights @ (parameters.variances + offsets**2)))
    matrix_cost = parameter_cost * count_pairs(n_numeric)
    shared_saving = total_weight * _compute_dependence(scatters.sum(axis=0) / total_weight + ridge)
    class_savings = counts * _compute_dependence(scatters / counts[:, None, None] + ridge)
    if len(parameters.correlations):
        # The model's own saving is replaced, because it grows with the class count on collinear variables.
        terms = np.zeros_like(masses)
        add_correlation_terms(
            np.ascontiguousarray(values.T),
            parameters.means,
            parameters.variances,
            parameters.correlations,
            terms,
        )
        bic += 2 * float((masses * terms).sum()) - matrix_cost
    return bic - max(
        float(shared_saving) - matrix_cost, float(np.maximum(class_savings - matrix_cost, 0).sum())
    )


def _compute_dependence(covariances: FloatArray) -> FloatArray:
    """Minus the log determinant of each correlation matrix."""
    scales = np.sqrt(covariances.diagonal(0, -2, -1))
    return np.asarray(-np.linalg.slogdet(covariances / scales[..., None] / scales[..., None, :])[1])
