"""Label new rows with a saved result, and report how they differ from the fitted rows (drift).

Without -o or --json, the labeled rows go to standard output as CSV.

examples:
  covey cluster customers.csv --save segments.covey
  covey predict segments.covey new.csv -o labeled.csv
"""

import argparse

import numpy as np

from covey.api import load
from covey.cli import files, naming, out_of_core
from covey.cli.console import CLI_FORMATTER, append_notes, format_json, format_paragraphs, get_line_width
from covey.cli.progress import run_with_progress
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.loading import detect_dataset_class
from covey.runtime import report_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey predict SAVED FILE [options]"
    parser.add_argument(
        "saved", type=files.parse_path, metavar="SAVED", help="a file from `covey cluster --save`"
    )
    output = parser.add_argument_group("output")
    files.add_output_arguments(output)
    naming.add_name_arguments(output)
    files.add_input_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    if not detect_dataset_class(args.file).is_in_memory:
        print(run_with_progress(lambda: _predict_partitions(args)))
        return
    if not (args.output or args.json):
        args.output = files.STANDARD_OUTPUT
    files.validate_output_files(args, [], [files.parse_path(args.file), args.saved])
    files.print_output(run_with_progress(lambda: _predict_file(args)))


def _predict_partitions(args: argparse.Namespace) -> str:
    if args.output is None or args.json:
        raise InputError(
            "The rows of a directory are written to Parquet files. "
            "Name a new directory with -o, and omit --json."
        )
    out_of_core.validate_outputs(args, [])
    result = naming.apply_name_flags(load(args.saved), args)
    dataset = files.read_input(args, result.model)
    drift = result.measure_drift(dataset)
    notes, _ = files.write_result_rows(dataset, result, None, args)
    notes = [*dataset.collect_assignment_notes(result.model), *notes, f"Wrote {args.output}."]
    return append_notes(drift.text(get_line_width(), CLI_FORMATTER), notes)


def _predict_file(args: argparse.Namespace) -> files.CommandOutput:
    result = naming.apply_name_flags(load(args.saved), args)
    dataset = files.read_input(args, result.model)
    report_progress("Labeling")
    assignment, assignment_notes = dataset.assign_rows(result.model)
    drift = result.measure_drift(dataset, assignment.labels)
    output_notes, csv_bytes = files.write_result_rows(dataset, result, assignment, args)
    notes = [*dataset.notes, *assignment_notes, *output_notes]
    noise_count, *sizes = np.bincount(assignment.labels + 1, minlength=result.n_clusters + 1).tolist()
    if args.json:
        facts = {
            "n_rows": dataset.row_count,
            "sizes": sizes,
            "n_unclustered": noise_count,
            "notes": [CLI_FORMATTER.format_message(note) for note in notes],
            "names": [*result.names.values()],
            "drift": drift.to_dict(),
        }
        facts |= files.serialize_assignment(assignment, args.memberships)
        return files.CommandOutput(format_json(facts), csv_bytes)
    clusters = format_count(int(np.count_nonzero(sizes)), "cluster")
    summary = [f"Assigned {format_count(sum(sizes), 'row')} to {clusters}."]
    if noise_count:
        summary.append(f"In no cluster, labeled -1: {format_count(noise_count, 'row')}.")
    message = f"{format_paragraphs(summary)}\n\n{drift.text(get_line_width(), CLI_FORMATTER)}"
    message = append_notes(message, [*notes, *files.describe_written_files(args.output)])
    return files.CommandOutput(message, csv_bytes)
