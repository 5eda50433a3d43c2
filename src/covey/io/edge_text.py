"""Parsing a delimited text file again, as an edge list with comments or mixed delimiters."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from covey.io.edge_detection import find_endpoint_names
from covey.io.edge_lines import detect_delimiter, may_be_irregular_edge_list, normalize_edge_lines

_HEAD_BYTES = 20_000
_HEAD_LINES = 100
_MIN_SHARED_NAME_FRACTION = 0.25  # between sources and targets
_LEADING_COMMENTS = re.compile(rb"(?:#.*\n)*")


class EdgeText(NamedTuple):
    data: bytes
    header_line: int | None


def normalize_edge_text(
    data: bytes, header: Sequence[str] | None, header_line: int | None, requires_end_names: bool
) -> EdgeText | None:
    """Return UTF-8 text with one delimiter and no comments, or None if there is nothing to normalize.

    header, header_line: the header that was detected, and the value of the `header` option.
    requires_end_names: return None unless a header names the endpoints, such as source and target.
    """
    body = data[_LEADING_COMMENTS.match(data).end() :]  # type: ignore[union-attr]
    if b" " not in body and b"#" not in body:
        return None
    head = data[:_HEAD_BYTES].decode("utf-8-sig", errors="ignore").splitlines()[:_HEAD_LINES]
    header_index = next((index for index, line in enumerate(head) if _has_endpoint_names(line)), None)
    if header_index is None and requires_end_names:
        return None
    if header_line is not None:
        header_index = header_line - 1 if header_line else None
    elif header_index is None and header:
        header_names = _split_header(" ".join(header))
        matches = (index for index, line in enumerate(head) if _split_header(line) == header_names)
        # A comment that was detected as the header stays the header; any other first line is detected again.
        header_index = next((index for index in matches if head[index].startswith("#")), None)
    text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    lines = pl.Series(text.split("\n"), dtype=pl.String)[header_index or 0 :]
    if header_index is not None:
        lines[0] = lines[0].lstrip("#% ")
    # A hashtag may be a node, so `#a<delimiter>b` is not a comment.
    is_comment = lines.str.contains(r"^\s*[#%]([\s#%]|[^\t,;]*$)")
    content = lines.filter(~is_comment & lines.str.contains(r"\S"))
    has_multiline_cell = (content.str.count_matches('"') % 2 == 1).any()
    if content.is_empty() or has_multiline_cell or "|" in content[0]:
        return None
    normalized = normalize_edge_lines(content, detect_delimiter(content))
    if normalized.equals(content) and not is_comment.any():
        return None
    output = normalized.str.join("\n").item().encode() + b"\n"
    return EdgeText(output, header_line if header_index is None else 1)


def remove_edge_comments(data: bytes, header_line: int | None) -> EdgeText | None:
    """Normalize text that failed to parse as a table. Returns None unless the result is an edge list."""
    if not may_be_irregular_edge_list(data):
        return None
    normalized = normalize_edge_text(data, None, header_line, requires_end_names=False)
    # Each call must remove something, as the caller parses the output and may call again.
    if normalized is None or _count_removable_bytes(normalized.data) >= _count_removable_bytes(data):
        return None
    lines = normalized.data.decode().splitlines()
    if _has_endpoint_names(lines[0]):
        return normalized
    rows = [re.split(r"[\t,;]", line) for line in lines]
    if not all(len(row) in (2, 3) for row in rows):
        return None
    sources = {row[0] for row in rows}
    targets = {row[1] for row in rows}
    has_shared_names = len(sources & targets) > _MIN_SHARED_NAME_FRACTION * min(len(sources), len(targets))
    return normalized if has_shared_names else None


def _count_removable_bytes(data: bytes) -> int:
    return data.count(b"#") + data.count(b" ")


def _split_header(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line.lstrip("#% ").partition(" #")[0])


def _has_endpoint_names(line: str) -> bool:
    """A comment counts only if it starts with the two names, as prose may contain "from" and "to"."""
    words = _split_header(line)
    return find_endpoint_names(words[:2] if line.startswith(("#", "%")) else words) is not None
