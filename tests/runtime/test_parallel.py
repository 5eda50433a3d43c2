import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from covey.exceptions import InputError
from covey.runtime import (
    Cancelled,
    Monitor,
    get_thread_count,
    kernel,
    map_blocks,
    use_monitor,
    use_single_threaded_blas,
    use_threads,
)

VALUES = np.random.default_rng(0).lognormal(0, 8, 100_000)


@kernel(fastmath=True)
def sum_values(values):
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total


def compute_parallel_sum(n_jobs):
    with use_threads(n_jobs):
        return sum(map_blocks(lambda start, stop: sum_values(VALUES[start:stop]), len(VALUES), 999))


def wait_on_two_threads():
    """Succeeds only if two threads run concurrently."""
    barrier = threading.Barrier(2, timeout=10)
    with use_threads(2):
        return sorted(map_blocks(lambda start, stop: barrier.wait(), 2, 1))


def test_blocks_cover_range_in_order():
    assert map_blocks(lambda *bounds: bounds, 7, 3) == [(0, 3), (3, 6), (6, 7)]
    assert map_blocks(lambda *bounds: bounds, 0, 3) == []


def test_sum_is_bit_identical_for_any_thread_count():
    (result,) = {compute_parallel_sum(n_jobs) for n_jobs in (1, 2, 3, 16, -1)}
    assert result == pytest.approx(VALUES.sum())


def test_concurrent_callers_share_pool():
    with ThreadPoolExecutor(12) as callers:
        assert set(callers.map(compute_parallel_sum, [4] * 24)) == {compute_parallel_sum(1)}


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_forked_child_creates_new_pool():
    assert wait_on_two_threads() == [0, 1]
    expected = compute_parallel_sum(2)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(wait_on_two_threads).get(20) == [0, 1]
        assert child.apply_async(compute_parallel_sum, [2]).get(20) == expected


def test_nested_blocks_run_on_calling_thread():
    def is_on_calling_thread(start, stop):
        return set(map_blocks(lambda *_: threading.get_ident(), 50, 1)) == {threading.get_ident()}

    with use_threads(3):
        assert all(map_blocks(is_on_calling_thread, 6, 1))
        assert get_thread_count() == 3


def test_worker_exception_propagates():
    barrier = threading.Barrier(2, timeout=10)
    caller = threading.get_ident()

    def raise_on_worker(start, stop):
        barrier.wait()
        if threading.get_ident() != caller:
            raise KeyError("from the worker")

    with use_threads(2), pytest.raises(KeyError, match="from the worker"):
        map_blocks(raise_on_worker, 2, 1)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_cancellation_stops_between_blocks(n_jobs):
    monitor, started = Monitor(), []

    def task(start, stop):
        monitor.cancel()
        started.append(start)

    with use_threads(n_jobs), use_monitor(monitor), pytest.raises(Cancelled):
        map_blocks(task, 1000, 1)
    assert 1 <= len(started) <= n_jobs


def test_progress_is_reported_with_stage():
    reports = []
    with use_threads(1), use_monitor(Monitor(on_progress=lambda *step: reports.append(step))):
        map_blocks(lambda *_: None, 5, 2, stage="counting")
    assert reports == [("counting", 0, 5), ("counting", 2, 5), ("counting", 4, 5)]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_invalid_n_jobs_raises(n_jobs):
    with pytest.raises(InputError, match="n_jobs"), use_threads(n_jobs):
        pass


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_blas_limit_can_exit_on_another_thread():
    if not get_blas_thread_counts():
        pytest.skip("this BLAS has no thread control")
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as executor:
        limit = use_single_threaded_blas()
        executor.submit(limit.__enter__).result()
        assert get_blas_thread_counts() == {1}
        limit.__exit__(None, None, None)
        assert get_blas_thread_counts() == {2}


def test_blas_threads_are_restored_on_last_exit():
    if not get_blas_thread_counts():
        pytest.skip("this BLAS has no thread control")
    with threadpool_limits(2, "blas"):
        with use_single_threaded_blas():
            with use_single_threaded_blas():
                pass
            assert get_blas_thread_counts() == {1}
        assert get_blas_thread_counts() == {2}


def test_blas_loaded_inside_limit_is_limited():
    script = (
        "import numpy, threadpoolctl; from covey.runtime import use_single_threaded_blas\n"
        "with use_single_threaded_blas():\n"
        "    import scipy.linalg\n"
        "    with use_single_threaded_blas():\n"
        "        print(max((info['num_threads'] for info in threadpoolctl.threadpool_info()), default=1))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1\n"
