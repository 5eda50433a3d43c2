"""A rule's conditions as text in the user's units, and as standard SQL."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from covey.formatting import format_date, format_number, truncate_text
from covey.io.table import Table
from covey.preprocessing.profile_columns import ProfileColumn
from covey.profiling.rule_conditions import MAX_RATING_RANGE, Condition

type Cell = str | bool | int | float


def quote_identifier(name: str) -> str:
    escaped = name.replace('"', '""')
    return f'"{escaped}"'


def format_sql_literal(value: Cell | Decimal) -> str:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | Decimal):
        return str(value).removesuffix(".0")
    escaped = str(value).replace("'", "''")
    return f"'{escaped}'"


@dataclass(frozen=True, eq=False)
class ColumnFormatter:
    """Translates conditions on a `ProfileColumn`'s values back to the cells of the input."""

    name: str
    sql_name: str  # quoted, and spelled as in the input's header
    categories: tuple[str, ...]
    is_date: bool
    is_rating: bool  # it reads better as "<= 3" than as "< 4"
    # For a categorical or ordinal column, each spelling's value. A token for a missing value has NaN.
    value_by_cell: Mapping[Cell, float]
    sentinels: Sequence[float]  # numbers that were read as missing values
    stores_fractions: bool  # the values are percentages, and the cells are fractions

    @classmethod
    def from_column(cls, column: ProfileColumn, table: Table) -> ColumnFormatter:
        """`column` has a value for each row of `table`."""
        import polars as pl

        name, values = column.name, column.values
        series = table.values[name]
        value_by_cell: dict[Cell, float] = {}
        sentinels = []
        if column.categories or column.is_ordinal:
            # A reader may have stripped the text or masked tokens such as NA, but a database has not.
            is_text = series.dtype == pl.String and table.raw_cells[name].dtype == pl.String
            cells = table.raw_cells[name] if is_text else series
            first_indices = cells.arg_unique()
            pairs = zip(cells.gather(first_indices), values[first_indices].tolist(), strict=True)
            value_by_cell = {cell: value for cell, value in pairs if cell is not None and cell == cell}
        elif series.dtype.is_numeric():
            masked_values = table.get_float_column(name)[np.isnan(values)]
            sentinels = np.unique(masked_values[np.isfinite(masked_values)]).tolist()

        present = values[~np.isnan(values)]
        is_rating = bool(len(present) and np.ptp(present) <= MAX_RATING_RANGE and not (present % 1).any())
        header = table.header if table.header and len(table.header) == table.values.width else None
        header_name = header[table.values.columns.index(name)] if header else name
        is_usable_header = header_name and (header is None or header.count(header_name) == 1)
        return cls(
            name=truncate_text(name),
            sql_name=quote_identifier(header_name if is_usable_header else name),
            categories=column.categories,
            is_date=column.is_date,
            is_rating=is_rating and not column.is_date,
            value_by_cell=value_by_cell,
            sentinels=sentinels,
            stores_fractions=name in table.units and table.units[name].stores_fractions,
        )

    def format_text(self, condition: Condition) -> str:
        if condition.codes:
            levels = [truncate_text(self.categories[code]) for code in condition.codes]
            if len(levels) == 1:
                return f"{self.name} {'=' if condition.operator == 'in' else 'is not'} {levels[0]}"
            return f"{self.name} {condition.operator} ({', '.join(levels)})"
        if self.value_by_cell:  # ordinal
            matches = [(self.value_by_cell[cell], str(cell)) for cell in self._list_cells(condition, True)]
            operator, select = ("<=", max) if condition.operator == "<" else (">=", min)
            return f"{self.name} {operator} {truncate_text(select(matches)[1])}"
        if self.is_date:
            return f"{self.name} {condition.operator} {format_date(condition.threshold, with_time=True)}"
        if self.is_rating:
            bound = math.ceil(condition.threshold)
            return f"{self.name} <= {bound - 1}" if condition.operator == "<" else f"{self.name} >= {bound}"
        number = format_number(condition.threshold, len(Decimal(repr(condition.threshold)).as_tuple().digits))
        return f"{self.name} {condition.operator} {number}"

    def format_sql(self, condition: Condition) -> str:
        if self.value_by_cell:
            is_negated = condition.operator == "not in"
            return self._format_membership(self._list_cells(condition, not is_negated), is_negated)
        threshold: Cell | Decimal = condition.threshold
        if self.is_date:
            threshold = format_date(condition.threshold, with_time=True)
        elif self.stores_fractions:
            threshold = Decimal(repr(condition.threshold)) / 100
        sql = f"{self.sql_name} {condition.operator} {format_sql_literal(threshold)}"
        if sentinels := [value for value in self.sentinels if condition.match_values(np.array(value))]:
            sql += f" AND {self._format_membership(sentinels, is_negated=True)}"
        return sql

    def _list_cells(self, condition: Condition, is_matched: bool) -> list[Cell]:
        mask = condition.match_values(np.array(list(self.value_by_cell.values())))
        return [cell for cell, match in zip(self.value_by_cell, mask, strict=True) if match == is_matched]

    def _format_membership(self, cells: Iterable[Cell], is_negated: bool) -> str:
        literals = sorted(map(format_sql_literal, cells))
        if len(literals) == 1:
            return f"{self.sql_name} {'<>' if is_negated else '='} {literals[0]}"
        return f"{self.sql_name} {'NOT IN' if is_negated else 'IN'} ({', '.join(literals)})"
