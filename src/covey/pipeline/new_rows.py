"""Converting a dict or a pandas Series of new data to a table, for `predict` and `transform`."""

import datetime
import sys
from collections.abc import Mapping
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.exceptions import InputError
from covey.preprocessing.preprocessor import Preprocessor
from covey.spatial.sparse import is_sparse
from covey.stats.index_alignment import get_index

if TYPE_CHECKING:
    import polars as pl

_CELL_TYPES = (str, int, float, Decimal, datetime.date, datetime.time, datetime.timedelta, list)


def convert_new_rows(new: Any, preprocessor: Preprocessor) -> tuple[Any, Any]:
    """Return `new` as `load_dataset` takes it, and the pandas index of its rows or None."""
    if isinstance(new, Mapping) and not is_sparse(new):  # SciPy's DOK matrix is a dict
        return _convert_mapping(new, preprocessor), None
    index = get_index(new)
    if index is None or new.ndim != 1 or not _is_row(new, preprocessor):
        return new, index
    if not index.is_unique:
        raise InputError("A Series is read as one row, but its index repeats a label. Pass a data frame.")
    row_index = None if new.name is None else sys.modules["pandas"].Index([new.name])
    return _convert_mapping(new.to_dict(), preprocessor), row_index


def _is_row(series: Any, preprocessor: Preprocessor) -> bool:
    """A Series is a column only for a fit of one column, and if its index does not name that column."""
    if (preprocessor.array_width or len(preprocessor.used_columns)) > 1:
        return True
    return any(name in series.index for name in preprocessor.used_columns)


def _convert_mapping(values: Mapping[Any, Any], preprocessor: Preprocessor) -> pl.DataFrame:
    """One row, unless every value is a sequence that is not a vector cell."""
    import polars as pl

    if not values:
        raise InputError("The new row is empty. Pass a value for each column that the fit used.")
    features = set(preprocessor.original_feature_names)
    cells = {str(name): _convert_cell(value) for name, value in values.items()}
    is_table = all(isinstance(cell, list) and f"{name}[0]" not in features for name, cell in cells.items())
    columns = cells if is_table else {name: [cell] for name, cell in cells.items()}
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise InputError(f"The dict's lists must have equal lengths; got {min(lengths)} and {max(lengths)}.")
    frame = pl.DataFrame(columns, strict=False)
    return frame.with_columns(pl.col(pl.Null).cast(pl.String))


def _convert_cell(value: Any) -> Any:
    """`value` as a built-in type that Polars accepts, with None for each kind of missing value."""
    if np.iterable(value) and not isinstance(value, str | bytes | Mapping):
        return [*map(_convert_cell, value)]
    if isinstance(value, np.datetime64 | np.timedelta64):  # item() of nanoseconds is an integer
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.generic):
        value = value.item()
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and pandas.isna(value)) or value != value:
        return None
    return value if isinstance(value, _CELL_TYPES) else str(value)
