"""Rendering a document as plain text, and the base class of results that print as a document."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator

from covey.diagnostics import PYTHON_FORMATTER, Message, MessageFormatter
from covey.rendering.document import (
    Block,
    BulletList,
    Description,
    DescriptionList,
    Document,
    ParagraphGroup,
    Section,
    Sentence,
    TableBlock,
    has_content,
)
from covey.rendering.html import render_notebook_html
from covey.runtime import escape_control_characters

DEFAULT_WIDTH = 100
_INDENT = "  "
_COLUMN_SEPARATOR = "  "


class TextReport(ABC):
    """An object that prints as its blocks, and displays them as HTML in a notebook."""

    @abstractmethod
    def iter_blocks(self) -> Iterator[Block]: ...

    def text(self, width: int = DEFAULT_WIDTH, formatter: MessageFormatter = PYTHON_FORMATTER) -> str:
        """Return the text that `print` shows.

        Parameters
        ----------
        width : int, default 100
            The line width of paragraphs. Tables are not wrapped.
        formatter : MessageFormatter, optional
            How options are spelled. Defaults to Python keyword arguments.

        Returns
        -------
        str
        """
        return render_text(self.iter_blocks(), width, formatter)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        return render_notebook_html(self.iter_blocks())


def render_text(
    document: Document, width: int = DEFAULT_WIDTH, formatter: MessageFormatter = PYTHON_FORMATTER
) -> str:
    """Wrap the blocks to `width`, separate them by blank lines, and escape control characters."""
    return "\n\n".join(_render_block(block, width, formatter) for block in document if has_content(block))


def _render_block(block: Block, width: int, formatter: MessageFormatter) -> str:
    def wrap_message(message: Message, first_prefix: str = "", prefix: str = "") -> str:
        return _wrap_text(formatter.format_message(message), width, first_prefix, prefix)

    match block:
        case ParagraphGroup(paragraphs):
            return "\n".join(map(wrap_message, paragraphs))
        case BulletList(items):
            return "\n".join(wrap_message(item, "- ", _INDENT) for item in items)
        case TableBlock():
            return _render_table(block)
        case DescriptionList():
            return "\n".join(_render_description(item, width) for item in block.items)
        case Section(title, blocks):
            return render_text([title, *blocks] if title else blocks, width, formatter)
    return wrap_message(block)


def _render_table(table: TableBlock) -> str:
    rows = [[escape_control_characters(cell) for cell in row] for row in (table.header, *table.rows)]
    column_widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [_COLUMN_SEPARATOR.join(map(str.ljust, row, column_widths, strict=True)) for row in rows]
    return "\n".join(f"{_INDENT}{line}".rstrip() for line in lines)


def _render_description(description: Description, width: int) -> str:
    lines = [_wrap_text(description.heading, width)]
    for sentence in description.sentences:
        for line in _pack_phrases(sentence, width - len(_INDENT)):
            lines.append(_wrap_text(line, width, _INDENT, _INDENT))
    return "\n".join(lines)


def _pack_phrases(phrases: Sentence, width: int) -> list[str]:
    """Fill lines greedily with whole phrases."""
    lines: list[str] = []
    for phrase in phrases:
        if lines and len(lines[-1]) + 1 + len(phrase) <= width:
            lines[-1] += f" {phrase}"
        else:
            lines.append(phrase)
    return lines


def _wrap_text(text: str, width: int, first_prefix: str = "", prefix: str = "") -> str:
    # Paths and command-line flags stay unbroken, so that they can be copied.
    return textwrap.fill(
        escape_control_characters(text),
        width,
        initial_indent=first_prefix,
        subsequent_indent=prefix,
        break_long_words=False,
        break_on_hyphens=False,
    )
