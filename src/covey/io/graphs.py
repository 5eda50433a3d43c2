"""An input graph: a table with a row for each node, and an adjacency matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from covey.diagnostics import Diagnostic, Hint, Option, RowNumber
from covey.exceptions import InputError
from covey.formatting import format_count
from covey.io.column_names import make_default_names, make_unique_name, resolve_column_name
from covey.io.edge_detection import (
    find_endpoint_columns,
    find_weight_column,
    list_extra_columns,
    to_node_names,
)
from covey.io.table import Table
from covey.runtime import FloatArray, IntArray
from covey.spatial.graph import build_adjacency_matrix
from covey.spatial.networkx_edges import extract_edges

if TYPE_CHECKING:
    import polars as pl

NODE_COLUMN = "node"
NODE_KIND_COLUMN = "kind"
_INTEGER_PATTERN = r"^(0|-?[1-9][0-9]{0,17})$"


@dataclass(frozen=True, eq=False)
class GraphTable(Table):
    """The first column names the nodes, and the others hold their attributes."""

    # Sparse, unless the input was a dense matrix. A self-loop's weight is on the diagonal once.
    adjacency_matrix: Any = None
    is_bipartite: bool = False  # if so, NODE_KIND_COLUMN distinguishes nodes that have the same name
    edge_table: Table | None = None  # of an edge list file, so that the `edges` option can reinterpret it

    def format_names(self, indices: IntArray) -> list[str]:
        """Return the names of the nodes at `indices`, each after its kind if there are two kinds."""
        names = [str(name) for name in self.raw_cells[:, 0].gather(indices)]
        if not self.is_bipartite:
            return names
        return [
            f"{kind} {name}"
            for kind, name in zip(self.raw_cells[NODE_KIND_COLUMN].gather(indices), names, strict=True)
        ]

    def rank_node_names(self) -> IntArray:
        """Return each node's rank, from 1, in the sorted order of the names."""
        return self.raw_cells[:, 0].rank("ordinal").to_numpy().astype(np.int64)


def convert_edge_list(table: Table, columns: Sequence[str] = ()) -> GraphTable:
    """Build a graph from a table with a row for each edge.

    `columns` names the two endpoints, and optionally the weight. By default they are found by name, or are
    the first columns. An endpoint may be `column:kind`. Equal names of different kinds are different nodes.
    """
    import polars as pl

    names = table.values.columns
    specifications = [_parse_endpoint(text, names) for text in columns]
    columns = [name for name, _ in specifications] or [*(find_endpoint_columns(table) or names[:2])]
    if len(set(columns)) != len(columns) or len(columns) not in (2, 3):
        raise InputError(
            t"{Option('edges')} takes the two columns of an edge's ends, and perhaps its weight; "
            t"got {columns}."
        )
    weight_column = find_weight_column(table, columns)
    if weight_column is None and _is_header_an_edge(table, columns):
        return convert_edge_list(_convert_header_to_row(table))
    source_names, target_names = (to_node_names(table.raw_cells[name]).alias(name) for name in columns[:2])
    kinds = _resolve_kinds(source_names, target_names, [kind for _, kind in specifications])
    endpoints = pl.concat([source_names, target_names]).alias(NODE_COLUMN)
    if endpoints.str.contains(_INTEGER_PATTERN).all():
        endpoints = endpoints.cast(pl.Int64)
    node_indices = endpoints.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1  # -1 if missing
    sources, targets = node_indices.reshape(2, -1)
    nodes = endpoints.drop_nulls().unique().sort().to_frame()
    if kinds:
        nodes, sources, targets = _split_nodes_by_kind(nodes, sources, targets, kinds)
    is_edge = (sources >= 0) & (targets >= 0)  # a row with one endpoint declares a node
    weights = np.ones(len(table)) if weight_column is None else table.get_float_column(weight_column)
    invalid_rows = np.flatnonzero(is_edge & ~np.isfinite(weights))
    if len(invalid_rows):
        row_number = RowNumber.from_index(invalid_rows[0], first_number=1)
        raise InputError(
            t"The edge in row {row_number} needs a finite weight in {weight_column!r}. Correct that cell."
        )
    notes = (*table.notes, *_describe_edge_columns(columns, weight_column, kinds))
    if weight_column is None and not specifications:
        notes += _suggest_weight_column(table, columns)
    edges = sources[is_edge], targets[is_edge], weights[is_edge]
    graph = _build_graph_table(nodes, edges, table.name, table.path, notes)
    return replace(graph, is_bipartite=bool(kinds), **get_text_properties(table))


def get_text_properties(table: Table) -> dict[str, Any]:
    """The fields that make a graph's output match the text file that it came from."""
    return {"is_delimited": table.is_delimited, "encoding": table.encoding}


def _describe_edge_columns(
    columns: Sequence[str], weight_column: str | None, kinds: tuple[str, str] | None
) -> list[Diagnostic]:
    weighting = f", weighted by {weight_column}" if weight_column else ""
    message = t"Read each row as an edge between {columns[0]} and {columns[1]}{weighting}{Hint('edges')}."
    notes = [Diagnostic("edge_columns", message)]
    if kinds:
        option = Option("edges", f"{columns[0]}:node,{columns[1]}:node")
        message = (
            t"{kinds[0]} and {kinds[1]} are two kinds of node, so equal IDs in them are different nodes "
            t"({option} makes them one kind)."
        )
        notes.append(Diagnostic("bipartite_graph", message))
    return notes


def _suggest_weight_column(table: Table, endpoints: Sequence[str]) -> tuple[Diagnostic, ...]:
    """A column that is not named like a weight may as well be a distance or a year, so it is not used."""
    names = [column.name for column in list_extra_columns(table, endpoints) if column.dtype.is_numeric()]
    if len(names) != 1:
        return ()
    option = Option("edges", ",".join([*endpoints, names[0]]))
    return (
        Diagnostic(
            "unused_edge_column", t"{names[0]} is not used; {option} makes it the weight.", columns=names
        ),
    )


def _parse_endpoint(text: str, names: Sequence[str]) -> tuple[str, str | None]:
    """Split `column:kind`. A column whose own name contains a colon takes precedence."""
    try:
        return resolve_column_name(text, names), None
    except InputError:
        column, _, kind = str(text).rpartition(":")
        if not (column and kind.strip()):
            raise
    return resolve_column_name(column, names), kind.strip()


def _resolve_kinds(
    sources: pl.Series, targets: pl.Series, given_kinds: Sequence[str | None]
) -> tuple[str, str] | None:
    """Return the kinds of the two endpoints, or None if they are one kind."""
    from covey.io.bipartite import is_bipartite

    if any(given_kinds[2:]):
        raise InputError(
            t"In {Option('edges')}, only the two ends take a kind, as in source:user,target:item,weight."
        )
    if not any(given_kinds):
        return (sources.name, targets.name) if is_bipartite(sources, targets) else None
    source_kind = given_kinds[0] or sources.name
    target_kind = given_kinds[1] or targets.name
    return None if source_kind == target_kind else (source_kind, target_kind)


def _split_nodes_by_kind(
    nodes: pl.DataFrame, sources: IntArray, targets: IntArray, kinds: tuple[str, str]
) -> tuple[pl.DataFrame, IntArray, IntArray]:
    """Create a node for each name and kind, sorted in that order. Index -1 is a missing endpoint."""
    import polars as pl

    # A key is twice the name's index, plus the kind's alphabetical rank.
    source_rank = int(kinds[0] > kinds[1])
    keys = np.array([2 * sources + source_rank, 2 * targets + 1 - source_rank])
    node_keys = np.unique(keys[keys >= 0])
    sources, targets = np.where(keys >= 0, node_keys.searchsorted(keys), -1)
    kind_column = pl.Series(NODE_KIND_COLUMN, sorted(kinds)).gather(node_keys % 2)
    return nodes[node_keys // 2].with_columns(kind_column), sources, targets


def _is_header_an_edge(table: Table, endpoints: Sequence[str]) -> bool:
    """Return whether the detected header of a two-column text file contains the name of a node."""
    if (
        table.separator is None
        or table.header is None
        or len(table.header) != 2
        or find_endpoint_columns(table)
    ):
        return False
    return any(
        to_node_names(table.raw_cells[endpoint]).is_in([name.strip() for name in table.header]).any()
        for endpoint in endpoints
    )


def _convert_header_to_row(table: Table) -> Table:
    import polars as pl

    names = make_default_names(2)
    first_row = pl.DataFrame([table.header], schema=names, orient="row")
    cells = pl.concat(
        [first_row, table.raw_cells.rename(dict(zip(table.raw_cells.columns, names, strict=True)))]
    )
    note = Diagnostic("header_is_edge", "Took the first line for an edge, as it names a node.")
    return replace(table, values=cells, raw_cells=cells, header=None, notes=(*table.notes, note))


def convert_networkx_graph(graph: Any, name: str = "the graph") -> GraphTable:
    """Convert a NetworkX graph, preserving the order of its nodes."""
    import polars as pl

    sources, targets, weights, weight_attribute = extract_edges(graph)
    defaults = graph.graph.get("node_default", {})
    columns = {NODE_COLUMN: _build_attribute_column(list(graph))}
    attribute_names = [attribute for _, attributes in graph.nodes(data=True) for attribute in attributes]
    for attribute in dict.fromkeys([*attribute_names, *defaults]):
        values = [value for _, value in graph.nodes(data=attribute, default=defaults.get(attribute))]
        columns[make_unique_name(str(attribute), columns)] = _build_attribute_column(values)
    notes = []
    if weight_attribute is not None:
        notes.append(Diagnostic("edge_weights", f"The edges are weighted by their {weight_attribute}."))
    if graph.is_directed():
        notes.append(Diagnostic("directions_ignored", "The edges' directions are ignored."))
    return _build_graph_table(pl.DataFrame(columns), (sources, targets, weights), name, None, tuple(notes))


def _build_graph_table(
    nodes: pl.DataFrame,
    edges: tuple[IntArray, IntArray, FloatArray],
    name: str,
    path: Path | None,
    notes: tuple[Diagnostic, ...],
) -> GraphTable:
    from covey.methods.core.affinities import validate_affinities

    sources, targets, weights = edges
    if not len(sources):
        raise InputError(f"There are no edges in {name}, so it has no groups. Check the input.")
    adjacency = validate_affinities(build_adjacency_matrix(sources, targets, len(nodes), weights))
    is_loop = sources == targets
    distinct_edge_count = (adjacency.nnz + len(np.unique(sources[is_loop]))) // 2
    if len(sources) != distinct_edge_count:
        count = format_count(len(sources) - distinct_edge_count, "repeat")
        message = f"Edges between the same two nodes add up their weights: {count}."
        notes += (Diagnostic("parallel_edges", message),)
    if is_loop.any():
        count = format_count(int(is_loop.sum()), "loop")
        message = f"An edge from a node to itself adds to its degree, and ties it to no other: {count}."
        notes += (Diagnostic("self_loops", message),)
    return GraphTable(nodes.fill_nan(None), nodes, name, path, notes=notes, adjacency_matrix=adjacency)


def _build_attribute_column(values: list[Any]) -> pl.Series:
    from covey.io.python_values import convert_python_values

    return convert_python_values(
        [value.item() if isinstance(value, np.generic) else value for value in values]
    )
