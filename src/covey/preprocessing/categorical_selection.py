"""Deciding which categorical columns are features, and their weight beside the numeric ones."""

from collections.abc import Mapping, Sequence

import numpy as np

from covey.io.table import Table
from covey.preprocessing import associations, categorical, exclusion_reasons
from covey.preprocessing.numeric_column import MIN_VALUE_FRACTION, NumericColumn

_MAX_LATENT_CLASS_LEVELS = 12  # a column with more levels names things, and does not classify them
_COLUMN_VARIANCE = 0.5  # at 1, k-means would prefer any two levels to the halves of a standardized column
_MAX_WEIGHT = 2.0  # so that rare levels do not become outliers


def select_categorical_columns(
    table: Table, reason_by_name: Mapping[str, str], measurements: Sequence[NumericColumn], mode: str
) -> dict[str, str]:
    """Return the excluded columns that are to be one-hot encoded, each with the evidence for that.

    `mode` is the `categorical` option, and `reason_by_name` holds each excluded column's reason.
    """
    names = [name for name, reason in reason_by_name.items() if reason in exclusion_reasons.NOMINAL_REASONS]
    if mode == "none" or not names:
        return {}
    value_counts = {name: table.get_column(name).count() for name in names}
    max_value_count = max(*value_counts.values(), *(len(column.sorted_values) for column in measurements), 0)
    names = [
        name
        for name in names
        if value_counts[name] >= MIN_VALUE_FRACTION * max_value_count
        and (
            reason_by_name[name] == exclusion_reasons.CATEGORICAL
            or categorical.is_categorical(table.get_column(name))
        )
    ]
    if mode == "all":
        return dict.fromkeys(names, "all categorical columns were requested")

    binary_columns = [column for column in measurements if column.n_distinct == 2]
    non_code_names = [name for name in names if reason_by_name[name] != exclusion_reasons.CODE]
    if not measurements and len(non_code_names) < 2:
        return dict.fromkeys(names, "the table has no measurements")
    if len(binary_columns) == len(measurements) <= 2 * len(non_code_names):
        return dict.fromkeys(non_code_names, "the table has no measurement with more than two values")
    associated_names = _find_latent_class_indicators(table, names, binary_columns)
    return dict.fromkeys(associated_names, "it is associated with other categorical columns")


def _find_latent_class_indicators(
    table: Table, names: Sequence[str], binary_columns: Sequence[NumericColumn]
) -> list[str]:
    if not names or len(names) + len(binary_columns) < 3:
        return []
    rows = associations.sample_row_indices(len(table))
    codes_by_name = {name: categorical.encode_levels(table.get_column(name).gather(rows)) for name in names}
    codes_by_name = {
        name: codes for name, codes in codes_by_name.items() if codes.max() < _MAX_LATENT_CLASS_LEVELS
    }
    if not codes_by_name:
        return []
    binary_codes = [
        np.where(np.isnan(column.values[rows]), -1, column.values[rows] == column.maximum)
        for column in binary_columns
    ]
    is_associated = associations.find_mutually_associated_columns([*codes_by_name.values(), *binary_codes])
    return [name for name, is_selected in zip(codes_by_name, is_associated, strict=False) if is_selected]


def compute_categorical_weight(table: Table, names: Sequence[str], numeric_variance: float) -> float:
    """Return the common weight of the categorical columns `names`, beside features of `numeric_variance`.

    Each column gets half the variance of a standardized one. If their sum would exceed `numeric_variance`,
    it is reduced to the geometric mean of the two, so that many columns do not mask a few.
    """
    # The variance of a column's one-hot features is half its Gini impurity.
    variance = sum(categorical.compute_gini_impurity(table.get_column(name)) for name in names) / 2
    if not variance or not numeric_variance:
        return 1.0
    target_variance = _COLUMN_VARIANCE * len(names)
    target_variance = min(target_variance, (target_variance * numeric_variance) ** 0.5)
    return min(_MAX_WEIGHT, float(target_variance / variance) ** 0.5)
