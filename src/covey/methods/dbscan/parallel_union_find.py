"""Multithreaded union-find.

Threads share one forest without a lock. A race can lose a union but cannot create a false one. So each block
also logs its unions, and the result comes from replaying the logs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from covey.runtime import BoolArray, FloatArray, IntArray, kernel, map_blocks
from covey.spatial.union_find import find_root, union_sets


class DBSCANLabels(NamedTuple):
    labels: IntArray
    core_fraction: FloatArray  # the weight within eps divided by min_samples; exactly 1 for a core point


def label_components_in_parallel(
    connect_block: Callable[[int, int, IntArray, IntArray], int],
    is_member: BoolArray,
    n_items: int,
    block_size: int,
) -> IntArray:
    """Label the connected components of the elements in `is_member`; other elements get -1.

    `connect_block(start, stop, forest, union_log)` calls `union_and_log` for one block of `range(n_items)`
    and returns the log length.
    """
    forest = np.arange(len(is_member))
    replay_forest = np.arange(len(is_member))

    def run_block(start: int, stop: int) -> IntArray:
        union_log = np.empty((len(is_member), 2), dtype=np.int64)
        return union_log[: connect_block(start, stop, forest, union_log)].copy()

    logs = map_blocks(run_block, n_items, block_size, stage="Linking core points")
    _replay_unions(np.concatenate(logs), is_member, replay_forest, forest)
    return forest


@kernel(inline=True)
def union_and_log(forest: IntArray, first: int, second: int, union_log: IntArray, log_length: int) -> int:
    """Union two sets, record it in `union_log` (n_elements, 2), and return the new log length."""
    first = find_root(forest, first)
    second = find_root(forest, second)
    if first == second:
        return log_length
    low, high = (first, second) if first < second else (second, first)
    forest[high] = low
    union_log[log_length, 0] = low
    union_log[log_length, 1] = high
    return log_length + 1


@kernel
def _replay_unions(union_log: IntArray, is_member: BoolArray, forest: IntArray, labels: IntArray) -> None:
    for entry in range(len(union_log)):
        union_sets(forest, union_log[entry, 0], union_log[entry, 1])
    n_components = 0
    for item in range(len(forest)):
        root = find_root(forest, item)
        if not is_member[item]:
            labels[item] = -1
        elif root == item:
            labels[item] = n_components
            n_components += 1
        else:
            labels[item] = labels[root]
