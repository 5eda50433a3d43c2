"""A worker process. It reads commands from standard input, and writes task messages to standard output.

A command is a pickled (task ID, task name, JSON request); an empty name cancels that task. A reply is a
pickled (task ID, encoded message); None in place of the message means that the task has ended.
"""

import json
import logging
import os
import pickle
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from covey.exceptions import InputError
from covey.runtime import Cancelled, Monitor, make_unknown_name_error, use_monitor
from covey.runtime.figure_target import use_detached_figures
from covey.web.protocol import encode_message
from covey.web.tasks import TASKS
from covey.web.tasks.session_cache import SendMessage, SessionCache

_PROGRESS_INTERVAL_SECONDS = 0.08

_current_sender: ContextVar[SendMessage] = ContextVar("current_sender")


def main(directory: Path, *preloaded_modules: str) -> None:
    """Serve commands until standard input closes. Importing `preloaded_modules` speeds up the first task."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides when to stop
    pipe = os.fdopen(os.dup(1), "wb")
    pipe_lock = threading.Lock()
    os.dup2(2, 1)  # so that a library's print cannot corrupt a message
    logging.getLogger("covey").addHandler(_ProgressLogHandler())
    for module in preloaded_modules:
        import_module(module)
    cache = SessionCache(directory)
    monitors: dict[int, Monitor] = {}

    def write_reply(task_id: int, message: bytes | None) -> None:
        with pipe_lock:
            pickle.dump((task_id, message), pipe)
            pipe.flush()

    def run_in_thread(task_id: int, name: str, request: bytes) -> None:
        try:
            _run_task(cache, name, request, monitors[task_id], partial(write_reply, task_id))
        finally:
            del monitors[task_id]
            write_reply(task_id, None)

    while True:
        try:
            task_id, name, request = pickle.load(sys.stdin.buffer)
        except EOFError, pickle.UnpicklingError:
            shutil.rmtree(directory, ignore_errors=True)  # the server was killed before it could clean up
            os._exit(0)  # without waiting for running tasks
        if name:
            monitors[task_id] = Monitor()
            threading.Thread(target=run_in_thread, args=(task_id, name, request), daemon=True).start()
        elif monitor := monitors.get(task_id):
            monitor.cancel()


def _run_task(
    cache: SessionCache, name: str, request: bytes, monitor: Monitor, write: Callable[[bytes], None]
) -> None:
    last_progress_time = time.monotonic()

    def send(message: Mapping[str, Any]) -> None:
        if monitor.cancelled:
            raise Cancelled
        write(encode_message(message))

    def on_progress(stage: str, done: int, total: int | None) -> None:
        nonlocal last_progress_time
        if time.monotonic() - last_progress_time > _PROGRESS_INTERVAL_SECONDS:
            last_progress_time = time.monotonic()
            send({"progress": {"stage": stage, "done": done, "total": total}})

    monitor.on_progress = on_progress
    _current_sender.set(send)
    try:
        if name not in TASKS:
            raise make_unknown_name_error("task", name, TASKS)
        with use_monitor(monitor), use_detached_figures():
            TASKS[name](cache, json.loads(request), send, monitor)
    except Cancelled:
        pass
    except MemoryError:
        write(encode_message({"error": "Out of memory. Try fewer rows or columns, or another method."}))
    except (InputError, OSError) as error:
        write(encode_message({"error": str(error).replace(f"{cache.directory}{os.sep}", "")}))
    except BaseException as error:  # a Polars panic does not derive from Exception
        traceback.print_exc()
        write(
            encode_message({"error": f"covey failed with {error!r}. The server's terminal has the details."})
        )


class _ProgressLogHandler(logging.Handler):
    """Sends log records, such as the notice of compilation, to the page as progress stages."""

    def emit(self, record: logging.LogRecord) -> None:
        if send := _current_sender.get(None):
            send({"progress": {"stage": record.getMessage(), "done": 0, "total": None}})


if __name__ == "__main__":
    main(Path(sys.argv[-1]), *sys.argv[1:-1])
