"""`covey.choose_k`: the number of clusters that each standard criterion selects."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from covey.api.fixed_plot import FixedPlotMixin
from covey.api.reportable import Reportable, record_call
from covey.diagnostics import Message, Option, label_notes
from covey.exceptions import InputError
from covey.loading import load_dataset
from covey.methods.core import Parameter
from covey.model_selection.criteria import MAX_CANDIDATE_CLUSTERS, ClusterCountSelection, select_cluster_count
from covey.model_selection.views import ClusterCountReport
from covey.pipeline.options import READ_OPTIONS, PreprocessOptions, ReadOptions, reject_unknown_options
from covey.preprocessing.column_options import ColumnNumbers, ColumnSelector
from covey.profiling.redaction import Disclosure, find_notes_on_columns, get_excluded_columns
from covey.reporting.page import FigureBlock, ReportContents, build_text_contents
from covey.runtime import Monitor, use_monitor, use_threads
from covey.spatial.distances import EUCLIDEAN_METRICS, Distance
from covey.spatial.sparse import to_dense

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_SEED_PARAMETER = Parameter("random_state", 0, "", (int,), minimum=0)


class KChoice(ClusterCountReport, Reportable, FixedPlotMixin):
    """Each criterion's scores and selected number of clusters, as `covey.choose_k` returns them."""

    def __init__(
        self,
        selection: ClusterCountSelection,
        row_count: int,
        notes: Sequence[Message],
        excluded_notes: Collection[Message],
    ) -> None:
        """Use `covey.choose_k`. excluded_notes: those on excluded columns, which a report omits."""
        super().__init__(selection, row_count, notes)
        self._excluded_notes = list(excluded_notes)

    def _draw_figure(self) -> "Figure":  # noqa: UP037
        """Plot one panel for each criterion, with its selected number of clusters marked."""
        from covey.plots.criteria import plot_criteria

        return plot_criteria(self.selection, self.headline)

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        hidden_notes = [] if disclosure.include_excluded else self._excluded_notes
        blocks = [block for block in self.iter_blocks() if block not in hidden_notes]
        return build_text_contents(
            "How many clusters?", blocks, FigureBlock(self.plot, "Each criterion at each number of clusters.")
        )


@record_call
def choose_k(
    data: Any,
    n_clusters: range | None = None,
    *,
    columns: ColumnSelector | None = None,
    exclude: ColumnSelector = (),
    categorical: str | None = None,
    periods: ColumnNumbers | None = None,
    column_weights: ColumnNumbers | None = None,
    adjust_for: ColumnSelector | None = None,
    scale: str | None = None,
    metric: str | None = None,
    sample_weight: Any = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
    **reading: Any,
) -> KChoice:
    """Select the number of clusters by elbow, silhouette, gap statistic, BIC, stability and MDL.

    Parameters
    ----------
    data : path, data frame or array-like
        As in `covey.cluster`, but not a graph.
    n_clusters : range, optional
        The candidates. By default 1 to 10, extended if the data appears to have more clusters.
    columns, exclude, categorical, periods, column_weights, adjust_for, scale, sample_weight, n_jobs, monitor
        As in `covey.cluster`.
    metric : str, optional
        As in `covey.cluster`, but only a metric under which means are defined.
    random_state : int, default=0
        The random seed.
    **reading
        `sheet`, `header`, `encoding` and `decimal`, as in `covey.cluster`.

    Returns
    -------
    KChoice
        Prints as a table of the criteria.

    Examples
    --------
    >>> import covey
    >>> points = [center + step / 20 for center in (0, 10, 20) for step in range(20)]
    >>> covey.choose_k(points, range(1, 6)).picks["silhouette"]
    3
    """
    reject_unknown_options(reading, READ_OPTIONS)
    seed = _SEED_PARAMETER.validate_value(random_state)
    if n_clusters is not None and not _is_valid_candidate_range(n_clusters):
        raise InputError(
            "n_clusters must be a range of two or more consecutive integers, "
            f"between 1 and {MAX_CANDIDATE_CLUSTERS}; "
            f"got {n_clusters!r}."
        )
    if Distance.from_name(metric).metric not in EUCLIDEAN_METRICS:
        raise InputError(
            t"These criteria need means, which {Option('metric', metric)} does not define. "
            t"Use one of {', '.join(EUCLIDEAN_METRICS)}."
        )
    with use_threads(n_jobs), use_monitor(monitor):
        dataset = load_dataset(data, ReadOptions(**reading), in_memory=True)
        if dataset.graph is not None:
            raise InputError(
                "These criteria are for points. On a graph, covey.cluster selects the number of clusters."
            )
        prepared = dataset.preprocess(
            PreprocessOptions(
                columns,
                exclude,
                scale,
                metric,
                sample_weight=sample_weight,
                categorical=categorical,
                periods=periods,
                column_weights=column_weights,
                adjust_for=adjust_for,
            )
        )
        points = to_dense(prepared.features.points)
        weights = prepared.compute_fit_weights()
        if weights is not None:
            points, weights = points[weights > 0], weights[weights > 0]
        selection = select_cluster_count(points, weights, n_clusters, seed)
        excluded_notes = find_notes_on_columns(dataset, get_excluded_columns(prepared.preprocessor))
        notes = label_notes(prepared.preprocessor.notes, dataset.index)
        return KChoice(selection, len(points), notes, excluded_notes)


def _is_valid_candidate_range(candidates: Any) -> bool:
    return (
        isinstance(candidates, range)
        and candidates.step == 1
        and 1 <= candidates.start < candidates.stop - 1 <= MAX_CANDIDATE_CLUSTERS
    )
