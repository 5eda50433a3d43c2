"""Pair-counting metrics: the agreement of two labelings on which pairs of rows share a cluster."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.metrics.labels import build_contingency_table


class _PairCounts(NamedTuple):
    """Without weights these are Python integers, whose products stay exact beyond 64 bits."""

    in_both: float
    in_first: float
    in_second: float
    total: float


_IDENTICAL_PARTITIONS = _PairCounts(1, 1, 1, 2)  # scores 1, even if no pair or every pair is joined


def rand(a: ArrayLike, b: ArrayLike, *, sample_weight: Any = None) -> float:
    """The Rand index: the fraction of row pairs on which two labelings agree (Rand, 1971).

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1, where 1 means identical partitions.

    Examples
    --------
    >>> round(rand([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.833
    """
    in_both, in_first, in_second, total = _count_pairs(a, b, sample_weight)
    return (total + 2 * in_both - in_first - in_second) / total


def adjusted_rand(a: ArrayLike, b: ArrayLike, *, sample_weight: Any = None) -> float:
    """The Rand index adjusted for chance (Hubert and Arabie, 1985).

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        1 for identical partitions, and about 0 for independent ones.

    Examples
    --------
    >>> round(adjusted_rand([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    in_both, in_first, in_second, total = _count_pairs(a, b, sample_weight)
    above_chance = 2 * (in_both * total - in_first * in_second)
    return above_chance / ((in_first + in_second) * total - 2 * in_first * in_second)


def pair_f1(a: ArrayLike, b: ArrayLike, *, sample_weight: Any = None) -> float:
    """The harmonic mean of pairwise precision and recall, over the row pairs that share a cluster.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1, where 1 means identical partitions.

    Examples
    --------
    >>> round(pair_f1([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.667
    """
    in_both, in_first, in_second, _ = _count_pairs(a, b, sample_weight)
    return 2 * in_both / (in_first + in_second)


def _count_pairs(a: ArrayLike, b: ArrayLike, sample_weight: Any) -> _PairCounts:
    """Count ordered pairs, excluding self-pairs. A row of weight w has w * min(w, 1) self-pairs."""
    table, weights = build_contingency_table(a, b, sample_weight)
    if table.is_one_to_one:
        return _IDENTICAL_PARTITIONS
    total = table.total_count
    squared_sums = [(sizes @ sizes).item() for sizes in (table.counts, table.first_sizes, table.second_sizes)]
    if weights is None:
        return _PairCounts(*(squared_sum - total for squared_sum in (*squared_sums, total**2)))
    self_pair_weight = float(weights @ np.minimum(weights, 1))
    pairs = _PairCounts(
        *((squared_sum - self_pair_weight) / total**2 for squared_sum in (*squared_sums, total**2))
    )
    if 0 < pairs.in_first + pairs.in_second < 2 * pairs.total:
        return pairs
    return _IDENTICAL_PARTITIONS  # the difference was lost to rounding
