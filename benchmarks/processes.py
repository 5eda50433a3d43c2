"""Terminate a contender's process."""

from contextlib import suppress

import psutil


def kill_process_tree(pid: int) -> None:
    """Descendants are killed too: an isolated peer left running would slow the next measurement."""
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
