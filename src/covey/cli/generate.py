"""Sample points from a random Gaussian mixture, with their cluster labels in the column `truth`.

Or name a gallery data set (--list shows them). Without -o, the rows go to standard output as CSV.

examples:
  covey generate -o blobs.csv --plot truth.png
  covey generate --n-clusters 8 --n-points 100000 --n-dimensions 5 --separation 4 -o hard.parquet
  covey generate two-spirals -o spirals.csv
  covey generate | covey cluster - --truth truth
"""

import argparse
from typing import Any, NamedTuple

from covey.cli import files
from covey.cli.console import format_paragraphs
from covey.cli.progress import run_with_progress
from covey.datasets import GALLERY, GalleryData, MixtureData, gallery, gaussian_mixture
from covey.datasets.common import validate_integer, validate_positive
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.io import validate_output_path, write_labeled_table
from covey.plots import check_figure_path, plot_clusters, save_figure
from covey.rendering.flags import format_flag
from covey.runtime import report_progress


class _MixtureFlag(NamedTuple):
    default: int | float  # also determines the flag's type
    metavar: str
    description: str


_MIXTURE_FLAGS = {
    "n_clusters": _MixtureFlag(3, "N", "number of clusters"),
    "n_points": _MixtureFlag(1000, "N", "number of rows"),
    "n_dimensions": _MixtureFlag(2, "N", "number of features"),
    "separation": _MixtureFlag(6.0, "SD", "standard deviations between the closest two centers"),
    "random_state": _MixtureFlag(0, "SEED", "the seed"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "covey generate [NAME] [options]"
    parser.add_argument("name", nargs="?", metavar="NAME", help="a gallery data set, instead of a mixture")
    parser.add_argument("--list", action="store_true", help="list the gallery")
    output = parser.add_argument_group("output")
    output.add_argument(
        "-o",
        "--output",
        type=files.parse_path,
        default=files.STANDARD_OUTPUT,
        metavar="FILE",
        help="write the rows: .csv, .tsv, .parquet or .xlsx",
    )
    files.add_plot_argument(output, "the truth")
    mixture = parser.add_argument_group("mixture")
    for name, flag in _MIXTURE_FLAGS.items():
        help_text = f"{flag.description} (default: {flag.default:g})"
        mixture.add_argument(format_flag(name), type=type(flag.default), metavar=flag.metavar, help=help_text)
    mixture.add_argument("--uncorrelated", action="store_true", help="no correlation within a cluster")


def run_command(args: argparse.Namespace) -> None:
    if args.list:
        for name, description in GALLERY.items():
            print(f"{name:18}{description}")
        return
    if args.output != files.STANDARD_OUTPUT:
        validate_output_path(args.output)
    if args.plot:
        check_figure_path(args.plot)
    files.print_output(run_with_progress(lambda: _generate_and_write(args)))


def _generate_dataset(args: argparse.Namespace) -> MixtureData | GalleryData:
    params = {name: getattr(args, name) for name in _MIXTURE_FLAGS if getattr(args, name) is not None}
    if args.name:
        if params or args.uncorrelated:
            raise InputError("A gallery data set has no settings. Omit its name to generate a mixture.")
        return gallery(args.name)
    for name, value in params.items():  # validated here too, so that an error names the flag
        if name == "separation":
            validate_positive(format_flag(name), value)
        else:
            validate_integer(format_flag(name), value, minimum=0 if name == "random_state" else 1)
    defaults: dict[str, Any] = {name: flag.default for name, flag in _MIXTURE_FLAGS.items()}
    return gaussian_mixture(uncorrelated=args.uncorrelated, **(defaults | params))


def _generate_and_write(args: argparse.Namespace) -> files.CommandOutput:
    report_progress("Generating")
    dataset = _generate_dataset(args)
    frame = dataset.to_frame()
    report_progress("Writing")
    csv_bytes = b""
    if args.output == files.STANDARD_OUTPUT:
        csv_bytes = frame.write_csv().encode()
    else:
        write_labeled_table(dataset.points, {"truth": frame["truth"]}, args.output)
    if args.plot:
        report_progress("Plotting")
        title = dataset.caption if isinstance(dataset, GalleryData) else None
        figure = plot_clusters(dataset.points, dataset.labels, axis_names=frame.columns[:-1], title=title)
        save_figure(figure, args.plot)
    n_clusters = int(dataset.labels.max()) + 1
    summary = f"Generated {format_count(len(frame), 'point')} in {format_count(n_clusters, 'cluster')}."
    file_notes = files.describe_written_files(args.output, args.plot)
    return files.CommandOutput(format_paragraphs([summary, *file_notes]), csv_bytes)
