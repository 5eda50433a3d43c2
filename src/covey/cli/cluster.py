"""Find the clusters in a table or a graph. Any option that you omit is chosen from the data.

examples:
  covey cluster penguins.csv -o labeled.csv --plot clusters.png --report penguins.html
  covey cluster penguins.csv --columns bill_length_mm,body_mass_g --truth species
  covey cluster friends.gml --plot network.png
  covey cluster cells.h5ad -o labeled.h5ad --plot tsne.png
  covey cluster customers.xlsx --method kmeans --n-clusters 5 --save segments.covey
"""

import argparse
from typing import Any

from covey.api import Result, cluster
from covey.api.result_export import serialize_result_facts
from covey.cli import files, naming, out_of_core, reports, saving
from covey.cli.columns import add_column_arguments, apply_graph_flags, get_preprocess_options
from covey.cli.console import CLI_FORMATTER, add_n_jobs_argument, append_notes, format_json, get_line_width
from covey.cli.parameters import add_parameter_flags, parse_method_params
from covey.cli.progress import run_with_progress
from covey.diagnostics import Message
from covey.embeddings.reduction import EMBEDDING_NAMES
from covey.exceptions import InputError
from covey.methods import registry
from covey.methods.core import Method
from covey.pipeline.dataset import Dataset
from covey.pipeline.graph_dataset import validate_before_reading
from covey.pipeline.options import PreprocessOptions
from covey.plots import check_figure_path, save_figure
from covey.preprocessing.column_options import to_selector_list
from covey.runtime import report_progress, use_threads
from covey.spatial.distances import Distance
from covey.visualization.clustering_figures import PLOT_FUNCTIONS, validate_plot_name

_DEFAULT_PLOT_NAME = "clusters"


def add_result_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `present_result` reads."""
    output = parser.add_argument_group("output")
    files.add_output_arguments(output)
    naming.add_name_arguments(output)
    naming.add_rule_arguments(output)
    files.add_plot_argument(output, "the clusters")
    output.add_argument(
        "--picture",
        metavar="NAME",
        help=f"the kind of --plot: {', '.join([*PLOT_FUNCTIONS, *EMBEDDING_NAMES])}",
    )
    reports.add_report_argument(output)
    output.add_argument(
        "--show-columns", action="store_true", help="list every column's role, transform and reason"
    )
    saving.add_save_arguments(output, "the result")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey cluster FILE [options]"
    add_result_arguments(parser)
    method = parser.add_argument_group("method (`covey methods NAME` lists its other flags)")
    method.add_argument(
        "--method", default="auto", metavar="NAME", help="one that `covey methods` lists (default: auto)"
    )
    add_parameter_flags(method)
    add_n_jobs_argument(method)
    out_of_core.add_scheduler_argument(method)
    data = parser.add_argument_group("columns")
    add_column_arguments(data)
    data.add_argument(
        "--truth", metavar="COLUMN", help="ground truth: excluded, and compared with the result"
    )
    files.add_input_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    requested_method = registry.get_method(args.method)
    validate_before_reading(requested_method, lambda method: _parse_and_validate_params(args, method))
    validate_result_arguments(args)
    with use_threads(args.n_jobs), out_of_core.use_scheduler(args.scheduler):
        files.print_output(run_with_progress(lambda: _cluster_file(args, requested_method)))


def validate_result_arguments(args: argparse.Namespace) -> None:
    if args.picture and not args.plot:
        raise InputError("--picture selects the kind of plot. Add --plot FILE.")
    if args.plot:
        check_figure_path(args.plot)
    naming.parse_renames(args)
    out_of_core.validate_outputs(args, [args.plot, args.report, args.save, args.sql])
    reports.validate_report_option(args)
    saving.validate_save_arguments(args)


def _parse_and_validate_params(args: argparse.Namespace, method: Method[Any]) -> dict[str, Any]:
    """The method's parameters. Also checks that it supports --metric, --memberships and --picture."""
    params = parse_method_params(args, method)
    method.validate_distance(Distance.from_name(args.metric, args.p), registry.METHODS.values())
    if args.memberships and not method.has_memberships:
        alternatives = ", ".join(
            name for name, candidate in registry.METHODS.items() if candidate.has_memberships
        )
        raise InputError(
            f"{method.name} gives no memberships. Omit --memberships, or use --method with: {alternatives}."
        )
    validate_plot_name(args.picture or _DEFAULT_PLOT_NAME, method, params)
    return params


def _cluster_file(args: argparse.Namespace, requested_method: Method[Any]) -> files.CommandOutput:
    dataset = apply_graph_flags(args, files.read_input(args), requested_method)
    method = dataset.resolve_method(requested_method)
    options = get_preprocess_options(args, dataset.column_names)
    dataset.check_output_requirements(args.output, _get_plot_name(args))
    params = _parse_and_validate_params(args, method)
    report_columns = []
    if args.truth is not None and dataset.graph is None:
        # The report describes the --truth column, unless another flag excludes it.
        truth_name = dataset.resolve_column_name(args.truth)
        if not _may_exclude_column(options, truth_name):
            report_columns.append(truth_name)

    result = cluster(dataset, method.name, truth=args.truth, **options.to_keywords(), **params)
    return present_result("cluster", args, dataset, result, report_columns, {})


def present_result(
    command: str,
    args: argparse.Namespace,
    dataset: Dataset,
    result: Result,
    report_columns: list[str],
    extra_facts: dict[str, Any],
) -> files.CommandOutput:
    """Write the requested files, and format the summary or, with --json, the facts."""
    result = naming.apply_name_flags(result, args)
    if args.json:
        facts = serialize_result_facts(result, CLI_FORMATTER) | extra_facts
        if args.rules:
            facts["rules"] = result.serialize_rules()
        facts |= files.serialize_assignment(result.assignment, args.memberships)
        notes, csv_bytes = _write_outputs(command, args, dataset, result, report_columns)
        facts["notes"] += map(CLI_FORMATTER.format_message, notes)
        return files.CommandOutput(format_json(facts | {"truth": result.summary.truth}), csv_bytes)
    summary = result.summary.to_text(get_line_width(), CLI_FORMATTER)
    if args.rules:
        summary += f"\n\n{naming.format_rules(result)}"
    if args.show_columns:
        summary += f"\n\n{result.summary.format_columns(get_line_width())}"
    notes, csv_bytes = _write_outputs(command, args, dataset, result, report_columns)
    file_notes = files.describe_written_files(args.output, args.plot, args.report, args.save, args.sql)
    return files.CommandOutput(append_notes(summary, [*notes, *file_notes]), csv_bytes)


def _get_plot_name(args: argparse.Namespace) -> str | None:
    return (args.picture or _DEFAULT_PLOT_NAME) if args.plot else None


def _may_exclude_column(options: PreprocessOptions, name: str) -> bool:
    return bool(options.columns) or name in to_selector_list(options.exclude)


def _write_outputs(
    command: str, args: argparse.Namespace, dataset: Dataset, result: Result, report_columns: list[str]
) -> tuple[list[Message], bytes]:
    """The figure, the report and the query are rendered first, so that their failure leaves no files."""
    report_progress("Plotting")
    plot_name = _get_plot_name(args)
    figure = result.plot(plot_name) if plot_name else None
    report_html = reports.render_report(command, args, result, [], report_columns)
    sql_query = naming.build_sql_query(result, args)
    notes, csv_bytes = files.write_result_rows(dataset, result, None, args)
    if figure:
        save_figure(figure, args.plot)
    reports.write_report(report_html, args)
    naming.write_sql_query(sql_query, args)
    if args.save:
        result.save(args.save, keep_rows=args.keep_rows)
    return notes, csv_bytes
