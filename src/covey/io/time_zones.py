"""Timestamps with a fixed offset such as +05:30, for which Polars has no type."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

_ENVIRONMENT_VARIABLE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_FIXED_OFFSET = re.compile(r"([-+])(\d\d):(\d\d)")
_lock = threading.Lock()
_previous_values: list[str | None] = []  # one for each active context, in any thread


@contextmanager
def allow_fixed_offsets() -> Iterator[None]:
    """Polars rejects such a time zone, unless an environment variable is set."""
    with _lock:
        _previous_values.append(os.environ.get(_ENVIRONMENT_VARIABLE))
        os.environ.setdefault(_ENVIRONMENT_VARIABLE, "1")
    try:
        yield
    finally:
        with _lock:
            if _previous_values.pop() is None:  # only the last context to exit gets the original value
                del os.environ[_ENVIRONMENT_VARIABLE]


def format_fixed_offsets(frame: pl.DataFrame) -> pl.DataFrame:
    """Convert timestamps with a fixed offset to ISO 8601 strings."""
    columns = []
    for column in frame:
        if isinstance(column.dtype, pl.Datetime) and (
            offset := _FIXED_OFFSET.fullmatch(column.dtype.time_zone or "")
        ):
            instants = column.to_physical().cast(pl.Datetime(column.dtype.time_unit))
            local_times = instants.dt.offset_by(f"{offset[1]}{offset[2]}h{offset[3]}m".removeprefix("+"))
            columns.append(local_times.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{offset[0]}"))
    return pl.DataFrame(frame.to_dict() | {column.name: column for column in columns}) if columns else frame
