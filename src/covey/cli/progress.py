"""Running a long task with a progress bar, and an immediate exit on Ctrl-C.

The task runs on its own thread, because Python handles signals only between native calls, and one call
into a compiler, a file reader or LAPACK can take seconds.
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import copy_context
from typing import TYPE_CHECKING

from covey.cli.console import EXIT_INTERRUPTED
from covey.runtime import Monitor, remove_temporary_files, use_monitor

if TYPE_CHECKING:
    from rich.progress import Progress


_BAR_DELAY_SECONDS = 1.5  # a shorter task shows no bar
_REFRESH_INTERVAL_SECONDS = 0.1


def run_with_progress[T](task: Callable[[], T]) -> T:
    """Return the result of `task`, which must not print while the bar may be visible."""
    future: Future[T] = Future()
    bar = _ProgressBar()

    def run_task() -> None:
        try:
            with use_monitor(Monitor(on_progress=bar.set_progress)):
                future.set_result(task())
        except BaseException as error:
            future.set_exception(error)

    try:
        try:
            threading.Thread(target=copy_context().run, args=[run_task], daemon=True).start()
            while not wait([future], _REFRESH_INTERVAL_SECONDS).done:
                bar.render_progress()
            return future.result()
        finally:
            bar.close()
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr, flush=True)
        remove_temporary_files()
        os._exit(EXIT_INTERRUPTED)  # sys.exit would join the worker threads


class _ProgressBar:
    """Any thread may call `set_progress`. Only the main thread renders."""

    def __init__(self) -> None:
        self._latest_progress: tuple[str, int, int | None] = ("starting", 0, None)
        self._elapsed_seconds = 0.0
        self._progress: Progress | None = None

    def set_progress(self, stage: str, done: int, total: int | None) -> None:
        self._latest_progress = stage, done, total

    def render_progress(self) -> None:
        self._elapsed_seconds += _REFRESH_INTERVAL_SECONDS
        if self._elapsed_seconds < _BAR_DELAY_SECONDS or not sys.stderr.isatty():
            return
        if self._progress is None:
            self._progress = _create_rich_progress()
            self._progress.start()
        bar_state = self._progress.tasks[0]
        bar_state.description, bar_state.completed, bar_state.total = self._latest_progress
        self._progress.refresh()

    def close(self) -> None:
        if self._progress is not None:
            self._progress.stop()


def _create_rich_progress() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

    progress = Progress(
        SpinnerColumn("line"),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    progress.add_task("")
    return progress
