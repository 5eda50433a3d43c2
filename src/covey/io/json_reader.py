"""Reading JSON and JSON Lines: records, columns, pandas's layouts, GeoJSON and node-link graphs.

Python's parser is used because Polars's rejects NaN, which Python programs write, and most of these layouts.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from covey.exceptions import InputError
from covey.io.column_names import deduplicate_names, make_default_names
from covey.io.file_formats import make_damaged_file_error
from covey.io.format_readers import build_typed_table
from covey.io.graphs import convert_networkx_graph
from covey.io.python_values import convert_python_values
from covey.io.table import Table

_WHITESPACE = re.compile(r"\s*")
_INDEX_COLUMN = "index"


def read_json(text: str, name: str, decimal: str | None) -> Table:
    try:
        documents = list(_iter_documents(text))
        document: Any = documents[0] if len(documents) == 1 else documents
        if _is_node_link_graph(document):
            return _convert_node_link_graph(document, name)
        table = _convert_document(document, name, decimal)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise make_damaged_file_error(name, "JSON", error) from None
    if not table.values.width:
        raise InputError(f"{name} has no table. It needs a list of objects, with one for each row.")
    return table


def _iter_documents(text: str) -> Iterator[Any]:
    """Yield the consecutive JSON values of `text`. JSON Lines has one on each line."""
    decoder = json.JSONDecoder()
    offset = 0
    while (offset := _WHITESPACE.match(text, offset).end()) < len(text):  # type: ignore[union-attr]
        document, offset = decoder.raw_decode(text, offset)
        yield document


def _is_node_link_graph(document: Any) -> bool:
    return (
        isinstance(document, dict)
        and _is_list_of(document.get("nodes"), dict)
        and _is_list_of(document.get("links", document.get("edges")), dict)
    )


def _convert_node_link_graph(document: dict[str, Any], name: str) -> Table:
    import networkx as nx

    edges_key = "links" if "links" in document else "edges"
    return convert_networkx_graph(nx.node_link_graph(document, edges=edges_key), name)


def _convert_document(document: Any, name: str, decimal: str | None) -> Table:
    header, columns, index = _extract_columns(document)
    if index is not None and [str(key) for key in index] != [str(row) for row in range(len(index))]:
        header, columns = [*(header or make_default_names(len(columns))), _INDEX_COLUMN], [*columns, index]
    else:
        index = None
    names = make_default_names(len(columns)) if header is None else deduplicate_names(header)
    cells = pl.DataFrame(dict(zip(names, map(convert_python_values, columns), strict=True)))
    table = build_typed_table(cells, None if header is None else tuple(header), name, decimal)
    return replace(table, index_columns=() if index is None else (names[-1],))


def _extract_columns(document: Any) -> tuple[list[str] | None, list[list[Any]], list[Any] | None]:
    """Return the column names if there are any, the columns, and the row labels if there are any."""
    if _is_list_of(document, dict):
        return *_transpose_records(document), None
    if _is_list_of(document, list):
        columns = [list(column) for column in zip(*document, strict=True)]
        has_header = _is_list_of(document[0], str) and len(document) > 1 and document[0] != document[1]
        has_header = has_header and not any(column[0] in column[1:] for column in columns)
        return (
            (document[0], [column[1:] for column in columns], None) if has_header else (None, columns, None)
        )
    if isinstance(document, list):
        return None, [document] if document else [], None
    if not isinstance(document, dict) or not document:
        return None, [], None
    if document.get("type") == "FeatureCollection":
        return *_transpose_records(list(map(_convert_feature, document["features"]))), None
    if isinstance(document.get("columns"), list) and _is_list_of(document.get("data"), list):
        columns = [list(column) for column in zip(*document["data"], strict=True)]
        return list(map(str, document["columns"])), columns, document.get("index")
    values = list(document.values())
    if (records := _find_records(document)) is not None:
        return *_transpose_records(records), None
    if _is_list_of(values, list) and len(set(map(len, values))) == 1:
        return list(document), values, None
    if not _is_list_of(values, dict):
        return None, [], None
    inner_keys, inner_columns = _transpose_records(values)
    if len(inner_keys) <= len(values) and not all(map(str.isdecimal, inner_keys)):
        return inner_keys, inner_columns, list(document)  # an object for each row
    return list(document), [list(column) for column in zip(*inner_columns, strict=True)], inner_keys


def _is_list_of(value: Any, item_type: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, item_type) for item in value)


def _find_records(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the longest list of objects at any depth, as in an API response with metadata around it."""
    if _is_list_of(document.get("data"), dict):
        return document["data"]  # type: ignore[no-any-return]
    candidates: Iterator[Any] = (
        _find_records(value) if isinstance(value, dict) else value for value in document.values()
    )
    return max((value for value in candidates if _is_list_of(value, dict)), key=len, default=None)


def _convert_feature(feature: dict[str, Any]) -> dict[str, Any]:
    """Return a GeoJSON feature's properties, and its coordinates if it is a point."""
    geometry = feature.get("geometry") or {}
    coordinates = geometry["coordinates"] if geometry.get("type") == "Point" else ()
    return (feature.get("properties") or {}) | dict(zip(("longitude", "latitude"), coordinates, strict=False))


def _transpose_records(records: list[dict[str, Any]]) -> tuple[list[str], list[list[Any]]]:
    """Return the keys and a column for each. A nested object gives columns such as `address.city`."""
    names: list[str] = []
    columns: list[list[Any]] = []
    for key in dict.fromkeys(key for record in records for key in record):
        column = [record.get(key) for record in records]
        if set(map(type, column)) - {type(None)} == {dict}:
            nested_names, nested_columns = _transpose_records([cell or {} for cell in column])
            names += [f"{key}.{nested_name}" for nested_name in nested_names]
            columns += nested_columns
        else:
            names.append(key)
            columns.append(column)
    return names, columns
