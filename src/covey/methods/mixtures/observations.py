"""Convert weighted points to independent, continuous observations for model comparison.

Duplicated rows would multiply the evidence for every random fluctuation, and each level of a quantized column
would be a component of zero variance. So duplicates count once unless quantization explains them, and
quantized values are jittered across their step.
"""

import numpy as np

from covey.methods.mixtures.em import find_varying_columns
from covey.methods.mixtures.radial_jitter import add_radial_jitter
from covey.runtime import FloatArray
from covey.stats.column_levels import ColumnLevels
from covey.stats.effective_weights import estimate_observation_counts, resample_systematic
from covey.stats.quantization import MIN_GAUSSIAN_LEVELS, add_jitter

_JITTER_TERMS = 3  # their sum is nearly Gaussian; extra components would fit the edges of uniform bins


def draw_observations(points: FloatArray, weights: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Return rows of weight 1. Distinct, unquantized points of equal weight are returned unchanged."""
    counts = estimate_observation_counts(points, weights)
    indices = resample_systematic(counts, round(counts.sum()), 1 - rng.uniform(0.001, 0.999))
    rows = points[indices]
    varying_columns = np.flatnonzero(find_varying_columns(rows))
    # With several columns, a duplicated row is no evidence of quantization.
    compared_rows = points[np.unique(indices)] if len(varying_columns) > 1 else rows
    for column in varying_columns:
        levels = ColumnLevels.from_column(compared_rows[:, column])
        if levels.is_quantized and len(levels) >= MIN_GAUSSIAN_LEVELS:
            widths = levels.bin_widths[levels.find_indices(rows[:, column])]
            rows[:, column] = add_jitter(rows[:, column], widths, rng, _JITTER_TERMS)
    return add_radial_jitter(rows, points, rng)
