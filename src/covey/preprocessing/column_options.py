"""Validating the options that refer to columns, and resolving them to column names."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.io.column_names import resolve_column_name
from covey.preprocessing import exclusion_reasons
from covey.runtime import make_unknown_name_error

type ColumnSelector = str | int | Iterable[str | int]
type ColumnNumbers = Mapping[Any, float]  # from a column's name or index

CATEGORICAL_MODES = ("auto", "all", "none")
USER_EXCLUSION_REASONS = (exclusion_reasons.EXCLUDED_BY_USER, exclusion_reasons.NOT_REQUESTED)


@dataclass(frozen=True)
class ColumnOptions:
    """The user's choices, with exact column names."""

    candidate_names: list[str]  # the columns that may be features
    excluded_columns: dict[str, str]  # the exclusion reason of each other column
    is_automatic: bool  # False if the user listed the features
    categorical: str = "auto"
    periods: dict[str, float] = field(default_factory=dict)  # 0 for a column that is not periodic
    weights: dict[str, float] = field(default_factory=dict)
    covariate_names: list[str] = field(default_factory=list)

    @property
    def required_names(self) -> list[str]:
        """The columns that are features because they were given a period or a weight."""
        return list(self.periods | self.weights)


def resolve_column_options(
    names: list[str],
    columns: ColumnSelector | None,
    exclude: ColumnSelector,
    categorical: str | None,
    periods: ColumnNumbers | None,
    column_weights: ColumnNumbers | None,
    adjust_for: ColumnSelector | None,
) -> ColumnOptions:
    if categorical is not None and categorical not in CATEGORICAL_MODES:
        raise make_unknown_name_error("categorical mode", categorical, CATEGORICAL_MODES)
    candidate_names, excluded = resolve_candidate_columns(names, columns, exclude)
    covariate_names = list(dict.fromkeys(_resolve_selector(adjust_for, names)))
    for name in covariate_names:
        if columns is not None and name in candidate_names:
            raise InputError(
                t"The column {name!r} is in both {Option('columns')} and {Option('adjust_for')}. "
                t"Remove it from one."
            )
        if excluded.get(name) != exclusion_reasons.EXCLUDED_BY_USER:
            excluded[name] = exclusion_reasons.COVARIATE
    return ColumnOptions(
        [name for name in candidate_names if name not in excluded],
        excluded,
        is_automatic=columns is None,
        categorical=categorical or "auto",
        periods=_resolve_column_numbers("periods", periods, names, excluded, allows_zero=True),
        weights=_resolve_column_numbers("column_weights", column_weights, names, excluded, allows_zero=False),
        covariate_names=covariate_names,
    )


def _resolve_column_numbers(
    option_name: str,
    number_by_column: ColumnNumbers | None,
    names: list[str],
    excluded: Mapping[str, str],
    allows_zero: bool,
) -> dict[str, float]:
    if number_by_column is None:
        return {}
    option = Option(option_name)
    if not isinstance(number_by_column, Mapping):
        raise InputError(t"{option} must map column names to numbers; got {number_by_column!r}.")
    resolved = {}
    for name, value in zip(
        _resolve_selector(list(number_by_column), names), number_by_column.values(), strict=True
    ):
        is_finite_number = isinstance(value, numbers.Real) and math.isfinite(value)
        if not is_finite_number or value < 0 or (value == 0 and not allows_zero):
            raise InputError(t"{option} needs a positive number for {name!r}; got {value!r}.")
        if name in excluded:
            raise InputError(t"The column {name!r} is {excluded[name]}. Remove it from {option}.")
        resolved[name] = float(value)
    return resolved


def to_selector_list(names: ColumnSelector | None) -> list[str | int]:
    """Normalize None, one name or index, or an iterable of them to a list."""
    if isinstance(names, Iterable) and not isinstance(names, str):
        return list(names)
    return [] if names is None else [names]


def resolve_candidate_columns(
    names: list[str], columns: ColumnSelector | None, exclude: ColumnSelector
) -> tuple[list[str], dict[str, str]]:
    """Return the `names` that the options allow as features, and the exclusion reason of each other name."""
    excluded = dict.fromkeys(_resolve_selector(exclude, names), exclusion_reasons.EXCLUDED_BY_USER)
    if columns is None:
        return [name for name in names if name not in excluded], excluded
    requested = dict.fromkeys(_resolve_selector(columns, names))
    if not requested:
        raise InputError(t"The list of columns is empty. Name at least one, or omit {Option('columns')}.")
    for name in requested:
        if name in excluded:
            raise InputError(
                t"The column {name!r} is both requested and excluded. Remove it from {Option('columns')}."
            )
    not_requested = {name: exclusion_reasons.NOT_REQUESTED for name in names if name not in requested}
    return list(requested), not_requested | excluded


def _resolve_selector(selector: ColumnSelector | None, names: list[str]) -> list[str]:
    """An integer is an index from 0, unless a column has that integer as its name."""
    if selector is None:
        return []
    name_set = dict.fromkeys(names)

    def resolve_item(item: str | int) -> str:
        if (
            isinstance(item, int | np.integer)
            and str(item) not in name_set
            and -len(names) <= item < len(names)
        ):
            return names[int(item)]
        return resolve_column_name(item, name_set)

    return [resolve_item(item) for item in to_selector_list(selector)]
