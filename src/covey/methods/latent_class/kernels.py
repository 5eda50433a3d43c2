"""The two passes of the E-step.

values: (n_numeric, n_rows), with NaN if missing. levels: (n_categorical, n_rows).
scores, masses: (n_classes, n_rows).
"""

import numpy as np

from covey.runtime import FloatArray, IntArray, kernel

_MAX_SQUARED_DEVIATION = 1e300
_MIN_MASS = 1e-7  # of one observation; negligible beside the prior, and skipping it saves most of the work


@kernel(fastmath=True)
def add_log_likelihoods(
    values: FloatArray,
    levels: IntArray,
    means: FloatArray,
    precisions: FloatArray,
    log_normalizers: FloatArray,
    log_probabilities: FloatArray,
    scores: FloatArray,
) -> None:
    """Add the log-likelihood of each observed value. A missing value is marginalized out: it adds 0.

    means, precisions, log_normalizers: (n_classes, n_numeric).
    log_probabilities: (n_classes, n_levels + 1), with 0 in the last column.
    """
    for k in range(len(scores)):
        out, table = scores[k], log_probabilities[k]
        for variable in range(len(values)):
            column, mean = values[variable], means[k, variable]
            precision, log_normalizer = precisions[k, variable], log_normalizers[k, variable]
            for i in range(len(out)):
                deviation = column[i] - mean
                squared = min(precision * deviation * deviation, _MAX_SQUARED_DEVIATION)
                out[i] += log_normalizer - 0.5 * squared if deviation == deviation else 0.0
        for variable in range(len(levels)):
            codes = levels[variable]
            for i in range(len(out)):
                out[i] += table[np.uint64(codes[i])]


@kernel(fastmath=True)
def accumulate_statistics(
    values: FloatArray,
    levels: IntArray,
    masses: FloatArray,
    pivots: FloatArray,
    moment_sums: FloatArray,
    level_counts: FloatArray,
) -> None:
    """pivots: (n_classes, n_numeric). level_counts: (n_classes, n_levels + 1), added to.

    moment_sums: (3, n_classes, n_numeric): the observed mass, and the sums of deviations and their squares.
    """
    for k in range(len(masses)):
        row = masses[k]
        for variable in range(len(values)):
            column, pivot = values[variable], pivots[k, variable]
            count = total = squares = 0.0
            for i in range(len(row)):
                is_observed = column[i] == column[i]
                mass = row[i] if is_observed else 0.0
                deviation = column[i] - pivot if is_observed else 0.0
                count += mass
                total += mass * deviation
                squares += mass * deviation * deviation
            moment_sums[0, k, variable] = count
            moment_sums[1, k, variable] = total
            moment_sums[2, k, variable] = squares
        counts = level_counts[k]
        for i in range(len(row)):
            mass = row[i]
            if mass > _MIN_MASS:
                for variable in range(len(levels)):
                    counts[np.uint64(levels[variable, i])] += mass
