"""Progress reporting, playback frames and cancellation, passed through a context variable."""

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field

from covey.exceptions import Cancelled
from covey.runtime.array_types import FloatArray, IntArray
from covey.runtime.context_variables import ContextVarOverride


@dataclass(frozen=True)
class Frame:
    """The state of a clustering method at one iteration.

    Parameters
    ----------
    stage : str
        The name of the current step.
    labels : ndarray of shape (n_rows,)
        The current labels. A cluster keeps its label between frames.
    centers : ndarray of shape (n_clusters, n_features), optional
        The current centers, for methods that have them.
    extras : mapping
        Method-specific values, by name.
    """

    stage: str
    labels: IntArray
    centers: FloatArray | None = None
    extras: Mapping[str, FloatArray | float] = field(default_factory=dict)


@dataclass
class Monitor:
    """Receives progress and frames from a computation, and can cancel it.

    Parameters
    ----------
    on_progress : callable, optional
        Called as `on_progress(stage, done, total)`. `total` is None if the step count is unknown.
    on_frame : callable, optional
        Called with each `Frame`.
    cancelled : bool
        Whether cancellation was requested.

    Examples
    --------
    >>> monitor = Monitor(on_progress=print)
    >>> monitor.cancel()
    >>> monitor.cancelled
    True
    """

    on_progress: Callable[[str, int, int | None], None] | None = None
    on_frame: Callable[[Frame], None] | None = None
    cancelled: bool = False

    def cancel(self) -> None:
        """Make the computation raise `Cancelled` at its next check. Thread-safe."""
        self.cancelled = True


_monitor: ContextVar[Monitor | None] = ContextVar("monitor", default=None)
_frame_transform: ContextVar[Callable[[Frame], Frame] | None] = ContextVar("frame_transform", default=None)


def use_monitor(monitor: Monitor | None) -> ContextVarOverride[Monitor | None]:
    """Activate `monitor` inside a `with` block. None keeps the current monitor."""
    return ContextVarOverride(_monitor, monitor or _monitor.get())


def map_frames(convert: Callable[[Frame], Frame] | None) -> ContextVarOverride[object]:
    """Apply `convert` to frames emitted in a `with` block. None suppresses them, as for trial fits."""
    outer = _frame_transform.get()
    if convert is None or outer is _suppress_frames:
        return ContextVarOverride(_frame_transform, _suppress_frames)
    return ContextVarOverride(
        _frame_transform, convert if outer is None else lambda frame: outer(convert(frame))
    )


def _suppress_frames(frame: Frame) -> Frame:
    """A sentinel for a context whose frames are never built."""
    return frame


def raise_if_cancelled() -> None:
    monitor = _monitor.get()
    if monitor is not None and monitor.cancelled:
        raise Cancelled


def report_progress(stage: str, done: int = 0, total: int | None = None) -> None:
    """Report progress to the active monitor, and raise `Cancelled` if it was cancelled."""
    monitor = _monitor.get()
    if monitor is not None and monitor.on_progress is not None:
        monitor.on_progress(stage, done, total)
    raise_if_cancelled()


def emit_frame(build_frame: Callable[[], Frame]) -> None:
    """Emit a playback frame. `build_frame` runs only if there is a listener, and must copy its arrays."""
    monitor = _monitor.get()
    convert = _frame_transform.get()
    if monitor is not None and monitor.on_frame is not None and convert is not _suppress_frames:
        monitor.on_frame(convert(build_frame()) if convert else build_frame())
