"""Assigning partitioned rows to clusters."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covey.diagnostics import Message
from covey.io import Table
from covey.methods.core import Assignment, FitResult, MixturePredictor
from covey.methods.latent_class import LatentClassPredictor
from covey.out_of_core.partitioned_points import cache_imputation_neighbors
from covey.out_of_core.partitions import Partition, PartitionedData
from covey.out_of_core.writers import collect_output_columns
from covey.pipeline.dataset import OutputColumns, OutputColumnsFunction
from covey.pipeline.predict import (
    FittedModel,
    assign_rows,
    build_label_columns,
    describe_imputation,
    round_assignment,
)
from covey.preprocessing.preprocessor import Preprocessor

_SoftPredictor = MixturePredictor | LatentClassPredictor  # these give memberships


def make_label_columns_function(
    model: FittedModel, with_memberships: bool, is_rounded: bool = False
) -> OutputColumnsFunction:
    """Return the function that a worker calls on a partition. It omits the fitted rows' labels."""
    model.require_inductive()
    predictor = model.fit.predictor
    memberships = np.empty((0, predictor.n_clusters)) if isinstance(predictor, _SoftPredictor) else None
    empty_fit = FitResult(np.empty(0, dtype=np.int64), np.empty(0), predictor, memberships=memberships)
    worker_model = FittedModel(
        model.method_name, empty_fit, cache_imputation_neighbors(model.preprocessor), model.output_names
    )
    return partial(_compute_label_columns, worker_model, with_memberships, is_rounded)


def assign_partitions(partitions: PartitionedData, model: FittedModel) -> Assignment:
    model = replace(model, output_names=())
    compute_columns = make_label_columns_function(model, isinstance(model.fit.predictor, _SoftPredictor))
    partitions = partitions.select_columns(model.preprocessor.used_columns)
    labels, confidence, *memberships = collect_output_columns(partitions, compute_columns).values()
    return Assignment(labels, confidence, np.column_stack(memberships) if memberships else None)


def _compute_label_columns(
    model: FittedModel, with_memberships: bool, is_rounded: bool, rows: Any
) -> OutputColumns:
    assignment = assign_rows(rows, model)[0]
    if is_rounded:
        assignment = round_assignment(assignment)
    return build_label_columns(assignment, with_memberships, model.output_names)


def collect_assignment_notes(partitions: PartitionedData, preprocessor: Preprocessor) -> list[Message]:
    """Return notes on converted units and imputed values, from one pass over the columns in use."""
    collect_notes = partial(_collect_partition_notes, cache_imputation_neighbors(preprocessor))
    imputed_row_count, notes = partitions.select_columns(preprocessor.used_columns).map_reduce(
        "Counting missing values", collect_notes, _merge_notes
    )
    sorted_notes = sorted(notes, key=str)
    if imputed_row_count:
        sorted_notes.append(describe_imputation(imputed_row_count))
    return sorted_notes


def _collect_partition_notes(preprocessor: Preprocessor, partition: Partition) -> tuple[int, set[Message]]:
    """Return the number of rows that need imputation, and the notes on converted units."""
    source = partition.source
    notes = preprocessor.convert_units(source)[1] if isinstance(source, Table) else []
    is_missing = np.isnan(preprocessor.encode_features(source))
    return int(np.count_nonzero(is_missing.any(axis=1) & ~is_missing.all(axis=1))), set(notes)


def _merge_notes(left: tuple[int, set[Message]], right: tuple[int, set[Message]]) -> tuple[int, set[Message]]:
    return left[0] + right[0], left[1] | right[1]
