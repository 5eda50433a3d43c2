"""Messages for users that stay structured until an interface formats them.

A message is a template string. Its `Option` and `Hint` fields stay symbolic, so Python shows `scale="none"`,
the command line shows `--scale none`, and a report omits the hints. Code that needs to recognize a message
reads `Diagnostic.code` and `Diagnostic.values`, never the text.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from string.templatelib import Interpolation, Template, convert
from typing import Any, SupportsIndex


@dataclass(frozen=True)
class Option:
    """A keyword argument of the public API, optionally with a value."""

    name: str
    value: object = None


@dataclass(frozen=True)
class Hint:
    """A parenthetical remark that an option changes the outcome which the message describes."""

    name: str
    value: object = None


@dataclass(frozen=True)
class Remark:
    """A parenthetical remark that, like a hint, is only for a reader who can pass options."""

    text: str


@dataclass(frozen=True)
class RowNumber:
    """A row as the user counts it. A caller that passed a subset of the rows can renumber it.

    If `index`, the row's position in the input from 0, is known, `label_rows` can add its pandas label.
    """

    number: int
    index: int | None = None
    label: str | None = field(default=None, compare=False)

    @classmethod
    def from_index(cls, index: SupportsIndex, first_number: int = 0) -> RowNumber:
        return cls(int(index) + first_number, int(index))


type MessagePart = str | Option | Hint | Remark | RowNumber
type Message = str | Template | Diagnostic


@dataclass(frozen=True, init=False)
class Diagnostic:
    """A note, warning or error about the user's input.

    Parameters
    ----------
    code : str
        A stable identifier in snake case, such as "imputed_rows".
    message : str, Template or Diagnostic
        The text. A template's fields may be options, hints, other messages or any value.
    parameter : str, optional
        The option that changes the outcome. Defaults to the first that the message names.
    **values
        Data for code that handles this diagnostic.
    """

    code: str
    parts: tuple[MessagePart, ...]
    parameter: str | None
    values: Mapping[str, Any] = field(hash=False)

    def __init__(self, code: str, message: Message, *, parameter: str | None = None, **values: Any) -> None:
        parts = tuple(_iter_parts(message))
        if parameter is None:
            parameter = next((part.name for part in parts if isinstance(part, Option | Hint)), None)
        vars(self).update(code=code, parts=parts, parameter=parameter, values=values)

    def renumber_rows(self, convert_number: Callable[[int], int]) -> Diagnostic:
        """A copy in which `convert_number` is applied to each `RowNumber`."""
        return self._replace_rows(lambda row: RowNumber(convert_number(row.number)))

    def label_rows(self, pandas_index: Any) -> Diagnostic:
        """A copy that names each row by its label in `pandas_index`, unless that is None."""

        def add_label(row: RowNumber) -> RowNumber:
            if pandas_index is None or row.index is None or row.index >= len(pandas_index):
                return row
            return replace(row, label=format_row_label(pandas_index, row.index))

        return self._replace_rows(add_label)

    def _replace_rows(self, convert_row: Callable[[RowNumber], RowNumber]) -> Diagnostic:
        parts = [convert_row(part) if isinstance(part, RowNumber) else part for part in self.parts]
        template = Template(*(Interpolation(part) for part in parts))
        return Diagnostic(self.code, template, parameter=self.parameter, **self.values)

    def __str__(self) -> str:
        return PYTHON_FORMATTER.format_message(self)


@dataclass(frozen=True)
class MessageFormatter:
    """How one interface spells options, and whether its reader can act on hints."""

    format_option: Callable[[Option], str]
    includes_hints: bool = True
    includes_row_labels: bool = True  # a label can identify a person

    def format_message(self, message: Message) -> str:
        return "".join(self._format_part(part) for part in _iter_parts(message))

    def _format_part(self, part: MessagePart) -> str:
        if isinstance(part, Option):
            return self.format_option(part)
        if isinstance(part, Hint):
            option = self.format_option(Option(part.name, part.value))
            return f" ({option} changes this)" if self.includes_hints else ""
        if isinstance(part, Remark):
            return f" ({part.text})" if self.includes_hints else ""
        if isinstance(part, RowNumber):
            return part.label if part.label and self.includes_row_labels else str(part.number)
        return part


def join_messages(
    messages: Sequence[Message], separator: str = ", ", last_separator: str = " and "
) -> Template:
    """The messages as "a, b and c", with their symbolic fields kept."""
    joined = t""
    for index, message in enumerate(messages):
        prefix = last_separator if index == len(messages) - 1 else separator
        joined += t"{prefix}{message}" if index else t"{message}"
    return joined


def join_rows(indices: Sequence[int], first_number: int, max_items: int = 6) -> Template:
    """The rows at `indices` as "1, 2 and 3", or "1, 2, 3 and 40 more"."""
    listed_count = len(indices) if len(indices) <= max_items else max_items - 1
    items = [t"{RowNumber.from_index(index, first_number)}" for index in indices[:listed_count]]
    if listed_count < len(indices):
        items.append(t"{len(indices) - listed_count:,} more")
    return join_messages(items)


def label_notes(notes: Iterable[Message], pandas_index: Any) -> list[Message]:
    """The notes for display, with rows named by their labels. Stored notes never hold labels."""
    return [note.label_rows(pandas_index) if isinstance(note, Diagnostic) else note for note in notes]


def format_row_label(pandas_index: Any, index: int) -> str:
    """The row's label as `.loc` takes it, and its position too if other rows have that label."""
    [label] = pandas_index[[index]].tolist()
    text = repr(label) if isinstance(label, str | tuple) else str(label)
    if pandas_index.is_unique or not pandas_index.duplicated(keep=False)[index]:
        return text
    return f"{text} (position {index})"


def has_code(message: Message, *codes: str) -> bool:
    """Whether `message` is a diagnostic with one of these codes."""
    return isinstance(message, Diagnostic) and message.code in codes


def format_keyword_argument(option: Option) -> str:
    if option.value is None:
        return f"{option.name}="
    if isinstance(option.value, str):
        return f'{option.name}="{option.value}"'
    return f"{option.name}={option.value}"


def _iter_parts(message: Message) -> Iterator[MessagePart]:
    """Flatten nested messages, and format every field that is not symbolic."""
    if isinstance(message, Diagnostic):
        yield from message.parts
        return
    if isinstance(message, str):
        yield message
        return
    for item in message:
        if isinstance(item, str):
            yield item
        elif isinstance(item.value, Option | Hint | Remark | RowNumber):
            yield item.value
        elif isinstance(item.value, Template | Diagnostic):
            yield from _iter_parts(item.value)
        else:
            yield format(convert(item.value, item.conversion), item.format_spec)


PYTHON_FORMATTER = MessageFormatter(format_keyword_argument)
REPORT_FORMATTER = MessageFormatter(format_keyword_argument, includes_hints=False, includes_row_labels=False)
