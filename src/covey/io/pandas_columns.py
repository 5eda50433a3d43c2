"""Converting pandas columns to Polars: simplified for `Table.raw_cells`, and exactly for writing.

The conversion goes through NumPy. That of Polars, which Narwhals calls, needs PyArrow for strings,
categories, time zones and nullable types, and rejects columns of mixed Python objects.
"""

import datetime
from typing import Any

import numpy as np
import polars as pl

from covey.io.table import Table
from covey.io.vector_columns import convert_vector_objects
from covey.runtime import IntArray


def convert_pandas_column(name: str, column: Any) -> pl.Series:
    if getattr(column.dtype, "ordered", False) and column.dtype.categories.dtype.kind in "iuf":
        column = column.astype(float)  # ratings
    dtype = column.dtype
    if getattr(dtype, "tz", None) is not None:
        return pl.Series(name, column.array.tz_localize(None).to_numpy().astype("datetime64[us]"))
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        return pl.Series(name, column.to_numpy().astype(f"{dtype.kind}8[us]"))
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    if getattr(dtype, "storage", None) == "pyarrow" and dtype == "string":
        return pl.Series(name, column.array.__arrow_array__())
    missing_indices = np.flatnonzero(np.asarray(column.isna()))
    if dtype.kind in "biuf":  # a nullable type
        zero = np.zeros(1, "?" if dtype.kind == "b" else f"{dtype.kind}8")
        values = column.to_numpy(zero.dtype, na_value=zero.item())
        return pl.Series(name, values).scatter(missing_indices, None)
    if dtype.name == "category":
        labels = pl.Series(name, list(map(str, dtype.categories)), pl.String)
        categories = labels.cast(
            pl.Enum(labels.unique(maintain_order=True)) if dtype.ordered else pl.Categorical
        )
        return categories.gather(pl.Series(column.array.codes).scatter(missing_indices, None))
    return _convert_object_column(name, column.to_numpy(dtype=object, copy=True), missing_indices)


def _convert_object_column(name: str, cells: Any, missing_indices: IntArray) -> pl.Series:
    """Convert Python objects to vectors if they are all vectors, and else to strings."""
    from pandas.api.types import infer_dtype

    cells[missing_indices] = None
    if infer_dtype(cells) == "string":
        return pl.Series(name, cells.tolist(), pl.String)
    if (vectors := convert_vector_objects(name, cells.tolist())) is not None:
        return vectors
    return pl.Series(name, list(map(str, cells)), pl.String).scatter(missing_indices, None)


def restore_pandas_types(table: Table) -> list[pl.Series]:
    frame = table.pandas_frame
    levels = [frame.index.get_level_values(level).to_series() for level in range(len(table.index_columns))]
    originals = [*levels, *(column for _, column in frame.items())]
    return [
        _restore_type(cells, original).alias(cells.name)
        for cells, original in zip(table.raw_cells, originals, strict=True)
    ]


def _restore_type(cells: pl.Series, original: Any) -> pl.Series:
    dtype = original.dtype
    if dtype.name == "category":
        categories = dtype.categories
        if categories.inferred_type == "string":
            return cells
        if categories.dtype.kind in "biuf":
            typed = pl.Series(categories.to_numpy())
        else:
            typed = _restore_type(
                pl.Series(list(map(str, categories)), dtype=pl.String), categories.to_series()
            )
        return typed.gather(pl.Series(original.array.codes).replace(-1, None))
    if getattr(getattr(dtype, "pyarrow_dtype", dtype), "tz", None) is not None:
        return _restore_time_zone(original)
    if hasattr(dtype, "pyarrow_dtype"):
        return pl.Series(original.array.__arrow_array__())
    if dtype.kind in "mM" and original.dt.unit == "ns":
        return pl.Series(original.to_numpy())
    if dtype.kind in "iuf" and hasattr(dtype, "numpy_dtype"):  # a nullable type, read as 64 bits
        return cells.cast(pl.Series(np.empty(0, dtype.numpy_dtype)).dtype)
    return _restore_objects(cells, original) if dtype.name == "object" else cells


def _restore_time_zone(original: Any) -> pl.Series:
    time_zone = original.dt.tz
    zone_name = "UTC" if time_zone == datetime.UTC else getattr(time_zone, "key", None)
    if zone_name is None:  # Polars has no type for a fixed offset such as +05:30
        text = [cell.isoformat() if is_set else None for cell, is_set in _pair_with_validity(original)]
        return pl.Series(text, dtype=pl.String)
    unit = "ns" if original.dt.unit == "ns" else "us"
    instants = original.dt.tz_convert("UTC").dt.tz_localize(None).to_numpy().astype(f"datetime64[{unit}]")
    return pl.Series(instants).dt.replace_time_zone("UTC").dt.convert_time_zone(zone_name)


def _restore_objects(cells: pl.Series, original: Any) -> pl.Series:
    """Convert Python objects of one scalar type to that type. Mixed types stay strings."""
    from pandas.api.types import infer_dtype

    if infer_dtype(original) not in ("boolean", "bytes", "date", "decimal", "floating", "integer", "time"):
        return cells
    objects = [cell if is_set else None for cell, is_set in _pair_with_validity(original)]
    typed = pl.Series(objects, strict=False)
    return typed if typed.to_list() == objects else cells


def _pair_with_validity(original: Any) -> zip[tuple[Any, bool]]:
    return zip(original, original.notna(), strict=True)
