"""The data sets of a comparison, each read and prepared once."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from covey.comparison.sweeps.planning import is_true_cluster_count
from covey.datasets import GALLERY, gallery
from covey.datasets.labeled_points import LabeledPoints
from covey.diagnostics import Diagnostic, Option
from covey.exceptions import InputError
from covey.io import Table
from covey.io.column_names import make_unique_name
from covey.loading import detect_dataset_class, list_input_paths, load_dataset
from covey.methods.core import Method
from covey.metrics.labels import encode_labels
from covey.pipeline.dataset import Dataset, PreparedData
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.runtime import IntArray, report_progress
from covey.runtime.memoization import compute_fingerprint
from covey.spatial.sparse import is_sparse
from covey.validation.label_leakage import exclude_label_leaking_columns

MISSING_TRUTH_LABEL = -2
DEFAULT_DATASET_NAME = "data"

_DATA_FILE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".npy", ".gml", ".graphml", ".edges")


@dataclass(frozen=True, eq=False)
class ComparisonDataset:
    name: str
    prepared: PreparedData
    sparse_prepared: PreparedData | None  # for the methods that take a sparse matrix as it is
    content_hash: str  # a fingerprint of every input to a run
    truth: IntArray | None  # each row's true class: -1 for noise, or MISSING_TRUTH_LABEL
    caption: str  # shown with every plot and score of this data set

    def get_skip_reason(self, method: Method[Any]) -> Diagnostic | None:
        """Why `method` cannot run on this data set, or None if it can."""
        if self.prepared.dataset.graph is not None:
            if method.accepts_graphs:
                return None
            return Diagnostic("requires_points", "Points are required, and this is a graph.")
        metric = self.prepared.preprocessor.distance.metric
        if metric not in method.metrics:
            return Diagnostic("unsupported_metric", f"The {metric} metric is not supported.")
        if self.n_rows > method.max_rows:
            return Diagnostic("too_many_rows", f"The limit is {method.max_rows:,} rows.")
        return None

    def get_prepared_data(self, method: Method[Any]) -> PreparedData:
        if method.accepts_sparse and self.sparse_prepared is not None:
            return self.sparse_prepared
        return self.prepared

    def resolve_params(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """`params`, with n_clusters="true" replaced by the number of true classes."""
        resolved = dict(params)
        if is_true_cluster_count(params.get("n_clusters")):
            assert self.truth is not None
            resolved["n_clusters"] = max(1, int(self.truth.max()) + 1)
        return resolved

    @property
    def n_rows(self) -> int:
        return self.prepared.row_count

    @property
    def is_unchanged(self) -> bool:
        """False if the user has since written to the input array, which the prepared points may share."""
        return self.content_hash == _hash_contents(self.prepared, self.sparse_prepared)


def collect_sources(data: Any) -> dict[str, Any]:
    """The data sets in `data` by name. Each is an input of `covey.cluster`, or `LabeledPoints`."""
    sources = {}
    if isinstance(data, Mapping) and not is_sparse(data):  # SciPy's DOK matrix is a dict
        sources = {str(name): _resolve_gallery_name(source) for name, source in data.items()}
    else:
        for item in data if _is_dataset_sequence(data) else [data]:
            for source in _expand_source(item):
                sources[make_unique_name(_get_source_name(source), sources)] = source
    if not sources:
        raise InputError(
            "There is no data to compare methods on. Give a file, a frame, an array or a directory."
        )
    return sources


def get_source_paths(sources: Mapping[str, Any]) -> list[Path]:
    return [path for source in sources.values() for path in list_input_paths(source)]


def load_comparison_dataset(
    name: str, data: Any, truth: Any, read_options: ReadOptions, options: PreprocessOptions
) -> ComparisonDataset:
    """Read and preprocess `data`, without the columns that hold or leak `truth`."""
    report_progress(f"Reading {name}" if name.isprintable() else "Reading")
    caption = ""
    if isinstance(data, LabeledPoints):
        caption = getattr(data, "caption", "")
        truth = data.labels if truth is None else truth
        data = data.points
    if not detect_dataset_class(data).supports_comparison:
        raise InputError(
            "Methods are compared on a table, an array or a graph in memory. "
            "Pass a sample of the rows, or the components of the cells."
        )
    dataset = load_dataset(data, read_options.with_edge_detection(options))
    truth, weights = dataset.align_rows(truth=truth, sample_weight=options.sample_weight)
    options = replace(options, sample_weight=weights)
    if isinstance(truth, str):
        truth = dataset.get_label_column(truth)
        options = dataset.exclude_label_columns(options, truth.name)
    elif truth is not None:
        options = exclude_label_leaking_columns(
            dataset, options, encode_labels(truth).to_cluster_codes().codes
        )
    prepared = dataset.preprocess(options)
    sparse_prepared = dataset.preprocess(options, keep_sparse=True) if is_sparse(dataset.rows) else None
    true_labels = None if truth is None else _encode_truth(truth, prepared.row_count)
    content_hash = _hash_contents(prepared, sparse_prepared)
    return ComparisonDataset(name, prepared, sparse_prepared, content_hash, true_labels, caption)


def _hash_contents(prepared: PreparedData, sparse_prepared: PreparedData | None) -> str:
    """Includes the order of a graph's node names, because they break ties."""
    graph = prepared.dataset.graph
    context = prepared.preprocessor.distance if graph is None else graph.rank_node_names()
    sparse_features = None if sparse_prepared is None else sparse_prepared.features
    return compute_fingerprint(prepared.features, sparse_features, prepared.weights, context)


def _encode_truth(truth: Any, n_rows: int) -> IntArray:
    encoded = encode_labels(truth)
    if len(encoded.codes) != n_rows:
        raise InputError(
            t"{Option('truth')} needs a label for each of the {n_rows:,} rows; got {len(encoded.codes):,}."
        )
    is_missing_class = [label is None or label != label for label in encoded.classes.tolist()]  # None or NaN
    is_missing = np.array(is_missing_class)[encoded.codes]
    if is_missing.all():
        raise InputError(t"Every label in {Option('truth')} is missing. Name another column, or omit it.")
    return np.where(is_missing, MISSING_TRUTH_LABEL, encoded.to_cluster_codes().codes)


def _is_dataset_sequence(data: Any) -> bool:
    """Whether `data` is a sequence of data sets, as opposed to one array written as a list of rows."""
    return isinstance(data, list | tuple) and not any(map(_is_row_or_scalar, data))


def _is_row_or_scalar(item: Any) -> bool:
    if isinstance(item, list | tuple | int | float):
        return True
    return hasattr(item, "shape") and len(item.shape) < 2


def _expand_source(source: Any) -> list[Any]:
    """The data files of a directory, every data set for "gallery", and otherwise the source alone."""
    if not isinstance(source, str | os.PathLike):
        return [source]
    path = Path(source).expanduser()
    if path.is_dir():
        return _list_data_files(path)
    if source == "gallery" and not path.exists():
        return [gallery(name) for name in GALLERY]
    return [_resolve_gallery_name(source)]


def _list_data_files(directory: Path) -> list[Path]:
    """Omits hidden files and Excel's lock files."""
    visible_paths = [path for path in sorted(directory.iterdir()) if not path.name.startswith((".", "~$"))]
    data_paths = [
        path for path in visible_paths if path.suffix.lower() in _DATA_FILE_SUFFIXES and path.is_file()
    ]
    if not data_paths:
        raise InputError(
            f"The directory {directory} holds no data file. "
            f"Supported suffixes: {', '.join(_DATA_FILE_SUFFIXES)}."
        )
    return data_paths


def _resolve_gallery_name(source: Any) -> Any:
    if isinstance(source, str) and source.startswith("gallery:"):
        return gallery(source.removeprefix("gallery:"))
    return source


def _get_source_name(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if str(source) == "-" else Path(source).name
    if isinstance(source, Dataset | Table | LabeledPoints):
        return getattr(source, "name", None) or DEFAULT_DATASET_NAME
    return DEFAULT_DATASET_NAME
