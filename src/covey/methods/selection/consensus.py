"""What the probable candidates together say about each point: its best cluster, and the support for that."""

from collections.abc import Iterator, Sequence

import numpy as np

from covey.methods.selection.features import Features
from covey.runtime import FloatArray, IntArray

_MIN_PROBABILITY = 0.01
_REASSIGNMENT_PASSES = 2


def reassign_by_consensus(
    labels: IntArray, partitions: Sequence[IntArray], probabilities: FloatArray
) -> IntArray:
    """Move each point to the cluster that most increases the expected adjusted Rand index, to first order.

    Similar candidates then lead to the same labels, whichever of them was chosen.
    """
    for _ in range(_REASSIGNMENT_PASSES):
        fractions = np.bincount(labels) / len(labels)
        own_pairs, gains = fractions @ fractions, np.zeros((len(labels), len(fractions)))
        for partition, probability, counts in _iter_contingency_tables(labels, partitions, probabilities):
            overlaps = counts / len(labels)
            other_pairs = np.square(overlaps.sum(axis=1)).sum()
            index_range = (own_pairs + other_pairs) / 2 - own_pairs * other_pairs
            index = (np.square(overlaps).sum() - own_pairs * other_pairs) / index_range
            # Pairing two points pays if they are together in `partition` with at least this probability.
            threshold = other_pairs + index * (0.5 - other_pairs)
            gains += (probability / index_range * (overlaps - threshold * fractions))[partition]
        labels = np.unique(gains.argmax(axis=1), return_inverse=True)[1]
    return labels


def compute_confidence_features(
    labels: IntArray, neighbors: IntArray, partitions: Sequence[IntArray], probabilities: FloatArray
) -> Features:
    """For each point, how far its neighbors and the probable `partitions` support its label."""
    support, purity = np.zeros(len(labels)), np.zeros(len(labels))
    for partition, probability, counts in _iter_contingency_tables(labels, partitions, probabilities):
        support += probability * (counts / counts.max(axis=0))[partition, labels]
        purity += probability * counts[partition, labels] / np.bincount(partition)[partition]
    votes = (labels[neighbors] == labels[:, None]).mean(axis=1)
    fractions = {
        "neighbor_vote": votes,
        "second_order_vote": votes[neighbors].mean(axis=1),
        "support": support,
        "purity": purity,
    }
    return {name: np.log((values + 0.02) / (1.02 - values)) for name, values in fractions.items()}


def _iter_contingency_tables(
    labels: IntArray, partitions: Sequence[IntArray], probabilities: FloatArray
) -> Iterator[tuple[IntArray, float, IntArray]]:
    """Yield each probable partition, its renormalized probability, and its counts against `labels`."""
    n_clusters = int(labels.max()) + 1
    indices = np.flatnonzero(probabilities >= min(_MIN_PROBABILITY, probabilities.max()))
    for index in indices.tolist():
        partition = partitions[index]
        counts = np.bincount(partition * n_clusters + labels, minlength=(partition.max() + 1) * n_clusters)
        yield partition, probabilities[index] / probabilities[indices].sum(), counts.reshape(-1, n_clusters)
