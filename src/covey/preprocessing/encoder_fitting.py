"""Fitting the `FeatureEncoder` of selected columns: their scales, circles, location and weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Option
from covey.exceptions import InputError
from covey.formatting import format_list, format_number
from covey.io.table import Table
from covey.preprocessing import exclusion_reasons, geographic
from covey.preprocessing.array_validation import FIRST_TABLE_ROW, validate_finite
from covey.preprocessing.column_options import ColumnOptions
from covey.preprocessing.column_roles import classify_columns
from covey.preprocessing.column_selection import ColumnSelection, extract_numeric_columns
from covey.preprocessing.encoder import FeatureEncoder
from covey.preprocessing.location_columns import Location
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.periodic import fit_periodic_scale
from covey.preprocessing.preprocessor import Preprocessor
from covey.preprocessing.scaling import fit_scaling

# These metrics include their scaling, so their note replaces the notes on scaling.
_NOTE_BY_METRIC = {
    "mahalanobis": Diagnostic(
        "mahalanobis_distance",
        "Measured Mahalanobis distance, in which neither units nor correlations matter.",
    ),
    "gower": Diagnostic(
        "gower_distance",
        "Measured Gower distance: numeric differences are range-normalized, and categorical ones are 0 or 1.",
    ),
}
_BINARY_VARIANCE = 0.25  # at most, for two values that are 1 apart


def fit_encoding_preprocessor(
    selection: ColumnSelection,
    table: Table | None,
    location: Location | None,
    options: ColumnOptions,
    scale: str,
    metric: str | None,
) -> Preprocessor:
    """Fit the scaling of the selected columns, and return a preprocessor that only encodes them.

    Its metric is "haversine" if the location is the only feature, and otherwise `metric` or "euclidean".
    """
    periods = {name: period for name, period in options.periods.items() if period}
    if location and periods.keys() & set(location.names):
        location = None
    encoder, scaling_notes = _fit_encoder(selection, periods, location.names if location else (), scale)
    if metric in _NOTE_BY_METRIC:
        scaling_notes = [_NOTE_BY_METRIC[metric]]
    notes = [*selection.notes, *_describe_sentinels(selection.numeric_columns), *scaling_notes]
    if periods:
        listed = format_list(f"{name} (period {format_number(period)})" for name, period in periods.items())
        notes.append(Diagnostic("periodic_columns", t"Encoded {listed} on a circle{Hint('periods')}."))
    if location:
        is_location_only = not encoder.columns
        metric = "haversine" if is_location_only else metric
        encoder = _add_location(
            encoder, selection, location, standardizes=not is_location_only and scale != "none"
        )
        notes.append(_describe_location(location, is_location_only))

    weights = {}
    if table is not None and scale == "auto" and encoder.categories:
        weights = dict.fromkeys(encoder.categories, _compute_balancing_weight(encoder, selection, table))
    for name, weight in _expand_weights(options, encoder, table, metric).items():
        weights[name] = weights.get(name, 1.0) * weight
    if options.weights:
        listed = format_list(f"{name} by {format_number(weight)}" for name, weight in options.weights.items())
        notes.append(Diagnostic("weighted_columns", t"Weighted {listed}{Hint('column_weights')}."))
    encoder = replace(
        encoder, column_weights={name: weight for name, weight in weights.items() if weight != 1}
    )
    return Preprocessor(
        encoder, metric or "euclidean", excluded_columns=selection.excluded_columns, notes=tuple(notes)
    )


def fit_covariate_encoder(table: Table, names: Sequence[str]) -> FeatureEncoder:
    """Encode the `adjust_for` columns. Codes and integers with few levels get an effect for each level."""
    from covey.preprocessing import categorical

    selection = ColumnSelection()
    for name, column in zip(names, extract_numeric_columns(table, names), strict=True):
        series = table.get_column(name)
        if column is None and categorical.get_text_exclusion_reason(series) == exclusion_reasons.DATE:
            column = NumericColumn.from_values(name, table.get_float_column(name))
        if (
            column is not None
            and column.n_distinct
            and not (column.is_discrete or _is_identifier(table, column))
        ):
            validate_finite(name, column.values, FIRST_TABLE_ROW)
            selection.numeric_columns.append(column.detect_and_mask_sentinel())
            continue
        is_usable = not series.dtype.is_nested() and series.n_unique() <= categorical.MAX_ONE_HOT_LEVELS
        if not is_usable or not (levels := categorical.find_frequent_categories(series)):
            raise InputError(
                t"{Option('adjust_for')} needs numbers, or at most {categorical.MAX_ONE_HOT_LEVELS} repeated "
                t"levels; {name!r} has neither. Choose another column."
            )
        selection.categories[name] = levels
    return _fit_encoder(selection, {}, (), "standard")[0]


def _is_identifier(table: Table, column: NumericColumn) -> bool:
    reason = classify_columns(table, [column])[column.name].exclusion_reason
    return reason in (exclusion_reasons.CODE, exclusion_reasons.ID)


def _fit_encoder(
    selection: ColumnSelection, periods: dict[str, float], location_names: tuple[str, ...], scale: str
) -> tuple[FeatureEncoder, list[Diagnostic]]:
    """Return the encoder of all columns but the location, and the notes on their scaling."""
    column_by_name = {column.name: column for column in selection.numeric_columns}
    for name in periods:
        if name not in column_by_name:
            raise InputError(t"The column {name!r} is not numeric. Remove it from {Option('periods')}.")
    columns = [
        column
        for name, column in column_by_name.items()
        if name not in periods and name not in location_names
    ]
    has_other_features = bool(location_names or periods or selection.categories)
    scaling = fit_scaling(columns, scale, has_other_features)
    encoder = FeatureEncoder(
        tuple(column.name for column in columns),
        scaling.asinh_cofactors,
        scaling.shifts,
        scaling.scales,
        sentinels=np.array([column.sentinel for column in columns]),
        ordinal_levels={
            name: column.ordinal_levels for name, column in column_by_name.items() if column.ordinal_levels
        },
        categories=selection.categories,
        periodic_scales={
            name: fit_periodic_scale(column_by_name[name], period, scale) for name, period in periods.items()
        },
    )
    return encoder, scaling.notes


def _add_location(
    encoder: FeatureEncoder, selection: ColumnSelection, location: Location, standardizes: bool
) -> FeatureEncoder:
    column_by_name = {column.name: column for column in selection.numeric_columns}
    latitude, longitude = (column_by_name[name] for name in location.names)
    divisor = location.units_per_degree
    location_scale = 1.0
    if standardizes:
        location_scale = geographic.compute_location_std_km(
            latitude.values / divisor, longitude.values / divisor
        )
    return replace(
        encoder,
        location_columns=location.names,
        location_scale=location_scale,
        min_longitude=0.0 if longitude.maximum > 180 * divisor else -180.0,
        units_per_degree=divisor,
    )


def _compute_balancing_weight(encoder: FeatureEncoder, selection: ColumnSelection, table: Table) -> float:
    """Return the weight of the categorical columns. Beside binary columns alone, levels stay 1 apart."""
    from covey.preprocessing.categorical_selection import compute_categorical_weight

    variances = [1.0 if column.n_distinct > 2 else _BINARY_VARIANCE for column in selection.numeric_columns]
    if 1 not in variances:
        return 1.0
    return compute_categorical_weight(table, list(encoder.categories), sum(variances))


def _expand_weights(
    options: ColumnOptions, encoder: FeatureEncoder, table: Table | None, metric: str | None
) -> dict[str, float]:
    """Return the user's weights, extended to a vector's elements and to both coordinates of a location."""
    weights = {
        element: weight
        for name, weight in options.weights.items()
        for element in (table.get_element_names(name) if table is not None else [name])
    }
    if location_weights := {weights[name] for name in encoder.location_columns if name in weights}:
        if len(location_weights) > 1 or metric == "haversine":
            raise InputError(
                t"{format_list(encoder.location_columns)} are one location, which takes one weight, relative "
                t"to other columns. Change {Option('column_weights')}, or pass "
                t"{Option('metric', 'euclidean')}."
            )
        weights |= dict.fromkeys(encoder.location_columns, location_weights.pop())
    return weights


def _describe_sentinels(columns: list[NumericColumn]) -> list[Diagnostic]:
    sentinels = [
        f"{column.sentinel:g} in {column.name}" for column in columns if not np.isnan(column.sentinel)
    ]
    if not sentinels:
        return []
    return [
        Diagnostic("sentinels_masked", t"Read {format_list(sentinels)} as a missing value{Hint('columns')}.")
    ]


def _describe_location(location: Location, is_location_only: bool) -> Diagnostic:
    unit = "degrees" if location.units_per_degree == 1 else f"degrees times {location.units_per_degree:,.0f}"
    if is_location_only:
        effect = "distances are great-circle distances in km"
    else:
        effect = "the location has the weight of two other columns"
    return Diagnostic(
        "location_columns", t"Read {format_list(location.names)} as {unit}; {effect}{Hint('metric')}."
    )
