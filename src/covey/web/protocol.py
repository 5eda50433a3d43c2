"""The encoding of the messages that a task sends to the page.

A message is two little-endian 32-bit lengths, JSON of the first length, and a binary buffer of the second.
Arrays are stored in the buffer, so a million points need no parsing; the JSON refers to each as
{"$array": [type code, byte offset, length]}.
"""

import json
import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np


def encode_message(message: Mapping[str, Any]) -> bytes:
    buffer = bytearray()
    header = json.dumps(_convert_to_json(message, buffer), default=str).encode()
    return b"".join((struct.pack("<II", len(header), len(buffer)), header, buffer))


def _convert_to_json(value: Any, buffer: bytearray) -> Any:
    """Move arrays and bytes to `buffer`, and replace NaN and infinity by None."""
    if isinstance(value, Mapping):
        return {name: _convert_to_json(item, buffer) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_to_json(item, buffer) for item in value]
    if isinstance(value, bytes):
        value = np.frombuffer(value, np.uint8)
    if isinstance(value, np.ndarray):
        type_code = _select_type_code(value)
        reference = {"$array": [type_code, len(buffer), value.size]}
        buffer.extend(value.astype(f"<{type_code}").tobytes())
        buffer.extend(bytes(-len(buffer) % 4))  # a typed array must start at a multiple of its item size
        return reference
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _select_type_code(array: np.ndarray) -> str:
    if array.dtype.kind == "f":
        return "f4"
    if array.dtype in (np.uint8, np.bool_):
        return "u1"
    return "i1" if array.min(initial=0) >= -128 and array.max(initial=0) < 128 else "i4"
