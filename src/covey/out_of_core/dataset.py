"""Partitioned rows as input: a Dask array or frame, or a directory of Parquet files."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from covey.diagnostics import Diagnostic, Message, Option
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import InputError
from covey.io import Table, read_table
from covey.io.column_names import resolve_column_name
from covey.io.pandas_metadata import apply_pandas_metadata
from covey.methods.core import Assignment, FitResult, Method
from covey.out_of_core.gmm import fit_partitioned_gmm
from covey.out_of_core.kmeans import fit_partitioned_kmeans
from covey.out_of_core.partitioned_points import PartitionedPoints
from covey.out_of_core.partitions import PartitionedData, is_partitioned_source
from covey.out_of_core.predict import assign_partitions, collect_assignment_notes
from covey.out_of_core.preprocessing import preprocess_partitions, sample_partitions
from covey.out_of_core.sampling import RowSample, collect_all_rows
from covey.out_of_core.writers import build_dask_frame, collect_output_columns, write_parquet_directory
from covey.pipeline.array_dataset import ArrayDataset
from covey.pipeline.dataset import (
    Dataset,
    EmbeddedRows,
    OutputColumns,
    OutputColumnsFunction,
    PreparedData,
    expand_points,
    make_array_column_error,
)
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.pipeline.predict import FittedModel
from covey.pipeline.table_dataset import TableDataset
from covey.pipeline.units import has_row_count_params
from covey.runtime import report_progress

_PARTITIONED_FIT_FUNCTIONS: dict[str, Callable[..., FitResult]] = {
    "kmeans": fit_partitioned_kmeans,
    "gmm": fit_partitioned_gmm,
}


@dataclass(frozen=True, eq=False)
class PartitionedDataset(Dataset):
    partitions: PartitionedData
    decimal: str | None = None

    kind_name = "data in chunks"
    is_in_memory = False
    supports_comparison = False
    can_be_graph = False

    @classmethod
    def can_load(cls, data: object) -> bool:
        return is_partitioned_source(data)

    @classmethod
    def from_input(cls, data: Any, options: ReadOptions) -> Self:
        if options.has_precomputed_affinity:
            raise InputError(
                "A precomputed affinity matrix cannot be processed in chunks. Load it into memory first."
            )
        file_options = options.to_file_keywords() | {"layer": options.layer, "edges": options.edges or None}
        for name, value in file_options.items():
            if value is not None and name != "decimal":
                raise InputError(t"{Option(name)} applies only to a single file. Omit it.")
        return cls(PartitionedData.from_source(data), options.decimal)

    @property
    def name(self) -> str:
        return self.partitions.name

    @property
    def rows(self) -> PartitionedData:
        return self.partitions

    @cached_property
    def column_names(self) -> Sequence[str]:
        if self.partitions.directory is None:
            return [str(column) for column in self.partitions.columns or ()]
        first_row = read_table(self.partitions.data[0]._replace(row_count=1).read_rows())
        return apply_pandas_metadata(first_row, self.partitions.pandas_metadata).values.columns

    def resolve_column_name(self, name: str) -> str:
        if self.partitions.columns is None:
            raise make_array_column_error(name)
        return resolve_column_name(name, self.column_names)

    def validate_output(self, path: Path) -> None:
        """`write_parquet_directory` validates the directory."""

    def write_computed_columns(self, function: OutputColumnsFunction, path: Path) -> dict[str, str]:
        return write_parquet_directory(self.partitions, function, path)

    def preprocess(
        self, options: PreprocessOptions, *, keep_sparse: bool = False, max_sample_rows: int | None = None
    ) -> PreparedPartitions:
        partitions = self.partitions
        weight_column = None
        if isinstance(options.sample_weight, str):
            weight_column = self.resolve_column_name(options.sample_weight)
            options = options.exclude_columns(weight_column)
        elif options.sample_weight is not None:
            partitions = partitions.with_weights(options.sample_weight)
        sampled = sample_partitions(partitions, self.decimal, max_sample_rows)
        report_progress("Preparing the data")
        preprocessor, features = preprocess_partitions(sampled, **options.to_preprocessor_keywords())
        all_points = PartitionedPoints.from_partitions(sampled.partitions, preprocessor, weight_column)
        weights = None
        if options.sample_weight is not None:
            # This pass names the partition of an invalid weight.
            all_points.partitions.map_reduce("Checking the weights", all_points.reader.sum_weights, max)
            weights = all_points.reader.get_weights(sampled.row_sample.partition, sampled.source)
            if not weights.any():
                raise InputError("Every weight is zero in the sample. Remove the rows of zero weight first.")
        sample = _to_dataset(sampled.source)
        return PreparedPartitions(
            sample, preprocessor, features, weights, sampled.partitions, sampled.row_sample, all_points
        )

    def embed_rows(self, spec: EmbeddingSpec, options: PreprocessOptions) -> EmbeddedRows:
        prepared = self.preprocess(replace(options, reduce=spec))
        notes = []
        if not prepared.row_sample.has_all_rows:
            subject = "the plots show" if spec.method == "pca" else "the fit and the plots use"
            text = f"Every row is embedded, a chunk at a time; {subject} a sample."
            notes.append(Diagnostic("partitioned_embedding", text))
        return EmbeddedRows(spec, prepared, expand_points(prepared.features), notes)

    def sample_rows(self) -> Dataset:
        """A random sample of the rows, in memory."""
        return _to_dataset(sample_partitions(self.partitions, self.decimal, None).source)

    def assign_rows(self, model: FittedModel) -> tuple[Assignment, list[Message]]:
        return assign_partitions(self.partitions, model), self.collect_assignment_notes(model)

    def collect_assignment_notes(self, model: FittedModel) -> list[Message]:
        return collect_assignment_notes(self.partitions, model.preprocessor)

    def compute_columns(
        self, function: OutputColumnsFunction, used_columns: Collection[str]
    ) -> OutputColumns:
        return collect_output_columns(self.partitions.select_columns(used_columns), function)

    def _load_table_with_column(self, name: str) -> Table:
        """Read only that column."""
        partitions = self.partitions.select_columns([self.resolve_column_name(name)])
        return read_table(collect_all_rows(partitions).rows)


@dataclass(frozen=True, eq=False)
class PreparedPartitions(PreparedData):
    """Its `dataset`, `features` and `weights` are those of a sample."""

    partitions: PartitionedData
    row_sample: RowSample
    all_points: PartitionedPoints

    def fit_method(self, method: Method[Any], params: Mapping[str, Any]) -> FitResult:
        """k-means and the Gaussian mixture are fitted on all rows, and other methods on the sample."""
        sample = PreparedData(self.dataset, self.preprocessor, self.features, self.weights)
        if self.row_sample.has_all_rows:
            return sample.fit_method(method, params)
        sample_size = len(self.row_sample.row_indices)
        if fit_all_rows := _PARTITIONED_FIT_FUNCTIONS.get(method.name):
            method = replace(method, fit=partial(fit_all_rows, self.all_points))
            text = f"Fitted on all rows, a chunk at a time. Cluster profiles use a sample of {sample_size:,}."
        else:
            if has_row_count_params(params):
                weights = np.full(sample_size, self.row_sample.n_rows / sample_size)
                sample = replace(sample, weights=weights if self.weights is None else weights * self.weights)
            text = (
                f"Fitted on a sample of {sample_size:,} rows, then labeled every row. "
                "A rare cluster may be missed."
            )
        fit = sample.fit_method(method, params)
        return replace(fit, notes=(*fit.notes, Diagnostic("partitioned_fit", text)))

    def build_lazy_frame(self, compute_columns: OutputColumnsFunction) -> Any:
        """All rows with further columns, as a Dask frame that is not yet computed."""
        return build_dask_frame(self.partitions, compute_columns, self.row_sample.partition)


def _to_dataset(rows: Any) -> Dataset:
    return TableDataset(rows) if isinstance(rows, Table) else ArrayDataset(rows)
