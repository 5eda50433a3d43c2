"""Reading Weka's ARFF. SciPy's reader rejects strings, sparse rows and non-ASCII text, which are common."""

import re
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from covey.io.column_names import deduplicate_names
from covey.io.file_formats import make_damaged_file_error
from covey.io.format_readers import build_typed_table
from covey.io.table import Table

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_VALUE = rf"{_QUOTED}|[^,\s]+(?: +[^,\s]+)*"  # in a list with commas, spaces need no quotes
_ATTRIBUTE = re.compile(
    rf"(?im)^[ \t]*@attribute\s+({_QUOTED}|[^\s{{]+)\s*(?:\{{((?:{_QUOTED}|[^}}])*)|(\w+))"
)
_SPARSE_ENTRY = re.compile(rf"(\d+)\s+({_VALUE})")
_NUMERIC_TYPES = ("numeric", "real", "integer")


class _Attribute(NamedTuple):
    name: str
    type_name: str  # empty for a nominal attribute
    sparse_default: str  # the value that a sparse row omits


def read_arff(text: str, name: str, decimal: str | None) -> Table:
    header_text, *body = re.split(r"(?im)^[ \t]*@data\b", text.replace("\r", "\n"), maxsplit=1)
    attributes = [_parse_attribute(*match) for match in _ATTRIBUTE.findall(header_text)]
    if not body or not attributes or any(attribute.type_name == "relational" for attribute in attributes):
        raise make_damaged_file_error(name, "ARFF", "expected flat @attribute lines, and then @data")
    lines = pl.Series(body[0].split("\n")).str.replace(rf"^((?:{_QUOTED}|[^%])*)%.*", "$1").str.strip_chars()
    lines = lines.filter(lines != "")
    if lines.str.starts_with("{").any():
        lines = pl.Series([_expand_sparse_row(line, attributes, name) for line in lines])
    has_commas = len(attributes) == 1 or lines.str.contains(",", literal=True).all()
    fields = lines.str.extract_all(_VALUE if has_commas else rf"{_QUOTED}|[^,\s]+")
    if len(invalid_rows := (fields.list.len() != len(attributes)).arg_true()):
        cause = f"row {invalid_rows[0] + 1} does not have {len(attributes)} values"
        raise make_damaged_file_error(name, "ARFF", cause)
    header = tuple(attribute.name for attribute in attributes)
    cells = pl.DataFrame(
        _convert_column(fields.list.get(index), attribute.type_name).alias(column_name)
        for index, (attribute, column_name) in enumerate(
            zip(attributes, deduplicate_names(header), strict=True)
        )
    )
    return replace(build_typed_table(cells, header, name, decimal), declares_types=True)


def _parse_attribute(name: str, categories: str, type_name: str) -> _Attribute:
    first_category = re.search(_VALUE, categories)
    return _Attribute(
        _remove_quotes(pl.Series([name]))[0], type_name.lower(), first_category[0] if first_category else "0"
    )


def _expand_sparse_row(line: str, attributes: list[_Attribute], name: str) -> str:
    if not line.startswith("{"):
        return line
    values = [attribute.sparse_default for attribute in attributes]
    for index, value in _SPARSE_ENTRY.findall(line[1:].removesuffix("}")):
        if int(index) >= len(values):
            raise make_damaged_file_error(name, "ARFF", f"there is no attribute with the index {index}")
        values[int(index)] = value
    return ",".join(values)


def _remove_quotes(values: pl.Series) -> pl.Series:
    unquoted = values.str.slice(1).str.head(-1).str.replace_all(r"""\\([\\'"%])""", "$1")
    return unquoted.zip_with(values.str.contains("^['\"]").fill_null(False), values)


def _convert_column(values: pl.Series, type_name: str) -> pl.Series:
    text = _remove_quotes(values.replace("?", None))
    if not type_name:
        return text.cast(pl.Categorical)
    if type_name in _NUMERIC_TYPES:
        for dtype in (pl.Int64, pl.Float64):
            if (numbers := text.cast(dtype, strict=False)).null_count() == text.null_count():
                return numbers
    return text
