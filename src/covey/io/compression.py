"""Unpacking compressed files and archives, which are recognized by their signatures."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from compression import zstd
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from covey.diagnostics import Diagnostic, Hint, Option
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io.column_names import find_column_name
from covey.io.file_formats import has_table_suffix, is_zip_document, make_damaged_file_error
from covey.runtime import make_unknown_name_error
from covey.runtime.memory import check_memory

_STREAM_FORMATS: dict[bytes, tuple[str, Callable[[io.BytesIO], Any]]] = {
    rb"\x1f\x8b": ("gzip", gzip.open),
    rb"BZh[1-9]1AY&SY": ("bzip2", bz2.open),
    rb"\xfd7zXZ\0": ("xz", lzma.open),
    rb"\x28\xb5\x2f\xfd": ("Zstandard", zstd.open),
}
_STREAM_SUFFIX_PATTERN = r"(?i)\.(gz|gzip|bz2|xz|zst|zstd)$"
_STREAM_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError)
# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
_ARCHIVE_ERRORS = (zipfile.BadZipFile, tarfile.TarError, RuntimeError, *_STREAM_ERRORS)
_DOCUMENTATION_PATTERN = r"(?i)readme|licen[cs]e|metadata|codebook|dictionary"
_BYTES_PER_READ = 2**26


class UnpackedFile(NamedTuple):
    data: bytes
    suffix: str  # in lower case, of the innermost file's name
    notes: tuple[Diagnostic, ...]
    sheet: str | int | None  # None if the option has selected a member of an archive


def unpack_file(data: bytes, name: str, sheet: str | int | None) -> UnpackedFile:
    """Return the content of a file, decompressed if necessary. `sheet` selects one of an archive's files."""
    data, inner_name = _decompress_stream(data, name)
    notes: tuple[Diagnostic, ...] = ()
    is_zip = data.startswith(b"PK\x03\x04") and not is_zip_document(data)
    if is_zip or re.match(rb"ustar(\0|  \0)", data[257:265]):
        try:
            open_by_name = _list_zip_members(data) if is_zip else _list_tar_members(data)
            member_names = list(filter(_is_visible, open_by_name))
            inner_name, notes = _select_member(member_names, name, sheet)
            sheet = sheet if len(member_names) == 1 and str(sheet) != inner_name else None
            data = _read_stream(open_by_name[inner_name](), name)
        except _ARCHIVE_ERRORS as error:
            raise make_damaged_file_error(name, "ZIP" if is_zip else "tar", error) from None
        data, inner_name = _decompress_stream(data, inner_name)
    return UnpackedFile(data, PurePosixPath(inner_name).suffix.lower(), notes, sheet)


def _decompress_stream(data: bytes, name: str) -> tuple[bytes, str]:
    """Return the content, and `name` without a suffix such as .gz."""
    inner_name = re.sub(_STREAM_SUFFIX_PATTERN, "", name)
    for signature, (format_name, open_stream) in _STREAM_FORMATS.items():
        if re.match(signature, data):
            try:
                return _read_stream(open_stream(io.BytesIO(data)), name), inner_name
            except _STREAM_ERRORS as error:
                raise make_damaged_file_error(name, format_name, error) from None
    return data, inner_name


def _read_stream(stream: Any, name: str) -> bytes:
    """Read in chunks, because a small file can expand beyond the available memory."""
    chunks: list[bytes] = []
    with stream:
        while chunk := stream.read(_BYTES_PER_READ):
            chunks.append(chunk)
            check_memory(sum(map(len, chunks)), f"Decompressing {name}", "Use a part of its rows.")
    return b"".join(chunks)


def _list_zip_members(data: bytes) -> dict[str, Callable[[], Any]]:
    archive = zipfile.ZipFile(io.BytesIO(data))
    return {
        member.filename: lambda member=member: archive.open(member)  # type: ignore[misc]
        for member in archive.infolist()
        if not member.is_dir()
    }


def _list_tar_members(data: bytes) -> dict[str, Callable[[], Any]]:
    archive = tarfile.TarFile(fileobj=io.BytesIO(data))
    return {
        member.name: lambda member=member: archive.extractfile(member)  # type: ignore[misc]
        for member in archive
        if member.isfile()
    }


def _is_visible(member_name: str) -> bool:
    """macOS adds hidden files to an archive."""
    return not any(part.startswith((".", "__MACOSX")) for part in PurePosixPath(member_name).parts)


def _select_member(
    names: list[str], archive_name: str, requested: str | int | None
) -> tuple[str, tuple[Diagnostic, ...]]:
    """Return the `requested` member, or else the only table apart from documentation, and a note."""
    if not names:
        raise InputError(f"{archive_name} holds no file. It needs a table.")
    if len(names) == 1:
        return names[0], ()
    if requested is not None:
        if (match := find_column_name(requested, names)) is None:
            raise make_unknown_name_error("file in the archive", requested, names)
        return match, ()
    tables = [name for name in names if not re.search(_DOCUMENTATION_PATTERN, PurePosixPath(name).name)]
    tables = [name for name in tables if has_table_suffix(PurePosixPath(name).suffix.lower())] or tables
    if len(tables) != 1:
        raise InputError(
            t"{archive_name} holds several files: {format_list(names)}. "
            t"Select one, as in {Option('sheet', (tables or names)[0])}."
        )
    other_names = format_list(name for name in names if name != tables[0])
    message = t"Read the file {tables[0]}, not {other_names}{Hint('sheet')}."
    return tables[0], (Diagnostic("member_selected", message),)
