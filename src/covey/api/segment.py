"""`covey.segment`: a few reproducible, distinct segments of a mixed table."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from covey.api.reportable import record_call
from covey.api.result import Result
from covey.diagnostics import has_code
from covey.exceptions import InputError
from covey.loading import load_dataset
from covey.methods import registry
from covey.pipeline.options import PreprocessOptions, ReadOptions
from covey.preprocessing.column_options import ColumnNumbers, ColumnSelector
from covey.profiling.redaction import Disclosure
from covey.profiling.summary import Summary
from covey.rendering.document import Section
from covey.reporting.page import ReportContents, VerdictBlock
from covey.runtime import FloatArray, Monitor, use_monitor, use_threads
from covey.segmentation import views
from covey.segmentation.options import SegmentOptions
from covey.segmentation.selection import Segmentation, fit_segmentation
from covey.spatial.distances import Distance
from covey.validation.inputs import validate_clustering_quickly


class SegmentResult(Result):
    """The `Result` of `covey.segment`, with a verdict and the runners-up."""

    def __init__(self, segmentation: Segmentation) -> None:
        super().__init__(segmentation.clustering.model, segmentation.clustering)
        self._segmentation = segmentation

    @property
    def verdict(self) -> str:
        """Whether the segments are reproducible and distinct, such as "reproducible but partly distinct"."""
        return self._verdict.answer

    @property
    def candidates(self) -> list[dict[str, Any]]:
        """The measures of the selected segmentation, and then of each runner-up."""
        return views.serialize_candidates(self._segmentation)

    def build_report_contents(self, disclosure: Disclosure) -> ReportContents:
        from covey.reporting.contents import build_segment_contents

        subject, verdict = self.build_report_subject(), self._verdict
        notes = [note for note in subject.summary.notes if not has_code(note, *views.NOTE_CODES)]
        explanation = f"The segments are {verdict.answer}. {verdict.nature}"
        return build_segment_contents(
            subject._replace(summary=replace(subject.summary, notes=notes)),
            VerdictBlock("Reliability", verdict.grade, explanation, verdict.evidence),
            Section("Runners-up", views.build_candidate_blocks(self._segmentation)),
            disclosure,
        )

    @cached_property
    def _verdict(self) -> views.SegmentVerdict:
        separation = validate_clustering_quickly(self._segmentation.clustering).verdict
        return views.build_verdict(self._segmentation, separation)

    def _build_summary(self) -> Summary:
        summary = super()._build_summary()
        other_notes = [note for note in summary.notes if not has_code(note, "quick_verdict")]
        return replace(
            summary, notes=[*views.describe_segmentation(self._segmentation, self._verdict), *other_notes]
        )


@record_call
def segment(
    data: Any,
    n_clusters: int | range | None = None,
    *,
    min_share: float = 0.05,
    columns: ColumnSelector | None = None,
    exclude: ColumnSelector = (),
    categorical: str | None = None,
    periods: ColumnNumbers | None = None,
    column_weights: ColumnNumbers | None = None,
    adjust_for: ColumnSelector | None = None,
    scale: str | None = None,
    metric: str | None = None,
    p: float | None = None,
    transform: str | Callable[[FloatArray], Any] | None = None,
    reduce: str | None = None,
    sample_weight: Any = None,
    sheet: str | int | None = None,
    header: int | str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
) -> SegmentResult:
    """Split the rows into a few reproducible, distinct segments, whether or not gaps separate them.

    Numeric and categorical columns are used together. `print(result)` describes the segments, and says
    whether they are natural clusters or slices of a continuum.

    Parameters
    ----------
    data : path, data frame or array-like
        The rows, which must fit in memory.
    n_clusters : int or range, optional
        The number of segments, or the range to select it from. By default, 3 to 8.
    min_share : float, default=0.05
        The smallest share of the rows, or of their total weight, that a segment may have.
    categorical : {"all", "auto", "none"}, optional
        Which categorical columns of a table are used. By default, all.
    columns, exclude, periods, column_weights, adjust_for, scale, metric, p, transform, reduce, sample_weight
        As in `covey.cluster`. The metric must be one that `kmeans` takes.
    sheet, header, encoding, decimal, n_jobs, monitor
        As in `covey.cluster`.
    random_state : int, default=0
        The seed of the random draws.

    Returns
    -------
    Result
        As from `covey.cluster`, and with `verdict` and `candidates`.

    Raises
    ------
    InputError
        If the data or an option is invalid, or if no segmentation meets `min_share`.

    Examples
    --------
    >>> import covey
    >>> result = covey.segment([*range(40), *range(100, 130), *range(200, 220)])
    >>> result.n_clusters, result.verdict
    (3, 'reproducible and distinct')
    """
    options = SegmentOptions.from_keywords(
        n_clusters=n_clusters, min_share=min_share, random_state=random_state
    )
    preprocess_options = PreprocessOptions(
        columns=columns,
        exclude=exclude,
        scale=scale,
        metric=metric,
        p=p,
        transform=transform,
        reduce=reduce,
        sample_weight=sample_weight,
        categorical=categorical,
        periods=periods,
        column_weights=column_weights,
        adjust_for=adjust_for,
    )
    registry.get_method("kmeans").validate_distance(Distance.from_name(metric, p))
    with use_threads(n_jobs), use_monitor(monitor):
        dataset = load_dataset(data, ReadOptions(sheet, header, encoding, decimal))
        if not (dataset.is_in_memory and dataset.has_feature_columns) or dataset.graph is not None:
            raise InputError(
                f"segment takes a table or an array in memory, not {dataset.kind_name}. "
                "Use cluster, or segment a sample of the rows and predict the rest."
            )
        prepared = dataset.preprocess(dataset.include_categorical_columns(preprocess_options))
        # A latent class model would undo the user's weights and scaling.
        allows_classes = not column_weights and scale in (None, "auto") and metric in (None, "euclidean")
        result = SegmentResult(fit_segmentation(prepared, options, allows_classes))
        return result.rename() if dataset.table is not None else result  # adds the names to labeled rows
