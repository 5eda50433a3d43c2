"""Run methods side by side and rank them: by the ground truth if given, and otherwise without labels.

FILE can also be several files, a directory, gallery, or gallery:NAME.

examples:
  covey compare penguins.csv --plot grid.png -o scores.xlsx
  covey compare penguins.csv --truth species --n-clusters true --report methods.html
  covey compare points.csv --methods dbscan,hdbscan --sweep
  covey compare points.csv --methods kmeans,gmm --sweep n_clusters=2..8
  covey compare labeled.csv --labels cluster,species
  covey compare penguins.csv --choose-k --plot k.png
  covey compare --axioms kmeans --n-clusters 3
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

from covey.api.comparison import validate_export_path
from covey.cli import compare_methods, compare_modes, files, reports, saving
from covey.cli.columns import add_column_arguments
from covey.cli.console import CLI_FORMATTER, add_n_jobs_argument, append_notes, format_json, get_line_width
from covey.cli.parameters import METHOD_PARAM_NAMES, add_parameter_flags
from covey.cli.progress import run_with_progress
from covey.comparison.sweeps.datasets import collect_sources, get_source_paths
from covey.comparison.sweeps.scoring import RANKING_FIELDS
from covey.exceptions import InputError
from covey.io import validate_output_path
from covey.pipeline.options import READ_OPTIONS
from covey.plots import check_figure_path, save_figure
from covey.rendering.flags import format_flag
from covey.runtime import report_progress, use_threads


class _Mode(NamedTuple):
    """An alternative to comparing methods, selected by a flag."""

    run: Callable[[argparse.Namespace], compare_methods.CompareOutcome]
    flags: tuple[str, ...]  # those that it accepts besides `_COMMON_FLAGS`


_COMMON_FLAGS = ("file", "more_files", "plot", "report", "report_rows", "report_excluded", "json", "n_jobs")
_COLUMN_FLAGS = ("columns", "exclude", "scale", "metric", "truth", "weights")
_MODES = {
    "labels": _Mode(compare_modes.compare_label_columns, (*READ_OPTIONS, "output", "n_clusters")),
    "choose_k": _Mode(
        compare_modes.run_choose_k, (*READ_OPTIONS, *_COLUMN_FLAGS, "n_clusters", "random_state")
    ),
    "axioms": _Mode(
        compare_modes.run_axiom_tests, (*compare_modes.AXIOM_FLAGS, "metric", *METHOD_PARAM_NAMES)
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey compare FILE [FILE ...] [options]"
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o",
        "--output",
        type=files.parse_path,
        metavar="FILE",
        help="write the table of runs: .csv, .tsv, .parquet, .xlsx or .json; "
        "with --labels or --consensus, the labeled rows",
    )
    files.add_plot_argument(output, "the comparison")
    reports.add_report_argument(output)
    saving.add_save_arguments(output, "the best run")
    output.add_argument("--json", action="store_true", help="print JSON")
    runs = parser.add_argument_group("runs", "A method's own flag goes to every method that has it.")
    runs.add_argument("--methods", action="append", metavar="A,B", help="run these (default: all)")
    runs.add_argument("--without", action="append", metavar="A,B", help="do not run these")
    runs.add_argument(
        "--sweep",
        action="append",
        nargs="?",
        const=compare_methods.SWEEP_ALL,
        metavar="NAME=A,B",
        help="try these values; with only NAME, its usual values; alone, each parameter in turn",
    )
    add_parameter_flags(runs)
    runs.add_argument("--truth", metavar="COLUMN", help="ground truth to rank by; see also --n-clusters true")
    runs.add_argument("--rank-by", choices=RANKING_FIELDS, metavar="NAME", help=", ".join(RANKING_FIELDS))
    runs.add_argument("--time-limit", type=float, metavar="SECONDS", help="for each run (default: 60)")
    runs.add_argument(
        "--store", type=files.parse_path, metavar="DIRECTORY", help="store the runs for later comparisons"
    )
    runs.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_n_jobs_argument(runs)
    modes = parser.add_argument_group("other comparisons")
    mode_flags = modes.add_mutually_exclusive_group()
    mode_flags.add_argument(
        "--consensus", action="store_true", help="the runs' agreement and consensus labels"
    )
    mode_flags.add_argument(
        "--labels", action="append", metavar="A,B", help="match two label columns; for more, their consensus"
    )
    mode_flags.add_argument(
        "--choose-k", action="store_true", help="how many clusters each criterion would choose"
    )
    mode_flags.add_argument(
        "--axioms", action="store_true", help="FILE names a method: test Kleinberg's axioms on it"
    )
    modes.add_argument("--trials", type=int, metavar="N", help="for --axioms (default: 1000)")
    modes.add_argument("--distance", type=float, metavar="D", help="for --axioms single-distance")
    modes.add_argument("--share", type=float, metavar="S", help="for --axioms single-share")
    add_column_arguments(parser.add_argument_group("columns"))
    files.add_input_arguments(parser)
    parser.add_argument("more_files", nargs="*", help=argparse.SUPPRESS)


def run_command(args: argparse.Namespace) -> None:
    mode_name = next((name for name in _MODES if getattr(args, name)), None)
    _reject_unused_flags(args, mode_name)
    _validate_outputs(args, {} if args.axioms else collect_sources([args.file, *args.more_files]))
    run_mode = compare_methods.run_comparison if mode_name is None else _MODES[mode_name].run
    with use_threads(args.n_jobs):
        print(run_with_progress(lambda: _write_outcome(run_mode(args), args)))


def _write_outcome(outcome: compare_methods.CompareOutcome, args: argparse.Namespace) -> str:
    """Write the output files, and return the text to print."""
    # The figure and the report are rendered first, so that their failure leaves no files.
    report_progress("Plotting")
    figure = outcome.result.plot() if args.plot else None
    report_html = reports.render_report("compare", args, outcome.result)
    report_progress("Writing")
    notes = outcome.write_outputs()
    if figure:
        save_figure(figure, args.plot)
    reports.write_report(report_html, args)
    outcome.clean_up()
    if args.json:
        return format_json(outcome.result.facts())
    notes += files.describe_written_files(args.output, args.plot, args.report, args.save)
    return append_notes(outcome.result.text(get_line_width(), CLI_FORMATTER), notes)


def _reject_unused_flags(args: argparse.Namespace, mode_name: str | None) -> None:
    if args.layer is not None:
        raise InputError("--layer is for single-cell data, which this command does not support. Omit it.")
    if mode_name is None:
        for name in compare_modes.AXIOM_FLAGS:
            if getattr(args, name) is not None:
                raise InputError(f"{format_flag(name)} applies only to --axioms. Omit it.")
        return
    mode_flag = format_flag(mode_name)
    if args.more_files:
        raise InputError(f"{mode_flag} takes one {'method' if args.axioms else 'file'}. Name only one.")
    accepted_names = {mode_name, *_COMMON_FLAGS, *_MODES[mode_name].flags}
    for name, value in vars(args).items():
        if value is not None and value is not False and name not in accepted_names:
            raise InputError(f"{format_flag(name)} cannot be combined with {mode_flag}. Omit it.")


def _validate_outputs(args: argparse.Namespace, sources: dict[str, Any]) -> None:
    input_paths = get_source_paths(sources)
    if args.plot:
        check_figure_path(args.plot)
    if args.output and (args.labels or args.consensus):
        validate_output_path(args.output)
    elif args.output:
        validate_export_path(args.output, input_paths)
    output_paths = [path for path in (args.output, args.plot, args.report, args.save) if path]
    files.validate_distinct_paths(output_paths, input_paths)
    reports.validate_report_option(args)
    saving.validate_save_arguments(args)
    if (args.save or args.consensus) and len(sources) > 1:
        raise InputError(f"{'--save' if args.save else '--consensus'} takes one data set. Name only one.")
