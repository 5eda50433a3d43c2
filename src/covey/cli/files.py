"""Input and output files: the flags, validation, reading and writing that subcommands share."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from covey.api.result import Result
from covey.api.result_export import build_output_columns, describe_renamed_columns, write_labeled_rows
from covey.diagnostics import Message
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io import validate_output_path
from covey.io.writers import encode_labeled_csv
from covey.loading import load_dataset
from covey.methods.core import Assignment
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import ReadOptions
from covey.pipeline.predict import FittedModel, round_assignment
from covey.runtime import check_not_input, check_writable, report_progress
from covey.single_cell import is_single_cell_source
from covey.single_cell.dataset import is_h5ad

STANDARD_OUTPUT = Path("-")


class CommandOutput(NamedTuple):
    message: str
    csv_bytes: bytes = b""  # the rows, if -o is standard output


def add_input_arguments(parser: argparse.ArgumentParser, *, is_file_required: bool = True) -> None:
    parser.add_argument(
        "file",
        nargs=None if is_file_required else "?",
        metavar="FILE",
        help="a table (CSV, Excel, Parquet, JSON, ...), a graph or single cells; - for standard input",
    )
    group = parser.add_argument_group("reading")
    group.add_argument("--sheet", help="a sheet's name or number, or a file in an archive")
    group.add_argument("--layer", help="single-cell matrix: X, raw or a layer name")
    group.add_argument("--header", metavar="LINE", help="header line number, or none (default: detected)")
    group.add_argument("--encoding", help="of a text file (default: detected)")
    group.add_argument("--decimal", metavar="MARK", help=". or , (default: detected)")


def add_output_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "-o",
        "--output",
        type=parse_path,
        metavar="FILE",
        help="write the rows with cluster and confidence: .csv, .tsv, .parquet, .xlsx, .h5ad, or - (stdout)",
    )
    group.add_argument("--memberships", action="store_true", help="add a probability for each cluster")
    group.add_argument("--json", action="store_true", help="print JSON, with every row's label")


def add_plot_argument(group: argparse._ActionsContainer, subject: str) -> None:
    group.add_argument("--plot", type=parse_path, metavar="FILE", help=f"plot {subject}: .png, .svg or .pdf")


def parse_path(text: str) -> Path:
    return Path(text).expanduser()


def list_file_paths(*paths: Path | None) -> list[Path]:
    """Those of `paths` that were given and are not standard output."""
    return [path for path in paths if path is not None and path != STANDARD_OUTPUT]


def describe_written_files(*paths: Path | None) -> list[Message]:
    """A note that names the output files, or no note if there are none."""
    file_paths = list_file_paths(*paths)
    return [f"Wrote {format_list(file_paths)}."] if file_paths else []


def validate_output_files(
    args: argparse.Namespace, other_outputs: list[Path | None], inputs: list[Path]
) -> None:
    """Reject, before any work, an output that is unwritable or would overwrite another of the files."""
    if args.output == STANDARD_OUTPUT and args.json:
        raise InputError("--json and `-o -` both write to standard output. Write the rows to a file.")
    if args.memberships and not (args.output or args.json):
        raise InputError("--memberships adds columns to the labeled rows. Add -o FILE or --json.")
    if STANDARD_OUTPUT in other_outputs:
        raise InputError("Only -o can write to standard output. Give a file name.")
    if args.output not in (None, STANDARD_OUTPUT):
        is_single_cell_output = is_h5ad(args.output) and inputs and is_single_cell_source(inputs[0])
        if not is_single_cell_output:
            validate_output_path(args.output)
    validate_distinct_paths(list_file_paths(args.output, *other_outputs), inputs)


def validate_distinct_paths(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Require each output to be writable, and to differ from the inputs and the other outputs."""
    used_paths = set()
    for output in outputs:
        check_writable(output)
        for input_path in inputs:
            check_not_input(output, input_path)
        normalized_path = str(output.resolve()).casefold()  # the file system may ignore case
        if normalized_path in used_paths:
            raise InputError(f"Two outputs would both be written to {output}. Give each its own name.")
        used_paths.add(normalized_path)


def read_input(
    args: argparse.Namespace, model: FittedModel | None = None, *, in_memory: bool = False
) -> Dataset:
    """Load FILE, as `model`'s rows were read if one is given, and validate the outputs against it."""
    options = get_read_options(args)
    if model is not None:
        model.require_inductive()
        options = replace(options, decimal_by_separator=model.preprocessor.decimal_by_separator)
    dataset = load_dataset(args.file, options, in_memory=in_memory)
    for output in filter(None, (getattr(args, name, None) for name in ("output", "plot", "save"))):
        for input_path in dataset.input_paths:  # a directory's files are inputs too
            check_not_input(output, input_path)
    if args.output not in (None, STANDARD_OUTPUT):
        dataset.validate_output(args.output)  # needs the size of the data
    return dataset


def get_read_options(args: argparse.Namespace) -> ReadOptions:
    return ReadOptions(args.sheet, args.header, args.encoding, args.decimal, args.layer)


def write_result_rows(
    dataset: Dataset, result: Result, assignment: Assignment | None, args: argparse.Namespace
) -> tuple[list[Message], bytes]:
    """Write the labeled rows to -o. Returns notes, and the CSV if -o is standard output."""
    if args.output is None:
        return [], b""
    if args.output == STANDARD_OUTPUT:
        return encode_rows(dataset, build_output_columns(result, assignment, args.memberships))
    return write_labeled_rows(dataset, result, assignment, args.output, args.memberships), b""


def encode_rows(dataset: Dataset, columns: Mapping[str, Any]) -> tuple[list[Message], bytes]:
    """Notes on renamed columns, and the rows with `columns` appended, as CSV."""
    report_progress("Writing")
    names, csv_bytes = encode_labeled_csv(dataset.rows, columns)
    return describe_renamed_columns(dict(zip(columns, names, strict=True))), csv_bytes


def serialize_assignment(assignment: Assignment, with_memberships: bool) -> dict[str, Any]:
    labels, confidence, memberships = round_assignment(assignment)
    return {
        "labels": labels,
        "confidence": confidence,
        "memberships": memberships if with_memberships else None,
    }


def print_output(output: CommandOutput) -> None:
    """If there are rows for standard output, the message goes to standard error."""
    sys.stdout.buffer.write(output.csv_bytes)
    sys.stdout.flush()  # a failed write must raise before the message reports success
    print(output.message, file=sys.stderr if output.csv_bytes else sys.stdout)
