"""Partitioned rows, and a deterministic map-reduce over them."""

import os
import time
from collections.abc import Callable, Collection
from contextvars import Context
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from importlib.util import find_spec
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.io import read_table
from covey.io.pandas_metadata import apply_pandas_metadata
from covey.out_of_core.parquet_directory import iter_parquet_files, list_parquet_slices, read_pandas_metadata
from covey.runtime import IntArray, get_thread_count, report_progress, use_threads
from covey.runtime.optional_dependencies import DASK_REQUIREMENT, make_missing_dependency_error
from covey.spatial.sparse import to_dense
from covey.stats.sample import to_float_matrix

_REDUCTION_FAN_IN = 4


def is_partitioned_source(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        return next(iter_parquet_files(Path(data).expanduser()), None) is not None
    return isinstance(data, PartitionedData) or (
        hasattr(data, "__dask_graph__") and hasattr(data, "npartitions")
    )


class Partition(NamedTuple):
    rows: Any  # an array of floats, or a pandas or Polars frame
    partition_index: int
    decimal: str | None
    weights: Any = None  # if passed as an array, not as a column
    pandas_metadata: str | None = None  # of a directory's Parquet files

    @property
    def source(self) -> Any:
        """The rows as a `Table` or an array."""
        if isinstance(self.rows, np.ndarray):
            return self.rows
        return apply_pandas_metadata(read_table(self.rows, decimal=self.decimal), self.pandas_metadata)

    def take_rows(self, indices: IntArray) -> Self:
        rows = self.rows.iloc[indices] if hasattr(self.rows, "iloc") else self.rows[indices]
        return self._replace(rows=rows, weights=None if self.weights is None else self.weights[indices])

    def concatenate_with(self, other: Self) -> Self:
        row_blocks = [self.rows, other.rows]
        weights = None if self.weights is None else np.concatenate([self.weights, other.weights])
        if isinstance(self.rows, np.ndarray):
            return self._replace(rows=np.concatenate(row_blocks), weights=weights)
        if hasattr(self.rows, "iloc"):
            import pandas as pd

            return self._replace(rows=pd.concat(row_blocks), weights=weights)
        import polars as pl

        return self._replace(rows=pl.concat(row_blocks, how="diagonal_relaxed"), weights=weights)


@dataclass(frozen=True, eq=False)
class PartitionedData:
    data: Any  # a Dask array with whole rows in each chunk, a Dask frame, or a list of `ParquetSlice`
    name: str
    columns: tuple[Any, ...] | None = None  # None for an array
    directory: Path | None = None
    decimal: str | None = None
    weights: Any = None  # a Dask array, in the same chunks as `data`
    pandas_metadata: str | None = None  # of a directory's first Parquet file

    @classmethod
    def from_source(cls, data: Any) -> PartitionedData:
        if isinstance(data, PartitionedData):
            return data
        if find_spec("dask") is None:
            raise make_missing_dependency_error("A directory of Parquet files needs Dask", DASK_REQUIREMENT)
        if isinstance(data, str | os.PathLike):
            directory = Path(data).expanduser().resolve()
            slices, columns = list_parquet_slices(directory)
            metadata = read_pandas_metadata(directory / slices[0].relative_path)
            return cls(slices, directory.name, columns, directory, pandas_metadata=metadata)
        if hasattr(data, "map_partitions") and hasattr(data, "index"):
            frame = data if hasattr(data, "columns") and data.ndim == 2 else data.to_frame()
            return cls(frame, "the table", tuple(frame.columns))
        if getattr(data, "ndim", 0) not in (1, 2) or data.dtype.kind not in "biuf":
            raise InputError(f"Expected a Dask frame, or a Dask array of rows of real numbers; got {data!r}.")
        rows = data[:, None] if data.ndim == 1 else data
        return cls(rows if rows.numblocks[1] == 1 else rows.rechunk({0: "auto", 1: -1}), "the array")

    @property
    def n_columns(self) -> int:
        return int(self.data.shape[1]) if self.columns is None else len(self.columns)

    def with_weights(self, weights: Any) -> PartitionedData:
        import dask.array

        if self.columns is not None:
            raise InputError(t"For a table in chunks, {Option('sample_weight')} must be a column name.")
        rows = self.data.compute_chunk_sizes() if np.isnan(self.data.shape[0]) else self.data
        if (shape := np.shape(weights)) != rows.shape[:1]:
            raise InputError(f"Expected one weight for each of the {len(rows)} rows; got the shape {shape}.")
        return replace(self, weights=dask.array.asarray(weights).rechunk(rows.chunks[:1]))

    def select_columns(self, names: Collection[str]) -> PartitionedData:
        """Return a view with only the columns `names`, so that a pass reads no others."""
        columns = [column for column in self.columns or () if str(column) in names]
        if len(columns) < len(set(names)):  # an array, or names that `read_table` has normalized
            return self
        if self.directory:
            data = [parquet_slice._replace(columns=columns) for parquet_slice in self.data]
        else:
            data = self.data[columns]
        return replace(self, data=data, columns=tuple(columns))

    def build_tasks(self, mapper: Callable[[Partition], Any], empty_result: Any = None) -> list[Any]:
        """Return a Dask task for each partition. That of an empty partition gives `empty_result`."""
        from dask import delayed

        job = _MapJob(mapper, self.decimal, empty_result, self.pandas_metadata)
        shared_job = delayed(job, traverse=False)  # sent to each worker once
        return [delayed(_map_partition)(shared_job, *arguments) for arguments in self._task_arguments]

    def map_reduce[T](self, stage: str, mapper: Callable[[Partition], T], reducer: Callable[[T, T], T]) -> T:
        """Reduce adjacent results in a fixed tree, so the result is bit-identical under any scheduling."""
        from dask import delayed

        tasks = self.build_tasks(mapper)
        while len(tasks) > 1:
            groups = batched(tasks, _REDUCTION_FAN_IN, strict=False)
            tasks = [delayed(partial(_reduce_results, reducer))(*group) for group in groups]
        try:
            result: T | None = _compute_task(tasks[0], stage)
        except _PartitionError as error:
            raise InputError(error.args[0]) from error
        if result is None:
            raise InputError(f"There is no row of data in {self.name}.")
        return result

    @cached_property
    def _task_arguments(self) -> list[tuple[Any, ...]]:
        """Each partition's lazy rows, index, name for error messages, and lazy weights."""
        if self.directory:
            return [
                (parquet_slice.read_rows, index, str(parquet_slice), None)
                for index, parquet_slice in enumerate(self.data)
            ]
        chunks = self.data.to_delayed() if self.columns is not None else self.data.to_delayed().ravel()
        weights = [None] * len(chunks) if self.weights is None else self.weights.to_delayed()
        return [(rows, index, f"chunk {index}", weights[index]) for index, rows in enumerate(chunks)]


class _PartitionError(Exception):
    """Carries a `Diagnostic` from a worker to the caller."""


class _MapJob:
    """A plain class, because Dask would traverse a tuple or a dataclass in search of tasks."""

    def __init__(
        self,
        mapper: Callable[[Partition], Any],
        decimal: str | None,
        empty_result: Any,
        pandas_metadata: str | None,
    ) -> None:
        self.mapper = mapper
        self.decimal = decimal
        self.empty_result = empty_result
        self.pandas_metadata = pandas_metadata


def _map_partition(job: _MapJob, rows_or_reader: Any, index: int, name: str, weights: Any) -> Any:
    def run_mapper() -> Any:
        rows = rows_or_reader() if callable(rows_or_reader) else rows_or_reader
        if not rows.shape[0]:
            return job.empty_result
        if not hasattr(rows, "columns"):
            rows = to_float_matrix(to_dense(rows) if hasattr(rows, "tocsr") else rows)
        with use_threads(1):  # Dask already runs the partitions in parallel
            return job.mapper(Partition(rows, index, job.decimal, weights, job.pandas_metadata))

    try:
        return Context().run(run_mapper)  # an empty context, so that the caller's monitor is not called
    except ValueError as error:  # also from pandas or NumPy, on a partition with unexpected values
        cause = error.diagnostic if isinstance(error, InputError) else Diagnostic("invalid_input", str(error))
        raise _PartitionError(Diagnostic(cause.code, t"In {name}: {cause}", **cause.values)) from error


def _reduce_results[T](reducer: Callable[[T, T], T], *results: T | None) -> T | None:
    non_empty_results = [result for result in results if result is not None]
    return reduce(reducer, non_empty_results) if non_empty_results else None


def _compute_task(task: Any, stage: str) -> Any:
    """Run `task` on Dask's current scheduler: a distributed client, or else local threads."""
    from dask.base import get_scheduler

    report_progress(stage)
    client = getattr(get_scheduler(collections=[task]), "__self__", None)
    if not hasattr(client, "submit"):
        # Dask's callbacks are (start, start_state, pretask, posttask, finish).
        callbacks = (None, None, None, lambda *_: report_progress(stage), None)
        return task.compute(num_workers=get_thread_count(), callbacks=[callbacks])
    from distributed import KilledWorker

    future = client.compute(task)  # type: ignore[union-attr]
    try:
        while not future.done():  # `result(timeout=...)` can lose a result that arrives as it expires
            report_progress(stage)
            time.sleep(0.01)
        return future.result()
    except KilledWorker as error:
        raise InputError("Workers keep dying on one chunk. Use smaller chunks, or more memory.") from error
    finally:
        future.release()
