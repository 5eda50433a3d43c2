"""The adjusted Rand index between every pair of many partitions, from one sparse product."""

from collections.abc import Sequence

import numpy as np

from covey.runtime import FloatArray, IntArray


def compute_agreement_matrix(partitions: Sequence[IntArray]) -> FloatArray:
    """Return the (n_partitions, n_partitions) indices. Each partition has labels from 0."""
    from scipy.sparse import csr_array

    labels = np.array(partitions).T
    n, n_partitions = labels.shape
    offsets = np.append(0, np.cumsum(labels.max(axis=0) + 1))
    indicators = csr_array(
        (np.ones(labels.size), (labels + offsets[:-1]).ravel(), np.arange(n + 1) * n_partitions)
    )
    overlaps = (indicators.T @ indicators).tocoo()
    owners = np.repeat(np.arange(n_partitions), np.diff(offsets))
    shared_pairs = np.bincount(
        owners[overlaps.row] * n_partitions + owners[overlaps.col], overlaps.data * (overlaps.data - 1)
    ).reshape(n_partitions, -1) / (n * (n - 1))
    own_pairs = shared_pairs.diagonal()
    expected = np.outer(own_pairs, own_pairs)
    ranges = (own_pairs[:, None] + own_pairs) / 2 - expected
    return np.asarray(
        np.divide(shared_pairs - expected, ranges, out=np.ones_like(ranges), where=ranges > 1e-12)
    )


def compute_expected_agreement(
    partitions: Sequence[IntArray], references: Sequence[IntArray], probabilities: FloatArray
) -> FloatArray:
    """Each partition's adjusted Rand index with the truth, if that is each reference with its probability."""
    agreement = compute_agreement_matrix([*partitions, *references])
    return np.asarray(agreement[: len(partitions), len(partitions) :] @ probabilities)
