"""The flags for cluster names and rules, for the subcommands that take them."""

import argparse
from pathlib import Path

from covey.api.result import Result
from covey.cli import files
from covey.cli.console import get_line_width
from covey.exceptions import InputError
from covey.profiling.rules import build_rule_blocks
from covey.rendering.text import render_text
from covey.runtime import write_atomically

_DEFAULT_TABLE_NAME = "data"


def add_name_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument("--names", action="store_true", help="add the column cluster_name to the rows")
    group.add_argument(
        "--rename", action="append", metavar="LABEL=NAME", help="name a cluster, as in 0=Loyal; repeatable"
    )


def add_rule_arguments(group: argparse._ActionsContainer) -> None:
    group.add_argument("--rules", action="store_true", help="print conditions that select each cluster")
    group.add_argument("--sql", type=files.parse_path, metavar="FILE", help="write those rules as a query")


def parse_renames(args: argparse.Namespace) -> dict[int, str]:
    names = {}
    for argument in args.rename or ():
        label, separator, name = argument.partition("=")
        if not (separator and label.strip().isdecimal()):
            raise InputError(f"--rename takes a label and a name, as in 0=Loyal; got {argument!r}.")
        names[int(label)] = name
    return names


def apply_name_flags(result: Result, args: argparse.Namespace) -> Result:
    return result.rename(parse_renames(args)) if args.names or args.rename else result


def format_rules(result: Result) -> str:
    return render_text(build_rule_blocks(result.cluster_rules, [*result.names.values()]), get_line_width())


def build_sql_query(result: Result, args: argparse.Namespace) -> str:
    """The query, or "" without --sql. It reads a table that is named like the input file."""
    if not args.sql:
        return ""
    return result.to_sql(_DEFAULT_TABLE_NAME if args.file == "-" else Path(args.file).stem)


def write_sql_query(query: str, args: argparse.Namespace) -> None:
    if args.sql:
        with write_atomically(args.sql) as temporary_path:
            temporary_path.write_text(f"{query};\n", encoding="utf-8", newline="")
