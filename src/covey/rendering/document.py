"""The document model: what a view says, independent of the output format.

A document is a sequence of blocks, and a plain `Message` is a paragraph. Views build documents, and
`covey.rendering.text` and `covey.rendering.html` render them. Blocks hold unescaped text.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from covey.diagnostics import Message

type Sentence = Sequence[str]  # phrases; a renderer prefers to break lines between them


class ParagraphGroup(NamedTuple):
    """Paragraphs that are printed with no blank line between them."""

    paragraphs: Sequence[Message]


class BulletList(NamedTuple):
    items: Sequence[Message]


class TableBlock(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Description(NamedTuple):
    heading: str  # identifies the item in text
    cells: Sequence[str]  # identify the item in an HTML table
    sentences: Sequence[Sentence]


class DescriptionList(NamedTuple):
    """Items described in sentences: headings with indented text, or in HTML the rows of a table."""

    header: Sequence[str]  # a name for each of an item's cells, and one for its sentences
    items: Sequence[Description]

    def to_table(self) -> TableBlock:
        return TableBlock(self.header, [(*item.cells, join_sentences(item.sentences)) for item in self.items])


class Section[Child](NamedTuple):
    title: str  # may be empty
    blocks: Sequence[Child]


type Block = Message | ParagraphGroup | BulletList | TableBlock | DescriptionList | Section[Block]
type Document = Iterable[Block]


def join_sentences(sentences: Iterable[Sentence]) -> str:
    return " ".join(phrase for sentence in sentences for phrase in sentence)


def has_content(block: object) -> bool:
    """False for a container with nothing in it, which renderers omit."""
    match block:
        case Section(blocks=children):
            return any(map(has_content, children))
        case ParagraphGroup(items) | BulletList(items) | TableBlock(_, items) | DescriptionList(_, items):
            return len(items) > 0
    return True
