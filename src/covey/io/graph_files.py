"""Reading graph files: GML, GraphML and plain edge lists."""

import io
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import ParseError

import polars as pl

from covey.exceptions import InputError
from covey.io.column_names import deduplicate_names, make_default_names
from covey.io.edge_detection import find_endpoint_columns, find_endpoint_names
from covey.io.edge_lines import detect_delimiter, normalize_edge_lines
from covey.io.file_formats import make_damaged_file_error
from covey.io.format_readers import build_typed_table, read_delimited_text, reparse_edge_text
from covey.io.graphml import normalize_graphml
from covey.io.graphs import GraphTable, convert_edge_list, convert_networkx_graph
from covey.io.table import Table

_HEAD_LINES = 20
_PARSE_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError, ParseError)
# A string, a comment, or an integer mantissa with an exponent.
_GML_EXPONENT = re.compile(r'"[^"]*"|#.*|(?<![\w.])(\d+)([eE][+-]?\d+)(?![\w.])')


def parse_gml(text: str, name: str) -> GraphTable:
    import networkx as nx

    # NetworkX needs a decimal point in a real: it reads 3e-07 as 3, followed by an attribute e of -7.
    text = _GML_EXPONENT.sub(lambda match: f"{match[1]}.0{match[2]}" if match[1] else match[0], text)
    # NetworkX rejects parallel edges, which real files have, unless the file declares a multigraph.
    text = re.sub(r"(?m)^\s*multigraph\s+\d", "", text)
    text = re.sub(r"(?m)^\s*graph\s*\[", "graph [ multigraph 1 ", text, count=1)
    return _load_graph(lambda: nx.parse_gml(text, label=None), "GML", name)


def parse_graphml(data: bytes, name: str) -> GraphTable:
    import networkx as nx

    def read_graph() -> Any:
        return nx.read_graphml(io.BytesIO(normalize_graphml(data)), force_multigraph=True)

    return _load_graph(read_graph, "GraphML", name)


def _load_graph(parse: Callable[[], Any], format_name: str, name: str) -> GraphTable:
    """Call `parse` and convert its graph. Nodes are named by their labels if those are unique, else by ID."""
    import networkx as nx

    try:
        graph = parse()
        labels = {node: str(label) for node, label in graph.nodes(data="label") if label is not None}
    except (nx.NetworkXError, *_PARSE_ERRORS) as error:
        raise make_damaged_file_error(name, format_name, error) from None
    if len(set(labels.values())) == len(graph):
        graph = nx.relabel_nodes(graph, labels)
        for _, attributes in graph.nodes(data=True):
            del attributes["label"]
    return convert_networkx_graph(graph, name)


def parse_edge_list(text: str, name: str) -> GraphTable:
    """Parse two names and perhaps a weight on each line. Lines that start with # or % are comments."""
    lines = pl.Series(text.splitlines(), dtype=pl.String).str.strip_chars()
    lines = lines.filter(~lines.str.contains(r"^([#%]|$)"))
    if lines.is_empty():
        raise InputError(f"There are no edges in {name}. It needs a line for each, such as: a b 0.5")
    if any(find_endpoint_names(re.split(r"[\t,;|]", line)) for line in lines.head(_HEAD_LINES)):
        table = reparse_edge_text(read_delimited_text(text.encode(), name, None, None, {}), True)
        if find_endpoint_columns(table) is not None:  # a spreadsheet's table, perhaps with titles and notes
            return replace(convert_edge_list(table), edge_table=table)
    delimiter = detect_delimiter(lines)
    # NetworkX writes an edge's attributes as a dictionary. Replace it by its weight, or else by 1.
    lines = lines.str.replace(r"\{.*'weight': (?:np\.\w+\()?([^,})]+).*\}\s*(#.*)?$", "$1")
    lines = normalize_edge_lines(lines.str.replace(r"\{.*\}\s*(#.*)?$", "1"), delimiter)
    if lines.str.contains('"', literal=True).any():
        field_pattern = f'(?: *"[^"]*" *|[^{delimiter}]*){delimiter}'  # matches empty fields too
        fields = (lines + delimiter).str.extract_all(field_pattern)
    else:
        fields = lines.str.split(delimiter)
    width = min(3, int(fields.list.len().max()))  # type: ignore[arg-type]
    cells = pl.DataFrame(
        {
            column_name: fields.list.get(index, null_on_oob=True)
            .str.strip_chars(' "' + delimiter)
            .replace("", None)
            for index, column_name in enumerate(make_default_names(width))
        }
    )
    header = tuple(deduplicate_names(cell or "" for cell in cells.row(0)))
    body = cells[1:].rename(dict(zip(cells.columns, header, strict=True)))
    table = Table(body, body, name, header=header, is_delimited=True)
    if width < 2:
        raise InputError(f"Each line of {name} needs the two ends of an edge, such as: a b")
    columns: tuple[str, ...]
    if find_endpoint_columns(table) is not None:
        columns = ()
    elif _has_header(cells):
        columns = header
    else:
        cells = cells.with_columns(pl.col("^x3$").fill_null("1"))  # the default weight
        decimal = build_typed_table(cells[:, 2:], None, name, None).decimal
        table = Table(cells, cells, name, decimal=decimal, is_delimited=True)
        is_bipartite = re.match(r"%\s*bip\b", text) is not None  # KONECT's marker
        columns = ("x1:left", "x2:right", *cells.columns[2:]) if is_bipartite else ()
    return replace(convert_edge_list(table, columns), edge_table=table)


def _has_header(cells: pl.DataFrame) -> bool:
    """Return whether the first row is all text, and some column is numeric below it."""
    is_number = cells.select(pl.all().cast(pl.Float64, strict=False).is_not_null() | pl.all().is_null())
    return len(cells) > 2 and not any(is_number.row(0)) and any(column[1:].all() for column in is_number)
