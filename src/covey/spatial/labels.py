"""Relabeling in linear time, without sorting."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.runtime import BoolArray, IntArray


def find_first_indices(labels: NDArray[Any]) -> IntArray:
    """For each label from 0 to the maximum, the index of its first occurrence, or `len(labels)` if absent."""
    first_indices = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first_indices, labels, np.arange(len(labels)))
    return first_indices


def relabel_by_first_index(labels: NDArray[Any]) -> IntArray:
    """Replace each label by the index of its first occurrence, which is stable between playback frames."""
    return find_first_indices(labels).take(labels)


def compute_compacted_indices(is_kept: BoolArray) -> NDArray[np.int32]:
    """The index of each kept item after the other items are removed."""
    return np.asarray(is_kept.cumsum(dtype=np.int32) - 1)
