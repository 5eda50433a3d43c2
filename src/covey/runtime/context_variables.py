"""Setting a context variable for the duration of a `with` block."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any


class ContextVarOverride[T]:
    """A class, because `contextlib.contextmanager` adds several microseconds per use to a small fit."""

    def __init__(self, variable: ContextVar[Any], value: T) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> T:
        self._token = self._variable.set(self._value)
        return self._value

    def __exit__(self, *_: object) -> None:
        self._variable.reset(self._token)

    def __call__[**P, R](self, function: Callable[P, R]) -> Callable[P, R]:
        """As a decorator, apply the override during each call."""

        @wraps(function)
        def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
            with ContextVarOverride(self._variable, self._value):
                return function(*args, **kwargs)

        return wrapper
