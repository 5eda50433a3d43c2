"""Score a clustering: with internal scores, and with external scores if there is ground truth.

The labels may come from any tool, as numbers or text. -1 and empty cells are noise.

examples:
  covey score labeled.csv
  covey score labeled.csv --truth species --plot silhouettes.png
  covey score penguins.csv --labels species --json
  covey score friends.gml --labels-from communities.csv
"""

import argparse

from covey.cli import files
from covey.cli.columns import add_column_arguments, apply_graph_flags, get_preprocess_options
from covey.cli.console import CLI_FORMATTER, add_n_jobs_argument, format_json, get_line_width
from covey.cli.progress import run_with_progress
from covey.diagnostics import Option
from covey.io import read_table
from covey.plots import check_figure_path, save_figure
from covey.runtime import report_progress, use_threads
from covey.validation.ground_truth import find_label_column
from covey.validation.scorecard import build_scorecard
from covey.visualization.validation_figures import plot_scorecard


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey score FILE [options]"
    parser.set_defaults(output=None, memberships=False)
    labels = parser.add_argument_group("labels")
    labels.add_argument(
        "--labels", default="cluster", metavar="COLUMN", help="the clusters (default: cluster)"
    )
    labels.add_argument("--truth", metavar="COLUMN", help="ground truth to compare them with")
    labels.add_argument(
        "--labels-from",
        type=files.parse_path,
        metavar="FILE",
        help="another table with those columns: the same rows in order, or a graph's nodes by name",
    )
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print JSON")
    files.add_plot_argument(output, "the silhouettes")
    add_n_jobs_argument(output)
    add_column_arguments(parser.add_argument_group("columns", "Give these as they were for the clustering."))
    files.add_input_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    if args.plot:
        check_figure_path(args.plot)
    input_paths = [files.parse_path(args.file), *files.list_file_paths(args.labels_from)]
    files.validate_output_files(args, [args.plot], input_paths)
    with use_threads(args.n_jobs):
        print(run_with_progress(lambda: _score_file(args)))


def _score_file(args: argparse.Namespace) -> str:
    dataset = apply_graph_flags(args, files.read_input(args, in_memory=True))
    label_table = read_table(args.labels_from) if args.labels_from else None
    labels = find_label_column(args.labels, Option("labels"), dataset, label_table)
    truth = None
    if args.truth is not None:
        truth = find_label_column(args.truth, Option("truth"), dataset, label_table)
    scorecard = build_scorecard(dataset, labels, truth, get_preprocess_options(args, dataset.column_names))
    if args.plot:
        report_progress("Plotting")
        save_figure(plot_scorecard(scorecard), args.plot)
    if args.json:
        return format_json(scorecard.facts(CLI_FORMATTER))
    if args.plot:
        scorecard.notes.append(f"Wrote {args.plot}.")
    return scorecard.text(get_line_width(), CLI_FORMATTER)
