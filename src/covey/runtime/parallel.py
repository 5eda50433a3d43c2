"""A shared thread pool that processes fixed-size blocks.

Block boundaries never depend on the thread count and results are returned in order, so reductions are
bit-identical on any number of threads. Ctrl-C and cancellation take effect between blocks: keep a block under
about 50 ms.
"""

import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any

from covey.exceptions import InputError
from covey.runtime.context_variables import ContextVarOverride
from covey.runtime.progress import raise_if_cancelled, report_progress

_thread_count: ContextVar[int | None] = ContextVar("thread_count", default=None)


def _get_cpu_count() -> int:
    return os.process_cpu_count() or 1


def get_thread_count() -> int:
    return _thread_count.get() or _get_cpu_count()


def use_threads(n_jobs: int | None) -> ContextVarOverride[int | None]:
    """Use `n_jobs` threads inside a `with` block. None keeps the current count; -1 is all cores, -2 all but
    one.
    """
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of threads, or -1 for all cores; got {n_jobs!r}.")
    if n_jobs is not None and n_jobs < 0:
        n_jobs = max(1, _get_cpu_count() + 1 + n_jobs)
    return ContextVarOverride(_thread_count, n_jobs or _thread_count.get())


def map_blocks[T](
    task: Callable[[int, int], T],
    count: int,
    block_size: int,
    *,
    stage: str | None = None,
    uses_blas: bool = False,
) -> list[T]:
    """Call `task(start, stop)` on each block of `range(count)`, and return the results in order.

    stage: the name under which progress is reported.
    uses_blas: the task calls BLAS, which is then limited to one thread.
    A nested call runs its blocks on the calling thread.
    """
    starts = range(0, count, block_size)
    results: list[Any] = [None] * len(starts)
    pending_blocks = list(enumerate(starts))[::-1]
    worker_count = min(get_thread_count(), len(starts)) - 1

    def run_blocks(stage: str | None) -> None:
        if worker_count > 0:
            _thread_count.set(1)
        try:
            while block := _pop_or_none(pending_blocks):
                index, start = block
                if stage:
                    report_progress(stage, start, count)
                else:
                    raise_if_cancelled()
                results[index] = task(start, min(start + block_size, count))
        finally:
            pending_blocks.clear()  # after a failure the other threads stop too

    with use_single_threaded_blas() if uses_blas else nullcontext():
        pool = _get_pool(os.getpid())
        futures = [pool.submit(copy_context().run, run_blocks, None) for _ in range(worker_count)]
        try:
            copy_context().run(run_blocks, stage)
        finally:
            started = [future for future in futures if not future.cancel()]
            if started:
                wait(started)
    for future in started:
        future.result()
    return results


def _pop_or_none[T](pending_blocks: list[T]) -> T | None:
    try:
        return pending_blocks.pop()  # atomic, so threads need no lock
    except IndexError:
        return None


@cache
def _get_pool(process_id: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(max(_get_cpu_count(), 8), thread_name_prefix="covey")


class _BlasThreadLimit:
    """A reference-counted limit: the BLAS thread count is global, so only the last exit restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._original_counts: dict[str, tuple[Any, int]] = {}  # file path -> (library, thread count)

    def __enter__(self) -> None:
        with self._lock:
            for library in _find_blas_libraries("scipy.linalg" in sys.modules):
                if library.filepath in self._original_counts:
                    continue
                count = library.get_num_threads() or 1
                if count > 1:
                    self._original_counts[library.filepath] = library, count
                    _set_blas_threads(library, 1)
            self._depth += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            while self._depth == 0 and self._original_counts:
                _set_blas_threads(*self._original_counts.popitem()[1])


@cache
def _get_blas_limit(process_id: int) -> _BlasThreadLimit:
    return _BlasThreadLimit()


@cache
def _find_blas_libraries(scipy_loaded: bool) -> list[Any]:
    """Cached by `scipy_loaded`, because importing SciPy loads a second BLAS."""
    from threadpoolctl import ThreadpoolController

    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_blas_threads(library: Any, count: int) -> None:
    """Recent threadpoolctl lets only the first thread that set OpenBLAS's count change it, unless cleared."""
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


def use_single_threaded_blas() -> AbstractContextManager[None]:
    """Limit BLAS to one thread, to avoid oversubscription and sums that depend on the thread count."""
    return _get_blas_limit(os.getpid())
