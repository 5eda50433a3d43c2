"""The input's columns as outputs receive them. `Table.values`, the parsed copy, is never written."""

from collections import Counter

import polars as pl

from covey.io.column_names import make_unique_name
from covey.io.table import Table

_MANTISSA = r"(?:0|[1-9][0-9]*)(?:[.,][0-9]+)?|[.,][0-9]+"
# Only the scientific notation that programs print: 1000E1 and 2E3 are identifiers.
_SCIENTIFIC = r"[0-9](?:[.,][0-9]+[eE][-+]?|[eE][-+])[0-2]?[0-9]{1,2}"
_NUMBER_LITERAL = rf"^-?(?:{_MANTISSA}|{_SCIENTIFIC}|[iI]nf)$"
_NULL_LITERALS = ["", "na", "n/a", "#n/a", "nan", "null", "<na>", "\\n"]
FLOAT_DIGITS = 15  # every decimal number with this many significant digits survives float64


def get_original_columns(table: Table) -> dict[str, pl.Series]:
    """Return the cells by output name. Strings become numbers only if the source is untyped."""
    if table.pandas_frame is not None:
        from covey.io.pandas_columns import restore_pandas_types

        columns = restore_pandas_types(table)
    else:
        untyped_names = set(table.raw_cells.columns if table.is_delimited else table.mixed_columns)
        columns = [
            _cast_if_lossless(cells, values, table.is_delimited) if cells.name in untyped_names else cells
            for cells, values in zip(table.raw_cells, table.values, strict=True)
        ]
    return dict(zip(get_output_names(table), columns, strict=True))


def get_output_names(table: Table) -> list[str]:
    """Return the header verbatim. A frame needs unique names, so blank and repeated ones are replaced."""
    if table.header is None:
        return table.raw_cells.columns
    counts = Counter(table.header)
    if table.is_delimited or table.load_styled_rows is not None:
        del counts[""]
    unique_names = {name for name, count in counts.items() if count == 1}
    names = []
    for header_name, parsed_name in zip(table.header, table.raw_cells.columns, strict=True):
        if header_name in unique_names:
            names.append(header_name)
        elif parsed_name in unique_names:
            names.append(make_unique_name(parsed_name, [*unique_names, *table.raw_cells.columns, *names]))
        else:
            names.append(parsed_name)
    return names


def _cast_if_lossless(cells: pl.Series, values: pl.Series, is_delimited: bool) -> pl.Series:
    """Return numbers if each cell is a number literal or one spelling of null, and otherwise `cells`."""
    if cells.dtype != pl.String or not values.dtype.is_numeric():
        return cells
    if values.has_nulls():
        null_spellings = cells.filter(values.is_null()).str.strip_chars().fill_null("").unique()
        if len(null_spellings) > 1 or null_spellings[0].lower() not in _NULL_LITERALS:
            return cells
    if _is_round_trip_exact(cells, values):
        return values
    numbers = parse_number_literals(cells.str.strip_chars().set(values.is_null(), None))
    # In a text file, only the parsed copy shows whether 1,234 has a decimal or a thousands separator.
    return cells if numbers is None or (is_delimited and (numbers != values).any()) else numbers


def _is_round_trip_exact(cells: pl.Series, values: pl.Series) -> bool:
    """A fast sufficient test. Programs differ only in the scientific notation of floats: 1e-05 or 0.00001."""
    differs = cells != values.cast(pl.String)
    if not differs.any():
        return True
    return values.dtype.is_float() and cells.filter(differs).str.contains(f"^-?{_SCIENTIFIC}$").all()


def parse_number_literals(text: pl.Series) -> pl.Series | None:
    """Return `text` as Int64 or Float64, or None if that would lose part of any cell."""
    if not text.str.contains(_NUMBER_LITERAL).all():
        return None
    integers = text.cast(pl.Int64, strict=False)
    if integers.null_count() == text.null_count():
        return integers
    text = text.str.replace(",", ".", literal=True)
    floats = text.cast(pl.Float64)
    if _has_excess_precision(text, floats) or _has_version_numbers(text, floats):
        return None
    return floats


def _has_excess_precision(text: pl.Series, floats: pl.Series) -> bool:
    is_long = text.str.len_bytes() > FLOAT_DIGITS
    if not is_long.any():
        return False
    text, floats = text.filter(is_long), floats.filter(is_long)
    is_exact = (floats.cast(pl.String) == text) | text.str.contains("[eE]")
    return any(
        f"{number:.{len(cell.partition('.')[2])}f}".lstrip("-0") != cell.lstrip("-0")
        for cell, number in zip(text.filter(~is_exact), floats.filter(~is_exact), strict=True)
    )


def _has_version_numbers(text: pl.Series, floats: pl.Series) -> bool:
    """Return whether the column distinguishes 1.1 from 1.10."""
    is_padded = text.str.contains(r"\.[0-9]+0$").fill_null(False)
    if not is_padded.any():
        return False
    return bool(floats.filter(is_padded).is_in(floats.filter(~is_padded).drop_nulls().implode()).any())


def stringify_unsupported(column: pl.Series) -> pl.Series:
    """Convert types that text files and workbooks lack, such as lists and durations, to strings."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration)):
        return column
    return pl.Series(
        column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String
    )
