"""Where the next plot is drawn: on a pyplot figure, on a detached figure, or on the caller's axes."""

import threading
from contextvars import ContextVar
from typing import TYPE_CHECKING

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.runtime.context_variables import ContextVarOverride

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_target_axes: ContextVar[Axes | None] = ContextVar("target_axes", default=None)
_is_detached = ContextVar("is_detached", default=False)


def use_axes(axes: Axes | None) -> ContextVarOverride[Axes | None]:
    """Draw on `axes` within a `with` block. None keeps the enclosing target, by default a new figure."""
    from matplotlib.axes import Axes

    if not isinstance(axes, Axes | None):
        raise InputError(t"{Option('ax')} takes one Matplotlib Axes; got {type(axes).__name__}.")
    return ContextVarOverride(_target_axes, get_target_axes() if axes is None else axes)


def get_target_axes() -> Axes | None:
    return _target_axes.get()


def use_detached_figures() -> ContextVarOverride[bool]:
    """Bypass pyplot within a `with` block, so that no window opens and figures are garbage-collected."""
    return ContextVarOverride(_is_detached, True)


def is_pyplot_enabled() -> bool:
    """False off the main thread too, because pyplot and its GUI backends are not thread-safe."""
    return not _is_detached.get() and threading.current_thread() is threading.main_thread()
