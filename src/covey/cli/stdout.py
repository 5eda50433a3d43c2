"""Standard output on which an incomplete write is an error."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def use_checked_stdout() -> Iterator[None]:
    """Make every write to `sys.stdout` complete or raise OSError, at the latest when the context exits."""
    stream = sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        if isinstance(stream.buffer, io.FileIO):  # under python -u, which ignores short writes
            buffer = io.BufferedWriter(io.FileIO(stream.fileno(), "w", closefd=False))
            stream = io.TextIOWrapper(buffer, stream.encoding, line_buffering=True)
        stream.reconfigure(errors="backslashreplace")  # the encoding may not cover every column name
    try:
        with redirect_stdout(stream):
            yield
    finally:
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # else the flush at exit fails too
            raise
