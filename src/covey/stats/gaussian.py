"""Log densities and responsibilities of Gaussian mixtures.

Covariances have shape (k, d, d), or (k, d) if they are diagonal.
"""

from typing import Any, NamedTuple

import numpy as np

from covey.exceptions import InputError
from covey.runtime import FloatArray, IntArray, kernel, map_blocks
from covey.spatial.distances import as_kernel_array
from covey.spatial.gemm_prefilter import TILE_SIZE, TILE_STRIDE

MIN_GEMM_DIMENSIONS = 64  # columns, from which matrix products beat the kernels on full covariances
_PANEL_ROWS = 64  # rows of a triangular factor that are multiplied together
_MIN_LOG_PROBABILITY = -37.0  # a probability below exp of this cannot change a sum of 1


class MixtureParameters(NamedTuple):
    weights: FloatArray
    means: FloatArray
    covariances: FloatArray

    def sample_points(self, components: IntArray, rng: np.random.Generator) -> FloatArray:
        """One point from each of the listed components."""
        noise = rng.standard_normal((len(components), self.means.shape[1]))
        if self.covariances.ndim == 2:
            noise *= np.sqrt(self.covariances)[components]
        else:
            for component, factor in enumerate(np.linalg.cholesky(self.covariances)):
                noise[components == component] @= factor.T
        points: FloatArray = self.means[components] + noise
        return points


class MixtureDensity(NamedTuple):
    """A mixture with its covariances factorized for evaluation."""

    means: FloatArray
    precision_factors: FloatArray  # inverse Cholesky factors; a single column where they are diagonal
    log_coefficients: FloatArray  # each component's weighted log density at its mean

    @classmethod
    def from_parameters(cls, parameters: MixtureParameters) -> MixtureDensity:
        weights, means, covariances = parameters
        if covariances.ndim == 2:
            return cls.from_precision_factors(weights, means, covariances[:, :, None] ** -0.5)
        return cls.from_precision_factors(weights, means, compute_precision_cholesky(covariances))

    @classmethod
    def from_precision_factors(
        cls, weights: FloatArray, means: FloatArray, precision_factors: FloatArray
    ) -> MixtureDensity:
        scales = (
            precision_factors[:, :, 0]
            if precision_factors.shape[2] == 1
            else precision_factors.diagonal(0, 1, 2)
        )
        log_coefficients = np.log(weights) + np.log(scales * (2 * np.pi) ** -0.5).sum(axis=1)
        return cls(np.array(means, order="C"), np.ascontiguousarray(precision_factors), log_coefficients)

    @property
    def block_size(self) -> int:
        """Points per block: few enough to fit in the cache, and to keep cancellation prompt."""
        if self.precision_factors.shape[2] >= MIN_GEMM_DIMENSIONS:
            return TILE_SIZE * max(1, min(2**21 // self.precision_factors.size, 4))
        return TILE_SIZE * max(1, min(2**9 // len(self.means), 2**17 // self.precision_factors.size, 64))

    def compute_responsibilities(self, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """For one block of n points, the responsibilities (k, n) and the log densities (n,)."""
        count, d = points.shape
        responsibilities, max_scores, totals = (
            np.empty((len(self.means), count)),
            np.empty(count),
            np.empty(count),
        )
        if self.precision_factors.shape[2] >= MIN_GEMM_DIMENSIONS:
            _compute_log_scores_gemm(points, *self, responsibilities)
        else:
            _compute_log_scores(points, *self, np.zeros((2 * d + 4, TILE_STRIDE)), responsibilities)
        _apply_softmax(responsibilities, max_scores, totals)
        return responsibilities, max_scores + np.log(totals)


def compute_precision_cholesky(matrices: FloatArray) -> FloatArray:
    """Inverse Cholesky factors."""
    try:
        factors = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:  # after a distant initialization, rounding error can dominate a scatter
        if not np.diagonal(matrices, axis1=-2, axis2=-1).all():  # a variance is exactly 0
            raise
        eigenvalues = np.linalg.eigvalsh(matrices)
        ridge = 2 * np.maximum(-eigenvalues[..., 0], 0) + 1e-12 * np.abs(eigenvalues).max(axis=-1)
        factors = np.linalg.cholesky(matrices + ridge[..., None, None] * np.eye(matrices.shape[-1]))
    return _invert_lower_triangular(factors)


def _invert_lower_triangular(lower: Any) -> FloatArray:
    """Recursive block inversion, because NumPy has no triangular solver."""
    half = lower.shape[-1] // 2
    if half < 12:
        # The transpose needs no pivoting, so very different column scales cause no error.
        return np.asarray(np.linalg.inv(lower.mT).mT, np.float64)
    inverse = np.zeros(lower.shape)
    inverse[..., :half, :half] = top = _invert_lower_triangular(lower[..., :half, :half])
    inverse[..., half:, half:] = bottom = _invert_lower_triangular(lower[..., half:, half:])
    inverse[..., half:, :half] = -bottom @ (lower[..., half:, :half] @ top)
    return inverse


def compute_posterior(points: FloatArray, parameters: MixtureParameters) -> tuple[FloatArray, FloatArray]:
    """Return the responsibilities (n, k) and the log densities (n,) of `points`."""
    points, density = as_kernel_array(points), MixtureDensity.from_parameters(parameters)
    if points.shape[1] != density.means.shape[1]:
        raise InputError(f"Expected points with {density.means.shape[1]} columns; got {points.shape[1]}.")
    probabilities, log_density = np.empty((len(points), len(density.means))), np.empty(len(points))

    def fill_block(start: int, stop: int) -> None:
        probabilities[start:stop].T[:], log_density[start:stop] = density.compute_responsibilities(
            points[start:stop]
        )

    map_blocks(fill_block, len(points), density.block_size, uses_blas=points.shape[1] >= MIN_GEMM_DIMENSIONS)
    return probabilities, log_density


def _compute_log_scores_gemm(
    points: FloatArray,
    means: FloatArray,
    precision_factors: FloatArray,
    log_coefficients: FloatArray,
    scores: FloatArray,
) -> None:
    offsets = np.empty(points.shape)
    for mean, precision_factor, log_coefficient, out in zip(
        means, precision_factors, log_coefficients, scores, strict=True
    ):
        np.subtract(points, mean, out=offsets)
        out[:] = log_coefficient
        for start in range(0, len(mean), _PANEL_ROWS):  # skips most of the upper triangle's zeros
            stop = start + _PANEL_ROWS
            with np.errstate(over="ignore"):  # a density of 0
                whitened = offsets[:, :stop] @ precision_factor[start:stop, :stop].T
                out -= 0.5 * np.vecdot(whitened, whitened)


@kernel(fastmath=True)
def _compute_log_scores(
    points: FloatArray,
    means: FloatArray,
    precision_factors: FloatArray,
    log_coefficients: FloatArray,
    scratch: FloatArray,
    scores: FloatArray,
) -> None:
    """Fill `scores` (k, n) with the weighted log density of each point under each component.

    points: (n, d). means: (k, d). precision_factors: (k, d, d) or (k, d, 1). log_coefficients: (k,).
    scratch: (2d + 4, TILE_STRIDE): d offsets from a mean, 3 zero rows, a whitened coordinate, and d columns.
    """
    d = points.shape[1]
    for first in range(0, len(points), TILE_SIZE):
        tile = points[first : first + TILE_SIZE]
        for i in range(len(tile)):
            for axis in range(d):
                scratch[d + 4 + axis, i] = tile[i, axis]
        for k in range(len(means)):
            out, whitened = scores[k, first : first + TILE_SIZE], scratch[d + 3]
            for i in range(len(out)):
                out[i] = log_coefficients[k]
            for axis in range(d):
                values, offsets = scratch[d + 4 + axis], scratch[axis]
                row, mean = precision_factors[k, axis], means[k, axis]
                if len(row) == 1:
                    half = 0.5 * row[0] * row[0]
                    for i in range(len(out)):
                        out[i] -= half * ((values[i] - mean) * (values[i] - mean))
                    continue
                diagonal = row[axis]
                for i in range(len(out)):
                    offsets[i] = values[i] - mean
                    whitened[i] = diagonal * offsets[i]
                for j in range(0, axis, 4):  # four earlier columns to a pass
                    a, b, c, e = scratch[j], scratch[j + 1], scratch[j + 2], scratch[j + 3]
                    wa, wb = row[j], row[j + 1] if j + 1 < axis else 0.0
                    wc, we = row[j + 2] if j + 2 < axis else 0.0, row[j + 3] if j + 3 < axis else 0.0
                    for i in range(len(out)):
                        whitened[i] += wa * a[i] + wb * b[i] + wc * c[i] + we * e[i]
                for i in range(len(out)):
                    out[i] -= 0.5 * whitened[i] * whitened[i]


@kernel(fastmath=True)
def _apply_softmax(scores: FloatArray, max_scores: FloatArray, totals: FloatArray) -> None:
    """Normalize each column of `scores` (k, n) in place. Its logsumexp is max_scores + log(totals)."""
    for i in range(len(max_scores)):
        max_scores[i], totals[i] = -np.inf, 0.0
    for k in range(len(scores)):
        row = scores[k]
        for i in range(len(row)):
            max_scores[i] = row[i] if row[i] > max_scores[i] else max_scores[i]
    for k in range(len(scores)):
        row = scores[k]
        for i in range(len(row)):
            row[i] = _approximate_exp(row[i] - max_scores[i])
            totals[i] += row[i]
    for k in range(len(scores)):
        row = scores[k]
        for i in range(len(row)):
            row[i] /= totals[i]


@kernel(fastmath=True, inline=True)
def _approximate_exp(x: float) -> float:
    """exp(x) for x <= 0 to 12 digits, as a series for exp(x/256) squared 8 times. It vectorizes.

    Two infinite scores differ by NaN, which counts as a tie.
    """
    t = (x if x > _MIN_LOG_PROBABILITY else 0.0) * (1 / 256)
    tail = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * (1 / 40320 + t * (1 / 362880))))
    value = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * tail))))
    for _ in range(8):
        value *= value
    return 0.0 if x <= _MIN_LOG_PROBABILITY else value
