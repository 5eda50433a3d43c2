"""The server's interface to the worker processes.

A worker runs each task in a thread, so its tasks share one cache. Requests are self-contained, so a worker's
crash loses only that cache: the next task starts a new worker. Workers are plain subprocesses, because
`multiprocessing` would run the user's script again.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

from covey.web.protocol import encode_message

type MessageCallback = Callable[[bytes | None], None]  # receives each message of a task, and then None
type WorkerRole = Literal["interactive", "batch"]

CANCEL_TIMEOUT_SECONDS = 15.0  # long enough for a kernel to finish compiling
PREWARM_DELAY_SECONDS = 1.5  # the batch worker starts after this much idle time following _PREWARM_TASK
_PREWARM_TASK = "verdict"  # the page's last request for a result
_BATCH_TASKS = ("grid", "sweep", "agreement")  # many fits each, which must not delay a slider
_PRELOADED_MODULES: dict[WorkerRole, list[str]] = {
    "interactive": ["numba", "polars"],
    "batch": ["numba", "polars", "scipy.linalg", "scipy.sparse.linalg"],
}
_WORKER_EXITED_MESSAGE = (
    "The worker process stopped, possibly out of memory. Try again with fewer rows or another method."
)


def _start_timer(delay_seconds: float, callback: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(delay_seconds, callback)
    timer.daemon = True
    timer.start()
    return timer


class WorkerPool:
    """One worker process for each role, restarted on demand."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._lock = threading.Lock()
        self._is_closed = False
        self._prewarm_timer: threading.Timer | None = None
        self._workers: dict[WorkerRole, _Worker] = {}
        self._ensure_worker("interactive")

    def start_task(self, name: str, request: bytes, on_message: MessageCallback) -> Callable[[], None]:
        """Start a task, and return a function that cancels it."""
        with self._lock:
            if self._prewarm_timer is not None:
                self._prewarm_timer.cancel()
            if name == _PREWARM_TASK:
                self._prewarm_timer = _start_timer(PREWARM_DELAY_SECONDS, self._start_batch_worker)
            worker = self._ensure_worker("batch" if name in _BATCH_TASKS else "interactive")
            return partial(worker.cancel_task, worker.start_task(name, request, on_message))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for worker in self._workers.values():
                worker.kill()

    def _start_batch_worker(self) -> None:
        with self._lock:
            if not self._is_closed:
                self._ensure_worker("batch")

    def _ensure_worker(self, role: WorkerRole) -> _Worker:
        """Return a live worker, or after `close` a dead one, which fails its tasks."""
        worker = self._workers.get(role)
        if worker is None or not (worker.is_alive or self._is_closed):
            worker = self._workers[role] = _Worker(self._directory, _PRELOADED_MODULES[role])
        if self._is_closed:
            worker.kill()
        return worker


class _Worker:
    """A `covey.web.worker` process, with one thread to write its commands and one to read its messages."""

    def __init__(self, directory: Path, preloaded_modules: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "covey.web.worker", *preloaded_modules, str(directory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # so that interrupting a notebook's cell does not signal it
        )
        self._lock = threading.RLock()
        self._task_ids = count()
        self._is_killed = False
        self._callbacks: dict[int, MessageCallback] = {}  # of the active tasks, by ID
        self._cancelled_ids: set[int] = set()  # of cancelled tasks that are still running
        self._commands = SimpleQueue[tuple[int, str, bytes] | None]()
        for target in (self._read_messages, self._write_commands):
            threading.Thread(target=target, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._is_killed and self._process.poll() is None

    def start_task(self, name: str, request: bytes, on_message: MessageCallback) -> int:
        with self._lock:
            task_id = next(self._task_ids)
            self._callbacks[task_id] = on_message
            self._commands.put((task_id, name, request))
            if self._is_killed:
                self._fail_active_tasks()
            return task_id

    def cancel_task(self, task_id: int) -> None:
        with self._lock:
            if self._callbacks.pop(task_id, None):
                self._cancelled_ids.add(task_id)
                self._commands.put((task_id, "", b""))
                _start_timer(CANCEL_TIMEOUT_SECONDS, partial(self._kill_if_unresponsive, task_id))

    def kill(self) -> None:
        self._is_killed = True
        self._process.kill()
        self._process.wait()

    def _kill_if_unresponsive(self, task_id: int) -> None:
        """Kill the process if a cancelled task is still running, as soon as no other task is active."""
        with self._lock:
            if task_id not in self._cancelled_ids or not self.is_alive:
                return
            if self._callbacks:
                _start_timer(CANCEL_TIMEOUT_SECONDS, partial(self._kill_if_unresponsive, task_id))
            else:
                self.kill()

    def _write_commands(self) -> None:
        assert self._process.stdin is not None
        with suppress(OSError), self._process.stdin as pipe:
            while command := self._commands.get():
                pickle.dump(command, pipe)
                pipe.flush()

    def _read_messages(self) -> None:
        assert self._process.stdout is not None
        with suppress(EOFError, OSError, pickle.UnpicklingError), self._process.stdout as pipe:
            while True:
                task_id, message = pickle.load(pipe)
                with self._lock:
                    if on_message := self._callbacks.get(task_id):
                        on_message(message)
                    if message is None:
                        self._callbacks.pop(task_id, None)
                        self._cancelled_ids.discard(task_id)
        with self._lock:
            self.kill()
            self._fail_active_tasks()
        self._commands.put(None)

    def _fail_active_tasks(self) -> None:
        while self._callbacks:
            _, on_message = self._callbacks.popitem()
            on_message(encode_message({"error": _WORKER_EXITED_MESSAGE}))
            on_message(None)
