"""Validate a clustering: rate its evidence as strong, moderate, weak or none, with the reasons.

With --labels or --saved it validates existing clusters. Otherwise it first clusters the rows, as
`covey cluster` does with the same options.

examples:
  covey trust penguins.csv --plot trust.png --report trust.html
  covey trust penguins.csv --method kmeans --n-clusters 5
  covey trust labeled.csv --labels cluster -o doubtful.csv
  covey trust customers.csv --saved segments.covey --json
"""

import argparse
from typing import Any

from covey.api import cluster, load
from covey.api.result_export import write_columns
from covey.api.trust import trust
from covey.api.trust_result import Trust
from covey.cli import files, reports
from covey.cli.columns import add_column_arguments, apply_graph_flags, get_preprocess_options
from covey.cli.console import CLI_FORMATTER, add_n_jobs_argument, append_notes, format_json, get_line_width
from covey.cli.parameters import METHOD_PARAM_NAMES, add_parameter_flags, parse_method_params
from covey.cli.progress import run_with_progress
from covey.diagnostics import Message
from covey.exceptions import InputError
from covey.methods import registry
from covey.plots import check_figure_path, save_figure
from covey.rendering.flags import format_flag
from covey.runtime import report_progress, use_threads


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey trust FILE [options]"
    parser.set_defaults(memberships=False)
    clusters = parser.add_argument_group("clusters", "Give one of --labels, --saved and --method.")
    source = clusters.add_mutually_exclusive_group()
    source.add_argument("--labels", metavar="COLUMN", help="labels from any tool; -1 or empty is noise")
    source.add_argument(
        "--saved", type=files.parse_path, metavar="FILE", help="a file from `covey cluster --save`"
    )
    source.add_argument("--method", metavar="NAME", help="one that `covey methods` lists (default: auto)")
    add_parameter_flags(clusters)
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o",
        "--output",
        type=files.parse_path,
        metavar="FILE",
        help="write every row, with the doubtful ones marked: .csv, .tsv, .parquet or .xlsx",
    )
    output.add_argument("--json", action="store_true", help="print JSON, with the doubtful rows")
    files.add_plot_argument(output, "the verdict")
    reports.add_report_argument(output)
    add_n_jobs_argument(output)
    add_column_arguments(parser.add_argument_group("columns", "Give these as they were for the clustering."))
    files.add_input_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    if args.output == files.STANDARD_OUTPUT:
        raise InputError("Standard output is for the verdict. Give -o the name of a file.")
    if args.plot:
        check_figure_path(args.plot)
    input_paths = [files.parse_path(args.file), *files.list_file_paths(args.saved)]
    files.validate_output_files(args, [args.plot, args.report], input_paths)
    reports.validate_report_option(args)
    with use_threads(args.n_jobs):
        print(run_with_progress(lambda: _write_outputs(args, _validate_clustering(args))))


def _validate_clustering(args: argparse.Namespace) -> Trust:
    saved_result = load(args.saved) if args.saved else None
    requested_method = registry.get_method(saved_result.method if saved_result else args.method or "auto")
    dataset = files.read_input(args, saved_result.model if saved_result else None, in_memory=True)
    if args.labels is None or args.edges:
        dataset = apply_graph_flags(args, dataset, requested_method)
    options = get_preprocess_options(args, dataset.column_names).to_keywords()
    if args.labels is not None or saved_result:
        return trust(dataset, saved_result or args.labels, edges=False, **options, **_parse_seed_param(args))
    method = dataset.resolve_method(requested_method)
    params = parse_method_params(args, method)
    result = cluster(dataset, method.name, **options, **params)
    return trust(result, random_state=params.get("random_state", 0))


def _parse_seed_param(args: argparse.Namespace) -> dict[str, Any]:
    """--random-state as a keyword argument. No other method flag applies to existing clusters."""
    for name in sorted(METHOD_PARAM_NAMES):
        if name != "random_state" and getattr(args, name) is not None:
            raise InputError(f"{format_flag(name)} is for finding clusters, and these are given. Omit it.")
    return parse_method_params(args, registry.get_method("auto"))


def _write_outputs(args: argparse.Namespace, result: Trust) -> str:
    """Write the output files, and return the text to print."""
    # The figure and the report are rendered first, so that their failure leaves no files.
    report_progress("Plotting")
    figure = result.plot() if args.plot else None
    report_html = reports.render_report("trust", args, result)
    notes: list[Message] = []
    if args.output:
        dataset = result.assessment.inputs.prepared.dataset
        notes += write_columns(dataset, result.assessment.build_output_columns(), args.output)
    if figure:
        save_figure(figure, args.plot)
    reports.write_report(report_html, args)
    if args.json:
        note_texts = [CLI_FORMATTER.format_message(note) for note in notes]
        return format_json(result.facts() | {"doubtful": result.doubtful, "notes": note_texts})
    notes += files.describe_written_files(args.output, args.plot, args.report)
    return append_notes(result.text(get_line_width()), notes)
