"""Embed the rows in a few dimensions, to plot them or to use the coordinates elsewhere.

examples:
  covey embed penguins.csv --plot map.png --labels species
  covey embed digits.csv --method tsne -o mapped.csv
  covey embed wide.parquet --n-components 20 --whiten -o narrow.parquet
"""

import argparse
from typing import Any

import numpy as np

from covey.api.embedding import embed
from covey.api.embedding_result import Embedding
from covey.api.result_export import describe_renamed_columns, write_columns
from covey.cli import files, out_of_core
from covey.cli.columns import add_column_arguments, apply_graph_flags, get_preprocess_options
from covey.cli.console import CLI_FORMATTER, add_n_jobs_argument, append_notes, format_json, get_line_width
from covey.cli.progress import run_with_progress
from covey.diagnostics import Message
from covey.embeddings.reduction import DEFAULT_EMBEDDING_OPTIONS, EMBEDDING_NAMES, EmbeddingSpec
from covey.exceptions import InputError
from covey.pipeline.dataset import Dataset
from covey.plots import check_figure_path, save_figure
from covey.runtime import report_progress, use_threads
from covey.single_cell.dataset import is_h5ad


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey embed FILE [options]"
    output = parser.add_argument_group("output")
    output_help = (
        "write every row with its coordinates: .csv, .tsv, .parquet, .xlsx, or - for standard output"
    )
    output.add_argument("-o", "--output", type=files.parse_path, metavar="FILE", help=output_help)
    files.add_plot_argument(output, "the first two components")
    output.add_argument(
        "--labels", metavar="COLUMN", help="labels to color the plot by; not used as a feature"
    )
    output.add_argument("--json", action="store_true", help="print JSON, with every row's coordinates")
    method = parser.add_argument_group("method")
    method.add_argument(
        "--method", default="pca", metavar="NAME", help=f"{', '.join(EMBEDDING_NAMES)} (default: pca)"
    )
    method.add_argument("--n-components", type=int, default=2, metavar="N", help="coordinates (default: 2)")
    method.add_argument(
        "--whiten", action="store_true", default=None, help="pca: give each component variance 1"
    )
    method.add_argument(
        "--n-neighbors", type=int, metavar="N", help="spectral: neighbors per row (default: 15)"
    )
    method.add_argument(
        "--perplexity", type=float, metavar="N", help="tsne: effective neighbors (default: 30)"
    )
    method.add_argument("--max-iter", type=int, metavar="N", help="tsne: iterations (default: 750)")
    method.add_argument("--random-state", type=int, metavar="N", help="tsne: the seed (default: 0)")
    add_n_jobs_argument(method)
    out_of_core.add_scheduler_argument(method)
    data = parser.add_argument_group("columns")
    add_column_arguments(data, for_embedding=True)
    data.add_argument("--affinity", metavar="precomputed", help="the file is an adjacency matrix")
    files.add_input_arguments(parser)
    parser.set_defaults(memberships=False)


def run_command(args: argparse.Namespace) -> None:
    params = {
        name: getattr(args, name)
        for defaults in DEFAULT_EMBEDDING_OPTIONS.values()
        for name in defaults
        if getattr(args, name) is not None
    }
    EmbeddingSpec.from_options(args.method, args.n_components, **params)  # validates before reading
    if args.weights or args.reduce:
        raise InputError("--weights and --reduce are for clustering. Omit them.")
    if is_h5ad(args.output):
        raise InputError(
            f"Cannot write {args.output}: coordinates go to .csv, .tsv, .parquet or .xlsx files."
        )
    if args.plot:
        check_figure_path(args.plot)
    out_of_core.validate_outputs(args, [args.plot])
    with use_threads(args.n_jobs), out_of_core.use_scheduler(args.scheduler):
        files.print_output(run_with_progress(lambda: _embed_file(args, params)))


def _embed_file(args: argparse.Namespace, params: dict[str, Any]) -> files.CommandOutput:
    dataset = apply_graph_flags(args, files.read_input(args))
    options = get_preprocess_options(args, dataset.column_names)
    if args.labels is not None:
        options = dataset.exclude_label_columns(options, dataset.resolve_column_name(args.labels))
    embedding = embed(dataset, args.method, args.n_components, **options.to_keywords(), **params)
    report_progress("Plotting")
    figure = embedding.plot(args.labels) if args.plot else None  # first, so that its failure leaves no files
    notes, csv_bytes = _write_coordinates(args, dataset, embedding)
    if figure:
        save_figure(figure, args.plot)
    if args.json:
        facts = {
            "method": embedding.method,
            "params": embedding.params,
            "variances": embedding.variances,
            "columns": embedding.columns,
            "coordinates": np.asarray(embedding),
        }
        return files.CommandOutput(format_json(facts), csv_bytes)
    if not (args.output or args.plot):
        notes.append("-o FILE writes the coordinates, and --plot FILE plots them.")
    notes += files.describe_written_files(args.output, args.plot)
    return files.CommandOutput(
        append_notes(embedding.text(get_line_width(), CLI_FORMATTER), notes), csv_bytes
    )


def _write_coordinates(
    args: argparse.Namespace, dataset: Dataset, embedding: Embedding
) -> tuple[list[Message], bytes]:
    if args.output is None:
        return [], b""
    if args.output == files.STANDARD_OUTPUT:
        return files.encode_rows(dataset, embedding.build_columns())
    if dataset.is_in_memory:
        return write_columns(dataset, embedding.build_columns(), args.output), b""
    names = dataset.write_computed_columns(embedding.make_columns_function(), args.output)
    return describe_renamed_columns(names), b""
