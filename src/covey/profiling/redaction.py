"""Removing from a summary what must not reach a report or a saved result by default."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from covey.diagnostics import Diagnostic, Message, has_code
from covey.pipeline.dataset import Dataset, PreparedData
from covey.preprocessing.column_options import USER_EXCLUSION_REASONS
from covey.preprocessing.preprocessor import Preprocessor
from covey.profiling.identifying_columns import is_identifying_column
from covey.profiling.summary import Summary
from covey.profiling.summary_builder import describe_columns

# These notes describe a file's layout, and name no column.
_LAYOUT_NOTE_CODES = (
    "member_selected",
    "encoding_detected",
    "sheet_selected",
    "member_selected",
    "encoding_detected",
    "no_header",
    "preamble_skipped",
    "footer_skipped",
    "comments_skipped",
    "aggregates_skipped",
)


@dataclass(frozen=True)
class Disclosure:
    """What the user asked a report to show."""

    include_rows: bool = False
    include_excluded: bool = False
    requested_columns: Collection[str] = ()  # shown although they are excluded from the fit


def redact_summary(summary: Summary, prepared: PreparedData, disclosure: Disclosure) -> Summary:
    """Remove the examples, and the traits and notes of unused columns, that `disclosure` does not allow."""
    hidden = _get_hidden_columns(prepared.preprocessor, disclosure)
    if not disclosure.include_rows:
        # The trait of a categorical column quotes one of its values.
        quoted = {trait.column for trait in summary.traits if not trait.used and trait.statistic == "share"}
        hidden |= {
            name for name in quoted - hidden if is_identifying_column(prepared.dataset.get_column(name))
        }
    return replace(
        summary,
        traits=[trait for trait in summary.traits if trait.used or trait.column not in hidden],
        notes=redact_notes(summary.notes, prepared, disclosure),
        examples=summary.examples if disclosure.include_rows else {},
    )


def redact_notes(notes: list[Message], prepared: PreparedData, disclosure: Disclosure) -> list[Message]:
    """Drop the notes on reading an excluded column, and its entry in the list of unused columns."""
    preprocessor = prepared.preprocessor
    hidden = _get_hidden_columns(preprocessor, disclosure)
    if not hidden:
        return notes
    dropped = find_notes_on_columns(prepared.dataset, hidden)
    visible = {name: reason for name, reason in preprocessor.excluded_columns.items() if name not in hidden}
    column_notes = describe_columns(replace(preprocessor, excluded_columns=visible))
    redacted: list[Message] = []
    for note in notes:
        if has_code(note, "excluded_columns"):
            redacted += [new_note for new_note in column_notes if has_code(new_note, "excluded_columns")]
        elif note not in dropped:
            redacted.append(note)
    return redacted


def find_notes_on_columns(dataset: Dataset, column_names: Collection[str]) -> set[Message]:
    """The notes on reading that may concern one of the columns. Later steps never see an unused column.

    A note declares the columns that it names in its value `columns`. One that declares nothing counts as
    concerning every column, so that it cannot disclose one.
    """
    names = set(column_names)
    return {note for note in dataset.notes if names and _may_concern_columns(note, names)}


def _may_concern_columns(note: Message, names: set[str]) -> bool:
    if isinstance(note, Diagnostic) and "columns" in note.values:
        return not names.isdisjoint(note.values["columns"])
    return not has_code(note, *_LAYOUT_NOTE_CODES)


def get_excluded_columns(preprocessor: Preprocessor) -> set[str]:
    """The columns that the user excluded, by `exclude` or by `columns`."""
    return {
        name for name, reason in preprocessor.excluded_columns.items() if reason in USER_EXCLUSION_REASONS
    }


def _get_hidden_columns(preprocessor: Preprocessor, disclosure: Disclosure) -> set[str]:
    if disclosure.include_excluded:
        return set()
    return get_excluded_columns(preprocessor) - set(disclosure.requested_columns)
