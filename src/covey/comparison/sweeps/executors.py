"""Execution of runs on a local thread pool or a Dask cluster."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from importlib.util import find_spec
from queue import Empty, SimpleQueue
from typing import Any

from covey.comparison.sweeps.runs import Run, execute_run, mark_run_failed
from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.pipeline.dataset import PreparedData
from covey.runtime import Monitor, get_thread_count, report_progress, use_monitor
from covey.runtime.memoization import LRUCache
from covey.runtime.optional_dependencies import DASK_REQUIREMENT, make_missing_dependency_error

type SubmitFunction = Callable[[Run, PreparedData], Any]  # returns a future of the finished run

_POLL_INTERVAL_SECONDS = 0.05
_CONNECT_TIMEOUT_SECONDS = 10


def iter_completed_runs(
    tasks: dict[int, tuple[Run, PreparedData]], time_limit: float, scheduler: Any
) -> Generator[tuple[int, Run]]:
    """Yield (key, run) as each task finishes. Closing the generator cancels the remaining tasks."""
    if not tasks:
        return
    finished_keys: SimpleQueue[int] = SimpleQueue()
    if scheduler is None:
        executor = _open_thread_executor(len(tasks), time_limit)
    else:
        executor = _open_dask_executor(scheduler, time_limit)
    with executor as submit:
        futures = {}
        for key, task in tasks.items():
            futures[key] = submit(*task)
            futures[key].add_done_callback(lambda _, key=key: finished_keys.put(key))
        while futures:
            report_progress("Comparing", len(tasks) - len(futures), len(tasks))
            try:
                key = finished_keys.get(timeout=_POLL_INTERVAL_SECONDS)
            except Empty:
                continue
            try:
                run = futures.pop(key).result()
            except Exception as error:  # its worker died, or lacks covey
                run = mark_run_failed(tasks[key][0], error)
            yield key, run


@contextmanager
def _open_thread_executor(n_tasks: int, time_limit: float) -> Iterator[SubmitFunction]:
    """One run per thread, or several threads per run if there are fewer runs than threads."""
    n_workers = min(get_thread_count(), n_tasks)
    threads_per_run = get_thread_count() // n_workers
    cache = LRUCache()
    monitor = Monitor()
    pool = ThreadPoolExecutor(n_workers, thread_name_prefix="covey-run")

    def execute_with_monitor(run: Run, prepared: PreparedData) -> Run:
        with use_monitor(monitor):
            return execute_run(run, prepared, cache, time_limit, threads_per_run)

    try:
        yield lambda run, prepared: pool.submit(copy_context().run, execute_with_monitor, run, prepared)
    finally:
        monitor.cancel()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _open_dask_executor(scheduler: Any, time_limit: float) -> Iterator[SubmitFunction]:
    """Each data set's features are sent once. Each worker keeps its own cache until the sweep ends."""
    with ExitStack() as stack:
        is_client = hasattr(scheduler, "submit")
        client = scheduler if is_client else stack.enter_context(_create_client(scheduler))
        cache_future = client.submit(LRUCache, pure=False)
        data_futures: dict[int, Any] = {}
        run_futures: list[Any] = []

        def submit_run(run: Run, prepared: PreparedData) -> Any:
            key = id(prepared.features)
            if key not in data_futures:
                data_futures[key] = _send_data(client, prepared.drop_input_rows())
            future = client.submit(
                execute_run, run, data_futures[key], cache_future, time_limit, 1, pure=False
            )
            run_futures.append(future)
            return future

        try:
            yield submit_run
        finally:
            client.cancel([*run_futures, *data_futures.values(), cache_future])


def _send_data(client: Any, prepared: PreparedData) -> Any:
    try:
        return client.scatter([prepared], hash=False)[0]
    except TimeoutError:
        raise InputError(
            "The Dask cluster has no worker to take the data. Start one, and try again."
        ) from None


def _create_client(address: Any) -> Any:
    if not find_spec("distributed"):
        raise make_missing_dependency_error("A scheduler needs Dask", DASK_REQUIREMENT)
    from distributed import Client

    if not (isinstance(address, str) and address) and not hasattr(address, "scheduler_address"):
        raise InputError(
            t"{Option('scheduler')} takes a Dask client, a cluster or its address; got {address!r}."
        )
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address."
        ) from None
