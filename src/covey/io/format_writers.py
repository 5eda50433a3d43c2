"""Writing a table and its added columns as delimited text or Parquet."""

import io
from pathlib import Path
from typing import IO, Any

import polars as pl

from covey.io.number_parsing import NUMBER_PATTERN
from covey.io.original_columns import get_original_columns, stringify_unsupported
from covey.io.table import Table

_FORMULA_PREFIX_PATTERN = r"^[=+\-@\t\r]"
# These may start with a sign, but are not formulas.
_SIGNED_CONSTANT_PATTERN = rf"{NUMBER_PATTERN}|^[-+]+$|^[-+](?i:inf|infinity)$"


def write_delimited_text(table: Table, added_columns: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        write_delimited(table, added_columns, file, is_tsv=path.suffix.lower() == ".tsv")


def write_delimited(
    table: Table, added_columns: pl.DataFrame, file: IO[bytes], *, is_tsv: bool = False
) -> None:
    has_decimal_comma = table.decimal == "," and table.separator is not None
    if is_tsv:
        separator = "\t"
    elif table.separator in (",", ";", "|"):
        separator = table.separator
    else:
        separator = ";" if has_decimal_comma else ","
    options: dict[str, Any] = {"separator": separator, "include_header": False}
    if has_decimal_comma:
        added_columns = added_columns.with_columns(
            pl.col(pl.Float32, pl.Float64).cast(pl.String).str.replace(r"\.", ",")
        )
    names = pl.Series([*(table.header or table.raw_cells.columns), *added_columns.columns], dtype=pl.String)
    columns = (
        table.raw_cells.get_columns() if table.pandas_frame is None else get_original_columns(table).values()
    )
    columns = list(map(stringify_unsupported, columns))
    if not table.is_delimited:
        names, columns = _escape_formulas(names), list(map(_escape_formulas, columns))
    header = pl.DataFrame([[name or None] for name in names]).cast(pl.String)
    # Polars writes only UTF-8.
    output = file if table.encoding == "utf-8" else io.BytesIO()
    header.write_csv(output, include_bom=table.has_bom, **options)
    pl.DataFrame([*columns, *added_columns]).write_csv(output, time_format="%H:%M:%S%.f", **options)
    if output is not file:
        from covey.io.text_encoding import encode_text

        output.seek(0)
        file.write(encode_text(output.read(), table.encoding))


def _escape_formulas(column: pl.Series) -> pl.Series:
    """Prefix an apostrophe to text that a spreadsheet would evaluate on opening the file."""
    if column.dtype != pl.String:
        return column
    indices = column.str.contains(_FORMULA_PREFIX_PATTERN).arg_true()
    indices = indices.filter(~column.gather(indices).str.contains(_SIGNED_CONSTANT_PATTERN))
    return column.clone().scatter(indices, "'" + column.gather(indices)) if len(indices) else column


def write_parquet(table: Table, added_columns: pl.DataFrame, path: Path) -> None:
    columns = {
        name: stringify_unsupported(column) if column.dtype == pl.Object else column
        for name, column in get_original_columns(table).items()
    }
    metadata = {"pandas": table.pandas_metadata} if table.pandas_metadata else None
    pl.DataFrame(columns | added_columns.to_dict()).write_parquet(path, metadata=metadata)
