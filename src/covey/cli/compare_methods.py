"""The default mode of `covey compare`, which runs methods and ranks them."""

import argparse
import re
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from covey.api.agreement import Consensus
from covey.api.comparison import compare
from covey.api.result_export import write_columns
from covey.cli.columns import get_preprocess_options
from covey.cli.parameters import METHOD_PARAM_NAMES, parse_param_value
from covey.comparison.sweeps.checkpoints import prepare_temporary_store
from covey.comparison.sweeps.planning import TRUE_CLUSTER_COUNT, SweepOption
from covey.diagnostics import Message
from covey.exceptions import InputError
from covey.io import read_table
from covey.methods.registry import METHODS
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import READ_OPTIONS
from covey.rendering.flags import format_flag
from covey.runtime import make_unknown_name_error

SWEEP_ALL = "all"  # the value of --sweep without an argument


class CompareOutcome(NamedTuple):
    result: Any  # has `text`, `facts` and `plot`
    write_outputs: Callable[[], list[Message]] = list  # writes -o and --save, and returns notes
    clean_up: Callable[[], None] = lambda: None  # called once every file is written


def run_comparison(args: argparse.Namespace) -> CompareOutcome:
    params = parse_shared_params(args)
    sweep = _parse_sweep(args.sweep or [])
    store = args.store or prepare_temporary_store(str(Path.cwd()), args.file, args.more_files)
    options = {name: getattr(args, name) for name in READ_OPTIONS}
    data: Any = [args.file, *args.more_files]
    column_names: Collection[str] = ()
    if not args.more_files and (args.file == "-" or Path(args.file).expanduser().is_file()):
        # A single file is read here, because parsing --columns needs its column names.
        data = read_table(args.file, **options)
        column_names = data.values.columns
        options = {}
    options |= get_preprocess_options(args, column_names).to_keywords()
    if args.time_limit is not None:
        options["time_limit"] = args.time_limit
    comparison = compare(
        data,
        _split_commas(args.methods) if args.methods else None,
        without=_split_commas(args.without or []),
        sweep=sweep,
        truth=args.truth,
        rank_by=args.rank_by,
        store=store,
        scheduler=args.scheduler,
        edges=False if args.edges == "no" else args.edges,
        **options,
        **params,
    )
    consensus = comparison.consensus() if args.consensus else None

    def write_outputs() -> list[Message]:
        if args.save:
            comparison.best.save(args.save, keep_rows=args.keep_rows)
        if consensus:
            return write_consensus_rows(args, comparison.get_only_dataset(), consensus)
        if args.output:
            comparison.export(args.output)
        return []

    def remove_temporary_store() -> None:
        if store and not args.store:
            shutil.rmtree(store, ignore_errors=True)

    return CompareOutcome(consensus or comparison, write_outputs, remove_temporary_store)


def write_output_rows(
    args: argparse.Namespace, dataset: Dataset, columns: Mapping[str, Any]
) -> list[Message]:
    return write_columns(dataset, columns, args.output) if args.output else []


def write_consensus_rows(args: argparse.Namespace, dataset: Dataset, consensus: Consensus) -> list[Message]:
    columns = {"cluster": consensus.labels, "confidence": consensus.confidence.round(4)}
    return write_output_rows(args, dataset, columns)


def parse_shared_params(args: argparse.Namespace) -> dict[str, Any]:
    """The method parameters among the flags, for whichever methods have them."""
    return {
        name: _parse_shared_value(name, str(getattr(args, name)))
        for name in METHOD_PARAM_NAMES
        if getattr(args, name) is not None
    }


def _parse_shared_value(name: str, text: str) -> Any:
    """The value according to the first method that accepts `text`. Each method validates it again later."""
    if name == "n_clusters" and text.lower() == TRUE_CLUSTER_COUNT:
        return TRUE_CLUSTER_COUNT
    declarations = [method.parameters[name] for method in METHODS.values() if name in method.parameters]
    for parameter in declarations:
        with suppress(ValueError):  # InputError or JSONDecodeError
            return parse_param_value(parameter, text)
    raise InputError(f"{format_flag(name)} must be {declarations[0].constraint_text}; got {text!r}.")


def _parse_sweep(arguments: list[str]) -> SweepOption:
    """Each argument is NAME, NAME=A,B or NAME=FIRST..LAST."""
    if SWEEP_ALL in arguments:
        if len(arguments) > 1:
            raise InputError("--sweep without a value varies every parameter. Omit it, or the other --sweep.")
        return True
    grid: dict[str, Any] = {}
    for argument in arguments:
        raw_name, separator, values_text = argument.partition("=")
        name = raw_name.strip().replace("-", "_")
        if name not in METHOD_PARAM_NAMES:
            raise make_unknown_name_error("parameter", raw_name, METHOD_PARAM_NAMES)
        if not separator:
            grid[name] = None
        elif bounds := re.fullmatch(r"(\d+)\.\.(\d+)", values_text):
            grid[name] = range(int(bounds[1]), int(bounds[2]) + 1)
        else:
            grid[name] = [_parse_shared_value(name, text) for text in _split_commas([values_text])]
    return grid


def _split_commas(arguments: list[str]) -> list[str]:
    return [item.strip() for argument in arguments for item in argument.split(",") if item.strip()]
