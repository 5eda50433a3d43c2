"""The survey's cells: a subject through one interface, on one size, width and shape."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import product
from typing import NamedTuple

from benchmarks.survey.runner import Timing, WorkerProcess
from benchmarks.survey.shapes import SHAPES, generate_dataset
from benchmarks.survey.subject import Subject
from benchmarks.table import format_duration

SIZES, WIDTHS = ("small", "usual", "tenfold"), (2, 10, 100)
SMALL_ROWS = 200
_PEER_TIMEOUT_FACTOR = 2.5  # a peer is stopped after this multiple of covey's time
_MIN_PEER_TIMEOUT_SECONDS = 0.3
_PEER_SETUP_TIMEOUT_SECONDS = 10  # peers compile nothing, but some hang


class Cell(NamedTuple):
    subject: str
    interface: str
    size: str
    n_rows: int
    n_columns: int
    shape: str

    def __str__(self) -> str:
        return f"{self.subject}, {self.interface}, {self.n_rows:,} x {self.n_columns}, {self.shape}"


class Measurement(NamedTuple):
    cell: Cell
    seconds: float
    problem: str = ""  # why covey's call failed, if it did
    quality: float = math.nan
    peak_bytes: int = 0  # of the process so far
    peer: str = ""  # the fastest
    peer_seconds: float = math.nan
    peer_stopped: bool = False
    peer_quality: float = math.nan
    is_worse: bool = False  # by over 2 % in quality
    failed_peers: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    @property
    def has_qualities(self) -> bool:
        """Whether both sides' answers have a quality."""
        return not math.isnan(self.quality + self.peer_quality)

    def __str__(self) -> str:
        parts = [
            f"{self.problem} ({format_duration(self.seconds)})"
            if self.problem
            else format_duration(self.seconds)
        ]
        if self.peer:
            prefix = "over " if self.peer_stopped else ""
            parts.append(f"{prefix}{self.ratio:.2f}x {self.peer}")
        if qualities := [
            f"{score:.4g}" for score in (self.quality, self.peer_quality) if not math.isnan(score)
        ]:
            suffix = " WORSE" if self.is_worse else ""
            parts.append(f"quality {' / '.join(qualities)}{suffix}")
        parts += [f"{self.peak_bytes / 1e6:.0f} MB", self.failed_peers]
        return f"{self.cell}: {'; '.join(filter(None, parts))}"


def iter_cells(subject: Subject, every_shape: bool) -> Iterator[Cell]:
    """The function interface gets every shape up to the typical size. Other cells get one shape in
    rotation.
    """
    for interface, size, n_columns in product(subject.comparisons, SIZES, WIDTHS):
        typical_rows = subject.typical_row_counts[WIDTHS.index(n_columns)]
        n_rows = {"small": SMALL_ROWS, "usual": typical_rows, "tenfold": 10 * typical_rows}[size]
        shape_index = zlib.crc32(subject.name.encode()) + SIZES.index(size) + WIDTHS.index(n_columns)
        shapes = list(SHAPES)
        if not (every_shape or (interface == "function" and size != "tenfold")):
            shapes = [shapes[shape_index % len(shapes)]]
        yield from (Cell(subject.name, interface, size, n_rows, n_columns, shape) for shape in shapes)


def survey(subject: Subject, cells: list[Cell], time_limit: float, with_peers: bool) -> Iterator[Measurement]:
    with ExitStack() as stack:
        workers: dict[str, WorkerProcess] = defaultdict(lambda: stack.enter_context(closing(WorkerProcess())))
        for cell in cells:
            yield _measure_cell(subject, cell, workers, time_limit, with_peers)


def _measure_cell(
    subject: Subject, cell: Cell, workers: dict[str, WorkerProcess], time_limit: float, with_peers: bool
) -> Measurement:
    data = generate_dataset(cell.shape, cell.n_rows, cell.n_columns)
    comparison = subject.comparisons[cell.interface](data)
    warm_up = subject.comparisons[cell.interface](generate_dataset(cell.shape, SMALL_ROWS, cell.n_columns))
    in_new_process = cell.interface == "command"  # a warm-up in this process would have no effect
    covey_timing = workers["covey"].time_implementation(
        (lambda: int) if in_new_process else warm_up.covey, comparison.covey, time_limit
    )

    def score_answer(timing: Timing) -> float:
        return (
            comparison.quality.score(data, timing.answer)
            if comparison.quality and not timing.problem
            else math.nan
        )

    measurement = Measurement(
        cell, covey_timing.seconds, covey_timing.problem, score_answer(covey_timing), covey_timing.peak_bytes
    )
    peer_timeout = max(
        _MIN_PEER_TIMEOUT_SECONDS, min(_PEER_TIMEOUT_FACTOR * covey_timing.seconds, time_limit)
    )
    peers = comparison.peers if with_peers else {}
    timings = {
        name: workers[name].time_implementation(
            warm_up.peers[name], peer, peer_timeout, _PEER_SETUP_TIMEOUT_SECONDS
        )
        for name, peer in peers.items()
    }
    failed = {
        name: timing.problem for name, timing in timings.items() if timing.problem not in ("", "stopped")
    }
    measurement = measurement._replace(
        failed_peers="; ".join(f"{name}: {reason}" for name, reason in failed.items())
    )
    if not (working_peers := [name for name in timings if name not in failed]):
        return measurement
    fastest_peer = min(working_peers, key=lambda name: timings[name].seconds)
    peer_timing = timings[fastest_peer]
    measurement = measurement._replace(
        peer=fastest_peer,
        peer_seconds=peer_timing.seconds,
        peer_stopped=bool(peer_timing.problem),
        peer_quality=score_answer(peer_timing),
    )
    if comparison.quality is None or not measurement.has_qualities:
        return measurement
    return measurement._replace(
        is_worse=not comparison.quality.is_acceptable(measurement.quality, measurement.peer_quality)
    )
