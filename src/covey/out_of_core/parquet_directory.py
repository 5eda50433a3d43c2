"""Directories of Parquet files: splitting one into partitions, and writing one with the same layout."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from covey.exceptions import InputError
from covey.formatting import format_list
from covey.runtime import report_progress, temporary_directory
from covey.runtime.atomic_write import make_write_error

_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_HIDDEN_PREFIXES = (".", "_")  # used by writers for checksums, logs and incomplete output
_MAX_VALUES_PER_SLICE = 4_000_000  # rows times columns


class ParquetSlice(NamedTuple):
    """A range of rows of one Parquet file."""

    directory: Path
    relative_path: Path
    start_row: int
    row_count: int
    file_row_count: int
    columns: Sequence[str] | None = None

    def __str__(self) -> str:
        if not self.start_row:
            return str(self.relative_path)
        return f"{self.relative_path}, counting from its row {self.start_row + 1:,}"

    @property
    def output_path(self) -> Path:
        """The relative path of the labeled copy. The slices of one file sort in row order."""
        path = self.relative_path
        stem = path.stem if path.suffix == ".parquet" else path.name
        if self.row_count < self.file_row_count:
            digit_count = len(str(self.file_row_count))
            stem += f"-{self.start_row:0{digit_count}}"
        return path.with_name(f"{stem}.parquet")

    def read_rows(self) -> Any:
        from covey.io.time_zones import format_fixed_offsets

        with _scan_parquet(self.directory / self.relative_path) as frame:
            rows = frame.select(self.columns or "*").slice(self.start_row, self.row_count).collect()
            return format_fixed_offsets(rows)


def iter_parquet_files(directory: Path) -> Iterator[Path]:
    """Yield the relative paths of the Parquet files under `directory`, skipping hidden entries."""
    for parent, subdirectories, file_names in os.walk(directory, followlinks=True):
        subdirectories[:] = [name for name in subdirectories if not name.startswith(_HIDDEN_PREFIXES)]
        for name in file_names:
            if name.lower().endswith(_PARQUET_SUFFIXES) and not name.startswith(_HIDDEN_PREFIXES):
                yield Path(parent, name).relative_to(directory)


def list_parquet_slices(directory: Path) -> tuple[list[ParquetSlice], tuple[str, ...]]:
    """Return the slices in natural order of their paths (part.2 before part.10), and the column names."""
    import polars as pl

    paths = sorted(iter_parquet_files(directory), key=lambda path: (_pad_numbers(path.as_posix()), path))
    slices: list[ParquetSlice] = []
    columns: list[str] = []
    for index, path in enumerate(paths):
        report_progress("Reading", index, len(paths))
        with _scan_parquet(directory / path) as frame:
            file_columns = frame.collect_schema().names()
            n_rows = frame.select(pl.len()).collect().item()
        if not n_rows:
            continue
        columns = columns or file_columns
        if mismatched_columns := sorted({*file_columns} ^ {*columns}):
            raise InputError(
                f"{path} and {slices[0].relative_path} have different columns: "
                f"only one has {format_list(mismatched_columns)}. "
                "Keep each table's files in a separate directory."
            )
        max_rows = max(1, _MAX_VALUES_PER_SLICE // max(1, len(file_columns)))
        for start in range(0, n_rows, max_rows):
            slices.append(ParquetSlice(directory, path, start, min(max_rows, n_rows - start), n_rows))
    if not slices:
        raise InputError(f"There is no row of data in {directory}.")
    return slices, tuple(columns)


def _pad_numbers(text: str) -> str:
    return re.sub(r"\d+", lambda match: match[0].zfill(30), text)


def read_pandas_metadata(path: Path) -> str | None:
    import polars as pl

    with path.open("rb") as file:
        return pl.read_parquet_metadata(file).get("pandas")


@contextmanager
def _scan_parquet(path: Path) -> Iterator[Any]:
    """Yield a Polars lazy frame, and convert errors in reading it to `InputError`."""
    import polars as pl

    from covey.io.time_zones import allow_fixed_offsets

    try:
        with allow_fixed_offsets():
            yield pl.scan_parquet(path, glob=False, hive_partitioning=False)
    except FileNotFoundError:
        raise InputError(f"Cannot find {path}. Every worker must have access to that same path.") from None
    except pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError:
        raise InputError(f"{path} is not a Parquet file, or it is damaged. Save it again.") from None


def validate_output_directory(path: Path, input_directory: Path) -> None:
    """Reject a `path` that is not writable, or where the output would mix with other files."""
    parent = path.resolve().parent
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx") or str(path) == "-":
        raise InputError(f"Cannot write {path}: the output is a set of Parquet files. Name a new directory.")
    if path.resolve().is_relative_to(input_directory):
        raise InputError(f"Cannot write {path}: it is within the input directory. Choose a path outside it.")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"Cannot write {path}: it exists already. Remove it, or name a new directory.")
    if not (parent.is_dir() and os.access(parent, os.W_OK)):
        raise InputError(f"Cannot write {path}: {path.parent} is missing or read-only. Choose another path.")


@contextmanager
def create_directory_atomically(path: Path, slices: Sequence[ParquetSlice]) -> Iterator[Path]:
    """Yield a temporary directory, which is renamed to `path` once it has an output file for every slice."""
    target = path.resolve()
    output_paths = {parquet_slice.output_path for parquet_slice in slices}
    if len(output_paths) < len(slices):
        raise InputError(f"Cannot write {path}: two input files map to the same output name. Rename one.")
    prefix = f"{target.name}.unfinished-"
    try:
        with temporary_directory(target.parent, prefix, mode=0o777) as staging_directory:
            for output_path in output_paths:
                (staging_directory / output_path).parent.mkdir(parents=True, exist_ok=True)
            yield staging_directory
            if output_paths != set(iter_parquet_files(staging_directory)):
                raise InputError(
                    f"Cannot write {path}: the workers do not share it. Choose a path on a shared filesystem."
                )
            for partial_file in staging_directory.rglob(".covey-*"):  # left by a worker that died
                partial_file.unlink()
            if target.exists():
                target.rmdir()
            staging_directory.rename(target)
    except OSError as error:
        raise make_write_error(path, str(error.strerror or error)) from None
    except InputError as error:
        # A worker's write error names a file in the staging directory, which no longer exists.
        if "unwritable_path" not in error.diagnostic.values:
            raise
        raise make_write_error(path, error.diagnostic.values["reason"]) from None
