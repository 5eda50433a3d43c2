"""Isocut (Magland and Barnett, 2015): a test of unimodality in one dimension, and the location of the dip.

Each gap between consecutive sorted values gives a density. Unimodal regression on the log densities gives
the nearest unimodal distribution. The *dip score* is a Kolmogorov-Smirnov distance between the observed and
the fitted counts, maximized over windows at either end that halve in length, so that a small mode beside a
large one is detected. The cut is where the density is furthest below the fit in the maximizing window.
"""

from typing import NamedTuple

import numpy as np

from covey.runtime import FloatArray, kernel

DIP_THRESHOLD = 2.0
_MIN_WINDOW_LENGTH = 4

# The rows of the kernels' scratch array. _RISING and _FALLING each start three: errors, sizes and totals.
_LOGS, _FIT, _COUNTS, _RISING, _FALLING, SCRATCH_ROWS = np.array([0, 1, 2, 3, 6, 9])


class DipResult(NamedTuple):
    score: float
    cut: float
    values: FloatArray  # sorted
    fitted_counts: FloatArray  # the fitted count in each gap; the observed count is 1
    window: tuple[int, int]  # the half-open range of gaps that gave the score


def compute_dip(values: FloatArray) -> DipResult:
    """Test two or more values. Ties would count as a dip: see `quantization.jitter_ties`."""
    values, scratch = np.sort(values), np.empty((SCRATCH_ROWS, len(values)))
    score, cut, start, stop = compute_sorted_dip(values, -1.0, scratch)
    return DipResult(score, cut, values, scratch[_COUNTS, :-1].copy(), (start, stop))


@kernel
def compute_sorted_dip(
    values: FloatArray, threshold: float, scratch: FloatArray
) -> tuple[float, float, int, int]:
    """Return the score, the cut (NaN if the score is below `threshold`), and the window's start and stop.

    values: (n,), sorted. scratch: (SCRATCH_ROWS, at least n - 1).
    """
    count = len(values) - 1
    log_densities, fit, counts = scratch[_LOGS, :count], scratch[_FIT, :count], scratch[_COUNTS, :count]
    mean_gap = (values[count] - values[0]) / count
    for i in range(count):
        gap = values[i + 1] - values[i]
        counts[i] = gap if gap > 0 else mean_gap if mean_gap > 0 else 1.0
        log_densities[i] = -np.log(counts[i])
    peak, level, density = fit_unimodal_regression(log_densities, fit, scratch), np.nan, 0.0
    for i in range(count):
        if fit[i] != level:
            level, density = fit[i], np.exp(fit[i])
        counts[i] *= density
    score, start, stop = _find_max_ks_window(counts, peak)
    if score < threshold:
        return score, np.nan, start, stop
    for i in range(start, stop):
        log_densities[i] = fit[i] - log_densities[i]
    deepest = start + fit_unimodal_regression(log_densities[start:stop], fit[start:stop], scratch)
    return score, (values[deepest] + values[deepest + 1]) / 2, start, stop


@kernel
def fit_unimodal_regression(values: FloatArray, fit: FloatArray, scratch: FloatArray) -> int:
    """Fill `fit` with the least-squares unimodal fit to `values`, and return its first argmax.

    values, fit: (n,). scratch: (SCRATCH_ROWS, at least n).
    """
    count, peak, min_error = len(values), 0, np.inf
    for side in (_RISING, _FALLING):
        _fit_isotonic_prefixes(values, side == _FALLING, scratch[side], scratch[side + 1], scratch[side + 2])
    for i in range(count):
        error = scratch[_RISING, i] + scratch[_FALLING, count - 1 - i]
        if error < min_error:
            peak, min_error = i, error
    for side, remaining in ((_FALLING, count - peak), (_RISING, peak + 1)):
        while remaining > 0:  # a prefix's fit is its last block after a shorter prefix's fit
            size, total = scratch[side + 1, remaining - 1], scratch[side + 2, remaining - 1]
            block = fit[count - remaining if side == _FALLING else remaining - int(size) :]
            for i in range(int(size)):
                block[i] = total / size
            remaining -= int(size)
    peak = 0
    for i in range(count):
        peak = i if fit[i] > fit[peak] else peak
    return peak


@kernel(inline=True)
def _fit_isotonic_prefixes(
    values: FloatArray, backwards: bool, errors: FloatArray, sizes: FloatArray, totals: FloatArray
) -> None:
    """Pool adjacent violators: store each prefix's squared error, and its last block's size and total.

    values: (n,). errors, sizes, totals: (at least n,).
    """
    error = 0.0
    for i in range(len(values)):
        size, total, previous = 1.0, values[np.uint64(len(values) - 1 - i if backwards else i)], i - 1
        while previous >= 0:
            block_size, block_total = sizes[np.uint64(previous)], totals[np.uint64(previous)]
            if block_total * size < total * block_size:
                break
            error += (block_total * size - total * block_size) ** 2 / (
                block_size * size * (block_size + size)
            )
            size, total, previous = size + block_size, total + block_total, previous - int(block_size)
        errors[i], sizes[i], totals[i] = error, size, total


@kernel(inline=True)
def _find_max_ks_window(fitted: FloatArray, peak: int) -> tuple[float, int, int]:
    """The largest scaled KS distance of `fitted` (n,) from counts of 1, and its window's start and stop."""
    score, start, stop, count = -1.0, 0, 0, len(fitted)
    for side in range(2):
        length, first, step = (count - peak, count - 1, -1) if side else (peak + 1, 0, 1)
        while True:
            total, running, max_deviation = 0.0, 0.0, 0.0
            for i in range(length):
                total += fitted[np.uint64(first + step * i)]
            mean = total / length
            for i in range(length):
                running += fitted[np.uint64(first + step * i)] - mean
                max_deviation = abs(running) if abs(running) > max_deviation else max_deviation
            window_score = np.sqrt((length + total) / 2) * max_deviation / total
            if window_score > score:
                score, start, stop = window_score, count - length if side else 0, count if side else length
            length //= 2
            if length < _MIN_WINDOW_LENGTH:
                break
    return score, start, stop
