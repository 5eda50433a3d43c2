"""Fitting a `Preprocessor`: validate the options, plan the encoding, and fit the steps that follow it."""

from dataclasses import replace
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Option, join_rows
from covey.embeddings.reduction import EmbeddingSpec
from covey.exceptions import InputError
from covey.formatting import format_count, format_list
from covey.io.column_names import make_default_names
from covey.io.readers import is_table_source, read_table
from covey.io.table import Table
from covey.preprocessing import dimensionality_reduction, imputation
from covey.preprocessing.array_validation import (
    FIRST_ARRAY_ROW,
    FIRST_TABLE_ROW,
    reject_distance_matrix,
    to_feature_matrix,
    validate_and_detect_nan,
)
from covey.preprocessing.column_options import (
    ColumnNumbers,
    ColumnOptions,
    ColumnSelector,
    resolve_column_options,
)
from covey.preprocessing.planning import (
    can_reduce_with_pca,
    fit_array_encoding,
    fit_table_encoding,
    reject_empty_columns,
)
from covey.preprocessing.precomputed import preprocess_distance_matrix
from covey.preprocessing.preprocessor import FeatureMatrix, Preprocessor
from covey.preprocessing.scaling import SCALES
from covey.preprocessing.transforms import FeatureTransform, TransformFunction, validate_transform
from covey.runtime import FloatArray, make_unknown_name_error
from covey.spatial.distances import Distance
from covey.spatial.sparse import is_sparse, to_dense

_REQUIRED_SCALE_BY_METRIC = {"mahalanobis": "standard", "gower": "minmax", "precomputed": "none"}


def fit_preprocessor(
    data: Any,
    *,
    columns: ColumnSelector | None = None,
    exclude: ColumnSelector = (),
    scale: str | None = None,
    metric: str | None = None,
    p: float | None = None,
    keep_sparse: bool = False,
    transform: str | TransformFunction | None = None,
    reduce: str | EmbeddingSpec | None = None,
    categorical: str | None = None,
    periods: ColumnNumbers | None = None,
    column_weights: ColumnNumbers | None = None,
    adjust_for: ColumnSelector | None = None,
) -> tuple[Preprocessor, FeatureMatrix]:
    """Convert the input to finite features whose Minkowski distance represents `metric`.

    Parameters
    ----------
    data : path, table, array or sparse matrix
        A table's columns are selected and scaled automatically. An array is used as given.
    columns : str, int or iterable of them, optional
        The feature columns, by name or by index from 0.
    exclude : str, int or iterable of them
        Columns that must not be features, such as sample weights.
    scale : str, optional
        One of `SCALES`. The default is "auto" for a table and "none" for an array.
    metric : str, optional
        One of `METRICS`.
    p : float, optional
        The exponent of the Minkowski metric.
    keep_sparse : bool
        Whether the clustering method accepts a wide sparse matrix, which is otherwise reduced by PCA.
    transform : "fourier" or callable, optional
        A function from rows to features. It receives unscaled values unless `scale` is given.
    reduce : str or EmbeddingSpec, optional
        A final embedding. A string such as "pca:50" is the user's option; `covey.embed` passes a spec.
    categorical, periods, column_weights, adjust_for
        As in `covey.cluster`.

    Returns
    -------
    preprocessor : Preprocessor
        The fitted steps, which can be applied to new rows.
    prepared : FeatureMatrix
        The result of those steps on `data`.
    """
    reducer = dimensionality_reduction.parse_reducer(reduce)
    distance = Distance.from_name(metric, p)
    if metric is not None or p is not None:
        metric = distance.metric
    scale = _resolve_scale(scale, distance.metric)
    if transform is not None:
        validate_transform(transform)
        _reject_metrics(metric, "transform", ("gower", "haversine", "precomputed"))
        if scale is None or metric in _REQUIRED_SCALE_BY_METRIC:
            scale = "none"
        metric = metric or "euclidean"
    source, source_name = _load_source(data)
    names = source.values.columns if isinstance(source, Table) else make_default_names(source.shape[1])
    options = resolve_column_options(
        names, columns, exclude, categorical, periods, column_weights, adjust_for
    )
    _validate_column_options(options, source, metric, has_transform=transform is not None)

    if distance.is_precomputed:
        preprocessor, prepared = preprocess_distance_matrix(source, options.candidate_names)
    else:
        is_pca_requested = reducer is not None and reducer.method == "pca"
        if isinstance(source, Table):
            preprocessor, needs_pca = fit_table_encoding(
                source, options, scale, metric, has_transform=transform is not None
            )
        else:
            if metric is None:
                reject_distance_matrix(source, source_name or "The array")
            if is_sparse(source) and (transform or not can_reduce_with_pca(source.shape[1], metric)):
                source = to_dense(source)
            can_stay_sparse = keep_sparse and (is_pca_requested or reducer is None)
            needs_pca = is_sparse(source) and not can_stay_sparse
            preprocessor = fit_array_encoding(source, options, scale, metric, needs_pca)
        if preprocessor.minkowski_p != distance.minkowski_p:
            preprocessor = replace(preprocessor, minkowski_p=distance.minkowski_p)
        preprocessor, prepared = _fit_imputation_and_transform(preprocessor, source, transform)
        if needs_pca and not is_pca_requested:
            preprocessor, prepared = _fit_automatic_pca(preprocessor, prepared, is_sparse(source))
        elif preprocessor.metric == "mahalanobis":
            preprocessor, prepared = _fit_whitening(preprocessor, prepared)

    if isinstance(reduce, str):
        validate_reduction_metric(preprocessor.metric)
    if reducer is None:
        return preprocessor, prepared
    return dimensionality_reduction.fit_reduction(preprocessor, prepared, reducer)


def validate_reduction_metric(metric: str) -> None:
    """Raise `InputError` if the `reduce` option cannot be combined with `metric`."""
    _reject_metrics(metric, "reduce", ("haversine", "precomputed"))


def _validate_column_options(
    options: ColumnOptions, source: Any, metric: str | None, has_transform: bool
) -> None:
    """Reject the options that would have no effect on this input, or no meaning."""
    value_by_option = {
        "periods": options.periods,
        "column_weights": options.weights,
        "adjust_for": options.covariate_names,
    }
    for name, value in value_by_option.items():
        if not value:
            continue
        _reject_metrics(metric, name, ("precomputed", "haversine"))
        if has_transform:
            raise InputError(t"{Option(name)} is incompatible with {Option('transform')}. Omit one.")
        if is_sparse(source) or (name == "adjust_for" and not isinstance(source, Table)):
            kind = "A sparse matrix" if is_sparse(source) else "An array"
            raise InputError(t"{kind} does not support {Option(name)}. Omit it, or pass a table.")
    if options.weights:
        _reject_metrics(metric, "column_weights", ("mahalanobis",))


def _reject_metrics(metric: str | None, option_name: str, unsupported_metrics: tuple[str, ...]) -> None:
    if metric in unsupported_metrics:
        raise InputError(
            t"{Option(option_name)} is incompatible with {Option('metric', metric)}. "
            t"Omit it, or pass another {Option('metric')}."
        )


def _resolve_scale(scale: str | None, metric: str) -> str | None:
    """Validate `scale`, and replace it if `metric` requires a particular scaling."""
    if scale is not None and scale not in SCALES:
        raise make_unknown_name_error("scale", scale, SCALES)
    required_scale = _REQUIRED_SCALE_BY_METRIC.get(metric)
    if required_scale is None:
        return scale
    if scale not in (None, "auto", required_scale):
        raise InputError(t"{Option('metric', metric)} determines the scaling. Omit {Option('scale')}.")
    return required_scale


def _load_source(data: Any) -> tuple[Any, str | None]:
    """Return a `Table` or a matrix with at least two rows, and its name if it has one."""
    if is_table_source(data):
        table = read_table(data)
        source = table if table.array is None else to_feature_matrix(table.array)
        name = table.name
    else:
        source = to_feature_matrix(data)
        name = None
    n_rows = len(source) if isinstance(source, Table) else source.shape[0]
    if n_rows < 2:
        quantity = "only one" if n_rows else "no"
        raise InputError(
            f"There is {quantity} row of data in {name or 'the array'}. Clustering needs two or more."
        )
    return source, name


def _fit_imputation_and_transform(
    preprocessor: Preprocessor, source: Any, transform: str | TransformFunction | None
) -> tuple[Preprocessor, FeatureMatrix]:
    """Encode `source`, then fit and apply the imputation and the user's transform."""
    encoded = preprocessor.encode_features(source)
    has_missing = False
    if not is_sparse(encoded):
        has_missing = validate_and_detect_nan(encoded)
        preprocessor = _fit_imputation(preprocessor, encoded, has_missing)
    prepared = preprocessor.impute_missing(encoded, has_missing)

    if transform is None:
        prepared = preprocessor.transform_imputed(prepared)
    else:
        fitted_transform, features = FeatureTransform.fit_transform(transform, prepared.points)
        # The transform is attached afterwards, so that it is not applied twice.
        prepared = preprocessor.transform_imputed(replace(prepared, points=features))
        preprocessor = replace(
            preprocessor,
            feature_transform=fitted_transform,
            notes=(*preprocessor.notes, fitted_transform.note),
        )
    if prepared.points.shape[0] < 2:
        raise InputError(
            f"Fewer than two rows have usable values in {format_list(preprocessor.used_columns)}. "
            "Choose other columns."
        )
    first_row_number = FIRST_TABLE_ROW if isinstance(source, Table) else FIRST_ARRAY_ROW
    row_notes = _describe_incomplete_rows(prepared, preprocessor.metric, first_row_number)
    if row_notes:
        preprocessor = replace(preprocessor, notes=(*preprocessor.notes, *row_notes))
    return preprocessor, prepared


def _fit_imputation(preprocessor: Preprocessor, encoded: FloatArray, has_missing: bool) -> Preprocessor:
    """Attach the imputation neighbors. If no fitted row needs them, they are computed on first use."""
    if has_missing:
        missing_per_row, missing_per_feature = imputation.count_missing_values(encoded)
        empty_features = np.flatnonzero(missing_per_feature == len(encoded))
        reject_empty_columns([preprocessor.feature_names[index] for index in empty_features])
        has_any_value = missing_per_row < encoded.shape[1]
        if not has_any_value.all():
            encoded = encoded.compress(has_any_value, axis=0)
        if missing_per_row[has_any_value].any():
            sample = imputation.sample_rows_for_averaging(encoded)
            decimals = None if preprocessor.adjustment else preprocessor.encoder.count_decimals(sample)
            neighbors = imputation.compute_imputation_neighbors(sample)
            return replace(preprocessor, load_imputation_neighbors=neighbors.copy, decimals=decimals)
    return replace(
        preprocessor, load_imputation_neighbors=imputation.make_imputation_neighbor_loader(encoded)
    )


def _fit_automatic_pca(
    preprocessor: Preprocessor, prepared: FeatureMatrix, is_sparse_input: bool
) -> tuple[Preprocessor, FeatureMatrix]:
    components, points = dimensionality_reduction.fit_truncated_pca(prepared.points)
    hint = "" if is_sparse_input else Hint("scale", "none")
    note = Diagnostic(
        "pca_applied",
        t"Reduced {len(preprocessor.used_columns):,} columns to {len(components.axes)} principal "
        t"components{hint}.",
    )
    preprocessor = replace(preprocessor, components=components, notes=(*preprocessor.notes, note))
    return preprocessor, replace(prepared, points=points)


def _fit_whitening(preprocessor: Preprocessor, prepared: FeatureMatrix) -> tuple[Preprocessor, FeatureMatrix]:
    """Fit a full PCA, and scale its components to unit variance.

    Euclidean distance between the resulting points equals Mahalanobis distance between the rows.
    """
    components, points = dimensionality_reduction.fit_full_pca(prepared.points)
    preprocessor = replace(preprocessor, components=components)
    return preprocessor, replace(prepared, points=preprocessor.apply_metric_scaling(points))


def _describe_incomplete_rows(
    prepared: FeatureMatrix, metric: str, first_row_number: int
) -> list[Diagnostic]:
    notes = []
    imputed_count = int(np.count_nonzero(prepared.imputed_mask))
    if imputed_count:
        message = (
            f"Imputed the missing values in {format_count(imputed_count, 'row')} from the most similar rows; "
            "their confidence includes the imputation uncertainty."
        )
        notes.append(Diagnostic("imputed_rows", message, row_count=imputed_count))
    if len(prepared.imputed_mask) < len(prepared.usable_mask):
        row_indices = np.flatnonzero(~prepared.usable_mask).tolist()
        cause = "zero norm (all zero or missing)" if metric == "cosine" else "no value in the columns used"
        rows_text = format_count(len(row_indices), "row")
        description = Diagnostic(
            "unusable_rows", t"{rows_text} with {cause}: {join_rows(row_indices, first_row_number)}"
        )
        notes.append(
            Diagnostic(
                "unusable_rows",
                t"Assigned no cluster to {description}.",
                row_count=len(row_indices),
                description=description,
            )
        )
    return notes
