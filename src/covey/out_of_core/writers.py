"""Computing output columns for every partition: as arrays, a Dask frame or a directory of Parquet files."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covey.io import build_labeled_frame, write_labeled_table
from covey.out_of_core.parquet_directory import create_directory_atomically, validate_output_directory
from covey.out_of_core.partitions import Partition, PartitionedData
from covey.pipeline.dataset import OutputColumns, OutputColumnsFunction


def collect_output_columns(
    partitions: PartitionedData, compute_columns: OutputColumnsFunction
) -> OutputColumns:
    mapper = partial(_compute_partition_columns, compute_columns)
    outputs = partitions.map_reduce("Computing output columns", mapper, list.__add__)
    return {name: np.concatenate([output[name] for output in outputs]) for name in outputs[0]}


def build_dask_frame(
    partitions: PartitionedData, compute_columns: OutputColumnsFunction, example: Partition
) -> Any:
    """Return a lazy frame with the columns added. The first row of `example` determines its schema."""
    import dask.dataframe

    empty_frame = _build_pandas_frame(compute_columns, example.take_rows(np.arange(1))).iloc[:0]
    tasks = partitions.build_tasks(partial(_build_pandas_frame, compute_columns), empty_result=empty_frame)
    with dask.config.set({"dataframe.convert-string": False}):  # it would also convert dates and lists
        return dask.dataframe.from_delayed(tasks, meta=empty_frame, verify_meta=False)


def write_parquet_directory(
    partitions: PartitionedData, compute_columns: OutputColumnsFunction, path: Path
) -> dict[str, str]:
    """Write a directory with the input's layout. Return the name under which each new column was written."""
    assert partitions.directory is not None
    validate_output_directory(path, partitions.directory)
    with create_directory_atomically(path, partitions.data) as staging_directory:
        paths = [staging_directory / parquet_slice.output_path for parquet_slice in partitions.data]
        return partitions.map_reduce(
            "Writing", partial(_write_partition, compute_columns, paths), dict.__or__
        )


def _compute_partition_columns(
    compute_columns: OutputColumnsFunction, partition: Partition
) -> list[OutputColumns]:
    return [compute_columns(partition.source)]


def _build_pandas_frame(compute_columns: OutputColumnsFunction, partition: Partition) -> Any:
    source = partition.source
    frame = build_labeled_frame(source, compute_columns(source))
    if hasattr(frame, "iloc"):
        return frame
    pandas_frame = frame.to_pandas(date_as_object=True)
    for column in frame:
        if column.dtype.is_integer() and column.has_nulls():  # float64 would round long identifiers
            pandas_frame[column.name] = column.to_pandas(use_pyarrow_extension_array=True)
    return pandas_frame


def _write_partition(
    compute_columns: OutputColumnsFunction, paths: list[Path], partition: Partition
) -> dict[str, str]:
    source = partition.source
    columns = compute_columns(source)
    written_names = write_labeled_table(source, columns, paths[partition.partition_index])
    return dict(zip(columns, written_names, strict=True))
