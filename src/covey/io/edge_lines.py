"""Normalizing an edge list's text: trailing comments, and tabs mixed with spaces."""

import re
from collections.abc import Collection
from itertools import accumulate, combinations, pairwise
from statistics import median_high

import polars as pl

_NUMBER_PATTERN = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_TOKEN_PATTERN = r'"[^"]*"|[^ \t\r]+'  # a no-break space is part of a name
_INNER_TAB_PATTERN = r"\S *\t\s*\S"
_HEAD_BYTES = 20_000
_HEAD_LINES = 1000
_SAMPLED_LINE_COUNT = 25
_MIN_FIELDS = 2
_MAX_FIELDS = 6
_MAX_TOKENS = 12  # of a line to split; the number of possible splits grows exponentially
_MAX_SOURCE_WORDS = 3
_SINGLE_NODE_BONUS = 3  # ranks a line that is one known name above a split into two known names


def may_be_irregular_edge_list(data: bytes) -> bool:
    """Return whether UTF-8 text has few fields per line, and a space or a `#`. This test is cheap."""
    lines = [line for line in data[:_HEAD_BYTES].splitlines() if line.strip() and line[:1] not in b"#%"]
    sampled_lines = lines[:: len(lines) // _SAMPLED_LINE_COUNT + 1]
    is_narrow = not lines or median_high(map(_count_fields, sampled_lines)) <= _MAX_FIELDS
    return is_narrow and (b" " in data or b"#" in data)


def _count_fields(line: bytes) -> int:
    delimiter_pattern = rb"[\t,;]" if re.search(rb"[\t,;]", line) else rb"\s+"
    return len(re.split(delimiter_pattern, line.partition(b"#")[0].strip()))


def detect_delimiter(lines: pl.Series) -> str:
    """Return a comma, a semicolon, or a tab for any whitespace. `lines` has no comment lines."""
    head = lines.head(_HEAD_LINES).str.replace(r"(\s#\s|\{).*", "")  # drop comments and attributes
    if not head.str.contains(_INNER_TAB_PATTERN).any():
        for delimiter in ";,":  # beside semicolons, a comma is a decimal separator
            if head.str.contains(delimiter, literal=True).sum() > len(head) / 2:
                return delimiter
    return "\t"


def normalize_edge_lines(lines: pl.Series, delimiter: str) -> pl.Series:
    """Return the lines without trailing comments, and with `delimiter` alone between their fields.

    A space is a delimiter only where the other lines show that it is not part of a name.
    `lines` has no blank lines and no comment lines.
    """
    if delimiter == "\t" and not _strip_spaced_comments(lines).str.contains(_INNER_TAB_PATTERN).any():
        return _remove_comments(_join_tokens(lines), delimiter)
    lines = _remove_comments(lines, delimiter)
    if delimiter != "\t":
        return lines
    if lines.str.contains("\t\t", literal=True).any() and lines.str.count_matches("[^\t]+").n_unique() == 1:
        lines = lines.str.replace_all("\t+", "\t")  # no line lacks a field, so the tabs are alignment
    if not lines.str.contains(" ", literal=True).any():
        return lines
    if _is_whitespace_delimited(lines):
        return _join_tokens(lines)
    return _split_incomplete_lines(lines)


def _split_incomplete_lines(lines: pl.Series) -> pl.Series:
    """Replace spaces by tabs in the lines that have fewer fields than most."""
    field_counts = lines.str.count_matches("\t", literal=True) + 1
    width = _find_typical_width(field_counts.filter(field_counts > 1))
    indices = ((field_counts < width) & lines.str.contains(" ", literal=True)).arg_true()
    if indices.is_empty():
        return lines
    splitter = _LineSplitter(lines.filter(field_counts >= width), width)
    return lines.clone().scatter(indices, [splitter.split_line(line) for line in lines.gather(indices)])


def _find_typical_width(field_counts: pl.Series) -> int:
    return int(max([_MIN_FIELDS, *field_counts.mode()]))


def _strip_spaced_comments(lines: pl.Series) -> pl.Series:
    """Remove the unambiguous comments, whose `#` has whitespace on both sides."""
    return lines.str.replace(r"\s#\s.*", "")


def _join_tokens(lines: pl.Series) -> pl.Series:
    return lines.str.extract_all(_TOKEN_PATTERN).list.join("\t")


def _is_whitespace_delimited(lines: pl.Series) -> bool:
    """Return whether each space separates two fields, so that no name contains one."""
    numeric_line_pattern = rf"^\s*{_NUMBER_PATTERN}(?:(?: *\t *| +){_NUMBER_PATTERN})*\s*$"
    has_mixed_header = "\t" in lines[0] and " " in lines[0]
    if not has_mixed_header and len(lines) > 1 and lines[1:].str.contains(numeric_line_pattern).all():
        return True
    tokens = lines.str.extract_all(_TOKEN_PATTERN)
    token_counts = tokens.list.len()
    if token_counts.n_unique() > 1 or not _MIN_FIELDS <= token_counts[0] <= _MAX_FIELDS:
        return False
    tab_field_counts = lines.str.strip_chars().str.count_matches("\t+") + 1
    if (tab_field_counts == token_counts).any():
        return True
    sources, targets = tokens.list.get(0), tokens.list.get(1)
    if pl.concat([sources, targets]).str.contains(f"^{_NUMBER_PATTERN}$").all():
        return True
    # Three tokens are a source, a target and a weight if the first two come from one set of names.
    return bool(token_counts[0] == 3 and sources.is_in(targets.implode()).sum() > len(sources) / 2)


class _LineSplitter:
    """Splits a line that has too few tabs, by the names and the numeric columns of the complete lines."""

    def __init__(self, complete_lines: pl.Series, width: int) -> None:
        fields = complete_lines.str.split("\t")
        columns = [fields.list.get(index).str.strip_chars() for index in range(width)]
        self._width = width
        self._is_numeric = [
            column.str.contains(f"^{_NUMBER_PATTERN}$").sum() > len(column) / 2 for column in columns
        ]
        self._names = set(pl.concat(columns[:2]).unique())
        self._names_have_spaces = any(" " in name for name in self._names)

    def split_line(self, line: str) -> str:
        """Return the line with tabs at the best split. A node name or an unweighted edge is unchanged."""
        tokens = re.findall(_TOKEN_PATTERN, line)
        if len(tokens) > _MAX_TOKENS:
            return line
        # A split is a set of token offsets, which must include those of the existing tabs.
        leading_fields = line.strip().split("\t")[:-1]
        tab_offsets = set(accumulate(len(re.findall(_TOKEN_PATTERN, field)) for field in leading_fields))
        candidates = [line.split("\t")]
        for field_count in range(self._width, 1, -1):
            for offsets in combinations(range(1, len(tokens)), field_count - 1):
                if tab_offsets <= set(offsets):
                    bounds = pairwise((0, *offsets, len(tokens)))
                    candidates.append([" ".join(tokens[start:stop]) for start, stop in bounds])
        return "\t".join(max(candidates, key=self._score_fields))

    def _score_fields(self, fields: list[str]) -> tuple[int, int]:
        """Rank a split: first by fields that do not match their column, then by unknown node names."""
        names = [field.strip() for field in fields[:2]]
        unknown_names = [name for name in names if name not in self._names]
        mismatch_count = sum(
            is_numeric and not re.fullmatch(_NUMBER_PATTERN, field.strip())
            for is_numeric, field in zip(self._is_numeric, fields, strict=False)
        )
        if not self._names_have_spaces:
            mismatch_count += sum(" " in name for name in unknown_names)
        known_count = len(names) - len(unknown_names)
        name_score = known_count - len(unknown_names)
        if len(fields) == 1 and not unknown_names:
            name_score += _SINGLE_NODE_BONUS
        return -mismatch_count, name_score


def _remove_comments(lines: pl.Series, delimiter: str) -> pl.Series:
    has_hash = lines.str.contains("#", literal=True)
    if not has_hash.any():
        return lines
    uncommented_fields = lines.filter(~has_hash).str.split(delimiter)
    width = _find_typical_width(uncommented_fields.list.len())
    # A first field cannot hold a trailing comment, so it is a name even on a line with a `#`.
    sources = lines.str.split(delimiter).list.first()
    targets = uncommented_fields.list.get(1, null_on_oob=True)
    names = set(pl.concat([sources, targets]).str.strip_chars().unique())
    indices = has_hash.arg_true()
    cleaned_lines = [_remove_comment(line, delimiter, width, names) for line in lines.gather(indices)]
    return lines.clone().scatter(indices, cleaned_lines)


def _remove_comment(line: str, delimiter: str, width: int, names: Collection[str]) -> str:
    """Remove the line's trailing comment. Names such as `C#`, `#python` and `Unit #5` are kept."""
    for match in re.finditer(r'"[^"]*"|#', line):
        before, after = line[: match.start()], line[match.end() :]
        if match[0] == "#" and before.strip() and _is_comment_start(before, after, delimiter, width, names):
            return before.rstrip().removesuffix(delimiter)
    return line


def _is_comment_start(before: str, after: str, delimiter: str, width: int, names: Collection[str]) -> bool:
    """Return whether a `#` between the texts `before` and `after` starts a comment."""
    *previous_fields, field_start = before.split(delimiter)
    leading_words = field_start.split()
    whole_field = f"{field_start}#{after.partition(delimiter)[0]}".strip()
    is_followed_by_space = not after[:1].strip()
    if not previous_fields and delimiter in after:
        # Either the first name contains a `#`, or a space-separated edge has a delimiter in its comment.
        return len(leading_words) >= _MIN_FIELDS and all(word in names for word in leading_words[:2])
    if previous_fields and whole_field in names:
        return False
    if not leading_words:  # the `#` starts its field
        follows_edge = len(before.replace(delimiter, " ").split()) >= _MIN_FIELDS
        return len(previous_fields) >= width or (is_followed_by_space and follows_edge)
    if all(re.fullmatch(_NUMBER_PATTERN, word) for word in leading_words):
        return True
    if not field_start[-1].isspace():
        return False
    if is_followed_by_space or field_start.strip() in names:
        return True
    # In the space-separated edge `Depot Unit #5`, the `#` belongs to the target's name.
    is_spaced_edge = not previous_fields and len(leading_words) >= _MIN_FIELDS
    target_candidates = (whole_field.split(" ", count)[-1] for count in range(1, _MAX_SOURCE_WORDS + 1))
    return is_spaced_edge and not any(target in names for target in target_candidates)
