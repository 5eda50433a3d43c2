"""Execution infrastructure: JIT compilation, the thread pool, progress reporting and atomic writes."""

from covey.exceptions import Cancelled
from covey.runtime.array_types import BoolArray, FloatArray, IntArray
from covey.runtime.atomic_write import (
    check_not_input,
    check_writable,
    remove_temporary_files,
    temporary_directory,
    write_atomically,
)
from covey.runtime.jit import kernel
from covey.runtime.memoization import memoize
from covey.runtime.messages import escape_control_characters, make_unknown_name_error
from covey.runtime.parallel import get_thread_count, map_blocks, use_single_threaded_blas, use_threads
from covey.runtime.progress import Frame, Monitor, emit_frame, map_frames, report_progress, use_monitor

__all__ = [
    "BoolArray",
    "Cancelled",
    "FloatArray",
    "Frame",
    "IntArray",
    "Monitor",
    "check_not_input",
    "check_writable",
    "emit_frame",
    "escape_control_characters",
    "get_thread_count",
    "kernel",
    "make_unknown_name_error",
    "map_blocks",
    "map_frames",
    "memoize",
    "remove_temporary_files",
    "report_progress",
    "temporary_directory",
    "use_monitor",
    "use_single_threaded_blas",
    "use_threads",
    "write_atomically",
]
