"""Dips in a binned density: how far a bin lies below the lower of the peaks on its two sides.

Isocut (`dip`) cannot replace this test: it takes no weights, and needs more rows. In 200 simulations each:

- 400 normal values with lognormal weights: Isocut finds a dip in 96% after resampling, this test in 0.5%.
- 60 values from two normals 4 standard deviations apart: Isocut finds the dip in 13%, this test in 76%.
  Without a dip, they report one in 2% and 3%.

Nor can this test replace Isocut, which ISO-SPLIT's definition requires, and which needs no bins or centers.
"""

import numpy as np
from numpy.typing import NDArray

from covey.runtime import BoolArray, FloatArray


def compute_flanking_peaks[T: np.number](heights: NDArray[T]) -> NDArray[T]:
    """For each bin along axis 0, the lower of the maxima to its left and to its right, both including it."""
    return np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])


def find_significant_dips(
    masses: FloatArray, variances: FloatArray, max_ratio: float, min_z_score: float
) -> BoolArray:
    """Mask the bins whose mass is at most `max_ratio` of their flanking peak, and significantly below it.

    `variances` has each bin's sum of squared weights, which is its count if the rows are unweighted.
    """
    peaks = compute_flanking_peaks(masses)
    peak_variances = variances[(masses == peaks[:, None]).argmax(axis=1)]
    max_masses = np.minimum(max_ratio * peaks, peaks - min_z_score * np.sqrt(peak_variances + variances))
    return np.asarray((peaks > 0) & (masses <= max_masses))
