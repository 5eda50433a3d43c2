"""`covey.match` and `covey.consensus`: agreement between clusterings of the same rows."""

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from covey.api.fixed_plot import FixedPlotMixin
from covey.api.reportable import Reportable, record_call
from covey.api.result import Result
from covey.comparison.agreement import ClusterMatch, ConsensusClustering
from covey.comparison.consensus import MAX_CONSENSUS_CLUSTERS
from covey.exceptions import InputError
from covey.io.column_names import deduplicate_names
from covey.metrics.labels import EncodedLabels, encode_labels
from covey.profiling.redaction import Disclosure
from covey.reporting.page import FigureBlock, ReportContents, build_text_contents
from covey.stats.index_alignment import align_arguments

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_MAX_CLUSTERINGS = 1000


class Match(ClusterMatch, Reportable, FixedPlotMixin):
    """The one-to-one matching of two clusterings' clusters, as `covey.match` returns it."""

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot the contingency table, with the matched clusters on the diagonal."""
        from covey.plots.contingency import plot_contingency

        return plot_contingency(self.matching, self.names, self.format_labels(0), self.format_labels(1))

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        return build_text_contents(
            "Two clusterings, matched",
            self.iter_blocks(),
            FigureBlock(self.plot, "The number of rows that each pair of clusters shares."),
        )


class Consensus(ConsensusClustering, Reportable, FixedPlotMixin):
    """The consensus of several clusterings and their agreement, as `covey.consensus` returns them."""

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot the adjusted Rand index of each pair of clusterings, and of each with the consensus."""
        from covey.plots.contingency import plot_agreement

        return plot_agreement(self.agreement, self.consensus_agreement, self.names)

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        return build_text_contents(
            "What the clusterings agree on",
            self.iter_blocks(),
            FigureBlock(self.plot, "The agreement of each pair of clusterings."),
        )


@record_call
def match(a: Any, b: Any, *, names: Sequence[str] | None = None) -> Match:
    """Match the clusters of two clusterings to maximize their overlap, and find the rows that moved.

    Parameters
    ----------
    a, b : Result or array-like of shape (n_rows,)
        The clusterings. Labels may have any type; -1 and missing labels are noise.
    names : sequence of two str, optional
        Display names. By default, a result's method or a Series' name.

    Returns
    -------
    Match
        Has `pairs`, `moves`, `moved` (row indices) and `adjusted_rand`.

    Examples
    --------
    >>> import covey
    >>> covey.match([0, 0, 0, 1, 1], ["x", "x", "y", "y", "y"]).moved.tolist()
    [2]
    """
    if names is not None and (isinstance(names, str) or len(names) != 2):
        raise InputError(f"names must hold one name for each of the two clusterings; got {names!r}.")
    unique_names = deduplicate_names(map(str, names or _infer_names([a, b], "ab")))
    first, second = _encode_clusterings([a, b], unique_names)
    return Match(first, second, unique_names)


@record_call
def consensus(clusterings: Iterable[Any] | Mapping[Any, Any], *, n_clusters: int | None = None) -> Consensus:
    """Measure the agreement of several clusterings of the same rows, and compute their consensus.

    Parameters
    ----------
    clusterings : list, dict or data frame
        Results or label arrays. A dict's keys and a frame's column names name them.
    n_clusters : int, optional
        The number of consensus clusters. By default, rows are merged while a majority of the
        clusterings puts them together.

    Returns
    -------
    Consensus
        Has `labels`, `confidence` and `agreement` (pairwise adjusted Rand indices).

    Examples
    --------
    >>> import covey
    >>> covey.consensus([[0, 0, 0, 1, 1], [1, 1, 1, 0, 0], [0, 0, 1, 1, 1]]).labels.tolist()
    [0, 0, 0, 1, 1]
    """
    if n_clusters is not None and not (isinstance(n_clusters, numbers.Integral) and n_clusters > 0):
        raise InputError(f"n_clusters must be a whole number of at least 1; got {n_clusters!r}.")
    names, members = _split_names_and_clusterings(clusterings)
    labels = [encoded.codes for encoded in _encode_clusterings(members, names)]
    for name, codes in zip(names, labels, strict=True):
        if codes.max() >= MAX_CONSENSUS_CLUSTERS:
            raise InputError(
                f"{name} has {codes.max() + 1:,} clusters, "
                f"but consensus supports at most {MAX_CONSENSUS_CLUSTERS:,}. "
                "Omit it, or label its smallest clusters -1."
            )
    return Consensus(labels, names, n_clusters)


def _split_names_and_clusterings(clusterings: Any) -> tuple[list[str], list[Any]]:
    if hasattr(clusterings, "get_columns"):  # a Polars frame
        clusterings = clusterings.get_columns()
    if isinstance(clusterings, str) or not isinstance(clusterings, Iterable):
        raise InputError("consensus takes a list of clusterings, such as consensus([first, second, third]).")
    if hasattr(clusterings, "items"):  # a mapping or a pandas frame
        names = [str(name) for name, _ in clusterings.items()]
        members = [member for _, member in clusterings.items()]
    else:
        members = list(clusterings)
        names = _infer_names(members, [f"number {index}" for index in range(len(members))])
    if not 2 <= len(members) <= _MAX_CLUSTERINGS:
        raise InputError(
            f"consensus takes 2 to {_MAX_CLUSTERINGS:,} clusterings, each with a label for every row; "
            f"got {len(members):,}."
        )
    return deduplicate_names(names), members


def _infer_names(clusterings: Sequence[Any], default_names: Sequence[str]) -> list[str]:
    """A result is named by its method, and a Series by its own name."""
    methods = [clustering.method for clustering in clusterings if isinstance(clustering, Result)]
    names = []
    for clustering, default_name in zip(clusterings, default_names, strict=True):
        if not isinstance(clustering, Result):
            names.append(str(getattr(clustering, "name", None) or default_name))
        elif methods.count(clustering.method) > 1:
            names.append(f"{clustering.method} K={clustering.n_clusters}")
        else:
            names.append(clustering.method)
    return names


def _encode_clusterings(clusterings: Sequence[Any], names: Sequence[str]) -> list[EncodedLabels]:
    """Align the clusterings by pandas index or node name, and encode their labels as integers."""
    labels_by_name = {}
    align_rows: Callable[..., list[Any]] = align_arguments
    for name, clustering in zip(names, clusterings, strict=True):
        if isinstance(clustering, Result):
            labels_by_name[name] = clustering.get_indexed_labels()
        else:
            labels_by_name[name] = clustering.labels if isinstance(clustering, Consensus) else clustering
    datasets = [clustering.fitted_dataset for clustering in clusterings if isinstance(clustering, Result)]
    graphs = [dataset for dataset in datasets if dataset is not None and dataset.graph is not None]
    if graphs:
        align_rows = graphs[0].align_rows
    encodings = [encode_labels(values).to_cluster_codes() for values in align_rows(**labels_by_name)]
    row_count = len(encodings[0].codes)
    for name, encoded in zip(names, encodings, strict=True):
        if len(encoded.codes) != row_count:
            raise InputError(
                f"Clusterings must cover the same rows, but {names[0]} has {row_count:,} labels "
                f"and {name} has {len(encoded.codes):,}."
            )
    return encodings
