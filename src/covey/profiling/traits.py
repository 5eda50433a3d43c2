"""A trait, which is one column's value that distinguishes a cluster, and its description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from covey.formatting import format_date, format_number, format_number_pair, format_percent, truncate_text

LOCATION_CENTER_LEVEL = "around"
LOCATION_RADIUS_LEVEL = "half within"
_DATE_LEVELS = {"low": "early", "high": "late"}


@dataclass(frozen=True)
class Trait:
    """A row of `Result.profile()`. The field names are its column names."""

    cluster: int
    column: str
    level: str  # "high", "low", "middling", "wide-ranging", a location level, or a category
    statistic: str  # "median", "mean", "share" (of the category) or "date" (a median, in days since 1970)
    value: float  # in the cluster
    elsewhere: float  # in the other clusters
    strength: float  # from 0 to 1
    used: bool  # whether the column was a feature

    @property
    def is_location(self) -> bool:
        return self.level in (LOCATION_CENTER_LEVEL, LOCATION_RADIUS_LEVEL)

    @property
    def description(self) -> str:
        statistics = self._format_statistics()
        return f"{self.short_description} ({statistics})" if statistics else self.short_description

    @property
    def short_description(self) -> str:
        """The description without its statistics."""
        column = truncate_text(self.column)
        if self.statistic == "share":
            return f"{column} = {truncate_text(self.level)}"
        if self.level == LOCATION_CENTER_LEVEL:
            return f"{column} around {round(self.value, 4):z.4f}"
        if self.level == LOCATION_RADIUS_LEVEL:
            radius = f"{format_number(self.value)} km" if self.value >= 1 else f"{self.value * 1000:.0f} m"
            return f"{LOCATION_RADIUS_LEVEL} {radius}"
        level = _DATE_LEVELS.get(self.level, self.level) if self.statistic == "date" else self.level
        return f"{level} {column}"

    def _format_statistics(self) -> str:
        if self.statistic == "share":
            return f"{format_percent(self.value)} vs {format_percent(self.elsewhere)}"
        if self.is_location or self.level == "wide-ranging":
            return ""
        is_date = self.statistic == "date"
        if self.level == "middling":  # the other clusters lie on both sides, so their median is uninformative
            text = format_date(self.value) if is_date else format_number(self.value, 4)
        elif is_date:
            text = f"{format_date(self.value)} vs {format_date(self.elsewhere)}"
        else:
            text = " vs ".join(format_number_pair(self.value, self.elsewhere))
        return f"mean {text}" if self.statistic == "mean" else text


def build_traits_frame(traits: Sequence[Trait], as_pandas: bool) -> Any:
    """A pandas or Polars frame with a row for each trait."""
    schema: dict[str, Any] = {"cluster": int, "column": str, "description": str}
    schema |= {field.name: field.type for field in fields(Trait)}
    columns = {name: [getattr(trait, name) for trait in traits] for name in schema}
    return build_frame(columns, as_pandas, schema)


def build_frame(columns: Mapping[str, Any], as_pandas: bool, schema: Mapping[str, Any] | None = None) -> Any:
    """A pandas or Polars frame. `schema` maps each column to a Python type, and is inferred by default."""
    if as_pandas:
        import pandas as pd

        return pd.DataFrame(columns).astype(schema or {})
    import polars as pl

    return pl.DataFrame(columns, schema=schema, nan_to_null=True)
