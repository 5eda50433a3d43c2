"""`covey.trust`: resolve a clustering and its data, and run the full validation."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

from covey.api.reportable import record_call
from covey.api.result import Result
from covey.api.trust_result import Trust
from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.loading import load_dataset
from covey.pipeline.array_dataset import count_rows
from covey.pipeline.dataset import Dataset
from covey.pipeline.graph_dataset import resolve_graph
from covey.pipeline.options import (
    PREPROCESS_OPTIONS,
    READ_OPTIONS,
    EdgesOption,
    PreprocessOptions,
    ReadOptions,
    drop_keywords,
    reject_unknown_options,
    validate_affinity,
)
from covey.runtime import Monitor, use_monitor, use_threads
from covey.validation.assessment import assess_clustering, assess_labels
from covey.validation.inputs import ValidationInput


@record_call
def trust(
    data: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    edges: EdgesOption = None,
    affinity: str | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
    **options: Any,
) -> Trust:
    """Validate a clustering: test its clusters' separation and stability, and compare with a null model.

    Parameters
    ----------
    data
        A `Result`; or anything that `covey.cluster` accepts, together with `labels`.
    labels : array-like of shape (n_rows,), str or Result, optional
        A number or string for each row, with -1 or a missing value for noise; a column name; or a result,
        such as a loaded one, whose preprocessing is then applied.
    affinity : "precomputed", optional
        Declares `data` to be a graph's adjacency matrix.
    random_state : int, default=0
        The random seed.
    n_jobs, monitor
        As in `covey.cluster`.
    sample_weight, edges, **options
        As in `covey.cluster`, with its read and preprocessing options. They apply only with `labels`.

    Returns
    -------
    Trust
        Prints as the verdict and its reasons.

    Examples
    --------
    >>> import covey
    >>> points = [*range(60), *range(500, 540)]
    >>> covey.trust(points, [0] * 60 + [1] * 40).verdict
    'strong'
    """
    if not (isinstance(random_state, Integral) and random_state >= 0):
        raise InputError(f"random_state must be a whole number of at least 0; got {random_state!r}.")
    reject_unknown_options(options, PREPROCESS_OPTIONS + READ_OPTIONS)
    preprocess_options = PreprocessOptions.from_keywords(options)
    with use_threads(n_jobs), use_monitor(monitor):
        if isinstance(data, Result):
            arguments = {"labels": labels, "sample_weight": sample_weight, "edges": edges}
            _reject_options(
                arguments | preprocess_options.to_keywords() | drop_keywords(options, PREPROCESS_OPTIONS)
            )
            if data.clustering is None:
                raise InputError(
                    "A loaded result lacks its data. Pass both: covey.trust(data, labels=result)."
                )
            return Trust(assess_clustering(data.clustering, random_state), data)
        if labels is None:
            raise InputError(
                t"There are no clusters to judge. Pass {Option('labels')}, or a result of covey.cluster."
            )
        validate_affinity(affinity)
        preprocessor = None
        read_options = ReadOptions.from_keywords(options)
        if isinstance(labels, Result):
            _reject_options(preprocess_options.to_keywords())
            preprocessor = labels.model.preprocessor
            read_options = replace(read_options, decimal_by_separator=preprocessor.decimal_by_separator)
        dataset = load_dataset(data, read_options, in_memory=True)
        dataset = _resolve_labeled_graph(
            dataset, labels, ReadOptions(edges=edges, affinity=affinity), preprocess_options
        )
        if isinstance(labels, Result):
            if sample_weight is None:
                sample_weight = _get_fitted_weights(labels, dataset)
            labels = labels.get_indexed_labels()
        preprocess_options = replace(preprocess_options, sample_weight=sample_weight)
        inputs = ValidationInput.from_labels(dataset, labels, preprocess_options, preprocessor)
        return Trust(assess_labels(inputs, random_state))


def _resolve_labeled_graph(
    dataset: Dataset, labels: Any, options: ReadOptions, preprocess_options: PreprocessOptions
) -> Dataset:
    """As `resolve_graph`, but rows that have a label each are edges only if the caller says so."""
    if isinstance(labels, Result) and dataset.can_be_graph and not labels.model.preprocessor.used_columns:
        # The labels are those of a graph's nodes.
        if dataset.table is None and not options.edges:
            options = replace(options, affinity="precomputed")
        return resolve_graph(dataset, replace(options, edge_detection="lenient"))
    label_count = len(labels.labels) if isinstance(labels, Result) else count_rows(labels)
    if options.edges or options.affinity or label_count not in (None, dataset.row_count):
        return resolve_graph(dataset, options.with_edge_detection(preprocess_options))
    return dataset


def _get_fitted_weights(result: Result, dataset: Dataset) -> Any:
    """The weights that `result` was fitted with, if `dataset` has as many rows."""
    if result.clustering is None or dataset.graph is not None or len(result.labels) != dataset.row_count:
        return None
    weights, fitted_dataset = result.clustering.weights, result.fitted_dataset
    return weights if fitted_dataset is None else fitted_dataset.attach_index(weights)


def _reject_options(arguments: Mapping[str, Any]) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(
                t"A result is validated as it was fitted, so {Option(name)} cannot apply. Omit it."
            )
