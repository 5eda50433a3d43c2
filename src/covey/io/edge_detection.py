"""Detecting that a table is an edge list, and which columns hold the endpoints and the weight."""

import re
from collections.abc import Sequence
from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np

from covey.diagnostics import Diagnostic, Option
from covey.io.table import Table
from covey.spatial.networkx_edges import WEIGHT_NAMES

if TYPE_CHECKING:
    import polars as pl

_NODE_WORDS = ("node", "vertex", "id", "gene", "protein")
_ENDPOINT_NAME_PAIRS = (
    ("source", "target"),
    ("from", "to"),
    ("src", "dst"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    *((f"{stem}{first}", f"{stem}{second}") for stem in _NODE_WORDS for first, second in ("12", "ab")),
)
_ENDPOINT_SUFFIXES = ("", "id", "node", "nodeid")
# The columns that Gephi, NetworkX and pandas add to an edge list.
_METADATA_COLUMN_KEYS = ("type", "id", "label", "key", "unnamed1")
_MAX_COMPARED_ROWS = 50_000
_MAX_COMPARED_COLUMNS = 4
_MIN_SHARED_NAMES = 12
_MIN_SHARED_NAME_FRACTION = 0.25
_MAX_LOOP_FRACTION = 0.2
_MIN_MEAN_DEGREE = 2


def find_endpoint_columns(table: Table) -> tuple[str, str] | None:
    """Return the two columns that are named like edge endpoints, such as source and target."""
    return find_endpoint_names(table.values.columns)


def find_endpoint_names(names: Sequence[str]) -> tuple[str, str] | None:
    name_by_key = {_normalize_column_name(name): name for name in names}
    for (source_word, target_word), suffix in product(_ENDPOINT_NAME_PAIRS, _ENDPOINT_SUFFIXES):
        source_key, target_key = source_word + suffix, target_word + suffix
        if source_key in name_by_key and target_key in name_by_key:
            return name_by_key[source_key], name_by_key[target_key]
    return None


def is_edge_list(table: Table, allow_extra_columns: bool) -> bool:
    """Return whether the table has endpoint columns that hold node names, and few measurements besides."""
    endpoints = find_endpoint_columns(table)
    if endpoints is None:
        return False
    sources, targets = (table.values[name].drop_nulls() for name in endpoints)
    for column in (sources, targets):
        if column.dtype.is_temporal() or (column.dtype.is_float() and (column % 1 != 0).any()):
            return False
    extra_columns = list_extra_columns(table, endpoints)
    is_text = not (sources.dtype.is_numeric() or targets.dtype.is_numeric())
    # Numbers, and columns named "from" and "to", may be ranges. They must share a value to be nodes.
    may_be_ranges = not is_text or _normalize_column_name(endpoints[0]).startswith("from")
    if allow_extra_columns or not extra_columns:
        return not may_be_ranges or _compute_shared_fraction(sources, targets) > 0
    # Several measurements make the rows worth clustering themselves, as in a table of trips.
    measurement_count = sum(column.dtype.is_numeric() for column in extra_columns)
    if measurement_count > 1 or _compute_shared_fraction(sources, targets) < _MIN_SHARED_NAME_FRACTION:
        return False
    return not (may_be_ranges and _are_ranges(table.values[endpoints[0]], table.values[endpoints[1]]))


def list_extra_columns(table: Table, endpoints: Sequence[str]) -> list[pl.Series]:
    """Return the columns other than the endpoints, the weight, and those that graph tools add."""
    known_names = {*endpoints, *table.index_columns, find_weight_column(table, endpoints)}
    return [
        column
        for column in table.values
        if column.name not in known_names and _normalize_column_name(column.name) not in _METADATA_COLUMN_KEYS
    ]


def _compute_shared_fraction(sources: pl.Series, targets: pl.Series) -> float:
    """Return the fraction of the names of the column with fewer names that the other column has too."""
    source_names, target_names = (
        to_node_names(column.unique()).drop_nulls() for column in (sources, targets)
    )
    shared_count = source_names.is_in(target_names.implode()).sum()
    return float(shared_count) / max(1, min(len(source_names), len(target_names)))


def _are_ranges(starts: pl.Series, ends: pl.Series) -> bool:
    """Return whether the columns are dates, or numbers that recur too rarely to be the nodes of a graph."""
    from covey.io.number_parsing import is_date_column

    if not (starts.dtype.is_numeric() and ends.dtype.is_numeric()):
        return is_date_column(to_node_names(starts))
    return bool((starts <= ends).all()) and 2 * starts.n_unique() > len(starts)


def suggest_edge_columns(table: Table) -> list[Diagnostic]:
    """Return a suggestion if two columns may be edge endpoints, by their names or their shared values."""
    if is_edge_list(table, allow_extra_columns=True):
        endpoints = find_endpoint_columns(table)
    else:
        endpoints = _find_overlapping_columns(table) or _find_node_number_columns(table)
    if endpoints is None:
        return []
    option = Option("edges", ",".join(endpoints))
    return [Diagnostic("possible_edge_list", t"If the rows are a graph's edges, give {option}.")]


def _find_overlapping_columns(table: Table) -> tuple[str, str] | None:
    """Find two text columns, not dates, that share many values but rarely within one row."""
    import polars as pl

    from covey.io.number_parsing import is_date_column

    columns = table.values.head(_MAX_COMPARED_ROWS).select(pl.col(pl.String)).get_columns()
    if len(columns) < 2:
        return None
    candidates = [(column, column.drop_nulls().unique()) for column in columns[:_MAX_COMPARED_COLUMNS]]
    candidates = [(column, names) for column, names in candidates if len(names) >= _MIN_SHARED_NAMES]
    for (sources, source_names), (targets, target_names) in combinations(candidates, 2):
        shared_count = source_names.is_in(target_names.implode()).sum()
        if shared_count < max(
            _MIN_SHARED_NAMES, _MIN_SHARED_NAME_FRACTION * min(len(source_names), len(target_names))
        ):
            continue
        if (sources == targets).sum() < _MAX_LOOP_FRACTION * len(sources) and not is_date_column(sources):
            return sources.name, targets.name
    return None


def _find_node_number_columns(table: Table) -> tuple[str, str] | None:
    """Find two unnamed columns of integers that recur in both, in pairs that are distinct and unequal."""
    if table.header is not None or table.values.width not in (2, 3):
        return None
    pairs = table.values[:_MAX_COMPARED_ROWS, :2].drop_nulls()
    sources, targets = pairs
    if not (sources.dtype.is_integer() and targets.dtype.is_integer()):
        return None
    node_count = len(np.union1d(sources, targets))
    if not _MIN_SHARED_NAMES <= node_count <= 2 * len(pairs) / _MIN_MEAN_DEGREE:
        return None
    loop_fraction = (sources == targets).sum() / len(pairs)
    if loop_fraction > 0.5 / node_count:  # independent coordinates are equal twice as often, or more
        return None
    is_shared = _compute_shared_fraction(sources, targets) >= _MIN_SHARED_NAME_FRACTION
    return (sources.name, targets.name) if is_shared else None


def find_weight_column(table: Table, columns: Sequence[str]) -> str | None:
    """Return the third of `columns`, a column named like a weight, or the last of three unnamed columns."""
    if len(columns) > 2:
        return columns[2]
    names = table.values.columns
    name_by_key = {_normalize_column_name(name): name for name in names if name not in columns}
    for key in WEIGHT_NAMES:
        if key in name_by_key:
            return name_by_key[key]
    if table.header is None and len(names) == 3 and list(columns) == names[:2]:
        return names[2]
    return None


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def to_node_names(cells: pl.Series) -> pl.Series:
    """Convert cells to strings verbatim, so that 007 differs from 7 and NA may be a country code."""
    import polars as pl

    if cells.dtype.is_nested() or cells.dtype.is_object():
        cells = pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if cells.dtype.is_float() else cells
    text = text.cast(pl.String).str.strip_chars()
    if text.str.contains(r"[^\x00-\x7f]").any():  # spellings that look equal are one name
        text = text.str.normalize("NFC").str.replace_all(r"\p{Zs}", " ")
    return text.replace("", None)
