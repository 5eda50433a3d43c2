"""Classifying numeric columns as measurements, identifiers, codes, counters or dates.

For an integer column, a small network gives the log odds that it is not a measurement, from the named
features in `role_features`. It is trained on generated tables that have no names. The name's log odds, from
`role_names`, are added, so clear values overrule a misleading name.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from covey.io.table import Table
from covey.methods.core.mlp import load_weights
from covey.preprocessing import exclusion_reasons, name_heuristics
from covey.preprocessing.numeric_column import NumericColumn
from covey.preprocessing.role_features import (
    ReferenceColumns,
    RoleFeatures,
    compute_role_features,
    sample_row_blocks,
)
from covey.preprocessing.role_names import NAME_LOG_ODDS, classify_name
from covey.runtime import FloatArray

MODEL_NAME = "column_roles"
_MAX_VALUE_LOG_ODDS = 8.0
_RATING_RANGE, _MIN_RATING_CORRELATION = (0, 10), 0.75
_BINARY_LOG_ODDS = -7.0  # two values say little, and are most often an answer
_DOUBTFUL_LOG_ODDS = 1.4  # a probability between 0.2 and 0.8
# Of a wide table, only the first and last columns are examined, and those named like an identifier.
_LEADING_COLUMN_COUNT, _TRAILING_COLUMN_COUNT = 20, 4
_MAX_NAMED_COLUMNS = 40
_MAX_TEXT_COLUMNS = 8
_MIN_BATTERY_SIZE = 5  # so many columns with one range are items or pixels
_DECISIVE_NAME_KINDS = ("year_name", "date_part_name", "code_name")  # they also give the exclusion reason
_MIN_PROGRESSION_LENGTH = 9
_MAX_CODE_LEVELS = 20
_CONSTANT_TOLERANCE = 1e-14  # relative; fractions that sum to 1 differ in their last bits
_UNIX_TIME_RANGE = (1e8, 1e19)  # from seconds to nanoseconds
_YYYYMMDD_RANGE = (19000101, 21001231)
_EXCEL_SERIAL_RANGE = (20_000, 60_000)
_FRACTIONAL_YEAR_RANGE = (1700, 2100)


class RoleEstimate(NamedTuple):
    exclusion_reason: str | None  # None for a measurement
    evidence: str = ""
    is_doubtful: bool = False


def classify_columns(
    table: Table, columns: Sequence[NumericColumn], measurement_names: Collection[str] = ()
) -> dict[str, RoleEstimate]:
    """Estimate the role of `columns`, which are of `table` and in its order.

    `measurement_names` are known to be measurements unless they are constant, as coordinates are.
    """
    estimates = {}
    integer_columns = []
    for column in columns:
        is_known = column.name in measurement_names or column.ordinal_levels is not None
        estimates[column.name] = _classify_by_range(column, is_known)
        if (
            not (estimates[column.name].exclusion_reason or is_known)
            and column.is_finite
            and column.is_integer
        ):
            integer_columns.append(column)
    pattern_counts = Counter(name_heuristics.mask_numbers(column.name) for column in columns)
    name_kinds = {
        column.name: classify_name(column, pattern_counts[name_heuristics.mask_numbers(column.name)] > 2)
        for column in integer_columns
    }
    features = compute_table_features(table, columns, _select_classified_names(integer_columns, name_kinds))
    value_log_odds = dict(zip(features, _predict_log_odds(list(features.values())), strict=True))
    for column in integer_columns:
        default_log_odds = _BINARY_LOG_ODDS if column.n_distinct == 2 else -_MAX_VALUE_LOG_ODDS
        estimates[column.name] = _combine_evidence(
            column,
            name_kinds[column.name],
            value_log_odds.get(column.name, default_log_odds),
            features.get(column.name),
        )
    return estimates


def compute_table_features(
    table: Table, columns: Sequence[NumericColumn], names: Collection[str]
) -> dict[str, RoleFeatures]:
    """Return the features of the integer columns `names`."""
    if not names:
        return {}
    numeric_names = {column.name for column in columns}
    columns = [column for column in columns if column.n_distinct > 1 and column.is_finite]
    compared_names = {*names, *(column.name for column in _select_outer_columns(columns))}
    columns = [column for column in columns if column.name in compared_names]
    rows = sample_row_blocks(len(table))
    text_codes = _encode_text_columns(table, numeric_names, rows)
    references = ReferenceColumns.from_columns(columns, text_codes, rows)
    values = table.values
    return {
        column.name: compute_role_features(
            column, references, values.get_column_index(column.name), values.width
        )
        for column in columns
        if column.name in names
    }


def _encode_text_columns(
    table: Table, numeric_names: Collection[str], rows: np.ndarray
) -> dict[str, FloatArray]:
    import polars as pl

    from covey.preprocessing.categorical import encode_levels

    names = [name for name in table.values.columns if name not in numeric_names]
    names = [name for name in names if table.get_column(name).dtype == pl.String][:_MAX_TEXT_COLUMNS]
    codes = {name: encode_levels(table.get_column(name).gather(rows)) for name in names}
    return {name: np.where(indices < 0, np.nan, indices) for name, indices in codes.items()}


def _select_outer_columns(columns: Sequence[NumericColumn]) -> list[NumericColumn]:
    return [*columns[:_LEADING_COLUMN_COUNT], *columns[_LEADING_COLUMN_COUNT:][-_TRAILING_COLUMN_COUNT:]]


def _select_classified_names(columns: Sequence[NumericColumn], name_kinds: Mapping[str, str]) -> set[str]:
    """Return a bounded number of columns whose values need to be examined."""
    columns = [
        column
        for column in columns
        if column.n_distinct > 2 and name_kinds[column.name] not in _DECISIVE_NAME_KINDS
    ]
    named_columns = [column for column in columns if NAME_LOG_ODDS[name_kinds[column.name]] > 0]
    range_counts = Counter((column.minimum, column.maximum) for column in columns)
    single_columns = [
        column for column in columns if range_counts[column.minimum, column.maximum] < _MIN_BATTERY_SIZE
    ]
    return {
        column.name
        for column in (*named_columns[:_MAX_NAMED_COLUMNS], *_select_outer_columns(single_columns))
    }


def _predict_log_odds(features: Sequence[RoleFeatures]) -> list[float]:
    if not features:
        return []
    model = load_weights("covey.preprocessing", MODEL_NAME)
    matrix = np.array([[row[name] for name in model.feature_names] for row in features], dtype=np.float32)
    return list(model(matrix)[:, 0].clip(-_MAX_VALUE_LOG_ODDS, _MAX_VALUE_LOG_ODDS).tolist())


def _classify_by_range(column: NumericColumn, is_known_measurement: bool) -> RoleEstimate:
    """Find the roles that a column of any numeric type may have."""
    if not column.n_distinct:
        return RoleEstimate(exclusion_reasons.EMPTY)
    if column.n_distinct == 1 or column.maximum - column.minimum < _CONSTANT_TOLERANCE * abs(column.maximum):
        return RoleEstimate(exclusion_reasons.CONSTANT)
    if is_known_measurement or not column.is_finite:  # validation reports the row of an infinity
        return RoleEstimate(None)
    if column.is_within(*_YYYYMMDD_RANGE) and column.is_integer:
        months, days = np.divmod(column.sorted_values % 10_000, 100)
        if len(days) > 5 and months.max() <= 12 and days.max() <= 31:
            return RoleEstimate(exclusion_reasons.DATE, "its values are valid as YYYYMMDD")
    date_ranges = [_UNIX_TIME_RANGE, _YYYYMMDD_RANGE, _EXCEL_SERIAL_RANGE]
    if name_heuristics.is_date_name(column.name) and any(column.is_within(*bounds) for bounds in date_ranges):
        return RoleEstimate(exclusion_reasons.DATE, "its name and range")
    is_time_name = name_heuristics.is_year_name(column.name) or column.name.casefold() in ("time", "date")
    if is_time_name and not column.is_integer and column.is_within(*_FRACTIONAL_YEAR_RANGE):
        return RoleEstimate(exclusion_reasons.DATE, "its name and range")
    return RoleEstimate(None)


def _combine_evidence(
    column: NumericColumn, name_kind: str, value_log_odds: float, features: RoleFeatures | None
) -> RoleEstimate:
    if (
        features
        and features["is_unique"]
        and column.n_distinct >= _MIN_PROGRESSION_LENGTH
        and features["fixed_step_fraction"] >= 0.95
    ):
        value_log_odds = _MAX_VALUE_LOG_ODDS  # an arithmetic progression is never measured, whatever its step
    elif features and _is_correlated_rating(column, features):
        value_log_odds = min(value_log_odds, -_DOUBTFUL_LOG_ODDS / 2)
    name_log_odds = NAME_LOG_ODDS[name_kind]
    log_odds = value_log_odds + name_log_odds
    is_doubtful = abs(log_odds) < _DOUBTFUL_LOG_ODDS and features is not None
    if log_odds <= 0:
        evidence = (
            "its values are like a measurement's" if value_log_odds <= 0 else "its name denotes a quantity"
        )
        return RoleEstimate(None, evidence if features else "", is_doubtful)
    clauses = ["its name"] if name_log_odds > 0 else []
    if features and value_log_odds > 0:
        clauses += _describe_identifier_features(features) or ["its values"]
    return RoleEstimate(
        _choose_exclusion_reason(column, name_kind, features), ", ".join(clauses), is_doubtful
    )


def _is_correlated_rating(column: NumericColumn, features: RoleFeatures) -> bool:
    """Whether small integers, which come in no runs, follow another measurement. A code's order would not."""
    return (
        column.is_within(*_RATING_RANGE)
        and features["revisit_fraction"] > 0.5
        and features["max_correlation"] > _MIN_RATING_CORRELATION
    )


def _choose_exclusion_reason(column: NumericColumn, name_kind: str, features: RoleFeatures | None) -> str:
    """Name the kind of a column that is not a measurement. Codes and years may still describe clusters."""
    is_year = (
        column.is_within(*_FRACTIONAL_YEAR_RANGE)
        and NAME_LOG_ODDS[name_kind] <= NAME_LOG_ODDS["occasion_name"]
    )
    if name_kind == "year_name" or is_year or column.name.casefold() in ("year", "yr"):
        return exclusion_reasons.YEAR
    if name_kind == "date_part_name":
        return exclusion_reasons.DATE_PART
    if features and _is_counter(features):
        return exclusion_reasons.COUNTER
    if name_kind in ("id_name", "id_affix"):
        return exclusion_reasons.ID
    is_code = (
        name_kind in ("code_name", "category_name", "class_name") or column.n_distinct <= _MAX_CODE_LEVELS
    )
    return exclusion_reasons.CODE if is_code else exclusion_reasons.ID


def _is_counter(features: RoleFeatures) -> bool:
    has_fixed_step = features["fixed_step_fraction"] * (1 - features["repeat_fraction"]) >= 0.75
    return has_fixed_step or bool(features["is_unique"] and features["log_density"] > -1)


def _describe_identifier_features(features: RoleFeatures) -> list[str]:
    is_true_by_clause = {
        "values in the range of years": features["is_in_year_range"],
        "fixed steps": features["fixed_step_fraction"] > 0.75,
        "ascending values": features["is_ascending"] and features["fixed_step_fraction"] <= 0.75,
        "unique values": features["is_unique"],
        "runs of equal values": features["repeat_fraction"] > 0.5,
        "other columns that it determines": features["determined_fraction"] > 0,
        "leading digits shared with another column": features["shares_digits"],
        "no trend in the measurements": features["log_correlation_z_score"] < 1.3,
    }
    return [clause for clause, is_true in is_true_by_clause.items() if is_true]
