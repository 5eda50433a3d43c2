"""Exit statuses, argument parsing and output formatting for all subcommands."""

import argparse
import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, NoReturn

from covey.diagnostics import Message, MessageFormatter, Option
from covey.exceptions import InputError
from covey.rendering.flags import format_flag

EXIT_USAGE = 2
EXIT_INTERRUPTED = 130
EXIT_BROKEN_PIPE = 141

_MIN_LINE_WIDTH = 40
_MAX_LINE_WIDTH = 100


class CommandParser(argparse.ArgumentParser):
    """Raises InputError where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")

    def parse_args_strict(self, arguments: list[str]) -> argparse.Namespace:
        """Like `parse_args`, but suggests the closest flag for an unknown one."""
        args, unknown_arguments = self.parse_known_args(arguments)
        for argument in unknown_arguments:
            if argument.startswith("--"):
                flag = argument.partition("=")[0]
                valid_flags = [name for action in self._actions for name in action.option_strings]
                suggestions = get_close_matches(flag, valid_flags)
                hint = f"Did you mean {suggestions[0]}?" if suggestions else f"See `{self.prog} --help`."
                raise InputError(f"There is no option {flag}. {hint}")
        if unknown_arguments:
            self.error(f"did not expect {' '.join(unknown_arguments)}; quote a value that has spaces")
        return args


def add_n_jobs_argument(group: argparse._ActionsContainer) -> None:
    group.add_argument("--n-jobs", type=int, metavar="N", help="number of threads (default: all cores)")


def _format_option_as_flag(option: Option) -> str:
    flag = format_flag(option.name)
    if option.value is None or option.value is True:
        return flag
    if option.value is False:
        return f"{flag} no" if option.name == "edges" else format_flag(f"no_{option.name}")
    if isinstance(option.value, range):
        return f"{flag} {option.value[0]}..{option.value[-1]}"
    return f"{flag} {option.value}"


CLI_FORMATTER = MessageFormatter(_format_option_as_flag)


def get_line_width() -> int:
    terminal_width = shutil.get_terminal_size((_MAX_LINE_WIDTH, 0)).columns
    return max(_MIN_LINE_WIDTH, min(terminal_width - 1, _MAX_LINE_WIDTH))


def print_error(message: Message) -> None:
    print("covey:", _format_for_terminal(message), file=sys.stderr)


def format_paragraphs(messages: Iterable[Message]) -> str:
    """Each message wrapped to the terminal. Words are never broken, because they may be paths."""
    return "\n".join(
        textwrap.fill(
            _format_for_terminal(message), get_line_width(), break_long_words=False, break_on_hyphens=False
        )
        for message in messages
    )


def append_notes(text: str, notes: Iterable[Message]) -> str:
    return f"{text}\n\n{format_paragraphs(notes)}".rstrip()


def format_json(facts: Any) -> str:
    return json.dumps(_to_json_value(facts), allow_nan=False)


def _format_for_terminal(message: Message) -> str:
    from covey.runtime import escape_control_characters  # imports NumPy, which `covey --help` avoids

    return escape_control_characters(CLI_FORMATTER.format_message(message))


def _to_json_value(value: Any) -> Any:
    """Convert arrays and ranges to lists, and non-finite floats to None."""
    if isinstance(value, dict):
        return {name: _to_json_value(item) for name, item in value.items()}
    if hasattr(value, "tolist"):
        is_finite = (abs(value) < math.inf).all()
        return value.tolist() if is_finite else _to_json_value(value.tolist())
    if isinstance(value, list | tuple | range):
        return [_to_json_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value
