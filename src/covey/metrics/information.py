"""Information-theoretic metrics of agreement between two labelings, in nats."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covey.exceptions import InputError
from covey.metrics.labels import ContingencyTable, build_contingency_table
from covey.runtime import FloatArray, IntArray, kernel, make_unknown_name_error, map_blocks

_AVERAGES: dict[str, Callable[[float, float], float]] = {
    "arithmetic": lambda first, second: (first + second) / 2,
    "geometric": lambda first, second: math.sqrt(first * second),
    "min": min,
    "max": max,
}
_MIN_RELATIVE_PROBABILITY = 1e-20  # relative to the probability of the modal overlap
_MAX_EFFECTIVE_ROWS = 10**9  # caps the total weight; more is slower and changes nothing


class _Entropies(NamedTuple):
    first: float
    second: float
    first_given_second: float  # conditional entropies
    second_given_first: float

    @classmethod
    def from_contingency(cls, table: ContingencyTable) -> _Entropies:
        """Sum each entropy directly, not as a difference, so that zero entropies are exact."""
        n = table.total_count

        def compute_entropy(counts: Any, totals: Any) -> float:
            return float((counts * np.log(totals / counts)).sum() / n)

        return cls(
            compute_entropy(table.first_sizes[table.first_sizes > 0], table.first_sizes.sum()),
            compute_entropy(table.second_sizes[table.second_sizes > 0], table.second_sizes.sum()),
            compute_entropy(table.counts, table.second_sizes[table.second_codes]),
            compute_entropy(table.counts, table.first_sizes[table.first_codes]),
        )

    @property
    def mutual_info(self) -> float:
        entropy, conditional_entropy = min(
            (self.first, self.first_given_second), (self.second, self.second_given_first)
        )
        return max(entropy - conditional_entropy, 0.0)

    @property
    def variation_of_information(self) -> float:
        return self.first_given_second + self.second_given_first

    @property
    def homogeneity(self) -> float:
        return max(1 - self.first_given_second / self.first, 0.0) if self.first else 1.0

    @property
    def completeness(self) -> float:
        return max(1 - self.second_given_first / self.second, 0.0) if self.second else 1.0

    def compute_average(self, method: str) -> float:
        if method not in _AVERAGES:
            raise make_unknown_name_error("average_method", method, _AVERAGES)
        return _AVERAGES[method](self.first, self.second)


def _compute_entropies(a: ArrayLike, b: ArrayLike, sample_weight: Any) -> _Entropies:
    return _Entropies.from_contingency(build_contingency_table(a, b, sample_weight)[0])


def mutual_info(a: ArrayLike, b: ArrayLike, *, sample_weight: Any = None) -> float:
    """The mutual information of two labelings.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        In nats. It is 0 for independent labelings.

    Examples
    --------
    >>> round(mutual_info([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.693
    """
    return _compute_entropies(a, b, sample_weight).mutual_info


def normalized_mutual_info(
    a: ArrayLike, b: ArrayLike, *, average_method: str = "arithmetic", sample_weight: Any = None
) -> float:
    """Mutual information divided by the average of the two entropies. It is biased towards many clusters.

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    average_method : {"arithmetic", "geometric", "min", "max"}
        How the two entropies are averaged in the denominator.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1, where 1 means identical partitions.

    Examples
    --------
    >>> round(normalized_mutual_info([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    entropies = _compute_entropies(a, b, sample_weight)
    normalizer = entropies.compute_average(average_method)
    if not entropies.variation_of_information:
        return 1.0
    return min(entropies.mutual_info / normalizer, 1.0) if normalizer else 0.0


def adjusted_mutual_info(
    a: ArrayLike, b: ArrayLike, *, average_method: str = "arithmetic", sample_weight: Any = None
) -> float:
    """Mutual information adjusted for chance (Vinh, Epps and Bailey, 2010).

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    average_method : {"arithmetic", "geometric", "min", "max"}
        How the two entropies are averaged in the denominator.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        1 for identical partitions, and about 0 for independent ones.

    Examples
    --------
    >>> round(adjusted_mutual_info([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.571
    """
    table, weights = build_contingency_table(a, b, sample_weight)
    entropies = _Entropies.from_contingency(table)
    normalizer = entropies.compute_average(average_method)
    if not entropies.variation_of_information:
        return 1.0
    sizes = [cluster_sizes[cluster_sizes > 0] for cluster_sizes in (table.first_sizes, table.second_sizes)]
    n_rows = table.total_count if weights is None else np.count_nonzero(weights)
    effective_count = round(np.clip(table.total_count, n_rows, max(n_rows, _MAX_EFFECTIVE_ROWS)))
    if any(len(cluster_sizes) in (1, effective_count) for cluster_sizes in sizes):
        return 0.0  # every permutation has the same mutual information
    expected = _compute_expected_mutual_info(
        sizes[0] * (effective_count / table.total_count),
        sizes[1] * (effective_count / table.total_count),
        effective_count,
    )
    return (entropies.mutual_info - expected) / (normalizer - expected)


def homogeneity(truth: ArrayLike, labels: ArrayLike, *, sample_weight: Any = None) -> float:
    """The extent to which each cluster contains only one class (Rosenberg and Hirschberg, 2007).

    Parameters
    ----------
    truth : array-like of shape (n_rows,)
        The reference classes.
    labels : array-like of shape (n_rows,)
        The cluster labels.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1, where 1 means that no cluster mixes classes.

    Examples
    --------
    >>> round(homogeneity([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    1.0
    """
    return _compute_entropies(truth, labels, sample_weight).homogeneity


def completeness(truth: ArrayLike, labels: ArrayLike, *, sample_weight: Any = None) -> float:
    """The extent to which each class lies in one cluster (Rosenberg and Hirschberg, 2007).

    Parameters
    ----------
    truth : array-like of shape (n_rows,)
        The reference classes.
    labels : array-like of shape (n_rows,)
        The cluster labels.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1, where 1 means that no class is split.

    Examples
    --------
    >>> round(completeness([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.667
    """
    return _compute_entropies(truth, labels, sample_weight).completeness


def v_measure(truth: ArrayLike, labels: ArrayLike, *, beta: float = 1.0, sample_weight: Any = None) -> float:
    """The weighted harmonic mean of homogeneity and completeness.

    Parameters
    ----------
    truth : array-like of shape (n_rows,)
        The reference classes.
    labels : array-like of shape (n_rows,)
        The cluster labels.
    beta : float
        The weight of completeness relative to homogeneity, at least 0.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        From 0 to 1, where 1 means identical partitions.

    Examples
    --------
    >>> round(v_measure([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.8
    """
    if not (isinstance(beta, int | float | np.number) and 0 <= beta < math.inf):
        raise InputError(f"beta must be a number of at least 0; got {beta!r}.")
    entropies = _compute_entropies(truth, labels, sample_weight)
    homogeneity_score = entropies.homogeneity
    completeness_score = entropies.completeness
    return (
        float(
            (1 + beta)
            * homogeneity_score
            * completeness_score
            / (beta * homogeneity_score + completeness_score)
        )
        if homogeneity_score and completeness_score
        else 0.0
    )


def variation_of_information(a: ArrayLike, b: ArrayLike, *, sample_weight: Any = None) -> float:
    """The sum of the two conditional entropies, a distance between partitions (Meila, 2007).

    Parameters
    ----------
    a, b : array-like of shape (n_rows,)
        Two labelings of the same rows. -1 is a label like any other.
    sample_weight : array-like of shape (n_rows,), optional
        A weight of w is equivalent to w copies of the row.

    Returns
    -------
    float
        In nats. It is 0 for identical partitions.

    Examples
    --------
    >>> round(variation_of_information([0, 0, 1, 1], [0, 0, 1, 2]), 3)
    0.347
    """
    return _compute_entropies(a, b, sample_weight).variation_of_information


def _compute_expected_mutual_info(first_sizes: FloatArray, second_sizes: FloatArray, n: int) -> float:
    """The expectation under random permutation. It is computed once per pair of distinct cluster sizes."""
    sizes, multiplicities = np.unique(first_sizes.round(), return_counts=True)
    other_sizes, other_multiplicities = np.unique(second_sizes.round(), return_counts=True)

    def sum_block(start: int, stop: int) -> float:
        return _sum_expected_terms(
            sizes[start:stop], multiplicities[start:stop], other_sizes, other_multiplicities, float(n)
        )

    return sum(map_blocks(sum_block, len(sizes), 16)) / n


@kernel
def _sum_expected_terms(
    sizes: FloatArray,
    multiplicities: IntArray,
    other_sizes: FloatArray,
    other_multiplicities: IntArray,
    n: float,
) -> float:
    """sizes, multiplicities: (n_distinct_sizes,) for one labeling; `other_*` for the other."""
    total = 0.0
    for i in range(len(sizes)):
        for j in range(len(other_sizes)):
            if sizes[i] and other_sizes[j]:
                total += (
                    multiplicities[i]
                    * other_multiplicities[j]
                    * _compute_expected_term(sizes[i], other_sizes[j], n)
                )
    return total


@kernel(inline=True)
def _compute_expected_term(a: float, b: float, n: float) -> float:
    """The mean of t log(n t / (a b)), where the overlap t of clusters of sizes a and b is hypergeometric.

    The recurrence for the probabilities runs outward from the mode, which needs no factorials and can stop
    once they are negligible.
    """
    mode = np.floor((a + 1) * (b + 1) / (n + 2))
    mean_overlap = a * b / n
    rest = n - a - b
    probability_sum = total = 0.0
    overlap, probability = mode, 1.0
    while probability > _MIN_RELATIVE_PROBABILITY:
        probability_sum += probability
        total += probability * overlap * math.log(max(overlap, 1.0) / mean_overlap)
        probability *= (a - overlap) * (b - overlap) / ((overlap + 1) * (rest + overlap + 1))
        overlap += 1
    overlap, probability = mode, 1.0
    while probability > _MIN_RELATIVE_PROBABILITY and overlap > 0:
        probability *= overlap * (rest + overlap) / ((a - overlap + 1) * (b - overlap + 1))
        overlap -= 1
        probability_sum += probability
        total += probability * overlap * math.log(max(overlap, 1.0) / mean_overlap)
    return total / probability_sum
