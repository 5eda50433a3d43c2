"""The distribution of one column inside a cluster and in the other clusters."""

from typing import NamedTuple

import numpy as np

from covey.io.column_names import parse_default_names
from covey.pipeline.dataset import Dataset
from covey.runtime import BoolArray, FloatArray
from covey.spatial.sparse import to_dense

_BIN_COUNT = 28


class Histograms(NamedTuple):
    frequencies: list[FloatArray]  # for each group of rows
    low: float
    high: float


def get_numeric_values(dataset: Dataset, column: str) -> FloatArray | None:
    """None if `column` is not numeric."""
    if dataset.table is not None:
        is_numeric = dataset.get_column(column).dtype.is_numeric()
        return dataset.table.get_float_column(column) if is_numeric else None
    matrix = dataset.matrix
    return None if matrix is None else to_dense(matrix[:, parse_default_names([column])])[:, 0]


def compute_histograms(values: FloatArray, *group_masks: BoolArray) -> Histograms:
    """A normalized histogram for each mask, over shared bins that span the central 99 % of each group."""
    groups = [values[mask & np.isfinite(values)] for mask in group_masks]
    limits = [np.quantile(group, (0.005, 0.995)) for group in groups if len(group)]
    low, high = np.min(limits), np.max(limits)
    frequencies = [np.histogram(group, _BIN_COUNT, (low, high))[0] / max(len(group), 1) for group in groups]
    return Histograms(frequencies, low, high)
