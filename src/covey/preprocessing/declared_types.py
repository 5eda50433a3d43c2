"""The column types that a frame or a typed file declares, which take precedence over the values.

`Table.values` holds parsed values, so the declarations are read from the raw cells and the pandas frame.
"""

import polars as pl

from covey.io.table import Table


def get_ordered_levels(table: Table) -> dict[str, list[str]]:
    """Return the levels of each ordered categorical column of text, in ascending order."""
    raw_cells = table.raw_cells
    return {
        name: dtype.categories.to_list()
        for name, dtype in zip(raw_cells.columns, raw_cells.dtypes, strict=True)
        if isinstance(dtype, pl.Enum)
    }


def list_ordered_names(table: Table) -> list[str]:
    """List the ordered categorical columns of a pandas frame. Those of numbers are read as plain floats."""
    if table.pandas_frame is None:
        return []
    names = table.raw_cells.columns[len(table.index_columns) :]
    dtypes = table.pandas_frame.dtypes
    return [name for name, dtype in zip(names, dtypes, strict=True) if getattr(dtype, "ordered", False)]


def is_declared_categorical(table: Table, name: str) -> bool:
    return name in table.raw_cells and isinstance(table.raw_cells[name].dtype, pl.Categorical)


def find_digit_string_columns(table: Table) -> set[str]:
    """Find the columns that were declared as strings, and hold only digits."""
    if not table.declares_types:
        return set()
    raw_cells = table.raw_cells
    dtype_by_name = dict(zip(raw_cells.columns, raw_cells.dtypes, strict=True))
    # A frame of strings alone was read without types, as by `read_csv(dtype=str)`.
    if not any(
        dtype.is_numeric() for name, dtype in dtype_by_name.items() if name not in table.index_columns
    ):
        return set()
    return {
        name
        for name, dtype in dtype_by_name.items()
        if isinstance(dtype, pl.String)
        and table.get_column(name).dtype.is_integer()
        and raw_cells[name].str.contains(r"^[0-9]+$").all()
        and not _holds_number_objects(table, name)
    }


def _holds_number_objects(table: Table, name: str) -> bool:
    """A pandas column of dtype object may hold numbers, which reading converts to strings."""
    if table.pandas_frame is None or name in table.index_columns:
        return False
    column = table.pandas_frame.iloc[:, table.raw_cells.get_column_index(name) - len(table.index_columns)]
    return not all(isinstance(cell, str) for cell in column.dropna().head(1))
