"""The entry point: select the subcommand, and convert its errors to exit statuses."""

import argparse
import atexit
import gc
import sys
import threading
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module

import covey
from covey.cli.console import EXIT_BROKEN_PIPE, EXIT_INTERRUPTED, EXIT_USAGE, CommandParser, print_error
from covey.cli.stdout import use_checked_stdout
from covey.exceptions import InputError

COMMANDS = {
    "cluster": "find the clusters in a table and describe them",
    "segment": "split a table into a few usable segments",
    "predict": "label new rows with a saved result",
    "trust": "validate a clustering",
    "compare": "run methods side by side, or match clusterings",
    "score": "score a clustering, alone or against ground truth",
    "embed": "embed rows in a few dimensions",
    "serve": "open the workbench in a browser",
    "generate": "generate points with known clusters",
    "methods": "list the clustering methods, or explain one",
}

_GC_DELAY_SECONDS = 1.5
_EXAMPLES = """
examples:
  covey cluster penguins.csv
  covey cluster penguins.csv -o labeled.csv --plot clusters.png
  covey cluster --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit status. `argv` defaults to `sys.argv[1:]`."""
    if argv is None:
        _defer_garbage_collection()
    try:
        with use_checked_stdout():
            _dispatch_command(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        return EXIT_BROKEN_PIPE
    except MemoryError:
        print_error("Out of memory. Fit a sample of the rows with --save, then predict the rest.")
        return EXIT_USAGE
    except (InputError, OSError) as error:
        print_error(error.diagnostic if isinstance(error, InputError) else str(error))
        return EXIT_USAGE
    return 0


def _defer_garbage_collection() -> None:
    """Skip collections during imports and at exit, where they only rescan the libraries' objects."""
    timer = threading.Timer(_GC_DELAY_SECONDS, gc.enable)
    timer.daemon = True
    gc.disable()
    timer.start()
    atexit.register(gc.freeze)


def _dispatch_command(arguments: list[str]) -> None:
    name = arguments[0] if arguments else "--help"
    if name in ("-h", "--help", "help"):
        print(_format_overview())
    elif name == "--version":
        print("covey", covey.__version__)
    elif name in COMMANDS:
        _run_subcommand(name, arguments[1:])
    else:
        suggestions = get_close_matches(name, COMMANDS, n=1) or [f"cluster {name}"]
        raise InputError(f"There is no command {name!r}. Try `covey {suggestions[0]}`, or `covey --help`.")


def _run_subcommand(name: str, arguments: list[str]) -> None:
    from covey.runtime.figure_target import use_detached_figures  # imports NumPy, which --help avoids

    module = import_module(f"covey.cli.{name}")
    description, _, examples = (module.__doc__ or "").partition("examples:")
    parser = CommandParser(
        prog=f"covey {name}",
        description=description,
        epilog=f"examples:{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break once a new flag shares its prefix
    )
    module.add_arguments(parser)
    with use_detached_figures():
        module.run_command(parser.parse_args_strict(arguments))


def _format_overview() -> str:
    command_lines = [f"  {name:<10}{summary}" for name, summary in COMMANDS.items()]
    heading = "usage: covey COMMAND ... | --version\n\nFind the groups in your data.\n\ncommands:"
    return "\n".join([heading, *command_lines, _EXAMPLES])
