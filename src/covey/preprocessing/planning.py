"""Choosing the encoder and the metric. A table's columns are analyzed first; an array is used as given."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Option
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io.column_names import parse_default_names
from covey.io.table import Table
from covey.io.units import validate_single_unit
from covey.preprocessing import column_selection, dimensionality_reduction, exclusion_reasons
from covey.preprocessing.adjustment import fit_adjustment
from covey.preprocessing.array_validation import (
    FIRST_ARRAY_ROW,
    FIRST_TABLE_ROW,
    reject_distance_matrix,
    validate_finite,
)
from covey.preprocessing.column_options import ColumnOptions
from covey.preprocessing.column_selection import ColumnSelection
from covey.preprocessing.encoder import make_unscaled_encoder
from covey.preprocessing.encoder_fitting import fit_covariate_encoder, fit_encoding_preprocessor
from covey.preprocessing.location_columns import Location, find_location
from covey.preprocessing.name_heuristics import mask_numbers
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.periodic import resolve_periods
from covey.preprocessing.preprocessor import Preprocessor
from covey.preprocessing.scaling import MAX_UNREDUCED_COLUMNS
from covey.spatial.sparse import is_sparse

_RESTORABLE_REASONS = (
    exclusion_reasons.CONSTANT,
    exclusion_reasons.DUPLICATE_OF,
    exclusion_reasons.FUNCTION_OF,
    exclusion_reasons.BINARY,
)


def fit_table_encoding(
    table: Table, options: ColumnOptions, scale: str | None, metric: str | None, has_transform: bool
) -> tuple[Preprocessor, bool]:
    """Return a preprocessor with a fitted encoder, and whether the features must be reduced by PCA."""
    candidate_names, excluded = options.candidate_names, dict(options.excluded_columns)
    vector_names = [name for name in candidate_names if name in table.vector_columns]
    if vector_names:
        if options.is_automatic:
            # Beside hundreds of vector elements, a few other columns would have no effect.
            reason = f"{exclusion_reasons.NOT_VECTOR} {vector_names[0]}"
            kept_names = (vector_names[0], *options.required_names)
            excluded |= {name: reason for name in candidate_names if name not in kept_names}
            candidate_names = [name for name in candidate_names if name in kept_names]
            vector_names = [name for name in vector_names if name in kept_names]
        element_names = [element for name in candidate_names for element in table.get_element_names(name)]
        is_plain_vector = len(candidate_names) == 1 and not options.required_names
        if is_plain_vector and scale in (None, "auto", "none") and metric != "haversine":
            # One vector column is used as given, like an array.
            preprocessor = Preprocessor(make_unscaled_encoder(element_names), metric or "euclidean")
            preprocessor = _attach_adjustment(preprocessor, table, options, "none")
            return _attach_table_metadata(preprocessor, table, excluded), False
        selection = column_selection.select_requested_columns(
            table.expand_vectors(vector_names), element_names
        )
    elif options.is_automatic:
        index_names = [name for name in table.index_columns if name not in options.required_names]
        excluded = dict.fromkeys(index_names, exclusion_reasons.FRAME_INDEX) | excluded
        options = replace(options, candidate_names=[name for name in candidate_names if name not in excluded])
        selection = _select_columns_automatically(table, options, metric, has_transform)
    else:
        selection = column_selection.select_requested_columns(table, candidate_names)
    for column in selection.numeric_columns:
        validate_finite(column.name, column.values, FIRST_TABLE_ROW)
        validate_single_unit(column.name, table.units.get(column.name))

    needs_pca = scale != "none" and can_reduce_with_pca(len(selection.numeric_columns), metric)
    can_normalize_counts = needs_pca and scale in (None, "auto") and metric != "euclidean"
    scale = scale or ("none" if metric == "cosine" else "auto")
    if (
        can_normalize_counts
        and not options.required_names
        and dimensionality_reduction.is_count_table(selection)
    ):
        names = [column.name for column in selection.numeric_columns]
        preprocessor = dimensionality_reduction.plan_count_preprocessing(names)
        preprocessor = replace(preprocessor, notes=(*selection.notes, *preprocessor.notes))
    else:
        location = (
            _resolve_location(selection.numeric_columns, metric) if metric in (None, "haversine") else None
        )
        periods = options.periods
        if not has_transform and scale != "none" and metric != "haversine":
            periods = resolve_periods(selection.numeric_columns, periods)
        preprocessor = fit_encoding_preprocessor(
            selection, table, location, replace(options, periods=periods), scale, metric
        )
        if options.is_automatic and not vector_names and preprocessor.encoder.numeric_columns:
            preprocessor = _attach_sentinel_bounds(preprocessor, selection)
    preprocessor = _attach_adjustment(preprocessor, table, options, scale)
    preprocessor = replace(
        preprocessor, role_evidence=selection.evidence, doubtful_columns=tuple(selection.doubtful_names)
    )
    return _attach_table_metadata(preprocessor, table, selection.excluded_columns | excluded), needs_pca


def fit_array_encoding(
    matrix: Any, options: ColumnOptions, scale: str | None, metric: str | None, needs_pca: bool
) -> Preprocessor:
    """Return a preprocessor for a dense or sparse matrix, whose columns are named x1, x2, ..."""
    names = options.candidate_names
    if not names:
        raise InputError(t"Every column is excluded. Remove at least one from {Option('exclude')}.")
    if is_sparse(matrix):
        preprocessor = dimensionality_reduction.plan_sparse_preprocessing(
            matrix, names, scale, metric, needs_pca
        )
    elif scale in (None, "none") and metric != "haversine" and not options.required_names:
        preprocessor = Preprocessor(make_unscaled_encoder(names), metric or "euclidean")
    else:
        numeric_columns = [
            NumericColumn.from_values(name, matrix[:, index])
            for name, index in zip(names, parse_default_names(names), strict=True)
        ]
        for column in numeric_columns:
            validate_finite(column.name, column.values, FIRST_ARRAY_ROW)
        reject_empty_columns([column.name for column in numeric_columns if not len(column.sorted_values)])
        location = _resolve_location(numeric_columns, metric) if metric == "haversine" else None
        preprocessor = fit_encoding_preprocessor(
            ColumnSelection(numeric_columns), None, location, options, scale or "none", metric
        )
    return replace(preprocessor, array_width=matrix.shape[1], excluded_columns=options.excluded_columns)


def can_reduce_with_pca(n_columns: int, metric: str | None) -> bool:
    """Return whether the data is wide enough for automatic PCA, and `metric` is invariant to rotation."""
    return n_columns > MAX_UNREDUCED_COLUMNS and metric in (None, "euclidean", "cosine", "haversine")


def reject_empty_columns(empty_names: list[str]) -> None:
    if empty_names:
        raise InputError(
            t"There are only missing values in {format_list(empty_names)}. "
            t"Select the other columns with {Option('columns')}."
        )


def _select_columns_automatically(
    table: Table, options: ColumnOptions, metric: str | None, has_transform: bool
) -> ColumnSelection:
    candidate_names = options.candidate_names
    # Values in a conflicting unit are NaN, so the column would otherwise be excluded as mostly missing.
    for name in candidate_names:
        validate_single_unit(name, table.units.get(name))
    columns = column_selection.extract_numeric_columns(table, candidate_names)
    numeric_columns = [column for column in columns if column is not None]
    is_square = len(numeric_columns) - len(table) in (0, 1)  # there may be a column of row numbers
    if metric is None and is_square:
        matrix = np.column_stack([column.values for column in numeric_columns[-len(table) :]])
        reject_distance_matrix(matrix, table.name)
    masked_columns = [None if column is None else column.detect_and_mask_sentinel() for column in columns]
    selection = column_selection.select_feature_columns(table, options, masked_columns, metric)
    if has_transform:
        _restore_series_columns(selection, numeric_columns)
    return selection


def _restore_series_columns(selection: ColumnSelection, numeric_columns: list[NumericColumn]) -> None:
    """Restore the time steps of a signal that were excluded as constant, duplicate or binary.

    A transform receives each row as one series, which must not skip steps. A column belongs to the series if
    it lies between selected columns, or if its name differs from a selected one only by a number.
    """
    selected_names = {column.name for column in selection.numeric_columns}
    name_patterns = {mask_numbers(name) for name in selected_names}
    selected_indices = [
        index for index, column in enumerate(numeric_columns) if column.name in selected_names
    ]
    first_index = min(selected_indices, default=0)
    last_index = max(selected_indices, default=0)
    for index, column in enumerate(numeric_columns):
        is_restorable = selection.excluded_columns.get(column.name, "").startswith(_RESTORABLE_REASONS)
        if is_restorable and (first_index < index < last_index or mask_numbers(column.name) in name_patterns):
            del selection.excluded_columns[column.name]
    selection.numeric_columns = [
        column
        for column in numeric_columns
        if column.name not in selection.excluded_columns and column.name not in selection.categories
    ]


def _resolve_location(columns: Sequence[NumericColumn], metric: str | None) -> Location | None:
    """Return the latitude and longitude columns, if any. Haversine takes any two, in that order."""
    location = find_location(columns)
    if metric != "haversine":
        return location
    if len(columns) != 2:
        raise InputError(
            t"The haversine metric takes two columns, not {len(columns)}. "
            t"Name the latitude and then the longitude with {Option('columns')}."
        )
    return location or Location(tuple(column.name for column in columns))


def _attach_adjustment(
    preprocessor: Preprocessor, table: Table, options: ColumnOptions, scale: str
) -> Preprocessor:
    if not options.covariate_names:
        return preprocessor
    covariate_encoder = fit_covariate_encoder(table, options.covariate_names)
    rescales = scale in ("auto", "standard", "log", "robust") and bool(preprocessor.encoder.shifts.any())
    encoder, adjustment = fit_adjustment(preprocessor.encoder, covariate_encoder, table, rescales)
    note = Diagnostic(
        "adjusted_for_covariates",
        t"Removed the effect of {format_list(options.covariate_names)} from the numeric columns; the "
        t"profiles show the original values{Hint('adjust_for')}.",
    )
    return replace(preprocessor, encoder=encoder, adjustment=adjustment, notes=(*preprocessor.notes, note))


def _attach_sentinel_bounds(preprocessor: Preprocessor, selection: ColumnSelection) -> Preprocessor:
    """Let the encoder mask sentinels in new rows, including those that the fitted rows do not have."""
    encoder = preprocessor.encoder
    column_by_name = {column.name: column for column in selection.numeric_columns}
    bounds = [column_by_name[name].find_sentinel_bounds() for name in encoder.numeric_columns]
    return replace(preprocessor, encoder=replace(encoder, sentinel_bounds=np.array(bounds, dtype=float)))


def _attach_table_metadata(
    preprocessor: Preprocessor, table: Table, excluded: dict[str, str]
) -> Preprocessor:
    """Record the excluded columns in table order, and the reader's notes, decimal separator and units."""
    names_with_units = (*preprocessor.encoder.non_categorical_columns, *preprocessor.covariate_columns)
    return replace(
        preprocessor,
        excluded_columns={name: excluded[name] for name in table.values.columns if name in excluded},
        notes=(*table.notes, *preprocessor.notes),
        decimal_by_separator={table.separator: table.decimal} if table.separator else {},
        units={name: table.units[name] for name in names_with_units if name in table.units},
    )
