import threading
import time

import pytest
from numba.core.compiler_lock import global_compiler_lock

from covey.runtime import report_progress
from covey.runtime.timeout import Stopwatch, run_with_timeout


def test_timeout_cancels_function():
    stopped = threading.Event()

    def loop_forever():
        try:
            while True:
                report_progress("Waiting")
                time.sleep(0.001)
        finally:
            stopped.set()

    with pytest.raises(TimeoutError):
        run_with_timeout(0.05, loop_forever, Stopwatch())
    assert stopped.wait(10)


def test_uninterruptible_function_does_not_block_caller():
    release = threading.Event()
    with pytest.raises(TimeoutError):
        run_with_timeout(0.01, release.wait, Stopwatch())
    release.set()


def test_timeout_excludes_compile_time():
    stopwatch = Stopwatch()

    def hold_compiler_lock():
        with global_compiler_lock:
            before = stopwatch.elapsed_seconds
            time.sleep(0.02)
            return stopwatch.elapsed_seconds - before

    assert run_with_timeout(60, hold_compiler_lock, stopwatch) == 0
