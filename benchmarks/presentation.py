"""Time a result's plot, profile, summary and report against the equivalent user code.

Each table row is the worst of its cases, whose timings are printed to stderr. `python -m
benchmarks.presentation 200` runs one row count.
"""

import copy
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.latency import make_limit_row
from benchmarks.survey.shapes import N_CLUSTERS, SHAPES, generate_dataset
from benchmarks.table import Row, format_duration

_ROWS, _COLUMNS = (200, 100_000, 1_000_000), (2, 10, 100)
_SHAPE_BY_SIZE = dict(zip(((n, d) for n in _ROWS for d in _COLUMNS), cycle(SHAPES)))
_PEERS = {"plot": "Matplotlib, PCA", "profile": "pandas' medians"}
_LIMITS = {"summary": 1, "report": 10}  # seconds, for calls that have no peer
_REPEAT_SECONDS, _MAX_RUNS = 0.6, 7


class CaseTiming(NamedTuple):
    description: str
    covey_seconds: float
    peer_seconds: float | None


def _plot_scatter(points: Any, labels: Any, path: Path) -> None:
    from matplotlib.figure import Figure
    from sklearn.decomposition import PCA

    x, y = (PCA(2).fit_transform(points) if points.shape[1] > 2 else points).T
    (figure := Figure()).subplots().scatter(x, y, s=5, c=labels)
    figure.savefig(path)


def _compute_medians(points: Any, labels: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(points, copy=False).groupby(labels).median()


def _measure_min_seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while sum(times) < _REPEAT_SECONDS and len(times) < _MAX_RUNS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _time_calls(shape: str, n_rows: int, n_columns: int, directory: Path) -> dict[str, CaseTiming]:
    """A result caches its summary, so each call gets a copy with an empty cache."""
    import covey

    points = generate_dataset(shape, n_rows, n_columns).points
    result = covey.cluster(points, "kmeans", n_clusters=N_CLUSTERS, n_init=1)
    calls: dict[str, tuple[Callable[[Any], Any], Callable[[Any, Any], Any] | None]] = {
        "plot": (
            lambda result_copy: result_copy.plot().savefig(directory / "a.png"),
            partial(_plot_scatter, path=directory / "b.png"),
        ),
        "profile": (lambda result_copy: result_copy.profile(), _compute_medians),
        "summary": (str, None),
        "report": (lambda result_copy: result_copy.report(directory / "a.html"), None),
    }

    def time_case(
        covey_call: Callable[[Any], Any], peer_call: Callable[[Any, Any], Any] | None
    ) -> CaseTiming:
        peer = None if peer_call is None else _measure_min_seconds(partial(peer_call, points, result.labels))
        return CaseTiming(
            f"{n_rows:,} x {n_columns}, {shape}",
            _measure_min_seconds(lambda: covey_call(copy.copy(result))),
            peer,
        )

    return {name: time_case(*pair) for name, pair in calls.items()}


@cache
def time_cases(n_rows: int) -> list[dict[str, CaseTiming]]:
    with TemporaryDirectory() as directory:
        _time_calls("tails", min(n_rows, 25_000), 10, Path(directory))  # the warm-up
        case_timings = [
            _time_calls(_SHAPE_BY_SIZE[n_rows, width], n_rows, width, Path(directory)) for width in _COLUMNS
        ]
    for name, (description, covey_seconds, peer_seconds) in (
        item for timings in case_timings for item in timings.items()
    ):
        peer_text = f"; {_PEERS[name]} {format_duration(peer_seconds)}" if peer_seconds else ""
        print(f"  {name}, {description}: {format_duration(covey_seconds)}{peer_text}", file=sys.stderr)
    return case_timings


def _compare_with_peer(name: str, call: str, n_rows: int) -> Row:
    description, covey_seconds, peer_seconds = min(
        (timings[call] for timings in time_cases(n_rows)),
        key=lambda timing: (timing.peer_seconds or 0) / timing.covey_seconds,
    )
    assert peer_seconds is not None
    peer = f"{format_duration(peer_seconds)} ({_PEERS[call]})"
    verdict = "met" if peer_seconds >= 2 * covey_seconds else "missed: speed"
    title = f"a result's {call}; the worst of 3 widths ({description})"
    return Row(
        name,
        title,
        format_duration(covey_seconds),
        peer,
        f"{peer_seconds / covey_seconds:.2f}x",
        "2x",
        verdict=verdict,
    )


def _compare_with_limit(name: str, call: str) -> Row:
    description, covey_seconds, _ = max(
        (timings[call] for n_rows in _ROWS for timings in time_cases(n_rows)),
        key=lambda timing: timing.covey_seconds,
    )
    return make_limit_row(
        name, f"a result's {call}; the slowest of 9 sizes ({description})", covey_seconds, _LIMITS[call]
    )


PRESENTATION_JOBS: dict[str, Callable[[], Row]] = {
    **{
        (name := f"show-{call}-{n}"): partial(_compare_with_peer, name, call, n)
        for call in _PEERS
        for n in _ROWS
    },
    **{(name := f"show-{call}"): partial(_compare_with_limit, name, call) for call in _LIMITS},
}

if __name__ == "__main__":
    time_cases(int(sys.argv[1]))
