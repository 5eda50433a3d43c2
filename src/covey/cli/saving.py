"""`--save` and `--keep-rows`, for the subcommands that take them."""

import argparse

from covey.cli import files
from covey.exceptions import InputError


def add_save_arguments(group: argparse._ActionsContainer, subject: str) -> None:
    group.add_argument(
        "--save", type=files.parse_path, metavar="FILE", help=f"save {subject} for `covey predict`"
    )
    group.add_argument(
        "--keep-rows",
        action="store_true",
        help="save rows, not means, to predict identically",
    )


def validate_save_arguments(args: argparse.Namespace) -> None:
    if args.keep_rows and not args.save:
        raise InputError("--keep-rows applies to a saved result. Add --save FILE.")
