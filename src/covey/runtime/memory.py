"""Rejecting a computation that would not fit in memory, before it allocates."""

from contextlib import suppress
from pathlib import Path

from covey.diagnostics import Message
from covey.exceptions import InputError

_MAX_UNCHECKED_BYTES = 2**28  # smaller requests do not justify importing psutil
_CGROUP_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")


def check_memory(n_bytes: float, description: Message, remedy: Message) -> None:
    """Raise InputError if `n_bytes` exceeds the available memory.

    `description` is the subject of the message, such as "Average linkage of 90,000 rows", and `remedy` is
    its last sentence.
    """
    if n_bytes <= _MAX_UNCHECKED_BYTES:
        return
    available_bytes = _get_available_bytes()
    if n_bytes > available_bytes:
        raise InputError(
            t"{description} needs {n_bytes / 1e9:,.1f} GB of memory, "
            t"and {available_bytes / 1e9:,.1f} GB is free. {remedy}"
        )


def _get_available_bytes() -> int:
    """The minimum over the system's free memory, the cgroup limit and the address-space limit."""
    import psutil

    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # the file is missing, or contains "max"
        limits.append(int(_CGROUP_LIMIT_PATH.read_text()) - process.memory_info().rss)
    if hasattr(psutil, "RLIMIT_AS"):
        address_space_limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space_limit >= 0:
            limits.append(address_space_limit - process.memory_info().vms)
    return max(int(min(limits)), 0)
