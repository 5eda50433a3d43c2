"""Reading columns of ground truth or of other tools' labels, and scoring a clustering against them."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io import Table
from covey.io.graphs import NODE_KIND_COLUMN
from covey.metrics import adjusted_rand
from covey.metrics.labels import encode_labels
from covey.pipeline.dataset import Dataset
from covey.runtime import FloatArray, IntArray

if TYPE_CHECKING:
    import polars as pl


class GroundTruth(NamedTuple):
    column: pl.Series  # null where a row's group is unknown
    weights: FloatArray | None

    def score_labels(self, labels: IntArray) -> dict[str, Any]:
        """The adjusted Rand index over the rows whose group is known. Noise counts as one more cluster."""
        is_known = self.column.is_not_null().to_numpy()
        groups = self.column.drop_nulls().rank("dense").to_numpy()
        weights = None if self.weights is None else self.weights[is_known]
        score = adjusted_rand(groups, labels[is_known], sample_weight=weights)
        return {"column": self.column.name, "n_rows": int(is_known.sum()), "adjusted_rand": score}


def read_ground_truth(dataset: Dataset, name: str, weight_column: str | None) -> GroundTruth:
    weights = None
    if weight_column is not None and dataset.graph is None:
        weights = dataset.get_weight_column(weight_column)
    column = dataset.get_label_column(name)
    if not _has_labels(column):
        raise InputError(
            t"The column {column.name!r} has no labels: its values are missing or nested. "
            t"Select another column with {Option('truth')}."
        )
    if weights is not None and not weights[column.is_not_null().to_numpy()].any():
        raise InputError(
            t"Every row with a group in {column.name!r} weighs zero. "
            t"Select another column with {Option('truth')}."
        )
    return GroundTruth(column, weights)


def find_label_column(name: str, option: Option, dataset: Dataset, label_table: Table | None) -> pl.Series:
    """The column from `label_table` if that has it, else from `dataset`, with a value for each row."""
    errors = []
    sources: list[Table | Dataset] = [dataset] if label_table is None else [label_table, dataset]
    for source in sources:
        try:
            column = source.get_label_column(name)
        except InputError as error:
            errors.append(error.diagnostic)
            continue
        column = column.fill_nan(None) if column.dtype.is_float() else column
        if not _has_labels(column):
            raise InputError(
                t"The column {column.name!r} has no labels: its values are missing or nested. "
                t"Select another column with {option}."
            )
        if label_table is None or source is dataset:
            return column
        return _align_labels(column, label_table, dataset)
    raise InputError(t"{errors[0]} Name it with {option}, or its file with {Option('labels_from')}.")


def _has_labels(column: pl.Series) -> bool:
    return column.count() > 0 and not column.dtype.is_nested()


def _align_labels(column: pl.Series, label_table: Table, dataset: Dataset) -> pl.Series:
    """Rows are matched by position, and a graph's nodes by name."""
    if len(label_table) != dataset.row_count:
        raise InputError(
            f"{label_table.name} has {len(label_table):,} labels for the {dataset.row_count:,} rows "
            f"of {dataset.name}."
        )
    graph = dataset.graph
    if graph is None:
        return column
    has_node_types = graph.is_bipartite and NODE_KIND_COLUMN in label_table.raw_cells.columns
    index_by_node = {node: index for index, node in enumerate(_get_node_keys(label_table, has_node_types))}
    nodes = _get_node_keys(graph, has_node_types)
    if graph.is_bipartite and len(set(nodes)) < len(nodes):
        raise InputError(
            f"{label_table.name} needs a column {NODE_KIND_COLUMN!r}, because the two node types share IDs."
        )
    if missing := [node for node in nodes if node not in index_by_node]:
        raise InputError(
            f"The first column of {label_table.name} must name every node. It lacks {format_list(missing)}."
        )
    return column.gather([index_by_node[node] for node in nodes])


def _get_node_keys(table: Table, has_node_types: bool) -> list[str]:
    names = [str(node).strip() for node in table.raw_cells[:, 0]]
    if not has_node_types:
        return names
    return [
        f"{node_type} {name}"
        for node_type, name in zip(table.raw_cells[NODE_KIND_COLUMN], names, strict=True)
    ]


def encode_truth_labels(values: Any) -> tuple[IntArray, list[str]]:
    """Return labels, with 0 for the largest group and -1 for noise or a missing value, and group names."""
    codes, names = encode_labels(values).to_cluster_codes()
    order = np.argsort(-np.bincount(codes + 1)[1:], kind="stable")
    texts = [f"{name:g}" if isinstance(name, float) else str(name) for name in names[order]]
    return np.append(np.argsort(order), -1)[codes], texts
