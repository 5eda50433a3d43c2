"""Export of a result as JSON data and as a file of labeled rows, for the CLI and the workbench."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import singledispatch
from pathlib import Path
from typing import Any

from covey.api.cell_result import CellResult
from covey.api.result import Result
from covey.diagnostics import Diagnostic, Message, MessageFormatter
from covey.methods.core import Assignment
from covey.out_of_core.dataset import PartitionedDataset
from covey.out_of_core.predict import make_label_columns_function
from covey.pipeline.dataset import Dataset, OutputColumns
from covey.pipeline.predict import build_label_columns, round_assignment
from covey.runtime import report_progress
from covey.single_cell.anndata_writer import write_h5ad
from covey.single_cell.dataset import CellDataset, is_h5ad


def serialize_result_facts(result: Result, formatter: MessageFormatter) -> dict[str, Any]:
    """`--json` prints these, so keys may be added but never change meaning."""
    summary = result.summary
    return {
        "method": result.method,
        "n_rows": summary.n_rows,
        "n_clusters": result.n_clusters,
        "levels": result.levels,
        "sizes": summary.sizes,
        "n_unclustered": summary.n_rows - sum(summary.sizes),
        "params": result.params,
        **{name: result.facts[name] for name in ("modularity", "converged") if name in result.facts},
        "columns_used": result.model.preprocessor.used_columns,
        "columns_left_out": dict(result.model.preprocessor.excluded_columns),
        "column_roles": [asdict(column) for column in summary.columns],
        "notes": [*map(formatter.format_message, summary.notes)],
        "clusters": [_serialize_cluster(result, label, name) for label, name in result.names.items()],
    }


def _serialize_cluster(result: Result, label: int, name: str) -> dict[str, Any]:
    summary = result.summary
    center = None
    if result.centers is not None:
        center = dict(zip(result.columns, result.centers[label].tolist(), strict=True))
    return {
        "cluster": label,
        "name": name,
        "size": summary.sizes[label],
        "description": summary.describe_cluster(label),
        "center": center,
        "traits": [asdict(trait) for trait in summary.traits_by_cluster.get(label, [])],
    }


@singledispatch
def write_labeled_rows(
    dataset: Dataset, result: Result, assignment: Assignment | None, path: Path, with_memberships: bool
) -> list[Message]:
    """Write the rows with their clusters, and return notes for the user.

    assignment: that of the rows, or None if they are the ones that `result` was fitted on.
    """
    return write_columns(dataset, build_output_columns(result, assignment, with_memberships), path)


@write_labeled_rows.register
def _write_labeled_cells(
    dataset: CellDataset, result: Result, assignment: Assignment | None, path: Path, with_memberships: bool
) -> list[Message]:
    assignment = assignment or result.assignment
    if not is_h5ad(path):
        return write_columns(dataset, build_output_columns(result, assignment, with_memberships), path)
    assert isinstance(result, CellResult)
    annotations = result.build_annotations(assignment, with_memberships)
    report_progress("Writing")
    return [*write_h5ad(dataset.expression, annotations, path)]


@write_labeled_rows.register
def _write_labeled_partitions(
    dataset: PartitionedDataset,
    result: Result,
    assignment: Assignment | None,
    path: Path,
    with_memberships: bool,
) -> list[Message]:
    """Each worker labels its own partition."""
    compute_columns = make_label_columns_function(result.model, with_memberships, is_rounded=True)
    return describe_renamed_columns(dataset.write_computed_columns(compute_columns, path))


def build_output_columns(
    result: Result, assignment: Assignment | None, with_memberships: bool
) -> OutputColumns:
    rounded = round_assignment(assignment or result.assignment)
    return build_label_columns(rounded, with_memberships, result.model.output_names)


def write_columns(dataset: Dataset, columns: Mapping[str, Any], path: Path) -> list[Message]:
    """Write the rows with added columns, and return notes for the user."""
    report_progress("Writing")
    return describe_renamed_columns(dataset.write_columns(columns, path))


def describe_renamed_columns(names: Mapping[str, str]) -> list[Message]:
    """`names` maps each added column's requested name to the name under which it was written."""
    return [
        Diagnostic("renamed_column", f"The input has a column {requested!r}, so the new one is {written!r}.")
        for requested, written in names.items()
        if requested != written
    ]
