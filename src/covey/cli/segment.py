"""Split a table into a few reproducible, distinct segments, using its numeric and categorical columns.

examples:
  covey segment customers.xlsx
  covey segment customers.xlsx -o segments.xlsx --report segments.html --save segments.covey
  covey segment survey.csv --n-clusters 4..6 --min-share 0.1 --exclude age,region
"""

import argparse
from typing import Any

from covey.api.segment import segment
from covey.cli import files
from covey.cli.cluster import add_result_arguments, present_result, validate_result_arguments
from covey.cli.columns import add_column_arguments, get_preprocess_options
from covey.cli.console import add_n_jobs_argument
from covey.cli.progress import run_with_progress
from covey.exceptions import InputError
from covey.methods.core.parameters import get_declared_parameters
from covey.rendering.flags import format_flag
from covey.runtime import use_threads
from covey.segmentation.options import SegmentOptions

_PARAMETERS = get_declared_parameters(SegmentOptions)
_METAVAR_AND_DEFAULT = {
    "n_clusters": ("N", "3..8"),
    "min_share": ("SHARE", "0.05"),
    "random_state": ("SEED", "0"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey segment FILE [options]"
    parser.set_defaults(scheduler=None)
    add_result_arguments(parser)
    group = parser.add_argument_group("segments")
    for name, (metavar, default) in _METAVAR_AND_DEFAULT.items():
        group.add_argument(
            format_flag(name), metavar=metavar, help=f"{_PARAMETERS[name].help} (default: {default})"
        )
    add_n_jobs_argument(group)
    add_column_arguments(parser.add_argument_group("columns"))
    files.add_input_arguments(parser)


def run_command(args: argparse.Namespace) -> None:
    params = {
        name: parameter.parse_value(text)
        for name, parameter in _PARAMETERS.items()
        if (text := getattr(args, name)) is not None
    }
    SegmentOptions.from_keywords(**params)  # fail before a long read
    if args.edges:
        raise InputError("segment takes a table, not a graph. Omit --edges, or use `covey cluster`.")
    if args.memberships:
        raise InputError(
            "Not every segmentation has memberships. Omit --memberships, or use `covey cluster` with "
            "--method latent-class."
        )
    validate_result_arguments(args)
    with use_threads(args.n_jobs):
        files.print_output(run_with_progress(lambda: _segment_file(args, params)))


def _segment_file(args: argparse.Namespace, params: dict[str, Any]) -> files.CommandOutput:
    dataset = files.read_input(args)
    result = segment(dataset, **get_preprocess_options(args, dataset.column_names).to_keywords(), **params)
    facts = {"verdict": result.verdict, "candidates": result.candidates}
    return present_result("segment", args, dataset, result, [], facts)
