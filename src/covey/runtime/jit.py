"""The `@kernel` decorator: a Numba function that releases the GIL and is compiled once per machine.

Numba is imported at the first call, so that importing a method costs no more than importing NumPy.
"""

import threading
from collections.abc import Callable
from functools import update_wrapper
from typing import Any, overload

# Full fastmath would also assume that no value is NaN or infinite.
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz"}
_dispatcher_lock = threading.RLock()


class Kernel:
    """A lazy proxy for a Numba dispatcher, which is created when Python or another kernel first needs it."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        self.py_func = function
        self.options = options
        self._dispatcher: Any = None

    def __call__(self, *args: Any) -> Any:
        return (self._dispatcher or self._get_dispatcher())(*args)

    @property
    def _numba_type_(self) -> Any:
        """The hook through which Numba types a call from another kernel."""
        return self._get_dispatcher()._numba_type_

    def _get_dispatcher(self) -> Any:
        with _dispatcher_lock:
            if self._dispatcher is None:
                from covey.runtime.jit_cache import create_cached_dispatcher

                self._dispatcher = create_cached_dispatcher(self)
        return self._dispatcher


@overload
def kernel[**P, R](function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def kernel[**P, R](
    *, fastmath: bool = False, inline: bool = False, allocates: bool = False
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def kernel(
    function: Any = None, /, *, fastmath: bool = False, inline: bool = False, allocates: bool = False
) -> Any:
    """Compile a function on first use. Arguments are positional.

    fastmath: allow floating-point reassociation, so that reductions vectorize.
    inline: always inline it. Only other kernels can then call it.
    allocates: it creates or returns arrays. Otherwise reference counting, which is slow both to compile
    and to run, is disabled, so prefer passing scratch and output arrays as arguments.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": _FASTMATH_FLAGS if fastmath else False,
        "forceinline": inline,
        "no_cpython_wrapper": inline,
        "no_cfunc_wrapper": True,
        "_nrt": allocates,
    }
    if function is None:
        return lambda decorated: Kernel(decorated, options)
    return Kernel(function, options)
