"""One correlation matrix of the numeric variables, shared by all classes.

Without it, classes would split along a direction in which the variables vary together. Each class keeps its
own variances. The matrix is empty where the variables are modeled as independent.
"""

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel

_MAX_VARIABLES = 40  # an iteration's time is quadratic in this count
NO_CORRELATIONS = np.empty((0, 0))
_RIDGE = 0.02  # bounds the precision of collinear variables
_MAX_Z_SCORE = 1e150


def estimate_correlations(scatters: FloatArray, variances: FloatArray, total_weight: float) -> FloatArray:
    """The pooled correlations, or `NO_CORRELATIONS` if they do not lower the BIC.

    scatters: (n_classes, n_numeric, n_numeric), in which a missing value deviates by 0.
    """
    n_numeric = scatters.shape[1]
    if n_numeric < 2 or total_weight <= n_numeric + len(scatters):
        return NO_CORRELATIONS
    deviations = np.sqrt(variances)
    pooled = (scatters / (deviations[:, :, None] * deviations[:, None, :])).sum(axis=0)
    scales = np.sqrt(pooled.diagonal() + _RIDGE * total_weight)
    correlations = np.asarray(pooled / np.outer(scales, scales))
    np.fill_diagonal(correlations, 1)
    saving = -total_weight * np.linalg.slogdet(correlations)[1]
    return correlations if saving > np.log(total_weight) * count_pairs(n_numeric) else NO_CORRELATIONS


def count_pairs(n_numeric: int) -> int:
    return n_numeric * (n_numeric - 1) // 2


def is_correlation_matrix(correlations: FloatArray, n_numeric: int) -> bool:
    """Whether `correlations` is empty, or is a positive definite matrix of `n_numeric` variables."""
    return correlations.shape == NO_CORRELATIONS.shape or bool(
        correlations.shape == (n_numeric, n_numeric)
        and (abs(correlations) <= 1).all()
        and np.array_equal(correlations, correlations.T)
        and np.linalg.eigvalsh(correlations)[0] > 0
    )


def add_correlation_terms(
    values: FloatArray, means: FloatArray, variances: FloatArray, correlations: FloatArray, scores: FloatArray
) -> None:
    """Turn `scores` from log-likelihoods of independent variables into those of correlated ones."""
    precision, inverse_deviations = np.linalg.inv(correlations), variances**-0.5
    scores -= 0.5 * np.linalg.slogdet(correlations)[1]
    _add_quadratic_forms(values, means, inverse_deviations, precision, np.empty_like(values), scores)
    incomplete_rows = np.flatnonzero(np.isnan(values).any(axis=0))
    buffers = np.empty(len(values), np.int64), np.empty_like(precision), np.empty(means.shape[::-1])
    _marginalize_missing_values(
        values, incomplete_rows, means, inverse_deviations, precision, *buffers, scores
    )


def compute_product_sums(values: FloatArray, masses: FloatArray, pivots: FloatArray) -> FloatArray:
    """Each class's weighted sums of products of deviations from `pivots`. Empty for too many variables."""
    if len(values) > _MAX_VARIABLES:
        return np.empty((len(masses), 0, 0))
    sums = np.empty((len(masses), len(values), len(values)))
    _fill_product_sums(values, masses, pivots, np.empty_like(values), np.empty(values.shape[1]), sums)
    return sums


@kernel(fastmath=True)
def _fill_product_sums(
    values: FloatArray,
    masses: FloatArray,
    pivots: FloatArray,
    deviations: FloatArray,
    weighted: FloatArray,
    out: FloatArray,
) -> None:
    n_numeric, n_rows = values.shape
    for k in range(len(masses)):
        row = masses[k]
        for a in range(n_numeric):
            column, pivot, first = values[a], pivots[k, a], deviations[a]
            for i in range(n_rows):
                first[i] = column[i] - pivot if column[i] == column[i] else 0.0
                weighted[i] = row[i] * first[i]
            for b in range(a + 1):
                second, total = deviations[b], 0.0
                for i in range(n_rows):
                    total += weighted[i] * second[i]
                out[k, a, b] = out[k, b, a] = total


@kernel(fastmath=True)
def _add_quadratic_forms(
    values: FloatArray,
    means: FloatArray,
    inverse_deviations: FloatArray,
    precision: FloatArray,
    z_scores: FloatArray,
    scores: FloatArray,
) -> None:
    """Add -z'(precision - I)z / 2, where a missing value has the z-score 0."""
    n_numeric, n_rows = values.shape
    for k in range(len(scores)):
        out = scores[k]
        for a in range(n_numeric):
            column, mean, scale, first = values[a], means[k, a], inverse_deviations[k, a], z_scores[a]
            for i in range(n_rows):
                z_score = max(min((column[i] - mean) * scale, _MAX_Z_SCORE), -_MAX_Z_SCORE)
                first[i] = z_score if column[i] == column[i] else 0.0
            for b in range(a + 1):
                second = z_scores[b]
                coefficient = precision[a, b] if b < a else 0.5 * (precision[a, a] - 1)
                for i in range(n_rows):
                    out[i] -= coefficient * first[i] * second[i]


@kernel
def _marginalize_missing_values(
    values: FloatArray,
    incomplete_rows: IntArray,
    means: FloatArray,
    inverse_deviations: FloatArray,
    precision: FloatArray,
    missing: IntArray,
    block: FloatArray,
    gradients: FloatArray,
    scores: FloatArray,
) -> None:
    """Integrate out each missing value, by Gaussian elimination on the missing block of `precision`."""
    n_classes, n_numeric = means.shape
    for i in incomplete_rows:
        count = 0
        for variable in range(n_numeric):
            if np.isnan(values[variable, i]):
                missing[count] = variable
                count += 1
        for a in range(count):
            for b in range(count):
                block[a, b] = precision[missing[a], missing[b]]
            for k in range(n_classes):
                total = 0.0
                for variable in range(n_numeric):
                    z_score = (values[variable, i] - means[k, variable]) * inverse_deviations[k, variable]
                    if not np.isnan(z_score):
                        total += precision[missing[a], variable] * max(
                            min(z_score, _MAX_Z_SCORE), -_MAX_Z_SCORE
                        )
                gradients[a, k] = total
        for a in range(count):
            log_pivot = np.log(block[a, a])
            for k in range(n_classes):
                scores[k, i] += 0.5 * (gradients[a, k] ** 2 / block[a, a] - log_pivot)
            for b in range(a + 1, count):
                factor = block[b, a] / block[a, a]
                for c in range(a + 1, count):
                    block[b, c] -= factor * block[a, c]
                for k in range(n_classes):
                    gradients[b, k] -= factor * gradients[a, k]
