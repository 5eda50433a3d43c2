"""The time and peak memory of one call. The isolated peers' Python 3.11 imports this module too."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


class TimedResult(NamedTuple):
    seconds: float
    answer: Any
    peak_bytes: int | None = None  # of the process that made the call, if that was another process


def time_call(call: Callable[[], Any]) -> TimedResult:
    """A call that returns a `TimedResult` has timed itself, which excludes the transfer between processes."""
    start = time.perf_counter()
    answer = call()
    seconds = time.perf_counter() - start
    return answer if isinstance(answer, TimedResult) else TimedResult(seconds, answer)


def get_peak_bytes() -> int:
    """The peak resident memory of this process."""
    if sys.platform == "linux":  # where getrusage would also count the parent's
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    if sys.platform == "win32":
        import ctypes

        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS; the second word is the peak
        ctypes.windll.psapi.GetProcessMemoryInfo(ctypes.c_void_p(-1), counters, ctypes.sizeof(counters))
        return int(counters[1])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
