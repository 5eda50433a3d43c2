"""Reading Parquet, Feather and Arrow files, and converting PyArrow tables.

Polars drops the order of a pandas categorical, and rejects one with missing values in a Feather file.
PyArrow, which writes such files, therefore reads them where it is installed.
"""

import io
import re
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import polars as pl

from covey.io.column_names import deduplicate_names
from covey.io.file_formats import make_damaged_file_error
from covey.io.format_readers import convert_frame
from covey.io.pandas_metadata import apply_pandas_metadata, has_ordered_columns
from covey.io.table import Table
from covey.io.time_zones import allow_fixed_offsets, format_fixed_offsets
from covey.runtime.optional_dependencies import make_missing_dependency_error
from covey.runtime.row_limit import validate_row_count

_READ_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_MAX_SCHEMA_BYTES = 2**24


def read_parquet(data: bytes, name: str, decimal: str | None) -> Table:
    try:
        with allow_fixed_offsets():
            validate_row_count(pl.scan_parquet(io.BytesIO(data)).select(pl.len()).collect().item(), name)
            frame = format_fixed_offsets(pl.read_parquet(io.BytesIO(data)))
            metadata = pl.read_parquet_metadata(io.BytesIO(data)).get("pandas")
    except _READ_ERRORS:
        raise make_damaged_file_error(name, "Parquet") from None
    if has_ordered_columns(metadata) and find_spec("pyarrow"):
        from pyarrow import parquet  # type: ignore[import-untyped]

        return convert_arrow_table(parquet.read_table(io.BytesIO(data)), decimal, name)
    return apply_pandas_metadata(convert_frame(frame, decimal, name), metadata)


def read_arrow_file(data: bytes, name: str, decimal: str | None) -> Table:
    """Read Arrow's file format, which is Feather version 2, or its stream format."""
    is_stream = not data.startswith(b"ARROW1")
    # Polars does not return the schema's metadata, which the file holds as a NUL-terminated string.
    match = re.search(rb'(\{"index_columns": \[[^\0]*"pandas_version"[^\0]*\})\0', data[:_MAX_SCHEMA_BYTES])
    metadata = match[1].decode() if match else None
    if metadata and find_spec("pyarrow"):
        import pyarrow

        try:
            arrow_table = (pyarrow.ipc.open_stream if is_stream else pyarrow.ipc.open_file)(data).read_all()
        except pyarrow.ArrowException, OSError:
            raise make_damaged_file_error(name, "Feather or Arrow") from None
        return convert_arrow_table(arrow_table, decimal, name)
    try:
        with allow_fixed_offsets():
            frame = format_fixed_offsets((pl.read_ipc_stream if is_stream else pl.read_ipc)(io.BytesIO(data)))
    except _READ_ERRORS:
        if metadata:
            raise make_missing_dependency_error(
                f"{name} is damaged, or it needs PyArrow", "pyarrow"
            ) from None
        raise make_damaged_file_error(name, "Feather or Arrow") from None
    return apply_pandas_metadata(convert_frame(frame, decimal, name), metadata)


def _get_ordered_dtypes(arrow_table: Any, frame: pl.DataFrame) -> dict[Any, pl.Enum]:
    """Return an Enum for each ordered dictionary of strings."""
    schema = frame.schema
    return {
        field.name: pl.Enum(arrow_table[field.name].combine_chunks().dictionary.to_pylist())
        for field in arrow_table.schema
        if schema[field.name] == pl.Categorical and field.type.ordered
    }


def convert_arrow_table(source: Any, decimal: str | None, name: str = "the table") -> Table:
    """Convert a PyArrow Table, RecordBatch or RecordBatchReader."""
    import pyarrow

    arrow_table = pyarrow.table(source)
    validate_row_count(arrow_table.num_rows, name)
    header = tuple(arrow_table.column_names)
    metadata = (arrow_table.schema.metadata or {}).get(b"pandas")
    arrow_table = arrow_table.rename_columns(deduplicate_names(header))
    with allow_fixed_offsets():
        frame = format_fixed_offsets(pl.DataFrame(arrow_table))
    table = replace(
        convert_frame(frame.cast(_get_ordered_dtypes(arrow_table, frame)), decimal, name), header=header
    )
    return apply_pandas_metadata(table, metadata.decode() if metadata else None)
