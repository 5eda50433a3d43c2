"""The agreement of clusterings of the same rows: their matched clusters, and their consensus."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from covey.comparison.consensus import compute_agreement_matrix, find_consensus
from covey.comparison.matching import match_clusters
from covey.diagnostics import Message
from covey.formatting import (
    format_count,
    format_label,
    format_list,
    format_percent,
    format_row_share,
    truncate_text,
)
from covey.metrics import adjusted_rand
from covey.metrics.labels import EncodedLabels
from covey.pipeline.read_only import make_read_only
from covey.rendering.document import TableBlock
from covey.rendering.text import TextReport
from covey.runtime import FloatArray, IntArray

_MAX_LISTED_CLUSTERS = 12
_MAX_LISTED_CLUSTERINGS = 24
_MAX_LISTED_MOVES = 6
_ARI_SCALE = "1 is identical, 0 is chance"


class ClusterPair(NamedTuple):
    """A cell of the contingency table of two clusterings, with its row and column totals."""

    a: Any  # a label of the first clustering; -1 for noise
    b: Any
    shared: int  # rows that have both labels
    size_a: int
    size_b: int


class ClusterMatch(TextReport):
    """The one-to-one matching of two clusterings' clusters, as `covey.match` returns it.

    Attributes
    ----------
    names : tuple of str
        The names of the two clusterings.
    adjusted_rand : float
        Their adjusted Rand index.
    moved : ndarray of int
        The indices of the rows that are in no matched pair.
    """

    def __init__(self, first: EncodedLabels, second: EncodedLabels, names: Sequence[str]) -> None:
        self.matching = match_clusters(first.codes, second.codes)
        self._labels = [[-1, *encoded.classes.tolist()] for encoded in (first, second)]  # by side and code
        self.names = tuple(names)
        self.adjusted_rand = adjusted_rand(first.codes, second.codes)
        self.moved: IntArray = make_read_only(self.matching.moved_rows)

    @property
    def pairs(self) -> list[ClusterPair]:
        """The matched clusters, most shared rows first. Noise matches only noise."""
        return self._list_cells(matched=True)

    @property
    def moves(self) -> list[ClusterPair]:
        """The unmatched pairs of labels that share rows, most shared rows first."""
        return self._list_cells(matched=False)

    def facts(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        return {
            "names": list(self.names),
            "n_rows": self.matching.contingency.total_count,
            "adjusted_rand": self.adjusted_rand,
            "pairs": [pair._asdict() for pair in self.pairs],
            "moves": [pair._asdict() for pair in self.moves],
            "moved": self.moved.tolist(),
        }

    def _list_cells(self, *, matched: bool) -> list[ClusterPair]:
        table = self.matching.contingency
        cells = np.flatnonzero(self.matching.is_paired == matched)
        cells = cells[np.argsort(-table.counts[cells], kind="stable")]
        codes_a = table.first_codes[cells]
        codes_b = table.second_codes[cells]
        columns = (
            codes_a,
            codes_b,
            table.counts[cells],
            table.first_sizes[codes_a],
            table.second_sizes[codes_b],
        )
        labels_a, labels_b = self._labels
        return [
            ClusterPair(labels_a[code_a], labels_b[code_b], *counts)
            for code_a, code_b, *counts in np.column_stack(columns).tolist()
        ]

    def format_labels(self, side: int) -> list[str]:
        """The labels of the first (0) or second (1) clustering, starting with noise."""
        return [format_label(label) for label in self._labels[side]]

    def iter_blocks(self) -> Iterator[Message | TableBlock]:
        name_a, name_b = map(truncate_text, self.names)
        clusters_a, clusters_b = (format_count(len(labels) - 1, "cluster") for labels in self._labels)
        n_rows = self.matching.contingency.total_count
        yield (
            f"{name_a} ({clusters_a}) and {name_b} ({clusters_b}) agree on "
            f"{format_percent(1 - len(self.moved) / n_rows)} of {format_count(n_rows, 'row')} once their "
            f"clusters are matched. Adjusted Rand index: {self.adjusted_rand:.3f} ({_ARI_SCALE})."
        )
        pairs = self.pairs
        if pairs:
            header = name_a, name_b, "rows in both", f"share in {name_a}", f"share in {name_b}"
            yield TableBlock(header, [_format_pair(pair) for pair in pairs[:_MAX_LISTED_CLUSTERS]])
        if len(pairs) > _MAX_LISTED_CLUSTERS:
            yield f"`pairs` has {len(pairs) - _MAX_LISTED_CLUSTERS:,} more."
        for side, name in enumerate((name_a, name_b)):
            matched_labels = {pair[side] for pair in pairs}
            unmatched_labels = [label for label in self._labels[side][1:] if label not in matched_labels]
            if unmatched_labels:
                yield f"In {name}, without a match: {format_list(map(format_label, unmatched_labels))}."
        moves = [
            f"{move.shared:,} from {format_label(move.a)} to {format_label(move.b)}" for move in self.moves
        ]
        if moves:
            listed_moves = format_list(moves, _MAX_LISTED_MOVES)
            if len(moves) > _MAX_LISTED_MOVES:
                listed_moves += " pairs"  # completes "and 3 more"
            yield f"{format_count(len(self.moved), 'row')} moved: {listed_moves}."


class ConsensusClustering(TextReport):
    """The consensus of several clusterings of the same rows, as `covey.consensus` returns it.

    Attributes
    ----------
    labels : ndarray of shape (n_rows,)
        0 is the largest cluster, and -1 marks the rows that most clusterings label as noise.
    confidence : ndarray of shape (n_rows,)
        The fraction of the clusterings that group the row with a typical row of its cluster.
    n_clusters : int
        The number of consensus clusters.
    names : tuple of str
        The names of the clusterings.
    agreement : ndarray of shape (n_clusterings, n_clusterings)
        The pairwise adjusted Rand indices, in the order of `names`.
    """

    def __init__(self, clusterings: list[IntArray], names: Sequence[str], n_clusters: int | None) -> None:
        self.names = tuple(names)
        self._requested_count = n_clusters
        self.agreement: FloatArray = make_read_only(compute_agreement_matrix(clusterings))
        labels, confidence = find_consensus(clusterings, self.agreement, n_clusters)
        self.labels: IntArray = make_read_only(labels)
        self.confidence: FloatArray = make_read_only(confidence)
        self.n_clusters = int(labels.max()) + 1
        self._cluster_counts = [int(clustering.max()) + 1 for clustering in clusterings]
        self.consensus_agreement = np.array([adjusted_rand(clustering, labels) for clustering in clusterings])

    def facts(self) -> dict[str, Any]:
        """Plain data, as `--json` prints it."""
        return {
            "names": list(self.names),
            "agreement": self.agreement.tolist(),
            "agreement_with_consensus": self.consensus_agreement.tolist(),
            "n_clusters": self.n_clusters,
            "labels": self.labels.tolist(),
            "confidence": self.confidence.round(4).tolist(),
        }

    def iter_blocks(self) -> Iterator[Message | TableBlock]:
        n_clusterings = len(self.names)
        mean_agreement = (self.agreement.sum(axis=1) - 1) / (n_clusterings - 1)  # without the diagonal
        noise_count, *sizes = np.bincount(self.labels + 1).tolist()
        clusters = format_count(self.n_clusters, "cluster")
        if 1 < len(sizes) <= _MAX_LISTED_CLUSTERS:
            clusters += f", of {format_list((f'{size:,}' for size in sizes), _MAX_LISTED_CLUSTERS)} rows"
        yield (
            f"The consensus of {n_clusterings:,} clusterings of {format_count(len(self.labels), 'row')} has "
            f"{clusters}. Their mean pairwise adjusted Rand index is {mean_agreement.mean():.2f} "
            f"({_ARI_SCALE})."
        )
        rows = [
            (
                truncate_text(self.names[index]),
                f"{self._cluster_counts[index]:,}",
                f"{self.consensus_agreement[index]:.2f}",
                f"{mean_agreement[index]:.2f}",
            )
            for index in np.argsort(-self.consensus_agreement, kind="stable")[:_MAX_LISTED_CLUSTERINGS]
        ]
        yield TableBlock(("clustering", "clusters", "with the consensus", "with the others"), rows)
        yield " ".join(self._iter_notes(n_clusterings - len(rows), noise_count))

    def _iter_notes(self, unlisted_count: int, noise_count: int) -> Iterator[str]:
        n_rows = len(self.labels)
        if unlisted_count:
            yield f"The other {unlisted_count:,} clusterings agree less with the consensus."
        if self._requested_count and self._requested_count > self.n_clusters:
            yield f"The clusterings do not support the {self._requested_count:,} clusters requested."
        if uncertain_count := int(np.count_nonzero((self.confidence <= 0.5) & (self.labels >= 0))):
            yield f"Assigned without a majority: {format_row_share(uncertain_count, n_rows)}."
        if noise_count:
            yield f"Noise in most clusterings, and labeled -1: {format_row_share(noise_count, n_rows)}."
        yield (
            "Agreement alone does not show that clusters are real: similar methods split unclustered data "
            "in similar ways."
        )


def _format_pair(pair: ClusterPair) -> list[str]:
    return [
        format_label(pair.a),
        format_label(pair.b),
        f"{pair.shared:,}",
        format_percent(pair.shared / pair.size_a),
        format_percent(pair.shared / pair.size_b),
    ]
