"""Memoization, so that fits of the same points share their kd-trees and neighbor graphs.

Inside `with use_cache(cache)`, a `@memoize` function runs once for byte-identical arguments. Every caller
receives its own copy of the result, so caching cannot change any result.
"""

import copy
import dataclasses
import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from functools import wraps
from typing import Any

import numpy as np

from covey.runtime.context_variables import ContextVarOverride
from covey.runtime.progress import raise_if_cancelled


def _estimate_size_bytes(value: Any) -> int:
    return sum(getattr(leaf, "nbytes", 0) + 100 for leaf in _iter_leaves(value))


class LRUCache:
    """A thread-safe cache that evicts least recently used entries above `capacity_bytes`.

    It always retains the latest `min_entries` entries.
    """

    def __init__(
        self,
        capacity_bytes: int = 2**29,
        get_size: Callable[[Any], int] = _estimate_size_bytes,
        copy_value: Callable[[Any], Any] = copy.deepcopy,
        min_entries: int = 0,
    ) -> None:
        self.capacity_bytes = capacity_bytes
        self.size_bytes = 0
        self._get_size = get_size
        self._copy_value = copy_value
        self._min_entries = min_entries
        self._entries: OrderedDict[str, tuple[Any, int]] = OrderedDict()
        self._pending_keys: set[str] = set()
        self._condition = threading.Condition()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the configuration without the entries."""
        return LRUCache, (self.capacity_bytes, self._get_size, self._copy_value, self._min_entries)

    def get_or_compute[R](self, key: str, compute: Callable[[], R]) -> R:
        """If another thread is computing `key`, wait for it; if that thread fails, compute it here."""
        with self._condition:
            while key in self._pending_keys:
                self._condition.wait(0.05)
                raise_if_cancelled()
            if (entry := self._entries.get(key)) is None:
                self._pending_keys.add(key)
            else:
                self._entries.move_to_end(key)
        if entry is not None:
            return self._copy_value(entry[0])  # type: ignore[no-any-return]
        try:
            value = compute()
            self._store_value(key, value)
            return value
        finally:
            with self._condition:
                self._pending_keys.remove(key)
                self._condition.notify_all()

    def _store_value(self, key: str, value: Any) -> None:
        size = self._get_size(value)
        if size <= self.capacity_bytes or self._min_entries:
            private_copy = self._copy_value(value)
            with self._condition:
                self._entries[key] = (private_copy, size)
                self.size_bytes += size
                while self.size_bytes > self.capacity_bytes and len(self._entries) > self._min_entries:
                    _, (_, evicted_size) = self._entries.popitem(last=False)
                    self.size_bytes -= evicted_size


_active_cache: ContextVar[LRUCache | None] = ContextVar("active_cache", default=None)


def use_cache(cache: LRUCache | None) -> ContextVarOverride[LRUCache | None]:
    """Activate `cache` for `@memoize` functions inside a `with` block. None disables memoization."""
    return ContextVarOverride(_active_cache, cache)


def memoize[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Cache a pure function, which must not modify its arguments, in the active cache."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        if (cache := _active_cache.get()) is None:
            return function(*args, **kwargs)
        key = compute_fingerprint(function.__module__, function.__qualname__, args, kwargs)
        return cache.get_or_compute(key, lambda: function(*args, **kwargs))

    return wrapper


def compute_fingerprint(*values: Any) -> str:
    """A hash of arrays, sparse matrices and plain values, and of dataclasses and collections of them."""
    digest = hashlib.sha256()
    for leaf in _iter_leaves(values):
        is_array = isinstance(leaf, np.ndarray)
        digest.update(leaf.ravel().view(np.uint8).data if is_array else f"{leaf!r},".encode())
    return digest.hexdigest()[:40]


def _iter_leaves(value: Any) -> Iterator[Any]:
    """Flatten a nested value into arrays and scalars, with tags for each container's type and length."""
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield from (value.dtype.str, value.shape, value)
    elif value is None or isinstance(value, str | bytes | int | float | range | np.generic):
        yield value
    else:
        children = _get_children(value)
        yield type(value).__name__, len(children)
        for child in children:
            yield from _iter_leaves(child)


def _get_children(value: Any) -> list[Any]:
    if isinstance(value, tuple | list | Mapping):
        return list(value.items() if isinstance(value, Mapping) else value)
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        return [matrix.shape, matrix.indptr, matrix.indices, matrix.data]
    raise TypeError(f"Cannot compute a fingerprint for type {type(value).__name__}.")
