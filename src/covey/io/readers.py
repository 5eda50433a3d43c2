"""Reading a `Table` from a file, standard input, a data frame or a graph."""

import io
import os
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covey.diagnostics import Option
from covey.exceptions import InputError
from covey.io.file_formats import FileFormat, detect_file_format, detect_text_format
from covey.io.frames import is_arrow_table, is_frame, is_networkx_graph
from covey.io.table import Table
from covey.runtime import make_unknown_name_error
from covey.runtime.row_limit import validate_row_count

IMAGE_RESHAPE_HINT = "image.reshape(-1, image.shape[2]), with columns for its position if that is to count"
_TEXT_FORMATS = (
    FileFormat.DELIMITED,
    FileFormat.JSON,
    FileFormat.ARFF,
    FileFormat.MATRIX_MARKET,
    FileFormat.GML,
    FileFormat.EDGE_LIST,
)


class _ParseOptions(NamedTuple):
    sheet: str | int | None
    header_line: int | None  # 0 for no header
    encoding: str | None
    decimal: str | None
    decimal_by_separator: Mapping[str, str]


def is_table_source(data: Any) -> bool:
    """Return whether `read_table` accepts `data`, as opposed to an array or a sparse matrix."""
    if type(data) is np.ndarray:
        return False
    if isinstance(data, str | os.PathLike | Table):
        return True
    return is_frame(data) or is_arrow_table(data) or is_networkx_graph(data)


def read_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    header: int | str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    decimal_by_separator: Mapping[str, str] | None = None,
) -> Table:
    """Read a table, or a graph as a `GraphTable` of its nodes.

    Parameters
    ----------
    source : path, "-", data frame, Arrow table or NetworkX graph
        "-" reads standard input.
    sheet : str or int, optional
        A workbook's sheet, by name or by number from 1, or an archive's file. By default it is detected.
    header : int or "none", optional
        The line number of the header, from 1. By default it is detected.
    encoding : str, optional
        A text file's encoding. By default it is detected.
    decimal : "." or ",", optional
        The decimal separator. By default it is detected.
    decimal_by_separator : mapping, optional
        For each field separator, the decimal separator to assume if the numbers are ambiguous.
    """
    from covey.io import format_readers, graphs

    if decimal not in (None, ".", ","):
        raise make_unknown_name_error("decimal mark", decimal, ["'.'", "','"])
    header_line = _parse_header_option(header)
    if header is not None and not isinstance(source, str | os.PathLike):
        raise InputError(t"A frame has its column names already. Omit {Option('header')}.")
    if isinstance(source, Table):
        return source
    if not is_table_source(source):
        raise InputError(f"Expected a path or a pandas, Polars or Arrow table; got {type(source).__name__}.")
    if is_arrow_table(source):
        from covey.io.arrow_formats import convert_arrow_table

        return convert_arrow_table(source, decimal)
    if is_networkx_graph(source):
        return graphs.convert_networkx_graph(source)
    if not isinstance(source, str | os.PathLike):
        return format_readers.convert_frame(source, decimal)

    path = None if str(source) == "-" else Path(source).expanduser()
    return _read_file(path, _ParseOptions(sheet, header_line, encoding, decimal, decimal_by_separator or {}))


def _read_file(path: Path | None, options: _ParseOptions) -> Table:
    """Unpack, decode and parse a file, or standard input if `path` is None."""
    from covey.io.compression import unpack_file

    name = "standard input" if path is None else path.name
    if path and path.suffix.lower() == ".npy" and path.is_file():
        validate_row_count(_count_npy_rows(path), name)
    data, suffix, notes, sheet = unpack_file(_read_bytes(path), name, options.sheet)
    if not data:
        raise InputError(f"{name} is empty. It needs a row for each observation.")
    options = options._replace(sheet=sheet)
    file_format = detect_file_format(data, suffix, name)
    if file_format in _TEXT_FORMATS:
        table = _read_text_file(data, file_format, name, options)
    else:
        table = _parse_content(data, file_format, name, options)
    return replace(table, path=path, notes=(*notes, *table.notes))


def _read_text_file(data: bytes, file_format: FileFormat, name: str, options: _ParseOptions) -> Table:
    from covey.io.text_encoding import decode_text

    text = decode_text(data, options.encoding, name)
    if file_format is FileFormat.DELIMITED:
        file_format = detect_text_format(text.utf8, name)
    content = data if file_format is FileFormat.GRAPHML else text.utf8  # XML declares its own encoding
    table = _parse_content(content, file_format, name, options)
    return replace(table, encoding=text.encoding, has_bom=text.has_bom, notes=(*text.notes, *table.notes))


def _parse_content(data: bytes, file_format: FileFormat, name: str, options: _ParseOptions) -> Table:
    """`data` is UTF-8 for the `_TEXT_FORMATS`."""
    from covey.io import arff, arrow_formats, format_readers, graph_files, json_reader

    sheet, header_line, encoding, decimal, decimal_by_separator = options
    if sheet is not None and file_format is not FileFormat.WORKBOOK:
        raise InputError(t"{name} is not a workbook, so it has no sheet {sheet!r}. Omit {Option('sheet')}.")
    if header_line is not None and file_format not in (FileFormat.DELIMITED, FileFormat.WORKBOOK):
        raise InputError(t"{name} has no header to find. Omit {Option('header')}.")
    match file_format:
        case FileFormat.DELIMITED:
            return format_readers.read_delimited_text(data, name, header_line, decimal, decimal_by_separator)
        case FileFormat.WORKBOOK:
            from covey.io.excel import read_excel

            return read_excel(data, name, sheet, header_line, decimal)
        case FileFormat.PARQUET:
            return arrow_formats.read_parquet(data, name, decimal)
        case FileFormat.ARROW:
            return arrow_formats.read_arrow_file(data, name, decimal)
        case FileFormat.NPY:
            return format_readers.convert_array(_load_array(data, name), name)
        case FileFormat.JSON:
            return json_reader.read_json(data.decode(), name, decimal)
        case FileFormat.ARFF:
            return arff.read_arff(data.decode(), name, decimal)
        case FileFormat.MATRIX_MARKET:
            from covey.io.matrix_market import read_matrix_market

            return read_matrix_market(data, name)
        case FileFormat.GML:
            return graph_files.parse_gml(data.decode(), name)
        case FileFormat.GRAPHML:
            return graph_files.parse_graphml(data, name)
        case FileFormat.EDGE_LIST:
            return graph_files.parse_edge_list(data.decode(), name)
        case FileFormat.IMAGE:
            raise InputError(
                f"{name} is an image. Load it in Python, and give a row for each pixel: {IMAGE_RESHAPE_HINT}."
            )
        case _:
            from covey.io.statistical_formats import read_statistical_file

            return read_statistical_file(data, file_format, name, encoding, decimal)


def _parse_header_option(header: int | str | None) -> int | None:
    """Return the line number, or 0 for "none". The option 0 is rejected: in pandas it means line 1."""
    if header is None:
        return None
    if header == "none":
        return 0
    if not str(header).isdecimal() or int(header) < 1:
        raise InputError(
            t"{Option('header')} takes a line's number, counted from 1, or 'none'; got {header!r}."
        )
    return int(header)


def _read_bytes(path: Path | None) -> bytes:
    if path is None:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table in, or name a file.")
        return sys.stdin.buffer.read()
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name a file in it.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {str(error.strerror).lower()}. Check the path.") from None


def _count_npy_rows(path: Path) -> int:
    """Read the row count from the header. Returns 0 for an unreadable file, which the reader then reports."""
    try:
        shape = np.lib.format.open_memmap(path, mode="r").shape
    except ValueError, EOFError, SyntaxError, OSError:
        return 0
    return int(shape[0]) if shape else 0


def _load_array(data: bytes, name: str) -> Any:
    try:
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, SyntaxError, MemoryError) as error:
        raise InputError(f"{name} is not a .npy array of numbers ({error}). Save it again.") from None
