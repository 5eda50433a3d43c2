"""The data sources of a request: the initial data, an upload, a gallery data set or a generated mixture."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from covey.datasets import gallery, gaussian_mixture
from covey.exceptions import InputError
from covey.io import Table
from covey.io.edge_detection import find_endpoint_columns
from covey.loading import detect_dataset_class, load_dataset
from covey.pipeline.array_dataset import ArrayDataset
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import READ_OPTIONS, ReadOptions, reject_unknown_options
from covey.runtime import IntArray, make_unknown_name_error, write_atomically
from covey.validation.ground_truth import encode_truth_labels
from covey.web.uploads import INITIAL_DATA_FILE, get_upload_path

SOURCE_READ_OPTIONS = (*READ_OPTIONS, "edges")
MIXTURE_OPTIONS = ("n_clusters", "n_points", "n_dimensions", "separation", "uncorrelated", "random_state")
MAX_TRUTH_CLASSES = 1000


class TruthLabels(NamedTuple):
    labels: IntArray
    names: list[str]  # of each class


@dataclass(frozen=True, eq=False)
class WorkbenchDataset:
    data: Any  # a `Dataset`, or the unread input of a kind that cannot be pickled for a worker
    name: str
    file_name: str | None = None  # the path in exported code
    read_options: Mapping[str, Any] = field(default_factory=dict)
    labels: IntArray | None = None  # the true classes of generated data
    caption: str = ""

    @property
    def dataset(self) -> Dataset | None:
        return self.data if isinstance(self.data, Dataset) else None

    @property
    def table(self) -> Table | None:
        return None if self.dataset is None else self.dataset.table

    @property
    def is_graph(self) -> bool:
        return self.dataset is not None and self.dataset.graph is not None

    @cached_property
    def matrix(self) -> Any:
        return None if self.dataset is None else self.dataset.matrix

    def get_truth(self, column: str | None) -> TruthLabels | None:
        """The true classes: the generator's, or else those in `column`."""
        if self.labels is not None:
            return TruthLabels(self.labels, [f"group {label}" for label in range(self.labels.max() + 1)])
        if not column or self.table is None:
            return None
        labels, names = encode_truth_labels(self.table.get_label_column(column))
        if not 0 < len(names) <= MAX_TRUTH_CLASSES:
            raise InputError(
                f"Column {column!r} has {len(names):,} distinct values. "
                f"Known groups need 1 to {MAX_TRUTH_CLASSES:,}; choose another column."
            )
        return TruthLabels(labels, names)


def open_source(source: Mapping[str, Any], directory: Path) -> WorkbenchDataset:
    kind = source["kind"]
    if kind == "gallery":
        example = gallery(source["name"])
        return WorkbenchDataset(
            ArrayDataset(example.points), example.name, labels=example.labels, caption=example.caption
        )
    if kind == "mixture":
        mixture = gaussian_mixture(**select_options(source, MIXTURE_OPTIONS))
        return WorkbenchDataset(ArrayDataset(mixture.points), "a generated mixture", labels=mixture.labels)
    if kind == "upload":
        path = get_upload_path(directory, source["key"])
        display_name = source.get("name", path.name)  # from the page, so never opened as a path
        return read_workbench_dataset(path, select_options(source, SOURCE_READ_OPTIONS), display_name)
    if kind != "given" or not (directory / INITIAL_DATA_FILE).exists():
        raise make_unknown_name_error("data source", kind, ["gallery", "mixture", "upload"])
    with (directory / INITIAL_DATA_FILE).open("rb") as file:
        initial_data: WorkbenchDataset = pickle.load(file)  # this server wrote it, in a private directory
    return initial_data


def save_initial_data(directory: Path, data: Any, read_options: Mapping[str, Any]) -> None:
    """Read `data` in the server process, so that errors reach the caller of `serve`, and store it."""
    reject_unknown_options(read_options, SOURCE_READ_OPTIONS)
    file_name = str(data) if isinstance(data, str | os.PathLike) else None
    dataset = read_workbench_dataset(data, select_options(read_options, SOURCE_READ_OPTIONS), file_name)
    with write_atomically(directory / INITIAL_DATA_FILE) as temporary_path, temporary_path.open("wb") as file:
        pickle.dump(dataset, file, pickle.HIGHEST_PROTOCOL)


def read_workbench_dataset(
    data: Any, read_options: Mapping[str, Any], file_name: str | None
) -> WorkbenchDataset:
    """Decide here whether a table is an edge list, so that every method gets the same data set."""
    name = Path(file_name).name if file_name else "your data"
    read_options = dict(read_options)
    if not detect_dataset_class(data).is_picklable:
        return WorkbenchDataset(data, name, file_name)
    if read_options.get("edges") == "no":
        read_options["edges"] = False
    dataset = load_dataset(data, ReadOptions(**read_options, edge_detection="strict"), in_memory=True)
    if dataset.table is not None and dataset.graph is None and find_endpoint_columns(dataset.table):
        # The exported code must not detect an edge list either.
        read_options["edges"] = False
    return WorkbenchDataset(dataset, name, file_name, read_options)


def select_options(options: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """The entries of `options` that are in `names` and are not None."""
    return {name: options[name] for name in names if options.get(name) is not None}
