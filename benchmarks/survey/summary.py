"""Store the survey's measurements between runs, and summarize them in docs/benchmarks.md."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import median

from benchmarks import table
from benchmarks.survey.cells import SIZES, Cell, Measurement

MARKERS = "<!-- survey: written by `python -m benchmarks.survey --write` -->", "<!-- end of survey -->"
OTHER_INTERFACES = ("estimator", "predict", "choosing", "command")


def append_measurement(path: Path, measurement: Measurement) -> None:
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(measurement), file=file)


def load_measurements(path: Path) -> list[Measurement]:
    """Return the latest measurement of each cell."""
    records = map(json.loads, path.read_text("utf-8").splitlines())
    return list({tuple(cell): Measurement(Cell(*cell), *rest) for cell, *rest in records}.values())


def format_tables(measurements: Sequence[Measurement], subjects: Iterable[str]) -> str:
    by_size, by_interface = [], []
    for name in subjects:
        subject_measurements = [
            measurement for measurement in measurements if measurement.cell.subject == name
        ]
        function_measurements = [
            measurement for measurement in subject_measurements if measurement.cell.interface == "function"
        ]
        size_summaries = [
            _summarize_timings(
                [measurement for measurement in function_measurements if measurement.cell.size == size]
            )
            for size in SIZES
        ]
        by_size.append([name, *size_summaries, _format_worse_count(function_measurements)])
        typical_measurements = [
            measurement for measurement in subject_measurements if measurement.cell.size == "usual"
        ]
        interface_summaries = [
            _summarize_timings(
                [
                    measurement
                    for measurement in typical_measurements
                    if measurement.cell.interface == interface
                ]
            )
            for interface in OTHER_INTERFACES
        ]
        if any(interface_summaries):
            by_interface.append([name, *interface_summaries])
    return "\n\n".join(
        [
            table.format_markdown(
                by_size, ("function", "200 rows", "usual size", "ten times that", "poorer")
            ),
            table.format_markdown(by_interface, ("usual size", *OTHER_INTERFACES)),
        ]
    )


def _summarize_timings(measurements: Sequence[Measurement]) -> str:
    """The median time, then the median ratio and the lowest."""
    if not measurements:
        return ""
    parts = [table.format_duration(median(measurement.seconds for measurement in measurements))]
    if compared := sorted(
        (measurement for measurement in measurements if measurement.peer and not measurement.problem),
        key=lambda measurement: measurement.ratio,
    ):
        parts.append(f"{_format_ratio(compared[(len(compared) - 1) // 2])} ({_format_ratio(compared[0])})")
    if unfinished_count := sum(bool(measurement.problem) for measurement in measurements):
        parts.append(f"{unfinished_count} unfinished")
    return ", ".join(parts)


def _format_ratio(measurement: Measurement) -> str:
    prefix = ">" if measurement.peer_stopped else ""
    return f"{prefix}{measurement.ratio:.{2 if measurement.ratio < 1 else 1}f}x"


def _format_worse_count(measurements: Sequence[Measurement]) -> str:
    compared = [measurement for measurement in measurements if measurement.has_qualities]
    return f"{sum(measurement.is_worse for measurement in compared)} of {len(compared)}" if compared else ""
