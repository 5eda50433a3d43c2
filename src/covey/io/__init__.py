"""Reading and writing tables and graphs. Polars is imported only when a table is read or written."""

from covey.io.readers import is_table_source, read_table
from covey.io.table import Table
from covey.io.writers import build_labeled_frame, validate_output_path, write_labeled_table

__all__ = [
    "Table",
    "build_labeled_frame",
    "is_table_source",
    "read_table",
    "validate_output_path",
    "write_labeled_table",
]
