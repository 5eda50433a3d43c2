"""List the clustering methods, or explain one and its flags.

examples:
  covey methods
  covey methods kmeans
"""

import argparse
import json
import textwrap
from typing import Any

from covey.cli.console import get_line_width
from covey.cli.parameters import is_boolean_flag
from covey.methods.core import Method, Parameter
from covey.methods.registry import METHODS, get_method
from covey.rendering.flags import format_flag

_MIN_TEXT_WIDTH = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="the method to explain")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run_command(args: argparse.Namespace) -> None:
    if args.json and args.name:
        print(json.dumps(_serialize_method(get_method(args.name)), indent=2, default=str))
    elif args.json:
        print(json.dumps([_serialize_method(method) for method in METHODS.values()], indent=2, default=str))
    elif args.name:
        print(_describe_method(get_method(args.name)))
    else:
        print(_format_definitions({method.name: method.summary for method in METHODS.values()}))
        print("\n`covey methods NAME` explains one, and `covey cluster FILE --method NAME` runs it.")


def _describe_method(method: Method[Any]) -> str:
    heading = textwrap.fill(f"{method.name}: {method.summary}", get_line_width())
    properties = {
        "Strengths": method.strengths,
        "Limits": f"{method.limits} At most {method.max_rows:,} rows.",
        "Source": method.citation,
    }
    flags = {
        format_flag(name): _describe_parameter(parameter) for name, parameter in method.parameters.items()
    }
    return "\n\n".join(filter(None, [heading, _format_definitions(properties), _format_definitions(flags)]))


def _describe_parameter(parameter: Parameter) -> str:
    constraint = parameter.constraint_text
    default = parameter.default
    if is_boolean_flag(parameter):
        constraint = f"{format_flag(f'no_{parameter.name}')} turns it off"
        if default is not None:
            default = "on" if default else "off"
    if default is not None:
        default_text = f"Default: {default}"
    elif parameter.is_tuned:
        default_text = "Chosen from the data if omitted"
    else:
        default_text = "Optional"
    return f"{parameter.help} ({constraint}). {default_text}."


def _format_definitions(definitions: dict[str, str]) -> str:
    """Two columns: each term, and its wrapped text. Terms without text are omitted."""
    indent = max(map(len, definitions), default=0) + 2
    width = max(get_line_width(), indent + _MIN_TEXT_WIDTH)
    return "\n".join(
        textwrap.fill(text, width, initial_indent=term.ljust(indent), subsequent_indent=" " * indent)
        for term, text in definitions.items()
        if text
    )


def _serialize_method(method: Method[Any]) -> dict[str, Any]:
    parameters = {
        name: {
            "flag": format_flag(name),
            "help": parameter.help,
            "expects": parameter.constraint_text,
            "default": parameter.default,
        }
        for name, parameter in method.parameters.items()
    }
    return {
        "name": method.name,
        "summary": method.summary,
        "strengths": method.strengths,
        "limits": method.limits,
        "citation": method.citation,
        "max_rows": method.max_rows,
        "parameters": parameters,
    }
