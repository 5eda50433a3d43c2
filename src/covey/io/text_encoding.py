"""Decoding a text file, and encoding the output in the same way."""

import codecs
from typing import NamedTuple

import chardet

from covey.diagnostics import Diagnostic, Hint, Option
from covey.exceptions import InputError

# A table has too few words to tell code pages apart: given more candidates, chardet takes Western headers
# for Cyrillic or Chinese. ISO 8859-1 covers the five bytes that Windows-1252 leaves undefined.
_CANDIDATE_ENCODINGS = ("ascii", "utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "iso8859-1")


class DecodedText(NamedTuple):
    utf8: bytes  # without a byte order mark
    encoding: str  # a codec's canonical name
    has_bom: bool  # one that the codec does not write by itself
    notes: tuple[Diagnostic, ...]


def decode_text(data: bytes, encoding: str | None, name: str) -> DecodedText:
    """Convert `data` to UTF-8 from `encoding`, which is detected by default."""
    is_detected = encoding is None
    if encoding is None:
        encoding = chardet.detect(
            data,
            max_bytes=len(data),
            include_encodings=_CANDIDATE_ENCODINGS,
            prefer_superset=False,
            compat_names=False,
        )["encoding"]
    if encoding is None:
        raise InputError(
            t"{name} is a binary file of an unknown format. Save it as CSV, Excel, Parquet or JSON. "
            t"If it is text, name its encoding, as in {Option('encoding', 'utf-8')}."
        )
    try:
        encoding = codecs.lookup(encoding).name
        encoding = "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding
        utf8 = data.decode(encoding).encode()
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from None
    except UnicodeError:
        raise InputError(
            t"{name} is not {encoding} text. Name its encoding with {Option('encoding')}."
        ) from None
    notes = []
    if is_detected and encoding != "utf-8":
        message = t"Read the text as {encoding}{Hint('encoding')}."
        notes.append(Diagnostic("encoding_detected", message, encoding=encoding))
    has_bom = utf8.startswith(codecs.BOM_UTF8)
    return DecodedText(utf8.removeprefix(codecs.BOM_UTF8), encoding, has_bom, tuple(notes))


def encode_text(utf8: bytes, encoding: str) -> bytes:
    try:
        return utf8.decode().encode(encoding)
    except UnicodeEncodeError as error:
        raise InputError(
            f"Cannot write {error.object[error.start : error.end]!r} in {encoding}, the input's encoding. "
            "Write an .xlsx or .parquet file."
        ) from None
