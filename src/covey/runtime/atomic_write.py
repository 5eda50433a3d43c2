"""Atomic file writes, and cleanup of temporary files and directories."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from covey.diagnostics import Diagnostic
from covey.exceptions import InputError

_temporary_paths: set[Path] = set()


def make_write_error(path: Path, reason: str) -> InputError:
    """Its values let a caller that wrote to a staging path name the final path instead."""
    message = f"Cannot write {path}: {reason}."
    return InputError(Diagnostic("write_failed", message, unwritable_path=path, reason=reason))


def check_writable(path: Path) -> None:
    """Raise InputError if `path` cannot be written. Call it before a long computation."""
    if not path.parent.is_dir():
        raise make_write_error(path, f"the directory {path.parent} does not exist. Create it")
    if path.is_dir():
        raise make_write_error(path, "it is a directory. Give a file name")
    if path.exists() and not path.is_file():
        raise make_write_error(path, "it is not a regular file. Give a file name")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise make_write_error(path, "permission denied. Choose another path")


def check_not_input(path: Path, source: Path | None) -> None:
    """Raise InputError if `path` is the same file as `source`, including through a link."""
    if source is not None and path.exists() and source.exists() and path.samefile(source):
        raise InputError(f"Cannot write {path}: it is the input file. Choose another name.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` only if the block succeeds."""
    check_writable(path)
    target = path.resolve()  # replace a symlink's target, not the symlink
    temporary_path = target.with_name(f".covey-{secrets.token_hex(6)}{path.suffix}")
    _temporary_paths.add(temporary_path)
    try:
        yield temporary_path
        if target.exists():
            temporary_path.chmod(target.stat().st_mode)
        temporary_path.replace(target)
    except Exception as error:
        if (reason := _find_os_error_message(error)) is None:
            raise
        raise make_write_error(path, reason) from None
    finally:
        temporary_path.unlink(missing_ok=True)
        _temporary_paths.discard(temporary_path)


@contextmanager
def temporary_directory(parent: Path, prefix: str = ".covey-", mode: int = 0o700) -> Iterator[Path]:
    """Yield a new directory in `parent`, which is removed on exit or by `remove_temporary_files`."""
    directory = parent / f"{prefix}{secrets.token_hex(6)}"
    _temporary_paths.add(directory)
    try:
        directory.mkdir(mode)
        yield directory
    finally:
        _remove_directory(directory)
        _temporary_paths.discard(directory)


def _remove_directory(directory: Path) -> None:
    """Rename before removing, so that threads and workers that are still writing cannot add files."""
    renamed = directory.with_name(f"{directory.name}.removed")
    with suppress(OSError):
        directory.rename(renamed)
    for path in (renamed, directory):
        shutil.rmtree(path, ignore_errors=True)


def _find_os_error_message(error: BaseException | None) -> str | None:
    """The operating system's message in an exception chain, such as "No space left on device".

    Libraries wrap OSError in their own exceptions, and Polars keeps only the errno in its message.
    """
    while error is not None and not isinstance(error, ValueError):
        if isinstance(error, OSError):
            return error.strerror or str(error)
        if errno_match := re.search(r"\(os error (\d+)\)", str(error)):
            return os.strerror(int(errno_match[1]))
        error = error.__context__
    return None


def remove_temporary_files() -> None:
    """Remove every thread's temporary files and directories, before an exit that joins no thread."""
    for temporary_path in list(_temporary_paths):
        with suppress(OSError):
            temporary_path.unlink()
        _remove_directory(temporary_path)
