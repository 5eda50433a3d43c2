"""The start of the pipeline, where the kind of input is decided."""

import os
from dataclasses import replace
from pathlib import Path

from covey.io import Table
from covey.out_of_core.dataset import PartitionedDataset
from covey.pipeline.array_dataset import ArrayDataset, count_rows
from covey.pipeline.dataset import Dataset
from covey.pipeline.graph_dataset import GraphDataset, resolve_graph
from covey.pipeline.options import ReadOptions
from covey.pipeline.table_dataset import TableDataset
from covey.runtime.row_limit import validate_row_count
from covey.single_cell.dataset import CellDataset

# The first class whose `can_load` accepts the input loads it.
DATASET_CLASSES: tuple[type[Dataset], ...] = (
    PartitionedDataset,
    CellDataset,
    GraphDataset,
    TableDataset,
    ArrayDataset,
)


def detect_dataset_class(data: object, *, in_memory: bool = False) -> type[Dataset]:
    """The class that loads `data`. A table may still turn out to be a graph once it is read."""
    if isinstance(data, Dataset):
        return type(data)
    candidates = (candidate for candidate in DATASET_CLASSES if candidate.is_in_memory or not in_memory)
    return next(candidate for candidate in candidates if candidate.can_load(data))


def load_dataset(data: object, options: ReadOptions, *, in_memory: bool = False) -> Dataset:
    """Read anything that `covey.cluster` accepts.

    A `Dataset` keeps its kind, unless `options` explicitly declare it a graph.
    in_memory: for a caller that cannot process partitions. A Dask array is then loaded as an ordinary array.
    """
    if isinstance(data, Dataset):
        return resolve_graph(data, replace(options, edge_detection="off"))
    dataset_class = detect_dataset_class(data)
    if dataset_class.is_in_memory and (row_count := count_rows(data)) is not None:
        validate_row_count(row_count, "the input")
    if in_memory and not dataset_class.is_in_memory:
        dataset_class = detect_dataset_class(data, in_memory=True)
    return resolve_graph(dataset_class.from_input(data, options), options)


def list_input_paths(data: object) -> list[Path]:
    """The files or directories that `data` names or was read from."""
    if isinstance(data, str | os.PathLike):
        return [Path(data).expanduser()]
    if isinstance(data, Table):
        data = TableDataset(data)
    return list(data.input_paths) if isinstance(data, Dataset) else []
