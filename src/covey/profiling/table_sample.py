"""A bounded, stratified sample of a table's used columns in their original units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from covey.exceptions import InputError
from covey.io.table import Table
from covey.pipeline.dataset import PreparedData
from covey.preprocessing.profile_columns import ProfileColumn, iter_table_columns
from covey.runtime import FloatArray, IntArray

_MAX_CELLS = 4_000_000
_MIN_ROWS_PER_CLUSTER = 150


@dataclass(frozen=True, eq=False)
class TableSample:
    """Rows grouped by cluster, and in random order within each. It does not depend on the input's order."""

    table: Table  # all rows
    row_indices: IntArray
    labels: IntArray  # -1 for noise and for the clusters that are not in `clusters`
    weights: FloatArray  # sample weights, divided by the sampling rate
    clusters: list[int]  # the largest clusters, in ascending order


def list_describable_columns(prepared: PreparedData) -> list[str]:
    """The used columns of a table. An array, a graph, a distance matrix and an embedding have none."""
    dataset, preprocessor = prepared.dataset, prepared.preprocessor
    if dataset.table is None or dataset.table.array is not None or not dataset.has_feature_columns:
        return []
    if preprocessor.distance.is_precomputed:
        return []
    used_names = set(preprocessor.used_columns)
    return [name for name in dataset.table.values.columns if name in used_names]


def sample_table(prepared: PreparedData, labels: IntArray, max_rows: int, max_clusters: int) -> TableSample:
    """Draw about `max_rows` rows, with equal numbers from the large clusters and all of the small ones."""
    names = list_describable_columns(prepared)
    table = prepared.dataset.table
    if table is None or not names:
        raise InputError(
            "Rules, the wide profile and the heatmap need a table whose columns were clustered on. "
            "Pass a data frame or a file with named columns."
        )
    weights = np.ones(len(labels)) if prepared.weights is None else prepared.weights
    cluster_weights = np.bincount(labels + 1, weights)[1:]
    largest = np.argsort(-cluster_weights, kind="stable")[:max_clusters]
    clusters = np.sort(largest[cluster_weights[largest] > 0])
    labels = np.where(np.isin(labels, clusters), labels, -1)

    # Sorting by a hash of the values gives every permutation of the input the same sample.
    order = np.argsort(table.values.select(names).hash_rows().to_numpy())
    order = order[weights[order] > 0]
    max_rows = min(max_rows, _MAX_CELLS // len(names))
    ordered_labels = labels[order]
    strata = [order[ordered_labels == label] for label in (-1, *clusters)]
    limit = len(order) if len(order) <= max_rows else max(_MIN_ROWS_PER_CLUSTER, max_rows // len(strata))
    rng = np.random.default_rng(0)
    samples = [rng.choice(stratum, min(limit, len(stratum)), replace=False) for stratum in strata]
    sample_weights = [
        weights[sample] * len(stratum) / max(len(sample), 1)
        for sample, stratum in zip(samples, strata, strict=True)
    ]
    row_indices = np.concatenate(samples)
    return TableSample(
        table, row_indices, labels[row_indices], np.concatenate(sample_weights), clusters.tolist()
    )


def iter_used_columns(prepared: PreparedData) -> Iterator[ProfileColumn]:
    """Yield the columns of `list_describable_columns`, with a value for every input row."""
    table = prepared.dataset.rows
    used_table = replace(table, values=table.values.select(list_describable_columns(prepared)))
    return iter_table_columns(used_table, prepared.preprocessor)
