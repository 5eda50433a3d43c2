"""The flags for column selection and preprocessing, for every subcommand that preprocesses a table."""

import argparse
import csv
from collections.abc import Collection
from typing import Any

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.methods.core import Method
from covey.pipeline.dataset import Dataset
from covey.pipeline.graph_dataset import resolve_graph
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.preprocessing.column_options import CATEGORICAL_MODES
from covey.preprocessing.scaling import SCALES
from covey.spatial.distances import METRICS


def add_column_arguments(group: argparse._ActionsContainer, *, for_embedding: bool = False) -> None:
    """An embedding hides --weights and --reduce, but parses them to reject them with a clear message."""
    verb = "embed" if for_embedding else "cluster"
    weights_help = "the sample weight of each row"
    reduce_help = "cluster an embedding: pca:50, spectral:5 or tsne:2"
    if for_embedding:
        weights_help = reduce_help = argparse.SUPPRESS
    group.add_argument("--columns", action="append", metavar="A,B", help="use these as features")
    group.add_argument("--exclude", action="append", metavar="A,B", help="never use these as features")
    group.add_argument(
        "--categorical",
        choices=CATEGORICAL_MODES,
        metavar="WHICH",
        help=f"the categorical columns to use: {', '.join(CATEGORICAL_MODES)}",
    )
    group.add_argument(
        "--periods", action="append", metavar="A=24", help="encode these on a circle; 0 for linear"
    )
    group.add_argument(
        "--column-weights", action="append", metavar="A=2", help="multiply these columns' differences"
    )
    group.add_argument("--adjust-for", action="append", metavar="A,B", help="remove these columns' effect")
    group.add_argument("--weights", metavar="COLUMN", help=weights_help)
    group.add_argument("--scale", choices=SCALES, metavar="HOW", help=", ".join(SCALES))
    group.add_argument("--metric", metavar="NAME", help=", ".join(METRICS))
    group.add_argument("--p", type=float, metavar="P", help="the exponent of the minkowski metric")
    group.add_argument("--reduce", metavar="HOW", help=reduce_help)
    group.add_argument("--transform", metavar="HOW", help=f"fourier: {verb} the rows' spectra, for signals")
    group.add_argument(
        "--edges",
        nargs="?",
        const=True,
        metavar="A,B,W",
        help="the rows are edges: source, target and weight, or no; A:user,B:item gives node types",
    )


def get_preprocess_options(args: argparse.Namespace, column_names: Collection[str]) -> PreprocessOptions:
    return PreprocessOptions(
        columns=parse_column_names(args.columns, column_names) if args.columns else None,
        exclude=parse_column_names(args.exclude or [], column_names),
        scale=args.scale,
        metric=args.metric,
        p=args.p,
        transform=args.transform,
        reduce=args.reduce,
        sample_weight=args.weights,
        categorical=args.categorical,
        periods=_parse_column_numbers("periods", args.periods, column_names),
        column_weights=_parse_column_numbers("column_weights", args.column_weights, column_names),
        adjust_for=parse_column_names(args.adjust_for, column_names) if args.adjust_for else None,
    )


def _parse_column_numbers(
    option_name: str, arguments: list[str] | None, column_names: Collection[str]
) -> dict[str, float] | None:
    """Parse comma-separated pairs such as `hour=24`. A name with a comma needs its own argument."""
    if not arguments:
        return None
    whole_pairs = [argument for argument in arguments if argument.rpartition("=")[0] in column_names]
    number_by_name = {}
    for pair in parse_column_names(arguments, whole_pairs):
        name, _, number = pair.rpartition("=")
        try:
            number_by_name[name.strip()] = float(number)
        except ValueError:
            raise InputError(
                t"{Option(option_name)} takes a column name, an equals sign and a number; got {pair!r}."
            ) from None
    return number_by_name


def apply_graph_flags(
    args: argparse.Namespace, dataset: Dataset, method: Method[Any] | None = None
) -> Dataset:
    """Convert `dataset` to the graph that its rows describe, if any. Parsing --edges needs its columns."""
    edges = args.edges
    if isinstance(edges, str):
        edge_columns = parse_column_names([edges], dataset.column_names)
        edges = False if edge_columns == ["no"] else edge_columns
    read_options = ReadOptions(edges=edges, affinity=getattr(args, "affinity", None))
    preprocess_options = get_preprocess_options(args, dataset.column_names)
    return resolve_graph(dataset, read_options.with_edge_detection(preprocess_options, method))


def parse_column_names(arguments: list[str], column_names: Collection[str]) -> list[str]:
    """Split comma-separated names. A name that contains a comma may be a whole argument, or quoted."""
    names = []
    for argument in arguments:
        if argument in column_names:
            names.append(argument)
        else:
            names += next(csv.reader([argument]), [])
    return [name.strip() for name in names if name.strip()]
