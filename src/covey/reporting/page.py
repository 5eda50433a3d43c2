"""The block types of an HTML report, and rendering and writing its page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from covey.diagnostics import PYTHON_FORMATTER, Message, MessageFormatter
from covey.exceptions import InputError
from covey.profiling.rules import Rule
from covey.rendering.document import Block, Document, Section, Sentence
from covey.rendering.html import render_template
from covey.reporting import images
from covey.runtime import FloatArray, check_not_input, check_writable, write_atomically
from covey.runtime.figure_target import use_detached_figures
from covey.validation.grading import VERDICTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_HTML_SUFFIXES = frozenset({".html", ".htm"})


class VerdictBlock(NamedTuple):
    title: str
    verdict: str
    explanation: str
    reasons: Sequence[str]


class FigureBlock(NamedTuple):
    make_figure: Callable[[], Figure]  # deferred until the page is rendered, because plotting is slow
    caption: str

    def render_images(self) -> images.InlineImages:
        with use_detached_figures():
            return images.render_inline_images(self.make_figure())


class ClusterBlock(NamedTuple):
    name: str
    size_text: str
    share: float  # of the rows
    sentences: Sequence[Sentence]
    verdict: str | None
    reasons: Sequence[str]
    color: FloatArray  # as in the plots: RGB from 0 to 1
    title: str | None = None  # the cluster's descriptive name
    rule: Rule | None = None

    def format_colors(self) -> tuple[str, str]:
        """The CSS colors for the light and the dark theme."""
        return images.format_theme_colors(self.color)


class CodeBlock(NamedTuple):
    text: str


type ReportBlock = Block | VerdictBlock | FigureBlock | ClusterBlock | CodeBlock
type ReportSection = Section[ReportBlock]


class ReportContents(NamedTuple):
    title: str
    introduction: Message
    sections: list[ReportSection]


def build_text_contents(title: str, blocks: Document, figure: FigureBlock) -> ReportContents:
    """A report of a document, whose first paragraph is the introduction, and one figure."""
    introduction, *body = blocks
    return ReportContents(title, str(introduction), [Section("", [*body]), Section("Plot", [figure])])


def render_report(
    contents: ReportContents,
    code: str | None,
    input_paths: Sequence[Path],
    formatter: MessageFormatter = PYTHON_FORMATTER,
    remarks: Sequence[str] = (),
) -> str:
    """Return a self-contained HTML page.

    Parameters
    ----------
    contents : ReportContents
    code : str or None
        The command or Python code that reproduces the report.
    input_paths : sequence of Path
        Their directories are removed from messages.
    formatter : MessageFormatter
        How options are spelled. Hints are omitted, because the reader of a report cannot act on them.
        So are pandas index labels, which can identify people.
    remarks : sequence of str
        Paragraphs to append to the first section.
    """
    formatter = replace(formatter, includes_hints=False, includes_row_labels=False)

    def format_message(message: Message) -> str:
        return _strip_directories(formatter.format_message(message), input_paths)

    first_section, *other_sections = contents.sections
    sections = [first_section._replace(blocks=[*first_section.blocks, *remarks]), *other_sections]
    if code:
        sections.append(Section("Reproduce this report", [CodeBlock(code)]))
    return render_template(
        "covey.reporting",
        "report.html",
        title=contents.title,
        introduction=contents.introduction,
        sections=sections,
        format_message=format_message,
        verdicts=VERDICTS,
        version=_get_version(),
    )


def validate_report_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Raise `InputError` if a report cannot be written to `path`. Call it before any slow work."""
    for input_path in inputs:
        check_not_input(path, input_path)
    if not {path.suffix.lower(), path.resolve().suffix.lower()} <= _HTML_SUFFIXES:
        raise InputError(f"Cannot write a report to {path}. Pass a file name that ends in .html.")
    check_writable(path)


def write_report_html(page: str, path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="replace")


def _strip_directories(text: str, input_paths: Sequence[Path]) -> str:
    """Replace each input's path by its file name. The error for an unreadable file may contain the path."""
    for path in input_paths:
        if path.name not in text:
            continue
        for variant in (path.absolute(), path.resolve(), path):
            if variant.parent.name:
                text = text.replace(str(variant), variant.name)
    return text


def _get_version() -> str | None:
    try:
        return version("covey")
    except PackageNotFoundError:  # running from a source tree
        return None
