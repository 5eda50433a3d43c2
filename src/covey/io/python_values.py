"""Converting a list of Python objects, such as JSON values or node attributes, to a column."""

from typing import Any

import polars as pl

from covey.io.vector_columns import convert_vector_objects

_MAX_EXACT_INTEGER = 2**53  # in a float


def convert_python_values(values: list[Any]) -> pl.Series:
    """Return numbers, Booleans or vectors if all values are such, and else strings. None is null."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types in ({bool}, {float}, {str}):
        return pl.Series(values)
    if value_types <= {int, float}:
        limit = _MAX_EXACT_INTEGER if float in value_types else 2**63
        if all(abs(value) < limit for value in values if isinstance(value, int)):
            return pl.Series(values, dtype=pl.Float64 if float in value_types else pl.Int64, strict=False)
    elif (vectors := convert_vector_objects("", values)) is not None:
        return vectors
    return pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
