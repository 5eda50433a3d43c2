"""Flags and validation that subcommands share for a directory of Parquet files."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from covey.cli import files
from covey.exceptions import InputError
from covey.loading import detect_dataset_class
from covey.out_of_core.parquet_directory import validate_output_directory
from covey.runtime.optional_dependencies import DASK_REQUIREMENT, make_missing_dependency_error

_CONNECT_TIMEOUT_SECONDS = 10


def add_scheduler_argument(group: argparse._ActionsContainer) -> None:
    group.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler, for a Parquet directory")


def validate_outputs(args: argparse.Namespace, other_outputs: list[Path | None]) -> None:
    """Like `files.validate_output_files`, but -o is a directory if the input is."""
    source = files.parse_path(args.file)
    if detect_dataset_class(source).is_in_memory:
        if args.scheduler is not None:
            raise InputError(f"--scheduler is for a directory of Parquet files, and {source} is not one.")
    elif args.output is not None:
        validate_output_directory(args.output, source.resolve())
        if any(path and path.resolve() == args.output.resolve() for path in other_outputs):
            raise InputError(f"Two outputs would both be written to {args.output}. Give each its own name.")
        args = copy(args)
        args.output = None  # already validated
        args.memberships = False
    files.validate_output_files(args, other_outputs, [source])


@contextmanager
def use_scheduler(address: str | None) -> Iterator[None]:
    """Process partitions on the workers of the scheduler at `address`, if one is given."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise make_missing_dependency_error("--scheduler needs Dask", DASK_REQUIREMENT) from None
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("--scheduler is empty. Give an address such as tcp://host:8786, or omit it.")
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address."
        ) from None
    with client:
        yield
