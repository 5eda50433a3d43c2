"""The container of a saved result: a zip of one JSON document and plain .npy arrays. Nothing is pickled."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from covey.exceptions import InputError
from covey.runtime import write_atomically
from covey.runtime.memory import check_memory

VERSION = 4
_FORMAT_NAME = "covey result"
_DOCUMENT_NAME = "result.json"
_ARRAY_KEY = "$array"  # {"$array": "labels.npy"} refers to that member of the zip
# `write_archive` does not compress, but a zip tool may repack a file.
_MAX_COMPRESSION_RATIO = 20
_RATIO_CHECK_THRESHOLD_BYTES = 2**24  # smaller contents may have any compression ratio
_MAX_DOCUMENT_BYTES = 2**27
_BOUNDED_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile bounds only these outputs

# What zipfile, json, NumPy and our own lookups raise on malformed contents.
CORRUPT_FILE_ERRORS = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    EOFError,
    RuntimeError,
    OSError,
    OverflowError,
)


def write_archive(path: Path, contents: Mapping[str, Any]) -> None:
    """Store nested dictionaries, lists, numbers, text and arrays."""
    arrays: dict[str, NDArray[Any]] = {}

    def extract_array(array: Any) -> Any:
        if not array.ndim:  # a NumPy scalar
            return array.item()
        name = f"{len(arrays)}.npy"
        arrays[name] = array
        return {_ARRAY_KEY: name}

    document = json.dumps(
        {"format": _FORMAT_NAME, "version": VERSION, **contents}, default=extract_array, indent=1
    )
    with write_atomically(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        # ZipInfo's fixed date makes the same result give the same bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), document)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_archive(path: Path) -> dict[str, Any]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        with _convert_corruption_errors(path):
            archive = zipfile.ZipFile(file)
            document_size = archive.getinfo(_DOCUMENT_NAME).file_size
        _validate_sizes(archive, document_size, os.fstat(file.fileno()).st_size, path)
        with _convert_corruption_errors(path):
            with archive.open(_DOCUMENT_NAME) as member:
                document = member.read(document_size)  # without a size, zipfile inflates up to 1 GB at once
            header = json.loads(document)
            if header["format"] != _FORMAT_NAME or header["version"] < 1:
                raise InputError("the format name or version is invalid")
        if header["version"] > VERSION:
            raise InputError(
                f"{path} was saved by a newer covey, in format {header['version']}; this one reads up to "
                f"format {VERSION}. Upgrade covey."
            )
        with _convert_corruption_errors(path):
            _validate_row_arrays(archive, header)
            unread_names = set(archive.namelist())
            return dict(
                json.loads(
                    document,
                    object_hook=lambda json_object: _resolve_array_reference(
                        json_object, archive, unread_names
                    ),
                )
            )


def make_corrupt_file_error(path: Path) -> InputError:
    return InputError(f"{path} is not a result that covey saved, or it is damaged. Save the result again.")


@contextmanager
def _convert_corruption_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (*CORRUPT_FILE_ERRORS, zipfile.BadZipFile, zlib.error) as error:
        raise make_corrupt_file_error(path) from error


def _validate_sizes(archive: zipfile.ZipFile, document_size: int, file_size: int, path: Path) -> None:
    """Check the sizes in the zip's directory. No member is then read beyond its declared size."""
    members = archive.infolist()
    if any(member.compress_type not in _BOUNDED_COMPRESSIONS for member in members):
        raise make_corrupt_file_error(path)
    total_size = sum(member.file_size for member in members)
    if (
        total_size > max(_RATIO_CHECK_THRESHOLD_BYTES, _MAX_COMPRESSION_RATIO * file_size)
        or document_size > _MAX_DOCUMENT_BYTES
    ):
        raise InputError(
            f"{path} is not a result that covey saved, or it is damaged: its {file_size:,} bytes unpack to "
            f"{total_size:,}, with {document_size:,} in {_DOCUMENT_NAME}. Save the result again."
        )
    check_memory(total_size, f"Loading {path}", "Load it on a machine with more memory.")


def _validate_row_arrays(archive: zipfile.ZipFile, header: Mapping[str, Any]) -> None:
    """Compare the row count with the headers of the per-row arrays, before any array is read."""
    for key in ("labels", "confidence"):
        with archive.open(header[key][_ARRAY_KEY]) as member:
            if _read_array_header(member)[0] != (header["summary"]["n_rows"],):
                raise InputError(f"the length of {key} is not n_rows")


def _read_array_header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    np.lib.format.read_magic(member)
    return np.lib.format.read_array_header_1_0(member)


def _resolve_array_reference(
    json_object: dict[str, Any], archive: zipfile.ZipFile, unread_names: set[str]
) -> Any:
    if json_object.keys() != {_ARRAY_KEY}:
        return json_object
    name = json_object[_ARRAY_KEY]
    unread_names.remove(name)  # rejects a repeated reference, which would multiply a member's memory
    with archive.open(name) as member:
        shape, is_fortran_order, dtype = _read_array_header(member)
        byte_count = math.prod(shape) * dtype.itemsize
        if dtype.kind not in "biuf" or member.tell() + byte_count != archive.getinfo(name).file_size:
            raise InputError("an array does not match its header")
        data = member.read(byte_count)  # reaching the end verifies the checksum
    array = np.frombuffer(data, dtype).reshape(shape, order="F" if is_fortran_order else "C")
    return array.astype(dtype.newbyteorder("="), order="C")
