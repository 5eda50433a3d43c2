"""`covey.cluster`: load, preprocess and fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.api.reportable import record_call
from covey.api.result import Result
from covey.api.result_factory import build_result
from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.loading import detect_dataset_class, load_dataset
from covey.methods import registry
from covey.methods.latent_class import MixedDataMethod
from covey.pipeline.clustering import Clustering, fit_clustering, normalize_params
from covey.pipeline.dataset import Dataset
from covey.pipeline.graph_dataset import validate_before_reading
from covey.pipeline.options import EdgesOption, PreprocessOptions, ReadOptions, drop_keywords
from covey.preprocessing.column_options import ColumnNumbers, ColumnSelector
from covey.runtime import FloatArray, Monitor, use_monitor, use_threads
from covey.spatial.distances import Distance
from covey.validation.ground_truth import GroundTruth, encode_truth_labels, read_ground_truth
from covey.validation.withdrawal import withdraw_unsupported_clusters

if TYPE_CHECKING:
    import polars as pl


@record_call
def cluster(
    data: Any,
    method: str = "auto",
    *,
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
    truth: Any = None,
    edges: EdgesOption = None,
    sheet: str | int | None = None,
    header: int | str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    n_jobs: int | None = None,
    monitor: Monitor | None = None,
    **params: Any,
) -> Result:
    """Cluster the rows of `data`.

    An array or a sparse matrix is used as given. A table is preprocessed first, and `print(result)` says how.

    Parameters
    ----------
    data : path, data frame, array-like, sparse matrix, graph or AnnData
        A Dask array or frame, or a directory of Parquet files, is processed one partition at a time.
    method : str, default="auto"
        A name that `covey methods` lists.
    columns, exclude : str, int or list of these, optional
        The columns to cluster on, and those to exclude; by name, or by index from 0.
    categorical : {"auto", "all", "none"}, optional
        Which categorical columns of a table are used. By default "auto": those that hold structure.
    periods : dict, optional
        The period of each column that is to be encoded on a circle, such as {"hour": 24}. 0 keeps a column
        linear. By default, calendar fields and angles are detected.
    column_weights : dict, optional
        Factors for the scaled differences in some columns, such as {"spend": 2}. These columns are used
        whatever their inferred role.
    adjust_for : str, int or list of these, optional
        Numeric or categorical columns of a table whose effect is subtracted from the numeric features.
    scale : {"auto", "none", "standard", "robust", "minmax", "log"}, optional
        The column scaling. By default "auto" for a table and "none" for an array.
    metric : str, optional
        The distance metric, such as "manhattan", "cosine" or "precomputed".
    p : float, optional
        The exponent of the Minkowski metric.
    transform : "fourier" or callable, optional
        A function from rows to the features that are clustered. "fourier" suits signals.
    reduce : str, optional
        Cluster an embedding of the rows, such as "pca:50", "spectral:5" or "tsne:2".
    sample_weight : array-like of shape (n_rows,) or str, optional
        Row weights, or the name of a column of weights. A pandas Series is aligned by index.
    truth : str or array-like of shape (n_rows,), optional
        Known groups, or the name of their column, which is then excluded. The summary gives the adjusted Rand
        index between them and the clusters.
    edges : bool, str or list of str, optional
        Declares the rows to be a graph's edges: True, or the two endpoint columns and optionally a weight
        column. "column:type" gives an endpoint's node type, as in ["source:user", "target:item"].
    sheet : str or int, optional
        The sheet of a workbook.
    header : int or "none", optional
        The line of a file that holds the column names, counted from 1.
    encoding : str, optional
        The encoding of a text file that is not UTF-8.
    decimal : {".", ","}, optional
        The decimal separator of a text file.
    n_jobs : int, optional
        The thread count. By default, all cores.
    monitor : Monitor, optional
        Receives progress and playback frames, and can cancel the fit.
    **params
        The method's parameters, such as `n_clusters`. Omitted ones are selected from the data.

    Returns
    -------
    Result
        Has `labels` and `confidence` for each row, and prints as a summary.

    Raises
    ------
    InputError
        If the data or an option is invalid.

    Examples
    --------
    >>> import covey
    >>> result = covey.cluster([1, 2, 3, 50, 51], "kmeans", n_clusters=2)
    >>> result.labels.tolist()
    [0, 0, 0, 1, 1]
    """
    preprocess_options = PreprocessOptions(
        columns,
        exclude,
        scale,
        metric,
        p,
        transform,
        reduce,
        sample_weight,
        categorical,
        periods,
        column_weights,
        adjust_for,
    )
    read_options = ReadOptions(
        sheet,
        header,
        encoding,
        decimal,
        layer=params.get("layer"),
        edges=edges,
        affinity=params.get("affinity"),
    )
    params = drop_keywords(params, ["layer"])
    with use_threads(n_jobs), use_monitor(monitor):
        requested_method = detect_dataset_class(data).resolve_method(registry.get_method(method))
        if not isinstance(data, np.ndarray):  # fail before a long read
            validate_before_reading(requested_method, lambda candidate: candidate.validate_params(params))
        requested_method.validate_distance(Distance.from_name(metric, p), registry.METHODS.values())
        dataset = load_dataset(data, read_options.with_edge_detection(preprocess_options, requested_method))
        resolved_method = dataset.resolve_method(requested_method)
        params = normalize_params(dataset, resolved_method, params)
        known = None if truth is None else _read_truth(dataset, truth, sample_weight)
        if known is not None and isinstance(truth, str):
            preprocess_options = dataset.exclude_label_columns(preprocess_options, known.column.name)
        if isinstance(resolved_method, MixedDataMethod):
            preprocess_options = dataset.include_categorical_columns(preprocess_options)
        prepared = dataset.preprocess(
            preprocess_options,
            keep_sparse=resolved_method.accepts_sparse,
            max_sample_rows=resolved_method.max_rows,
        )
        clustering = withdraw_unsupported_clusters(fit_clustering(prepared, resolved_method, params))
        if known is None:
            return build_result(clustering)
        if dataset.is_in_memory:  # otherwise the clustering holds only a sample of the rows
            _validate_truth_rows(known.column, clustering)
            known = known._replace(weights=clustering.weights)
        return build_result(replace(clustering, truth=known.column, truth_weights=known.weights))


def _read_truth(dataset: Dataset, truth: Any, sample_weight: Any) -> GroundTruth:
    if isinstance(truth, str):
        return read_ground_truth(dataset, truth, sample_weight if isinstance(sample_weight, str) else None)
    import polars as pl

    if not dataset.is_in_memory:
        raise InputError(t"{Option('truth')} needs all rows at once. Load the data into memory first.")
    labels, _ = encode_truth_labels(dataset.align_rows(truth=truth)[0])
    return GroundTruth(pl.Series("the known groups", labels).replace(-1, None), None)


def _validate_truth_rows(truth_column: pl.Series, clustering: Clustering) -> None:
    row_count = len(clustering.labels)
    if len(truth_column) != row_count:
        raise InputError(t"{Option('truth')} has {len(truth_column):,} labels for {row_count:,} rows.")
    is_known = truth_column.is_not_null().to_numpy()
    if not (is_known if clustering.weights is None else clustering.weights[is_known]).any():
        raise InputError(t"{Option('truth')} has no label for any row with a positive weight. Omit it.")
