"""The limit on the row count of in-memory input, checked before the rows are parsed or copied."""

from covey.exceptions import InputError

MAX_ROW_COUNT = 100_000_000


def validate_row_count(row_count: int, source_name: str) -> None:
    if row_count > MAX_ROW_COUNT:
        raise InputError(
            f"covey takes at most {MAX_ROW_COUNT:,} rows in memory, and {source_name} has {row_count:,}. "
            "Fit a sample, or pass a Dask collection or a directory of Parquet files."
        )
