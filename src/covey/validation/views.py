"""The trust report: the verdicts and reasons of a full validation, and the document that displays them."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from covey.formatting import format_count, format_list, truncate_text
from covey.rendering.document import BulletList, Description, DescriptionList, Document, ParagraphGroup
from covey.rendering.html import render_notebook_html
from covey.rendering.text import DEFAULT_WIDTH, render_text
from covey.validation import reasons
from covey.validation.grading import NONE, VERDICTS, ValidationResult
from covey.validation.neighbor_support import NeighborSupport

_MAX_LISTED_COLUMNS = 12
_MAX_LISTED_CLUSTERS = 12
_TRUNCATED_CLUSTER_COUNT = 8  # how many are listed if there are more than _MAX_LISTED_CLUSTERS
_UNTESTED = "not tested"


@dataclass(frozen=True)
class ClusterTrust:
    """The validation result for one cluster: an element of `Trust.clusters`.

    Attributes
    ----------
    cluster : object
        The cluster's label.
    size : int
        The number of rows.
    verdict : {"strong", "moderate", "weak", "none"} or None
        None if the cluster was not tested. Of over 1,000 clusters, only a sample is.
    separation : float or None
        The separation from `neighbour`, from 0 (no density dip) to 1 (an empty gap).
    neighbour : object or None
        The label of the cluster from which it is least separated.
    stability : float or None
        The mean Jaccard index, from 0 to 1, with its best match in clusterings of subsamples.
    found_by : tuple of str
        The other methods that also find the cluster.
    reasons : tuple of str
        Sentences that explain `verdict`.

    Examples
    --------
    >>> points = covey.datasets.gallery("fifteen").points
    >>> trust = covey.trust(covey.cluster(points, "kmeans", n_clusters=20))
    >>> unsupported = [cluster.cluster for cluster in trust.clusters if cluster.verdict == "none"]
    """

    cluster: Any
    size: int
    verdict: str | None
    separation: float | None = None
    neighbour: Any = None
    stability: float | None = None
    found_by: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class TrustReport:
    """The verdict on a whole clustering and on each of its clusters, with reasons."""

    verdict: str
    explanation: str  # what `verdict` means
    reasons: tuple[str, ...]
    clusters: tuple[ClusterTrust, ...]
    notes: tuple[str, ...]  # on what was measured
    row_unit: str  # "row" or "node"

    def to_text(self, width: int = DEFAULT_WIDTH) -> str:
        return render_text(self.build_document(), width)

    def to_html(self) -> str:
        return render_notebook_html(self.build_document())

    def build_document(self) -> Document:
        yield f"Trust: {self.verdict}. {self.explanation}"
        yield BulletList(self.reasons)
        yield DescriptionList(
            header=("cluster", f"{self.row_unit}s", "verdict", "reasons"),
            items=[self._describe_cluster(cluster) for cluster in self._select_listed_clusters()],
        )
        if len(self.clusters) > _MAX_LISTED_CLUSTERS:
            yield self._summarize_verdicts()
        yield ParagraphGroup(self.notes)

    def _select_listed_clusters(self) -> list[ClusterTrust]:
        """All tested clusters or, if there are many, the largest of those with the lowest verdicts."""
        if len(self.clusters) < 2:
            return []
        tested = [cluster for cluster in self.clusters if cluster.verdict is not None]
        if len(tested) <= _MAX_LISTED_CLUSTERS:
            return tested
        tested.sort(key=lambda cluster: (VERDICTS.index(cluster.verdict), -cluster.size))
        return tested[:_TRUNCATED_CLUSTER_COUNT]

    def _describe_cluster(self, cluster: ClusterTrust) -> Description:
        name = truncate_text(str(cluster.cluster))
        return Description(
            heading=f"Cluster {name} ({format_count(cluster.size, self.row_unit)}): {cluster.verdict}",
            cells=(name, f"{cluster.size:,}", str(cluster.verdict)),
            sentences=[[" ".join(cluster.reasons)]],
        )

    def _summarize_verdicts(self) -> str:
        counts = Counter(cluster.verdict or _UNTESTED for cluster in self.clusters)
        totals = [
            f"{counts[verdict]:,} {verdict}"
            for verdict in (*reversed(VERDICTS), _UNTESTED)
            if counts[verdict]
        ]
        return f"Those have the lowest verdicts of {len(self.clusters):,} clusters: {format_list(totals)}."


def build_trust_report(
    result: ValidationResult,
    cluster_labels: Sequence[Any],
    cluster_sizes: Sequence[int],
    support: NeighborSupport,
    row_count: int,
    column_names: Sequence[str],
) -> TrustReport:
    """Explain a validation result in sentences.

    Parameters
    ----------
    result : ValidationResult
        The result of a full validation.
    cluster_labels, cluster_sizes : sequence
        The user's label and the number of rows of each cluster.
    support : NeighborSupport
        The neighbor support of all rows, or of a sample of them.
    row_count : int
        The number of validated rows.
    column_names : sequence of str
        The validated columns of a table. Empty for other data.
    """
    clusters = tuple(
        _build_cluster_trust(result, index, size, cluster_labels) for index, size in enumerate(cluster_sizes)
    )
    if len(clusters) < 2:
        explanation = reasons.describe_missing_partition(len(clusters))
        overall_reasons = [reasons.describe_null_test(result)]
        notes = []
    else:
        explanation = reasons.explain_verdict(result)
        overall_reasons = reasons.list_overall_reasons(result, cluster_labels)
        overall_reasons.append(reasons.describe_doubtful_rows(result, support, row_count))
        notes = [reasons.describe_separation_scale(result)]
    if column_names:
        listed_names = format_list(map(truncate_text, column_names), _MAX_LISTED_COLUMNS)
        notes.append(f"Validated on {format_count(len(column_names), 'column')}: {listed_names}.")
    return TrustReport(
        verdict=result.verdict,
        explanation=explanation,
        reasons=tuple(overall_reasons),
        clusters=clusters,
        notes=tuple(notes),
        row_unit=reasons.get_row_unit(result),
    )


def _build_cluster_trust(
    result: ValidationResult, index: int, size: int, cluster_labels: Sequence[Any]
) -> ClusterTrust:
    label = cluster_labels[index]
    if index >= len(result.cluster_weights):  # preprocessing dropped all of its rows
        return ClusterTrust(label, size, VERDICTS[NONE], reasons=("Its rows have only missing values.",))
    neighbor_index = result.neighbors[index]
    return ClusterTrust(
        cluster=label,
        size=size,
        verdict=VERDICTS[result.cluster_grades[index]] if result.is_tested[index] else None,
        separation=_to_optional_float(result.separation[index]),
        neighbour=cluster_labels[neighbor_index] if neighbor_index >= 0 else None,
        stability=None if result.stability is None else _to_optional_float(result.stability[index]),
        found_by=reasons.list_recovering_methods(result, index),
        reasons=tuple(reasons.iter_cluster_reasons(result, index, cluster_labels)),
    )


def _to_optional_float(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
