"""`--report`, for the subcommands that take it."""

import argparse
import shlex
from collections.abc import Sequence
from typing import Any

from covey.api.reportable import Reportable, get_file_name
from covey.cli import files
from covey.cli.console import CLI_FORMATTER
from covey.cli.parameters import METHOD_PARAM_NAMES
from covey.exceptions import InputError
from covey.profiling.redaction import Disclosure
from covey.rendering.flags import format_flag
from covey.reporting import page
from covey.runtime import report_progress

# Flags omitted from the report's command: they affect no result, and some disclose the author's machine.
_OMITTED_FLAGS = (
    "output",
    "plot",
    "picture",
    "save",
    "keep_rows",
    "json",
    "memberships",
    "names",
    "rules",
    "sql",
    "n_jobs",
    "scheduler",
    "store",
)


def add_report_argument(group: argparse._ActionsContainer) -> None:
    group.add_argument(
        "--report", type=files.parse_path, metavar="FILE", help="write a self-contained .html report"
    )
    group.add_argument("--report-rows", action="store_true", help="name a few rows in the report")
    group.add_argument(
        "--report-excluded",
        action="store_true",
        help="report on excluded columns too",
    )


def validate_report_option(args: argparse.Namespace) -> None:
    if args.report:
        page.validate_report_path(args.report)
    elif args.report_rows or args.report_excluded:
        given_flag = format_flag("report_rows" if args.report_rows else "report_excluded")
        raise InputError(f"{given_flag} applies to a report. Add --report FILE.")


def render_report(
    command: str,
    args: argparse.Namespace,
    result: Reportable,
    remarks: Sequence[str] = (),
    requested_columns: Sequence[str] = (),
) -> str:
    """The HTML, or "" without --report. Call it before writing any file, so that its failure leaves none."""
    if not args.report:
        return ""
    report_progress("Rendering the report")
    disclosure = Disclosure(args.report_rows, args.report_excluded, requested_columns)
    contents = result.build_report_contents(disclosure)
    return page.render_report(
        contents, _format_command_line(command, args), result.input_paths, CLI_FORMATTER, remarks
    )


def write_report(html: str, args: argparse.Namespace) -> None:
    if args.report:
        page.write_report_html(html, args.report)


def _format_command_line(command: str, args: argparse.Namespace) -> str:
    """The command that reproduces the result in the directory of the input files."""
    options = {
        name: value for name, value in vars(args).items() if name not in _OMITTED_FLAGS and value is not None
    }
    arguments = []
    for path in [options.pop("file"), *options.pop("more_files", ())]:
        file_name = get_file_name(path)
        looks_like_flag = file_name.startswith("-") and file_name != "-"
        arguments.append(f"./{file_name}" if looks_like_flag else file_name)
    for name in ("saved", "report"):  # reinserted, so that they come last
        if name in options:
            options[name] = get_file_name(options.pop(name))
    for name, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            arguments += _format_flag_arguments(name, item)
    return shlex.join(["covey", command, *arguments])


def _format_flag_arguments(name: str, value: Any) -> list[str]:
    flag = format_flag(name)
    if value is False:
        # Only a method's boolean parameter has a negative flag. For other flags, False is the default.
        return [format_flag(f"no_{name}")] if name in METHOD_PARAM_NAMES else []
    if value is True:
        return [flag]
    if str(value).startswith("-"):  # argparse would take a separate argument for a flag
        return [f"{flag}={value}"]
    return [flag, str(value)]
