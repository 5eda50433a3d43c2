"""Passing responsibilities and availabilities until the exemplars converge.

With s the similarities, and the preferences on their diagonal:

    r(i,k) = s(i,k) - the largest a(i,j) + s(i,j) over j other than k
    a(i,k) = min(0, T(k) - max(0, r(i,k))), and a(k,k) = T(k) - r(k,k)

where T(k), the support of k, is r(k,k) plus the positive r(i,k) of all others. One sweep of the rows
updates both and sums the next support. Messages are float32, because memory bandwidth is the bottleneck.

In a large sparse graph some messages always oscillate. So after `_REINFORCEMENT_START` iterations each
preference is moved towards its point's evidence (reinforcement, after Braunstein and Zecchina).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from covey.runtime import FloatArray, Frame, IntArray, emit_frame, kernel, map_blocks, report_progress
from covey.spatial.sparse import is_sparse

type Float32Array = NDArray[np.float32]

_TIE_BREAKING_NOISE = 1e-5  # relative; ties would oscillate indefinitely
_MAX_AVAILABILITY = np.float32(-1e-30)  # decay to exactly 0 would pass through slow denormal numbers
_MIN_MESSAGE = np.float32(-1e30)
_REINFORCEMENT_START = 150
_REINFORCEMENT_RATE = 0.05
_MAX_EVIDENCE = 1e6
_ENTRIES_PER_BLOCK = 2**19


class PropagationOptions(NamedTuple):
    damping: float
    max_iter: int
    convergence_iter: int
    seed: int


class PropagationResult(NamedTuple):
    exemplars: IntArray  # at least one
    n_iter: int
    converged: bool


class _MessageMatrix(NamedTuple):
    indptr: IntArray
    columns: NDArray[np.int32]  # of each entry; empty for a dense matrix
    diagonal: IntArray  # (n_points,) indices of the diagonal entries
    similarities: Float32Array
    availabilities: Float32Array
    responsibilities: Float32Array


def propagate_messages(
    similarities: Any,
    preferences: FloatArray,
    options: PropagationOptions,
    coordinates: FloatArray | None = None,
) -> PropagationResult:
    """`similarities` is dense, or sorted CSR that stores the diagonal. `coordinates` is for frames."""
    matrix = _build_message_matrix(similarities, preferences, options.seed)
    n_points = len(preferences)
    support = np.zeros(n_points, np.float32)
    damping = np.float32(options.damping)
    block_size = max(_ENTRIES_PER_BLOCK * n_points // len(matrix.similarities) + 1, n_points // 16)
    best_candidates = np.empty(n_points, np.int64)
    is_exemplar = np.zeros(n_points, dtype=bool)
    n_stable = 0

    def sweep_block(start: int, stop: int) -> Float32Array:
        next_support = np.zeros(n_points, np.float32)
        _sweep_rows(
            matrix,
            start,
            stop,
            support,
            damping,
            next_support,
            best_candidates,
            np.empty((2, n_points), np.float32),
        )
        return next_support

    def make_frame() -> Frame:
        labels = np.where(is_exemplar[best_candidates], np.cumsum(is_exemplar)[best_candidates] - 1, -1)
        return Frame("Passing messages", labels, None if coordinates is None else coordinates[is_exemplar])

    for iteration in range(options.max_iter):
        report_progress("Passing messages", iteration)
        support = np.sum(map_blocks(sweep_block, n_points, block_size), axis=0)
        self_responsibility = matrix.responsibilities[matrix.diagonal]
        evidence = (
            self_responsibility
            + damping * matrix.availabilities[matrix.diagonal]
            + (1 - damping) * (support - self_responsibility)
        )
        n_stable = n_stable + 1 if np.array_equal(evidence > 0, is_exemplar) else 1
        is_exemplar = evidence > 0
        emit_frame(make_frame)
        if iteration >= _REINFORCEMENT_START and len(matrix.columns):
            matrix.similarities[matrix.diagonal] += _REINFORCEMENT_RATE * evidence.clip(
                -_MAX_EVIDENCE, _MAX_EVIDENCE
            )
        if min(iteration, n_stable) >= options.convergence_iter and is_exemplar.any():
            return PropagationResult(np.flatnonzero(is_exemplar), iteration + 1, True)
    is_exemplar[evidence.argmax()] = True
    return PropagationResult(np.flatnonzero(is_exemplar), options.max_iter, False)


def _build_message_matrix(similarities: Any, preferences: FloatArray, seed: int) -> _MessageMatrix:
    """Shift each row's maximum to 0, which changes no message, and scale all values to about 1."""
    n_points = len(preferences)
    rng = np.random.default_rng(seed)
    if is_sparse(similarities):
        indptr = similarities.indptr.astype(np.int64)
        columns = similarities.indices.astype(np.int32)
        diagonal = np.flatnonzero(columns == np.repeat(np.arange(n_points), np.diff(indptr)))
        raw_values = similarities.data
    else:
        indptr = np.arange(n_points + 1) * n_points
        columns = np.empty(0, np.int32)
        diagonal = np.arange(n_points) * (n_points + 1)
        raw_values = similarities.reshape(-1)
    scale = np.abs(raw_values[:: len(raw_values) // 9973 + 1] - np.median(preferences)).mean() or 1.0
    values = np.empty(len(raw_values), np.float32)
    noise = 1 + _TIE_BREAKING_NOISE * rng.standard_normal(n_points + 4099)

    def fill_block(start: int, stop: int) -> None:
        _normalize_rows(raw_values, indptr, diagonal, preferences, start, stop, 1 / scale, noise, values)

    map_blocks(fill_block, n_points, _ENTRIES_PER_BLOCK * n_points // len(raw_values) + 1)
    return _MessageMatrix(indptr, columns, diagonal, values, np.zeros_like(values), np.zeros_like(values))


@kernel
def _normalize_rows(
    raw_values: FloatArray,
    indptr: IntArray,
    diagonal: IntArray,
    preferences: FloatArray,
    start: int,
    stop: int,
    scale: float,
    noise: FloatArray,
    out: Float32Array,
) -> None:
    """Write the shifted, scaled and perturbed rows `start:stop` of `raw_values` to `out` (n_entries,)."""
    for i in range(start, stop):
        row = raw_values[indptr[i] : indptr[i + 1]]
        diagonal_index = diagonal[i] - indptr[i]
        row_max = preferences[i]
        for k in range(len(row)):
            if row[k] > row_max and k != diagonal_index:
                row_max = row[k]
        values, row_noise = out[indptr[i] : indptr[i + 1]], noise[i * 61 % 4099 :]
        for k in range(len(row)):
            values[k] = max(((row[k] - row_max) * scale - 1e-6) * row_noise[k], -1e20)
        values[diagonal_index] = max(
            ((preferences[i] - row_max) * scale - 1e-6) * row_noise[diagonal_index], -1e20
        )


@kernel
def _sweep_rows(
    matrix: _MessageMatrix,
    start: int,
    stop: int,
    support: Float32Array,
    damping: Any,
    next_support: Float32Array,
    best_candidates: IntArray,
    scratch: Float32Array,
) -> None:
    """Update the messages of rows `start:stop`. A sparse row is gathered into a short dense one.

    `support`, `next_support` and `best_candidates` have shape (n_points,), and `scratch` (2, n_points).
    """
    is_dense = len(matrix.columns) == 0
    for i in range(start, stop):
        first, last = matrix.indptr[i], matrix.indptr[i + 1]
        columns = matrix.columns[first:last]
        row_support = support
        row_next_support = next_support
        if not is_dense:
            row_support, row_next_support = scratch[0], scratch[1]
            for k in range(len(columns)):
                row_support[k], row_next_support[k] = support[columns[k]], 0
        s = matrix.similarities[first:last]
        a = matrix.availabilities[first:last]
        r = matrix.responsibilities[first:last]
        best_candidate = _update_row(
            s, a, r, matrix.diagonal[i] - first, row_support, damping, row_next_support
        )
        best_candidates[i] = best_candidate if is_dense else columns[best_candidate]
        for k in range(len(columns)):
            next_support[columns[k]] += row_next_support[k]


@kernel(inline=True)
def _update_row(
    s: Float32Array,
    a: Float32Array,
    r: Float32Array,
    diagonal: int,
    row_support: Float32Array,
    damping: Any,
    row_next_support: Float32Array,
) -> int:
    """Update one row's `a` and `r` (row_length,), and return its best candidate.

    Special entries are corrected after each loop, so that the loops vectorize.
    """
    zero = np.float32(0)
    step_size = np.float32(1) - damping
    self_availability = damping * a[diagonal] + step_size * (row_support[diagonal] - r[diagonal])
    for k in range(len(s)):
        availability = row_support[k] - (r[k] if r[k] > zero else zero)
        a[k] = damping * a[k] + step_size * (
            availability if availability < _MAX_AVAILABILITY else _MAX_AVAILABILITY
        )
    a[diagonal] = self_availability
    best_candidate, best, second = _find_top_two(s, a)
    best_responsibility = damping * r[best_candidate] + step_size * (s[best_candidate] - second)
    r[best_candidate] = _MIN_MESSAGE
    for k in range(len(s)):
        r[k] = damping * r[k] + step_size * (s[k] - best)
        row_next_support[k] += r[k] if r[k] > zero else zero
    r[best_candidate] = best_responsibility
    row_next_support[best_candidate] += max(best_responsibility, zero)
    row_next_support[diagonal] += min(r[diagonal], zero)
    return best_candidate


@kernel(inline=True)
def _find_top_two(s: Float32Array, a: Float32Array) -> tuple[int, Any, Any]:
    """Return the argmax and the two largest values of s + a, skipping chunks with a vectorized test."""
    best_candidate = 0
    best = _MIN_MESSAGE
    second = _MIN_MESSAGE
    for start in range(0, len(s), 64):
        chunk_s = s[start : start + 64]
        chunk_a = a[start : start + 64]
        has_candidate = False
        for k in range(len(chunk_s)):
            has_candidate |= chunk_s[k] + chunk_a[k] > second
        for k in range(len(chunk_s) if has_candidate else 0):
            value = chunk_s[k] + chunk_a[k]
            if value > best:
                best_candidate, best, second = start + k, value, best
            elif value > second:
                second = value
    return best_candidate, best, second
