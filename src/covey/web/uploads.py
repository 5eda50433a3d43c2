"""Storage for uploads and the initial data: a private temporary directory, deleted when the server stops.

The page refers to an upload by a random key, never by a path.
"""

import errno
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from covey.exceptions import InputError

INITIAL_DATA_FILE = "given.pickle"
_STORAGE_LIMIT_FACTOR = 4  # total storage, as a multiple of max_upload_bytes


class UploadStore:
    def __init__(self, max_upload_bytes: int) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="covey-"))
        self.max_upload_bytes = max_upload_bytes
        self._sizes: dict[str, int] = {}  # by key, oldest first

    def validate_size(self, size: int) -> None:
        if size > self.max_upload_bytes:
            raise InputError(
                f"That file is larger than the limit of {self.max_upload_bytes / 1e6:,g} MB for uploads. "
                "Open it with `covey serve FILE`, or raise the limit with --max-upload-mb."
            )

    def validate_free_space(self, size: int) -> None:
        if size > shutil.disk_usage(self.directory).free:
            raise _make_storage_error(os.strerror(errno.ENOSPC))

    async def save_upload(self, name: str, chunks: AsyncIterator[bytes]) -> str:
        """Store an upload under its sanitized name, evict the oldest if needed, and return its key."""
        key = secrets.token_hex(8)
        size = 0
        try:
            (self.directory / key).mkdir()
            with (self.directory / key / _sanitize_file_name(name)).open("wb") as file:
                async for chunk in chunks:
                    size += len(chunk)
                    self.validate_size(size)
                    file.write(chunk)
        except BaseException as error:
            shutil.rmtree(self.directory / key, ignore_errors=True)
            if isinstance(error, OSError):
                raise _make_storage_error(error.strerror or str(error)) from None
            raise
        self._sizes[key] = size
        while sum(self._sizes.values()) > _STORAGE_LIMIT_FACTOR * self.max_upload_bytes:
            oldest_key = next(iter(self._sizes))
            del self._sizes[oldest_key]
            shutil.rmtree(self.directory / oldest_key, ignore_errors=True)
        return key

    def close(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)


def get_upload_path(directory: Path, key: object) -> Path:
    """`key` comes from the page, so its format is checked before it becomes part of a path."""
    is_valid_key = isinstance(key, str) and re.fullmatch(r"[0-9a-f]{16}", key)
    files = list(directory.glob(f"{key}/*")) if is_valid_key else []
    if not files:
        raise InputError("The workbench no longer has that file. Open it again.")
    return files[0]


def _make_storage_error(reason: str) -> InputError:
    return InputError(
        f"The workbench cannot store that file in its temporary directory: {reason}. "
        "Free some space, or start it with TMPDIR set to another disk."
    )


def _sanitize_file_name(name: str) -> str:
    base_name = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[^\w .,()+-]", "_", base_name)[-60:].strip(". ") or "upload"
