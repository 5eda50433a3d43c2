"""Selecting a table's feature columns.

Measurements are selected. IDs, row counters, dates, codes, constants and redundant columns are excluded, each
with a reason from `exclusion_reasons`. Categorical columns are added where they hold structure.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from covey.diagnostics import Diagnostic, Hint, Option
from covey.exceptions import InputError
from covey.formatting import format_list
from covey.io.edge_detection import suggest_edge_columns
from covey.io.table import Table, describe_uncomputed
from covey.preprocessing import associations, auxiliary_columns, exclusion_reasons, name_heuristics
from covey.preprocessing.column_options import ColumnOptions
from covey.preprocessing.column_roles import classify_columns
from covey.preprocessing.duplicate_columns import find_duplicate_columns
from covey.preprocessing.location_columns import find_location, find_non_location_columns
from covey.preprocessing.numeric_column import MIN_VALUE_FRACTION, NumericColumn
from covey.preprocessing.outliers import mask_univariate_outlier_rows
from covey.preprocessing.periodic import detect_period
from covey.runtime import map_blocks

_REQUESTED = "requested"
_MONTHS_PER_YEAR = 12
_PARALLEL_ROW_THRESHOLD = 50_000


@dataclass
class ColumnSelection:
    """The feature columns of a table, and why each other column is excluded."""

    numeric_columns: list[NumericColumn] = field(default_factory=list)
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each categorical column's levels
    excluded_columns: dict[str, str] = field(default_factory=dict)
    notes: list[Diagnostic] = field(default_factory=list)
    evidence: dict[str, str] = field(
        default_factory=dict
    )  # why a column has its role, if that is not obvious
    doubtful_names: list[str] = field(default_factory=list)
    required_names: Collection[str] = ()  # never excluded

    def list_candidates(self) -> list[str]:
        """Return the names of the numeric columns, and of the categorical ones that may yet be selected."""
        categorical_names = [
            name for name, reason in self.excluded_columns.items() if reason == exclusion_reasons.CATEGORICAL
        ]
        return [*(column.name for column in self.numeric_columns), *categorical_names]

    def exclude_columns(self, reasons: dict[str, str]) -> None:
        reasons = {name: reason for name, reason in reasons.items() if name not in self.required_names}
        if not reasons:
            return
        self.evidence = {name: text for name, text in self.evidence.items() if name not in reasons}
        self.doubtful_names = [name for name in self.doubtful_names if name not in reasons]
        self.excluded_columns |= reasons
        self.numeric_columns = [column for column in self.numeric_columns if column.name not in reasons]


def select_requested_columns(table: Table, requested_names: Sequence[str]) -> ColumnSelection:
    """Use every column that the user named: as numeric if it can be converted, and else as categorical."""
    from covey.preprocessing import categorical
    from covey.preprocessing.declared_types import is_declared_categorical

    selection = ColumnSelection(evidence=dict.fromkeys(requested_names, _REQUESTED))
    for name, column in zip(requested_names, extract_numeric_columns(table, requested_names), strict=True):
        if column is None and not is_declared_categorical(table, name):
            column = categorical.coerce_numeric_column(table, name)
        if column is not None and len(column.sorted_values):
            selection.numeric_columns.append(column)
        elif column is None and (levels := categorical.find_frequent_categories(table.values[name])):
            selection.categories[name] = levels
        elif name in table.uncomputed_columns:
            raise InputError(describe_uncomputed([name]))
        else:
            raise InputError(
                t"The column {name!r} has no numbers and no repeated values. "
                t"Remove it from {Option('columns')}."
            )
    return selection


def select_feature_columns(
    table: Table, options: ColumnOptions, columns: list[NumericColumn | None], metric: str | None
) -> ColumnSelection:
    """Select features automatically. `columns` has an entry for each candidate, None if it is not numeric."""
    mode = "all" if metric == "gower" and options.categorical == "auto" else options.categorical
    table_names = table.values.columns
    unmasked_by_name = {column.name: column for column in columns if column is not None}
    # An outlier, such as a data entry error, must not change how its column is classified.
    numeric_columns = [column for column in mask_univariate_outlier_rows(columns) if column is not None]
    axis_groups = name_heuristics.find_axis_groups(list(unmasked_by_name))
    axis_names = {name for group in axis_groups for name in group}
    if location := find_location(numeric_columns):
        axis_names.update(location.names)

    selection = ColumnSelection(numeric_columns, required_names=set(options.required_names))
    _exclude_non_numeric_columns(
        selection, table, [name for name in options.candidate_names if name not in unmasked_by_name]
    )
    _exclude_non_measurements(selection, table, axis_names)
    for name in table.uncomputed_columns:
        if selection.excluded_columns.get(name) == exclusion_reasons.EMPTY:
            selection.excluded_columns[name] = exclusion_reasons.UNCOMPUTED
    selection.exclude_columns(auxiliary_columns.find_previous_results(selection.numeric_columns, table_names))
    selection.exclude_columns(
        auxiliary_columns.find_survey_metadata(selection.list_candidates(), table_names)
    )
    selection.exclude_columns(_find_mostly_missing_columns(selection.numeric_columns))
    selection.exclude_columns(auxiliary_columns.find_uncertainty_columns(selection.numeric_columns))
    selection.exclude_columns(find_duplicate_columns(selection.numeric_columns, axis_names))
    selection.exclude_columns(_find_date_parts(selection))
    measurements = selection.numeric_columns
    if mode != "all":
        selection.exclude_columns(_find_dominant_binary_columns(selection.numeric_columns))
    if metric == "haversine" or (metric is None and mode != "all" and not options.required_names):
        selection.exclude_columns(find_non_location_columns(selection.numeric_columns, metric))
    is_location_only = location and {column.name for column in selection.numeric_columns} == set(
        location.names
    )
    if metric != "haversine" and (mode == "all" or not is_location_only):
        _add_categorical_columns(selection, table, measurements, mode)

    selection.numeric_columns = [unmasked_by_name[column.name] for column in selection.numeric_columns]
    _add_required_columns(selection, table, options.required_names)
    if not selection.numeric_columns and not selection.categories:
        raise _make_no_features_error(table, options.candidate_names, selection.excluded_columns)
    selection.notes += _describe_doubtful_columns(selection)
    if selection.categories and metric != "gower":
        selection.notes.append(_describe_categorical_columns(selection))
    return selection


def extract_numeric_columns(table: Table, names: Sequence[str]) -> list[NumericColumn | None]:
    """Convert each named column that is numeric, boolean or ordinal. The other entries are None."""
    from covey.preprocessing import categorical
    from covey.preprocessing.declared_types import find_digit_string_columns, get_ordered_levels

    ordered_levels = get_ordered_levels(table)
    digit_string_names = find_digit_string_columns(table)

    def convert_column(name: str) -> NumericColumn | None:
        if name in ordered_levels:
            return categorical.to_ordinal_column(table.get_column(name), ordered_levels[name])
        if name in digit_string_names:
            return None
        return categorical.to_numeric_column(table.get_column(name))

    def convert_block(start: int, stop: int) -> list[NumericColumn | None]:
        return [convert_column(name) for name in names[start:stop]]

    block_size = 1 if len(table) > _PARALLEL_ROW_THRESHOLD else max(1, len(names))
    return [column for block in map_blocks(convert_block, len(names), block_size) for column in block]


def _exclude_non_numeric_columns(selection: ColumnSelection, table: Table, names: Sequence[str]) -> None:
    """Give every non-numeric column an exclusion reason. Categorical columns may be added back later."""
    from covey.preprocessing.categorical import get_text_exclusion_reason

    selection.exclude_columns(
        {
            name: get_text_exclusion_reason(table.get_column(name)) or exclusion_reasons.CATEGORICAL
            for name in names
        }
    )
    for name in names:
        if table.get_column(name).dtype.is_integer():
            selection.evidence[name] = "its declared type is string"


def _exclude_non_measurements(selection: ColumnSelection, table: Table, axis_names: set[str]) -> None:
    from covey.preprocessing.declared_types import list_ordered_names

    columns = selection.numeric_columns
    ordered_names = list_ordered_names(table)
    periodic_names = {column.name for column in columns if detect_period(column)}
    known_names = {*axis_names, *ordered_names, *periodic_names}
    if table.values.width == 1:  # a counter would have nothing to count
        known_names.update(column.name for column in columns if not name_heuristics.is_id_name(column.name))
    estimates = classify_columns(table, columns, known_names)
    selection.exclude_columns({name: reason for name, (reason, _, _) in estimates.items() if reason})
    for name, (_, evidence, is_doubtful) in estimates.items():
        if evidence:
            selection.evidence[name] = evidence
        if is_doubtful and name not in selection.required_names:
            selection.doubtful_names.append(name)
    selection.evidence |= {
        column.name: "its levels are ordered" for column in columns if column.ordinal_levels
    }
    selection.evidence |= dict.fromkeys(periodic_names, "its name and range")


def _describe_doubtful_columns(selection: ColumnSelection) -> Iterator[Diagnostic]:
    excluded_names = [name for name in selection.doubtful_names if name in selection.excluded_columns]
    if excluded_names:
        yield Diagnostic(
            "doubtful_exclusions",
            t"Doubtful: excluded {format_list(excluded_names)}, which may hold measurements"
            t"{Hint('columns')}.",
            columns=excluded_names,
        )
    used_names = [
        column.name for column in selection.numeric_columns if column.name in selection.doubtful_names
    ]
    if used_names:
        yield Diagnostic(
            "doubtful_measurements",
            t"Doubtful: used {format_list(used_names)}, which may hold IDs or codes{Hint('exclude')}.",
            columns=used_names,
        )


def _find_mostly_missing_columns(columns: list[NumericColumn]) -> dict[str, str]:
    """Find the columns with far fewer values than the most complete column."""
    max_value_count = max((len(column.sorted_values) for column in columns), default=0)
    return {
        column.name: exclusion_reasons.MOSTLY_MISSING
        for column in columns
        if len(column.sorted_values) < MIN_VALUE_FRACTION * max_value_count
    }


def _find_dominant_binary_columns(columns: list[NumericColumn]) -> dict[str, str]:
    """Find one or two binary columns among continuous ones. Each would split every cluster in two."""
    binary_names = [column.name for column in columns if column.n_distinct == 2]
    continuous_count = sum(not column.is_discrete and column.n_distinct > 2 for column in columns)
    discrete_count = len(columns) - len(binary_names) - continuous_count
    if len(binary_names) > 2 or continuous_count < 2 or continuous_count < discrete_count:
        return {}
    return dict.fromkeys(binary_names, exclusion_reasons.BINARY)


def _find_date_parts(selection: ColumnSelection) -> dict[str, str]:
    """Find the periodic calendar fields that only date a row. They would split every cluster."""
    fields = [
        column
        for column in selection.numeric_columns
        if name_heuristics.get_calendar_period(column.name) and column.is_integer and detect_period(column)
    ]
    measurements = [column for column in selection.numeric_columns if column not in fields]
    has_year = exclusion_reasons.YEAR in selection.excluded_columns.values()
    has_day = exclusion_reasons.DATE_PART in selection.excluded_columns.values()
    return {
        column.name: exclusion_reasons.DATE_PART
        for column in fields
        if (detect_period(column) == _MONTHS_PER_YEAR and (has_year or has_day))
        or not associations.has_calendar_structure(column, measurements)
    }


def _add_categorical_columns(
    selection: ColumnSelection, table: Table, measurements: list[NumericColumn], mode: str
) -> None:
    from covey.preprocessing.categorical import find_frequent_categories
    from covey.preprocessing.categorical_selection import select_categorical_columns

    evidence = select_categorical_columns(table, selection.excluded_columns, measurements, mode)
    for name in sorted(evidence, key=table.values.get_column_index):
        selection.categories[name] = find_frequent_categories(table.get_column(name))
        del selection.excluded_columns[name]
    selection.evidence |= evidence


def _add_required_columns(selection: ColumnSelection, table: Table, names: list[str]) -> None:
    """Add the columns that were given a weight or a period, if they are not selected already."""
    selection.numeric_columns = [column for column in selection.numeric_columns if len(column.sorted_values)]
    selected_names = {column.name for column in selection.numeric_columns}
    if missing_names := [name for name in names if name not in selected_names]:
        requested = select_requested_columns(table, missing_names)
        selection.numeric_columns += requested.numeric_columns
        selection.categories |= requested.categories
    selection.evidence |= dict.fromkeys(names, _REQUESTED)


def _describe_categorical_columns(selection: ColumnSelection) -> Diagnostic:
    return Diagnostic(
        "categorical_columns_added",
        t"One-hot encoded the categorical columns {format_list(selection.categories)}{Hint('categorical')}.",
    )


def _make_no_features_error(table: Table, names: Sequence[str], reasons: dict[str, str]) -> InputError:
    explanation = format_list(f"{name} is {reasons[name]}" for name in names) or "all columns are excluded"
    message = (
        t"{table.name} has no column to cluster on: {explanation}. "
        t"Add measurements, or name the columns to use with {Option('columns')}."
    )
    for suggestion in suggest_edge_columns(table):
        message += t" {suggestion}"
    return InputError(message)
