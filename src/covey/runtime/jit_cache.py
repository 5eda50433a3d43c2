"""An on-disk cache of compiled kernels.

Numba's own cache becomes stale when a callee in another file changes, has races between processes and needs a
writable installation. Here each compiled signature is one file in the user's cache directory, written
atomically and named by a hash of all inputs to the compilation.
"""

import hashlib
import inspect
import logging
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any, Protocol

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from covey.runtime.atomic_write import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


class KernelDefinition(Protocol):
    """A Python function and the Numba options to compile it with."""

    py_func: Callable[..., Any]
    options: dict[str, Any]


def get_cache_directory() -> Path:
    return Path(os.environ.get("COVEY_CACHE_DIR") or platformdirs.user_cache_dir("covey"))


def create_cached_dispatcher(kernel: KernelDefinition) -> Any:
    if numba.config.DISABLE_JIT:
        return kernel.py_func
    dispatcher = numba.njit(**kernel.options)(kernel.py_func)
    if not kernel.options["forceinline"]:  # an inlined helper is stored inside its callers
        dispatcher._cache = _KernelCache(kernel)
    return dispatcher


def _serialize_dependencies(kernel: KernelDefinition) -> str:
    """The kernel's source and options, and recursively those of the kernels and constants it references."""
    function = kernel.py_func
    options = {
        name: sorted(value) if isinstance(value, set) else value for name, value in kernel.options.items()
    }
    parts = [function.__module__, inspect.getsource(function), repr(options)]
    for name, value in _collect_frozen_values(function).items():
        if isinstance(value, type(kernel)) and value is not kernel:
            parts.append(_serialize_dependencies(value))
        elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
            parts.append(f"{name}={_to_exact_value(value)!r}")
    return "\n".join(parts)


def _collect_frozen_values(function: Any) -> dict[str, Any]:
    """The values that Numba treats as constants: globals, module attributes, closure cells and defaults."""
    names = _collect_referenced_names(function.__code__)
    values = {name: function.__globals__.get(name) for name in names}
    for module in [value for value in values.values() if inspect.ismodule(value)]:
        values |= {f"{module.__name__}.{name}": vars(module).get(name) for name in names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        values[name] = cell.cell_contents
    return values | {"<defaults>": function.__defaults__}


def _collect_referenced_names(code: CodeType) -> list[str]:
    nested = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for inner in nested for name in _collect_referenced_names(inner))]


def _to_exact_value(constant: Any) -> Any:
    """Convert to Python values, because NumPy's repr rounds numbers and truncates long arrays."""
    if isinstance(constant, tuple):
        return [_to_exact_value(item) for item in constant]
    return np.asarray(constant).tolist()


@cache
def _warn_compiling_once() -> None:
    logging.getLogger("covey").warning("Compiling covey for this machine. This takes a few seconds, once.")


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, kernel: KernelDefinition) -> None:
        self._kernel = kernel

    def _get_cache_path(self, signature: Any, codegen: Any) -> Path:
        cache_key = (
            _serialize_dependencies(self._kernel),
            [(str(argument), getattr(argument, "fields", None)) for argument in signature],
            codegen.magic_tuple(),
            (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK),
        )
        digest = hashlib.sha256(repr(cache_key).encode()).hexdigest()[:32]
        return get_cache_directory() / f"{self._kernel.py_func.__name__}-{digest}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = b""
        with suppress(OSError):
            content = self._get_cache_path(signature, context.codegen()).read_bytes()
        checksum = content[:_DIGEST_BYTES]
        payload = content[_DIGEST_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:  # the file is missing or corrupt
            _warn_compiling_once()
            return None
        rtsys.initialize(context)  # Numba's full context refresh is needed only for compilation
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return
        payload = serialize.dumps(compiled._reduce())
        with suppress(OSError, ValueError):  # without a writable cache, each process compiles
            path = self._get_cache_path(signature, compiled.codegen)
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_atomically(path) as scratch:
                scratch.write_bytes(hashlib.sha256(payload).digest() + payload)
