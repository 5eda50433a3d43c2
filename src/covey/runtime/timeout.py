"""A timeout that excludes the time spent compiling and loading kernels.

Otherwise the first comparison on a machine would time out where the second does not.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any

from covey.runtime.progress import Monitor, raise_if_cancelled, use_monitor

_POLL_INTERVAL_SECONDS = 0.02
_GRACE_PERIOD_SECONDS = 1.0  # for cancelled work to reach the end of its block


class Stopwatch:
    """A thread-safe timer that starts at construction. Pauses nest."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._elapsed_seconds = 0.0
        self._last_update = time.perf_counter()
        self._pause_depth = 0

    @property
    def elapsed_seconds(self) -> float:
        return self._update_state(0)

    def pause(self) -> None:
        self._update_state(1)

    def resume(self) -> None:
        self._update_state(-1)

    def _update_state(self, pause_depth_change: int) -> float:
        with self._lock:
            now = time.perf_counter()
            if not self._pause_depth:
                self._elapsed_seconds += now - self._last_update
            self._last_update = now
            self._pause_depth += pause_depth_change
            return self._elapsed_seconds


_active_stopwatch: ContextVar[Stopwatch | None] = ContextVar("active_stopwatch", default=None)


def run_with_timeout[T](timeout_seconds: float, function: Callable[[], T], stopwatch: Stopwatch) -> T:
    """Return `function()`, or raise TimeoutError once `stopwatch` exceeds `timeout_seconds`.

    The function runs on a separate thread, so that even an uninterruptible library call cannot block the
    caller. The stopwatch is left paused.
    """
    future: Future[T] = Future()
    monitor = Monitor()

    def run_function() -> None:
        try:
            stopwatch.pause()
            _ensure_compiler_listener()
            stopwatch.resume()
            _active_stopwatch.set(stopwatch)
            with use_monitor(monitor):
                future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[run_function], daemon=True).start()
    try:
        while (
            not wait([future], _POLL_INTERVAL_SECONDS).done and stopwatch.elapsed_seconds <= timeout_seconds
        ):
            raise_if_cancelled()
        stopwatch.pause()
        if stopwatch.elapsed_seconds > timeout_seconds:
            raise TimeoutError
        return future.result()
    finally:
        monitor.cancel()
        wait([future], _GRACE_PERIOD_SECONDS)


_registration_lock = threading.Lock()


def _ensure_compiler_listener() -> None:
    with _registration_lock:
        _register_listener()


@cache
def _register_listener() -> None:
    """Numba emits compiler-lock events on the acquiring thread, from the start of the wait to the release."""
    from numba.core import event

    class CompilerLockListener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            if stopwatch := _active_stopwatch.get():
                stopwatch.pause()

        def on_end(self, _: Any) -> None:
            if stopwatch := _active_stopwatch.get():
                stopwatch.resume()

    event.register("numba:compiler_lock", CompilerLockListener())
