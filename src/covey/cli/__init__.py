"""The `covey` command.

Each subcommand is a module here with `add_arguments(parser)`, `run_command(args)` and a docstring that is
its help. Only the requested one is imported, so `covey --help` does not load NumPy.
"""

from covey.cli.dispatch import COMMANDS, main

__all__ = ["COMMANDS", "main"]
