"""Selection of the number of clusters, when it is omitted or given as a range."""

from collections.abc import Callable, Sequence

import numpy as np

from covey.methods.core.fit_result import Curve
from covey.runtime import map_frames, report_progress

MAX_EXHAUSTIVE_CANDIDATES = 12
_GRID_RATIO = 1.4  # between consecutive indices of the geometric grid


def select_n_clusters[T](
    requested: range | None,
    evaluate: Callable[[int], tuple[float, T]],
    score: str,
    *,
    n_points: int,
    max_clusters: int,
    max_no_improvement: int | None = None,
) -> tuple[T, Curve]:
    """Return the result with the lowest score (the fewest clusters on a tie), and the curve of scores.

    `evaluate(k)` returns a score and a result; its animation frames are suppressed. The candidates are
    `requested`, or else 1 to `max_clusters`, and none exceeds `n_points`. A short list is searched
    exhaustively. A long one is searched on a geometric grid, until `max_no_improvement` consecutive
    candidates bring no improvement, and then by bisection around the best.
    """
    candidates = _list_candidates(requested, max_clusters, n_points)
    scores: dict[int, float] = {}  # by candidate index
    best: tuple[float, int, T] | None = None

    def evaluate_candidate(index: int) -> int:
        """Evaluate a candidate, and return the index of the best so far."""
        nonlocal best
        report_progress("Choosing the number of clusters", len(scores))
        with map_frames(None):
            value, result = evaluate(candidates[index])
        scores[index] = value
        if best is None or (value, index) < best[:2]:
            best = value, index, result
        return best[1]

    is_exhaustive = len(candidates) <= MAX_EXHAUSTIVE_CANDIDATES
    grid = list(range(len(candidates))) if is_exhaustive else _build_geometric_grid(len(candidates))
    for step, grid_index in enumerate(grid):
        best_index = evaluate_candidate(grid_index)
        if (
            max_no_improvement is not None
            and not is_exhaustive
            and step - grid.index(best_index) >= max_no_improvement
        ):
            break
    while (index := _find_bisection_index(best_index, sorted(scores))) is not None:
        best_index = evaluate_candidate(index)
    assert best is not None
    evaluated = sorted(scores)
    values = np.array([candidates[index] for index in evaluated], dtype=np.float64)
    curve = Curve(
        "n_clusters", score, values, np.array([scores[index] for index in evaluated]), candidates[best_index]
    )
    return best[2], curve


def _list_candidates(requested: range | None, max_clusters: int, n_points: int) -> Sequence[int]:
    if requested is None:
        requested = range(1, max(max_clusters, 1) + 1)
    elif requested.step < 0:
        requested = requested[::-1]
    return range(requested.start, min(requested.stop, n_points + 1), requested.step) or [n_points]


def _build_geometric_grid(count: int) -> list[int]:
    grid = [0]
    while grid[-1] < count - 1:
        grid.append(min(count - 1, max(grid[-1] + 1, int(grid[-1] * _GRID_RATIO + 0.5))))
    return grid


def _find_bisection_index(best_index: int, evaluated: list[int]) -> int | None:
    """The midpoint of the wider unevaluated interval beside `best_index`, or None if both are empty."""
    position = evaluated.index(best_index)
    farther_neighbor = max(
        evaluated[max(position - 1, 0) : position + 2], key=lambda index: abs(index - best_index)
    )
    return (best_index + farther_neighbor) // 2 if abs(farther_neighbor - best_index) > 1 else None
