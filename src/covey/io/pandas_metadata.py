"""The metadata with which pandas and Dask mark the index in a Parquet file or an Arrow table."""

import json
from dataclasses import replace

from covey.io.table import Table


def apply_pandas_metadata(table: Table, metadata: str | None) -> Table:
    """Record which columns of `table` store an index, so that they are not clustered."""
    if metadata is None:
        return table
    stored_names = json.loads(metadata).get("index_columns", [])  # a RangeIndex is a dict, with no column
    names = zip(table.header or (), table.raw_cells.columns, strict=True)
    index = tuple(name for stored_name, name in names if stored_name in stored_names)
    return replace(table, index_columns=index, pandas_metadata=metadata)


def has_ordered_columns(metadata: str | None) -> bool:
    """Return whether some column is an ordered categorical."""
    columns = json.loads(metadata or "{}").get("columns", [])
    return any((column.get("metadata") or {}).get("ordered") for column in columns)
