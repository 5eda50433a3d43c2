"""Preprocessing partitions: steps are selected on a sample, and their statistics computed on all rows."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from covey.diagnostics import Diagnostic, Option, has_code
from covey.embeddings.incremental_pca import ScatterMatrix
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import InputError
from covey.io import Table
from covey.out_of_core.partitioned_points import PartitionedPoints
from covey.out_of_core.partitions import Partition, PartitionedData
from covey.out_of_core.sampling import RowSample, draw_row_sample
from covey.out_of_core.scaling import refit_scaling
from covey.preprocessing import column_selection, dimensionality_reduction, exclusion_reasons, name_heuristics
from covey.preprocessing.column_options import to_selector_list
from covey.preprocessing.column_roles import classify_columns
from covey.preprocessing.fitting import fit_preprocessor, validate_reduction_metric
from covey.preprocessing.periodic import detect_period
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor

_ROW_COUNT_CODES = ("imputed_rows", "unusable_rows")  # their counts are those of the sample


class SampledPartitions(NamedTuple):
    partitions: PartitionedData
    row_sample: RowSample
    source: Any  # the sample, as a `Table` or an array


def sample_partitions(
    partitions: PartitionedData, decimal: str | None, max_rows: int | None
) -> SampledPartitions:
    """Draw the row sample. The decimal separator that is inferred from it then applies to every partition."""
    row_sample = draw_row_sample(replace(partitions, decimal=decimal), max_rows)
    source = row_sample.partition.source
    if not isinstance(source, Table):
        return SampledPartitions(partitions, row_sample, source)
    table = replace(source, name=partitions.name, path=partitions.directory)
    return SampledPartitions(replace(partitions, decimal=table.decimal), row_sample, table)


def preprocess_partitions(
    sampled: SampledPartitions, reduce: str | EmbeddingSpec | None = None, **options: Any
) -> tuple[Preprocessor, FeatureMatrix]:
    """Return the preprocessor and the sample's features. `options` are passed to `fit_preprocessor`."""
    if options.get("metric") == "precomputed":
        raise InputError("A distance matrix cannot be processed in chunks. Load it into memory first.")
    if options.get("adjust_for") is not None:
        raise InputError(t"{Option('adjust_for')} needs all rows at once. Load the data into memory first.")
    if sampled.row_sample.has_all_rows:
        return fit_preprocessor(sampled.source, reduce=reduce, **options)
    spec = dimensionality_reduction.parse_reducer(reduce)
    pca_spec = spec if spec is not None and spec.method == "pca" else None
    with _renumber_error_rows(sampled):
        preprocessor = _fit_without_reduction(sampled, pca_spec, **options)
    if isinstance(reduce, str):
        validate_reduction_metric(preprocessor.metric)
    if pca_spec is not None:
        preprocessor = _fit_pca(sampled.partitions, preprocessor, pca_spec)
    features = preprocessor.transform(sampled.source)
    if spec is not None and pca_spec is None:
        return dimensionality_reduction.fit_reduction(preprocessor, features, spec)
    return preprocessor, features


@contextmanager
def _renumber_error_rows(sampled: SampledPartitions) -> Iterator[None]:
    """Convert the row numbers in an `InputError` from those of the sample to those of all rows."""
    try:
        yield
    except InputError as error:
        first_number = 1 if isinstance(sampled.source, Table) else 0
        row_indices = sampled.row_sample.row_indices
        diagnostic = error.diagnostic.renumber_rows(
            lambda number: int(row_indices[number - first_number]) + first_number
        )
        raise InputError(diagnostic) from None


def _fit_without_reduction(
    sampled: SampledPartitions, pca_spec: EmbeddingSpec | None, exclude: Any = (), **options: Any
) -> Preprocessor:
    """Fit every step that precedes dimensionality reduction."""
    counters = _find_counter_columns(sampled.row_sample.head) if options.get("columns") is None else []
    preprocessor, _ = fit_preprocessor(
        sampled.source, exclude=[*to_selector_list(exclude), *counters], reduce=pca_spec, **options
    )
    # The last note describes the sample's PCA, which is discarded.
    sample_notes = preprocessor.notes if pca_spec is None else preprocessor.notes[:-1]
    notes = [note for note in sample_notes if not has_code(note, *_ROW_COUNT_CODES)]
    if any(has_code(note, "imputed_rows") for note in preprocessor.notes):
        text = "Imputed missing values from the nearest rows of a sample; the confidence accounts for that."
        notes.append(Diagnostic("imputed_from_sample", text))
    excluded = {**preprocessor.excluded_columns, **dict.fromkeys(counters, exclusion_reasons.COUNTER)}
    preprocessor = replace(preprocessor, reduction=None, notes=tuple(notes), excluded_columns=excluded)
    partitions = sampled.partitions.select_columns(preprocessor.used_columns)
    return refit_scaling(partitions, preprocessor, sampled.source, options.get("scale"))


def _find_counter_columns(head: Partition) -> list[str]:
    """A counter's constant increments are visible in the first rows, but not in a random sample."""
    table = head.source
    if not isinstance(table, Table):
        return []
    names = [name for name in table.values.columns if name not in table.index_columns]
    axis_names = {name for group in name_heuristics.find_axis_groups(names) for name in group}
    columns = [column for column in column_selection.extract_numeric_columns(table, names) if column]
    estimates = classify_columns(table, columns, axis_names)
    return [
        column.name
        for column in columns
        if estimates[column.name].exclusion_reason == exclusion_reasons.COUNTER and not detect_period(column)
    ]


def _fit_pca(partitions: PartitionedData, preprocessor: Preprocessor, spec: EmbeddingSpec) -> Preprocessor:
    """Attach the exact PCA of all rows, from one pass."""
    all_points = PartitionedPoints.from_partitions(partitions, preprocessor)
    compute_scatter = partial(_compute_scatter_matrix, all_points.reader.preprocessor)
    scatter = all_points.partitions.map_reduce(
        "Computing principal components", compute_scatter, operator.add
    )
    return dimensionality_reduction.attach_reduction(preprocessor, *spec.fit_scatter_matrix(scatter))


def _compute_scatter_matrix(preprocessor: Preprocessor, partition: Partition) -> ScatterMatrix:
    return ScatterMatrix.from_rows(preprocessor.transform(partition.source).points)
