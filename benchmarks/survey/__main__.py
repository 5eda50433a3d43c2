"""Benchmark covey against its peers on difficult shapes, and rank the gaps.

examples:
  python -m benchmarks.survey kmeans gmm --sizes small usual
  python -m benchmarks.survey dbscan --what predict choosing --columns 2 --shapes tails
  python -m benchmarks.survey --what all --keep survey.jsonl --write
"""

import argparse
import pkgutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from benchmarks import table
from benchmarks.survey import subjects, summary
from benchmarks.survey.cells import SIZES, WIDTHS, Cell, Measurement, iter_cells, survey
from benchmarks.survey.shapes import SHAPES
from benchmarks.survey.subject import Subject
from covey.runtime import make_unknown_name_error


def main(argv: Sequence[str] | None = None) -> None:
    parser = _build_parser()
    args = parser.parse_args(argv)
    subjects_by_name = _collect_subjects()
    for name in set(args.subjects) - set(subjects_by_name):
        parser.error(str(make_unknown_name_error("subject", name, list(subjects_by_name))))
    if args.write and not args.keep:
        parser.error("--write summarizes a results file. Pass one with --keep.")
    measurements: list[Measurement] = []
    for name in args.subjects or subjects_by_name:
        cells = [
            cell
            for cell in iter_cells(subjects_by_name[name], bool(args.shapes))
            if _is_requested(cell, args)
        ]
        for measurement in survey(subjects_by_name[name], cells, args.time_limit, not args.alone):
            print(measurement, flush=True)
            measurements.append(measurement)
            if args.keep:
                summary.append_measurement(args.keep, measurement)
    if args.write:
        table.replace_section(
            table.PAGE,
            summary.MARKERS,
            summary.format_tables(summary.load_measurements(args.keep), subjects_by_name),
        )
    gaps = [
        measurement
        for measurement in measurements
        if measurement.problem or measurement.is_worse or measurement.ratio < 2
    ]
    print(f"\n{len(gaps)} gaps in {len(measurements)} cells. The worst:")
    for measurement in sorted(gaps, key=lambda measurement: 0 if measurement.problem else measurement.ratio)[
        :10
    ]:
        print(measurement)


def _build_parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("python -m benchmarks.survey", None, __doc__, formatter_class=layout)
    parser.add_argument("subjects", nargs="*", metavar="SUBJECT", help="a method, score or embedding (all)")
    parser.add_argument(
        "--what", nargs="+", choices=("function", *summary.OTHER_INTERFACES, "all"), default=["function"]
    )
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--columns", nargs="+", choices=WIDTHS, type=int, default=WIDTHS)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, help="in every cell (default: rotate them)")
    parser.add_argument("--alone", action="store_true", help="skip the peers")
    parser.add_argument("--time-limit", type=float, default=30, help="seconds for one call (30)")
    parser.add_argument("--keep", type=Path, metavar="FILE", help="append the measurements to this file")
    parser.add_argument("--write", action="store_true", help="summarize that file in docs/benchmarks.md")
    return parser


def _collect_subjects() -> dict[str, Subject]:
    files = pkgutil.iter_modules(subjects.__path__, f"{subjects.__name__}.")
    return {subject.name: subject for file in files for subject in import_module(file.name).SUBJECTS}


def _is_requested(cell: Cell, args: argparse.Namespace) -> bool:
    is_size_requested = cell.size in args.sizes and cell.n_columns in args.columns
    return (
        is_size_requested
        and bool({cell.interface, "all"} & {*args.what})
        and cell.shape in (args.shapes or SHAPES)
    )


if __name__ == "__main__":
    main()
