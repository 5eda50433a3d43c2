import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

from covey.runtime import memoize
from covey.runtime.memoization import LRUCache, compute_fingerprint, use_cache


def make_recorded_function():
    calls = []

    @memoize
    def multiply(values, factor=2):
        calls.append(factor)
        return values * factor

    return multiply, calls


def test_equal_arguments_are_computed_once_while_cache_is_active():
    multiply, calls = make_recorded_function()
    with use_cache(LRUCache()):
        multiply(np.arange(3))
        multiply(np.arange(3))
        multiply(np.arange(3), factor=3)
    multiply(np.arange(3))
    assert calls == [2, 3, 2]


def test_mutating_result_does_not_change_cache():
    multiply, _ = make_recorded_function()
    with use_cache(LRUCache()):
        for _ in range(3):
            result = multiply(np.arange(3))
            assert result.tolist() == [0, 2, 4]
            result[:] = -1


def test_least_recently_used_entry_is_evicted():
    multiply, calls = make_recorded_function()
    cache = LRUCache(20_000)
    with use_cache(cache):
        for factor in (1, 2, 1, 3, 1, 2):
            multiply(np.ones(1000), factor)
        multiply(np.ones(10_000), 9)
    assert calls == [1, 2, 3, 2, 9]
    assert 16_000 <= cache.size_bytes <= 20_000


def test_waiting_thread_computes_after_first_thread_fails():
    cache = LRUCache()
    started = threading.Event()
    release = threading.Event()

    def raise_error():
        started.set()
        release.wait()
        raise ValueError("no")

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(cache.get_or_compute, "key", raise_error)
        started.wait()
        second = pool.submit(cache.get_or_compute, "key", lambda: 7)
        release.set()
        assert second.result() == 7
        assert isinstance(first.exception(), ValueError)


def test_fingerprint_distinguishes_equal_bytes_or_repr():
    zeros, long_array = np.zeros(4), np.zeros(5000)
    long_array[2500] = 1
    values = [
        zeros,
        zeros.reshape(2, 2),
        zeros.astype(int),
        long_array,
        0 * long_array,
        1,
        1.0,
        "1",
        (1, (2,)),
        ((1,), 2),
    ]
    values += [sparse.csr_array(np.eye(2)), sparse.csr_array(np.eye(2)[::-1]), {"a": 1}, {"b": 1}]
    assert len({compute_fingerprint(value) for value in values}) == len(values)
    with pytest.raises(TypeError):
        compute_fingerprint(object())
