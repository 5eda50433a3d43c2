"""A temporary directory for the files that jobs read and write, removed when the process exits."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory


@cache
def _create_temporary_directory() -> TemporaryDirectory[str]:
    return TemporaryDirectory()


def get_scratch_directory() -> Path:
    return Path(_create_temporary_directory().name)
