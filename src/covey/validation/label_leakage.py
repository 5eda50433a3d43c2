"""Finding the columns of a table that leak the labels, and so must not be used to validate them."""

import numpy as np

from covey.io import Table
from covey.metrics.labels import ContingencyTable
from covey.pipeline.dataset import Dataset
from covey.pipeline.options import PreprocessOptions
from covey.runtime import IntArray

_CONFIDENCE_COLUMN_PATTERN = "^(confidence|membership_[0-9]+)(_[0-9]+)?$"  # as `covey cluster -o` writes


def exclude_label_leaking_columns(
    dataset: Dataset, options: PreprocessOptions, codes: IntArray
) -> PreprocessOptions:
    """`options` without the columns that repeat the labels, unless the user selected the columns."""
    table = dataset.table
    if table is None or table.array is not None or not dataset.has_feature_columns:
        return options
    if options.columns is not None:
        return options
    return options.exclude_columns(*find_label_leaking_columns(table, codes))


def find_label_leaking_columns(table: Table, codes: IntArray) -> list[str]:
    """The columns that map one-to-one to the labels and, if there are any, the confidence columns."""
    if len(table) != len(codes):
        return []
    label_count = np.count_nonzero(np.bincount(codes + 1))
    if not 1 < label_count < len(codes):
        return []
    label_columns = []
    for column in table.values.iter_columns():
        if column.dtype.is_nested() or column.n_unique() != label_count:
            continue
        column_codes = column.to_physical().rank("dense").fill_null(0).to_numpy().astype(np.int64)
        if len(ContingencyTable.from_codes(codes + 1, column_codes).counts) == label_count:
            label_columns.append(column.name)
    if not label_columns:
        return []
    return [*label_columns, *table.values.select(_CONFIDENCE_COLUMN_PATTERN).columns]
